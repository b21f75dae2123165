//! The most common edit: a literal in place of a field of a JSON value. It needs no copy of the record to work on.

use std::ops::Range;

use crate::Record;
use crate::decode::{Decoder, Part};
use crate::mapping::provenance;
use crate::payload::json::PlainPath;
use crate::record::Replacement;

#[derive(Clone, Copy)]
pub struct PlainEdit<'a> {
    pub(super) place: &'a str,
    pub(super) path: &'a PlainPath,
    pub(super) literal: &'a [u8],
    pub(super) decoder: &'a Decoder,
}

impl<'a> PlainEdit<'a> {
    /// As in `value:order.currency`.
    pub fn place(&self) -> &'a str {
        self.place
    }

    /// Whether the value is plainly sound JSON that has the field once. The edit then cannot fail.
    #[inline]
    pub fn fits(&self, record: &Record<'_>) -> bool {
        self.document(record).is_some_and(|document| self.path.is_plainly_in(document))
    }

    /// For a record that it [fits](Self::fits). `None` if the field has the literal already, or if the record has a
    /// provenance or `x-replay-mended` header, which the copy would have to rename or replace.
    #[inline(always)]
    pub fn replacement_in(&self, record: &Record<'_>) -> Option<Replacement<'a>> {
        let replacement = self.locate(record, PlainPath::first_match)?;
        let is_change = record.value()?[replacement.span.clone()] != *self.literal;
        (is_change && !provenance::has_reserved_header(record) && !provenance::is_mended(record)).then_some(replacement)
    }

    /// For a value that is known to be sound. `None` unless the field is there, and plainly the only one.
    #[inline(always)]
    pub(super) fn in_sound_value(&self, record: &Record<'_>) -> Option<Replacement<'a>> {
        self.locate(record, PlainPath::only_match)
    }

    #[inline(always)]
    fn locate(
        &self,
        record: &Record<'_>,
        find: impl Fn(&PlainPath, &[u8]) -> Option<Range<usize>>,
    ) -> Option<Replacement<'a>> {
        let document = self.document(record)?;
        let span = find(self.path, document)?;
        let framing = record.value()?.len() - document.len();
        Some(Replacement { span: framing + span.start..framing + span.end, text: self.literal })
    }

    /// The JSON with which the value ends.
    #[inline(always)]
    fn document<'r>(&'r self, record: &Record<'r>) -> Option<&'r [u8]> {
        self.decoder.bare_json(record, &Part::Value).or_else(|| {
            let payload = self.decoder.open(record, &Part::Value).ok()??;
            (payload.is_json() && !payload.may_be_encrypted).then_some(payload.body)
        })
    }
}
