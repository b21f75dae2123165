//! The bulk writer's front: it places records, and fills one batch for each partition.

use std::borrow::Borrow;
use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::NewRecord;
use super::delivery::{Deliveries, WriteError};
use crate::client::FIRST_WINDOW_BYTES;
use crate::mapping::Partitioner;
use crate::record::{BatchBuilder, Producer};
use crate::{Compression, Result, Topic};

/// When the batches that are being filled hold this much together, all are sent. Less would make the batches of a
/// topic with many partitions tiny.
const MAX_FILLING_BYTES: usize = 8 << 20;
/// For batches that are being compressed, waiting or in flight. Less would leave some of a broker's connections idle.
const MAX_DELIVERING_BYTES: usize = 16 << 20;

/// How a key picks its partition. Use the one that the topic's other producers use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyHash {
    /// As the Java client does by default.
    #[default]
    Murmur2,
    /// As librdkafka does by default. An empty key counts as none.
    Crc32,
}

/// Writes any number of records to a topic, idempotently and with `acks=all`. [`Topic::writer`] makes one.
///
/// Each partition gets its records in the order of sending, and none twice. Memory is bounded: sending waits while
/// 16 MiB are on their way. Like a `BufWriter`, it holds records back until a batch is full, so call [`Self::flush`].
/// Dropping it abandons what has not been flushed. A call that is cancelled has not taken its record.
///
/// Retries go on for the client's timeout. The first lasting failure ends the writer: that call and all later ones
/// return a [`WriteError`], which gives the fate of every record.
pub struct TopicWriter {
    deliveries: Arc<Deliveries>,
    key_hash: KeyHash,
    partitions: Vec<PartitionWriter>,
    /// How many records it has taken, which is also the number of the next.
    taken: u64,
    next_for_keyless: i32,
    filling_bytes: usize,
    /// A permit for each of [`MAX_DELIVERING_BYTES`].
    budget: Arc<Semaphore>,
    failure: Option<WriteError>,
}

struct PartitionWriter {
    batch: BatchBuilder,
    /// Of the records in `batch`.
    numbers: Vec<u64>,
    /// It starts small and doubles, as what may be sent under a quota does.
    max_batch_bytes: usize,
    /// With the sequence number that follows the last finished delivery.
    producer: Producer,
    /// The task of the newest batch. It waits for the task before it, and returns the producer for the one after it.
    delivery: Option<AbortOnDropHandle<Producer>>,
}

impl std::fmt::Debug for TopicWriter {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("TopicWriter").field("topic", &self.deliveries.topic.name()).finish_non_exhaustive()
    }
}

impl Topic {
    /// Starts a bulk write, in batches that fit the topic's `max.message.bytes`.
    pub async fn writer(&self, compression: Compression) -> Result<TopicWriter> {
        let (producer, settings) = tokio::try_join!(self.new_producer(), self.settings())?;
        let deliveries = Deliveries::new(self, compression, settings.and_then(|settings| settings.max_batch_bytes()));
        let partitions = (0..self.partition_count()).map(|_| PartitionWriter {
            batch: BatchBuilder::default(),
            numbers: Vec::new(),
            max_batch_bytes: FIRST_WINDOW_BYTES.min(deliveries.max_filled_bytes()),
            producer,
            delivery: None,
        });
        Ok(TopicWriter {
            partitions: partitions.collect(),
            deliveries: Arc::new(deliveries),
            key_hash: KeyHash::default(),
            taken: 0,
            next_for_keyless: (self.client().environment().random() % self.partition_count() as u64) as i32,
            filling_bytes: 0,
            budget: Arc::new(Semaphore::new(MAX_DELIVERING_BYTES)),
            failure: None,
        })
    }
}

impl TopicWriter {
    /// Sets how keys pick their partitions.
    #[must_use]
    pub fn key_hash(self, key_hash: KeyHash) -> Self {
        Self { key_hash, ..self }
    }

    /// Takes a record for the partition that its key picks. Records without a key go to each partition in turn.
    pub async fn send(&mut self, record: &NewRecord) -> Result<(), WriteError> {
        let count = self.partitions.len() as i32;
        if record.key.as_ref().is_none_or(Vec::is_empty) {
            self.next_for_keyless = (self.next_for_keyless + 1) % count;
        }
        let partitioner = match self.key_hash {
            KeyHash::Murmur2 => Partitioner::Murmur2,
            KeyHash::Crc32 => Partitioner::Crc32,
        };
        self.send_to(partitioner.place(record.key.as_deref(), self.next_for_keyless, count), record).await
    }

    /// Takes a record for this partition, whatever its key.
    pub async fn send_to(&mut self, partition: i32, record: &NewRecord) -> Result<(), WriteError> {
        let size = record.max_size();
        let has_room = |writer: &PartitionWriter| writer.batch.size() + size <= writer.max_batch_bytes;
        let is_ready = self.failure.is_none() && self.filling_bytes < MAX_FILLING_BYTES;
        if !is_ready || !self.partitions.get(partition as usize).is_some_and(has_room) {
            // Boxed, so that the future of the usual call stays small.
            Box::pin(self.make_room(partition)).await?;
        }
        let environment = self.deliveries.topic.client().environment();
        let fair_share = MAX_FILLING_BYTES / self.partitions.len();
        let writer = &mut self.partitions[partition as usize];
        if writer.numbers.is_empty() {
            writer.batch = BatchBuilder::in_buffer(environment.pool().take(writer.max_batch_bytes.min(fair_share)));
        }
        let size_before = writer.batch.size();
        record.append_to(&mut writer.batch, environment);
        writer.numbers.push(self.taken);
        self.filling_bytes += writer.batch.size() - size_before;
        self.taken += 1;
        Ok(())
    }

    /// Sends each of `records`, and flushes.
    pub async fn write_all(&mut self, records: impl IntoIterator<Item: Borrow<NewRecord>>) -> Result<u64, WriteError> {
        for record in records {
            self.send(record.borrow()).await?;
        }
        self.flush().await
    }

    /// Waits until every record is stored, and returns how many the writer has stored since it was made.
    pub async fn flush(&mut self) -> Result<u64, WriteError> {
        self.dispatch_all().await;
        self.await_deliveries().await;
        self.check_failure().await?;
        Ok(self.taken)
    }

    async fn make_room(&mut self, partition: i32) -> Result<(), WriteError> {
        if let Err(error) = self.deliveries.topic.check_partition(partition) {
            self.deliveries.fail(error);
        } else if self.filling_bytes >= MAX_FILLING_BYTES {
            self.dispatch_all().await;
        } else {
            self.dispatch(partition).await;
        }
        // A caller that never waits for anything else would keep the deliveries from running on its thread.
        tokio::task::yield_now().await;
        self.check_failure().await
    }

    async fn dispatch_all(&mut self) {
        for partition in 0..self.partitions.len() {
            self.dispatch(partition as i32).await;
        }
    }

    /// Hands the partition's batch to a task that compresses it at once, and sends it when the one before is stored.
    async fn dispatch(&mut self, partition: i32) {
        let writer = &mut self.partitions[partition as usize];
        if writer.numbers.is_empty() {
            return;
        }
        let bytes = writer.batch.size().min(MAX_DELIVERING_BYTES) as u32;
        let share = self.budget.clone().acquire_many_owned(bytes).await.expect("the budget is never closed");

        let builder = std::mem::take(&mut writer.batch);
        self.filling_bytes -= builder.size() - writer.batch.size();
        writer.max_batch_bytes = (2 * writer.max_batch_bytes).min(self.deliveries.max_filled_bytes());
        let numbers = std::mem::take(&mut writer.numbers);
        let previous = writer.delivery.take();
        let mut producer = writer.producer;
        let deliveries = self.deliveries.clone();
        writer.delivery = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let batch = deliveries.topic.seal(builder, deliveries.compression).await;
            if let Some(previous) = previous {
                producer = deliveries.await_delivery(previous).await;
            }
            deliveries.deliver(partition, batch, &numbers, &mut producer).await;
            drop(share);
            producer
        })));
    }

    async fn await_deliveries(&mut self) {
        for writer in &mut self.partitions {
            if let Some(delivery) = &mut writer.delivery {
                writer.producer = self.deliveries.await_delivery(delivery).await;
                writer.delivery = None;
            }
        }
    }

    /// After a failure, waits for the batches in flight, so that the account is final.
    async fn check_failure(&mut self) -> Result<(), WriteError> {
        let Some(cause) = self.deliveries.failure() else { return Ok(()) };
        // Nothing more is sent now. These are only booked as not stored.
        self.dispatch_all().await;
        self.await_deliveries().await;
        Err(self.failure.get_or_insert_with(|| self.deliveries.account(cause, self.taken)).clone())
    }
}
