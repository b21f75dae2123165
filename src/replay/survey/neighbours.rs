//! Whether a skip list that matches nothing in the slice fits the topic all the same, because every record was missed.

use super::{Survey, Surveyor};
use crate::Result;
use crate::read::for_partitions;
use crate::replay::slice::PartitionRanges;

impl Surveyor<'_> {
    /// Whether the list holds the record right before a partition's missed ones, or the one right after them. A list of
    /// other ids, or of another day, does not. One partition is enough, since the others may be stuck.
    pub(super) async fn list_holds_neighbours(&self, survey: &Survey) -> Result<bool> {
        let looks = self.extents.iter().map(|extent| self.a_neighbour_is_listed(extent, survey));
        Ok(for_partitions(looks.collect()).await?.contains(&true))
    }

    async fn a_neighbour_is_listed(&self, extent: &PartitionRanges, survey: &Survey) -> Result<bool> {
        let (partition, scanner) = (extent.partition, self.scanner);
        // These include the records that were left out as overtaken or repeated, which were missed too.
        let findings = &survey.partitions[&partition].findings;
        let Some((first, last)) = findings.first.zip(findings.last) else { return Ok(false) };
        let missed = first.offset..last.offset + 1;
        let before = scanner.last_record(partition, extent.marks.low..missed.start).await?;
        let after = scanner.first_record(partition, missed.end..extent.marks.end(self.isolation), |_| true).await?;
        for (offset, _) in before.into_iter().chain(after) {
            let listed = scanner.first_record(partition, offset..offset + 1, |record| self.selection.skips(record));
            if listed.await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
