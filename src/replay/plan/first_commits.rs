//! The group that will consume the replay, which has to start neither after its first record nor before it.

use std::collections::BTreeMap;

use super::{Route, TopicPlan};
use crate::client::{Commit, Commits, Group, TopicPartition};
use crate::replay::slice::list_partitions;
use crate::{Code, Error, Result};

pub struct DestinationGroup {
    group: Group,
    /// Its commits on the destination, by partition.
    pub(super) commits: BTreeMap<i32, i64>,
    /// The commits that it gets before the first write, by partition.
    pub(super) first_commits: BTreeMap<i32, i64>,
}

impl TopicPlan {
    /// A commit that exists is never moved, so neither a rerun nor a later job has anything read twice.
    pub(super) async fn plan_first_commits(&self) -> Result<Option<DestinationGroup>> {
        let Route { job, caller, destination, .. } = &self.route;
        let Some(name) = &job.destination_group else { return Ok(None) };
        let topic = &destination.name;
        let group = destination.client.group(name)?;
        let commits = match destination.topic {
            Some(_) => destination.client.committed_offsets(name, topic).await?,
            None => BTreeMap::new(),
        };
        let lacking: Vec<_> =
            (0..destination.partition_count).filter(|partition| !commits.contains_key(partition)).collect();
        if !lacking.is_empty() {
            check_takes_commits(&group, topic, &lacking).await?;
        }

        // An earlier run, or another shard, may have written already.
        let first_written = |partition| self.targets.get(&partition)?.first_job_offset;
        if lacking.iter().any(|&partition| first_written(partition).is_some()) {
            let message = format!(
                "group {name} has no commit in {topic}, and gets one before the records that the job has already written; if it has read them and its commits were deleted or have expired, do not start it"
            );
            caller.warn(Code::NoCommit, message);
        }
        let log_end = |partition| self.targets.get(&partition).map_or(0, |state| state.read_to);
        let first_commits =
            lacking.into_iter().map(|partition| (partition, first_written(partition).unwrap_or(log_end(partition))));
        Ok(Some(DestinationGroup { group, commits, first_commits: first_commits.collect() }))
    }
}

async fn check_takes_commits(group: &Group, topic: &str, partitions: &[i32]) -> Result<()> {
    let membership = group.membership().await?;
    group.check_may_commit()?;
    let Some(membership) = membership else { return Ok(()) };
    let name = group.name();
    membership.check_takes_commits(name)?;
    if !membership.is_live() {
        return Ok(());
    }
    let message = format!(
        "group {name} has no commit in {topic} {}, and Kafka takes none while it has members",
        list_partitions(partitions)
    );
    Err(Error::refused(Code::LiveGroup, message)
        .in_topic(topic)
        .with_hint("stop its consumers, and start them again once the replay has begun"))
}

impl DestinationGroup {
    pub fn name(&self) -> &str {
        self.group.name()
    }

    /// Makes the first commits, except in partitions that have got one since the plan was made.
    pub(in crate::replay) async fn commit(&self, topic: &str) -> Result<()> {
        if self.first_commits.is_empty() {
            return Ok(());
        }
        let present = self.group.client().committed_offsets(self.name(), topic).await?;
        let mut commits = Commits::new();
        for (&partition, &offset) in self.first_commits.iter().filter(|(partition, _)| !present.contains_key(partition))
        {
            commits.insert(TopicPartition::new(topic, partition), Commit { offset, metadata: String::new() });
        }
        if commits.is_empty() {
            return Ok(());
        }
        let rejections = self.group.commit(&commits).await?;
        rejections.into_values().next().map_or(Ok(()), Err)
    }
}
