//! What all the codecs share: finding where the input repeats itself, and writing such a repeat out again.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{u8x32, u8x64};

/// A match is sought at every third byte, but all three are remembered. So a repeat is found however it is aligned,
/// and is then extended backwards.
pub const STRIDE: usize = 3;
/// Matches are compared this many bytes at a time.
pub const VECTOR_BYTES: usize = 32;
/// No match is sought this near the start, so that a word before any candidate can be read.
pub const HEAD: usize = 8;
/// Nor this near the end, which leaves room for wide reads and for the literals that an LZ4 block must end in.
pub const TAIL: usize = 2 * VECTOR_BYTES;

/// The size of the fewest blocks of at most `max_bytes` that share `bytes` evenly. A small last block would compress badly.
pub fn even_size(bytes: usize, max_bytes: usize) -> usize {
    bytes.div_ceil(bytes.div_ceil(max_bytes).max(1)).max(1)
}

/// The `N` bytes from `at` on, if there are so many. With 32 bits, the range cannot overflow and takes one check.
#[inline(always)]
pub fn window<const N: usize>(bytes: &[u8], at: u32) -> Option<&[u8; N]> {
    bytes.get(at as usize..at as usize + N)?.as_array()
}

/// The bytes around a position, taken with one bounds check.
#[derive(Clone, Copy)]
pub struct Probe<'a>(&'a [u8; HEAD + VECTOR_BYTES]);

impl<'a> Probe<'a> {
    #[inline(always)]
    pub fn new(input: &'a [u8], at: usize) -> Self {
        Self(input[at - HEAD..at + VECTOR_BYTES].try_into().expect("the range has that length"))
    }

    /// The eight bytes that start `back` bytes earlier.
    #[inline(always)]
    pub fn word(self, back: usize) -> u64 {
        u64::from_le_bytes(self.0[HEAD - back..][..8].try_into().expect("the range has eight bytes"))
    }

    #[inline(always)]
    pub fn ahead(self) -> &'a [u8] {
        &self.0[HEAD..]
    }

    /// How many bytes right before the two positions are equal, up to [`HEAD`].
    #[inline(always)]
    pub fn equal_before(self, other: Self) -> usize {
        (self.word(HEAD) ^ other.word(HEAD)).leading_zeros() as usize / 8
    }

    /// A bit for each of the next [`VECTOR_BYTES`] bytes, set where the two agree.
    #[inline(always)]
    pub fn equal_mask(self, other: Self, simd: impl Simd) -> u64 {
        equal_mask(simd, self.ahead(), other.ahead())
    }
}

#[inline(always)]
pub fn equal_mask<S: Simd>(simd: S, here: &[u8], there: &[u8]) -> u64 {
    u8x32::from_slice(simd, here).simd_eq(u8x32::from_slice(simd, there)).to_bitmask()
}

/// `bits` of a hash of the first `bytes` of `word`.
#[inline(always)]
pub fn hash(word: u64, bytes: u32, bits: u32) -> usize {
    (word.wrapping_mul(0x9E37_79B9_7F4A_7C15 << (64 - 8 * bytes)) >> (64 - bits)) as usize
}

/// How far to go on after `misses` tries in a row have failed. Data that does not compress is crossed in growing steps.
#[inline(always)]
pub fn step_after(misses: usize) -> usize {
    STRIDE + misses / 16
}

/// Where a match ends, given that `equal` bytes from `at` on match. If that is a whole vector, more are compared.
#[inline(always)]
pub fn match_end(simd: impl Simd, input: &[u8], mut at: usize, equal: usize, distance: usize) -> usize {
    const WIDE: usize = 2 * VECTOR_BYTES;
    at += equal;
    if equal == VECTOR_BYTES {
        while let Some(here) = window::<{ WIDE + VECTOR_BYTES }>(input, at as u32) {
            let there = u8x64::from_slice(simd, &input[at - distance..][..WIDE]);
            let equal = u8x64::from_slice(simd, &here[..WIDE]).simd_eq(there).to_bitmask();
            if equal != u64::MAX {
                return at + equal.trailing_ones() as usize;
            }
            at += WIDE;
        }
    }
    at
}

/// Moves `count` bytes from the front of `rest` to `at` in `out`, and returns where they end.
///
/// Copies of a fixed size are the fastest, so it may overwrite up to two vectors from `at` on.
#[inline(always)]
pub fn copy_literals(count: usize, rest: &mut &[u8], out: &mut [u8], at: usize) -> Option<usize> {
    match rest.first_chunk::<{ 2 * VECTOR_BYTES }>().zip(out.get_mut(at..)?.first_chunk_mut()) {
        Some((from, to)) if count <= 2 * VECTOR_BYTES => *to = *from,
        _ => out.get_mut(at..at + count)?.copy_from_slice(rest.get(..count)?),
    }
    *rest = &rest[count..];
    Some(at + count)
}

/// Fills `span` of `out` with the bytes that begin earlier, at `from`. It may overwrite up to a vector after the span.
#[inline(always)]
pub fn repeat(out: &mut [u8], from: usize, span: Range<usize>) {
    let Range { start: mut at, end } = span;
    let distance = at - from;
    if distance >= VECTOR_BYTES && end + VECTOR_BYTES <= out.len() {
        while at < end {
            out.copy_within(at - distance..at - distance + VECTOR_BYTES, at);
            at += VECTOR_BYTES;
        }
    }
    // A match may overlap itself. Each step then doubles what there is to copy.
    while at < end {
        let step = (at - from).min(end - at);
        out.copy_within(from..from + step, at);
        at += step;
    }
}
