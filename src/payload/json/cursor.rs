//! Moves through JSON text, and checks the syntax of all that it passes.

use std::borrow::Cow;

use super::{Fault, Result, unescape};
use crate::payload::MAX_DEPTH;

pub struct Cursor<'a> {
    pub(super) rest: &'a [u8],
    depth: u32,
}

impl<'a> Cursor<'a> {
    pub fn new(document: &'a [u8]) -> Self {
        Self { rest: document, depth: 0 }
    }

    /// The next byte that is not white space, or 0 at the end.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.rest {
                [byte @ b'!'..=u8::MAX, ..] => return *byte,
                [b' ' | b'\n' | b'\r' | b'\t', rest @ ..] => self.rest = rest,
                _ => return 0,
            }
        }
    }

    #[inline(always)]
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == byte;
        if is_next {
            self.rest = &self.rest[1..];
        }
        is_next
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(Fault::Malformed) }
    }

    pub fn end(&mut self) -> Result<()> {
        self.peek();
        if self.rest.is_empty() { Ok(()) } else { Err(Fault::Malformed) }
    }

    /// Calls `member` at each value of an object, with its name. It must move past the value.
    #[inline(always)]
    pub fn object(&mut self, mut member: impl FnMut(&mut Self, Cow<'a, [u8]>) -> Result<()>) -> Result<()> {
        self.sequence(b'{', b'}', |cursor| {
            let name = cursor.string()?;
            cursor.expect(b':')?;
            member(cursor, name)
        })
    }

    /// Calls `element` at each value of an array. It must move past the value.
    pub fn array(&mut self, element: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.sequence(b'[', b']', element)
    }

    #[inline(always)]
    fn sequence(&mut self, open: u8, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(open)?;
        if self.depth == MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        if self.eat(close) {
            return Ok(());
        }
        self.depth += 1;
        loop {
            item(self)?;
            if !self.eat(b',') {
                self.depth -= 1;
                return self.expect(close);
            }
        }
    }

    #[inline(always)]
    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        let (text, has_escapes) = self.escaped_string()?;
        if !has_escapes {
            return Ok(text.into());
        }
        let mut out = Vec::new();
        Ok(unescape(text, &mut out).map_or(text.into(), |()| out.into()))
    }

    /// Moves past a string. Returns its inside as written, and whether that has escapes.
    #[inline(always)]
    pub(super) fn escaped_string(&mut self) -> Result<(&'a [u8], bool)> {
        self.expect(b'"')?;
        let start = self.rest;
        let mut has_escapes = false;
        loop {
            self.rest = match from_first_special(self.rest) {
                [b'"', rest @ ..] => {
                    self.rest = rest;
                    return Ok((&start[..start.len() - rest.len() - 1], has_escapes));
                }
                special => after_escape(special).ok_or(Fault::Malformed)?,
            };
            has_escapes = true;
        }
    }

    /// Moves past one value, and returns it as written.
    #[inline(always)]
    pub fn skip(&mut self) -> Result<&'a [u8]> {
        let first = self.peek();
        let start = self.rest;
        match first {
            b'"' => drop(self.escaped_string()?),
            b'{' | b'[' => self.skip_nested()?,
            _ => self.rest = after_literal(start).ok_or(Fault::Malformed)?,
        }
        Ok(&start[..start.len() - self.rest.len()])
    }

    /// Moves past an object or an array. Without recursion, the position can stay in registers.
    fn skip_nested(&mut self) -> Result<()> {
        const _: () = assert!(MAX_DEPTH <= u128::BITS);
        let closing = |is_object| if is_object { b'}' } else { b']' };
        let mut cursor = Self { ..*self };
        // A bit for each container that is open, the innermost lowest.
        let mut are_objects = 0_u128;
        loop {
            if are_objects & 1 == 1 {
                cursor.escaped_string()?;
                cursor.expect(b':')?;
            }
            match cursor.peek() {
                b'"' => drop(cursor.escaped_string()?),
                b'{' | b'[' if cursor.depth == MAX_DEPTH => return Err(Fault::TooDeep),
                opening @ (b'{' | b'[') => {
                    cursor.rest = &cursor.rest[1..];
                    if !cursor.eat(closing(opening == b'{')) {
                        are_objects = are_objects << 1 | u128::from(opening == b'{');
                        cursor.depth += 1;
                        continue;
                    }
                }
                _ => cursor.rest = after_literal(cursor.rest).ok_or(Fault::Malformed)?,
            }
            loop {
                if cursor.depth == self.depth {
                    self.rest = cursor.rest;
                    return Ok(());
                }
                if cursor.eat(b',') {
                    break;
                }
                cursor.expect(closing(are_objects & 1 == 1))?;
                are_objects >>= 1;
                cursor.depth -= 1;
            }
        }
    }
}

/// `text` from its first quote, backslash or control character on. It looks at eight bytes at a time.
#[inline(always)]
fn from_first_special(mut text: &[u8]) -> &[u8] {
    const ONES: u64 = u64::MAX / 255;
    // Sets the top bit of each byte that is below `limit`. It may be wrong only after the first such byte.
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    while let Some((word, rest)) = text.split_first_chunk() {
        let word = u64::from_le_bytes(*word);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let special = below(word, b' ') | equal(b'"') | equal(b'\\');
        if special != 0 {
            return &text[special.trailing_zeros() as usize / 8..];
        }
        text = rest;
    }
    &text[text.iter().position(|byte| matches!(byte, ..b' ' | b'"' | b'\\')).unwrap_or(text.len())..]
}

/// What follows the escape that `text` starts with.
#[inline(always)]
pub(super) fn after_escape(text: &[u8]) -> Option<&[u8]> {
    match text {
        [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', rest @ ..] => Some(rest),
        [b'\\', b'u', a, b, c, d, rest @ ..] if [a, b, c, d].iter().all(|hex| hex.is_ascii_hexdigit()) => Some(rest),
        _ => None,
    }
}

/// What follows the number, `true`, `false` or `null` that `text` starts with.
#[inline(always)]
pub(super) fn after_literal(text: &[u8]) -> Option<&[u8]> {
    #[inline(always)]
    fn after_digits(text: &[u8]) -> Option<&[u8]> {
        let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (digits > 0).then(|| &text[digits..])
    }
    let mut rest = match text {
        [b't', ..] => return text.strip_prefix(b"true"),
        [b'f', ..] => return text.strip_prefix(b"false"),
        [b'n', ..] => return text.strip_prefix(b"null"),
        [b'-', b'0', rest @ ..] | [b'0', rest @ ..] => rest,
        [b'-', digits @ ..] | digits => after_digits(digits)?,
    };
    if let [b'.', fraction @ ..] = rest {
        rest = after_digits(fraction)?;
    }
    match rest {
        [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => after_digits(exponent),
        _ => Some(rest),
    }
}
