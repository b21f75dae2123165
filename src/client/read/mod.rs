//! Reading ranges of partitions: the one path by which every command sees records.
//!
//! A [`reader`] fetches chunks, a chunk yields borrowed records and an account of its offsets, and a
//! [`Scanner`] overlaps fetching with work on the chunks, within a budget of bytes.

mod fetch_sizer;
mod reader;
mod scanner;
mod tail;
mod times;

use std::ops::Range;

pub use scanner::{Scan, Scanner};

use super::{Isolation, Topic};
use crate::read::with_codecs;
use crate::{Code, Error, Record, Result};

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
            return Err(Error::invalid(Code::Offset, format!("{} is not an offset", offsets.start)));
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
        let (place, first, last) = (self.partition_name(partition), lost.start, lost.end - 1);
        Error::failed(
            Code::Gaps,
            format!("retention removed offsets {first} to {last} of {place} before they were read"),
        )
    }
}
