//! All that a caller decides about a replay.

use std::num::NonZeroU64;

use super::survey::Selection;
use super::{Observer, Partitioner, Slice};
use crate::error::Allowed;
use crate::{Code, Compression, Error, Result};

/// It is written into every record.
const MAX_ID_BYTES: usize = 255;

#[derive(Clone)]
pub struct Job {
    pub slice: Slice,
    pub destination: String,
    /// `None` has one generated, which no earlier run can have used.
    pub id: Option<String>,
    pub selection: Selection,
    pub partitioner: Partitioner,
    /// `None` follows the source.
    pub compression: Option<Compression>,
    pub fresh_timestamps: bool,
    pub messages_per_second: Option<NonZeroU64>,
    pub bytes_per_second: Option<NonZeroU64>,
    pub create_destination: bool,
    /// The group that will consume the replay.
    pub destination_group: Option<String>,
    pub dry_run: bool,
    pub allowed: Allowed,
    pub observer: Observer,
}

impl Job {
    pub fn new(slice: Slice, destination: String) -> Self {
        Self {
            slice,
            destination,
            id: None,
            selection: Selection::default(),
            partitioner: Partitioner::Same,
            compression: None,
            fresh_timestamps: false,
            messages_per_second: None,
            bytes_per_second: None,
            create_destination: false,
            destination_group: None,
            dry_run: false,
            allowed: Allowed::default(),
            observer: Observer::default(),
        }
    }

    /// What can be found wrong without a cluster.
    pub fn validate(&self) -> Result<()> {
        // An empty id is most likely a shell variable that was not set.
        if self.id.as_ref().is_some_and(|id| id.trim().is_empty() || id.len() > MAX_ID_BYTES) {
            return Err(Error::invalid(Code::JobId, format!("a job id is 1 to {MAX_ID_BYTES} bytes, and not blank")));
        }
        crate::client::check_topic_name(&self.destination)?;
        self.slice.validate()
    }
}
