//! Counting by sequence numbers the records that a producer has written and the log no longer holds.

use std::collections::BTreeMap;

use super::batches::StoredBatch;
use crate::offset_set::length;

/// For one destination partition: the sequence number after each producer's last batch, by producer id.
#[derive(Default)]
pub struct SequenceGaps(BTreeMap<i64, i32>);

impl SequenceGaps {
    /// How many records compaction or retention has removed from `batch`, and between it and its producer's last one.
    pub fn vanished_up_to(&mut self, batch: &StoredBatch) -> u64 {
        let producer = batch.producer;
        let sent = length(&batch.offsets);
        if producer.id < 0 || batch.parts.is_empty() {
            return 0;
        }
        let expected = self.0.insert(producer.id, producer.after(sent as usize).sequence).unwrap_or(0);
        // A producer that the broker has forgotten starts again at 0.
        let skipped = if producer.sequence < expected { producer.sequence } else { producer.sequence - expected };
        skipped.max(0) as u64 + sent.saturating_sub(batch.records)
    }
}
