//! Reading a destination into a [`Ledger`].

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;

use super::sequences::SequenceGaps;
use super::{BatchReader, Ledger, TargetState, UnmarkedProducers};
use crate::client::{Position, Scanner};
use crate::mapping::{Claim, Partitioner, Placement, Provenance};
use crate::offset_set::length;
use crate::read::for_partitions;
use crate::replay::caller::ProgressTracker;
use crate::{Isolation, Record, Result, Topic};

/// This many offsets are read ahead of the broker's offset for a time, to check that they really are older.
const CHECKED_OFFSETS_BEFORE_TIME: i64 = 1000;

/// How much of a destination is read.
enum Reach<'a> {
    Whole,
    /// The job has no record before this time.
    Since(i64),
    /// These partitions, each from this offset on.
    From(&'a BTreeMap<i32, i64>),
}

impl Ledger {
    /// For a job that may not read the destination: the ends of the partitions, and nothing of their records.
    pub async fn without_reading(destination: &Topic, placement: Placement) -> Result<Self> {
        let mut ledger = Self::empty(placement);
        for (partition, marks) in destination.watermarks().await? {
            ledger.targets.insert(partition, TargetState::unread_to(marks.high));
            ledger.other_records.insert(partition, length(&(marks.low..marks.high)));
        }
        Ok(ledger)
    }

    /// Reads every partition, since an earlier run may have placed its records otherwise than this one would.
    ///
    /// `since` is a time before which the job has no record. If partitions were added to the destination after the job
    /// began, the ledger has the placement that the job began with.
    pub async fn read(
        destination: &Scanner,
        provenance: &Provenance,
        partitioner: Partitioner,
        since: Option<i64>,
        tracker: &ProgressTracker,
    ) -> Result<Self> {
        let present = Placement { partitioner, partition_count: destination.topic().partition_count() };
        let mut placement = present;
        let mut misplaced = Vec::new();
        loop {
            let reader = BatchReader::new(destination, provenance, placement);
            let mut ledger = Self::read_once(&reader, since.map_or(Reach::Whole, Reach::Since), tracker).await?;
            let noted = ledger.noted_partition_count.filter(|_| placement.is_by_key());
            if let Some(partition_count) = noted.filter(|&count| count < placement.partition_count) {
                placement = Placement { partitioner, partition_count };
                continue;
            }
            if ledger.misplaced.is_empty() || noted.is_some() {
                return Ok(ledger);
            }
            // No batch notes the count, so it is worked out from where some records are. Another reading has to show
            // that it fits all of them.
            misplaced.append(&mut ledger.misplaced);
            match placement.before_growth(&misplaced) {
                Some(earlier) if present.other_partitioner_for(&misplaced).is_none() => placement = earlier,
                _ => return Ok(Self { placement: present, misplaced, ..ledger }),
            }
        }
    }

    /// Reads only the partitions in `starts`, each from its offset on.
    pub async fn read_from(
        reader: &BatchReader,
        starts: &BTreeMap<i32, i64>,
        tracker: &ProgressTracker,
    ) -> Result<Self> {
        Self::read_once(reader, Reach::From(starts), tracker).await
    }

    async fn read_once(reader: &BatchReader, reach: Reach<'_>, tracker: &ProgressTracker) -> Result<Self> {
        let destination = reader.scanner.topic();
        let partitions = destination.all_partitions();
        let (lows, earlier) = tokio::try_join!(
            destination.bounds(&partitions, Position::Earliest, Isolation::ReadUncommitted),
            destination.ends(&partitions)
        )?;
        // Records are judged against two looks at the ends, one after the other. An empty topic needs only the first.
        let is_empty = earlier.are_replicated() && earlier.high_watermarks == lows;
        let highs = if is_empty { lows.clone() } else { destination.await_replicas(&partitions).await? };
        let logs: BTreeMap<_, _> =
            partitions.iter().map(|partition| (*partition, lows[partition]..highs[partition])).collect();
        let starts = match reach {
            Reach::Whole => lows,
            Reach::Since(time) => first_offsets_to_read(reader, &logs, time).await?,
            Reach::From(starts) => {
                let start_of = |partition, log: &Range<i64>| {
                    starts.get(&partition).map_or(log.end, |&start| start.max(log.start).min(log.end))
                };
                logs.iter().map(|(&partition, log)| (partition, start_of(partition, log))).collect()
            }
        };
        tracker.add_work(logs.iter().map(|(partition, log)| length(&(starts[partition]..log.end))).sum());

        let shared = Mutex::new(Self::empty(reader.placement));
        let readings = logs.into_iter().map(|(partition, log)| {
            let mut state = TargetState::default();
            state.unread_front = log.start..starts[&partition];
            state.read_to = state.unread_front.end;
            state.removed_to = log.start;
            let mut unmarked = UnmarkedProducers::new(partition, earlier.high_watermarks[&partition]);
            let ledger = &shared;
            async move {
                ledger.lock().other_records.insert(partition, length(&state.unread_front));
                let mut gaps = SequenceGaps::default();
                let mut scan = reader.read(partition, state.unread_front.end..log.end);
                while let Some(scanned) = scan.next().await? {
                    let mut ledger = ledger.lock();
                    for batch in &scanned.output {
                        state.note_removed_up_to(batch);
                        ledger.add_batch(batch, gaps.vanished_up_to(batch), &mut state, &mut unmarked);
                    }
                    tracker.advance(length(&scanned.offsets));
                }
                if state.read_to < log.end {
                    state.removed_to = log.end;
                }
                state.read_to = log.end;
                ledger.lock().targets.insert(partition, state);
                Ok(unmarked)
            }
        });
        let unmarked = for_partitions(readings.collect()).await?;
        let mut ledger = shared.into_inner();
        ledger.add_unmarked(unmarked.into_iter().flat_map(UnmarkedProducers::into_possible_runs).collect());
        Ok(ledger)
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
