//! What the destination should hold, and which of its records are the job's.

use std::collections::BTreeMap;

use twox_hash::XxHash3_128;

use crate::mapping::provenance::{Claim, KeptHeaders, Origin, Provenance, content_hash, is_marked_replayed};
use crate::offset_set::OffsetSet;
use crate::read::Chunk;
use crate::record::Codecs;
use crate::replay::ledger::{Author, Ledger};
use crate::replay::placement::Placement;
use crate::replay::producers::JobProducers;
use crate::replay::slice::PartitionRanges;
use crate::replay::survey::Chooser;
use crate::{Record, Result};

#[derive(Clone)]
pub struct Expectation {
    pub provenance: Provenance,
    /// By source partition.
    pub choosers: BTreeMap<i32, (PartitionRanges, Chooser)>,
    pub passes_gaps: bool,
    pub source_partitions: i32,
    pub placement: Placement,
    /// The job's records in batches without its mark.
    pub unmarked: Unmarked,
}

#[derive(Clone, Default)]
pub struct Unmarked {
    /// By source partition.
    source_offsets: BTreeMap<i32, OffsetSet>,
    /// By destination partition.
    destination_offsets: BTreeMap<i32, OffsetSet>,
}

fn holds(sets: &BTreeMap<i32, OffsetSet>, partition: i32, offset: i64) -> bool {
    sets.get(&partition).is_some_and(|offsets| offsets.contains(offset))
}

impl Expectation {
    /// With what only a reading of the whole destination can tell.
    pub fn informed_by(&self, ledger: &Ledger) -> Self {
        let offsets_of = |source| Some((source, ledger.unmarked.offsets_of(source)?.clone()));
        let unmarked = Unmarked {
            source_offsets: ledger.unmarked.sources().filter_map(offsets_of).collect(),
            destination_offsets: ledger.unmarked_batches.clone(),
        };
        Self { placement: ledger.placement, unmarked, ..self.clone() }
    }

    /// Shows `visit` the job's records in a chunk of the destination. Returns how many others name the job.
    pub fn scan_own(
        &self,
        chunk: &mut Chunk,
        codecs: &mut Codecs,
        mut visit: impl FnMut(&Record<'_>, Claim),
    ) -> Result<u64> {
        let producers = JobProducers::new(&self.provenance);
        let mut forwarded = 0;
        loop {
            let is_marked = chunk.peek().is_some_and(|batch| Author::of(&batch, &producers) == Author::Job);
            let had_batch = chunk.scan_batch(codecs, |record| match self.provenance.claim(record) {
                Claim::Foreign => {}
                claim if is_marked || holds(&self.unmarked.destination_offsets, record.partition, record.offset) => {
                    visit(record, claim);
                }
                _ => forwarded += 1,
            })?;
            if !had_batch {
                return Ok(forwarded);
            }
        }
    }

    /// Whether the record from `origin` has nothing left to be compared with, and that is accepted.
    pub fn passes_over(&self, origin: Origin) -> bool {
        self.passes_gaps
            && self.choosers.get(&origin.partition).is_some_and(|(extent, _)| origin.offset < extent.marks.low)
    }

    /// The fingerprint of a source record, as it should arrive.
    pub fn due(&self, record: &Record<'_>) -> u128 {
        let origin = Origin {
            partition: record.partition,
            offset: record.offset,
            timestamp: record.timestamp,
            is_restamped: false,
        };
        self.fingerprint(record, origin, self.placement.place(record.key(), record.partition), true)
    }

    /// The fingerprint of a destination record, as it did arrive.
    pub fn arrived(&self, record: &Record<'_>, origin: Origin) -> u128 {
        self.fingerprint(record, origin, record.partition, is_marked_replayed(record))
    }

    fn fingerprint(&self, record: &Record<'_>, origin: Origin, destination: i32, says_replayed: bool) -> u128 {
        let may_lack_kept_headers = holds(&self.unmarked.source_offsets, origin.partition, origin.offset);
        let kept = if may_lack_kept_headers { KeptHeaders::Ignored } else { KeptHeaders::Covered };
        let words = [
            content_hash(record, kept) as i64,
            origin.partition.into(),
            origin.offset,
            origin.timestamp,
            destination.into(),
            says_replayed.into(),
        ];
        XxHash3_128::oneshot(words.map(i64::to_le_bytes).as_flattened())
    }
}
