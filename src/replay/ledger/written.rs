//! The source offsets that have been written.

use std::collections::BTreeMap;

use super::batches::{LastRecord, StreamPart};
use crate::offset_set::{OffsetSet, length};

#[derive(Default)]
pub struct Written {
    by_source: BTreeMap<i32, (OffsetSet, LastRecord)>,
    /// How many records were there more than once.
    pub doubled: u64,
    /// By source partition, how many more records were written than the destination still holds.
    pub vanished: BTreeMap<i32, u64>,
}

impl Written {
    /// Says whether any record of `part` is new.
    pub fn add(&mut self, part: &StreamPart) -> bool {
        let (offsets, last) = self.by_source.entry(part.source).or_insert((OffsetSet::default(), part.last));
        if part.last.origin.offset > last.origin.offset {
            *last = part.last;
        }
        let mut is_new = false;
        for run in &part.source_offsets.0 {
            let added = offsets.insert_counting(run);
            self.doubled += length(run) - added;
            is_new |= added > 0;
        }
        is_new
    }

    pub fn add_vanished(&mut self, source: i32, records: u64) {
        if records > 0 {
            *self.vanished.entry(source).or_default() += records;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.doubled += other.doubled;
        other.vanished.iter().for_each(|(&source, &records)| self.add_vanished(source, records));
        for (&source, (other_offsets, other_last)) in &other.by_source {
            let (offsets, last) = self.by_source.entry(source).or_insert((OffsetSet::default(), *other_last));
            if other_last.origin.offset > last.origin.offset {
                *last = *other_last;
            }
            self.doubled += offsets.count_shared(other_offsets);
            offsets.merge(other_offsets);
        }
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.by_source.iter().all(|(&source, (wanted, _))| {
            self.offsets_of(source).is_some_and(|offsets| offsets.count_shared(wanted) == wanted.len())
        })
    }

    pub fn is_empty(&self) -> bool {
        self.by_source.is_empty()
    }

    pub fn sources(&self) -> impl Iterator<Item = i32> {
        self.by_source.keys().copied()
    }

    pub fn offsets_of(&self, source: i32) -> Option<&OffsetSet> {
        self.by_source.get(&source).map(|(offsets, _)| offsets)
    }

    pub fn of_source(&self, source: i32) -> Option<&(OffsetSet, LastRecord)> {
        self.by_source.get(&source)
    }

    pub fn take_offsets_of(&mut self, source: i32) -> OffsetSet {
        self.by_source.remove(&source).map(|(offsets, _)| offsets).unwrap_or_default()
    }

    /// The record with the highest offset of each source partition.
    pub fn last_records(&self) -> impl Iterator<Item = &LastRecord> {
        self.by_source.values().map(|(_, last)| last)
    }
}
