//! Records, borrowed from an unpacked batch.

use std::ops::Range;

use super::{DeadLetter, Unreadable, prefetch, varint};

/// One record of a topic, borrowed from the batch that it was read in.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub(crate) partition: i32,
    pub(crate) offset: i64,
    /// In epoch milliseconds; -1 where the record has none.
    pub(crate) timestamp: i64,
    pub(super) key: Option<&'a [u8]>,
    pub(super) value: Option<&'a [u8]>,
    pub(super) encoded_key_and_value: &'a [u8],
    pub(super) header_count: usize,
    /// Known to hold exactly `header_count` well-formed headers.
    pub(super) encoded_headers: &'a [u8],
    /// Set in a redrive, where this is the record that goes back.
    pub(crate) letter: Option<&'a DeadLetter>,
}

/// A header's name and its value, which may be null. Kafka promises neither to be text.
pub type Header<'a> = (&'a [u8], Option<&'a [u8]>);

impl<'a> Record<'a> {
    /// The partition that holds the record.
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// The record's offset in its partition.
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// The time that a consumer sees, in epoch milliseconds, if the record has one.
    pub fn timestamp(&self) -> Option<i64> {
        (self.timestamp >= 0).then_some(self.timestamp)
    }

    /// The key. A null key is `None`, which differs from an empty one.
    pub fn key(&self) -> Option<&'a [u8]> {
        self.key
    }

    /// The value. A tombstone's is `None`.
    pub fn value(&self) -> Option<&'a [u8]> {
        self.value
    }

    /// The headers as `(name, value)`, in order. Names may repeat.
    #[inline]
    pub fn headers(&self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> + Clone + use<'a> {
        let mut rest = self.encoded_headers;
        std::iter::from_fn(move || read_header(&mut rest))
    }

    #[inline(always)]
    pub(crate) fn has_headers(&self) -> bool {
        self.header_count > 0
    }

    /// The value of the last header of this name, if there is one.
    #[inline]
    pub(crate) fn last_header(&self, name: &[u8]) -> Option<Option<&'a [u8]>> {
        self.headers().filter(|(found, _)| *found == name).last().map(|(_, value)| value)
    }

    /// The same record with `text` in place of this `span` of its value. `None` if that changes nothing.
    #[inline(always)]
    pub(crate) fn with_value_spliced(&self, span: Range<usize>, text: &[u8], buffer: &'a mut Vec<u8>) -> Option<Self> {
        let value = self.value.filter(|value| value[span.clone()] != *text)?;
        buffer.clear();
        varint::write_bytes(buffer, self.key);
        varint::write(buffer, (value.len() - span.len() + text.len()) as i64);
        let value_at = buffer.len();
        buffer.extend_from_slice(&value[..span.start]);
        buffer.extend_from_slice(text);
        buffer.extend_from_slice(&value[span.end..]);
        Some(Self { value: Some(&buffer[value_at..]), encoded_key_and_value: buffer, ..*self })
    }

    /// The same record with another key and value, which are encoded into `buffer`.
    #[inline]
    pub(crate) fn with_body(&self, key: Option<&[u8]>, value: Option<&[u8]>, buffer: &'a mut Vec<u8>) -> Self {
        buffer.clear();
        varint::write_bytes(buffer, key);
        varint::write_bytes(buffer, value);
        self.with_encoded_body(buffer)
    }

    #[inline]
    pub(super) fn with_encoded_body(&self, encoded_key_and_value: &'a [u8]) -> Self {
        let mut rest = encoded_key_and_value;
        let key = varint::read_bytes(&mut rest).flatten();
        let value = varint::read_bytes(&mut rest).flatten();
        Self { key, value, encoded_key_and_value, ..*self }
    }

    /// The same record with `headers` and then `last`, which are encoded into `buffer`.
    #[inline]
    pub(crate) fn with_headers<'h>(
        &self,
        headers: impl Iterator<Item = Header<'h>>,
        last: &[Header<'_>],
        buffer: &'a mut Vec<u8>,
    ) -> Self {
        buffer.clear();
        let mut header_count = 0;
        let mut push = |(name, value): Header<'_>| {
            varint::write_bytes(buffer, Some(name));
            varint::write_bytes(buffer, value);
            header_count += 1;
        };
        headers.for_each(&mut push);
        last.iter().copied().for_each(push);
        Self { header_count, encoded_headers: buffer, ..*self }
    }
}

#[inline(always)]
fn read_header<'a>(bytes: &mut &'a [u8]) -> Option<Header<'a>> {
    if bytes.is_empty() {
        return None;
    }
    // A null name is malformed, but a value may be null.
    let name = varint::read_bytes(bytes).flatten()?;
    Some((name, varint::read_bytes(bytes)?))
}

/// The records of one batch.
#[derive(Clone)]
pub struct Records<'a> {
    pub(super) rest: &'a [u8],
    pub(super) left: u32,
    pub(super) partition: i32,
    pub(super) base_offset: i64,
    /// Offsets must rise and stay inside the batch, or an offset could be counted twice.
    pub(super) allowed_deltas: Range<i64>,
    pub(super) base_timestamp: i64,
    pub(super) append_time: Option<i64>,
}

impl<'a> Records<'a> {
    #[inline(always)]
    pub fn next_record(&mut self) -> Result<Option<Record<'a>>, Unreadable> {
        if self.left == 0 {
            return if self.rest.is_empty() { Ok(None) } else { Err(Unreadable::Corrupt("bytes after its records")) };
        }
        self.left -= 1;
        match self.parse() {
            None => Err(Unreadable::Corrupt("a malformed record")),
            record => Ok(record),
        }
    }

    /// Reads the next records into `group`, up to the offset `end` or one that is malformed. Returns how many.
    #[inline(always)]
    pub fn fill<'g>(&mut self, group: &mut [Record<'g>], end: i64) -> usize
    where
        'a: 'g,
    {
        let mut ahead = self.clone();
        for (filled, place) in group.iter_mut().enumerate() {
            match ahead.next_record() {
                Ok(Some(record)) if record.offset < end => *place = record,
                _ => return filled,
            }
            prefetch::ahead_of(ahead.rest.as_ptr(), self.rest.len() - ahead.rest.len());
            self.catch_up_with(&ahead);
        }
        group.len()
    }

    /// Passes over the records that a clone has read.
    #[inline(always)]
    pub(super) fn catch_up_with(&mut self, ahead: &Self) {
        (self.rest, self.left, self.allowed_deltas.start) = (ahead.rest, ahead.left, ahead.allowed_deltas.start);
    }

    #[inline(always)]
    fn parse(&mut self) -> Option<Record<'a>> {
        let record = varint::read_bytes(&mut self.rest).flatten()?;
        let (_attributes, mut body) = record.split_first()?;
        let timestamp_delta = varint::read(&mut body)?;
        let offset_delta = varint::read(&mut body).filter(|delta| self.allowed_deltas.contains(delta))?;
        self.allowed_deltas.start = offset_delta + 1;

        let from_key = body;
        let key = varint::read_bytes(&mut body)?;
        let value = varint::read_bytes(&mut body)?;
        let encoded_key_and_value = &from_key[..from_key.len() - body.len()];

        let header_count = varint::read_length(&mut body)??;
        let encoded_headers = body;
        for _ in 0..header_count {
            read_header(&mut body)?;
        }
        body.is_empty().then_some(Record {
            partition: self.partition,
            offset: self.base_offset + offset_delta,
            timestamp: self.append_time.unwrap_or(self.base_timestamp.wrapping_add(timestamp_delta)),
            key,
            value,
            encoded_key_and_value,
            header_count,
            encoded_headers,
            letter: None,
        })
    }
}
