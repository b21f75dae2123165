//! Sending one batch with `acks=all`, and saying exactly what is known of its fate.

use std::sync::Arc;

use bytes::{BufMut, Bytes};
use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::produce_response::PartitionProduceResponse;
use kafka_protocol::messages::{InitProducerIdRequest, ProduceRequest};
use tokio_util::sync::CancellationToken;

use super::lane::Job;
use super::{Access, Retry, Topic, broker_error};
use crate::connection::Connection;
use crate::record::{BatchBuilder, Compression, Producer, SealedBatch};
use crate::{Code, Error, Result};

/// Brokers forget a producer by the timestamp of its last batch, after a day by default. Half of that is trusted.
const REMEMBERED_FOR_MS: i64 = 12 * 3_600_000;

pub enum Produced {
    Stored {
        base_offset: i64,
        /// Set on a topic that overwrites timestamps. Elsewhere it is set only when the broker took the batch for a
        /// resend, and answers with the offset and time of the one that it already has.
        append_time: Option<i64>,
    },
    /// It never left this process. The error says whether to try again.
    NotSent(Error),
    /// It is not in the log. The error says whether to try again.
    NotStored(Error),
    TooLarge,
    /// The broker expects another sequence number, or, if `producer_unknown`, has none and insists on 0.
    OutOfSequence {
        producer_unknown: bool,
        error: Error,
    },
    /// It may be in the log, or may yet arrive there.
    Unknown(Error),
}

pub struct Producing {
    topic: Arc<str>,
    partition: i32,
    batch: SealedBatch,
    producer: Producer,
    timeout_ms: i32,
}

/// A record to write with [`Topic::produce`].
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
}

impl Topic {
    /// Writes `records` to `partition` as one batch, idempotently and with `acks=all`, and returns the first's offset.
    ///
    /// The batch must fit the topic's `max.message.bytes`. After an error with the code `unknown-outcome` the records
    /// may be in the log; after any other they are not.
    pub async fn produce(&self, partition: i32, records: &[NewRecord], compression: Compression) -> Result<i64> {
        self.check_partition(partition)?;
        if records.is_empty() {
            return Err(Error::invalid(Code::Empty, "a batch needs at least one record"));
        }
        let environment = self.client().environment();
        let mut builder = BatchBuilder::default();
        for record in records {
            let headers: Vec<_> =
                record.headers.iter().map(|(name, value)| (name.as_bytes(), value.as_deref())).collect();
            let timestamp = record.timestamp.unwrap_or_else(|| environment.now_ms());
            builder.push(timestamp, record.key.as_deref(), record.value.as_deref(), &headers);
        }
        let pool = environment.pool().clone();
        let batch = environment.compute(move |codecs| Ok(builder.seal(compression, codecs, &pool))).await?;

        // Taken out for the call, so that neither a failure nor a call beside this one reuses a sequence number.
        let known = self.0.producers.lock().remove(&partition);
        let producer = match known {
            Some(producer) => producer,
            None => self.new_producer().await?,
        };
        let base_offset = self.send_until_stored(partition, &batch, producer).await?;
        self.0.producers.lock().insert(partition, producer.after(batch.count));
        Ok(base_offset)
    }

    async fn send_until_stored(&self, partition: i32, batch: &SealedBatch, producer: Producer) -> Result<i64> {
        let mut retry = self.client().retry();
        let mut in_doubt = false;
        let error = loop {
            let error = match self.send(partition, batch, producer, &mut retry, &CancellationToken::new()).await {
                Produced::Stored { base_offset, .. } => return Ok(base_offset),
                Produced::TooLarge => {
                    Error::failed(Code::TooLarge, format!("{} bytes are too many for one batch", batch.size()))
                }
                Produced::NotSent(error) | Produced::NotStored(error) | Produced::OutOfSequence { error, .. } => error,
                Produced::Unknown(error) => {
                    in_doubt = true;
                    error
                }
            };
            if in_doubt && !self.may_resend_blindly(batch, producer) {
                break error;
            }
            if let Err(error) = self.recover(&mut retry, error).await {
                break error;
            }
        };
        Err(if in_doubt {
            Error::failed(Code::UnknownOutcome, format!("the records may have been stored: {error}"))
        } else {
            error
        })
    }

    /// Whether the broker is sure to recognise `batch` if it has stored it already.
    pub(crate) fn may_resend_blindly(&self, batch: &SealedBatch, producer: Producer) -> bool {
        producer.id >= 0 && batch.max_timestamp > self.client().environment().now_ms() - REMEMBERED_FOR_MS
    }

    /// A producer id of our own, or none if the configuration has turned idempotence off.
    pub(crate) async fn new_producer(&self) -> Result<Producer> {
        if !self.client().config().idempotent {
            return Ok(Producer::NONE);
        }
        let request =
            InitProducerIdRequest::default().with_transactional_id(None).with_transaction_timeout_ms(i32::MAX);
        let attempt = || async {
            let response = self.client().ask_any(&request).await?;
            match response.error_code {
                0 => Ok(Producer { id: response.producer_id.0, epoch: response.producer_epoch, sequence: 0 }),
                code => Err(broker_error(code, Access::topic("Write", self.name()))),
            }
        };
        self.client().retry().run(attempt).await.map_err(|error| match error.code() {
            "not-authorized" | "unsupported" | "broker-error" => Error::failed(
                Code::NoIdempotence,
                format!("the cluster refuses an idempotent producer: {error}"),
            )
            .with_hint(
                "grant Write on the topic (before Kafka 2.8, IdempotentWrite on the cluster); where the cluster \
                     has no idempotence, set enable.idempotence=false, which gives up the guard against a late request",
            ),
            _ => error,
        })
    }

    /// One attempt. Time spent behind a throttle is not held against `retry`.
    ///
    /// `withdraw` takes the batch back if it is still waiting to be sent.
    pub(crate) async fn send(
        &self,
        partition: i32,
        batch: &SealedBatch,
        producer: Producer,
        retry: &mut Retry,
        withdraw: &CancellationToken,
    ) -> Produced {
        let leader = match self.leader(partition) {
            Ok(leader) => leader,
            Err(error) => return Produced::NotSent(error),
        };
        let (topic, timeout_ms) = (self.0.name.clone(), self.client().broker_timeout_ms());
        let job = Producing { topic, partition, batch: batch.clone(), producer, timeout_ms };
        match self.0.producing.submit(self, leader.broker, job, withdraw.cancelled()).await {
            Ok(served) => {
                retry.excuse(served.throttled);
                self.forget_end_epoch(partition);
                served.answer
            }
            Err(error) if error.is(Code::Internal) => Produced::Unknown(error),
            Err(error) => Produced::NotSent(error),
        }
    }
}

impl Job for Producing {
    type Answer = Produced;

    fn partition(&self) -> i32 {
        self.partition
    }

    fn bytes(&self) -> usize {
        self.batch.size()
    }

    fn is_progress(answer: &Produced) -> bool {
        matches!(answer, Produced::Stored { .. })
    }

    async fn exchange(connection: &Connection, jobs: &[Self]) -> Vec<Produced> {
        let version = match connection.version::<ProduceRequest>() {
            Ok(version) => version,
            Err(error) => return jobs.iter().map(|_| Produced::NotSent(error.clone())).collect(),
        };
        let answers: Vec<_> = match connection.call_encoded::<ProduceRequest>(version, encode(jobs)).await {
            Ok(response) => {
                let verdicts: Vec<_> = response.responses.iter().flat_map(|topic| &topic.partition_responses).collect();
                let verdict = |job: &Self| verdicts.iter().find(|verdict| verdict.index == job.partition).copied();
                jobs.iter().map(|job| judge(verdict(job), &job.topic)).collect()
            }
            Err(error) => jobs.iter().map(|_| Produced::Unknown(error.clone())).collect(),
        };
        if answers.iter().any(|answer| matches!(answer, Produced::Unknown(_))) {
            connection.close();
        }
        answers
    }
}

/// The request's body, in pieces that borrow the batches. `kafka-protocol` would copy them.
fn encode(jobs: &[Producing]) -> Vec<Bytes> {
    let mut framing = Vec::new();
    framing.put_i16(-1); // no transactional id
    framing.put_i16(-1); // acks=all
    framing.put_i32(jobs[0].timeout_ms);
    framing.put_i32(1);
    framing.put_i16(jobs[0].topic.len() as i16);
    framing.put_slice(jobs[0].topic.as_bytes());
    framing.put_i32(jobs.len() as i32);
    let mut pieces = Vec::with_capacity(2 * jobs.len() + 1);
    for job in jobs {
        framing.put_i32(job.partition);
        framing.put_i32(job.batch.size() as i32);
        framing.put_slice(&job.batch.header(job.producer));
        pieces.extend([std::mem::take(&mut framing).into(), job.batch.body.clone()]);
    }
    pieces
}

fn judge(verdict: Option<&PartitionProduceResponse>, topic: &str) -> Produced {
    let Some(verdict) = verdict else {
        return Produced::Unknown(Error::transient(
            Code::Protocol,
            format!("the broker gave no verdict on a batch for {topic}"),
        ));
    };
    let Some(cause) = ResponseError::try_from_code(verdict.error_code) else {
        let append_time = (verdict.log_append_time_ms >= 0).then_some(verdict.log_append_time_ms);
        return Produced::Stored { base_offset: verdict.base_offset, append_time };
    };
    let mut error = broker_error(verdict.error_code, Access::topic("Write", topic));
    let reason = verdict.record_errors.iter().find_map(|record| record.batch_index_error_message.as_ref());
    if let Some(reason) = reason.or(verdict.error_message.as_ref()).filter(|_| error.hint().is_none()) {
        error = error.with_hint(format!("the broker adds: {reason}"));
    }
    match cause {
        MessageTooLarge | RecordListTooLarge => Produced::TooLarge,
        OutOfOrderSequenceNumber | UnknownProducerId => {
            Produced::OutOfSequence { producer_unknown: cause == UnknownProducerId, error }
        }
        DuplicateSequenceNumber => Produced::Unknown(Error::transient(Code::Unavailable, error.to_string())),
        // These are given before the append and at no other time.
        TopicAuthorizationFailed
        | ClusterAuthorizationFailed
        | NotEnoughReplicas
        | InvalidTimestamp
        | InvalidRecord
        | CorruptMessage
        | InvalidTopicException
        | InvalidProducerEpoch
        | PolicyViolation
        | UnsupportedCompressionType
        | UnsupportedForMessageFormat => Produced::NotStored(error),
        // Even "not leader" can follow an append, when leadership moves while the followers are awaited.
        _ => Produced::Unknown(error),
    }
}
