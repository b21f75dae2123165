//! Each codec both ways, in uncompressed bytes a second, and our own compressors beside those of crates.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput};
use kreplay::Compression;
use kreplay::unstable::Codecs;
use lz4_flex::block::{CompressTable, compress_into_with_table, get_maximum_output_size};
use structured_zstd::encoding::{CompressionLevel, FrameCompressor};

use crate::orders::{self, BATCH_SIZES};

const CODECS: [(&str, Compression); 4] = [
    ("gzip", Compression::Gzip),
    ("snappy", Compression::Snappy),
    ("lz4", Compression::Lz4),
    ("zstd", Compression::Zstd),
];

pub fn codecs(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("codec");
    let mut codecs = Codecs::default();
    for (size, bytes) in BATCH_SIZES {
        let plain = orders::sealed(bytes, 300).body;
        group.throughput(Throughput::BytesDecimal(plain.len() as u64));
        for (name, codec) in CODECS {
            let packed = codecs.compress(codec, &plain);
            assert!(codecs.decompress(codec, &packed).unwrap() == plain, "{name} does not give its input back");
            group.bench_function(BenchmarkId::new(format!("{name}/compress"), size), |bencher| {
                bencher.iter(|| black_box(codecs.compress(codec, black_box(&plain))).len());
            });
            group.bench_function(BenchmarkId::new(format!("{name}/decompress"), size), |bencher| {
                bencher.iter(|| black_box(codecs.decompress(codec, black_box(&packed)).unwrap()).len());
            });
        }
        let mut out = vec![0; get_maximum_output_size(plain.len())];
        let mut table = CompressTable::default();
        let mut by_lz4_flex = || compress_into_with_table(black_box(&plain), &mut out, &mut table).unwrap();
        let ours = codecs.compress(Compression::Lz4, &plain).len();
        println!("lz4 output for {size}: {ours} bytes, and {} from lz4_flex", by_lz4_flex());
        group.bench_function(BenchmarkId::new("lz4_flex/compress", size), |bencher| bencher.iter(&mut by_lz4_flex));

        let mut encoder: FrameCompressor = FrameCompressor::new(CompressionLevel::Level(1));
        encoder.set_content_checksum(false);
        let mut by_structured_zstd = || {
            encoder.compress_independent_frame_into(black_box(&plain), &mut out);
            out.len()
        };
        let ours = codecs.compress(Compression::Zstd, &plain).len();
        println!("zstd output for {size}: {ours} bytes, and {} from structured-zstd", by_structured_zstd());
        let id = BenchmarkId::new("structured-zstd/compress", size);
        group.bench_function(id, |bencher| bencher.iter(&mut by_structured_zstd));
    }
}
