//! Writing batches: from new records, or by splicing records that were read.

mod run;

use std::ops::Range;

use bytes::{BufMut, Bytes};
use crc_fast::{CrcAlgorithm, Digest};

pub use run::{MAX_RUN, Run};

use super::batch::{ATTRIBUTES_AT, CHECKSUM_AT, PREFIX_BYTES};
use super::{
    BATCH_HEADER_BYTES, Codecs, Compression, Frame, Header, Hints, Producer, Record, Records, Unreadable, varint,
};
use crate::buffer::BufferPool;

/// The most that a record's length, attributes, deltas and header count can take.
const MAX_FRAMING_BYTES: usize = 5 + 1 + 10 + 5 + 5;

/// Encoded headers to append to spliced records. Those that every record shares are encoded once.
#[derive(Clone, Default)]
pub struct ExtraHeaders {
    encoded: Vec<u8>,
    count: usize,
}

impl ExtraHeaders {
    pub fn push(&mut self, name: &[u8], value: &[u8]) {
        varint::write_bytes(&mut self.encoded, Some(name));
        varint::write_bytes(&mut self.encoded, Some(value));
        self.count += 1;
    }

    pub fn push_front(&mut self, name: &[u8], value: &[u8]) {
        let later_bytes = self.encoded.len();
        self.push(name, value);
        self.encoded.rotate_left(later_bytes);
    }

    /// Where the next header will go, for [`Self::truncate`].
    pub fn mark(&self) -> (usize, usize) {
        (self.encoded.len(), self.count)
    }

    pub fn truncate(&mut self, (bytes, count): (usize, usize)) {
        self.encoded.truncate(bytes);
        self.count = count;
    }

    /// Adds one to the last header's value, which must be a decimal number that does not end in 9.
    #[inline]
    pub fn increment_last_byte(&mut self) {
        if let Some(digit) = self.encoded.last_mut() {
            *digit += 1;
        }
    }

    pub fn size(&self) -> usize {
        self.encoded.len()
    }
}

/// The text that takes the place of a span of a record's value.
pub struct Replacement<'a> {
    pub span: Range<usize>,
    pub text: &'a [u8],
}

/// A batch in the making.
#[derive(Default)]
pub struct BatchBuilder {
    /// Those that have not been compressed yet.
    records: Vec<u8>,
    compressed: Frame,
    /// The length of `records` after the last call of [`Self::compress_if_due`].
    settled_bytes: usize,
    count: usize,
    base_timestamp: i64,
    min_timestamp: i64,
    max_timestamp: i64,
    /// Where the last record's key begins, with its length.
    last_key_at: usize,
    pub hints: Hints,
}

impl BatchBuilder {
    pub fn in_buffer(buffer: Vec<u8>) -> Self {
        debug_assert!(buffer.is_empty());
        Self { records: buffer, ..Self::default() }
    }

    pub fn into_buffer(self) -> Vec<u8> {
        self.records
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.records.reserve_exact(bytes);
    }

    pub fn capacity(&self) -> usize {
        self.records.capacity() + self.compressed.capacity()
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The size of the batch, uncompressed.
    pub fn size(&self) -> usize {
        BATCH_HEADER_BYTES + self.compressed.unpacked_bytes() + self.records.len()
    }

    /// The most that splicing `record` can add to [`Self::size`].
    #[inline]
    pub fn spliced_size(record: &Record<'_>, extra: &ExtraHeaders) -> usize {
        MAX_FRAMING_BYTES + record.encoded_key_and_value.len() + record.encoded_headers.len() + extra.size()
    }

    /// Copies `record`'s bytes with a new timestamp, and with `extra` headers after its own.
    #[inline(always)]
    pub fn splice(&mut self, record: &Record<'_>, timestamp: i64, extra: &ExtraHeaders) {
        self.begin_record(timestamp, record.encoded_key_and_value.len() + Self::headers_size(record, extra));
        self.records.extend_from_slice(record.encoded_key_and_value);
        self.splice_headers(record, extra);
    }

    /// As [`Self::splice`], with a `replacement` in the value. If it `takes_hints`, it notes where the copy is from.
    #[inline(always)]
    pub fn splice_replacing(
        &mut self,
        record: &Record<'_>,
        Replacement { span, text }: &Replacement<'_>,
        timestamp: i64,
        extra: &ExtraHeaders,
        takes_hints: bool,
    ) {
        let value = record.value.expect("the span lies in it");
        let (front, back) = (&value[..span.start], &value[span.end..]);
        let length = front.len() + text.len() + back.len();
        let body_size = varint::bytes_size(record.key) + varint::size(length as i64) + length;
        self.begin_record(timestamp, body_size + Self::headers_size(record, extra));
        varint::write_bytes(&mut self.records, record.key);
        varint::write(&mut self.records, length as i64);
        [front, text, back].into_iter().for_each(|piece| self.records.extend_from_slice(piece));
        if takes_hints {
            let body = record.encoded_key_and_value;
            self.hints.note_copy(&body[..body.len() - value.len() + span.start], 0, self.last_key_at);
            self.hints.note_copy(back, 1 + record.encoded_headers.len(), self.records.len() - back.len());
        }
        self.splice_headers(record, extra);
    }

    #[inline(always)]
    fn headers_size(record: &Record<'_>, extra: &ExtraHeaders) -> usize {
        varint::size((record.header_count + extra.count) as i64) + record.encoded_headers.len() + extra.size()
    }

    #[inline(always)]
    fn splice_headers(&mut self, record: &Record<'_>, extra: &ExtraHeaders) {
        varint::write(&mut self.records, (record.header_count + extra.count) as i64);
        if record.header_count > 0 {
            self.records.extend_from_slice(record.encoded_headers);
        }
        self.records.extend_from_slice(&extra.encoded);
    }

    /// As [`Self::splice`], with `headers` in place of the record's own.
    pub fn rewrite<'h>(
        &mut self,
        record: &Record<'_>,
        timestamp: i64,
        headers: impl Iterator<Item = Header<'h>> + Clone,
        extra: &ExtraHeaders,
    ) {
        self.encode(timestamp, record.key(), record.value(), headers, extra);
    }

    pub fn push(&mut self, timestamp: i64, key: Option<&[u8]>, value: Option<&[u8]>, headers: &[Header<'_>]) {
        self.encode(timestamp, key, value, headers.iter().copied(), &ExtraHeaders::default());
    }

    fn encode<'h>(
        &mut self,
        timestamp: i64,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: impl Iterator<Item = Header<'h>> + Clone,
        extra: &ExtraHeaders,
    ) {
        let header_count = (headers.clone().count() + extra.count) as i64;
        let header_fields = headers.flat_map(|(name, value)| [Some(name), value]);
        let fields_size: usize = header_fields.clone().chain([key, value]).map(varint::bytes_size).sum();
        self.begin_record(timestamp, fields_size + varint::size(header_count) + extra.size());
        varint::write_bytes(&mut self.records, key);
        varint::write_bytes(&mut self.records, value);
        varint::write(&mut self.records, header_count);
        header_fields.for_each(|field| varint::write_bytes(&mut self.records, field));
        self.records.extend_from_slice(&extra.encoded);
    }

    /// Writes all that precedes the key. `rest` is the size of all that follows.
    #[inline(always)]
    fn begin_record(&mut self, timestamp: i64, rest: usize) {
        if self.count == 0 {
            self.base_timestamp = timestamp;
            self.min_timestamp = timestamp;
            self.max_timestamp = timestamp;
        }
        self.note_timestamp(timestamp);
        let timestamp_delta = timestamp.wrapping_sub(self.base_timestamp);
        let offset_delta = self.count as i64;
        let length = 1 + varint::size(timestamp_delta) + varint::size(offset_delta) + rest;
        varint::write(&mut self.records, length as i64);
        self.records.push(0); // attributes
        varint::write(&mut self.records, timestamp_delta);
        varint::write(&mut self.records, offset_delta);
        self.last_key_at = self.records.len();
        self.count += 1;
    }

    #[inline(always)]
    fn note_timestamp(&mut self, timestamp: i64) {
        self.min_timestamp = self.min_timestamp.min(timestamp);
        self.max_timestamp = self.max_timestamp.max(timestamp);
    }

    /// Notes in the hints that the last record, `copy`, was made from `source`.
    #[inline(always)]
    pub fn note_source(&mut self, source: &Record<'_>, copy: &Record<'_>) {
        let (mut body, mut at) = (source.encoded_key_and_value, self.last_key_at);
        if let Some((value, edited)) =
            source.value.zip(copy.value).filter(|(value, edited)| value.len() != edited.len())
        {
            // What precedes the edit stays in place, and what follows it moves with the end of the value.
            let unedited = value.iter().zip(edited).take_while(|(one, other)| one == other).count();
            let (front, back) = body.split_at(body.len() - value.len() + unedited);
            self.hints.note_copy(front, 0, at);
            (body, at) = (back, (at + copy.encoded_key_and_value.len()).saturating_sub(back.len()));
        }
        // The headers follow their count, which mostly takes one byte.
        self.hints.note_copy(body, 1 + source.encoded_headers.len(), at);
    }

    /// The records so far, as a reader of the batch would see them.
    #[cfg(any(test, feature = "unstable"))]
    pub fn records(&self) -> Records<'_> {
        records_in(&self.records, self.count, self.base_timestamp)
    }

    /// For the end of each source batch. It compresses the pending records, if another such batch would overflow their part.
    /// The batch must then be sealed with the same `compression`.
    pub fn compress_if_due(&mut self, compression: Compression, codecs: &mut Codecs) {
        let added_bytes = self.records.len() - self.settled_bytes;
        if compression != Compression::None && self.records.len() + added_bytes > Frame::part_bytes(compression) {
            self.compressed.append(compression, &self.records, &self.hints, codecs);
            self.records.clear();
            self.hints.clear();
        }
        self.settled_bytes = self.records.len();
    }

    /// Compresses the records into a batch, and starts the next one.
    pub fn seal(&mut self, compression: Compression, codecs: &mut Codecs, pool: &BufferPool) -> SealedBatch {
        assert!(self.count > 0, "brokers refuse an empty batch");
        // A buffer that is mostly empty is copied, so that the batch does not hold on to its memory.
        let body = if compression == Compression::None && self.records.len() > self.records.capacity() / 2 {
            let next = pool.take(self.records.capacity());
            pool.share(std::mem::replace(&mut self.records, next))
        } else {
            pool.share(
                self.compressed.finish(compression, &self.records, &self.hints, codecs, |bytes| pool.take(bytes)),
            )
        };
        self.settled_bytes = 0;
        self.records.clear();
        self.hints.clear();
        let count = std::mem::take(&mut self.count);
        let Self { base_timestamp, min_timestamp, max_timestamp, .. } = *self;
        SealedBatch { body, compression, count, base_timestamp, min_timestamp, max_timestamp }
    }
}

fn records_in(rest: &[u8], count: usize, base_timestamp: i64) -> Records<'_> {
    let allowed_deltas = 0..count as i64;
    Records {
        rest,
        left: count as u32,
        partition: -1,
        base_offset: 0,
        allowed_deltas,
        base_timestamp,
        append_time: None,
    }
}

/// A compressed batch that lacks only its header, which is written last because it holds the sequence number.
#[derive(Clone)]
pub struct SealedBatch {
    pub body: Bytes,
    pub count: usize,
    pub min_timestamp: i64,
    pub max_timestamp: i64,
    pub compression: Compression,
    base_timestamp: i64,
}

impl SealedBatch {
    /// What a broker compares with `max.message.bytes`.
    pub fn size(&self) -> usize {
        BATCH_HEADER_BYTES + self.body.len()
    }

    pub fn header(&self, producer: Producer) -> [u8; BATCH_HEADER_BYTES] {
        let mut header = [0; BATCH_HEADER_BYTES];
        let mut out = &mut header[..];
        out.put_i64(0); // base offset
        out.put_i32((self.size() - PREFIX_BYTES) as i32);
        out.put_i32(-1); // leader epoch
        out.put_u8(2); // magic
        out.put_u32(0); // checksum
        out.put_i16(self.compression.id().into()); // attributes
        out.put_i32(self.count as i32 - 1); // last offset delta
        out.put_i64(self.base_timestamp);
        out.put_i64(self.max_timestamp);
        out.put_i64(producer.id);
        out.put_i16(producer.epoch);
        out.put_i32(producer.sequence);
        out.put_i32(self.count as i32);
        let mut checksum = Digest::new(CrcAlgorithm::Crc32Iscsi);
        checksum.update(&header[ATTRIBUTES_AT..]);
        checksum.update(&self.body);
        header[CHECKSUM_AT..ATTRIBUTES_AT].copy_from_slice(&(checksum.finalize() as u32).to_be_bytes());
        header
    }

    /// The records, with their indexes for offsets.
    pub fn records<'a>(&'a self, codecs: &'a mut Codecs) -> Result<Records<'a>, Unreadable> {
        Ok(records_in(codecs.decompress(self.compression, &self.body)?, self.count, self.base_timestamp))
    }

    /// A batch of the records whose index `keeps` accepts, if there are any.
    pub fn subset(
        &self,
        mut keeps: impl FnMut(usize) -> bool,
        codecs: &mut Codecs,
        pool: &BufferPool,
    ) -> Result<Option<Self>, Unreadable> {
        let mut records = self.records(codecs)?;
        let mut kept = BatchBuilder::default();
        while let Some(record) = records.next_record()? {
            if keeps(record.offset as usize) {
                kept.splice(&record, record.timestamp, &ExtraHeaders::default());
            }
        }
        Ok((kept.count > 0).then(|| kept.seal(self.compression, codecs, pool)))
    }
}
