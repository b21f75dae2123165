//! A skip list that matches nothing in the slice is usually the wrong list. But it is right if every record was missed.

use super::{Findings, Surveyor, TopicSurvey};
use crate::read::for_partitions;
use crate::replay::slice::{FrozenSlice, PartitionRanges};
use crate::{Record, Result};

impl Surveyor<'_> {
    /// Whether the list holds the record right before a partition's missed ones, or the one right after them. A list of
    /// other ids, or of another day, does not. One partition is enough, since the others may be stuck.
    pub(super) async fn list_holds_neighbours(&self, topics: &[TopicSurvey]) -> Result<bool> {
        let looks = self.partitions().map(|(topic, frozen)| {
            self.a_neighbour_is_listed(
                &self.sources[topic],
                frozen,
                &topics[topic].partitions[&frozen.partition].findings,
            )
        });
        Ok(for_partitions(looks.collect()).await?.contains(&true))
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
        let is_listed = |record: &Record<'_>| self.rules.skip_list_has(record, &mut Vec::new());
        for (offset, _) in before.into_iter().chain(after) {
            if scanner.first_record(partition, offset..offset + 1, is_listed).await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
