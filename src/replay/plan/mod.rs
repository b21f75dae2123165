//! From a job to a plan: frozen ranges, what is written already, and every check, before the first write.
//!
//! [`plan`] lists the stages. Each one is finished for all topics before the next begins.

mod choice;
mod creation;
mod destination;
mod first_commits;
mod fitness;
mod history;
mod limit;
mod mended_copies;
mod order;
mod overlap;
mod pacing_groups;
pub(super) mod redrive;
mod resume;
mod route;
mod schemas;
mod time_lookups;

use std::collections::BTreeMap;
use std::sync::Arc;

use choice::{JobState, LazySurvey};
pub use first_commits::DestinationGroup;
use pacing_groups::PacingGroups;
pub use resume::Resumed;
pub use route::Route;

use super::builder::Replay;
use super::caller::{Caller, Stage};
use super::job::Job;
use super::ledger::TargetState;
use super::slice::FrozenSlice;
use super::survey::Survey;
use super::topics::for_topics;
use crate::mapping::Mapping;
use crate::{Client, Result};

/// A replay that has passed every check, and has written nothing yet. [`Plan::run`] carries it out.
#[must_use]
pub struct Plan {
    pub(super) replay: Replay,
    pub(super) caller: Caller,
    pub(super) frozen_job: Job,
    pub(super) destination_cluster_id: String,
    pub(super) sources: Vec<SourcePlan>,
    pub(super) topics: Vec<TopicPlan>,
    pub(super) survey: Option<Survey>,
    /// Empty unless the job has a limit on the lag.
    pub(super) pacing_groups: PacingGroups,
    /// For each source, if a group keeps the place of this redrive.
    pub(super) places: Option<Vec<redrive::KeptPlace>>,
}

/// What is read of one source topic. It is read once, however many destinations its records have.
pub(super) struct SourcePlan {
    pub source: FrozenSlice,
    pub mapping: Arc<Mapping>,
    /// What earlier runs have done, by partition.
    pub resumed: BTreeMap<i32, Resumed>,
    /// Indexes into the plan's topics, by the number that the mapping gives each destination.
    pub destinations: BTreeMap<u32, usize>,
}

/// The part of a [`Plan`] for one source topic and one destination.
pub struct TopicPlan {
    pub(super) route: Route,
    pub(super) mapping: Arc<Mapping>,
    /// What earlier runs have done, by source partition.
    pub(super) resumed: BTreeMap<i32, Resumed>,
    /// What the destination holds, by its partition.
    pub(super) targets: BTreeMap<i32, TargetState>,
    pub(super) can_read_destination: bool,
    pub(super) destination_group: Option<DestinationGroup>,
}

pub async fn plan(replay: &Replay, source: &Client, destination: &Client) -> Result<Plan> {
    let (replay, caller) = replay.begin(source, destination)?;
    let replay = &replay;
    if replay.job.redrive.is_some() {
        return Box::pin(redrive::plan(replay, caller, source, destination)).await;
    }
    let mut routes = route::open_all(replay, &caller, source, destination).await?;
    let survey = LazySurvey::new(&routes, replay, &caller);

    // What have earlier runs written?
    let tracker = caller.tracker(Stage::Resume);
    let histories = routes.iter().enumerate().map(|(index, route)| route.read_history(index, &survey, &tracker));
    // A survey sees every timestamp, and so leaves nothing to look up.
    let lookups = routes.iter().filter(|_| !replay.needs_survey()).map(Route::look_up_times_early);
    let (histories, lookups) = tokio::try_join!(for_topics(histories.collect()), for_topics(lookups.collect()))?;
    routes.iter_mut().zip(lookups).for_each(|(route, lookups)| route.early_lookups = lookups);
    let state = JobState::of(replay, &routes, &histories);
    let job_has_written = histories.iter().any(|history| !history.ledger.written.is_empty());
    let resumptions = routes.into_iter().zip(histories).map(|(route, history)| route.resume(history, job_has_written));
    let (mut topics, others): (Vec<_>, Vec<_>) = for_topics(resumptions.collect()).await?.into_iter().unzip();

    // Which records are chosen, and is that choice sound?
    let mut survey = choice::choose(replay, &mut topics, survey, state).await?;
    survey.iter_mut().for_each(Survey::end_checks);

    // Would the destination take them, keep them, and hold each only once and in order?
    let checks = topics.iter_mut().zip(&others).enumerate().map(|(index, (topic, others))| {
        let findings = survey.as_ref().map(|survey| &survey.topics[index]);
        async move {
            if state != JobState::FrozenByRelease0_1 {
                topic.check_other_jobs(&others.jobs).await?;
            }
            topic.destination_group = topic.plan_first_commits().await?;
            topic.check_written_are_chosen(findings, &replay.rules)?;
            topic.check_order().await?;
            topic.check_fitness(findings, others.records).await?;
            topic.check_schema_ids(replay).await?;
            topic.route.warn_of_live_groups();
            Ok(())
        }
    });
    for_topics(checks.collect()).await?;
    let pacing_groups = pacing_groups::find(&topics)?;

    let job_id = &topics[0].mapping.provenance.job_id;
    let frozen_job = replay.job.frozen(job_id, topics.iter().map(TopicPlan::source), &replay.rules);
    let sources = topics.iter().enumerate().map(|(index, topic)| SourcePlan {
        source: topic.source().clone(),
        mapping: topic.mapping.clone(),
        resumed: topic.resumed.clone(),
        destinations: [(0, index)].into(),
    });
    let sources = sources.collect();
    Ok(Plan {
        replay: replay.clone(),
        caller,
        frozen_job,
        destination_cluster_id: destination.cluster_id().into(),
        sources,
        topics,
        survey,
        pacing_groups,
        places: None,
    })
}

impl Plan {
    /// The frozen job, which names exactly these records whenever and wherever it is run.
    pub fn job(&self) -> &Job {
        &self.frozen_job
    }

    /// The offsets that will be read, in the order of the job's slices.
    pub fn sources(&self) -> impl Iterator<Item = &FrozenSlice> {
        self.sources.iter().map(|plan| &plan.source)
    }

    /// For a replay, one for each of its [sources](Self::sources). For a redrive, one for each destination that a
    /// source has letters for.
    pub fn topics(&self) -> &[TopicPlan] {
        &self.topics
    }

    /// The groups whose lag will pace the run.
    pub fn pacing_groups(&self) -> impl Iterator<Item = &str> {
        self.pacing_groups.keys().map(String::as_str)
    }

    /// What the rules have chosen. `None` if no rule and no check needed the records to be read.
    pub fn survey(&self) -> Option<&Survey> {
        self.survey.as_ref()
    }
}

impl TopicPlan {
    /// The offsets that will be read.
    pub fn source(&self) -> &FrozenSlice {
        &self.route.source
    }

    /// The name of the topic that will be written.
    pub fn destination(&self) -> &str {
        &self.route.destination.name
    }

    /// How many partitions that has, or will get.
    pub fn destination_partitions(&self) -> i32 {
        self.route.destination.partition_count
    }

    /// The settings with which it will be created. `None` if it exists.
    pub fn settings_to_create(&self) -> Option<&BTreeMap<String, String>> {
        let destination = &self.route.destination;
        destination.settings.as_ref().filter(|_| destination.topic.is_none()).map(|settings| &settings.0)
    }

    /// The replication factor with which it will be created. `None` if it exists, or if that is left to a cluster
    /// that does not tell its default.
    pub fn replication_factor_to_create(&self) -> Option<i16> {
        self.route.destination.creation.as_ref()?.replication_factor
    }

    /// Whether it will be created, and is known to take records with any timestamp then.
    pub fn creates_without_timestamp_limits(&self) -> bool {
        self.route.destination.creation.as_ref().is_some_and(|creation| creation.takes_any_timestamp)
    }

    /// The offsets that the job's destination group will get before the first write, by partition. `None` if the job
    /// names no such group.
    pub fn first_commits(&self) -> Option<&BTreeMap<i32, i64>> {
        self.destination_group.as_ref().map(|group| &group.first_commits)
    }

    /// Whether earlier runs have written any record of this run's partitions.
    pub(super) fn has_begun(&self) -> bool {
        self.resumed.values().any(|resumed| !resumed.written.is_empty())
    }

    /// Whether earlier runs are known to have written every chosen record.
    pub(super) fn is_finished(&self) -> bool {
        let is_done = |(&partition, resumed): (&i32, &Resumed)| {
            let chosen = self.mapping.chooser.chosen_in(partition);
            resumed.unread.is_empty() || chosen.is_some_and(|chosen| chosen.without(&resumed.written).is_empty())
        };
        self.has_begun() && self.resumed.iter().all(is_done)
    }
}

impl std::fmt::Debug for Plan {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Plan").field("topics", &self.topics).finish_non_exhaustive()
    }
}

impl std::fmt::Debug for TopicPlan {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("TopicPlan").field("source", self.source()).finish_non_exhaustive()
    }
}
