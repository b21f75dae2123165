//! Produce: validate, check the sequence, append, and answer once the high watermark has passed.

use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::produce_request::PartitionProduceData;
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};
use tokio::time::Instant;

use super::Call;
use crate::batch::Batch;
use crate::cluster::log::Admission;
use crate::cluster::{Arrival, Fault, Log, ProducerPolicy, State, TopicConfig};

/// A batch that is in the leader's log, from this request or an earlier one.
struct Appended {
    base_offset: i64,
    end_offset: i64,
    log_append_time_ms: i64,
    epoch: i32,
}

/// How long after its acknowledgement a lightning topic shows a batch.
const LIGHTNING_DELAY: Duration = Duration::from_secs(2);

pub(super) async fn answer(call: &Call, request: &ProduceRequest) -> ProduceResponse {
    let deadline = Instant::now() + Duration::from_millis(request.timeout_ms.max(0) as u64);
    let appended = append_all(call, request);
    call.cluster.announce_change();
    let mut topics = Vec::new();
    for (topic, appended) in request.topic_data.iter().zip(appended) {
        let mut partitions = Vec::new();
        for (data, appended) in topic.partition_data.iter().zip(appended) {
            let outcome = match appended {
                Ok(appended) => acknowledge(call, &topic.name, data.index, appended, deadline).await,
                Err(error) => Err(error),
            };
            let failure = |error: ResponseError| {
                PartitionProduceResponse::default().with_error_code(error.code()).with_base_offset(-1)
            };
            partitions.push(outcome.unwrap_or_else(failure).with_index(data.index));
        }
        topics.push(TopicProduceResponse::default().with_name(topic.name.clone()).with_partition_responses(partitions));
    }
    ProduceResponse::default().with_throttle_time_ms(call.throttle_ms()).with_responses(topics)
}

fn append_all(call: &Call, request: &ProduceRequest) -> Vec<Vec<Result<Appended, ResponseError>>> {
    let mut state = call.cluster.state();
    state.require(request.acks == -1, "Produce does not wait for all replicas");
    state.require(request.transactional_id.is_none(), "Produce has a transactional id");
    if state.faults.sweeps_producers() && state.expire_producers() > 0 {
        state.faults.note("ForgetProducers");
    }
    let topics = request.topic_data.iter().map(|topic| {
        let partitions = &topic.partition_data;
        let repeats = (1..partitions.len()).any(|at| partitions[..at].iter().any(|p| p.index == partitions[at].index));
        state.require(!repeats, "Produce names a partition twice");
        partitions.iter().map(|data| append(call, &mut state, &topic.name, data)).collect()
    });
    topics.collect()
}

fn append(call: &Call, state: &mut State, topic: &str, data: &PartitionProduceData) -> Result<Appended, ResponseError> {
    let config = state.topics.get(topic).ok_or(ResponseError::UnknownTopicOrPartition)?.config.clone();
    if !config.may_write {
        return Err(ResponseError::TopicAuthorizationFailed);
    }
    let bytes = data.records.as_deref().unwrap_or_default();
    let mut batch = well_formed(bytes).map_err(|flaw| {
        state.violations.push(format!("a produced batch is not valid: {flaw}"));
        ResponseError::InvalidRecord
    })?;
    let now_ms = state.now_ms();
    if !state.flavor.takes(batch.codec) {
        state.faults.note("CodecRefused");
        return Err(ResponseError::UnsupportedForMessageFormat);
    }
    if bytes.len() > state.flavor.max_batch_bytes() {
        return Err(ResponseError::MessageTooLarge);
    }
    let acknowledges_early = config.lightning || state.ripcord;
    let lag = match call.fault {
        _ if acknowledges_early => LIGHTNING_DELAY,
        _ if !state.flavor.has_followers() => Duration::ZERO,
        Some(Fault::SlowReplication(lag)) => lag,
        Some(Fault::MoveLeaderAfterAppend | Fault::FailAfterAppend(_)) => Duration::from_millis(state.rng.u64(1..2000)),
        _ => state.replication_lag,
    };
    check_producer(&batch, state)?;
    let hides_resends = !state.flavor.is_apache();
    let is_new = |log: &Log| log.batches().iter().all(|stored| stored.batch.producer_id != batch.producer_id);
    let opens = state.topics[topic].partitions.get(data.index as usize).is_some_and(is_new) && batch.base_sequence == 0;
    let log = call.log(state, topic, data.index, -1).map_err(|error| match error {
        // No broker that takes the id complains that it does not know a new producer.
        ResponseError::UnknownProducerId if opens => ResponseError::NotEnoughReplicas,
        error => error,
    })?;
    acceptable(&batch, bytes.len(), &config, now_ms)?;

    let epoch = log.epoch();
    let unchecked = match log.admit(&batch)? {
        Admission::InSequence => false,
        Admission::UnknownProducer => true,
        Admission::Duplicate(old) => {
            state.faults.note("DuplicateAcknowledged");
            // Kafka reports the stored batch's timestamp here, whatever the topic's timestamp type. Others have none.
            let log_append_time_ms = if hides_resends { -1 } else { old.max_timestamp };
            return Ok(Appended {
                base_offset: old.base_offset,
                end_offset: old.end_offset,
                log_append_time_ms,
                epoch,
            });
        }
    };
    if config.log_append_time {
        batch = Batch { log_append_time: true, max_timestamp: now_ms, ..batch };
    }
    let arrival = Arrival {
        process: call.peer.process.id,
        received_at: call.received_at,
        at: Instant::now(),
        late: call.peer.is_gone(),
        unchecked,
    };
    let base_offset = log.append_encoded(batch, bytes, Some(arrival), lag);
    let end_offset = log.end_offset();
    if arrival.late {
        state.faults.note("StoredLate");
    }
    if let Some(Fault::MoveLeaderAfterAppend) = call.fault {
        state.move_leader(topic, data.index);
    }
    if acknowledges_early {
        return Ok(Appended { base_offset: 0, end_offset: 0, log_append_time_ms: -1, epoch });
    }
    Ok(Appended {
        base_offset,
        end_offset,
        log_append_time_ms: if config.log_append_time { now_ms } else { -1 },
        epoch,
    })
}

fn check_producer(batch: &Batch, state: &State) -> Result<(), ResponseError> {
    match state.producer_policy {
        ProducerPolicy::Any => Ok(()),
        _ if batch.producer_id > state.next_producer_id => Err(ResponseError::UnknownProducerId),
        ProducerPolicy::IssuedIdsAndEpochs if batch.producer_epoch > 0 => Err(ResponseError::InvalidProducerEpoch),
        _ => Ok(()),
    }
}

async fn acknowledge(
    call: &Call,
    topic: &str,
    partition: i32,
    appended: Appended,
    deadline: Instant,
) -> Result<PartitionProduceResponse, ResponseError> {
    if let Some(Fault::FailAfterAppend(error)) = call.fault {
        return Err(error);
    }
    loop {
        let look_again_at = {
            let mut state = call.cluster.state();
            let log = state.led_by(call.broker, topic, partition, appended.epoch);
            let log = log.map_err(|_| ResponseError::NotLeaderOrFollower)?;
            if log.high_watermark() >= appended.end_offset {
                return Ok(PartitionProduceResponse::default()
                    .with_base_offset(appended.base_offset)
                    .with_log_append_time_ms(appended.log_append_time_ms)
                    .with_log_start_offset(log.start_offset()));
            }
            log.next_advance().map_or(deadline, |at| at.min(deadline))
        };
        if Instant::now() >= deadline {
            return Err(ResponseError::RequestTimedOut);
        }
        call.cluster.await_change(look_again_at).await;
    }
}

/// What any topic demands of a batch, and a right maximum timestamp, which Redpanda trusts.
fn well_formed(bytes: &[u8]) -> Result<Batch, String> {
    let batch = Batch::decode(bytes).map_err(|error| error.to_string())?;
    let model = Batch::of(batch.codec, batch.records.clone());
    let flaws = [
        (batch.records.is_empty(), "it is empty"),
        (batch.base_offset != 0, "its base offset is not 0"),
        (batch.records != model.records, "its offset deltas do not count from 0"),
        (batch.last_offset_delta != model.last_offset_delta, "its last offset delta is wrong"),
        (batch.max_timestamp != model.max_timestamp, "its maximum timestamp is wrong"),
        (batch.control || batch.transactional, "it is part of a transaction"),
        (batch.log_append_time || batch.delete_horizon.is_some(), "it has an attribute that only a broker sets"),
        (batch.producer_id >= 0 && (batch.base_sequence < 0 || batch.producer_epoch < 0), "its sequence is negative"),
    ];
    flaws.into_iter().find(|(found, _)| *found).map_or(Ok(batch), |(_, flaw)| Err(flaw.to_owned()))
}

/// What this topic's settings demand.
fn acceptable(batch: &Batch, size: usize, config: &TopicConfig, now_ms: i64) -> Result<(), ResponseError> {
    let allowed =
        now_ms.saturating_sub(config.timestamp_before_max_ms)..=now_ms.saturating_add(config.timestamp_after_max_ms);
    let mut timestamps = batch.records.iter().map(|record| record.timestamp);
    if size > config.max_message_bytes {
        Err(ResponseError::MessageTooLarge)
    } else if config.compacted && batch.records.iter().any(|record| record.key.is_none()) {
        Err(ResponseError::InvalidRecord)
    } else if !config.log_append_time && timestamps.any(|time| time != -1 && !allowed.contains(&time)) {
        Err(ResponseError::InvalidTimestamp)
    } else {
        Ok(())
    }
}
