//! Takes the id from each row of a table, and accounts for the lines that are not rows.

use std::sync::LazyLock;

use csv::StringRecord;
use regex::Regex;

use super::Title;
use super::header::Header;
use crate::choose::list::doubts::{Doubt, is_clipped, is_like, is_null};
use crate::choose::list::lines::trim;
use crate::choose::list::sink::Sink;
use crate::choose::list::{no_id, plain, wrong};
use crate::choose::shown;
use crate::{Error, Result};

/// psql's `(3 rows)`, sqlcmd's `(3 rows affected)`, mysql's `3 rows in set (0.00 sec)` and Oracle's `3 rows selected.`
static ROW_COUNT: LazyLock<Regex> = LazyLock::new(|| {
    let in_parentheses = r"\(([0-9]+) row(?:s|\(s\))?(?: affected)?\)";
    let as_a_sentence = r"([0-9]+) rows? (?:in set(?:, [0-9]+ warnings?)?|selected\.?)(?: \([^()]*\))?";
    Regex::new(&format!("^(?:{in_parentheses}|{as_a_sentence})$")).expect("the pattern is valid")
});

pub struct Row<'a> {
    /// The number of its first line.
    pub number: u64,
    /// As it stands in the file.
    pub text: &'a str,
    pub cells: &'a StringRecord,
    /// The file stops in it, before a line end.
    pub is_unterminated: bool,
}

pub struct Rows<'a, 'sink> {
    pub header: Header,
    sink: &'a mut Sink<'sink>,
    /// The lines above the header, until the first id shows what a row looks like.
    titles: Vec<Title>,
    first_id: Option<String>,
    /// How many rows there were since the last row count.
    count: u64,
    /// Set while the latest row is labelled as a total. Further up, `Total` is more likely a name.
    total: Option<Error>,
}

impl<'a, 'sink> Rows<'a, 'sink> {
    pub(super) fn new(header: Header, titles: Vec<Title>, sink: &'a mut Sink<'sink>) -> Self {
        for title in &titles {
            sink.doubt(Doubt::NotARow, title.number, &title.text);
        }
        Self { header, sink, titles, first_id: None, count: 0, total: None }
    }

    pub fn finish(self) -> Result<()> {
        self.total.map_or(Ok(()), Err)
    }

    pub fn pass_over(&mut self, number: u64, line: &str) {
        self.sink.doubt(Doubt::NotARow, number, line);
    }

    /// Whether `line` is a count of the rows above it. It is an error if some of them are missing.
    pub fn take_row_count(&mut self, number: u64, line: &str) -> Result<bool> {
        let line = trim(line);
        let Some(found) = line.contains(" row").then(|| ROW_COUNT.captures(line)).flatten() else { return Ok(false) };
        let stated: u64 = found.extract::<1>().1[0].parse().unwrap_or(u64::MAX);
        let count = std::mem::take(&mut self.count);
        if stated > count {
            return Err(wrong(number, format!("it says {}, and the rows above it number {count}", shown(line)))
                .with_hint("export the whole table again; if rows were taken out on purpose, delete this line too"));
        }
        if stated < count {
            self.pass_over(number, line);
        }
        Ok(true)
    }

    /// A line of a CSV with one column, which is a plain list under a heading.
    pub fn take_line(&mut self, number: u64, line: &str) -> Result<()> {
        if plain::is_empty_row(line) || self.take_row_count(number, line)? {
            return Ok(());
        }
        let id = trim(line).trim_matches('"');
        if id == self.header.names[0] {
            self.pass_over(number, line);
            return Ok(());
        }
        self.count_row(id)?;
        plain::read_line(number, line, self.sink)
    }

    pub fn take(&mut self, row: &Row<'_>) -> Result<()> {
        let Some(label) = row.cells.iter().map(trim).find(|cell| !cell.is_empty()) else { return Ok(()) };
        if (row.cells.len() == 1 && self.take_row_count(row.number, row.text)?) || self.take_header(row)? {
            return Ok(());
        }
        self.check_length(row)?;
        let id = &row.cells[self.header.columns[0]];
        self.total = None;
        match trim(id) {
            _ if !is_total(label) => {}
            "" => {
                self.pass_over(row.number, row.text);
                return Ok(());
            }
            id if id == label => self.sink.doubt(Doubt::Total, row.number, id),
            _ => {
                let message = format!("{} seems to be a row of totals, whose sum is no id", shown(row.text));
                let hint = "delete it; if it is a row like the others, move it up";
                self.total = Some(wrong(row.number, message).with_hint(hint));
            }
        }
        self.count_row(trim(id))?;
        match self.header.columns[..] {
            [_, offset] => self.sink.offset(row.number, id, &row.cells[offset]),
            _ => self.take_id(row, id),
        }
    }

    fn take_id(&mut self, row: &Row<'_>, cell: &str) -> Result<()> {
        let id = trim(cell);
        // The CSV reader does not tell whether a cell was in quotes, and they change the meaning only of these.
        let quotes_matter = id.len() < cell.len() || is_null(id) || is_clipped(id);
        if !quotes_matter {
            return self.sink.exact(row.number, id);
        }
        if !id.is_empty() && is_quoted_in(row.text, cell) {
            return self.sink.exact(row.number, cell);
        }
        if is_null(id) {
            return Err(no_id(row.number, row.text));
        }
        // To the CSV reader, quotes after a space are text.
        match plain::unquoted(id) {
            Some(id) => self.sink.exact(row.number, &id),
            None => self.sink.unquoted(row.number, cell),
        }
    }

    /// The first row also shows whether the lines above the header are rows, as they are once a file has been sorted.
    fn count_row(&mut self, id: &str) -> Result<()> {
        self.count += 1;
        if self.first_id.is_some() {
            return Ok(());
        }
        self.first_id = Some(id.into());
        for title in std::mem::take(&mut self.titles) {
            let cells = self.header.layout.names(&title.text);
            if cells.len() == self.header.names.len() && is_like(&cells[self.header.columns[0]], id) {
                return Err(wrong(
                    title.number,
                    format!("{} looks like a row, and is above the header", shown(&title.text)),
                )
                .with_hint("move the header to the top; if this line is a title, delete it"));
            }
        }
        Ok(())
    }

    /// Whether `row` is a further header. Exports that were joined repeat theirs, and not always in one order.
    fn take_header(&mut self, row: &Row<'_>) -> Result<bool> {
        let Header { names, columns, .. } = &self.header;
        let cells = || row.cells.iter().map(trim);
        let position = |column: &usize| cells().position(|cell| cell == names[*column]);
        if position(&columns[0]).is_none() {
            return Ok(false);
        }
        let is_known = |cell: &str| cell.is_empty() || names.iter().any(|name| name == cell);
        let is_header = row.cells.len() == names.len() && cells().all(is_known);
        let Some(moved) = columns.iter().map(position).collect::<Option<Vec<_>>>().filter(|_| is_header) else {
            let id = cells().nth(columns[0]).unwrap_or_default();
            if self.first_id.as_ref().is_none_or(|first| is_like(id, first)) || id == names[columns[0]] {
                return Ok(false);
            }
            return Err(wrong(row.number, format!("{} seems to be the header of another table", shown(row.text)))
                .with_hint("keep each table in a file of its own; a list may have several"));
        };
        if cells().filter(|cell| !cell.is_empty()).count() == 1 {
            self.pass_over(row.number, row.text);
        } else {
            self.header.names = cells().map(Into::into).collect();
            self.header.columns = moved;
        }
        Ok(true)
    }

    /// A cell too many or too few may have moved the id, unless that comes first.
    fn check_length(&mut self, row: &Row<'_>) -> Result<()> {
        let cells = row.cells.len();
        let expected = self.header.names.len();
        if cells == expected {
            return Ok(());
        }
        let id_columns = self.header.columns.len();
        let is_id_first = self.header.columns.iter().all(|column| *column < id_columns);
        let is_certain = if cells > expected {
            row.cells.iter().skip(expected).all(|cell| trim(cell).is_empty())
        } else {
            cells > id_columns && !row.is_unterminated
        };
        if !(is_id_first && is_certain) {
            let message = format!(
                "the header has {expected} cells and this row {cells}, so its id is not certain: {}",
                shown(row.text)
            );
            return Err(wrong(row.number, message).with_hint(
                "check that the export is whole, put quotes right after the separator around cells that hold one, \
                 and delete lines that are not rows",
            ));
        }
        if cells < expected {
            self.sink.doubt(Doubt::ShortRow, row.number, &row.cells[0]);
        }
        Ok(())
    }
}

/// Whether `cell` stands in quotes in the text of its row.
pub fn is_quoted_in(row: &str, cell: &str) -> bool {
    row.contains(&format!("\"{}\"", cell.replace('"', "\"\"")))
}

fn is_total(cell: &str) -> bool {
    ["total", "grand total", "sum"].iter().any(|label| cell.trim_end_matches(':').eq_ignore_ascii_case(label))
}
