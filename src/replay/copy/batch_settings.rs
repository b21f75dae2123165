//! The size and codec of a topic's outgoing batches. Its splicers share them, and its writers adjust them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::Mutex;

use crate::Compression;
use crate::client::Environment;
use crate::mapping::{Mapping, Soundness};

/// What every service takes by default, and enough to make a round trip worth while. Kafka's limit is 1,048,588 bytes
/// for a batch, and that of Event Hubs is 1,046,528 for the whole request.
pub const FULL_BATCH_BYTES: usize = 1_040_000;

/// How the batches for one destination are made.
pub struct BatchSettings {
    pub environment: Environment,
    pub mapping: Arc<Mapping>,
    /// `None` follows the source.
    pub compression: Option<Compression>,
    /// The destination has refused a codec of the source's, so the rest goes uncompressed.
    pub is_codec_refused: AtomicBool,
    pub max_records: usize,
    /// For a batch of several records. It shrinks when a broker finds one too large.
    pub max_bytes: AtomicUsize,
    /// The largest batch that a broker has so far been ready for. A writer starts it small, in case a quota applies.
    pub allowance: AtomicUsize,
    /// Unpacked over packed size, as last seen.
    pub compression_ratio: Mutex<f64>,
    /// The source has records without a timestamp, and the job would write them without one.
    pub has_met_untimed_records: AtomicBool,
    /// A preview wants to show what the edits change.
    pub keeps_originals: AtomicBool,
    pub soundness: Soundness,
}

impl BatchSettings {
    pub fn new(
        environment: Environment,
        mapping: Arc<Mapping>,
        compression: Option<Compression>,
        max_records: usize,
        max_bytes: usize,
    ) -> Self {
        Self {
            environment,
            mapping,
            compression,
            is_codec_refused: false.into(),
            max_records,
            max_bytes: max_bytes.into(),
            allowance: usize::MAX.into(),
            compression_ratio: Mutex::new(1.0),
            has_met_untimed_records: false.into(),
            keeps_originals: false.into(),
            soundness: Soundness::Unknown,
        }
    }
}
