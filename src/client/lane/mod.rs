//! A few connections to each broker for bulk traffic, shared by all the partitions that it leads.
//!
//! A broker serves one request at a time on a connection, so a lane opens more as work queues up. Each partition
//! submits its own job, and jobs that wait together travel in one request.

mod queue;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::io_threads::IoThread;
use super::quota::SendWindow;
use super::{Client, Topic};
use crate::connection::Connection;
use crate::{Code, Error, Result};
use queue::{MAX_REQUEST_BYTES, Queue, Request};

const MAX_CONNECTIONS: usize = 8;
/// A quota is shared by all connections, and more of them only deepen the debt.
const SINGLE_FILE_AFTER_THROTTLE: Duration = Duration::from_secs(30);
/// A throttle of this length shows as a stall, so the operator is told its cause.
const NOTICEABLE_THROTTLE: Duration = Duration::from_secs(3);
/// How often a job that has waited for the whole timeout looks whether a quota is the cause.
const STARVATION_CHECKS: Duration = Duration::from_millis(250);

pub trait Job: Send + Sync + Sized + 'static {
    type Answer: Send + 'static;

    /// Whether a broker cuts a request down to what the quota allows, as it does a fetch. One request of any size is
    /// then harmless, and only several at once earn a long throttle.
    const IS_CUT_TO_QUOTA: bool = false;
    const QUOTA_HINT: &str = "raise producer_byte_rate for this client or user, stay below it with \
                              --bytes-per-second, or wait longer with --timeout";

    fn partition(&self) -> i32;

    /// About how many bytes it moves. `usize::MAX` for a job that must travel alone.
    fn bytes(&self) -> usize;

    /// Whether `other` can be in the same request.
    fn goes_with(&self, _other: &Self) -> bool {
        true
    }

    /// When the first attempt at this job was made, if a quota has turned it away since.
    fn throttled_since(&self) -> Option<Instant> {
        None
    }

    /// Whether records have moved.
    fn is_progress(_answer: &Self::Answer) -> bool {
        true
    }

    /// One request for all `jobs`, and an answer to each in turn.
    fn exchange(connection: &Connection, jobs: &[Self]) -> impl Future<Output = Vec<Self::Answer>> + Send;
}

/// An answer, and how long its job stood behind a throttle.
pub struct Served<A> {
    pub answer: A,
    pub throttled: Duration,
}

pub struct Lanes<J: Job>(Mutex<BTreeMap<i32, Arc<Lane<J>>>>);

impl<J: Job> Default for Lanes<J> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<J: Job> Lanes<J> {
    /// After any error but `internal` the job was not sent: no connection could be had, or it was still in the queue
    /// when `withdrawn` completed or a quota had let nothing through for the timeout.
    pub async fn submit(
        &self,
        topic: &Topic,
        broker: i32,
        job: J,
        withdrawn: impl Future<Output = ()>,
    ) -> Result<Served<J::Answer>> {
        let new = || Arc::new(Lane { client: topic.client().clone(), broker, state: Mutex::new(State::new()) });
        let lane = self.0.lock().entry(broker).or_insert_with(new).clone();
        let (reply, mut answer) = oneshot::channel();
        let queued = Instant::now();
        let waiting_since = job.throttled_since().unwrap_or(queued);
        if let Some(error) = lane.starved(waiting_since) {
            return Err(error);
        }
        let (thread, ticket) = {
            let mut state = lane.state.lock();
            let thread = state.thread_for(topic, job.partition());
            state.tickets += 1;
            let ticket = state.tickets;
            state.crew(&thread).queue.push_back((ticket, job, reply));
            lane.spawn_worker(&mut state, &thread);
            (thread, ticket)
        };
        let given_up = async {
            tokio::select! {
                biased;
                () = withdrawn => Error::interrupted(),
                error = lane.starvation(waiting_since) => error,
            }
        };
        let answer = tokio::select! {
            biased;
            answer = &mut answer => answer,
            error = given_up => {
                if lane.state.lock().crew(&thread).withdraw(ticket) {
                    return Err(error);
                }
                answer.await
            }
        };
        let (answer, muted_until) = answer.map_err(|_| Error::failed(Code::Internal, "a request was dropped"))??;
        Ok(Served { answer, throttled: muted_until.map_or(Duration::ZERO, |until| until.duration_since(queued)) })
    }
}

impl Topic {
    /// How large a batch for `partition` may be just now without risking a long throttle. It starts small, soon grows
    /// past any batch where no quota applies, and is advice only: a larger batch is sent all the same.
    pub(crate) fn batch_allowance(&self, partition: i32) -> usize {
        let lane =
            self.leader(partition).ok().and_then(|leader| self.0.producing.0.lock().get(&leader.broker).cloned());
        lane.map_or_else(SendWindow::default, |lane| lane.state.lock().window).bytes()
    }
}

type Reply<J> = oneshot::Sender<Result<(<J as Job>::Answer, Option<Instant>)>>;

struct Lane<J: Job> {
    client: Client,
    broker: i32,
    state: Mutex<State<J>>,
}

struct State<J: Job> {
    crews: [Queue<J>; 2],
    tickets: u64,
    muted_until: Option<Instant>,
    window: SendWindow,
    has_reported_throttle: bool,
}

impl<J: Job> State<J> {
    fn new() -> Self {
        Self {
            crews: [Queue::new(), Queue::new()],
            tickets: 0,
            muted_until: None,
            window: SendWindow::default(),
            has_reported_throttle: false,
        }
    }

    fn crew(&mut self, thread: &IoThread) -> &mut Queue<J> {
        &mut self.crews[usize::from(matches!(thread, IoThread::Second(_)))]
    }

    fn is_throttled(&self) -> bool {
        self.muted_until.is_some_and(|until| until.elapsed() < SINGLE_FILE_AFTER_THROTTLE)
    }

    fn thread_for(&self, topic: &Topic, partition: i32) -> IoThread {
        match topic.io_thread(partition) {
            IoThread::Second(_) if self.is_throttled() => IoThread::First,
            thread => thread,
        }
    }

    /// How many bytes the requests from one thread may have in flight.
    fn window_of(&self, thread: &IoThread) -> usize {
        let share = match thread {
            IoThread::Only => self.window.bytes(),
            IoThread::First | IoThread::Second(_) => self.window.bytes() / 2,
        };
        if J::IS_CUT_TO_QUOTA { share.saturating_add(MAX_REQUEST_BYTES) } else { share }
    }

    fn most_workers(&self, thread: &IoThread) -> usize {
        match thread {
            _ if self.is_throttled() => 1,
            IoThread::Only => MAX_CONNECTIONS,
            IoThread::First | IoThread::Second(_) => MAX_CONNECTIONS / 2,
        }
    }
}

/// What a worker does next.
enum Turn<J: Job> {
    WaitUntil(Instant),
    Send { request: Request<J>, idle: Option<Box<Connection>>, waited_until: Option<Instant> },
    Leave,
}

impl<J: Job> Lane<J> {
    fn spawn_worker(self: &Arc<Self>, state: &mut State<J>, thread: &IoThread) {
        let (most_workers, crew) = (state.most_workers(thread), state.crew(thread));
        if !crew.queue.is_empty() && !crew.worker_coming && crew.workers < most_workers {
            crew.workers += 1;
            crew.worker_coming = true;
            thread.enter(|| tokio::spawn(self.clone().work(thread.clone())));
        }
    }

    /// The error for a job that has waited `since` then, if a throttle holds it and its time is up.
    fn starved(&self, since: Instant) -> Option<Error> {
        let muted_until = self.state.lock().muted_until.filter(|until| until.elapsed() < STARVATION_CHECKS)?;
        Some(self.client.starved(self.broker, since, muted_until)?.with_hint(J::QUOTA_HINT))
    }

    /// Completes once such a job is [`Self::starved`].
    async fn starvation(&self, since: Instant) -> Error {
        tokio::time::sleep_until(since + self.client.config().timeout).await;
        loop {
            if let Some(error) = self.starved(since) {
                return error;
            }
            tokio::time::sleep(STARVATION_CHECKS).await;
        }
    }

    async fn work(self: Arc<Self>, thread: IoThread) {
        self.state.lock().crew(&thread).worker_coming = false;
        loop {
            match self.next_turn(&thread) {
                Turn::WaitUntil(moment) => tokio::time::sleep_until(moment).await,
                Turn::Send { request, idle, waited_until } => match self.connection(idle).await {
                    Ok(connection) => self.serve(&thread, connection, request, waited_until).await,
                    Err(error) => self.fail_all(&thread, request, &error),
                },
                Turn::Leave => return,
            }
        }
    }

    /// Jobs stay in the queue during a throttle, where they can be withdrawn unsent.
    fn next_turn(self: &Arc<Self>, thread: &IoThread) -> Turn<J> {
        let mut state = self.state.lock();
        let muted_until = state.muted_until;
        if let Some(until) = muted_until.filter(|&until| until > Instant::now()) {
            return Turn::WaitUntil(until);
        }
        let most_workers = state.most_workers(thread);
        let window = state.window_of(thread);
        let crew = state.crew(thread);
        let request = (crew.workers <= most_workers).then(|| crew.next_request(window));
        let Some(request) = request.filter(|request| !request.jobs.is_empty()) else {
            crew.workers -= 1;
            return Turn::Leave;
        };
        crew.idle.retain(Connection::is_usable);
        let idle = crew.idle.pop().map(Box::new);
        self.spawn_worker(&mut state, thread);
        Turn::Send { request, idle, waited_until: muted_until }
    }

    /// The jobs in the queue would each wait for the same failure to connect.
    fn fail_all(&self, thread: &IoThread, request: Request<J>, error: &Error) {
        let mut state = self.state.lock();
        let crew = state.crew(thread);
        crew.bytes_in_flight -= request.bytes;
        for reply in request.replies.into_iter().chain(crew.queue.drain(..).map(|(.., reply)| reply)) {
            let _ = reply.send(Err(error.clone()));
        }
    }

    async fn connection(&self, idle: Option<Box<Connection>>) -> Result<Connection> {
        let address = self.client.broker_address(self.broker)?;
        match idle {
            Some(connection) if connection.address == address => Ok(*connection),
            _ => self.client.dial_broker(&address).await,
        }
    }

    async fn serve(
        &self,
        thread: &IoThread,
        connection: Connection,
        request: Request<J>,
        waited_until: Option<Instant>,
    ) {
        // A job that was given up while the connection was being opened must not reach the broker after all.
        let (jobs, replies): (Vec<_>, Vec<_>) =
            request.jobs.into_iter().zip(request.replies).filter(|(_, reply)| !reply.is_closed()).unzip();
        let sent_at = Instant::now();
        let answers = if jobs.is_empty() { Vec::new() } else { J::exchange(&connection, &jobs).await };
        if answers.iter().any(J::is_progress) {
            self.client.note_progress();
        }
        let mut state = self.state.lock();
        if connection.muted_until() > sent_at {
            state.muted_until = state.muted_until.max(Some(connection.muted_until()));
        }
        let throttle = connection.muted_until().duration_since(Instant::now());
        if throttle >= NOTICEABLE_THROTTLE && !std::mem::replace(&mut state.has_reported_throttle, true) {
            tracing::warn!("a quota on broker {} slows this client, just now by {}s", self.broker, throttle.as_secs());
        }
        state.window.adjust(request.bytes, throttle);
        state.crew(thread).bytes_in_flight -= request.bytes;
        state.crew(thread).idle.push(connection);
        for (reply, answer) in replies.into_iter().zip(answers) {
            let _ = reply.send(Ok((answer, waited_until)));
        }
    }
}
