//! One LZ4 block, both ways. That is most of the CPU time of an LZ4 replay.
//!
//! The decoder is here because no crate tells where a block's matches are, which [spares the search](super::hints).

use super::greedy::{Block, Format, MIN_MATCH};
use super::hints::Match;
use super::matching::{TAIL, VECTOR_BYTES, repeat};

/// A length that fills its half of the token goes on in further bytes.
const TOKEN_FULL: usize = 15;

/// Unpacks `block` into `out` from `at` on, and returns where it ends. `None` if it is invalid or does not fit.
#[inline(always)]
pub fn decompress(mut block: &[u8], out: &mut [u8], mut at: usize, mut note: impl FnMut(Match)) -> Option<usize> {
    loop {
        // Copies of a fixed size are the fastest. What they write too much is overwritten by the next sequence.
        while let Some(head) = block.first_chunk::<20>()
            && at + 16 + VECTOR_BYTES <= out.len()
            && let literals @ ..TOKEN_FULL = usize::from(head[0] >> 4)
        {
            let distance = usize::from(u16::from_le_bytes([head[1 + literals], head[2 + literals]]));
            let in_token = usize::from(head[0] & 15);
            let has_more = usize::from(in_token == TOKEN_FULL);
            let length = MIN_MATCH + in_token + has_more * usize::from(head[3 + literals]);
            let start = at + literals;
            if length > VECTOR_BYTES || distance < length || distance > start {
                break;
            }
            out[at..at + 16].copy_from_slice(&head[1..17]);
            let repeated: [u8; VECTOR_BYTES] = *out[start - distance..].first_chunk()?;
            out[start..start + VECTOR_BYTES].copy_from_slice(&repeated);
            note(Match { at: start as u32, from: (start - distance) as u32 });
            at = start + length;
            block = &block[3 + literals + has_more..];
        }

        let token = *block.split_off_first()?;
        let literals = read_length(token >> 4, &mut block)?;
        match block.first_chunk::<VECTOR_BYTES>().zip(out.get_mut(at..)?.first_chunk_mut()) {
            Some((from, to)) if literals <= VECTOR_BYTES => *to = *from,
            _ => out.get_mut(at..at + literals)?.copy_from_slice(block.get(..literals)?),
        }
        block = &block[literals..];
        at += literals;
        if block.is_empty() {
            return Some(at);
        }
        let distance = usize::from(u16::from_le_bytes(block.split_off(..2)?.try_into().ok()?));
        let end = at + MIN_MATCH + read_length(token & 15, &mut block)?;
        let from = at.checked_sub(distance).filter(|_| distance > 0 && end <= out.len())?;
        note(Match { at: at as u32, from: from as u32 });
        repeat(out, from, at..end);
        at = end;
    }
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
