//! Fetching one range of one partition, through leader changes, quotas, compaction and retention.
//!
//! It ends by position, never by a record or a count: the last offset may be a marker, aborted, or compacted away.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::fetch_sizer::FetchSizer;
use super::tail::Tail;
use crate::client::fetch::{FetchAt, Fetched};
use crate::client::leaders::Leader;
use crate::client::{Isolation, Position, Retry, Topic};
use crate::read::Chunk;
use crate::record::{Framed, frame};
use crate::{Code, Error, Result};

/// After this many empty answers a partition is asked for alone, where even an oversized batch is returned.
const EMPTY_IN_COMPANY: u32 = 2;
const MAX_WAIT: Duration = Duration::from_millis(500);
/// For records that exist and do not come. Some brokers give a read from remote storage only as long as the fetch allows.
const MAX_WAIT_FOR_REMOTE_STORAGE: Duration = Duration::from_secs(10);

/// What the readers of one scanner have learnt together.
#[derive(Default)]
pub struct FetchStats {
    pub sizer: FetchSizer,
    /// The last chunk stayed on the thread that read it. Such chunks trade their input for their output one at a time,
    /// so the next takes a share for only the larger of the two. A wrong guess is too small by half at most.
    pub works_on_arrival: bool,
}

pub struct Reader {
    topic: Topic,
    partition: i32,
    unread: Range<i64>,
    isolation: Isolation,
    shared: Arc<Mutex<FetchStats>>,
    /// This partition's own figures, once there are any.
    sizer: Option<FetchSizer>,
    /// The leader epoch under which the range is known to be intact, or -1.
    epoch: i32,
    /// The size of the next batch, if a fetch has shown its front.
    next_batch_bytes: usize,
    /// `None` after progress, so that waiting for the budget does not count against the timeout.
    attempts: Option<Attempts>,
}

/// The fetches at one offset that have brought nothing so far.
struct Attempts {
    retry: Retry,
    empty_answers: u32,
    throttles: u32,
    throttled_since: Option<Instant>,
    /// Set once it is known that the empty answers cannot be taken for the end of the log.
    hint: Option<&'static str>,
}

impl Reader {
    pub fn new(
        topic: Topic,
        partition: i32,
        offsets: Range<i64>,
        isolation: Isolation,
        shared: Arc<Mutex<FetchStats>>,
    ) -> Self {
        Self {
            epoch: topic.end_epoch(partition),
            topic,
            partition,
            unread: offsets,
            isolation,
            shared,
            sizer: None,
            next_batch_bytes: 0,
            attempts: None,
        }
    }

    pub fn is_done(&self) -> bool {
        self.unread.is_empty()
    }

    pub fn wanted_bytes(&self, most_offsets: i64) -> usize {
        let shared = self.shared.lock().sizer;
        let mut sizer = self.sizer.unwrap_or(shared);
        sizer.expansion = shared.expansion;
        // A fetch that is larger than a quota's whole window is throttled every time.
        let halvings = self.attempts.as_ref().map_or(0, |attempts| attempts.throttles.min(8));
        let bytes = sizer.fetch_bytes(most_offsets.min(self.unread.end - self.unread.start)) >> halvings;
        bytes.max(self.next_batch_bytes)
    }

    /// One attempt, which brings nothing if it has to be repeated.
    pub async fn fetch(&mut self, bytes: usize) -> Result<Option<Chunk>> {
        let mut attempts = self.attempts.take().unwrap_or_else(|| Attempts {
            retry: self.topic.client().retry(),
            empty_answers: 0,
            throttles: 0,
            throttled_since: None,
            hint: None,
        });
        match self.attempt(bytes, &mut attempts).await {
            Ok(Some(chunk)) => {
                self.unread.start = chunk.unread().end;
                return Ok(Some(chunk));
            }
            Ok(None) => {}
            Err(error) => self.topic.recover(&mut attempts.retry, error).await?,
        }
        self.attempts = Some(attempts);
        Ok(None)
    }

    async fn attempt(&mut self, bytes: usize, attempts: &mut Attempts) -> Result<Option<Chunk>> {
        let began = Instant::now();
        let leader = self.topic.leader(self.partition)?;
        self.check_history(leader).await?;
        let max_wait = if attempts.hint.is_some() { MAX_WAIT_FOR_REMOTE_STORAGE } else { MAX_WAIT };
        let at = FetchAt {
            partition: self.partition,
            offset: self.unread.start,
            bytes,
            isolation: self.isolation,
            alone: attempts.empty_answers >= EMPTY_IN_COMPANY,
            max_wait: max_wait.min(attempts.retry.left() / 2).max(MAX_WAIT),
            throttled_since: attempts.throttled_since.take(),
        };
        let served = self.topic.fetch_from(leader, at).await?;
        attempts.retry.excuse(served.throttled);
        match served.answer {
            Fetched::Throttled => {
                attempts.throttles += 1;
                attempts.throttled_since = at.throttled_since.or(Some(began));
                Ok(None)
            }
            Fetched::OutOfRange => self.out_of_range().await.map(Some),
            Fetched::Bytes { batches, aborted, readable_end } => {
                let is_empty = batches.is_empty();
                if let Some((batches, through)) = self.whole_batches(batches)? {
                    return Ok(Some(self.chunk(through, batches, aborted)));
                }
                self.check_readable(readable_end)?;
                attempts.empty_answers += 1;
                if !at.alone {
                    return Ok(None);
                }
                if is_empty && attempts.hint.is_none() {
                    match self.topic.examine_tail(leader, at, readable_end).await? {
                        Tail::Removed => return Ok(Some(self.removed_tail(readable_end))),
                        Tail::Unproved(hint) => attempts.hint = Some(hint),
                        Tail::AskAgain => {}
                    }
                }
                Err(self.nothing_came(readable_end, attempts.hint))
            }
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
                    let place = self.topic.partition_name(self.partition);
                    return Err(Error::from(cause).within(format!("{place}, offset {}", self.unread.start)));
                }
            }
        }
        let Some(offsets) = offsets.filter(|offsets| offsets.end > self.unread.start) else {
            return Ok(None);
        };
        for sizer in [self.sizer.get_or_insert_default(), &mut self.shared.lock().sizer] {
            sizer.saw_batches(length, offsets.end - offsets.start, largest);
        }
        Ok(Some((batches.slice(..length), offsets.end)))
    }

    /// A new leader's watermarks start out behind the old one's.
    fn check_readable(&self, readable_end: i64) -> Result<()> {
        if self.unread.start < readable_end {
            return Ok(());
        }
        let place = self.topic.partition_name(self.partition);
        Err(Error::transient(Code::Unavailable, format!("{place} can be read only below offset {readable_end}")))
    }

    fn removed_tail(&self, end: i64) -> Chunk {
        let place = self.topic.partition_name(self.partition);
        tracing::info!("{place} holds no record from offset {} to {end}", self.unread.start);
        self.chunk(end, Bytes::new(), Vec::new())
    }

    fn nothing_came(&self, end: i64, hint: Option<&'static str>) -> Error {
        let place = self.topic.partition_name(self.partition);
        let message = format!("{place} returns no records at offset {}, short of its end at {end}", self.unread.start);
        let error = Error::transient(Code::Unavailable, message);
        match hint {
            Some(hint) => error.with_hint(hint),
            None => error,
        }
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
            Code::Truncated,
            format!("{} was cut back during the run, at or below offset {offset}", self.partition_name(partition)),
        )
        .with_hint("an unclean leader election or a new topic of that name lost records: check the brokers' logs")
    }
}
