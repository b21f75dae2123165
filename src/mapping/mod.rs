//! What one source record becomes in the destination.
//!
//! A [`Mapping`] is a pure function of the record. The copy, its preview, the checks on a rerun and the verification
//! all ask it, so they cannot disagree about which records belong in the destination, or where.

mod chooser;
mod editor;
pub mod letters;
mod mending;
mod partitioner;
mod placement;
mod provenance;
mod rewriter;
mod schema_ids;

pub use chooser::{Chooser, Skip, Window};
pub use editor::{Editor, Timestamps};
pub use mending::{Change, Edit, Edits, PlainEdit, Soundness};
pub use partitioner::Partitioner;
pub use placement::{PlacedRecord, Placement};
pub use provenance::{
    Claim, KeptHeaders, LetterTopic, Origin, Provenance, bears_time_of_writing, content_hash, ends_with_stamp,
    is_marked_replayed, is_mended,
};
pub use rewriter::Rewriter;
pub use schema_ids::SchemaIdMap;

use std::sync::Arc;

use crate::Record;
use crate::record::{DeadLetter, LetterRoute};

/// In the name of a destination, this stands for the name of the source topic or, in a redrive, of the origin.
pub const TOPIC_PLACEHOLDER: &str = "{topic}";

/// A partition of a destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TargetId {
    /// Tells the destinations of one source topic apart. Only a redrive has any but number 0.
    pub destination: u32,
    pub partition: i32,
}

/// How one job turns the records of one source topic into records of its destination.
#[derive(Clone)]
pub struct Mapping {
    pub chooser: Chooser,
    /// `None` if the records keep their content.
    pub rewriter: Option<Arc<Rewriter>>,
    pub placement: Placement,
    pub provenance: Provenance,
    pub timestamps: Timestamps,
}

impl Mapping {
    /// Shows `take` the content of the copy, and where it goes. `None` if there is to be no copy.
    ///
    /// The copy still lacks the changes that an [`Editor`] makes.
    #[inline]
    pub fn with_copy<T>(&self, record: &Record<'_>, take: impl FnOnce(&Record<'_>, TargetId) -> T) -> Option<T> {
        if !self.writes(record) {
            return None;
        }
        match &self.rewriter {
            Some(rewriter) => rewriter.rewrite(record, |copy, _| Some(take(copy, self.target_for(copy)?))),
            None => Some(take(record, self.target_for(record)?)),
        }
    }

    #[inline]
    pub fn writes(&self, record: &Record<'_>) -> bool {
        self.chooser.reason_to_skip(record).is_none()
    }

    /// `copy` has been rewritten, since an edit may change the key. `None` for a letter that cannot go back.
    #[inline]
    pub fn target_for(&self, copy: &Record<'_>) -> Option<TargetId> {
        match copy.letter {
            Some(letter) => self.target_of_letter(copy, letter),
            None => {
                Some(TargetId { destination: 0, partition: self.placement.partition_for(copy.key(), copy.partition) })
            }
        }
    }

    fn target_of_letter(&self, copy: &Record<'_>, letter: &DeadLetter) -> Option<TargetId> {
        let LetterRoute::To { destination, partition_count, partition } = letter.route else { return None };
        let by_key = || Placement { partition_count, ..self.placement }.partition_for(copy.key(), copy.partition);
        Some(TargetId { destination, partition: partition.unwrap_or_else(by_key) })
    }

    /// The editor for the records of one source partition. `now_ms` is the time that fresh timestamps get.
    pub fn editor(&self, source_partition: i32, now_ms: i64) -> Editor {
        Editor::new(&self.provenance, source_partition, self.timestamps, now_ms)
    }
}
