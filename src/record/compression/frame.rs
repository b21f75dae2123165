//! A batch's compressed records, made a part at a time.
//!
//! Each part is compressed on its own, while it is still in the CPU's cache. A whole batch would not fit there.

use flate2::Crc;

use super::{Codecs, Compression, Hints, gzip, lz4, snappy, zstd};

/// The parts so far. All must have the same codec.
#[derive(Default)]
pub struct Frame {
    blocks: Vec<u8>,
    unpacked_bytes: usize,
    /// Only gzip has one.
    checksum: Crc,
}

impl Frame {
    /// The size that a part should not pass.
    pub fn part_bytes(compression: Compression) -> usize {
        if compression == Compression::Zstd { 512 << 10 } else { 256 << 10 }
    }

    pub fn unpacked_bytes(&self) -> usize {
        self.unpacked_bytes
    }

    pub fn capacity(&self) -> usize {
        self.blocks.capacity()
    }

    pub fn append(&mut self, compression: Compression, part: &[u8], hints: &Hints, codecs: &mut Codecs) {
        let blocks = self.compress(compression, part, hints, false, codecs);
        self.blocks.extend_from_slice(blocks);
    }

    /// Ends the frame with `part`, and begins the next. `buffer` gives an empty buffer with room for so many bytes.
    pub fn finish(
        &mut self,
        compression: Compression,
        part: &[u8],
        hints: &Hints,
        codecs: &mut Codecs,
        buffer: impl FnOnce(usize) -> Vec<u8>,
    ) -> Vec<u8> {
        let last_blocks = self.compress(compression, part, hints, true, codecs);
        let size = (self.unpacked_bytes as u32).to_le_bytes();
        let checksum = self.checksum.sum().to_le_bytes();
        let (header, trailer): (&[&[u8]], &[&[u8]]) = match compression {
            Compression::None => (&[], &[]),
            Compression::Gzip => (&[&gzip::HEADER], &[&gzip::LAST_BLOCK, &checksum, &size]),
            Compression::Snappy => (&[snappy::XERIAL_MAGIC, snappy::XERIAL_VERSIONS], &[]),
            Compression::Lz4 => (&[&lz4::MAGIC, &lz4::DESCRIPTOR], &[&lz4::END_MARK]),
            Compression::Zstd => (&[&zstd::MAGIC, &zstd::DESCRIPTOR, &size], &[]),
        };
        let blocks = [&self.blocks[..], last_blocks];
        let pieces = header.iter().chain(&blocks).chain(trailer);
        let mut frame = buffer(pieces.clone().map(|piece| piece.len()).sum());
        pieces.for_each(|piece| frame.extend_from_slice(piece));
        self.blocks.clear();
        self.unpacked_bytes = 0;
        self.checksum.reset();
        frame
    }

    fn compress<'a>(
        &mut self,
        compression: Compression,
        part: &'a [u8],
        hints: &Hints,
        is_last: bool,
        codecs: &'a mut Codecs,
    ) -> &'a [u8] {
        self.unpacked_bytes += part.len();
        let out = &mut codecs.output;
        let length = match compression {
            Compression::None => return part,
            Compression::Gzip => {
                self.checksum.update(part);
                codecs.deflate.compress(part, hints.matches(), out)
            }
            Compression::Snappy => snappy::compress(part, hints.matches(), out),
            Compression::Lz4 => lz4::compress(part, hints.matches(), out),
            Compression::Zstd => codecs.zstd_encoder.compress(part, is_last, out),
        };
        &out.bytes[..length]
    }
}
