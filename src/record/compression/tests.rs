//! The encoders and the LZ4 and snappy decoders, judged by other implementations.

use std::io::Read;

use fearless_simd::{Level, dispatch};

use super::*;

const GREEDY: [Compression; 3] = [Compression::Lz4, Compression::Snappy, Compression::Gzip];

/// Noise, runs and repeats from near and far, in pieces whose lengths cross each of the formats' borders.
fn patchwork(random: &mut fastrand::Rng, max_size: usize) -> Vec<u8> {
    let size = random.usize(..max_size);
    let longest = [8, 40, 600, 70_000][random.usize(..4)];
    let highest_byte = [1, 20, 255][random.usize(..3)];
    let mut bytes = Vec::new();
    while bytes.len() < size {
        let length = random.usize(1..longest).min(size - bytes.len());
        let distance = [1, 30, 2047, 2048, 32_768, 32_769, 65_535, 65_536][random.usize(..8)];
        let is_repeat = random.bool() && distance <= bytes.len();
        for _ in 0..length {
            bytes.push(if is_repeat { bytes[bytes.len() - distance] } else { random.u8(..=highest_byte) });
        }
    }
    bytes
}

fn unpacked_by_a_crate(compression: Compression, packed: &[u8]) -> Vec<u8> {
    if compression == Compression::Snappy {
        let mut rest = &packed[snappy::XERIAL_MAGIC.len() + snappy::XERIAL_VERSIONS.len()..];
        let mut unpacked = Vec::new();
        while let Some(size) = rest.split_off(..4) {
            let block = rest.split_off(..u32::from_be_bytes(size.try_into().unwrap()) as usize).unwrap();
            unpacked.extend(snap::raw::Decoder::new().decompress_vec(block).unwrap());
        }
        return unpacked;
    }
    if compression != Compression::Lz4 {
        return Codecs::default().decompress(compression, packed).unwrap().to_vec();
    }
    let mut unpacked = Vec::new();
    lz4_flex::frame::FrameDecoder::new(packed).read_to_end(&mut unpacked).unwrap();
    unpacked
}

#[test]
fn every_input_is_restored_whatever_the_hints_say() {
    let mut codecs = Codecs::default();
    for seed in 0..600 {
        let mut random = fastrand::Rng::with_seed(seed);
        let input =
            patchwork(&mut random, if seed % 25 == 0 { 600_000 } else { [200, 5_000, 70_000][seed as usize % 3] });
        let mut at = 0u32;
        let mut next_hint = |_| {
            at = at.saturating_add_signed(random.i32(-30..60));
            Match { at, from: at.wrapping_sub([0, 1, 30, 2048, 32_769, 65_536, u32::MAX][random.usize(..7)]) }
        };
        let hints = Hints::of((0..input.len() / 12 * (seed as usize % 2)).map(&mut next_hint).collect());
        for compression in GREEDY {
            let packed = &Frame::default().finish(compression, &input, &hints, &mut codecs, Vec::with_capacity);
            assert!(unpacked_by_a_crate(compression, packed) == input, "seed {seed}, {compression:?}");
            assert!(packed.len() < input.len() + input.len() / 50 + 40, "seed {seed}, {compression:?}");
            if compression == Compression::Lz4 {
                let last_literals = &input[input.len().saturating_sub(12)..];
                assert!(input.len() > 1 << 18 || packed[..packed.len() - 4].ends_with(last_literals), "seed {seed}");
            }
        }
    }
}

#[test]
fn a_frame_of_several_parts_is_restored_whole() {
    let (mut codecs, mut frame, hints) = (Codecs::default(), Frame::default(), Hints::default());
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut parts = [0; 3].map(|_| patchwork(&mut random, if seed % 25 == 0 { 300_000 } else { 3_000 }));
        if let Some(part) = parts.get_mut(seed as usize % 7) {
            part.clear();
        }
        for compression in GREEDY.into_iter().chain([Compression::Zstd]) {
            parts[..2].iter().for_each(|part| frame.append(compression, part, &hints, &mut codecs));
            let packed = frame.finish(compression, &parts[2], &hints, &mut codecs, Vec::with_capacity);
            assert!(unpacked_by_a_crate(compression, &packed) == parts.concat(), "seed {seed}, {compression:?}");
        }
    }
}

#[test]
fn repeats_are_found_at_any_alignment() {
    for period in 40..46 {
        let input = Vec::from_iter(0..period).repeat(100);
        for compression in GREEDY {
            // A snappy copy covers 64 bytes at most, and a gzip block begins with its code lengths.
            let max_bytes = if compression == Compression::Lz4 { 200 } else { 400 };
            assert!(Codecs::default().compress(compression, &input).len() < max_bytes, "{period}, {compression:?}");
        }
    }
}

#[test]
fn the_lz4_decoder_agrees_with_lz4_flex_on_sound_and_damaged_blocks() {
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let input = patchwork(&mut random, if seed % 100 == 0 { 150_000 } else { 3_000 });
        let mut block = lz4_flex::block::compress(&input);
        if seed % 4 > 0 {
            let at = random.usize(..block.len());
            block[at] = random.u8(..);
        }
        let mut ours = vec![0; input.len() + random.usize(..2) * 100];
        let mut theirs = ours.clone();
        let mut matches = Vec::new();
        let our_length = dispatch!(Level::new(), simd => lz4_block::decompress(simd, &block, &mut ours, 0, |found| matches.push(found)));
        assert_eq!(our_length, lz4_flex::block::decompress_into(&block, &mut theirs).ok(), "seed {seed}");
        let Some(length) = our_length else { continue };
        assert!(ours[..length] == theirs[..length], "seed {seed}");
        for Match { at, from } in matches {
            assert_eq!(ours[at as usize..][..4], ours[from as usize..][..4], "seed {seed}");
        }
    }
}

#[test]
fn an_lz4_match_reaches_into_the_block_before_only_if_the_blocks_are_linked() {
    let blocks = b"\x05\0\0\0\x40abcd\x05\0\0\0\x00\x04\0\x10e";
    let frame = |flags: u8| [&lz4::MAGIC[..], &[flags, 0x40, 0], blocks, &lz4::END_MARK].concat();
    let mut codecs = Codecs::default();
    assert_eq!(codecs.decompress(Compression::Lz4, &frame(0x40)), Ok(&b"abcdabcde"[..]));
    assert!(codecs.decompress(Compression::Lz4, &frame(0x60)).is_err());
}

#[test]
fn the_snappy_decoder_agrees_with_snap_on_sound_and_damaged_blocks() {
    let mut codecs = Codecs::default();
    for seed in 0..3000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let input = patchwork(&mut random, if seed % 100 == 0 { 150_000 } else { 2_000 });
        let mut block = snap::raw::Encoder::new().compress_vec(&input).unwrap();
        let at = random.usize(..block.len());
        match seed % 4 {
            0 => {}
            1 => block.truncate(at + 1),
            _ => block[at] = random.u8(..),
        }
        let theirs = snap::raw::Decoder::new().decompress_vec(&block).ok();
        codecs.note_matches(true);
        assert!(codecs.decompress(Compression::Snappy, &block).ok() == theirs.as_deref(), "seed {seed}");
        if let Some(unpacked) = theirs {
            let holds = |found: &Match| unpacked[found.at as usize] == unpacked[found.from as usize];
            assert!(codecs.matches.iter().all(holds), "seed {seed}");
        }
    }
    let with_wide_fields = [6, 63 << 2, 1, 0, 0, 0, b'a', b'b', 3 << 2 | 3, 2, 0, 0, 0];
    assert_eq!(codecs.decompress(Compression::Snappy, &with_wide_fields), Ok(&b"ababab"[..]));
}

#[test]
fn matches_follow_their_records_into_the_new_batch() {
    let mut random = fastrand::Rng::with_seed(1);
    let record = |number: u32| format!("{number:010} is a record of the usual kind {:08x}", number / 7);
    let source = String::from_iter(std::iter::repeat_with(|| random.u32(..)).take(3000).map(record));
    let packed = Codecs::default().compress(Compression::Lz4, source.as_bytes());
    let (mut codecs, mut hints, mut spliced) = (Codecs::default(), Hints::default(), Vec::new());
    codecs.note_matches(true);
    for record in codecs.decompress(Compression::Lz4, &packed).unwrap().chunks(record(0).len()) {
        hints.note_copy(record, 0, spliced.len());
        spliced.extend([record, b" with a header"].concat());
    }
    codecs.pass_on_matches(&mut hints);
    let holds = |hint: &&Match| spliced[hint.at as usize..][..4] == spliced[hint.from as usize..][..4];
    assert!(hints.matches().iter().filter(holds).count() >= 2990 - (2 << 10) / record(0).len());
}

#[test]
fn a_match_into_a_record_that_was_left_out_goes_on_to_an_earlier_one() {
    const BYTES: u32 = 64;
    let source = String::from_iter(
        (0..1000).map(|number| format!("{number:016} is a record, and it is of the most usual kind. ")),
    );
    let to_the_one_before = |number| Match { at: number * BYTES + 16, from: (number - 1) * BYTES + 16 };
    let (mut hints, mut spliced) = (Hints::default(), Vec::new());
    for (_, record) in source.as_bytes().chunks(BYTES as usize).enumerate().filter(|(number, _)| number % 5 < 3) {
        hints.note_copy(record, 0, spliced.len());
        spliced.extend([record, b" with a header"].concat());
    }
    hints.adopt(source.as_bytes(), &Vec::from_iter((1..1000).map(to_the_one_before)));
    // The first 2 KiB are searched. They hold 20 of the 600 copies.
    assert_eq!(hints.matches().len(), 580);
    for &Match { at, from } in hints.matches() {
        assert!(from < at && [at, from].map(|position| &spliced[position as usize..][..12]) == [b" is a record"; 2]);
    }
}
