//! Which groups a reset is for, and which partitions of each.

use std::collections::{BTreeMap, BTreeSet};

use super::topics::OpenTopics;
use super::{Membership, PartitionSet, TopicPartition};
use crate::client::{Commits, Group};
use crate::error::text;
use crate::read::for_partitions;
use crate::{Client, Code, Error, Remedy, Result};

#[derive(Clone, Debug)]
pub enum GroupScope {
    Named(BTreeSet<String>),
    All,
}

impl GroupScope {
    pub async fn read(&self, client: &Client) -> Result<Vec<GroupSnapshot>> {
        let groups = match self {
            Self::Named(names) => names.iter().map(|name| client.group(name)).collect::<Result<_>>()?,
            Self::All => client.groups().await?,
        };
        let snapshots = for_partitions(groups.into_iter().map(GroupSnapshot::read).collect()).await?;
        // Among all groups, a share group drops out by having no commit.
        if let Self::Named(_) = self {
            for GroupSnapshot { group, membership, .. } in &snapshots {
                membership.as_ref().map_or(Ok(()), |membership| membership.check_takes_commits(group.name()))?;
            }
        }
        Ok(snapshots)
    }
}

/// A group's members and commits at one moment.
pub struct GroupSnapshot {
    pub group: Group,
    /// `None` if the coordinator knows no such group.
    pub membership: Option<Membership>,
    pub commits: Commits,
}

impl GroupSnapshot {
    async fn read(group: Group) -> Result<Self> {
        let membership = group.membership().await?;
        // A live group is refused whatever its commits, and a busy one may never be between transactions.
        let is_live = membership.as_ref().is_some_and(Membership::is_live);
        let commits = if is_live { group.commits().await? } else { group.stable_commits(None).await? };
        Ok(Self { group, membership, commits })
    }

    pub fn exists(&self) -> bool {
        self.membership.is_some() || !self.commits.is_empty()
    }

    pub fn is_live(&self) -> bool {
        self.membership.as_ref().is_some_and(Membership::is_live)
    }

    /// The topics on which it has commits, or which its members read.
    pub fn topics(&self) -> BTreeSet<&str> {
        let mut topics: BTreeSet<_> = self.commits.keys().map(|partition| partition.topic.as_str()).collect();
        for member in self.membership.iter().flat_map(|membership| &membership.members) {
            topics.extend(member.assigned.iter().map(|partition| partition.topic.as_str()));
            topics.extend(member.subscribed.iter().map(String::as_str));
        }
        topics
    }
}

/// The topics and partitions that the caller named. For numbers of partitions, `None` means all.
#[derive(Clone, Debug, Default)]
pub struct PartitionScope {
    pub topics: BTreeMap<String, Option<BTreeSet<i32>>>,
    /// Counts only without `topics`.
    pub numbers: Option<BTreeSet<i32>>,
    /// Counts only without `topics` and `numbers`.
    pub committed_only: bool,
}

impl PartitionScope {
    /// Whether nothing that was named rules the partition out.
    pub fn admits(&self, partition: &TopicPartition) -> bool {
        let numbers = match self.topics.get(&partition.topic) {
            Some(numbers) => numbers,
            None if self.topics.is_empty() => &self.numbers,
            None => return false,
        };
        numbers.as_ref().is_none_or(|numbers| numbers.contains(&partition.partition))
    }

    pub async fn check_exists(&self, topics: &OpenTopics) -> Result<()> {
        for (name, numbers) in &self.topics {
            let topic = topics.require(name).await?;
            numbers.iter().flatten().try_for_each(|&number| topic.check_partition(number))?;
        }
        Ok(())
    }

    /// The partitions in scope. If no topic was named, `commits` tell the topics.
    pub fn select(&self, commits: &Commits, topics: &OpenTopics) -> Result<BTreeSet<TopicPartition>> {
        if !self.topics.is_empty() {
            return Ok(self.admitted_in(self.topics.keys().collect(), topics));
        }
        let committed = commits.keys().filter(|partition| topics.has(partition));
        if self.committed_only && self.numbers.is_none() {
            return Ok(committed.cloned().collect());
        }
        let names: BTreeSet<_> = committed.map(|partition| &partition.topic).collect();
        if self.numbers.is_some() && names.len() > 1 {
            let names = Vec::from_iter(names.into_iter().cloned()).join(", ");
            let message = text![Remedy::ResetPartitions, format!(" could mean any of the topics {names}")];
            return Err(Error::invalid(Code::Usage, message).with_hint(text!["name one with ", Remedy::ResetTopic]));
        }
        for &name in &names {
            self.numbers.iter().flatten().try_for_each(|&number| topics.by_name[name].check_partition(number))?;
        }
        Ok(self.admitted_in(names, topics))
    }

    /// The partitions of the named and the selected topics that were not selected, although they are admitted.
    pub fn left_out(&self, selected: &BTreeSet<TopicPartition>, topics: &OpenTopics) -> PartitionSet {
        let names = selected.iter().map(|partition| &partition.topic).chain(self.topics.keys()).collect();
        self.admitted_in(names, topics).difference(selected).collect()
    }

    fn admitted_in(&self, names: BTreeSet<&String>, topics: &OpenTopics) -> BTreeSet<TopicPartition> {
        let partitions = names.into_iter().flat_map(|name| topics.partitions_of(name));
        partitions.filter(|partition| self.admits(partition)).collect()
    }
}
