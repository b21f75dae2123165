//! Record batches (magic 2) as plain owned values.
//!
//! This codec is slow, strict and independent of kreplay's, so that each can judge the other.

mod codec;
mod read;
mod write;

pub use codec::Codec;
pub use write::{legacy_message, put_varint, reseal};

/// Bytes before the first record.
pub const HEADER_BYTES: usize = 61;

const LOG_APPEND_TIME: i16 = 1 << 3;
const TRANSACTIONAL: i16 = 1 << 4;
const CONTROL: i16 = 1 << 5;
const DELETE_HORIZON: i16 = 1 << 6;

/// A name and a value that may be null.
pub type Header = (Vec<u8>, Option<Vec<u8>>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub offset_delta: i32,
    /// The producer's time; see [`Batch::timestamp_of`] for the one that a consumer sees.
    pub timestamp: i64,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<Header>,
}

impl Record {
    pub fn new(timestamp: i64, key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Self {
        Self { timestamp, key: Some(key.into()), value: Some(value.into()), ..Self::default() }
    }

    /// The last header of this name, as text.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().rfind(|(key, _)| key == name.as_bytes())?;
        str::from_utf8(value.as_deref()?).ok()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    pub base_offset: i64,
    /// Compaction removes records and leaves this as it was.
    pub last_offset_delta: i32,
    pub leader_epoch: i32,
    pub codec: Codec,
    pub log_append_time: bool,
    pub transactional: bool,
    pub control: bool,
    /// Set by compaction, and then stored in place of the base timestamp.
    pub delete_horizon: Option<i64>,
    pub max_timestamp: i64,
    pub producer_id: i64,
    pub producer_epoch: i16,
    pub base_sequence: i32,
    pub records: Vec<Record>,
}

impl Batch {
    /// What a producer without idempotence would send. Numbers the records from 0.
    pub fn of(codec: Codec, mut records: Vec<Record>) -> Self {
        for (delta, record) in (0..).zip(&mut records) {
            record.offset_delta = delta;
        }
        Self {
            base_offset: 0,
            last_offset_delta: records.len() as i32 - 1,
            leader_epoch: -1,
            codec,
            log_append_time: false,
            transactional: false,
            control: false,
            delete_horizon: None,
            max_timestamp: records.iter().map(|record| record.timestamp).max().unwrap_or(-1),
            producer_id: -1,
            producer_epoch: -1,
            base_sequence: -1,
            records,
        }
    }

    /// The same batch as part of this producer's transaction.
    pub fn in_transaction(self, producer_id: i64) -> Self {
        Self { transactional: true, producer_id, producer_epoch: 0, base_sequence: 0, ..self }
    }

    /// The marker that ends a transaction.
    pub fn marker(producer_id: i64, commit: bool, timestamp: i64) -> Self {
        let record = Record::new(timestamp, [0, 0, 0, u8::from(commit)], [0; 6]);
        Self { control: true, base_sequence: -1, ..Self::of(Codec::None, vec![record]).in_transaction(producer_id) }
    }

    /// The offset after this batch.
    pub fn end_offset(&self) -> i64 {
        self.base_offset + i64::from(self.last_offset_delta) + 1
    }

    pub fn offset_of(&self, record: &Record) -> i64 {
        self.base_offset + i64::from(record.offset_delta)
    }

    pub fn timestamp_of(&self, record: &Record) -> i64 {
        if self.log_append_time { self.max_timestamp } else { record.timestamp }
    }
}
