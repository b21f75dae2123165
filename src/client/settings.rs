//! A topic's configuration: reading it, and creating a topic with one.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::{CreateTopicsRequest, DescribeConfigsRequest};
use kafka_protocol::protocol::StrBytes;

use super::{Access, Client, Isolation, Position, Topic, broker_error, topic_name};
use crate::{Code, Error, Result};

const TOPIC_RESOURCE: i8 = 2;

#[derive(Clone, Debug, Default)]
pub struct TopicSettings(pub BTreeMap<String, String>);

impl TopicSettings {
    fn number(&self, name: &str) -> Option<i64> {
        self.0.get(name)?.parse().ok()
    }

    fn has_policy(&self, policy: &str) -> bool {
        self.0.get("cleanup.policy").is_some_and(|policies| policies.contains(policy))
    }

    pub fn compacts(&self) -> bool {
        self.has_policy("compact")
    }

    pub fn retention_ms(&self) -> Option<i64> {
        self.number("retention.ms").filter(|&retention| retention >= 0 && self.has_policy("delete"))
    }

    /// For each partition.
    pub fn retention_bytes(&self) -> Option<u64> {
        self.number("retention.bytes").filter(|_| self.has_policy("delete"))?.try_into().ok()
    }

    pub fn overwrites_timestamps(&self) -> bool {
        self.0.get("message.timestamp.type").is_some_and(|kind| kind == "LogAppendTime")
    }

    pub fn max_batch_bytes(&self) -> Option<usize> {
        self.number("max.message.bytes")?.try_into().ok()
    }

    /// How far a timestamp may lie `"before"` or `"after"` the broker's clock, and the setting that says so.
    pub fn timestamp_limit(&self, side: &str) -> Option<(i64, String)> {
        // Before Kafka 3.6 one setting covered both sides.
        let names = [format!("message.timestamp.{side}.max.ms"), "message.timestamp.difference.max.ms".into()];
        names.into_iter().find_map(|name| Some((self.number(&name).filter(|&limit| limit < i64::MAX)?, name)))
    }
}

impl Topic {
    /// `None` if this principal may not see them, which neither Read nor Write permits.
    pub(crate) async fn settings(&self) -> Result<Option<TopicSettings>> {
        let resource = DescribeConfigsResource::default()
            .with_resource_type(TOPIC_RESOURCE)
            .with_resource_name(topic_name(self.name()).0)
            .with_configuration_keys(None);
        let request = DescribeConfigsRequest::default().with_resources(vec![resource]);
        let attempt = || async {
            let result = self.client().ask_any(&request).await?.results.pop().unwrap_or_default();
            if result.error_code != 0 {
                return Err(broker_error(result.error_code, Access::topic("DescribeConfigs", self.name())));
            }
            let entries = result.configs.iter();
            Ok(entries.filter_map(|entry| Some((entry.name.to_string(), entry.value.as_ref()?.to_string()))).collect())
        };
        match self.client().retry().run(attempt).await {
            Ok(entries) => Ok(Some(TopicSettings(entries))),
            Err(error) if error.is(Code::NotAuthorized) || error.is(Code::Unsupported) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Client {
    /// Creates a topic, unless someone else just has, and waits until all its partitions answer.
    pub(crate) async fn create_topic(&self, name: &str, partitions: i32, settings: &TopicSettings) -> Result<Topic> {
        let text = |text: &String| StrBytes::from_string(text.clone());
        let configs = settings
            .0
            .iter()
            .map(|(name, value)| CreatableTopicConfig::default().with_name(text(name)).with_value(Some(text(value))));
        let topic = CreatableTopic::default()
            .with_name(topic_name(name))
            .with_num_partitions(partitions)
            .with_replication_factor(-1)
            .with_configs(configs.collect());
        let request = CreateTopicsRequest::default().with_topics(vec![topic]).with_timeout_ms(self.broker_timeout_ms());
        self.retry().run(|| self.ask_to_create(name, &request)).await?;

        let unseen = || Error::transient(Code::Unavailable, format!("topic {name} was created but does not show yet"));
        let topic = self.retry().run(|| async { self.find_topic(name).await?.ok_or_else(unseen) }).await?;
        topic.bounds(&topic.all_partitions(), Position::Latest, Isolation::ReadUncommitted).await?;
        Ok(topic)
    }

    async fn ask_to_create(&self, name: &str, request: &CreateTopicsRequest) -> Result<()> {
        // With ZooKeeper only the controller creates topics. With KRaft this names a broker that forwards.
        let controller = self.broker_address(self.metadata(Some(&[])).await?.controller_id.0)?;
        let result = self.connection(&controller).await?.call(request).await?.topics.pop().unwrap_or_default();
        if result.error_code == 0 || result.error_code == ResponseError::TopicAlreadyExists.code() {
            return Ok(());
        }
        let error = broker_error(result.error_code, Access::topic("Create", name));
        Err(match result.error_message {
            Some(reason) if error.hint().is_none() => error.with_hint(format!("the broker adds: {reason}")),
            _ => error,
        })
    }

    /// How long a broker may work on a request: short of our patience, so that its verdict still reaches us.
    pub(super) fn broker_timeout_ms(&self) -> i32 {
        (self.brokers.dialer.patience() * 2 / 3).as_millis() as i32
    }
}
