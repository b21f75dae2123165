//! One Fetch of one partition.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use tokio::time::Instant;
use uuid::Uuid;

use super::lane::{Job, Served};
use super::leaders::Leader;
use super::{Access, Topic, broker_error, topic_name};
use crate::connection::Connection;
use crate::{Code, Error, Result};

/// From this version a request names its topic by id, so it cannot read a namesake by mistake.
const FIRST_VERSION_WITH_IDS: i16 = 13;

/// Which records of transactions a reader sees. Transaction markers are never records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Isolation {
    /// Leaves out aborted transactions, and stops at the first open one.
    #[default]
    ReadCommitted,
    /// Everything.
    ReadUncommitted,
}

impl Isolation {
    pub(super) fn id(self) -> i8 {
        (self == Self::ReadCommitted).into()
    }
}

#[derive(Clone, Copy)]
pub struct FetchAt {
    pub partition: i32,
    pub offset: i64,
    pub bytes: usize,
    pub isolation: Isolation,
    /// Only the first partition of a request gets a batch that is larger than it asked for.
    pub alone: bool,
    /// How long the broker may take. What is asked for exists, so this matters only for remote storage.
    pub max_wait: Duration,
    /// When the first attempt was made, if it and all since were throttled.
    pub throttled_since: Option<Instant>,
}

pub struct Fetching {
    topic: Arc<str>,
    topic_id: Uuid,
    leader_epoch: i32,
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
    /// A throttled fetch comes back with no topic in it, or with no bytes.
    Throttled,
}

impl Topic {
    pub(super) async fn fetch_from(&self, leader: Leader, at: FetchAt) -> Result<Served<Fetched>> {
        let job = Fetching { topic: self.0.name.clone(), topic_id: self.0.id, leader_epoch: leader.epoch, at };
        let served = self.0.fetching.submit(self, leader.broker, job, std::future::pending()).await?;
        Ok(Served { answer: served.answer?, throttled: served.throttled })
    }
}

impl Job for Fetching {
    type Answer = Result<Fetched>;

    const IS_CUT_TO_QUOTA: bool = true;
    const QUOTA_HINT: &str = "raise consumer_byte_rate for this client or user: a batch that holds more than 10 \
                              seconds' worth never gets through";

    fn partition(&self) -> i32 {
        self.at.partition
    }

    fn bytes(&self) -> usize {
        if self.at.alone { usize::MAX } else { self.at.bytes }
    }

    fn goes_with(&self, other: &Self) -> bool {
        self.at.isolation == other.at.isolation
    }

    fn throttled_since(&self) -> Option<Instant> {
        self.at.throttled_since
    }

    fn is_progress(answer: &Self::Answer) -> bool {
        matches!(answer, Ok(Fetched::Bytes { batches, .. }) if !batches.is_empty())
    }

    async fn exchange(connection: &Connection, jobs: &[Self]) -> Vec<Self::Answer> {
        fetch(connection, jobs).await.unwrap_or_else(|error| jobs.iter().map(|_| Err(error.clone())).collect())
    }
}

async fn fetch(connection: &Connection, jobs: &[Fetching]) -> Result<Vec<Result<Fetched>>> {
    let first = &jobs[0];
    let mut version = connection.version::<FetchRequest>()?;
    if first.topic_id.is_nil() {
        version = version.min(FIRST_VERSION_WITH_IDS - 1);
    }
    let partitions = jobs.iter().map(|job| {
        FetchPartition::default()
            .with_partition(job.at.partition)
            .with_current_leader_epoch(job.leader_epoch)
            .with_fetch_offset(job.at.offset)
            .with_partition_max_bytes(job.at.bytes as i32)
    });
    let topic = FetchTopic::default().with_partitions(partitions.collect());
    let topic = match version {
        FIRST_VERSION_WITH_IDS.. => topic.with_topic_id(first.topic_id),
        _ => topic.with_topic(topic_name(&first.topic)),
    };
    let request = FetchRequest::default()
        .with_max_wait_ms(first.at.max_wait.as_millis() as i32)
        .with_min_bytes(1)
        .with_max_bytes(jobs.iter().map(|job| job.at.bytes as i32).sum())
        .with_isolation_level(first.at.isolation.id())
        .with_topics(vec![topic]);
    let response = connection.call_at(&request, version).await?;
    let access = Access::topic("Read", &first.topic);
    if response.error_code != 0 {
        return Err(broker_error(response.error_code, access));
    }
    let mut partitions: Vec<_> = response.responses.into_iter().flat_map(|topic| topic.partitions).collect();
    let is_throttled = response.throttle_time_ms > 0;
    let answers = jobs.iter().map(|job| {
        let index = partitions.iter().position(|data| data.partition_index == job.at.partition);
        let fetched = index.map(|index| answer(partitions.swap_remove(index), job.at.isolation, access));
        match fetched.transpose()? {
            Some(Fetched::Bytes { batches, .. }) if is_throttled && batches.is_empty() => Ok(Fetched::Throttled),
            Some(fetched) => Ok(fetched),
            None if is_throttled => Ok(Fetched::Throttled),
            None => Err(Error::transient(Code::Protocol, format!("the broker left {access} out of a fetch"))),
        }
    });
    Ok(answers.collect())
}

fn answer(data: PartitionData, isolation: Isolation, access: Access<'_>) -> Result<Fetched> {
    match ResponseError::try_from_code(data.error_code) {
        None => {}
        Some(ResponseError::OffsetOutOfRange) => return Ok(Fetched::OutOfRange),
        Some(_) => return Err(broker_error(data.error_code, access)),
    }
    let (aborted, readable_end) = match isolation {
        Isolation::ReadCommitted => (data.aborted_transactions.unwrap_or_default(), data.last_stable_offset),
        // Some brokers list aborted transactions at this level too.
        Isolation::ReadUncommitted => (Vec::new(), data.high_watermark),
    };
    let aborted = aborted.iter().map(|transaction| (transaction.producer_id.0, transaction.first_offset)).collect();
    Ok(Fetched::Bytes { batches: data.records.unwrap_or_default(), aborted, readable_end })
}
