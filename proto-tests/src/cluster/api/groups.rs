//! FindCoordinator and OffsetFetch. The broker that is asked is the coordinator, and a test makes the commits itself.

use kafka_protocol::messages::offset_fetch_response::{OffsetFetchResponsePartition, OffsetFetchResponseTopic};
use kafka_protocol::messages::{FindCoordinatorRequest, FindCoordinatorResponse};
use kafka_protocol::messages::{OffsetFetchRequest, OffsetFetchResponse, TopicName};

use super::Call;
use crate::cluster::{Cluster, PORT};

pub(super) fn find_coordinator(call: &Call, _: &FindCoordinatorRequest) -> FindCoordinatorResponse {
    let response = FindCoordinatorResponse::default().with_throttle_time_ms(call.throttle_ms());
    if let Err(error) = call.refusal() {
        return response.with_error_code(error.code());
    }
    response.with_node_id(call.broker.into()).with_host(Cluster::host(call.broker).into()).with_port(PORT.into())
}

pub(super) fn offset_fetch(call: &Call, request: &OffsetFetchRequest) -> OffsetFetchResponse {
    let response = OffsetFetchResponse::default().with_throttle_time_ms(call.throttle_ms());
    if let Err(error) = call.refusal() {
        return response.with_error_code(error.code());
    }
    let is_wanted = |topic: &str, partition: &i32| {
        let Some(wanted) = &request.topics else { return true };
        wanted.iter().any(|wanted| wanted.name.as_str() == topic && wanted.partition_indexes.contains(partition))
    };
    let state = call.cluster.state();
    let topics = state.groups.get(request.group_id.as_str()).into_iter().flatten().map(|(topic, offsets)| {
        let wanted = (0..).zip(offsets).filter(|(partition, _)| is_wanted(topic, partition));
        let partitions = wanted.map(|(partition, &offset)| {
            OffsetFetchResponsePartition::default().with_partition_index(partition).with_committed_offset(offset)
        });
        OffsetFetchResponseTopic::default()
            .with_name(TopicName(topic.clone().into()))
            .with_partitions(partitions.collect())
    });
    response.with_topics(topics.collect())
}
