//! Requests that bypass a lane's queue, to follow one another on one connection with no wait for an answer in between.

use std::any::TypeId;
use std::sync::Arc;

use tokio::time::Instant;

use super::{Lane, MAX_CONNECTIONS, PartitionRequest};
use crate::client::pool::Purpose;
use crate::connection::Connection;

impl<R: PartitionRequest> Lane<R> {
    /// `None` if it would have to be opened. The lane's workers do that, for the requests that queue meanwhile.
    pub fn connection_for_pipelining(&self) -> Option<Arc<Connection>> {
        let address = self.brokers.address_of(self.broker).ok()?;
        self.brokers.pool.get_open(&address, Purpose::Lane(TypeId::of::<R>()), MAX_CONNECTIONS)
    }

    /// Counts `request` as in flight, if the window has room for it beside all that wait, and no quota is at work.
    pub fn admit(&self, request: &R) -> bool {
        let mut state = self.state.lock();
        let waiting: usize = state.queue.waiting.iter().map(|waiting| waiting.request.bytes()).sum();
        let fits = state.queue.bytes_in_flight + waiting + request.bytes() <= state.max_bytes_in_flight();
        let is_admitted = fits && !state.was_throttled_lately();
        if is_admitted {
            state.queue.bytes_in_flight += request.bytes();
        }
        is_admitted
    }

    /// Takes note of the answer to a request that was admitted.
    pub fn release(self: &Arc<Self>, request: &R, answer: &R::Answer, connection: &Connection, sent_at: Instant) {
        self.note_answer(request.bytes(), sent_at, R::is_progress(answer), connection.muted_until());
        let mut state = self.state.lock();
        state.queue.bytes_in_flight -= request.bytes();
        self.spawn_worker(&mut state);
    }
}
