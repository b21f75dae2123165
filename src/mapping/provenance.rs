//! The headers that say where a replayed record came from.
//!
//! They are stored in users' topics and are a job's only checkpoint, so every later release must read them as they
//! are written here: UTF-8 text, numbers in decimal, after the record's own headers.

use twox_hash::XxHash3_64;

use crate::Record;
use crate::record::{BatchBuilder, ExtraHeaders, Header};

const REPLAYED: &[u8] = b"x-replayed";
const JOB_ID: &[u8] = b"x-replay-job-id";
const TOPIC: &[u8] = b"x-original-topic";
const PARTITION: &[u8] = b"x-original-partition";
const OFFSET: &[u8] = b"x-original-offset";
const TIMESTAMP: &[u8] = b"x-original-timestamp";

/// Each provenance header, and the name under which a source record's own header of that name is kept.
const KEPT_NAMES: [(&[u8], &[u8]); 6] = [
    (REPLAYED, b"x-kept-replayed"),
    (JOB_ID, b"x-kept-replay-job-id"),
    (TOPIC, b"x-kept-original-topic"),
    (PARTITION, b"x-kept-original-partition"),
    (OFFSET, b"x-kept-original-offset"),
    (TIMESTAMP, KEPT_TIMESTAMP),
];
const KEPT_TIMESTAMP: &[u8] = b"x-kept-original-timestamp";
/// The headers that every replay writes, in their order.
const STAMP: [&[u8]; 5] = [REPLAYED, JOB_ID, TOPIC, PARTITION, OFFSET];

#[inline]
fn kept_name(name: &[u8]) -> Option<&'static [u8]> {
    if !name.starts_with(b"x-") {
        return None;
    }
    KEPT_NAMES.iter().find(|(provenance, _)| *provenance == name).map(|(_, kept)| *kept)
}

/// The headers that `record` takes into a copy, under the names that they have there.
///
/// An earlier replay's stamp is left out. Other headers with a provenance header's name are the application's own, such
/// as those of Spring Cloud Stream's dead letters, and are renamed. An earlier stamp's timestamp is the only trace of
/// the record's first time, so it stays unless the new stamp has one.
fn own_headers<'a>(record: &Record<'a>, stamps_timestamp: bool) -> impl Iterator<Item = Header<'a>> + Clone + use<'a> {
    let mut rest = record.headers();
    std::iter::from_fn(move || {
        loop {
            let (name, value) = rest.next()?;
            let mut ahead = rest.clone();
            let mut is_next = |wanted: &&[u8]| ahead.next().is_some_and(|(name, _)| name == *wanted);
            if name != STAMP[0] || !STAMP[1..].iter().all(&mut is_next) {
                return Some((kept_name(name).unwrap_or(name), value));
            }
            rest = ahead;
            if rest.clone().next().is_some_and(|(name, _)| name == TIMESTAMP) {
                let timestamp = rest.next();
                if !stamps_timestamp {
                    return timestamp;
                }
            }
        }
    })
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
        match self.stamp_on(record) {
            Some((job_id, origin)) if job_id == self.job_id.as_bytes() => {
                origin.map_or(Claim::Garbled, Claim::Replayed)
            }
            _ => Claim::Foreign,
        }
    }

    /// The job that `record` names, if any and unless it is from another source topic, and its origin if that is legible.
    pub fn stamp_on<'a>(&self, record: &Record<'a>) -> Option<(&'a [u8], Option<Origin>)> {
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
        if topic.is_some_and(|topic| topic != self.topic.as_bytes()) {
            return None;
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
        Some((job_id?, origin()))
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
    /// Prepares the headers for `record`, and returns about how many bytes it will add to a batch.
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
        if record.headers().any(|(name, _)| kept_name(name).is_some()) {
            into.rewrite(record, timestamp, own_headers(record, self.notes_timestamp), &self.headers);
        } else {
            into.splice(record, timestamp, &self.headers);
        }
    }
}

/// Whether a hash covers the headers that a replay renames. kreplay 0.1.0 dropped them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeptHeaders {
    Covered,
    Ignored,
}

/// A hash of what a replay must not change: key, value and the record's own headers, with their order and nulls.
///
/// It is the same for a record and its copy.
pub fn content_hash(record: &Record<'_>, kept: KeptHeaders) -> u64 {
    let fold = |hash: u64, field: Option<&[u8]>| {
        let word = field.map_or(1, XxHash3_64::oneshot);
        (hash.rotate_left(23) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    };
    let is_covered = |name: &[u8]| match kept {
        KeptHeaders::Covered => name != KEPT_TIMESTAMP,
        KeptHeaders::Ignored => KEPT_NAMES.iter().all(|(_, kept)| *kept != name),
    };
    let headers = own_headers(record, true).filter(|(name, _)| is_covered(name));
    let key_and_value = fold(fold(0, record.key()), record.value());
    headers.fold(key_and_value, |hash, (name, value)| fold(fold(hash, Some(name)), value))
}

/// Whether `record` says that it is a replay, as consumers that tell replays apart would ask.
pub fn is_marked_replayed(record: &Record<'_>) -> bool {
    record.headers().any(|header| header == (REPLAYED, Some(b"true")))
}
