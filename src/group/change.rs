//! What a reset does to one partition.

use super::TopicPartition;
use crate::Watermarks;
use crate::client::Commit;

/// One group's commit on one partition, before and after a reset.
#[derive(Clone, Debug)]
pub struct OffsetChange {
    pub(super) group: String,
    pub(super) id: TopicPartition,
    pub(super) old: Option<Commit>,
    pub(super) new: Option<Commit>,
    pub(super) watermarks: Watermarks,
    pub(super) note: Option<ChangeNote>,
}

/// Why a change is not quite what was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangeNote {
    /// This offset was raised to the log start.
    BeforeStart(i64),
    /// This offset was lowered to the log end.
    PastEnd(i64),
    /// No record is as new as the time, so the new offset is the log end.
    NoRecord,
    /// No retained record is older than the time, and some were deleted.
    Retention,
    /// The reset that is being undone had left this commit, and the group has another now.
    GroupMoved(Option<i64>),
}

impl ChangeNote {
    /// Its stable name, such as `past-end`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::BeforeStart(_) => "before-start",
            Self::PastEnd(_) => "past-end",
            Self::NoRecord => "no-record",
            Self::Retention => "retention",
            Self::GroupMoved(_) => "group-moved",
        }
    }
}

impl OffsetChange {
    /// The group.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// The topic.
    pub fn topic(&self) -> &str {
        &self.id.topic
    }

    /// The partition.
    pub fn partition(&self) -> i32 {
        self.id.partition
    }

    /// The committed offset when the plan was made, if there was one.
    pub fn old_offset(&self) -> Option<i64> {
        self.old.as_ref().map(|commit| commit.offset)
    }

    /// The offset to be committed, which is the next that the group will read. `None` removes the commit.
    pub fn new_offset(&self) -> Option<i64> {
        self.new.as_ref().map(|commit| commit.offset)
    }

    /// The bounds of the partition when the plan was made.
    pub fn watermarks(&self) -> Watermarks {
        self.watermarks
    }

    /// Why the change is not quite what was asked for, if it is not.
    pub fn note(&self) -> Option<ChangeNote> {
        self.note
    }

    /// How many offsets the group will read a second time. Compaction and transactions make the records fewer.
    pub fn reprocessed(&self) -> u64 {
        self.distance().min(0).unsigned_abs()
    }

    /// How many retained offsets the group will pass over unread. For a first commit, that is all before it.
    pub fn skipped(&self) -> u64 {
        self.distance().max(0).unsigned_abs()
    }

    /// How far the commit moves within the retained log. A rewind is negative.
    fn distance(&self) -> i64 {
        let in_log = |offset: i64| offset.clamp(self.watermarks.low, self.watermarks.high);
        self.new_offset().map_or(0, |new| in_log(new) - in_log(self.old_offset().unwrap_or(0)))
    }

    pub(super) fn moves_a_commit_forward(&self) -> bool {
        self.old.is_some() && self.skipped() > 0
    }

    /// Whether it skips records only because the offset or the time lies past the log, which is seldom what was meant.
    pub(super) fn skips_by_accident(&self) -> bool {
        matches!(self.note, Some(ChangeNote::PastEnd(_) | ChangeNote::NoRecord)) && self.moves_a_commit_forward()
    }
}

/// Where a reset puts one partition.
pub struct NewOffset {
    pub offset: i64,
    pub note: Option<ChangeNote>,
}

impl NewOffset {
    pub fn exactly(offset: i64) -> Self {
        Self { offset, note: None }
    }

    /// Brings `offset` into the log, as Kafka's own tool does.
    pub fn clamped(offset: i64, log: Watermarks) -> Self {
        if offset < log.low {
            Self { offset: log.low, note: Some(ChangeNote::BeforeStart(offset)) }
        } else if offset > log.high {
            Self { offset: log.high, note: Some(ChangeNote::PastEnd(offset)) }
        } else {
            Self::exactly(offset)
        }
    }

    /// For a time, given the offset of the first record at or after it.
    pub fn at_time(first_record: Option<i64>, log: Watermarks) -> Self {
        let offset = first_record.unwrap_or(log.high);
        let follows_deleted_records = log.low > 0 && offset <= log.low;
        if follows_deleted_records {
            Self { offset, note: Some(ChangeNote::Retention) }
        } else {
            Self { offset, note: first_record.is_none().then_some(ChangeNote::NoRecord) }
        }
    }

    /// Keeps a commit that would move forward. One below the log start still goes up to it. That skips no record,
    /// whereas `auto.offset.reset=latest` would skip them all.
    pub fn no_later_than(self, committed: i64, log: Watermarks) -> Self {
        if self.offset < committed {
            self
        } else if committed < log.low {
            Self::clamped(committed, log)
        } else {
            Self { offset: committed, note: self.note.filter(|note| *note == ChangeNote::Retention) }
        }
    }
}
