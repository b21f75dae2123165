//! The times of records at the edges of a range.

use std::ops::Range;

use super::Scanner;
use crate::{Record, Result};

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

    /// The same of the last. A log can end in any number of markers and aborted records, so this steps back.
    pub async fn last_time(&self, partition: i32, mut offsets: Range<i64>) -> Result<Option<i64>> {
        let mut step = 2i64;
        while !offsets.is_empty() {
            let from = offsets.end.saturating_sub(step).max(offsets.start);
            let mut last = None;
            self.probe(partition, from..offsets.end, |chunk, codecs| {
                chunk.scan(codecs, |record| last = Some(record.timestamp())).map(|()| None::<()>)
            })
            .await?;
            if let Some(time) = last {
                return Ok(time);
            }
            (offsets.end, step) = (from, step.saturating_mul(8));
        }
        Ok(None)
    }
}
