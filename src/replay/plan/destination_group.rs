//! The group that will consume the replay, which has to start neither after its first record nor before it.

use std::collections::BTreeMap;

use super::Plan;
use crate::client::{Commit, Commits, Group, TopicPartition};
use crate::replay::slice::list_partitions;
use crate::{Code, Error, Result};

pub struct DestinationGroup {
    group: Group,
    /// Its commits on the destination, by partition.
    pub(super) commits: BTreeMap<i32, i64>,
    /// The commits that it gets before the first write, by partition.
    pub first_commits: BTreeMap<i32, i64>,
}

impl Plan {
    /// A commit that exists is never moved, so neither a rerun nor a later job has anything read twice.
    pub(super) async fn plan_destination_group(&self) -> Result<Option<DestinationGroup>> {
        let Some(name) = &self.job.destination_group else { return Ok(None) };
        let (client, topic) = (&self.destination.client, &self.job.destination);
        let group = client.group(name)?;
        let commits = match self.destination.topic {
            Some(_) => client.committed_offsets(name, topic).await?,
            None => BTreeMap::new(),
        };
        // An earlier run, or another shard, may have written already.
        let start_of =
            |partition| self.targets.get(&partition).map_or(0, |state| state.first_job_offset.unwrap_or(state.read_to));
        let lacking = (0..self.destination.partition_count).filter(|partition| !commits.contains_key(partition));
        let first_commits: BTreeMap<_, _> = lacking.map(|partition| (partition, start_of(partition))).collect();
        if !first_commits.is_empty() {
            let membership = group.membership().await?;
            group.check_may_commit()?;
            if let Some(membership) = membership {
                membership.check_takes_commits(name)?;
                if membership.is_live() {
                    let partitions = list_partitions(&first_commits.into_keys().collect::<Vec<_>>());
                    let message = format!(
                        "group {name} has no commit in {topic} {partitions}, and Kafka takes none while it has members"
                    );
                    return Err(Error::refused(Code::LiveGroup, message)
                        .with_hint("stop its consumers, and start them again once the replay has begun"));
                }
            }
        }
        let has_written = |partition| self.targets.get(partition).is_some_and(|state| state.first_job_offset.is_some());
        if first_commits.keys().any(has_written) {
            let message = format!(
                "group {name} has no commit in {topic}, and gets one before the records that the job has already written; if it has read them and its commits were deleted or have expired, do not start it"
            );
            self.job.observer.warn(Code::NoCommit, message);
        }
        Ok(Some(DestinationGroup { group, commits, first_commits }))
    }
}

impl DestinationGroup {
    pub fn name(&self) -> &str {
        self.group.name()
    }

    /// Makes the first commits, but for partitions that have got one since the plan was made.
    pub(in crate::replay) async fn commit(&self, topic: &str) -> Result<()> {
        if self.first_commits.is_empty() {
            return Ok(());
        }
        let present = self.group.client().committed_offsets(self.name(), topic).await?;
        let lacking = self.first_commits.iter().filter(|(partition, _)| !present.contains_key(partition));
        let commit =
            |(&partition, &offset)| (TopicPartition::new(topic, partition), Commit { offset, metadata: String::new() });
        let commits: Commits = lacking.map(commit).collect();
        if commits.is_empty() {
            return Ok(());
        }
        self.group.commit(&commits).await?.into_values().next().map_or(Ok(()), Err)
    }
}
