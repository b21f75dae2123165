//! The matches of a pattern in a log.

use std::borrow::Cow;
use std::io::BufRead;
use std::ops::Range;

use regex::{CaptureLocations, Regex};

use super::format::Pattern;
use super::lines::{Lines, trim};
use super::sink::Sink;
use super::{garbled, wrong};
use crate::choose::shown;
use crate::text_file::is_garbled;
use crate::{Error, Result};

/// A letter that is as long in UTF-8 as U+FFFD. The pattern sees it in place of each bad byte, so that `(\w+)` takes
/// a garbled id whole, to be refused, and neither misses it nor stops short.
const STAND_IN: &str = "ḁ";

pub fn read(lines: &mut Lines<impl BufRead>, pattern: &Pattern, sink: &mut Sink<'_>) -> Result<()> {
    let mut groups = pattern.regex.capture_locations();
    let named_groups = pattern.named_groups().filter(|_| pattern.finds_offsets);
    let garbled_pattern = with_stand_ins(&pattern.regex);
    let mut ends = Ends::default();
    let mut first_garbled = None;
    while let Some((number, line)) = lines.next()? {
        if trim(line).is_empty() {
            continue;
        }
        sink.count_log_line();
        let line = as_displayed(line, pattern);
        let mut searched = Cow::from(&*line);
        if first_garbled.is_none() && sink.is_empty() && is_garbled(&line) {
            first_garbled = Some(garbled(number, &line));
        }
        if !line.is_ascii() && line.contains(char::REPLACEMENT_CHARACTER) {
            searched = line.replace(char::REPLACEMENT_CHARACTER, STAND_IN).into();
            let is_hidden = |garbled: &Regex| garbled.is_match(&searched) && !pattern.regex.is_match(&searched);
            if garbled_pattern.as_ref().is_some_and(is_hidden) {
                return Err(garbled(number, &line));
            }
        }
        let mut at = 0;
        while let Some(whole) = pattern.regex.captures_read_at(&mut groups, &searched, at) {
            let mut taken = captured(&groups, named_groups);
            if let Some(mut last) = taken.next() {
                let first = &line[last.clone()];
                match taken.next().filter(|_| pattern.finds_offsets && !first.contains(':')) {
                    None => sink.unquoted(number, first)?,
                    Some(_) if taken.next().is_some() => return Err(too_many_groups(number)),
                    Some(offset) => {
                        sink.offset(number, first, &line[offset.clone()])?;
                        last = offset;
                    }
                }
                // A pattern that goes on after the group has said itself where the id ends.
                if last.end == whole.end() {
                    ends.check(number, &line, last)?;
                }
            }
            if whole.end() == line.len() {
                break;
            }
            at = line.ceil_char_boundary(whole.end().max(whole.start() + 1));
        }
    }
    // Where nothing matched, the encoding is the likely cause.
    first_garbled.filter(|_| sink.is_empty()).map_or(Ok(()), Err)
}

/// The pattern as it would match a line in another encoding, if it has letters that are not ASCII.
fn with_stand_ins(pattern: &Regex) -> Option<Regex> {
    let text = Some(pattern.as_str()).filter(|text| !text.is_ascii())?;
    Regex::new(&text.replace(|letter: char| !letter.is_ascii(), STAND_IN)).ok()
}

/// The line as its reader saw it, who wrote the pattern: without colour codes, and with no-break spaces as plain ones.
fn as_displayed<'a>(line: &'a str, pattern: &Pattern) -> Cow<'a, str> {
    let line = if line.contains('\x1b') { console::strip_ansi_codes(line) } else { line.into() };
    if line.is_ascii() || pattern.regex.is_match(&line) {
        return line;
    }
    line.replace(['\u{a0}', '\u{202f}'], " ").into()
}

/// The groups that took part in a match. Of alternatives, each with groups of its own, only one does.
fn captured(groups: &CaptureLocations, named: Option<[usize; 2]>) -> impl Iterator<Item = Range<usize>> {
    let unnamed = if named.is_some() { 0..0 } else { 1..groups.len() };
    let numbers = named.into_iter().flatten().chain(unnamed);
    numbers.filter_map(|number| groups.get(number)).map(|(start, end)| start..end)
}

fn too_many_groups(number: u64) -> Error {
    wrong(number, "the pattern takes more than two groups, so the partition and the offset are not certain")
        .with_hint(r"name those two, as in (?<partition>\d+) and (?<offset>\d+)")
}

/// Finds ids that the pattern cuts short, as `(\d+)` does with `12ab` and `12-b`.
#[derive(Default)]
struct Ends {
    has_clean_end: bool,
    /// The first id that goes on after a `-`, `_` or `.`. If all of them do, that is a suffix such as `.json`.
    first_joined: Option<Error>,
}

impl Ends {
    fn check(&mut self, number: u64, line: &str, id: Range<usize>) -> Result<()> {
        // Chinese and Japanese set no space after an id, so only letters that have a case count.
        let continues = |letter: char| letter.is_ascii_digit() || letter.is_lowercase() || letter.is_uppercase();
        let after = &line[id.end..];
        let id = &line[id];
        let cut_short = || {
            let rest = after.split_whitespace().next().unwrap_or_default();
            wrong(
                number,
                format!("the pattern takes {} and stops before {}, so it may cut ids short", shown(id), shown(rest)),
            )
            .with_hint(
                r"let the group take the whole id, as (\S+) does, or go on with what follows the id, as in (\d+)\S*",
            )
        };
        if let Some(bad) = after.chars().next().filter(|next| [char::REPLACEMENT_CHARACTER, '\0'].contains(next)) {
            return Err(garbled(number, &format!("{id}{bad}")));
        }
        if id.ends_with(char::is_alphanumeric) && after.starts_with(continues) {
            return Err(cut_short());
        }
        if after.strip_prefix(['-', '_', '.']).is_some_and(|rest| rest.starts_with(continues)) {
            self.first_joined.get_or_insert_with(cut_short);
        } else {
            self.has_clean_end = true;
        }
        self.first_joined.take_if(|_| self.has_clean_end).map_or(Ok(()), Err)
    }
}
