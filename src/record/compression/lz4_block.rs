//! One LZ4 block, both ways. That is most of the CPU time of an LZ4 replay.
//!
//! The decoder is here because no crate tells where a block's matches are, which [spares the search](super::hints).

use fearless_simd::prelude::*;
use fearless_simd::u8x32;

use super::greedy::{Block, Format, MIN_MATCH};
use super::hints::Match;
use super::matching::{TAIL, VECTOR_BYTES, copy_literals, repeat, window};

/// A length that fills its half of the token goes on in further bytes.
const TOKEN_FULL: usize = 15;
/// Sequences are located for this many bytes of a block at a time.
const LOCATED_BYTES: usize = 512;

/// Unpacks `block` into `out` from `at` on, and returns where it ends. `None` if it is invalid or does not fit.
///
/// A match may reach back before `at`. `out` is under 2 GiB.
#[inline(always)]
pub fn decompress(
    simd: impl Simd,
    mut block: &[u8],
    out: &mut [u8],
    mut at: usize,
    mut note: impl FnMut(Match),
) -> Option<usize> {
    let mut steps = [0; LOCATED_BYTES];
    loop {
        let steps = locate(simd, block, &mut steps);
        let mut read = 0;
        loop {
            while let Some(&step) = steps.get(read)
                && let Some(end) = decompress_short_sequence(window(block, read as u32)?, out, at as u32, &mut note)
            {
                at = end as usize;
                read += usize::from(step);
            }
            if read >= steps.len().max(1) {
                break;
            }
            let mut rest = &block[read..];
            let token = *rest.split_off_first()?;
            at = copy_literals(read_length(token >> 4, &mut rest)?, &mut rest, out, at)?;
            if rest.is_empty() {
                return Some(at);
            }
            let distance = usize::from(u16::from_le_bytes(rest.split_off(..2)?.try_into().ok()?));
            let end = at + MIN_MATCH + read_length(token & 15, &mut rest)?;
            let from = at.checked_sub(distance).filter(|_| distance > 0 && end <= out.len())?;
            note(Match { at: at as u32, from: from as u32 });
            repeat(out, from, at..end);
            at = end;
            read = block.len() - rest.len();
        }
        block = &block[read..];
    }
}

/// For each byte at the front of `block`, how long a short sequence would be that had it for its token.
///
/// Each sequence has to wait for the one before to show where it starts. That wait is half as long with a lookup.
#[inline(always)]
fn locate<'a>(simd: impl Simd, block: &[u8], steps: &'a mut [u8; LOCATED_BYTES]) -> &'a [u8] {
    for (tokens, steps) in block.as_chunks::<VECTOR_BYTES>().0.iter().zip(steps.as_chunks_mut::<VECTOR_BYTES>().0) {
        let tokens = u8x32::from_slice(simd, tokens);
        let further_bytes =
            (tokens & 15).simd_eq(TOKEN_FULL as u8).select(u8x32::splat(simd, 4), u8x32::splat(simd, 3));
        ((tokens >> 4) + further_bytes).store_slice(steps);
    }
    &steps[..block.len().saturating_sub(VECTOR_BYTES).min(LOCATED_BYTES)]
}

/// Returns where the output ends. `None` if the sequence that `head` starts with is long, invalid or near the end of `out`.
///
/// Copies of a fixed size are the fastest. What they write too much is overwritten by the next sequence.
#[inline(always)]
fn decompress_short_sequence(head: &[u8; 20], out: &mut [u8], at: u32, note: &mut impl FnMut(Match)) -> Option<u32> {
    let literals @ ..TOKEN_FULL = usize::from(head[0] >> 4) else { return None };
    let room = at as usize..at as usize + 16 + VECTOR_BYTES;
    out.get_mut(room.clone())?[..16].copy_from_slice(&head[1..17]);
    let distance = u32::from(u16::from_le_bytes([head[1 + literals], head[2 + literals]]));
    let in_token = u32::from(head[0] & 15);
    let length = MIN_MATCH as u32 + in_token + u32::from(in_token == TOKEN_FULL as u32) * u32::from(head[3 + literals]);
    let start = at + literals as u32;
    let from = start.wrapping_sub(distance);
    let repeated: [u8; VECTOR_BYTES] = *window(out, from)?;
    if length > VECTOR_BYTES as u32 || distance < length {
        return None;
    }
    out[room][literals..][..VECTOR_BYTES].copy_from_slice(&repeated);
    note(Match { at: start, from });
    Some(start + length)
}

#[inline(always)]
fn read_length(in_token: u8, block: &mut &[u8]) -> Option<usize> {
    let mut length = usize::from(in_token);
    let mut has_more = length == TOKEN_FULL;
    while has_more {
        let byte = *block.split_off_first()?;
        length += usize::from(byte);
        has_more = byte == u8::MAX;
    }
    Some(length)
}

/// The room that [`compress`] needs for `bytes` of input.
pub fn room_for(bytes: usize) -> usize {
    bytes + bytes / 255 + TAIL
}

/// Returns the length of the block in `out`.
pub fn compress(block: Block<'_>, out: &mut [u8]) -> usize {
    let (Sequences { out, written }, rest) = block.split(Sequences { out, written: 0 });
    write_literals(out, written, rest, 0)
}

struct Sequences<'a> {
    out: &'a mut [u8],
    written: usize,
}

impl Format for Sequences<'_> {
    const MAX_DISTANCE: usize = u16::MAX as usize;

    #[inline(always)]
    fn sequence(&mut self, rest: &[u8], literals: usize, distance: usize, length: usize) {
        self.written = write_sequence(self.out, self.written, rest, literals, distance, length);
    }
}

/// Writes the first `literals` bytes of `rest` and a match. Like the two below, it returns where the output now ends.
#[inline(always)]
fn write_sequence(out: &mut [u8], at: usize, rest: &[u8], literals: usize, distance: usize, length: usize) -> usize {
    let length = length - MIN_MATCH;
    let token = length.min(TOKEN_FULL) as u8;
    let [low, high] = (distance as u16).to_le_bytes();
    if literals < TOKEN_FULL && length < TOKEN_FULL + 255 {
        // Copies of a fixed size are the fastest. What they write too much is overwritten by the next sequence.
        let room = &mut out[at..][..24];
        room[0] = (literals as u8) << 4 | token;
        room[1..17].copy_from_slice(&rest[..16]);
        room[1 + literals..5 + literals].copy_from_slice(&[low, high, length.wrapping_sub(TOKEN_FULL) as u8, 0]);
        return at + literals + 3 + usize::from(length >= TOKEN_FULL);
    }
    if literals <= VECTOR_BYTES && length < TOKEN_FULL + 255 {
        let room = &mut out[at..at + 40];
        room[..2].copy_from_slice(&[(TOKEN_FULL as u8) << 4 | token, (literals - TOKEN_FULL) as u8]);
        room[2..2 + VECTOR_BYTES].copy_from_slice(&rest[..VECTOR_BYTES]);
        room[2 + literals..6 + literals].copy_from_slice(&[low, high, length.wrapping_sub(TOKEN_FULL) as u8, 0]);
        return at + literals + 4 + usize::from(length >= TOKEN_FULL);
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
