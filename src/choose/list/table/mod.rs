//! A column of CSV or TSV, or of a table as a database's shell prints it.
//!
//! The header is the first line that names the column, and it decides the separator. A line of dashes under it marks
//! a printed table.

mod delimited;
mod header;
mod printed;
mod rows;

use std::io::BufRead;

use self::header::{Header, Layout, SEPARATORS};
use self::rows::Rows;
use super::lines::{Lines, is_rule, trim};
use super::sink::Sink;
use super::{json_lines, plain, wrong};
use crate::Result;

const MAX_TITLE_LINES: usize = 100;
const MAX_TITLE_BYTES: usize = 64 << 10;

/// A line above the header.
struct Title {
    number: u64,
    text: String,
}

/// `columns` names the id's column, or the partition's and the offset's.
pub fn read(lines: &mut Lines<impl BufRead>, columns: &[String], sink: &mut Sink<'_>) -> Result<()> {
    let mut layouts = Vec::from(SEPARATORS.map(Layout::Separated));
    let mut titles: Vec<Title> = Vec::new();
    while let Some((number, line)) = lines.next()?.filter(|_| titles.len() < MAX_TITLE_LINES) {
        let text = trim(line);
        if text == "[" || text.strip_prefix('[').is_some_and(|rest| trim(rest).starts_with('{')) {
            return Err(wrong(number, "it starts a JSON array").with_hint("turn it into JSON Lines with `jq -c '.[]'`"));
        }
        if text.starts_with('{') {
            if let Some(title) = titles.first() {
                return Err(json_lines::not_json(title.number, &title.text));
            }
            lines.put_back();
            return json_lines::read(lines, columns, sink);
        }
        if let Some(separator) = declared_separator(line) {
            layouts = vec![Layout::Separated(separator)];
        } else if is_rule(line) {
            let Some((layout, above)) = Layout::of_rule(line).zip(titles.last()) else { continue };
            if let Some(header) = Header::parse(above.number, &above.text, &layout, columns)? {
                titles.pop();
                lines.put_back();
                return read_rows(lines, Rows::new(header, titles, sink));
            }
            layouts.push(layout);
        } else if !plain::is_empty_row(text) {
            let separated = layouts.iter().filter(|layout| matches!(layout, Layout::Separated(_)));
            let headers = separated.map(|layout| Header::parse(number, line, layout, columns));
            let headers = headers.collect::<Result<Vec<_>>>()?;
            if let Some(header) = headers.into_iter().flatten().max_by_key(|header| header.names.len()) {
                return read_rows(lines, Rows::new(header, titles, sink));
            }
            titles.push(Title { number, text: line[..line.floor_char_boundary(MAX_TITLE_BYTES)].into() });
        }
    }
    if titles.is_empty() { Ok(()) } else { Err(header::not_found(&titles, &layouts, columns)) }
}

/// From a line such as `sep=;`, which Excel reads.
fn declared_separator(line: &str) -> Option<char> {
    line.trim_matches('"').strip_prefix("sep=")?.chars().next().filter(char::is_ascii)
}

fn read_rows(lines: &mut Lines<impl BufRead>, mut rows: Rows<'_, '_>) -> Result<()> {
    let rule = loop {
        match lines.next()? {
            None => return rows.finish(),
            Some((_, line)) if trim(line).is_empty() => {}
            Some((_, line)) => break is_rule(line).then(|| line.to_owned()),
        }
    };
    if rule.is_none() {
        lines.put_back();
    }
    match (rule, &rows.header.layout) {
        (None, &Layout::Separated(separator)) if rows.header.names.len() > 1 => {
            delimited::read(lines, separator, &mut rows)?;
        }
        (None, _) => {
            while let Some((number, line)) = lines.next()? {
                rows.take_line(number, line)?;
            }
        }
        (Some(rule), _) => printed::read(lines, rule, &mut rows)?,
    }
    rows.finish()
}
