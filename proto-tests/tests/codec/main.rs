//! kreplay's record batches, compression and response decoding, judged by other implementations.

mod allocations;
mod compression;
mod frames;
mod golden;
mod memory;
mod properties;
mod zstd_encoder;

use std::path::{Path, PathBuf};

use kreplay::Compression;
use kreplay::unstable::{Chunk, Codecs};
use proto_tests::batch::{Batch, Codec, Record};

/// Each of kreplay's codecs, and the form in which it writes.
const WRITTEN: [(Compression, Codec); 5] = [
    (Compression::None, Codec::None),
    (Compression::Gzip, Codec::Gzip),
    (Compression::Snappy, Codec::SnappyXerial),
    (Compression::Lz4, Codec::Lz4),
    (Compression::Zstd, Codec::Zstd),
];

fn compression_of(codec: Codec) -> Compression {
    WRITTEN[codec.id() as usize].0
}

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("golden").join(name)
}

fn golden_batches(name: &str) -> Vec<u8> {
    std::fs::read(golden(&format!("batches/{name}.bin"))).unwrap()
}

fn chunk(batches: &[u8], aborted: &[(i64, i64)]) -> Chunk {
    Chunk::new("topic".into(), 0, 0..i64::MAX, batches.to_vec().into(), aborted.to_vec())
}

/// A record as a consumer sees it, with its offset.
type Seen = (i64, Record);

fn seen(record: &kreplay::Record<'_>) -> Seen {
    let owned = |bytes: Option<&[u8]>| bytes.map(<[u8]>::to_vec);
    let headers = record.headers().map(|(name, value)| (name.to_vec(), owned(value))).collect();
    let timestamp = record.timestamp().unwrap_or(-1);
    let (key, value) = (owned(record.key()), owned(record.value()));
    (record.offset(), Record { offset_delta: 0, timestamp, key, value, headers })
}

/// What kreplay reads from whole batches.
fn read(batches: &[u8]) -> kreplay::Result<Vec<Seen>> {
    let mut records = Vec::new();
    chunk(batches, &[]).scan(&mut Codecs::default(), |record| records.push(seen(record)))?;
    Ok(records)
}

/// What a consumer should see of a batch.
fn contents(batch: &Batch) -> Vec<Seen> {
    let see = |record: &Record| Record { offset_delta: 0, timestamp: batch.timestamp_of(record), ..record.clone() };
    batch.records.iter().map(|record| (batch.offset_of(record), see(record))).collect()
}
