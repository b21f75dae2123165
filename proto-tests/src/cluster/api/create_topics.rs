//! CreateTopics.

use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::create_topics_response::CreatableTopicResult;
use kafka_protocol::messages::{CreateTopicsRequest, CreateTopicsResponse};

use super::Call;
use crate::cluster::{State, TopicConfig};

/// For this long a new topic's partitions answer UNKNOWN_TOPIC_OR_PARTITION.
const SETTLING: Duration = Duration::from_millis(300);

pub(super) fn answer(call: &Call, request: &CreateTopicsRequest) -> CreateTopicsResponse {
    let mut state = call.cluster.state();
    let topics = request.topics.iter().map(|wanted| {
        let outcome = call.refusal().and_then(|()| create(&mut state, wanted, request.validate_only));
        CreatableTopicResult::default()
            .with_name(wanted.name.clone())
            .with_error_code(outcome.err().map_or(0, |error| error.code()))
            .with_error_message(None)
    });
    CreateTopicsResponse::default().with_throttle_time_ms(call.throttle_ms()).with_topics(topics.collect())
}

fn create(state: &mut State, wanted: &CreatableTopic, validate_only: bool) -> Result<(), ResponseError> {
    if state.topics.contains_key(wanted.name.as_str()) {
        return Err(ResponseError::TopicAlreadyExists);
    }
    if wanted.replication_factor == 0 || i32::from(wanted.replication_factor) > state.brokers {
        return Err(ResponseError::InvalidReplicationFactor);
    }
    let partitions = match wanted.num_partitions {
        -1 => 1,
        count @ 1.. => count,
        _ => return Err(ResponseError::InvalidPartitions),
    };
    let mut config = TopicConfig::default();
    for entry in &wanted.configs {
        entry.value.as_ref().and_then(|value| config.set(&entry.name, value)).ok_or(ResponseError::InvalidConfig)?;
    }
    if !validate_only {
        state.create_topic(&wanted.name, partitions, config).ready_at += SETTLING;
    }
    Ok(())
}
