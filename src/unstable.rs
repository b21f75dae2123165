//! Internals for this repository's benches and protocol tests. They may change in any release.

pub use crate::buffer::BufferPool;
pub use crate::choose::{Filter, IdSet, IdSource, ListFormat, Undecided};
pub use crate::client::Environment;
pub use crate::connection::{Api, Connector, Socket, decode_response};
pub use crate::read::Chunk;
pub use crate::record::*;
use crate::{Client, Config, Result};

pub async fn connect(config: Config, environment: Environment) -> Result<Client> {
    Client::connect_in(config, environment).await
}

/// The stages of a replay, and the options that only the command line offers.
pub mod replay {
    use std::ops::Range;

    pub use tokio_util::sync::CancellationToken;

    pub use crate::mapping::provenance::Provenance;
    pub use crate::replay::copy::{Summary, copy};
    pub use crate::replay::job::Job;
    pub use crate::replay::plan::{Plan, plan};
    pub use crate::replay::slice::Shard;
    pub use crate::replay::survey::{IfOvertaken, IfUndecided, Selection};
    use crate::replay::{Replay, Slice};

    pub fn job(replay: &mut Replay) -> &mut Job {
        &mut replay.0
    }

    pub fn shard(slice: Slice, shard: Shard) -> Slice {
        Slice { shard: Some(shard), ..slice }
    }

    pub fn ranges(topic: &str, ranges: Vec<(i32, Range<i64>)>) -> Slice {
        Slice::of_ranges(topic.into(), ranges, Default::default())
    }
}
