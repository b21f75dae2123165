//! Following a group until it has committed all that the logs held at the start.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use tokio::time::Instant;

use super::logs::if_readable;
use super::{PartitionStanding, Standing};
use crate::client::{Group, Scanner, TopicPartition};
use crate::read::for_partitions;
use crate::{Client, Code, Error, Isolation, Result, Watermarks, partition_names};

const POLL: Duration = Duration::from_millis(250);

pub struct CatchUp {
    group: Group,
    /// What each partition has left: from the commit, or else the log start, to the finish.
    unread: BTreeMap<TopicPartition, Range<i64>>,
    last_moved: Instant,
}

impl CatchUp {
    pub async fn start(client: &Client, standing: &Standing) -> Result<Self> {
        if standing.partitions.is_empty() {
            let message =
                format!("group {} has no commit and no partition, so nothing to follow", standing.summary.group);
            return Err(Error::refused(Code::NoCommit, message).with_hint("name what it should read with --topic"));
        }
        // The group has not caught up while the end of any partition is unknown, so this waits for a leader.
        let leaderless = standing.partitions.iter().filter(|row| row.marks.is_none());
        let late_marks = standing.logs.watermarks(leaderless.map(|row| &row.place)).await?;
        let mut looks = Vec::new();
        for rows in standing.partitions.chunk_by(|one, other| one.place.topic == other.place.topic) {
            let topic = standing.logs.require(&rows[0].place.topic).await?;
            let [committed, uncommitted] =
                [Isolation::ReadCommitted, Isolation::ReadUncommitted].map(|isolation| Scanner::new(topic, isolation));
            looks.extend(rows.iter().map(|row| {
                let marks = row.marks.unwrap_or_else(|| late_marks[&row.place]);
                // An open transaction may yet commit, and its records are then to be read too.
                let is_open = marks.last_stable < marks.high;
                unread(if is_open { uncommitted.clone() } else { committed.clone() }, row, marks)
            }));
        }
        let unread = for_partitions(looks).await?.into_iter().filter(|(_, offsets)| !offsets.is_empty()).collect();
        Ok(Self { group: client.group(&standing.summary.group)?, unread, last_moved: Instant::now() })
    }

    pub fn remaining(&self) -> u64 {
        self.unread.values().map(|offsets| (offsets.end - offsets.start).max(0) as u64).sum()
    }

    /// Waits a moment and looks again. Fails once no partition that is behind has moved for the client's timeout.
    pub async fn advance(&mut self) -> Result<()> {
        tokio::time::sleep(POLL).await;
        let commits = self.group.commits().await?;
        for (place, offsets) in &mut self.unread {
            let Some(commit) = commits.get(place).filter(|commit| commit.offset != offsets.start) else { continue };
            // Traffic in partitions that have caught up must not hide one that is stuck.
            if !offsets.is_empty() {
                self.last_moved = Instant::now();
            }
            offsets.start = commit.offset;
        }
        let timeout = self.group.client().config().timeout;
        if self.remaining() == 0 || self.last_moved.elapsed() < timeout {
            return Ok(());
        }
        let behind = self.unread.iter().filter(|(_, offsets)| !offsets.is_empty());
        let lacks_a_commit = behind.clone().any(|(place, _)| !commits.contains_key(place));
        let behind = partition_names(behind.map(|(place, _)| (place.topic.as_str(), place.partition)));
        let hint = match self.group.membership().await? {
            Some(membership) if membership.is_live() && lacks_a_commit => {
                "it has no commit there, so it may have skipped those records (auto.offset.reset=latest); stop it, and \
                 give it a commit with `kreplay group reset`"
            }
            Some(membership) if membership.is_live() => "look at the consumers' logs, or allow a longer --timeout",
            _ => "the group has no members: start its consumers",
        };
        let (name, span) = (self.group.name(), crate::time::show_span(timeout.as_millis() as i64));
        Err(Error::failed(Code::Stalled, format!("group {name} has not moved for {span}, and is behind on {behind}"))
            .with_hint(hint))
    }
}

async fn unread(scanner: Scanner, row: &PartitionStanding, marks: Watermarks) -> Result<(TopicPartition, Range<i64>)> {
    let offsets = row.committed.unwrap_or(0).max(marks.low)..marks.high;
    let finish = if scanner.topic().denies_reading() {
        None
    } else {
        // Many consumers commit the offset after their last record, and so never pass the markers and aborted
        // records in which a log can end.
        let last = scanner.last_record(row.place.partition, offsets.clone()).await;
        if_readable(last.map(|last| Some(last.map_or(offsets.start, |(offset, _)| offset + 1))))?
    };
    Ok((row.place.clone(), offsets.start..finish.unwrap_or(offsets.end)))
}
