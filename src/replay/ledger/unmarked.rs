//! Batches that name the job and lack its mark: kreplay's own, or copies that an application forwarded?
//!
//! kreplay 0.1.0 marked no batch, and no batch has a mark where idempotence is off or the cluster takes no marked
//! producer. Such batches count as written, but the job never writes under their producer id. A producer is taken
//! for kreplay only if it behaves as kreplay does:
//!
//! - it writes nothing but the job's records, outside any transaction;
//! - with idempotence, its first batch is a single record;
//! - it begins before any marked batch of its stream, since kreplay never gives up a mark;
//! - it holds a record that no other producer does.

use std::collections::{BTreeMap, BTreeSet};

use super::Written;
use super::batches::{Author, LastRecord, StoredBatch};
use super::state::TargetState;
use crate::offset_set::{OffsetSet, length};
use crate::replay::placement::Placed;

/// All that one unmarked producer wrote in one destination partition.
pub struct Candidate {
    pub partition: i32,
    pub producer_id: i64,
    pub first_offset: i64,
    /// The record of its first batch: source partition, offset, timestamp, and the hash of its content.
    pub opening: Option<(i32, i64, i64, u64)>,
    /// It went on to write something that kreplay does not.
    pub is_stranger: bool,
    pub written: Written,
    /// Where its batches lie.
    pub offsets: OffsetSet,
    pub bytes: u64,
    pub misplaced: Option<Placed>,
}

/// The unmarked producers of one destination partition.
pub struct Candidates {
    partition: i32,
    /// Where the log ended before the end of any other partition was taken. A copy that was forwarded here later than
    /// that may have an original which is not read.
    earlier_end: i64,
    by_id: BTreeMap<i64, Candidate>,
    /// Producers that have shown that they are not kreplay.
    strangers: BTreeSet<i64>,
}

impl Candidates {
    pub fn new(partition: i32, earlier_end: i64) -> Self {
        Self { partition, earlier_end, by_id: BTreeMap::new(), strangers: BTreeSet::new() }
    }

    /// Takes each batch without a mark, in order, and says whether its producer is a candidate.
    pub fn take(&mut self, batch: &StoredBatch, vanished: u64, state: &TargetState) -> bool {
        if batch.misplaced.is_some() && batch.offsets.start >= self.earlier_end {
            return false;
        }
        let id = batch.producer.id;
        let may_be_kreplay = if self.by_id.contains_key(&id) {
            batch.author == Author::Unproven
        } else {
            !self.strangers.contains(&id) && opens_as_kreplay_does(batch) && !state.has_producer_for(batch)
        };
        if !may_be_kreplay {
            // All producers without idempotence share the id -1, so one of them says nothing about the others.
            if id >= 0 {
                self.strangers.insert(id);
                self.by_id.entry(id).and_modify(|candidate| candidate.is_stranger = true);
            }
            return false;
        }
        let candidate = self.by_id.entry(id).or_insert_with(|| Candidate {
            partition: self.partition,
            producer_id: id,
            first_offset: batch.offsets.start,
            opening: batch.parts.first().map(|part| {
                let LastRecord { origin, content_hash, .. } = part.last;
                (origin.partition, origin.offset, origin.timestamp, content_hash)
            }),
            is_stranger: false,
            written: Written::default(),
            offsets: OffsetSet::default(),
            bytes: 0,
            misplaced: None,
        });
        for part in &batch.parts {
            candidate.written.add(part);
        }
        if let Some(part) = batch.parts.first() {
            candidate.written.add_vanished(part.source, vanished);
        }
        candidate.offsets.insert(&batch.offsets);
        candidate.bytes += batch.bytes as u64;
        if candidate.misplaced.is_none() {
            candidate.misplaced = batch.misplaced.clone();
        }
        true
    }

    pub fn into_values(self) -> impl Iterator<Item = Candidate> {
        self.by_id.into_values()
    }
}

/// Whether the first batch that is seen of a producer could be kreplay's.
pub fn opens_as_kreplay_does(batch: &StoredBatch) -> bool {
    let opens_with_several = batch.producer.id >= 0 && batch.producer.sequence == 0 && length(&batch.offsets) > 1;
    batch.author == Author::Unproven && !opens_with_several
}
