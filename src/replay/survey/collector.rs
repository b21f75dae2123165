//! What a caller takes from the chosen records, in memory that does not grow with a batch.

use crate::offset_set::Runs;
use crate::read::Chunk;
use crate::record::Codecs;
use crate::{Record, Result};

/// A part stops growing at this size.
pub const MAX_PART_BYTES: usize = 1 << 20;

/// Something more that a caller wants of each chosen record.
pub trait Collector: Send + Sync + 'static {
    /// What is gathered from one chunk, on any thread.
    type Part: Default + Send + 'static;

    fn collect(&self, part: &mut Self::Part, record: &Record<'_>);

    fn bytes(part: &Self::Part) -> usize;

    /// Takes the parts of each partition in order.
    fn deliver(&self, part: Self::Part) -> Result<()>;

    /// Whether partitions must be read one after another, for now.
    fn is_ordered(&self) -> bool;

    /// Whether `record` alone would make a part too large. It then goes to [`Self::deliver_large`].
    fn is_large(&self, _record: &Record<'_>) -> bool {
        false
    }

    /// Takes a large record, in its turn among the parts.
    fn deliver_large(&self, record: &Record<'_>) -> Result<()> {
        let mut part = Self::Part::default();
        self.collect(&mut part, record);
        self.deliver(part)
    }
}

impl Collector for () {
    type Part = ();

    fn collect(&self, (): &mut (), _: &Record<'_>) {}

    fn bytes((): &()) -> usize {
        0
    }

    fn deliver(&self, (): ()) -> Result<()> {
        Ok(())
    }

    fn is_ordered(&self) -> bool {
        false
    }
}

/// The chosen records of a batch that did not fit into its part. They are read again when it is their turn.
pub struct Overflow {
    pub batch: Chunk,
    pub offsets: Runs,
}

impl Overflow {
    pub fn bytes(&self) -> usize {
        self.batch.unread_bytes() + self.offsets.bytes()
    }

    pub fn deliver<C: Collector>(mut self, collector: &C) -> Result<()> {
        let mut offsets = self.offsets.offsets().peekable();
        let mut part = C::Part::default();
        let mut take = |record: &Record<'_>| {
            let is_large = collector.is_large(record);
            if is_large || C::bytes(&part) >= MAX_PART_BYTES {
                collector.deliver(std::mem::take(&mut part))?;
            }
            if is_large {
                return collector.deliver_large(record);
            }
            collector.collect(&mut part, record);
            Ok(())
        };
        let mut outcome = Ok(());
        self.batch.scan_batch(&mut Codecs::default(), |record| {
            if outcome.is_ok() && offsets.next_if_eq(&record.offset).is_some() {
                outcome = take(record);
            }
        })?;
        outcome.and_then(|()| collector.deliver(part))
    }
}
