//! Kafka's four codecs, both ways, on state and buffers that outlive a batch.

mod bits;
mod deflate;
mod frame;
mod greedy;
mod gzip;
mod hints;
mod huffman;
mod lz4;
mod lz4_block;
mod matching;
mod snappy;
mod snappy_block;
#[cfg(test)]
mod tests;
mod zstd;

use std::cell::RefCell;
use std::ops::Range;
use std::rc::{Rc, Weak};

use parking_lot::{Mutex, MutexGuard};

pub use frame::Frame;
pub use hints::Hints;
use hints::Match;

use super::Unreadable;

/// The largest batch that is read, stored or unpacked. It is what stops a decompression bomb.
pub const MAX_BATCH_BYTES: usize = 128 << 20;

/// An output buffer beyond this is released after use, so that one huge batch does not set the footprint for good.
const MAX_KEPT_OUTPUT_BYTES: usize = 16 << 20;

/// The matches of a smaller batch are poor, since it had little to match against. Those of a larger take too much memory.
const PACKED_SIZES_WITH_USEFUL_MATCHES: Range<usize> = 3_000..2 << 20;

/// How a batch's records are compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Compression {
    /// Not at all.
    None,
    /// gzip.
    Gzip,
    /// Snappy, in the framing of Kafka's Java client.
    Snappy,
    /// LZ4.
    Lz4,
    /// Zstandard.
    Zstd,
}

impl Compression {
    pub(super) fn from_id(id: u8) -> Option<Self> {
        [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd].get(usize::from(id)).copied()
    }

    pub(super) fn id(self) -> u8 {
        self as u8
    }
}

/// One thread's codec state. Setting it up anew would cost more than a small batch does.
#[derive(Default)]
pub struct Codecs {
    output: OutputBuffer,
    /// The length of the batch that was unpacked last, and its matches if they were asked for.
    unpacked_bytes: usize,
    matches: Vec<Match>,
    notes_matches: bool,
    deflate: deflate::Encoder,
    zstd_decoder: zstd::Decoder,
    zstd_encoder: zstd::Encoder,
}

impl Codecs {
    pub fn decompress<'a>(&'a mut self, compression: Compression, input: &'a [u8]) -> Result<&'a [u8], Unreadable> {
        let out = &mut self.output;
        let notes_matches = self.notes_matches && PACKED_SIZES_WITH_USEFUL_MATCHES.contains(&input.len());
        let matches = notes_matches.then_some(&mut self.matches);
        self.unpacked_bytes = match compression {
            Compression::None => return Ok(input),
            Compression::Gzip => gzip::decompress(input, out),
            Compression::Snappy => snappy::decompress(input, out, matches),
            Compression::Lz4 => lz4::decompress(input, out, matches),
            Compression::Zstd => self.zstd_decoder.decompress(input, out),
        }?;
        Ok(&self.output.bytes[..self.unpacked_bytes])
    }

    /// Says whether to keep the matches of the next batch that is unpacked, if its codec shows them.
    pub fn note_matches(&mut self, are_wanted: bool) {
        self.matches.clear();
        self.notes_matches = are_wanted;
    }

    /// Gives those matches to the `hints`, which know what has been copied of that batch.
    pub fn pass_on_matches(&mut self, hints: &mut Hints) {
        self.notes_matches = false;
        hints.adopt(&self.output.bytes[..self.unpacked_bytes], &self.matches);
    }

    pub fn compress(&mut self, compression: Compression, input: &[u8]) -> Vec<u8> {
        Frame::default().finish(compression, input, &Hints::default(), self, Vec::with_capacity)
    }

    /// Whether a huge batch has grown the buffer. The owner should then drop this, which frees it and its permit.
    pub fn is_bloated(&self) -> bool {
        self.output.bytes.len() > MAX_KEPT_OUTPUT_BYTES
    }
}

/// Output space that stays initialised, so that it is zeroed once and not for each batch.
#[derive(Default)]
struct OutputBuffer {
    bytes: Vec<u8>,
    permit: Option<OversizePermit>,
}

/// The right to a buffer over [`MAX_KEPT_OUTPUT_BYTES`]. One thread has it at a time, or a topic of decompression bombs
/// would take [`MAX_BATCH_BYTES`] on every core.
type OversizePermit = Rc<MutexGuard<'static, ()>>;

#[cold]
fn wait_for_permit() -> OversizePermit {
    static OVERSIZED: Mutex<()> = Mutex::new(());
    // A thread may use two sets of codecs at once, and must not wait for itself.
    thread_local!(static HELD: RefCell<Weak<MutexGuard<'static, ()>>> = const { RefCell::new(Weak::new()) });
    HELD.with_borrow_mut(|held| {
        let permit = held.upgrade().unwrap_or_else(|| Rc::new(OVERSIZED.lock()));
        *held = Rc::downgrade(&permit);
        permit
    })
}

impl OutputBuffer {
    /// The buffer from `at` on, grown so that this is at least `bytes`.
    fn room(&mut self, at: usize, bytes: usize) -> &mut [u8] {
        if self.bytes.len() < at + bytes {
            if at + bytes > MAX_KEPT_OUTPUT_BYTES {
                self.permit.get_or_insert_with(wait_for_permit);
            }
            self.bytes.resize(at + bytes, 0);
        }
        &mut self.bytes[at..]
    }

    /// [`Self::room`] for a size that the input claims.
    fn checked_room(&mut self, at: usize, bytes: usize) -> Result<&mut [u8], Unreadable> {
        if at.saturating_add(bytes) > MAX_BATCH_BYTES {
            return Err(Unreadable::TooLarge);
        }
        Ok(self.room(at, bytes))
    }

    /// Writes `bytes` at `at`, and returns where they end.
    fn put(&mut self, at: usize, bytes: &[u8]) -> usize {
        self.room(at, bytes.len())[..bytes.len()].copy_from_slice(bytes);
        at + bytes.len()
    }
}
