//! Checks each id on its way into the set, and gathers the warnings about one file.

use std::collections::BTreeMap;

use super::signs::{is_clipped, is_null, is_shortened, trim};
use super::{garbled, no_id, wrong};
use crate::choose::identity::push_part;
use crate::choose::{IdForm, shown};
use crate::error::text;
use crate::text_file::is_garbled;
use crate::{Code, Error, Remedy, Result, Text, Warning};

/// The longest id that a list may hold, in bytes.
pub const MAX_ID_BYTES: usize = 64 << 10;

/// Something odd in a line. It gets only a warning: it loses no id, or a later check refuses the list if it did.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    Shortened,
    NotARow,
    ShortRow,
    Heading,
    Total,
    Words,
    Trimmed,
}

impl Doubt {
    fn explanation(self) -> Text {
        match self {
            Self::Shortened => text!["is a number as a spreadsheet shortens it, and the id's digits are lost"],
            Self::NotARow => text!["is not a row of the table, and is passed over"],
            Self::ShortRow => text!["is in a row with fewer cells than the header"],
            Self::Heading => {
                text!["looks like a heading, and is taken as an id; ", Remedy::IdsColumn, " would skip it"]
            }
            Self::Total => text!["seems to label a row of totals, and is taken as an id"],
            Self::Words => text!["has several words, and is taken as one id; a log needs ", Remedy::IdsPattern],
            Self::Trimmed => text!["is taken without the spaces around it; quotes would keep them"],
        }
    }
}

/// The lines of a file that raise one doubt.
struct DoubtfulLines {
    /// The file, the number and the text of the first.
    first: String,
    count: u64,
}

/// Counts the ids that a spreadsheet has shortened, over all the files of a list.
///
/// A list with no other ids matches nothing, and is refused for that with the topic's ids beside it. One that also has
/// sound ids would pass that check and replay what was processed, so it is refused here.
#[derive(Default)]
pub struct ShortenedIds {
    first: Option<String>,
    count: u64,
    sound_ids: u64,
}

impl ShortenedIds {
    pub fn check(&self) -> Result<()> {
        let Some(first) = self.first.as_ref().filter(|_| self.sound_ids > 0) else { return Ok(()) };
        let share = format!(" ({} of {} ids are like it)", self.count, self.count + self.sound_ids);
        Err(Error::invalid(Code::IdList, text![first, Doubt::Shortened.explanation(), share])
            .with_hint("export the list again, and do not save it from a spreadsheet"))
    }
}

/// Each `add` call takes the next part of an id.
pub struct IdSink<'a> {
    file: String,
    forms: &'a [IdForm],
    /// The parts of the id that has been begun, and how many they are.
    begun: Vec<u8>,
    begun_parts: usize,
    shortened: &'a mut ShortenedIds,
    insert: &'a mut dyn FnMut(&[u8]) -> Result<()>,
    doubts: BTreeMap<Doubt, DoubtfulLines>,
    ids: u64,
    /// The lines of a log, with or without an id.
    pub log_lines: u64,
}

impl<'a> IdSink<'a> {
    pub fn new(
        file: String,
        forms: &'a [IdForm],
        shortened: &'a mut ShortenedIds,
        insert: &'a mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Self {
        Self {
            file,
            forms,
            begun: Vec::new(),
            begun_parts: 0,
            shortened,
            insert,
            doubts: BTreeMap::new(),
            ids: 0,
            log_lines: 0,
        }
    }

    /// How many parts an id has.
    pub fn parts(&self) -> usize {
        self.forms.len().max(1)
    }

    pub fn is_empty(&self) -> bool {
        self.ids == 0
    }

    pub fn doubt(&mut self, doubt: Doubt, line: u64, text: &str) {
        let first = || DoubtfulLines { first: format!("{}: line {line}: {} ", self.file, shown(text)), count: 0 };
        self.doubts.entry(doubt).or_insert_with(first).count += 1;
    }

    /// As [`Self::add_unquoted`], for text that has only letters, digits and `-./:_`.
    #[inline]
    pub fn add_simple(&mut self, line: u64, id: &str) -> Result<()> {
        if self.is_empty() || is_null(id) || is_clipped(id) || is_shortened(id) {
            return self.add_unquoted(line, id);
        }
        self.shortened.sound_ids += 1;
        self.add_bytes(line, id.as_bytes())
    }

    /// Adds an id that stood in no quotes, so that the spaces around it are not part of it and `NULL` is no id.
    pub fn add_unquoted(&mut self, line: u64, text: &str) -> Result<()> {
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
        self.add_text(line, id)
    }

    /// Adds an id with any spaces that it has.
    pub fn add_text(&mut self, line: u64, id: &str) -> Result<()> {
        let id = without_formula(id);
        if id.is_empty() {
            return Err(no_id(line, id));
        }
        // The fold has no early exit, so the compiler checks many bytes at a time.
        let is_plain_ascii = id.bytes().fold(true, |all, byte| all & byte.is_ascii_graphic());
        if !is_plain_ascii && is_garbled(id) {
            return Err(garbled(line, id));
        }
        let may_be_heading = self.is_empty() && !id.contains(|letter: char| letter.is_ascii_digit());
        if is_shortened(id) {
            self.doubt(Doubt::Shortened, line, id);
            self.shortened.first.get_or_insert_with(|| self.doubts[&Doubt::Shortened].first.clone());
            self.shortened.count += 1;
        } else if !may_be_heading {
            self.shortened.sound_ids += 1;
        }
        self.add_bytes(line, id.as_bytes())
    }

    /// Adds the id `PARTITION:OFFSET`.
    pub fn add_offset(&mut self, line: u64, partition: &str, offset: &str) -> Result<()> {
        let number = |what: &str, text: &str| match without_formula(trim(text)).parse::<u64>() {
            Ok(number) => Ok(number),
            Err(_) if is_garbled(text) => Err(garbled(line, text)),
            Err(_) => Err(wrong(line, format!("the {what} {} is not a whole number", shown(text)))
                .with_hint("the list must give the partition and then the offset, in plain digits")),
        };
        let id = format!("{}:{}", number("partition", partition)?, number("offset", offset)?);
        self.add_text(line, &id)
    }

    /// Adds an id that was written with escapes, so that no byte of it is an accident.
    pub fn add_bytes(&mut self, line: u64, id: &[u8]) -> Result<()> {
        if id.len() > MAX_ID_BYTES {
            return Err(wrong(line, format!("{} is over the limit of 64 KiB for an id", shown(id))));
        }
        if matches!(self.forms, [] | [IdForm::Text]) {
            self.ids += 1;
            return (self.insert)(id);
        }
        if self.begun_parts == 0 {
            self.begun.clear();
        }
        if let Err(kind) = push_part(id, self.forms[self.begun_parts], self.forms.len(), &mut self.begun) {
            let hint = text!["if the line is no id, delete it, or name the column with ", Remedy::IdsColumn];
            return Err(wrong(line, format!("{} is not {kind}", shown(id))).with_hint(text![
                hint,
                "; or correct ",
                Remedy::IdAs
            ]));
        }
        self.begun_parts = (self.begun_parts + 1) % self.forms.len();
        if self.begun_parts > 0 {
            return Ok(());
        }
        self.ids += 1;
        (self.insert)(&self.begun)
    }

    /// Whether a heading would be no id here, since these are numbers or UUIDs.
    pub fn cannot_take_words(&self) -> bool {
        self.forms.iter().any(|form| matches!(form, IdForm::Number | IdForm::Uuid))
    }

    pub fn warnings(self) -> Vec<Warning> {
        let file = &self.file;
        let mut warnings = Vec::new();
        for (doubt, DoubtfulLines { first, count }) in &self.doubts {
            let more = if *count > 1 { format!(" (and {} more like it)", count - 1) } else { String::new() };
            warnings.push(Warning::new(Code::IdList, text![first, doubt.explanation(), more]));
        }
        // A limit does not count a heading, which an exported log may have too.
        let headings = u64::from(self.doubts.contains_key(&Doubt::Heading));
        let row_counts = [self.ids.saturating_sub(headings), self.log_lines, self.log_lines.saturating_sub(1)];
        if let Some(rows) = row_counts.into_iter().find(|rows| is_export_limit(*rows)) {
            let advice = "so the export may have been cut at a limit; compare that with a count at its source";
            warnings.push(Warning::new(Code::IdList, format!("{file}: it has exactly {rows} rows, {advice}")));
        }
        if self.is_empty() {
            warnings.push(Warning::new(Code::EmptyList, format!("{file}: it holds no ids")));
        }
        warnings
    }
}

/// Whether exports are often cut at this many rows: 500, 10,000 and the like, or a full sheet with or without a header.
fn is_export_limit(rows: u64) -> bool {
    let is_round = rows >= 500 && rows.is_multiple_of(10u64.pow(rows.ilog10()));
    is_round || matches!(rows, 65_535 | 65_536 | 1_048_575 | 1_048_576)
}

/// Exports write `="007"` to stop a spreadsheet from reading an id as a number.
fn without_formula(id: &str) -> &str {
    id.strip_prefix("=\"").and_then(|id| id.strip_suffix('"')).unwrap_or(id)
}
