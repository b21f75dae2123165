//! Searches that read little: the records at the edges of a range, and the offset for a time.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Scanner;
use crate::client::Position;
use crate::read::for_partitions;
use crate::{Isolation, Record, Result, Topic, Watermarks};

impl Scanner {
    /// The offset and timestamp of the first record in `offsets` that `wanted` accepts.
    pub async fn first_record(
        &self,
        partition: i32,
        offsets: Range<i64>,
        wanted: impl Fn(&Record<'_>) -> bool,
    ) -> Result<Option<(i64, Option<i64>)>> {
        self.probe(partition, offsets, |chunk, codecs| {
            let mut first = None;
            while first.is_none()
                && chunk.scan_batch(codecs, |record| {
                    if first.is_none() && wanted(record) {
                        first = Some((record.offset, record.timestamp()));
                    }
                })?
            {}
            Ok(first)
        })
        .await
    }

    /// The timestamp of the first record in `offsets`, if there is one and it has one.
    pub async fn first_time(&self, partition: i32, offsets: Range<i64>) -> Result<Option<i64>> {
        Ok(self.first_record(partition, offsets, |_| true).await?.and_then(|(_, time)| time))
    }

    /// The same of the last.
    pub async fn last_time(&self, partition: i32, offsets: Range<i64>) -> Result<Option<i64>> {
        Ok(self.last_record(partition, offsets).await?.and_then(|(_, time)| time))
    }

    /// Its offset and timestamp. A log can end in any number of markers and aborted records, so this steps back.
    pub async fn last_record(&self, partition: i32, mut offsets: Range<i64>) -> Result<Option<(i64, Option<i64>)>> {
        let (mut last, mut step) = (None, 2i64);
        while last.is_none() && !offsets.is_empty() {
            let from = offsets.end.saturating_sub(step).max(offsets.start);
            self.probe(partition, from..offsets.end, |chunk, codecs| {
                chunk.scan(codecs, |record| last = Some((record.offset, record.timestamp()))).map(|()| None::<()>)
            })
            .await?;
            (offsets.end, step) = (from, step.saturating_mul(8));
        }
        Ok(last)
    }

    /// The first offset at or after `time_ms` in each partition of `marks`, which must be older than this call.
    ///
    /// A broker searches one segment only, and finds nothing if that one's matches have been deleted. A last record
    /// that is new enough gives it away; a lookup that `is_thorough` searches the log without that sign.
    pub async fn offsets_for_time(
        &self,
        marks: &BTreeMap<i32, Watermarks>,
        time_ms: i64,
        is_thorough: bool,
    ) -> Result<BTreeMap<i32, Option<i64>>> {
        let partitions: Vec<_> = marks.keys().copied().collect();
        let listed = self.topic().list_offsets(&partitions, Position::Time(time_ms), self.isolation()).await?;
        let checks = listed.into_iter().map(|(partition, listed)| async move {
            let retained = marks[&partition].low..marks[&partition].end(self.isolation());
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
        let marks = self.watermarks().await?;
        Scanner::new(self, Isolation::ReadUncommitted).offsets_for_time(&marks, time_ms, false).await
    }
}
