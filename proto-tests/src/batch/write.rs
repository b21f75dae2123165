//! Batches into bytes.

use bytes::BufMut;

use super::{Batch, CONTROL, DELETE_HORIZON, LOG_APPEND_TIME, Record, TRANSACTIONAL};

impl Batch {
    pub fn encode(&self) -> Vec<u8> {
        let mut plain = Vec::new();
        for record in &self.records {
            put_record(&mut plain, record, self.base_timestamp());
        }
        self.encode_around(&self.codec.compress(&plain))
    }

    /// This batch's header, with a right length and checksum, around any payload.
    pub fn encode_around(&self, payload: &[u8]) -> Vec<u8> {
        let flags = [
            (self.log_append_time, LOG_APPEND_TIME),
            (self.transactional, TRANSACTIONAL),
            (self.control, CONTROL),
            (self.delete_horizon.is_some(), DELETE_HORIZON),
        ];
        let mut bytes = Vec::new();
        bytes.put_i64(self.base_offset);
        bytes.put_i32(0); // length
        bytes.put_i32(self.leader_epoch);
        bytes.put_i8(2);
        bytes.put_u32(0); // checksum
        bytes.put_i16(flags.iter().filter(|(set, _)| *set).fold(self.codec.id(), |all, (_, bit)| all | bit));
        bytes.put_i32(self.last_offset_delta);
        bytes.put_i64(self.base_timestamp());
        bytes.put_i64(self.max_timestamp);
        bytes.put_i64(self.producer_id);
        bytes.put_i16(self.producer_epoch);
        bytes.put_i32(self.base_sequence);
        bytes.put_i32(self.records.len() as i32);
        bytes.extend_from_slice(payload);
        reseal(&mut bytes);
        bytes
    }

    fn base_timestamp(&self) -> i64 {
        self.delete_horizon.or(self.records.first().map(|record| record.timestamp)).unwrap_or(-1)
    }
}

/// Makes the length and checksum of an edited batch right again, so that a parser looks further.
pub fn reseal(batch: &mut [u8]) {
    let length = batch.len() as u32 - 12;
    batch[8..12].copy_from_slice(&length.to_be_bytes());
    let checksum = crc32c::crc32c(&batch[21..]);
    batch[17..21].copy_from_slice(&checksum.to_be_bytes());
}

/// A message with a null key in a format from before Kafka 0.11 (magic 0 or 1).
pub fn legacy_message(offset: i64, magic: u8, timestamp: i64, value: &[u8]) -> Vec<u8> {
    let mut body = vec![magic, 0];
    if magic == 1 {
        body.put_i64(timestamp);
    }
    body.put_i32(-1);
    body.put_i32(value.len() as i32);
    body.extend_from_slice(value);
    let mut checksum = flate2::Crc::new();
    checksum.update(&body);
    [&offset.to_be_bytes()[..], &(body.len() as u32 + 4).to_be_bytes(), &checksum.sum().to_be_bytes(), &body].concat()
}

/// Appends a zigzag varint.
pub fn put_varint(out: &mut Vec<u8>, value: i64) {
    let mut rest = ((value << 1) ^ (value >> 63)) as u64;
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

fn put_record(out: &mut Vec<u8>, record: &Record, base_timestamp: i64) {
    let mut body = vec![0];
    put_varint(&mut body, record.timestamp.wrapping_sub(base_timestamp));
    put_varint(&mut body, record.offset_delta.into());
    put_nullable(&mut body, record.key.as_deref());
    put_nullable(&mut body, record.value.as_deref());
    put_varint(&mut body, record.headers.len() as i64);
    for (name, value) in &record.headers {
        put_nullable(&mut body, Some(name));
        put_nullable(&mut body, value.as_deref());
    }
    put_nullable(out, Some(&body));
}

fn put_nullable(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put_varint(out, bytes.map_or(-1, |bytes| bytes.len() as i64));
    out.extend_from_slice(bytes.unwrap_or_default());
}
