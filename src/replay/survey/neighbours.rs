//! Whether a skip list that matches nothing in the slice fits the topic all the same, because every record was missed.

use super::{Survey, Surveyor};
use crate::Result;
use crate::client::for_partitions;
use crate::replay::slice::Extent;

impl Surveyor<'_> {
    /// Whether the list holds most of the records that come right before the missed ones, or right after them. A list
    /// of other ids, or of another day, does not.
    pub(super) async fn list_holds_neighbours(&self, survey: &Survey) -> Result<bool> {
        let looks = self.extents.iter().map(|extent| self.neighbours_are_listed(extent, survey));
        let (before, after): (Vec<_>, Vec<_>) = for_partitions(looks.collect()).await?.into_iter().unzip();
        let mostly = |side: Vec<Option<bool>>| {
            let listed = side.iter().filter(|is_listed| **is_listed == Some(true)).count();
            2 * listed > side.iter().flatten().count()
        };
        Ok(mostly(before) || mostly(after))
    }

    /// For the record before a partition's first missed one, and the record after its last, where they exist.
    async fn neighbours_are_listed(&self, extent: &Extent, survey: &Survey) -> Result<(Option<bool>, Option<bool>)> {
        let (partition, scanner) = (extent.partition, self.scanner);
        // These include the records that were left out as overtaken or repeated, which were missed too.
        let findings = &survey.partitions[&partition].findings;
        let Some((first, last)) = findings.first.zip(findings.last) else { return Ok((None, None)) };
        let missed = first.offset..last.offset + 1;
        let before = scanner.last_record(partition, extent.marks.low..missed.start).await?;
        let after = scanner.first_record(partition, missed.end..extent.marks.end(self.isolation), |_| true).await?;
        let is_listed = async |neighbour: Option<(i64, _)>| {
            let Some((offset, _)) = neighbour else { return Ok(None) };
            let listed = scanner.first_record(partition, offset..offset + 1, |record| self.selection.skips(record));
            listed.await.map(|listed| Some(listed.is_some()))
        };
        Ok((is_listed(before).await?, is_listed(after).await?))
    }
}
