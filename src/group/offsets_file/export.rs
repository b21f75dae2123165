//! Writing offsets as Kafka's CSV.
//!
//! A group's name can be any text, and CSV has no quoting that stops a spreadsheet from running a formula or a
//! terminal from obeying a control character. Such a name is percent-encoded behind a prefix.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::shown;
use crate::{Code, OffsetChange, Warning};

const ESCAPED: &str = "kreplay-escaped:";
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// The new offsets as Kafka's tool writes and reads them: it expects the group unless exactly one was named.
pub fn export<'a>(changes: impl Iterator<Item = &'a OffsetChange>, with_groups: bool) -> Vec<u8> {
    const IN_MEMORY: &str = "writing to memory cannot fail";
    let mut writer = csv::Writer::from_writer(Vec::new());
    for change in changes {
        if with_groups {
            writer.write_field(escape(&change.group).as_bytes()).expect(IN_MEMORY);
        }
        let partition = change.partition().to_string();
        let offset = change.new_offset().unwrap_or(-1).to_string();
        writer.write_record([change.topic(), &partition, &offset]).expect(IN_MEMORY);
    }
    writer.into_inner().expect(IN_MEMORY)
}

/// Says which of `groups` an export has to escape, since Kafka's tool will not know them under those names.
pub fn escaping_warning(groups: &[&str]) -> Option<Warning> {
    let escaped: Vec<_> = groups.iter().filter(|group| !is_harmless(group)).collect();
    let message = format!(
        "names of groups that are escaped, so that no spreadsheet or terminal acts on them: {}; the first is {}. \
         kreplay reads them back; for Kafka's tool, export each such group alone",
        escaped.len(),
        shown(escaped.first()?)
    );
    Some(Warning::new(Code::GroupName, message))
}

fn escape(name: &str) -> Cow<'_, str> {
    if is_harmless(name) { name.into() } else { format!("{ESCAPED}{}", utf8_percent_encode(name, ENCODED)).into() }
}

/// The name that `cell` stands for, if it is an escaped one.
pub fn unescape(cell: &str) -> Option<String> {
    let encoded = cell.strip_prefix(ESCAPED)?;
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
        && !name.starts_with(ESCAPED)
}
