//! Compressing one LZ4 block, which is most of the CPU time of an LZ4 replay.
//!
//! `lz4_flex` looks for a match at every byte and has no setting to look less often. This looks at every third, but
//! remembers all three, so that a repeat is found however it is aligned and is then extended backwards. That trades a
//! few percent of size for speed; `benches/hot_path` compares the two.

use std::hint::select_unpredictable;

const STRIDE: usize = 3;
const HASHED_BYTES: u32 = 6;
const HASH_BITS: u32 = 13;
const SHORTEST_MATCH: usize = 4;
const FARTHEST_MATCH: usize = u16::MAX as usize;
/// A length that fills its half of the token goes on in further bytes.
const TOKEN_FULL: usize = 15;
/// Matches are compared this many bytes at a time.
const WIDE: usize = 32;
/// No match is sought this near the start, so that a word before any candidate can be read.
const HEAD: usize = 8;
/// Nor this near the end, which leaves room for wide reads and for the literals that a block must end in.
const TAIL: usize = 2 * WIDE;

/// The room that [`compress`] needs for `bytes` of input.
pub fn room_for(bytes: usize) -> usize {
    bytes + bytes / 255 + TAIL
}

/// Returns the length of the block in `out`. `input` is under 4 GiB.
pub fn compress(input: &[u8], out: &mut [u8]) -> usize {
    let mut last_seen = [HEAD as u32; 1 << HASH_BITS];
    let (end, mut written) = (input.len().saturating_sub(TAIL), 0);
    let (mut at, mut literals_from, mut misses) = (HEAD + STRIDE, 0, 0);
    while at < end {
        let word = word_at(input, at);
        let candidate = std::mem::replace(&mut last_seen[hash(word)], at as u32) as usize;
        for skipped in 1..STRIDE {
            last_seen[hash(word_at(input, at - skipped))] = (at - skipped) as u32;
        }
        if word_at(input, candidate) as u32 != word as u32 || at - candidate > FARTHEST_MATCH {
            // Data that does not compress is crossed in growing steps.
            (at, misses) = (at + STRIDE + misses / 16, misses + 1);
            continue;
        }
        let before = (word_at(input, at - HEAD) ^ word_at(input, candidate - HEAD)).leading_zeros() as usize / 8;
        let start = at - before.min(at - literals_from);
        let distance = at - candidate;
        loop {
            let equal = equal_bytes(input, at, at - distance);
            at += equal;
            if equal < WIDE || at >= end {
                break;
            }
        }
        written = write_sequence(out, written, &input[literals_from..], start - literals_from, distance, at - start);
        (literals_from, misses) = (at, 0);
    }
    write_literals(out, written, &input[literals_from..], 0)
}

#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().expect("the range has eight bytes"))
}

#[inline(always)]
fn hash(word: u64) -> usize {
    (word.wrapping_mul(0x9E37_79B9_7F4A_7C15 << (64 - 8 * HASHED_BYTES)) >> (64 - HASH_BITS)) as usize
}

/// Up to [`WIDE`], and with no branch, since the length of a match cannot be predicted.
#[inline(always)]
fn equal_bytes(input: &[u8], here: usize, there: usize) -> usize {
    let (here, there) = (&input[here..here + WIDE], &input[there..there + WIDE]);
    let [a, b, c, d] = [0, 8, 16, 24].map(|at| word_at(here, at) ^ word_at(there, at));
    let front = select_unpredictable(a != 0, a.trailing_zeros(), 64 + b.trailing_zeros());
    let back = select_unpredictable(c != 0, 128 + c.trailing_zeros(), 192 + d.trailing_zeros());
    select_unpredictable(a | b != 0, front, back) as usize / 8
}

/// The first `literals` bytes of `rest`, and then a match. Like the two below, it returns where the output now ends.
#[inline(always)]
fn write_sequence(out: &mut [u8], at: usize, rest: &[u8], literals: usize, distance: usize, length: usize) -> usize {
    let length = length - SHORTEST_MATCH;
    let (token, [near, far]) = (length.min(TOKEN_FULL) as u8, (distance as u16).to_le_bytes());
    if literals < TOKEN_FULL && length < TOKEN_FULL + 255 {
        // Copies of a fixed size are the fastest. What they write too much is overwritten by the next sequence.
        let room = &mut out[at..at + 24];
        room[0] = (literals as u8) << 4 | token;
        room[1..17].copy_from_slice(&rest[..16]);
        room[1 + literals..5 + literals].copy_from_slice(&[near, far, length.wrapping_sub(TOKEN_FULL) as u8, 0]);
        return at + literals + 3 + usize::from(length >= TOKEN_FULL);
    }
    let at = write_literals(out, at, &rest[..literals], token);
    out[at..at + 2].copy_from_slice(&[near, far]);
    write_rest_of_length(out, at + 2, length)
}

#[inline(always)]
fn write_literals(out: &mut [u8], at: usize, literals: &[u8], match_token: u8) -> usize {
    out[at] = (literals.len().min(TOKEN_FULL) as u8) << 4 | match_token;
    let at = write_rest_of_length(out, at + 1, literals.len());
    out[at..at + literals.len()].copy_from_slice(literals);
    at + literals.len()
}

#[inline(always)]
fn write_rest_of_length(out: &mut [u8], mut at: usize, length: usize) -> usize {
    let Some(mut rest) = length.checked_sub(TOKEN_FULL) else { return at };
    while rest >= 255 {
        (out[at], at, rest) = (255, at + 1, rest - 255);
    }
    out[at] = rest as u8;
    at + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Noise, runs and repeats from near and far, in pieces whose lengths cross each of the format's borders.
    fn patchwork(seed: u64) -> Vec<u8> {
        let mut random = fastrand::Rng::with_seed(seed);
        let size = random.usize(..[200, 200, 5_000, 150_000][seed as usize % 4]);
        let longest = [8, 40, 600, 70_000][random.usize(..4)];
        let mut bytes = Vec::new();
        while bytes.len() < size {
            let (length, distance) = (random.usize(1..longest), [1, 30, 65_535, 65_536][random.usize(..4)]);
            let is_repeat = random.bool() && distance <= bytes.len();
            (0..length).for_each(|_| bytes.push(if is_repeat { bytes[bytes.len() - distance] } else { random.u8(..) }));
        }
        bytes.truncate(size);
        bytes
    }

    fn compressed(input: &[u8]) -> Vec<u8> {
        let mut out = vec![0; room_for(input.len())];
        let length = compress(input, &mut out);
        out[..length].to_vec()
    }

    #[test]
    fn another_decoder_restores_every_block_and_each_ends_in_literals() {
        for seed in 0..600 {
            let input = patchwork(seed);
            let block = compressed(&input);
            assert!(lz4_flex::block::decompress(&block, input.len()).unwrap() == input, "seed {seed}");
            assert!(block.ends_with(&input[input.len().saturating_sub(12)..]), "seed {seed}");
        }
    }

    #[test]
    fn repeats_are_found_at_any_alignment() {
        for period in 40..46 {
            let line = Vec::from_iter(0..period);
            assert!(compressed(&line.repeat(100)).len() < 200, "{period}");
        }
    }
}
