//! A Kafka client in pure Rust, made for recovering lost messages.

// The `unstable` feature exports internals, which are not documented item by item.
#![cfg_attr(not(feature = "unstable"), warn(missing_docs))]
#![allow(dead_code, unused_imports)]

mod buffer;
mod choose;
#[doc(hidden)]
pub mod cli;
mod client;
mod config;
mod connection;
mod error;
mod group;
mod record;
pub mod replay;
mod risk;
mod spelling;
mod sync;
mod text_file;
mod time;
#[cfg(feature = "unstable")]
#[doc(hidden)]
pub mod unstable;

pub use choose::Partitioner;
pub use client::{Client, Isolation, NewRecord, Topic, Watermarks};
pub use config::Config;
pub use error::{Error, ErrorKind, Result};
pub use group::{OffsetChange, Reset, ResetPlan, ResetTo};
pub use record::{Compression, Record};
pub use risk::{Risk, Warning};
