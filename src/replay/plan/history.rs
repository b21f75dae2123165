//! Learning from the destination what earlier runs of the job did, and how they placed their records.

use super::Plan;
use crate::offset_set::length;
use crate::read::for_partitions;
use crate::replay::Stage;
use crate::replay::ledger::Ledger;
use crate::replay::slice::total_len;
use crate::{Code, Error, Result, Risk, Topic};

/// A destination with fewer offsets than this is read whole, which is quicker than working out where to begin.
const SMALL_DESTINATION_OFFSETS: u64 = 20_000;
/// A producer with the wrong time zone dates its records ahead by less than this.
const MAX_CLOCK_LEAD_MS: i64 = 86_400_000;

impl Plan {
    pub(super) async fn read_ledger(&mut self) -> Result<Ledger> {
        let Some(topic) = self.destination.topic.clone() else { return Ok(Ledger::empty(self.placement)) };
        if self.can_read_destination {
            let since = self.oldest_possible_copy(&topic).await?;
            match Ledger::read(&topic, &self.provenance, self.job.partitioner, since, &self.job.observer).await {
                Err(error) if error.is(Code::NotAuthorized) => self.can_read_destination = false,
                outcome => return outcome,
            }
        }
        let ledger = Ledger::unread(&topic, self.placement).await?;
        if self.job.id.is_none() {
            if ledger.others.values().any(|&records| records > 0) {
                let name = topic.name();
                let message =
                    format!("without the Read permission on topic {name}, another job's copies there cannot be seen");
                self.job.observer.warn(Code::CheckSkipped, message);
            }
            return Ok(ledger);
        }
        let message = format!(
            "this principal lacks the Read permission on topic {}, so an earlier run of job {} cannot be seen, and would be doubled",
            topic.name(),
            self.provenance.job_id
        );
        self.job.observer.pass_on(self.job.allowed.check(Risk::Duplicates, message, "ask for that ACL")?);
        Ok(ledger)
    }

    /// A time that no copy of a chosen record can be older than, where knowing that saves reading.
    ///
    /// An earlier run that chose older records is still noticed, by the broker's answer to the first batch.
    async fn oldest_possible_copy(&mut self, destination: &Topic) -> Result<Option<i64>> {
        let marks = destination.watermarks().await?;
        let size: u64 = marks.values().map(|marks| length(&(marks.low..marks.high))).sum();
        let is_partly_deleted = self.extents.iter().any(|extent| extent.retained() != extent.ranges);
        if size < SMALL_DESTINATION_OFFSETS || is_partly_deleted {
            return Ok(None);
        }
        let mut oldest = match self.job.slice.window.from {
            _ if self.job.selection.needs_survey() => self.oldest_chosen().await?,
            Some(from) => from,
            None if total_len(&self.extents) < size => self.oldest_in_slice().await?,
            None => return Ok(None),
        };
        // Such copies bear the time of their run, which is after the record's own only if its producer's clock is right.
        if self.restamps() {
            oldest -= MAX_CLOCK_LEAD_MS;
        }
        Ok(Some(oldest.min(self.now_ms())).filter(|&oldest| oldest > 0))
    }

    /// The lowest timestamp among the chosen records, which is -1 if one has none. The survey is kept.
    async fn oldest_chosen(&mut self) -> Result<i64> {
        let survey = self.take_survey().await?;
        let found = &self.survey.insert(survey).total;
        Ok(if found.has_untimed { -1 } else { found.oldest.and_then(|oldest| oldest.timestamp).unwrap_or(i64::MAX) })
    }

    /// The lowest timestamp in the ranges, which is -1 if a record has none.
    async fn oldest_in_slice(&self) -> Result<i64> {
        let tracker = &self.job.observer.begin(Stage::Survey, total_len(&self.extents));
        let readings = self.extents.iter().map(|extent| async move {
            let mut oldest = i64::MAX;
            for range in &extent.ranges {
                let mut scan = self.scanner.scan(extent.partition, range.clone(), |chunk, codecs| {
                    let mut oldest = i64::MAX;
                    chunk.scan(codecs, |record| oldest = oldest.min(record.timestamp))?;
                    Ok((oldest, 0))
                });
                while let Some(scanned) = scan.next().await? {
                    oldest = oldest.min(scanned.output);
                    tracker.advance(length(&scanned.offsets), 0);
                }
            }
            Ok(oldest)
        });
        Ok(for_partitions(readings.collect()).await?.into_iter().min().unwrap_or(i64::MAX))
    }

    /// A job keeps the placement that it began with. With any other, a key would end up in two partitions.
    pub(super) fn adopt_placement(&mut self, ledger: &Ledger) -> Result<()> {
        let (job, name) = (&self.provenance.job_id, &self.job.destination);
        if let Some(record) = ledger.misplaced.first() {
            let due = self.placement.place(record.key.as_deref(), record.source);
            let message = format!(
                "job {job} has put a record in {name} partition {} that this run would put in partition {due}",
                record.destination
            );
            let way_out = match ledger.placement.other_partitioner_for(&ledger.misplaced) {
                Some(partitioner) => format!("its earlier runs had --partitioner {partitioner}; give the same"),
                None => "use the frozen command of its earlier run, which has the same --partitioner".into(),
            };
            return Err(Error::refused(Code::OtherMapping, message).with_hint(way_out));
        }
        if ledger.placement != self.placement {
            let (before, now) = (ledger.placement.partition_count, self.placement.partition_count);
            let message = format!(
                "{name} has grown to {now} partitions since job {job} began; the job keeps to the first {before}, so that no key is split"
            );
            self.job.observer.warn(Code::PartitionCounts, message);
            self.placement = ledger.placement;
        }
        Ok(())
    }
}
