//! Searches that read little: the records at the edges of a range, and the offset for a time.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Scanner;
use crate::client::Position;
use crate::read::for_partitions;
use crate::{Code, Isolation, Record, Result, Topic, Watermarks};

/// What [`Topic::describe_partitions`] finds. Times are in epoch milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartitionDescription {
    /// Where the partition begins and ends.
    pub watermarks: Watermarks,
    /// The timestamp of its first record, if there is one that this principal can read.
    pub first_timestamp: Option<i64>,
    /// The same for its last record.
    pub last_timestamp: Option<i64>,
    /// The lowest offset whose timestamp is at least the time that was asked about, if there is one.
    pub offset_for_time: Option<i64>,
}

impl Scanner {
    /// The offset and timestamp of the first record in `offsets` that `wanted` accepts.
    pub async fn first_record(
        &self,
        partition: i32,
        offsets: Range<i64>,
        wanted: impl Fn(&Record<'_>) -> bool,
    ) -> Result<Option<(i64, Option<i64>)>> {
        let search = self.probe(partition, offsets, |chunk, codecs| {
            let mut first = None;
            let mut has_more = true;
            while has_more && first.is_none() {
                has_more = chunk.scan_batch(codecs, |record| {
                    if first.is_none() && wanted(record) {
                        first = Some((record.offset, record.timestamp()));
                    }
                })?;
            }
            Ok(first)
        });
        search.await
    }

    /// The offset and timestamp of the last record in `offsets`.
    ///
    /// A log can end in any number of markers and aborted records, so this searches backwards, in growing steps.
    pub async fn last_record(&self, partition: i32, mut offsets: Range<i64>) -> Result<Option<(i64, Option<i64>)>> {
        let mut last = None;
        let mut step = 2i64;
        while last.is_none() && !offsets.is_empty() {
            let from = offsets.end.saturating_sub(step).max(offsets.start);
            let reading_all = self.probe(partition, from..offsets.end, |chunk, codecs| {
                chunk.scan(codecs, |record| last = Some((record.offset, record.timestamp())))?;
                Ok(None::<()>)
            });
            reading_all.await?;
            offsets.end = from;
            step = step.saturating_mul(8);
        }
        Ok(last)
    }

    /// The timestamp of the first record in `offsets`, if there is one and it has one.
    pub async fn first_time(&self, partition: i32, offsets: Range<i64>) -> Result<Option<i64>> {
        Ok(self.first_record(partition, offsets, |_| true).await?.and_then(|(_, time)| time))
    }

    /// The same for the last record.
    pub async fn last_time(&self, partition: i32, offsets: Range<i64>) -> Result<Option<i64>> {
        Ok(self.last_record(partition, offsets).await?.and_then(|(_, time)| time))
    }

    /// The first offset at or after `time_ms` in each partition of `watermarks`, which must be older than this call.
    ///
    /// A broker searches only the first segment that has such a time. If the matches there have been deleted, it finds
    /// nothing, although later segments may hold more. So where it finds nothing in a log that has lost its front, the
    /// log is read: always if `is_thorough`, and otherwise only if its last record is new enough.
    pub async fn offsets_for_time(
        &self,
        watermarks: &BTreeMap<i32, Watermarks>,
        time_ms: i64,
        is_thorough: bool,
    ) -> Result<BTreeMap<i32, Option<i64>>> {
        let partitions: Vec<_> = watermarks.keys().copied().collect();
        let listed = self.topic().list_offsets(&partitions, Position::Time(time_ms), self.isolation).await?;
        let checks = listed.into_iter().map(|(partition, listed)| async move {
            let retained = watermarks[&partition].low..watermarks[&partition].end(self.isolation);
            let may_be_hidden = listed.is_none() && retained.start > 0 && !self.topic().denies_reading();
            if may_be_hidden && (is_thorough || self.last_time(partition, retained.clone()).await? >= Some(time_ms)) {
                let first = self.first_record(partition, retained, |record| record.timestamp >= time_ms).await?;
                return Ok((partition, first.map(|(offset, _)| offset)));
            }
            Ok((partition, listed))
        });
        Ok(for_partitions(checks.collect()).await?.into_iter().collect())
    }
}

impl Topic {
    /// For every partition, the lowest offset whose timestamp is at least `time_ms`, or `None` if all are older.
    ///
    /// Timestamps are not ordered in a log, so older records may follow that offset.
    pub async fn offsets_for_time(&self, time_ms: i64) -> Result<BTreeMap<i32, Option<i64>>> {
        let watermarks = self.watermarks().await?;
        Scanner::new(self, Isolation::ReadUncommitted).offsets_for_time(&watermarks, time_ms, false).await
    }

    /// Each partition's bounds, the times at its two ends, and its offset for `time_ms` if that is given.
    ///
    /// It is meant for looking at a cluster in trouble, so it leaves out partitions that have no leader, where
    /// [`Self::watermarks`] would wait for one.
    pub async fn describe_partitions(&self, time_ms: Option<i64>) -> Result<BTreeMap<i32, PartitionDescription>> {
        let all_watermarks = self.watermarks_where_led(&self.all_partitions()).await?;
        let scanner = &Scanner::new(self, Isolation::ReadUncommitted);
        let offsets_for_time = &match time_ms {
            Some(time_ms) => scanner.offsets_for_time(&all_watermarks, time_ms, false).await?,
            None => BTreeMap::new(),
        };
        let descriptions = all_watermarks.into_iter().map(|(partition, watermarks)| async move {
            let readable = if self.denies_reading() { 0..0 } else { watermarks.low..watermarks.high };
            let first = scanner.first_time(partition, readable.clone());
            let last = scanner.last_time(partition, readable);
            let (first_timestamp, last_timestamp) = match tokio::try_join!(first, last) {
                // The watermarks are still worth having.
                Err(error) if error.is(Code::OldFormat) => (None, None),
                times => times?,
            };
            let offset_for_time = offsets_for_time.get(&partition).copied().flatten();
            Ok((partition, PartitionDescription { watermarks, first_timestamp, last_timestamp, offset_for_time }))
        });
        Ok(for_partitions(descriptions.collect()).await?.into_iter().collect())
    }
}
