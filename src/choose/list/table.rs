//! One column of CSV, TSV, or a table as psql and mysql print it.
//!
//! The header is the first line that names the column, and it decides the separator. Rows are split here and not by
//! the `csv` crate, which never fails: a quote that is left open would swallow the rest of the ids unnoticed.

use std::io::BufRead;
use std::ops::Range;

use super::doubts::{Doubt, Sink};
use super::lines::{Lines, MAX_LINE_BYTES, is_rule, trim};
use super::{plain, read_json_lines, wrong};
use crate::choose::shown;
use crate::{Error, Result, spelling};

const SEPARATORS: [char; 4] = [',', '\t', ';', '|'];
const MAX_TITLE_LINES: usize = 100;

/// The cells of a row, without their quotes.
#[derive(Default)]
struct Row {
    text: String,
    /// Where each is in `text`, and whether it was in quotes.
    cells: Vec<(Range<usize>, bool)>,
    /// The start of a quoted cell that goes on in the next line.
    open: Option<usize>,
}

impl Row {
    /// Starts a row or, if a quote is open, goes on with it. False if text follows a quote that spans lines.
    fn split(&mut self, mut line: &str, separator: char, has_quotes: bool) -> bool {
        let mut spans_lines = self.open.is_some();
        if spans_lines {
            self.text.push('\n');
        } else {
            self.text.clear();
            self.cells.clear();
        }
        loop {
            if let Some(inside) = line.trim_start_matches(' ').strip_prefix('"').filter(|_| has_quotes && !spans_lines)
            {
                (line, self.open) = (inside, Some(self.text.len()));
            }
            let (start, quoted) = (self.open.unwrap_or(self.text.len()), self.open.is_some());
            if quoted {
                let Some(after) = self.take_quoted(line) else { return true };
                (line, self.open) = (after, None);
            }
            let (cell, rest) = line.split_once(separator).map_or((line, None), |(cell, rest)| (cell, Some(rest)));
            let ends_at_quote = quoted && trim(cell).is_empty();
            if spans_lines && !ends_at_quote {
                return false;
            }
            if !ends_at_quote {
                // The quotes in `"Big" box` are text.
                if quoted {
                    self.text.insert(start, '"');
                    self.text.push('"');
                }
                self.text.push_str(cell);
            }
            self.cells.push((start..self.text.len(), ends_at_quote));
            let Some(rest) = rest else { return true };
            (line, spans_lines) = (rest, false);
        }
    }

    /// Takes text up to the closing quote, and returns what follows that.
    fn take_quoted<'a>(&mut self, mut line: &'a str) -> Option<&'a str> {
        while let Some((inside, after)) = line.split_once('"') {
            self.text.push_str(inside);
            let Some(after) = after.strip_prefix('"') else { return Some(after) };
            self.text.push('"');
            line = after;
        }
        self.text.push_str(line);
        None
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|(range, _)| trim(&self.text[range.clone()]))
    }
}

struct Header {
    separator: char,
    names: Vec<String>,
    column: usize,
}

/// `Payment ID`, `paymentId` and `payment_id` are one name.
fn levelled(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The line as a header with this separator, if it names the column.
fn as_header(number: u64, line: &str, separator: char, column: &str) -> Result<Option<Header>> {
    let names = names(line, separator);
    let positions = |is_it: &dyn Fn(&str) -> bool| (0..names.len()).filter(|at| is_it(&names[*at])).collect::<Vec<_>>();
    let (mut found, wanted) = (positions(&|name| name == column), levelled(column));
    if found.is_empty() && !wanted.is_empty() {
        found = positions(&|name| !name.contains(SEPARATORS) && levelled(name) == wanted);
    }
    match found[..] {
        [] => Ok(None),
        [column] => Ok(Some(Header { separator, names, column })),
        [first, second, ..] => {
            Err(wrong(number, format!("columns {} and {} are both named {}", first + 1, second + 1, shown(column)))
                .with_hint("rename the one that does not hold the ids"))
        }
    }
}

fn names(line: &str, separator: char) -> Vec<String> {
    let mut row = Row::default();
    row.split(line, separator, true);
    row.names().take(16_384).map(Into::into).collect()
}

pub fn read(lines: &mut Lines<impl BufRead>, column: &str, sink: &mut Sink<'_>) -> Result<()> {
    let mut separators = SEPARATORS.to_vec();
    let mut titles: Vec<(u64, String)> = Vec::new();
    while let Some((number, line)) = lines.next()?.filter(|_| titles.len() < MAX_TITLE_LINES) {
        let text = trim(line);
        if text == "[" || text.strip_prefix('[').is_some_and(|rest| trim(rest).starts_with('{')) {
            return Err(wrong(number, "it starts a JSON array").with_hint("turn it into JSON Lines with `jq -c '.[]'`"));
        }
        if text.starts_with('{') {
            titles.iter().for_each(|(number, title)| sink.doubt(Doubt::NotJson, *number, title));
            return read_json_lines(lines, column, sink);
        }
        if let Some(separator) = line.trim_matches('"').strip_prefix("sep=").and_then(|rest| rest.chars().next()) {
            separators = vec![separator];
        } else if !text.is_empty() && !is_rule(line) {
            let headers = separators.iter().map(|separator| as_header(number, line, *separator, column));
            let headers = headers.collect::<Result<Vec<_>>>()?;
            if let Some(header) = headers.into_iter().flatten().max_by_key(|header| header.names.len()) {
                return read_rows(lines, header, sink);
            }
            titles.push((number, line[..line.floor_char_boundary(4096)].into()));
        }
    }
    if titles.is_empty() { Ok(()) } else { Err(no_column(&titles, &separators, column)) }
}

fn no_column(titles: &[(u64, String)], separators: &[char], column: &str) -> Error {
    let splits =
        titles.iter().take(10).flat_map(|(number, line)| separators.iter().map(move |at| (number, names(line, *at))));
    let (number, names) = splits.min_by_key(|(_, names)| std::cmp::Reverse(names.len())).expect("there is a title");
    let listed = names.iter().filter(|name| !name.is_empty()).take(20).map(shown).collect::<Vec<_>>().join(", ");
    let message = format!("no column is named {}; line {number} has {listed}", shown(column));
    Error::invalid("id-list", message).with_hint(match spelling::nearest(column, names.iter().map(String::as_str)) {
        Some(name) => format!("did you mean {}?", shown(name)),
        None => "the table needs a header; --ids-pattern '^([^,]+)' takes the first column of one without".into(),
    })
}

/// Such as psql's `(3 rows)` and mysql's `3 rows in set (0.00 sec)`.
fn is_row_count(line: &str) -> bool {
    let line = trim(line).trim_start_matches('(');
    let words = line.trim_start_matches(|letter: char| letter.is_ascii_digit());
    words.len() < line.len() && words.starts_with(" row") && !words.contains(SEPARATORS)
}

fn read_rows(lines: &mut Lines<impl BufRead>, mut header: Header, sink: &mut Sink<'_>) -> Result<()> {
    let (mut row, mut row_number) = (Row::default(), 0);
    // A printed table pads its cells, and quotes nothing.
    let mut is_printed = false;
    while let Some((number, line)) = lines.next()? {
        if row.open.is_none() {
            if is_rule(line) || is_row_count(line) {
                is_printed |= row_number == 0;
                continue;
            }
            row_number = number;
        }
        if header.names.len() == 1 {
            if trim(line).trim_matches('"') != header.names[0] {
                plain::read_line(number, if is_printed { trim(line) } else { line }, sink)?;
            }
        } else if !row.split(line, header.separator, !is_printed) || row.text.len() > MAX_LINE_BYTES {
            return Err(open_quote(row_number));
        } else if row.open.is_none() {
            take_row(&row, row_number, &mut header, is_printed, sink)?;
        }
    }
    if row.open.is_some() { Err(open_quote(row_number)) } else { Ok(()) }
}

fn is_total(cell: &str) -> bool {
    ["total", "grand total", "sum"].iter().any(|label| cell.trim_end_matches(':').eq_ignore_ascii_case(label))
}

fn open_quote(number: u64) -> Error {
    wrong(number, "a quote is opened and not closed, so the rows after it cannot be told apart")
        .with_hint("export the table again as CSV, or with the column of ids alone")
}

fn take_row(row: &Row, number: u64, header: &mut Header, is_printed: bool, sink: &mut Sink<'_>) -> Result<()> {
    if row.names().all(str::is_empty) {
        return Ok(());
    }
    // Exports that were joined repeat their header, and not always in one order.
    if row.names().all(|name| name.is_empty() || header.names.iter().any(|known| known == name))
        && let Some(column) = row.names().position(|name| name == header.names[header.column])
    {
        (header.column, header.names) = (column, row.names().map(Into::into).collect());
        return Ok(());
    }
    let (cells, columns) = (row.cells.len(), header.names.len());
    // Even an empty cell too many may mean that a separator in an earlier cell has moved the id.
    let is_long = cells > columns && (header.column > 0 || row.names().skip(columns).any(|cell| !cell.is_empty()));
    if is_long || cells <= header.column.max(1) {
        return Err(wrong(
            number,
            format!("the header has {columns} cells and this row {cells}, so its id is not certain"),
        )
        .with_hint("put quotes around cells that hold the separator, and delete lines that are not rows"));
    }
    let (range, quoted) = row.cells[header.column].clone();
    let id = &row.text[range];
    if cells < columns {
        sink.doubt(Doubt::ShortRow, number, id);
    }
    if row.names().find(|cell| !cell.is_empty()).is_some_and(is_total) && !trim(id).is_empty() {
        sink.doubt(Doubt::Total, number, id);
    }
    if quoted { sink.exact(number, id) } else { sink.unquoted(number, if is_printed { trim(id) } else { id }) }
}
