//! Carrying out a plan: fetch, splice and produce, for all partitions at once.

pub(crate) mod batch_settings;
mod lag;
mod new_producers;
mod outgoing;
mod pace;
mod partition;
mod preview;
mod retention;
mod run;
pub(crate) mod splicer;
mod target;
mod writer;

use std::collections::BTreeSet;

pub use preview::{Preview, PreviewedCopy};
pub use retention::check_retention_bytes;
use run::Run;

use super::builder::unless_stopped;
use super::caller::Stage;
use super::counts::Counts;
use super::plan::{Plan, TopicPlan};
use super::report::Report;
use super::topics::for_topics;
use crate::error::text;
use crate::{Client, Code, ErrorKind, Remedy, Result, Topic};

impl Plan {
    /// Writes the records, unless this is a dry run. The report says how far it came, also after a failure or a stop.
    #[must_use = "the report holds the error, if there was one"]
    pub async fn run(self) -> Report {
        self.carry_out(self.replay.is_dry_run, None).await
    }

    /// Makes every batch as a dry run does, and shows its records to `preview`. It writes nothing.
    #[must_use = "the report holds the error, if there was one"]
    pub async fn preview(&self, preview: &dyn Preview) -> Report {
        self.carry_out(true, Some(preview)).await
    }

    async fn carry_out(&self, is_dry_run: bool, preview: Option<&dyn Preview>) -> Report {
        let stop = self.replay.stop.child_token();
        let mut run = Run::new(self, &stop, Stage::Copy, preview);
        if !is_dry_run {
            let destinations = unless_stopped(&stop, self.prepare_destinations()).await;
            if let Err(error) = destinations.and_then(|destinations| run.write_to(self, destinations)) {
                run.fail(error);
            }
        }
        let partitions = Box::pin(run.copy_all()).await;
        Box::pin(run.finish()).await;
        if !is_dry_run && !run.has_failed() {
            unless_stopped(&stop, self.keep_places()).await.unwrap_or_else(|error| run.fail(error));
        }

        let mut counts = Counts::default();
        partitions.iter().for_each(|partition| counts += partition.counts);
        let error = run.take_failure();
        // Some refusals follow from the broker's answer to a first batch. That was sent, but is known not to be stored.
        let is_refused = error.as_ref().is_some_and(|error| error.kind() == ErrorKind::Refused);
        let has_sent = if is_refused { counts.written + counts.unknown > 0 } else { run.has_sent() };
        let report = Report { job: self.frozen_job.clone(), counts, partitions, has_sent, error };
        if report.error.is_none() && !is_dry_run {
            self.warn_if_nobody_will_read(&report);
        }
        report
    }

    /// All that comes before the first write: schemas, a redrive's group, absent destinations and first commits.
    async fn prepare_destinations(&self) -> Result<Vec<Topic>> {
        for rewriter in self.topics.iter().filter_map(|topic| topic.mapping.rewriter.as_ref()) {
            if let Some(schema_ids) = &rewriter.schema_ids {
                schema_ids.register_missing().await?;
            }
        }
        for (place, source) in self.places.iter().flatten().zip(&self.sources) {
            place.announce(source).await?;
        }
        let preparations = self.topics.iter().map(|topic| async move {
            let destination = topic.route.destination.find_or_create().await?;
            if let Some(group) = &topic.destination_group {
                group.commit(destination.name()).await?;
            }
            Ok(destination)
        });
        for_topics(preparations.collect()).await
    }

    /// Moves the group that keeps a redrive's place, if there is one.
    async fn keep_places(&self) -> Result<()> {
        let Some((places, survey)) = self.places.as_ref().zip(self.survey.as_ref()) else { return Ok(()) };
        let topics = places.iter().zip(&self.sources).zip(&survey.topics);
        for_topics(topics.map(|((place, source), survey)| place.commit(source, survey)).collect()).await.map(drop)
    }

    fn is_distant(&self) -> bool {
        let first_destination = self.topics.first().map(|topic| &topic.route.destination.client);
        self.sources[0].source.topic().client().is_distant() || first_destination.is_some_and(Client::is_distant)
    }

    fn warn_if_nobody_will_read(&self, report: &Report) {
        let has_no_commits = |topic: &&TopicPlan| {
            let groups = topic.route.reading_groups.as_ref();
            groups.is_some_and(|groups| groups.iter().all(|group| !group.has_commit))
                && !topic.route.destination.is_source
        };
        let written = report
            .partitions
            .iter()
            .filter(|partition| partition.counts.written + partition.counts.already_written > 0);
        let written_from: BTreeSet<_> = written.map(|partition| &partition.topic).collect();
        let has_records = |topic: &&TopicPlan| written_from.contains(&topic.source().slice.topic);
        let without_readers: Vec<_> =
            self.topics.iter().filter(has_no_commits).filter(has_records).map(TopicPlan::destination).collect();
        if without_readers.is_empty() || report.job.destination_group.is_some() || report.job.redrive.is_some() {
            return;
        }
        let message = text![
            format!("no group has a commit on {}, ", without_readers.join(", ")),
            "so a consumer on Kafka's default auto.offset.reset=latest would skip the whole replay. ",
            text!["Before it starts, run the frozen command again with ", Remedy::DestinationGroup, " and its group"],
        ];
        self.caller.warn(Code::NoCommit, message);
    }
}
