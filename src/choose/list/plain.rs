//! A list with an id on each line: bare, in quotes as in CSV, or as `b"\x00\x2a"` if it is not text.

use std::borrow::Cow;

use super::signs::{is_clipped, is_empty_row, is_fence, is_invisible, is_like, is_null, is_rule, is_scientific, trim};
use super::sink::Doubt;
use super::{IdSink, Lines, garbled, open_quote, wrong};
use crate::choose::shown;
use crate::error::text;
use crate::text_file::is_garbled;
use crate::{Remedy, Result};

/// How many lines of several words are kept until an id of one word shows what to look for in them.
const MAX_UNCHECKED_PHRASES: usize = 100;

/// The line of a plain list that reads back as exactly `id`, without a line end.
///
/// The id is bare where that is safe, and otherwise in double quotes or in the form `b"\x00\x2a"`. The line holds
/// nothing that a terminal or a spreadsheet would act on. An id is not empty, and has at most [`MAX_ID_BYTES`].
///
/// [`MAX_ID_BYTES`]: crate::replay::MAX_ID_BYTES
pub fn list_line(id: &[u8]) -> Cow<'_, str> {
    let needs_escape = |letter: char| letter.is_control() || is_invisible(letter) || letter == '\u{fffd}';
    let is_formula = match id {
        [b'+' | b'-', rest @ ..] => !rest.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.'),
        _ => matches!(id, [b'=' | b'@', ..]),
    };
    match str::from_utf8(id) {
        Ok(text) if !text.contains(needs_escape) && trim(text) == text && !is_formula && !is_scientific(id) => {
            let needs_quotes = text.contains([',', ';', '"', '\'', ' '])
                || text.starts_with(['{', '['])
                || [is_rule, is_fence, is_clipped, is_null].iter().any(|is_no_id| is_no_id(text));
            if needs_quotes { quoted(text).into() } else { text.into() }
        }
        _ => format!("b\"{}\"", id.escape_ascii()).into(),
    }
}

pub fn read(lines: &mut Lines, sink: &mut IdSink<'_>) -> Result<()> {
    let mut phrases = Vec::from_iter(std::iter::repeat_with(Phrases::default).take(sink.parts()));
    while let Some((number, line)) = lines.next()? {
        let is_usual = is_simple(line) && !line.starts_with(['-', ':']);
        if is_usual && sink.parts() == 1 && !sink.is_empty() && phrases[0].model.is_some() {
            // None of the checks below concerns it.
            sink.add_simple(number, line)?;
            continue;
        }
        let text = trim(line);
        if is_rule(text) {
            return Err(wrong(number, "it looks like part of a table printed by psql or mysql")
                .with_hint(text!["name the column of ids with ", Remedy::IdsColumn]));
        }
        if sink.is_empty() && is_heading(text.trim_matches('"')) {
            if sink.cannot_take_words() {
                sink.doubt(Doubt::NotARow, number, text);
                continue;
            }
            sink.doubt(Doubt::Heading, number, text);
        }
        if sink.parts() > 1 {
            read_parts(number, line, sink)?;
            let mut parts = phrases.iter_mut().zip(line.split('\t'));
            parts.try_for_each(|(phrases, part)| phrases.check(number, trim(part)))?;
            continue;
        }
        read_line(number, line, sink)?;
        if is_phrase(text) {
            sink.doubt(Doubt::Words, number, text);
        }
        phrases[0].check(number, text)?;
    }
    Ok(())
}

fn is_phrase(text: &str) -> bool {
    text.contains(' ') && !text.ends_with(['"', '\'']) && !is_empty_row(text)
}

/// For the ids of a list, or for one part of them.
#[derive(Default)]
struct Phrases {
    /// The first id that is one word with a digit in it.
    model: Option<String>,
    /// The lines of several words that are yet to be compared with it.
    unchecked: Vec<(u64, String)>,
}

impl Phrases {
    fn check(&mut self, number: u64, text: &str) -> Result<()> {
        if is_phrase(text) {
            self.unchecked.push((number, text.to_owned()));
        } else if self.model.is_none() && !text.contains(' ') && text.contains(char::is_numeric) {
            self.model = Some(text.into());
        }
        let Some(model) = &self.model else {
            self.unchecked.truncate(MAX_UNCHECKED_PHRASES);
            return Ok(());
        };
        self.unchecked.drain(..).try_for_each(|(number, phrase)| check_phrase(number, &phrase, model))
    }
}

/// Adds an id of several parts, which have tabs between them.
fn read_parts(number: u64, line: &str, sink: &mut IdSink<'_>) -> Result<()> {
    if is_empty_row(line) {
        return Ok(());
    }
    let parts = sink.parts();
    if line.split('\t').count() != parts || line.split('\t').any(is_empty_row) {
        let message = format!("{} is not an id of {parts} parts with tabs between them", shown(line));
        return Err(wrong(number, message).with_hint(text![
            "for a table, give a ",
            Remedy::IdsColumn,
            " for each part"
        ]));
    }
    line.split('\t').try_for_each(|part| read_line(number, part, sink))
}

/// Refuses a line such as `pay-7 pay-8` or `pay-7 (by hand)`, whose ids would match nothing.
fn check_phrase(number: u64, phrase: &str, model: &str) -> Result<()> {
    if !phrase.split(' ').any(|word| is_like(word, model)) {
        return Ok(());
    }
    Err(wrong(number, format!("{} may be an id like {} with other words beside it", shown(phrase), shown(model)))
        .with_hint("put each id alone on a line; if the whole line is one id, put it in double quotes"))
}

fn is_heading(text: &str) -> bool {
    let text = text.to_lowercase();
    !text.contains(|letter: char| letter.is_ascii_digit())
        && ["id", "ids", "key", "offset", "number", "reference"].iter().any(|word| text.ends_with(word))
}

/// Whether it holds only letters, digits and `-./:_`, as most lines do.
fn is_simple(line: &str) -> bool {
    // The fold has no early exit, so the compiler checks many bytes at a time.
    line.bytes()
        .fold(true, |all, byte| all & (matches!(byte, b'-'..=b':') | byte.is_ascii_alphabetic() | (byte == b'_')))
}

/// Adds the id of a line that should hold one.
pub fn read_line(number: u64, line: &str, sink: &mut IdSink<'_>) -> Result<()> {
    if is_simple(line) {
        return sink.add_simple(number, line);
    }
    let text = trim(line);
    if is_empty_row(text) {
        return Ok(());
    }
    if is_garbled(text) {
        return Err(garbled(number, text));
    }
    if let Some(id) = unescaped(text) {
        return sink.add_bytes(number, &id);
    }
    if let Some(id) = unquoted(text) {
        return sink.add_text(number, &id);
    }
    if text.starts_with('"') && text.matches('"').count() % 2 == 1 {
        return Err(open_quote(number));
    }
    let is_json = text.starts_with("{\"") || text.starts_with("[\"") || text == "[" || text == "{";
    if is_json || (text.contains([',', ';', '\t']) && !is_scientific(text.as_bytes())) {
        let kind = if is_json { "JSON" } else { "a row of a table" };
        let or_else = text!["; if each whole line is an id, give ", Remedy::IdsPattern.set_to("'(.+)'")];
        return Err(wrong(number, format!("{} looks like {kind}, not like one id", shown(text))).with_hint(text![
            "name the column or field with ",
            Remedy::IdsColumn,
            or_else
        ]));
    }
    sink.add_unquoted(number, line)
}

/// `text` in quotes, as in CSV.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

/// What is inside the quotes, if all of `text` is quoted as in CSV.
pub fn unquoted(text: &str) -> Option<String> {
    let inside = text.strip_prefix('"')?.strip_suffix('"')?;
    (!inside.replace("\"\"", "").contains('"')).then(|| inside.replace("\"\"", "\""))
}

/// The bytes of `b"..."`, or of `b'...'`, which is how Python prints a key.
fn unescaped(text: &str) -> Option<Vec<u8>> {
    let [b'b', quote @ (b'"' | b'\''), inside @ ..] = text.as_bytes() else { return None };
    let mut rest = inside.strip_suffix(&[*quote])?;
    let mut id = Vec::new();
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    loop {
        let (byte, after) = match rest {
            [] => return Some(id),
            [b'\\', b'x', high, low, after @ ..] => ((hex(high)? * 16 + hex(low)?) as u8, after),
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', b'r', after @ ..] => (b'\r', after),
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', byte @ (b'\\' | b'"' | b'\''), after @ ..] => (*byte, after),
            [byte, ..] if *byte == b'\\' || byte == quote => return None,
            [byte, after @ ..] => (*byte, after),
        };
        id.push(byte);
        rest = after;
    }
}
