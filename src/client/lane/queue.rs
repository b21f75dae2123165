//! The jobs that wait on one thread for one broker, and which of them make up the next request.

use std::collections::{BTreeSet, VecDeque};

use super::{Job, Reply};
use crate::connection::Connection;

pub const MAX_REQUEST_BYTES: usize = 1 << 20;

/// The part of a lane that is on one thread.
pub struct Queue<J: Job> {
    pub queue: VecDeque<(u64, J, Reply<J>)>,
    pub idle: Vec<Connection>,
    pub workers: usize,
    pub bytes_in_flight: usize,
    /// A worker has been started and has not looked at the queue yet.
    pub worker_coming: bool,
}

impl<J: Job> Queue<J> {
    pub fn new() -> Self {
        Self { queue: VecDeque::new(), idle: Vec::new(), workers: 0, bytes_in_flight: 0, worker_coming: false }
    }

    pub fn withdraw(&mut self, ticket: u64) -> bool {
        let index = self.queue.iter().position(|(waiting, ..)| *waiting == ticket);
        index.and_then(|index| self.queue.remove(index)).is_some()
    }

    /// The jobs for the next request, in the order in which they came. One that is larger than the whole `window`
    /// goes when nothing else is in flight.
    pub fn next_request(&mut self, window: usize) -> Request<J> {
        let room = window.saturating_sub(self.bytes_in_flight);
        let mut request = Request { jobs: Vec::<J>::new(), replies: Vec::new(), bytes: 0 };
        let mut partitions = BTreeSet::new();
        while let Some((ticket, job, reply)) = self.queue.pop_front() {
            if reply.is_closed() {
                continue;
            }
            let bytes = request.bytes.saturating_add(job.bytes());
            let is_new_partition = partitions.insert(job.partition());
            let fits = match request.jobs.first() {
                None => bytes.min(MAX_REQUEST_BYTES) <= room || self.bytes_in_flight == 0,
                Some(first) => bytes <= room.min(MAX_REQUEST_BYTES) && is_new_partition && first.goes_with(&job),
            };
            if !fits {
                self.queue.push_front((ticket, job, reply));
                break;
            }
            request.jobs.push(job);
            request.replies.push(reply);
            request.bytes = bytes;
        }
        // A job that travels alone gives no size.
        if request.bytes == usize::MAX {
            request.bytes = MAX_REQUEST_BYTES;
        }
        self.bytes_in_flight += request.bytes;
        request
    }
}

pub struct Request<J: Job> {
    pub jobs: Vec<J>,
    pub replies: Vec<Reply<J>>,
    pub bytes: usize,
}
