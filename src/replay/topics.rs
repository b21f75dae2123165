//! Working on several topics within the memory that one would take.

use std::sync::OnceLock;

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::client::Scanner;
use crate::{Isolation, Result, Topic};

/// Enough to hide the round trips of planning. Each topic works on all its partitions at once, so more cost memory.
const MAX_TOPICS_AT_ONCE: usize = 32;

/// Runs the futures, one for each topic, a bounded number at a time. The error is that of the first topic that has one.
pub async fn for_topics<T>(work: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(work).buffered(MAX_TOPICS_AT_ONCE).try_collect().await
}

/// One budget of memory for reading any number of topics.
///
/// A run has one for its sources and another for its destinations. The writer reads the destination while it holds
/// memory for a batch from the source, so a single budget could deadlock.
#[derive(Default)]
pub struct ReadBudget(OnceLock<Scanner>);

impl ReadBudget {
    pub fn scanner(&self, topic: &Topic, isolation: Isolation) -> Scanner {
        self.0.get_or_init(|| Scanner::new(topic, isolation)).for_topic(topic, isolation)
    }
}
