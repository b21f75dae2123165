//! The threads on which records are unpacked, spliced and compressed.
//!
//! They are not Tokio's blocking pool, because each keeps megabytes of codec state that cannot move between threads.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rayon_core::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};
use tokio::sync::oneshot;

use crate::record::Codecs;
use crate::{Code, Error, Result};

pub struct Workers {
    /// Without one, work runs in the task that asks for it.
    pool: Option<ThreadPool>,
    /// One is started with each piece of work, so that a small command on a large machine starts few or none.
    unstarted: Mutex<Vec<ThreadBuilder>>,
    /// The system has refused a thread. The pool may have none, so it is not used any more.
    lacks_threads: AtomicBool,
}

impl Workers {
    pub fn new(threads: usize) -> Self {
        let mut unstarted = Vec::new();
        // A panic in a codec drops the reply to that work, and its caller reports it. Rayon's default is to abort.
        let builder = ThreadPoolBuilder::new().num_threads(threads).panic_handler(drop).spawn_handler(|thread| {
            unstarted.push(thread);
            Ok(())
        });
        let pool = (threads > 0).then(|| builder.build().expect("only starting a thread can fail"));
        Self { pool, unstarted: Mutex::new(unstarted), lacks_threads: AtomicBool::new(false) }
    }

    pub fn threads(&self) -> usize {
        self.pool.as_ref().map_or(0, ThreadPool::current_num_threads)
    }

    /// The queue of work has no limit of its own. Each caller has a budget.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Codecs) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let next_thread = self.unstarted.lock().pop();
        if let Some(thread) = next_thread
            && std::thread::Builder::new().name("kreplay-records".into()).spawn(|| thread.run()).is_err()
        {
            self.lacks_threads.store(true, Ordering::Relaxed);
        }
        let Some(pool) = self.pool.as_ref().filter(|_| !self.lacks_threads.load(Ordering::Relaxed)) else {
            return with_codecs(work);
        };
        let (reply, outcome) = oneshot::channel();
        pool.spawn(move || {
            if !reply.is_closed() {
                let _ = reply.send(with_codecs(work));
            }
        });
        outcome.await.unwrap_or_else(|_| Err(Error::failed(Code::Internal, "the work on a batch panicked")))
    }
}

/// Runs `work` here, with this thread's codec state. A call within a call gets a second set.
pub fn with_codecs<T>(work: impl FnOnce(&mut Codecs) -> T) -> T {
    thread_local!(static IDLE: RefCell<Vec<Codecs>> = const { RefCell::new(Vec::new()) });
    let mut codecs = IDLE.with_borrow_mut(Vec::pop).unwrap_or_default();
    let outcome = work(&mut codecs);
    if !codecs.is_bloated() {
        IDLE.with_borrow_mut(|idle| idle.push(codecs));
    }
    outcome
}
