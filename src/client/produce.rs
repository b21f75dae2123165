//! The Produce request: one attempt to write one batch with `acks=all`, and exactly what is known of its fate.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::produce_response::PartitionProduceResponse;
use kafka_protocol::messages::{InitProducerIdRequest, ProduceRequest, ProduceResponse};
use tokio_util::sync::CancellationToken;

use super::codes::{broker_error, with_reason};
use super::lane::{MAX_REQUEST_BYTES, PartitionRequest};
use super::send_window::SendWindow;
use super::vendor::VendorProbe;
use super::{Access, FIRST_WINDOW_BYTES, Retry, Topic};
use crate::connection::Connection;
use crate::error::text;
use crate::record::{Producer, SealedBatch};
use crate::{Code, Compression, Error, Remedy, Result, Text};

/// A broker forgets a producer once the timestamps of its last batch are a day old, by default. We trust half.
const MAX_REMEMBERED_AGE_MS: i64 = 12 * 3_600_000;
/// What a request needs for each batch beside the topic's name: that name's length, a count, a partition and a size.
const FRAMING_BYTES: usize = 14;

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
    /// It is not in the log, and the broker might take it uncompressed.
    CodecRefused(Error),
    /// The broker expects another sequence number. If `producer_unknown`, it knows of none and insists on 0.
    OutOfSequence {
        producer_unknown: bool,
        error: Error,
    },
    /// It may be in the log, or may yet arrive there.
    Unknown(Error),
}

pub struct PartitionProduce {
    topic: Arc<str>,
    partition: i32,
    batch: SealedBatch,
    producer: Producer,
    timeout_ms: i32,
    vendor: VendorProbe,
}

impl Topic {
    /// A producer id of our own, or none if the configuration has turned idempotence off.
    pub(crate) async fn new_producer(&self) -> Result<Producer> {
        if !self.client().config().idempotent {
            return Ok(Producer::NONE);
        }
        let request =
            InitProducerIdRequest::default().with_transactional_id(None).with_transaction_timeout_ms(i32::MAX);
        let attempt = || async {
            let response = self.client().brokers().ask_any(&request).await?;
            Access::topic("Write", self.name()).check(response.error_code)?;
            Ok(Producer { id: response.producer_id.0, epoch: response.producer_epoch, sequence: 0 })
        };
        match self.client().retry().run(attempt).await {
            Err(error)
                if error.is(Code::NotAuthorized) || error.is(Code::Unsupported) || error.is(Code::BrokerError) =>
            {
                let message = format!("the cluster refuses an idempotent producer: {error}");
                let hint = "grant Write on the topic (before Kafka 2.8, IdempotentWrite on the cluster; with MSK's \
                            IAM, kafka-cluster:WriteDataIdempotently on the cluster); where the \
                            cluster has no idempotence, set enable.idempotence=false, which gives up the guard against \
                            a late request";
                Err(Error::failed(Code::NoIdempotence, message).with_hint(hint).in_topic(self.name()).caused_by(error))
            }
            outcome => outcome,
        }
    }

    /// Whether the broker is sure to recognise `batch` if it has stored it already.
    pub(crate) fn may_resend_blindly(&self, batch: &SealedBatch, producer: Producer) -> bool {
        producer.id >= 0 && batch.max_timestamp > self.client().environment().now_ms() - MAX_REMEMBERED_AGE_MS
    }

    /// How large a batch for `partition` may be just now without risking a long throttle or a timeout. It starts
    /// small, soon grows past any batch on a fast link with no quota, and is advice only: a larger batch is sent
    /// all the same.
    pub(crate) fn batch_allowance(&self, partition: i32) -> usize {
        let Ok(leader) = self.leader(partition) else { return FIRST_WINDOW_BYTES };
        self.client().look_for_write_quota(leader.broker);
        self.client().0.produce_lanes.to(leader.broker).window().bytes()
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
        let lane = match self.leader(partition) {
            Ok(leader) => self.client().0.produce_lanes.to(leader.broker),
            Err(error) => return Produced::NotSent(error),
        };
        match lane.submit(self.produce_request(partition, batch, producer), withdraw.cancelled()).await {
            Ok(served) => {
                retry.excuse(served.throttled);
                self.note_write(partition);
                served.answer
            }
            Err(error) if error.is(Code::Internal) => Produced::Unknown(error),
            Err(error) => Produced::NotSent(error),
        }
    }

    pub(super) fn produce_request(&self, partition: i32, batch: &SealedBatch, producer: Producer) -> PartitionProduce {
        PartitionProduce {
            topic: self.0.name.clone(),
            partition,
            batch: batch.clone(),
            producer,
            timeout_ms: self.client().broker_timeout_ms(),
            vendor: self.0.leaders.vendor.clone(),
        }
    }

    /// The log now ends beyond the end that was looked up, and a Produce response does not say in which epoch.
    pub(super) fn note_write(&self, partition: i32) {
        self.0.leaders.end_epochs.lock()[partition as usize] = -1;
    }
}

impl PartitionRequest for PartitionProduce {
    type Answer = Produced;

    fn quota_hint() -> Text {
        let raise = "raise producer_byte_rate for this client or user, stay below it with ";
        text![raise, Remedy::BytesPerSecond, ", or wait longer with ", Remedy::Timeout]
    }

    fn topic_and_partition(&self) -> (&Arc<str>, i32) {
        (&self.topic, self.partition)
    }

    fn bytes(&self) -> usize {
        self.batch.size() + self.topic.len() + FRAMING_BYTES
    }

    fn is_progress(answer: &Produced) -> bool {
        matches!(answer, Produced::Stored { .. })
    }

    fn adjust_window(window: &mut SendWindow, bytes: usize, time: Duration, is_stored: bool) {
        if is_stored { window.note_write(bytes, time) } else { window.note_failed_write(time) }
    }

    async fn exchange(connection: &Connection, writes: &[Self]) -> Vec<Produced> {
        writes.iter().for_each(|write| write.vendor.observe(connection));
        let version = match connection.version::<ProduceRequest>() {
            Ok(version) => version,
            Err(error) => return writes.iter().map(|_| Produced::NotSent(error.clone())).collect(),
        };
        fates(writes, connection.call_encoded::<ProduceRequest>(version, encode(writes)).await, connection)
    }
}

/// What `response` says of each of the `writes`.
pub(super) fn fates(
    writes: &[PartitionProduce],
    response: Result<ProduceResponse>,
    connection: &Connection,
) -> Vec<Produced> {
    let answers: Vec<_> = match response {
        Ok(response) => {
            let mut verdicts = BTreeMap::new();
            for topic in &response.responses {
                let partitions = topic.partition_responses.iter();
                verdicts.extend(partitions.map(|verdict| ((verdict.index, topic.name.as_str()), verdict)));
            }
            writes
                .iter()
                .map(|write| write.fate(verdicts.get(&(write.partition, &*write.topic)).copied(), connection))
                .collect()
        }
        Err(error) => writes.iter().map(|write| Produced::Unknown(write.explain_hang_up(error.clone()))).collect(),
    };
    // The broker may still be working on this request, and the next one must not wait behind it.
    if answers.iter().any(|answer| matches!(answer, Produced::Unknown(_))) {
        connection.close();
    }
    answers
}

/// The request's body, in pieces that share the batches' memory. `kafka-protocol` would copy them.
pub(super) fn encode(writes: &[PartitionProduce]) -> Vec<Bytes> {
    let topics = writes.chunk_by(|one, next| one.topic == next.topic);
    let mut pieces = Vec::with_capacity(2 * writes.len() + 1);
    let mut framing = Vec::new();
    framing.put_i16(-1); // no transactional id
    framing.put_i16(-1); // acks=all
    framing.put_i32(writes[0].timeout_ms);
    framing.put_i32(topics.clone().count() as i32);
    for writes in topics {
        framing.put_i16(writes[0].topic.len() as i16);
        framing.put_slice(writes[0].topic.as_bytes());
        framing.put_i32(writes.len() as i32);
        for write in writes {
            framing.put_i32(write.partition);
            framing.put_i32(write.batch.size() as i32);
            framing.put_slice(&write.batch.header(write.producer));
            pieces.push(std::mem::take(&mut framing).into());
            pieces.push(write.batch.body.clone());
        }
    }
    pieces
}

impl PartitionProduce {
    fn explain_hang_up(&self, error: Error) -> Error {
        let size = self.batch.size();
        if size <= MAX_REQUEST_BYTES || !error.is(Code::Disconnected) {
            return error;
        }
        error.with_hint(format!(
            "the batch has {size} bytes, and a broker hangs up on a request that is over its limit: \
             socket.request.max.bytes on Kafka, and 1,046,528 bytes on Event Hubs"
        ))
    }

    fn fate(&self, verdict: Option<&PartitionProduceResponse>, broker: &Connection) -> Produced {
        let locate = |error: Error| error.in_partition(&self.topic, self.partition);
        let Some(verdict) = verdict else {
            let message = format!("the broker gave no verdict on a batch for {}", self.topic);
            return Produced::Unknown(locate(Error::transient(Code::Protocol, message)));
        };
        let Some(cause) = ResponseError::try_from_code(verdict.error_code) else {
            let append_time = (verdict.log_append_time_ms >= 0).then_some(verdict.log_append_time_ms);
            return Produced::Stored { base_offset: verdict.base_offset, append_time };
        };
        let about_a_record = verdict.record_errors.iter().find_map(|record| record.batch_index_error_message.as_ref());
        let error = locate(broker_error(verdict.error_code, Access::topic("Write", &self.topic)));
        let error = with_reason(error, about_a_record.or(verdict.error_message.as_ref()));
        match cause {
            MessageTooLarge | RecordListTooLarge => Produced::TooLarge,
            OutOfOrderSequenceNumber | UnknownProducerId => {
                Produced::OutOfSequence { producer_unknown: cause == UnknownProducerId, error }
            }
            DuplicateSequenceNumber => {
                Produced::Unknown(locate(Error::transient(Code::Unavailable, error.to_string())))
            }
            // Event Hubs turns a write away with this once delaying it is no longer enough.
            PolicyViolation if !broker.is_apache_kafka() => {
                let hint = text![
                    "Event Hubs answers so when over its throughput: add capacity, or stay below it with ",
                    Remedy::BytesPerSecond
                ];
                Produced::NotStored(locate(Error::transient(Code::Quota, error.to_string()).with_hint(hint)))
            }
            // The second is what Event Hubs answers.
            UnsupportedCompressionType | UnsupportedForMessageFormat if self.batch.compression != Compression::None => {
                let hint = "the cluster may not take this codec: write uncompressed, or try gzip";
                Produced::CodecRefused(error.with_hint(hint))
            }
            // A broker gives these before it appends the batch, and at no other time.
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
}
