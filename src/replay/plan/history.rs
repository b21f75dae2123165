//! Reading from the destination what earlier runs of the job have written.

use super::Route;
use super::choice::LazySurvey;
use crate::mapping::{Placement, Timestamps};
use crate::offset_set::length;
use crate::read::for_partitions;
use crate::replay::caller::{ProgressTracker, Stage};
use crate::replay::ledger::Ledger;
use crate::{Code, Result, Risk, Topic};

/// A destination with fewer offsets than this is read whole, which is quicker than working out where to begin.
const SMALL_DESTINATION_OFFSETS: u64 = 20_000;
/// A producer with the wrong time zone dates its records ahead by less than this.
pub(super) const MAX_CLOCK_LEAD_MS: i64 = 86_400_000;
/// What a record without a timestamp has for one.
const NO_TIMESTAMP: i64 = -1;

pub struct History {
    pub ledger: Ledger,
    pub can_read_destination: bool,
}

impl Route {
    /// How the records would be placed by a job that began now.
    pub(super) fn present_placement(&self) -> Placement {
        Placement { partitioner: self.job.partitioner, partition_count: self.destination.partition_count }
    }

    /// `index` is that of this route's topic in `survey`.
    pub(super) async fn read_history(
        &self,
        index: usize,
        survey: &LazySurvey<'_>,
        tracker: &ProgressTracker,
    ) -> Result<History> {
        let Some(topic) = &self.destination.topic else {
            return Ok(History { ledger: Ledger::empty(self.present_placement()), can_read_destination: true });
        };
        if !topic.denies_reading() {
            let since = self.oldest_possible_copy(index, survey).await?;
            let scanner = self.destination.scanner(topic);
            match Ledger::read(&scanner, &self.provenance, self.job.partitioner, since, tracker).await {
                Err(error) if error.is(Code::NotAuthorized) => {}
                outcome => return Ok(History { ledger: outcome?, can_read_destination: true }),
            }
        }
        self.history_without_reading(topic).await
    }

    pub(super) async fn history_without_reading(&self, topic: &Topic) -> Result<History> {
        let ledger = Ledger::without_reading(topic, self.present_placement()).await?;
        let name = topic.name();
        if let Some(job_id) = &self.job.id {
            let message = format!(
                "this principal lacks the Read permission on topic {name}, so an earlier run of job {job_id} cannot be seen, and would be doubled"
            );
            self.caller.refuse_unless_allowed(Risk::Duplicates, message, "ask for that ACL")?;
        } else if ledger.other_records.values().any(|&records| records > 0) {
            let message =
                format!("without the Read permission on topic {name}, another job's copies there cannot be seen");
            self.caller.warn(Code::CheckSkipped, message);
        }
        Ok(History { ledger, can_read_destination: false })
    }

    /// A time that no copy of a chosen record can be older than, so that a large destination need not be read whole.
    ///
    /// An earlier run that chose older records is still noticed, by the broker's answer to the first batch.
    async fn oldest_possible_copy(&self, index: usize, survey: &LazySurvey<'_>) -> Result<Option<i64>> {
        let size = self.destination.offsets;
        let is_partly_deleted = self.source.check_retained().is_err();
        if size < SMALL_DESTINATION_OFFSETS || is_partly_deleted {
            return Ok(None);
        }
        let mut oldest = match self.source.slice.window().from {
            _ if survey.replay.needs_survey() => match &survey.get().await?.topics[index].total {
                chosen if chosen.has_untimed => NO_TIMESTAMP,
                chosen => chosen.oldest.and_then(|oldest| oldest.timestamp).unwrap_or(i64::MAX),
            },
            Some(from) => from,
            None if self.source.offsets() < size => self.oldest_in_slice().await?,
            None => return Ok(None),
        };
        // Such copies bear the time of their run, which is after the record's own only if its producer's clock is right.
        if self.timestamps() != Timestamps::Kept {
            oldest -= MAX_CLOCK_LEAD_MS;
        }
        Ok(Some(oldest.min(self.now_ms())).filter(|&oldest| oldest > 0))
    }

    /// The lowest timestamp in the ranges, which is [`NO_TIMESTAMP`] if a record has none.
    async fn oldest_in_slice(&self) -> Result<i64> {
        let tracker = &self.caller.tracker(Stage::Survey);
        tracker.add_work(self.source.offsets());
        let readings = self.source.partitions.iter().map(|frozen| async move {
            let mut oldest = i64::MAX;
            for range in &frozen.ranges {
                let mut scan = self.source.scanner.scan(frozen.partition, range.clone(), |chunk, codecs| {
                    let mut oldest = i64::MAX;
                    chunk.scan(codecs, |record| oldest = oldest.min(record.timestamp))?;
                    Ok((oldest, 0))
                });
                while let Some(scanned) = scan.next().await? {
                    oldest = oldest.min(scanned.output);
                    tracker.advance(length(&scanned.offsets));
                }
            }
            Ok(oldest)
        });
        Ok(for_partitions(readings.collect()).await?.into_iter().min().unwrap_or(i64::MAX))
    }
}
