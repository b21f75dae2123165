//! Snappy comes raw (librdkafka) or in xerial's framing (Java), which is not the framing of the `snap` crate.

use snap::raw::{self, Decoder, decompress_len, max_compress_len};

use super::{OutputBuffer, Unreadable};

const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
/// Ignored when reading, because Redpanda has written them little-endian.
const XERIAL_VERSIONS: &[u8] = &[0, 0, 0, 1, 0, 0, 0, 1];
const BLOCK_BYTES: usize = 64 << 10;
/// Three bytes of input yield at most 64 of output.
const MAX_EXPANSION: usize = 22;
const INVALID: Unreadable = Unreadable::Corrupt("invalid snappy data");

pub fn decompress(input: &[u8], out: &mut OutputBuffer) -> Result<usize, Unreadable> {
    let Some(framed) = input.strip_prefix(XERIAL_MAGIC) else {
        return decompress_block(input, out, 0);
    };
    let mut rest = framed.get(XERIAL_VERSIONS.len()..).ok_or(INVALID)?;
    let mut length = 0;
    while !rest.is_empty() {
        let (size, after) = rest.split_first_chunk().ok_or(INVALID)?;
        rest = after;
        let block = rest.split_off(..u32::from_be_bytes(*size) as usize).ok_or(INVALID)?;
        length += decompress_block(block, out, length)?;
    }
    Ok(length)
}

fn decompress_block(block: &[u8], out: &mut OutputBuffer, at: usize) -> Result<usize, Unreadable> {
    let claimed = decompress_len(block).ok().filter(|&size| size / MAX_EXPANSION <= block.len()).ok_or(INVALID)?;
    Decoder::new().decompress(block, out.checked_room(at, claimed)?).map_err(|_| INVALID)
}

#[derive(Default)]
pub struct Encoder(Option<Box<raw::Encoder>>);

impl Encoder {
    pub fn compress<'a>(&mut self, input: &[u8], out: &'a mut OutputBuffer) -> &'a [u8] {
        let encoder = self.0.get_or_insert_with(|| Box::new(raw::Encoder::new()));
        let mut length = out.put(0, XERIAL_MAGIC);
        length = out.put(length, XERIAL_VERSIONS);
        for block in input.chunks(BLOCK_BYTES) {
            let room = out.room(length + 4, max_compress_len(block.len()));
            let size = encoder.compress(block, room).expect("there is room for the worst case");
            length = out.put(length, &(size as u32).to_be_bytes()) + size;
        }
        &out.bytes[..length]
    }
}
