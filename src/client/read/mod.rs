//! Reading ranges of partitions: the one path by which every command sees records.
//!
//! A [`reader`] fetches [`Chunk`]s, a chunk yields borrowed records and an [`Account`] of its offsets, and a
//! [`Scanner`] overlaps fetching with work on the chunks, within a budget of bytes.

mod chunk;
mod gauge;
mod reader;
mod scanner;
mod tail;
mod times;

use std::ops::Range;

use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};

pub use chunk::{Account, Chunk};
pub use scanner::{Scan, Scanner};

use super::workers::with_codecs;
use super::{Isolation, Topic};
use crate::{Error, Record, Result};

/// Enough to fill a request with small partitions. Large ones are limited by the budget long before.
pub(super) const PARTITIONS_AT_ONCE: usize = 256;

/// Runs the futures, one for each partition, a bounded number at a time. The results keep their order.
pub async fn for_partitions<T>(work: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    let numbered = work.into_iter().enumerate().map(|(index, work)| work.map_ok(move |value| (index, value)));
    let numbered: Vec<_> = numbered.collect();
    let mut results: Vec<_> = stream::iter(numbered).buffer_unordered(PARTITIONS_AT_ONCE).try_collect().await?;
    results.sort_unstable_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, value)| value).collect())
}

impl Topic {
    /// Shows `visit` every record of `partition` whose offset lies in `offsets`, in order.
    ///
    /// It stops at the end of what can be read now, so `start..i64::MAX` reads to the end of the log. Offsets that
    /// retention has removed are an error with the code `gaps`.
    pub async fn fetch(
        &self,
        partition: i32,
        offsets: Range<i64>,
        isolation: Isolation,
        mut visit: impl FnMut(&Record<'_>),
    ) -> Result<()> {
        if offsets.start < 0 {
            return Err(Error::invalid("offset", format!("{} is not an offset", offsets.start)));
        }
        let end = offsets.end.min(self.watermarks_of(&[partition]).await?[&partition].end(isolation));
        let mut reader =
            reader::Reader::new(self.clone(), partition, offsets.start..end, isolation, Default::default());
        while !reader.is_done() {
            let Some(mut chunk) = reader.fetch(reader.wanted_bytes(i64::MAX)).await? else { continue };
            if let Some(lost) = chunk.lost() {
                return Err(self.gap_error(partition, &lost));
            }
            with_codecs(|codecs| chunk.scan(codecs, &mut visit))?;
        }
        Ok(())
    }

    pub(crate) fn gap_error(&self, partition: i32, lost: &Range<i64>) -> Error {
        let (place, first, last) = (self.place(partition), lost.start, lost.end - 1);
        Error::failed("gaps", format!("retention removed offsets {first} to {last} of {place} before they were read"))
    }
}
