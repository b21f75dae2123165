//! The lines of a properties file, as `java.util.Properties` or kcat reads them.
//!
//! The two differ in what a backslash means, which matters in a password. A key that only librdkafka has is read as
//! kcat reads it, and so is a whole file that has such a key and none that only Java has.

use super::keys::{BROKER_KEYS, holds_pem, is_java_only, is_librdkafka_only, known_key, sounds_like_brokers};
use super::spring::SpringName;
use crate::text_file::{SAVE_AS_UTF_8, is_garbled};
use crate::{Code, Error, Result};

#[derive(Default)]
pub struct Parsed {
    /// Those whose keys concern us.
    pub entries: Vec<Entry>,
    pub unread_brokers: Vec<UnreadBrokers>,
    /// It has the headings or brackets of some other format.
    pub has_sections: bool,
    pub is_binary: bool,
}

pub struct Entry {
    pub key: &'static str,
    pub value: String,
    pub line: usize,
    /// How many headings precede it. A properties file has none.
    pub section: usize,
    pub spring: Option<SpringName>,
    pub is_garbled: bool,
}

/// A line that seems to name brokers, by a key that is not ours.
pub struct UnreadBrokers {
    pub value: String,
    pub line: usize,
    pub section: usize,
}

impl Entry {
    /// Whether both are for the same client, so that the later one replaces the earlier.
    pub fn has_scope_of(&self, other: &Self) -> bool {
        self.section == other.section && self.spring == other.spring
    }
}

pub fn parse(text: &str) -> Result<Parsed> {
    let text = text.replace("\r\n", "\n");
    let lines: Vec<_> = text.split(['\n', '\r']).collect();
    let trimmed = || lines.iter().map(|line| line.trim_start_matches(is_blank));
    let has = |kind: fn(&str) -> bool| trimmed().filter_map(kafka_key).any(kind);
    let is_kcat = has(is_librdkafka_only) && !has(is_java_only);
    let is_spring = trimmed().any(|line| line.starts_with("spring."));

    let mut file = Parsed { is_binary: text.contains('\0'), ..Parsed::default() };
    let mut section = 0;
    let mut rest = trimmed().zip(1..);
    while let Some((first, line)) = rest.next() {
        // Spring keeps the settings of several profiles in one file, with this line between them.
        let starts_document = is_spring && matches!(first.trim_end(), "#---" | "!---");
        if starts_document || is_heading(&lines[line - 1..]) {
            section += 1;
        }
        if is_comment(first) {
            continue;
        }
        let key = leading_key(first);
        let spans_lines = key.is_some_and(|key| holds_pem(key) || key == "sasl.jaas.config");
        let is_literal = !spans_lines && (is_kcat || kafka_key(first).is_some_and(is_librdkafka_only));
        let mut whole = String::new();
        let mut last = first;
        while let Some(front) = continued(last, spans_lines).filter(|_| !is_literal) {
            whole.push_str(front);
            last = rest.next().map_or("", |(next, _)| next);
            if key.is_some() && leading_key(last).is_some() {
                return Err(wrong(line, "ends in a backslash, which makes the next setting a part of its value")
                    .with_hint("remove the backslash, or double it if it belongs to the value"));
            }
        }
        whole.push_str(last);
        file.add(&whole, line, section, is_literal)?;
    }
    file.has_sections = section > 0;
    Ok(file)
}

impl Parsed {
    /// `text` is one setting, with its continued lines joined.
    fn add(&mut self, text: &str, line: usize, section: usize, is_literal: bool) -> Result<()> {
        let (name, written) = split(text);
        let name = unescape(name).unwrap_or_default();
        let spring = SpringName::parse(&name);
        let Some(key) = known_key(&name).or(spring.map(|spring| spring.key)) else {
            check_not_ours(text, line)?;
            self.unread_brokers.extend(unread_brokers(text, section).map(|value| UnreadBrokers {
                value,
                line,
                section,
            }));
            return Ok(());
        };
        let value = if is_literal { Some(written.replace("\\:", ":").replace("\\=", "=")) } else { unescape(written) };
        let value = value.ok_or_else(|| {
            wrong(line, "has a \\u that is not the four hex digits of a character")
                .with_hint("in a Java properties file, write a backslash as \\\\")
        })?;
        // Both clients trim every value, passwords too.
        let value = value.trim_matches(is_blank).to_owned();
        // PEM may have any text between its blocks.
        let is_garbled = !holds_pem(key) && is_garbled(written.trim_matches(is_blank));
        let entry = Entry { key, value, line, section, spring, is_garbled };

        let is_later_item = key == BROKER_KEYS[0] && name.ends_with(']') && !name.ends_with("[0]");
        match self.entries.last_mut() {
            Some(list) if is_later_item && list.key == key && list.has_scope_of(&entry) => {
                list.value += &format!(",{}", entry.value);
                list.is_garbled |= is_garbled;
            }
            _ => self.entries.push(entry),
        }
        Ok(())
    }
}

fn wrong(line: usize, why: &str) -> Error {
    Error::invalid(Code::Config, format!("line {line} {why}"))
}

/// Fails if a line that was not read as one of our settings was meant as one.
fn check_not_ours(text: &str, line: usize) -> Result<()> {
    let (name, _) = text.split_once('=').unwrap_or((text, ""));
    let legible: String = name.chars().filter(|letter| !is_garbled(letter.encode_utf8(&mut [0; 4]))).collect();
    let Some(key) = leading_key(legible.trim_start_matches(is_blank)) else { return Ok(()) };
    if legible.len() < name.len() {
        return Err(wrong(line, &format!("has bytes that are not UTF-8 text around {key}")).with_hint(SAVE_AS_UTF_8));
    }
    Err(wrong(line, &format!("has no = after {key}")).with_hint("write each setting as KEY=VALUE"))
}

/// The brokers that a line of any format seems to name. In YAML they may follow on lines of their own.
fn unread_brokers(text: &str, section: usize) -> Option<String> {
    let (name, value) = split(text.trim_start_matches("export ").trim_start_matches(['-', ' ']));
    let value = value.trim_matches(is_blank);
    let is_count_or_flag = value.parse::<u64>().is_ok() || value.parse::<bool>().is_ok();
    let names_none = is_count_or_flag || value.starts_with("${spring.kafka.") || (value.is_empty() && section == 0);
    (sounds_like_brokers(name) && !names_none).then(|| value.to_owned())
}

fn is_comment(line: &str) -> bool {
    line.is_empty() || line.starts_with(['#', '!'])
}

/// Whether the first of `lines` opens a part of a file in YAML, INI, JSON, XML or JAAS.
fn is_heading(lines: &[&str]) -> bool {
    let indent = |line: &str| line.len() - line.trim_start_matches(is_blank).len();
    let text = lines[0].trim_matches(is_blank);
    if is_comment(text) {
        return false;
    }
    if text == "---" || text.starts_with(['[', '{', '<']) || text.starts_with("- ") {
        return true;
    }
    let text = text.split(" #").next().unwrap_or_default().trim_end();
    if text.ends_with('{') {
        return !text.contains('=');
    }
    // In a properties file, NAME: alone is a setting with no value.
    let next = || lines[1..].iter().find(|line| !is_comment(line.trim_matches(is_blank)));
    text.ends_with(':') && !text.contains('=') && next().is_some_and(|next| indent(next) > indent(lines[0]))
}

/// A file that was pasted from a web page, or joined from several, has the last three.
fn is_blank(letter: char) -> bool {
    letter <= ' ' || matches!(letter, '\u{a0}' | '\u{200b}' | '\u{feff}')
}

/// The known key that a line starts with, by Kafka's name or by Spring's.
fn leading_key(line: &str) -> Option<&'static str> {
    kafka_key(line).or_else(|| Some(SpringName::parse(leading_word(line, "._-[]"))?.key))
}

fn kafka_key(line: &str) -> Option<&'static str> {
    known_key(leading_word(line, "._-"))
}

/// The letters, digits and `signs` that a line starts with, even in the quotes of JSON or of a spreadsheet.
fn leading_word<'a>(line: &'a str, signs: &str) -> &'a str {
    let mut words =
        line.trim_start_matches('"').split(|letter: char| !letter.is_alphanumeric() && !signs.contains(letter));
    words.next().unwrap_or_default()
}

/// The line without the backslash that continues it. In a value that is expected to go on, blanks behind that
/// backslash are an accident.
fn continued(line: &str, spans_lines: bool) -> Option<&str> {
    let line = if spans_lines { line.trim_end_matches(is_blank) } else { line };
    let backslashes = line.len() - line.trim_end_matches('\\').len();
    (backslashes % 2 == 1).then(|| &line[..line.len() - 1])
}

fn split(line: &str) -> (&str, &str) {
    let mut escaped = false;
    let end = line.find(|letter| {
        let ends = !escaped && (is_blank(letter) || matches!(letter, '=' | ':'));
        escaped = !escaped && letter == '\\';
        ends
    });
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    let rest = rest.trim_start_matches(is_blank);
    (key, rest.strip_prefix(['=', ':']).unwrap_or(rest))
}

fn unescape(text: &str) -> Option<String> {
    // A letter beyond U+FFFF is written as two escapes.
    let mut units = Vec::with_capacity(text.len());
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        let letter = match (letter == '\\').then(|| letters.next()) {
            None => letter,
            Some(None) => break,
            Some(Some('t')) => '\t',
            Some(Some('n')) => '\n',
            Some(Some('r')) => '\r',
            Some(Some('f')) => '\x0c',
            Some(Some('u')) => {
                units.push((0..4).try_fold(0, |unit, _| Some(unit << 4 | letters.next()?.to_digit(16)? as u16))?);
                continue;
            }
            Some(Some(other)) => other,
        };
        units.extend_from_slice(letter.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> Vec<String> {
        parse(text).unwrap().entries.into_iter().map(|entry| entry.value).collect()
    }

    #[test]
    fn reads_what_java_reads() {
        for (text, value) in [
            ("client.id=a", "a"),
            ("  client.id : a  ", "a"),
            ("client.id\ta=b", "a=b"),
            ("client.id==a", "=a"),
            ("client.id", ""),
            ("client\\.id=a # b", "a # b"),
            ("# x\\\n! y\rclient.id=a\\\r\n    b\\\n#c", "ab#c"),
            ("client.id=a\\\\\nacks=0", "a\\"),
            ("client.id=a\\", "a"),
            ("client.id=\\u00e4\\t\\q\\ud83d\\ude00", "ä\tq😀"),
            ("other=a\\\nclient.id=swallowed\nclient.id=b", "b"),
        ] {
            assert_eq!(values(text), [value], "{text}");
        }
    }

    #[test]
    fn backslashes_in_a_kcat_file_are_plain() {
        let text = "sasl.password=a\\b\\=\\u\\\nssl.key.password=c\\d";
        assert_eq!(values(text), ["a\\b=\\u\\", "c\\d"]);
        assert_eq!(values(&format!("{text}\nssl.protocol=TLS")), ["a\\b=\\u\\", "cd", "TLS"]);
    }

    #[test]
    fn a_broken_line_is_named_and_not_shown() {
        for text in [
            "\nssl.key.password=hunter2\\u12",
            "\nssl.keystore.location=a \\\nssl.key.password=hunter2",
            "\nssl.key.password;hunter2",
            "{\n  \"ssl.key.password\": \"hunter2\"\n}",
        ] {
            let error = parse(text).err().unwrap().to_string();
            assert!(error.starts_with("line 2 ") && !error.contains("hunter2"), "{error}");
        }
    }
}
