//! What identifies a record.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::headers::{ORIGINAL_OFFSET, ORIGINAL_PARTITION, REPLAYED};
use super::undecided::{Reason, Undecided};
use crate::decode::{Decoder, Field, Part, is_dotted_path};
use crate::payload::{Datum, json};
use crate::{Code, Error, Record};

/// What identifies a record in a list of ids, alone or with others. It parses from, and displays as, the text in each
/// variant's description.
///
/// ```
/// use kreplay::replay::IdSource;
///
/// assert_eq!("value:payment.id".parse::<IdSource>()?, IdSource::Value("payment.id".into()));
/// # Ok::<(), kreplay::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(into = "String", try_from = "String")]
#[non_exhaustive]
pub enum IdSource {
    /// `key`: the record's key.
    Key,
    /// `key:PATH`: the string or number at this dotted path in the key.
    KeyField(Arc<str>),
    /// `offset`: its partition and offset, as in `3:1042`. A replayed record has two offsets, so a list is refused
    /// where it matters which one is meant.
    Offset,
    /// `original-offset`: for a replayed record, the partition and offset that it was copied from.
    OriginalOffset,
    /// `own-offset`: for a replayed record, its partition and offset in the topic that is read.
    OwnOffset,
    /// `header:NAME`: the last header of this name, which is the one that Kafka's `lastHeader` gives a consumer.
    Header(Arc<str>),
    /// `value:PATH`: the string or number at this dotted path in the value, such as `items.0.id`.
    Value(Arc<str>),
}

impl IdSource {
    /// Whether it is a partition and an offset.
    pub(crate) fn is_offset(&self) -> bool {
        matches!(self, Self::Offset | Self::OriginalOffset | Self::OwnOffset)
    }

    /// The part of the record that it reaches into, or decodes.
    pub(crate) fn decoded_part(&self, decoder: &Decoder) -> Option<Part> {
        match self {
            Self::Key if !decoder.has_format_for(&Part::Key) => None,
            Self::Key | Self::KeyField(_) => Some(Part::Key),
            Self::Value(_) => Some(Part::Value),
            _ => None,
        }
    }

    /// Appends the record's id, which is never empty, or gives the reason why it has none.
    #[inline]
    pub(crate) fn push(&self, record: &Record<'_>, decoder: &Decoder, out: &mut Vec<u8>) -> Result<(), Undecided> {
        match self {
            Self::Key => match record.key() {
                None => return Err(Undecided::because("it has no key")),
                Some([]) => return Err(Undecided::because("its key is empty")),
                Some(_) if decoder.has_format_for(&Part::Key) => push_field(record, Part::Key, None, decoder, out)?,
                Some(key) => out.extend_from_slice(key),
            },
            Self::Offset | Self::OwnOffset => push_offset(record.partition, record.offset, out),
            Self::OriginalOffset => push_original_offset(record, out)?,
            Self::Header(name) => {
                let lacking = |is| Err(Undecided(Reason::Header { name: name.clone(), is }));
                let decoded = decoder.headers_with_formats().find(|(decoded, _)| *decoded == &**name);
                match (record.last_header(name.as_bytes()), decoded) {
                    (None, _) => return lacking("missing"),
                    (Some(None), _) => return lacking("null"),
                    (Some(Some([])), _) => return lacking("empty"),
                    (Some(Some(_)), Some((_, part))) => push_field(record, part.clone(), None, decoder, out)?,
                    (Some(Some(id)), None) => out.extend_from_slice(id),
                }
            }
            Self::KeyField(path) => push_field(record, Part::Key, Some(path), decoder, out)?,
            Self::Value(path) => push_field(record, Part::Value, Some(path), decoder, out)?,
        }
        Ok(())
    }
}

/// With no `path`, the id is the whole part.
#[inline]
fn push_field(
    record: &Record<'_>,
    part: Part,
    path: Option<&Arc<str>>,
    decoder: &Decoder,
    out: &mut Vec<u8>,
) -> Result<(), Undecided> {
    let Some(payload) = decoder.open(record, &part).map_err(|fault| Undecided::undecoded(&part, fault))? else {
        return Err(Undecided::because(if part == Part::Key {
            "it has no key"
        } else {
            "its value is null (a tombstone)"
        }));
    };
    let pushed = match payload.find(path.map_or("", |path| path)).map_err(|fault| Undecided::undecoded(&part, fault))? {
        None => Err("missing"),
        Some(Field::Json(text)) => json::push_id(Some(&text), out),
        Some(Field::Datum(datum)) => push_datum(&datum, out),
    };
    pushed.map_err(|is| Undecided(Reason::Field { part, path: path.cloned().unwrap_or_default(), is }))
}

/// The error says what the datum is, if it can be no id.
#[inline]
fn push_datum(datum: &Datum<'_>, out: &mut Vec<u8>) -> Result<(), &'static str> {
    let mut digits = itoa::Buffer::new();
    let id = match datum {
        Datum::Text(text) | Datum::Decimal(text) => text.as_bytes(),
        Datum::Bytes(bytes) => bytes,
        Datum::Int(int) => digits.format(*int).as_bytes(),
        Datum::UInt(int) => digits.format(*int).as_bytes(),
        Datum::Time { stored, .. } => digits.format(*stored).as_bytes(),
        Datum::Float(_) => return json::write(datum, out).then_some(()).ok_or("not a finite number"),
        Datum::Unset(default) => return push_datum(default, out),
        Datum::Null => return Err("null"),
        Datum::Bool(_) => return Err("true or false"),
        Datum::List(_) => return Err("an array"),
        Datum::Object(_) => return Err("an object"),
    };
    out.extend_from_slice(id);
    if id.is_empty() { Err("empty") } else { Ok(()) }
}

/// Writes `PARTITION:OFFSET`.
fn push_offset(partition: i32, offset: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(partition).as_bytes());
    out.push(b':');
    out.extend_from_slice(itoa::Buffer::new().format(offset).as_bytes());
}

/// Dead-letter frameworks write `x-original-*` headers too, in other forms, so only a replay's are read.
fn push_original_offset(record: &Record<'_>, out: &mut Vec<u8>) -> Result<(), Undecided> {
    fn number<T: FromStr>(digits: Option<&[u8]>) -> Option<T> {
        str::from_utf8(digits?).ok()?.parse().ok()
    }
    let mut is_replayed = false;
    let mut partition = None;
    let mut offset = None;
    for (name, value) in record.headers() {
        match name {
            REPLAYED => is_replayed = value == Some(b"true"),
            ORIGINAL_PARTITION => partition = value,
            ORIGINAL_OFFSET => offset = value,
            _ => {}
        }
    }
    if !is_replayed {
        return Err(Undecided::because("it is not a replayed record, so it has no original offset"));
    }
    let Some((partition, offset)) = number(partition).zip(number(offset)) else {
        return Err(Undecided::because("its header x-original-partition or x-original-offset holds no number"));
    };
    push_offset(partition, offset, out);
    Ok(())
}

impl FromStr for IdSource {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let problem = match text.split_once(':') {
            None if text == "key" => return Ok(Self::Key),
            None if text == "offset" => return Ok(Self::Offset),
            None if text == "own-offset" => return Ok(Self::OwnOffset),
            None if text == "original-offset" => return Ok(Self::OriginalOffset),
            Some(("header", name)) if !name.is_empty() => return Ok(Self::Header(name.into())),
            Some(("key", path)) if is_dotted_path(path) => return Ok(Self::KeyField(path.into())),
            Some(("value", path)) if is_dotted_path(path) => return Ok(Self::Value(path.into())),
            Some(("key" | "value", _)) => {
                "the path is names with dots between them, such as value:order.id or value:items.0.id"
            }
            _ => {
                "expected key, offset, original-offset, own-offset, header:NAME, key:PATH or value:PATH, such as value:order.id"
            }
        };
        Err(Error::invalid(Code::Usage, problem))
    }
}

impl TryFrom<String> for IdSource {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<IdSource> for String {
    fn from(source: IdSource) -> Self {
        source.to_string()
    }
}

impl fmt::Display for IdSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key => formatter.write_str("key"),
            Self::KeyField(path) => write!(formatter, "key:{path}"),
            Self::Offset => formatter.write_str("offset"),
            Self::OwnOffset => formatter.write_str("own-offset"),
            Self::OriginalOffset => formatter.write_str("original-offset"),
            Self::Header(name) => write!(formatter, "header:{name}"),
            Self::Value(path) => write!(formatter, "value:{path}"),
        }
    }
}
