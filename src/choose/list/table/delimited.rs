//! The rows of CSV and TSV.
//!
//! The `csv` crate splits them. It accepts a quote that is left open, which swallows the rows after it, so each row
//! that spans lines is checked against its own text.

use std::io::{self, Read};

use csv::StringRecord;

use super::header::Layout;
use super::rows::{RowReader, TableRow};
use crate::choose::list::lines::{Lines, MAX_LINE_BYTES};
use crate::choose::list::signs::{is_like, trim};
use crate::choose::list::{open_quote, plain};
use crate::{Error, Result};

/// Each check searches the whole row, so a row with very many cells that span lines would take too long.
const MAX_CHECKED_CELLS: usize = 100;

pub fn csv_reader<R: Read>(text: R, separator: char) -> csv::Reader<R> {
    csv::ReaderBuilder::new().delimiter(separator as u8).has_headers(false).flexible(true).from_reader(text)
}

pub fn read(lines: &mut Lines, rows: &mut RowReader<'_, '_>) -> Result<()> {
    let separator = match rows.header.layout {
        Layout::Separated(separator) if rows.header.names.len() > 1 => separator,
        _ => return rows.read_single_column(lines),
    };
    let mut reader = csv_reader(LineFeed { lines, row: String::new(), sent: 0, number: 0, error: None }, separator);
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
        rows.take(&TableRow {
            number: feed.number,
            text,
            cells: &cells,
            is_unterminated: feed.lines.is_unterminated(),
        })?;
        feed.row.clear();
        feed.sent = 0;
    }
}

/// Whether a row that spans lines is several rows that a stray quote has joined.
fn has_open_quote(text: &str, cells: &StringRecord, separator: char, id_column: usize) -> bool {
    let is_closed = |cell: &str| text.contains(&plain::quoted(cell));
    let id = trim(cells.get(id_column).unwrap_or_default());
    if id.contains('\n') || !cells.iter().filter(|cell| cell.contains('\n')).take(MAX_CHECKED_CELLS).all(is_closed) {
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
struct LineFeed<'a> {
    lines: &'a mut Lines,
    /// The lines of the row that is being read, each with an LF.
    row: String,
    /// How many bytes of `row` the reader has.
    sent: usize,
    /// The number of the row's first line.
    number: u64,
    /// Why the feed has ended early. The reader could pass on only an I/O error.
    error: Option<Error>,
}

impl LineFeed<'_> {
    fn add_line(&mut self) -> Result<()> {
        let Some((number, line)) = self.lines.next()? else { return Ok(()) };
        if self.row.is_empty() {
            self.number = number;
        } else if self.row.len() + line.len() > MAX_LINE_BYTES {
            return Err(open_quote(self.number));
        }
        self.row.extend([line, "\n"]);
        Ok(())
    }
}

impl Read for LineFeed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.sent == self.row.len() && self.error.is_none() {
            self.error = self.add_line().err();
        }
        let count = (&self.row.as_bytes()[self.sent..]).read(buffer)?;
        self.sent += count;
        Ok(count)
    }
}
