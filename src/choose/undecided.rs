//! Why a record could be neither chosen nor left out.

use std::fmt;
use std::sync::Arc;

use super::shown;
use crate::Record;
use crate::payload::json::{self, Fault};

const MAX_SHOWN_HEADERS: usize = 10;

/// Why a record has no id, or why a filter gives no answer for it.
///
/// It displays as a clause about the record, such as `its header event-id is missing`. The wording may change.
#[derive(Clone, Debug)]
pub struct Undecided(pub(super) Reason);

/// A wrong id source leaves every record of a topic undecided, so a reason is put into words only when it is shown.
#[derive(Clone, Debug)]
pub(super) enum Reason {
    Fixed(&'static str),
    Header { name: Arc<str>, is: &'static str },
    Field { path: Arc<str>, is: &'static str },
    Filter(Box<cel::ExecutionError>),
    TooCostly,
}

impl Undecided {
    pub(super) fn because(reason: &'static str) -> Self {
        Self(Reason::Fixed(reason))
    }

    pub(super) fn not_json(value: &[u8], fault: Fault) -> Self {
        let document = json::document(value).trim_ascii_start();
        let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
        Self::because(match document {
            _ if fault == Fault::TooDeep => "its value is JSON nested more than 128 levels deep",
            [] => "its value is empty",
            [0, _, _, _, _, ..] => "its value is not JSON; it looks like Confluent Avro or Protobuf framing",
            [b'{' | b'[', ..] if str::from_utf8(document).is_err() => "its value is not UTF-8, as JSON must be",
            [b'{' | b'[', ..] => "its value is malformed JSON",
            _ if value.iter().take(64).any(is_binary) => {
                "its value is not JSON; it is binary, perhaps Avro or Protobuf"
            }
            _ => "its value is not JSON",
        })
    }

    /// Whether the filter used up the memory or the work that one record may take.
    pub(crate) fn is_too_costly(&self) -> bool {
        matches!(self.0, Reason::TooCostly)
    }

    /// The reason, and on a second line the part of the record in which to look for the right name.
    pub(crate) fn with_evidence(&self, record: &Record<'_>) -> String {
        if let Reason::Header { .. } = self.0 {
            let names: Vec<_> = record.headers().take(MAX_SHOWN_HEADERS).map(|(name, _)| shown(name)).collect();
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            return format!("{self}\nits headers: {names}");
        }
        record.value().map_or_else(|| self.to_string(), |value| format!("{self}\nits value: {}", shown(value)))
    }
}

impl fmt::Display for Undecided {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Reason::Fixed(reason) => formatter.write_str(reason),
            Reason::Header { name, is } => write!(formatter, "its header {name} is {is}"),
            Reason::Field { path, is } => write!(formatter, "its field {path} is {is}"),
            Reason::Filter(error) => formatter.write_str(&super::filter::describe_failure(error)),
            Reason::TooCostly => {
                formatter.write_str("the filter needs more memory or work for it than one record may take")
            }
        }
    }
}

impl std::error::Error for Undecided {}
