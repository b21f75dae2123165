//! Caps on records and bytes per second, evenly paced and with no opening burst.

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use governor::clock::Clock;
use governor::middleware::NoOpMiddleware;
use governor::state::{InMemoryState, NotKeyed};
use governor::{Quota, RateLimiter};
use tokio::time::Instant;

/// Batches are small enough that a second takes at least this many, so that the consumer gets an even flow.
const MIN_BATCHES_PER_SECOND: u64 = 20;
/// How much unused allowance is kept: that of two batches, so that a late timer or a slow answer costs no throughput.
const BURST_MICROS: NonZeroU32 = NonZeroU32::new(100_000).unwrap();
/// A large amount is admitted in steps of this size, since the limiter refuses more than its burst at once.
const STEP_MICROS: u64 = 25_000;

/// Tokio's clock, which a test can pause.
#[derive(Clone)]
struct TokioClock(Instant);

impl Clock for TokioClock {
    type Instant = Duration;

    fn now(&self) -> Duration {
        self.0.elapsed()
    }
}

/// It counts the microseconds that a batch is worth, and not records or bytes. Its period is in whole nanoseconds,
/// which would be too coarse for one byte.
type Limiter = RateLimiter<NotKeyed, InMemoryState, TokioClock, NoOpMiddleware<Duration>>;

pub struct Pace {
    per_second: Option<NonZeroU64>,
    /// Made at the first write, so that no allowance builds up before it. Waiters take it in turn.
    limiter: tokio::sync::Mutex<Option<Limiter>>,
}

impl Pace {
    pub fn new(per_second: Option<NonZeroU64>) -> Self {
        Self { per_second, limiter: Default::default() }
    }

    /// The most that one batch should hold.
    pub fn max_per_batch(&self) -> usize {
        let Some(rate) = self.per_second else { return usize::MAX };
        usize::try_from(rate.get() / MIN_BATCHES_PER_SECOND).unwrap_or(usize::MAX).max(1)
    }

    /// Waits until `amount` may be sent.
    pub async fn admit(&self, amount: usize) {
        let Some(rate) = self.per_second else { return };
        let mut limiter = self.limiter.lock().await;
        let limiter = limiter.get_or_insert_with(drained);
        let mut owed_micros = (amount as u64 * 1_000_000).div_ceil(rate.get());
        while let Some(step) = NonZeroU32::new(owed_micros.min(STEP_MICROS) as u32) {
            match limiter.check_n(step).expect("a step is smaller than the burst") {
                Ok(()) => owed_micros -= u64::from(step.get()),
                Err(denied) => tokio::time::sleep(denied.wait_time_from(limiter.clock().now())).await,
            }
        }
    }
}

/// A limiter with no allowance saved up.
fn drained() -> Limiter {
    let quota = Quota::with_period(Duration::from_micros(1)).expect("the period is not zero").allow_burst(BURST_MICROS);
    let limiter = RateLimiter::direct_with_clock(quota, TokioClock(Instant::now()));
    let _ = limiter.check_n(BURST_MICROS);
    limiter
}
