//! The threads on which records are unpacked, spliced and compressed.
//!
//! They are not Tokio's blocking pool, because each keeps megabytes of codec state that cannot move between threads.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::record::Codecs;
use crate::{Code, Error, Result};

type Job = Box<dyn FnOnce() + Send>;

pub struct Workers {
    pub threads: usize,
    submitted: AtomicUsize,
    /// Bounded by the budgets of those who submit. The threads end when it is dropped.
    jobs: mpsc::Sender<Job>,
    queue: Arc<Mutex<mpsc::Receiver<Job>>>,
}

impl Workers {
    pub fn new(threads: usize) -> Self {
        let (jobs, queue) = mpsc::channel();
        Self { threads, submitted: AtomicUsize::new(0), jobs, queue: Arc::new(Mutex::new(queue)) }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Codecs) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.threads == 0 {
            return with_codecs(work);
        }
        // One more with each of the first jobs, so that a small command on a large machine starts few.
        if self.submitted.fetch_add(1, Ordering::Relaxed) < self.threads {
            self.start_thread()?;
        }
        let (reply, outcome) = oneshot::channel();
        let _ = self.jobs.send(Box::new(move || {
            if !reply.is_closed() {
                let _ = reply.send(with_codecs(work));
            }
        }));
        outcome.await.unwrap_or_else(|_| Err(Error::failed(Code::Internal, "the work on a batch panicked")))
    }

    fn start_thread(&self) -> Result<()> {
        let queue = self.queue.clone();
        let next = move || queue.lock().recv();
        let serve = move || {
            while let Ok(job) = next() {
                // A panic in a codec drops the job's reply, which its caller reports.
                let _ = catch_unwind(AssertUnwindSafe(job));
            }
        };
        match std::thread::Builder::new().name("kreplay-records".into()).spawn(serve) {
            Ok(_) => Ok(()),
            Err(cause) => Err(Error::failed(Code::Internal, format!("cannot start a thread: {cause}"))),
        }
    }
}

/// Runs `work` here, with this thread's codec state. A call within a call gets a second set.
pub fn with_codecs<T>(work: impl FnOnce(&mut Codecs) -> T) -> T {
    thread_local!(static IDLE: RefCell<Vec<Codecs>> = const { RefCell::new(Vec::new()) });
    let mut codecs = IDLE.with_borrow_mut(Vec::pop).unwrap_or_default();
    let outcome = work(&mut codecs);
    IDLE.with_borrow_mut(|idle| idle.push(if codecs.is_bloated() { Codecs::default() } else { codecs }));
    outcome
}
