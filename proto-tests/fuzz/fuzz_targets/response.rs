//! Any bytes as a response. The first two pick the API and the version.

#![no_main]

#[path = "../../src/decoders.rs"]
mod decoders;

use bytes::Bytes;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [api, version, frame @ ..] = input else { return };
    let Some(decoder) = decoders::ALL.iter().find(|decoder| decoder.key == i16::from(*api)) else { return };
    if decoder.versions.contains(&i16::from(*version)) {
        let _ = (decoder.decode)(Bytes::copy_from_slice(frame), i16::from(*version));
    }
});
