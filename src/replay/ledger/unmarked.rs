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

use super::batches::{Author, LastRecord, StoredBatch};
use super::state::TargetState;
use super::written::Written;
use crate::mapping::PlacedRecord;
use crate::offset_set::{OffsetSet, length};

/// All that one unmarked producer wrote in one destination partition.
pub struct UnmarkedProducer {
    pub partition: i32,
    pub id: i64,
    pub first_offset: i64,
    pub first_record: Option<FirstRecord>,
    /// It went on to write something that kreplay does not.
    pub is_application: bool,
    pub written: Written,
    /// Where its batches lie.
    pub offsets: OffsetSet,
    pub bytes: u64,
    pub misplaced: Option<PlacedRecord>,
}

/// Tells the record in a producer's first batch from any other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FirstRecord {
    source_partition: i32,
    source_offset: i64,
    timestamp: i64,
    content_hash: u64,
}

/// The unmarked producers of one destination partition.
pub struct UnmarkedProducers {
    pub partition: i32,
    /// Where this log ended before the ends of the other partitions were looked up. An application may since have
    /// forwarded a record here whose original lies past the end of another partition, and so is not read.
    earlier_end: i64,
    by_id: BTreeMap<i64, UnmarkedProducer>,
    /// Producers that have shown that they are not kreplay.
    applications: BTreeSet<i64>,
}

impl UnmarkedProducers {
    pub fn new(partition: i32, earlier_end: i64) -> Self {
        Self { partition, earlier_end, by_id: BTreeMap::new(), applications: BTreeSet::new() }
    }

    /// Takes each batch without a mark, in order, and says whether its producer may be kreplay.
    pub fn take(&mut self, batch: &StoredBatch, vanished: u64, state: &TargetState) -> bool {
        if batch.misplaced.is_some() && batch.offsets.start >= self.earlier_end {
            return false;
        }
        let id = batch.producer.id;
        let may_be_kreplay = if self.by_id.contains_key(&id) {
            batch.author == Author::Unproven
        } else {
            !self.applications.contains(&id) && opens_as_kreplay_does(batch) && !state.has_producer_for(batch)
        };
        if !may_be_kreplay {
            // All producers without idempotence share the id -1, so one of them says nothing about the others.
            if id >= 0 {
                self.applications.insert(id);
                self.by_id.entry(id).and_modify(|producer| producer.is_application = true);
            }
            return false;
        }
        let producer = self.by_id.entry(id).or_insert_with(|| UnmarkedProducer {
            partition: self.partition,
            id,
            first_offset: batch.offsets.start,
            first_record: batch.parts.first().map(|part| {
                let LastRecord { origin, content_hash, .. } = part.last;
                FirstRecord {
                    source_partition: origin.partition,
                    source_offset: origin.offset,
                    timestamp: origin.timestamp,
                    content_hash,
                }
            }),
            is_application: false,
            written: Written::default(),
            offsets: OffsetSet::default(),
            bytes: 0,
            misplaced: None,
        });
        for part in &batch.parts {
            producer.written.add(part);
        }
        if let Some(part) = batch.parts.first() {
            producer.written.add_vanished(part.source, vanished);
        }
        producer.offsets.insert(&batch.offsets);
        producer.bytes += batch.bytes as u64;
        if producer.misplaced.is_none() {
            producer.misplaced = batch.misplaced.clone();
        }
        true
    }

    pub fn into_possible_runs(self) -> impl Iterator<Item = UnmarkedProducer> {
        self.by_id.into_values()
    }
}

/// Whether the first batch that is seen of a producer could be kreplay's.
pub fn opens_as_kreplay_does(batch: &StoredBatch) -> bool {
    let opens_with_several = batch.producer.id >= 0 && batch.producer.sequence == 0 && length(&batch.offsets) > 1;
    batch.author == Author::Unproven && !opens_with_several
}
