//! Consumer groups: their members, commits and lag, and moving their commits safely.
//!
//! | To | Start at |
//! |---|---|
//! | List groups, or see one's commits and lag | [`Client::list_groups`], [`Client::describe_group`] |
//! | Wait until a group has caught up | [`CatchUp`] |
//! | Move commits, also to those of an [`OffsetsFile`] | [`Reset`] |
//! | Take a reset back | [`ResetPlan::undo_file`], [`ResetPlan::undo`] |
//!
//! [`Client::list_groups`]: crate::Client::list_groups
//! [`Client::describe_group`]: crate::Client::describe_group

mod catch_up;
mod change;
mod checks;
mod describe;
mod execution;
mod list;
mod offsets_file;
mod partition_set;
mod plan;
mod planner;
mod reset;
mod scope;
mod topics;
mod undo;

pub use catch_up::CatchUp;
pub use change::{ChangeNote, OffsetChange};
pub use describe::{CommitStatus, Describe, GroupDescription, GroupPartition};
pub use execution::{ChangeOutcome, CheckedPlan, CommitOutcome, Execution};
pub use list::{GroupList, GroupOverview};
pub use offsets_file::{Export, OffsetRow, OffsetsFile};
pub use partition_set::PartitionSet;
pub use plan::ResetPlan;
pub use reset::{Reset, ResetTo};
pub use undo::UndoFile;

pub use crate::client::{Member, Membership, TopicPartition};
