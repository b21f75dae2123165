//! The consumer that a skip list comes from.
//!
//! A record that the list lacks was missed only if the consumer had passed it when the list was exported. Otherwise
//! the consumer handles it by itself, and a replay would have it handled twice.

use std::collections::{BTreeMap, HashSet};

use super::slice::{PartitionRanges, Slice, list_partitions};
use super::survey::{IfOvertaken, Selection, Sighting, Survey};
use crate::client::{Position, Scanner};
use crate::error::Allowed;
use crate::mapping::provenance::is_marked_replayed;
use crate::read::for_partitions;
use crate::{Code, Record, Result, Risk, Warning, time};

/// A producer sends an event again soon after the first time, so the first sending is looked for this far back.
const RESEND_DISTANCE: i64 = 1000;

/// A group that reads the source.
struct Reader {
    name: String,
    is_live: bool,
    /// By partition.
    commits: BTreeMap<i32, i64>,
}

/// A partition's last chosen records, which no listed record follows.
struct Unconfirmed {
    last_chosen: Sighting,
    /// The group has read records after them, which the list lacks too.
    group_has_read_on: bool,
}

pub struct ConsumerChecks<'a> {
    pub scanner: &'a Scanner,
    pub slice: &'a Slice,
    pub extents: &'a [PartitionRanges],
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
            Err(error) if error.is(Code::NotAuthorized) || error.is(Code::Unsupported) => {
                let message = format!("it is not known which groups read {}: {error}", self.slice.topic);
                warnings.push(Warning::new(Code::CheckSkipped, message));
                Vec::new()
            }
            readers => readers?,
        };
        if let Some(message) = self.unread(&readers) {
            let way_out = "the group will handle them by itself, so a replay would double them; name the group that \
                           missed records with --end-group, and the slice ends where it stands";
            warnings.push(allowed.check(Risk::Unread, message, way_out)?);
        } else if let Some(message) = self.unread_resend(&readers).await? {
            let way_out = "let the group read that record, and export the list again";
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

    /// A missed event that was sent again, in a record of any partition that a group has yet to read.
    async fn unread_resend(&self, readers: &[Reader]) -> Result<Option<String>> {
        if !self.selection.minds_repeats() || readers.is_empty() {
            return Ok(None);
        }
        let marks = &self.scanner.topic().watermarks().await?;
        // A replay's copies are left to the checks for duplicates.
        let is_resend = |record: &Record<'_>| {
            self.id_of(record).is_some_and(|id| self.survey.repeats.was_missed(&id)) && !is_marked_replayed(record)
        };
        for reader in readers {
            let unread = reader.commits.iter().filter_map(|(&partition, &commit)| {
                let marks = marks.get(&partition)?;
                Some((partition, commit.max(marks.low)..marks.end(self.slice.isolation)))
            });
            let looks = unread.map(|(partition, offsets)| async move {
                Ok(self
                    .scanner
                    .first_record(partition, offsets, is_resend)
                    .await?
                    .map(|(offset, _)| (partition, offset)))
            });
            if let Some((partition, offset)) = for_partitions(looks.collect()).await?.into_iter().flatten().next() {
                return Ok(Some(format!(
                    "partition {partition} offset {offset}, which group {} has yet to read, has the id of a missed record; the event would be handled twice",
                    reader.name
                )));
            }
        }
        Ok(None)
    }

    async fn stale_list(&self, readers: &[Reader]) -> Result<Option<String>> {
        let live = readers.iter().find(|reader| reader.is_live);
        // Beside a running group any list is a little old, which is refused only where the user has asked for order.
        let keeps_order = match self.selection.overtaken {
            IfOvertaken::Skip => true,
            IfOvertaken::Refuse => live.is_none(),
            _ => false,
        };
        let keeps_order = keeps_order && self.selection.minds_overtaking() && !readers.is_empty();
        let consumed = if keeps_order || live.is_none() { self.consumed_since_export(readers).await? } else { None };
        let reason = match (consumed, live) {
            (Some(reason), _) if keeps_order => {
                return Ok(Some(format!(
                    "the skip list is older than the consumer's progress: {reason}; those may have overtaken chosen ones"
                )));
            }
            (_, Some(reader)) => format!("group {} is running", reader.name),
            (Some(reason), None) => reason,
            (None, None) => return Ok(None),
        };
        let Some(suspect) = self.chosen_beyond_list(readers).await? else { return Ok(None) };
        Ok(Some(format!(
            "the skip list may be older than the consumer's progress: it holds no record that follows the chosen ones up to {suspect}, and {reason}; those may have been processed since"
        )))
    }

    /// Says so if a group has read a record that is newer than the list's file.
    async fn consumed_since_export(&self, readers: &[Reader]) -> Result<Option<String>> {
        let Some(saved) = self.selection.skip_ids_saved_ms else { return Ok(None) };
        let looks = self.extents.iter().map(|extent| self.has_read_since(saved, extent, readers));
        let has_read = for_partitions(looks.collect()).await?.contains(&true);
        Ok(has_read.then(|| format!("records were consumed after its file was saved at {}", time::show(saved))))
    }

    /// The offset after the last record of the partition that a group has read, or that was chosen.
    fn read_to(&self, extent: &PartitionRanges, readers: &[Reader]) -> i64 {
        let chosen = self.survey.partitions[&extent.partition].chosen.span();
        let commits = readers.iter().filter_map(|reader| reader.commits.get(&extent.partition).copied());
        commits.fold(chosen.end, i64::max).min(extent.marks.end(self.slice.isolation))
    }

    async fn has_read_since(&self, since: i64, extent: &PartitionRanges, readers: &[Reader]) -> Result<bool> {
        let read = extent.marks.low..self.read_to(extent, readers);
        let last_read = self.scanner.last_time(extent.partition, read).await?;
        // A time in the future comes from a wrong clock, and shows nothing.
        let now = self.scanner.topic().client().environment().now_ms();
        Ok(last_read.is_some_and(|time| since < time && time <= now))
    }

    /// A chosen record that the consumer may not have passed at the time of the export.
    async fn chosen_beyond_list(&self, readers: &[Reader]) -> Result<Option<Sighting>> {
        let looks = self.extents.iter().map(|extent| self.unconfirmed_in(extent, readers));
        let unconfirmed: Vec<_> = for_partitions(looks.collect()).await?.into_iter().flatten().collect();

        // The partition may have been behind. If it was not, a fresh export shows that: it is newer than all that a
        // stopped group has read, and it holds the records that a running group has read next.
        let is_live = readers.iter().any(|reader| reader.is_live);
        if let Some(tail) = unconfirmed.iter().find(|tail| !is_live || tail.group_has_read_on) {
            return Ok(Some(tail.last_chosen));
        }
        // No export can hold a later record of these partitions, so one of another partition has to do.
        let newest = unconfirmed.iter().map(|tail| tail.last_chosen).max_by_key(|record| record.timestamp);
        match newest.and_then(|record| record.timestamp) {
            Some(time) if self.lists_a_record_from(time + 1).await? => Ok(None),
            _ => Ok(newest),
        }
    }

    /// `None` if a listed record follows the partition's chosen ones.
    async fn unconfirmed_in(&self, extent: &PartitionRanges, readers: &[Reader]) -> Result<Option<Unconfirmed>> {
        let (partition, scanner) = (extent.partition, self.scanner);
        let chosen = self.survey.partitions[&partition].chosen.span();
        if chosen.is_empty() || self.lists_an_event_from(extent, chosen.end).await? {
            return Ok(None);
        }
        let timestamp = scanner.first_time(partition, chosen.end - 1..chosen.end).await?;
        let read_next = scanner
            .first_record(partition, chosen.end..self.read_to(extent, readers), |record| !self.selection.skips(record));
        Ok(Some(Unconfirmed {
            last_chosen: Sighting { partition, offset: chosen.end - 1, timestamp },
            group_has_read_on: read_next.await?.is_some(),
        }))
    }

    /// Whether the list holds a record of the partition at this offset or a later one. A resend does not count, since
    /// its id may be listed for the first sending.
    async fn lists_an_event_from(&self, extent: &PartitionRanges, from: i64) -> Result<bool> {
        let offsets = (from - RESEND_DISTANCE).max(extent.marks.low)..extent.marks.end(self.slice.isolation);
        let mut earlier_ids = HashSet::new();
        let search = self.scanner.probe(extent.partition, offsets, |chunk, codecs| {
            let mut is_found = false;
            chunk.scan(codecs, |record| {
                if !is_found && self.selection.skips(record) {
                    let is_first_sending = earlier_ids.insert(self.id_of(record));
                    is_found = is_first_sending && record.offset >= from;
                }
            })?;
            Ok(is_found.then_some(()))
        });
        Ok(search.await?.is_some())
    }

    fn id_of(&self, record: &Record<'_>) -> Option<Vec<u8>> {
        self.selection.id.as_ref()?.extract(record, &mut Vec::new()).ok().map(<[u8]>::to_vec)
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
