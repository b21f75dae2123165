//! Copying a bounded slice of a topic into another topic, so that no record is lost, doubled or reordered.
//!
//! A run has three stages. The *plan* freezes the slice into offset ranges and makes every safety check. A *survey*
//! reads the range first, where a check needs the records themselves. The *copy* writes. Every written record carries
//! its job id and its source position, so the destination is the only checkpoint: run the same job again, from
//! anywhere, and it writes only what is missing.
//!
//! ```no_run
//! use kreplay::replay::{End, Replay, Slice, Start};
//! use kreplay::{Client, Config};
//!
//! # async fn example() -> kreplay::Result<()> {
//! let client = Client::connect(Config::new("localhost:9092")?).await?;
//! let slice = Slice::new("orders", Start::Offset(10), End::Offset(25)).partitions([0]);
//! let replay = Replay::new(slice, "orders-replay").job_id("incident-42");
//! println!("{} written", replay.run(&client, &client).await?.written);
//! assert!(replay.verify(&client, &client).await?.is_exact());
//! # Ok(())
//! # }
//! ```

mod consumer;
#[doc(hidden)]
pub mod copy;
mod counts;
mod event;
#[doc(hidden)]
pub mod job;
mod ledger;
mod placement;
#[doc(hidden)]
pub mod plan;
mod producers;
#[doc(hidden)]
pub mod scan;
#[doc(hidden)]
pub mod slice;
#[doc(hidden)]
pub mod survey;
#[doc(hidden)]
pub mod verify;

use std::num::NonZeroU64;
use std::sync::Arc;

pub use counts::Counts;
#[doc(hidden)]
pub use event::Observer;
pub use event::{Event, Progress, Stage};
pub use slice::{End, Slice, Start};
pub use verify::Verification;

pub use crate::choose::{IdSource, MAX_ID_BYTES, Undecided, list_line};
pub use crate::mapping::Partitioner;
use crate::{Client, Compression, Record, Result, Risk};
use job::Job;

/// A replay, described but not yet run. If it has a [job id](Self::job_id), dropping a running one is safe: run it
/// again to finish.
#[derive(Clone)]
#[must_use]
pub struct Replay(pub(crate) Job);

impl std::fmt::Debug for Replay {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Replay")
            .field("slice", &self.0.slice)
            .field("destination", &self.0.destination)
            .finish_non_exhaustive()
    }
}

impl Replay {
    /// A replay of `slice` into the topic `destination`.
    pub fn new(slice: Slice, destination: impl Into<String>) -> Self {
        Self(Job::new(slice, destination.into()))
    }

    /// Names the job, which then never writes a record twice, however often it runs. It needs to read the destination.
    ///
    /// Without a name, each run is a job of its own.
    pub fn job_id(mut self, id: impl Into<String>) -> Self {
        self.0.id = Some(id.into());
        self
    }

    /// Takes only the records that `keeps` accepts. It is called from several threads, before the first write.
    pub fn filter(mut self, keeps: impl Fn(&Record<'_>) -> bool + Send + Sync + 'static) -> Self {
        self.0.selection.predicate = Some(Arc::new(keeps));
        self
    }

    /// Goes past one kind of refusal.
    pub fn allow(mut self, risk: Risk) -> Self {
        self.0.allowed.0.insert(risk);
        self
    }

    /// Where each record goes. By default it keeps its partition number.
    pub fn partitioner(mut self, partitioner: Partitioner) -> Self {
        self.0.partitioner = partitioner;
        self
    }

    /// Names the group that will consume the replay. Where it has no commit on the destination, it gets one at the
    /// replay's first record before that is written. A commit that exists is never moved.
    pub fn destination_group(mut self, group: impl Into<String>) -> Self {
        self.0.destination_group = Some(group.into());
        self
    }

    /// How to compress what is written. By default, as the source is.
    pub fn compression(mut self, compression: Compression) -> Self {
        self.0.compression = Some(compression);
        self
    }

    /// Gives records the time of the replay, and keeps their own in the header `x-original-timestamp`.
    pub fn fresh_timestamps(mut self) -> Self {
        self.0.fresh_timestamps = true;
        self
    }

    /// Caps the rate of writing.
    pub fn messages_per_second(mut self, rate: NonZeroU64) -> Self {
        self.0.messages_per_second = Some(rate);
        self
    }

    /// Makes every check and reads the range, but writes nothing.
    pub fn dry_run(mut self) -> Self {
        self.0.dry_run = true;
        self
    }

    /// Shows `observer` warnings and progress. It should return quickly.
    pub fn on_event(mut self, observer: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.0.observer = Observer::new(observer);
        self
    }

    /// Runs the replay. Give the same client twice unless the destination is in another cluster.
    ///
    /// An error of kind [`Refused`](crate::ErrorKind::Refused) or [`Invalid`](crate::ErrorKind::Invalid) means that
    /// nothing was written. After any other, some records may have been.
    pub async fn run(&self, source: &Client, destination: &Client) -> Result<Counts> {
        let plan = plan::plan(&self.0, source, destination).await?;
        let summary = copy::copy(&plan, &Default::default(), None).await;
        let counts = summary.counts();
        summary.stopped_by.map_or(Ok(counts), Err)
    }

    /// Compares the destination with the source, record by record. It needs a [job id](Self::job_id).
    pub async fn verify(&self, source: &Client, destination: &Client) -> Result<Verification> {
        verify::prepare(&self.0, source, destination).await?.run().await
    }
}
