//! Zstandard. Reading is left to a crate, since frames come from any producer with any of the format's features.
//!
//! Writing is done here, with few of those features and in safe code. It is half of the CPU time of a zstd replay, and
//! on records this encoder takes less CPU than the crate's, for less output. `benches/hot_path`
//! compares the two.

mod decoder;
mod encoder;
mod fse;
mod literals;
mod matcher;
mod sequences;

pub use decoder::Decoder;
pub use encoder::{DESCRIPTOR, Encoder, MAGIC};
