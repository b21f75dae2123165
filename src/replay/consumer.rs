//! The consumer that a skip list comes from.
//!
//! A record that the list lacks was missed only if the consumer had passed it when the list was exported. Otherwise
//! the consumer handles it by itself, and a replay would have it handled twice.

use std::collections::BTreeMap;

use super::slice::{Extent, Slice, list_partitions};
use super::survey::{Selection, Sighting, Survey};
use crate::client::{Position, Scanner, for_partitions};
use crate::risk::Allowed;
use crate::{Record, Result, Risk, Warning, time};

/// A group that reads the source.
struct Reader {
    name: String,
    is_live: bool,
    /// By partition.
    commits: BTreeMap<i32, i64>,
}

/// Chosen records at the end of what a group has read in a partition, which no listed record follows.
struct Unconfirmed {
    last_chosen: Sighting,
    /// The time of the record that the group read next, which the list lacks too.
    next_time: Option<i64>,
}

pub struct ConsumerChecks<'a> {
    pub scanner: &'a Scanner,
    pub slice: &'a Slice,
    pub extents: &'a [Extent],
    pub selection: &'a Selection,
    pub survey: &'a Survey,
}

impl ConsumerChecks<'_> {
    /// Returns the refusals that `allowed` lets pass, and other warnings.
    pub async fn run(&self, allowed: &Allowed) -> Result<Vec<Warning>> {
        let mut warnings = Vec::new();
        if self.selection.skip_ids.is_none() || self.survey.total.chosen == 0 {
            return Ok(warnings);
        }
        let readers = match self.readers().await {
            Err(error) if matches!(error.code(), "not-authorized" | "unsupported") => {
                let message = format!("it is not known which groups read {}: {error}", self.slice.topic);
                warnings.push(Warning::new("check-skipped", message));
                Vec::new()
            }
            readers => readers?,
        };
        if let Some(message) = self.unread(&readers) {
            let way_out = "the group will handle them by itself, so a replay would double them; name the group that \
                           missed records with --end-group, and the slice ends where it stands";
            warnings.push(allowed.check(Risk::Unread, message, way_out)?);
        }
        if let Some(message) = self.stale_list(&readers).await? {
            let mut way_out = "export the list again once the consumer has passed the slice, or stop the consumer and \
                               export it then; or end the slice earlier"
                .to_owned();
            if self.slice.consumer().is_none() && readers.len() > 1 {
                way_out += "; if the list is from another group, name that with --end-group";
            }
            warnings.push(allowed.check(Risk::StaleList, message, &way_out)?);
        }
        Ok(warnings)
    }

    /// The group that ends the slice, or else every group on the source.
    async fn readers(&self) -> Result<Vec<Reader>> {
        let topic = self.scanner.topic();
        let client = topic.client();
        let groups = match self.slice.consumer() {
            Some(name) => {
                let membership = client.group(name)?.membership().await?;
                vec![(name.to_owned(), membership.is_some_and(|membership| membership.is_live()))]
            }
            None => {
                let groups = client.groups_on_topic(topic.name()).await?;
                groups.into_iter().map(|group| (group.name, group.is_live)).collect()
            }
        };
        let readers = groups.into_iter().map(|(name, is_live)| async move {
            Ok(Reader { commits: client.committed_offsets(&name, topic.name()).await?, name, is_live })
        });
        for_partitions(readers.collect()).await
    }

    fn unread(&self, readers: &[Reader]) -> Option<String> {
        let lines = readers.iter().filter_map(|reader| {
            let (mut records, mut partitions) = (0, Vec::new());
            for (&partition, found) in &self.survey.partitions {
                let next = reader.commits.get(&partition).copied().unwrap_or(0);
                if let unread @ 1.. = found.chosen.count_in(&(next..i64::MAX)) {
                    records += unread;
                    partitions.push(partition);
                }
            }
            let (name, partitions) = (&reader.name, list_partitions(&partitions));
            (records > 0)
                .then(|| format!("chosen records that group {name} has yet to read: {records}, in {partitions}"))
        });
        let lines: Vec<_> = lines.collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    async fn stale_list(&self, readers: &[Reader]) -> Result<Option<String>> {
        let live = readers.iter().find(|reader| reader.is_live);
        let looks = self.extents.iter().map(|extent| self.unconfirmed_in(extent, readers, live.is_some()));
        let unconfirmed: Vec<_> = for_partitions(looks.collect()).await?.into_iter().flatten().collect();

        // The list should reach past these records in some other partition.
        let mut suspect = unconfirmed.iter().max_by_key(|tail| tail.last_chosen.timestamp);
        if let Some(newest) = suspect.and_then(|tail| tail.last_chosen.timestamp)
            && self.lists_a_record_from(newest + 1).await?
        {
            // It does. But if it also reaches past a partition's next record, and lacks that, the partition was behind.
            suspect = unconfirmed.iter().filter(|tail| tail.next_time.is_some()).min_by_key(|tail| tail.next_time);
            if let Some(next_time) = suspect.and_then(|tail| tail.next_time)
                && !self.lists_a_record_from(next_time).await?
            {
                suspect = None;
            }
        }
        let Some(suspect) = suspect else { return Ok(None) };
        let reason = match (live, self.selection.skip_ids_saved_ms) {
            (Some(reader), _) => format!("group {} is running", reader.name),
            (None, saved) => {
                format!("records were consumed after its file was saved at {}", time::show(saved.unwrap_or(0)))
            }
        };
        Ok(Some(format!(
            "the skip list may be older than the consumer's progress: it holds no record that follows the chosen ones up to {}, and {reason}; those may have been processed since",
            suspect.last_chosen
        )))
    }

    /// `None` if a listed record follows the partition's chosen ones, or the consumer has not moved since the export.
    async fn unconfirmed_in(&self, extent: &Extent, readers: &[Reader], is_live: bool) -> Result<Option<Unconfirmed>> {
        let (partition, scanner) = (extent.partition, self.scanner);
        let chosen = self.survey.partitions[&partition].chosen.span();
        if chosen.is_empty() {
            return Ok(None);
        }
        let log_end = extent.marks.end(self.slice.isolation);
        let furthest_commit = readers.iter().filter_map(|reader| reader.commits.get(&partition).copied()).max();
        let read_to = furthest_commit.unwrap_or(chosen.end).clamp(chosen.end, log_end);
        if !is_live {
            let last_read = scanner.last_time(partition, chosen.end - 1..read_to).await?;
            // A time in the future comes from a wrong clock, and shows nothing.
            let now = scanner.topic().client().environment().now_ms();
            let saved = self.selection.skip_ids_saved_ms.unwrap_or(now);
            if last_read.is_none_or(|time| time <= saved || time > now) {
                return Ok(None);
            }
        }
        if scanner.first_record(partition, chosen.end..log_end, |record| self.selection.skips(record)).await?.is_some()
        {
            return Ok(None);
        }
        let timestamp = scanner.first_time(partition, chosen.end - 1..chosen.end).await?;
        Ok(Some(Unconfirmed {
            last_chosen: Sighting { partition, offset: chosen.end - 1, timestamp },
            next_time: scanner.first_time(partition, chosen.end..read_to).await?,
        }))
    }

    /// Whether the list holds a record of any partition with this timestamp or a later one.
    async fn lists_a_record_from(&self, time: i64) -> Result<bool> {
        let (topic, isolation) = (self.scanner.topic(), self.slice.isolation);
        let marks = topic.watermarks().await?;
        let starts = topic.list_offsets(&topic.all_partitions(), Position::Time(time), isolation).await?;
        let is_proof = |record: &Record<'_>| record.timestamp >= time && self.selection.skips(record);
        for (partition, start) in starts {
            let end = marks[&partition].end(isolation);
            if self.scanner.first_record(partition, start.unwrap_or(end)..end, is_proof).await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
