//! Numbered lines, which end in LF, CRLF or CR.

use std::io::BufRead;

use super::wrong;
use crate::Result;
use crate::text_file::unreadable;

pub const MAX_LINE_BYTES: usize = 16 << 20;

pub struct Lines<R> {
    text: R,
    line: Vec<u8>,
    number: u64,
    after_cr: bool,
    put_back: bool,
}

impl<R: BufRead> Lines<R> {
    pub fn new(text: R) -> Self {
        Self { text, line: Vec::new(), number: 0, after_cr: false, put_back: false }
    }

    pub fn next(&mut self) -> Result<Option<(u64, &str)>> {
        if !std::mem::take(&mut self.put_back) && !self.advance()? {
            return Ok(None);
        }
        let line = str::from_utf8(&self.line).expect("the reader gives UTF-8");
        // Files that were joined keep their byte order marks, and DOS tools end a file with Ctrl-Z.
        let line = line.trim_start_matches('\u{feff}').trim_end_matches('\x1a');
        Ok(Some((self.number, if is_fence(line) { "" } else { line })))
    }

    /// Makes [`Self::next`] give the same line again.
    pub fn put_back(&mut self) {
        self.put_back = true;
    }

    fn advance(&mut self) -> Result<bool> {
        self.line.clear();
        self.number += 1;
        loop {
            let block = self.text.fill_buf().map_err(unreadable)?;
            if block.is_empty() {
                return Ok(!self.line.is_empty());
            }
            if std::mem::take(&mut self.after_cr) && block[0] == b'\n' {
                self.text.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', block);
            let length = end.unwrap_or(block.len());
            if self.line.len() + length > MAX_LINE_BYTES {
                return Err(wrong(self.number, "it is over the limit of 16 MiB for a line"));
            }
            self.line.extend_from_slice(&block[..length]);
            self.after_cr = block.get(length) == Some(&b'\r');
            self.text.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                return Ok(true);
            }
        }
    }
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
