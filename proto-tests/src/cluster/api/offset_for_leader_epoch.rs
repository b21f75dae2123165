//! OffsetForLeaderEpoch. For the current epoch it gives the log end, above the high watermark.

use kafka_protocol::messages::offset_for_leader_epoch_response::{EpochEndOffset, OffsetForLeaderTopicResult};
use kafka_protocol::messages::{OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};

use super::Call;

pub(super) fn answer(call: &Call, request: &OffsetForLeaderEpochRequest) -> OffsetForLeaderEpochResponse {
    let mut state = call.cluster.state();
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|wanted| {
            let response = EpochEndOffset::default().with_partition(wanted.partition);
            let log = call.log(&mut state, &topic.topic, wanted.partition, wanted.current_leader_epoch);
            match log.map(|log| log.end_of_epoch(wanted.leader_epoch)) {
                Ok((epoch, end)) => response.with_leader_epoch(epoch).with_end_offset(end),
                Err(error) => response.with_error_code(error.code()),
            }
        });
        OffsetForLeaderTopicResult::default().with_topic(topic.topic.clone()).with_partitions(partitions.collect())
    });
    OffsetForLeaderEpochResponse::default().with_throttle_time_ms(call.throttle_ms()).with_topics(topics.collect())
}
