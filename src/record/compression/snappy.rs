//! Snappy comes raw (librdkafka) or in xerial's framing (Java), which is not snappy's own framing.

use super::greedy::{Format, MIN_MATCH, blocks};
use super::hints::Match;
use super::matching::TAIL;
use super::snappy_block::{self, MAX_SHORT_LITERALS, SLACK_BYTES};
use super::{OutputBuffer, Unreadable};

pub const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
/// Ignored when reading, because Redpanda has written them little-endian.
pub const XERIAL_VERSIONS: &[u8] = &[0, 0, 0, 1, 0, 0, 0, 1];
const BLOCK_BYTES: usize = 256 << 10;
const MAX_COPY: usize = 64;
/// Three bytes of input yield at most 64 of output.
const MAX_EXPANSION: usize = 22;
const INVALID: Unreadable = Unreadable::Corrupt("invalid snappy data");

pub fn decompress(
    input: &[u8],
    out: &mut OutputBuffer,
    mut matches: Option<&mut Vec<Match>>,
) -> Result<usize, Unreadable> {
    let Some(framed) = input.strip_prefix(XERIAL_MAGIC) else {
        return decompress_block(input, out, 0, matches);
    };
    let mut rest = framed.get(XERIAL_VERSIONS.len()..).ok_or(INVALID)?;
    let mut length = 0;
    while !rest.is_empty() {
        let (size, after) = rest.split_first_chunk().ok_or(INVALID)?;
        rest = after;
        let block = rest.split_off(..u32::from_be_bytes(*size) as usize).ok_or(INVALID)?;
        length += decompress_block(block, out, length, matches.as_deref_mut())?;
    }
    Ok(length)
}

fn decompress_block(
    block: &[u8],
    out: &mut OutputBuffer,
    at: usize,
    matches: Option<&mut Vec<Match>>,
) -> Result<usize, Unreadable> {
    let preamble = snappy_block::preamble(block);
    let (claimed, elements) = preamble.filter(|(size, _)| size / MAX_EXPANSION <= block.len()).ok_or(INVALID)?;
    let room = &mut out.checked_room(at, claimed + SLACK_BYTES)?[..claimed + SLACK_BYTES];
    let unpacked = match matches {
        None => snappy_block::decompress(elements, room, drop),
        Some(matches) => snappy_block::decompress(elements, room, |found| matches.push(found.moved_by(at))),
    };
    unpacked.map(|()| claimed).ok_or(INVALID)
}

/// Writes blocks, and returns their length.
pub fn compress(input: &[u8], hints: &[Match], out: &mut OutputBuffer) -> usize {
    let mut length = 0;
    for block in blocks(input, BLOCK_BYTES, hints) {
        let bytes = block.bytes.len();
        let mut elements = Elements { out: out.room(length + 4, bytes + bytes / 4 + TAIL), written: 0 };
        elements.preamble(bytes);
        let (mut elements, rest) = block.split(elements);
        elements.literals(rest);
        let size = elements.written;
        length = out.put(length, &(size as u32).to_be_bytes()) + size;
    }
    length
}

struct Elements<'a> {
    out: &'a mut [u8],
    written: usize,
}

impl Elements<'_> {
    /// Writes the first `length` bytes of `word`.
    #[inline(always)]
    fn put(&mut self, word: usize, length: usize) {
        self.out[self.written..self.written + 4].copy_from_slice(&(word as u32).to_le_bytes());
        self.written += length;
    }

    fn preamble(&mut self, mut unpacked_bytes: usize) {
        while unpacked_bytes >= 0x80 {
            self.put(unpacked_bytes | 0x80, 1);
            unpacked_bytes >>= 7;
        }
        self.put(unpacked_bytes, 1);
    }

    #[inline(always)]
    fn literals(&mut self, literals: &[u8]) {
        let Some(less_one) = literals.len().checked_sub(1) else { return };
        if less_one < MAX_SHORT_LITERALS {
            self.put(less_one << 2, 1);
        } else {
            let length_bytes = less_one.ilog2() as usize / 8 + 1;
            self.put((MAX_SHORT_LITERALS - 1 + length_bytes) << 2 | less_one << 8, 1 + length_bytes);
        }
        self.out[self.written..][..literals.len()].copy_from_slice(literals);
        self.written += literals.len();
    }

    #[inline(always)]
    fn copy(&mut self, distance: usize, length: usize) {
        let long = 2 | (length - 1) << 2 | distance << 8;
        let short = 1 | length.wrapping_sub(MIN_MATCH) << 2 | distance >> 8 << 5 | distance << 8;
        let is_short = (MIN_MATCH..12).contains(&length) & (distance < 2048);
        self.put(std::hint::select_unpredictable(is_short, short, long), 3 - usize::from(is_short));
    }
}

impl Format for Elements<'_> {
    const MAX_DISTANCE: usize = u16::MAX as usize;

    #[inline(always)]
    fn sequence(&mut self, rest: &[u8], literals: usize, distance: usize, mut length: usize) {
        if literals <= 16 {
            // Copies of a fixed size are the fastest. What they write too much is overwritten next.
            let room = &mut self.out[self.written..self.written + 17];
            room[0] = (literals as u8).wrapping_sub(1) << 2;
            room[1..].copy_from_slice(&rest[..16]);
            self.written += literals + usize::from(literals > 0);
        } else {
            self.literals(&rest[..literals]);
        }
        while length > MAX_COPY {
            self.copy(distance, MAX_COPY);
            length -= MAX_COPY;
        }
        self.copy(distance, length);
    }
}
