//! A record's whole id: its parts, each in the form in which it is compared.
//!
//! An id of several parts is their [`list_line`]s with tabs between them. No such line holds a tab, so two different
//! ids never join into the same bytes.

use std::borrow::Cow;
use std::sync::Arc;

use super::undecided::{Reason, Undecided};
use super::{IdForm, IdSource, PlainId, list_line, shown};
use crate::Record;
use crate::decode::Decoder;

/// Takes the id from a record, exactly as the lists are matched against it.
#[derive(Clone, Debug)]
pub struct Identity {
    parts: Arc<[(IdSource, IdForm)]>,
    decoder: Arc<Decoder>,
}

impl Identity {
    /// `forms` has one for each source.
    pub(crate) fn new(sources: &[IdSource], forms: &[IdForm], decoder: Arc<Decoder>) -> Self {
        Self { parts: sources.iter().cloned().zip(forms.iter().copied()).collect(), decoder }
    }

    /// The record's id, which is never empty, or the reason why it has none.
    ///
    /// Pass the same buffer for every record, and nothing is allocated for each.
    #[inline]
    pub fn extract<'a>(&self, record: &Record<'_>, buffer: &'a mut Vec<u8>) -> Result<&'a [u8], Undecided> {
        buffer.clear();
        if let [(source, IdForm::Text)] = &self.parts[..] {
            source.push(record, &self.decoder, buffer)?;
            return Ok(buffer);
        }
        let mut part = Vec::new();
        for (source, form) in &*self.parts {
            part.clear();
            source.push(record, &self.decoder, &mut part)?;
            push_part(&part, *form, self.parts.len(), buffer)
                .map_err(|kind| Undecided(Reason::NotInForm { id: shown(&part), kind }))?;
        }
        Ok(buffer)
    }

    /// A quicker way to what [`Self::extract`] gives, if there is one.
    pub(crate) fn plain(&self) -> Option<PlainId> {
        let [(source, IdForm::Text)] = &self.parts[..] else { return None };
        PlainId::of(source, &self.decoder)
    }

    /// The line of a plain list that reads back as exactly `id`, which [`Self::extract`] has given.
    pub fn line<'a>(&self, id: &'a [u8]) -> Cow<'a, str> {
        if self.parts.len() > 1 { String::from_utf8_lossy(id) } else { list_line(id) }
    }
}

/// Appends the next part of an id that has `parts` in all. The error says what the part fails to be.
pub(super) fn push_part(part: &[u8], form: IdForm, parts: usize, id: &mut Vec<u8>) -> Result<(), &'static str> {
    if parts == 1 {
        return form.push(part, id);
    }
    let mut spelled = Vec::new();
    form.push(part, &mut spelled)?;
    id.extend((!id.is_empty()).then_some(b'\t'));
    id.extend_from_slice(list_line(&spelled).as_bytes());
    Ok(())
}
