//! A batch on its way out, which knows the source offsets of its records.

use crate::buffer::BufferPool;
use crate::offset_set::Runs;
use crate::record::{Codecs, SealedBatch};
use crate::{Code, Error, Result};

#[derive(Clone)]
pub struct Outgoing {
    pub source: i32,
    pub destination: i32,
    pub batch: SealedBatch,
    /// Rising, and never empty.
    pub offsets: Runs,
}

impl Outgoing {
    pub fn first(&self) -> i64 {
        self.offsets.0[0].start
    }

    pub fn last(&self) -> i64 {
        self.offsets.0[self.offsets.0.len() - 1].end - 1
    }

    pub fn count(&self) -> u64 {
        self.batch.count as u64
    }

    /// The records whose source offsets `keeps` accepts, if there are any.
    pub fn subset(&self, keeps: impl Fn(i64) -> bool, codecs: &mut Codecs, pool: &BufferPool) -> Result<Option<Self>> {
        let (mut all, mut offsets) = (self.offsets.offsets(), Runs::default());
        let batch = self.batch.subset(
            |_| all.next().filter(|&offset| keeps(offset)).map(|offset| offsets.push(offset)).is_some(),
            codecs,
            pool,
        )?;
        Ok(batch.map(|batch| Self { batch, offsets, ..*self }))
    }

    /// The first `count` records and the rest, as batches of their own.
    pub fn split(&self, count: usize, codecs: &mut Codecs, pool: &BufferPool) -> Result<Vec<Self>> {
        let border = self.offsets.offsets().nth(count).unwrap_or(i64::MAX);
        let halves = [
            self.subset(|offset| offset < border, codecs, pool)?,
            self.subset(|offset| offset >= border, codecs, pool)?,
        ];
        Ok(halves.into_iter().flatten().collect())
    }

    /// The error for a batch of one record that the destination does not take.
    pub fn too_large(&self, source: &str, destination: &str, limit: Option<usize>) -> Error {
        let limit = limit.map_or(String::new(), |limit| format!(", whose max.message.bytes is {limit}"));
        let (offset, partition, size) = (self.first(), self.source, self.batch.size());
        let message = format!(
            "offset {offset} of {source} partition {partition} is {size} bytes with its headers, too large for {destination}{limit}"
        );
        Error::failed(Code::TooLarge, message).with_hint("raise max.message.bytes on the destination, and run it again")
    }
}
