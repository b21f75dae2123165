//! Overlaps fetching, work on the records, and whatever is done with its output, within one budget of bytes.
//!
//! A chunk takes its share of the budget once, before it is fetched, for what it will likely hold of input and output,
//! and keeps it until its output has been dealt with. Nothing that holds a share waits for another, so the budget
//! cannot deadlock, and memory depends on neither the length of a range nor the number of partitions.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::reader::{FetchStats, Reader};
use crate::Result;
use crate::client::{Environment, Isolation, Topic};
use crate::read::{Account, Chunk, with_codecs};
use crate::record::Codecs;

const BUDGET_BYTES: usize = 12 << 20;
/// Added for each thread, so that all of them can be kept busy.
const BUDGET_BYTES_PER_THREAD: usize = 2 << 20;
const BUDGET_BYTES_FOR_DISTANCE: usize = 10 << 20;
/// Uncompressed chunks of this size pass through buffers so fast that page faults would be much of the work.
const LARGE_CHUNK_BYTES: usize = 256 << 10;

/// Reads one topic. All scans of one scanner share its budget.
#[derive(Clone)]
pub struct Scanner {
    topic: Topic,
    isolation: Isolation,
    budget: Arc<Semaphore>,
    budget_bytes: usize,
    stats: Arc<Mutex<FetchStats>>,
    has_light_work: bool,
}

/// Work on a chunk, on any thread. It returns its output and about how many bytes that holds.
///
/// It may stop early, after at least one batch, to keep its output small. It is then called again for the rest.
type Work<T> = Arc<dyn Fn(&mut Chunk, &mut Codecs) -> Result<(T, usize)> + Send + Sync>;

/// A task that ends when its handle is dropped.
type Task<T> = AbortOnDropHandle<Result<T>>;

/// The output of the work on one span of offsets.
pub struct Scanned<T> {
    pub output: T,
    pub offsets: Range<i64>,
    pub account: Account,
}

struct Worked<T> {
    scanned: Scanned<T>,
    rest: Option<Chunk>,
    share: OwnedSemaphorePermit,
}

impl Scanner {
    pub fn new(topic: &Topic, isolation: Isolation) -> Self {
        let budget_bytes = BUDGET_BYTES + BUDGET_BYTES_PER_THREAD * topic.client().environment().threads();
        let budget = Arc::new(Semaphore::new(budget_bytes));
        Self { topic: topic.clone(), isolation, budget, budget_bytes, stats: Arc::default(), has_light_work: false }
    }

    /// For work that is little more than a copy. An uncompressed chunk then stays on the thread that read it, since
    /// moving it to another core and back would cost more than the work.
    pub fn for_light_work(self) -> Self {
        Self { has_light_work: true, ..self }
    }

    /// With a larger budget of its own. Where round trips are long, the bytes under way set the speed.
    pub fn for_distance(self) -> Self {
        let budget_bytes = self.budget_bytes + BUDGET_BYTES_FOR_DISTANCE;
        Self { budget: Arc::new(Semaphore::new(budget_bytes)), budget_bytes, ..self }
    }

    pub fn topic(&self) -> &Topic {
        &self.topic
    }

    pub(super) fn isolation(&self) -> Isolation {
        self.isolation
    }

    /// Starts reading `offsets` of `partition`, with `work` on several chunks at once.
    pub fn scan<T: Send + 'static>(
        &self,
        partition: i32,
        offsets: Range<i64>,
        work: impl Fn(&mut Chunk, &mut Codecs) -> Result<(T, usize)> + Send + Sync + 'static,
    ) -> Scan<T> {
        let environment = self.topic.client().environment().clone();
        let (ahead, outputs) = mpsc::channel(environment.threads() + 1);
        let (stats, is_light) = (self.stats.clone(), self.has_light_work);
        let worker = Worker { work: Arc::new(work), environment, stats, is_light };
        let reading = self.clone().read_ahead(self.reader(partition, offsets), worker.clone(), ahead);
        let reading = self.topic.io_thread(partition).enter(|| AbortOnDropHandle::new(tokio::spawn(reading)));
        Scan { outputs, reading: Some(reading), worker, rest: None, share: None }
    }

    /// Reads a little at a time, with no read-ahead, until `find` has found something in a chunk.
    pub async fn probe<T>(
        &self,
        partition: i32,
        offsets: Range<i64>,
        mut find: impl FnMut(&mut Chunk, &mut Codecs) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut reader = self.reader(partition, offsets);
        let mut glance = 16;
        while !reader.is_done() {
            let (chunk, _share) = self.fetch(&mut reader, glance).await?;
            let Some(mut chunk) = chunk else { continue };
            if let Some(found) = with_codecs(|codecs| find(&mut chunk, codecs))? {
                return Ok(Some(found));
            }
            glance = glance.saturating_mul(16);
        }
        Ok(None)
    }

    fn reader(&self, partition: i32, offsets: Range<i64>) -> Reader {
        Reader::new(self.topic.clone(), partition, offsets, self.isolation, self.stats.clone())
    }

    async fn fetch(&self, reader: &mut Reader, most_offsets: i64) -> Result<(Option<Chunk>, OwnedSemaphorePermit)> {
        let needed = |bytes: usize| {
            let stats = self.stats.lock();
            let output = (bytes as f64 * stats.sizer.expansion) as usize;
            let held = if stats.works_on_arrival { bytes.max(output) } else { bytes + output };
            // A chunk that is larger than the whole budget has it to itself.
            held.min(self.budget_bytes)
        };
        let reserved = needed(reader.wanted_bytes(most_offsets)) as u32;
        let mut share = self.budget.clone().acquire_many_owned(reserved).await.expect("the budget is never closed");
        // The sizer may have learnt much during that wait.
        let bytes = reader.wanted_bytes(most_offsets);
        if needed(bytes) > 2 * share.num_permits() {
            return Ok((None, share));
        }
        shrink(&mut share, needed(bytes));
        Ok((reader.fetch(bytes).await?, share))
    }

    async fn read_ahead<T: Send + 'static>(
        self,
        mut reader: Reader,
        worker: Worker<T>,
        ahead: mpsc::Sender<Task<Worked<T>>>,
    ) -> Result<()> {
        while !reader.is_done() {
            let Ok(slot) = ahead.reserve().await else { break };
            if let (Some(chunk), share) = self.fetch(&mut reader, i64::MAX).await? {
                slot.send(AbortOnDropHandle::new(tokio::spawn(worker.clone().run(chunk, share))));
            }
        }
        Ok(())
    }
}

fn shrink(share: &mut OwnedSemaphorePermit, bytes: usize) {
    drop(share.split(share.num_permits().saturating_sub(bytes)));
}

struct Worker<T> {
    work: Work<T>,
    environment: Environment,
    stats: Arc<Mutex<FetchStats>>,
    is_light: bool,
}

impl<T> Clone for Worker<T> {
    fn clone(&self) -> Self {
        let (environment, stats) = (self.environment.clone(), self.stats.clone());
        Self { work: self.work.clone(), environment, stats, ..*self }
    }
}

impl<T: Send + 'static> Worker<T> {
    async fn run(self, mut chunk: Chunk, mut share: OwnedSemaphorePermit) -> Result<Worked<T>> {
        let Self { work, environment, stats, is_light } = self;
        let stays_here = is_light && chunk.is_uncompressed();
        if stays_here && chunk.unread_bytes() >= LARGE_CHUNK_BYTES {
            environment.pool().deepen();
        }
        let job = move |codecs: &mut Codecs| {
            let (first, input_bytes) = (chunk.unread().start, chunk.unread_bytes());
            let (output, output_bytes) = work(&mut chunk, codecs)?;
            if let consumed @ 1.. = input_bytes - chunk.unread_bytes() {
                let mut stats = stats.lock();
                stats.sizer.expansion = output_bytes as f64 / consumed as f64;
                stats.works_on_arrival = stays_here;
            }
            let scanned = Scanned { output, offsets: first..chunk.unread().start, account: chunk.take_account() };
            let rest = (!chunk.unread().is_empty()).then_some(chunk);
            if rest.is_none() {
                shrink(&mut share, output_bytes);
            }
            Ok(Worked { scanned, rest, share })
        };
        if stays_here { with_codecs(job) } else { environment.compute(job).await }
    }
}

/// The outputs for one range, in offset order. Dropping it ends the reading.
pub struct Scan<T> {
    outputs: mpsc::Receiver<Task<Worked<T>>>,
    reading: Option<Task<()>>,
    worker: Worker<T>,
    rest: Option<Chunk>,
    /// For the output that the caller has now.
    share: Option<OwnedSemaphorePermit>,
}

impl<T: Send + 'static> Scan<T> {
    /// After an error, or if this future is dropped, the scan is of no more use.
    pub async fn next(&mut self) -> Result<Option<Scanned<T>>> {
        let unfinished = self.rest.take().zip(self.share.take());
        let worked = if let Some((chunk, share)) = unfinished {
            self.worker.clone().run(chunk, share).await?
        } else if let Some(working) = self.outputs.recv().await {
            working.await??
        } else {
            if let Some(reading) = self.reading.take() {
                reading.await??;
            }
            return Ok(None);
        };
        (self.rest, self.share) = (worked.rest, Some(worked.share));
        Ok(Some(worked.scanned))
    }
}
