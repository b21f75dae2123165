//! One edit, compiled, and what it does to a record.

use std::sync::Arc;

use super::edit::{Edit, Target};
use super::{PlainEdit, Soundness, shown_field};
use crate::choose::{Filter, Undecided, shown};
use crate::decode::{Decode, Decoder, Field, Part, SchemaUse};
use crate::mapping::provenance;
use crate::payload::{Datum, Fault, json};
use crate::record::Replacement;
use crate::{Code, Error, Record, Result};

pub struct Step {
    /// As it was written.
    pub place: Arc<str>,
    target: Target,
    /// `None` removes.
    expression: Option<Filter>,
    /// The expression's value as JSON, if it is a literal. That spares every record the evaluator and the encoding.
    literal: Option<Field<'static>>,
    /// Set if the target is a field.
    json_path: Option<json::PlainPath>,
}

#[derive(Default)]
pub struct StepBuffers {
    /// The new key, value or header.
    part: Vec<u8>,
    /// The new body or headers, as a record holds them.
    encoded: Vec<u8>,
}

impl Step {
    pub fn compile(edit: &Edit, decodes: &[Decode]) -> Result<Self> {
        let compile = || {
            let (place, expression) = edit.split()?;
            let target = Target::parse(place, expression.is_some())?;
            let expression =
                expression.map(|text| Filter::compile(text, decodes).map_err(as_edit_error)).transpose()?;
            let literal = expression.as_ref().and_then(Filter::as_literal).map(|datum| {
                let mut text = Vec::new();
                json::write(&datum, &mut text);
                Field::Json(text.into())
            });
            let json_path = if let Target::Field(_, path) = &target { json::PlainPath::new(path) } else { None };
            Ok(Self { place: place.into(), target, expression, literal, json_path })
        };
        let (Edit::Set(text) | Edit::Unset(text)) = edit;
        compile().map_err(|error: Error| error.within(format!("the edit {}", shown(text))))
    }

    pub fn add_schema_use(&self, decoder: &Decoder, purpose: &mut SchemaUse) {
        if let Target::Field(part, path) = &self.target {
            let replaces_decoded = self.expression.is_some() && decoder.decodes_whole(part);
            if !path.is_empty() || replaces_decoded {
                purpose.add(part);
            }
        }
        self.expression.iter().for_each(|expression| expression.add_schema_use(purpose));
    }

    pub fn edits_key(&self) -> bool {
        matches!(self.target, Target::Field(Part::Key, _))
    }

    /// Whether this step removes an item of a list, so that an index in `later` would name another item than it did.
    pub fn shifts_index_of(&self, later: &Self) -> bool {
        let (Target::Field(part, path), Target::Field(later_part, later_path)) = (&self.target, &later.target) else {
            return false;
        };
        let (list, removed) = path.split_at(path.rfind('.').map_or(0, |dot| dot + 1));
        let named = later_path.strip_prefix(list).and_then(|rest| rest.split('.').next()?.parse::<u64>().ok());
        let is_shifted = removed.parse().ok().zip(named).is_some_and(|(removed, named)| named >= removed);
        self.expression.is_none() && part == later_part && is_shifted
    }

    pub fn reads_letters(&self) -> bool {
        self.expression.as_ref().is_some_and(Filter::reads_letters)
    }

    /// Each place of `record` that it may change: its name, the part, and the path in that.
    pub fn places_in(&self, record: &Record<'_>) -> Vec<(String, Part, &str)> {
        match &self.target {
            Target::Field(part, path) => vec![(self.place.to_string(), part.clone(), path)],
            Target::HeadersStartingWith(prefix) => {
                let names = record.headers().filter(|(name, _)| name.starts_with(prefix.as_bytes()));
                let parts = names.map(|(name, _)| Part::Header(String::from_utf8_lossy(name).into()));
                parts.map(|part| (part.to_string(), part, "")).collect()
            }
        }
    }

    /// `current` with this edit, or `None` if that changes nothing. The expression sees `source`.
    #[inline(always)]
    pub fn apply<'a>(
        &self,
        source: &Record<'_>,
        current: &Record<'a>,
        soundness: Soundness,
        decoder: &Decoder,
        buffers: &'a mut StepBuffers,
    ) -> Result<Option<Record<'a>>, Undecided> {
        if soundness != Soundness::Unknown
            && let Some(Replacement { span, text }) =
                self.as_plain(decoder).and_then(|edit| edit.in_sound_value(current))
        {
            return Ok(current.with_value_spliced(span, text, &mut buffers.encoded));
        }
        self.apply_checking(source, current, decoder, buffers).map_err(|cause| cause.in_edit(&self.place))
    }

    #[inline(always)]
    pub fn as_plain<'a>(&'a self, decoder: &'a Decoder) -> Option<PlainEdit<'a>> {
        let (Target::Field(Part::Value, _), Some(Field::Json(literal))) = (&self.target, &self.literal) else {
            return None;
        };
        Some(PlainEdit { place: &self.place, path: self.json_path.as_ref()?, literal, decoder })
    }

    fn apply_checking<'a>(
        &self,
        source: &Record<'_>,
        current: &Record<'a>,
        decoder: &Decoder,
        buffers: &'a mut StepBuffers,
    ) -> Result<Option<Record<'a>>, Undecided> {
        let StepBuffers { part: edited, encoded } = buffers;
        let (part, path) = match &self.target {
            Target::Field(part, path) => (part, path),
            Target::HeadersStartingWith(prefix) => {
                let is_removed = |name: &[u8]| {
                    name.starts_with(prefix.as_bytes()) && provenance::own_header_names().all(|own| own != name)
                };
                return Ok(without_headers(current, is_removed, encoded));
            }
        };
        if let (Part::Header(removed), None) = (part, &self.expression) {
            return Ok(without_headers(current, |name| name == removed.as_bytes(), encoded));
        }

        let copied = self.expression.as_ref().and_then(|expression| expression.copied_field(source, decoder));
        let is_copied_onto_itself = copied.is_some_and(|copied| (&copied.0, &copied.1) == (part, path));
        if is_copied_onto_itself && is_unchanged(source, current, part, path, decoder) {
            return Ok(None);
        }

        edited.clear();
        let mut write = |value: Option<&Field<'_>>| write_part(current, part, path, value, decoder, edited);
        let exact = copied.filter(|(_, path)| !path.is_empty());
        let exact = exact.and_then(|(part, path)| decoder.open(source, part).ok()??.find(path).ok()?);
        let has_bytes = match (&self.expression, exact.as_ref().or(self.literal.as_ref())) {
            (_, Some(field)) => write(Some(field))?,
            (Some(expression), None) => {
                expression.with_value(source, decoder, |datum| write(Some(&Field::Datum(datum))))??
            }
            (None, None) => write(None)?,
        };
        let bytes = has_bytes.then_some(&edited[..]);
        Ok(match part {
            Part::Header(name) => with_header(current, name.as_bytes(), bytes, encoded),
            _ if bytes == part.of(current) => None,
            Part::Key => Some(current.with_body(bytes, current.value(), encoded)),
            Part::Value => Some(current.with_body(current.key(), bytes, encoded)),
        })
    }
}

fn as_edit_error(error: Error) -> Error {
    let hint = r#"an expression is CEL, so text needs quotes of its own, as in 'value:currency="EUR"'"#;
    Error::invalid(Code::Edit, error.to_string().replacen("the filter", "its expression", 1)).with_hint(hint)
}

/// Whether the earlier edits have left this place as it is in the source.
fn is_unchanged(source: &Record<'_>, current: &Record<'_>, part: &Part, path: &str, decoder: &Decoder) -> bool {
    part.of(source) == part.of(current)
        || shown_field(source, part, path, decoder) == shown_field(current, part, path, decoder)
}

/// Writes the part with `value` at `path`, or without that field. The answer is no if the part is to be null.
fn write_part(
    record: &Record<'_>,
    part: &Part,
    path: &str,
    value: Option<&Field<'_>>,
    decoder: &Decoder,
    out: &mut Vec<u8>,
) -> Result<bool, Undecided> {
    let is_null = |value: &Field<'_>| match value {
        Field::Json(json) => **json == *b"null",
        Field::Datum(datum) => *datum == Datum::Null,
    };
    let undecided = |fault| Undecided::undecoded(part, fault);
    let payload = match value {
        _ if !path.is_empty() => decoder.open(record, part),
        Some(value) if !is_null(value) => decoder.open_to_replace(record, part).map(Some),
        _ => return Ok(false),
    };
    match (payload.map_err(undecided)?, value) {
        (Some(payload), _) => payload.edit(path, value, out).map(|()| true).map_err(undecided),
        (None, None) => Ok(false),
        (None, Some(_)) => Err(undecided(Fault::new("is null, and so has no fields"))),
    }
}

fn without_headers<'a>(
    record: &Record<'a>,
    is_removed: impl Fn(&[u8]) -> bool,
    buffer: &'a mut Vec<u8>,
) -> Option<Record<'a>> {
    let has_one = record.headers().any(|(name, _)| is_removed(name));
    has_one.then(|| record.with_headers(record.headers().filter(|(name, _)| !is_removed(name)), &[], buffer))
}

/// The header takes the place of the first of its name, and the others go. If there is none, it comes last.
fn with_header<'a>(
    record: &Record<'a>,
    name: &[u8],
    value: Option<&[u8]>,
    buffer: &'a mut Vec<u8>,
) -> Option<Record<'a>> {
    if record.headers().filter(|(found, _)| *found == name).eq([(name, value)]) {
        return None;
    }
    let before = record.headers().take_while(|(found, _)| *found != name);
    let after = record.headers().skip(before.clone().count()).filter(|(found, _)| *found != name);
    let shortened = |header| -> (&[u8], Option<&[u8]>) { header };
    Some(record.with_headers(before.map(shortened).chain([(name, value)]).chain(after.map(shortened)), &[], buffer))
}
