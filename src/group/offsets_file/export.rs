//! Writing offsets as Kafka's CSV.
//!
//! A group's name can be any text, and CSV has no quoting that stops a spreadsheet from running a formula or a
//! terminal from obeying a control character. Such a name is percent-encoded behind a prefix.

use std::borrow::Cow;
use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{NO_COMMIT, TopicPartition, shown};
use crate::{Code, Warning};

const PREFIX: &str = "kreplay-escaped:";
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Offsets as Kafka's tool writes and reads them. [`OffsetsFile`](super::OffsetsFile) reads them too.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Export {
    /// A line for each partition.
    pub csv: String,
    /// Tells of groups whose names had to be escaped. Kafka's tool does not know them under those names.
    pub warning: Option<Warning>,
}

impl Export {
    /// Each row is a group, a partition and its commit if it has one. Name the group in all rows or in none.
    pub fn new<'a>(rows: impl IntoIterator<Item = (Option<&'a str>, &'a TopicPartition, Option<i64>)>) -> Self {
        const IN_MEMORY: &str = "writing text to memory cannot fail";
        let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
        let mut escaped = BTreeSet::new();
        for (group, partition, offset) in rows {
            match group {
                Some(group) if is_harmless(group) => writer.write_field(group).expect(IN_MEMORY),
                Some(group) => {
                    writer.write_field(format!("{PREFIX}{}", utf8_percent_encode(group, ENCODED))).expect(IN_MEMORY);
                    escaped.insert(group);
                }
                None => {}
            }
            let offset = offset.unwrap_or(NO_COMMIT).to_string();
            writer.write_record([&partition.topic, &partition.partition.to_string(), &offset]).expect(IN_MEMORY);
        }
        let warning = escaped.first().map(|first| {
            let what = "names of groups that are escaped, so that no spreadsheet or terminal acts on them";
            let way_out = "kreplay reads them back; for Kafka's tool, export each such group alone";
            Warning::new(
                Code::GroupName,
                format!("{what}: {}; the first is {}. {way_out}", escaped.len(), shown(first)),
            )
        });
        Self { csv: String::from_utf8(writer.into_inner().expect(IN_MEMORY)).expect(IN_MEMORY), warning }
    }
}

/// The name that `cell` stands for, if it is an escaped one.
pub fn unescape(cell: &str) -> Option<String> {
    let encoded = cell.strip_prefix(PREFIX)?;
    percent_decode_str(encoded).decode_utf8().ok().map(Cow::into_owned)
}

fn is_harmless(name: &str) -> bool {
    // `escape_debug` knows which characters are not visible, and also escapes quotes and the backslash.
    let is_visible =
        |letter: char| letter != '\u{fffd}' && (letter.is_ascii_graphic() || letter.escape_debug().len() == 1);
    let starts_as_text = |cell: &str| cell.starts_with(|letter: char| letter.is_alphanumeric() || letter == '_');
    // A spreadsheet may split the line at another separator than ours, and then heeds no quotes.
    let mut later_cells = name.split([',', ';', '|']).skip(1).map(|cell| cell.trim_start_matches([' ', '"']));
    name.chars().all(is_visible)
        && starts_as_text(name)
        && later_cells.all(starts_as_text)
        && !name.contains('=')
        && !name.ends_with(' ')
        && !name.starts_with(PREFIX)
}
