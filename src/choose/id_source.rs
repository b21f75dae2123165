//! What identifies a record.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::headers::{ORIGINAL_OFFSET, ORIGINAL_PARTITION, REPLAYED};
use super::undecided::{Reason, Undecided};
use crate::payload::json;
use crate::{Code, Error, Record};

/// The part of a record that identifies it in a list of ids. It parses from, and displays as, the text in each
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
    /// `offset`: its partition and offset, as in `3:1042`. A replayed record has two offsets, so a list is refused
    /// where it matters which one is meant.
    Offset,
    /// `original-offset`: for a replayed record, the partition and offset that it was copied from.
    OriginalOffset,
    /// `own-offset`: for a replayed record, its partition and offset in the topic that is read.
    OwnOffset,
    /// `header:NAME`: the last header of this name, which is the one that Kafka's `lastHeader` gives a consumer.
    Header(Arc<str>),
    /// `value:PATH`: the string or number at this dotted path in a JSON value, such as `items.0.id`.
    Value(Arc<str>),
}

impl IdSource {
    /// The record's id, which is never empty, or the reason why it has none.
    ///
    /// The id is borrowed from the record where possible, and is otherwise written to `buffer`. Pass the same buffer
    /// for every record, and nothing is allocated for each.
    #[inline]
    pub fn extract<'a>(&self, record: &Record<'a>, buffer: &'a mut Vec<u8>) -> Result<&'a [u8], Undecided> {
        match self {
            Self::Key => match record.key() {
                None => Err(Undecided::because("it has no key")),
                Some([]) => Err(Undecided::because("its key is empty")),
                Some(key) => Ok(key),
            },
            Self::Offset | Self::OwnOffset => Ok(offset_id(record.partition, record.offset, buffer)),
            Self::OriginalOffset => original_offset_id(record, buffer),
            Self::Header(name) => {
                let is = match record.headers().filter(|(found, _)| *found == name.as_bytes()).last() {
                    None => "missing",
                    Some((_, None)) => "null",
                    Some((_, Some([]))) => "empty",
                    Some((_, Some(id))) => return Ok(id),
                };
                Err(Undecided(Reason::Header { name: name.clone(), is }))
            }
            Self::Value(path) => {
                let value = record.value().ok_or_else(|| Undecided::because("its value is null (a tombstone)"))?;
                let field = json::find(json::document(value), path.as_bytes());
                let field = field.map_err(|fault| Undecided::not_json(value, fault))?;
                json::id(field, buffer).map_err(|is| Undecided(Reason::Field { path: path.clone(), is }))
            }
        }
    }
}

/// Writes `PARTITION:OFFSET`.
fn offset_id(partition: i32, offset: i64, buffer: &mut Vec<u8>) -> &[u8] {
    buffer.clear();
    buffer.extend_from_slice(itoa::Buffer::new().format(partition).as_bytes());
    buffer.push(b':');
    buffer.extend_from_slice(itoa::Buffer::new().format(offset).as_bytes());
    buffer
}

/// Dead-letter frameworks write `x-original-*` headers too, in other forms, so only a replay's are read.
fn original_offset_id<'a>(record: &Record<'_>, buffer: &'a mut Vec<u8>) -> Result<&'a [u8], Undecided> {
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
    match number(partition).zip(number(offset)) {
        Some((partition, offset)) => Ok(offset_id(partition, offset, buffer)),
        None => Err(Undecided::because("its header x-original-partition or x-original-offset holds no number")),
    }
}

impl FromStr for IdSource {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_dotted =
            |path: &str| !path.starts_with("$.") && !path.contains('[') && !path.split('.').any(str::is_empty);
        let problem = match text.split_once(':') {
            None if text == "key" => return Ok(Self::Key),
            None if text == "offset" => return Ok(Self::Offset),
            None if text == "own-offset" => return Ok(Self::OwnOffset),
            None if text == "original-offset" => return Ok(Self::OriginalOffset),
            Some(("header", name)) if !name.is_empty() => return Ok(Self::Header(name.into())),
            Some(("value", path)) if is_dotted(path) => return Ok(Self::Value(path.into())),
            Some(("value", _)) => {
                "the path is names with dots between them, such as value:order.id or value:items.0.id"
            }
            _ => "expected key, offset, original-offset, own-offset, header:NAME or value:PATH, such as value:order.id",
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
            Self::Offset => formatter.write_str("offset"),
            Self::OwnOffset => formatter.write_str("own-offset"),
            Self::OriginalOffset => formatter.write_str("original-offset"),
            Self::Header(name) => write!(formatter, "header:{name}"),
            Self::Value(path) => write!(formatter, "value:{path}"),
        }
    }
}
