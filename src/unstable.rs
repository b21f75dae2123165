//! Internals for this repository's benches and protocol tests. They may change in any release.

use std::sync::Arc;

pub use crate::buffer::BufferPool;
pub use crate::choose::{Filter, IdSet, ListFormat};
pub use crate::client::Environment;
pub use crate::connection::{Api, Connector, Socket, decode_response};
pub use crate::decode::{Framing, Side};
pub use crate::mapping::letters;
use crate::mapping::{Chooser, Mapping, Partitioner, Placement, Provenance, Timestamps};
pub use crate::payload::{Datum, Fault, Found, WHOLE, Wanted, avro, json, protobuf};
pub use crate::read::Chunk;
pub use crate::record::*;
use crate::registry::SchemaRegistry;
pub use crate::registry::schema::{RegisteredSchema, SchemaId, SchemaKind};
use crate::replay::copy::batch_settings::{BatchSettings, FULL_BATCH_BYTES};
use crate::replay::copy::splicer::Splicer;
use crate::replay::{IdForm, IdSource, Identity};
pub use crate::segments::*;
use crate::{Client, Config, Result};

pub async fn connect(config: Config, environment: Environment) -> Result<Client> {
    Client::connect_in(config, environment).await
}

/// The id of one part, taken as it is from records that have no schema.
pub fn identity(source: IdSource) -> Identity {
    Identity::new(&[source], &[IdForm::Text], Arc::default())
}

pub async fn schema(registry: &SchemaRegistry, id: SchemaId, subject: &str) -> Result<Option<RegisteredSchema>> {
    registry.schema(id, subject).await
}

pub async fn schema_ids(
    [source, destination]: [&SchemaRegistry; 2],
    [source_subject, subject]: [&str; 2],
    ids: &[SchemaId],
    register: bool,
) -> Result<Vec<Option<SchemaId>>> {
    destination.ids_for(source, ids, source_subject, subject, register).await
}

/// The splicer of a new job that takes every record, and writes it uncompressed.
pub fn splicer(job_id: &str, topic: &str) -> impl Fn(&mut Chunk, &mut Codecs) -> Result<Vec<SealedBatch>> + use<> {
    let mapping = Mapping {
        chooser: Chooser::default(),
        rewriter: None,
        placement: Placement { partitioner: Partitioner::Same, partition_count: 1 },
        provenance: Provenance::new(job_id, topic),
        timestamps: Timestamps::Kept,
    };
    let compression = Some(Compression::None);
    let settings =
        BatchSettings::new(Environment::system(), Arc::new(mapping), compression, usize::MAX, FULL_BATCH_BYTES);
    let splicer = Splicer::new(Arc::new(settings), Default::default());
    move |chunk, codecs| {
        Ok(splicer.splice(chunk, codecs)?.0.batches.into_iter().map(|outgoing| outgoing.batch).collect())
    }
}
