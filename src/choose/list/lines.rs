//! The numbered lines of a list, without the blank ones. A line ends in LF, CRLF or CR.

use std::io::{BufRead, Read};
use std::ops::Range;

use super::signs::{is_fence, trim};
use super::wrong;
use crate::text_file::{SAVE_AS_UTF_8, unreadable};
use crate::{Code, Error, Result};

pub const MAX_LINE_BYTES: usize = 16 << 20;

pub struct Lines {
    text: Box<dyn BufRead>,
    /// What `read_line` gave last. That is one line, or all of them if they end in CR alone.
    buffer: String,
    /// Where the current line is in `buffer`, without its end.
    line: Range<usize>,
    number: u64,
    is_put_back: bool,
}

impl Lines {
    pub fn new(text: impl BufRead + 'static) -> Self {
        Self { text: Box::new(text), buffer: String::new(), line: 0..0, number: 0, is_put_back: false }
    }

    pub fn next(&mut self) -> Result<Option<(u64, &str)>> {
        let mut has_line = std::mem::take(&mut self.is_put_back);
        while !has_line {
            if !self.advance()? {
                return Ok(None);
            }
            let line = self.current();
            has_line = !trim(line).is_empty() && !is_fence(line);
        }
        Ok(Some((self.number, self.current())))
    }

    /// Makes [`Self::next`] give the same line again.
    pub fn put_back(&mut self) {
        self.is_put_back = true;
    }

    /// Whether the file stops in the current line, before a line end.
    pub fn is_unterminated(&self) -> bool {
        self.line.end == self.buffer.len()
    }

    /// Files that were joined keep their byte order marks, and DOS tools end a file with Ctrl-Z.
    fn current(&self) -> &str {
        self.buffer[self.line.clone()].trim_start_matches('\u{feff}').trim_end_matches('\x1a')
    }

    /// False at the end of the file.
    fn advance(&mut self) -> Result<bool> {
        self.number += 1;
        let mut start = self.line.end + 1;
        // Nothing is left, or only the LF of a CRLF.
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
        let is_too_long = limited.limit() == 0;
        if self.is_binary() {
            let problem = "it has NUL bytes, as a spreadsheet, an archive or UTF-16 without a byte order mark does";
            let hint = r"unpack it, export it as CSV, take the NULs out of a log with `tr -d '\0'`";
            let error = Error::invalid(Code::File, format!("line {}: {problem}", self.number));
            return Err(error.with_hint(format!("{hint}, or {SAVE_AS_UTF_8}")));
        }
        if is_too_long {
            return Err(wrong(self.number, "it is over the limit of 16 MiB for a line")
                .with_hint(r"if the file's lines end in CR alone, convert it with `tr '\r' '\n'`"));
        }
        outcome.map(drop).map_err(unreadable)
    }

    /// A pattern could find false ids in a binary file. Archives and spreadsheets have a NUL in their first bytes, and
    /// UTF-16 has one beside each ASCII letter. One run of NULs may be in text: a log rotated in place starts with one.
    fn is_binary(&self) -> bool {
        let Some(first_nul) = memchr::memchr(0, self.buffer.as_bytes()) else { return false };
        let has_second_run = self.buffer[first_nul..].trim_start_matches('\0').contains('\0');
        has_second_run || (self.number == 1 && first_nul > 0)
    }
}
