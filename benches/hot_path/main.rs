//! The work that is done for each record, with no broker: `cargo bench --features unstable --bench hot_path`.
//!
//! A name after `--` chooses benchmarks, such as `splice`. The list of ids has ten million, or `HOT_PATH_IDS`.

mod choosing;
mod codecs;
mod lists;
mod orders;
mod splice;

use criterion::{criterion_group, criterion_main};

// The list comes first, so that the peak memory of the process is the list's.
criterion_group!(benches, lists::load, lists::look_up, splice::splice, codecs::codecs, choosing::choose);
criterion_main!(benches);
