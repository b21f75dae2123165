//! Finding out in which format a part of a record is.

use std::fmt;

use super::schema_file::SchemaFiles;
use super::schemas::{Compiled, Schemas};
use super::{Codec, Decode, Format, Framing, Part, Payload, Side};
use crate::error::text;
use crate::payload::protobuf::MessageIndex;
use crate::payload::{Fault, avro, json, protobuf};
use crate::registry::{SchemaId, SchemaRegistry};
use crate::{Code, Error, Record, Remedy, Result};

/// Decodes the keys and values of one run's records, by the formats that were named and by the schema registry.
#[derive(Default)]
pub struct Decoder {
    named: Vec<(Part, LoadedFormat)>,
    schemas: Option<Schemas>,
    /// Of the schema files and their imports. 0 if there are none.
    pub(crate) files_digest: u64,
}

/// A [`Format`] whose file has been read.
enum LoadedFormat {
    Registry,
    Schemaless(Codec<'static>),
    Avro(avro::Schema),
    Protobuf(protobuf::Schema, MessageIndex),
}

/// What a reading of records needs schemas for.
#[derive(Clone, Copy, Default)]
pub struct SchemaUse {
    pub reads_key: bool,
    pub reads_value: bool,
    pub rewrites_ids: bool,
    /// The records are shown to a person.
    pub shows: bool,
}

impl SchemaUse {
    pub fn add(&mut self, part: &Part) {
        self.reads_key |= *part == Part::Key;
        self.reads_value |= *part == Part::Value;
    }

    pub fn is_none(self) -> bool {
        !(self.reads_key || self.reads_value || self.shows)
    }
}

/// Why a part of a record cannot be decoded. It displays as a clause, such as `its value ends inside a field`.
#[derive(Clone, Debug)]
pub struct Undecoded {
    pub(crate) part: Part,
    pub(crate) fault: Fault,
}

impl fmt::Display for Undecoded {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.part {
            Part::Header(name) => write!(formatter, "its header {name} {}", self.fault),
            part => write!(formatter, "its {part} {}", self.fault),
        }
    }
}

impl std::error::Error for Undecoded {}

impl fmt::Debug for Decoder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Decoder").finish_non_exhaustive()
    }
}

impl Decoder {
    /// It reads the schema files, and asks the registry nothing yet.
    pub(crate) fn new(decodes: &[Decode], registry: Option<Result<SchemaRegistry>>) -> Result<Self> {
        let mut named = Vec::new();
        let files = SchemaFiles::default();
        for decode in decodes {
            let format = match &decode.format {
                Format::Registry if registry.is_none() => {
                    let message = text![Remedy::Decode.set_to(decode), " needs a schema registry"];
                    let hint = text!["give ", Remedy::SchemaRegistry, ", or schema.registry.url in the config"];
                    return Err(Error::invalid(Code::Usage, message).with_hint(hint));
                }
                Format::Registry => LoadedFormat::Registry,
                Format::Json => LoadedFormat::Schemaless(Codec::Json),
                Format::Text => LoadedFormat::Schemaless(Codec::Text),
                Format::Int => LoadedFormat::Schemaless(Codec::Int),
                Format::Uuid => LoadedFormat::Schemaless(Codec::Uuid),
                Format::Avro(file) => LoadedFormat::Avro(files.avro(file)?),
                Format::Protobuf { file, message } => {
                    let (schema, message) = files.protobuf(file, message)?;
                    LoadedFormat::Protobuf(schema, message)
                }
            };
            named.push((decode.part.clone(), format));
        }
        Ok(Self { named, schemas: registry.map(Schemas::new), files_digest: files.digest() })
    }

    /// A part of `record` as one line of JSON. `None` if it is null, or has neither a named format nor a schema id.
    ///
    /// Bytes inside it are `{"base64":"..."}`, times are epoch milliseconds, and numbers have all their digits.
    pub fn to_json(&self, record: &Record<'_>, part: &Part) -> Option<Result<String, Undecoded>> {
        let shown = SchemaUse { shows: true, ..SchemaUse::default() };
        let has_schema = part.side().is_some_and(|side| self.framing_to_load(record, side, shown).is_some());
        if !has_schema && !self.has_format_for(part) {
            return None;
        }
        let json = self.open(record, part).transpose()?.and_then(|payload| payload.to_json());
        Some(json.map_err(|fault| Undecoded { part: part.clone(), fault }))
    }

    pub(crate) fn schemas(&self) -> Option<&Schemas> {
        self.schemas.as_ref()
    }

    #[inline]
    fn format_of(&self, part: &Part) -> Option<&LoadedFormat> {
        self.named.iter().find(|(named, _)| named == part).map(|(_, format)| format)
    }

    #[inline]
    pub(crate) fn has_format_for(&self, part: &Part) -> bool {
        self.format_of(part).is_some()
    }

    pub(crate) fn headers_with_formats(&self) -> impl Iterator<Item = (&str, &Part)> {
        self.named
            .iter()
            .filter_map(|(part, _)| if let Part::Header(name) = part { Some((&**name, part)) } else { None })
    }

    /// The side's schema id, unless a format was named that has none. JSON may have one.
    #[inline]
    pub(crate) fn framing<'a>(&self, record: &Record<'a>, side: Side) -> Option<Framing<'a>> {
        let format = self.format_of(&side.part());
        if !matches!(format, None | Some(LoadedFormat::Registry | LoadedFormat::Schemaless(Codec::Json))) {
            return None;
        }
        let mut framing = Framing::of(record, side)?;
        if let Some(number) = framing.number_in_long_prefix()
            && let Some(Ok(registry)) = self.schemas.as_ref().map(Schemas::registry)
        {
            framing.id = registry.id_in_long_prefix(number)?;
        }
        Some(framing)
    }

    /// The side's framing, if its schema has to be [loaded](Schemas::load) before it can be put to its use.
    #[inline]
    pub(crate) fn framing_to_load<'a>(
        &self,
        record: &Record<'a>,
        side: Side,
        purpose: SchemaUse,
    ) -> Option<Framing<'a>> {
        let is_read = if side == Side::Key { purpose.reads_key } else { purpose.reads_value };
        if self.schemas.is_none() || !(is_read || purpose.shows) {
            return None;
        }
        let framing = self.framing(record, side)?;
        let is_a_poor_guess = !is_read && side == Side::Key && self.is_in_doubt(&framing, side);
        let needs_none =
            !purpose.rewrites_ids && matches!(self.format_of(&side.part()), Some(LoadedFormat::Schemaless(_)));
        (!is_a_poor_guess && !needs_none).then_some(framing)
    }

    /// Whether the side may have no schema id at all, though it looks framed.
    #[inline]
    pub(crate) fn is_in_doubt(&self, framing: &Framing<'_>, side: Side) -> bool {
        framing.may_be_binary() && !self.has_format_for(&side.part())
    }

    /// Whether the part as a whole is decoded. A key without a format is bytes, since a small number looks framed.
    pub(crate) fn decodes_whole(&self, part: &Part) -> bool {
        *part == Part::Value || self.has_format_for(part)
    }

    /// For writing a part anew, in the format that it has.
    pub(crate) fn open_to_replace<'a>(&'a self, record: &Record<'a>, part: &Part) -> Result<Payload<'a>, Fault> {
        let opened = if self.decodes_whole(part) { self.open(record, part)? } else { None };
        match (opened, self.format_of(part)) {
            (Some(payload), _) => Ok(payload),
            (None, None) => Ok(Payload::new(Codec::Unknown, &[])),
            (None, Some(LoadedFormat::Schemaless(codec))) => Ok(Payload::new(*codec, &[])),
            (None, Some(_)) => Err(Fault::new("is null, and so has no schema to write with")),
        }
    }

    /// Whether no format was named and there is no registry.
    #[inline(always)]
    pub(crate) fn reads_only_json(&self) -> bool {
        self.named.is_empty() && self.schemas.is_none()
    }

    /// The part, if it can only be JSON. It is quicker than [`Self::open`].
    #[inline(always)]
    pub(crate) fn bare_json<'a>(&self, record: &Record<'a>, part: &Part) -> Option<&'a [u8]> {
        if self.reads_only_json() { part.of(record).map(json::document) } else { None }
    }

    /// For reaching inside a part. `None` if it is null, or the record has no such header.
    #[inline]
    pub(crate) fn open<'a>(&'a self, record: &Record<'a>, part: &Part) -> Result<Option<Payload<'a>>, Fault> {
        let Some(bytes) = part.of(record) else { return Ok(None) };
        let format = self.format_of(part);
        let codec = match format {
            Some(LoadedFormat::Schemaless(codec)) => *codec,
            Some(LoadedFormat::Avro(schema)) => Codec::Avro(schema),
            Some(LoadedFormat::Protobuf(schema, message)) => Codec::Protobuf(schema, *message),
            Some(LoadedFormat::Registry) | None => {
                if let Some((schemas, side)) = self.schemas.as_ref().zip(part.side())
                    && let Some(framing) = self.framing(record, side)
                {
                    return open_framed(schemas, record, side, bytes, framing).map(Some);
                }
                if format.is_some() {
                    return Err(Fault::new("has no schema id"));
                }
                Codec::Unknown
            }
        };
        Ok(Some(Payload::new(codec, bytes)))
    }
}

fn open_framed<'a>(
    schemas: &'a Schemas,
    record: &Record<'a>,
    side: Side,
    bytes: &'a [u8],
    framing: Framing<'a>,
) -> Result<Payload<'a>, Fault> {
    let schema = schemas.get(framing.id).ok_or_else(|| Fault::new("has a schema that has not been fetched"))?;
    let mut after_id = framing.after_id;
    let mut body = if framing.header.is_some() { bytes } else { after_id };
    let codec = match schema.compiled.as_ref().map_err(Clone::clone)? {
        Compiled::Json => Codec::Json,
        Compiled::Avro(schema) => Codec::Avro(schema),
        Compiled::Protobuf(schema) if !after_id.is_empty() && framing.header.is_some() => {
            Codec::Protobuf(schema, schema.message_at_indexes(&mut after_id)?)
        }
        Compiled::Protobuf(schema) => Codec::Protobuf(schema, message_of(schema, record, side, framing, &mut body)?),
    };
    Ok(Payload { codec, bytes, body, may_be_encrypted: schema.may_be_encrypted })
}

/// Finds the message's type, and moves `body` past whatever names it there.
fn message_of(
    schema: &protobuf::Schema,
    record: &Record<'_>,
    side: Side,
    framing: Framing<'_>,
    body: &mut &[u8],
) -> Result<MessageIndex, Fault> {
    let named = side.message_name(record).and_then(|name| schema.message_named(name).ok());
    // Apicurio 3 may name the message both in a header and ahead of the body.
    if let Some(message) = schema.message_at_name(body).or(named) {
        return Ok(message);
    }
    if framing.header.is_none() && matches!(framing.id, SchemaId::Confluent(_) | SchemaId::Guid(_)) {
        return schema.message_at_indexes(body);
    }
    schema.first_message().ok_or_else(|| Fault::new("has a schema with no message in it"))
}
