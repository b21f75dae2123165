//! Fetching one range of one partition, through leader changes, quotas, compaction and retention.
//!
//! It ends by position, never by a record or a count: the last offset may be a marker, aborted, or compacted away.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tokio::time::Instant;

use super::Chunk;
use super::gauge::Gauge;
use crate::client::fetch::{FetchAt, Fetched};
use crate::client::leaders::Leader;
use crate::client::{Isolation, Position, Retry, Topic};
use crate::record::{Framed, frame};
use crate::sync::Lock;
use crate::{Error, Result};

/// After this many empty answers a partition is asked for alone, where even an oversized batch is returned.
const EMPTY_IN_COMPANY: u32 = 2;
/// After this many, what is left is taken to have been compacted away.
const EMPTY_FOR_GOOD: u32 = EMPTY_IN_COMPANY + 3;
const THROTTLES_BEFORE_GIVING_UP: u32 = 12;

/// What the readers of one scanner have learnt together.
#[derive(Default)]
pub struct Experience {
    pub gauge: Gauge,
    /// The last chunk stayed on the thread that read it. Such chunks trade their input for their output one at a time,
    /// so the next takes a share for only the larger of the two. A wrong guess is too small by half at most.
    pub works_on_arrival: bool,
    last_data: Option<Instant>,
}

pub struct Reader {
    topic: Topic,
    partition: i32,
    unread: Range<i64>,
    isolation: Isolation,
    shared: Arc<Mutex<Experience>>,
    /// This partition's own figures, once there are any.
    gauge: Option<Gauge>,
    /// The leader epoch under which the range is known to be intact, or -1.
    epoch: i32,
    /// The size of the next batch, if a fetch has shown its front.
    next_batch_bytes: usize,
    empty_answers: u32,
    throttles: u32,
    /// Runs from the first attempt after progress, so that waiting for the budget does not count.
    retry: Option<(Instant, Retry)>,
}

impl Reader {
    pub fn new(
        topic: Topic,
        partition: i32,
        offsets: Range<i64>,
        isolation: Isolation,
        shared: Arc<Mutex<Experience>>,
    ) -> Self {
        Self {
            epoch: topic.end_epoch(partition),
            topic,
            partition,
            unread: offsets,
            isolation,
            shared,
            gauge: None,
            next_batch_bytes: 0,
            empty_answers: 0,
            throttles: 0,
            retry: None,
        }
    }

    pub fn is_done(&self) -> bool {
        self.unread.is_empty()
    }

    pub fn wanted_bytes(&self, most_offsets: i64) -> usize {
        let shared = self.shared.locked().gauge;
        let mut gauge = self.gauge.unwrap_or(shared);
        gauge.expansion = shared.expansion;
        // A fetch that is larger than a quota's whole window is throttled every time.
        let bytes = gauge.fetch_bytes(most_offsets.min(self.unread.end - self.unread.start)) >> self.throttles.min(8);
        bytes.max(self.next_batch_bytes)
    }

    /// One attempt, which brings nothing if it has to be repeated.
    pub async fn fetch(&mut self, bytes: usize) -> Result<Option<Chunk>> {
        let (since, mut retry) = self.retry.take().unwrap_or_else(|| (Instant::now(), self.topic.client().retry()));
        match self.attempt(bytes, since).await {
            Ok(Some(chunk)) => {
                (self.unread.start, self.empty_answers, self.throttles) = (chunk.unread().end, 0, 0);
                self.shared.locked().last_data = Some(Instant::now());
                return Ok(Some(chunk));
            }
            Ok(None) => {}
            Err(error) => self.topic.recover(&mut retry, error).await?,
        }
        self.retry = Some((since, retry));
        Ok(None)
    }

    async fn attempt(&mut self, bytes: usize, since: Instant) -> Result<Option<Chunk>> {
        let leader = self.topic.leader(self.partition)?;
        self.check_history(leader).await?;
        let (partition, isolation, alone) = (self.partition, self.isolation, self.empty_answers >= EMPTY_IN_COMPANY);
        match self
            .topic
            .fetch_from(leader, FetchAt { partition, offset: self.unread.start, bytes, isolation, alone })
            .await?
        {
            Fetched::Throttled => self.throttled(since).map(|()| None),
            Fetched::OutOfRange => self.out_of_range().await.map(Some),
            Fetched::Bytes { batches, aborted, readable_end } => match self.whole_batches(batches)? {
                Some((batches, through)) => Ok(Some(self.chunk(through, batches, aborted))),
                None => self.nothing_came(readable_end).await,
            },
        }
    }

    fn chunk(&self, through: i64, batches: Bytes, aborted: Vec<(i64, i64)>) -> Chunk {
        let offsets = self.unread.start..through.min(self.unread.end);
        Chunk::new(self.topic.0.name.clone(), self.partition, offsets, batches, aborted)
    }

    /// The batches that are whole and needed, and the offset after them, if that is progress.
    fn whole_batches(&mut self, batches: Bytes) -> Result<Option<(Bytes, i64)>> {
        let (mut length, mut largest, mut offsets) = (0, 0, None::<Range<i64>>);
        self.next_batch_bytes = 0;
        while offsets.as_ref().is_none_or(|offsets| offsets.end < self.unread.end) {
            match frame(&batches[length..]) {
                Ok(Framed::Whole(batch)) => {
                    (length, largest) = (length + batch.size(), largest.max(batch.size()));
                    let span = offsets.get_or_insert(batch.offsets());
                    span.end = span.end.max(batch.offsets().end);
                }
                Ok(Framed::Cut { bytes }) => {
                    self.next_batch_bytes = bytes;
                    break;
                }
                // What precedes it is delivered first, so that the error names the right offset.
                Err(_) if offsets.as_ref().is_some_and(|offsets| offsets.end > self.unread.start) => break,
                Err(cause) => {
                    let place = self.topic.place(self.partition);
                    return Err(Error::from(cause).within(format!("{place}, offset {}", self.unread.start)));
                }
            }
        }
        let Some(offsets) = offsets.filter(|offsets| offsets.end > self.unread.start) else {
            return Ok(None);
        };
        for gauge in [self.gauge.get_or_insert_default(), &mut self.shared.locked().gauge] {
            gauge.saw_batches(length, offsets.end - offsets.start, largest);
        }
        Ok(Some((batches.slice(..length), offsets.end)))
    }

    async fn nothing_came(&mut self, readable_end: i64) -> Result<Option<Chunk>> {
        let (place, offset) = (self.topic.place(self.partition), self.unread.start);
        if offset >= readable_end {
            // A new leader's watermarks start out behind the old one's.
            return Err(Error::transient(
                "unavailable",
                format!("{place} can be read only below offset {readable_end}"),
            ));
        }
        self.empty_answers += 1;
        if self.empty_answers < EMPTY_FOR_GOOD {
            return Ok(None);
        }
        // Before Kafka 4.0 the cleaner could remove a log's whole tail. Remote storage that is slow looks the same,
        // so this is taken for the end only on a topic that is known to compact.
        let was_cut = self.next_batch_bytes > crate::record::BATCH_HEADER_BYTES;
        let compacts = self.topic.settings().await?.map(|settings| settings.compacts());
        if !was_cut && compacts == Some(true) {
            tracing::info!("{place} holds no record from offset {offset} to {readable_end}");
            return Ok(Some(self.chunk(readable_end, Bytes::new(), Vec::new())));
        }
        let error =
            Error::transient("unavailable", format!("{place} returns no records at offset {offset}, short of its end"));
        Err(match compacts {
            None => error.with_hint("compaction may have removed them; DescribeConfigs on the topic would show that"),
            Some(_) => error,
        })
    }

    fn throttled(&mut self, since: Instant) -> Result<()> {
        self.throttles += 1;
        let starved = self.shared.locked().last_data.map_or(since, |last| last.max(since)).elapsed();
        if self.throttles < THROTTLES_BEFORE_GIVING_UP || starved < self.topic.client().config().timeout {
            return Ok(());
        }
        let message = format!("a quota lets no batch of {} through", self.topic.place(self.partition));
        Err(Error::failed("quota", message)
            .given_up(starved)
            .with_hint("raise consumer_byte_rate for this client or user"))
    }

    async fn out_of_range(&self) -> Result<Chunk> {
        self.topic.check_identity().await?;
        let low = self.topic.bounds(&[self.partition], Position::Earliest, self.isolation).await?[&self.partition];
        if low <= self.unread.start {
            return Err(self.topic.truncated(self.partition, self.unread.start));
        }
        Ok(Chunk::of_lost(self.topic.0.name.clone(), self.partition, self.unread.start..low.min(self.unread.end)))
    }

    /// After an unclean election the same offsets can name other records (KIP-320).
    async fn check_history(&mut self, leader: Leader) -> Result<()> {
        if self.epoch >= 0 && leader.epoch > self.epoch {
            let end = self.topic.epoch_ends(&[self.partition], Some(self.epoch)).await?[&self.partition];
            if let Some(end) = end.filter(|&end| end < self.unread.end) {
                return Err(self.topic.truncated(self.partition, end));
            }
            self.epoch = leader.epoch;
        }
        Ok(())
    }
}

impl Topic {
    pub(crate) fn truncated(&self, partition: i32, offset: i64) -> Error {
        Error::failed(
            "truncated",
            format!("{} was cut back during the run, at or below offset {offset}", self.place(partition)),
        )
        .with_hint("an unclean leader election or a new topic of that name lost records: check the brokers' logs")
    }
}
