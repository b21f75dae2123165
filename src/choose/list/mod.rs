//! Reads lists of ids: plain, a column of a table, a field of JSON Lines, or the matches in a log.
//!
//! An id that is misread is an event handled twice. So a line that may stand for a record whose id cannot be read is
//! an error, and a line that is passed over gets a warning unless it is blank or a table's frame. Both name the line.

mod doubts;
mod format;
mod json_lines;
mod lines;
mod log;
mod plain;
mod sink;
mod table;
#[cfg(test)]
mod tests;

use std::io::BufRead;

pub(super) use self::doubts::{Damage, SPREADSHEET_DIGITS, is_scientific};
pub use self::format::ListFormat;
use self::lines::Lines;
pub use self::plain::list_line;
pub use self::sink::MAX_ID_BYTES;
use self::sink::Sink;
use super::shown;
use crate::text_file::SAVE_AS_UTF_8;
use crate::{Code, Error, Result, Warning};

pub(super) fn read(
    text: impl BufRead,
    name: &str,
    format: &ListFormat,
    damage: &mut Damage,
    insert: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<Vec<Warning>> {
    let mut lines = Lines::new(text);
    let mut sink = Sink::new(name, damage, insert);
    match format {
        ListFormat::Plain => plain::read(&mut lines, &mut sink),
        ListFormat::Columns(columns) => table::read(&mut lines, columns, &mut sink),
        ListFormat::Pattern(pattern) => log::read(&mut lines, pattern, &mut sink),
    }?;
    Ok(sink.warnings())
}

fn wrong(line: u64, message: impl std::fmt::Display) -> Error {
    Error::invalid(Code::IdList, format!("line {line}: {message}"))
}

fn garbled(line: u64, text: &str) -> Error {
    wrong(line, format!("{} has bytes that are not UTF-8 text", shown(text))).with_hint(SAVE_AS_UTF_8)
}

fn no_id(line: u64, text: &str) -> Error {
    wrong(line, format!("{} holds no id, so the record that it stands for cannot be told", shown(text)))
        .with_hint("fill in the id or, if such lines stand for no record of the topic, leave them out of the file")
}

fn open_quote(line: u64) -> Error {
    wrong(line, "a quote is opened and not closed, so the rows after it cannot be told apart")
        .with_hint("close the quote, or export the list again with the column of ids alone")
}
