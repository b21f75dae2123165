//! A partition's memory of idempotent producers, after Kafka's `ProducerStateManager`.

use std::collections::{BTreeMap, VecDeque};

use kafka_protocol::ResponseError;

use crate::batch::Batch;

const BATCHES_REMEMBERED: usize = 5;

#[derive(Default)]
pub(super) struct Producers(BTreeMap<i64, Producer>);

#[derive(Default)]
struct Producer {
    epoch: i16,
    recent: VecDeque<Remembered>,
}

#[derive(Clone, Copy)]
pub struct Remembered {
    first_sequence: i32,
    last_sequence: i32,
    pub base_offset: i64,
    pub end_offset: i64,
    pub max_timestamp: i64,
}

/// What the sequence check makes of a batch. Contents are never compared.
pub enum Admission {
    InSequence,
    /// With no state, any sequence and any epoch pass.
    UnknownProducer,
    Duplicate(Remembered),
}

impl Producers {
    pub fn admit(&self, batch: &Batch) -> Result<Admission, ResponseError> {
        let Some(producer) = self.0.get(&batch.producer_id) else { return Ok(Admission::UnknownProducer) };
        if batch.producer_epoch < producer.epoch {
            return Err(ResponseError::InvalidProducerEpoch);
        }
        let mut expected = 0;
        if batch.producer_epoch == producer.epoch {
            let span = (batch.base_sequence, last_sequence(batch));
            if let Some(same) = producer.recent.iter().find(|old| (old.first_sequence, old.last_sequence) == span) {
                return Ok(Admission::Duplicate(*same));
            }
            expected = producer.recent.back().map_or(0, |last| advance(last.last_sequence, 1));
        }
        if batch.base_sequence == expected {
            Ok(Admission::InSequence)
        } else {
            Err(ResponseError::OutOfOrderSequenceNumber)
        }
    }

    pub fn remember(&mut self, batch: &Batch) {
        if batch.producer_id < 0 || batch.control {
            return;
        }
        let producer = self.0.entry(batch.producer_id).or_default();
        if producer.epoch != batch.producer_epoch {
            *producer = Producer { epoch: batch.producer_epoch, recent: VecDeque::new() };
        }
        if producer.recent.len() == BATCHES_REMEMBERED {
            producer.recent.pop_front();
        }
        producer.recent.push_back(Remembered {
            first_sequence: batch.base_sequence,
            last_sequence: last_sequence(batch),
            base_offset: batch.base_offset,
            end_offset: batch.end_offset(),
            max_timestamp: batch.max_timestamp,
        });
    }

    /// Forgets each producer whose last batch holds nothing newer than the cutoff.
    pub fn expire(&mut self, cutoff_ms: i64) -> usize {
        let before = self.0.len();
        self.0.retain(|_, producer| producer.recent.back().is_some_and(|last| last.max_timestamp > cutoff_ms));
        before - self.0.len()
    }
}

fn last_sequence(batch: &Batch) -> i32 {
    advance(batch.base_sequence, batch.last_offset_delta)
}

/// Sequences wrap from `i32::MAX` to 0.
fn advance(sequence: i32, by: i32) -> i32 {
    sequence.wrapping_add(by) & i32::MAX
}
