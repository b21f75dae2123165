//! A lane is the few connections that carry a client's fetches, or its writes, to one broker.
//!
//! Each partition submits a request of its own, and those that wait together travel as one, whatever their topics. A
//! broker serves one request at a time on a connection, so the lane starts more workers, each with a connection, as
//! requests queue up. A worker ends when it finds nothing to send.

mod pipelined;
mod queue;

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

pub use queue::MAX_REQUEST_BYTES;

use super::Brokers;
use super::pool::Purpose;
use super::send_window::SendWindow;
use crate::connection::Connection;
use crate::{Code, Error, Result, Text, Warning};
use queue::{CombinedRequest, Queue};

const MAX_CONNECTIONS: usize = 8;
/// Each worker moves one request in a round trip, so long round trips need more of them.
const MAX_CONNECTIONS_FOR_DISTANCE: usize = 16;
/// For this long after a throttle, only one connection is used. All share the quota, so more only prolong it.
const CAUTION_AFTER_THROTTLE: Duration = Duration::from_secs(30);
/// A throttle of this length looks like a stall, so the operator is told its cause.
const MIN_REPORTED_THROTTLE: Duration = Duration::from_secs(3);
/// How long workers wait for the connections that are opened ahead. One of those may never be answered.
const MAX_WAIT_FOR_OPENING: Duration = Duration::from_secs(1);
/// How often a request that has waited for the whole timeout looks whether a quota is the cause.
const STARVATION_CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// One partition's part of a Fetch or Produce request.
pub trait PartitionRequest: Send + Sync + Sized + 'static {
    type Answer: Send + 'static;

    /// Whether a broker cuts such a request down to what the quota allows, as it does a fetch. One request of any size
    /// is then harmless, and only several at once earn a long throttle.
    const IS_CUT_TO_QUOTA: bool = false;

    /// The way out when a quota lets nothing through.
    fn quota_hint() -> Text;

    fn topic_and_partition(&self) -> (&Arc<str>, i32);

    /// About how many bytes it moves. With [`MAX_REQUEST_BYTES`] or more, it travels alone.
    fn bytes(&self) -> usize;

    /// Whether `other` can be in the same request.
    fn goes_with(&self, _other: &Self) -> bool {
        true
    }

    /// When the first attempt at it was made, if a quota has turned it away ever since.
    fn throttled_since(&self) -> Option<Instant> {
        None
    }

    /// Whether records have moved.
    fn is_progress(answer: &Self::Answer) -> bool;

    /// For a request of `bytes` that was not throttled, and had its answer after this `time`.
    fn adjust_window(window: &mut SendWindow, bytes: usize, _time: Duration, _is_progress: bool) {
        window.grow(bytes);
    }

    /// Sends `requests`, which are sorted by topic, as one. Returns an answer for each, in their order.
    fn exchange(connection: &Connection, requests: &[Self]) -> impl Future<Output = Vec<Self::Answer>> + Send;
}

/// An answer, and how long its request waited behind a throttle.
pub struct Served<A> {
    pub answer: A,
    pub throttled: Duration,
}

/// A client's lanes for one kind of request.
pub struct Lanes<R: PartitionRequest> {
    brokers: Arc<Brokers>,
    by_broker: Mutex<BTreeMap<i32, Arc<Lane<R>>>>,
}

impl<R: PartitionRequest> Lanes<R> {
    pub fn new(brokers: Arc<Brokers>) -> Self {
        Self { brokers, by_broker: Mutex::default() }
    }

    pub fn to(&self, broker: i32) -> Arc<Lane<R>> {
        let new = || {
            let state = Mutex::new(LaneState::new(SendWindow::new(self.brokers.dialer.patience())));
            Arc::new(Lane { brokers: self.brokers.clone(), broker, state, opening_ahead: Arc::default() })
        };
        self.by_broker.lock().entry(broker).or_insert_with(new).clone()
    }
}

pub struct Lane<R: PartitionRequest> {
    brokers: Arc<Brokers>,
    broker: i32,
    state: Mutex<LaneState<R>>,
    /// Held by [`Self::open_connections`]. Workers wait for those connections, which are mostly ready before a new one.
    opening_ahead: Arc<tokio::sync::Mutex<()>>,
}

struct LaneState<R: PartitionRequest> {
    queue: Queue<R>,
    /// The end of the latest throttle.
    muted_until: Option<Instant>,
    window: SendWindow,
    has_reported_throttle: bool,
}

impl<R: PartitionRequest> LaneState<R> {
    fn new(window: SendWindow) -> Self {
        Self { queue: Queue::new(), muted_until: None, window, has_reported_throttle: false }
    }

    fn was_throttled_lately(&self) -> bool {
        self.muted_until.is_some_and(|until| until.elapsed() < CAUTION_AFTER_THROTTLE)
    }

    fn max_bytes_in_flight(&self) -> usize {
        let bytes = self.window.bytes();
        if R::IS_CUT_TO_QUOTA { bytes.saturating_add(MAX_REQUEST_BYTES) } else { bytes }
    }
}

/// What a worker does next.
enum WorkerStep<R: PartitionRequest> {
    WaitUntil(Instant),
    Send(CombinedRequest<R>),
    Leave,
}

impl<R: PartitionRequest> Lane<R> {
    /// Queues `request`, and waits for its answer.
    ///
    /// After any error but `internal`, the request was not sent. Either no connection could be opened, or the request
    /// was still in the queue when `withdrawn` completed or when a quota had let nothing through for the timeout.
    pub async fn submit(self: Arc<Self>, request: R, withdrawn: impl Future<Output = ()>) -> Result<Served<R::Answer>> {
        let waiting_since = request.throttled_since().unwrap_or_else(Instant::now);
        self.check_starvation(waiting_since)?;
        let (reply, mut answer) = oneshot::channel();
        let ticket = {
            let mut state = self.state.lock();

            let ticket = state.queue.push(request, reply);
            self.spawn_worker(&mut state);
            ticket
        };
        let dropped = |_| Error::failed(Code::Internal, "a request was dropped");
        let reason_to_give_up = tokio::select! {
            biased;
            answer = &mut answer => return answer.map_err(dropped)?,
            () = withdrawn => Error::interrupted(),
            error = self.await_starvation(waiting_since) => error,
        };
        if self.state.lock().queue.withdraw(ticket) {
            return Err(reason_to_give_up);
        }
        // It is on its way already, and the caller has to know what becomes of it.
        answer.await.map_err(dropped)?
    }

    /// Opens connections in the background, so that the first requests need not wait for them.
    pub fn open_connections(self: Arc<Self>, count: usize) {
        let Ok(opening) = self.opening_ahead.clone().try_lock_owned() else { return };
        let dial = |_| {
            let lane = self.clone();
            // A failure shows again when a request needs the connection.
            tokio::spawn(async move { drop(lane.connection().await) })
        };
        let dials = join_all((0..count).map(dial));
        tokio::spawn(async move {
            let _ = tokio::time::timeout(MAX_WAIT_FOR_OPENING, dials).await;
            drop(opening);
        });
    }

    pub fn window(&self) -> SendWindow {
        self.state.lock().window
    }

    /// For a broker that says it has no quota. A throttle outweighs that.
    pub fn note_no_quota(&self) {
        let mut state = self.state.lock();
        if state.muted_until.is_none() {
            state.window.note_no_quota();
        }
    }

    /// Fails if a throttle holds the lane, and the time is up for a request that has waited `since` then.
    fn check_starvation(&self, since: Instant) -> Result<()> {
        let muted_until = self.state.lock().muted_until.filter(|until| until.elapsed() < STARVATION_CHECK_INTERVAL);
        match muted_until.and_then(|until| self.brokers.starvation_error(self.broker, since, until)) {
            Some(error) => Err(error.with_hint(R::quota_hint())),
            None => Ok(()),
        }
    }

    async fn await_starvation(&self, since: Instant) -> Error {
        tokio::time::sleep_until(since + self.brokers.config().timeout).await;
        loop {
            if let Err(error) = self.check_starvation(since) {
                return error;
            }
            tokio::time::sleep(STARVATION_CHECK_INTERVAL).await;
        }
    }

    fn max_workers(&self, state: &LaneState<R>) -> usize {
        if state.was_throttled_lately() {
            1
        } else if self.brokers.dialer.is_distant() {
            MAX_CONNECTIONS_FOR_DISTANCE
        } else {
            MAX_CONNECTIONS
        }
    }

    /// Starts one more worker, if requests wait and no new worker is about to look at them.
    fn spawn_worker(self: &Arc<Self>, state: &mut LaneState<R>) {
        let max_workers = self.max_workers(state);
        let queue = &mut state.queue;
        if !queue.waiting.is_empty() && !queue.is_worker_starting && queue.workers < max_workers {
            queue.workers += 1;
            queue.is_worker_starting = true;
            tokio::spawn(self.clone().work());
        }
    }

    async fn work(self: Arc<Self>) {
        drop(self.opening_ahead.lock().await);
        self.state.lock().queue.is_worker_starting = false;
        loop {
            match self.next_step() {
                WorkerStep::WaitUntil(moment) => tokio::time::sleep_until(moment).await,
                WorkerStep::Send(request) => match self.connection().await {
                    Ok(connection) => self.send(connection, request).await,
                    Err(error) => self.state.lock().queue.fail_all(request, &error),
                },
                WorkerStep::Leave => return,
            }
        }
    }

    fn next_step(self: &Arc<Self>) -> WorkerStep<R> {
        let mut state = self.state.lock();
        let muted_until = state.muted_until;
        let max_workers = self.max_workers(&state);
        let max_bytes = state.max_bytes_in_flight();
        let queue = &mut state.queue;
        let is_needed = !queue.waiting.is_empty() && queue.workers <= max_workers;
        // During a throttle requests stay in the queue, where they can be withdrawn unsent.
        if is_needed && let Some(until) = muted_until.filter(|&until| until > Instant::now()) {
            return WorkerStep::WaitUntil(until);
        }
        if is_needed && let Some(request) = queue.next_request(max_bytes, muted_until) {
            self.spawn_worker(&mut state);
            return WorkerStep::Send(request);
        }
        queue.workers -= 1;
        WorkerStep::Leave
    }

    /// Fails only if the broker has no open connection that could be shared.
    async fn connection(&self) -> Result<Arc<Connection>> {
        self.brokers.lane_connection(self.broker, Purpose::Lane(TypeId::of::<R>())).await
    }

    async fn send(&self, connection: Arc<Connection>, combined: CombinedRequest<R>) {
        // A request that was given up while the connection was being opened must not reach the broker after all.
        let wanted = combined.parts.into_iter().filter(|part| !part.reply.is_closed());
        let (requests, callers): (Vec<_>, Vec<_>) =
            wanted.map(|part| (part.request, (part.reply, part.queued_at))).unzip();
        let sent_at = Instant::now();
        let answers = if requests.is_empty() { Vec::new() } else { R::exchange(&connection, &requests).await };
        self.note_answer(combined.bytes, sent_at, answers.iter().any(R::is_progress), connection.muted_until());
        // The answers bring on the next requests, which must find this connection free.
        drop(connection);

        let mut state = self.state.lock();
        let queue = &mut state.queue;
        queue.bytes_in_flight -= combined.bytes;
        for ((reply, queued_at), answer) in callers.into_iter().zip(answers) {
            let throttled = combined.held_until.map_or(Duration::ZERO, |until| until.duration_since(queued_at));
            let _ = reply.send(Ok(Served { answer, throttled }));
        }
    }

    /// Adapts the lane to how a request of `bytes` has fared, and to how long the broker has muted its connection.
    fn note_answer(&self, bytes: usize, sent_at: Instant, is_progress: bool, muted_until: Instant) {
        if is_progress {
            *self.brokers.last_progress.lock() = Some(Instant::now());
        }
        let throttle = muted_until.duration_since(Instant::now());
        let mut state = self.state.lock();
        if muted_until > sent_at {
            state.muted_until = state.muted_until.max(Some(muted_until));
        }
        if throttle.is_zero() {
            R::adjust_window(&mut state.window, bytes, sent_at.elapsed(), is_progress);
        } else {
            state.window.note_throttle(throttle);
        }
        if throttle >= MIN_REPORTED_THROTTLE && !state.has_reported_throttle {
            state.has_reported_throttle = true;
            drop(state);
            let seconds = throttle.as_secs();
            let message = format!("a quota on broker {} slows this client, just now by {seconds}s", self.broker);
            self.brokers.config().warn(&Warning::new(Code::Quota, message));
        }
    }
}
