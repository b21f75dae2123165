//! Checks the syntax of an object's [shape](super::shape) 64 bytes at a time, and points out its members.
//!
//! Each kind of character gets a mask with a bit for each byte, the first byte lowest, and the grammar becomes arithmetic
//! on those masks. Only brackets, and literals other than plain integers, are looked at one by one.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use super::cursor::after_literal;
use super::shape::{BLOCK_BYTES, bits_from, strings_between};

/// Lists where in `shape` the names of the object's own members open, apart from the empty names.
///
/// `None` if it is no sound object, has an escape in a name, or is nested very deeply. The list then means nothing.
pub fn named_members(shape: &[u8], members: &mut Vec<u32>) -> Option<()> {
    let text = shape.strip_prefix(b"{")?;
    members.clear();
    dispatch!(Level::new(), simd => walk(simd, text, members))
}

/// `text` is the object without its opening brace.
#[inline(always)]
fn walk(simd: impl Simd, text: &[u8], members: &mut Vec<u32>) -> Option<()> {
    let mut ends_in_string = 0;
    let mut containers = Containers::IN_OBJECT;
    let mut grammar = Grammar { after_opening: 1, ..Grammar::default() };
    for start in (0..text.len()).step_by(BLOCK_BYTES) {
        let mut block = Block::at(simd, text, start);
        let in_string = strings_between(simd, block.quotes, &mut ends_in_string);
        block.ignore_punctuation(in_string);
        let depth = containers.depth();
        let in_object = containers.follow(&block)?;
        let mut names = grammar.check(&block, in_string, in_object)?;
        // An empty name that opens at the end of the block closes in the next.
        names &= !(block.quotes >> 1 | u64::from(text.get(start + BLOCK_BYTES) == Some(&b'"')) << 63);
        while names != 0 {
            let at = names.trailing_zeros();
            let count_before = |mask: u64| (mask & !(u64::MAX << at)).count_ones();
            if depth + count_before(block.openings) == 1 + count_before(block.closings) {
                members.push(1 + start as u32 + at);
            }
            names &= names - 1;
        }
    }
    (containers.depth() == 0).then_some(())
}

/// Where each kind of character stands in 64 bytes of the text. Spaces stand for what lies past its end.
struct Block<'a> {
    text: &'a [u8],
    start: usize,
    quotes: u64,
    backslashes: u64,
    spaces: u64,
    colons: u64,
    commas: u64,
    openings: u64,
    closings: u64,
    /// Tells braces from square brackets, and means nothing for other characters.
    curly: u64,
    digits: u64,
    zeros: u64,
}

impl<'a> Block<'a> {
    #[inline(always)]
    fn at<S: Simd>(simd: S, text: &'a [u8], start: usize) -> Self {
        // The last block is read together with the end of the one before it, which spares a copy.
        let read_from = start.min(text.len().saturating_sub(BLOCK_BYTES));
        let overlap = start - read_from;
        let bytes = match text[read_from..].first_chunk::<BLOCK_BYTES>() {
            Some(bytes) => u8x64::from_slice(simd, bytes),
            None => {
                let mut padded = [b' '; BLOCK_BYTES];
                padded[..text.len()].copy_from_slice(text);
                u8x64::from_slice(simd, &padded)
            }
        };
        let bits = |mask: <u8x64<S> as SimdBase<S>>::Mask| mask.to_bitmask() >> overlap;
        let with_braces_for_brackets = bytes | 0x20;
        Self {
            text,
            start,
            quotes: bits(bytes.simd_eq(b'"')),
            backslashes: bits(bytes.simd_eq(b'\\')),
            spaces: bits(bytes.simd_eq(b' ')) | !(u64::MAX >> overlap),
            colons: bits(bytes.simd_eq(b':')),
            commas: bits(bytes.simd_eq(b',')),
            openings: bits(with_braces_for_brackets.simd_eq(b'{')),
            closings: bits(with_braces_for_brackets.simd_eq(b'}')),
            curly: bits(with_braces_for_brackets.simd_eq(bytes)),
            digits: bits((bytes - b'0').simd_lt(10)),
            zeros: bits(bytes.simd_eq(b'0')),
        }
    }

    #[inline(always)]
    fn ignore_punctuation(&mut self, in_string: u64) {
        for mask in [&mut self.spaces, &mut self.colons, &mut self.commas, &mut self.openings, &mut self.closings] {
            *mask &= !in_string;
        }
    }

    /// Where the lowest bit of `mask` is in the text.
    #[inline(always)]
    fn position(&self, mask: u64) -> usize {
        self.start + mask.trailing_zeros() as usize
    }
}

/// A leading 1, and then a bit for each container that is open, the innermost lowest. It is set for an object.
struct Containers(u64);

impl Containers {
    const IN_OBJECT: Self = Self(0b11);

    #[inline(always)]
    fn depth(&self) -> u32 {
        (self.0 | 1).ilog2()
    }

    /// Checks that the brackets pair up. Returns the bytes before which the innermost open container is an object.
    #[inline(always)]
    fn follow(&mut self, block: &Block<'_>) -> Option<u64> {
        if self.0.leading_zeros() < block.openings.count_ones() {
            return None;
        }
        let mut in_object = (self.0 & 1).wrapping_neg();
        let mut brackets = block.openings | block.closings;
        while brackets != 0 {
            let bracket = brackets & brackets.wrapping_neg();
            brackets ^= bracket;
            let is_curly = u64::from(block.curly & bracket != 0);
            let before = self.0;
            if block.openings & bracket != 0 {
                self.0 = before << 1 | is_curly;
            } else {
                self.0 = before >> 1;
                let ends_early = self.0 == 1 && block.position(bracket) + 1 < block.text.len();
                if before & 1 != is_curly || ends_early {
                    return None;
                }
            }
            // If the kind of container changes here, all later bits flip.
            in_object ^= (((before ^ self.0) & 1) * bracket).wrapping_neg() << 1;
        }
        Some(in_object)
    }
}

/// All but the last field are carries: 1 if the previous block has ended in that state, and else 0.
#[derive(Default)]
struct Grammar {
    in_name: u64,
    in_literal: u64,
    after_opening: u64,
    after_comma: u64,
    after_colon: u64,
    after_name: u64,
    /// Where the last literal that was parsed ends.
    parsed_to: usize,
}

impl Grammar {
    /// Checks which token follows which, and returns the opening quotes of names.
    #[inline(always)]
    fn check(&mut self, block: &Block<'_>, in_string: u64, in_object: u64) -> Option<u64> {
        let Block { quotes, spaces, colons, commas, openings, closings, .. } = *block;
        let literals = !(in_string | quotes | spaces | colons | commas | openings | closings);
        let literal_starts = literals & !(literals << 1 | self.in_literal);
        self.in_literal = literals >> 63;

        let after_comma = next_tokens(commas, spaces, &mut self.after_comma);
        let after_colon = next_tokens(colons, spaces, &mut self.after_colon);
        let first_items = next_tokens(openings, spaces, &mut self.after_opening) & !closings;
        let names = (after_comma | first_items) & in_object;
        // Adding a bit at the start of a string clears the string, and sets the bit of its closing quote.
        let (names_cleared, overflows) = in_string.overflowing_add(names | self.in_name);
        self.in_name = overflows.into();
        let after_name = next_tokens(names_cleared & !in_string, spaces, &mut self.after_name);

        // A string, container or literal starts exactly where an item or a value is due. A colon follows each name, and
        // stands nowhere else.
        let starts = (quotes & in_string) | openings | literal_starts;
        let misplaced = (starts ^ (after_comma | after_colon | first_items)) | (colons ^ after_name);
        let unquoted_names = names & !quotes;
        let escapes_in_names = block.backslashes & !names_cleared;
        if misplaced | unquoted_names | escapes_in_names != 0 {
            return None;
        }
        self.parse_literals(block, (literals & !block.digits) | (literal_starts & block.zeros))?;
        Some(names)
    }

    /// Parses each literal that has one of the `suspects`, which are leading zeros and all that is no digit.
    #[inline(always)]
    fn parse_literals(&mut self, block: &Block<'_>, mut suspects: u64) -> Option<()> {
        let text = block.text;
        while suspects != 0 {
            let at = block.position(suspects);
            if at >= self.parsed_to {
                let start = at - text[..at].iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
                let rest @ [b',' | b'}' | b']' | b' ', ..] = after_literal(&text[start..])? else { return None };
                self.parsed_to = text.len() - rest.len();
            }
            suspects &= bits_from(block.start, self.parsed_to);
        }
        Some(())
    }
}

/// For each of the `marks`, the first byte after it that is no space. A bit that is added at the start of a run of
/// spaces is carried to its end.
#[inline(always)]
fn next_tokens(marks: u64, spaces: u64, carry: &mut u64) -> u64 {
    let (sum, overflows) = spaces.overflowing_add(marks << 1 | *carry);
    *carry = marks >> 63 | u64::from(overflows);
    sum & !spaces
}
