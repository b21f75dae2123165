//! One group in detail: its commit on each partition, and where its consumers would start.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::list::KnownLogs;
use super::topics::{OpenTopics, if_readable};
use super::{GroupOverview, Member, PartitionSet, TopicPartition};
use crate::client::{Membership, Scanner};
use crate::read::for_partitions;
use crate::{Client, Code, Isolation, Result, Warning, Watermarks};

/// The answer of [`Client::describe_group`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GroupDescription {
    /// Its name, state, members and total lag.
    pub overview: GroupOverview,
    /// In order of topic and partition.
    pub partitions: Vec<GroupPartition>,
    /// The other partitions of the same topics, which have neither a commit nor a member.
    pub left_out: PartitionSet,
    /// Why a figure is missing.
    pub warnings: Vec<Warning>,
    pub(super) topics: OpenTopics,
}

/// How far a group has got in one partition.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GroupPartition {
    /// The topic and the partition.
    pub id: TopicPartition,
    /// The committed offset, which is the next that the group will read.
    pub committed: Option<i64>,
    /// `None` while the partition has no leader.
    pub watermarks: Option<Watermarks>,
    /// The timestamp of the record at which a valid commit resumes, in epoch milliseconds.
    pub next_timestamp: Option<i64>,
    /// The member that holds the partition.
    pub member: Option<Arc<Member>>,
}

/// Whether a consumer can resume from a commit. Where it cannot, `auto.offset.reset` decides where it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CommitStatus {
    /// The commit lies within the log.
    Valid,
    /// There is no commit.
    Missing,
    /// Retention has deleted the committed offset.
    BeforeStart,
    /// The commit lies past the log end.
    PastEnd,
    /// The log's bounds are not known.
    NoLeader,
}

impl CommitStatus {
    /// Its stable name, such as `no-commit`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Valid => "valid",
            Self::Missing => "no-commit",
            Self::BeforeStart => "before-start",
            Self::PastEnd => "past-end",
            Self::NoLeader => "no-leader",
        }
    }
}

impl GroupPartition {
    /// Whether a consumer can resume from the commit.
    pub fn status(&self) -> CommitStatus {
        let Some(watermarks) = self.watermarks else { return CommitStatus::NoLeader };
        match self.committed {
            None => CommitStatus::Missing,
            Some(offset) if offset < watermarks.low => CommitStatus::BeforeStart,
            Some(offset) if offset > watermarks.high => CommitStatus::PastEnd,
            Some(_) => CommitStatus::Valid,
        }
    }

    /// How many offsets lie between the commit and the log end. `None` without either, or for a commit past the end.
    pub fn lag(&self) -> Option<i64> {
        Some(self.watermarks?.high - self.committed?).filter(|lag| *lag >= 0)
    }

    /// How many offsets retention has deleted that the group had not committed. `None` without a leader.
    pub fn lost(&self) -> Option<i64> {
        Some((self.watermarks?.low - self.committed.unwrap_or(0)).max(0))
    }
}

impl Client {
    /// A group's state and members, and its commit and lag on each partition that has a commit or a member.
    ///
    /// It refuses a group that does not exist (`no-group`) and a share group (`share-group`). [`Describe`] covers more
    /// partitions.
    pub async fn describe_group(&self, group: &str) -> Result<GroupDescription> {
        Describe::new(group).run(self).await
    }
}

/// [`Client::describe_group`], also for partitions that have neither a commit nor a member.
#[derive(Clone, Debug)]
#[must_use]
pub struct Describe {
    group: String,
    topics: Vec<String>,
    whole_topics: bool,
}

impl Describe {
    /// Describes `group`.
    pub fn new(group: &str) -> Self {
        Self { group: group.into(), topics: Vec::new(), whole_topics: false }
    }

    /// Adds every partition of a topic, which must exist.
    pub fn topic(mut self, topic: &str) -> Self {
        self.topics.push(topic.into());
        self
    }

    /// Adds every partition of the topics on which the group has a commit or a member.
    pub fn whole_topics(mut self) -> Self {
        self.whole_topics = true;
        self
    }

    /// Asks the cluster.
    pub async fn run(&self, client: &Client) -> Result<GroupDescription> {
        let group = client.group(&self.group)?;
        let (membership, commits) = tokio::try_join!(group.membership(), group.commits())?;
        let membership = membership.or_else(|| (!commits.is_empty()).then(Membership::without_members));
        let Some(membership) = membership else { return Err(client.no_group(&self.group).await) };
        membership.check_takes_commits(&self.group)?;
        let holders = holders(&membership.members);

        let mut names: BTreeSet<_> = commits.keys().chain(holders.keys()).map(|partition| &*partition.topic).collect();
        names.extend(self.topics.iter().map(String::as_str));
        let topics = OpenTopics::open(client, names).await?;
        for name in &self.topics {
            topics.require(name).await?;
        }
        let (shown, left_out): (Vec<_>, Vec<_>) = topics.all_partitions().partition(|partition| {
            let is_asked_for = self.whole_topics || self.topics.contains(&partition.topic);
            is_asked_for || commits.contains_key(partition) || holders.contains_key(partition)
        });
        let logs = KnownLogs::read(&topics, &shown.iter().collect()).await?;
        if let Some(failure) = logs.failures.first() {
            return Err(failure.clone());
        }

        let partitions = shown.into_iter().map(|id| GroupPartition {
            committed: commits.get(&id).map(|commit| commit.offset),
            watermarks: logs.watermarks.get(&id).copied(),
            next_timestamp: None,
            member: holders.get(&id).cloned(),
            id,
        });
        let mut description = GroupDescription {
            overview: GroupOverview { name: self.group.clone(), membership, lag: logs.total_lag(&commits, &topics) },
            partitions: partitions.collect(),
            left_out: left_out.into_iter().collect(),
            warnings: logs.no_leader_warning().into_iter().collect(),
            topics,
        };
        description.read_next_timestamps().await?;
        Ok(description)
    }
}

impl GroupDescription {
    async fn read_next_timestamps(&mut self) -> Result<()> {
        let mut reads = Vec::new();
        for partitions in self.partitions.chunk_by_mut(|one, other| one.id.topic == other.id.topic) {
            let topic = &self.topics.by_name[&partitions[0].id.topic];
            if topic.denies_reading() {
                let message = format!("times are not shown: this principal may not read topic {}", topic.name());
                self.warnings.push(Warning::new(Code::CheckSkipped, message));
                continue;
            }
            let scanner = Scanner::new(topic, Isolation::ReadUncommitted);
            for partition in partitions.iter_mut().filter(|partition| partition.status() == CommitStatus::Valid) {
                let Some((committed, watermarks)) = partition.committed.zip(partition.watermarks) else { continue };
                let scanner = scanner.clone();
                reads.push(async move {
                    let timestamp = scanner.first_time(partition.id.partition, committed..watermarks.high).await;
                    partition.next_timestamp = if_readable(timestamp)?.flatten();
                    Ok(())
                });
            }
        }
        for_partitions(reads).await.map(drop)
    }
}

fn holders(members: &[Member]) -> BTreeMap<TopicPartition, Arc<Member>> {
    let mut holders = BTreeMap::new();
    for member in members.iter().cloned().map(Arc::new) {
        holders.extend(member.assigned.iter().map(|partition| (partition.clone(), member.clone())));
    }
    holders
}
