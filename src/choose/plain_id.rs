//! Ids that mostly stand in a record as they are, and so are found without a copy.

use std::sync::Arc;

use super::IdSource;
use crate::Record;
use crate::decode::{Decoder, Part};
use crate::payload::json;

pub enum PlainId {
    Key,
    /// At this path in the value.
    JsonField(Arc<str>),
}

impl PlainId {
    pub(super) fn of(source: &IdSource, decoder: &Decoder) -> Option<Self> {
        match source {
            IdSource::Key if !decoder.has_format_for(&Part::Key) => Some(Self::Key),
            IdSource::Value(path) if decoder.reads_only_json() => Some(Self::JsonField(path.clone())),
            _ => None,
        }
    }

    /// Sets each record's place in `ids` to its id. `None` leaves the record to [`Identity`](super::Identity).
    #[inline(always)]
    pub fn find<'a>(&self, records: &[Record<'a>], ids: &mut [Option<&'a [u8]>]) {
        for (id, record) in ids.iter_mut().zip(records) {
            *id = match self {
                Self::Key => record.key().filter(|key| !key.is_empty()),
                Self::JsonField(_) => record.value().map(json::document),
            };
        }
        if let Self::JsonField(path) = self {
            json::narrow_to_plain_ids(ids, path);
        }
    }
}
