//! The public API, as far as it needs no broker.

mod config;
mod job;
mod layers;
mod offsets_file;
mod partition_set;
mod undo_file;
