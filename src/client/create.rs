//! Creating a topic.

use kafka_protocol::ResponseError::{
    InvalidConfig, InvalidPartitions, InvalidReplicationFactor, InvalidRequest, PolicyViolation, TopicAlreadyExists,
};
use kafka_protocol::messages::CreateTopicsRequest;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::create_topics_response::CreatableTopicResult;

use super::codes::with_reason;
use super::{Access, Client, Isolation, Position, Topic, TopicSettings, check_topic_name, topic_name};
use crate::{Code, Error, Result};

/// A topic for [`Client::create_topic`].
#[derive(Clone, Debug)]
pub struct NewTopic {
    name: String,
    partitions: i32,
    /// -1 leaves it to the broker.
    pub(crate) replication_factor: i16,
    pub(crate) settings: TopicSettings,
}

/// What a cluster would make of a [`NewTopic`].
pub enum Verdict {
    Accepted(Outlook),
    /// With the broker's reason.
    Refused(String),
}

/// What a topic would be like. A broker tells this from Kafka 2.4 on, to a principal with DescribeConfigs on the name.
#[derive(Clone, Default)]
pub struct Outlook {
    pub replication_factor: Option<i16>,
    /// These include the inherited ones. They are empty if the broker does not tell.
    pub settings: TopicSettings,
}

impl NewTopic {
    /// A topic with the broker's default replication factor and settings.
    pub fn new(name: impl Into<String>, partitions: i32) -> Self {
        Self { name: name.into(), partitions, replication_factor: -1, settings: TopicSettings::default() }
    }

    /// How many brokers keep each partition.
    #[must_use]
    pub fn replication_factor(self, replication_factor: i16) -> Self {
        Self { replication_factor, ..self }
    }

    /// Sets one of Kafka's topic settings, such as `retention.ms`.
    #[must_use]
    pub fn setting(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.0.insert(name.into(), value.into());
        self
    }
}

impl Client {
    /// Creates a topic, and opens it once all its partitions answer.
    ///
    /// If the name is taken, the error has the code `topic-exists`, and that topic is left as it is. A retry after a
    /// lost answer can get that error too, for the topic that the first attempt created.
    pub async fn create_topic(&self, topic: &NewTopic) -> Result<Topic> {
        check_topic_name(&topic.name)?;
        self.retry().run(|| async { check_created(&topic.name, &self.ask_to_create(topic, false).await?) }).await?;
        self.await_topic(&topic.name).await
    }

    /// The same, except that it opens a topic which someone else has just created.
    pub(crate) async fn create_or_open_topic(&self, topic: &NewTopic) -> Result<Topic> {
        match self.create_topic(topic).await {
            Err(error) if error.is(Code::TopicExists) => self.await_topic(&topic.name).await,
            outcome => outcome,
        }
    }

    /// Puts a topic through the cluster's checks and its policy, and creates nothing.
    pub(crate) async fn validate_topic(&self, topic: &NewTopic) -> Result<Verdict> {
        let refusals = [PolicyViolation, InvalidConfig, InvalidReplicationFactor, InvalidPartitions, InvalidRequest];
        let attempt = || async {
            let result = self.ask_to_create(topic, true).await?;
            if let Some(refusal) = refusals.iter().find(|refusal| refusal.code() == result.error_code) {
                let reason = result.error_message.as_deref().filter(|reason| !reason.is_empty());
                return Ok(Verdict::Refused(reason.map_or_else(|| refusal.to_string(), String::from)));
            }
            check_created(&topic.name, &result)?;
            let entries = result.configs.iter().flatten();
            let entries = entries.filter_map(|entry| Some((entry.name.to_string(), entry.value.as_ref()?.to_string())));
            Ok(Verdict::Accepted(Outlook {
                replication_factor: Some(result.replication_factor).filter(|&factor| factor > 0),
                settings: TopicSettings(entries.collect()),
            }))
        };
        self.retry().run(attempt).await
    }

    async fn ask_to_create(&self, topic: &NewTopic, validate_only: bool) -> Result<CreatableTopicResult> {
        let name = &topic.name;
        let configs = topic.settings.0.clone().into_iter();
        let configs = configs
            .map(|(name, value)| CreatableTopicConfig::default().with_name(name.into()).with_value(Some(value.into())));
        let creatable = CreatableTopic::default()
            .with_name(topic_name(name))
            .with_num_partitions(topic.partitions)
            .with_replication_factor(topic.replication_factor)
            .with_configs(configs.collect());
        let request = CreateTopicsRequest::default()
            .with_topics(vec![creatable])
            .with_timeout_ms(self.broker_timeout_ms())
            .with_validate_only(validate_only);
        // With ZooKeeper only the controller creates topics. With KRaft this names a broker that forwards the request.
        let controller = self.metadata(Some(&[])).await?.controller_id.0;
        Ok(self.brokers().ask(controller, &request).await?.topics.pop().unwrap_or_default())
    }

    /// The controller answers before the other brokers know of a new topic, and before its leaders have taken over.
    pub(crate) async fn await_topic(&self, name: &str) -> Result<Topic> {
        let message = format!("topic {name} was created but does not show yet");
        let unseen = || Error::transient(Code::Unavailable, &message).in_topic(name);
        let topic = self.retry().run(|| async { self.find_topic(name).await?.ok_or_else(unseen) }).await?;
        topic.bounds(&topic.all_partitions(), Position::Latest, Isolation::ReadUncommitted).await?;
        Ok(topic)
    }
}

fn check_created(name: &str, result: &CreatableTopicResult) -> Result<()> {
    if result.error_code == TopicAlreadyExists.code() {
        return Err(Error::refused(Code::TopicExists, format!("topic {name} exists already")).in_topic(name));
    }
    let outcome = Access::topic("Create", name).check(result.error_code);
    outcome.map_err(|error| with_reason(error, result.error_message.as_ref()))
}
