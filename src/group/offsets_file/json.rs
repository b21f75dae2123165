//! kcl's file: a JSON array of objects.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::cell::is_group_title;
use super::{OffsetsFile, RowText, bad_line};
use crate::error::text;
use crate::text_file::{SAVE_AS_UTF_8, is_garbled};
use crate::{Error, Remedy, Result};

pub const SHAPE: &str = r#"a JSON file is an array of {"topic": ..., "partition": ..., "offset": ...}"#;

/// The numbers stay text, so that they get the same checks as those of a table.
#[derive(Deserialize)]
struct JsonRow<'a> {
    #[serde(alias = "Group", alias = "GROUP")]
    group: Option<String>,
    #[serde(alias = "Topic", alias = "TOPIC")]
    topic: String,
    #[serde(borrow, alias = "Partition", alias = "PARTITION")]
    partition: &'a RawValue,
    #[serde(borrow, alias = "Offset", alias = "OFFSET")]
    offset: &'a RawValue,
}

/// A bracket alone does not tell: a line of Kafka's log begins with one, and so may a group's name in a row of CSV.
pub fn is_json(text: &str) -> bool {
    let start: String = text.chars().filter(|letter| !letter.is_whitespace()).take(2).collect();
    let opens_like_json = start.starts_with('{') || ["[", "[{", "[[", "[]"].contains(&start.as_str());
    let first_line = text.lines().next().unwrap_or_default();
    let ends_like_csv = first_line.rsplit(',').take(2).all(|cell| cell.parse::<i64>().is_ok());
    opens_like_json && !ends_like_csv
}

pub fn read(text: &str, file: &mut OffsetsFile) -> Result<()> {
    let items: Vec<&RawValue> = serde_json::from_str(text).map_err(|cause| match bad_json(cause.line(), cause) {
        error if text.contains("\"kreplay-undo\"") => error.with_hint(text!["this file is for ", Remedy::Undo]),
        error if is_garbled(text) => error.with_hint(SAVE_AS_UTF_8),
        error => error,
    })?;
    let mut line = 1;
    let mut previous_start = 0;
    for item in items {
        // Each item is a slice of `text`, so its address tells its line.
        let start = item.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[previous_start..start].matches('\n').count();
        previous_start = start;

        let row: JsonRow<'_> = serde_json::from_str(item.get()).map_err(|cause| bad_json(line, cause))?;
        let [partition, offset] = [row.partition, row.offset].map(|number| number.get().trim_matches('"').trim());
        let group = row.group.or_else(|| group_under_another_key(item));
        file.add(line, &RowText { group: group.as_deref(), topic: row.topic.trim(), partition, offset }, true)?;
    }
    Ok(())
}

/// Such as `groupId` or `consumer_group`.
fn group_under_another_key(item: &RawValue) -> Option<String> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(item.get()).ok()?;
    fields.iter().filter(|(key, _)| is_group_title(key)).find_map(|(_, value)| serde_json::from_str(value.get()).ok())
}

/// The parser's message, cut short and without its own position, which may count from the start of an item.
fn bad_json(line: usize, cause: serde_json::Error) -> Error {
    let message = cause.to_string();
    let what = message.rsplit_once(" at line ").map_or(&*message, |(what, _)| what);
    bad_line(line, format!("{what:.200}")).caused_by(cause)
}
