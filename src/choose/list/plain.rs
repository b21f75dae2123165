//! A list with an id on each line: bare, in quotes as in CSV, or as `b"\x00\x2a"` if it is not text.

use std::borrow::Cow;
use std::io::BufRead;

use super::doubts::{Doubt, is_clipped, is_like, is_null, is_scientific};
use super::lines::{Lines, is_fence, is_invisible, is_rule, trim};
use super::sink::Sink;
use super::{garbled, open_quote, wrong};
use crate::Result;
use crate::choose::shown;
use crate::text_file::is_garbled;

const SEPARATORS: [char; 3] = [',', ';', '\t'];

/// The line that reads back as exactly `id`. It holds nothing that a terminal would act on.
pub fn list_line(id: &[u8]) -> Cow<'_, str> {
    let is_odd = |letter: char| letter.is_control() || is_invisible(letter) || letter == char::REPLACEMENT_CHARACTER;
    let is_formula = match id {
        [b'+' | b'-', rest @ ..] => !rest.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.'),
        _ => matches!(id, [b'=' | b'@', ..]),
    };
    match str::from_utf8(id) {
        Ok(text) if !text.contains(is_odd) && trim(text) == text && !is_formula && !is_scientific(id) => {
            let is_bare = !text.contains([',', ';', '"', '\'', ' '])
                && !text.starts_with(['{', '['])
                && !is_rule(text)
                && !is_fence(text)
                && !is_clipped(text)
                && !is_null(text);
            if is_bare { text.into() } else { format!("\"{}\"", text.replace('"', "\"\"")).into() }
        }
        _ => format!("b\"{}\"", id.escape_ascii()).into(),
    }
}

pub fn read(lines: &mut Lines<impl BufRead>, sink: &mut Sink<'_>) -> Result<()> {
    let mut phrases = Phrases::default();
    while let Some((number, line)) = lines.next()? {
        let text = trim(line);
        if is_rule(text) {
            return Err(wrong(number, "it looks like part of a table printed by psql or mysql")
                .with_hint("name the column of ids with --ids-column"));
        }
        if sink.is_empty() && is_heading(text.trim_matches('"')) {
            sink.doubt(Doubt::Heading, number, text);
        }
        read_line(number, line, sink)?;
        if text.contains(' ') && !text.ends_with(['"', '\'']) && !is_empty_row(text) {
            sink.doubt(Doubt::Words, number, text);
            phrases.add_phrase(number, text)?;
        } else {
            phrases.add_word(text)?;
        }
    }
    Ok(())
}

/// Finds a line such as `pay-7 pay-8` or `pay-7 (by hand)` in a list of single words. Its ids would match nothing.
#[derive(Default)]
struct Phrases {
    /// The first id that is one word with a digit in it.
    model: Option<String>,
    /// Lines of several words that came before it.
    unchecked: Vec<(u64, String)>,
}

impl Phrases {
    const MAX_UNCHECKED: usize = 100;

    fn add_word(&mut self, word: &str) -> Result<()> {
        if self.model.is_some() || word.contains(' ') || !word.contains(char::is_numeric) {
            return Ok(());
        }
        self.model = Some(word.into());
        std::mem::take(&mut self.unchecked).iter().try_for_each(|(number, phrase)| self.add_phrase(*number, phrase))
    }

    fn add_phrase(&mut self, number: u64, phrase: &str) -> Result<()> {
        match &self.model {
            Some(model) if phrase.split(' ').any(|word| is_like(word, model)) => {
                let message =
                    format!("{} may be an id like {} with other words beside it", shown(phrase), shown(model));
                return Err(wrong(number, message)
                    .with_hint("put each id alone on a line; if the whole line is one id, put it in double quotes"));
            }
            None if self.unchecked.len() < Self::MAX_UNCHECKED => self.unchecked.push((number, phrase.into())),
            _ => {}
        }
        Ok(())
    }
}

fn is_heading(text: &str) -> bool {
    let text = text.to_lowercase();
    !text.contains(|letter: char| letter.is_ascii_digit())
        && ["id", "ids", "key", "offset", "number", "reference"].iter().any(|word| text.ends_with(word))
}

/// A blank line, or a row of empty cells.
pub fn is_empty_row(text: &str) -> bool {
    trim(text).chars().all(|letter| SEPARATORS.contains(&letter) || letter == ' ')
}

/// A line that should hold one id.
pub fn read_line(number: u64, line: &str, sink: &mut Sink<'_>) -> Result<()> {
    // Most lines are a bare word, and a list may have ten million.
    if line.bytes().all(|byte| matches!(byte, b'-'..=b':' | b'A'..=b'Z' | b'_' | b'a'..=b'z')) && !line.is_empty() {
        return sink.unquoted(number, line);
    }
    let text = trim(line);
    if is_empty_row(text) {
        return Ok(());
    }
    if is_garbled(text) {
        return Err(garbled(number, text));
    }
    if let Some(id) = unescaped(text) {
        return sink.bytes(number, &id);
    }
    if let Some(id) = unquoted(text) {
        return sink.exact(number, &id);
    }
    if text.starts_with('"') && text.matches('"').count() % 2 == 1 {
        return Err(open_quote(number));
    }
    let is_json = text.starts_with("{\"") || text.starts_with("[\"") || text == "[" || text == "{";
    if is_json || (text.contains(SEPARATORS) && !is_scientific(text.as_bytes())) {
        let kind = if is_json { "JSON" } else { "a row of a table" };
        return Err(wrong(number, format!("{} looks like {kind}, not like one id", shown(text))).with_hint(
            "name the column or field with --ids-column; if each whole line is an id, give --ids-pattern '(.+)'",
        ));
    }
    sink.unquoted(number, line)
}

/// What is inside the quotes, if all of `text` is quoted as in CSV.
pub fn unquoted(text: &str) -> Option<String> {
    let inside = text.strip_prefix('"')?.strip_suffix('"')?;
    (!inside.replace("\"\"", "").contains('"')).then(|| inside.replace("\"\"", "\""))
}

/// The bytes of `b"..."`, or of `b'...'`, which is how Python prints a key.
fn unescaped(text: &str) -> Option<Vec<u8>> {
    let ([b'b', b'"', rest @ .., b'"'] | [b'b', b'\'', rest @ .., b'\'']) = text.as_bytes() else { return None };
    let (mut rest, mut id) = (rest, Vec::new());
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    loop {
        let (byte, after) = match rest {
            [] => return Some(id),
            [b'\\', b'x', high, low, after @ ..] => ((hex(high)? * 16 + hex(low)?) as u8, after),
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', b'r', after @ ..] => (b'\r', after),
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', byte @ (b'\\' | b'"' | b'\''), after @ ..] => (*byte, after),
            [byte, ..] if [b'\\', text.as_bytes()[1]].contains(byte) => return None,
            [byte, after @ ..] => (*byte, after),
        };
        id.push(byte);
        rest = after;
    }
}
