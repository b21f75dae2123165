//! Where a partition begins and ends, and which offset belongs to a time.

use std::collections::BTreeMap;

use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::offset_for_leader_epoch_request::{OffsetForLeaderPartition, OffsetForLeaderTopic};
use kafka_protocol::messages::{
    BrokerId, ListOffsetsRequest, ListOffsetsResponse, OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse,
};

use super::leaders::Leader;
use super::{Isolation, Topic, topic_name};
use crate::{Code, Error, Result};

/// With any other id, the broker takes us for a replica and shows records that are not yet safe to read.
const CONSUMER: BrokerId = BrokerId(-1);

/// The bounds of one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Watermarks {
    /// The oldest offset that is retained.
    pub low: i64,
    /// The first offset that an open transaction hides, or else `high`.
    pub last_stable: i64,
    /// The next offset to be written.
    pub high: i64,
}

impl Watermarks {
    /// The offset at which a reader at `isolation` has to stop.
    pub(crate) fn end(&self, isolation: Isolation) -> i64 {
        match isolation {
            Isolation::ReadCommitted => self.last_stable,
            Isolation::ReadUncommitted => self.high,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Position {
    Earliest,
    Latest,
    /// The lowest offset whose timestamp, in epoch milliseconds, is at least this.
    Time(i64),
}

impl Topic {
    /// The bounds of every partition, by partition number.
    pub async fn watermarks(&self) -> Result<BTreeMap<i32, Watermarks>> {
        self.watermarks_of(&self.all_partitions()).await
    }

    pub(crate) async fn watermarks_of(&self, partitions: &[i32]) -> Result<BTreeMap<i32, Watermarks>> {
        // A partition may appear only once in a request.
        let (low, stable, high) = tokio::try_join!(
            self.bounds(partitions, Position::Earliest, Isolation::ReadUncommitted),
            self.bounds(partitions, Position::Latest, Isolation::ReadCommitted),
            self.bounds(partitions, Position::Latest, Isolation::ReadUncommitted),
        )?;
        let watermarks = partitions.iter().map(|partition| {
            // The three answers are from different moments, and all three only ever rise.
            let (low, last_stable) = (low[partition], stable[partition].max(low[partition]));
            (*partition, Watermarks { low, last_stable, high: high[partition].max(last_stable) })
        });
        Ok(watermarks.collect())
    }

    /// The same, but it leaves out partitions that have no leader, and does not wait for one.
    #[doc(hidden)]
    pub async fn watermarks_where_led(&self, partitions: &[i32]) -> Result<BTreeMap<i32, Watermarks>> {
        let mut asked = partitions.to_vec();
        loop {
            tokio::select! {
                biased;
                found = self.watermarks_of(&asked) => return found,
                () = self.await_leaderless(&asked) => {}
            }
            asked.retain(|&partition| self.leader(partition).is_ok());
        }
    }

    /// [`Self::list_offsets`] for the two positions that always exist.
    #[doc(hidden)]
    pub async fn bounds(&self, partitions: &[i32], at: Position, isolation: Isolation) -> Result<BTreeMap<i32, i64>> {
        let missing = |partition| {
            Error::failed(Code::Protocol, format!("the broker has no bounds for {}", self.partition_name(partition)))
        };
        let offsets = self.list_offsets(partitions, at, isolation).await?.into_iter();
        offsets.map(|(partition, offset)| Ok((partition, offset.ok_or_else(|| missing(partition))?))).collect()
    }

    pub(crate) async fn list_offsets(
        &self,
        partitions: &[i32],
        at: Position,
        isolation: Isolation,
    ) -> Result<BTreeMap<i32, Option<i64>>> {
        let timestamp = match at {
            Position::Earliest => -2,
            Position::Latest => -1,
            Position::Time(time) => time.max(0),
        };
        let request = |led: &[(i32, Leader)]| {
            if matches!(at, Position::Latest) {
                self.note_end_epochs(led);
            }
            let partitions = led.iter().map(|(partition, leader)| {
                ListOffsetsPartition::default()
                    .with_partition_index(*partition)
                    .with_current_leader_epoch(leader.epoch)
                    .with_timestamp(timestamp)
            });
            let topic =
                ListOffsetsTopic::default().with_name(topic_name(self.name())).with_partitions(partitions.collect());
            ListOffsetsRequest::default()
                .with_replica_id(CONSUMER)
                .with_isolation_level(isolation.id())
                .with_topics(vec![topic])
        };
        let answers = |response: ListOffsetsResponse| {
            let partitions = response.topics.into_iter().flat_map(|topic| topic.partitions);
            partitions
                .map(|found| (found.partition_index, found.error_code, (found.offset >= 0).then_some(found.offset)))
                .collect()
        };
        self.ask_leaders(partitions, request, answers).await
    }

    /// Where each leader's own log ends, which is past the high watermark while its followers catch up.
    pub(crate) async fn log_ends(&self, partitions: &[i32]) -> Result<BTreeMap<i32, Option<i64>>> {
        self.epoch_ends(partitions, None).await
    }

    /// Where the leader's log moved on from `epoch`, or from its current one. `None` if it keeps no epochs.
    pub(super) async fn epoch_ends(
        &self,
        partitions: &[i32],
        epoch: Option<i32>,
    ) -> Result<BTreeMap<i32, Option<i64>>> {
        let request = |led: &[(i32, Leader)]| {
            let partitions = led.iter().map(|(partition, leader)| {
                OffsetForLeaderPartition::default()
                    .with_partition(*partition)
                    .with_current_leader_epoch(leader.epoch)
                    .with_leader_epoch(epoch.unwrap_or(leader.epoch))
            });
            let topic = OffsetForLeaderTopic::default()
                .with_topic(topic_name(self.name()))
                .with_partitions(partitions.collect());
            OffsetForLeaderEpochRequest::default().with_replica_id(CONSUMER).with_topics(vec![topic])
        };
        let answers = |response: OffsetForLeaderEpochResponse| {
            let partitions = response.topics.into_iter().flat_map(|topic| topic.partitions);
            partitions
                .map(|end| (end.partition, end.error_code, (end.end_offset >= 0).then_some(end.end_offset)))
                .collect()
        };
        match self.ask_leaders(partitions, request, answers).await {
            // Some services that speak Kafka's protocol have no epochs.
            Err(error) if error.is(Code::Unsupported) => {
                Ok(partitions.iter().map(|&partition| (partition, None)).collect())
            }
            outcome => outcome,
        }
    }

    /// Waits until all that the leaders hold now can be read, and returns the high watermarks.
    ///
    /// A write with an unknown outcome may sit above the high watermark, where no fetch shows it.
    pub(crate) async fn settle(&self, partitions: &[i32]) -> Result<BTreeMap<i32, i64>> {
        let mut retry = self.client().retry();
        let mut ends = self.log_ends(partitions).await?;
        loop {
            let high = self.bounds(partitions, Position::Latest, Isolation::ReadUncommitted).await?;
            let Some(behind) = partitions.iter().find(|partition| Some(high[*partition]) < ends[*partition]) else {
                return Ok(high);
            };
            let message =
                format!("{} holds records that its replicas have not confirmed", self.partition_name(*behind));
            let hint = "check for under-replicated partitions, and run it again when the brokers are in sync";
            retry.pause(Error::transient(Code::Unsettled, message).with_hint(hint)).await?;
            // A new leader may have dropped that tail. A later end is not chased: a busy topic never stands still.
            for (partition, end) in self.log_ends(partitions).await? {
                ends.entry(partition).and_modify(|first| *first = end.min(*first));
            }
        }
    }
}
