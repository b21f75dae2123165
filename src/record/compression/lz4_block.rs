//! Compressing one LZ4 block, which is most of the CPU time of an LZ4 replay.
//!
//! `lz4_flex` looks for a match at every byte and has no setting to look less often. This looks at every third, which
//! trades a few percent of size for speed; `benches/hot_path` compares the two.

use fearless_simd::{Level, Simd, dispatch};

use super::matching::{HEAD, Probe, STRIDE, TAIL, hash, match_end, step_after};

const HASHED_BYTES: u32 = 6;
const HASH_BITS: u32 = 13;
const MIN_MATCH: usize = 4;
/// A length that fills its half of the token goes on in further bytes.
const TOKEN_FULL: usize = 15;

/// The room that [`compress`] needs for `bytes` of input.
pub fn room_for(bytes: usize) -> usize {
    bytes + bytes / 255 + TAIL
}

/// Returns the length of the block in `out`.
pub fn compress(input: &[u8], out: &mut [u8]) -> usize {
    dispatch!(Level::new(), simd => search(simd, input, out))
}

#[inline(always)]
fn search(simd: impl Simd, input: &[u8], out: &mut [u8]) -> usize {
    // For each hash, the low 16 bits of its latest position, since a match reaches back no further. An older position
    // is mistaken for a recent one, which is harmless because the bytes are then compared.
    let mut last_seen = [HEAD as u16; 1 << HASH_BITS];
    let slot = |word| hash(word, HASHED_BYTES, HASH_BITS);
    let end = input.len().saturating_sub(TAIL);
    let mut written = 0;
    let mut at = HEAD + STRIDE;
    let mut literals_from = 0;
    let mut misses = 0;
    while at < end {
        let here = Probe::new(input, at);
        let seen = std::mem::replace(&mut last_seen[slot(here.word(0))], at as u16);
        (1..STRIDE).for_each(|back| last_seen[slot(here.word(back))] = (at - back) as u16);
        let distance = usize::from((at as u16).wrapping_sub(seen));
        let there = Probe::new(input, at - distance);
        if here.word(0) as u32 != there.word(0) as u32 || distance == 0 {
            at += step_after(misses);
            misses += 1;
            continue;
        }
        let start = at - here.equal_before(there).min(at - literals_from);
        at = match_end(simd, input, at, here.equal_mask(there, simd).trailing_ones() as usize, distance);
        written = write_sequence(out, written, &input[literals_from..], start - literals_from, distance, at - start);
        literals_from = at;
        misses = 0;
    }
    write_literals(out, written, &input[literals_from..], 0)
}

/// Writes the first `literals` bytes of `rest` and a match. Like the two below, it returns where the output now ends.
#[inline(always)]
fn write_sequence(out: &mut [u8], at: usize, rest: &[u8], literals: usize, distance: usize, length: usize) -> usize {
    let length = length - MIN_MATCH;
    let token = length.min(TOKEN_FULL) as u8;
    let [low, high] = (distance as u16).to_le_bytes();
    if literals < TOKEN_FULL && length < TOKEN_FULL + 255 {
        // Copies of a fixed size are the fastest. What they write too much is overwritten by the next sequence.
        let room = &mut out[at..at + 24];
        room[0] = (literals as u8) << 4 | token;
        room[1..17].copy_from_slice(&rest[..16]);
        room[1 + literals..5 + literals].copy_from_slice(&[low, high, length.wrapping_sub(TOKEN_FULL) as u8, 0]);
        return at + literals + 3 + usize::from(length >= TOKEN_FULL);
    }
    let at = write_literals(out, at, &rest[..literals], token);
    out[at..at + 2].copy_from_slice(&[low, high]);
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
        out[at] = 255;
        at += 1;
        rest -= 255;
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
            let length = random.usize(1..longest);
            let distance = [1, 30, 65_535, 65_536][random.usize(..4)];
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
