//! How many bytes may be on their way to or from one broker.
//!
//! Two things punish a client that sends too much at once.
//!
//! - **A quota.** A broker ignores a client that is over it until the excess is paid off: 8 MB under a quota of
//!   10 kB/s cost 13 minutes. It lets 10 seconds' worth through before the first throttle. So the window starts small
//!   and grows by what got through, which keeps the first throttle to about as long again.
//! - **A slow link.** A write that waits in the network's buffers looks like a broker that is silent, and times out. So
//!   the window for writes stops growing once they queue.

use std::time::Duration;

pub const FIRST_WINDOW_BYTES: usize = 32 << 10;
const MIN_WINDOW_BYTES: usize = 4 << 10;
/// About what is in flight to one broker at full speed. A window that has grown past it shrinks from here.
const MAX_USED_WINDOW_BYTES: usize = 8 << 20;
/// A throttle up to this long is no reason to send less.
const MAX_TOLERATED_THROTTLE: Duration = Duration::from_secs(1);
/// With no quota, the window goes straight to what the link has shown that it carries in this time.
const CARRYING_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct SendWindow {
    bytes: usize,
    quickest_write: Duration,
    /// How much longer than the quickest write another may take, and still make the window grow.
    max_queueing: Duration,
    has_no_quota: bool,
}

impl SendWindow {
    /// A request times out after `patience`. The writes under way can double the queue once more, so a sixth of that
    /// leaves a margin.
    pub fn new(patience: Duration) -> Self {
        let max_queueing = patience / 6;
        Self { bytes: FIRST_WINDOW_BYTES, quickest_write: Duration::MAX, max_queueing, has_no_quota: false }
    }

    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// From now on it grows as fast as the link allows.
    pub fn note_no_quota(&mut self) {
        self.has_no_quota = true;
    }

    pub fn grow(&mut self, bytes: usize) {
        self.bytes = self.bytes.saturating_add(bytes);
    }

    /// For a write of `bytes` that was stored in this `time`, and not throttled.
    pub fn note_write(&mut self, bytes: usize, time: Duration) {
        self.quickest_write = self.quickest_write.min(time);
        if time - self.quickest_write > self.max_queueing {
            return;
        }
        self.grow(bytes);
        if self.has_no_quota {
            let carried = bytes as f64 * CARRYING_TIME.min(self.max_queueing).div_duration_f64(time);
            self.bytes = self.bytes.max((carried as usize).min(MAX_USED_WINDOW_BYTES));
        }
    }

    /// For a write that failed after this `time`. If that is long, the link may have become too slow for the window.
    pub fn note_failed_write(&mut self, time: Duration) {
        if time > self.max_queueing {
            self.bytes = (self.bytes.min(MAX_USED_WINDOW_BYTES) / 2).max(FIRST_WINDOW_BYTES).min(self.bytes);
        }
    }

    pub fn note_throttle(&mut self, throttle: Duration) {
        self.has_no_quota = false;
        if throttle > MAX_TOLERATED_THROTTLE {
            let share = MAX_TOLERATED_THROTTLE.div_duration_f64(throttle);
            let smaller = self.bytes.min(MAX_USED_WINDOW_BYTES) as f64 * share;
            self.bytes = (smaller as usize).max(MIN_WINDOW_BYTES);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_secs(6);
    const ROUND_TRIP: Duration = Duration::from_millis(125);

    #[test]
    fn it_grows_by_what_got_through_and_shrinks_with_the_throttle() {
        let mut window = SendWindow::new(PATIENCE);
        window.note_write(32 << 10, ROUND_TRIP);
        assert_eq!(window.bytes(), 64 << 10);
        window.note_throttle(Duration::from_millis(300));
        assert_eq!(window.bytes(), 64 << 10);
        window.note_throttle(Duration::from_secs(4));
        assert_eq!(window.bytes(), 16 << 10);
        window.note_throttle(Duration::from_secs(600));
        assert_eq!(window.bytes(), MIN_WINDOW_BYTES);
    }

    #[test]
    fn without_a_quota_it_grows_to_a_second_of_the_rate_shown_until_a_throttle() {
        let mut window = SendWindow::new(PATIENCE);
        window.note_no_quota();
        window.note_write(32 << 10, ROUND_TRIP);
        assert_eq!(window.bytes(), 256 << 10);
        window.note_throttle(Duration::from_millis(300));
        window.note_write(256 << 10, ROUND_TRIP);
        assert_eq!(window.bytes(), 512 << 10);
    }

    #[test]
    fn it_grows_for_a_slow_broker_but_not_for_writes_that_queue() {
        let mut window = SendWindow::new(PATIENCE);
        window.note_write(32 << 10, Duration::from_secs(3));
        window.note_write(64 << 10, Duration::from_secs(3));
        assert_eq!(window.bytes(), 128 << 10);
        window.note_write(128 << 10, Duration::from_secs(5));
        assert_eq!(window.bytes(), 128 << 10);
    }

    #[test]
    fn it_halves_when_a_write_times_out_but_not_when_one_is_refused() {
        let mut window = SendWindow::new(PATIENCE);
        window.grow(96 << 10);
        window.note_failed_write(ROUND_TRIP);
        assert_eq!(window.bytes(), 128 << 10);
        window.note_failed_write(PATIENCE);
        assert_eq!(window.bytes(), 64 << 10);
        (0..5).for_each(|_| window.note_failed_write(PATIENCE));
        assert_eq!(window.bytes(), FIRST_WINDOW_BYTES);
    }
}
