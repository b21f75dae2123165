//! Finding a topic, and the handle that stands for it.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use parking_lot::Mutex;
use uuid::Uuid;

use super::fetch::Fetching;
use super::lane::Lanes;
use super::leaders::Leaders;
use super::produce::Producing;
use super::{Access, Client, Division, broker_error};
use crate::record::Producer;
use crate::{Code, Error, Result, spelling};

const MAX_NAME: usize = 249;

/// A topic as it was when it was opened. If it is deleted and created again, calls on this handle fail.
#[derive(Clone)]
pub struct Topic(pub(super) Arc<Shared>);

impl std::fmt::Debug for Topic {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Topic").field("name", &self.name()).finish_non_exhaustive()
    }
}

pub(super) struct Shared {
    pub client: Client,
    pub name: Arc<str>,
    /// Nil where the cluster has no topic ids.
    pub id: Uuid,
    pub partition_count: i32,
    pub leaders: Leaders,
    pub fetching: Lanes<Fetching>,
    pub producing: Lanes<Producing>,
    pub division: OnceLock<Division>,
    /// For [`Topic::produce`], by partition.
    pub producers: Mutex<BTreeMap<i32, Producer>>,
    allowed_operations: i32,
}

impl Client {
    /// Opens a topic. Asking never creates one: a missing topic is an error with the code `no-topic`.
    pub async fn topic(&self, name: &str) -> Result<Topic> {
        match self.find_topic(name).await? {
            Some(topic) => Ok(topic),
            None => Err(self.no_topic(name).await),
        }
    }

    pub(crate) async fn find_topic(&self, name: &str) -> Result<Option<Topic>> {
        check_topic_name(name)?;
        let found = self.retry().run(|| self.topic_metadata(name)).await?;
        Ok(found.map(|metadata| {
            Topic(Arc::new(Shared {
                client: self.clone(),
                name: name.into(),
                id: metadata.topic_id,
                partition_count: metadata.partitions.len() as i32,
                leaders: Leaders::new(&metadata),
                fetching: Lanes::default(),
                producing: Lanes::default(),
                division: OnceLock::new(),
                producers: Mutex::default(),
                allowed_operations: metadata.topic_authorized_operations,
            }))
        }))
    }

    /// One attempt. `None` if the broker knows no such topic.
    pub(super) async fn topic_metadata(&self, name: &str) -> Result<Option<MetadataResponseTopic>> {
        let mut topics = self.metadata(Some(&[name])).await?.topics;
        match topics.pop() {
            Some(topic) if topic.error_code == ResponseError::UnknownTopicOrPartition.code() => Ok(None),
            Some(topic) if topic.error_code != 0 => {
                Err(broker_error(topic.error_code, Access::topic("Describe", name)))
            }
            Some(topic) if !topic.partitions.is_empty() => Ok(Some(topic)),
            _ => Err(Error::transient(Code::Unavailable, format!("the broker lists no partitions for topic {name}"))),
        }
    }

    /// The refusal for a topic that does not exist, with the nearest name that does.
    pub(crate) async fn no_topic(&self, name: &str) -> Error {
        let error =
            Error::refused(Code::NoTopic, format!("topic {name} does not exist in cluster {}", self.cluster_id()));
        let topics = self.metadata(None).await.map(|metadata| metadata.topics).unwrap_or_default();
        match spelling::nearest(name, topics.iter().filter_map(|topic| Some(topic.name.as_ref()?.as_str()))) {
            Some(nearest) => error.with_hint(format!("did you mean {nearest}?")),
            None => error.with_hint("check the name, and that this is the cluster you meant"),
        }
    }
}

pub fn check_topic_name(name: &str) -> Result<()> {
    let legal = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    if (1..=MAX_NAME).contains(&name.len()) && name.chars().all(legal) && name != "." && name != ".." {
        return Ok(());
    }
    let shown: String = name.chars().take(MAX_NAME + 1).collect();
    Err(Error::invalid(Code::TopicName, format!("{shown:?} cannot be the name of a topic"))
        .with_hint(format!("a name is 1 to {MAX_NAME} letters, digits, dots, underscores and hyphens")))
}

/// The bits of Kafka's `AclOperation`.
const READ: i32 = 1 << 3;
const WRITE: i32 = 1 << 4;

impl Topic {
    /// The topic's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// How many partitions the topic had when it was opened. They are numbered from 0.
    pub fn partition_count(&self) -> i32 {
        self.0.partition_count
    }

    #[doc(hidden)]
    pub fn client(&self) -> &Client {
        &self.0.client
    }

    /// The id that tells it from a later topic of the same name, where the cluster has such ids.
    pub(crate) fn id_text(&self) -> Option<String> {
        (!self.0.id.is_nil()).then(|| self.0.id.to_string())
    }

    #[doc(hidden)]
    pub fn all_partitions(&self) -> Vec<i32> {
        (0..self.partition_count()).collect()
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.name() == other.name() && self.client().cluster_id() == other.client().cluster_id()
    }

    pub(crate) fn check_partition(&self, partition: i32) -> Result<()> {
        let count = self.partition_count();
        if (0..count).contains(&partition) {
            return Ok(());
        }
        let name = self.name();
        Err(Error::refused(Code::NoPartition, format!("topic {name} has no partition {partition}"))
            .with_hint(format!("it has {count}, numbered from 0 to {}", count - 1)))
    }

    /// Whether the broker has said that this principal may not read the topic.
    #[doc(hidden)]
    pub fn denies_reading(&self) -> bool {
        self.denies(READ)
    }

    pub(crate) fn denies_writing(&self) -> bool {
        self.denies(WRITE)
    }

    /// A broker that does not tell leaves the field at `i32::MIN`, or at 0, which cannot be right for a topic
    /// that it has just described.
    fn denies(&self, operation: i32) -> bool {
        self.0.allowed_operations > 0 && self.0.allowed_operations & operation == 0
    }

    /// A partition in a message.
    pub(crate) fn partition_name(&self, partition: i32) -> String {
        format!("{} partition {partition}", self.name())
    }
}
