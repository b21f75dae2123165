//! The Fetch request: one attempt to read from one partition, which may share its request with others.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError::OffsetOutOfRange;
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use tokio::time::Instant;
use uuid::Uuid;

use super::lane::{MAX_REQUEST_BYTES, PartitionRequest, Served};
use super::leaders::Leader;
use super::vendor::VendorProbe;
use super::{Access, Topic, topic_name};
use crate::connection::Connection;
use crate::{Code, Error, Result, Text};

/// From this version a request names its topics by id, so it cannot read a newer topic of the same name by mistake.
const FIRST_VERSION_WITH_IDS: i16 = 13;

/// Which records of transactions a reader sees. Transaction markers are never records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Isolation {
    /// Leaves out aborted transactions, and stops at the first open one.
    #[default]
    ReadCommitted,
    /// Everything.
    ReadUncommitted,
}

impl Isolation {
    /// Its number in a request.
    pub(super) fn id(self) -> i8 {
        (self == Self::ReadCommitted).into()
    }
}

/// What to fetch from a topic, and how.
#[derive(Clone, Copy)]
pub struct FetchAt {
    pub partition: i32,
    pub offset: i64,
    pub bytes: usize,
    pub isolation: Isolation,
    /// Takes a request of its own. Only a request's first partition gets a batch that is larger than it asked for.
    pub is_alone: bool,
    /// How long the broker may wait for data. We only ask for what exists, so this matters only for remote storage.
    pub max_wait: Duration,
    /// When the first attempt was made, if it and all since were throttled.
    pub throttled_since: Option<Instant>,
}

pub struct PartitionFetch {
    topic: Arc<str>,
    topic_id: Uuid,
    leader_epoch: i32,
    vendor: VendorProbe,
    at: FetchAt,
}

pub enum Fetched {
    Bytes {
        /// Whole batches, and perhaps the front of another.
        batches: Bytes,
        /// Producer id and first offset of each aborted transaction that the batches touch.
        aborted: Vec<(i64, i64)>,
        /// Where a reader at this isolation has to stop for now.
        readable_end: i64,
    },
    OutOfRange,
    /// The broker reported a throttle, and sent nothing of this partition.
    Throttled,
}

impl Topic {
    pub(super) async fn fetch_from(&self, leader: Leader, at: FetchAt) -> Result<Served<Fetched>> {
        let fetch = PartitionFetch {
            topic: self.0.name.clone(),
            topic_id: self.0.id,
            leader_epoch: leader.epoch,
            vendor: self.0.leaders.vendor.clone(),
            at,
        };
        let lane = self.client().0.fetch_lanes.to(leader.broker);
        let served = lane.submit(fetch, std::future::pending()).await?;
        Ok(Served { answer: served.answer?, throttled: served.throttled })
    }
}

impl PartitionRequest for PartitionFetch {
    type Answer = Result<Fetched>;

    const IS_CUT_TO_QUOTA: bool = true;

    fn quota_hint() -> Text {
        "raise consumer_byte_rate for this client or user: a batch that holds more than 10 seconds' worth never gets \
         through"
            .into()
    }

    fn topic_and_partition(&self) -> (&Arc<str>, i32) {
        (&self.topic, self.at.partition)
    }

    fn bytes(&self) -> usize {
        if self.at.is_alone { MAX_REQUEST_BYTES } else { self.at.bytes }
    }

    /// A request has one isolation level, and names either all its topics by id or none.
    fn goes_with(&self, other: &Self) -> bool {
        self.at.isolation == other.at.isolation && self.topic_id.is_nil() == other.topic_id.is_nil()
    }

    fn throttled_since(&self) -> Option<Instant> {
        self.at.throttled_since
    }

    fn is_progress(answer: &Self::Answer) -> bool {
        matches!(answer, Ok(Fetched::Bytes { batches, .. }) if !batches.is_empty())
    }

    async fn exchange(connection: &Connection, fetches: &[Self]) -> Vec<Self::Answer> {
        fetches.iter().for_each(|fetch| fetch.vendor.observe(connection));
        let outcome = fetch_all(connection, fetches).await;
        outcome.unwrap_or_else(|error| fetches.iter().map(|_| Err(error.clone())).collect())
    }
}

async fn fetch_all(connection: &Connection, fetches: &[PartitionFetch]) -> Result<Vec<Result<Fetched>>> {
    let first = &fetches[0];
    let mut version = connection.version::<FetchRequest>()?;
    if first.topic_id.is_nil() {
        version = version.min(FIRST_VERSION_WITH_IDS - 1);
    }
    let uses_ids = version >= FIRST_VERSION_WITH_IDS;
    let topics = fetches.chunk_by(|one, next| one.topic == next.topic && one.topic_id == next.topic_id);
    let request = FetchRequest::default()
        .with_max_wait_ms(first.at.max_wait.as_millis() as i32)
        .with_min_bytes(1)
        .with_max_bytes(fetches.iter().map(|fetch| fetch.at.bytes as i32).sum())
        .with_isolation_level(first.at.isolation.id())
        .with_topics(topics.map(|fetches| topic_request(fetches, uses_ids)).collect());

    let response = connection.call_at(&request, version).await?;
    Access::topic("Read", &first.topic).check_read(response.error_code)?;
    let answers = fetches.iter().map(|fetch| {
        let is_its_topic = |topic: &&FetchableTopicResponse| {
            if uses_ids { topic.topic_id == fetch.topic_id } else { topic.topic.as_str() == &*fetch.topic }
        };
        let mut partitions = response.responses.iter().filter(is_its_topic).flat_map(|topic| &topic.partitions);
        let data = partitions.find(|data| data.partition_index == fetch.at.partition);
        fetch.answer(data, response.throttle_time_ms > 0)
    });
    Ok(answers.collect())
}

/// `fetches` are all of one topic.
fn topic_request(fetches: &[PartitionFetch], uses_ids: bool) -> FetchTopic {
    let partitions = fetches.iter().map(|fetch| {
        FetchPartition::default()
            .with_partition(fetch.at.partition)
            .with_current_leader_epoch(fetch.leader_epoch)
            .with_fetch_offset(fetch.at.offset)
            .with_partition_max_bytes(fetch.at.bytes as i32)
    });
    let topic = FetchTopic::default().with_partitions(partitions.collect());
    if uses_ids { topic.with_topic_id(fetches[0].topic_id) } else { topic.with_topic(topic_name(&fetches[0].topic)) }
}

impl PartitionFetch {
    fn answer(&self, data: Option<&PartitionData>, is_throttled: bool) -> Result<Fetched> {
        let Some(data) = data else {
            let message = format!("the broker left topic {} out of a fetch", self.topic);
            return if is_throttled { Ok(Fetched::Throttled) } else { Err(Error::transient(Code::Protocol, message)) };
        };
        if data.error_code == OffsetOutOfRange.code() {
            return Ok(Fetched::OutOfRange);
        }
        Access::topic("Read", &self.topic).check_read(data.error_code)?;
        let batches = data.records.clone().unwrap_or_default();
        if is_throttled && batches.is_empty() {
            return Ok(Fetched::Throttled);
        }
        // Some brokers list aborted transactions even for a reader that wants their records.
        if self.at.isolation == Isolation::ReadUncommitted {
            return Ok(Fetched::Bytes { batches, aborted: Vec::new(), readable_end: data.high_watermark });
        }
        let transactions = data.aborted_transactions.iter().flatten();
        let aborted = transactions.map(|transaction| (transaction.producer_id.0, transaction.first_offset)).collect();
        // A service without transactions need not report a last stable offset.
        let readable_end = if data.last_stable_offset < 0 { data.high_watermark } else { data.last_stable_offset };
        Ok(Fetched::Bytes { batches, aborted, readable_end })
    }
}
