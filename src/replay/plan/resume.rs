//! Taking up where earlier runs of the job left off, and refusing where the source is not what they read.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::Plan;
use crate::mapping::provenance::{KeptHeaders, content_hash};
use crate::offset_set::{OffsetSet, length, length_of_all};
use crate::read::for_partitions;
use crate::replay::ledger::{LastRecord, Ledger};
use crate::replay::slice::{Bounds, End, PartitionRanges, Start, list_partitions};
use crate::replay::{Counts, Partitioner};
use crate::{Code, Error, Record, Result, Risk};

/// What earlier runs did for one source partition.
#[derive(Clone, Default)]
pub struct Resumed {
    pub written: Arc<OffsetSet>,
    /// The highest source offset in each destination partition.
    pub highest: Arc<BTreeMap<i32, i64>>,
    /// The ranges that still have to be read.
    pub unread: Vec<Range<i64>>,
    /// What became of the other offsets.
    pub settled: Counts,
    /// How many records earlier runs wrote that the destination no longer holds.
    pub vanished: u64,
    /// The chosen records that are missing behind a stream's end are those, and must not be written again.
    pub has_written_the_missing: bool,
}

impl Resumed {
    /// Whether the stream into `destination` is already past `offset`.
    #[inline]
    pub fn is_past(&self, destination: i32, offset: i64) -> bool {
        self.highest.get(&destination).is_some_and(|&highest| offset < highest)
    }
}

impl Plan {
    pub(super) async fn resume_from(&mut self, mut ledger: Ledger) -> Result<()> {
        let job_has_written = !ledger.written.is_empty();
        if job_has_written {
            self.check_bounds_are_fixed()?;
        }
        if ledger.written.doubled > 0 {
            let message = format!(
                "records of this job that {} already holds twice: {}; `kreplay verify` lists them",
                self.job.destination, ledger.written.doubled
            );
            self.job.observer.warn(Code::Doubled, message);
        }
        let checks = ledger.written.last_records().map(|last| self.check_same_source(last));
        for_partitions(checks.collect()).await?;
        self.adopt_placement(&ledger)?;

        let mut highest = BTreeMap::<i32, BTreeMap<i32, i64>>::new();
        for (&destination, state) in &ledger.targets {
            for (&source, end) in &state.streams {
                highest.entry(source).or_default().insert(destination, end.highest);
            }
        }
        let unbegun = self.extents.iter().filter(|extent| !highest.contains_key(&extent.partition));
        self.job.observer.pass_on_all(self.job.slice.check_window_retained(unbegun, &self.job.allowed)?);
        if job_has_written {
            self.take_back_starts(&highest);
        }
        for extent in &self.extents {
            let written = ledger.written.take_offsets_of(extent.partition);
            let highest = highest.remove(&extent.partition).unwrap_or_default();
            let may_pass_gaps = job_has_written && self.job.allowed.has(Risk::Gaps);
            let reached = highest.values().copied().max().or(may_pass_gaps.then_some(-1));
            let mut settled = self.account_for_deleted(extent, &written, reached)?;
            let mut unread = extent.retained();
            for range in &mut unread {
                let gap = written.first_gap(range);
                settled.already_written += length(&(range.start..gap));
                range.start = gap;
            }
            unread.retain(|range| !range.is_empty());
            let vanished = ledger.written.vanished.get(&extent.partition).copied().unwrap_or(0);
            let (written, highest) = (Arc::new(written), Arc::new(highest));
            let resumed = Resumed { written, highest, unread, settled, vanished, has_written_the_missing: false };
            self.resumed.insert(extent.partition, resumed);
        }
        self.targets = ledger.targets;
        Ok(())
    }

    /// For a job that turns out to have written before.
    pub(in crate::replay) fn check_bounds_are_fixed(&self) -> Result<()> {
        let job = format!("job {}, which has already written,", self.provenance.job_id);
        let way_out = "use the frozen command that its first run printed; if that is lost, replay into a new topic, with a fresh list";
        self.job.slice.check_fixed(&job).map_err(|error| error.with_hint(way_out))
    }

    /// A start at `earliest` or at a time moves with retention, and would hide what was deleted before the job got there.
    fn take_back_starts(&mut self, highest: &BTreeMap<i32, BTreeMap<i32, i64>>) {
        let Bounds::Between { start: Start::Earliest | Start::Time(_), end, .. } = &self.job.slice.bounds else {
            return;
        };
        let mut unknown = Vec::new();
        for extent in self.extents.iter_mut().filter(|extent| extent.marks.low > 0) {
            let low = extent.marks.low;
            let Some(streams) = highest.get(&extent.partition) else {
                let starts_at_low = extent.span().is_some_and(|span| span.start == low);
                unknown.extend((starts_at_low && !extent.is_cut_short).then_some(extent.partition));
                continue;
            };
            let Some(next) = streams.values().min().map(|last| last + 1).filter(|&next| next < low) else { continue };
            match extent.ranges.first_mut() {
                Some(range) => range.start = next,
                None if *end == End::Latest => extent.ranges.push(next..low),
                None => {}
            }
        }
        if !unknown.is_empty() {
            let message = format!(
                "earlier runs wrote nothing of {}, so only their frozen command can tell whether retention has taken part of the slice there",
                list_partitions(&unknown)
            );
            self.job.observer.warn(Code::BeforeStart, message);
        }
    }

    /// Offsets below the low watermark are a refusal, unless the job has passed them.
    fn account_for_deleted(
        &self,
        extent: &PartitionRanges,
        written: &OffsetSet,
        highest: Option<i64>,
    ) -> Result<Counts> {
        let Some(highest) = highest else {
            return extent.check_retained(&self.job.slice.topic).map(|()| Counts::default());
        };
        let low = extent.marks.low;
        let (passed, unreached) = (extent.within(0..low.min(highest + 1)), extent.within(highest + 1..low));
        let already_written = passed.iter().map(|range| written.count_in(range)).sum();
        // Streams into several partitions advance apart, so the front of one says nothing of the others.
        let holes = passed.iter().map(|range| written.first_gap(range)..range.end).filter(|rest| !rest.is_empty());
        let holes = holes.filter(|_| self.job.partitioner != Partitioner::Same);
        let missed: Vec<_> = holes.chain(unreached.iter().cloned()).collect();
        if let Some(first) = missed.first().filter(|_| !self.job.allowed.has(Risk::Gaps)) {
            let error = extent.before_start(&self.job.slice.topic, first.start);
            return Err(
                error.with_hint("those records cannot be replayed; finish the job without them with --allow gaps")
            );
        }
        for lost in &missed {
            self.job.observer.warn(Code::Gaps, self.source().gap_error(extent.partition, lost).to_string());
        }
        let unwritten = length_of_all(&passed) - already_written;
        let absent = if self.job.partitioner == Partitioner::Same { unwritten } else { 0 };
        if absent > 0 {
            let place = self.source().partition_name(extent.partition);
            let message = format!(
                "{absent} offsets of {place} that the job did not write are no longer retained; it is taken to have left them out"
            );
            self.job.observer.warn(Code::BeforeStart, message);
        }
        Ok(Counts {
            already_written,
            absent,
            lost: length_of_all(&unreached) + unwritten - absent,
            ..Counts::default()
        })
    }

    /// Offsets mean nothing if the job's records came from another topic of this name.
    async fn check_same_source(&self, last: &LastRecord) -> Result<()> {
        if self.source_has(last).await? {
            return Ok(());
        }
        let (job, place) = (&self.provenance.job_id, self.source().partition_name(last.origin.partition));
        let message = format!(
            "job {job} wrote offset {} of {place} into {}, and the source now has another record there or none: it is another topic of that name, or an application has forwarded a changed copy",
            last.origin.offset, self.job.destination,
        );
        Err(Error::refused(Code::OtherSource, message).with_hint("use a new job id for this source"))
    }

    /// Whether the source has the record that was copied, as far as that can still be told.
    pub(super) async fn source_has(&self, copy: &LastRecord) -> Result<bool> {
        let (partition, offset) = (copy.origin.partition, copy.origin.offset);
        let Ok(index) = self.extents.binary_search_by_key(&partition, |extent| extent.partition) else {
            return Ok(true);
        };
        let marks = self.extents[index].marks;
        // Another copy of the job may have seen a later end than this one did.
        if offset >= marks.high && offset >= self.source().watermarks_of(&[partition]).await?[&partition].high {
            return Ok(false);
        }
        let differs = |record: &Record<'_>| {
            content_hash(record, KeptHeaders::Ignored) != copy.content_hash
                || (!copy.lost_its_time && record.timestamp != copy.origin.timestamp)
        };
        Ok(offset < marks.low || self.uncommitted.first_record(partition, offset..offset + 1, differs).await?.is_none())
    }
}
