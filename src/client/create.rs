//! Creating a topic.

use kafka_protocol::ResponseError::TopicAlreadyExists;
use kafka_protocol::messages::CreateTopicsRequest;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};

use super::codes::with_reason;
use super::{Access, Client, Isolation, Position, Topic, TopicSettings, check_topic_name, topic_name};
use crate::{Code, Error, Result};

/// A topic for [`Client::create_topic`].
#[derive(Clone, Debug)]
pub struct NewTopic {
    name: String,
    partitions: i32,
    /// -1 leaves it to the broker.
    replication_factor: i16,
    settings: TopicSettings,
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
        self.retry().run(|| self.ask_to_create(topic)).await?;
        self.await_topic(&topic.name).await
    }

    /// The same, except that it opens a topic which someone else has just created.
    pub(crate) async fn create_or_open_topic(
        &self,
        name: &str,
        partitions: i32,
        settings: &TopicSettings,
    ) -> Result<Topic> {
        match self.create_topic(&NewTopic { settings: settings.clone(), ..NewTopic::new(name, partitions) }).await {
            Err(error) if error.is(Code::TopicExists) => self.await_topic(name).await,
            outcome => outcome,
        }
    }

    async fn ask_to_create(&self, topic: &NewTopic) -> Result<()> {
        let name = &topic.name;
        let configs = topic.settings.0.clone().into_iter();
        let configs = configs
            .map(|(name, value)| CreatableTopicConfig::default().with_name(name.into()).with_value(Some(value.into())));
        let creatable = CreatableTopic::default()
            .with_name(topic_name(name))
            .with_num_partitions(topic.partitions)
            .with_replication_factor(topic.replication_factor)
            .with_configs(configs.collect());
        let request =
            CreateTopicsRequest::default().with_topics(vec![creatable]).with_timeout_ms(self.broker_timeout_ms());
        // With ZooKeeper only the controller creates topics. With KRaft this names a broker that forwards the request.
        let controller = self.metadata(Some(&[])).await?.controller_id.0;
        let result = self.brokers().ask(controller, &request).await?.topics.pop().unwrap_or_default();
        if result.error_code == TopicAlreadyExists.code() {
            return Err(Error::refused(Code::TopicExists, format!("topic {name} exists already")).in_topic(name));
        }
        let outcome = Access::topic("Create", name).check(result.error_code);
        outcome.map_err(|error| with_reason(error, result.error_message.as_ref()))
    }

    /// The controller answers before the other brokers know of a new topic, and before its leaders have taken over.
    async fn await_topic(&self, name: &str) -> Result<Topic> {
        let message = format!("topic {name} was created but does not show yet");
        let unseen = || Error::transient(Code::Unavailable, &message).in_topic(name);
        let topic = self.retry().run(|| async { self.find_topic(name).await?.ok_or_else(unseen) }).await?;
        topic.bounds(&topic.all_partitions(), Position::Latest, Isolation::ReadUncommitted).await?;
        Ok(topic)
    }
}
