//! Our zstd encoder, led into each corner of the format and judged by the C library.

use fastrand::Rng;
use kreplay::Compression;
use kreplay::unstable::Codecs;
use proto_tests::random::{self, for_seeds, magnitude};

const BLOCK_BYTES: usize = 128 << 10;
const WINDOW_BYTES: usize = 512 << 10;

/// Returns the compressed size. Consumers read as a stream, which holds a frame to its window, or all at once.
fn round_trip(codecs: &mut Codecs, plain: &[u8]) -> usize {
    let packed = codecs.compress(Compression::Zstd, plain);
    assert!(zstd::bulk::decompress(&packed, plain.len()).unwrap() == plain);
    let mut streamed = Vec::new();
    let mut decoder = zstd::Decoder::new(&packed[..]).unwrap();
    // Given room for the whole frame, it would not use its window.
    std::io::copy(&mut decoder, &mut streamed).unwrap();
    assert!(streamed == plain);
    assert!(codecs.decompress(Compression::Zstd, &packed).unwrap() == plain);
    packed.len()
}

fn noise(rng: &mut Rng, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    rng.fill(&mut bytes);
    bytes
}

/// Copies of one record, each with some fields changed, and now and then one of another length.
fn records(rng: &mut Rng, length: usize) -> Vec<u8> {
    let (size, fields, widest) = (40 + magnitude(rng, 10), 1 + magnitude(rng, 6), 1 + magnitude(rng, 5));
    let (mut record, mut bytes) = (noise(rng, size), Vec::new());
    let fields: Vec<_> = (0..fields).map(|_| (rng.usize(..size), rng.usize(1..=widest))).collect();
    while bytes.len() < length {
        for &(at, width) in &fields {
            record[at..].iter_mut().take(width).for_each(|byte| *byte = rng.u8(b'0'..=b'9'));
        }
        bytes.extend(&record[..size - usize::from(rng.u8(..4) == 0)]);
    }
    bytes.truncate(length);
    bytes
}

#[test]
fn records_that_differ_in_a_few_fields() {
    let mut codecs = Codecs::default();
    for_seeds(150, |rng| {
        let length = magnitude(rng, 18);
        round_trip(&mut codecs, &records(rng, length));
    });
}

#[test]
fn literals_of_any_alphabet_and_skew() {
    let mut codecs = Codecs::default();
    for_seeds(300, |rng| {
        let mut alphabet = Vec::from_iter(0..=u8::MAX);
        if rng.bool() {
            rng.shuffle(&mut alphabet);
        }
        alphabet.truncate(1 + magnitude(rng, 8));
        // Around the sizes at which the header of the literals grows.
        let length = [64, 1 << 10, 1 << 12, 1 << 14, magnitude(rng, 16) + 2][rng.usize(..5)] + rng.usize(..5) - 2;
        let skew = rng.choice([1, 2, 8, 40]).unwrap();
        let mut pick = || alphabet[(rng.f64().powi(skew) * alphabet.len() as f64) as usize];
        round_trip(&mut codecs, &Vec::from_iter((0..length).map(|_| pick())));
    });
}

#[test]
fn bytes_so_rare_that_their_codes_must_be_cut_short() {
    let mut rng = Rng::with_seed(1);
    let mut plain: Vec<_> = (0..100_000).map(|_| rng.u8(..32)).collect();
    // Counts that double give the deepest tree.
    (0..13).for_each(|rank| plain.extend(vec![200 + rank; 1 << rank]));
    rng.shuffle(&mut plain);
    assert!(round_trip(&mut Codecs::default(), &plain) < plain.len() * 2 / 3);
}

#[test]
fn every_short_length_of_one_byte_and_of_noise() {
    let (mut codecs, mut rng) = (Codecs::default(), Rng::with_seed(1));
    for length in 0..200 {
        round_trip(&mut codecs, &vec![length as u8; length]);
        round_trip(&mut codecs, &noise(&mut rng, length));
    }
}

#[test]
fn long_literals_then_a_long_match_from_far_back() {
    let mut codecs = Codecs::default();
    for_seeds(20, |rng| {
        let (repeated, between, literals) = (600 << rng.u32(..7), magnitude(rng, 19), 500 << rng.u32(..8));
        let repeated = noise(rng, repeated);
        let plain = [&repeated[..], &vec![0; between], &noise(rng, literals), &repeated, &[1; 200]].concat();
        round_trip(&mut codecs, &plain);
    });
}

#[test]
fn no_match_reaches_out_of_the_window() {
    let (mut codecs, repeated) = (Codecs::default(), noise(&mut Rng::with_seed(1), 300));
    let sizes = [WINDOW_BYTES - 1, WINDOW_BYTES + 1].map(|distance| {
        round_trip(&mut codecs, &[&repeated[..], &vec![0; distance - repeated.len()], &repeated, &[1; 200]].concat())
    });
    assert!(sizes[0] + 200 < sizes[1], "{sizes:?}");
}

#[test]
fn blocks_that_compress_around_one_that_does_not() {
    let mut codecs = Codecs::default();
    for_seeds(4, |rng| {
        let (same, mut stored) = (records(rng, BLOCK_BYTES), noise(rng, BLOCK_BYTES));
        // A match that is found and then dropped with its block must leave no trace.
        stored.copy_within(20..27, 50);
        let end = random::bytes(rng, 100);
        round_trip(&mut codecs, &[&same[..], &stored, &same, &end].concat());
    });
}

#[test]
fn the_most_sequences_that_a_block_can_hold() {
    let mut rng = Rng::with_seed(1);
    let mut plain = noise(&mut rng, 40).repeat(2);
    while plain.len() < 2 * BLOCK_BYTES {
        let at = plain.len();
        plain.push(plain[at - 40] ^ if at.is_multiple_of(5) { rng.u8(1..) } else { 0 });
    }
    assert!(round_trip(&mut Codecs::default(), &plain) < plain.len() / 4);
}

#[test]
fn events_come_out_no_more_than_a_tenth_larger_than_from_the_c_library() {
    let mut rng = Rng::with_seed(1);
    let mut event = |id| {
        let (status, user) = (rng.choice(["new", "paid", "shipped"]).unwrap(), magnitude(&mut rng, 30));
        format!(r#"{{"id":{id},"status":"{status}","user":{user},"trace":"{:016x}"}}"#, rng.u64(..))
    };
    let plain: String = (0..4_000).map(&mut event).collect();
    let (ours, theirs) = (round_trip(&mut Codecs::default(), plain.as_bytes()), zstd::encode_all(plain.as_bytes(), 1));
    assert!(ours * 10 <= theirs.as_ref().unwrap().len() * 11, "{ours} against {}", theirs.unwrap().len());
}
