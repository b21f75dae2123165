//! Consumer groups: where they stand, planning a reset, committing it, and undoing it.
//!
//! A reset and an undo both end in a [`ResetPlan`], which the preview shows and the execution commits.

mod apply;
mod change;
mod checks;
mod follow;
mod logs;
#[doc(hidden)]
pub mod offsets_file;
mod plan;
mod reset;
mod scope;
mod standing;
mod undo;

pub use apply::{Applied, Fate};
pub use change::{Note, OffsetChange};
pub use follow::CatchUp;
pub use plan::ResetPlan;
pub use reset::{Reset, ResetTo, Target};
pub use scope::{Groups, Scope};
pub use standing::{CommitStatus, PartitionStanding, Standing, Summary, list};
pub use undo::UndoFile;
