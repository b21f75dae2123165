//! Writing new records: one batch with [`Topic::produce`], or any number of records with a [`TopicWriter`].

mod delivery;
mod writer;

use tokio_util::sync::CancellationToken;

pub use delivery::WriteError;
pub use writer::{KeyHash, TopicWriter};

use super::{Environment, Produced, Topic};
use crate::record::{BatchBuilder, Producer, SealedBatch};
use crate::{Code, Compression, Error, Result};

/// A record to write.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NewRecord {
    /// The key, or `None` for a null one.
    pub key: Option<Vec<u8>>,
    /// The value, or `None` for a tombstone.
    pub value: Option<Vec<u8>>,
    /// Names and values, in order.
    pub headers: Vec<(String, Option<Vec<u8>>)>,
    /// In epoch milliseconds. `None` is the time of writing.
    pub timestamp: Option<i64>,
}

impl NewRecord {
    /// A record with this key and value, and no headers.
    pub fn new(key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Self {
        Self { key: Some(key.into()), value: Some(value.into()), ..Self::default() }
    }

    /// The most bytes that it can take in a batch.
    fn max_size(&self) -> usize {
        // Its length, attributes, timestamp, offset and header count, each at its widest.
        const MAX_FRAMING_BYTES: usize = 26;
        const MAX_LENGTH_BYTES: usize = 5;
        let size = |field: &Option<Vec<u8>>| MAX_LENGTH_BYTES + field.as_ref().map_or(0, Vec::len);
        let headers = self.headers.iter().map(|(name, value)| MAX_LENGTH_BYTES + name.len() + size(value));
        MAX_FRAMING_BYTES + size(&self.key) + size(&self.value) + headers.sum::<usize>()
    }

    fn append_to(&self, batch: &mut BatchBuilder, environment: &Environment) {
        let headers: Vec<_> = self.headers.iter().map(|(name, value)| (name.as_bytes(), value.as_deref())).collect();
        let timestamp = self.timestamp.unwrap_or_else(|| environment.now_ms());
        batch.push(timestamp, self.key.as_deref(), self.value.as_deref(), &headers);
    }
}

impl Topic {
    /// Writes `records` to `partition` as one batch, idempotently and with `acks=all`, and returns the first's offset.
    ///
    /// The batch must fit the topic's `max.message.bytes`; [`Self::writer`] takes any number of records. After an error
    /// with the code `unknown-outcome` the records may be in the log; after any other they are not.
    pub async fn produce(&self, partition: i32, records: &[NewRecord], compression: Compression) -> Result<i64> {
        self.check_partition(partition)?;
        if records.is_empty() {
            return Err(Error::invalid(Code::Empty, "a batch needs at least one record"));
        }
        let mut builder = BatchBuilder::default();
        records.iter().for_each(|record| record.append_to(&mut builder, self.client().environment()));
        let batch = self.seal(builder, compression).await?;

        // Taken out for the call, so that neither a failure nor a call beside this one reuses a sequence number.
        let idle_producer = self.0.idle_producers.lock().remove(&partition);
        let producer = match idle_producer {
            Some(producer) => producer,
            None => self.new_producer().await?,
        };
        let base_offset = self.send_until_stored(partition, &batch, producer).await?;
        self.0.idle_producers.lock().insert(partition, producer.after(batch.count));
        Ok(base_offset)
    }

    /// Compresses a batch on the worker pool.
    async fn seal(&self, mut builder: BatchBuilder, compression: Compression) -> Result<SealedBatch> {
        let environment = self.client().environment();
        let pool = environment.pool().clone();
        let sealing = environment.compute(move |codecs| {
            let batch = builder.seal(compression, codecs, &pool);
            pool.give_back(builder.into_buffer());
            Ok(batch)
        });
        sealing.await
    }

    /// Returns the batch's first offset. It may be in the log after the error `unknown-outcome`, and after no other.
    ///
    /// Every attempt carries the same sequence number, by which the broker drops a batch that it has already. Where it
    /// may have forgotten that number, a batch whose fate is unknown is not sent again.
    async fn send_until_stored(&self, partition: i32, batch: &SealedBatch, producer: Producer) -> Result<i64> {
        let mut retry = self.client().retry();
        let mut may_be_stored = false;
        let mut error = loop {
            let error = match self.send(partition, batch, producer, &mut retry, &CancellationToken::new()).await {
                Produced::Stored { base_offset, .. } => return Ok(base_offset),
                Produced::TooLarge => {
                    Error::failed(Code::TooLarge, format!("{} bytes are too many for one batch", batch.size()))
                }
                Produced::NotSent(error)
                | Produced::NotStored(error)
                | Produced::CodecRefused(error)
                | Produced::OutOfSequence { error, .. } => error,
                Produced::Unknown(error) => {
                    may_be_stored = true;
                    error
                }
            };
            if may_be_stored && !self.may_resend_blindly(batch, producer) {
                break error;
            }
            if let Err(error) = self.recover(&mut retry, error).await {
                break error;
            }
        };
        if may_be_stored {
            let message = format!("the records may have been stored: {error}");
            error = Error::failed(Code::UnknownOutcome, message).caused_by(error);
        }
        Err(error.in_partition(self.name(), partition))
    }
}
