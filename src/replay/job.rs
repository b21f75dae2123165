//! The description of a replay.

use std::collections::BTreeSet;
use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use super::rules::Rules;
use super::slice::{self, Slice};
use crate::client::check_topic_name;
use crate::error::text;
use crate::mapping::Partitioner;
use crate::{Code, Compression, Error, Remedy, Result, Risk};

/// The id is written into every record.
const MAX_JOB_ID_BYTES: usize = 255;
/// In the name of a destination, this stands for the name of the source topic.
pub const TOPIC_PLACEHOLDER: &str = "{topic}";

/// All that decides which records a replay writes, where and how. It holds no connection and no secret.
///
/// [`Plan::job`](super::Plan::job) gives it *frozen*: with its id, its exact offset ranges and the digest of its lists.
/// Store that with `serde`, and [`Replay::from_job`](super::Replay::from_job) finishes or verifies the job anywhere.
///
/// The methods of [`Replay`](super::Replay) say what the fields of the same names mean.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Job {
    /// `None` has one generated, which no earlier run can have used.
    pub id: Option<String>,
    /// One for each source topic.
    pub slices: Vec<Slice>,
    pub destination: String,
    pub rules: Rules,
    /// A closure chooses the records too. It cannot be stored, so it has to be given again.
    pub has_closure_filter: bool,
    pub partitioner: Partitioner,
    /// `None` follows the source.
    pub compression: Option<Compression>,
    pub fresh_timestamps: bool,
    pub messages_per_second: Option<NonZeroU64>,
    pub bytes_per_second: Option<NonZeroU64>,
    pub create_destination: bool,
    pub destination_group: Option<String>,
    pub allowed: BTreeSet<Risk>,
}

impl Job {
    /// The topic into which the records of `source_topic` go.
    pub fn destination_of(&self, source_topic: &str) -> String {
        self.destination.replace(TOPIC_PLACEHOLDER, source_topic)
    }

    /// Finds what is wrong with it without asking a cluster or reading a list. Every run does this first.
    pub fn validate(&self) -> Result<()> {
        // An empty id is most likely a shell variable that was not set.
        if self.id.as_ref().is_some_and(|id| id.trim().is_empty() || id.len() > MAX_JOB_ID_BYTES) {
            return Err(Error::invalid(
                Code::JobId,
                format!("a job id is 1 to {MAX_JOB_ID_BYTES} bytes, and not blank"),
            ));
        }
        slice::validate_all(&self.slices, &self.rules)?;
        if self.slices.len() > 1 && !self.destination.contains(TOPIC_PLACEHOLDER) {
            let message = text!["with several source topics, ", Remedy::Destination, " must hold {topic}"];
            return Err(Error::invalid(Code::Usage, message)
                .with_hint("each gets a destination of its own, with its name in that place, as in '{topic}-replay'"));
        }
        self.slices.iter().try_for_each(|slice| check_topic_name(&self.destination_of(&slice.topic)))?;

        let message = match self.id {
            None if self.rules.has_lists() => {
                text!["a list of ids needs ", Remedy::JobId, ", so that a second run writes no record again"]
            }
            None if self.is_sharded() => text![Remedy::Shard, " needs ", Remedy::JobId, ", which all the shards share"],
            _ => return Ok(()),
        };
        Err(Error::invalid(Code::Usage, message)
            .with_hint(text!["add one, as in ", Remedy::JobId.set_to("incident-42")]))
    }

    pub(super) fn is_sharded(&self) -> bool {
        self.slices.iter().any(|slice| slice.shard.is_some())
    }
}
