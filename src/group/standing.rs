//! Where groups stand, and what their consumers would do on starting.

use std::collections::{BTreeMap, BTreeSet};

use super::logs::{Logs, Marks, if_readable, placed};
use crate::client::{Commits, Member, Membership, Scanner, TopicPartition, for_partitions};
use crate::{Client, Isolation, Result, Warning, Watermarks};

/// One group among all.
pub struct Summary {
    pub group: String,
    pub membership: Membership,
    /// `None` if it has no commit, or a log's end is not known.
    pub lag: Option<i64>,
}

/// One group in detail.
pub struct Standing {
    pub summary: Summary,
    pub partitions: Vec<PartitionStanding>,
    pub warnings: Vec<Warning>,
    pub(super) logs: Logs,
}

pub struct PartitionStanding {
    pub place: TopicPartition,
    pub committed: Option<i64>,
    pub marks: Watermarks,
    /// The timestamp of the record at which a valid commit resumes.
    pub next_time: Option<i64>,
    /// An index into the group's members.
    pub member: Option<usize>,
}

/// `auto.offset.reset` applies to all but the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitStatus {
    Valid,
    Missing,
    BelowStart,
    BeyondEnd,
}

impl PartitionStanding {
    pub fn status(&self) -> CommitStatus {
        match self.committed {
            None => CommitStatus::Missing,
            Some(offset) if offset < self.marks.low => CommitStatus::BelowStart,
            Some(offset) if offset > self.marks.high => CommitStatus::BeyondEnd,
            Some(_) => CommitStatus::Valid,
        }
    }

    pub fn lag(&self) -> Option<i64> {
        self.committed.map(|offset| self.marks.high - offset).filter(|lag| *lag >= 0)
    }

    /// How many offsets were deleted that the group had not committed.
    pub fn lost(&self) -> i64 {
        (self.marks.low - self.committed.unwrap_or(0)).max(0)
    }
}

/// Every group. One topic or group that cannot be looked at costs a figure, and not the list.
pub async fn list(client: &Client) -> Result<(Vec<Summary>, Vec<Warning>)> {
    let groups = client.groups().await?;
    let looks = groups.iter().map(|group| async move {
        match tokio::try_join!(group.membership(), group.commits()) {
            Ok((membership, commits)) => Ok((membership, commits, None)),
            Err(error) if error.code() == "not-authorized" => Ok((group.as_listed(), Commits::new(), Some(error))),
            Err(error) => Err(error),
        }
    });
    let looks = for_partitions(looks.collect()).await?;
    let mut failures: Vec<_> = looks.iter().filter_map(|(.., failure)| failure.clone()).collect();

    let places = || looks.iter().flat_map(|(_, commits, _)| commits.keys());
    let logs = Logs::open(client, places().map(|place| place.topic.as_str())).await?;
    let asking = logs.by_topic(places()).into_iter().map(|(topic, partitions)| async move {
        Ok(topic.watermarks_of(&partitions).await.map(|found| placed(topic, found)))
    });
    let mut marks = Marks::new();
    for answer in for_partitions(asking.collect()).await? {
        marks.extend(answer.map_err(|error| failures.push(error)).unwrap_or_default());
    }

    let summaries = groups.iter().zip(looks).filter_map(|(group, (membership, commits, _))| {
        Some(Summary { group: group.name().into(), membership: membership?, lag: total_lag(&commits, &logs, &marks) })
    });
    let warnings = failures.iter().map(|error| Warning::new("check-skipped", format!("a lag is not shown: {error}")));
    Ok((summaries.collect(), warnings.collect()))
}

fn total_lag(commits: &Commits, logs: &Logs, marks: &Marks) -> Option<i64> {
    let existing = commits.iter().filter(|(place, _)| logs.has(place));
    let lags = existing.map(|(place, commit)| Some((marks.get(place)?.high - commit.offset).max(0)));
    lags.collect::<Option<Vec<_>>>()?.into_iter().reduce(i64::saturating_add)
}

impl Standing {
    /// Covers the partitions that have a commit or a member, and all those of `topics`.
    pub async fn read(client: &Client, name: &str, topics: &[String]) -> Result<Self> {
        let group = client.group(name)?;
        let (Some(membership), commits) = tokio::try_join!(group.membership(), group.commits())? else {
            return Err(client.no_group(name).await);
        };
        let owners = owners(&membership.members);
        let mut places: BTreeSet<_> = commits.keys().chain(owners.keys().copied()).cloned().collect();
        let names: Vec<_> = places.iter().map(|place| &place.topic).chain(topics).map(String::as_str).collect();
        let logs = Logs::open(client, names).await?;
        for topic in topics {
            logs.require(topic).await?;
            places.extend(logs.partitions_of(topic));
        }
        let marks = logs.watermarks(&places).await?;
        let partitions = marks.iter().map(|(place, &marks)| PartitionStanding {
            place: place.clone(),
            committed: commits.get(place).map(|commit| commit.offset),
            marks,
            next_time: None,
            member: owners.get(place).copied(),
        });
        let partitions = partitions.collect();
        let summary = Summary { group: name.into(), lag: total_lag(&commits, &logs, &marks), membership };
        let mut standing = Self { summary, partitions, warnings: Vec::new(), logs };
        standing.read_next_times().await?;
        Ok(standing)
    }

    /// The other partitions of its topics, which have neither a commit nor a member.
    pub fn unshown(&self) -> Vec<TopicPartition> {
        let all = self.logs.topics().flat_map(|topic| self.logs.partitions_of(topic.name()));
        all.filter(|place| self.partitions.binary_search_by(|row| row.place.cmp(place)).is_err()).collect()
    }

    async fn read_next_times(&mut self) -> Result<()> {
        let mut reading = Vec::new();
        for rows in self.partitions.chunk_by_mut(|one, other| one.place.topic == other.place.topic) {
            let topic = self.logs.require(&rows[0].place.topic).await?;
            if topic.denies_reading() {
                let message = format!("times are not shown: this principal may not read topic {}", topic.name());
                self.warnings.push(Warning::new("check-skipped", message));
                continue;
            }
            let scanner = Scanner::new(topic, Isolation::ReadUncommitted);
            for row in rows.iter_mut().filter(|row| row.status() == CommitStatus::Valid) {
                let (scanner, unread) = (scanner.clone(), row.committed.unwrap_or_default()..row.marks.high);
                reading.push(async move {
                    row.next_time = if_readable(scanner.first_time(row.place.partition, unread).await)?;
                    Ok(())
                });
            }
        }
        for_partitions(reading).await.map(drop)
    }
}

fn owners(members: &[Member]) -> BTreeMap<&TopicPartition, usize> {
    let numbered = members.iter().enumerate();
    numbered.flat_map(|(index, member)| member.assigned.iter().map(move |place| (place, index))).collect()
}
