//! The splice, beside decoding and encoding with `kafka-protocol`.
//!
//! Both check the batch's CRC, add the five headers to each record, and write a batch with a new CRC. Both reuse
//! their output buffer, and they are held to writing the same bytes.

use std::hint::black_box;

use bytes::{Bytes, BytesMut};
use criterion::{BenchmarkId, Criterion, Throughput};
use kafka_protocol::protocol::StrBytes;
use kafka_protocol::records::{self, RecordBatchDecoder, RecordBatchEncoder, RecordEncodeOptions};
use kreplay::Compression;
use kreplay::unstable::replay::Provenance;
use kreplay::unstable::{BatchBuilder, BufferPool, Codecs, Producer, SealedBatch};

use crate::orders::{self, BATCH_SIZES};

const JOB_ID: &str = "replay-1777384980000-0a1b2c3d";
const TOPIC: &str = "orders";
const VALUE_BYTES: usize = 100;

struct Splice {
    provenance: Provenance,
    builder: BatchBuilder,
    codecs: Codecs,
    pool: BufferPool,
}

impl Splice {
    fn new() -> Self {
        let provenance = Provenance { job_id: JOB_ID.into(), topic: TOPIC.into() };
        Self { provenance, builder: BatchBuilder::default(), codecs: Codecs::default(), pool: BufferPool::default() }
    }

    fn run(&mut self, stored: &[u8]) -> SealedBatch {
        let (batch, mut stamp) = (orders::framed(stored), self.provenance.stamp(0, false));
        batch.check().unwrap();
        orders::for_each_record(batch, &mut self.codecs, |record| {
            stamp.aim_at(record);
            stamp.splice(record, record.timestamp().unwrap_or(-1), &mut self.builder);
        });
        self.builder.seal(Compression::None, &mut self.codecs, &self.pool)
    }
}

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

pub fn splice(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("splice");
    for (size, bytes) in BATCH_SIZES {
        let source = orders::sealed(bytes, VALUE_BYTES);
        let stored = Bytes::from(orders::stored(&source));
        let (mut splice, mut out) = (Splice::new(), BytesMut::new());
        decode_and_encode(&stored, &mut out);
        assert!(orders::stored(&splice.run(&stored)) == out, "the two write different bytes");

        group.throughput(Throughput::Elements(source.count as u64));
        group.bench_function(BenchmarkId::new("kreplay", size), |bencher| {
            bencher.iter(|| splice.run(black_box(&stored)).header(Producer::NONE));
        });
        group.bench_function(BenchmarkId::new("kafka-protocol", size), |bencher| {
            bencher.iter(|| decode_and_encode(black_box(&stored), black_box(&mut out)));
        });
    }
}
