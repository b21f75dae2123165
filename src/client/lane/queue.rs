//! The partitions' requests that wait for one broker, and which of them travel together next.

use std::collections::{BTreeSet, VecDeque};

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::{PartitionRequest, Served};
use crate::{Error, Result};

/// Requests are combined up to this size. Larger ones would save little, and leave other connections idle.
/// With its header, a request stays below the 1,046,528 bytes at which Event Hubs hangs up.
pub const MAX_REQUEST_BYTES: usize = 1_040_000;

pub struct Waiting<R: PartitionRequest> {
    ticket: u64,
    pub queued_at: Instant,
    pub request: R,
    pub reply: oneshot::Sender<Result<Served<R::Answer>>>,
}

pub struct CombinedRequest<R: PartitionRequest> {
    /// Sorted by topic.
    pub parts: Vec<Waiting<R>>,
    pub bytes: usize,
    /// The end of the lane's last throttle before it left the queue.
    pub held_until: Option<Instant>,
}

pub struct Queue<R: PartitionRequest> {
    pub waiting: VecDeque<Waiting<R>>,
    last_ticket: u64,
    pub bytes_in_flight: usize,
    pub workers: usize,
    /// A worker has been spawned, and has not looked at the queue yet.
    pub is_worker_starting: bool,
}

impl<R: PartitionRequest> Queue<R> {
    pub fn new() -> Self {
        Self { waiting: VecDeque::new(), last_ticket: 0, bytes_in_flight: 0, workers: 0, is_worker_starting: false }
    }

    /// Returns a ticket for [`Self::withdraw`].
    pub fn push(&mut self, request: R, reply: oneshot::Sender<Result<Served<R::Answer>>>) -> u64 {
        self.last_ticket += 1;
        self.waiting.push_back(Waiting { ticket: self.last_ticket, queued_at: Instant::now(), request, reply });
        self.last_ticket
    }

    /// Removes a request, and says whether it was still waiting.
    pub fn withdraw(&mut self, ticket: u64) -> bool {
        let index = self.waiting.iter().position(|waiting| waiting.ticket == ticket);
        index.and_then(|index| self.waiting.remove(index)).is_some()
    }

    /// Takes the oldest request, and as many later ones as can travel with it. One that is larger than
    /// `max_bytes_in_flight` goes when nothing else is in flight.
    pub fn next_request(
        &mut self,
        max_bytes_in_flight: usize,
        held_until: Option<Instant>,
    ) -> Option<CombinedRequest<R>> {
        let room = max_bytes_in_flight.saturating_sub(self.bytes_in_flight);
        let mut parts = Vec::<Waiting<R>>::new();
        let mut bytes = 0;
        let mut partitions = BTreeSet::new();
        let mut passed_over = Vec::new();
        while let Some(next) = self.waiting.pop_front() {
            if next.reply.is_closed() {
                continue;
            }
            let total = bytes + next.request.bytes();
            let fits = match parts.first() {
                None => total.min(MAX_REQUEST_BYTES) <= room || self.bytes_in_flight == 0,
                Some(_) => total <= room.min(MAX_REQUEST_BYTES),
            };
            if !fits {
                passed_over.push(next);
                break;
            }
            let is_compatible = parts.first().is_none_or(|first| first.request.goes_with(&next.request));
            // A request may name a partition only once.
            let (topic, partition) = next.request.topic_and_partition();
            if is_compatible && partitions.insert((partition, topic.clone())) {
                parts.push(next);
                bytes = total;
            } else {
                passed_over.push(next);
            }
        }
        passed_over.into_iter().rev().for_each(|waiting| self.waiting.push_front(waiting));
        parts.sort_by(|one, other| one.request.topic_and_partition().0.cmp(other.request.topic_and_partition().0));
        self.bytes_in_flight += bytes;
        (!parts.is_empty()).then_some(CombinedRequest { parts, bytes, held_until })
    }

    /// Fails `unsent` for want of a connection, and all that wait, since each would sit through the same failure.
    pub fn fail_all(&mut self, unsent: CombinedRequest<R>, error: &Error) {
        self.bytes_in_flight -= unsent.bytes;
        for waiting in unsent.parts.into_iter().chain(self.waiting.drain(..)) {
            let _ = waiting.reply.send(Err(error.clone()));
        }
    }
}
