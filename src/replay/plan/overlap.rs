//! Records in the destination that a consumer should not get, or would get twice: another job's copies of the chosen
//! records, and this job's copies of records that its rules no longer choose.

use std::collections::BTreeMap;

use super::Plan;
use crate::read::for_partitions;
use crate::replay::ledger::Written;
use crate::replay::slice::PartitionRanges;
use crate::replay::survey::Choice;
use crate::{Code, Record, Result, Risk};

impl Plan {
    /// `other_jobs` has what each has written from this source, by job id.
    pub(super) async fn check_other_jobs(&self, other_jobs: &BTreeMap<Vec<u8>, Written>) -> Result<()> {
        for (job_id, written) in other_jobs {
            let searches = self.extents.iter().map(|extent| self.first_due_among(extent, written));
            let found = for_partitions(searches.collect()).await?;
            let Some((partition, offset)) = found.into_iter().flatten().next() else { continue };
            let (job_id, place) = (String::from_utf8_lossy(job_id), self.source().partition_name(partition));
            let message = format!(
                "job {job_id} has already put chosen records in {}, such as offset {offset} of {place}; its consumers would get them twice",
                self.job.destination
            );
            let way_out = format!(
                "to finish that job, give its id with --job-id {job_id}; if that job was wrong, replay into a new topic"
            );
            self.job.observer.pass_on(self.job.allowed.check(Risk::Duplicates, message, &way_out)?);
        }
        Ok(())
    }

    /// The partition and offset of the first record of `extent` that this run has to write, and that `other` holds.
    async fn first_due_among(&self, extent: &PartitionRanges, other: &Written) -> Result<Option<(i32, i64)>> {
        let partition = extent.partition;
        let Some((offsets, last)) = other.of_source(partition) else { return Ok(None) };
        let chooser = self.chooser(partition);
        let mut shared = offsets.without(&self.resumed[&partition].written);
        if let Some(chosen) = &chooser.chosen {
            shared = shared.without(&shared.without(chosen));
        }
        let is_due = |record: &Record<'_>| shared.contains(record.offset) && chooser.choice(record) == Choice::Chosen;
        let span = shared.span();
        for range in extent.within(span.start.max(extent.marks.low)..span.end) {
            if let Some((offset, _)) = self.scanner.first_record(partition, range, is_due).await? {
                // The other job's source may be another topic of this name.
                return Ok(self.source_has(last).await?.then_some((partition, offset)));
            }
        }
        Ok(None)
    }

    pub(super) fn check_written_are_chosen(&self) -> Result<()> {
        let Some(survey) = self.survey.as_ref().filter(|_| self.job.selection.has_rules()) else { return Ok(()) };
        let unchosen_in = |extent: &PartitionRanges| {
            let unchosen =
                self.resumed[&extent.partition].written.without(&survey.partitions[&extent.partition].chosen);
            extent.count_retained(&unchosen)
        };
        let unchosen: u64 = self.extents.iter().map(unchosen_in).sum();
        if unchosen == 0 {
            return Ok(());
        }
        let (job_id, name) = (&self.provenance.job_id, &self.job.destination);
        let facts =
            format!("records that job {job_id} has written to {name}, and that this run leaves out: {unchosen}");
        let is_by_list = self.job.selection.skip_ids.is_some() && survey.total.account.absent == 0;
        match &self.destination_group {
            Some(group) if is_by_list && unchosen > self.most_consumed_by(&group.commits) => {
                let message = format!(
                    "{facts}\ngroup {} has yet to read them there, so the earlier run's list lacked processed records",
                    group.name()
                );
                let way_out = "keep its consumers stopped, and replay into a new topic with a fresh list";
                self.job.observer.pass_on(self.job.allowed.check(Risk::Duplicates, message, way_out)?);
            }
            _ => self.job.observer.warn(
                Code::Unchosen,
                format!(
                    "{facts}\neither a consumer has processed their copies since, or the earlier run's rules were wrong and they should not be consumed"
                ),
            ),
        }
        Ok(())
    }

    /// The most of the job's records that a group with these commits can have read.
    fn most_consumed_by(&self, commits: &BTreeMap<i32, i64>) -> u64 {
        let consumed =
            |(partition, next): (&i32, &i64)| Some((next - self.targets.get(partition)?.first_job_offset?).max(0));
        commits.iter().filter_map(consumed).sum::<i64>() as u64
    }
}
