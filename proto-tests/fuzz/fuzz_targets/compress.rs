//! There and back through each codec. The first byte picks which, and the rest is a recipe for what to compress.

#![no_main]

use std::cell::RefCell;

use kreplay::Compression::{Gzip, Lz4, Snappy, Zstd};
use kreplay::unstable::Codecs;

/// Past zstd's window, which is the longest.
const MOST_BYTES: usize = 600 << 10;

// Kept between inputs, as between batches: what one leaves in the tables must not spoil the next.
thread_local!(static CODECS: RefCell<Codecs> = RefCell::default());

/// Each step takes some bytes as they are and then repeats earlier ones, so a short recipe can fill several blocks.
fn cook(mut recipe: &[u8]) -> Vec<u8> {
    // Four bits of value and four of scale.
    let size = |byte: u8| usize::from(byte & 15) << (byte >> 4);
    let mut plain = Vec::new();
    while let Some((&[literals, distance, nearer, length], rest)) = recipe.split_first_chunk() {
        let (literals, rest) = rest.split_at(size(literals).min(rest.len()));
        plain.extend(literals);
        // It can fall on each side of a power of two, which is where windows end.
        let distance = (2 * size(distance) + 1).saturating_sub(nearer.into()).min(plain.len());
        let (from, end) = (plain.len() - distance, (plain.len() + size(length)).min(MOST_BYTES));
        while distance > 0 && plain.len() < end {
            plain.extend_from_within(from..plain.len().min(from + end - plain.len()));
        }
        recipe = rest;
    }
    plain
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, recipe)) = input.split_first() else { return };
    // The compressors that are ours get most of the time.
    let compression = match choice {
        0 => Gzip,
        1 => Snappy,
        2..64 => Lz4,
        _ => Zstd,
    };
    let plain = cook(recipe);
    CODECS.with_borrow_mut(|codecs| {
        let packed = codecs.compress(compression, &plain);
        assert!(codecs.decompress(compression, &packed) == Ok(&plain[..]));
    });
});
