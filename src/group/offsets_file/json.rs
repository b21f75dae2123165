//! kcl's file: a JSON array of objects.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Cells, OffsetsFile, SHAPES, bad_line, is_group_title};
use crate::text_file::{SAVE_AS_UTF_8, is_garbled};
use crate::{Code, Error, Result};

#[derive(Deserialize)]
struct Object<'a> {
    #[serde(alias = "Group", alias = "GROUP")]
    group: Option<String>,
    #[serde(alias = "Topic", alias = "TOPIC")]
    topic: String,
    #[serde(borrow, alias = "Partition", alias = "PARTITION")]
    partition: &'a RawValue,
    #[serde(borrow, alias = "Offset", alias = "OFFSET")]
    offset: &'a RawValue,
}

const SHAPE: &str = r#"a JSON file is an array of {"topic": ..., "partition": ..., "offset": ...}"#;

/// A line of Kafka's log begins with a bracket too, and so may a group's name in a row of CSV.
pub fn is_json(text: &str) -> bool {
    let mut marks = text.chars().filter(|letter| !letter.is_whitespace());
    let opens = matches!((marks.next(), marks.next()), (Some('{'), _) | (Some('['), None | Some('{' | '[' | ']')));
    let first_line = text.lines().next().unwrap_or_default();
    opens && !first_line.rsplit(',').take(2).all(|cell| cell.parse::<i64>().is_ok())
}

pub fn read(text: &str, file: &mut OffsetsFile) -> Result<()> {
    let items: Vec<&RawValue> = serde_json::from_str(text).map_err(|cause| {
        let hint = if text.contains("\"kreplay-undo\"") {
            "this file is for `kreplay group undo`"
        } else if is_garbled(text) {
            SAVE_AS_UTF_8
        } else {
            SHAPE
        };
        Error::invalid(Code::OffsetsFile, format!("line {}: {}", cause.line(), without_position(&cause)))
            .with_hint(hint)
    })?;
    let (mut line, mut counted) = (1, 0);
    for item in items {
        let start = item.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let object: Object<'_> = serde_json::from_str(item.get())
            .map_err(|cause| bad_line(line, without_position(&cause)).with_hint(SHAPE))?;
        let [partition, offset] = [object.partition, object.offset].map(|number| number.get().trim_matches('"').trim());
        let group = object.group.or_else(|| group_under_another_key(item));
        let cells = Cells { group: group.as_deref(), topic: object.topic.trim(), partition, offset };
        let is_about_csv = |error: &Error| error.hint() == Some(SHAPES);
        file.add(line, &cells, true)
            .map_err(|error| if is_about_csv(&error) { error.with_hint(SHAPE) } else { error })?;
    }
    Ok(())
}

/// Such as `groupId` or `consumer_group`.
fn group_under_another_key(item: &RawValue) -> Option<String> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(item.get()).ok()?;
    fields.iter().filter(|(key, _)| is_group_title(key)).find_map(|(_, value)| serde_json::from_str(value.get()).ok())
}

fn without_position(cause: &serde_json::Error) -> String {
    let text = cause.to_string();
    text.rsplit_once(" at line ").map_or(&*text, |(what, _)| what).chars().take(200).collect()
}
