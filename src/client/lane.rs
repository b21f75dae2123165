//! A few connections to each broker for bulk traffic, shared by all the partitions that it leads.
//!
//! A broker serves one request at a time on a connection, so a lane opens more as work queues up. Each partition
//! submits its own job, and jobs that wait together travel in one request.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::io_threads::IoThread;
use super::{Client, Topic};
use crate::connection::Connection;
use crate::sync::Lock;
use crate::{Error, Result};

const MOST_CONNECTIONS: usize = 8;
const MOST_REQUEST_BYTES: usize = 1 << 20;
/// A quota is shared by all connections, and more of them only deepen the debt.
const SINGLE_FILE_AFTER_THROTTLE: Duration = Duration::from_secs(30);

pub trait Job: Send + Sync + Sized + 'static {
    type Answer: Send + 'static;

    fn partition(&self) -> i32;

    /// About how many bytes it moves. `usize::MAX` for a job that must travel alone.
    fn bytes(&self) -> usize;

    /// Whether `other` can be in the same request.
    fn goes_with(&self, _other: &Self) -> bool {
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
    /// The job was not sent if no connection could be had, or if `withdrawn` completed while it still waited.
    pub async fn submit(
        &self,
        topic: &Topic,
        broker: i32,
        job: J,
        withdrawn: impl Future<Output = ()>,
    ) -> Result<Served<J::Answer>> {
        let new = || Arc::new(Lane { client: topic.client().clone(), broker, state: Mutex::new(State::new()) });
        let lane = self.0.locked().entry(broker).or_insert_with(new).clone();
        let (reply, mut answer) = oneshot::channel();
        let queued = Instant::now();
        let (thread, ticket) = {
            let mut state = lane.state.locked();
            let thread = match topic.io_thread(job.partition()) {
                IoThread::Second(_) if state.is_throttled() => IoThread::First,
                thread => thread,
            };
            state.tickets += 1;
            let ticket = state.tickets;
            state.crew(&thread).queue.push_back((ticket, job, reply));
            lane.staff(&mut state, &thread);
            (thread, ticket)
        };
        let answer = tokio::select! {
            biased;
            answer = &mut answer => answer,
            () = withdrawn => {
                if lane.state.locked().crew(&thread).withdraw(ticket) {
                    return Err(Error::interrupted());
                }
                answer.await
            }
        };
        let (answer, muted_until) = answer.map_err(|_| Error::failed("internal", "a request was dropped"))??;
        Ok(Served { answer, throttled: muted_until.map_or(Duration::ZERO, |until| until.duration_since(queued)) })
    }
}

type Reply<J> = oneshot::Sender<Result<(<J as Job>::Answer, Option<Instant>)>>;

struct Lane<J: Job> {
    client: Client,
    broker: i32,
    state: Mutex<State<J>>,
}

struct State<J: Job> {
    crews: [Crew<J>; 2],
    tickets: u64,
    muted_until: Option<Instant>,
}

impl<J: Job> State<J> {
    fn new() -> Self {
        Self { crews: [Crew::new(), Crew::new()], tickets: 0, muted_until: None }
    }

    fn crew(&mut self, thread: &IoThread) -> &mut Crew<J> {
        &mut self.crews[usize::from(matches!(thread, IoThread::Second(_)))]
    }

    fn is_throttled(&self) -> bool {
        self.muted_until.is_some_and(|until| until.elapsed() < SINGLE_FILE_AFTER_THROTTLE)
    }

    fn most_workers(&self, thread: &IoThread) -> usize {
        match thread {
            _ if self.is_throttled() => 1,
            IoThread::Only => MOST_CONNECTIONS,
            IoThread::First | IoThread::Second(_) => MOST_CONNECTIONS / 2,
        }
    }
}

/// The part of a lane that is on one thread.
struct Crew<J: Job> {
    queue: VecDeque<(u64, J, Reply<J>)>,
    idle: Vec<Connection>,
    workers: usize,
    /// A worker has been started and has not looked at the queue yet.
    worker_coming: bool,
}

impl<J: Job> Crew<J> {
    fn new() -> Self {
        Self { queue: VecDeque::new(), idle: Vec::new(), workers: 0, worker_coming: false }
    }

    fn withdraw(&mut self, ticket: u64) -> bool {
        let index = self.queue.iter().position(|(waiting, ..)| *waiting == ticket);
        index.and_then(|index| self.queue.remove(index)).is_some()
    }

    /// The jobs for the next request, in the order in which they came.
    fn next_request(&mut self) -> (Vec<J>, Vec<Reply<J>>) {
        let (mut jobs, mut replies) = (Vec::<J>::new(), Vec::new());
        let (mut bytes, mut partitions) = (0usize, BTreeSet::new());
        while let Some((ticket, job, reply)) = self.queue.pop_front() {
            if reply.is_closed() {
                continue;
            }
            bytes = bytes.saturating_add(job.bytes());
            let fits = partitions.insert(job.partition()) && bytes <= MOST_REQUEST_BYTES;
            if jobs.first().is_some_and(|first| !(fits && first.goes_with(&job))) {
                self.queue.push_front((ticket, job, reply));
                break;
            }
            jobs.push(job);
            replies.push(reply);
        }
        (jobs, replies)
    }
}

impl<J: Job> Lane<J> {
    fn staff(self: &Arc<Self>, state: &mut State<J>, thread: &IoThread) {
        let (most_workers, crew) = (state.most_workers(thread), state.crew(thread));
        if !crew.queue.is_empty() && !crew.worker_coming && crew.workers < most_workers {
            crew.workers += 1;
            crew.worker_coming = true;
            thread.enter(|| tokio::spawn(self.clone().work(thread.clone())));
        }
    }

    async fn work(self: Arc<Self>, thread: IoThread) {
        self.state.locked().crew(&thread).worker_coming = false;
        loop {
            let muted_until = self.state.locked().muted_until;
            if let Some(until) = muted_until.filter(|&until| until > Instant::now()) {
                tokio::time::sleep_until(until).await;
                continue;
            }
            let (jobs, replies, idle) = {
                let mut state = self.state.locked();
                let (most_workers, crew) = (state.most_workers(&thread), state.crew(&thread));
                let (jobs, replies) =
                    if crew.workers > most_workers { Default::default() } else { crew.next_request() };
                if jobs.is_empty() {
                    crew.workers -= 1;
                    return;
                }
                crew.idle.retain(Connection::is_usable);
                let idle = crew.idle.pop();
                self.staff(&mut state, &thread);
                (jobs, replies, idle)
            };
            match self.connection(idle).await {
                Ok(connection) => self.serve(&thread, connection, jobs, replies, muted_until).await,
                Err(error) => {
                    // Those behind would each wait for the same failure.
                    let waiting = std::mem::take(&mut self.state.locked().crew(&thread).queue);
                    for reply in replies.into_iter().chain(waiting.into_iter().map(|(.., reply)| reply)) {
                        let _ = reply.send(Err(error.clone()));
                    }
                }
            }
        }
    }

    async fn connection(&self, idle: Option<Connection>) -> Result<Connection> {
        let address = self.client.broker_address(self.broker)?;
        match idle {
            Some(connection) if connection.address == address => Ok(connection),
            _ => self.client.dial_broker(&address).await,
        }
    }

    async fn serve(
        &self,
        thread: &IoThread,
        connection: Connection,
        jobs: Vec<J>,
        replies: Vec<Reply<J>>,
        waited_until: Option<Instant>,
    ) {
        // A job that was given up while the connection was being opened must not reach the broker after all.
        let (jobs, replies): (Vec<_>, Vec<_>) =
            jobs.into_iter().zip(replies).filter(|(_, reply)| !reply.is_closed()).unzip();
        let answers = if jobs.is_empty() { Vec::new() } else { J::exchange(&connection, &jobs).await };
        let mut state = self.state.locked();
        if connection.muted_until() > Instant::now() {
            state.muted_until = state.muted_until.max(Some(connection.muted_until()));
        }
        state.crew(thread).idle.push(connection);
        for (reply, answer) in replies.into_iter().zip(answers) {
            let _ = reply.send(Ok((answer, waited_until)));
        }
    }
}
