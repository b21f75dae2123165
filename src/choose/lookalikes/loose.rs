//! The loose forms of an id, which all its spellings share.
//!
//! This runs for every record that a list lacks. Nothing is allocated for an ASCII id, unless it has JSON escapes or is
//! a decimal such as `72.0`.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use crate::choose::MAX_ID_BYTES;

/// A longer id of a record is no spelling of a listed one.
const MAX_SPELLING_BYTES: usize = 2 * MAX_ID_BYTES;
/// A number in exponent notation is written out up to this length.
const MAX_DIGITS: usize = 38;
const UUID_DIGITS: usize = 32;

pub fn is_separator(letter: char) -> bool {
    if letter.is_ascii() {
        return !letter.is_ascii_alphanumeric();
    }
    // U+2000 to U+206F holds typographic quotes and dashes, and the invisible marks.
    letter.is_whitespace() || matches!(letter, '«' | '»' | '\u{ad}' | '\u{2000}'..='\u{206f}' | '\u{feff}')
}

/// An id in one encoding and one number notation, with nothing around it. A binary id has no other spelling.
pub fn bare(id: &[u8]) -> Option<Cow<'_, str>> {
    if let [first, .., last] = id
        && first.is_ascii_alphanumeric()
        && last.is_ascii_alphanumeric()
        && id.len() <= MAX_SPELLING_BYTES
        && id.iter().fold(true, |all, byte| all & (byte.is_ascii_alphanumeric() | matches!(byte, b'-' | b'_' | b':')))
    {
        // Most ids are like this, and none of the steps below would change them.
        return str::from_utf8(id).ok().map(Cow::Borrowed);
    }
    let text = decoded(id)?;
    let bare = match (in_plain_notation(trimmed(&text)), text) {
        (Some(number), _) => Cow::Owned(number),
        (None, Cow::Borrowed(text)) => Cow::Borrowed(trimmed(text)),
        (None, Cow::Owned(text)) => Cow::Owned(trimmed(&text).into()),
    };
    (!bare.is_empty()).then_some(bare)
}

/// Whether `id` is a number that is its own and only form.
#[inline]
pub fn is_plain_number(id: &[u8]) -> bool {
    matches!(id, [b'1'..=b'9', ..]) && id.len() < UUID_DIGITS && id.iter().all(u8::is_ascii_digit)
}

/// Whether a part of `id` is a whole number that is written as a decimal.
pub fn has_number_notation(id: &[u8]) -> bool {
    decoded(id).is_some_and(|text| trimmed(&text).split('\t').any(|part| whole_number(part).is_some()))
}

/// Whether a part of `id` is a fraction that ends in a zero. It may as well be a version, such as `1.10`.
pub fn has_trailing_zeros(id: &[u8]) -> bool {
    decoded(id).is_some_and(|text| trimmed(&text).split('\t').any(|part| without_trailing_zeros(part).is_some()))
}

/// `id` as text in Unicode's NFKC form, and unescaped if it is a JSON string.
fn decoded(id: &[u8]) -> Option<Cow<'_, str>> {
    // The fold has no early exit, so the compiler checks many bytes at a time.
    let is_binary = id.iter().fold(false, |any, byte| any | (*byte < b' ' && !byte.is_ascii_whitespace()));
    if is_binary || id.len() > MAX_SPELLING_BYTES {
        return None;
    }
    let mut text = Cow::Borrowed(str::from_utf8(id).ok()?);
    if text.starts_with('"')
        && text.contains('\\')
        && let Ok(unescaped) = serde_json::from_str::<String>(&text)
    {
        text = unescaped.into();
    }
    if text.is_ascii() {
        return Some(text);
    }
    // A spreadsheet that opens UTF-8 as Windows-1252 turns `é` into `Ã©`.
    let (bytes, _, is_lossy) = encoding_rs::WINDOWS_1252.encode(&text);
    let repaired = str::from_utf8(&bytes).ok().filter(|_| !is_lossy);
    Some(repaired.unwrap_or(&text).nfkc().collect())
}

/// Without the separators at its ends, except for the sign of a negative number.
fn trimmed(text: &str) -> &str {
    let text = text.trim_end_matches(is_separator);
    let inner = text.trim_start_matches(is_separator);
    let start = text.len() - inner.len();
    let is_negative = text[..start].ends_with('-') && inner.starts_with(|letter: char| letter.is_ascii_digit());
    if is_negative { &text[start - 1..] } else { inner }
}

/// The id with each of its parts that is a number in its plainest notation. `None` if that changes nothing.
fn in_plain_notation(text: &str) -> Option<String> {
    let plain = |part| whole_number(part).or_else(|| without_trailing_zeros(part));
    if !text.contains('\t') {
        return plain(text);
    }
    let has_notation = text.split('\t').any(|part| plain(part).is_some());
    has_notation.then(|| Vec::from_iter(text.split('\t').map(|part| plain(part).unwrap_or(part.into()))).join("\t"))
}

/// `10.5` for `10.50`.
fn without_trailing_zeros(text: &str) -> Option<String> {
    let (whole, fraction) = text.strip_suffix('0')?.split_once('.')?;
    let is_digits = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    (is_digits(whole.trim_start_matches('-')) && is_digits(fraction)).then(|| text.trim_end_matches('0').into())
}

/// `72` for `72.0`, and `31000073` for `3.1000073E7`. `None` for all else, also for plain digits.
fn whole_number(text: &str) -> Option<String> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, rest) = unsigned.split_at(unsigned.bytes().position(|byte| !byte.is_ascii_digit())?);
    // `12e45` is more likely hexadecimal, and `12,000` is twelve thousand.
    let is_notation = rest.starts_with(['.', ',']) || rest.starts_with("e+") || rest.starts_with("E+");
    if whole.is_empty() || !is_notation || rest == ",000" {
        return None;
    }
    let (fraction, exponent) = rest.split_once(['e', 'E']).unwrap_or((rest, "0"));
    let fraction = fraction.strip_prefix(['.', ',']).unwrap_or(fraction).trim_end_matches('0');
    let exponent = exponent.parse().ok().filter(|exponent| (fraction.len()..=MAX_DIGITS).contains(exponent))?;
    let sign = &text[..text.len() - unsigned.len()];
    fraction.bytes().all(|byte| byte.is_ascii_digit()).then(|| format!("{sign}{whole}{fraction:0<exponent$}"))
}

/// A bare id for the functions below, which know only ASCII's letter case and separators.
pub fn folded(bare: &str) -> Cow<'_, [u8]> {
    if bare.is_ascii() {
        return bare.as_bytes().into();
    }
    let spaced = bare.replace(is_separator, " ");
    // By way of upper case, so that `ß` meets `SS`.
    spaced.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect::<String>().into_bytes().into()
}

/// What stands between the separators of a [`folded`] id.
pub fn pieces(folded: &[u8]) -> impl Iterator<Item = &[u8]> {
    folded.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric()).filter(|piece| !piece.is_empty())
}

/// The pieces, with a number that ends one as a word of its own: `INV007-02` has the words `INV`, `7` and `2`.
pub fn words(folded: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = pieces(folded).flat_map(|piece| {
        let digits = piece.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let (name, number) = piece.split_at(piece.len() - digits);
        [name, without_leading_zeros(number)]
    });
    words.filter(|word| !word.is_empty())
}

/// Of `000`, one zero stays.
pub fn without_leading_zeros(mut text: &[u8]) -> &[u8] {
    while let [b'0', _, ..] = text {
        text = &text[1..];
    }
    text
}

/// Buffers for the forms of one id after another. Ids that share a form may still be two ids.
#[derive(Default)]
pub struct Forms {
    joined: Vec<u8>,
    unpadded: Vec<u8>,
}

impl Forms {
    /// One or two forms in lower case: the id's [`pieces`] joined, and its [`words`] joined. `INV007-02` has
    /// `inv00702` and `inv72`.
    #[inline]
    pub fn of<'a>(&'a mut self, bare: &'a str) -> impl Iterator<Item = &'a [u8]> {
        if bare.len() < UUID_DIGITS && bare.bytes().all(|byte| byte.is_ascii_digit()) {
            return std::iter::once(without_leading_zeros(bare.as_bytes())).chain(None);
        }
        let folded = folded(bare);
        join_in_lowercase(&mut self.joined, pieces(&folded));
        if self.joined.len() == UUID_DIGITS && self.joined.iter().all(u8::is_ascii_hexdigit) {
            // The usual spelling of a UUID is its own form, so that a list of them takes no room in the index.
            [20, 16, 12, 8].into_iter().for_each(|at| self.joined.insert(at, b'-'));
            return std::iter::once(&self.joined[..]).chain(None);
        }
        let joined = without_leading_zeros(&self.joined);
        let mut unpadded = joined;
        if joined.contains(&b'0') {
            join_in_lowercase(&mut self.unpadded, words(&folded));
            unpadded = without_leading_zeros(&self.unpadded);
        }
        std::iter::once(joined).chain((unpadded != joined).then_some(unpadded))
    }
}

fn join_in_lowercase<'a>(form: &mut Vec<u8>, parts: impl Iterator<Item = &'a [u8]>) {
    form.clear();
    parts.for_each(|part| form.extend(part.iter().map(u8::to_ascii_lowercase)));
}
