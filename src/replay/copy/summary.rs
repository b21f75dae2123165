//! How a copy went.

use crate::Error;
use crate::replay::Counts;
use crate::replay::slice::PartitionRanges;

pub struct Summary {
    pub partitions: Vec<PartitionSummary>,
    /// A write was sent, whatever came of it.
    pub has_sent: bool,
    pub stopped_by: Option<Error>,
}

pub struct PartitionSummary {
    pub extent: PartitionRanges,
    pub counts: Counts,
    /// The first offset that may not have been dealt with, if there is one.
    pub next_offset: Option<i64>,
}

impl Summary {
    pub fn counts(&self) -> Counts {
        let mut sum = Counts::default();
        self.partitions.iter().for_each(|partition| sum.add(partition.counts));
        sum
    }
}
