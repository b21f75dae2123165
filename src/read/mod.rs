//! What reading a log takes, wherever its bytes come from: chunks of batches, and the threads that unpack them.

mod chunk;
mod lens;
mod workers;

use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};

pub use chunk::{Account, Chunk, MAX_GROUP};
pub use lens::Lens;
pub use workers::{Workers, with_codecs};

use crate::Result;

/// How many partitions are read side by side. It is enough to fill a request with small ones. With large ones, the
/// scanner's budget runs out long before.
pub const PARTITIONS_AT_ONCE: usize = 256;

/// Runs the futures, one for each partition, a bounded number at a time. The results keep their order.
pub async fn for_partitions<T>(work: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    let numbered = work.into_iter().enumerate().map(|(index, work)| work.map_ok(move |value| (index, value)));
    let numbered: Vec<_> = numbered.collect();
    let mut results: Vec<_> = stream::iter(numbered).buffer_unordered(PARTITIONS_AT_ONCE).try_collect().await?;
    results.sort_unstable_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, value)| value).collect())
}
