//! A Kafka client in pure Rust, made for recovering lost messages.
//!
//! | To | Start at |
//! |---|---|
//! | Connect, with TLS and SASL from a Java or kcat file | [`Config`], [`Client::connect`] |
//! | Read watermarks, look up a time, fetch and produce | [`Client::topic`], [`Topic`] |
//! | Copy a slice of a topic with no record twice, and prove it | [`replay`] |
//! | Move a consumer group's offsets, and undo that | [`Reset`] |
//!
//! It runs on Tokio, with I/O and timers enabled, and never prints or exits. Every failure is an [`Error`] with a
//! stable code.
//!
//! ```no_run
//! use kreplay::{Client, Config, Isolation};
//!
//! # async fn example() -> kreplay::Result<()> {
//! let client = Client::connect(Config::new("localhost:9092")?).await?;
//! let orders = client.topic("orders").await?;
//! for (partition, marks) in orders.watermarks().await? {
//!     let show = |record: &kreplay::Record<'_>| println!("{partition}:{} {:?}", record.offset(), record.key());
//!     orders.fetch(partition, marks.low..marks.high, Isolation::ReadCommitted, show).await?;
//! }
//! # Ok(())
//! # }
//! ```

// The `unstable` feature exports internals, which are not documented item by item.
#![cfg_attr(not(feature = "unstable"), warn(missing_docs))]

mod buffer;
mod choose;
/// For the binary alone, and outside the compatibility promise.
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
mod warning;

pub use client::{Client, Isolation, NewRecord, Topic, Watermarks};
pub use config::Config;
pub use error::{Error, ErrorKind, Result};
pub use group::{OffsetChange, Reset, ResetPlan, ResetTo};
pub use record::{Compression, Record};
pub use risk::Risk;
pub use warning::Warning;
