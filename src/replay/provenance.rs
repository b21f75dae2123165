//! The headers that say where a replayed record came from.
//!
//! They are stored in users' topics and are a job's only checkpoint, so every later release must read them as they
//! are written here: UTF-8 text, numbers in decimal, after the record's own headers.

use twox_hash::XxHash3_64;

use crate::Record;
use crate::record::{BatchBuilder, ExtraHeaders};

const REPLAYED: &[u8] = b"x-replayed";
const JOB_ID: &[u8] = b"x-replay-job-id";
const TOPIC: &[u8] = b"x-original-topic";
const PARTITION: &[u8] = b"x-original-partition";
const OFFSET: &[u8] = b"x-original-offset";
const TIMESTAMP: &[u8] = b"x-original-timestamp";

fn is_always_written(name: &[u8]) -> bool {
    matches!(name, REPLAYED | JOB_ID | TOPIC | PARTITION | OFFSET)
}

/// What marks the records of one job.
#[derive(Clone)]
pub struct Provenance {
    pub job_id: String,
    pub topic: String,
}

/// What a record in the destination says of itself.
pub enum Claim {
    /// It is not from this job and this source.
    Foreign,
    /// It has the job's id, but no position that can be read.
    Garbled,
    Replayed(Origin),
}

#[derive(Clone, Copy)]
pub struct Origin {
    pub partition: i32,
    pub offset: i64,
    /// From the header if the record was restamped, and else its own.
    pub timestamp: i64,
    pub is_restamped: bool,
}

impl Provenance {
    pub fn claim(&self, record: &Record<'_>) -> Claim {
        let [mut job_id, mut topic, mut partition, mut offset, mut timestamp] = [None; 5];
        for (name, value) in record.headers() {
            match name {
                JOB_ID => job_id = value,
                TOPIC => topic = value,
                PARTITION => partition = value,
                // A time that precedes the offset was on the source record, from a replay before this one.
                OFFSET => (offset, timestamp) = (value, None),
                TIMESTAMP => timestamp = value,
                _ => {}
            }
        }
        if job_id != Some(self.job_id.as_bytes()) || topic.is_some_and(|topic| topic != self.topic.as_bytes()) {
            return Claim::Foreign;
        }
        let origin = || {
            topic?;
            Some(Origin {
                partition: number(partition?)?.try_into().ok().filter(|&partition| partition >= 0)?,
                offset: number(offset?).filter(|offset| (0..i64::MAX).contains(offset))?,
                timestamp: timestamp.map_or(Some(record.timestamp), number)?,
                is_restamped: timestamp.is_some(),
            })
        };
        origin().map_or(Claim::Garbled, Claim::Replayed)
    }

    pub fn stamp(&self, partition: i32, notes_timestamp: bool) -> Stamp {
        let mut headers = ExtraHeaders::default();
        headers.push(REPLAYED, b"true");
        headers.push(JOB_ID, self.job_id.as_bytes());
        headers.push(TOPIC, self.topic.as_bytes());
        headers.push(PARTITION, itoa::Buffer::new().format(partition).as_bytes());
        Stamp { shared: headers.mark(), headers, notes_timestamp, offset: None }
    }
}

fn number(digits: &[u8]) -> Option<i64> {
    std::str::from_utf8(digits).ok()?.parse().ok()
}

/// The headers for the records of one source partition.
pub struct Stamp {
    headers: ExtraHeaders,
    shared: (usize, usize),
    notes_timestamp: bool,
    /// The offset that the last header holds.
    offset: Option<i64>,
}

impl Stamp {
    /// Prepares the headers for `record`, and returns the most that it will add to a batch.
    #[inline]
    pub fn aim_at(&mut self, record: &Record<'_>) -> usize {
        // Nine times in ten, only the last digit changes.
        let follows = self.offset.replace(record.offset) == Some(record.offset - 1);
        if follows && !self.notes_timestamp && record.offset % 10 != 0 {
            self.headers.increment_last_byte();
        } else {
            self.headers.truncate(self.shared);
            self.headers.push(OFFSET, itoa::Buffer::new().format(record.offset).as_bytes());
            if self.notes_timestamp {
                self.headers.push(TIMESTAMP, itoa::Buffer::new().format(record.timestamp).as_bytes());
            }
        }
        BatchBuilder::spliced_size(record, &self.headers)
    }

    #[inline]
    pub fn splice(&self, record: &Record<'_>, timestamp: i64, into: &mut BatchBuilder) {
        let is_replaced = |name: &[u8]| is_always_written(name) || (self.notes_timestamp && name == TIMESTAMP);
        into.splice(record, timestamp, is_replaced, &self.headers);
    }
}

/// A hash of what a replay must not change: key, value and the record's own headers, with their order and nulls.
pub fn content_hash(record: &Record<'_>) -> u64 {
    let fold = |hash: u64, field: Option<&[u8]>| match field {
        Some(bytes) => (hash.rotate_left(23) ^ XxHash3_64::oneshot(bytes)).wrapping_mul(0x9E37_79B9_7F4A_7C15),
        None => (hash.rotate_left(23) ^ 1).wrapping_mul(0x9E37_79B9_7F4A_7C15),
    };
    let own_headers = record.headers().filter(|(name, _)| !is_always_written(name) && *name != TIMESTAMP);
    own_headers
        .fold(fold(fold(0, record.key()), record.value()), |hash, (name, value)| fold(fold(hash, Some(name)), value))
}

/// Whether `record` says that it is a replay, as consumers that tell replays apart would ask.
pub fn is_marked_replayed(record: &Record<'_>) -> bool {
    record.headers().any(|header| header == (REPLAYED, Some(b"true")))
}
