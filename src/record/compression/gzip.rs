//! The gzip member (RFC 1952). Reading is left to `flate2`.

use std::io::Read;

use flate2::bufread::MultiGzDecoder;

use super::{OutputBuffer, Unreadable};

const STEP_BYTES: usize = 64 << 10;
/// Deflate, with no flags, no time and an unknown operating system.
pub const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// An empty deflate block with the fixed codes.
pub const LAST_BLOCK: [u8; 2] = [3, 0];

pub fn decompress(input: &[u8], out: &mut OutputBuffer) -> Result<usize, Unreadable> {
    let mut decoder = MultiGzDecoder::new(input);
    let mut length = 0;
    loop {
        match decoder.read(out.checked_room(length, STEP_BYTES)?) {
            Ok(0) => return Ok(length),
            Ok(read) => length += read,
            Err(_) => return Err(Unreadable::Corrupt("invalid gzip data")),
        }
    }
}
