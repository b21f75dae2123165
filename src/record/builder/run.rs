//! Splicing a run of consecutive records that need no decision of their own, which is most of a plain replay.
//!
//! It writes the bytes that [`BatchBuilder::splice`] would, in a loop with few checks.

use std::ops::Range;

use super::{BatchBuilder, ExtraHeaders};
use crate::record::{Record, Records, prefetch, varint};

/// A run's offsets differ only in their last two digits, so its records share one set of headers but for those.
pub const MAX_RUN: i64 = 100;
const LAST_DIGITS: [[u8; 2]; MAX_RUN as usize] = {
    let mut digits = [[0; 2]; _];
    let mut number = 0;
    while number < MAX_RUN as u8 {
        digits[number as usize] = [b'0' + number / 10, b'0' + number % 10];
        number += 1;
    }
    digits
};

/// The records that a run may take. It ends at the first record outside these limits, or at a gap in the offsets.
pub struct Run {
    pub offsets: Range<i64>,
    /// None of them is negative.
    pub timestamps: Range<i64>,
    /// For the whole batch, uncompressed.
    pub max_size: usize,
    pub takes_hints: bool,
}

impl BatchBuilder {
    /// Splices the next `records` into a batch that is not empty, for as long as they fit the `run` and `is_plain`.
    /// Returns the first offset that it has not taken.
    ///
    /// `extra` ends in an offset of two digits or more, from which the run's offsets differ only in the last two.
    #[inline(always)]
    pub fn splice_run(
        &mut self,
        records: &mut Records<'_>,
        run: &Run,
        extra: &ExtraHeaders,
        is_plain: impl Fn(&Record<'_>) -> bool,
    ) -> i64 {
        let mut ahead = records.clone();
        let mut offset = run.offsets.start;
        for digits in LAST_DIGITS.iter().skip((offset % MAX_RUN) as usize).take((run.offsets.end - offset) as usize) {
            let Ok(Some(record)) = &ahead.next_record() else { break };
            let fits = record.offset == offset
                && run.timestamps.contains(&record.timestamp)
                && self.size() + Self::spliced_size(record, extra) <= run.max_size;
            if !fits || !is_plain(record) || self.splice_short(record, extra, digits, run.takes_hints).is_none() {
                break;
            }
            records.catch_up_with(&ahead);
            offset += 1;
        }
        offset
    }

    /// `None`, with nothing written, if a number takes over four bytes.
    #[inline(always)]
    fn splice_short(&mut self, record: &Record<'_>, extra: &ExtraHeaders, digits: &[u8; 2], hints: bool) -> Option<()> {
        let body = record.encoded_key_and_value;
        let timestamp_delta = varint::Short::of(record.timestamp.wrapping_sub(self.base_timestamp))?;
        let offset_delta = varint::Short::of(self.count as i64)?;
        let length = 1 + timestamp_delta.size + offset_delta.size + body.len() + Self::headers_size(record, extra);
        prefetch::ahead_of(self.records.as_ptr_range().end, length);
        let length = varint::Short::of(length as i64)?;

        // Each field is written with four bytes, of which the next overwrites those that are too many.
        let start = self.records.len();
        self.records.extend_from_slice(&[0; 16]);
        let framing = &mut self.records[start..start + 16];
        let timestamp_at = length.put(framing, 0) + 1; // after the attributes
        let offset_at = timestamp_delta.put(framing, timestamp_at);
        let key_at = start + offset_delta.put(framing, offset_at);
        self.records.truncate(key_at);
        self.records.extend_from_slice(body);
        self.splice_headers(record, extra);
        *self.records.last_chunk_mut()? = *digits;

        if hints {
            self.hints.note_copy(body, 1 + record.encoded_headers.len(), key_at);
        }
        self.note_timestamp(record.timestamp);
        self.count += 1;
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stamp(offset: i64) -> ExtraHeaders {
        let mut extra = ExtraHeaders::default();
        extra.push(b"offset", offset.to_string().as_bytes());
        extra
    }

    #[test]
    fn runs_write_the_bytes_that_single_splices_do() {
        let mut taken_in_runs = 0;
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut source = BatchBuilder::default();
            for _ in 0..random.usize(1..400) {
                let value = vec![7; random.choice([0, 1, 40, 60, 300, 9_000]).unwrap()];
                let spread = random.choice([1, 100, 20_000, 3_000_000, 1 << 27, 1 << 40]).unwrap();
                let headers = vec![(&b"own"[..], None); random.choice([0, 0, 1, 3, 63]).unwrap()];
                let (key, value) = (random.bool().then_some(&b"key"[..]), (random.u8(..) > 20).then_some(&value[..]));
                source.push((1 << 40) + random.i64(-spread..spread), key, value, &headers);
            }
            let (mut singly, mut in_runs) = (BatchBuilder::default(), BatchBuilder::default());
            let mut records = source.records();
            while let Some(record) = records.next_record().unwrap() {
                singly.splice(&record, record.timestamp, &stamp(record.offset));
            }
            let mut records = source.records();
            while let Some(record) = records.next_record().unwrap() {
                in_runs.splice(&record, record.timestamp, &stamp(record.offset));
                let start = record.offset + 1;
                let offsets = start..if start < 10 { start } else { start + random.i64(0..150) };
                let run = Run { offsets, timestamps: 0..i64::MAX, max_size: usize::MAX, takes_hints: false };
                taken_in_runs +=
                    in_runs.splice_run(&mut records, &run, &stamp(start), |own| own.header_count != 3) - start;
            }
            assert!(in_runs.records == singly.records, "seed {seed}");
            let summary = |batch: &BatchBuilder| (batch.count, batch.min_timestamp, batch.max_timestamp);
            assert_eq!(summary(&in_runs), summary(&singly), "seed {seed}");
        }
        assert!(taken_in_runs > 2_000, "{taken_in_runs}");
    }
}
