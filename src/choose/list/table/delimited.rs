//! The rows of CSV and TSV.
//!
//! The `csv` crate splits them. It accepts a quote that is left open, which swallows the rows after it, so each row
//! that spans lines is checked against its own text.

use std::io::{self, BufRead, Read};

use csv::StringRecord;

use super::rows::{Row, Rows, is_quoted_in};
use crate::choose::list::doubts::is_like;
use crate::choose::list::lines::{Lines, MAX_LINE_BYTES, trim};
use crate::choose::list::open_quote;
use crate::{Error, Result};

pub fn reader<R: Read>(text: R, separator: char) -> csv::Reader<R> {
    csv::ReaderBuilder::new().delimiter(separator as u8).has_headers(false).flexible(true).from_reader(text)
}

pub fn read(lines: &mut Lines<impl BufRead>, separator: char, rows: &mut Rows<'_, '_>) -> Result<()> {
    let mut reader = reader(Feed { lines, row: String::new(), sent: 0, number: 0, error: None }, separator);
    let mut cells = StringRecord::new();
    loop {
        let has_row = reader.read_record(&mut cells);
        let feed = reader.get_mut();
        if let Some(error) = feed.error.take() {
            return Err(error);
        }
        if !has_row.expect("the feed gives UTF-8, and keeps its errors") {
            return Ok(());
        }
        if cells.as_slice().contains('\n') && has_open_quote(&feed.row, &cells, separator, rows.header.columns[0]) {
            return Err(open_quote(feed.number));
        }
        let text = feed.row.trim_end_matches('\n');
        rows.take(&Row { number: feed.number, text, cells: &cells, is_unterminated: feed.lines.is_unterminated() })?;
        feed.row.clear();
        feed.sent = 0;
    }
}

/// Whether a row that spans lines is several rows that a stray quote has joined.
fn has_open_quote(text: &str, cells: &StringRecord, separator: char, id_column: usize) -> bool {
    let is_closed = |cell: &str| is_quoted_in(text, cell);
    let id = trim(cells.get(id_column).unwrap_or_default());
    if id.contains('\n') || !cells.iter().filter(|cell| cell.contains('\n')).take(100).all(is_closed) {
        return true;
    }
    // A second stray quote closes the first, and the result is valid CSV with a cell that holds whole rows.
    let is_whole_row = |line: &&str| {
        let its_id = line.split(separator).nth(id_column).unwrap_or_default();
        line.split(separator).count() == cells.len() && is_like(trim(its_id).trim_matches('"'), id)
    };
    text.lines().filter(is_whole_row).count() > 1
}

/// Gives the CSV reader a line at a time. So the reader never runs ahead, and the text of its row is known.
struct Feed<'a, R> {
    lines: &'a mut Lines<R>,
    /// The lines of the row that is being read, each with an LF.
    row: String,
    /// How many bytes of `row` the reader has.
    sent: usize,
    /// The number of the row's first line.
    number: u64,
    error: Option<Error>,
}

impl<R: BufRead> Feed<'_, R> {
    fn add_line(&mut self) -> Result<()> {
        while let Some((number, line)) = self.lines.next()? {
            if self.row.is_empty() {
                if trim(line).is_empty() {
                    continue;
                }
                self.number = number;
            } else if self.row.len() + line.len() > MAX_LINE_BYTES {
                return Err(open_quote(self.number));
            }
            self.row.push_str(line);
            self.row.push('\n');
            break;
        }
        Ok(())
    }
}

impl<R: BufRead> Read for Feed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.sent == self.row.len() && self.error.is_none() {
            self.error = self.add_line().err();
        }
        let count = (&self.row.as_bytes()[self.sent..]).read(buffer)?;
        self.sent += count;
        Ok(count)
    }
}
