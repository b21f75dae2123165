//! Files of offsets: Kafka's CSV and tables, rpk's and kcl's, also as a spreadsheet saves them.
//!
//! A line is a row, or is known to be harmless, or is named in a warning or an error. None is passed over on a guess.

mod cell;
mod export;
mod json;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub use export::Export;

use super::TopicPartition;
use crate::choose::shown;
use crate::client::check_topic_name;
use crate::text_file::{self, SAVE_AS_UTF_8, is_garbled};
use crate::{Code, Error, Result, Warning, spelling};

const MAX_FILE_BYTES: u64 = 32 << 20;
/// What tools print for a partition without a commit, if they do not print a dash.
const NO_COMMIT: i64 = -1;

/// Offsets for [`ResetTo::File`](crate::ResetTo::File): the CSV and the tables of Kafka's tools and of rpk, also after
/// a trip through a spreadsheet, or kcl's JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OffsetsFile {
    name: String,
    /// By group, or all under `None` if the file names no groups.
    rows: BTreeMap<Option<String>, BTreeMap<TopicPartition, OffsetRow>>,
    /// The groups in `rows` that have padding or quotes around them, which may or may not be part of the name.
    padded_groups: BTreeSet<String>,
    unused: BTreeMap<WhyUnused, UnusedLines>,
}

/// What an [`OffsetsFile`] says of one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OffsetRow {
    /// The offset to commit.
    pub offset: i64,
    /// Its line in the file, counted from 1.
    pub line: usize,
}

/// Why a line that may matter moves no offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum WhyUnused {
    NoOffset,
    Comment,
    Title,
    ToolWarning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct UnusedLines {
    count: usize,
    /// The number and the text of the first.
    first: String,
}

/// A row as it is written.
struct RowText<'a> {
    group: Option<&'a str>,
    topic: &'a str,
    partition: &'a str,
    offset: &'a str,
}

impl OffsetsFile {
    /// Reads a file of up to 32 MiB, or standard input for `-`. It blocks.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::parse(&text_file::name(path.as_ref()), &text_file::read(path.as_ref(), MAX_FILE_BYTES)?)
    }

    /// Takes the text of a file, which messages call `name`. A bad line is an error with the code `offsets-file`.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let mut file =
            Self { name: name.into(), rows: BTreeMap::new(), padded_groups: BTreeSet::new(), unused: BTreeMap::new() };
        if json::is_json(text) {
            json::read(text, &mut file).map_err(|error| file.explain(error, json::SHAPE))?;
        } else {
            table::read(text, &mut file).map_err(|error| file.explain(error, table::SHAPE))?;
        }
        if file.rows.is_empty() {
            return Err(file.explain(Error::invalid(Code::OffsetsFile, "it holds no offsets"), table::SHAPE));
        }
        Ok(file)
    }

    /// What messages call the file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The groups that it names, in order. A file that names none holds offsets for any group.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.rows.keys().flatten().map(String::as_str)
    }

    /// The offsets for `group`. It fails if the file names only other groups.
    pub fn offsets_of(&self, group: &str) -> Result<&BTreeMap<TopicPartition, OffsetRow>> {
        if !self.rows_for(group).is_empty() {
            return Ok(self.rows_for(group));
        }
        let other = shown(spelling::nearest(group, self.groups()).or(self.groups().next()).unwrap_or_default());
        let hint = format!(
            "its offsets are those of other groups, such as {other}; to use them, take the group's name out of the file"
        );
        Err(self.explain(Error::invalid(Code::OffsetsFile, format!("it has no row for group {group}")), &hint))
    }

    /// Names the lines that were read and move no offset, such as a row that is commented out.
    pub fn warnings(&self) -> Vec<Warning> {
        let warnings = self.unused.iter().map(|(why, UnusedLines { count, first })| {
            let what = match why {
                WhyUnused::NoOffset => "that have no offset, so that their partitions stay as they are",
                WhyUnused::Comment => "that are commented out",
                WhyUnused::Title => "that were taken for titles",
                WhyUnused::ToolWarning => "that are warnings of the tool that wrote it",
            };
            Warning::new(Code::LeftOut, format!("lines of {} {what}: {count}; the first is {first}", self.name))
        });
        warnings.collect()
    }

    /// Strips padding and quotes from the groups' names, except from a name that is among `existing` as it stands.
    ///
    /// A [`Reset`](crate::Reset) does this by itself, with the groups of its cluster.
    pub fn match_groups<'a>(&mut self, existing: impl IntoIterator<Item = &'a str>) -> Result<()> {
        for name in existing {
            self.padded_groups.remove(name);
        }
        for padded in std::mem::take(&mut self.padded_groups) {
            let group = Some(cell::bare(&padded).to_owned());
            for (partition, row) in self.rows.remove(&Some(padded)).unwrap_or_default() {
                self.insert(group.clone(), partition, row).map_err(|error| self.explain(error, table::SHAPE))?;
            }
        }
        Ok(())
    }

    pub(super) fn has_padded_groups(&self) -> bool {
        !self.padded_groups.is_empty()
    }

    /// Empty if the file names only other groups.
    pub(super) fn rows_for(&self, group: &str) -> &BTreeMap<TopicPartition, OffsetRow> {
        self.rows.get(&None).or(self.rows.get(&Some(group.into()))).unwrap_or(const { &BTreeMap::new() })
    }

    /// A mistyped name in one row would otherwise leave its partition where it is, without a word.
    pub(super) fn rows_of_other_groups(&self, named: &BTreeSet<String>) -> Option<Warning> {
        let mut lines = Vec::new();
        for group in self.groups().filter(|group| !named.contains(*group)) {
            lines.extend(self.rows_for(group).values().map(|row| (row.line, group)));
        }
        let first = lines.iter().min().map(|(line, group)| format!("line {line}, for {}", shown(group)))?;
        let count = lines.len();
        let message = format!("rows of {} for groups that were not named: {count}; the first is {first}", self.name);
        Some(Warning::new(Code::LeftOut, message))
    }

    /// Puts the file's name on an error, and `hint` unless it has a better one.
    fn explain(&self, error: Error, hint: &str) -> Error {
        let error = error.within(&self.name);
        if error.hint().is_some() { error } else { error.with_hint(hint) }
    }

    /// `has_decimal_point` says that a comma in a number cannot be a decimal mark.
    fn add(&mut self, line: usize, row: &RowText<'_>, has_decimal_point: bool) -> Result<()> {
        let group = row.group.unwrap_or_default();
        for (what, text) in
            [("group", group), ("topic", row.topic), ("partition", row.partition), ("offset", row.offset)]
        {
            if is_garbled(text) {
                return Err(not_utf_8(line, &format!("the {what} {}", shown(text))));
            }
        }
        if check_topic_name(row.topic).is_err() {
            return Err(bad_line(line, format!("{} cannot be the name of a topic", shown(row.topic))));
        }
        let number = |what: &str, text: &str| {
            let number = cell::whole_number(text, has_decimal_point);
            number.map_err(|why| bad_line(line, format!("the {what} {} {why}", shown(text))))
        };
        let Ok(partition @ 0..) = i32::try_from(number("partition", row.partition)?) else {
            return Err(bad_line(line, format!("no topic has a partition {}", shown(row.partition))));
        };
        let partition = TopicPartition::new(row.topic, partition);
        let offset = if row.offset == "-" { NO_COMMIT } else { number("offset", row.offset)? };
        match offset {
            NO_COMMIT => self.note_unused(WhyUnused::NoOffset, line, &partition.to_string()),
            ..0 => return Err(bad_line(line, format!("the offset {offset} is negative"))),
            0.. => {
                let group = row.group.map(|text| self.group_name(text));
                self.insert(group, partition, OffsetRow { offset, line })?;
            }
        }
        Ok(())
    }

    fn group_name(&mut self, text: &str) -> String {
        if let Some(name) = export::unescape(cell::bare(text)) {
            return name;
        }
        if cell::bare(text) != text {
            self.padded_groups.insert(text.into());
        }
        text.into()
    }

    fn insert(&mut self, group: Option<String>, partition: TopicPartition, row: OffsetRow) -> Result<()> {
        if group.as_deref() == Some("") {
            return Err(bad_line(row.line, "the group is missing"));
        }
        if self.rows.keys().next().is_some_and(|first| first.is_some() != group.is_some()) {
            return Err(bad_line(row.line, "some rows name a group and others do not"));
        }
        let first = self.rows.entry(group).or_default().entry(partition.clone()).or_insert(row);
        if first.offset != row.offset {
            let error = bad_line(row.line, format!("{partition} has another offset on line {}", first.line));
            return Err(error.with_hint("keep one of the two").in_partition(&partition.topic, partition.partition));
        }
        Ok(())
    }

    fn note_unused(&mut self, why: WhyUnused, line: usize, text: &str) {
        let none_yet = || UnusedLines { count: 0, first: format!("line {line}, {}", shown(text)) };
        self.unused.entry(why).or_insert_with(none_yet).count += 1;
    }
}

fn bad_line(line: usize, what: impl std::fmt::Display) -> Error {
    Error::invalid(Code::OffsetsFile, format!("line {line}: {what}"))
}

fn not_utf_8(line: usize, what: &str) -> Error {
    bad_line(line, format!("{what} is not plain UTF-8 text")).with_hint(SAVE_AS_UTF_8)
}
