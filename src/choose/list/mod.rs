//! Reads lists of ids: plain, a column of a table, a field of JSON Lines, or the matches in a log.
//!
//! An id that is misread is an event handled twice, so a line is never passed over in silence unless it is blank, a
//! title or a table's decoration. What cannot be read is an error, and what is only odd is a warning; both name the line.

mod doubts;
mod lines;
mod plain;
mod table;
#[cfg(test)]
mod tests;

use std::io::BufRead;

use regex::Regex;

pub(super) use self::doubts::{Damage, SPREADSHEET_DIGITS, is_scientific};
use self::doubts::{Doubt, Sink};
use self::lines::Lines;
pub use self::plain::list_line;
use super::json::{self, Fault};
use super::shown;
use crate::{Error, Result, Warning};

#[derive(Clone, Debug)]
pub enum ListFormat {
    /// An id on each line.
    Plain,
    /// This column of a table, or this field of JSON Lines.
    Column(String),
    /// The first capture group of each match.
    Pattern(Regex),
}

impl ListFormat {
    pub fn pattern(text: &str) -> Result<Self> {
        let pattern = Regex::new(text).map_err(|error| {
            // The lines before the last draw the pattern.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::invalid("ids-pattern", format!("the pattern {} is not a regular expression: {cause}", shown(text)))
        })?;
        if pattern.captures_len() == 1 {
            return Err(Error::invalid("ids-pattern", format!("the pattern {} has no capture group", shown(text)))
                .with_hint(r"put parentheses around the id, as in 'processed id=(\S+)'"));
        }
        Ok(Self::Pattern(pattern))
    }
}

pub(super) fn read(
    text: impl BufRead,
    name: &str,
    format: &ListFormat,
    damage: &mut Damage,
    insert: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<Vec<Warning>> {
    let (mut lines, mut sink) = (Lines::new(text), Sink::new(name, damage, insert));
    match format {
        ListFormat::Plain => plain::read(&mut lines, &mut sink),
        ListFormat::Column(column) => table::read(&mut lines, column, &mut sink),
        ListFormat::Pattern(pattern) => read_log(&mut lines, pattern, &mut sink),
    }?;
    Ok(sink.warnings(false))
}

fn wrong(line: u64, message: impl std::fmt::Display) -> Error {
    Error::invalid("id-list", format!("line {line}: {message}"))
}

fn read_log(lines: &mut Lines<impl BufRead>, pattern: &Regex, sink: &mut Sink<'_>) -> Result<()> {
    let mut groups = pattern.capture_locations();
    while let Some((number, line)) = lines.next()? {
        let mut line = if line.contains('\x1b') { console::strip_ansi_codes(line) } else { line.into() };
        // A log that was copied from a web page has no-break spaces where the pattern has plain ones.
        if !line.is_ascii() && !pattern.is_match(&line) {
            line = line.replace(['\u{a0}', '\u{202f}'], " ").into();
        }
        let mut at = 0;
        while let Some(whole) = pattern.captures_read_at(&mut groups, &line, at) {
            // Of alternatives, each with a group of its own, only one takes part.
            if let Some((start, end)) = (1..groups.len()).find_map(|group| groups.get(group)) {
                let id = &line[start..end];
                if id.ends_with(char::is_alphanumeric) && line[end..].starts_with(char::is_alphanumeric) {
                    sink.doubt(Doubt::CutShort, number, id);
                } else if id.ends_with([',', ';', '.', ':', '"', '\'', ')', ']']) {
                    sink.doubt(Doubt::Punctuated, number, id);
                }
                sink.unquoted(number, id)?;
            }
            if whole.end() == line.len() {
                break;
            }
            at = line.ceil_char_boundary(whole.end().max(whole.start() + 1));
        }
    }
    Ok(())
}

/// Reads from the current line on.
fn read_json_lines(lines: &mut Lines<impl BufRead>, path: &str, sink: &mut Sink<'_>) -> Result<()> {
    let (mut scratch, mut first_line, mut has_field) = (Vec::new(), None, false);
    lines.put_back();
    while let Some((number, line)) = lines.next()? {
        let line = lines::trim(line);
        if line.is_empty() {
            continue;
        }
        first_line.get_or_insert_with(|| (number, shown(line)));
        let found = json::find(line.as_bytes(), path.as_bytes()).map_err(|fault| match fault {
            Fault::TooDeep => wrong(number, "its JSON is nested more than 128 levels deep"),
            Fault::Malformed if line.contains("NaN") || line.contains("Infinity") => {
                wrong(number, format!("{} is not JSON, which has no NaN and no Infinity", shown(line)))
                    .with_hint("`jq -c .` rewrites them")
            }
            Fault::Malformed => wrong(number, format!("{} is not one whole JSON value", shown(line))).with_hint(
                "JSON Lines has an object on each line, as `jq -c` writes; for a mixed log use --ids-pattern",
            ),
        })?;
        has_field |= found.is_some();
        match json::id(found, &mut scratch) {
            Ok(id) => sink.exact(number, &String::from_utf8_lossy(id))?,
            Err("missing" | "null" | "empty") => sink.doubt(Doubt::NoId, number, line),
            Err(is) => return Err(wrong(number, format!("the field {} is {is}, not an id", shown(path)))),
        }
    }
    match first_line {
        Some((number, line)) if !has_field => {
            Err(wrong(number, format!("neither this line nor a later one has the field {}: {line}", shown(path)))
                .with_hint("give --ids-column the field's dotted path, in its exact letter case"))
        }
        _ => Ok(()),
    }
}
