//! A skip list that matches nothing in the slice is usually the wrong list. But it is right if every record was missed.

use super::{Findings, Rule, Surveyor, TopicSurvey};
use crate::read::for_partitions;
use crate::replay::slice::{FrozenSlice, PartitionRanges};
use crate::{Record, Result};

impl Surveyor<'_> {
    /// Sets [`TopicSurvey::all_were_missed`] in the topics where the skip list matches nothing.
    ///
    /// That holds if the list has the record right before a partition's missed ones, or the one right after them. A list
    /// of other ids, or of another day, does not. One partition is enough for its topic, since the others may be stuck.
    pub(super) async fn look_at_neighbours(&self, topics: &mut [TopicSurvey]) -> Result<()> {
        let is_unmatched =
            |topic: usize| self.rules.skip_ids.is_some() && topics[topic].total.left_out(Rule::SkipIds) == 0;
        let looks = self.partitions().filter(|(topic, _)| is_unmatched(*topic)).map(|(topic, frozen)| {
            let findings = &topics[topic].partitions[&frozen.partition].findings;
            async move { Ok(self.a_neighbour_is_listed(&self.sources[topic], frozen, findings).await?.then_some(topic)) }
        });
        for topic in for_partitions(looks.collect()).await?.into_iter().flatten() {
            topics[topic].all_were_missed = true;
        }
        Ok(())
    }

    async fn a_neighbour_is_listed(
        &self,
        source: &FrozenSlice,
        frozen: &PartitionRanges,
        found: &Findings,
    ) -> Result<bool> {
        let PartitionRanges { partition, marks, .. } = *frozen;
        // These include the records that were left out as overtaken or repeated, which were missed too.
        let Some((first, last)) = found.first.zip(found.last) else { return Ok(false) };
        let scanner = &source.scanner;
        let before = scanner.last_record(partition, marks.low..first.offset).await?;
        let after =
            scanner.first_record(partition, last.offset + 1..marks.end(source.slice.isolation), |_| true).await?;
        let is_listed = |record: &Record<'_>| self.rules.skip_list_has(record);
        for (offset, _) in before.into_iter().chain(after) {
            if scanner.first_record(partition, offset..offset + 1, is_listed).await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
