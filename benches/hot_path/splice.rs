//! The splicer that a replay uses, beside decoding and encoding with `kafka-protocol`.
//!
//! Both check the batch's CRC, add the five headers to each record, and write a batch with a new CRC. Both reuse
//! their output buffer, and they are held to writing the same records.

use std::hint::black_box;

use bytes::{Bytes, BytesMut};
use criterion::{BenchmarkId, Criterion, Throughput};
use kafka_protocol::protocol::StrBytes;
use kafka_protocol::records::{self, RecordBatchDecoder, RecordBatchEncoder, RecordEncodeOptions};
use kreplay::unstable::{Chunk, Codecs, Producer, splicer};

use crate::orders::{self, BATCH_SIZES};

const JOB_ID: &str = "replay-1777384980000-0a1b2c3d";
const TOPIC: &str = "orders";
const VALUE_BYTES: usize = 100;

fn decode_and_encode(stored: &Bytes, out: &mut BytesMut) {
    let mut records = RecordBatchDecoder::decode(&mut stored.clone()).unwrap().records;
    let shared = [
        ("x-replayed", "true"),
        ("x-replay-job-id", JOB_ID),
        ("x-original-topic", TOPIC),
        ("x-original-partition", "0"),
    ];
    for record in &mut records {
        let offset = Bytes::copy_from_slice(itoa::Buffer::new().format(record.offset).as_bytes());
        let headers = shared.map(|(name, value)| (name, Bytes::from_static(value.as_bytes())));
        let headers = headers.into_iter().chain([("x-original-offset", offset)]);
        record.headers.extend(headers.map(|(name, value)| (StrBytes::from_static_str(name), Some(value))));
        // Records whose sequence numbers do not rise with their offsets would get a batch each.
        record.sequence = record.offset as i32 - 1;
    }
    out.clear();
    let options = RecordEncodeOptions { version: 2, compression: records::Compression::None };
    RecordBatchEncoder::encode(out, &records, &options).unwrap();
}

/// The records without their offsets, since the splicer cuts a batch that has outgrown 1 MiB in two.
fn contents(mut batches: Bytes) -> Vec<records::Record> {
    let records = RecordBatchDecoder::decode_all(&mut batches).unwrap().into_iter().flat_map(|batch| batch.records);
    records.map(|record| records::Record { offset: 0, sequence: 0, ..record }).collect()
}

pub fn splice(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("splice");
    for (size, bytes) in BATCH_SIZES {
        let source = orders::sealed(bytes, VALUE_BYTES);
        let stored = Bytes::from(orders::stored(&source));
        let splice = splicer(JOB_ID, TOPIC);
        let mut codecs = Codecs::default();
        let mut run = |stored: &Bytes| {
            let mut chunk = Chunk::new(TOPIC.into(), 0, 0..source.count as i64, stored.clone(), Vec::new());
            splice(&mut chunk, &mut codecs).unwrap()
        };
        let mut out = BytesMut::new();
        decode_and_encode(&stored, &mut out);
        let spliced: Vec<u8> = run(&stored).iter().flat_map(orders::stored).collect();
        assert!(contents(spliced.into()) == contents(out.clone().freeze()), "the two write different records");

        group.throughput(Throughput::Elements(source.count as u64));
        group.bench_function(BenchmarkId::new("kreplay", size), |bencher| {
            bencher.iter(|| Vec::from_iter(run(black_box(&stored)).iter().map(|batch| batch.header(Producer::NONE))));
        });
        group.bench_function(BenchmarkId::new("kafka-protocol", size), |bencher| {
            bencher.iter(|| decode_and_encode(black_box(&stored), black_box(&mut out)));
        });
    }
}
