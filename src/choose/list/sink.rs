//! Checks each id on its way into the set, and gathers the warnings about one file.

use std::collections::BTreeMap;

use super::doubts::{Damage, Doubt, is_clipped, is_export_limit, is_null, is_shortened};
use super::lines::trim;
use super::{garbled, no_id, wrong};
use crate::choose::shown;
use crate::text_file::is_garbled;
use crate::{Code, Result, Warning};

/// The longest id that a list may hold.
pub const MAX_ID_BYTES: usize = 64 << 10;

struct Sighting {
    line: u64,
    text: String,
    count: u64,
}

pub struct Sink<'a> {
    name: &'a str,
    damage: &'a mut Damage,
    insert: &'a mut dyn FnMut(&[u8]) -> Result<()>,
    doubts: BTreeMap<Doubt, Sighting>,
    ids: u64,
    log_lines: u64,
}

impl<'a> Sink<'a> {
    pub fn new(name: &'a str, damage: &'a mut Damage, insert: &'a mut dyn FnMut(&[u8]) -> Result<()>) -> Self {
        Self { name, damage, insert, doubts: BTreeMap::new(), ids: 0, log_lines: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.ids == 0
    }

    pub fn doubt(&mut self, doubt: Doubt, line: u64, text: &str) {
        self.doubts.entry(doubt).or_insert_with(|| Sighting { line, text: shown(text), count: 0 }).count += 1;
    }

    /// Counts a line of a log, whether or not it has an id.
    pub fn count_log_line(&mut self) {
        self.log_lines += 1;
    }

    /// An id that stood in no quotes, so that the spaces around it are not part of it.
    pub fn unquoted(&mut self, line: u64, text: &str) -> Result<()> {
        let id = trim(text);
        if is_null(id) {
            return Err(no_id(line, id));
        }
        if is_clipped(id) {
            return Err(wrong(line, format!("{} was clipped to fit a column, and the id's end is lost", shown(id)))
                .with_hint("export the ids as CSV or JSON; if an id really ends in dots, put it in double quotes"));
        }
        if id.len() < text.len() {
            self.doubt(Doubt::Trimmed, line, text);
        }
        self.exact(line, id)
    }

    pub fn exact(&mut self, line: u64, id: &str) -> Result<()> {
        let id = without_formula(id);
        if id.is_empty() {
            return Err(no_id(line, id));
        }
        // The fold has no early exit, so the compiler checks many bytes at a time.
        let is_plain_ascii = id.bytes().fold(true, |all, byte| all & byte.is_ascii_graphic());
        if !is_plain_ascii && is_garbled(id) {
            return Err(garbled(line, id));
        }
        if is_shortened(id) {
            self.doubt(Doubt::Shortened, line, id);
            let describe = || format!("{}: line {line}: {} {}", self.name, shown(id), Doubt::Shortened.words());
            self.damage.first.get_or_insert_with(describe);
            self.damage.ruined += 1;
        } else {
            let is_heading = self.ids == 0 && !id.contains(|letter: char| letter.is_ascii_digit());
            self.damage.sound += u64::from(!is_heading);
        }
        self.bytes(line, id.as_bytes())
    }

    /// The id `PARTITION:OFFSET`, from its two numbers.
    pub fn offset(&mut self, line: u64, partition: &str, offset: &str) -> Result<()> {
        let number = |what: &str, text: &str| {
            without_formula(trim(text)).parse::<u64>().map_err(|_| {
                if is_garbled(text) {
                    return garbled(line, text);
                }
                wrong(line, format!("the {what} {} is not a whole number", shown(text)))
                    .with_hint("the list must give the partition and then the offset, in plain digits")
            })
        };
        let id = format!("{}:{}", number("partition", partition)?, number("offset", offset)?);
        self.exact(line, &id)
    }

    /// An id that was spelled out byte by byte, and is beyond doubt.
    pub fn bytes(&mut self, line: u64, id: &[u8]) -> Result<()> {
        if id.len() > MAX_ID_BYTES {
            return Err(wrong(line, format!("{} is over the limit of 64 KiB for an id", shown(id))));
        }
        self.ids += 1;
        (self.insert)(id)
    }

    pub fn warnings(self) -> Vec<Warning> {
        let name = self.name;
        let mut warnings = Vec::new();
        for (doubt, Sighting { line, text, count }) in &self.doubts {
            let more = if *count > 1 { format!(" (and {} more like it)", count - 1) } else { String::new() };
            warnings.push(Warning::new(Code::IdList, format!("{name}: line {line}: {text} {}{more}", doubt.words())));
        }
        if let Some(rows) = self.rows_at_export_limit() {
            let message = format!(
                "{name}: it has exactly {rows} rows, so the export may have been cut at a limit; \
                 compare that with a count at its source"
            );
            warnings.push(Warning::new(Code::IdList, message));
        }
        if self.is_empty() {
            warnings.push(Warning::new(Code::EmptyList, format!("{name}: it holds no ids")));
        }
        warnings
    }

    fn rows_at_export_limit(&self) -> Option<u64> {
        let headings = u64::from(self.doubts.contains_key(&Doubt::Heading));
        // An exported log may have a header.
        let counts = [self.ids.saturating_sub(headings), self.log_lines, self.log_lines.saturating_sub(1)];
        counts.into_iter().find(|rows| is_export_limit(*rows))
    }
}

/// Exports write `="007"` to stop a spreadsheet from reading an id as a number.
fn without_formula(id: &str) -> &str {
    id.strip_prefix("=\"").and_then(|id| id.strip_suffix('"')).unwrap_or(id)
}
