//! Settling which records are copied, and checking that choice.

use std::sync::Arc;

use tokio::sync::OnceCell;

use super::history::History;
use super::{Route, TopicPlan};
use crate::replay::builder::Replay;
use crate::replay::caller::Caller;
use crate::replay::consumer::{ConsumerChecks, check_not_rewound};
use crate::replay::slice::{self, FrozenSlice, Slice};
use crate::replay::survey::{Survey, Surveyor};
use crate::replay::topics::for_topics;
use crate::{Result, Risk};

/// How far a job has come. One that is under way must be able to finish, whatever has happened to its consumer since.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JobState {
    /// It has written nothing of this run's partitions.
    New,
    /// It has written, and this run may choose other records than the earlier ones did.
    Begun,
    /// It has written, and this run has the ranges and the lists that passed every check when the job began.
    Frozen,
    /// Its frozen command may be from kreplay 0.1.0, which marked no batch, pinned no list and made fewer checks.
    FrozenByRelease0_1,
}

impl JobState {
    pub fn of(replay: &Replay, routes: &[Route], histories: &[History]) -> Self {
        let has_exact_ranges = replay.job.slices.iter().all(Slice::has_exact_ranges);
        let is_frozen = has_exact_ranges && replay.rules.are_frozen();
        let has_unmarked_batches = histories.iter().any(|history| !history.ledger.unmarked.is_empty());
        let has_begun = routes.iter().zip(histories).any(|(route, history)| {
            route.source.partitions.iter().any(|frozen| history.ledger.written.of_source(frozen.partition).is_some())
        });
        if has_exact_ranges && !is_frozen && has_unmarked_batches && routes.len() == 1 {
            Self::FrozenByRelease0_1
        } else if !has_begun {
            Self::New
        } else if is_frozen {
            Self::Frozen
        } else {
            Self::Begun
        }
    }
}

/// A survey reads the whole slice. So it is made only when a stage asks for it, and only once.
pub struct LazySurvey<'a> {
    sources: Vec<FrozenSlice>,
    pub replay: &'a Replay,
    caller: &'a Caller,
    survey: OnceCell<Survey>,
}

impl<'a> LazySurvey<'a> {
    pub fn new(routes: &[Route], replay: &'a Replay, caller: &'a Caller) -> Self {
        Self {
            sources: routes.iter().map(|route| route.source.clone()).collect(),
            replay,
            caller,
            survey: OnceCell::new(),
        }
    }

    pub async fn get(&self) -> Result<&Survey> {
        let surveyor = Surveyor { sources: &self.sources, rules: &self.replay.rules, caller: self.caller };
        self.survey.get_or_try_init(|| Box::pin(surveyor.run(Arc::new(())))).await
    }
}

/// Limits each topic's mapping to the records that the rules choose. Returns the survey, if one was needed.
pub async fn choose(
    replay: &Replay,
    topics: &mut [TopicPlan],
    lazy: LazySurvey<'_>,
    state: JobState,
) -> Result<Option<Survey>> {
    let rules = &replay.rules;
    let is_new_choice = matches!(state, JobState::New | JobState::Begun);
    if is_new_choice && rules.skip_ids.is_some() {
        topics.iter().try_for_each(|topic| topic.source().slice.check_window_is_past(topic.route.now_ms()))?;
    }
    if replay.needs_survey()
        || for_topics(topics.iter().map(TopicPlan::may_reject_records).collect()).await?.contains(&true)
    {
        lazy.get().await?;
    }
    let LazySurvey { sources, caller, survey, .. } = lazy;
    let survey = survey.into_inner();
    if is_window_empty(topics, survey.as_ref()).await? {
        // Another shard may well have records.
        slice::empty_window(&sources, &caller.also_allowing(replay.job.is_sharded().then_some(Risk::Empty)))?;
    }
    let Some(survey) = survey else { return Ok(None) };
    for (topic, surveyed) in topics.iter_mut().zip(&survey.topics) {
        let chooser = &mut Arc::make_mut(&mut topic.mapping).chooser;
        *chooser = chooser.limited_to(surveyed.chosen());
    }

    let topics = &*topics;
    survey.check_pinned(&sources, |topic, partition| Some(&topics[topic].resumed[&partition].written), caller)?;
    let unwritten = |topic: usize, partition| {
        survey.topics[topic].partitions[&partition].chosen.without(&topics[topic].resumed[&partition].written)
    };
    if !is_new_choice {
        let lenient = caller.also_allowing([Risk::AmbiguousOffsets, Risk::RepeatedIds]);
        survey.check(&lenient, replay.job.is_sharded(), None)?;
        check_not_rewound(&sources, unwritten, caller).await?;
        return Ok(Some(survey));
    }
    // A partition that is under way has to be finished.
    let is_untouched = |topic: usize, partition: i32| topics[topic].resumed[&partition].written.is_empty();
    survey.check(caller, replay.job.is_sharded(), Some(&is_untouched))?;
    if rules.pinned.is_some() {
        check_not_rewound(&sources, unwritten, caller).await?;
    }
    let consumer = ConsumerChecks { sources: &sources, rules, survey: &survey, caller, may_act_on_overtaken: true };
    consumer.run(|topic| !topics[topic].is_finished()).await?;
    Ok(Some(survey))
}

/// Whether the job is about a time window in which no topic has a record. That is most often a wrong time zone.
async fn is_window_empty(topics: &[TopicPlan], survey: Option<&Survey>) -> Result<bool> {
    if topics.iter().any(|topic| !topic.source().slice.window().is_bounded() || topic.has_begun()) {
        return Ok(false);
    }
    if let Some(survey) = survey {
        return Ok(!survey.topics.iter().any(|topic| topic.has_records_in_window()));
    }
    for topic in topics {
        for frozen in &topic.source().partitions {
            if topic.first_to_write(frozen.partition).await?.is_some() {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
