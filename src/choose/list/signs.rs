//! What a piece of a list is, to judge by its text alone: a table's frame, a null, or an id that a tool has damaged.
//!
//! Another spelling of an id, such as `42.0` for `42`, is not judged here. It shows only beside the topic's ids.

/// A spreadsheet keeps this many digits of a number, and writes zeros for the rest.
pub const SPREADSHEET_DIGITS: usize = 15;

/// Without white space at its ends, nor the invisible characters that come with text copied from a page.
#[inline]
pub fn trim(text: &str) -> &str {
    if let [b'!'..=b'~', .., b'!'..=b'~'] = text.as_bytes() {
        return text;
    }
    text.trim_matches(|letter: char| letter.is_whitespace() || is_invisible(letter))
}

/// Soft hyphens, zero-width characters, marks of writing direction and the byte order mark.
pub fn is_invisible(letter: char) -> bool {
    matches!(letter, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// Markdown's code fence, which comes along with text that is copied from a chat or a ticket.
pub fn is_fence(line: &str) -> bool {
    line.strip_prefix("```").is_some_and(|language| language.bytes().all(|byte| byte.is_ascii_lowercase()))
}

/// A line of dashes that psql, mysql, sqlcmd or Markdown draws across a table.
pub fn is_rule(line: &str) -> bool {
    line.bytes().all(|byte| b"-+|:,; \t".contains(&byte)) && line.contains("--")
}

/// A row of empty cells.
pub fn is_empty_row(line: &str) -> bool {
    trim(line).chars().all(|letter| matches!(letter, ',' | ';' | '\t' | ' '))
}

/// How ksqlDB, Spark and log consoles show that a value did not fit.
pub fn is_clipped(text: &str) -> bool {
    text.ends_with("...") || text.ends_with('…')
}

/// How databases and spreadsheets write that there is no value.
pub fn is_null(text: &str) -> bool {
    matches!(text, "" | "NULL" | "null" | "\\N" | "#N/A" | "#REF!" | "#VALUE!" | "#NAME?")
}

/// Such as `1.23457E+17`. Without a point or a sign, `12e45` is more likely hexadecimal.
pub fn is_scientific(id: &[u8]) -> bool {
    let is_digits = |text: &[u8]| !text.is_empty() && text.iter().all(u8::is_ascii_digit);
    match id {
        [b'1'..=b'9', b'e' | b'E', b'+', exponent @ ..] => is_digits(exponent),
        [b'1'..=b'9', b'.' | b',', rest @ ..] => {
            let Some(e) = rest.iter().position(|byte| b"eE".contains(byte)) else { return false };
            let exponent = &rest[e + 1..];
            is_digits(&rest[..e]) && is_digits(exponent.strip_prefix(b"+").unwrap_or(exponent))
        }
        _ => false,
    }
}

/// Whether `id` is a number that has lost digits. Java writes a double with no `+`, and a small one such as
/// `3.1000073E7` is exact.
pub fn is_shortened(id: &str) -> bool {
    let is_exact = |exponent: &str| {
        !exponent.starts_with('+') && exponent.parse::<usize>().is_ok_and(|exponent| exponent < SPREADSHEET_DIGITS)
    };
    is_scientific(id.as_bytes()) && !id.rsplit(['e', 'E']).next().is_some_and(is_exact)
}

/// Whether `text` could be another id of the same kind as `id`: `pay-7` is like `pay-1042`, and unlike `2026-04-28`.
pub fn is_like(text: &str, id: &str) -> bool {
    let is_punctuation = |letter: &char| !letter.is_alphanumeric();
    text.contains(char::is_numeric) == id.contains(char::is_numeric)
        && text.contains(char::is_alphabetic) == id.contains(char::is_alphabetic)
        && text.chars().filter(is_punctuation).eq(id.chars().filter(is_punctuation))
}
