//! Seeded test data that favours the edges.

use std::ops::Range;

use fastrand::Rng;

use crate::batch::Record;

/// Names that repeat, an empty one, one that is not UTF-8, and one that a replay replaces.
const HEADER_NAMES: [&[u8]; 6] = [b"trace", b"trace", b"kind", b"", b"\xff\xfe", b"x-original-offset"];

/// Runs `case` with each seed below `seeds`, and names the seed that fails.
///
/// `SEEDS=17` in the environment runs that seed instead, and `SEEDS=0..10000` that range.
pub fn for_seeds(seeds: u64, mut case: impl FnMut(&mut Rng)) {
    struct Blame(u64);
    impl Drop for Blame {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("the failing seed is {0}; SEEDS={0} runs it alone", self.0);
            }
        }
    }
    for seed in std::env::var("SEEDS").map_or(0..seeds, |text| parse_seeds(&text)) {
        let _blame = Blame(seed);
        case(&mut Rng::with_seed(seed));
    }
}

fn parse_seeds(text: &str) -> Range<u64> {
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is a number, or a range such as 0..100");
    text.split_once("..").map_or_else(|| number(text)..number(text) + 1, |(start, end)| number(start)..number(end))
}

/// A number below 2 to the `bits`, as likely to have few digits as many.
pub fn magnitude(rng: &mut Rng, bits: u32) -> usize {
    let bits = rng.u32(0..=bits);
    rng.usize(0..1 << bits)
}

/// A mix of noise, runs and repeats, so that a compressor has work of every kind.
pub fn bytes(rng: &mut Rng, length: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(length);
    while bytes.len() < length {
        let (at, count) = (bytes.len(), (1 + magnitude(rng, 12)).min(length - bytes.len()));
        match rng.u8(0..4) {
            0 => bytes.resize(at + count, rng.u8(..)),
            1 => bytes.extend((0..count).map(|_| rng.u8(b'a'..=b'f'))),
            2 if count <= at => {
                let from = rng.usize(0..=at - count);
                bytes.extend_from_within(from..from + count);
            }
            _ => {
                bytes.resize(at + count, 0);
                rng.fill(&mut bytes[at..]);
            }
        }
    }
    bytes
}

/// A record whose fields may each be null or empty, with a value below 2 to the `value_bits` bytes.
pub fn record(rng: &mut Rng, timestamp: i64, value_bits: u32) -> Record {
    let header = |rng: &mut Rng| (HEADER_NAMES[rng.usize(..HEADER_NAMES.len())].to_vec(), nullable(rng, 5));
    let headers = (0..magnitude(rng, 3)).map(|_| header(rng)).collect();
    Record { offset_delta: 0, timestamp, key: nullable(rng, 5), value: nullable(rng, value_bits), headers }
}

/// Overwrites a few bytes, often with the extremes that sizes and counts trip over.
pub fn damage(rng: &mut Rng, bytes: &mut [u8]) {
    const EXTREMES: [&[u8]; 5] = [b"\0", b"\xff\xff\xff\xff", b"\x7f\xff\xff\xff", b"\xfe\xff\xff\xff\x0f", b"\x80"];
    for _ in 0..rng.usize(1..4) {
        let noise = [rng.u8(..)];
        let patch = if rng.bool() { &noise } else { EXTREMES[rng.usize(..EXTREMES.len())] };
        let at = rng.usize(..bytes.len());
        bytes[at..].iter_mut().zip(patch).for_each(|(byte, new)| *byte = *new);
    }
}

fn nullable(rng: &mut Rng, bits: u32) -> Option<Vec<u8>> {
    let length = magnitude(rng, bits);
    (rng.u8(0..8) > 0).then(|| bytes(rng, length))
}
