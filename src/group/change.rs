//! What a reset does to one partition.

use crate::Watermarks;
use crate::client::{Commit, TopicPartition};

/// One group's commit on one partition, before and after a reset.
#[derive(Clone, Debug)]
pub struct OffsetChange {
    #[doc(hidden)]
    pub group: String,
    pub(crate) place: TopicPartition,
    pub(crate) old: Option<Commit>,
    pub(crate) new: Option<Commit>,
    #[doc(hidden)]
    pub marks: Watermarks,
    #[doc(hidden)]
    pub note: Option<Note>,
}

/// Why a change is not quite what was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note {
    /// This offset was raised to the log start.
    BelowStart(i64),
    /// This offset was lowered to the log end.
    PastEnd(i64),
    /// No record is as new as the time, so the target is the log end.
    NoRecord,
    /// No retained record is older than the time, and some were deleted.
    Retention,
    /// The reset that is being undone had left this commit, and the group has another now.
    Moved(Option<i64>),
}

impl OffsetChange {
    /// The topic.
    pub fn topic(&self) -> &str {
        &self.place.topic
    }

    /// The partition.
    pub fn partition(&self) -> i32 {
        self.place.partition
    }

    /// The committed offset when the plan was made, if there was one.
    pub fn old_offset(&self) -> Option<i64> {
        self.old.as_ref().map(|commit| commit.offset)
    }

    /// The offset to be committed, which is the next that the group will read. `None` removes the commit.
    pub fn new_offset(&self) -> Option<i64> {
        self.new.as_ref().map(|commit| commit.offset)
    }

    /// How many offsets the group will read a second time. Compaction and transactions make the records fewer.
    pub fn reprocessed(&self) -> u64 {
        self.distance().min(0).unsigned_abs()
    }

    /// How many retained offsets the group will pass over unread. For a first commit, that is all before it.
    pub fn skipped(&self) -> u64 {
        self.distance().max(0).unsigned_abs()
    }

    fn distance(&self) -> i64 {
        let in_log = |offset: i64| offset.clamp(self.marks.low, self.marks.high);
        self.new_offset().map_or(0, |new| in_log(new) - in_log(self.old_offset().unwrap_or(0)))
    }

    pub(crate) fn is_change(&self) -> bool {
        self.old != self.new
    }

    pub(crate) fn moves_a_commit_forward(&self) -> bool {
        self.old.is_some() && self.skipped() > 0
    }

    /// Whether it skips records only because its target does not exist, which is seldom what was meant.
    pub(crate) fn skips_by_accident(&self) -> bool {
        matches!(self.note, Some(Note::PastEnd(_) | Note::NoRecord)) && self.moves_a_commit_forward()
    }
}

/// Brings `offset` into the log, as Kafka's own tool does.
pub fn clamp(offset: i64, marks: Watermarks) -> (i64, Option<Note>) {
    if offset < marks.low {
        (marks.low, Some(Note::BelowStart(offset)))
    } else if offset > marks.high {
        (marks.high, Some(Note::PastEnd(offset)))
    } else {
        (offset, None)
    }
}

/// For a commit that a rewind leaves alone. One below the log start goes up to it, which skips no record, since
/// `auto.offset.reset=latest` would skip them all.
pub fn stay_behind(commit: i64, note: Option<Note>, marks: Watermarks) -> (i64, Option<Note>) {
    if commit < marks.low {
        (marks.low, Some(Note::BelowStart(commit)))
    } else {
        (commit, note.filter(|note| *note == Note::Retention))
    }
}

/// The target for a time, given the first offset at or after it.
pub fn at_time(found: Option<i64>, marks: Watermarks) -> (i64, Option<Note>) {
    match found {
        Some(offset) => (offset, (marks.low > 0 && offset <= marks.low).then_some(Note::Retention)),
        None if marks.low > 0 && marks.low == marks.high => (marks.high, Some(Note::Retention)),
        None => (marks.high, Some(Note::NoRecord)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARKS: Watermarks = Watermarks { low: 10, last_stable: 20, high: 20 };

    fn change(old: Option<i64>, (new, note): (i64, Option<Note>)) -> OffsetChange {
        let commit = |offset| Commit { offset, metadata: String::new() };
        let place = TopicPartition::new("t", 0);
        OffsetChange { group: "g".into(), place, old: old.map(commit), new: Some(commit(new)), marks: MARKS, note }
    }

    #[test]
    fn only_retained_offsets_are_counted() {
        for (old, new, expected) in [(18, 12, (6, 0)), (99, 12, (8, 0)), (3, 12, (0, 2)), (3, 10, (0, 0))] {
            let change = change(Some(old), (new, None));
            assert_eq!((change.reprocessed(), change.skipped()), expected, "{old} to {new}");
        }
    }

    #[test]
    fn a_skip_is_an_accident_only_if_the_target_is_missing_and_records_are_unread() {
        assert!(change(Some(15), clamp(21, MARKS)).skips_by_accident());
        assert!(change(Some(15), at_time(None, MARKS)).skips_by_accident());
        assert!(!change(Some(15), clamp(20, MARKS)).skips_by_accident());
        assert!(!change(Some(20), at_time(None, MARKS)).skips_by_accident());
        assert!(!change(None, clamp(21, MARKS)).skips_by_accident());
    }
}
