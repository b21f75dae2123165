//! Proving that a job's records in the destination are exactly the chosen records of the source.
//!
//! Both sides are read once, into a count and a digest for each bucket of source offsets. Only buckets that differ
//! are read again, a bounded number at a time, to name the records.

mod causes;
mod compare;
mod expectation;
mod tally;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::job::Job;
use super::ledger::Ledger;
use super::placement::Placement;
use super::slice::{Bounds, PartitionRanges, total_len};
use super::survey::{Chooser, Surveyor};
use super::{Partitioner, Stage};
use crate::client::{Position, Scanner};
use crate::mapping::provenance::Provenance;
use crate::offset_set::{OffsetSet, length};
use crate::{Client, Code, Error, Isolation, Result, Risk, Topic};
use compare::Comparison;
use expectation::Expectation;
use tally::Bucket;

/// How the destination differs from the source at one source offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Damage {
    Missing,
    Doubled,
    /// In its key, value, headers, timestamp or partition.
    Altered,
    /// It comes after a later record of its stream.
    Reordered,
    /// It has the job's id, and is not a chosen record.
    Unexpected,
}

/// The outcome of comparing a replay with its source.
#[derive(Clone, Debug)]
pub struct Verification {
    #[doc(hidden)]
    pub partitions: BTreeMap<i32, PartitionProof>,
    /// Source offsets, by kind and source partition.
    #[doc(hidden)]
    pub damage: BTreeMap<(Damage, i32), OffsetSet>,
    /// Destination offsets, by destination partition, of the job's records that name no source offset.
    #[doc(hidden)]
    pub garbled: BTreeMap<i32, OffsetSet>,
    /// The job's records from source partitions that the slice leaves out, or from offsets that are no longer retained.
    #[doc(hidden)]
    pub outside_slice: u64,
    /// The job's records that no partition's proof counts, since the slice has no place for them.
    unexpected: Bucket,
    /// Records that name the job, and that another producer wrote.
    #[doc(hidden)]
    pub forwarded: u64,
    /// What has most likely caused the differences.
    #[doc(hidden)]
    pub causes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PartitionProof {
    pub source: Bucket,
    pub destination: Bucket,
}

impl Verification {
    /// Whether every chosen record is there once, unchanged and in order, and the job wrote nothing else.
    pub fn is_exact(&self) -> bool {
        self.damage.is_empty() && self.garbled.is_empty()
    }

    /// How many records the replay should have written.
    pub fn expected(&self) -> u64 {
        self.total().source.count
    }

    /// How many of them are not in the destination.
    pub fn missing(&self) -> u64 {
        self.count(Damage::Missing)
    }

    /// How many are there more than once.
    pub fn doubled(&self) -> u64 {
        self.count(Damage::Doubled)
    }

    /// How many differ in key, value, headers, timestamp or partition.
    pub fn altered(&self) -> u64 {
        self.count(Damage::Altered)
    }

    /// How many come after a later record of their partition.
    pub fn reordered(&self) -> u64 {
        self.count(Damage::Reordered)
    }

    /// How many records have the job's id and were not chosen.
    pub fn unexpected(&self) -> u64 {
        self.count(Damage::Unexpected) + self.garbled.values().map(OffsetSet::len).sum::<u64>()
    }

    fn count(&self, kind: Damage) -> u64 {
        self.damage.range((kind, 0)..=(kind, i32::MAX)).map(|(_, offsets)| offsets.len()).sum()
    }

    #[doc(hidden)]
    pub fn total(&self) -> PartitionProof {
        let mut total = PartitionProof { destination: self.unexpected, ..PartitionProof::default() };
        for proof in self.partitions.values() {
            total.source.add(proof.source);
            total.destination.add(proof.destination);
        }
        total
    }

    fn note(&mut self, kind: Damage, partition: i32, offset: i64) {
        self.damage.entry((kind, partition)).or_default().insert(&(offset..offset + 1));
    }
}

pub struct Verifier {
    pub extents: Vec<PartitionRanges>,
    pub destination: Topic,
    job: Job,
    source: Scanner,
    expectation: Arc<Expectation>,
}

pub async fn prepare(job: &Job, source: &Client, destination: &Client) -> Result<Verifier> {
    job.validate()?;
    let Some(job_id) = job.id.clone() else {
        return Err(Error::invalid(Code::Usage, "verify needs the job id of the replay that it checks"));
    };
    job.slice.check_fixed("verify")?;
    let (topic, destination) = tokio::try_join!(source.topic(&job.slice.topic), destination.topic(&job.destination))?;
    let scanner = Scanner::new(&topic, job.slice.isolation);
    let mut extents = job.slice.freeze(&scanner, &job.observer).await?;
    if job.selection.skip_ids.is_some() && !matches!(job.slice.bounds, Bounds::Ranges(_)) {
        job.slice.check_window_is_past(source.environment().now_ms())?;
    }
    job.observer.pass_on_all(job.slice.check_window_retained(&extents, &job.allowed)?);
    let passes_gaps = job.allowed.has(Risk::Gaps);
    for extent in &mut extents {
        let Err(error) = extent.check_retained(topic.name()) else { continue };
        if !passes_gaps {
            return Err(error.with_hint("to compare only what is retained, add --allow gaps"));
        }
        job.observer.warn(Code::Gaps, format!("{error}; what lies before that is not compared"));
        extent.ranges = extent.retained();
    }

    let provenance = Provenance { job_id, topic: topic.name().into() };
    let chooser = Chooser {
        window: job.slice.window,
        own: topic.is_same_as(&destination).then(|| provenance.clone()),
        chosen: None,
    };
    let mut choosers: BTreeMap<_, _> =
        extents.iter().map(|extent| (extent.partition, (extent.clone(), chooser.clone()))).collect();
    if job.selection.needs_survey() {
        let Job { slice, observer, .. } = job;
        // Whether those records should have been replayed was the replay's question. This one is whether they were.
        let mut selection = job.selection.clone();
        selection.only_report_overtaken();
        let mut allowed = job.allowed.clone();
        allowed.0.extend([Risk::AmbiguousOffsets, Risk::RepeatedIds]);
        let (scanner, isolation) = (&scanner, slice.isolation);
        let surveyor = Surveyor { scanner, extents: &extents, isolation, selection: &selection, chooser, observer };
        let survey = surveyor.run(Arc::new(())).await?;
        survey.check(&allowed, slice.shard.is_some(), observer)?;
        for (&partition, (_, chooser)) in &mut choosers {
            *chooser = chooser.after(&survey, partition);
        }
    }
    let expectation = Arc::new(Expectation {
        provenance,
        choosers,
        passes_gaps,
        source_partitions: topic.partition_count(),
        placement: Placement { partitioner: job.partitioner, partition_count: destination.partition_count() },
        unmarked: Default::default(),
    });
    Ok(Verifier { extents, destination, job: job.clone(), source: scanner, expectation })
}

impl Verifier {
    pub async fn run(&self) -> Result<Verification> {
        // Uncommitted, because that is what most consumers see.
        let destination = Scanner::new(&self.destination, Isolation::ReadUncommitted);
        let mut partitions = self.destination.all_partitions();
        if let Some(shard) = self.job.slice.shard.filter(|_| self.job.partitioner == Partitioner::Same) {
            partitions.retain(|partition| partition % shard.count == shard.index);
        }
        let (lows, highs) = tokio::try_join!(
            self.destination.bounds(&partitions, Position::Earliest, Isolation::ReadUncommitted),
            self.destination.settle(&partitions)
        )?;
        let ranges: Vec<_> =
            partitions.iter().map(|partition| (*partition, lows[partition]..highs[partition])).collect();
        let has_lost_front = ranges.iter().any(|(_, offsets)| offsets.start > 0);

        let mut comparison = self.tally(&destination, &ranges, &self.expectation).await?;
        let informed;
        let mut other_partitioner = None;
        // Marked batches in their expected partitions need no more than that. Others take the whole log to judge.
        if comparison.found.forwarded > 0 || comparison.found.has_misplaced {
            let (provenance, observer) = (&self.expectation.provenance, &self.job.observer);
            let ledger = Ledger::read(&self.destination, provenance, self.job.partitioner, None, observer).await?;
            if !ledger.misplaced.is_empty() {
                other_partitioner = ledger.placement.other_partitioner_for(&ledger.misplaced);
            }
            informed = Arc::new(self.expectation.informed_by(&ledger));
            if !ledger.unmarked.is_empty() || ledger.placement != self.expectation.placement {
                comparison = self.tally(&destination, &ranges, &informed).await?;
            }
        }

        let mut verification = comparison.run().await?;
        let mut causes = self.causes_of_missing(&verification, has_lost_front).await?;
        causes.extend(self.causes_of_unexpected(&verification).await?);
        causes
            .extend(other_partitioner.map(|other| format!("the job's records were placed with --partitioner {other}")));
        causes.extend(causes::causes_of_disorder(&verification));
        verification.causes = causes;
        Ok(verification)
    }

    async fn tally<'a>(
        &'a self,
        destination: &'a Scanner,
        ranges: &[(i32, Range<i64>)],
        expectation: &'a Arc<Expectation>,
    ) -> Result<Comparison<'a>> {
        let total = total_len(&self.extents) + ranges.iter().map(|(_, offsets)| length(offsets)).sum::<u64>();
        let tracker = self.job.observer.begin(Stage::Verify, total);
        let (expected, found) = tokio::try_join!(
            tally::source(&self.source, expectation, &tracker),
            tally::destination(destination, ranges.to_vec(), expectation, &tracker)
        )?;
        Ok(Comparison { source: &self.source, destination, expectation, expected, found })
    }
}
