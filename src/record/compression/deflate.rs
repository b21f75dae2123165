//! Writing deflate (RFC 1951), which is most of the CPU time of a gzip replay.

use fearless_simd::{Level, dispatch};

use super::OutputBuffer;
use super::bits::{BITS_PER_FLUSH, BitWriter};
use super::greedy::{Block, Format, blocks};
use super::hints::Match;
use super::huffman::{self, MAX_CODE_BITS};
use super::matching::VECTOR_BYTES;

const BLOCK_BYTES: usize = 256 << 10;
const MAX_STORED_BYTES: usize = u16::MAX as usize;
const DYNAMIC_CODES: u64 = 2;

const END_OF_BLOCK: usize = 256;
const LITERAL_AND_LENGTH_SYMBOLS: usize = 286;
const DISTANCE_SYMBOLS: usize = 30;
const MIN_LENGTH: usize = 3;
/// The format goes up to 258, which has a symbol of its own.
const MAX_LENGTH: usize = 257;

#[derive(Default)]
pub struct Encoder {
    /// Never shrinks, so that it is zeroed once.
    literals: Vec<u8>,
    sequences: Vec<Sequence>,
}

#[derive(Clone, Copy)]
struct Sequence {
    literals: u32,
    /// Both count from the lowest that the format has.
    distance: u16,
    length: u8,
    distance_symbol: u8,
}

impl Encoder {
    /// Writes blocks, none of them the last, and returns their length.
    pub fn compress(&mut self, input: &[u8], hints: &[Match], out: &mut OutputBuffer) -> usize {
        let mut at = 0;
        for block in blocks(input, BLOCK_BYTES, hints) {
            let size = self.write_block(block, out.room(at, 2 * block.bytes.len() + 1024));
            if size < block.bytes.len() {
                at += size;
                continue;
            }
            for stored in block.bytes.chunks(MAX_STORED_BYTES) {
                at = out.put(at, &[0]);
                at = out.put(at, &stored_length(stored.len()));
                at = out.put(at, stored);
            }
        }
        at
    }

    /// An empty stored block follows it, so that the next begins with a whole byte. Returns the length of both.
    fn write_block(&mut self, block: Block<'_>, out: &mut [u8]) -> usize {
        self.literals.resize(self.literals.len().max(block.bytes.len()), 0);
        self.sequences.clear();
        let found = Found { literals: &mut self.literals, literal_count: 0, sequences: &mut self.sequences };
        let (Found { literal_count, .. }, rest) = block.split(found);
        self.literals[literal_count..][..rest.len()].copy_from_slice(rest);
        let literals = &self.literals[..literal_count + rest.len()];

        let mut counts = [0; LITERAL_AND_LENGTH_SYMBOLS];
        counts[..END_OF_BLOCK].copy_from_slice(&huffman::count(literals));
        counts[END_OF_BLOCK] = 1;
        // A block without matches still needs a code for distances.
        let mut distance_counts = [0; DISTANCE_SYMBOLS];
        distance_counts[0] = 1;
        let mut length_counts = [0; 256];
        for sequence in &self.sequences {
            length_counts[usize::from(sequence.length)] += 1;
            distance_counts[usize::from(sequence.distance_symbol)] += 1;
        }
        (0..).zip(length_counts).for_each(|(length, count)| counts[length_symbol(length).0] += count);
        let codes = canonical_codes(huffman::code_lengths(&counts));
        let distance_codes = canonical_codes(huffman::code_lengths(&distance_counts));

        let size = dispatch!(Level::new(), _ => write_codes(literals, &self.sequences, &codes, &distance_codes, out));
        out[size..size + 4].copy_from_slice(&stored_length(0));
        size + 4
    }
}

fn stored_length(bytes: usize) -> [u8; 4] {
    (bytes as u32 | !(bytes as u32) << 16).to_le_bytes()
}

struct Found<'a> {
    literals: &'a mut [u8],
    literal_count: usize,
    sequences: &'a mut Vec<Sequence>,
}

impl Format for Found<'_> {
    const MAX_DISTANCE: usize = 32 << 10;

    #[inline(always)]
    fn sequence(&mut self, rest: &[u8], mut literals: usize, distance: usize, mut length: usize) {
        // Copies of a fixed size are the fastest. What they write too much is overwritten by the next.
        if literals <= VECTOR_BYTES {
            self.literals[self.literal_count..][..VECTOR_BYTES].copy_from_slice(&rest[..VECTOR_BYTES]);
        } else {
            self.literals[self.literal_count..][..literals].copy_from_slice(&rest[..literals]);
        }
        self.literal_count += literals;
        let distance = distance - 1;
        let extra_bits = (distance | 2).ilog2() as usize - 1;
        let distance_symbol = (2 * extra_bits + (distance >> extra_bits)) as u8;
        while length > 0 {
            let part = if length <= MAX_LENGTH { length } else { MAX_LENGTH - MIN_LENGTH };
            self.sequences.push(Sequence {
                literals: std::mem::take(&mut literals) as u32,
                distance: distance as u16,
                length: (part - MIN_LENGTH) as u8,
                distance_symbol,
            });
            length -= part;
        }
    }
}

/// The symbol, and how many of the length's low bits follow it.
fn length_symbol(length: usize) -> (usize, u32) {
    let extra_bits = (length | 4).ilog2() - 2;
    (END_OF_BLOCK + 1 + 4 * extra_bits as usize + (length >> extra_bits), extra_bits)
}

/// Some bits, in the order in which they are written.
#[derive(Clone, Copy)]
struct Code {
    value: u32,
    bits: u32,
}

impl Code {
    /// Followed by the low `bits` of `extra`.
    #[inline(always)]
    fn with_extra(self, extra: u32, bits: u32) -> Self {
        Self { value: self.value | (extra & ((1 << bits) - 1)) << self.bits, bits: self.bits + bits }
    }

    #[inline(always)]
    fn put(self, writer: &mut BitWriter<'_>) {
        writer.put(self.value.into(), self.bits);
    }
}

/// The codes count up from the shortest to the longest, and among equal lengths by the symbol.
fn canonical_codes<const SYMBOLS: usize>(lengths: [u8; SYMBOLS]) -> [Code; SYMBOLS] {
    let mut of_length = [0; MAX_CODE_BITS as usize + 1];
    let mut next = [0u16; MAX_CODE_BITS as usize + 1];
    lengths.iter().for_each(|&length| of_length[usize::from(length)] += 1);
    (2..next.len()).for_each(|length| next[length] = (next[length - 1] + of_length[length - 1]) * 2);
    lengths.map(|length| {
        let code = next[usize::from(length)];
        next[usize::from(length)] += 1;
        Code { value: u32::from(code.reverse_bits()) >> (16 - length), bits: length.into() }
    })
}

#[inline(always)]
fn write_codes(
    mut literals: &[u8],
    sequences: &[Sequence],
    codes: &[Code; LITERAL_AND_LENGTH_SYMBOLS],
    distance_codes: &[Code; DISTANCE_SYMBOLS],
    out: &mut [u8],
) -> usize {
    let length_codes: [Code; 256] = std::array::from_fn(|length| {
        let (symbol, extra_bits) = length_symbol(length);
        codes[symbol].with_extra(length as u32, extra_bits)
    });
    let mut writer = BitWriter::new(out);
    write_header(codes, distance_codes, &mut writer);
    for sequence in sequences {
        let own;
        (own, literals) = literals.split_at(sequence.literals as usize);
        write_literals(own, codes, &mut writer);
        length_codes[usize::from(sequence.length)].put(&mut writer);
        let extra_bits = u32::from(sequence.distance_symbol / 2).saturating_sub(1);
        let distance_code = distance_codes[usize::from(sequence.distance_symbol)];
        distance_code.with_extra(sequence.distance.into(), extra_bits).put(&mut writer);
        writer.flush();
    }
    write_literals(literals, codes, &mut writer);
    codes[END_OF_BLOCK].put(&mut writer);
    // The header of a stored block.
    writer.put(0, 3);
    writer.finish()
}

/// Each code length is written in four bits. Coding them too would save under one part in a thousand of a full block.
#[inline(always)]
fn write_header(codes: &[Code], distance_codes: &[Code], writer: &mut BitWriter<'_>) {
    const CODE_LENGTH_SYMBOLS: u64 = 19;
    writer.put(DYNAMIC_CODES << 1, 3);
    writer.put(codes.len() as u64 - 257, 5);
    writer.put(distance_codes.len() as u64 - 1, 5);
    writer.put(CODE_LENGTH_SYMBOLS - 4, 4);
    for index in 0..CODE_LENGTH_SYMBOLS {
        // The three symbols for repeats come first, and are not used.
        writer.put(if index < 3 { 0 } else { 4 }, 3);
        writer.flush();
    }
    for code in codes.iter().chain(distance_codes) {
        writer.put((code.bits.reverse_bits() >> 28).into(), 4);
        writer.flush();
    }
}

#[inline(always)]
fn write_literals(literals: &[u8], codes: &[Code; LITERAL_AND_LENGTH_SYMBOLS], writer: &mut BitWriter<'_>) {
    for group in literals.chunks(BITS_PER_FLUSH as usize / MAX_CODE_BITS as usize) {
        for &byte in group {
            codes[usize::from(byte)].put(writer);
        }
        writer.flush();
    }
}
