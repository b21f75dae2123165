//! Loading a list of UUIDs from a file, and looking ids up in it.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::hint::black_box;
use std::io::{BufWriter, Write};
use std::time::Instant;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use kreplay::unstable::{IdSet, ListFormat};
use tempfile::NamedTempFile;
use uuid::Uuid;

/// So many that they do not all stay in the CPU's cache from one round to the next.
const LOOKUPS: usize = 100_000;

/// For the comparison with the standard set, which takes about 100 bytes for each id.
const MAX_COMPARED_IDS: usize = 1_000_000;

fn list_length() -> usize {
    let default = if cfg!(debug_assertions) { 100_000 } else { 10_000_000 };
    std::env::var("HOT_PATH_IDS").map_or(default, |count| count.parse().expect("HOT_PATH_IDS is a number"))
}

fn uuid(number: usize) -> String {
    Uuid::from_u128(fastrand::Rng::with_seed(number as u64).u128(..)).to_string()
}

fn list_file(length: usize) -> NamedTempFile {
    let mut file = BufWriter::new(NamedTempFile::new().unwrap());
    (0..length).for_each(|number| writeln!(file, "{}", uuid(number)).unwrap());
    file.into_inner().unwrap()
}

fn loaded(file: &NamedTempFile) -> IdSet {
    let mut ids = IdSet::default();
    ids.load(file.path(), &ListFormat::Plain).unwrap();
    ids
}

/// Only Linux tells.
fn peak_megabytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kibibytes.trim().parse::<u64>().ok()? * 1024 / 1_000_000)
}

pub fn load(criterion: &mut Criterion) {
    let length = list_length();
    let file = LazyCell::new(|| {
        let file = list_file(length);
        let started = Instant::now();
        assert_eq!(loaded(&file).len(), length);
        let peak = peak_megabytes().map_or("unknown".into(), |megabytes| format!("{megabytes} MB"));
        println!("\nfirst load of {length} UUIDs: {:.2?}, peak memory of the process {peak}", started.elapsed());
        file
    });
    let mut group = criterion.benchmark_group("list");
    group.sample_size(10).sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(length as u64));
    group.bench_function(BenchmarkId::new("load", length), |bencher| {
        let file = &*file;
        bencher.iter(|| loaded(file));
    });
}

/// Half of the ids that are looked up are in the list.
pub fn look_up(criterion: &mut Criterion) {
    let length = list_length().min(MAX_COMPARED_IDS);
    let mut random = fastrand::Rng::with_seed(6);
    let wanted: Vec<_> = (0..LOOKUPS).map(|turn| uuid(random.usize(..length) + turn % 2 * length)).collect();
    let count = |has: &dyn Fn(&str) -> bool| {
        assert_eq!(black_box(&wanted).iter().filter(|id| has(id)).count(), LOOKUPS / 2);
    };
    let mut group = criterion.benchmark_group("lookup");
    group.throughput(Throughput::Elements(LOOKUPS as u64));

    let ours = LazyCell::new(|| loaded(&list_file(length)));
    group.bench_function(BenchmarkId::new("kreplay", length), |bencher| {
        let ours = &*ours;
        bencher.iter(|| count(&|id| ours.index_of(id.as_bytes()).is_some()));
    });
    drop(ours);
    let standard = LazyCell::new(|| (0..length).map(uuid).collect::<HashSet<_>>());
    group.bench_function(BenchmarkId::new("std-HashSet", length), |bencher| {
        let standard = &*standard;
        bencher.iter(|| count(&|id| standard.contains(id)));
    });
}
