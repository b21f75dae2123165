//! The loose forms of an id, which all its spellings share, and how two ids that share one differ.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use crate::choose::MAX_ID_BYTES;

/// A longer id of a record is no spelling of a listed one.
const MAX_SPELLING_BYTES: usize = 2 * MAX_ID_BYTES;
/// A number in exponent notation is written out up to this length.
const MAX_DIGITS: usize = 38;
/// `123-456` is taken for `123456`. Shorter ids such as `12-3` and `123` meet too easily by chance.
const MIN_REGROUPED_BYTES: usize = 6;
const UUID_DIGITS: usize = 32;

/// How a listed id differs from a record's id that it resembles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Difference {
    /// As `aB3` and `Ab3`. No tool turns one into the other, so these are two ids.
    MixedCase,
    Case,
    Zeros,
    Separators,
    Surroundings,
    Notation,
    Encoding,
    Rounding,
}

impl Difference {
    pub fn cause(self) -> &'static str {
        match self {
            Self::MixedCase | Self::Case => "the ids differ in letter case",
            Self::Zeros => "the ids differ in leading zeros, which a spreadsheet drops",
            Self::Separators => "the ids differ in the punctuation or spaces inside them",
            Self::Surroundings => "the ids differ in the quotes, spaces or punctuation around them",
            Self::Notation => "the ids were written as decimal numbers on one side",
            Self::Encoding => "the ids differ in how their accents are composed, or in their encoding",
            Self::Rounding => "the list has rounded numbers, as jq 1.6, JavaScript or a spreadsheet makes of long ones",
        }
    }
}

fn is_separator(letter: char) -> bool {
    if letter.is_ascii() {
        return !letter.is_ascii_alphanumeric();
    }
    // U+2000 to U+206F holds typographic quotes and dashes, and the invisible marks.
    letter.is_whitespace() || matches!(letter, '«' | '»' | '\u{ad}' | '\u{2000}'..='\u{206f}' | '\u{feff}')
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// An id in one encoding and one number notation, with nothing around it. A binary id has no other spelling.
pub fn bare(id: &[u8]) -> Option<Cow<'_, str>> {
    match text(id)? {
        Cow::Borrowed(text) => Some(written_out(trimmed(text))),
        Cow::Owned(text) => Some(written_out(trimmed(&text)).into_owned().into()),
    }
    .filter(|bare: &Cow<'_, str>| !bare.is_empty())
}

fn text(id: &[u8]) -> Option<Cow<'_, str>> {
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

/// The sign of a negative number stays.
fn trimmed(text: &str) -> &str {
    let text = text.trim_end_matches(is_separator);
    let inner = text.trim_start_matches(is_separator);
    let start = text.len() - inner.len();
    let is_negative = text[..start].ends_with('-') && inner.starts_with(|letter: char| letter.is_ascii_digit());
    &text[start - usize::from(is_negative)..]
}

/// `72.0` as `72`, and `3.1000073E7` as `31000073`. All else stays as it is.
fn written_out(text: &str) -> Cow<'_, str> {
    whole_number(text).map_or(text.into(), Cow::Owned)
}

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
    (fraction.is_empty() || is_digits(fraction)).then(|| format!("{sign}{whole}{fraction:0<exponent$}"))
}

fn without_leading_zeros(text: &str) -> &str {
    let last = text.floor_char_boundary(text.len().saturating_sub(1));
    &text[text.bytes().take(last).take_while(|byte| *byte == b'0').count()..]
}

fn pieces(bare: &str) -> impl Iterator<Item = &str> {
    bare.split(is_separator).filter(|piece| !piece.is_empty())
}

/// The pieces between separators, with a number that ends one as a word of its own: `INV007-02` has `INV`, `7`, `2`.
fn words(bare: &str) -> impl Iterator<Item = &str> {
    let parts = pieces(bare).flat_map(|piece| {
        let name = piece.trim_end_matches(|letter: char| letter.is_ascii_digit());
        [name, without_leading_zeros(&piece[name.len()..])]
    });
    parts.filter(|word| !word.is_empty())
}

fn push_lowercase(form: &mut String, text: &str) {
    if text.is_ascii() {
        let start = form.len();
        form.push_str(text);
        form[start..].make_ascii_lowercase();
    } else {
        form.extend(lowercase(text));
    }
}

/// The loose forms of one id after another. Ids that share a form may still be two: [`difference`] has the last word.
#[derive(Default)]
pub struct Forms {
    /// In lower case, with no separators and no zeros at its start.
    joined: String,
    /// The same, with no zeros at the start of any number in it.
    unpadded: String,
}

impl Forms {
    pub fn of(&mut self, bare: &str) -> impl Iterator<Item = &str> {
        let Self { joined, unpadded } = self;
        joined.clear();
        unpadded.clear();
        pieces(bare).for_each(|piece| push_lowercase(joined, piece));
        if joined.len() == UUID_DIGITS && joined.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            // The usual spelling of a UUID is its own form, so that a list of them needs no second index.
            [20, 16, 12, 8].into_iter().for_each(|at| joined.insert(at, '-'));
        } else {
            joined.drain(..joined.len() - without_leading_zeros(joined).len());
            if joined.contains('0') {
                words(bare).for_each(|word| push_lowercase(unpadded, word));
            }
        }
        let has_second = !unpadded.is_empty() && unpadded != joined;
        [Some(&joined[..]), has_second.then_some(&unpadded[..])].into_iter().flatten()
    }
}

/// How two unequal ids differ, if they may be two spellings of one.
pub fn difference(one: &[u8], other: &[u8]) -> Option<Difference> {
    let (bare_one, bare_other) = (bare(one)?, bare(other)?);
    if bare_one == bare_other {
        let is_written_out = |id| text(id).is_some_and(|text| whole_number(trimmed(&text)).is_some());
        let is_recoded = |id: &[u8]| str::from_utf8(id).is_ok_and(|raw| !raw.contains(&*bare_one));
        return Some(if is_written_out(one) || is_written_out(other) {
            Difference::Notation
        } else if is_recoded(one) || is_recoded(other) {
            Difference::Encoding
        } else {
            Difference::Surroundings
        });
    }
    let (one, other) = (&*bare_one, &*bare_other);
    if one.starts_with('-') != other.starts_with('-') || !(has_same_words(one, other) || is_regrouped(one, other)) {
        return None;
    }
    Some(if !letters(one).eq(letters(other)) {
        let is_mixed = has_own_mixed_case(one, other) && has_own_mixed_case(other, one);
        if is_mixed { Difference::MixedCase } else { Difference::Case }
    } else if digit_count(one) != digit_count(other) {
        Difference::Zeros
    } else {
        Difference::Separators
    })
}

fn letters(bare: &str) -> impl Iterator<Item = char> {
    bare.chars().filter(|letter| letter.is_alphabetic())
}

fn digit_count(bare: &str) -> usize {
    bare.bytes().filter(u8::is_ascii_digit).count()
}

/// By way of upper case, so that `ß` meets `SS`.
fn lowercase(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}

/// Whether `one` has a piece with both cases in it that `other` lacks.
fn has_own_mixed_case(one: &str, other: &str) -> bool {
    pieces(one)
        .any(|piece| piece.contains(char::is_lowercase) && piece.contains(char::is_uppercase) && !other.contains(piece))
}

fn has_same_words(one: &str, other: &str) -> bool {
    let mut others = words(other);
    words(one).all(|word| others.next().is_some_and(|other| lowercase(word).eq(lowercase(other))))
        && others.next().is_none()
}

/// Whether one id is the other with separators left out. Separators that have moved, as in `1-23` and `12-3`, make
/// another id.
fn is_regrouped(one: &str, other: &str) -> bool {
    let (one, other) = (Grouping::of(one), Grouping::of(other));
    let (fewer, more) = if one.breaks.len() <= other.breaks.len() { (one, other) } else { (other, one) };
    if without_leading_zeros(&fewer.joined) != without_leading_zeros(&more.joined)
        || !fewer.breaks.iter().all(|place| more.breaks.binary_search(place).is_ok())
    {
        return false;
    }
    if fewer.breaks_in_numbers().next().is_some() {
        return fewer.breaks_in_numbers().eq(more.breaks_in_numbers());
    }
    more.joined.len() >= MIN_REGROUPED_BYTES || more.breaks_in_numbers().all(|place| place % 3 == 0)
}

struct Grouping {
    joined: String,
    /// Where separators stood, in bytes from the end of `joined`, in rising order.
    breaks: Vec<usize>,
}

impl Grouping {
    fn of(bare: &str) -> Self {
        let mut joined = String::new();
        let mut starts = Vec::new();
        for piece in pieces(bare) {
            starts.push(joined.len());
            push_lowercase(&mut joined, piece);
        }
        let breaks = starts.iter().skip(1).rev().map(|start| joined.len() - start).collect();
        Self { joined, breaks }
    }

    fn breaks_in_numbers(&self) -> impl Iterator<Item = usize> {
        self.breaks.iter().copied().filter(|place| {
            let at = self.joined.len() - place;
            self.joined.as_bytes()[at - 1..=at].iter().all(u8::is_ascii_digit)
        })
    }
}
