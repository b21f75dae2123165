//! Any bytes through each decompressor. The first byte picks which.

#![no_main]

use std::cell::RefCell;

use kreplay::Compression::{Gzip, Lz4, Snappy, Zstd};
use kreplay::unstable::{Codecs, MAX_BATCH_BYTES};

// Kept between inputs, as between batches: a failure must leave nothing behind that spoils the next one.
thread_local!(static CODECS: RefCell<Codecs> = RefCell::default());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, bytes)) = input.split_first() else { return };
    let compression = [Gzip, Snappy, Lz4, Zstd][usize::from(choice & 3)];
    CODECS.with_borrow_mut(|codecs| {
        if let Ok(plain) = codecs.decompress(compression, bytes) {
            assert!(plain.len() <= MAX_BATCH_BYTES);
        }
        if codecs.is_bloated() {
            *codecs = Codecs::default();
        }
    });
});
