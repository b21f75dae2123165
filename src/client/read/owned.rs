//! Records that outlive the batch that they were read from.
//!
//! The records of a chunk are packed into one buffer, which they then share. Each is its size, its offset and its
//! timestamp, and then its key, its value and each header's name and value. Such a field is a length, or -1 for null,
//! and that many bytes. The numbers have fixed widths, so that an accessor has next to nothing to decode.

use bytes::{Buf, BufMut, Bytes};

use crate::Record;

const OFFSET_AT: usize = 4;
const TIMESTAMP_AT: usize = 12;
const FIELDS_AT: usize = 20;

/// A record that can be kept, cloned and sent between threads without a copy or an allocation.
///
/// It shares a buffer of about a megabyte with the records around it, and that buffer lives as long as any of them.
/// To keep a few records out of many for long, copy their fields.
#[derive(Clone, PartialEq, Eq)]
pub struct OwnedRecord {
    partition: i32,
    packed: Bytes,
}

impl OwnedRecord {
    /// The partition that holds the record.
    #[inline]
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// The record's offset in its partition.
    #[inline]
    pub fn offset(&self) -> i64 {
        (&self.packed[OFFSET_AT..]).get_i64_le()
    }

    /// The time that a consumer sees, in epoch milliseconds, if the record has one.
    #[inline]
    pub fn timestamp(&self) -> Option<i64> {
        Some((&self.packed[TIMESTAMP_AT..]).get_i64_le()).filter(|&timestamp| timestamp >= 0)
    }

    /// The key. A null key is `None`, which differs from an empty one.
    #[inline]
    pub fn key(&self) -> Option<&[u8]> {
        self.fields().next().flatten()
    }

    /// The value. A tombstone's is `None`.
    #[inline]
    pub fn value(&self) -> Option<&[u8]> {
        self.fields().nth(1).flatten()
    }

    /// The headers as `(name, value)`, in order. Names may repeat.
    pub fn headers(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> + Clone {
        let mut fields = self.fields().skip(2);
        std::iter::from_fn(move || fields.next().flatten().zip(fields.next()))
    }

    #[inline]
    fn fields(&self) -> impl Iterator<Item = Option<&[u8]>> + Clone {
        let mut rest = &self.packed[FIELDS_AT..];
        std::iter::from_fn(move || {
            let length = rest.try_get_i32_le().ok()?;
            Some(usize::try_from(length).ok().and_then(|length| rest.split_off(..length)))
        })
    }
}

impl std::fmt::Debug for OwnedRecord {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut record = formatter.debug_struct("OwnedRecord");
        record.field("partition", &self.partition).field("offset", &self.offset()).finish_non_exhaustive()
    }
}

/// Records of one partition, as [`pack`] has laid them out.
#[derive(Default)]
pub struct PackedRecords {
    pub partition: i32,
    pub bytes: Bytes,
}

impl Iterator for PackedRecords {
    type Item = OwnedRecord;

    #[inline]
    fn next(&mut self) -> Option<OwnedRecord> {
        let size = u32::from_le_bytes(*self.bytes.first_chunk()?);
        Some(OwnedRecord { partition: self.partition, packed: self.bytes.split_to(size as usize) })
    }
}

#[inline]
pub fn pack(record: &Record<'_>, buffer: &mut Vec<u8>) {
    let start = buffer.len();
    buffer.put_u32_le(0);
    buffer.put_i64_le(record.offset);
    buffer.put_i64_le(record.timestamp);
    pack_field(record.key(), buffer);
    pack_field(record.value(), buffer);
    for (name, value) in record.headers() {
        pack_field(Some(name), buffer);
        pack_field(value, buffer);
    }
    let size = (buffer.len() - start) as u32;
    buffer[start..start + OFFSET_AT].copy_from_slice(&size.to_le_bytes());
}

#[inline]
fn pack_field(field: Option<&[u8]>, buffer: &mut Vec<u8>) {
    buffer.put_i32_le(field.map_or(-1, |field| field.len() as i32));
    buffer.extend_from_slice(field.unwrap_or_default());
}
