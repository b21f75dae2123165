//! The LZ4 frame, walked by hand: a frame decoder for each batch costs many times what a small batch does.

use fearless_simd::{Level, dispatch};

use super::greedy::blocks;
use super::hints::Match;
use super::{OutputBuffer, Unreadable, lz4_block};

pub const MAGIC: [u8; 4] = 0x184D_2204_u32.to_le_bytes();
/// Version 1 and independent blocks, which Kafka insists on; blocks up to 256 KiB; the checksum of those two bytes.
pub const DESCRIPTOR: [u8; 3] = [0x60, 0x50, 0xFB];
pub const END_MARK: [u8; 4] = [0; 4];
/// Each block starts with nothing to match, so the usual 64 KiB would give more output.
const BLOCK_BYTES: usize = 256 << 10;
/// Set in the size of a block that is not compressed.
const STORED: u32 = 1 << 31;
const INVALID: Unreadable = Unreadable::Corrupt("invalid lz4 data");

const INDEPENDENT_BLOCKS: u8 = 1 << 5;
const BLOCK_CHECKSUMS: u8 = 1 << 4;
const CONTENT_SIZE: u8 = 1 << 3;
const DICTIONARY: u8 = 1;

/// The frame's own checksums are passed over: the batch's CRC has covered these bytes.
pub fn decompress(
    input: &[u8],
    out: &mut OutputBuffer,
    mut matches: Option<&mut Vec<Match>>,
) -> Result<usize, Unreadable> {
    let Some(&[flags, sizes, ref rest @ ..]) = input.strip_prefix(&MAGIC) else {
        return Err(INVALID);
    };
    let size_id = sizes >> 4;
    if flags >> 6 != 1 || flags & DICTIONARY != 0 || !(4..=7).contains(&size_id) {
        return Err(INVALID);
    }
    let max_block_bytes = 1usize << (8 + 2 * size_id);
    let content_size_bytes = if flags & CONTENT_SIZE == 0 { 0 } else { 8 };
    let block_checksum_bytes = if flags & BLOCK_CHECKSUMS == 0 { 0 } else { 4 };
    // The descriptor ends in a checksum of one byte.
    let mut rest = rest.get(content_size_bytes + 1..).ok_or(INVALID)?;
    let mut length = 0;
    loop {
        let (word, after) = rest.split_first_chunk().ok_or(INVALID)?;
        let word = u32::from_le_bytes(*word);
        if word == 0 {
            return Ok(length);
        }
        let (block, after) = after.split_at_checked((word & !STORED) as usize).ok_or(INVALID)?;
        rest = after.get(block_checksum_bytes..).ok_or(INVALID)?;
        if word & STORED != 0 {
            out.checked_room(length, block.len())?;
            length = out.put(length, block);
            continue;
        }
        // Some producers declare 4 MiB blocks for every batch, so that much room is made only if less is too little.
        let likely = max_block_bytes.min(block.len() * 8);
        let linked = flags & INDEPENDENT_BLOCKS == 0;
        let mut unpack = |room| decompress_block(block, out, length, room, linked, matches.as_deref_mut());
        length = unpack(likely).or_else(|_| unpack(max_block_bytes))?;
    }
}

/// Returns where the output ends.
fn decompress_block(
    block: &[u8],
    out: &mut OutputBuffer,
    at: usize,
    room: usize,
    linked: bool,
    matches: Option<&mut Vec<Match>>,
) -> Result<usize, Unreadable> {
    out.checked_room(at, room)?;
    let base = if linked { 0 } else { at };
    let (out, at) = (&mut out.bytes[base..], at - base);
    let end = match matches {
        None => dispatch!(Level::new(), simd => lz4_block::decompress(simd, block, out, at, drop)),
        Some(matches) => {
            let known = matches.len();
            let end = dispatch!(Level::new(), simd => lz4_block::decompress(simd, block, out, at, |found| matches.push(found)));
            if end.is_none() {
                // The caller may try again with more room.
                matches.truncate(known);
            } else if base > 0 {
                matches[known..].iter_mut().for_each(|found| *found = found.moved_by(base));
            }
            end
        }
    };
    end.map(|end| base + end).ok_or(INVALID)
}

/// Writes blocks, and returns their length.
pub fn compress(input: &[u8], hints: &[Match], out: &mut OutputBuffer) -> usize {
    let mut length = 0;
    for block in blocks(input, BLOCK_BYTES, hints) {
        let size = lz4_block::compress(block, out.room(length + 4, lz4_block::room_for(block.bytes.len())));
        let block = block.bytes;
        if size < block.len() {
            length = out.put(length, &(size as u32).to_le_bytes()) + size;
        } else {
            length = out.put(length, &(block.len() as u32 | STORED).to_le_bytes());
            length = out.put(length, block);
        }
    }
    length
}
