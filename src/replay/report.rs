//! How a replay went.

use super::counts::Counts;
use super::job::Job;
use super::slice::PartitionRanges;
use crate::{Error, Result};

/// How a replay went, whether it finished or not. It dereferences to its [`Counts`], as in `report.written`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The frozen job, with the id that was generated if none was given. Run it again to finish.
    pub job: Job,
    /// The sum over all partitions.
    pub counts: Counts,
    /// Each partition of each source topic.
    pub partitions: Vec<PartitionReport>,
    /// Whether any write was sent, whatever came of it.
    pub has_sent: bool,
    /// What stopped the run before its end.
    pub error: Option<Error>,
}

/// How the replay of one source partition went.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PartitionReport {
    /// The source topic.
    pub topic: String,
    /// The partition, and its offsets in the job.
    pub ranges: PartitionRanges,
    /// What became of those offsets.
    pub counts: Counts,
    /// The first offset that may not have been dealt with. `None` once the partition is done.
    pub next_offset: Option<i64>,
}

impl Report {
    /// Whether the job is done: no error has stopped the run, and no limit has held records back.
    pub fn is_complete(&self) -> bool {
        self.error.is_none() && self.counts.remaining == 0
    }

    /// The report, or its error, from which [`Error::report`] gives the report back.
    pub fn into_result(self) -> Result<Self> {
        match self.error.clone() {
            Some(error) => Err(error.with_attachment(self)),
            None => Ok(self),
        }
    }
}

impl std::ops::Deref for Report {
    type Target = Counts;

    fn deref(&self) -> &Counts {
        &self.counts
    }
}

impl Error {
    /// How far a replay had come when this error ended it. `None` if it failed while it was being planned.
    pub fn report(&self) -> Option<&Report> {
        self.attachment()
    }
}
