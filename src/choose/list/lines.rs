//! Numbered lines, which end in LF, CRLF or CR.

use std::io::{BufRead, Read};
use std::ops::Range;

use super::wrong;
use crate::text_file::{SAVE_AS_UTF_8, unreadable};
use crate::{Code, Error, Result};

pub const MAX_LINE_BYTES: usize = 16 << 20;

pub struct Lines<R> {
    text: R,
    /// The text up to an LF. It is one line, unless lines end in CR alone.
    buffer: String,
    /// Where the current line is in `buffer`, without its end.
    line: Range<usize>,
    number: u64,
    put_back: bool,
}

impl<R: BufRead> Lines<R> {
    pub fn new(text: R) -> Self {
        Self { text, buffer: String::new(), line: 0..0, number: 0, put_back: false }
    }

    pub fn next(&mut self) -> Result<Option<(u64, &str)>> {
        if !std::mem::take(&mut self.put_back) && !self.advance()? {
            return Ok(None);
        }
        // Files that were joined keep their byte order marks, and DOS tools end a file with Ctrl-Z.
        let line = self.buffer[self.line.clone()].trim_start_matches('\u{feff}').trim_end_matches('\x1a');
        Ok(Some((self.number, if is_fence(line) { "" } else { line })))
    }

    /// Makes [`Self::next`] give the same line again.
    pub fn put_back(&mut self) {
        self.put_back = true;
    }

    /// Whether the file stops in the current line, before a line end.
    pub fn is_unterminated(&self) -> bool {
        self.line.end == self.buffer.len()
    }

    fn advance(&mut self) -> Result<bool> {
        self.number += 1;
        let mut start = self.line.end + 1;
        if matches!(self.buffer.get(start..), None | Some("" | "\n")) {
            self.fill_buffer()?;
            start = 0;
        }
        let rest = &self.buffer.as_bytes()[start..];
        self.line = start..start + memchr::memchr2(b'\r', b'\n', rest).unwrap_or(rest.len());
        Ok(!rest.is_empty())
    }

    fn fill_buffer(&mut self) -> Result<()> {
        self.buffer.clear();
        let mut limited = self.text.by_ref().take(MAX_LINE_BYTES as u64 + 1);
        let outcome = limited.read_line(&mut self.buffer);
        if is_binary(&self.buffer, self.number == 1) {
            let message = format!(
                "line {}: it has NUL bytes, as a spreadsheet, an archive or UTF-16 without a byte order mark does",
                self.number
            );
            let hint = format!(
                r"unpack it, export it as CSV, take the NULs out of a log with `tr -d '\0'`, or {SAVE_AS_UTF_8}"
            );
            return Err(Error::invalid(Code::File, message).with_hint(hint));
        }
        if limited.limit() == 0 {
            return Err(wrong(self.number, "it is over the limit of 16 MiB for a line")
                .with_hint(r"if the file's lines end in CR alone, convert it with `tr '\r' '\n'`"));
        }
        outcome.map(drop).map_err(unreadable)
    }
}

/// Archives and spreadsheets have a NUL in their first bytes, and UTF-16 has one beside each ASCII letter. A pattern
/// could find false ids in them. One run of NULs may be in text: a log that was rotated in place starts with one.
fn is_binary(line: &str, is_first: bool) -> bool {
    let Some(start) = memchr::memchr(0, line.as_bytes()) else { return false };
    (is_first && start > 0) || line[start..].trim_start_matches('\0').contains('\0')
}

/// Without white space at its ends, nor the invisible characters that come with text copied from a page.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|letter: char| letter.is_whitespace() || is_invisible(letter))
}

pub fn is_invisible(letter: char) -> bool {
    matches!(letter, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// What stands around text that was copied from a chat or a ticket.
pub fn is_fence(line: &str) -> bool {
    line.strip_prefix("```").is_some_and(|language| language.bytes().all(|byte| byte.is_ascii_lowercase()))
}

/// A line that psql, mysql, sqlcmd or Markdown draws across a table.
pub fn is_rule(line: &str) -> bool {
    line.bytes().all(|byte| b"-+|:,; \t".contains(&byte)) && line.contains("--")
}
