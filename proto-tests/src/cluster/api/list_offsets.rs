//! ListOffsets.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::list_offsets_response::{ListOffsetsPartitionResponse, ListOffsetsTopicResponse};
use kafka_protocol::messages::{ListOffsetsRequest, ListOffsetsResponse};

use super::Call;
use crate::cluster::State;

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;

pub(super) fn answer(call: &Call, request: &ListOffsetsRequest) -> ListOffsetsResponse {
    let mut state = call.cluster.state();
    state.require(request.replica_id == -1, "ListOffsets poses as a replica");
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|wanted| {
            look_up(call, &mut state, topic, wanted, request.isolation_level == 1)
                .unwrap_or_else(|error| ListOffsetsPartitionResponse::default().with_error_code(error.code()))
                .with_partition_index(wanted.partition_index)
        });
        ListOffsetsTopicResponse::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
    });
    ListOffsetsResponse::default().with_throttle_time_ms(call.throttle_ms()).with_topics(topics.collect())
}

fn look_up(
    call: &Call,
    state: &mut State,
    topic: &ListOffsetsTopic,
    wanted: &ListOffsetsPartition,
    committed: bool,
) -> Result<ListOffsetsPartitionResponse, ResponseError> {
    if topic.partitions.iter().filter(|other| other.partition_index == wanted.partition_index).count() > 1 {
        state.violations.push("ListOffsets names a partition twice".into());
        return Err(ResponseError::InvalidRequest);
    }
    let log = call.log(state, &topic.name, wanted.partition_index, wanted.current_leader_epoch)?;
    let end = if committed { log.last_stable_offset() } else { log.high_watermark() };
    let found = match wanted.timestamp {
        EARLIEST => Some((log.start_offset(), -1)),
        LATEST => None,
        // Markers and aborted records match too.
        time => log
            .records()
            .map(|(stored, record)| (stored.batch.offset_of(record), stored.batch.timestamp_of(record)))
            .find(|(_, timestamp)| *timestamp >= time)
            .filter(|(offset, _)| *offset < end),
    };
    let (offset, timestamp) = match found {
        Some(found) => found,
        None if log.is_catching_up() && call.version() >= 5 => return Err(ResponseError::OffsetNotAvailable),
        None if log.is_catching_up() => return Err(ResponseError::LeaderNotAvailable),
        None if wanted.timestamp == LATEST => (end, -1),
        None => return Ok(ListOffsetsPartitionResponse::default()),
    };
    let epoch = if call.version() >= 4 { log.epoch() } else { -1 };
    Ok(ListOffsetsPartitionResponse::default().with_offset(offset).with_timestamp(timestamp).with_leader_epoch(epoch))
}
