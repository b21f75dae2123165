//! Carrying a source batch's matches over to the batch that its records are spliced into.
//!
//! The producer has searched these records already. Its matches mostly still hold, once both ends are moved by the
//! headers that were put in between. They are only hints: the compressor compares the bytes before it uses one.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

/// At the front of its batch, the producer had little to match against. A search among earlier batches does better.
const POORLY_MATCHED_BYTES: usize = 2 << 10;
/// The source is divided into cells of this size, whose positions all move alike. A cell that spans two records moves
/// with the second, which loses the few matches that start that near the end of the first.
const CELL_BYTES: usize = 8;
const CELLS_AT_ONCE: usize = 16;
/// What precedes a record's key, and is not copied.
const MAX_FRAMING_BYTES: usize = 21;
const USUAL_FRAMING_BYTES: usize = 8;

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
    /// Of the source batch that is being read, in its order.
    copies: Vec<CopiedSpan>,
    copied_bytes: usize,
    /// The room for [`Shifts`]. It never shrinks.
    shifts: Vec<u32>,
}

#[derive(Clone, Copy)]
struct CopiedSpan {
    /// The addresses at which it starts and ends in the source.
    source_start: usize,
    source_end: usize,
    /// Where it starts in the new batch.
    start: usize,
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
        let source_start = source.as_ptr().addr();
        self.copies.push(CopiedSpan { source_start, source_end: source_start + length, start: position });
        self.copied_bytes += length;
    }

    /// Takes over the `matches` of the source batch whose `records` the noted copies are from.
    pub fn adopt(&mut self, records: &[u8], matches: &[Match]) {
        // Where most records were left out, few matches still hold.
        if !matches.is_empty() && self.copied_bytes > records.len() / 2 {
            dispatch!(Level::new(), _ => self.move_matches(records, matches));
        }
        self.forget_copies();
    }

    #[inline(always)]
    fn move_matches(&mut self, records: &[u8], matches: &[Match]) -> Option<()> {
        let in_records =
            |address: usize| address.checked_sub(records.as_ptr().addr()).filter(|&at| at <= records.len());
        self.shifts.resize(self.shifts.len().max(records.len() / CELL_BYTES + 2 * CELLS_AT_ONCE), 0);
        let mut shifts = Shifts(&mut self.shifts);
        let mut unmoved = matches;
        let mut take_before = |end: usize| {
            let (front, rest) = unmoved.split_at(unmoved.partition_point(|found| (found.at as usize) < end));
            unmoved = rest;
            front
        };
        // What precedes the first copy is in another batch, or in none.
        let mut last_end = in_records(self.copies.first()?.source_start)?;
        take_before(last_end.max(POORLY_MATCHED_BYTES));
        for span in &self.copies {
            let (start, end) = (in_records(span.source_start)?, in_records(span.source_end)?);
            if start > last_end + MAX_FRAMING_BYTES {
                self.matches.extend(take_before(last_end).iter().map(|&found| shifts.moved(found)));
                last_end = start - USUAL_FRAMING_BYTES;
                // The records in between were left out. Their own matches show where else their bytes stand, so a later
                // match into them is pointed there.
                for found in take_before(last_end) {
                    shifts.set(
                        found.at as usize..found.at as usize + 1,
                        shifts.of(found.from).wrapping_sub(found.at - found.from),
                    );
                }
            }
            shifts.set(last_end..end, span.start.wrapping_sub(start) as u32);
            last_end = end;
        }
        self.matches.extend(take_before(last_end).iter().map(|&found| shifts.moved(found)));
        Some(())
    }
}

/// For each cell of a source batch, what is added to a position in it, with wrapping.
struct Shifts<'a>(&'a mut [u32]);

impl Shifts<'_> {
    /// It sets the cell of the first position at least, and may go on past the last, which the next call overwrites.
    #[inline(always)]
    fn set(&mut self, positions: Range<usize>, shift: u32) {
        let mut cell = positions.start / CELL_BYTES;
        loop {
            self.0[cell..cell + CELLS_AT_ONCE].fill(shift);
            cell += CELLS_AT_ONCE;
            if cell >= positions.end / CELL_BYTES {
                return;
            }
        }
    }

    #[inline(always)]
    fn of(&self, position: u32) -> u32 {
        self.0.get(position as usize / CELL_BYTES).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn moved(&self, Match { at, from }: Match) -> Match {
        Match { at: at.wrapping_add(self.of(at)), from: from.wrapping_add(self.of(from)) }
    }
}
