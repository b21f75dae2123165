//! A stored batch with only some of its records, which keep their offsets, as they do under Kafka's compaction.

use bytes::BufMut;

use super::batch::{ATTRIBUTES_AT, CHECKSUM_AT, PREFIX_BYTES};
use super::{BATCH_HEADER_BYTES, Batch, Codecs, Record, Unreadable, varint};

/// With this bit of the attributes, the base timestamp is the time at which the cleaner may remove tombstones.
const DELETE_HORIZON: u8 = 1 << 6;

/// The encoded records of a subset, and what its header says of them.
struct Subset {
    records: Vec<u8>,
    count: i32,
    first_offset: i64,
    last_offset: i64,
    first_timestamp: i64,
    max_timestamp: i64,
}

impl Batch<'_> {
    /// Appends to `out` a batch of the records whose offset `keeps` accepts, if there are any. It has this batch's
    /// codec, producer and leader epoch, and spans only the offsets from its first record to its last.
    pub fn write_subset(
        &self,
        mut keeps: impl FnMut(i64) -> bool,
        codecs: &mut Codecs,
        out: &mut Vec<u8>,
    ) -> Result<(), Unreadable> {
        let mut subset = None;
        let mut records = self.records(0, codecs)?;
        while let Some(record) = records.next_record()? {
            if keeps(record.offset) {
                subset.get_or_insert_with(|| Subset::beginning_at(&record)).push(&record);
            }
        }
        let Some(subset) = subset else { return Ok(()) };
        let body = codecs.compress(self.compression()?, &subset.records);
        let producer = self.producer().after((subset.first_offset - self.offsets().start) as usize);

        let start = out.len();
        out.put_i64(subset.first_offset);
        out.put_i32((BATCH_HEADER_BYTES - PREFIX_BYTES + body.len()) as i32);
        out.put_slice(&self.bytes()[PREFIX_BYTES..CHECKSUM_AT]); // leader epoch and magic
        out.put_u32(0); // checksum
        out.put_u8(self.bytes()[ATTRIBUTES_AT]);
        out.put_u8(self.bytes()[ATTRIBUTES_AT + 1] & !DELETE_HORIZON);
        out.put_i32((subset.last_offset - subset.first_offset) as i32);
        out.put_i64(subset.first_timestamp);
        out.put_i64(subset.max_timestamp);
        out.put_i64(producer.id);
        out.put_i16(producer.epoch);
        out.put_i32(producer.sequence);
        out.put_i32(subset.count);
        out.put_slice(&body);
        let checksum = crc_fast::crc32_iscsi(&out[start + ATTRIBUTES_AT..]);
        out[start + CHECKSUM_AT..start + ATTRIBUTES_AT].copy_from_slice(&checksum.to_be_bytes());
        Ok(())
    }
}

impl Subset {
    fn beginning_at(first: &Record<'_>) -> Self {
        Self {
            records: Vec::new(),
            count: 0,
            first_offset: first.offset,
            last_offset: first.offset,
            first_timestamp: first.timestamp,
            max_timestamp: first.timestamp,
        }
    }

    fn push(&mut self, record: &Record<'_>) {
        let timestamp_delta = record.timestamp.wrapping_sub(self.first_timestamp);
        let offset_delta = record.offset - self.first_offset;
        let header_count = record.header_count as i64;
        let numbers_size = varint::size(timestamp_delta) + varint::size(offset_delta) + varint::size(header_count);
        let length = 1 + numbers_size + record.encoded_key_and_value.len() + record.encoded_headers.len();
        varint::write(&mut self.records, length as i64);
        self.records.push(0); // attributes
        varint::write(&mut self.records, timestamp_delta);
        varint::write(&mut self.records, offset_delta);
        self.records.extend_from_slice(record.encoded_key_and_value);
        varint::write(&mut self.records, header_count);
        self.records.extend_from_slice(record.encoded_headers);

        self.count += 1;
        self.last_offset = record.offset;
        self.max_timestamp = self.max_timestamp.max(record.timestamp);
    }
}
