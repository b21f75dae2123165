//! One pass over the plan's partitions, which hands each batch to the writer or only rehearses it.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::outgoing::Outgoing;
use super::pace::Pace;
use super::splicer::{BatchSettings, FULL_BATCH_BYTES, Splicer};
use super::writer::Writer;
use super::{PartitionSummary, Preview, is_distant};
use crate::client::Scanner;
use crate::offset_set::{OffsetSet, length};
use crate::read::{for_partitions, with_codecs};
use crate::replay::event::Tracker;
use crate::replay::plan::Plan;
use crate::replay::slice::{PartitionRanges, total_len};
use crate::replay::{Counts, Stage};
use crate::{Code, Compression, Error, ErrorKind, Result, Risk};

pub struct Run<'a> {
    plan: &'a Plan,
    scanner: Scanner,
    /// Cancelled by an interrupt, and by the first failure in any partition.
    stop: &'a CancellationToken,
    pub recipe: Arc<BatchSettings>,
    records: Pace,
    bytes: Pace,
    tracker: Tracker,
    /// None in a dry run.
    pub writer: Option<Writer<'a>>,
    preview: Option<&'a dyn Preview>,
    /// By destination partition.
    pub rehearsed_bytes: Mutex<BTreeMap<i32, u64>>,
    pub failure: Mutex<Option<Error>>,
}

impl<'a> Run<'a> {
    pub fn new(plan: &'a Plan, stop: &'a CancellationToken, stage: Stage, preview: Option<&'a dyn Preview>) -> Self {
        let job = &plan.job;
        let records = Pace::new(job.messages_per_second);
        let bytes = Pace::new(job.bytes_per_second);
        let most_bytes =
            plan.destination.max_batch_bytes().unwrap_or(usize::MAX).min(FULL_BATCH_BYTES).min(bytes.quantum());
        let recipe = Arc::new(BatchSettings {
            environment: plan.source().client().environment().clone(),
            provenance: plan.provenance.clone(),
            placement: plan.placement,
            compression: job.compression,
            fresh_timestamps: job.fresh_timestamps,
            notes_timestamp: plan.restamps(),
            most_records: records.quantum(),
            most_bytes: AtomicUsize::new(most_bytes),
            allowance: AtomicUsize::new(if job.dry_run || stage != Stage::Copy { usize::MAX } else { 0 }),
            ratio: Mutex::new(1.0),
            has_met_untimed_records: AtomicBool::new(false),
        });
        Self {
            plan,
            scanner: scanner_for(plan),
            stop,
            recipe,
            records,
            bytes,
            tracker: job.observer.begin(stage, total_len(&plan.extents)),
            writer: None,
            preview,
            rehearsed_bytes: Mutex::default(),
            failure: Mutex::default(),
        }
    }

    /// Keeps the gravest error: damage before a failure, and a failure before the stops that it caused.
    pub fn fail(&self, error: Error) {
        let gravity = |error: &Error| match error.kind() {
            ErrorKind::Interrupted => 0,
            ErrorKind::Difference => 2,
            _ => 1,
        };
        let mut failure = self.failure.lock();
        if failure.as_ref().is_none_or(|known| gravity(&error) > gravity(known)) {
            *failure = Some(error);
        }
        self.stop.cancel();
    }

    pub async fn all_partitions(&self) -> Vec<PartitionSummary> {
        let mut summaries: Vec<_> = self.plan.extents.iter().map(|extent| self.settled(extent)).collect();
        let mut rest = summaries.iter_mut();
        while self.preview.is_some_and(Preview::wants_more)
            && let Some(summary) = rest.next()
        {
            self.copy_part(summary, 0..i64::MAX).await;
        }
        // Nearly all records of a time window lie before the search for late ones, so every partition does those first.
        let rest = rest.into_slice();
        self.side_by_side(rest, |extent| 0..extent.search_from).await;
        if self.failure.lock().is_none() {
            self.side_by_side(rest, |extent| extent.search_from..i64::MAX).await;
        }
        for summary in &mut summaries {
            summary.counts.remaining = summary.extent.len() - summary.counts.total();
        }
        summaries
    }

    async fn side_by_side(&self, summaries: &mut [PartitionSummary], part: impl Fn(&PartitionRanges) -> Range<i64>) {
        let copies = summaries.iter_mut().map(|summary| {
            let offsets = part(&summary.extent);
            async move {
                // Boxed, so that a partition takes its kilobytes of state only while it is at work.
                Box::pin(self.copy_part(summary, offsets)).await;
                Ok(())
            }
        });
        for_partitions(copies.collect()).await.expect("a partition's failure is kept, not returned");
    }

    pub async fn finish(&self) -> Result<()> {
        let watching = async { self.writer.as_ref()?.finish().await.err() };
        match self.stop.run_until_cancelled(async { tokio::join!(watching, self.plan.source().check_identity()) }).await
        {
            Some((destination_failure, source)) => destination_failure.map_or(source, Err),
            None => Err(Error::interrupted()),
        }
    }

    /// What the plan already knows of a partition.
    fn settled(&self, extent: &PartitionRanges) -> PartitionSummary {
        let resumed = &self.plan.resumed[&extent.partition];
        self.tracker.advance(resumed.settled.total(), 0);
        let next_offset = resumed.unread.first().map(|range| range.start);
        PartitionSummary { extent: extent.clone(), counts: resumed.settled, next_offset }
    }

    /// Copies what is unread within `offsets`.
    async fn copy_part(&self, summary: &mut PartitionSummary, offsets: Range<i64>) {
        let partition = summary.extent.partition;
        let resumed = &self.plan.resumed[&partition];
        if summary.extent.within(offsets.clone()).is_empty() {
            return;
        }
        let chooser = self.plan.chooser(partition);
        let due = chooser.chosen.as_ref().map(|chosen| chosen.without(&resumed.written));
        let splicer = Arc::new(Splicer {
            recipe: self.recipe.clone(),
            chooser,
            resumed: resumed.clone(),
            sealed_bytes: 0.into(),
        });
        for (index, unread) in resumed.unread.iter().enumerate() {
            let range = unread.start.max(offsets.start)..unread.end.min(offsets.end);
            if range.is_empty() {
                continue;
            }
            if let Err(error) = self.copy_range(&splicer, due.as_ref(), range.clone(), summary).await {
                return self.fail(error);
            }
            if range.end == unread.end {
                summary.next_offset = resumed.unread.get(index + 1).map(|next| next.start);
            }
        }
    }

    /// `due` has the offsets that a survey chose and no earlier run wrote.
    async fn copy_range(
        &self,
        splicer: &Arc<Splicer>,
        due: Option<&OffsetSet>,
        range: Range<i64>,
        summary: &mut PartitionSummary,
    ) -> Result<()> {
        if self.stop.is_cancelled() {
            return Err(Error::interrupted());
        }
        let partition = summary.extent.partition;
        let splicer = splicer.clone();
        let mut scan = self.scanner.scan(partition, range.clone(), move |chunk, codecs| splicer.splice(chunk, codecs));
        while let Some(scanned) = self.stop.run_until_cancelled(scan.next()).await.ok_or_else(Error::interrupted)?? {
            let mut passed_over = scanned.output.passed_over;
            passed_over.add_non_records(scanned.account);
            let vanished = due.map_or(0, |due| due.count_in(&scanned.offsets) - scanned.output.due);
            if passed_over.lost > 0 {
                if let Err(error) = self.pass_gap(self.plan.source().gap_error(partition, &scanned.offsets)) {
                    summary.counts.lost += length(&scanned.offsets);
                    summary.next_offset = Some(scanned.offsets.end).filter(|&next| next < range.end);
                    return Err(error);
                }
            } else if vanished > 0 {
                self.pass_gap(self.compacted_away(partition, vanished, &scanned.offsets))?;
            }
            self.deliver(scanned.output.batches, summary).await?;
            summary.counts.add(passed_over);
            summary.next_offset = Some(scanned.offsets.end);
            self.tracker.advance(passed_over.total(), 0);
        }
        Ok(())
    }

    /// Records of the slice are gone, which ends the run unless that was allowed.
    fn pass_gap(&self, error: Error) -> Result<()> {
        if !self.plan.job.allowed.has(Risk::Gaps) {
            return Err(error);
        }
        self.plan.job.observer.warn(Code::Gaps, error.to_string());
        Ok(())
    }

    fn compacted_away(&self, partition: i32, records: u64, offsets: &Range<i64>) -> Error {
        let (place, first, last) = (self.plan.source().partition_name(partition), offsets.start, offsets.end - 1);
        let message = format!(
            "compaction removed chosen records before they were copied: {records} of {place}, within offsets {first} to {last}"
        );
        Error::failed(Code::Gaps, message)
            .with_hint("a later record with the same key has replaced each; a rerun chooses among those that are left, so leave out any --expect")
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
        let mut queue = VecDeque::from(batches);
        while let Some(outgoing) = queue.pop_front() {
            let before = counts;
            let outcome = match &self.writer {
                Some(writer) => self.write(writer, outgoing, &mut queue, &mut counts).await,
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

    /// What a quota leaves no room for goes back to the front of `queue`.
    async fn write(
        &self,
        writer: &Writer<'_>,
        outgoing: Outgoing,
        queue: &mut VecDeque<Outgoing>,
        counts: &mut Counts,
    ) -> Result<(), (Error, i64)> {
        let first = outgoing.first();
        let (outgoing, rest) = writer.cut_to_allowance(outgoing).await.map_err(|error| (error, first))?;
        rest.into_iter().for_each(|rest| queue.push_front(rest));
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
        *self.rehearsed_bytes.lock().entry(outgoing.destination).or_default() += outgoing.batch.size() as u64;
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
