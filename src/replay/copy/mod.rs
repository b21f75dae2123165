//! Carrying out a plan: fetch, splice and produce, for all partitions at once.

mod identity;
mod outgoing;
mod pace;
mod run;
mod splicer;
mod summary;
mod target;
mod writer;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

pub use summary::{PartitionSummary, Summary};
use tokio_util::sync::CancellationToken;

use super::Stage;
use super::plan::Plan;
use crate::client::Division;
use crate::offset_set::length_of_all;
use crate::{Error, ErrorKind, Record, Result, Topic};
use run::Run;
use writer::Writer;

/// Is shown the records of a dry run as they would be written, for as long as it wants.
pub trait Preview: Sync {
    fn wants_more(&self) -> bool;

    /// `record` has its source's partition and offset.
    fn show(&self, record: &Record<'_>, destination_partition: i32);
}

/// When `interrupt` is cancelled, what is in flight is settled and the rest is left.
pub async fn copy(plan: &Plan, interrupt: &CancellationToken, preview: Option<&dyn Preview>) -> Summary {
    let stop = interrupt.child_token();
    let mut run = Run::new(plan, &stop, Stage::Copy, preview);
    if !plan.job.dry_run {
        match stop.run_until_cancelled(prepare_destination(plan)).await {
            Some(Ok(topic)) => {
                divide_between_threads(plan, &topic).await;
                run.writer = Some(Writer::new(plan, topic, run.recipe.clone(), &stop));
            }
            Some(Err(error)) => run.fail(error),
            None => run.fail(Error::interrupted()),
        }
    }
    let partitions = run.all_partitions().await;
    if run.failure.lock().is_none() {
        run.finish().await.unwrap_or_else(|error| run.fail(error));
    }
    let has_sent = run.writer.as_ref().is_some_and(|writer| writer.has_sent.load(Ordering::Relaxed));
    let mut summary = Summary { partitions, has_sent, stopped_by: run.failure.lock().take() };
    // Some refusals only follow from the broker's answer to a first batch, which it did not store.
    if summary.stopped_by.as_ref().is_some_and(|error| error.kind() == ErrorKind::Refused) {
        summary.has_sent = summary.counts().written + summary.counts().unknown > 0;
    }
    summary
}

async fn prepare_destination(plan: &Plan) -> Result<Topic> {
    let topic = plan.destination.ensure(&plan.job.destination).await?;
    if let Some(group) = &plan.destination_group {
        group.commit(topic.name()).await?;
    }
    Ok(topic)
}

/// How many bytes a copy would add to each destination partition. It makes every batch, and sends none.
pub async fn bytes_to_write(plan: &Plan) -> Result<BTreeMap<i32, u64>> {
    let stop = CancellationToken::new();
    let run = Run::new(plan, &stop, Stage::Survey, None);
    run.all_partitions().await;
    let failure = run.failure.lock().take();
    failure.map_or_else(|| Ok(std::mem::take(&mut *run.rehearsed_bytes.lock())), Err)
}

fn is_distant(plan: &Plan) -> bool {
    plan.source().client().is_distant() || plan.destination.client.is_distant()
}

async fn divide_between_threads(plan: &Plan, destination: &Topic) {
    // Long round trips leave one thread time to spare, and it makes better use of the connections than two would.
    if is_distant(plan) {
        return;
    }
    let loads = plan.resumed.iter().map(|(&partition, resumed)| (partition, length_of_all(&resumed.unread)));
    if let Some(division) = Division::new(plan.source().client().environment(), loads.collect()).await {
        plan.source().divide(&division);
        destination.divide(&division);
    }
}
