//! The hot path: from a chunk of the source to compressed batches for the destination, in one walk.
//!
//! Small source batches merge into full outgoing ones, and large ones split.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::outgoing::Outgoing;
use crate::client::{Environment, FIRST_WINDOW_BYTES};
use crate::mapping::provenance::{Provenance, Stamp};
use crate::offset_set::Runs;
use crate::read::{Chunk, with_codecs};
use crate::record::{BatchBuilder, Codecs};
use crate::replay::Counts;
use crate::replay::placement::Placement;
use crate::replay::plan::Resumed;
use crate::replay::survey::{Choice, Chooser};
use crate::{Compression, Record, Result};

/// What brokers take by default, and enough to make a round trip worth while.
pub const FULL_BATCH_BYTES: usize = 1 << 20;
/// Every consumer has to hold a batch unpacked, however well it compresses.
const MAX_UNPACKED_BYTES: usize = 4 << 20;
/// Work on a chunk pauses once it holds this much.
const MAX_OUTPUT_BYTES: usize = 6 << 20;
/// Below this a batch does not end where the source's codec changes. Producers with different codecs often take
/// turns, and following them would cost a round trip for every few records.
const WORTH_ITS_OWN_CODEC_BYTES: usize = 64 << 10;
const BATCH_OVERHEAD_BYTES: usize = 256;

/// How the batches of one run are made.
pub struct BatchSettings {
    pub environment: Environment,
    pub provenance: Provenance,
    pub placement: Placement,
    pub compression: Option<Compression>,
    pub fresh_timestamps: bool,
    /// The stored timestamp will differ from the source's.
    pub notes_timestamp: bool,
    pub most_records: usize,
    /// For a batch of several records. It shrinks when a broker finds one too large.
    pub most_bytes: AtomicUsize,
    /// The largest batch that a broker has so far been ready for. It starts small, in case a quota applies.
    pub allowance: AtomicUsize,
    /// Unpacked over packed size, as last seen.
    pub ratio: Mutex<f64>,
    /// The source has records without a timestamp, and the job would write them without one.
    pub has_met_untimed_records: AtomicBool,
}

/// The work on the chunks of one source partition.
pub struct Splicer {
    pub recipe: Arc<BatchSettings>,
    pub chooser: Chooser,
    pub resumed: Resumed,
    /// The size of the batches that it has made.
    pub sealed_bytes: AtomicUsize,
}

pub struct Spliced {
    pub batches: Vec<Outgoing>,
    /// The records that are in none of them.
    pub passed_over: Counts,
    /// The chosen records that were not known to be written.
    pub due: u64,
}

#[derive(Default)]
struct Open {
    builder: BatchBuilder,
    offsets: Runs,
    compression: Option<Compression>,
}

struct Walk<'a> {
    splicer: &'a Splicer,
    packer: &'a mut Codecs,
    partition: i32,
    stamp: Stamp,
    now_ms: Option<i64>,
    /// The batch for the partition of the same number, which is the only one unless records are placed by key.
    straight: Open,
    crossing: BTreeMap<i32, Open>,
    /// What an open batch may grow to, if it is not and if it is to be compressed.
    room: [usize; 2],
    held_bytes: usize,
    spliced: Spliced,
    failure: Option<crate::Error>,
}

thread_local! {
    /// The buffer of this thread's last open batch, whose pages are mapped and warm.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

impl Splicer {
    pub fn splice(&self, chunk: &mut Chunk, codecs: &mut Codecs) -> Result<(Spliced, usize)> {
        let recipe = &self.recipe;
        let mut spare = SPARE.take();
        spare.reserve_exact(FULL_BATCH_BYTES);
        with_codecs(|packer| {
            let mut walk = Walk {
                splicer: self,
                packer,
                partition: chunk.partition,
                stamp: recipe.provenance.stamp(chunk.partition, recipe.notes_timestamp),
                now_ms: recipe.fresh_timestamps.then(|| recipe.environment.now_ms()),
                straight: Open { builder: BatchBuilder::in_buffer(spare), ..Open::default() },
                crossing: BTreeMap::new(),
                room: self.room(),
                held_bytes: 0,
                spliced: Spliced { batches: Vec::new(), passed_over: Counts::default(), due: 0 },
                failure: None,
            };
            loop {
                let of_source = chunk.peek().and_then(|batch| batch.compression().ok()).unwrap_or(Compression::None);
                let compression = recipe.compression.unwrap_or(of_source);
                if !chunk.scan_batch(codecs, |record| walk.take(record, compression))?
                    || walk.held_bytes > MAX_OUTPUT_BYTES
                {
                    return walk.finish();
                }
            }
        })
    }

    fn room(&self) -> [usize; 2] {
        let recipe = &self.recipe;
        // The allowance grows by what is written, so batches that grow alike need not be unpacked and cut later.
        let allowance_by_then = FIRST_WINDOW_BYTES + self.sealed_bytes.load(Ordering::Relaxed);
        let allowance = allowance_by_then.max(recipe.allowance.load(Ordering::Relaxed));
        let most_bytes = recipe.most_bytes.load(Ordering::Relaxed).min(allowance);
        // The margin makes it rare that a batch compresses worse than the last and has to be split.
        [most_bytes, ((most_bytes as f64 * *recipe.ratio.lock() * 0.97) as usize).min(MAX_UNPACKED_BYTES)]
    }
}

impl Walk<'_> {
    #[inline]
    fn take(&mut self, record: &Record<'_>, compression: Compression) {
        let Splicer { recipe, chooser, resumed, .. } = self.splicer;
        let passed_over = &mut self.spliced.passed_over;
        if record.timestamp < 0 && !recipe.fresh_timestamps {
            recipe.has_met_untimed_records.store(true, Ordering::Relaxed);
        }
        if !resumed.highest.is_empty() && resumed.written.contains(record.offset) {
            return passed_over.already_written += 1;
        }
        match chooser.choice(record) {
            Choice::Chosen => {}
            Choice::OutsideWindow => return passed_over.outside_window += 1,
            Choice::Filtered => return passed_over.filtered += 1,
        }
        self.spliced.due += 1;
        let destination = recipe.placement.place(record.key(), self.partition);
        if resumed.has_written_the_missing && resumed.is_past(destination, record.offset) {
            return passed_over.already_written += 1;
        }

        let size = self.stamp.aim_at(record);
        let room = self.room;
        let open = self.open(destination);
        if let Some(current) = open.compression {
            let is_full = open.builder.size() + size > room[usize::from(current != Compression::None)];
            let changes_codec = current != compression && open.builder.size() >= WORTH_ITS_OWN_CODEC_BYTES;
            if is_full || changes_codec || open.builder.count() >= recipe.most_records {
                self.seal(destination);
            }
        }
        let open = if destination == self.partition {
            &mut self.straight
        } else {
            self.crossing.entry(destination).or_default()
        };
        if open.compression.is_none_or(|current| current == Compression::None) {
            open.compression = Some(compression);
        }
        self.stamp.splice(record, self.now_ms.unwrap_or(record.timestamp), &mut open.builder);
        open.offsets.push(record.offset);
        if destination != self.partition {
            self.held_bytes += size;
        }
    }

    #[inline]
    fn open(&mut self, destination: i32) -> &mut Open {
        if destination == self.partition { &mut self.straight } else { self.crossing.entry(destination).or_default() }
    }

    #[cold]
    fn seal(&mut self, destination: i32) {
        let recipe = &self.splicer.recipe;
        let mut open = std::mem::take(self.open(destination));
        if let Some(compression) = open.compression.take() {
            let unpacked = open.builder.size();
            let batch = open.builder.seal(compression, self.packer, recipe.environment.pool());
            // A short batch compresses worse than a full one would, and says little about it.
            if compression != Compression::None && unpacked > self.room[1].min(FULL_BATCH_BYTES) / 4 {
                *recipe.ratio.lock() = unpacked as f64 / batch.size() as f64;
            }
            self.splicer.sealed_bytes.fetch_add(batch.size(), Ordering::Relaxed);
            self.room = self.splicer.room();
            let outgoing =
                Outgoing { source: self.partition, destination, batch, offsets: std::mem::take(&mut open.offsets) };
            if let Err(error) = self.emit(outgoing) {
                self.failure.get_or_insert(error);
            }
        }
        *self.open(destination) = open;
    }

    fn emit(&mut self, outgoing: Outgoing) -> Result<()> {
        let recipe = &self.splicer.recipe;
        if outgoing.batch.count > 1 && outgoing.batch.size() > recipe.most_bytes.load(Ordering::Relaxed) {
            let halves = outgoing.split(outgoing.batch.count / 2, self.packer, recipe.environment.pool())?;
            return halves.into_iter().try_for_each(|half| self.emit(half));
        }
        self.held_bytes += footprint(&outgoing);
        self.spliced.batches.push(outgoing);
        Ok(())
    }

    fn finish(mut self) -> Result<(Spliced, usize)> {
        let destinations: Vec<_> = self.crossing.keys().copied().chain([self.partition]).collect();
        destinations.into_iter().for_each(|destination| self.seal(destination));
        let spare = self.straight.builder.into_buffer();
        if spare.capacity() <= 2 * MAX_UNPACKED_BYTES {
            SPARE.set(spare);
        }
        let bytes = self.spliced.batches.iter().map(footprint).sum();
        self.failure.map_or(Ok((self.spliced, bytes)), Err)
    }
}

fn footprint(outgoing: &Outgoing) -> usize {
    outgoing.batch.size() + outgoing.offsets.bytes() + BATCH_OVERHEAD_BYTES
}
