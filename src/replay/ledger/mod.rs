//! What the destination holds of a job. This is the job's only checkpoint.

mod batches;
mod sequences;
mod state;
mod unmarked;
mod written;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub use batches::{Author, BatchReader, LastRecord, StoredBatch};
pub use state::TargetState;
pub use unmarked::opens_as_kreplay_does;
pub use written::Written;

use parking_lot::Mutex;

use super::placement::{Placed, Placement};
use super::producers::JobProducers;
use super::{Observer, Partitioner, Stage};
use crate::client::Position;
use crate::mapping::provenance::{Claim, Provenance};
use crate::offset_set::{OffsetSet, length};
use crate::read::for_partitions;
use crate::{Isolation, Record, Result, Topic};
use sequences::Sequences;
use unmarked::{Candidate, Candidates};

/// So many offsets are read ahead of the broker's offset for a time, to check that they really are older.
const CHECKED_OFFSETS_BEFORE_TIME: i64 = 1000;
/// Enough records to tell which partitioner, over how many partitions, has placed them.
const MAX_MISPLACED_SAMPLES: usize = 64;

/// All that earlier runs of a job have left.
pub struct Ledger {
    /// How the job places its records.
    pub placement: Placement,
    /// Some of the job's records that `placement` does not explain.
    pub misplaced: Vec<Placed>,
    /// By destination partition.
    pub targets: BTreeMap<i32, TargetState>,
    pub written: Written,
    /// The part of `written` that is in batches without the job's mark.
    pub unmarked: Written,
    /// Where those batches lie, by destination partition.
    pub unmarked_batches: BTreeMap<i32, OffsetSet>,
    /// Records that are not the job's, by destination partition. It counts offsets where they were not read.
    pub others: BTreeMap<i32, u64>,
    /// What other jobs have written from the same source, by job id.
    pub other_jobs: BTreeMap<Vec<u8>, Written>,
    candidates: Vec<Candidate>,
    /// Over how many partitions an earlier run has spread keys, if its batches say so.
    noted_partition_count: Option<i32>,
}

impl Ledger {
    pub fn empty(placement: Placement) -> Self {
        Self {
            placement,
            misplaced: Vec::new(),
            targets: BTreeMap::new(),
            written: Written::default(),
            unmarked: Written::default(),
            unmarked_batches: BTreeMap::new(),
            others: BTreeMap::new(),
            other_jobs: BTreeMap::new(),
            candidates: Vec::new(),
            noted_partition_count: None,
        }
    }

    /// For a job that may not read the destination: the ends of the partitions, and nothing of their records.
    pub async fn unread(destination: &Topic, placement: Placement) -> Result<Self> {
        let mut ledger = Self::empty(placement);
        for (partition, marks) in destination.watermarks().await? {
            ledger.targets.insert(partition, TargetState::unread_to(marks.high));
            ledger.others.insert(partition, length(&(marks.low..marks.high)));
        }
        Ok(ledger)
    }

    /// Reads every partition, since an earlier run may have placed its records otherwise.
    ///
    /// `since` is a time before which the job has no record. If partitions were added to the destination after the job
    /// began, the ledger has the placement that the job began with.
    pub async fn read(
        destination: &Topic,
        provenance: &Provenance,
        partitioner: Partitioner,
        since: Option<i64>,
        observer: &Observer,
    ) -> Result<Self> {
        let present = Placement { partitioner, partition_count: destination.partition_count() };
        let mut placement = present;
        let mut samples = Vec::new();
        loop {
            let mut ledger =
                Self::read_as(&BatchReader::new(destination, provenance, placement), since, observer).await?;
            let noted = ledger.noted_partition_count.filter(|_| partitioner != Partitioner::Same);
            if let Some(partition_count) = noted.filter(|&count| count < placement.partition_count) {
                placement = Placement { partitioner, partition_count };
                continue;
            }
            if ledger.misplaced.is_empty() || noted.is_some() {
                return Ok(ledger);
            }
            // Without a note, the count is worked out from where the records are.
            samples.append(&mut ledger.misplaced);
            match placement.before_growth(&samples) {
                // The samples are few, so another reading has to show that it fits every record.
                Some(earlier) if present.other_partitioner_for(&samples).is_none() => placement = earlier,
                _ => return Ok(Self { placement: present, misplaced: samples, ..ledger }),
            }
        }
    }

    async fn read_as(reader: &BatchReader, since: Option<i64>, observer: &Observer) -> Result<Self> {
        let destination = reader.scanner.topic();
        let partitions = destination.all_partitions();
        let (lows, earlier_highs) = tokio::try_join!(
            destination.bounds(&partitions, Position::Earliest, Isolation::ReadUncommitted),
            destination.bounds(&partitions, Position::Latest, Isolation::ReadUncommitted)
        )?;
        let highs = destination.settle(&partitions).await?;
        let logs = partitions.iter().map(|partition| (*partition, lows[partition]..highs[partition])).collect();
        let starts = match since {
            Some(time) => first_offsets_to_read(reader, &logs, time).await?,
            None => lows,
        };
        let total = logs.iter().map(|(partition, log)| length(&(starts[partition]..log.end))).sum();
        let tracker = &observer.begin(Stage::Resume, total);

        let shared = Mutex::new(Self::empty(reader.placement));
        let (ledger, starts, earlier_highs) = (&shared, &starts, &earlier_highs);
        let readings = logs.into_iter().map(|(partition, log)| async move {
            let mut state = TargetState::default();
            state.unread_front = log.start..starts[&partition];
            ledger.lock().others.insert(partition, length(&state.unread_front));
            let mut candidates = Candidates::new(partition, earlier_highs[&partition]);
            let mut sequences = Sequences::default();
            let mut scan = reader.read(partition, state.unread_front.end..log.end);
            while let Some(scanned) = scan.next().await? {
                let mut ledger = ledger.lock();
                for batch in &scanned.output {
                    ledger.enter(partition, batch, sequences.vanished_up_to(batch), &mut state, &mut candidates);
                }
                tracker.advance(length(&scanned.offsets), 0);
            }
            state.read_to = log.end;
            let mut ledger = ledger.lock();
            ledger.targets.insert(partition, state);
            ledger.candidates.extend(candidates.into_values());
            Ok(())
        });
        for_partitions(readings.collect()).await?;
        let mut ledger = std::mem::replace(&mut *shared.lock(), Self::empty(reader.placement));
        ledger.judge_candidates();
        Ok(ledger)
    }

    fn enter(
        &mut self,
        partition: i32,
        batch: &StoredBatch,
        vanished: u64,
        state: &mut TargetState,
        candidates: &mut Candidates,
    ) {
        if batch.author == Author::Job {
            for part in &batch.parts {
                if self.written.add(part) {
                    state.extend(part.source, part.source_offsets.highest(), Some(batch.producer));
                }
            }
            if let Some(part) = batch.parts.first() {
                self.written.add_vanished(part.source, vanished);
            }
            self.noted_partition_count =
                self.noted_partition_count.or(JobProducers::partition_count_in(batch.producer));
            state.add_job_batches(batch.offsets.start, batch.bytes as u64);
            self.note_misplaced(&batch.misplaced);
        } else if !candidates.take(batch, vanished, state) {
            *self.others.entry(partition).or_default() += batch.records;
        }
        for (job_id, parts) in &batch.other_jobs {
            let written = self.other_jobs.entry(job_id.clone()).or_default();
            for part in parts {
                written.add(part);
            }
        }
        state.pass(batch);
    }

    fn note_misplaced(&mut self, record: &Option<Placed>) {
        if self.misplaced.len() < MAX_MISPLACED_SAMPLES {
            self.misplaced.extend(record.clone());
        }
    }

    /// Counts an unmarked producer's records as the job's, unless they are copies of records that it has elsewhere.
    fn judge_candidates(&mut self) {
        let mut candidates = std::mem::take(&mut self.candidates);
        // A copy comes after its original, and may be in another partition, where no run would have put it.
        candidates
            .sort_by_key(|candidate| (candidate.misplaced.is_some(), candidate.partition, candidate.first_offset));
        let marked_sources: BTreeSet<_> = self.written.sources().collect();
        let mut openings = BTreeSet::new();
        for candidate in candidates {
            // Two unmarked runs that open a stream at once both store its first record, which is a real double.
            let opening = (candidate.partition, candidate.opening);
            let is_second_opening =
                candidate.producer_id >= 0 && candidate.offsets.len() == 1 && openings.contains(&opening);
            let is_astray = self.placement.partitioner == Partitioner::Same
                && candidate.misplaced.as_ref().is_some_and(|record| marked_sources.contains(&record.source));
            let is_copy = self.written.includes(&candidate.written) && !is_second_opening;
            if candidate.is_stranger || is_astray || is_copy {
                *self.others.entry(candidate.partition).or_default() += candidate.offsets.len();
                continue;
            }
            openings.insert(opening);
            self.written.merge(&candidate.written);
            self.unmarked.merge(&candidate.written);
            self.unmarked_batches.entry(candidate.partition).or_default().merge(&candidate.offsets);
            self.note_misplaced(&candidate.misplaced);
            let state = self.targets.get_mut(&candidate.partition).expect("the candidate's partition was read");
            state.unmarked_producers.insert(candidate.producer_id);
            state.add_job_batches(candidate.first_offset, candidate.bytes);
            for last in candidate.written.last_records() {
                state.extend(last.origin.partition, last.origin.offset, None);
            }
        }
    }
}

/// For each of `logs`, the offset before which it holds only records older than `time`, and none of the job's.
async fn first_offsets_to_read(
    reader: &BatchReader,
    logs: &BTreeMap<i32, Range<i64>>,
    time: i64,
) -> Result<BTreeMap<i32, i64>> {
    let partitions: Vec<_> = logs.keys().copied().collect();
    let topic = reader.scanner.topic();
    let listed = &topic.list_offsets(&partitions, Position::Time(time), Isolation::ReadUncommitted).await?;
    let checks = logs.iter().map(|(&partition, log)| async move {
        let start = listed[&partition].unwrap_or(log.end).min(log.end);
        let checked = start - CHECKED_OFFSETS_BEFORE_TIME..start;
        if checked.start <= log.start {
            return Ok((partition, log.start));
        }
        // A broker's lookup can miss after DeleteRecords, and an earlier run may have had an older slice.
        let is_in_doubt = |record: &Record<'_>| {
            record.timestamp >= time || !matches!(reader.provenance.claim(record), Claim::Foreign)
        };
        let doubt = reader.scanner.first_record(partition, checked, is_in_doubt).await?;
        Ok((partition, if doubt.is_some() { log.start } else { start }))
    });
    Ok(for_partitions(checks.collect()).await?.into_iter().collect())
}
