//! Reading one raw snappy block.
//!
//! The decoder is here because no crate tells where a block's matches are, which [spares the search](super::hints).

use super::hints::Match;
use super::matching::{VECTOR_BYTES, copy_literals, repeat};

/// The output needs this much room past its end.
pub const SLACK_BYTES: usize = VECTOR_BYTES;
/// The most that the tag of a literal run can count.
pub const MAX_SHORT_LITERALS: usize = 60;

/// The size that `block` claims to unpack to, and its elements.
pub fn preamble(block: &[u8]) -> Option<(usize, &[u8])> {
    let (digits, elements) = block.split_at(1 + block.iter().take(5).position(|&byte| byte < 0x80)?);
    let size = digits.iter().rev().fold(0, |size, &digit| size << 7 | u64::from(digit & 0x7f));
    Some((u32::try_from(size).ok()? as usize, elements))
}

/// Unpacks `elements` into all of `out` but its last [`SLACK_BYTES`]. `None` if they are invalid, or of another size.
#[inline(always)]
pub fn decompress(mut elements: &[u8], out: &mut [u8], mut note: impl FnMut(Match)) -> Option<()> {
    let end = out.len() - SLACK_BYTES;
    let mut at = 0;
    while let Some(&tag) = elements.split_off_first() {
        let tag = usize::from(tag);
        let mut number = |bytes: usize| {
            let digits = elements.split_off(..bytes)?;
            Some(digits.iter().rev().fold(0, |number, &digit| number << 8 | usize::from(digit)))
        };
        let (length, distance) = match tag & 3 {
            0 => {
                let is_short = tag >> 2 < MAX_SHORT_LITERALS;
                let less_one = if is_short { tag >> 2 } else { number((tag >> 2) + 1 - MAX_SHORT_LITERALS)? };
                let length = Some(less_one).filter(|&less_one| less_one < end - at)? + 1;
                at = copy_literals(length, &mut elements, out, at)?;
                continue;
            }
            1 => (4 + (tag >> 2 & 7), tag >> 5 << 8 | number(1)?),
            2 => (1 + (tag >> 2), number(2)?),
            _ => (1 + (tag >> 2), number(4)?),
        };
        let from = at.checked_sub(distance).filter(|_| distance > 0 && length <= end - at)?;
        note(Match { at: at as u32, from: from as u32 });
        repeat(out, from, at..at + length);
        at += length;
    }
    (at == end).then_some(())
}
