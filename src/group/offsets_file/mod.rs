//! Files of offsets: Kafka's CSV in both shapes, rpk's and kcl's, also as a spreadsheet saves them.
//!
//! A line is a row, or is known to be harmless, or is an error with its number. None is passed over on a guess.

mod json;
mod number;
mod table;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::ResetPlan;
use crate::choose::shown;
use crate::client::{TopicPartition, check_topic_name};
use crate::{Error, Result, Warning, spelling};

const CODE: &str = "offsets-file";

#[derive(Clone, Debug)]
pub struct OffsetsFile {
    name: String,
    /// Under `None` if the file names no groups.
    rows: BTreeMap<Option<String>, BTreeMap<TopicPartition, Row>>,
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
        let mut file = Self { name: name.into(), rows: BTreeMap::new() };
        let read = if json::is_json(text) { json::read(text, &mut file) } else { table::read(text, &mut file) };
        read.map_err(|error| error.within(name))?;
        if file.rows.is_empty() {
            return Err(Error::invalid(CODE, "it holds no offsets").with_hint(SHAPES).within(name));
        }
        Ok(file)
    }

    fn add(&mut self, line: usize, cells: &Cells<'_>, has_decimal_point: bool) -> Result<()> {
        let number = |what: &str, cell: &str| {
            number::parse(cell, has_decimal_point)
                .map_err(|why| bad_line(line, format!("the {what} {} {why}", shown(cell))))
        };
        if !is_topic_name(cells.topic) {
            return Err(bad_line(line, format!("{} cannot be the name of a topic", shown(cells.topic))));
        }
        let Ok(partition @ 0..) = i32::try_from(number("partition", cells.partition)?) else {
            return Err(bad_line(line, format!("no topic has a partition {}", shown(cells.partition))));
        };
        let offset = number("offset", cells.offset)?;
        if cells.group == Some("") {
            return Err(bad_line(line, "the group is missing"));
        }
        if self.rows.keys().next().is_some_and(|group| group.is_some() != cells.group.is_some()) {
            return Err(bad_line(line, "some rows name a group and others do not"));
        }
        let place = TopicPartition::new(cells.topic, partition);
        match self.rows.entry(cells.group.map(String::from)).or_default().entry(place.clone()) {
            Entry::Vacant(entry) => drop(entry.insert(Row { line, place, offset })),
            Entry::Occupied(entry) if entry.get().offset == offset => {}
            Entry::Occupied(entry) => {
                let message = format!("line {line}: {place} has another offset on line {}", entry.get().line);
                return Err(Error::invalid(CODE, message).with_hint("keep one of the two"));
            }
        }
        Ok(())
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
        Err(Error::invalid(CODE, format!("{}: it has no row for group {group}", self.name))
            .with_hint(format!("its first column is read as groups, such as {}", shown(other))))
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
        Some(Warning::new("left-out", message))
    }

    pub fn place_of(&self, row: &Row) -> String {
        format!("{}: line {}", self.name, row.line)
    }
}

const SHAPES: &str = "a row is topic,partition,offset or group,topic,partition,offset";

fn bad_line(line: usize, what: impl std::fmt::Display) -> Error {
    Error::invalid(CODE, format!("line {line}: {what}")).with_hint(SHAPES)
}

fn is_topic_name(name: &str) -> bool {
    check_topic_name(name).is_ok()
}

/// The new offsets as Kafka's tool writes and reads them: it expects the group unless exactly one was named.
pub fn export(plan: &ResetPlan, with_groups: bool) -> Result<Vec<u8>> {
    // Kafka's tool would take an escaping mark for part of the name, so such a name cannot be made safe.
    let is_unsafe = |name: &&str| {
        name.contains(char::is_control) || (name.starts_with(['=', '+', '-', '@']) && !is_topic_name(name))
    };
    if let Some(name) = plan.group_names().into_iter().find(is_unsafe).filter(|_| with_groups) {
        let message = format!("a spreadsheet or a terminal would act on the name of group {}", shown(name));
        return Err(
            Error::refused("group-name", message).with_hint("export that group alone, which leaves its name out")
        );
    }
    let mut writer = csv::WriterBuilder::new().comment(Some(b'#')).from_writer(Vec::new());
    let failed = |cause: String| Error::failed("internal", format!("cannot write CSV: {cause}"));
    for change in plan.changes() {
        let (partition, offset) = (change.partition().to_string(), change.new_offset().unwrap_or(-1).to_string());
        let cells = [change.group.as_str(), change.topic(), &partition, &offset];
        writer.write_record(&cells[usize::from(!with_groups)..]).map_err(|cause| failed(cause.to_string()))?;
    }
    writer.into_inner().map_err(|cause| failed(cause.to_string()))
}

#[cfg(test)]
mod tests;
