//! Living under a broker's quota: how much to send at once, and when to stop waiting.

use std::time::Duration;

use tokio::time::Instant;

use super::Brokers;
use crate::{Code, Error};

/// The longest pause that a client can see under a quota that does let it through.
///
/// A broker averages a client's traffic over 11 seconds by default. A client that has used up that allowance gets
/// nothing until those have passed, and its current throttle can last as long again. This leaves a margin over the sum.
const MAX_GAP_WHILE_SLOWED: Duration = Duration::from_secs(30);

pub const FIRST_WINDOW_BYTES: usize = 32 << 10;
const MIN_WINDOW_BYTES: usize = 4 << 10;
/// About what is in flight to one broker at full speed. A window that has grown past it shrinks from here.
const MAX_USED_WINDOW_BYTES: usize = 8 << 20;
/// A throttle up to this long is no reason to send less.
const MAX_TOLERATED_THROTTLE: Duration = Duration::from_secs(1);

/// How many bytes may be on their way to or from one broker.
///
/// A broker ignores a client that is over its quota until the excess is paid off: 8 MB under a quota of 10 kB/s cost
/// 13 minutes. It lets 10 seconds' worth through before the first throttle. So the window starts small and grows by
/// what got through, which keeps the first throttle to about as long again.
#[derive(Clone, Copy)]
pub struct SendWindow(usize);

impl Default for SendWindow {
    fn default() -> Self {
        Self(FIRST_WINDOW_BYTES)
    }
}

impl SendWindow {
    pub fn bytes(self) -> usize {
        self.0
    }

    /// For a broker that is known to have no quota.
    pub fn open(&mut self) {
        self.0 = self.0.max(MAX_USED_WINDOW_BYTES);
    }

    /// Takes note of the answer to a request of `bytes`.
    pub fn adjust(&mut self, bytes: usize, throttle: Duration) {
        if throttle.is_zero() {
            self.0 = self.0.saturating_add(bytes);
        } else if throttle > MAX_TOLERATED_THROTTLE {
            let share = MAX_TOLERATED_THROTTLE.div_duration_f64(throttle);
            let smaller = self.0.min(MAX_USED_WINDOW_BYTES) as f64 * share;
            self.0 = (smaller as usize).max(MIN_WINDOW_BYTES);
        }
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_grows_by_what_got_through_and_shrinks_with_the_throttle() {
        let mut window = SendWindow::default();
        window.adjust(32 << 10, Duration::ZERO);
        assert_eq!(window.bytes(), 64 << 10);
        window.adjust(64 << 10, Duration::from_millis(300));
        assert_eq!(window.bytes(), 64 << 10);
        window.adjust(64 << 10, Duration::from_secs(4));
        assert_eq!(window.bytes(), 16 << 10);
        window.adjust(16 << 10, Duration::from_secs(600));
        assert_eq!(window.bytes(), MIN_WINDOW_BYTES);
    }
}
