//! All that the client takes from the world, so that a simulation can stand in for it.
//!
//! Timers are not here: they are all `tokio::time`, which a test can pause.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;

use crate::Result;
use crate::buffer::BufferPool;
use crate::connection::{Connector, TcpConnector};
use crate::read::Workers;
use crate::record::Codecs;

/// More threads than this outrun any one network link, and each holds megabytes of codec state.
const MAX_THREADS: usize = 8;

#[derive(Clone)]
pub struct Environment(Arc<Services>);

struct Services {
    connector: Arc<dyn Connector>,
    clock: Box<dyn Fn() -> i64 + Send + Sync>,
    random: Mutex<fastrand::Rng>,
    workers: Workers,
    pool: BufferPool,
}

impl Environment {
    pub fn system() -> Self {
        let clock = || SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64);
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        Self::new(Arc::new(TcpConnector), clock, fastrand::u64(..), threads)
    }

    /// `clock` gives epoch milliseconds. With no `threads`, work on records runs in the task that asks for it.
    pub fn new(
        connector: Arc<dyn Connector>,
        clock: impl Fn() -> i64 + Send + Sync + 'static,
        seed: u64,
        threads: usize,
    ) -> Self {
        Self(Arc::new(Services {
            connector,
            clock: Box::new(clock),
            random: Mutex::new(fastrand::Rng::with_seed(seed)),
            workers: Workers::new(threads),
            pool: BufferPool::default(),
        }))
    }

    pub fn connector(&self) -> Arc<dyn Connector> {
        self.0.connector.clone()
    }

    pub fn now_ms(&self) -> i64 {
        (self.0.clock)()
    }

    pub fn random(&self) -> u64 {
        self.0.random.lock().u64(..)
    }

    /// How many threads may work on records.
    pub fn threads(&self) -> usize {
        self.0.workers.threads()
    }

    pub fn pool(&self) -> &BufferPool {
        &self.0.pool
    }

    /// Runs `work` away from the tasks that serve sockets, on no more threads than there are cores.
    pub async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Codecs) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.0.workers.run(work).await
    }
}
