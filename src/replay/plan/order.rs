//! Chosen records that the destination lacks behind the end of their stream.
//!
//! Either an earlier run did not choose them, and writing them now breaks the order. Or it wrote them and the
//! destination has removed them, and writing them again would put old values after new ones. Sequence numbers tell
//! which: they count what was written.

use std::ops::Range;

use super::Plan;
use crate::offset_set::{length, length_of_all};
use crate::read::for_partitions;
use crate::replay::Stage;
use crate::replay::event::Tracker;
use crate::replay::slice::PartitionRanges;
use crate::replay::survey::Choice;
use crate::{Code, Result, Risk};

/// What is missing of one source partition.
#[derive(Default)]
struct Missing {
    records: u64,
    first_offset: Option<i64>,
    /// Offsets that the source has lost too, so that nobody can say whether they were chosen.
    unknown: u64,
}

impl Plan {
    pub(super) async fn check_order(&mut self) -> Result<()> {
        let behind: Vec<_> = self.extents.iter().map(|extent| (extent, self.unread_behind_the_end(extent))).collect();
        let total = behind.iter().map(|(_, ranges)| length_of_all(ranges)).sum();
        if total == 0 {
            return Ok(());
        }
        let tracker = self.job.observer.begin(Stage::Survey, total);
        let searches = behind.into_iter().map(|(extent, ranges)| self.find_missing(extent, ranges, &tracker));
        let found = for_partitions(searches.collect()).await?;

        let compacts = self.destination.compacts();
        let passes_removed = compacts || self.job.allowed.has(Risk::Gaps);
        // Without idempotence there are no sequence numbers to go by.
        let is_uncounted = compacts && !self.destination.client.config().idempotent;
        let (mut records, mut first, mut all_were_removed) = (0, None, true);
        for (resumed, (extent, missing)) in self.resumed.values_mut().zip(self.extents.iter().zip(found)) {
            let Some(offset) = missing.first_offset else { continue };
            let were_removed = (missing.records..=missing.records + missing.unknown).contains(&resumed.vanished);
            resumed.has_written_the_missing = (were_removed && passes_removed) || is_uncounted;
            if !resumed.has_written_the_missing {
                records += missing.records;
                first = first.or(Some((extent.partition, offset)));
                all_were_removed &= were_removed;
            } else if !compacts {
                let (count, place) = (missing.records, self.scanner.topic().partition_name(extent.partition));
                let message =
                    format!("{} has deleted {count} records that the job wrote from {place}", self.job.destination);
                self.job.observer.warn(Code::Gaps, message);
            }
        }
        let Some((partition, offset)) = first else { return Ok(()) };
        let message = format!(
            "records that job {} would write behind later ones that it has written: {records}, the first at partition {partition} offset {offset}",
            self.provenance.job_id,
        );
        let way_out = if all_were_removed {
            "it wrote them before, and the destination has deleted them: if consumers had them, go on without them with --allow gaps; if not, replay into a new topic"
        } else {
            "the range or the rules differ from the earlier run's: use the frozen command of that run"
        };
        self.job.observer.pass_on(self.job.allowed.check(Risk::Reorder, message, way_out)?);
        Ok(())
    }

    fn unread_behind_the_end(&self, extent: &PartitionRanges) -> Vec<Range<i64>> {
        let resumed = &self.resumed[&extent.partition];
        let end = resumed.highest.values().copied().max().unwrap_or(0);
        resumed.unread.iter().map(|range| range.start..range.end.min(end)).filter(|range| !range.is_empty()).collect()
    }

    async fn find_missing(
        &self,
        extent: &PartitionRanges,
        ranges: Vec<Range<i64>>,
        tracker: &Tracker,
    ) -> Result<Missing> {
        let (partition, placement) = (extent.partition, self.placement);
        let mut missing = Missing::default();
        if extent.span().is_some_and(|span| span.start <= extent.marks.low) {
            missing.unknown = length(&(0..extent.marks.low));
        }
        for range in ranges {
            let (chooser, resumed) = (self.chooser(partition), self.resumed[&partition].clone());
            let mut scan = self.scanner.scan(partition, range, move |chunk, codecs| {
                let (mut records, mut first) = (0u64, None);
                chunk.scan(codecs, |record| {
                    if !resumed.written.contains(record.offset)
                        && chooser.choice(record) == Choice::Chosen
                        && resumed.is_past(placement.place(record.key(), partition), record.offset)
                    {
                        (records, first) = (records + 1, first.or(Some(record.offset)));
                    }
                })?;
                Ok(((records, first), 0))
            });
            while let Some(scanned) = scan.next().await? {
                missing.records += scanned.output.0;
                missing.first_offset = missing.first_offset.or(scanned.output.1);
                missing.unknown += scanned.account.absent + scanned.account.lost;
                tracker.advance(length(&scanned.offsets), 0);
            }
        }
        Ok(missing)
    }
}
