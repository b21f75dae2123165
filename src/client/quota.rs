//! Living under a broker's quota: when to stop waiting.

use std::time::Duration;

use tokio::time::Instant;

use super::Brokers;
use crate::{Code, Error};

/// The longest pause that a client can see under a quota that does let it through.
///
/// A broker averages a client's traffic over 11 seconds by default. A client that has used up that allowance gets
/// nothing until those have passed, and its current throttle can last as long again. This leaves a margin over the sum.
const MAX_GAP_WHILE_SLOWED: Duration = Duration::from_secs(30);

impl Brokers {
    /// The error for a request that has waited behind a throttle `since` then, once no record of this client has moved
    /// for the timeout. A client that has moved records before waits out a quota's normal pause all the same.
    pub fn starvation_error(&self, broker: i32, since: Instant, muted_until: Instant) -> Option<Error> {
        let last_progress = *self.last_progress.lock();
        let stalled_at = last_progress.map_or(since, |last| last.max(since));
        let is_only_slowed = last_progress.is_some() && muted_until <= stalled_at + MAX_GAP_WHILE_SLOWED;
        if is_only_slowed || stalled_at.elapsed() < self.config().timeout {
            return None;
        }
        let message =
            format!("a quota on broker {broker} lets nothing of client {:?} through", self.config().client_id);
        Some(Error::failed(Code::Quota, message).given_up(stalled_at.elapsed()))
    }
}
