use structured_zstd::decoding::errors::{
    DecodeBlockContentError, DecompressBlockError, ExecuteSequencesError, FrameDecoderError,
};
use structured_zstd::decoding::{ContentChecksum, FrameDecoder};
use structured_zstd::encoding::{CompressionLevel, CompressionParameters, FrameCompressor, LiteralCompressionMode};

use super::{MAX_BATCH_BYTES, Scratch, Unreadable};

/// On records, level 1 is twice as fast as the usual 3 and compresses no worse.
const LEVEL: CompressionLevel = CompressionLevel::Level(1);

#[derive(Default)]
pub struct State {
    decoder: Option<Box<FrameDecoder>>,
    encoder: Option<Box<FrameCompressor>>,
    compressed: Vec<u8>,
}

impl State {
    /// Java's frames do not declare their size, so the room is a guess that grows until the records fit.
    pub fn decompress(&mut self, input: &[u8], out: &mut Scratch) -> Result<usize, Unreadable> {
        let decoder = self.decoder.get_or_insert_default();
        // The batch's CRC covers the same ground, both ways.
        decoder.set_content_checksum(ContentChecksum::None);
        let mut bytes = (input.len() * 6 + 1024).max(out.0.len());
        loop {
            match decoder.decode_all(input, out.checked_room(0, bytes.min(MAX_BATCH_BYTES))?) {
                Ok(length) => return Ok(length),
                Err(error) if !lacks_room(&error) => return Err(Unreadable::Corrupt("invalid zstd data")),
                Err(_) if bytes < MAX_BATCH_BYTES => bytes *= 2,
                Err(_) => return Err(Unreadable::TooLarge),
            }
        }
    }

    pub fn compress(&mut self, input: &[u8]) -> &[u8] {
        let encoder = self.encoder.get_or_insert_with(|| {
            let mut encoder = FrameCompressor::new(LEVEL);
            encoder.set_parameters(&parameters());
            encoder.set_content_checksum(false);
            Box::new(encoder)
        });
        encoder.compress_independent_frame_into(input, &mut self.compressed);
        &self.compressed
    }
}

/// A record's matches are in the last few records, and they are long. So the table is small enough for the L1 cache,
/// and the search takes longer steps.
fn parameters() -> CompressionParameters {
    let search = CompressionParameters::builder(LEVEL).window_log(19).hash_log(12).min_match(7).target_length(2);
    // Longer steps would turn this off.
    search.literal_compression(LiteralCompressionMode::Enable).build().expect("the parameters are in range")
}

/// The decoder has a second way to say so, for room that ends in the middle of a compressed block.
fn lacks_room(error: &FrameDecoderError) -> bool {
    matches!(
        error,
        FrameDecoderError::TargetTooSmall
            | FrameDecoderError::FailedToReadBlockBody(DecodeBlockContentError::DecompressBlockError(
                DecompressBlockError::ExecuteSequencesError(ExecuteSequencesError::OutputBufferOverflow { .. })
            ))
    )
}
