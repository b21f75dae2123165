//! Splitting a block into literals and matches.
//!
//! Records of one kind differ in a few fields, and what lies between those repeats at one distance. So after a match
//! the same distance is followed across short gaps, which needs no table and which zstd stores in almost no space.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use super::sequences::{DISTANCE_BIAS, SAME_DISTANCE, SequenceSection};
use crate::record::compression::matching::{HEAD, Probe, STRIDE, TAIL, VECTOR_BYTES, hash, match_end, step_after};

pub const WINDOW_BITS: u32 = 19;
const HASHED_BYTES: u32 = 7;
const HASH_BITS: u32 = 14;
/// A shorter match at a new distance costs more than its bytes would.
const MIN_NEW_MATCH: u32 = 6;
/// The longest gap across which a distance is followed. It is enough for a 64-bit number in decimal.
const MAX_GAP: usize = 20;
/// While a distance is followed, this many bytes are compared at a time.
const SPAN_BYTES: usize = 64;

pub struct Matcher {
    last_seen: [u32; 1 << HASH_BITS],
    /// Never shrinks, so that it is zeroed once.
    literals: Vec<u8>,
    sequences: SequenceSection,
}

impl Default for Matcher {
    fn default() -> Self {
        Self { last_seen: [0; _], literals: Vec::new(), sequences: SequenceSection::default() }
    }
}

impl Matcher {
    pub fn forget(&mut self) {
        self.last_seen.fill(HEAD as u32);
    }

    /// The block is `frame[from..]`, and follows the one of the last call. `frame` is under 4 GiB.
    pub fn split(&mut self, frame: &[u8], from: usize) -> (&[u8], &SequenceSection) {
        self.literals.resize(self.literals.len().max(frame.len() - from), 0);
        self.sequences.clear();
        let literals = dispatch!(Level::new(), simd => self.search(simd, frame, from));
        (&self.literals[..literals], &self.sequences)
    }

    /// Returns the number of literals.
    #[inline(always)]
    fn search(&mut self, simd: impl Simd, input: &[u8], from: usize) -> usize {
        let last_seen = &mut self.last_seen;
        let sequences = &mut self.sequences;
        let slot = |word| hash(word, HASHED_BYTES, HASH_BITS);
        let mut literals = Literals { room: &mut self.literals, count: 0 };
        let end = input.len().saturating_sub(SPAN_BYTES + TAIL);
        let mut at = from.max(HEAD + STRIDE);
        let mut literals_from = from;
        let mut misses = 0;
        while at < end {
            let here = Probe::new(input, at);
            let candidate = std::mem::replace(&mut last_seen[slot(here.word(0))], at as u32) as usize;
            (1..STRIDE).for_each(|back| last_seen[slot(here.word(back))] = (at - back) as u32);
            let there = Probe::new(input, candidate);
            let distance = at - candidate;
            if (here.word(0) ^ there.word(0)).trailing_zeros() < 8 * MIN_NEW_MATCH || distance >> WINDOW_BITS > 0 {
                at += step_after(misses);
                misses += 1;
                continue;
            }
            let start = at - here.equal_before(there).min(at - literals_from);
            at = match_end(simd, input, at, here.equal_mask(there, simd).trailing_ones() as usize, distance);
            literals.take(&input[literals_from..], start - literals_from);
            sequences.push(start - literals_from, distance + DISTANCE_BIAS, at - start);

            // Follow the same distance for as long as four equal bytes come after a short gap. One comparison shows
            // several such matches.
            'following: while at < end {
                let base = at;
                let span = &input[base..base + SPAN_BYTES + VECTOR_BYTES];
                let equal = u8x64::from_slice(simd, &span[..SPAN_BYTES])
                    .simd_eq(u8x64::from_slice(simd, &input[base - distance..][..SPAN_BYTES]))
                    .to_bitmask();
                // A bit for each place where two equal bytes start, and then where four do.
                let pairs = equal & equal >> 1;
                let mut fours = pairs & pairs >> 2;
                let mut gap_start = 0;
                loop {
                    let start = fours.trailing_zeros() as usize;
                    // The last match ended at a byte that differs, so there is a gap, as `SAME_DISTANCE` requires.
                    let gap = start - gap_start;
                    if gap > MAX_GAP || fours == 0 {
                        let may_end_in_next_span = gap_start + MAX_GAP + 4 > SPAN_BYTES;
                        if may_end_in_next_span { continue 'following } else { break 'following }
                    }
                    literals.take(&span[gap_start..], gap);
                    let differing = !equal & from_lowest_bit_up(fours);
                    if differing == 0 {
                        at = match_end(simd, input, base + SPAN_BYTES - VECTOR_BYTES, VECTOR_BYTES, distance);
                        sequences.push(gap, SAME_DISTANCE, at - base - start);
                        continue 'following;
                    }
                    gap_start = differing.trailing_zeros() as usize;
                    fours &= from_lowest_bit_up(differing);
                    at = base + gap_start;
                    sequences.push(gap, SAME_DISTANCE, gap_start - start);
                }
            }
            literals_from = at;
            misses = 0;
        }
        let rest = &input[literals_from..];
        literals.room[literals.count..][..rest.len()].copy_from_slice(rest);
        literals.count + rest.len()
    }
}

#[inline(always)]
fn from_lowest_bit_up(bits: u64) -> u64 {
    bits | bits.wrapping_neg()
}

struct Literals<'a> {
    room: &'a mut [u8],
    count: usize,
}

impl Literals<'_> {
    /// The first `count` bytes of `rest`, which has [`VECTOR_BYTES`] at least.
    #[inline(always)]
    fn take(&mut self, rest: &[u8], count: usize) {
        // Copies of a fixed size are the fastest. What they write too much is overwritten by the next.
        if count <= VECTOR_BYTES {
            self.room[self.count..self.count + VECTOR_BYTES].copy_from_slice(&rest[..VECTOR_BYTES]);
        } else {
            self.room[self.count..self.count + count].copy_from_slice(&rest[..count]);
        }
        self.count += count;
    }
}
