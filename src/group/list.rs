//! Every group, and its total lag.

use super::scope::GroupSnapshot;
use super::topics::{OpenTopics, WatermarkMap, with_topic};
use super::{Membership, PartitionSet, TopicPartition};
use crate::client::{Commits, Group};
use crate::read::for_partitions;
use crate::{Client, Code, Error, Result, Warning};

/// The answer of [`Client::list_groups`] and [`Client::list_groups_reading`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GroupList {
    /// In order of name.
    pub groups: Vec<GroupOverview>,
    /// Why a lag or a group is missing.
    pub warnings: Vec<Warning>,
}

/// One consumer group in brief.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GroupOverview {
    /// The group's id.
    pub name: String,
    /// Its state, its type and its members.
    pub membership: Membership,
    /// How many offsets lie between its commits and the log ends. `None` if it has no commit, or an end is not known.
    pub lag: Option<i64>,
}

impl Client {
    /// Every group on every broker. Where a group or a topic cannot be looked at, only the lag is missing.
    pub async fn list_groups(&self) -> Result<GroupList> {
        let (snapshots, denials) = read_all(self).await?;
        let warnings = denials.iter().map(lag_not_shown).collect();
        with_lags(self, snapshots, warnings).await
    }

    /// The groups that have a commit on `topic` or a member that reads it, each with its lag on that topic alone.
    ///
    /// It refuses a topic that does not exist (`no-topic`). It warns of each group that it may not describe.
    pub async fn list_groups_reading(&self, topic: &str) -> Result<GroupList> {
        self.topic(topic).await?;
        let (mut snapshots, denials) = read_all(self).await?;
        snapshots.retain(|snapshot| snapshot.topics().contains(topic));
        for snapshot in &mut snapshots {
            snapshot.commits.retain(|partition, _| partition.topic == topic);
        }
        let left_out =
            |denial| Warning::new(Code::CheckSkipped, format!("a group that may read {topic} is left out: {denial}"));
        let warnings = denials.iter().map(left_out).collect();
        with_lags(self, snapshots, warnings).await
    }
}

/// Every group, and the broker's denial for each that may not be described.
async fn read_all(client: &Client) -> Result<(Vec<GroupSnapshot>, Vec<Error>)> {
    let reads = client.groups().await?.into_iter().map(read_listed).collect();
    let (snapshots, denials): (Vec<_>, Vec<_>) = for_partitions(reads).await?.into_iter().unzip();
    Ok((snapshots, denials.into_iter().flatten().collect()))
}

async fn with_lags(client: &Client, snapshots: Vec<GroupSnapshot>, mut warnings: Vec<Warning>) -> Result<GroupList> {
    let committed: Vec<_> = snapshots.iter().flat_map(|snapshot| snapshot.commits.keys()).collect();
    let topics = OpenTopics::open(client, committed.iter().map(|partition| &*partition.topic).collect()).await?;
    let existing = committed.into_iter().filter(|partition| topics.has(partition)).collect();
    let logs = KnownLogs::read(&topics, &existing).await?;
    warnings.extend(logs.failures.iter().map(lag_not_shown));
    warnings.extend(logs.no_leader_warning());

    let groups = snapshots.into_iter().filter_map(|GroupSnapshot { group, membership, commits }| {
        let lag = logs.total_lag(&commits, &topics);
        Some(GroupOverview { name: group.name().into(), membership: membership?, lag })
    });
    Ok(GroupList { groups: groups.collect(), warnings })
}

fn lag_not_shown(cause: &Error) -> Warning {
    Warning::new(Code::CheckSkipped, format!("a lag is not shown: {cause}"))
}

/// A principal may list groups that it may not describe. Such a group comes with the broker's denial, and no commits.
async fn read_listed(group: Group) -> Result<(GroupSnapshot, Option<Error>)> {
    match tokio::try_join!(group.membership(), group.commits()) {
        Ok((membership, commits)) => Ok((GroupSnapshot { group, membership, commits }, None)),
        Err(denial) if denial.is(Code::NotAuthorized) => {
            Ok((GroupSnapshot { membership: group.as_listed(), group, commits: Commits::new() }, Some(denial)))
        }
        Err(error) => Err(error),
    }
}

/// The watermarks that can be had without waiting for a leader.
#[derive(Default)]
pub struct KnownLogs {
    pub watermarks: WatermarkMap,
    leaderless: Vec<TopicPartition>,
    /// One for each topic that gave no watermarks at all.
    pub failures: Vec<Error>,
}

impl KnownLogs {
    /// Call it after reading the commits, or a busy group will seem to be past the end.
    pub async fn read(topics: &OpenTopics, partitions: &PartitionSet) -> Result<Self> {
        let requests = topics.by_topic(partitions).into_iter().map(|(topic, numbers)| async move {
            let answer = topic.watermarks_where_led(&numbers).await;
            Ok((topic, numbers, answer))
        });
        let mut logs = Self::default();
        for (topic, numbers, answer) in for_partitions(requests.collect()).await? {
            match answer {
                Ok(watermarks) => {
                    let leaderless = numbers.into_iter().filter(|number| !watermarks.contains_key(number));
                    logs.leaderless.extend(leaderless.map(|number| TopicPartition::new(topic.name(), number)));
                    logs.watermarks.extend(with_topic(topic, watermarks));
                }
                Err(error) => logs.failures.push(error),
            }
        }
        Ok(logs)
    }

    pub fn no_leader_warning(&self) -> Option<Warning> {
        let leaderless = PartitionSet::from_iter(&self.leaderless);
        let message = format!("the lag is not known where there is no leader: {leaderless}");
        (!leaderless.is_empty()).then(|| Warning::new(Code::NoLeader, message))
    }

    pub fn total_lag(&self, commits: &Commits, topics: &OpenTopics) -> Option<i64> {
        let mut total: Option<i64> = None;
        for (partition, commit) in commits.iter().filter(|(partition, _)| topics.has(partition)) {
            let lag = (self.watermarks.get(partition)?.high - commit.offset).max(0);
            total = Some(total.unwrap_or(0).saturating_add(lag));
        }
        total
    }
}
