//! A document's shape: its text without what differs from one event to the next.
//!
//! Strings are emptied and numbers become zeros, so `{"id":81,"at":"noon"}` has the shape `{"":0,"":""}`. A shape is
//! sound exactly if its document is. It keeps what that takes, and what is needed to find a member:
//!
//! - A number that starts with a zero keeps its second digit, since that is a fault anywhere before the decimal point.
//! - An escape leaves its backslash, which in a shape escapes nothing.
//! - A string that starts with the initial of the wanted name keeps that byte.

use fearless_simd::prelude::*;
use fearless_simd::{mask8x64, u8x64};

use super::cursor::after_escape;

/// A mask has a bit for each byte of a block, the first byte lowest.
pub const BLOCK_BYTES: usize = u64::BITS as usize;

/// The buffers never shrink, so that they are zeroed once.
#[derive(Default)]
pub struct Shape {
    text: Vec<u8>,
    length: usize,
    /// For each block of the document, the bytes that are in the shape.
    kept: Vec<u64>,
}

impl Shape {
    /// Becomes the shape of `document`. `None` if that has a faulty escape, or a control character such as a tab.
    #[inline(always)]
    pub fn take(&mut self, simd: impl Simd, document: &[u8], initial: u8) -> Option<()> {
        if self.text.len() < document.len() + BLOCK_BYTES {
            std::hint::cold_path();
            self.text.resize(document.len() + BLOCK_BYTES, 0);
            self.kept.resize(document.len() / BLOCK_BYTES + 1, 0);
        }
        self.length = sift(simd, document, initial, &mut self.text, &mut self.kept)?;
        Some(())
    }

    #[inline(always)]
    pub fn text(&self) -> &[u8] {
        &self.text[..self.length]
    }

    /// Where in the document the bytes at these rising `indexes` of the shape stand.
    #[inline(always)]
    pub fn positions<'a>(&'a self, indexes: &'a [u32]) -> impl Iterator<Item = usize> + 'a {
        let (mut block, mut before) = (0, 0);
        indexes.iter().map(move |&index| {
            while before + self.kept[block].count_ones() <= index {
                before += self.kept[block].count_ones();
                block += 1;
            }
            let from_index = (before..index).fold(self.kept[block], |kept, _| kept & (kept - 1));
            block * BLOCK_BYTES + from_index.trailing_zeros() as usize
        })
    }
}

/// Returns the length of the shape.
#[inline(always)]
fn sift(simd: impl Simd, document: &[u8], initial: u8, out: &mut [u8], kept: &mut [u64]) -> Option<usize> {
    let mut sieve = Sieve { document, initial, out, length: 0, escaped_to: 0, carries: Carries::default() };
    let (blocks, rest) = document.as_chunks::<BLOCK_BYTES>();
    for (index, (block, kept)) in blocks.iter().zip(&mut *kept).enumerate() {
        *kept = sieve.sift(u8x64::from_slice(simd, block), index * BLOCK_BYTES, 0)?;
    }
    if !rest.is_empty() {
        // The rest is read together with the bytes before it, which spares a copy.
        let overlap = BLOCK_BYTES - rest.len();
        let bytes = match document.last_chunk::<BLOCK_BYTES>() {
            Some(block) => u8x64::from_slice(simd, block),
            None => {
                let mut padded = [0; BLOCK_BYTES];
                padded[overlap..].copy_from_slice(rest);
                u8x64::from_slice(simd, &padded)
            }
        };
        kept[blocks.len()] = sieve.sift(bytes, document.len() - rest.len(), overlap)?;
    }
    Some(sieve.length)
}

struct Sieve<'a> {
    document: &'a [u8],
    initial: u8,
    out: &'a mut [u8],
    length: usize,
    /// Where the last escape ends.
    escaped_to: usize,
    carries: Carries,
}

/// What the end of one block means for the next.
#[derive(Default)]
struct Carries {
    in_string: u64,
    after_digit: u64,
    after_opener: u64,
}

impl Sieve<'_> {
    /// Adds the document's block at `start`, which `bytes` hold from index `overlap` on. Returns the bytes that are kept.
    #[inline(always)]
    fn sift<S: Simd>(&mut self, bytes: u8x64<S>, start: usize, overlap: usize) -> Option<u64> {
        let bits = |mask: mask8x64<S>| mask.to_bitmask() >> overlap;
        let mut quotes = bits(bytes.simd_eq(b'"'));
        let escapes = bits(bytes.simd_eq(b'\\') | bytes.simd_lt(b' '));
        if escapes != 0 || self.escaped_to > start {
            std::hint::cold_path();
            let escaped;
            (escaped, self.escaped_to) = follow_escapes(self.document, start, escapes, self.escaped_to)?;
            quotes &= !escaped;
        }
        let in_string = strings_between(bytes.simd, quotes, &mut self.carries.in_string);
        let is_digit = (bytes - b'0').simd_lt(10);
        let digits = bits(is_digit);
        let further_digits = digits & following(digits, &mut self.carries.after_digit);
        // After an opening quote or a leading zero, one more byte may be kept.
        let leading_zeros = bits(bytes.simd_eq(b'0')) & !(further_digits | in_string);
        let seconds = following(quotes & in_string | leading_zeros, &mut self.carries.after_opener);
        let wanted = bits(bytes.simd_eq(self.initial)) | further_digits;
        let kept = (!(in_string | further_digits) | quotes | escapes | seconds & wanted) & u64::MAX >> overlap;

        let with_zeros = is_digit.select(u8x64::splat(bytes.simd, b'0'), bytes);
        let shape = with_zeros.compress(mask8x64::from_bitmask(bytes.simd, kept << overlap));
        shape.store_slice(&mut self.out[self.length..self.length + BLOCK_BYTES]);
        self.length += kept.count_ones() as usize;
        Some(kept)
    }
}

/// Checks the escapes in the block at `start`, given its backslashes and control characters and where the last escape
/// has ended. Returns the bytes that are part of an escape, and where the last one ends now.
#[inline(never)]
fn follow_escapes(document: &[u8], start: usize, mut unchecked: u64, mut escaped_to: usize) -> Option<(u64, usize)> {
    let before = |position| !bits_from(start, position);
    let mut escaped = before(escaped_to);
    loop {
        unchecked &= !escaped;
        if unchecked == 0 {
            return Some((escaped, escaped_to));
        }
        let at = start + unchecked.trailing_zeros() as usize;
        escaped_to = document.len() - after_escape(&document[at..])?.len();
        escaped |= before(escaped_to) & !before(at);
    }
}

/// In the block at `start`, the bytes from this `position` in the text on.
#[inline(always)]
pub fn bits_from(start: usize, position: usize) -> u64 {
    u64::MAX.unbounded_shl(position.saturating_sub(start) as u32)
}

/// The strings, each with its opening quote and without its closing one. `carry` is all ones inside a string.
#[inline(always)]
pub fn strings_between(simd: impl Simd, quotes: u64, carry: &mut u64) -> u64 {
    let in_string = running_parity(simd, quotes) ^ *carry;
    *carry = (in_string >> 63).wrapping_neg();
    in_string
}

/// Each bit becomes the parity of the bits up to it.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn running_parity(simd: impl Simd, bits: u64) -> u64 {
    // A multiplication without carries does that in one step.
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        use std::arch::x86_64::{_mm_clmulepi64_si128, _mm_cvtsi64_si128, _mm_cvtsi128_si64, _mm_set1_epi8};

        fearless_simd::kernel!(
            #[inline(always)]
            fn times_all_ones(avx512: Avx512, bits: u64) -> u64 {
                _mm_cvtsi128_si64(_mm_clmulepi64_si128::<0>(_mm_cvtsi64_si128(bits as i64), _mm_set1_epi8(-1))) as u64
            }
        );
        return times_all_ones(avx512, bits);
    }
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |odd, by| odd ^ odd << by)
}

/// The byte after each of the `marks`.
#[inline(always)]
fn following(marks: u64, carry: &mut u64) -> u64 {
    marks << 1 | std::mem::replace(carry, marks >> 63)
}
