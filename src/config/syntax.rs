//! The lines of a properties file, as `java.util.Properties` or kcat reads them.
//!
//! The two differ in what a backslash means, which matters in a password. A key that only librdkafka has is read as
//! kcat reads it, and so is a whole file that has such a key and none that only Java has.

use super::keys::{holds_pem, is_java_only, is_librdkafka_only, known_key};
use crate::{Error, Result};

pub struct Entry {
    pub key: &'static str,
    pub value: String,
    pub line: usize,
}

/// The entries whose keys concern us.
pub fn parse(text: &str) -> Result<Vec<Entry>> {
    let text = text.replace("\r\n", "\n");
    let lines = || text.split(['\n', '\r']).map(|line| line.trim_start_matches(is_blank));
    let has = |kind: fn(&str) -> bool| lines().filter_map(leading_key).any(kind);
    let is_kcat = has(is_librdkafka_only) && !has(is_java_only);

    let mut entries = Vec::new();
    let mut lines = lines().zip(1..);
    while let Some((first, line)) = lines.next() {
        if first.is_empty() || first.starts_with(['#', '!']) {
            continue;
        }
        let wrong = |why: &str| Error::invalid("config", format!("line {line} {why}"));
        let key = leading_key(first);
        let spans_lines = key.is_some_and(|key| holds_pem(key) || key == "sasl.jaas.config");
        let literal = !spans_lines && (is_kcat || key.is_some_and(is_librdkafka_only));
        let (mut whole, mut last) = (String::new(), first);
        while let Some(front) = continued(last, spans_lines).filter(|_| !literal) {
            whole.push_str(front);
            last = lines.next().map_or("", |(next, _)| next);
            if key.is_some() && leading_key(last).is_some() {
                return Err(wrong("ends in a backslash, which makes the next setting a part of its value")
                    .with_hint("remove the backslash, or double it if it belongs to the value"));
            }
        }
        whole.push_str(last);

        let (name, value) = split(&whole);
        let Some(key) = unescape(name).and_then(|name| known_key(&name)) else {
            if let Some(key) = key {
                return Err(wrong(&format!("has no = after {key}")).with_hint("write each setting as KEY=VALUE"));
            }
            continue;
        };
        let value = if literal { Some(value.replace("\\:", ":").replace("\\=", "=")) } else { unescape(value) };
        let value = value.ok_or_else(|| {
            wrong("has a \\u without four hex digits").with_hint("in a Java properties file, write a backslash as \\\\")
        })?;
        // Both clients trim every value, passwords too.
        entries.push(Entry { key, value: value.trim_matches(is_blank).into(), line });
    }
    Ok(entries)
}

/// A file that was pasted from a web page, or joined from several, has the last three.
fn is_blank(letter: char) -> bool {
    letter <= ' ' || matches!(letter, '\u{a0}' | '\u{200b}' | '\u{feff}')
}

/// The known key that a line starts with, even in the quotes of JSON or of a spreadsheet.
fn leading_key(line: &str) -> Option<&'static str> {
    let mut words =
        line.trim_start_matches('"').split(|letter: char| !letter.is_alphanumeric() && !"._-".contains(letter));
    known_key(words.next()?)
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
    Some(String::from_utf16_lossy(&units))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> Vec<String> {
        parse(text).unwrap().into_iter().map(|entry| entry.value).collect()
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
