//! Files of offsets: Kafka's CSV and tables, rpk's and kcl's, also as a spreadsheet saves them.
//!
//! A line is a row, or is known to be harmless, or is named in a warning or an error. None is passed over on a guess.

mod cells;
mod export;
mod json;
mod number;
mod remarks;
mod table;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

pub use export::{escaping_warning, export};

use crate::choose::shown;
use crate::client::{Group, TopicPartition, check_topic_name};
use crate::text_file::{SAVE_AS_UTF_8, is_garbled};
use crate::{Client, Code, Error, Result, Warning, spelling};

/// What tools print for a partition without a commit, if they do not print a dash.
const NO_COMMIT: i64 = -1;

#[derive(Clone, Debug)]
pub struct OffsetsFile {
    name: String,
    /// Under `None` if the file names no groups.
    rows: BTreeMap<Option<String>, BTreeMap<TopicPartition, Row>>,
    /// The groups in `rows` that have padding or quotes around them, which may or may not be part of the name.
    padded_groups: BTreeSet<String>,
    unused: BTreeMap<Unused, UnusedLines>,
}

/// Why a line that may matter moves no offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Unused {
    NoOffset,
    Comment,
    Title,
    ToolWarning,
}

#[derive(Clone, Debug)]
struct UnusedLines {
    count: usize,
    first_number: usize,
    first_text: String,
}

#[derive(Clone, Debug)]
pub struct Row {
    line: usize,
    pub place: TopicPartition,
    pub offset: i64,
}

/// A row as it is written.
struct Cells<'a> {
    group: Option<&'a str>,
    topic: &'a str,
    partition: &'a str,
    offset: &'a str,
}

impl OffsetsFile {
    pub const LIMIT_BYTES: u64 = 32 << 20;

    /// `name` is what messages call the file.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let mut file =
            Self { name: name.into(), rows: BTreeMap::new(), padded_groups: BTreeSet::new(), unused: BTreeMap::new() };
        let read = if json::is_json(text) { json::read(text, &mut file) } else { table::read(text, &mut file) };
        read.map_err(|error| error.within(name))?;
        if file.rows.is_empty() {
            return Err(Error::invalid(Code::OffsetsFile, "it holds no offsets").with_hint(SHAPES).within(name));
        }
        Ok(file)
    }

    fn add(&mut self, line: usize, cells: &Cells<'_>, has_decimal_point: bool) -> Result<()> {
        let number = |what: &str, cell: &str| {
            number::parse(cell, has_decimal_point)
                .map_err(|why| bad_line(line, format!("the {what} {} {why}", shown(cell))))
        };
        let columns = [
            ("the group", cells.group.unwrap_or_default()),
            ("the topic", cells.topic),
            ("the partition", cells.partition),
            ("the offset", cells.offset),
        ];
        if let Some((what, cell)) = columns.iter().find(|(_, cell)| is_garbled(cell)) {
            return Err(not_utf_8(line, &format!("{what} {}", shown(cell))));
        }
        if !is_topic_name(cells.topic) {
            return Err(bad_line(line, format!("{} cannot be the name of a topic", shown(cells.topic))));
        }
        let Ok(partition @ 0..) = i32::try_from(number("partition", cells.partition)?) else {
            return Err(bad_line(line, format!("no topic has a partition {}", shown(cells.partition))));
        };
        let place = TopicPartition::new(cells.topic, partition);
        let offset = if cells.offset == "-" { NO_COMMIT } else { number("offset", cells.offset)? };
        if offset == NO_COMMIT {
            self.note_unused(Unused::NoOffset, line, &place.to_string());
            return Ok(());
        }
        if offset < 0 {
            return Err(bad_line(line, format!("the offset {offset} is negative")));
        }
        let group = cells.group.map(|cell| self.group_in(cell));
        self.insert(group, Row { line, place, offset })
    }

    fn group_in(&mut self, cell: &str) -> String {
        if let Some(name) = export::unescape(cells::bare(cell)) {
            return name;
        }
        if cells::bare(cell) != cell {
            self.padded_groups.insert(cell.into());
        }
        cell.into()
    }

    fn insert(&mut self, group: Option<String>, row: Row) -> Result<()> {
        if group.as_deref() == Some("") {
            return Err(bad_line(row.line, "the group is missing"));
        }
        if self.rows.keys().next().is_some_and(|first| first.is_some() != group.is_some()) {
            return Err(bad_line(row.line, "some rows name a group and others do not"));
        }
        match self.rows.entry(group).or_default().entry(row.place.clone()) {
            Entry::Vacant(entry) => drop(entry.insert(row)),
            Entry::Occupied(entry) if entry.get().offset == row.offset => {}
            Entry::Occupied(entry) => {
                let message =
                    format!("line {}: {} has another offset on line {}", row.line, row.place, entry.get().line);
                return Err(Error::invalid(Code::OffsetsFile, message).with_hint("keep one of the two"));
            }
        }
        Ok(())
    }

    fn note_unused(&mut self, why: Unused, line: usize, text: &str) {
        let first = || UnusedLines { count: 0, first_number: line, first_text: shown(text) };
        self.unused.entry(why).or_insert_with(first).count += 1;
    }

    /// Strips padding and quotes from the groups' names, except where the cluster has a group of just that name.
    pub async fn match_groups(&mut self, client: &Client) -> Result<()> {
        if self.padded_groups.is_empty() {
            return Ok(());
        }
        let existing = client.groups().await?;
        self.strip_groups(&existing.iter().map(Group::name).collect())
    }

    fn strip_groups(&mut self, existing: &BTreeSet<&str>) -> Result<()> {
        let padded = std::mem::take(&mut self.padded_groups);
        for written in padded.into_iter().filter(|written| !existing.contains(written.as_str())) {
            let name = cells::bare(&written).to_owned();
            for row in self.rows.remove(&Some(written)).unwrap_or_default().into_values() {
                self.insert(Some(name.clone()), row).map_err(|error| error.within(&self.name))?;
            }
        }
        Ok(())
    }

    /// Names the lines that were read, and move no offset.
    pub fn warnings(&self) -> Vec<Warning> {
        let warnings = self.unused.iter().map(|(why, UnusedLines { count, first_number, first_text })| {
            let what = match why {
                Unused::NoOffset => "that have no offset, so that their partitions stay as they are",
                Unused::Comment => "that are commented out",
                Unused::Title => "that were taken for titles",
                Unused::ToolWarning => "that are warnings of the tool that wrote it",
            };
            let message =
                format!("lines of {} {what}: {count}; the first is line {first_number}, {first_text}", self.name);
            Warning::new(Code::LeftOut, message)
        });
        warnings.collect()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The groups that it names, if it names any.
    pub fn groups(&self) -> Option<BTreeSet<String>> {
        self.rows.keys().cloned().collect()
    }

    pub fn rows_of(&self, group: &str) -> impl Iterator<Item = &Row> {
        self.rows.get(&None).or(self.rows.get(&Some(group.into()))).into_iter().flat_map(BTreeMap::values)
    }

    pub fn require_rows_of(&self, group: &str) -> Result<impl Iterator<Item = &Row>> {
        if self.rows_of(group).next().is_some() {
            return Ok(self.rows_of(group));
        }
        let groups = || self.rows.keys().flatten().map(String::as_str);
        let other = spelling::nearest(group, groups()).or(groups().next()).unwrap_or_default();
        Err(Error::invalid(Code::OffsetsFile, format!("{}: it has no row for group {group}", self.name)).with_hint(
            format!(
                "its offsets are those of other groups, such as {}; to use them, take the group's name out of the file",
                shown(other)
            ),
        ))
    }

    /// A mistyped name in one row would otherwise leave its partition where it is, without a word.
    pub fn rows_left_out(&self, named: &BTreeSet<String>) -> Option<Warning> {
        let others = self.rows.iter().filter_map(|(group, rows)| Some((group.as_ref()?, rows)));
        let rows = others.filter(|(group, _)| !named.contains(*group));
        let rows: Vec<_> = rows.flat_map(|(group, rows)| rows.values().map(move |row| (row.line, group))).collect();
        let (line, group) = rows.iter().min()?;
        let message = format!(
            "rows of {} for groups that were not named: {}; the first is line {line}, for {}",
            self.name,
            rows.len(),
            shown(group)
        );
        Some(Warning::new(Code::LeftOut, message))
    }

    pub fn place_of(&self, row: &Row) -> String {
        format!("{}: line {}", self.name, row.line)
    }
}

const SHAPES: &str = "a row is topic,partition,offset or group,topic,partition,offset";

fn bad_line(line: usize, what: impl std::fmt::Display) -> Error {
    Error::invalid(Code::OffsetsFile, format!("line {line}: {what}")).with_hint(SHAPES)
}

fn is_topic_name(name: &str) -> bool {
    check_topic_name(name).is_ok()
}

/// Any column or field that speaks of a group is taken for it. Ignoring one would move the wrong group.
fn is_group_title(title: &str) -> bool {
    title.to_ascii_lowercase().contains("group")
}

fn not_utf_8(line: usize, what: &str) -> Error {
    Error::invalid(Code::OffsetsFile, format!("line {line}: {what} is not plain UTF-8 text")).with_hint(SAVE_AS_UTF_8)
}

#[cfg(test)]
mod tests;
