//! Splitting a block into literals and matches, for LZ4, snappy and gzip.
//!
//! The crates for these formats look for a match at every byte, and have no setting to look less often. This looks at
//! every third, which trades a few percent of size for speed. Where it has [hints](super::hints), it does not search.

use fearless_simd::{Level, Simd, dispatch};

use super::hints::Match;
use super::matching::{HEAD, Probe, STRIDE, TAIL, VECTOR_BYTES, equal_mask, even_size, hash, match_end, step_after};

pub const MIN_MATCH: usize = 4;
const HASHED_BYTES: u32 = 6;
const HASH_BITS: u32 = 13;
/// A longer stretch without a hint is searched. A shorter one is most likely a random id.
const MAX_UNSEARCHED_BYTES: usize = 24;
/// A hint that lies further back within the last match is dropped. Snappy cuts a long run into matches of 64 bytes, and
/// following each of those to the run's end would take quadratic time.
const MAX_OVERLAP_BYTES: usize = 256;

/// Writes one format's sequences, each some literals and then a match.
pub trait Format {
    /// At most `u16::MAX`.
    const MAX_DISTANCE: usize;

    /// The literals are the first `literals` bytes of `rest`, which has 32 bytes at least.
    fn sequence(&mut self, rest: &[u8], literals: usize, distance: usize, length: usize);
}

/// A part of a batch's records that is compressed on its own.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub bytes: &'a [u8],
    /// Where it starts in the records, from which the hints count.
    start: usize,
    hints: &'a [Match],
}

/// `records` in blocks of at most `max_bytes`, each with its hints.
pub fn blocks<'a>(records: &'a [u8], max_bytes: usize, mut hints: &'a [Match]) -> impl Iterator<Item = Block<'a>> {
    let size = even_size(records.len(), max_bytes);
    records.chunks(size).zip((0..).step_by(size)).map(move |(bytes, start)| {
        let (own, later) = hints.split_at(hints.partition_point(|hint| (hint.at as usize) < start + size));
        hints = later;
        Block { bytes, start, hints: own }
    })
}

impl<'a> Block<'a> {
    /// Gives `format` the sequences, and returns it with the literals that follow the last.
    #[inline(always)]
    pub fn split<F: Format>(self, format: F) -> (F, &'a [u8]) {
        dispatch!(Level::new(), simd => self.split_with(simd, format))
    }

    #[inline(always)]
    fn split_with<F: Format>(self, simd: impl Simd, format: F) -> (F, &'a [u8]) {
        let input = self.bytes;
        let end = input.len().saturating_sub(TAIL);
        let mut last_seen = [HEAD as u16; _];
        let mut splitter = Splitter { input, literals_from: 0, searched_to: HEAD + STRIDE, format };
        let mut max_unsearched = MAX_UNSEARCHED_BYTES;
        for hint in self.hints {
            let [at, from] = [hint.at, hint.from].map(|position| position.wrapping_sub(self.start as u32) as usize);
            // Unless this hint holds, what it stands for is searched before the next one is taken.
            let gap = std::mem::replace(&mut max_unsearched, MIN_MATCH);
            if at + TAIL >= input.len() || from >= at || at - from > F::MAX_DISTANCE {
                continue;
            }
            if at > splitter.literals_from + gap {
                splitter.search(simd, &mut last_seen, at - 2);
            } else if at + MAX_OVERLAP_BYTES < splitter.literals_from {
                continue;
            }
            let equal = equal_mask(simd, &input[at..at + VECTOR_BYTES], &input[from..from + VECTOR_BYTES]);
            let until = match_end(simd, input, at, equal.trailing_ones() as usize, at - from);
            let start = at.max(splitter.literals_from);
            if start + MIN_MATCH <= until {
                splitter.take(start, until, at - from);
                max_unsearched = MAX_UNSEARCHED_BYTES;
            }
        }
        splitter.search(simd, &mut last_seen, end);
        (splitter.format, &input[splitter.literals_from..])
    }
}

struct Splitter<'a, F> {
    input: &'a [u8],
    /// Where the last match ends.
    literals_from: usize,
    /// No position is searched twice, or each of many wrong hints would cost a search of all the literals before it.
    searched_to: usize,
    format: F,
}

impl<F: Format> Splitter<'_, F> {
    /// Takes the matches that it finds before `end`.
    ///
    /// `last_seen` has the low 16 bits of each hash's latest position, since a match reaches back no further. An older
    /// position is mistaken for a recent one, which is harmless because the bytes are then compared.
    #[inline(always)]
    fn search(&mut self, simd: impl Simd, last_seen: &mut [u16; 1 << HASH_BITS], end: usize) {
        let input = self.input;
        let slot = |word| hash(word, HASHED_BYTES, HASH_BITS);
        let mut at = self.literals_from.max(self.searched_to);
        let mut misses = 0;
        while at < end {
            let here = Probe::new(input, at);
            let seen = std::mem::replace(&mut last_seen[slot(here.word(0))], at as u16);
            (1..STRIDE).for_each(|back| last_seen[slot(here.word(back))] = (at - back) as u16);
            let distance = usize::from((at as u16).wrapping_sub(seen));
            let there = Probe::new(input, at - distance);
            if here.word(0) as u32 != there.word(0) as u32 || distance == 0 || distance > F::MAX_DISTANCE {
                at += step_after(misses);
                misses += 1;
                continue;
            }
            let start = at - here.equal_before(there).min(at - self.literals_from);
            at = match_end(simd, input, at, here.equal_mask(there, simd).trailing_ones() as usize, distance);
            self.take(start, at, distance);
            misses = 0;
        }
        self.searched_to = at;
    }

    #[inline(always)]
    fn take(&mut self, start: usize, end: usize, distance: usize) {
        self.format.sequence(&self.input[self.literals_from..], start - self.literals_from, distance, end - start);
        self.literals_from = end;
    }
}
