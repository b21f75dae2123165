//! Overlaps fetching, work on the records, and whatever is done with its output, within one budget of bytes.
//!
//! Before a fetch, the scanner reserves a share of the budget for the fetched bytes and the output made from them. It
//! frees that when the caller asks for the next output. Nothing asks for more while it holds a share, so the budget
//! cannot deadlock, and memory depends on neither the length of a range nor the number of partitions.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::partition_scan::{Fetch, PartitionScan};
use super::range_reader::{FetchStats, RangeReader};
use crate::Result;
use crate::buffer::DEEP_POOL_BYTES;
use crate::client::{Isolation, Topic};
use crate::offset_set::length;
use crate::read::{Account, Chunk, Lens, with_codecs};
use crate::record::Codecs;

const BUDGET_BYTES: usize = 12 << 20;
/// Added for each thread, so that all of them can be kept busy.
const BUDGET_BYTES_PER_THREAD: usize = 2 << 20;
const BUDGET_BYTES_FOR_DISTANCE: usize = 60 << 20;
/// In its place, for a copy of [`MAX_SHARERS`] partitions or more. Their fetches are small with either budget. The larger
/// one gains next to nothing there, and leaves the allocator with some 50 MB in gaps.
const BUDGET_BYTES_FOR_MANY_AT_A_DISTANCE: usize = 50 << 20;
/// While one fetch of a partition is under way, an earlier one is worked on, and the output of a third is written.
const FETCHES_AT_WORK: usize = 3;
/// Fetches are sized as if there were at most this many readers, so that they stay large. Further readers wait their turn.
/// Each connection carries one fetch in a round trip, so small ones would set the pace.
const MAX_SHARERS: usize = 8;
const MAX_FETCH_BYTES: usize = 15 << 20;
/// Uncompressed chunks of this size pass so fast that page faults would be much of the work, unless buffers are kept.
const MIN_LARGE_CHUNK_BYTES: usize = 256 << 10;
/// A record with no key, value or header.
const MIN_RECORD_BYTES: usize = 7;

/// Reads one topic. All scans of a scanner and of its clones share one budget.
#[derive(Clone)]
pub struct Scanner {
    topic: Topic,
    pub(super) isolation: Isolation,
    budget: Arc<Semaphore>,
    budget_bytes: usize,
    stats: Arc<Mutex<FetchStats>>,
    has_light_work: bool,
    /// What the work adds to the size of each record.
    bytes_per_record: usize,
    lens: Option<NewLens>,
}

/// Makes the lens for a chunk.
pub type NewLens = Arc<dyn Fn() -> Box<dyn Lens> + Send + Sync>;

/// Work on a chunk, on any thread. It returns its output and about how many bytes that holds.
///
/// It may stop early, after at least one batch, to keep its output small. It is then called again for the rest.
pub(super) type Work<T> = Arc<dyn Fn(&mut Chunk, &mut Codecs) -> Result<(T, usize)> + Send + Sync>;

/// A task that ends when its handle is dropped.
pub(super) type Task<T> = AbortOnDropHandle<Result<T>>;

/// The output of the work on one span of offsets.
pub struct Scanned<T> {
    pub output: T,
    pub offsets: Range<i64>,
    pub account: Account,
}

pub(super) struct Worked<T> {
    pub scanned: Scanned<T>,
    /// The chunk, if the work stopped early.
    pub rest: Option<Chunk>,
    pub share: OwnedSemaphorePermit,
    /// The output is far larger than was foreseen.
    pub exceeds_share: bool,
}

impl Scanner {
    pub fn new(topic: &Topic, isolation: Isolation) -> Self {
        let budget_bytes = BUDGET_BYTES + BUDGET_BYTES_PER_THREAD * topic.client().environment().threads();
        let budget = Arc::new(Semaphore::new(budget_bytes));
        Self {
            topic: topic.clone(),
            isolation,
            budget,
            budget_bytes,
            stats: Arc::default(),
            has_light_work: false,
            bytes_per_record: 0,
            lens: None,
        }
    }

    /// A scanner for another topic, which shares this one's budget and what it has learnt about sizes.
    pub fn for_topic(&self, topic: &Topic, isolation: Isolation) -> Self {
        Self { topic: topic.clone(), isolation, ..self.clone() }
    }

    /// All work sees the records through this lens, in place of any earlier one.
    pub fn through(self, lens: Option<NewLens>) -> Self {
        Self { lens, ..self }
    }

    /// For work that is little more than a copy. An uncompressed chunk then stays on the thread that read it, since
    /// moving it to another core and back would cost more than the work.
    pub fn for_light_work(self) -> Self {
        Self { has_light_work: true, ..self }
    }

    /// For work whose output has this many more bytes for each record than its input.
    pub fn adding_to_each_record(self, bytes_per_record: usize) -> Self {
        Self { bytes_per_record, ..self }
    }

    /// With a larger budget of its own, to copy this many `partitions`. Where round trips are long, the bytes under way
    /// set the speed.
    pub fn for_distance(self, partitions: usize) -> Self {
        let added =
            if partitions < MAX_SHARERS { BUDGET_BYTES_FOR_DISTANCE } else { BUDGET_BYTES_FOR_MANY_AT_A_DISTANCE };
        let budget_bytes = self.budget_bytes + added;
        self.with_own_budget(budget_bytes)
    }

    /// With a budget of its own, for work that passes next to nothing on. Half is enough to keep the threads busy.
    pub fn for_reading_only(self) -> Self {
        let is_distant = self.topic.client().is_distant();
        let budget_bytes =
            if is_distant { self.budget_bytes + BUDGET_BYTES_FOR_DISTANCE } else { self.budget_bytes / 2 };
        self.with_own_budget(budget_bytes)
    }

    /// With the budget of `other` in place of its own.
    pub fn within_budget_of(self, other: &Self) -> Self {
        Self { budget: other.budget.clone(), budget_bytes: other.budget_bytes, ..self }
    }

    fn with_own_budget(self, budget_bytes: usize) -> Self {
        Self { budget: Arc::new(Semaphore::new(budget_bytes)), budget_bytes, ..self }
    }

    pub fn topic(&self) -> &Topic {
        &self.topic
    }

    /// Starts reading `offsets` of `partition`, with `work` on several chunks at once.
    pub fn scan<T: Send + 'static>(
        &self,
        partition: i32,
        offsets: Range<i64>,
        work: impl Fn(&mut Chunk, &mut Codecs) -> Result<(T, usize)> + Send + Sync + 'static,
    ) -> PartitionScan<T> {
        let work: Work<T> = Arc::new(work);
        let (sender, fetches) = mpsc::channel(self.topic.client().environment().threads() + 1);
        let reading = self.clone().read_ahead(self.reader(partition, offsets), work.clone(), sender);
        let reading = AbortOnDropHandle::new(tokio::spawn(reading));
        PartitionScan::new(self.clone(), work, fetches, reading)
    }

    /// Reads with no read-ahead, a little at first and then more and more, until `find` has found something in a chunk.
    pub async fn probe<T>(
        &self,
        partition: i32,
        offsets: Range<i64>,
        mut find: impl FnMut(&mut Chunk, &mut Codecs) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut reader = self.reader(partition, offsets);
        let mut max_offsets = 16;
        while !reader.is_done() {
            let Some((mut chunk, _share)) = self.fetch(&mut reader, max_offsets, 1).await? else { continue };
            chunk = chunk.through(self.new_lens());
            loop {
                if let Some(found) = with_codecs(|codecs| find(&mut chunk, codecs))? {
                    return Ok(Some(found));
                }
                if !chunk.resume().await? {
                    break;
                }
            }
            max_offsets = max_offsets.saturating_mul(16);
        }
        Ok(None)
    }

    fn reader(&self, partition: i32, offsets: Range<i64>) -> RangeReader {
        RangeReader::new(self.topic.clone(), partition, offsets, self.isolation, self.stats.clone())
    }

    /// The size of the output that a chunk of `bytes` will likely yield.
    pub(super) fn expected_output(&self, bytes: usize) -> usize {
        (bytes as f64 * self.stats.lock().expansion) as usize
    }

    /// How much of the budget a chunk of `bytes` needs. One that is larger than the whole budget has it to itself.
    fn share_for(&self, bytes: usize) -> usize {
        let output = self.expected_output(bytes);
        // Chunks that are worked on as they arrive trade their input for their output one at a time, so only one holds
        // both. If this chunk turns out otherwise, its share is too small by half at most.
        let held = if self.stats.lock().works_on_arrival { bytes.max(output) } else { bytes + output };
        held.min(self.budget_bytes)
    }

    pub(super) fn new_lens(&self) -> Option<Box<dyn Lens>> {
        self.lens.as_ref().map(|new| new())
    }

    async fn reserve(&self, bytes: usize) -> OwnedSemaphorePermit {
        let bytes = bytes.min(self.budget_bytes) as u32;
        self.budget.clone().acquire_many_owned(bytes).await.expect("the budget is never closed")
    }

    /// One attempt to fetch the bytes for this many `chunks`, with their share of the budget.
    async fn fetch(
        &self,
        reader: &mut RangeReader,
        max_offsets: i64,
        chunks: usize,
    ) -> Result<Option<(Chunk, OwnedSemaphorePermit)>> {
        let mut share = self.reserve(self.share_for(reader.wanted_bytes(max_offsets, chunks))).await;
        // Other fetches may have corrected the estimates during that wait. A share that is far too small is given back.
        let bytes = reader.wanted_bytes(max_offsets, chunks);
        let needed = self.share_for(bytes);
        if needed > 2 * share.num_permits() {
            return Ok(None);
        }
        shrink(&mut share, needed);
        let Some(fetched) = reader.fetch(bytes).await? else { return Ok(None) };
        // Records of a few bytes grow many times over, which the first fetches could not foresee.
        let records = (length(&fetched.unread()) as usize).min(fetched.unread_bytes() / MIN_RECORD_BYTES);
        let output = fetched.unread_bytes() + records * self.bytes_per_record;
        if output > 2 * share.num_permits() && self.bytes_per_record > 0 && fetched.is_uncompressed() {
            // Readers that wait with too small a share now see that, and do not fetch meanwhile.
            self.stats.lock().expansion = output as f64 / fetched.unread_bytes() as f64;
            drop(share);
            share = self.reserve(output).await;
        }
        Ok(Some((fetched, share)))
    }

    /// A partition has one fetch under way, since only its answer shows where the next begins. So with few partitions,
    /// each fetch has to be large, or its round trip would set the pace.
    fn max_chunks_per_fetch(&self, chunk_bytes: usize) -> usize {
        if self.topic.stored().is_some() {
            return 1;
        }
        let share = self.budget_bytes / self.stats.lock().readers.min(MAX_SHARERS) / FETCHES_AT_WORK;
        (share / self.share_for(chunk_bytes)).min(MAX_FETCH_BYTES / chunk_bytes).max(1)
    }

    async fn read_ahead<T: Send + 'static>(
        self,
        mut reader: RangeReader,
        work: Work<T>,
        fetches: mpsc::Sender<Fetch<T>>,
    ) -> Result<()> {
        // It grows step by step, since the caller may want only the front of the range.
        let mut chunks = 1;
        while !reader.is_done() {
            let Ok(slot) = fetches.reserve().await else { break };
            let chunk_bytes = reader.chunk_bytes();
            let Some((mut rest, mut share)) = self.fetch(&mut reader, i64::MAX, chunks).await? else { continue };
            let mut fetch = Fetch::default();
            while chunks > 1
                && let Some(front) = rest.split_off_front(chunk_bytes)
            {
                let part = front.unread_bytes() as f64 / (front.unread_bytes() + rest.unread_bytes()) as f64;
                let front_share = share.split((share.num_permits() as f64 * part) as usize);
                fetch.waiting.push_back((front, front_share.expect("a part is less than the whole")));
            }
            fetch.waiting.push_back((rest, share));
            fetch.start_up_to(1, &self, &work);
            slot.send(fetch);
            chunks = (2 * chunks).min(self.max_chunks_per_fetch(reader.chunk_bytes()));
        }
        Ok(())
    }

    pub(super) async fn work_on<T: Send + 'static>(
        self,
        mut chunk: Chunk,
        mut share: OwnedSemaphorePermit,
        work: Work<T>,
    ) -> Result<Worked<T>> {
        chunk.resume().await?;
        let environment = self.topic.client().environment();
        let stays_here = self.has_light_work && chunk.is_uncompressed();
        if stays_here && chunk.unread_bytes() >= MIN_LARGE_CHUNK_BYTES {
            environment.pool().deepen(DEEP_POOL_BYTES.max(self.budget_bytes / 3));
        }
        let stats = self.stats;
        let working = move |codecs: &mut Codecs| {
            let first_offset = chunk.unread().start;
            let bytes_before = chunk.unread_bytes();
            let (output, output_bytes) = work(&mut chunk, codecs)?;
            let input_bytes = bytes_before - chunk.unread_bytes();
            if input_bytes > 0 {
                let mut stats = stats.lock();
                stats.expansion = output_bytes as f64 / input_bytes as f64;
                stats.works_on_arrival = stays_here;
            }
            let offsets = first_offset..chunk.unread().start;
            let scanned = Scanned { output, offsets, account: chunk.take_account() };
            let rest = (!chunk.unread().is_empty()).then_some(chunk);
            if rest.is_none() {
                shrink(&mut share, output_bytes);
            }
            Ok(Worked { scanned, rest, exceeds_share: output_bytes > 2 * share.num_permits(), share })
        };
        if stays_here { with_codecs(working) } else { environment.compute(working).await }
    }
}

/// Gives back what `share` holds beyond `bytes`.
fn shrink(share: &mut OwnedSemaphorePermit, bytes: usize) {
    drop(share.split(share.num_permits().saturating_sub(bytes)));
}
