//! Reading, writing and deleting a group's committed offsets.

use std::collections::BTreeMap;
use std::fmt;

use kafka_protocol::ResponseError::{
    self, GroupIdNotFound, GroupSubscribedToTopic, IllegalGeneration, NonEmptyGroup, RebalanceInProgress,
    TopicAuthorizationFailed, UnknownMemberId, UnknownTopicOrPartition,
};
use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::offset_delete_request::{OffsetDeleteRequestPartition, OffsetDeleteRequestTopic};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::{OffsetCommitRequest, OffsetDeleteRequest, OffsetFetchRequest, TopicName};
use kafka_protocol::protocol::StrBytes;

use super::{Group, check};
use crate::client::{Access, broker_error, topic_name};
use crate::{Code, Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TopicPartition {
    pub topic: String,
    pub partition: i32,
}

impl TopicPartition {
    pub fn new(topic: &str, partition: i32) -> Self {
        Self { topic: topic.into(), partition }
    }
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} partition {}", self.topic, self.partition)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    /// The next offset to read.
    pub offset: i64,
    /// The consumer's own note, which every commit replaces.
    pub metadata: String,
}

pub type Commits = BTreeMap<TopicPartition, Commit>;

/// The partitions for which the coordinator turned a write down. It wrote the others.
pub type Rejections = BTreeMap<TopicPartition, Error>;

impl Group {
    /// All the commits on topics that this principal may see, as they stand.
    pub async fn commits(&self) -> Result<Commits> {
        self.fetch_commits(None, false).await
    }

    /// The commits of `partitions`, or all, once no transaction is about to change them.
    pub async fn stable_commits(&self, partitions: Option<&[TopicPartition]>) -> Result<Commits> {
        self.fetch_commits(partitions, true).await
    }

    async fn fetch_commits(&self, partitions: Option<&[TopicPartition]>, stable: bool) -> Result<Commits> {
        let topics = partitions.map(|partitions| {
            by_topic(partitions.iter().map(|place| (place, place.partition)))
                .map(|(name, indexes)| {
                    OffsetFetchRequestTopic::default().with_name(name).with_partition_indexes(indexes)
                })
                .collect()
        });
        let request =
            OffsetFetchRequest::default().with_group_id(self.id()).with_topics(topics).with_require_stable(stable);
        self.ask(&request, |response| {
            if response.error_code != GroupIdNotFound.code() {
                check(response.error_code, self.access("Describe"))?;
            }
            let mut commits = Commits::new();
            for topic in &response.topics {
                for found in &topic.partitions {
                    if found.error_code != UnknownTopicOrPartition.code() {
                        check(found.error_code, Access::topic("Describe", &topic.name))?;
                    }
                    if found.committed_offset >= 0 {
                        let metadata = found.metadata.as_deref().unwrap_or_default().into();
                        let place = TopicPartition::new(&topic.name, found.partition_index);
                        commits.insert(place, Commit { offset: found.committed_offset, metadata });
                    }
                }
            }
            Ok(commits)
        })
        .await
    }

    /// Commits from outside the group, which Kafka accepts only while it has no members.
    ///
    /// After an error, as opposed to a rejection, nobody knows what was written.
    pub async fn commit(&self, commits: &Commits) -> Result<Rejections> {
        let partitions = commits.iter().map(|(place, commit)| {
            // Consumers adopt a committed epoch, and a wrong one looks to them like a truncated log.
            let partition = OffsetCommitRequestPartition::default()
                .with_partition_index(place.partition)
                .with_committed_offset(commit.offset)
                .with_committed_leader_epoch(-1)
                .with_committed_metadata(Some(StrBytes::from_string(commit.metadata.clone())));
            (place, partition)
        });
        let topics = by_topic(partitions)
            .map(|(name, partitions)| OffsetCommitRequestTopic::default().with_name(name).with_partitions(partitions));
        let request = OffsetCommitRequest::default()
            .with_group_id(self.id())
            .with_generation_id_or_member_epoch(-1)
            .with_topics(topics.collect());
        self.ask(&request, |response| {
            let codes = response.topics.iter().flat_map(|topic| {
                let answers = topic.partitions.iter();
                answers.map(|answer| (TopicPartition::new(&topic.name, answer.partition_index), answer.error_code))
            });
            self.rejections(codes, "Read")
        })
        .await
    }

    /// Removes the commits of `partitions`. Errors are as for [`Self::commit`].
    pub async fn delete_commits(&self, partitions: &[TopicPartition]) -> Result<Rejections> {
        let partition =
            |place: &TopicPartition| OffsetDeleteRequestPartition::default().with_partition_index(place.partition);
        let topics = by_topic(partitions.iter().map(|place| (place, partition(place))))
            .map(|(name, partitions)| OffsetDeleteRequestTopic::default().with_name(name).with_partitions(partitions));
        let request = OffsetDeleteRequest::default().with_group_id(self.id()).with_topics(topics.collect());
        self.ask(&request, |response| match response.error_code {
            0 => {
                let codes = response.topics.iter().flat_map(|topic| {
                    let answers = topic.partitions.iter();
                    answers.map(|answer| (TopicPartition::new(&topic.name, answer.partition_index), answer.error_code))
                });
                self.rejections(codes, "Delete")
            }
            code if code == GroupIdNotFound.code() => Ok(Rejections::new()),
            code => self.rejections(partitions.iter().map(|place| (place.clone(), code)), "Delete"),
        })
        .await
    }

    /// Fails if the whole write is worth sending again, which does no harm.
    fn rejections(
        &self,
        codes: impl Iterator<Item = (TopicPartition, i16)>,
        operation: &'static str,
    ) -> Result<Rejections> {
        let mut rejections = Rejections::new();
        for (place, code) in codes {
            let error = match ResponseError::try_from_code(code) {
                None => continue,
                Some(
                    UnknownMemberId | IllegalGeneration | RebalanceInProgress | NonEmptyGroup | GroupSubscribedToTopic,
                ) => Error::refused(Code::LiveGroup, format!("a consumer has just joined group {}", self.name))
                    .with_hint("stop the group's consumers, and whatever restarts them"),
                Some(TopicAuthorizationFailed) => Access::topic("Read", &place.topic).denied(),
                Some(UnknownTopicOrPartition) => Error::failed(Code::NoPartition, "the partition no longer exists"),
                Some(_) => broker_error(code, self.access(operation)),
            };
            if error.is_transient() {
                return Err(error);
            }
            rejections.insert(place, error);
        }
        Ok(rejections)
    }
}

fn by_topic<'a, T>(items: impl Iterator<Item = (&'a TopicPartition, T)>) -> impl Iterator<Item = (TopicName, Vec<T>)> {
    let mut topics = BTreeMap::<&str, Vec<T>>::new();
    items.for_each(|(place, item)| topics.entry(&place.topic).or_default().push(item));
    topics.into_iter().map(|(name, items)| (topic_name(name), items))
}
