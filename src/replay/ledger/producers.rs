//! The producer ids and epochs that mark a batch as written by kreplay for one job.
//!
//! Headers cannot show that, since an application that forwards a record copies them. It cannot copy the batch's
//! producer. These marks are stored in users' topics, so every later release must derive the same values.

use twox_hash::XxHash3_64;

use crate::mapping::{Placement, Provenance};
use crate::record::Producer;

/// Brokers hand out producer ids by counting up from 0, and never get this far.
const FIRST_DERIVED_ID: i64 = 1 << 62;
/// An application's epoch starts at 0 and rises by one after an error, so it does not get this far either.
const FIRST_MARKING_EPOCH: i16 = 1 << 14;
const MARKING_EPOCHS: u64 = 16_000;

#[derive(Clone, Copy)]
pub struct JobProducers {
    /// The id for source partition 0. Each further partition has the next.
    first_id: i64,
    epoch: i16,
}

impl JobProducers {
    pub fn new(provenance: &Provenance) -> Self {
        // A topic's name has no NUL in it, so no two jobs give the same text.
        let hash = XxHash3_64::oneshot(format!("{}\0{}", provenance.topic, provenance.job_id).as_bytes());
        Self {
            first_id: FIRST_DERIVED_ID + (hash >> 3) as i64,
            epoch: FIRST_MARKING_EPOCH + (hash % MARKING_EPOCHS) as i16,
        }
    }

    /// The producer with which every run of the job opens a stream from this source partition.
    ///
    /// Two runs that both open a stream therefore compete for sequence number 0, and the broker stores one batch.
    /// Where records are placed by key, the epoch notes over how many partitions, since the topic may grow.
    pub fn derived(&self, source_partition: i32, placement: Placement) -> Producer {
        let count = i16::try_from(placement.partition_count).ok();
        let noted = count.filter(|&count| count < FIRST_MARKING_EPOCH && placement.is_by_key());
        Producer { id: self.first_id + i64::from(source_partition), epoch: noted.unwrap_or(0), sequence: 0 }
    }

    /// The partition count that one of the job's marked producers notes, if it notes one.
    pub fn partition_count_in(producer: Producer) -> Option<i32> {
        (1..FIRST_MARKING_EPOCH).contains(&producer.epoch).then_some(producer.epoch.into())
    }

    /// For a cluster that takes only ids which it has issued: such an id, under the epoch that marks the job.
    pub fn marked(&self, issued: Producer) -> Producer {
        Producer { epoch: self.epoch, ..issued }
    }

    pub fn is_marked(&self, producer: Producer) -> bool {
        let derived_ids = self.first_id..=self.first_id + i64::from(i32::MAX);
        derived_ids.contains(&producer.id) || producer.epoch == self.epoch
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mapping::Partitioner;

    const BY_KEY: Placement = Placement { partitioner: Partitioner::Murmur2, partition_count: 12 };

    fn producers(job_id: &str, topic: &str) -> JobProducers {
        JobProducers::new(&Provenance { job_id: job_id.into(), topic: topic.into() })
    }

    #[test]
    fn the_marks_never_change() {
        let job = producers("incident-42", "orders");
        assert_eq!((job.derived(3, BY_KEY).id, job.marked(Producer::NONE).epoch), (6_301_447_901_479_069_451, 28_738));
        let by_number = Placement { partitioner: Partitioner::Same, ..BY_KEY };
        assert_eq!([job.derived(3, BY_KEY).epoch, job.derived(3, by_number).epoch], [12, 0]);
    }

    #[test]
    fn only_the_jobs_own_producers_are_marked() {
        let job = producers("incident-42", "orders");
        let issued = Producer { id: 1000, epoch: 0, sequence: 0 };
        assert!(job.is_marked(job.derived(7, BY_KEY)) && job.is_marked(job.marked(issued)));
        let strangers = [
            producers("incident-43", "orders").derived(7, BY_KEY),
            producers("incident-42", "refunds").derived(7, BY_KEY),
        ];
        assert!(!strangers.into_iter().chain([issued, Producer::NONE]).any(|producer| job.is_marked(producer)));
    }
}
