//! Correcting records on their way: setting and removing fields and headers.
//!
//! The same record always gives the same bytes, which is what lets a rerun and a verification compare copies.

mod edit;
mod plain;
mod step;

pub use edit::Edit;
pub use plain::PlainEdit;
use step::{Step, StepBuffers};

use super::provenance::MENDED;
use crate::choose::{Undecided, shown};
use crate::decode::{Decode, Decoder, Field, Part, SchemaUse};
use crate::record::KeptRecord;
use crate::{Code, Error, Record, Result};

/// The edits of a job, compiled.
#[derive(Default)]
pub struct Edits(Vec<Step>);

/// What is known of a record before it is edited.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Soundness {
    Unknown,
    /// A survey has made the same edits to it, and none failed. So the syntax of its JSON need not be checked again.
    Surveyed,
    /// As `Surveyed`, and any change to it is a [`PlainEdit`] that [fits](PlainEdit::fits) it.
    Plain,
}

/// Buffers that one record after another uses.
#[derive(Default)]
pub struct MendingBuffers {
    drafts: Drafts,
    /// The places that have changed, with commas between them.
    places: Vec<u8>,
    headers: Vec<u8>,
}

#[derive(Default)]
struct Drafts {
    /// The record after the steps so far.
    current: KeptRecord,
    next: KeptRecord,
    step: StepBuffers,
}

/// What one edit does to a record. Both sides are JSON, and `None` where the field or header is absent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// As in `value:order.currency`.
    pub place: String,
    /// In the source.
    pub before: Option<String>,
    /// In the copy.
    pub after: Option<String>,
}

impl Edits {
    pub fn compile(edits: &[Edit], decodes: &[Decode]) -> Result<Self> {
        let steps = edits.iter().map(|edit| Step::compile(edit, decodes)).collect::<Result<Vec<_>>>()?;
        for (index, step) in steps.iter().enumerate() {
            if let Some(later) = steps[index + 1..].iter().find(|later| step.shifts_index_of(later)) {
                let (removed, later) = (shown(&*step.place), shown(&*later.place));
                let message = format!("once {removed} is removed, {later} names another item than in the source");
                return Err(Error::invalid(Code::Edit, message)
                    .with_hint("remove items from the highest index down, or set the whole list"));
            }
        }
        Ok(Self(steps))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The only edit, if it is a plain one.
    pub fn plain<'a>(&'a self, decoder: &'a Decoder) -> Option<PlainEdit<'a>> {
        let [step] = &self.0[..] else { return None };
        step.as_plain(decoder)
    }

    pub fn edit_keys(&self) -> bool {
        self.0.iter().any(Step::edits_key)
    }

    pub fn read_letters(&self) -> bool {
        self.0.iter().any(Step::reads_letters)
    }

    /// Notes the parts that the edits decode.
    pub fn add_schema_use(&self, decoder: &Decoder, purpose: &mut SchemaUse) {
        self.0.iter().for_each(|step| step.add_schema_use(decoder, purpose));
    }

    /// The mended record, with a header that lists the places that have changed. It is `source` if none has.
    #[inline]
    pub fn apply<'a>(
        &self,
        source: &Record<'a>,
        soundness: Soundness,
        decoder: &Decoder,
        buffers: &'a mut MendingBuffers,
    ) -> Result<Record<'a>, Undecided> {
        let MendingBuffers { drafts, places, headers } = buffers;
        let mut mended = self.apply_steps(source, soundness, decoder, drafts, places)?;
        if places.is_empty() {
            return Ok(mended);
        }
        mended.letter = source.letter;
        Ok(mended.with_headers(
            mended.headers().filter(|(name, _)| *name != MENDED),
            &[(MENDED, Some(places))],
            headers,
        ))
    }

    /// Fails as [`Self::apply`] does, and otherwise says whether the mended record has a key.
    pub fn check(
        &self,
        source: &Record<'_>,
        decoder: &Decoder,
        buffers: &mut MendingBuffers,
    ) -> Result<bool, Undecided> {
        let MendingBuffers { drafts, places, .. } = buffers;
        Ok(self.apply_steps(source, Soundness::Unknown, decoder, drafts, places)?.key().is_some())
    }

    #[inline(always)]
    fn apply_steps<'a>(
        &self,
        source: &Record<'a>,
        soundness: Soundness,
        decoder: &Decoder,
        drafts: &'a mut Drafts,
        places: &mut Vec<u8>,
    ) -> Result<Record<'a>, Undecided> {
        places.clear();
        let Some((last, earlier)) = self.0.split_last() else { return Ok(*source) };
        let note_change = |places: &mut Vec<u8>, step: &Step| {
            places.extend((!places.is_empty()).then_some(b','));
            places.extend_from_slice(step.place.as_bytes());
        };
        for step in earlier {
            let current = if places.is_empty() { *source } else { drafts.current.record() };
            let Some(changed) = step.apply(source, &current, soundness, decoder, &mut drafts.step)? else { continue };
            drafts.next.assign(&changed);
            std::mem::swap(&mut drafts.current, &mut drafts.next);
            note_change(places, step);
        }
        // No later step needs its buffers, so the result of the last is not copied.
        let current = if places.is_empty() { *source } else { drafts.current.record() };
        let changed = last.apply(source, &current, soundness, decoder, &mut drafts.step)?;
        Ok(changed.inspect(|_| note_change(places, last)).unwrap_or(current))
    }

    /// How `mended` differs from `source` at the places of the edits.
    pub fn changes(&self, source: &Record<'_>, mended: &Record<'_>, decoder: &Decoder) -> Vec<Change> {
        let mut changes: Vec<Change> = Vec::new();
        for (place, part, path) in self.0.iter().flat_map(|step| step.places_in(source)) {
            let before = shown_field(source, &part, path, decoder);
            let after = shown_field(mended, &part, path, decoder);
            if before != after && changes.iter().all(|change| change.place != place) {
                changes.push(Change { place, before, after });
            }
        }
        changes
    }
}

fn shown_field(record: &Record<'_>, part: &Part, path: &str, decoder: &Decoder) -> Option<String> {
    if !path.is_empty() {
        return decoder.open(record, part).ok()??.find(path).ok()??.to_json().ok();
    }
    if let Some(Ok(json)) = decoder.to_json(record, part) {
        return Some(json);
    }
    if let Part::Header(name) = part {
        record.last_header(name.as_bytes())?;
    }
    Field::text_or_bytes(part.of(record)).to_json().ok()
}
