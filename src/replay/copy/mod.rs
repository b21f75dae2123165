//! Carrying out a plan: fetch, splice and produce, for all partitions at once.

mod outgoing;
mod pace;
mod splicer;
mod target;
mod writer;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::event::Tracker;
use super::offset_set::{length, length_of_all};
use super::plan::Plan;
use super::slice::{Extent, total_len};
use super::{Counts, Partitioner, Stage};
use crate::client::{Division, Scanner, for_partitions, with_codecs};
use crate::sync::Lock;
use crate::{Compression, Error, ErrorKind, Record, Result, Risk, Topic};
use outgoing::Outgoing;
use pace::Pace;
use splicer::{FULL_BATCH_BYTES, Recipe, Splicer};
use writer::Writer;

pub struct Summary {
    pub partitions: Vec<PartitionSummary>,
    /// A write was sent, whatever came of it.
    pub has_sent: bool,
    pub stopped_by: Option<Error>,
}

pub struct PartitionSummary {
    pub extent: Extent,
    pub counts: Counts,
    /// The first offset that may not have been dealt with, if there is one.
    pub next_offset: Option<i64>,
}

impl Summary {
    pub fn counts(&self) -> Counts {
        let mut sum = Counts::default();
        self.partitions.iter().for_each(|partition| sum.add(partition.counts));
        sum
    }
}

/// Is shown the records of a dry run as they would be written, for as long as it wants.
pub trait Preview: Sync {
    fn wants_more(&self) -> bool;

    /// `record` has its source's partition and offset.
    fn show(&self, record: &Record<'_>, destination_partition: i32);
}

/// When `interrupt` is cancelled, what is in flight is settled and the rest is left.
pub async fn copy(plan: &Plan, interrupt: &CancellationToken, preview: Option<&dyn Preview>) -> Summary {
    let job = &plan.job;
    let stop = interrupt.child_token();
    let (records, bytes) = if job.dry_run { (None, None) } else { (job.messages_per_second, job.bytes_per_second) };
    let (records, bytes) = (Pace::new(records), Pace::new(bytes));
    let most_bytes =
        plan.destination.max_batch_bytes().unwrap_or(usize::MAX).min(FULL_BATCH_BYTES).min(bytes.quantum());
    let recipe = Arc::new(Recipe {
        environment: plan.source().client().environment().clone(),
        provenance: plan.provenance.clone(),
        partitioner: job.partitioner,
        partition_count: plan.destination.partition_count,
        compression: job.compression,
        fresh_timestamps: job.fresh_timestamps,
        notes_timestamp: job.fresh_timestamps || plan.destination.overwrites_timestamps(),
        forgets: plan.destination.compacts(),
        most_records: records.quantum(),
        most_bytes: AtomicUsize::new(most_bytes),
        ratio: Mutex::new(1.0),
    });
    let tracker = job.observer.begin(Stage::Copy, total_len(&plan.extents));
    let scanner = scanner_for(plan);
    let mut run = Run {
        plan,
        scanner,
        stop: &stop,
        recipe,
        records,
        bytes,
        tracker,
        writer: None,
        preview,
        failure: Mutex::default(),
    };
    if !job.dry_run {
        match stop.run_until_cancelled(plan.destination.ensure(&job.destination)).await {
            Some(Ok(topic)) => {
                divide_between_threads(plan, &topic).await;
                run.writer = Some(Writer::new(plan, topic, run.recipe.clone(), &stop));
            }
            Some(Err(error)) => run.fail(error),
            None => run.fail(Error::interrupted()),
        }
    }
    let partitions = run.all_partitions().await;
    if run.failure.locked().is_none() {
        run.finish().await.unwrap_or_else(|error| run.fail(error));
    }
    let has_sent = run.writer.as_ref().is_some_and(|writer| writer.has_sent.load(Ordering::Relaxed));
    Summary { partitions, has_sent, stopped_by: run.failure.locked().take() }
}

fn scanner_for(plan: &Plan) -> Scanner {
    let mut scanner = plan.scanner.clone();
    if plan.job.compression.is_none_or(|compression| compression == Compression::None) {
        scanner = scanner.for_light_work();
    }
    if is_distant(plan) {
        scanner = scanner.for_distance();
    }
    scanner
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

struct Run<'a> {
    plan: &'a Plan,
    scanner: Scanner,
    /// Cancelled by an interrupt, and by the first failure in any partition.
    stop: &'a CancellationToken,
    recipe: Arc<Recipe>,
    records: Pace,
    bytes: Pace,
    tracker: Tracker,
    /// None in a dry run.
    writer: Option<Writer<'a>>,
    preview: Option<&'a dyn Preview>,
    failure: Mutex<Option<Error>>,
}

impl Run<'_> {
    /// Keeps the gravest error: damage before a failure, and a failure before the stops that it caused.
    fn fail(&self, error: Error) {
        let gravity = |error: &Error| match error.kind() {
            ErrorKind::Interrupted => 0,
            ErrorKind::Difference => 2,
            _ => 1,
        };
        let mut failure = self.failure.locked();
        if failure.as_ref().is_none_or(|known| gravity(&error) > gravity(known)) {
            *failure = Some(error);
        }
        self.stop.cancel();
    }

    async fn all_partitions(&self) -> Vec<PartitionSummary> {
        let (mut summaries, mut extents) = (Vec::new(), self.plan.extents.iter());
        while self.preview.is_some_and(Preview::wants_more)
            && let Some(extent) = extents.next()
        {
            summaries.push(self.partition(extent).await);
        }
        // Boxed, so that a partition takes its kilobytes of state only while it is at work.
        let rest = extents.map(|extent| async { Ok(Box::pin(self.partition(extent)).await) });
        summaries.extend(for_partitions(rest.collect()).await.expect("a partition's failure is kept, not returned"));
        summaries
    }

    async fn finish(&self) -> Result<()> {
        let watching = async { self.writer.as_ref()?.finish().await.err() };
        match self.stop.run_until_cancelled(async { tokio::join!(watching, self.plan.source().check_identity()) }).await
        {
            Some((destination_failure, source)) => destination_failure.map_or(source, Err),
            None => Err(Error::interrupted()),
        }
    }

    async fn partition(&self, extent: &Extent) -> PartitionSummary {
        let resumed = &self.plan.resumed[&extent.partition];
        let next_offset = resumed.unread.first().map(|range| range.start);
        let mut summary = PartitionSummary { extent: extent.clone(), counts: resumed.settled, next_offset };
        self.tracker.advance(resumed.settled.total(), 0);
        let is_new =
            self.plan.job.partitioner == Partitioner::Same && resumed.highest.is_empty() && self.writer.is_some();
        let splicer = Arc::new(Splicer {
            recipe: self.recipe.clone(),
            chooser: self.plan.chooser(extent.partition),
            resumed: resumed.clone(),
            opens_at: next_offset.filter(|_| is_new),
            has_opened: AtomicBool::new(false),
        });
        match self.ranges(splicer, &mut summary).await {
            Ok(()) => summary.next_offset = None,
            Err(error) => self.fail(error),
        }
        summary.counts.remaining = extent.len() - summary.counts.total();
        summary
    }

    async fn ranges(&self, splicer: Arc<Splicer>, summary: &mut PartitionSummary) -> Result<()> {
        let partition = summary.extent.partition;
        for range in &splicer.resumed.unread {
            if self.stop.is_cancelled() {
                return Err(Error::interrupted());
            }
            summary.next_offset = Some(range.start);
            let splicer = splicer.clone();
            let mut scan =
                self.scanner.scan(partition, range.clone(), move |chunk, codecs| splicer.splice(chunk, codecs));
            while let Some(scanned) =
                self.stop.run_until_cancelled(scan.next()).await.ok_or_else(Error::interrupted)??
            {
                let mut passed_over = scanned.output.passed_over;
                passed_over.add_non_records(scanned.account);
                if passed_over.lost > 0 {
                    let error = self.plan.source().gap_error(partition, &scanned.offsets);
                    if !self.plan.job.allowed.has(Risk::Gaps) {
                        summary.counts.lost += length(&scanned.offsets);
                        summary.next_offset = Some(scanned.offsets.end).filter(|&next| next < range.end);
                        return Err(error);
                    }
                    self.plan.job.observer.warn("gaps", error.to_string());
                }
                self.deliver(scanned.output.batches, summary).await?;
                summary.counts.add(passed_over);
                summary.next_offset = Some(scanned.offsets.end);
                self.tracker.advance(passed_over.total(), 0);
            }
        }
        Ok(())
    }

    /// Streams go side by side, and the batches of each in order.
    async fn deliver(&self, mut batches: Vec<Outgoing>, summary: &mut PartitionSummary) -> Result<()> {
        batches.sort_by_key(|outgoing| outgoing.destination);
        let mut streams: Vec<Vec<Outgoing>> = Vec::new();
        for outgoing in batches {
            match streams.last_mut() {
                Some(stream) if stream[0].destination == outgoing.destination => stream.push(outgoing),
                _ => streams.push(vec![outgoing]),
            }
        }
        let outcomes = join_all(streams.into_iter().map(|stream| self.stream(stream))).await;
        outcomes.iter().for_each(|(counts, _)| summary.counts.add(*counts));
        let Some(stopped_at) = outcomes.iter().filter_map(|(_, stopped_at)| *stopped_at).min() else { return Ok(()) };
        summary.next_offset = Some(stopped_at);
        Err(Error::interrupted())
    }

    /// The account of `batches`, and the offset at which they were stopped, if they were.
    async fn stream(&self, batches: Vec<Outgoing>) -> (Counts, Option<i64>) {
        let mut counts = Counts::default();
        for outgoing in batches {
            let before = counts;
            let outcome = match &self.writer {
                Some(writer) => self.write(writer, outgoing, &mut counts).await,
                None => self.rehearse(&outgoing, &mut counts).map_err(|error| (error, outgoing.first())),
            };
            self.tracker.advance(counts.total() - before.total(), counts.written - before.written);
            if let Err((error, offset)) = outcome {
                self.fail(error);
                return (counts, Some(offset));
            }
        }
        (counts, None)
    }

    async fn write(&self, writer: &Writer<'_>, outgoing: Outgoing, counts: &mut Counts) -> Result<(), (Error, i64)> {
        let pacing =
            async { tokio::join!(self.records.admit(outgoing.batch.count), self.bytes.admit(outgoing.batch.size())) };
        match self.stop.run_until_cancelled(pacing).await {
            Some(_) => writer.write(outgoing, counts).await,
            None => Err((Error::interrupted(), outgoing.first())),
        }
    }

    fn rehearse(&self, outgoing: &Outgoing, counts: &mut Counts) -> Result<()> {
        let limit = self.plan.destination.max_batch_bytes();
        if limit.is_some_and(|limit| outgoing.batch.size() > limit) {
            return Err(outgoing.too_large(self.plan.source().name(), &self.plan.job.destination, limit));
        }
        counts.written += outgoing.count();
        let Some(preview) = self.preview.filter(|preview| preview.wants_more()) else { return Ok(()) };
        with_codecs(|codecs| {
            let mut records = outgoing.batch.records(codecs)?;
            for offset in outgoing.offsets.offsets().take_while(|_| preview.wants_more()) {
                if let Some(mut record) = records.next_record()? {
                    (record.partition, record.offset) = (outgoing.source, offset);
                    preview.show(&record, outgoing.destination);
                }
            }
            Ok(())
        })
    }
}
