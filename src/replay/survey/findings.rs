//! What a survey saw, for a chunk, a partition or a whole slice.

use std::collections::BTreeMap;

use super::Rule;
use crate::Record;
use crate::read::Account;

/// Enough ids to tell why a list matches none of them.
const SAMPLED_IDS: usize = 1000;
const MAX_SAMPLE_BYTES: usize = 256;

/// A record, for a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sighting {
    pub partition: i32,
    pub offset: i64,
    pub timestamp: Option<i64>,
}

impl Sighting {
    pub fn of(record: &Record<'_>) -> Self {
        Self { partition: record.partition, offset: record.offset, timestamp: record.timestamp() }
    }
}

impl std::fmt::Display for Sighting {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "partition {} offset {}", self.partition, self.offset)
    }
}

#[derive(Clone, Default)]
pub struct Findings {
    pub account: Account,
    pub outside_window: u64,
    pub left_out: BTreeMap<Rule, u64>,
    /// Whatever became of them.
    pub undecided: u64,
    pub first_undecided: Option<(Sighting, String)>,
    /// Replayed records on which a list of offsets decides otherwise if it holds the original topic's.
    pub ambiguous_offsets: u64,
    /// With its original `PARTITION:OFFSET`.
    pub first_ambiguous_offset: Option<(Sighting, String)>,
    pub sampled_ids: Vec<Vec<u8>>,

    // The rest is about chosen records.
    pub chosen: u64,
    pub first: Option<Sighting>,
    pub last: Option<Sighting>,
    pub oldest: Option<Sighting>,
    pub newest: Option<Sighting>,
    pub has_untimed: bool,
    pub null_keys: u64,
    pub first_null_key: Option<Sighting>,
}

impl Findings {
    #[inline]
    pub fn note_chosen(&mut self, record: &Record<'_>) {
        let sighting = Sighting::of(record);
        self.chosen += 1;
        self.note_extremes(sighting);
        self.first.get_or_insert(sighting);
        self.last = Some(sighting);
        if record.key().is_none() {
            self.null_keys += 1;
            self.first_null_key.get_or_insert(sighting);
        }
    }

    #[inline]
    fn note_extremes(&mut self, sighting: Sighting) {
        if sighting.timestamp.is_none() {
            self.has_untimed = true;
            return;
        }
        if self.oldest.is_none_or(|oldest| sighting.timestamp < oldest.timestamp) {
            self.oldest = Some(sighting);
        }
        if self.newest.is_none_or(|newest| sighting.timestamp > newest.timestamp) {
            self.newest = Some(sighting);
        }
    }

    pub fn sample(&mut self, id: &[u8]) {
        self.sampled_ids.push(id[..id.len().min(MAX_SAMPLE_BYTES)].to_vec());
    }

    /// `later` follows in the log, or is of a later partition.
    pub fn merge(&mut self, later: &Self) {
        self.account += later.account;
        self.outside_window += later.outside_window;
        later.left_out.iter().for_each(|(rule, count)| *self.left_out.entry(*rule).or_default() += count);
        self.undecided += later.undecided;
        self.first_undecided = self.first_undecided.take().or_else(|| later.first_undecided.clone());
        self.ambiguous_offsets += later.ambiguous_offsets;
        self.first_ambiguous_offset =
            self.first_ambiguous_offset.take().or_else(|| later.first_ambiguous_offset.clone());
        self.sampled_ids
            .extend(later.sampled_ids.iter().take(SAMPLED_IDS.saturating_sub(self.sampled_ids.len())).cloned());
        self.chosen += later.chosen;
        self.first = self.first.or(later.first);
        self.last = later.last.or(self.last);
        [later.oldest, later.newest].into_iter().flatten().for_each(|sighting| self.note_extremes(sighting));
        self.has_untimed |= later.has_untimed;
        self.null_keys += later.null_keys;
        self.first_null_key = self.first_null_key.or(later.first_null_key);
    }

    /// Takes over from a second reading, of only those records that stayed chosen. Some may be gone by then.
    pub fn settle(&mut self, settled: &Self) {
        let gone = self.chosen.saturating_sub(settled.chosen);
        let lost = gone.min(settled.account.lost.saturating_sub(self.account.lost));
        self.chosen -= gone;
        self.account.records -= gone;
        self.account.lost += lost;
        self.account.absent += gone - lost;
        (self.first, self.last) = (settled.first, settled.last);
        (self.oldest, self.newest) = (settled.oldest, settled.newest);
    }

    pub fn filtered(&self) -> u64 {
        self.left_out.values().sum()
    }
}
