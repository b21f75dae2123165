//! What a survey saw, for a chunk, a partition, a topic or a whole job.

use crate::mapping::Soundness;
use crate::read::Account;
use crate::replay::counts::Counts;
use crate::{Record, Text};

/// Enough ids to tell why a list matches none of them.
const MAX_SAMPLED_IDS: usize = 1000;
const MAX_SAMPLE_BYTES: usize = 256;

/// Why a record in the slice was left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// The skip list has its id.
    SkipIds,
    /// The keep list lacks its id.
    OnlyIds,
    /// The filter does not hold for it.
    Filter,
    /// It lacks the id, or the filter or an edit failed on it.
    Undecided,
    /// A later record with its key was processed.
    Overtaken,
    /// An earlier record has its id.
    Repeated,
    /// The saved plan does not have its offset.
    SavedPlan,
    /// In a replay into the source itself, the job wrote this record.
    OwnRecord,
    /// In a redrive, the letter is from another origin than those that were asked for.
    Origin,
    /// In a redrive, the letter has gone back too often.
    MaxRedrives,
}

impl Rule {
    /// Every rule.
    pub const ALL: [Self; 10] = [
        Self::SkipIds,
        Self::OnlyIds,
        Self::Filter,
        Self::Undecided,
        Self::Overtaken,
        Self::Repeated,
        Self::SavedPlan,
        Self::OwnRecord,
        Self::Origin,
        Self::MaxRedrives,
    ];

    /// Its name in JSON output and in a saved plan.
    pub fn name(self) -> &'static str {
        match self {
            Self::SkipIds => "skip_ids",
            Self::OnlyIds => "only_ids",
            Self::Filter => "filter",
            Self::Undecided => "undecided",
            Self::Overtaken => "overtaken",
            Self::Repeated => "repeated",
            Self::SavedPlan => "saved_plan",
            Self::OwnRecord => "own_record",
            Self::Origin => "origin",
            Self::MaxRedrives => "max_redrives",
        }
    }
}

/// Where a record lies in its topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordPosition {
    /// Its partition.
    pub partition: i32,
    /// Its offset.
    pub offset: i64,
    /// Its timestamp in epoch milliseconds, if it has one.
    pub timestamp: Option<i64>,
}

impl RecordPosition {
    pub(in crate::replay) fn of(record: &Record<'_>) -> Self {
        Self { partition: record.partition, offset: record.offset, timestamp: record.timestamp() }
    }
}

impl std::fmt::Display for RecordPosition {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "partition {} offset {}", self.partition, self.offset)
    }
}

/// What a survey saw in a partition, or in several together.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// How many records were chosen.
    pub chosen: u64,
    /// The chosen record with the lowest offset.
    pub first: Option<RecordPosition>,
    /// The chosen record with the highest offset.
    pub last: Option<RecordPosition>,
    /// How many records lie outside the time window.
    pub outside_window: u64,
    /// On how many the rules could not decide, whatever became of them.
    pub undecided: u64,

    pub(in crate::replay) account: Account,
    /// Indexed by [`Rule`].
    pub(super) left_out: [u64; Rule::ALL.len()],
    /// The record and the reason, in words, and what to do about it.
    pub(super) first_undecided: Option<(String, Text)>,
    /// Replayed records on which a list of offsets decides otherwise if it holds the original topic's.
    pub(super) ambiguous_offsets: u64,
    /// With its original `PARTITION:OFFSET`.
    pub(super) first_ambiguous_offset: Option<(RecordPosition, String)>,
    pub(super) sampled_ids: Vec<Vec<u8>>,
    /// A record that may be chosen needs more than a plain edit.
    pub(super) has_intricate_edits: bool,

    // What the destination may object to, among the chosen records.
    pub(in crate::replay) oldest: Option<RecordPosition>,
    pub(in crate::replay) newest: Option<RecordPosition>,
    pub(in crate::replay) has_untimed: bool,
    pub(in crate::replay) null_keys: u64,
    pub(in crate::replay) first_null_key: Option<RecordPosition>,
}

impl Findings {
    /// How many records there were to choose from.
    pub fn records(&self) -> u64 {
        self.account.records
    }

    /// How many of them `rule` left out.
    pub fn left_out(&self, rule: Rule) -> u64 {
        self.left_out[rule as usize]
    }

    /// What a dry run of a new job would count. The chosen records are its `written`.
    pub fn counts(&self) -> Counts {
        Counts {
            written: self.chosen,
            filtered: self.left_out.iter().sum::<u64>() + self.account.unsaved,
            outside_window: self.outside_window,
            ..Counts::of_non_records(self.account)
        }
    }

    /// What is known of every chosen record before it is edited.
    pub(in crate::replay) fn soundness(&self) -> Soundness {
        match (self.undecided, self.has_intricate_edits) {
            (0, false) => Soundness::Plain,
            (0, true) => Soundness::Surveyed,
            _ => Soundness::Unknown,
        }
    }

    #[inline]
    pub(super) fn note_left_out(&mut self, rule: Rule) {
        self.left_out[rule as usize] += 1;
    }

    pub(super) fn take_back(&mut self, chosen: u64, rule: Rule) {
        self.chosen -= chosen;
        self.left_out[rule as usize] += chosen;
    }

    /// `has_key` is about the copy, whose key an edit may have changed.
    #[inline(always)]
    pub(in crate::replay) fn note_chosen(&mut self, record: &Record<'_>, has_key: bool) {
        let position = RecordPosition::of(record);
        self.chosen += 1;
        self.note_timestamp(position);
        self.first.get_or_insert(position);
        self.last = Some(position);
        if !has_key {
            self.null_keys += 1;
            self.first_null_key.get_or_insert(position);
        }
    }

    #[inline(always)]
    fn note_timestamp(&mut self, record: RecordPosition) {
        if record.timestamp.is_none() {
            self.has_untimed = true;
            return;
        }
        if self.oldest.is_none_or(|oldest| record.timestamp < oldest.timestamp) {
            self.oldest = Some(record);
        }
        if self.newest.is_none_or(|newest| record.timestamp > newest.timestamp) {
            self.newest = Some(record);
        }
    }

    pub(super) fn sample(&mut self, id: &[u8]) {
        self.sampled_ids.push(id[..id.len().min(MAX_SAMPLE_BYTES)].to_vec());
    }

    /// `later` follows in the log, or is of a later partition.
    pub(in crate::replay) fn merge(&mut self, later: &Self) {
        self.chosen += later.chosen;
        self.first = self.first.or(later.first);
        self.last = later.last.or(self.last);
        self.outside_window += later.outside_window;
        self.undecided += later.undecided;

        self.account += later.account;
        self.left_out.iter_mut().zip(later.left_out).for_each(|(sum, count)| *sum += count);
        self.first_undecided = self.first_undecided.take().or_else(|| later.first_undecided.clone());
        self.ambiguous_offsets += later.ambiguous_offsets;
        self.first_ambiguous_offset =
            self.first_ambiguous_offset.take().or_else(|| later.first_ambiguous_offset.clone());
        self.has_intricate_edits |= later.has_intricate_edits;
        let room = MAX_SAMPLED_IDS.saturating_sub(self.sampled_ids.len());
        self.sampled_ids.extend(later.sampled_ids.iter().take(room).cloned());

        [later.oldest, later.newest].into_iter().flatten().for_each(|record| self.note_timestamp(record));
        self.has_untimed |= later.has_untimed;
        self.null_keys += later.null_keys;
        self.first_null_key = self.first_null_key.or(later.first_null_key);
    }

    /// Takes over from a second reading, of only those records that stayed chosen. Retention or compaction may have
    /// removed some of them between the two readings.
    pub(in crate::replay) fn update_from(&mut self, second: &Self) {
        let gone = self.chosen.saturating_sub(second.chosen);
        let lost = gone.min(second.account.lost.saturating_sub(self.account.lost));
        self.chosen -= gone;
        self.account.records -= gone;
        self.account.lost += lost;
        self.account.absent += gone - lost;
        self.first = second.first;
        self.last = second.last;
        self.oldest = second.oldest;
        self.newest = second.newest;
    }
}
