//! Counting by sequence numbers the records that a producer has written and the log no longer holds.

use std::collections::BTreeMap;

use super::batches::StoredBatch;
use crate::offset_set::length;

/// For one destination partition, by producer id.
#[derive(Default)]
pub struct SequenceGaps(BTreeMap<i64, ProducerProgress>);

#[derive(Default)]
struct ProducerProgress {
    next_sequence: i32,
    /// The source partition and offset of the last record that it has added.
    last_origin: Option<(i32, i64)>,
    /// A broker that had forgotten the producer has stored one of its batches again.
    has_doubled: bool,
}

impl SequenceGaps {
    /// How many records compaction or retention has removed from `batch`, and between it and its producer's last one.
    pub fn vanished_up_to(&mut self, batch: &StoredBatch) -> u64 {
        let producer = batch.producer;
        let sent = length(&batch.offsets);
        let Some(part) = batch.parts.first().filter(|_| producer.id >= 0) else { return 0 };
        let progress = self.0.entry(producer.id).or_default();
        let goes_back = producer.sequence < progress.next_sequence;
        let first_offset = part.source_offsets.0[0].start;
        let repeats = progress.last_origin.is_some_and(|(source, last)| source == part.source && first_offset <= last);
        progress.has_doubled |= goes_back && repeats;
        progress.last_origin = Some((part.source, part.source_offsets.highest()));

        let after = producer.after(sent as usize).sequence;
        let skipped = if goes_back && progress.has_doubled {
            // A double takes the broker's count back, so these numbers are used twice and show no gap.
            progress.next_sequence = progress.next_sequence.max(after);
            0
        } else {
            let expected = std::mem::replace(&mut progress.next_sequence, after);
            // A producer that the broker has forgotten starts again at 0.
            if goes_back { producer.sequence } else { producer.sequence - expected }
        };
        skipped.max(0) as u64 + sent.saturating_sub(batch.records)
    }
}
