//! Signs that the text in a list is not what the topic holds.
//!
//! Another spelling of an id, such as `42.0` for `42`, is not judged here. It shows only beside the topic's ids.

use crate::{Code, Error, Result};

/// A spreadsheet keeps this many digits of a number, and writes zeros for the rest.
pub const SPREADSHEET_DIGITS: usize = 15;

/// What gets a warning. It loses no id, or a later check refuses the list if it did.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    Shortened,
    NotARow,
    ShortRow,
    Heading,
    Total,
    Words,
    Trimmed,
}

impl Doubt {
    pub fn words(self) -> &'static str {
        match self {
            Self::Shortened => "is a number as a spreadsheet shortens it, and the id's digits are lost",
            Self::NotARow => "is not a row of the table, and is passed over",
            Self::ShortRow => "is in a row with fewer cells than the header",
            Self::Heading => "looks like a heading, and is taken as an id; --ids-column would skip it",
            Self::Total => "seems to label a row of totals, and is taken as an id",
            Self::Words => "has several words, and is taken as one id; a log needs --ids-pattern",
            Self::Trimmed => "is taken without the spaces around it; quotes would keep them",
        }
    }
}

/// Such as `1.23457E+17`. Without a point or a sign, `12e45` is more likely hexadecimal.
pub fn is_scientific(id: &[u8]) -> bool {
    let digits = |text: &[u8]| !text.is_empty() && text.iter().all(u8::is_ascii_digit);
    match id {
        [b'1'..=b'9', b'e' | b'E', b'+', exponent @ ..] => digits(exponent),
        [b'1'..=b'9', b'.' | b',', rest @ ..] => rest.iter().position(|byte| b"eE".contains(byte)).is_some_and(|at| {
            digits(&rest[..at]) && digits(rest[at + 1..].strip_prefix(b"+").unwrap_or(&rest[at + 1..]))
        }),
        _ => false,
    }
}

/// Whether a number has lost digits. Java writes a double with no `+`, and a short one such as `3.1000073E7` is exact.
pub fn is_shortened(id: &str) -> bool {
    let is_short = |exponent: &str| {
        !exponent.starts_with('+') && exponent.parse::<usize>().is_ok_and(|exponent| exponent < SPREADSHEET_DIGITS)
    };
    is_scientific(id.as_bytes()) && !id.rsplit(['e', 'E']).next().is_some_and(is_short)
}

/// How ksqlDB, Spark and log consoles show that a value did not fit.
pub fn is_clipped(text: &str) -> bool {
    text.ends_with("...") || text.ends_with('…')
}

/// How databases and spreadsheets write that there is no value.
pub fn is_null(text: &str) -> bool {
    matches!(text, "" | "NULL" | "null" | "\\N" | "#N/A" | "#REF!" | "#VALUE!" | "#NAME?")
}

/// Whether `text` could be another id of the same kind as `id`: `pay-7` is like `pay-1042`, and unlike `2026-04-28`.
pub fn is_like(text: &str, id: &str) -> bool {
    let is_mark = |letter: &char| !letter.is_alphanumeric();
    let kinds = |text: &str| [char::is_numeric, char::is_alphabetic].map(|is| text.contains(is));
    kinds(text) == kinds(id) && text.chars().filter(is_mark).eq(id.chars().filter(is_mark))
}

/// Whether exports are often cut at this many rows: 500, 10,000 and the like, or a full sheet with or without a header.
pub fn is_export_limit(rows: u64) -> bool {
    let is_round = rows >= 500 && rows.is_multiple_of(10u64.pow(rows.ilog10()));
    is_round || matches!(rows, 65_535 | 65_536 | 1_048_575 | 1_048_576)
}

/// Ruined ids among sound ones, over all the files of a list.
///
/// A list that is ruined throughout matches nothing, and is refused for that with the topic's ids beside it. One
/// that is ruined in part would pass that check, and replay what was processed.
#[derive(Default)]
pub struct Damage {
    pub(super) first: Option<String>,
    pub(super) ruined: u64,
    pub(super) sound: u64,
}

impl Damage {
    pub fn check(&self) -> Result<()> {
        let Some(first) = self.first.as_ref().filter(|_| self.sound > 0) else { return Ok(()) };
        let message = format!("{first} ({} of {} ids are like it)", self.ruined, self.ruined + self.sound);
        Err(Error::invalid(Code::IdList, message)
            .with_hint("export the list again, and do not save it from a spreadsheet"))
    }
}
