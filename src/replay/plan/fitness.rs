//! Whether the destination would take the records, and keep them.

use super::{Plan, Resumed};
use crate::client::{Position, TopicSettings};
use crate::offset_set::length_of_all;
use crate::read::for_partitions;
use crate::replay::Partitioner;
use crate::replay::copy::bytes_to_write;
use crate::replay::slice::{Bounds, PartitionRanges, total_len};
use crate::replay::survey::{Choice, Sighting};
use crate::{Code, Error, Record, Result, Risk, time};

const HOUR_MS: i64 = 3_600_000;
const RESTAMP: &str = "give the records the time of the replay with --timestamps now";

impl Plan {
    pub(super) fn now_ms(&self) -> i64 {
        self.source().client().environment().now_ms()
    }

    /// The destination's settings, if they bear on the source's timestamps.
    fn settings_for_old_times(&self) -> Option<&TopicSettings> {
        self.destination.settings.as_ref().filter(|_| !self.restamps())
    }

    fn nonempty_extents(&self) -> impl Iterator<Item = &PartitionRanges> {
        self.extents.iter().filter(|extent| !extent.is_empty())
    }

    /// For each extent that is not empty, the first offset of its partition at or after `time`.
    async fn first_offsets_at(&self, time: i64) -> Result<Vec<(&PartitionRanges, Option<i64>)>> {
        let partitions: Vec<_> = self.nonempty_extents().map(|extent| extent.partition).collect();
        let found = self.source().list_offsets(&partitions, Position::Time(time), self.job.slice.isolation).await?;
        Ok(self.nonempty_extents().map(|extent| (extent, found[&extent.partition])).collect())
    }

    /// Whether only a survey can tell that no record would be rejected.
    pub(super) async fn records_need_a_look(&self) -> Result<bool> {
        if self.destination.compacts() {
            return Ok(true);
        }
        let (Some(settings), window) = (self.settings_for_old_times(), self.job.slice.window) else { return Ok(false) };
        if settings.timestamp_limit("before").is_some_and(|(limit, _)| window.from.unwrap_or(0) < self.now_ms() - limit)
        {
            return Ok(true);
        }
        // Since Kafka 4.0 every topic has this limit, so the broker's time index is asked and not the records.
        let Some((limit, _)) = settings.timestamp_limit("after") else { return Ok(false) };
        let too_new = self.now_ms().saturating_add(limit);
        if window.until.is_some_and(|until| until <= too_new) {
            return Ok(false);
        }
        let found = self.first_offsets_at(too_new).await?;
        Ok(found
            .iter()
            .any(|(extent, offset)| offset.zip(extent.span()).is_some_and(|(offset, span)| offset < span.end)))
    }

    fn check_compacted(&self, other_records: u64) -> Result<()> {
        if !self.destination.compacts() || other_records == 0 {
            return Ok(());
        }
        let name = &self.job.destination;
        let message = format!(
            "{name} is compacted and holds up to {other_records} other records, which old values would replace by key"
        );
        self.job.observer.pass_on(self.job.allowed.check(
            Risk::Compacted,
            message,
            "replay into a topic that is not compacted",
        )?);
        Ok(())
    }

    pub(super) async fn check_fitness(&self, other_records: u64) -> Result<()> {
        // Records age and topics fill up, but that must not turn a finished job into a refused one.
        if self.is_finished() {
            return Ok(());
        }
        self.check_compacted(other_records)?;
        self.check_rejections()?;
        self.check_expiry().await?;
        self.check_size().await
    }

    /// A partition that outgrows `retention.bytes` loses its oldest records within moments, read or not.
    async fn check_size(&self) -> Result<()> {
        let Some(limit) = self.destination.settings.as_ref().and_then(TopicSettings::retention_bytes) else {
            return Ok(());
        };
        let largest_record = self.destination.max_batch_bytes().map_or(u64::MAX, |bytes| bytes as u64);
        let written = |partition| self.targets.get(&partition).map_or(0, |state| state.job_bytes);
        let most_written = self.targets.values().map(|state| state.job_bytes).max().unwrap_or(0);
        let shares = self.shares_of_each_partition();
        if ((total_len(&self.extents) as f64 * shares) as u64)
            .saturating_mul(largest_record)
            .saturating_add(most_written)
            <= limit
        {
            return Ok(());
        }
        let size = |(partition, bytes): (i32, u64)| {
            ((bytes + written(partition)).max((bytes as f64 * shares) as u64), partition)
        };
        let sizes = bytes_to_write(self).await?.into_iter().map(size);
        let Some((bytes, partition)) = sizes.max().filter(|(bytes, _)| *bytes > limit) else { return Ok(()) };
        let message = format!(
            "{} keeps {limit} bytes of each partition (retention.bytes), and the replay takes about {bytes} in partition {partition}, so its first records would be deleted",
            self.job.destination
        );
        self.job.observer.pass_on(self.job.allowed.check(Risk::Expiry, message, "raise retention.bytes")?);
        Ok(())
    }

    /// Shards that place by key all write to every partition. This is how many times larger the whole job is, for a
    /// shard that has yet to begin.
    fn shares_of_each_partition(&self) -> f64 {
        match (&self.job.slice.bounds, self.job.slice.shard) {
            _ if self.has_begun() || self.job.partitioner == Partitioner::Same => 1.0,
            (_, None) => 1.0,
            (Bounds::Ranges(all), _) => {
                let whole: u64 = all.values().map(|ranges| length_of_all(ranges)).sum();
                whole as f64 / total_len(&self.extents).max(1) as f64
            }
            (_, Some(shard)) => shard.count.min(self.source().partition_count()).into(),
        }
    }

    /// Whether earlier runs are known to have written every chosen record.
    pub(super) fn is_finished(&self) -> bool {
        let is_done = |extent: &PartitionRanges| {
            let Resumed { unread, written, .. } = &self.resumed[&extent.partition];
            let chosen = self.survey.as_ref().map(|survey| &survey.partitions[&extent.partition].chosen);
            unread.is_empty() || chosen.is_some_and(|chosen| chosen.without(written).is_empty())
        };
        self.has_begun() && self.extents.iter().all(is_done)
    }

    fn check_rejections(&self) -> Result<()> {
        let (Some(survey), name) = (&self.survey, &self.job.destination) else { return Ok(()) };
        let found = &survey.total;
        if let Some(first) = found.first_null_key.filter(|_| self.destination.compacts()) {
            let message = format!(
                "{name} is compacted and would reject records with a null key: {}, the first at {first}",
                found.null_keys
            );
            return Err(Error::refused(Code::Rejected, message).with_hint(
                "replay into a topic that is not compacted, or leave them out with --filter 'key != null'",
            ));
        }
        let Some(settings) = self.settings_for_old_times() else { return Ok(()) };
        for (side, sign, extreme) in [("before", -1, found.oldest), ("after", 1, found.newest)] {
            if let Some((limit, setting)) = settings.timestamp_limit(side)
                && let Some(record @ Sighting { timestamp: Some(timestamp), .. }) = extreme
                && (timestamp - self.now_ms()) * sign > limit
            {
                let (timestamp, limit) = (time::show(timestamp), time::show_span(limit));
                let message = format!(
                    "{name} would reject {record}: its time {timestamp} is more than {limit} {side} now ({setting})"
                );
                return Err(
                    Error::refused(Code::Rejected, message).with_hint(format!("raise that setting, or {RESTAMP}"))
                );
            }
        }
        Ok(())
    }

    /// A segment is deleted by its newest timestamp, so what matters is how a partition begins, not a stray old record.
    async fn check_expiry(&self) -> Result<()> {
        let Some(retention) = self.destination.settings.as_ref().and_then(TopicSettings::retention_ms) else {
            return Ok(());
        };
        let too_old = (self.now_ms() + HOUR_MS).saturating_sub(retention);
        let (subject, way_out) = if retention < HOUR_MS {
            ("the records".into(), "raise retention.ms".into())
        } else if let Some(first @ Sighting { timestamp: Some(timestamp), .. }) = self.first_older_than(too_old).await?
        {
            (
                format!("records as old as {first} ({})", time::show(timestamp)),
                format!("raise retention.ms, or {RESTAMP}"),
            )
        } else {
            return Ok(());
        };
        let (name, retention) = (&self.job.destination, time::show_span(retention));
        let message = format!("{name} keeps records for {retention}, so it would delete {subject} within the hour");
        self.job.observer.pass_on(self.job.allowed.check(Risk::Expiry, message, &way_out)?);
        Ok(())
    }

    /// The oldest of the partitions' first records to write, if it is older than `time`.
    async fn first_older_than(&self, time: i64) -> Result<Option<Sighting>> {
        if self.settings_for_old_times().is_none() || self.job.slice.window.from.unwrap_or(0) >= time {
            return Ok(None);
        }
        let is_old = |first: &Sighting| first.timestamp.is_some_and(|timestamp| timestamp < time);
        let doubtful: Vec<_> = match &self.survey {
            Some(survey) => {
                let first = |extent: &PartitionRanges| survey.partitions[&extent.partition].findings.first;
                self.nonempty_extents().filter(|extent| first(extent).as_ref().is_some_and(is_old)).collect()
            }
            None => {
                let mut found = self.first_offsets_at(time).await?;
                found.retain(|(extent, offset)| *offset != extent.span().map(|span| span.start));
                found.into_iter().map(|(extent, _)| extent).collect()
            }
        };
        let firsts = for_partitions(doubtful.into_iter().map(|extent| self.first_due(extent)).collect()).await?;
        Ok(firsts.into_iter().flatten().filter(is_old).min_by_key(|first| first.timestamp))
    }

    /// The first record of `extent` that this run has to write.
    pub(super) async fn first_due(&self, extent: &PartitionRanges) -> Result<Option<Sighting>> {
        let (partition, chooser) = (extent.partition, self.chooser(extent.partition));
        let Resumed { unread, written, .. } = &self.resumed[&partition];
        let is_due = |record: &Record<'_>| chooser.choice(record) == Choice::Chosen && !written.contains(record.offset);
        for range in unread {
            if let Some((offset, timestamp)) = self.scanner.first_record(partition, range.clone(), is_due).await? {
                return Ok(Some(Sighting { partition, offset, timestamp }));
            }
        }
        Ok(None)
    }
}
