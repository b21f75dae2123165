//! Writing a frame (RFC 8878, section 3.1.1).

use super::literals;
use super::matcher::{Matcher, WINDOW_BITS};
use crate::record::compression::OutputBuffer;
use crate::record::compression::matching::even_size;

pub const MAGIC: [u8; 4] = 0xFD2F_B528_u32.to_le_bytes();
/// The content's size follows in four bytes. There is no checksum: the batch's CRC covers the same ground.
pub const DESCRIPTOR: [u8; 2] = [0x80, (WINDOW_BITS as u8 - 10) << 3];
const BLOCK_BYTES: usize = 128 << 10;
const BLOCK_HEADER_BYTES: usize = 3;
const RAW: u32 = 0;
const COMPRESSED: u32 = 2;

#[derive(Default)]
pub struct Encoder(Option<Box<Matcher>>);

impl Encoder {
    /// Writes blocks that match nothing before `input`, and returns their length.
    pub fn compress(&mut self, input: &[u8], ends_frame: bool, out: &mut OutputBuffer) -> usize {
        let matcher = self.0.get_or_insert_default();
        matcher.forget();
        let mut length = 0;
        let block_bytes = even_size(input.len(), BLOCK_BYTES);
        // Even a frame of nothing has a block.
        for from in (0..input.len().max(1)).step_by(block_bytes) {
            let so_far = &input[..input.len().min(from + block_bytes)];
            let block = &so_far[from..];
            let body = out.room(length + BLOCK_HEADER_BYTES, room_for(block.len()));
            let (literals, sequences) = matcher.split(so_far, from);
            let mut size = literals::write(literals, body);
            size += sequences.write(&mut body[size..]);
            // No block builds on the tables or distances of another, so any may be stored as it is.
            let kind = if size < block.len() { COMPRESSED } else { RAW };
            if kind == RAW {
                size = block.len();
                body[..size].copy_from_slice(block);
            }
            let is_last = ends_frame && so_far.len() == input.len();
            let header = u32::from(is_last) | kind << 1 | (size as u32) << 3;
            length = out.put(length, &header.to_le_bytes()[..BLOCK_HEADER_BYTES]) + size;
        }
        length
    }
}

/// A sequence takes under ten bytes and stands for four or more. The rest is for the tables.
fn room_for(block_bytes: usize) -> usize {
    3 * block_bytes + 1024
}
