//! The headers that say where a replayed record came from.
//!
//! They are stored in users' topics and are a job's only checkpoint, so every later release must read them as they
//! are written here: UTF-8 text, numbers in decimal, after the record's own headers.

use twox_hash::XxHash3_64;

use crate::Record;
pub(super) use crate::choose::headers::{ORIGINAL_OFFSET as OFFSET, ORIGINAL_PARTITION as PARTITION, REPLAYED};
use crate::record::Header;

pub(super) const JOB_ID: &[u8] = b"x-replay-job-id";
pub(super) const TOPIC: &[u8] = b"x-original-topic";
pub(super) const TIMESTAMP: &[u8] = b"x-original-timestamp";

/// On a record that an edit has changed: the places, with commas between them.
pub(super) const MENDED: &[u8] = b"x-replay-mended";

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

/// The headers that kreplay writes, which no edit may touch.
pub(super) fn own_header_names() -> impl Iterator<Item = &'static [u8]> {
    STAMP.into_iter().chain([TIMESTAMP, MENDED, super::letters::REDRIVE_COUNT])
}

/// Whether no header follows kreplay's. A framework adds its own when it passes a copy on to a retry topic.
pub fn ends_with_stamp(record: &Record<'_>) -> bool {
    record.headers().last().is_some_and(|(name, _)| name == OFFSET || name == TIMESTAMP)
}

/// Whether an edit has changed `record`, in this job or in an earlier one.
#[inline]
pub fn is_mended(record: &Record<'_>) -> bool {
    record.has_headers() && record.headers().any(|(name, _)| name == MENDED)
}

#[inline]
pub(super) fn kept_name(name: &[u8]) -> Option<&'static [u8]> {
    if !name.starts_with(b"x-") {
        return None;
    }
    KEPT_NAMES.iter().find(|(provenance, _)| *provenance == name).map(|(_, kept)| *kept)
}

/// Whether `record` already has a header under one of the provenance headers' names.
#[inline]
pub(super) fn has_reserved_header(record: &Record<'_>) -> bool {
    record.has_headers() && record.headers().any(|(name, _)| kept_name(name).is_some())
}

/// The headers that `record` takes into a copy, under the names that they have there.
///
/// - The stamp of an earlier replay, which is the five headers of [`STAMP`] in a row, is left out.
/// - Its saved timestamp is the only trace of the record's first time, so that stays, unless the new stamp saves one.
/// - Any other header with a reserved name is the application's own, and is renamed. Spring Cloud Stream's dead letters
///   have such headers.
pub(super) fn own_headers<'a>(
    record: &Record<'a>,
    saves_timestamp: bool,
) -> impl Iterator<Item = Header<'a>> + Clone + use<'a> {
    let mut rest = record.headers();
    std::iter::from_fn(move || {
        loop {
            let (name, value) = rest.next()?;
            let mut ahead = rest.clone();
            let comes_next = |wanted: &&[u8]| ahead.next().is_some_and(|(name, _)| name == *wanted);
            let begins_a_stamp = name == STAMP[0] && STAMP[1..].iter().all(comes_next);
            if !begins_a_stamp {
                return Some((kept_name(name).unwrap_or(name), value));
            }
            rest = ahead;
            if rest.clone().next().is_some_and(|(name, _)| name == TIMESTAMP) {
                let earlier_timestamp = rest.next();
                if !saves_timestamp {
                    return earlier_timestamp;
                }
            }
        }
    })
}

/// The job and the source topic that the provenance headers name.
#[derive(Clone)]
pub struct Provenance {
    pub job_id: String,
    pub topic: String,
    /// Set for a redrive.
    pub letters: Option<LetterTopic>,
}

/// A topic of dead letters. Its default job outlives it, so a topic that is created again has to be told apart.
#[derive(Clone)]
pub struct LetterTopic {
    /// `None` where the cluster has no topic ids.
    pub id: Option<String>,
}

/// What a record in the destination says of itself.
pub enum Claim {
    /// It is not from this job and this source.
    Foreign,
    /// It has the job's id, but no position that can be read.
    Garbled,
    Replayed(Origin),
}

/// The source record that a copy was made from.
#[derive(Clone, Copy)]
pub struct Origin {
    pub partition: i32,
    pub offset: i64,
    /// From `x-original-timestamp` if the copy has that header, and else the copy's own.
    pub timestamp: i64,
    pub has_saved_timestamp: bool,
}

impl Provenance {
    pub fn new(job_id: &str, topic: &str) -> Self {
        Self { job_id: job_id.into(), topic: topic.into(), letters: None }
    }

    pub fn is_redrive(&self) -> bool {
        self.letters.is_some()
    }

    pub fn claim(&self, record: &Record<'_>) -> Claim {
        match self.stamp_on(record) {
            Some((job_id, origin)) if job_id == self.job_id.as_bytes() => {
                origin.map_or(Claim::Garbled, Claim::Replayed)
            }
            _ => Claim::Foreign,
        }
    }

    /// The job id in the headers of `record`, and its origin if that can be read.
    ///
    /// `None` if it names no job, or another source topic.
    pub fn stamp_on<'a>(&self, record: &Record<'a>) -> Option<(&'a [u8], Option<Origin>)> {
        let [mut job_id, mut topic, mut partition, mut offset, mut timestamp] = [None; 5];
        for (name, value) in record.headers() {
            match name {
                JOB_ID => job_id = value,
                TOPIC => topic = value,
                PARTITION => partition = value,
                OFFSET => {
                    offset = value;
                    // A saved timestamp ahead of the offset is from an earlier replay of the source record.
                    timestamp = None;
                }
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
                has_saved_timestamp: timestamp.is_some(),
            })
        };
        Some((job_id?, origin()))
    }
}

fn number(digits: &[u8]) -> Option<i64> {
    std::str::from_utf8(digits).ok()?.parse().ok()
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

/// False for a copy that has kept an earlier time, and so does not show when it was written.
pub fn bears_time_of_writing(record: &Record<'_>) -> bool {
    let saved = record.last_header(TIMESTAMP).flatten().and_then(number);
    !is_marked_replayed(record) || saved.is_some_and(|saved| record.timestamp > saved)
}
