//! Each codec both ways, in uncompressed bytes a second, and our LZ4 compressor beside that of `lz4_flex`.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput};
use kreplay::Compression;
use kreplay::unstable::Codecs;
use lz4_flex::block::{CompressTable, compress_into_with_table, get_maximum_output_size};

use crate::orders::{self, BATCH_SIZES};

const CODECS: [(&str, Compression); 4] = [
    ("gzip", Compression::Gzip),
    ("snappy", Compression::Snappy),
    ("lz4", Compression::Lz4),
    ("zstd", Compression::Zstd),
];

pub fn codecs(criterion: &mut Criterion) {
    let (mut group, mut codecs) = (criterion.benchmark_group("codec"), Codecs::default());
    for (size, bytes) in BATCH_SIZES {
        let plain = orders::sealed(bytes, 300).body;
        group.throughput(Throughput::BytesDecimal(plain.len() as u64));
        for (name, codec) in CODECS {
            let packed = codecs.compress(codec, &plain).to_vec();
            assert!(codecs.decompress(codec, &packed).unwrap() == plain, "{name} does not give its input back");
            group.bench_function(BenchmarkId::new(format!("{name}/compress"), size), |bencher| {
                bencher.iter(|| black_box(codecs.compress(codec, black_box(&plain))).len());
            });
            group.bench_function(BenchmarkId::new(format!("{name}/decompress"), size), |bencher| {
                bencher.iter(|| black_box(codecs.decompress(codec, black_box(&packed)).unwrap()).len());
            });
        }
        let (mut out, mut table) = (vec![0; get_maximum_output_size(plain.len())], CompressTable::default());
        let mut by_lz4_flex = || compress_into_with_table(black_box(&plain), &mut out, &mut table).unwrap();
        let ours = codecs.compress(Compression::Lz4, &plain).len();
        println!("lz4 output for {size}: {ours} bytes, and {} from lz4_flex", by_lz4_flex());
        group.bench_function(BenchmarkId::new("lz4_flex/compress", size), |bencher| bencher.iter(&mut by_lz4_flex));
    }
}
