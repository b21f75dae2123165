//! Finds fields in JSON in one pass, without allocating, and checks the syntax of all that it passes.
//!
//! No crate does this job. The fast field-finding ones return values from malformed JSON, and `serde_json` takes longer
//! than the rest of a replay does. The tests hold this scanner to `serde_json`'s verdicts. Strings are not checked to
//! be UTF-8.

mod cursor;
mod edit;
mod layouts;
mod members;
mod outline;
mod plain_path;
mod shape;
mod shapes;
mod write;

use std::borrow::Cow;

pub use cursor::Cursor;
pub use edit::{EditFault, edit};
use members::{members, narrow_to_text};
pub use plain_path::PlainPath;
use write::push_string;
pub use write::write;

use super::Datum;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Malformed,
    TooDeep,
}

type Result<T> = std::result::Result<T, Fault>;

/// The JSON in a record's value, which may stand behind a byte order mark or Confluent's JSON Schema framing.
#[inline]
pub fn document(value: &[u8]) -> &[u8] {
    match value {
        [0xef, 0xbb, 0xbf, rest @ ..] => rest,
        [0, _, _, _, _, rest @ ..] if rest.starts_with(b"{\"") => rest,
        _ => value,
    }
}

/// The value at a dotted path, as written. A number indexes an array, and a name may itself hold dots.
/// Of repeated names the last counts, as in most parsers.
pub fn find<'a>(document: &'a [u8], path: &[u8]) -> Result<Option<&'a [u8]>> {
    Ok(search(document, path)?.field)
}

/// The same, where a path goes on through a string that holds JSON. The empty path is the whole document.
#[inline]
pub fn find_through_strings<'a>(document: &'a [u8], path: &str) -> Result<Option<Cow<'a, [u8]>>> {
    let Hits { field, string } = search(document, path.as_bytes())?;
    if path.is_empty() {
        return Ok(Some(document.trim_ascii().into()));
    }
    let (None, Some((string, rest))) = (field, string) else { return Ok(field.map(Cow::Borrowed)) };
    let inner = Cursor::new(string).string()?;
    if !is_container(&inner) {
        return Ok(None);
    }
    let found = find_through_strings(&inner, &path[path.len() - rest..])?;
    Ok(found.map(|field| field.into_owned().into()))
}

/// Replaces each document with what [`push_id`] would append, if that is quickly found and stands in it as it is.
pub fn narrow_to_plain_ids(documents: &mut [Option<&[u8]>], path: &str) {
    match initial_of(path.as_bytes()) {
        Some(_) => narrow_to_text(documents, path.as_bytes(), |document, members| plain_id_in(document, members, path)),
        None => documents.fill(None),
    }
}

/// `members` are where those of the object's own members start that may lie on `path`.
#[inline(never)]
fn plain_id_in<'a>(document: &'a [u8], members: &[usize], path: &str) -> Option<&'a [u8]> {
    let mut hits = Hits::default();
    members.iter().try_for_each(|&at| search_member(&document[at..], path.as_bytes(), &mut hits))?;
    match hits.field? {
        [b'"', text @ .., b'"'] if !text.is_empty() && !text.contains(&b'\\') => Some(text),
        number @ [b'-' | b'0'..=b'9', ..] => Some(number),
        _ => None,
    }
}

/// Whether `text` begins as an object or an array does.
pub fn is_container(text: &[u8]) -> bool {
    matches!(text.trim_ascii_start(), [b'{' | b'[', ..])
}

/// What lies on a path, as written.
#[derive(Default)]
struct Hits<'a> {
    field: Option<&'a [u8]>,
    /// A string before the path's end, and how many bytes of the path are left there.
    string: Option<(&'a [u8], usize)>,
}

#[inline]
fn search<'a>(document: &'a [u8], path: &[u8]) -> Result<Hits<'a>> {
    let mut hits = Hits::default();
    if let Some(initial) = initial_of(path)
        && members(document, initial, |member| search_member(member, path, &mut hits)).is_some()
    {
        return Ok(hits);
    }
    hits = Hits::default();
    let mut cursor = Cursor::new(document);
    cursor.find(path, &mut hits)?;
    cursor.end().map(|()| hits)
}

/// How the names start that can lie on `path`. `None` if that is the empty name.
#[inline(always)]
fn initial_of(path: &[u8]) -> Option<u8> {
    path.first().copied().filter(|&initial| initial != b'.')
}

/// Parses a member of a sound object only if its name, which has no escapes, lies on `path`.
#[inline(always)]
fn search_member<'a>(member: &'a [u8], path: &[u8], hits: &mut Hits<'a>) -> Option<()> {
    let name = &member[1..];
    let common = name.iter().zip(path).take_while(|&(&byte, &wanted)| byte == wanted && byte != b'"').count();
    let [b'"', rest @ ..] = &name[common..] else { return Some(()) };
    let mut cursor = Cursor::new(rest);
    cursor.eat(b':');
    if common < path.len() {
        // With a cursor of its own for this call, the other can stay in registers.
        return Cursor::new(cursor.rest).find_under(&path[..common], path, hits).ok();
    }
    hits.field = Some(cursor.skip().ok()?);
    Some(())
}

/// One whole JSON value. A number that is no 64-bit integer keeps its digits.
pub fn to_datum(document: &[u8]) -> Result<Datum<'_>> {
    let mut cursor = Cursor::new(document);
    let datum = cursor.datum()?;
    cursor.end().map(|()| datum)
}

/// The text of a string that [`Cursor::string`] has given.
pub fn text(bytes: Cow<'_, [u8]>) -> Result<Cow<'_, str>> {
    let text = match bytes {
        Cow::Borrowed(bytes) => str::from_utf8(bytes).ok().map(Cow::Borrowed),
        Cow::Owned(bytes) => String::from_utf8(bytes).ok().map(Cow::Owned),
    };
    text.ok_or(Fault::Malformed)
}

/// Appends the id that a value from [`find`] stands for, or says what the value is instead. Numbers stay as they were
/// written.
#[inline]
pub fn push_id(found: Option<&[u8]>, out: &mut Vec<u8>) -> std::result::Result<(), &'static str> {
    match found.ok_or("missing")? {
        b"\"\"" => return Err("empty"),
        [b'"', text @ .., b'"'] => unescape(text, out).ok_or("not valid Unicode")?,
        number @ [b'-' | b'0'..=b'9', ..] => out.extend_from_slice(number),
        [b'n', ..] => return Err("null"),
        [b'{', ..] => return Err("an object"),
        [b'[', ..] => return Err("an array"),
        _ => return Err("true or false"),
    }
    Ok(())
}

/// Appends what the inside of a JSON string stands for. `None` if it has half a surrogate pair.
#[inline]
fn unescape(mut text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    while let Some(at) = memchr::memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
        let (letter, length) = escape_at(&text[at..])?;
        out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
        text = &text[at + length..];
    }
    out.extend_from_slice(text);
    Some(())
}

/// The character that the escape at the front of `text` stands for, and the escape's length.
fn escape_at(text: &[u8]) -> Option<(char, usize)> {
    let unit =
        |escape: &[u8]| u16::from_str_radix(str::from_utf8(escape.strip_prefix(b"\\u")?.get(..4)?).ok()?, 16).ok();
    Some(match *text.get(1)? {
        b'u' => {
            let units = [unit(text), text.get(6..).and_then(unit)];
            let letter = char::decode_utf16(units.into_iter().flatten()).next()?.ok()?;
            (letter, 6 * letter.len_utf16())
        }
        b'b' => ('\x08', 2),
        b'f' => ('\x0c', 2),
        b'n' => ('\n', 2),
        b'r' => ('\r', 2),
        b't' => ('\t', 2),
        itself => (itself.into(), 2),
    })
}

impl<'a> Cursor<'a> {
    fn datum(&mut self) -> Result<Datum<'a>> {
        Ok(match self.peek() {
            b'{' => {
                let mut fields = std::collections::BTreeMap::new();
                self.object(|cursor, name| {
                    fields.insert(text(name)?, cursor.datum()?);
                    Ok(())
                })?;
                Datum::Object(fields.into_iter().collect())
            }
            b'[' => {
                let mut items = Vec::new();
                self.array(|cursor| cursor.datum().map(|item| items.push(item)))?;
                Datum::List(items)
            }
            b'"' => Datum::Text(text(self.string()?)?),
            _ => match text(self.skip()?.into())? {
                word if word == "null" => Datum::Null,
                word if word == "true" || word == "false" => Datum::Bool(word == "true"),
                digits => digits.parse().map_or(Datum::Decimal(digits), Datum::Int),
            },
        })
    }

    fn find(&mut self, path: &[u8], found: &mut Hits<'a>) -> Result<()> {
        match self.peek() {
            b'{' => self.object(|cursor, name| cursor.find_under(&name, path, found)),
            b'[' => {
                let mut index = 0_usize;
                self.array(|cursor| {
                    cursor.find_under(itoa::Buffer::new().format(index).as_bytes(), path, found)?;
                    index += 1;
                    Ok(())
                })
            }
            b'"' => self.skip().map(|string| found.string = Some((string, path.len()))),
            _ => self.skip().map(drop),
        }
    }

    /// Moves past the value of the member or element `name`, and looks into it if `path` starts with that name.
    #[inline(always)]
    fn find_under(&mut self, name: &[u8], path: &[u8], found: &mut Hits<'a>) -> Result<()> {
        match path.split_at_checked(name.len()) {
            Some((head, [])) if head == name => found.field = Some(self.skip()?),
            Some((head, [b'.', rest @ ..])) if head == name => self.find(rest, found)?,
            _ => drop(self.skip()?),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde::de::IgnoredAny;
    use serde_json::Value;

    use super::*;

    pub fn plain_id<'a>(document: &'a [u8], path: &str) -> Option<&'a [u8]> {
        let mut group = [Some(document)];
        narrow_to_plain_ids(&mut group, path);
        group[0]
    }

    #[test]
    fn agrees_with_serde_json_on_damaged_documents() {
        let sound = br#"{"a":[1,-0.5e+3,true,{"id":0}], "n" : null,"o":{"x":"long enough \"text\"","\u0069d":"\ud83d\ude00\n\u00e9"},"z":false}"#;
        let mut random = fastrand::Rng::with_seed(6);
        let mut accepted = 0;
        for _ in 0..50_000 {
            let mut document = sound.to_vec();
            for _ in 0..random.usize(1..3) {
                let at = random.usize(..document.len());
                let byte = *random.choice(b"{}[]\",:\\ \t\x010-.eu1a").unwrap();
                match random.u8(..3) {
                    0 => document[at] = byte,
                    1 => document.insert(at, byte),
                    _ => drop(document.remove(at)),
                }
            }
            let found = find(&document, b"o.id");
            let shown = document.escape_ascii();
            assert_eq!(found.is_ok(), serde_json::from_slice::<IgnoredAny>(&document).is_ok(), "{shown}");
            if let Ok(parsed) = serde_json::from_slice::<Value>(&document) {
                let expected = parsed["o"]["id"].as_str().map(str::as_bytes);
                let mut id = Vec::new();
                assert_eq!(push_id(found.unwrap(), &mut id).ok().map(|()| &id[..]), expected, "{shown}");
                assert!(plain_id(&document, "o.id").is_none_or(|plain| Some(plain) == expected), "{shown}");
                accepted += 1;
            }
        }
        assert!(accepted > 5_000, "{accepted}");
    }

    #[test]
    fn nesting_has_a_limit() {
        let nested = |levels: usize| format!(r#"{{"id":1,"a":{}{}}}"#, "[".repeat(levels), "]".repeat(levels));
        assert_eq!(find(nested(127).as_bytes(), b"id"), Ok(Some(&b"1"[..])));
        assert_eq!(find(nested(128).as_bytes(), b"id"), Err(Fault::TooDeep));
        assert_eq!(find(nested(200_000).as_bytes(), b"id"), Err(Fault::TooDeep));
    }
}
