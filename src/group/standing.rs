//! Where groups stand, and what their consumers would do on starting.

use std::collections::{BTreeMap, BTreeSet};

use super::logs::{Logs, Marks, if_readable, placed};
use crate::client::{Commits, Member, Membership, Scanner, TopicPartition};
use crate::read::for_partitions;
use crate::{Client, Code, Isolation, Result, Warning, Watermarks, partition_names};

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
    /// `None` while the partition has no leader.
    pub marks: Option<Watermarks>,
    /// The timestamp of the record at which a valid commit resumes.
    pub next_time: Option<i64>,
    /// An index into the group's members.
    pub member: Option<usize>,
}

/// `auto.offset.reset` applies to a commit that is missing or outside the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitStatus {
    Valid,
    Missing,
    BelowStart,
    BeyondEnd,
    /// The log's bounds are not known.
    NoLeader,
}

impl PartitionStanding {
    pub fn status(&self) -> CommitStatus {
        let Some(marks) = self.marks else { return CommitStatus::NoLeader };
        match self.committed {
            None => CommitStatus::Missing,
            Some(offset) if offset < marks.low => CommitStatus::BelowStart,
            Some(offset) if offset > marks.high => CommitStatus::BeyondEnd,
            Some(_) => CommitStatus::Valid,
        }
    }

    pub fn lag(&self) -> Option<i64> {
        Some(self.marks?.high - self.committed?).filter(|lag| *lag >= 0)
    }

    /// How many offsets were deleted that the group had not committed.
    pub fn lost(&self) -> Option<i64> {
        Some((self.marks?.low - self.committed.unwrap_or(0)).max(0))
    }
}

/// Every group. One topic or group that cannot be looked at costs a figure, and not the list.
pub async fn list(client: &Client) -> Result<(Vec<Summary>, Vec<Warning>)> {
    let groups = client.groups().await?;
    let looks = groups.iter().map(|group| async move {
        match tokio::try_join!(group.membership(), group.commits()) {
            Ok((membership, commits)) => Ok((membership, commits, None)),
            Err(error) if error.is(Code::NotAuthorized) => Ok((group.as_listed(), Commits::new(), Some(error))),
            Err(error) => Err(error),
        }
    });
    let looks = for_partitions(looks.collect()).await?;
    let mut failures: Vec<_> = looks.iter().filter_map(|(.., failure)| failure.clone()).collect();

    let places = || looks.iter().flat_map(|(_, commits, _)| commits.keys());
    let logs = Logs::open(client, places().map(|place| place.topic.as_str())).await?;
    let asking = logs.by_topic(places()).into_iter().map(|(topic, partitions)| async move {
        let found = topic.watermarks_where_led(&partitions).await;
        Ok((topic, partitions, found))
    });
    let mut marks = Marks::new();
    let mut leaderless = Vec::new();
    for (topic, partitions, found) in for_partitions(asking.collect()).await? {
        match found {
            Ok(found) => {
                let missing = partitions.into_iter().filter(|partition| !found.contains_key(partition));
                leaderless.extend(missing.map(|partition| (topic.name(), partition)));
                marks.extend(placed(topic, found));
            }
            Err(error) => failures.push(error),
        }
    }

    let summaries = groups.iter().zip(looks).filter_map(|(group, (membership, commits, _))| {
        Some(Summary { group: group.name().into(), membership: membership?, lag: total_lag(&commits, &logs, &marks) })
    });
    let warnings =
        failures.iter().map(|error| Warning::new(Code::CheckSkipped, format!("a lag is not shown: {error}")));
    Ok((summaries.collect(), warnings.chain(no_leader_warning(leaderless)).collect()))
}

fn no_leader_warning<'a>(leaderless: impl IntoIterator<Item = (&'a str, i32)>) -> Option<Warning> {
    let named = partition_names(leaderless);
    (!named.is_empty())
        .then(|| Warning::new(Code::NoLeader, format!("the lag is not known where there is no leader: {named}")))
}

fn total_lag(commits: &Commits, logs: &Logs, marks: &Marks) -> Option<i64> {
    let existing = commits.iter().filter(|(place, _)| logs.has(place));
    let lags = existing.map(|(place, commit)| Some((marks.get(place)?.high - commit.offset).max(0)));
    lags.collect::<Option<Vec<_>>>()?.into_iter().reduce(i64::saturating_add)
}

impl Standing {
    /// Covers the partitions that have a commit or a member, and all those of `topics`. With `whole_topics` it
    /// covers the other partitions of the group's topics too.
    pub async fn read(client: &Client, name: &str, topics: &[String], whole_topics: bool) -> Result<Self> {
        let group = client.group(name)?;
        let (Some(membership), commits) = tokio::try_join!(group.membership(), group.commits())? else {
            return Err(client.no_group(name).await);
        };
        membership.check_takes_commits(name)?;
        let owners = owners(&membership.members);
        let mut places: BTreeSet<_> = commits.keys().chain(owners.keys().copied()).cloned().collect();
        let names: Vec<_> = places.iter().map(|place| &place.topic).chain(topics).map(String::as_str).collect();
        let logs = Logs::open(client, names).await?;
        for topic in topics {
            logs.require(topic).await?;
            places.extend(logs.partitions_of(topic));
        }
        if whole_topics {
            places.extend(logs.topics().flat_map(|topic| logs.partitions_of(topic.name())));
        }
        places.retain(|place| logs.has(place));
        let marks = logs.watermarks_where_led(&places).await?;
        let leaderless = places.iter().filter(|place| !marks.contains_key(place));
        let warnings =
            Vec::from_iter(no_leader_warning(leaderless.map(|place| (place.topic.as_str(), place.partition))));
        let partitions = places.iter().map(|place| PartitionStanding {
            place: place.clone(),
            committed: commits.get(place).map(|commit| commit.offset),
            marks: marks.get(place).copied(),
            next_time: None,
            member: owners.get(place).copied(),
        });
        let partitions = partitions.collect();
        let summary = Summary { group: name.into(), lag: total_lag(&commits, &logs, &marks), membership };
        let mut standing = Self { summary, partitions, warnings, logs };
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
                self.warnings.push(Warning::new(Code::CheckSkipped, message));
                continue;
            }
            let scanner = Scanner::new(topic, Isolation::ReadUncommitted);
            for row in rows.iter_mut().filter(|row| row.status() == CommitStatus::Valid) {
                let Some((committed, marks)) = row.committed.zip(row.marks) else { continue };
                let (scanner, unread) = (scanner.clone(), committed..marks.high);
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
