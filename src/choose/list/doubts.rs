//! Looks at each id on its way into the set, for signs that it is not what the topic holds.

use std::collections::BTreeMap;

use super::lines::{is_invisible, trim};
use super::wrong;
use crate::choose::shown;
use crate::{Error, Result, Warning};

const MAX_ID_BYTES: usize = 64 << 10;

/// A spreadsheet keeps this many digits of a number, and writes zeros for the rest.
pub const SPREADSHEET_DIGITS: usize = 15;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    Scientific,
    Rounded,
    Decimal,
    Grouped,
    Quoted,
    NoId,
    ShortRow,
    NotJson,
    Heading,
    Total,
    Words,
    Trimmed,
    Padded,
    NotAscii,
    Decomposed,
    CutShort,
    Punctuated,
}

impl Doubt {
    fn words(self) -> &'static str {
        match self {
            Self::Scientific => "is a number as a spreadsheet shortens it, and the id's digits are lost",
            Self::Rounded => "has only zeros after its 15th digit, as if a spreadsheet had rounded it",
            Self::Decimal => "is written as a decimal number, and will not match a whole one",
            Self::Grouped => "has separators between its thousands, and will not match a plain number",
            Self::Quoted => "has a quote mark, which is taken as part of the id",
            Self::NoId => "holds no id, and is passed over",
            Self::ShortRow => "is in a row with fewer cells than the header",
            Self::NotJson => "is not JSON, and is passed over",
            Self::Heading => "looks like a heading, and is taken as an id; --ids-column would skip it",
            Self::Total => "seems to be from a row of totals, and is taken as an id",
            Self::Words => "has several words, and is taken as one id; a log needs --ids-pattern",
            Self::Trimmed => "is taken without the spaces around it; quotes would keep them",
            Self::Padded => "is taken with its spaces or invisible characters, since it is in quotes",
            Self::NotAscii => "is from a file that is not UTF-8, and was read as Windows-1252",
            Self::Decomposed => "has an accent as a character of its own, as macOS writes; the topic's ids may not",
            Self::CutShort => "is followed by more letters or digits, so the pattern may cut ids short",
            Self::Punctuated => "ends in punctuation, so the pattern may take too much",
        }
    }
}

/// Such as `1.23457E+17`. Without a point or a sign, `12e45` is more likely hexadecimal.
pub fn is_scientific(id: &[u8]) -> bool {
    let digits = |text: &[u8]| !text.is_empty() && text.iter().all(u8::is_ascii_digit);
    match id {
        [b'1'..=b'9', b'e' | b'E', b'+', exponent @ ..] => digits(exponent),
        [b'1'..=b'9', b'.' | b',', rest @ ..] => rest.iter().position(|byte| b"eE".contains(byte)).is_some_and(|at| {
            digits(&rest[..at]) && digits(rest[at + 1..].strip_prefix(b"+").unwrap_or(&rest[at + 1..]))
        }),
        _ => false,
    }
}

/// Such as `1,234,567`, as a spreadsheet saves a cell that has a number format.
fn is_grouped(id: &str) -> bool {
    let mut groups = id.split([',', '.', '\'', '’', ' ', '\u{a0}', '\u{202f}']).skip(1).peekable();
    groups.peek().is_some() && groups.all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()))
}

/// How databases and spreadsheets write that there is no value.
pub fn is_null(text: &str) -> bool {
    matches!(text, "" | "NULL" | "null" | "\\N" | "#N/A" | "#REF!" | "#VALUE!" | "#NAME?")
}

/// Ruined ids among sound ones, over all the files of a list.
///
/// A list that is ruined throughout matches nothing, and is refused for that with the topic's ids beside it. One
/// that is ruined in part would pass that check, and replay what was processed.
#[derive(Default)]
pub struct Damage {
    first: Option<String>,
    ruined: u64,
    sound: u64,
}

impl Damage {
    pub fn check(&self) -> Result<()> {
        let Some(first) = self.first.as_ref().filter(|_| self.sound > 0) else { return Ok(()) };
        let message = format!("{first} ({} of {} ids are like it)", self.ruined, self.ruined + self.sound);
        Err(Error::invalid("id-list", message)
            .with_hint("export the list again, and do not save it from a spreadsheet"))
    }
}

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
    long_numbers: u64,
}

impl<'a> Sink<'a> {
    pub fn new(name: &'a str, damage: &'a mut Damage, insert: &'a mut dyn FnMut(&[u8]) -> Result<()>) -> Self {
        Self { name, damage, insert, doubts: BTreeMap::new(), ids: 0, long_numbers: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.ids == 0
    }

    pub fn doubt(&mut self, doubt: Doubt, line: u64, text: &str) {
        self.doubts.entry(doubt).or_insert_with(|| Sighting { line, text: shown(text), count: 0 }).count += 1;
    }

    /// An id that stood in no quotes, so that the spaces around it are not part of it.
    pub fn unquoted(&mut self, line: u64, text: &str) -> Result<()> {
        let id = trim(text);
        if is_null(id) {
            self.doubt(Doubt::NoId, line, id);
            return Ok(());
        }
        if id.len() < text.len() {
            self.doubt(Doubt::Trimmed, line, text);
        }
        if id.starts_with(['\'', '"', '‘', '“']) {
            self.doubt(Doubt::Quoted, line, id);
        }
        self.exact(line, id)
    }

    pub fn exact(&mut self, line: u64, id: &str) -> Result<()> {
        // The formula that exports use to stop a spreadsheet from reading an id as a number.
        let id = id.strip_prefix("=\"").and_then(|id| id.strip_suffix('"')).unwrap_or(id);
        if id.is_empty() {
            self.doubt(Doubt::NoId, line, id);
            return Ok(());
        }
        if !id.bytes().fold(true, |all, byte| all & byte.is_ascii_graphic()) {
            self.check_letters(line, id)?;
        }
        if is_scientific(id.as_bytes()) {
            self.doubt(Doubt::Scientific, line, id);
            let describe = || format!("{}: line {line}: {} {}", self.name, shown(id), Doubt::Scientific.words());
            self.damage.first.get_or_insert_with(describe);
            self.damage.ruined += 1;
        } else {
            self.check_digits(line, id);
            let is_heading = self.ids == 0 && !id.contains(|letter: char| letter.is_ascii_digit());
            self.damage.sound += u64::from(!is_heading);
        }
        self.bytes(line, id.as_bytes())
    }

    fn check_letters(&mut self, line: u64, id: &str) -> Result<()> {
        if id.contains(|letter: char| letter.is_control() || letter == char::REPLACEMENT_CHARACTER) {
            return Err(wrong(line, format!("{} has a control character or a lost one in it", shown(id)))
                .with_hint("the file may be damaged, or joined from files in different encodings: export it again"));
        }
        if trim(id).len() < id.len() || id.contains(is_invisible) {
            self.doubt(Doubt::Padded, line, id);
        }
        if !id.is_ascii() {
            self.doubt(Doubt::NotAscii, line, id);
        }
        if id.contains(
            |letter| matches!(letter, '\u{300}'..='\u{36f}' | '\u{1160}'..='\u{11ff}' | '\u{3099}' | '\u{309a}'),
        ) {
            self.doubt(Doubt::Decomposed, line, id);
        }
        Ok(())
    }

    fn check_digits(&mut self, line: u64, id: &str) {
        let digits = id.bytes().take_while(u8::is_ascii_digit).count();
        match &id.as_bytes()[digits..] {
            [] if digits > SPREADSHEET_DIGITS => {
                self.long_numbers += 1;
                if id[SPREADSHEET_DIGITS..].bytes().all(|digit| digit == b'0') {
                    self.doubt(Doubt::Rounded, line, id);
                }
            }
            b".0" | b".00" | b",0" | b",00" if digits > 0 => self.doubt(Doubt::Decimal, line, id),
            [b',' | b'.' | b'\'' | b' ' | 0x80.., ..] if (1..=3).contains(&digits) && is_grouped(&id[digits..]) => {
                self.doubt(Doubt::Grouped, line, id);
            }
            _ => {}
        }
    }

    /// An id that was spelled out byte by byte, and is beyond doubt.
    pub fn bytes(&mut self, line: u64, id: &[u8]) -> Result<()> {
        if id.len() > MAX_ID_BYTES {
            return Err(wrong(line, format!("{} is over the limit of 64 KiB for an id", shown(id))));
        }
        self.ids += 1;
        (self.insert)(id)
    }

    pub fn warnings(self, encoding_was_guessed: bool) -> Vec<Warning> {
        let name = self.name;
        let stands = |doubt: Doubt, count: u64| match doubt {
            Doubt::NotAscii => encoding_was_guessed,
            // One in ten sound numbers of 16 digits ends in a zero.
            Doubt::Rounded => count * 2 > self.long_numbers,
            _ => true,
        };
        let doubts = self.doubts.iter().filter(|(doubt, seen)| stands(**doubt, seen.count));
        let warnings = doubts.map(|(doubt, Sighting { line, text, count })| {
            let more = if *count > 1 { format!(" (and {} more like it)", count - 1) } else { String::new() };
            Warning::new("id-list", format!("{name}: line {line}: {text} {}{more}", doubt.words()))
        });
        warnings
            .chain(self.is_empty().then(|| Warning::new("empty-list", format!("{name}: it holds no ids"))))
            .collect()
    }
}
