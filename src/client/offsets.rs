//! Where a partition begins and ends, and which offset belongs to a time.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::offset_for_leader_epoch_request::{OffsetForLeaderPartition, OffsetForLeaderTopic};
use kafka_protocol::messages::{
    BrokerId, ListOffsetsRequest, ListOffsetsResponse, OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse,
};

use super::leaders::Leader;
use super::{Access, Isolation, Topic, topic_name};
use crate::connection::Api;
use crate::{Code, Error, Result};

/// With any other replica id, the broker takes us for a follower and shows records that are not yet safe to read.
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

/// Where some partitions end, by partition.
pub struct Ends {
    pub high_watermarks: BTreeMap<i32, i64>,
    /// `None` on a service that does not tell.
    log_ends: BTreeMap<i32, Option<i64>>,
}

impl Ends {
    /// Whether the leaders hold nothing past the high watermarks. It does not matter which of the two was answered first.
    pub fn are_replicated(&self) -> bool {
        self.log_ends.iter().all(|(partition, end)| end.is_none_or(|end| end == self.high_watermarks[partition]))
    }
}

/// What a leader says of one partition. An offset below 0 means that there is none.
struct OffsetAnswer {
    partition: i32,
    error_code: i16,
    offset: i64,
}

impl Topic {
    /// The bounds of every partition, by partition number.
    pub async fn watermarks(&self) -> Result<BTreeMap<i32, Watermarks>> {
        self.watermarks_of(&self.all_partitions()).await
    }

    pub(crate) async fn watermarks_of(&self, partitions: &[i32]) -> Result<BTreeMap<i32, Watermarks>> {
        // It takes three requests, since a request may name a partition only once.
        let (lows, stables, highs) = tokio::try_join!(
            self.bounds(partitions, Position::Earliest, Isolation::ReadUncommitted),
            self.bounds(partitions, Position::Latest, Isolation::ReadCommitted),
            self.bounds(partitions, Position::Latest, Isolation::ReadUncommitted),
        )?;
        let watermarks = partitions.iter().map(|partition| {
            // The answers are from different moments. All three only ever rise, so a stale one can be raised.
            let low = lows[partition];
            let last_stable = stables[partition].max(low);
            let high = highs[partition].max(last_stable);
            (*partition, Watermarks { low, last_stable, high })
        });
        Ok(watermarks.collect())
    }

    /// The same, but it leaves out partitions that have no leader, and does not wait for one.
    pub(crate) async fn watermarks_where_led(&self, partitions: &[i32]) -> Result<BTreeMap<i32, Watermarks>> {
        if self.stored().is_some() {
            return self.watermarks_of(partitions).await;
        }
        let mut asked = partitions.to_vec();
        loop {
            tokio::select! {
                biased;
                watermarks = self.watermarks_of(&asked) => return watermarks,
                () = self.await_leaderless(&asked) => {}
            }
            asked.retain(|&partition| self.leader(partition).is_ok());
        }
    }

    /// [`Self::list_offsets`] for the two positions that always exist.
    pub(crate) async fn bounds(
        &self,
        partitions: &[i32],
        at: Position,
        isolation: Isolation,
    ) -> Result<BTreeMap<i32, i64>> {
        let missing = |partition| {
            let message = format!("the broker has no bounds for {}", self.partition_name(partition));
            Error::failed(Code::Protocol, message).in_partition(self.name(), partition)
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
        if self.stored().is_some() {
            return self.stored_offsets(partitions, at, isolation).await;
        }
        let timestamp = match at {
            Position::Earliest => -2,
            Position::Latest => -1,
            Position::Time(time) => time.max(0),
        };
        let request = |led: &[(i32, Leader)]| {
            let partitions = led.iter().map(|&(partition, leader)| {
                if matches!(at, Position::Latest) {
                    self.0.leaders.end_epochs.lock()[partition as usize] = leader.epoch;
                }
                ListOffsetsPartition::default()
                    .with_partition_index(partition)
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
            partitions.map(|at| OffsetAnswer {
                partition: at.partition_index,
                error_code: at.error_code,
                offset: at.offset,
            })
        };
        self.ask_leaders(partitions, request, answers).await
    }

    /// Where `epoch` ends in each leader's log. For `None` that is the end of the log itself, which is past the high
    /// watermark while followers catch up. A service that keeps no epochs gives no offsets.
    pub(super) async fn epoch_ends(
        &self,
        partitions: &[i32],
        epoch: Option<i32>,
    ) -> Result<BTreeMap<i32, Option<i64>>> {
        let request = |led: &[(i32, Leader)]| {
            let partitions = led.iter().map(|&(partition, leader)| {
                OffsetForLeaderPartition::default()
                    .with_partition(partition)
                    .with_current_leader_epoch(leader.epoch)
                    .with_leader_epoch(epoch.unwrap_or(leader.epoch))
            });
            let topic = OffsetForLeaderTopic::default()
                .with_topic(topic_name(self.name()))
                .with_partitions(partitions.collect());
            OffsetForLeaderEpochRequest::default().with_replica_id(CONSUMER).with_topics(vec![topic])
        };
        let answers = |response: OffsetForLeaderEpochResponse| {
            let ends = response.topics.into_iter().flat_map(|topic| topic.partitions);
            ends.map(|end| OffsetAnswer {
                partition: end.partition,
                error_code: end.error_code,
                offset: end.end_offset,
            })
        };
        match self.ask_leaders(partitions, request, answers).await {
            Err(error) if error.is(Code::Unsupported) => {
                Ok(partitions.iter().map(|&partition| (partition, None)).collect())
            }
            outcome => outcome,
        }
    }

    /// Asks for the high watermarks and the log ends side by side, in one round trip.
    pub(crate) async fn ends(&self, partitions: &[i32]) -> Result<Ends> {
        let (log_ends, high_watermarks) = tokio::try_join!(
            self.epoch_ends(partitions, None),
            self.bounds(partitions, Position::Latest, Isolation::ReadUncommitted)
        )?;
        Ok(Ends { high_watermarks, log_ends })
    }

    /// Waits until all that the leaders hold now can be read, and returns the high watermarks.
    ///
    /// A write with an unknown outcome may sit above the high watermark, where no fetch shows it.
    pub(crate) async fn await_replicas(&self, partitions: &[i32]) -> Result<BTreeMap<i32, i64>> {
        let mut retry = self.client().retry();
        let ends = self.ends(partitions).await?;
        if ends.are_replicated() {
            return Ok(ends.high_watermarks);
        }
        let mut log_ends = ends.log_ends;
        loop {
            let highs = self.bounds(partitions, Position::Latest, Isolation::ReadUncommitted).await?;
            let is_behind = |partition: &&i32| log_ends[*partition].is_some_and(|end| highs[*partition] < end);
            let Some(&behind) = partitions.iter().find(is_behind) else { return Ok(highs) };
            let message = format!("{} holds records that its replicas have not confirmed", self.partition_name(behind));
            let error = Error::transient(Code::Unsettled, message)
                .with_hint("check for under-replicated partitions, and run it again when the brokers are in sync");
            retry.pause(error.in_partition(self.name(), behind)).await?;
            // A new leader may have dropped that tail. A later end is not chased: a busy topic never stands still.
            for (partition, end) in self.epoch_ends(partitions, None).await? {
                log_ends.entry(partition).and_modify(|first| *first = end.min(*first));
            }
        }
    }

    /// Sends each leader one `request` about all its `partitions`, and again until every partition has an answer.
    async fn ask_leaders<R: Api, Answers: Iterator<Item = OffsetAnswer>>(
        &self,
        partitions: &[i32],
        request: impl Fn(&[(i32, Leader)]) -> R,
        answers: impl Fn(R::Response) -> Answers,
    ) -> Result<BTreeMap<i32, Option<i64>>> {
        let mut offsets = BTreeMap::new();
        let mut retry = self.client().retry();
        loop {
            let mut failures = Vec::new();
            let mut by_broker = BTreeMap::<i32, Vec<_>>::new();
            for &partition in partitions.iter().filter(|partition| !offsets.contains_key(*partition)) {
                match self.leader(partition) {
                    Ok(leader) => by_broker.entry(leader.broker).or_default().push((partition, leader)),
                    Err(error) => failures.push(error),
                }
            }
            let requests: Vec<_> = by_broker.iter().map(|(&broker, led)| (broker, request(led))).collect();
            let calls: Vec<_> =
                requests.iter().map(|(broker, request)| self.client().brokers().ask(*broker, request)).collect();
            for response in join_all(calls).await {
                let Ok(response) = response.map_err(|error| failures.push(error)) else { continue };
                for OffsetAnswer { partition, error_code, offset } in answers(response) {
                    match Access::topic("Describe", self.name()).check_read(error_code) {
                        Ok(()) => _ = offsets.insert(partition, (offset >= 0).then_some(offset)),
                        Err(error) => failures.push(error.in_partition(self.name(), partition)),
                    }
                }
            }
            let Some(&unanswered) = partitions.iter().find(|partition| !offsets.contains_key(*partition)) else {
                return Ok(offsets);
            };
            let gravest = failures.into_iter().min_by_key(Error::is_transient).unwrap_or_else(|| {
                let message = format!("the broker left {} out of {}", self.partition_name(unanswered), R::NAME);
                Error::transient(Code::Protocol, message).in_partition(self.name(), unanswered)
            });
            self.recover(&mut retry, gravest).await?;
        }
    }
}
