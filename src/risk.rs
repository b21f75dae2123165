//! The refusals that a caller may decide to go past.

use std::collections::BTreeSet;

use crate::{Error, Result, Warning};

/// A safety check that may be overruled. Each is named after the code of its refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Risk {
    /// Replaying a topic into itself.
    SameTopic,
    /// A time window that holds no record.
    Empty,
    /// A destination whose retention would delete the records within the hour, or cannot hold them all.
    Expiry,
    /// A compacted destination in which old values would replace newer ones.
    Compacted,
    /// An id list that is empty, matches nothing, or is spelled otherwise than the topic.
    Unmatched,
    /// An id that several records have, where a skip list is given.
    RepeatedIds,
    /// A list of offsets on replayed records, which may hold the offsets of the originals.
    AmbiguousOffsets,
    /// Records that the destination has had before: from another job, or from an earlier run that cannot be seen.
    Duplicates,
    /// Writing a record behind a later one that the job has written.
    Reorder,
    /// Going on without records of the slice that retention or compaction has removed.
    Gaps,
    /// Replaying records that a group on the source has yet to read, and so will handle twice.
    Unread,
    /// A skip list that may be older than the consumer's progress.
    StaleList,
    /// Committing offsets for a group that does not exist.
    NewGroup,
    /// Moving a group's commit forward over unread records.
    Skip,
}

impl Risk {
    pub(crate) const ALL: [Self; 14] = [
        Self::SameTopic,
        Self::Empty,
        Self::Expiry,
        Self::Compacted,
        Self::Unmatched,
        Self::RepeatedIds,
        Self::AmbiguousOffsets,
        Self::Duplicates,
        Self::Reorder,
        Self::Gaps,
        Self::Unread,
        Self::StaleList,
        Self::NewGroup,
        Self::Skip,
    ];

    pub(crate) fn code(self) -> &'static str {
        match self {
            Self::SameTopic => "same-topic",
            Self::Empty => "empty",
            Self::Expiry => "expiry",
            Self::Compacted => "compacted",
            Self::Unmatched => "unmatched",
            Self::RepeatedIds => "repeated-ids",
            Self::AmbiguousOffsets => "ambiguous-offsets",
            Self::Duplicates => "duplicates",
            Self::Reorder => "reorder",
            Self::Gaps => "gaps",
            Self::Unread => "unread",
            Self::StaleList => "stale-list",
            Self::NewGroup => "new-group",
            Self::Skip => "skip",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Allowed(pub BTreeSet<Risk>);

impl Allowed {
    pub fn has(&self, risk: Risk) -> bool {
        self.0.contains(&risk)
    }

    /// The refusal, or the same facts as a warning if the risk was allowed.
    pub fn check(&self, risk: Risk, message: String, way_out: &str) -> Result<Warning> {
        if self.has(risk) {
            Ok(Warning::new(risk.code(), message))
        } else {
            Err(Error::refused(risk.code(), message).with_hint(way_out))
        }
    }
}
