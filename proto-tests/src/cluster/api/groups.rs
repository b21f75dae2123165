//! Groups. The broker that is asked is the coordinator, and a test makes the commits itself.

use kafka_protocol::messages::describe_groups_response::DescribedGroup;
use kafka_protocol::messages::offset_fetch_response::{OffsetFetchResponsePartition, OffsetFetchResponseTopic};
use kafka_protocol::messages::{DescribeGroupsRequest, DescribeGroupsResponse};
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

/// The frame in which Event Hubs describes a group without members, whatever its commits.
pub(super) fn describe_as_gone(call: &Call, request: &DescribeGroupsRequest) -> Vec<u8> {
    let group = DescribedGroup::default().with_group_id(request.groups[0].clone()).with_group_state("Dead".into());
    let mut frame = call.frame(&DescribeGroupsResponse::default().with_groups(vec![group]));
    // It ends in the lengths of the protocol's type and name, and the count of members. All three become null.
    frame.last_chunk_mut::<8>().expect("the frame holds a group").fill(0xff);
    frame
}
