//! Carrying a source batch's matches over to the batch that its records are spliced into.
//!
//! The producer has searched these records already. Its matches mostly still hold, once both ends are moved by the
//! headers that were put in between. They are only hints: the compressor compares the bytes before it uses one.

use fearless_simd::{Level, dispatch};

/// At the front of its batch, the producer had little to match against. A search among earlier batches does better.
const POORLY_MATCHED_BYTES: usize = 2 << 10;

/// The bytes at `at` repeat those at `from`.
#[derive(Clone, Copy)]
pub struct Match {
    pub at: u32,
    pub from: u32,
}

impl Match {
    #[inline(always)]
    pub fn moved_by(self, bytes: usize) -> Self {
        Self { at: self.at + bytes as u32, from: self.from + bytes as u32 }
    }
}

/// The hints for one batch in the making.
#[derive(Default)]
pub struct Hints {
    matches: Vec<Match>,
    /// Of the source batch that is being read. Each begins where the one before it ends.
    copies: Vec<CopiedSpan>,
    copied_bytes: usize,
    /// The address at which the first of them begins.
    first_source: usize,
    /// For every 64 bytes of that batch: a bit where a span ends, and how many have ended before.
    span_ends: Vec<(u64, u32)>,
    /// What is added to a position in each span, with wrapping.
    shifts: Vec<u32>,
}

#[derive(Clone, Copy)]
struct CopiedSpan {
    /// The address at which it ends in the source.
    source_end: usize,
    /// Where that is in the new batch.
    end: usize,
}

impl Hints {
    #[cfg(test)]
    pub fn of(matches: Vec<Match>) -> Self {
        Self { matches, ..Self::default() }
    }

    pub fn matches(&self) -> &[Match] {
        &self.matches
    }

    pub fn clear(&mut self) {
        self.matches.clear();
        self.forget_copies();
    }

    fn forget_copies(&mut self) {
        self.copies.clear();
        self.copied_bytes = 0;
    }

    /// `source`, and the `following` bytes after it, stand at `position` in the new batch.
    #[inline(always)]
    pub fn note_copy(&mut self, source: &[u8], following: usize, position: usize) {
        let length = source.len() + following;
        if self.copies.is_empty() {
            self.first_source = source.as_ptr().addr();
        }
        self.copies.push(CopiedSpan { source_end: source.as_ptr().addr() + length, end: position + length });
        self.copied_bytes += length;
    }

    /// Takes over the `matches` of the source batch whose `records` the noted copies are from.
    pub fn adopt(&mut self, records: &[u8], matches: &[Match]) {
        // A match into a record that was left out is of no use.
        if !matches.is_empty() && self.copied_bytes > records.len() / 2 {
            dispatch!(Level::new(), _ => self.move_matches(records, matches));
        }
        self.forget_copies();
    }

    #[inline(always)]
    fn move_matches(&mut self, records: &[u8], matches: &[Match]) -> Option<()> {
        let base = records.as_ptr().addr();
        self.span_ends.clear();
        self.span_ends.resize(records.len() / 64 + 1, (0, 0));
        self.shifts.clear();
        let mut last_end = 0;
        for span in &self.copies {
            last_end = Some(span.source_end.wrapping_sub(base)).filter(|&end| end > last_end)?;
            self.span_ends.get_mut(last_end / 64)?.0 |= 1 << (63 - last_end % 64);
            self.shifts.push(span.end.wrapping_sub(last_end) as u32);
        }
        let mut ended = 0;
        for (ends, ended_before) in &mut self.span_ends {
            *ended_before = ended;
            ended += ends.count_ones();
        }
        let (span_ends, shifts) = (&self.span_ends[..], &self.shifts[..]);
        // What precedes the first copy is in another batch, or in none.
        let first_start = self.first_source.wrapping_sub(base).max(POORLY_MATCHED_BYTES).min(last_end);
        let [from, to] = [first_start, last_end].map(|end| matches.partition_point(|found| (found.at as usize) < end));
        let known = self.matches.len();
        self.matches.extend_from_slice(&matches[from..to]);
        for found in &mut self.matches[known..] {
            for position in [&mut found.at, &mut found.from] {
                let (ends, ended_before) = span_ends[*position as usize / 64];
                let span = ended_before + (ends >> (63 - *position % 64)).count_ones();
                *position = position.wrapping_add(shifts[span as usize]);
            }
        }
        Some(())
    }
}
