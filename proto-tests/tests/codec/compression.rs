//! The pure-Rust codecs against the C libraries, both ways.

use std::io::Write;

use fastrand::Rng;
use kreplay::Compression;
use kreplay::unstable::Codecs;
use lz4::liblz4::BlockChecksum;
use lz4::{BlockMode, BlockSize, ContentChecksum};
use proto_tests::batch::Codec;
use proto_tests::random::{self, for_seeds, magnitude};

use crate::{WRITTEN, compression_of};

/// Often within two bytes of where a codec starts a new block.
fn input(rng: &mut Rng) -> Vec<u8> {
    let length = if rng.u8(0..4) == 0 { (32 << 10 << rng.u32(0..3)) + rng.usize(0..5) - 2 } else { magnitude(rng, 18) };
    random::bytes(rng, length)
}

#[test]
fn others_read_what_we_compress() {
    let mut codecs = Codecs::default();
    for_seeds(100, |rng| {
        let plain = input(rng);
        for (compression, codec) in WRITTEN {
            assert!(codec.decompress(&codecs.compress(compression, &plain)).unwrap() == plain, "{codec:?}");
        }
    });
}

#[test]
fn we_read_zstd_at_any_level_with_any_options() {
    for_seeds(100, |rng| {
        let plain = input(rng);
        let mut encoder = zstd::Encoder::new(Vec::new(), rng.choice([-5, 1, 3, 6, 9]).unwrap()).unwrap();
        encoder.include_checksum(rng.bool()).unwrap();
        encoder.set_pledged_src_size(rng.bool().then_some(plain.len() as u64)).unwrap();
        write_in_pieces(rng, &mut encoder, &plain);
        let packed = encoder.finish().unwrap();
        assert!(Codecs::default().decompress(Compression::Zstd, &packed).unwrap() == plain);
    });
}

#[test]
fn we_read_zstd_that_hides_its_size_and_unpacks_to_far_more_than_we_guess() {
    for count in [50, 6000] {
        let plain: String =
            (0..count).map(|n| format!(r#"{{"n":{n},"status":"created","note":"{:.<60}"}}"#, "")).collect();
        let packed = zstd::encode_all(plain.as_bytes(), 3).unwrap();
        assert!(packed.len() * 10 < plain.len());
        assert!(Codecs::default().decompress(Compression::Zstd, &packed).unwrap() == plain.as_bytes());
    }
}

#[test]
fn we_read_lz4_with_any_block_size_and_options() {
    for_seeds(200, |rng| {
        let plain = input(rng);
        let sizes = [BlockSize::Max64KB, BlockSize::Max256KB, BlockSize::Max1MB, BlockSize::Max4MB];
        let mut encoder = lz4::EncoderBuilder::new()
            .block_size(rng.choice(sizes).unwrap())
            .block_mode(if rng.bool() { BlockMode::Linked } else { BlockMode::Independent })
            .block_checksum(if rng.bool() {
                BlockChecksum::BlockChecksumEnabled
            } else {
                BlockChecksum::NoBlockChecksum
            })
            .checksum(if rng.bool() { ContentChecksum::ChecksumEnabled } else { ContentChecksum::NoChecksum })
            .content_size(if rng.bool() { plain.len() as u64 } else { 0 })
            .level(rng.choice([0, 4]).unwrap())
            .build(Vec::new())
            .unwrap();
        write_in_pieces(rng, &mut encoder, &plain);
        let (packed, outcome) = encoder.finish();
        outcome.unwrap();
        assert!(Codecs::default().decompress(Compression::Lz4, &packed).unwrap() == plain);
    });
}

#[test]
fn damaged_input_spoils_nothing_for_the_next_batch() {
    let (mut codecs, mut refused) = (Codecs::default(), 0);
    for_seeds(200, |rng| {
        let length = 1 + magnitude(rng, 13);
        let plain = random::bytes(rng, length);
        for codec in Codec::ALL {
            let packed = codec.compress(&plain);
            let mut damaged = packed.clone();
            random::damage(rng, &mut damaged);
            refused += usize::from(codecs.decompress(compression_of(codec), &damaged).is_err());
            assert!(codecs.decompress(compression_of(codec), &packed).unwrap() == plain, "{codec:?}");
        }
    });
    assert!(refused > 400, "only {refused} inputs were refused");
}

#[test]
fn a_cut_payload_never_passes_for_the_whole() {
    let plain = random::bytes(&mut Rng::with_seed(1), 600);
    let mut codecs = Codecs::default();
    for (compression, codec) in WRITTEN {
        let packed = codecs.compress(compression, &plain);
        for cut in 0..packed.len() {
            assert!(codecs.decompress(compression, &packed[..cut]) != Ok(&plain), "{codec:?} cut at {cut}");
        }
    }
}

/// A flush ends a block, as it does in a producer.
fn write_in_pieces(rng: &mut Rng, encoder: &mut impl Write, plain: &[u8]) {
    for piece in plain.chunks(plain.len() / rng.usize(1..4) + 1) {
        encoder.write_all(piece).unwrap();
        encoder.flush().unwrap();
    }
}
