//! What identifies a record.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::Undecided;
use crate::Record;
use crate::payload::json;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum IdSource {
    Key,
    /// `PARTITION:OFFSET`.
    Offset,
    /// `PARTITION:OFFSET` of the record that this one is a replayed copy of.
    OriginalOffset,
    /// As `Offset`, from a user who knows that the records are replayed and means this topic's offsets.
    OwnOffset,
    /// The last header of this name, which is the one that Kafka's `lastHeader` gives a consumer.
    Header(Arc<str>),
    /// A dotted path into a JSON value.
    Value(Arc<str>),
}

impl IdSource {
    pub fn is_key(&self) -> bool {
        *self == Self::Key
    }

    /// The record's id, which is never empty. It is put in `scratch` only if the record does not hold it as it is.
    #[inline]
    pub fn extract<'a>(&self, record: &Record<'a>, scratch: &'a mut Vec<u8>) -> Result<&'a [u8], Undecided> {
        match self {
            Self::Key => match record.key() {
                None => Err(Undecided::Because("it has no key")),
                Some([]) => Err(Undecided::Because("its key is empty")),
                Some(key) => Ok(key),
            },
            Self::Offset | Self::OwnOffset => Ok(position(record.partition, record.offset, scratch)),
            Self::OriginalOffset => {
                original_position(record).map(|(partition, offset)| position(partition, offset, scratch))
            }
            Self::Header(name) => {
                let is = match record.headers().filter(|header| header.0 == name.as_bytes()).last() {
                    None => "missing",
                    Some((_, None)) => "null",
                    Some((_, Some([]))) => "empty",
                    Some((_, Some(id))) => return Ok(id),
                };
                Err(Undecided::Header { name: name.clone(), is })
            }
            Self::Value(path) => {
                let value = record.value().ok_or(Undecided::Because("its value is null (a tombstone)"))?;
                let found = json::find(json::document(value), path.as_bytes());
                let found = found.map_err(|fault| Undecided::not_json(value, fault))?;
                json::id(found, scratch).map_err(|is| Undecided::Field { path: path.clone(), is })
            }
        }
    }
}

fn position(partition: i32, offset: i64, scratch: &mut Vec<u8>) -> &[u8] {
    scratch.clear();
    scratch.extend_from_slice(itoa::Buffer::new().format(partition).as_bytes());
    scratch.push(b':');
    scratch.extend_from_slice(itoa::Buffer::new().format(offset).as_bytes());
    scratch
}

/// Dead-letter frameworks write `x-original-*` headers too, in other forms, so only a replay's are read.
fn original_position(record: &Record<'_>) -> Result<(i32, i64), Undecided> {
    fn number<T: FromStr>(digits: Option<&[u8]>) -> Option<T> {
        str::from_utf8(digits?).ok()?.parse().ok()
    }
    let mut is_replayed = false;
    let mut partition = None;
    let mut offset = None;
    for (name, value) in record.headers() {
        match name {
            b"x-replayed" => is_replayed = value == Some(b"true"),
            b"x-original-partition" => partition = value,
            b"x-original-offset" => offset = value,
            _ => {}
        }
    }
    if !is_replayed {
        return Err(Undecided::Because("it is not a replayed record, so it has no original offset"));
    }
    let position = number(partition).zip(number(offset));
    position.ok_or(Undecided::Because("its header x-original-partition or x-original-offset holds no number"))
}

impl FromStr for IdSource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':') {
            None if text == "key" => Ok(Self::Key),
            None if text == "offset" => Ok(Self::Offset),
            None if text == "own-offset" => Ok(Self::OwnOffset),
            None if text == "original-offset" => Ok(Self::OriginalOffset),
            Some(("header", name)) if !name.is_empty() => Ok(Self::Header(name.into())),
            Some(("value", path))
                if path.starts_with("$.") || path.contains('[') || path.split('.').any(str::is_empty) =>
            {
                Err("the path is names with dots between them, such as value:order.id or value:items.0.id".into())
            }
            Some(("value", path)) => Ok(Self::Value(path.into())),
            _ => Err(
                "expected key, offset, original-offset, own-offset, header:NAME or value:PATH, such as value:order.id"
                    .into(),
            ),
        }
    }
}

impl fmt::Display for IdSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key => formatter.write_str("key"),
            Self::Offset => formatter.write_str("offset"),
            Self::OwnOffset => formatter.write_str("own-offset"),
            Self::OriginalOffset => formatter.write_str("original-offset"),
            Self::Header(name) => write!(formatter, "header:{name}"),
            Self::Value(path) => write!(formatter, "value:{path}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::choose::with_record;
    use crate::record::Header;

    /// The id, or the reason in brackets.
    fn id(source: &str, key: Option<&[u8]>, value: Option<&[u8]>, headers: &[Header<'_>]) -> String {
        with_record(key, value, headers, |record| {
            match source.parse::<IdSource>().unwrap().extract(record, &mut vec![1]) {
                Ok(id) => String::from_utf8(id.into()).unwrap(),
                Err(reason) => format!("({reason})"),
            }
        })
    }

    #[test]
    fn is_shown_as_typed() {
        for text in ["key", "offset", "original-offset", "header:ce:id", "value:order.id"] {
            assert_eq!(text.parse::<IdSource>().unwrap().to_string(), text);
        }
        for text in ["", "value", "value:", "header:", "value:a..b", "value:$.a", "value:a[0]", "value.id", "key:a"] {
            assert!(text.parse::<IdSource>().is_err(), "{text}");
        }
    }

    #[test]
    fn takes_keys_offsets_and_headers() {
        assert_eq!(id("key", Some(b"k"), None, &[]), "k");
        assert_eq!(id("key", None, None, &[]), "(it has no key)");
        assert_eq!(id("key", Some(b""), None, &[]), "(its key is empty)");
        assert_eq!(id("offset", None, None, &[]), "3:0");
        assert_eq!(id("header:id", None, None, &[(b"id", Some(b"1")), (b"id", Some(b"2")), (b"x", None)]), "2");
        assert_eq!(id("header:id", None, None, &[(b"ID", Some(b"1"))]), "(its header id is missing)");
    }

    #[test]
    fn takes_the_original_offset_of_a_replayed_record_only() {
        let headers: [Header<'_>; 4] = [
            (b"x-original-offset", Some(b"\0\0\0\0\0\0\0\x07")),
            (b"x-replayed", Some(b"true")),
            (b"x-original-partition", Some(b"1")),
            (b"x-original-offset", Some(b"42")),
        ];
        assert_eq!(id("original-offset", None, None, &headers), "1:42");
        assert!(id("original-offset", None, None, &headers[2..]).contains("not a replayed record"));
        assert!(id("original-offset", None, None, &headers[..3]).contains("holds no number"));
    }

    #[test]
    fn takes_json_fields() {
        for (path, value, expected) in [
            ("id", r#"{"id":42}"#, "42"),
            ("id", r#" { "id" : "42" } "#, "42"),
            ("id", r#"{"id":18446744073709551615}"#, "18446744073709551615"),
            ("id", r#"{"a":{"id":1},"id":"caf\u00e9\/"}"#, "café/"),
            ("a.id", r#"{"id":1,"a":{"id":2}}"#, "2"),
            ("a.id", r#"{"a.id":3}"#, "3"),
            ("a.1.id", r#"{"a":[{"id":1},{"id":2}]}"#, "2"),
            ("id", "\0\0\0\0\x07{\"id\":5}", "5"),
            ("id", "\u{feff}{\"id\":5}", "5"),
            ("id", r#"{"id":null}"#, "(its field id is null)"),
            ("id", r#"{"id":{}}"#, "(its field id is an object)"),
            ("id", r#"{"identity":1}"#, "(its field id is missing)"),
            ("id", r#"{"id":1,"cut":"#, "(its value is malformed JSON)"),
            ("id", r#"{"id":1}{"id":2}"#, "(its value is malformed JSON)"),
            ("id", "\0\0\0\0\x07\x0242", "(its value is not JSON; it looks like Confluent Avro or Protobuf framing)"),
        ] {
            assert_eq!(id(&format!("value:{path}"), None, Some(value.as_bytes()), &[]), expected, "{value}");
        }
    }
}
