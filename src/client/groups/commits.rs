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

use super::Group;
use crate::client::codes::broker_error;
use crate::client::{Access, topic_name};
use crate::{Code, Error, Result};

/// One partition of one topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct TopicPartition {
    /// The topic's name.
    pub topic: String,
    /// The partition's number, from 0.
    pub partition: i32,
}

impl TopicPartition {
    /// This partition of this topic.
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

    async fn fetch_commits(&self, partitions: Option<&[TopicPartition]>, must_be_stable: bool) -> Result<Commits> {
        let topics = partitions.map(|partitions| {
            by_topic(partitions.iter().map(|at| (at, at.partition)))
                .map(|(name, indexes)| {
                    OffsetFetchRequestTopic::default().with_name(name).with_partition_indexes(indexes)
                })
                .collect()
        });
        let request = OffsetFetchRequest::default()
            .with_group_id(self.id())
            .with_topics(topics)
            .with_require_stable(must_be_stable);
        self.ask(&request, |response| {
            if response.error_code != GroupIdNotFound.code() {
                self.access("Describe").check(response.error_code)?;
            }
            let mut commits = Commits::new();
            for topic in &response.topics {
                for answer in &topic.partitions {
                    if answer.error_code != UnknownTopicOrPartition.code() {
                        Access::topic("Describe", &topic.name).check(answer.error_code)?;
                    }
                    if answer.committed_offset >= 0 {
                        let metadata = answer.metadata.as_deref().unwrap_or_default().into();
                        let at = TopicPartition::new(&topic.name, answer.partition_index);
                        commits.insert(at, Commit { offset: answer.committed_offset, metadata });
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
        let partitions = commits.iter().map(|(at, commit)| {
            // No leader epoch is committed. Consumers would adopt it, and take a wrong one for a truncated log.
            let partition = OffsetCommitRequestPartition::default()
                .with_partition_index(at.partition)
                .with_committed_offset(commit.offset)
                .with_committed_leader_epoch(-1)
                .with_committed_metadata(Some(StrBytes::from_string(commit.metadata.clone())));
            (at, partition)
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
            |at: &TopicPartition| OffsetDeleteRequestPartition::default().with_partition_index(at.partition);
        let topics = by_topic(partitions.iter().map(|at| (at, partition(at))))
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
            code => self.rejections(partitions.iter().map(|at| (at.clone(), code)), "Delete"),
        })
        .await
    }

    /// Turns each partition's error code into a rejection. A transient one fails the whole write, to be repeated.
    fn rejections(
        &self,
        codes: impl Iterator<Item = (TopicPartition, i16)>,
        operation: &'static str,
    ) -> Result<Rejections> {
        let mut rejections = Rejections::new();
        for (at, code) in codes {
            let error = match ResponseError::try_from_code(code) {
                None => continue,
                Some(
                    UnknownMemberId | IllegalGeneration | RebalanceInProgress | NonEmptyGroup | GroupSubscribedToTopic,
                ) => Error::refused(Code::LiveGroup, format!("a consumer has just joined group {}", self.name))
                    .with_hint("stop the group's consumers, and whatever restarts them"),
                Some(TopicAuthorizationFailed) => Access::topic("Read", &at.topic).denied(),
                Some(UnknownTopicOrPartition) => Error::failed(Code::NoPartition, "the partition no longer exists"),
                Some(_) => broker_error(code, self.access(operation)),
            };
            if error.is_transient() {
                return Err(error);
            }
            let error = error.in_partition(&at.topic, at.partition);
            rejections.insert(at, error);
        }
        Ok(rejections)
    }
}

fn by_topic<'a, T>(items: impl Iterator<Item = (&'a TopicPartition, T)>) -> impl Iterator<Item = (TopicName, Vec<T>)> {
    let mut topics = BTreeMap::<&str, Vec<T>>::new();
    items.for_each(|(at, item)| topics.entry(&at.topic).or_default().push(item));
    topics.into_iter().map(|(name, items)| (topic_name(name), items))
}
