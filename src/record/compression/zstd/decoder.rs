//! Reading frames, whoever wrote them.

use structured_zstd::decoding::errors::{
    DecodeBlockContentError, DecompressBlockError, ExecuteSequencesError, FrameDecoderError,
};
use structured_zstd::decoding::{ContentChecksum, FrameDecoder};

use crate::record::compression::{MAX_BATCH_BYTES, OutputBuffer, Unreadable};

#[derive(Default)]
pub struct Decoder(Option<Box<FrameDecoder>>);

impl Decoder {
    /// Java's frames do not declare their size, so the room is a guess that grows until the records fit.
    pub fn decompress(&mut self, input: &[u8], out: &mut OutputBuffer) -> Result<usize, Unreadable> {
        let decoder = self.0.get_or_insert_default();
        // The batch's CRC covers the same ground.
        decoder.set_content_checksum(ContentChecksum::None);
        let mut bytes = (input.len() * 6 + 1024).max(out.bytes.len());
        loop {
            match decoder.decode_all(input, out.checked_room(0, bytes.min(MAX_BATCH_BYTES))?) {
                Ok(length) => return Ok(length),
                Err(error) if !lacks_room(&error) => return Err(Unreadable::Corrupt("invalid zstd data")),
                Err(_) if bytes < MAX_BATCH_BYTES => bytes *= 2,
                Err(_) => return Err(Unreadable::TooLarge),
            }
        }
    }
}

/// The decoder has two errors for too little room. The second is for room that ends inside a compressed block.
fn lacks_room(error: &FrameDecoderError) -> bool {
    matches!(
        error,
        FrameDecoderError::TargetTooSmall
            | FrameDecoderError::FailedToReadBlockBody(DecodeBlockContentError::DecompressBlockError(
                DecompressBlockError::ExecuteSequencesError(ExecuteSequencesError::OutputBufferOverflow { .. })
            ))
    )
}
