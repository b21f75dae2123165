//! Finding batches in fetched bytes, and reading their headers.

use std::ops::Range;

use super::{Codecs, Compression, MAX_BATCH_BYTES, Records, Unreadable, prefetch};

pub const BATCH_HEADER_BYTES: usize = 61;
/// The base offset and the length, which the length does not count.
pub(super) const PREFIX_BYTES: usize = 12;
/// In a row of batches up to this size, each would wait for its memory unless that was asked for earlier.
const MAX_SMALL_BATCH_BYTES: usize = 1 << 10;

// Where the header's fields start.
const LENGTH_AT: usize = 8;
const MAGIC_AT: usize = 16;
pub(super) const CHECKSUM_AT: usize = 17;
/// The checksum covers everything from the attributes on.
pub(super) const ATTRIBUTES_AT: usize = 21;
const LAST_OFFSET_DELTA_AT: usize = 23;
const BASE_TIMESTAMP_AT: usize = 27;
const MAX_TIMESTAMP_AT: usize = 35;
const PRODUCER_ID_AT: usize = 43;
const PRODUCER_EPOCH_AT: usize = 51;
const BASE_SEQUENCE_AT: usize = 53;
const RECORD_COUNT_AT: usize = 57;

// The bits of the attributes' low byte.
const CODEC: u8 = 0b111;
const LOG_APPEND_TIME: u8 = 1 << 3;
const TRANSACTIONAL: u8 = 1 << 4;
const CONTROL: u8 = 1 << 5;

/// An idempotent producer, and the sequence number of a batch's first record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Producer {
    pub id: i64,
    pub epoch: i16,
    pub sequence: i32,
}

impl Producer {
    pub const NONE: Self = Self { id: -1, epoch: -1, sequence: -1 };

    /// Sequence numbers wrap from `i32::MAX` to 0, not to a negative number.
    pub fn after(self, records: usize) -> Self {
        if self.id < 0 {
            return self;
        }
        Self { sequence: self.sequence.wrapping_add(records as i32) & i32::MAX, ..self }
    }
}

/// What lies at the front of fetched bytes.
pub enum Framed<'a> {
    Whole(Batch<'a>),
    /// Brokers cut the last batch of a fetch at any byte. `bytes` is its size, or a header's if that is cut off too.
    Cut {
        bytes: usize,
    },
}

pub fn frame(bytes: &[u8]) -> Result<Framed<'_>, Unreadable> {
    let Some(&magic) = bytes.get(MAGIC_AT) else {
        return Ok(Framed::Cut { bytes: BATCH_HEADER_BYTES });
    };
    match magic {
        2 => {}
        0 | 1 => return Err(Unreadable::OldFormat { magic }),
        _ => return Err(Unreadable::Corrupt("unknown message format")),
    }
    let length = PREFIX_BYTES + u32::from_be_bytes(field(bytes, LENGTH_AT)) as usize;
    if length < BATCH_HEADER_BYTES {
        return Err(Unreadable::Corrupt("shorter than its header"));
    }
    if length > MAX_BATCH_BYTES {
        return Err(Unreadable::TooLarge);
    }
    let Some(bytes) = bytes.get(..length) else {
        return Ok(Framed::Cut { bytes: length });
    };
    if length <= MAX_SMALL_BATCH_BYTES {
        prefetch::ahead_of(bytes.as_ptr(), length);
    }
    let batch = Batch { bytes };
    // Adding any delta to the base offset must not overflow.
    let fits = (0..i64::MAX - (1 << 32)).contains(&batch.base_offset()) && batch.last_offset_delta() >= 0;
    if fits { Ok(Framed::Whole(batch)) } else { Err(Unreadable::Corrupt("impossible offsets")) }
}

#[inline(always)]
fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    bytes[at..at + N].try_into().expect("the range has that length")
}

/// One whole batch. Its checksum is tested by [`Batch::check`].
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    bytes: &'a [u8],
}

impl<'a> Batch<'a> {
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn record_count(&self) -> u32 {
        u32::from_be_bytes(field(self.bytes, RECORD_COUNT_AT))
    }

    pub fn max_timestamp(&self) -> i64 {
        i64::from_be_bytes(field(self.bytes, MAX_TIMESTAMP_AT))
    }

    fn base_offset(&self) -> i64 {
        i64::from_be_bytes(field(self.bytes, 0))
    }

    fn last_offset_delta(&self) -> i32 {
        i32::from_be_bytes(field(self.bytes, LAST_OFFSET_DELTA_AT))
    }

    /// Reading goes on at the end of this span. Compaction keeps the span even when it removes the last records.
    pub fn offsets(&self) -> Range<i64> {
        self.base_offset()..self.base_offset() + i64::from(self.last_offset_delta()) + 1
    }

    fn attributes(&self) -> u8 {
        self.bytes[ATTRIBUTES_AT + 1]
    }

    pub fn is_transactional(&self) -> bool {
        self.attributes() & TRANSACTIONAL != 0
    }

    pub fn has_append_time(&self) -> bool {
        self.attributes() & LOG_APPEND_TIME != 0
    }

    pub fn is_control(&self) -> bool {
        self.attributes() & CONTROL != 0
    }

    pub fn compression(&self) -> Result<Compression, Unreadable> {
        Compression::from_id(self.attributes() & CODEC).ok_or(Unreadable::Corrupt("unknown compression codec"))
    }

    pub fn producer(&self) -> Producer {
        Producer {
            id: i64::from_be_bytes(field(self.bytes, PRODUCER_ID_AT)),
            epoch: i16::from_be_bytes(field(self.bytes, PRODUCER_EPOCH_AT)),
            sequence: i32::from_be_bytes(field(self.bytes, BASE_SEQUENCE_AT)),
        }
    }

    pub fn check(&self) -> Result<(), Unreadable> {
        let stored = u32::from_be_bytes(field(self.bytes, CHECKSUM_AT));
        if crc_fast::crc32_iscsi(&self.bytes[ATTRIBUTES_AT..]) == stored {
            Ok(())
        } else {
            Err(Unreadable::Corrupt("wrong checksum"))
        }
    }

    pub fn records<'b>(&self, partition: i32, codecs: &'b mut Codecs) -> Result<Records<'b>, Unreadable>
    where
        'a: 'b,
    {
        let count = self.record_count();
        // Compaction leaves empty batches that name a codec but hold no compressed data.
        let compression = if count == 0 { Compression::None } else { self.compression()? };
        let body = if count == 0 { &[][..] } else { &self.bytes[BATCH_HEADER_BYTES..] };
        Ok(Records {
            rest: codecs.decompress(compression, body)?,
            left: count,
            partition,
            base_offset: self.base_offset(),
            allowed_deltas: 0..i64::from(self.last_offset_delta()) + 1,
            base_timestamp: i64::from_be_bytes(field(self.bytes, BASE_TIMESTAMP_AT)),
            // With LogAppendTime, the broker stamps only the batch, and that overrides the records' own times.
            append_time: self.has_append_time().then(|| self.max_timestamp()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequences_wrap_to_zero() {
        let producer = Producer { id: 7, epoch: 0, sequence: i32::MAX - 1 };
        assert_eq!([1, 2, 5].map(|records| producer.after(records).sequence), [i32::MAX, 0, 3]);
        assert_eq!(Producer::NONE.after(5), Producer::NONE);
    }
}
