//! Writing a frame (RFC 8878, section 3.1.1).

use super::literals;
use super::matcher::{Matcher, WINDOW_BITS};
use crate::record::compression::OutputBuffer;

const MAGIC: [u8; 4] = 0xFD2F_B528_u32.to_le_bytes();
/// The content's size follows in four bytes. There is no checksum: the batch's CRC covers the same ground.
const DESCRIPTOR: [u8; 2] = [0x80, (WINDOW_BITS as u8 - 10) << 3];
const BLOCK_BYTES: usize = 128 << 10;
const BLOCK_HEADER_BYTES: usize = 3;
const RAW: u32 = 0;
const COMPRESSED: u32 = 2;

#[derive(Default)]
pub struct Encoder(Option<Box<Matcher>>);

impl Encoder {
    pub fn compress<'a>(&mut self, input: &[u8], out: &'a mut OutputBuffer) -> &'a [u8] {
        let matcher = self.0.get_or_insert_default();
        matcher.begin_frame();
        let mut length = out.put(0, &MAGIC);
        length = out.put(length, &DESCRIPTOR);
        length = out.put(length, &(input.len() as u32).to_le_bytes());
        // Even a frame of nothing has a block.
        for from in (0..input.len().max(1)).step_by(BLOCK_BYTES) {
            let so_far = &input[..input.len().min(from + BLOCK_BYTES)];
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
            let is_last = so_far.len() == input.len();
            let header = u32::from(is_last) | kind << 1 | (size as u32) << 3;
            length = out.put(length, &header.to_le_bytes()[..BLOCK_HEADER_BYTES]) + size;
        }
        &out.bytes[..length]
    }
}

/// A sequence takes under ten bytes and stands for four or more. The rest is for the tables.
fn room_for(block_bytes: usize) -> usize {
    3 * block_bytes + 1024
}
