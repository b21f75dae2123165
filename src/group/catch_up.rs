//! Following a group until it has committed all that the logs held at the start.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::time::Duration;

use tokio::time::Instant;

use super::topics::{WatermarkMap, if_readable};
use super::{GroupDescription, PartitionSet, TopicPartition};
use crate::client::{Commits, Group, Scanner};
use crate::error::text;
use crate::read::for_partitions;
use crate::{Code, Error, Isolation, Remedy, Result, time};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Follows a group's commits until they pass the last record that each partition held when it was described.
///
/// ```no_run
/// # async fn follow(client: kreplay::Client) -> kreplay::Result<()> {
/// let mut catch_up = kreplay::group::CatchUp::start(&client.describe_group("billing").await?).await?;
/// while catch_up.remaining() > 0 {
///     catch_up.advance().await?;
/// }
/// # Ok(()) }
/// ```
pub struct CatchUp {
    group: Group,
    unread: BTreeMap<TopicPartition, Range<i64>>,
    last_moved: Instant,
}

impl fmt::Debug for CatchUp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CatchUp").field("unread", &self.unread).finish_non_exhaustive()
    }
}

impl CatchUp {
    /// Covers every partition of the described topics. One without a commit is behind by all its records.
    pub async fn start(description: &GroupDescription) -> Result<Self> {
        let GroupDescription { overview, partitions, topics, .. } = description;
        if partitions.is_empty() {
            let message = format!("group {} has no commit and no partition, so nothing to follow", overview.name);
            let hint = text!["name what it should read with ", Remedy::DescribeTopic];
            return Err(Error::refused(Code::NoCommit, message).with_hint(hint));
        }
        let commits: BTreeMap<_, _> = partitions.iter().filter_map(|one| Some((&one.id, one.committed?))).collect();
        let mut watermarks: WatermarkMap =
            partitions.iter().filter_map(|one| Some((one.id.clone(), one.watermarks?))).collect();
        // The group has not caught up while the end of any partition is unknown, so this waits for a leader.
        let unknown = topics.all_partitions().filter(|partition| !watermarks.contains_key(partition)).collect();
        watermarks.extend(topics.watermarks(&unknown).await?);

        let mut searches = Vec::new();
        for (name, topic) in &topics.by_name {
            let committed = Scanner::new(topic, Isolation::ReadCommitted);
            let uncommitted = Scanner::new(topic, Isolation::ReadUncommitted);
            for partition in topics.partitions_of(name) {
                let log = watermarks[&partition];
                // An open transaction may yet commit, and its records are then to be read too.
                let scanner = if log.last_stable < log.high { uncommitted.clone() } else { committed.clone() };
                let start = commits.get(&partition).map_or(log.low, |&offset| offset.max(log.low));
                searches.push(async move {
                    let end = end_of_records(&scanner, partition.partition, start..log.high).await?;
                    Ok((partition, start..end))
                });
            }
        }
        let unread = for_partitions(searches).await?.into_iter().filter(|(_, offsets)| !offsets.is_empty()).collect();
        Ok(Self { group: topics.client.group(&overview.name)?, unread, last_moved: Instant::now() })
    }

    /// How many offsets the group has yet to commit. At 0 it has caught up.
    pub fn remaining(&self) -> u64 {
        self.unread.values().map(|offsets| (offsets.end - offsets.start).max(0) as u64).sum()
    }

    /// Waits a moment and reads the commits again.
    ///
    /// It fails with `stalled` once no partition that is behind has moved for the client's timeout.
    pub async fn advance(&mut self) -> Result<()> {
        tokio::time::sleep(POLL_INTERVAL).await;
        let commits = self.group.commits().await?;
        for (partition, offsets) in &mut self.unread {
            let Some(commit) = commits.get(partition) else { continue };
            // Traffic in partitions that have caught up must not hide one that is stuck.
            if commit.offset != offsets.start && !offsets.is_empty() {
                self.last_moved = Instant::now();
            }
            offsets.start = commit.offset;
        }
        let timeout = self.group.client().config().timeout;
        if self.remaining() > 0 && self.last_moved.elapsed() >= timeout {
            return Err(self.stalled(&commits, timeout).await?);
        }
        Ok(())
    }

    async fn stalled(&self, commits: &Commits, timeout: Duration) -> Result<Error> {
        let behind: Vec<_> = self.unread.keys().filter(|partition| !self.unread[partition].is_empty()).collect();
        let hint = if !self.group.membership().await?.is_some_and(|membership| membership.is_live()) {
            text!["the group has no members: start its consumers"]
        } else if behind.iter().all(|partition| commits.contains_key(partition)) {
            text!["look at the consumers' logs, or allow a longer ", Remedy::Timeout]
        } else {
            let cause = "it has no commit there, so it may have skipped those records (auto.offset.reset=latest)";
            text![cause, "; stop it, and give it a commit with ", Remedy::Reset]
        };
        let behind = PartitionSet::from_iter(behind);
        let span = time::show_span(timeout.as_millis() as i64);
        let message = format!("group {} has not moved for {span}, and is behind on {behind}", self.group.name());
        Ok(behind.locate(Error::failed(Code::Stalled, message).with_hint(hint)))
    }
}

/// The offset after the last record in `offsets`, or their end if the records cannot be read.
///
/// A log can end in transaction markers and aborted records. Many consumers commit the offset after their last record,
/// so they never reach the end of such a log.
async fn end_of_records(scanner: &Scanner, partition: i32, offsets: Range<i64>) -> Result<i64> {
    if scanner.topic().denies_reading() {
        return Ok(offsets.end);
    }
    let last_record = scanner.last_record(partition, offsets.clone()).await;
    let end = last_record.map(|record| record.map_or(offsets.start, |(offset, _)| offset + 1));
    Ok(if_readable(end)?.unwrap_or(offsets.end))
}
