//! Whether the destination would take the records, and keep them.

use super::time_lookups::EXPIRY_MARGIN_MS;
use super::{Route, TopicPlan};
use crate::client::TopicSettings;
use crate::error::text;
use crate::mapping::Timestamps;
use crate::read::for_partitions;
use crate::replay::slice::PartitionRanges;
use crate::replay::survey::{Findings, RecordPosition, TopicSurvey};
use crate::{Code, Error, Record, Remedy, Result, Risk, Text, time};

fn or_fresh_timestamps(way_out: &str) -> Text {
    text![way_out, ", or give the records the time of the replay with ", Remedy::FreshTimestamps]
}

impl TopicPlan {
    /// The destination's settings, unless the records get new timestamps, to which no limit would object.
    fn settings_for_source_timestamps(&self) -> Option<&TopicSettings> {
        let destination = &self.route.destination;
        let are_kept = matches!(self.mapping.timestamps, Timestamps::Kept | Timestamps::OfOrigin);
        destination.settings.as_ref().filter(|_| are_kept && !destination.overwrites_timestamps())
    }

    /// Each partition that has offsets in the slice, with its first offset at or after `time`.
    async fn first_offsets_at(&self, time: i64) -> Result<Vec<(&PartitionRanges, Option<i64>)>> {
        let found = self.route.offsets_at(time).await?;
        Ok(self.source().partitions_with_offsets().map(|frozen| (frozen, found[&frozen.partition])).collect())
    }

    /// Whether only a survey can tell that the destination would reject no record.
    pub(super) async fn may_reject_records(&self) -> Result<bool> {
        if self.route.destination.compacts() {
            return Ok(true);
        }
        let Some(settings) = self.settings_for_source_timestamps() else { return Ok(false) };
        let window = self.source().slice.window();
        let now = self.route.now_ms();
        if settings.timestamp_limit("before").is_some_and(|(limit, _)| window.from.unwrap_or(0) < now - limit) {
            return Ok(true);
        }
        // Since Kafka 4.0 every topic limits timestamps in the future. So that not every replay needs a survey, the
        // broker's time index is asked whether there are any.
        let Some(too_new) = self.route.too_new() else { return Ok(false) };
        let is_in_slice = |(frozen, offset): (&PartitionRanges, Option<i64>)| {
            offset.zip(frozen.span()).is_some_and(|(offset, span)| offset < span.end)
        };
        Ok(self.first_offsets_at(too_new).await?.into_iter().any(is_in_slice))
    }

    /// `other_records` is how many the destination holds that are not the job's.
    pub(super) async fn check_fitness(&self, survey: Option<&TopicSurvey>, other_records: u64) -> Result<()> {
        self.check_acknowledgements()?;
        // Records age and topics fill up, but that must not turn a finished job into a refused one.
        if self.is_finished() {
            return Ok(());
        }
        let Route { caller, destination, .. } = &self.route;
        if destination.compacts() && other_records > 0 {
            let message = format!(
                "{} is compacted and holds up to {other_records} other records, which old values would replace by key",
                destination.name
            );
            caller.refuse_unless_allowed(Risk::Compacted, message, "write to a topic that is not compacted")?;
        }
        if let Some(survey) = survey {
            self.check_null_keys(&survey.total)?;
            self.check_timestamp_limits(&survey.total)?;
        }
        self.check_expiry(survey).await
    }

    /// A rerun reads the destination, so whatever was acknowledged has to be readable.
    fn check_acknowledgements(&self) -> Result<()> {
        let topic_type = self.route.destination.settings.as_ref().and_then(|all| all.get("warpstream.topic.type"));
        if !topic_type.is_some_and(|topic_type| topic_type.eq_ignore_ascii_case("lightning")) {
            return Ok(());
        }
        let message = format!(
            "{} acknowledges records before they can be read (warpstream.topic.type=lightning), so a rerun could double them",
            self.destination()
        );
        let hint = "write to a topic with warpstream.topic.type=classic";
        Err(Error::refused(Code::Rejected, message).in_topic(self.destination()).with_hint(hint))
    }

    fn check_null_keys(&self, chosen: &Findings) -> Result<()> {
        let Some(first) = chosen.first_null_key.filter(|_| self.route.destination.compacts()) else { return Ok(()) };
        let message = format!(
            "{} is compacted and would reject records with a null key: {}, the first at {first}",
            self.destination(),
            chosen.null_keys
        );
        let hint = text![
            "write to a topic that is not compacted, or leave them out with ",
            Remedy::Filter.set_to("'key != null'")
        ];
        Err(self.rejected(first, message).with_hint(hint))
    }

    fn check_timestamp_limits(&self, chosen: &Findings) -> Result<()> {
        let Some(settings) = self.settings_for_source_timestamps() else { return Ok(()) };
        for (side, direction, extreme) in [("before", -1, chosen.oldest), ("after", 1, chosen.newest)] {
            if let Some((limit, setting)) = settings.timestamp_limit(side)
                && let Some(record @ RecordPosition { timestamp: Some(timestamp), .. }) = extreme
                && (timestamp - self.route.now_ms()) * direction > limit
            {
                let message = format!(
                    "{} would reject {record}: its time {} is more than {} {side} now ({setting})",
                    self.destination(),
                    time::show(timestamp),
                    time::show_span(limit)
                );
                return Err(self.rejected(record, message).with_hint(or_fresh_timestamps("raise that setting")));
            }
        }
        Ok(())
    }

    fn rejected(&self, record: RecordPosition, message: String) -> Error {
        Error::refused(Code::Rejected, message).at_offset(&self.source().slice.topic, record.partition, record.offset)
    }

    /// Kafka deletes a segment by its newest timestamp. So what matters is how a partition begins, and not a stray old
    /// record further on.
    async fn check_expiry(&self, survey: Option<&TopicSurvey>) -> Result<()> {
        let Route { caller, destination, .. } = &self.route;
        let Some(retention) = destination.settings.as_ref().and_then(TopicSettings::retention_ms) else {
            return Ok(());
        };
        let refuse = |records: &str, way_out: Text| {
            let keeps = format!("{} keeps records for {}", destination.name, time::show_span(retention));
            caller.refuse_unless_allowed(
                Risk::Expiry,
                format!("{keeps}, so it would delete {records} within the hour"),
                way_out,
            )
        };
        if retention < EXPIRY_MARGIN_MS {
            return refuse("the records", "raise retention.ms".into());
        }
        let Some(too_old) = self.route.too_old() else { return Ok(()) };
        match self.first_older_than(too_old, survey).await? {
            Some(first @ RecordPosition { timestamp: Some(timestamp), .. }) => refuse(
                &format!("records as old as {first} ({})", time::show(timestamp)),
                or_fresh_timestamps("raise retention.ms"),
            ),
            _ => Ok(()),
        }
    }

    /// Of each partition's first record to write, the oldest, if it is older than `time`.
    async fn first_older_than(&self, time: i64, survey: Option<&TopicSurvey>) -> Result<Option<RecordPosition>> {
        if self.settings_for_source_timestamps().is_none() {
            return Ok(None);
        }
        let is_old = |first: &RecordPosition| first.timestamp.is_some_and(|timestamp| timestamp < time);
        let doubtful: Vec<i32> = match survey {
            // Any letter may be the first in its partition of the destination.
            Some(survey) if self.route.provenance.is_redrive() => return Ok(survey.total.oldest.filter(is_old)),
            Some(survey) => {
                let firsts = survey.partitions.values().filter_map(|surveyed| surveyed.findings.first);
                firsts.filter(is_old).map(|first| first.partition).collect()
            }
            None => {
                let mut found = self.first_offsets_at(time).await?;
                found.retain(|(frozen, first_new)| *first_new != frozen.span().map(|span| span.start));
                found.into_iter().map(|(frozen, _)| frozen.partition).collect()
            }
        };
        let firsts =
            for_partitions(doubtful.into_iter().map(|partition| self.first_to_write(partition)).collect()).await?;
        Ok(firsts.into_iter().flatten().filter(is_old).min_by_key(|first| first.timestamp))
    }

    /// The first record of a source partition that this run has to write.
    pub(super) async fn first_to_write(&self, partition: i32) -> Result<Option<RecordPosition>> {
        let resumed = &self.resumed[&partition];
        let is_due = |record: &Record<'_>| self.mapping.writes(record) && !resumed.written.contains(record.offset);
        for range in &resumed.unread {
            if let Some((offset, timestamp)) =
                self.source().scanner.first_record(partition, range.clone(), is_due).await?
            {
                return Ok(Some(RecordPosition { partition, offset, timestamp }));
            }
        }
        Ok(None)
    }
}
