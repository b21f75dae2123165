//! Why a record could be neither chosen nor left out.

use std::fmt;
use std::sync::Arc;

use super::filter::COMPARISON;
use super::shown;
use crate::Record;
use crate::payload::json::{self, Fault};

const SHOWN_HEADERS: usize = 10;

/// Cheap to make, since a wrong `--id` leaves every record of a topic undecided. The words come only when shown.
#[derive(Clone, Debug, PartialEq)]
pub enum Undecided {
    Because(&'static str),
    Header {
        name: Arc<str>,
        is: &'static str,
    },
    Field {
        path: Arc<str>,
        is: &'static str,
    },
    Filter(Box<cel::ExecutionError>),
    /// The filter used up its allowance of memory or of work.
    TooCostly,
}

impl Undecided {
    /// The reason, and on a second line the part of the record in which to look for the right name.
    pub fn with_evidence(&self, record: &Record<'_>) -> String {
        if let Self::Header { .. } = self {
            let names: Vec<_> = record.headers().take(SHOWN_HEADERS).map(|(name, _)| shown(name)).collect();
            return format!("{self}\nits headers: {}", if names.is_empty() { "none".into() } else { names.join(", ") });
        }
        record.value().map_or_else(|| self.to_string(), |value| format!("{self}\nits value: {}", shown(value)))
    }

    pub(super) fn not_json(value: &[u8], fault: Fault) -> Self {
        Self::Because(match (fault, json::document(value).trim_ascii_start()) {
            (Fault::TooDeep, _) => "its value is JSON nested more than 128 levels deep",
            (_, []) => "its value is empty",
            (_, [0, _, _, _, _, ..]) => "its value is not JSON; it looks like Confluent Avro or Protobuf framing",
            (_, [3, 0 | 5, ..]) => "its value is not JSON; it looks like AWS Glue Avro or Protobuf framing",
            (_, [0xc3, 1, ..] | [b'O', b'b', b'j', 1, ..]) => "its value is not JSON; it looks like Avro",
            (_, [0x1f, 0x8b, ..]) => "its value is not JSON; it looks compressed with gzip",
            (_, [b'{' | b'[', ..]) if str::from_utf8(json::document(value)).is_err() => {
                "its value is not UTF-8, as JSON must be"
            }
            (_, [b'{' | b'[', ..]) => "its value is malformed JSON",
            _ if value.iter().take(64).any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) => {
                "its value is not JSON; it is binary, perhaps Avro or Protobuf"
            }
            _ => "its value is not JSON",
        })
    }
}

impl fmt::Display for Undecided {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Because(reason) => formatter.write_str(reason),
            Self::Header { name, is } => write!(formatter, "its header {name} is {is}"),
            Self::Field { path, is } => write!(formatter, "its field {path} is {is}"),
            Self::TooCostly => {
                formatter.write_str("the filter needs more memory or work for it than one record may take")
            }
            Self::Filter(error) => match &**error {
                cel::ExecutionError::FunctionError { function, message } if function == COMPARISON => {
                    write!(formatter, "the filter compares {message}")
                }
                cel::ExecutionError::NoSuchKey(name) => {
                    write!(formatter, "the filter reads {name:.80}, which it lacks; test with has() or `in` first")
                }
                // The error may quote a whole value.
                error => write!(formatter, "the filter failed: {:.200}", error.to_string()),
            },
        }
    }
}
