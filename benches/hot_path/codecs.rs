//! Each codec both ways, in uncompressed bytes a second, and our own compressors beside those of crates.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput};
use kreplay::Compression;
use kreplay::unstable::Codecs;
use lz4_flex::block::{CompressTable, compress_into_with_table};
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
        for (name, codec, mut compress) in peers() {
            let ours = codecs.compress(codec, &plain).len();
            let mut out = vec![0; 2 * plain.len()];
            println!("{codec:?} output for {size}: {ours} bytes, and {} from {name}", compress(&plain, &mut out));
            group.bench_function(BenchmarkId::new(format!("{name}/compress"), size), |bencher| {
                bencher.iter(|| compress(black_box(&plain), &mut out));
            });
        }
    }
}

/// Compresses into a buffer that is large enough, and returns the length.
type Compressor = Box<dyn FnMut(&[u8], &mut Vec<u8>) -> usize>;

/// Each keeps its state from one call to the next, as ours do.
fn peers() -> [(&'static str, Compression, Compressor); 5] {
    let zlib_rs = |level| -> Compressor {
        let mut deflate = flate2::Compress::new(flate2::Compression::new(level), false);
        Box::new(move |plain, out| {
            deflate.reset();
            deflate.compress(plain, out, flate2::FlushCompress::Finish).unwrap();
            deflate.total_out() as usize
        })
    };
    let mut snappy = snap::raw::Encoder::new();
    let snap = move |plain: &[u8], out: &mut Vec<u8>| snappy.compress(plain, out).unwrap();
    let mut table = CompressTable::default();
    let lz4_flex = move |plain: &[u8], out: &mut Vec<u8>| compress_into_with_table(plain, out, &mut table).unwrap();
    let mut zstd: FrameCompressor = FrameCompressor::new(CompressionLevel::Level(1));
    zstd.set_content_checksum(false);
    let structured_zstd = move |plain: &[u8], out: &mut Vec<u8>| {
        zstd.compress_independent_frame_into(plain, out);
        out.len()
    };
    [
        ("zlib-rs-1", Compression::Gzip, zlib_rs(1)),
        ("zlib-rs-2", Compression::Gzip, zlib_rs(2)),
        ("snap", Compression::Snappy, Box::new(snap)),
        ("lz4_flex", Compression::Lz4, Box::new(lz4_flex)),
        ("structured-zstd", Compression::Zstd, Box::new(structured_zstd)),
    ]
}
