//! Backing off, up to a deadline.

use std::time::Duration;

use tokio::time::Instant;

use super::Environment;
use crate::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const MAX_PAUSE: Duration = Duration::from_secs(1);

/// The attempts at one piece of work.
pub struct Retry {
    timeout: Duration,
    started: Instant,
    next_pause: Duration,
    environment: Environment,
}

impl Retry {
    pub fn new(timeout: Duration, environment: &Environment) -> Self {
        Self { timeout, started: Instant::now(), next_pause: FIRST_PAUSE, environment: environment.clone() }
    }

    /// Leaves `waited` out of the time that counts against the deadline.
    pub fn excuse(&mut self, waited: Duration) {
        self.started = (self.started + waited).min(Instant::now());
    }

    /// The time until the deadline.
    pub fn left(&self) -> Duration {
        self.timeout.saturating_sub(self.started.elapsed())
    }

    /// Waits before the next attempt, or returns `error` if it is final or the time is up.
    pub async fn pause(&mut self, error: Error) -> Result<()> {
        if !error.is_transient() {
            return Err(error);
        }
        let left = self.left();
        if left.is_zero() {
            return Err(error.given_up(self.started.elapsed()));
        }
        tracing::debug!(%error, "retrying");
        let jitter = 0.75 + (self.environment.random() % 500) as f64 / 1000.0;
        tokio::time::sleep(self.next_pause.mul_f64(jitter).min(left)).await;
        self.next_pause = (self.next_pause * 2).min(MAX_PAUSE);
        Ok(())
    }

    pub async fn run<T, F: Future<Output = Result<T>>>(&mut self, mut attempt: impl FnMut() -> F) -> Result<T> {
        loop {
            match attempt().await {
                Ok(value) => return Ok(value),
                Err(error) => self.pause(error).await?,
            }
        }
    }
}
