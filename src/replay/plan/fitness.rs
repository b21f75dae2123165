//! Whether the destination would take the records, and keep them.

use super::Plan;
use crate::client::{Position, TopicSettings, for_partitions};
use crate::replay::slice::Extent;
use crate::replay::survey::{Choice, Sighting};
use crate::{Error, Result, Risk, time};

const HOUR_MS: i64 = 3_600_000;
const RESTAMP: &str = "give the records the time of the replay with --timestamps now";

impl Plan {
    fn now_ms(&self) -> i64 {
        self.source().client().environment().now_ms()
    }

    /// The destination's settings, if they bear on the source's timestamps.
    fn settings_for_old_times(&self) -> Option<&TopicSettings> {
        self.destination
            .settings
            .as_ref()
            .filter(|settings| !self.job.fresh_timestamps && !settings.overwrites_timestamps())
    }

    fn nonempty_extents(&self) -> impl Iterator<Item = &Extent> {
        self.extents.iter().filter(|extent| !extent.is_empty())
    }

    /// For each extent that is not empty, the first offset of its partition at or after `time`.
    async fn first_offsets_at(&self, time: i64) -> Result<Vec<(&Extent, Option<i64>)>> {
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

    pub(super) fn check_compacted(&self, other_records: u64) -> Result<()> {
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

    pub(super) async fn check_fitness(&self) -> Result<()> {
        self.check_rejections()?;
        self.check_expiry().await
    }

    fn check_rejections(&self) -> Result<()> {
        let (Some(survey), name) = (&self.survey, &self.job.destination) else { return Ok(()) };
        let found = &survey.total;
        if let Some(first) = found.first_null_key.filter(|_| self.destination.compacts()) {
            let message = format!(
                "{name} is compacted and would reject records with a null key: {}, the first at {first}",
                found.null_keys
            );
            return Err(Error::refused("rejected", message).with_hint(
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
                return Err(Error::refused("rejected", message).with_hint(format!("raise that setting, or {RESTAMP}")));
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

    /// The oldest of the partitions' first chosen records, if it is older than `time`.
    async fn first_older_than(&self, time: i64) -> Result<Option<Sighting>> {
        if self.settings_for_old_times().is_none() || self.job.slice.window.from.unwrap_or(0) >= time {
            return Ok(None);
        }
        let firsts = match &self.survey {
            Some(survey) => survey.partitions.values().map(|found| found.findings.first).collect(),
            None => {
                let mut doubtful = self.first_offsets_at(time).await?;
                doubtful.retain(|(extent, offset)| *offset != extent.span().map(|span| span.start));
                for_partitions(doubtful.into_iter().map(|(extent, _)| self.first_chosen(extent)).collect()).await?
            }
        };
        let old =
            firsts.into_iter().flatten().filter(|first| first.timestamp.is_some_and(|timestamp| timestamp < time));
        Ok(old.min_by_key(|first| first.timestamp))
    }

    pub(super) async fn first_chosen(&self, extent: &Extent) -> Result<Option<Sighting>> {
        let (partition, chooser) = (extent.partition, self.chooser(extent.partition));
        for range in extent.retained() {
            let first = self.scanner.first_record(partition, range, |record| chooser.choice(record) == Choice::Chosen);
            if let Some((offset, timestamp)) = first.await? {
                return Ok(Some(Sighting { partition, offset, timestamp }));
            }
        }
        Ok(None)
    }
}
