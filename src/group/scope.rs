//! Which groups a reset is for, and which partitions of each.

use std::collections::{BTreeMap, BTreeSet};

use super::logs::Logs;
use crate::client::{Commits, Group, Membership, TopicPartition};
use crate::read::for_partitions;
use crate::{Client, Code, Error, Result, Warning, partition_names};

#[derive(Clone, Debug)]
pub enum Groups {
    Named(BTreeSet<String>),
    /// Every group, each on those topics only that it already reads.
    All,
}

/// A group as it was found.
pub struct Found {
    pub group: Group,
    pub membership: Option<Membership>,
    pub commits: Commits,
}

impl Groups {
    pub(super) async fn find(&self, client: &Client) -> Result<Vec<Found>> {
        let groups = match self {
            Self::Named(names) => names.iter().map(|name| client.group(name)).collect::<Result<_>>()?,
            Self::All => client.groups().await?,
        };
        let found = for_partitions(groups.into_iter().map(Found::read).collect()).await?;
        // Among all groups, a share group drops out by having no commit.
        if let Self::Named(_) = self {
            for Found { group, membership, .. } in &found {
                membership.iter().try_for_each(|membership| membership.check_takes_commits(group.name()))?;
            }
        }
        Ok(found)
    }
}

impl Found {
    async fn read(group: Group) -> Result<Self> {
        let membership = group.membership().await?;
        // A live group is refused whatever its commits, and a busy one may never be between transactions.
        let commits = match &membership {
            Some(membership) if membership.is_live() => group.commits().await?,
            _ => group.stable_commits(None).await?,
        };
        Ok(Self { group, membership, commits })
    }

    pub fn exists(&self) -> bool {
        self.membership.is_some() || !self.commits.is_empty()
    }

    pub fn live(&self) -> Option<&Membership> {
        self.membership.as_ref().filter(|membership| membership.is_live())
    }

    /// The topics on which it has commits, or which its members read.
    pub fn topics(&self) -> BTreeSet<&str> {
        let members = self.membership.iter().flat_map(|membership| &membership.members);
        let read =
            members.flat_map(|member| member.assigned.iter().map(|place| &place.topic).chain(&member.subscribed));
        self.commits.keys().map(|place| &place.topic).chain(read).map(String::as_str).collect()
    }
}

/// The topics and partitions that the caller named.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// `None` is the whole topic.
    topics: BTreeMap<String, Option<BTreeSet<i32>>>,
    /// Without `topics`: these partitions of the group's only topic.
    pub partitions: Option<BTreeSet<i32>>,
    /// Without `topics`: only partitions that have a commit, where the default is the whole of their topics.
    pub committed_only: bool,
}

impl Scope {
    pub fn add(&mut self, topic: &str, partitions: Option<BTreeSet<i32>>) {
        let chosen = self.topics.entry(topic.into()).or_insert(Some(BTreeSet::new()));
        *chosen = chosen.take().zip(partitions).map(|(before, more)| &before | &more);
    }

    pub(super) fn named_topics(&self) -> impl Iterator<Item = &str> {
        self.topics.keys().map(String::as_str)
    }

    pub(super) fn admits(&self, place: &TopicPartition) -> bool {
        let partitions = if self.topics.is_empty() { Some(&self.partitions) } else { self.topics.get(&place.topic) };
        partitions.is_some_and(|chosen| chosen.as_ref().is_none_or(|chosen| chosen.contains(&place.partition)))
    }

    /// Fails if something that was named does not exist.
    pub(super) async fn check(&self, logs: &Logs) -> Result<()> {
        for (name, partitions) in &self.topics {
            let topic = logs.require(name).await?;
            partitions.iter().flatten().try_for_each(|&partition| topic.check_partition(partition))?;
        }
        Ok(())
    }

    /// The partitions in scope, where `commits` stand in for topics that were not named.
    pub(super) fn choose(&self, commits: &Commits, logs: &Logs) -> Result<BTreeSet<TopicPartition>> {
        let mut topics: BTreeSet<_> = self.named_topics().collect();
        if topics.is_empty() {
            topics = commits.keys().filter(|place| logs.has(place)).map(|place| place.topic.as_str()).collect();
            match &self.partitions {
                Some(_) if topics.len() > 1 => {
                    let topics = Vec::from_iter(topics).join(", ");
                    return Err(Error::invalid(
                        Code::Usage,
                        format!("--partition could mean any of the topics {topics}"),
                    )
                    .with_hint("name one with --topic"));
                }
                Some(partitions) => {
                    for topic in topics.iter().filter_map(|name| logs.find(name)) {
                        partitions.iter().try_for_each(|&partition| topic.check_partition(partition))?;
                    }
                }
                None if self.committed_only => {
                    return Ok(commits.keys().filter(|place| logs.has(place)).cloned().collect());
                }
                None => {}
            }
        }
        Ok(topics.into_iter().flat_map(|topic| logs.partitions_of(topic)).filter(|place| self.admits(place)).collect())
    }

    /// Says which partitions of the chosen topics were not chosen, although nothing that was named rules them out.
    pub(super) fn left_out(&self, chosen: &BTreeSet<TopicPartition>, logs: &Logs, reason: &str) -> Option<Warning> {
        let topics: BTreeSet<_> = chosen.iter().map(|place| place.topic.as_str()).chain(self.named_topics()).collect();
        let all: Vec<_> = topics.into_iter().flat_map(|topic| logs.partitions_of(topic)).collect();
        let left = all.iter().filter(|place| self.admits(place) && !chosen.contains(place));
        let named = partition_names(left.map(|place| (place.topic.as_str(), place.partition)));
        (!named.is_empty()).then(|| Warning::new(Code::LeftOut, format!("left out, since {reason}: {named}")))
    }
}
