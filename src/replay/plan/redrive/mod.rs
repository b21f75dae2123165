//! Planning a redrive: which letters go where, and which have gone back already.
//!
//! It differs from a replay in three ways:
//!
//! - The letters name their destinations, so the survey comes first.
//! - Each letter is judged alone. A later run may choose earlier letters, or mend them otherwise.
//! - The destinations are live topics of any size, so only the part in which a letter's copy could lie is read.

mod hidden;
mod letters;
mod place;
mod returns;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use letters::{ChosenLetters, LettersFor};
pub use place::KeptPlace;
pub use returns::first_offsets_to_read;

use super::destination::Destination;
use super::{Plan, Resumed, Route, SourcePlan, TopicPlan, pacing_groups, route};
use crate::error::text;
use crate::mapping::{Mapping, Partitioner, Placement, Timestamps};
use crate::offset_set::OffsetSet;
use crate::read::for_partitions;
use crate::replay::builder::Replay;
use crate::replay::caller::{Caller, ProgressTracker, Stage};
use crate::replay::counts::Counts;
use crate::replay::job::Job;
use crate::replay::ledger::{BatchReader, Ledger};
use crate::replay::slice::{self, FrozenSlice, PartitionRanges};
use crate::replay::survey::{Rule, TopicSurvey};
use crate::replay::topics::for_topics;
use crate::{Client, Code, Remedy, Result};

/// A letter that does not keep its partition is placed as Java's producer would. Each destination has its own count.
pub const PLACEMENT: Placement = Placement { partitioner: Partitioner::Murmur2, partition_count: 1 };

/// One destination of one topic's letters, and what it holds of them.
struct Returns<'a> {
    route: Route,
    letters: &'a LettersFor,
    ledger: Ledger,
    can_read: bool,
}

pub async fn plan(replay: &Replay, caller: Caller, source: &Client, destination: &Client) -> Result<Plan> {
    let job = Arc::new(replay.job.clone());
    let mut sources = freeze(replay, &caller, source).await?;
    let places = KeptPlace::read_all(&job, destination, &mut sources, &caller).await?;
    let (survey, chosen) = letters::choose(replay, &mut sources, places.as_deref(), &caller).await?;

    let budget = Arc::default();
    let tracker = caller.tracker(Stage::Resume);
    let mut source_plans = Vec::new();
    let mut topics = Vec::new();
    for (index, (source, chosen)) in sources.iter().zip(&chosen).enumerate() {
        let place = places.as_ref().map(|places| &places[index]);
        let readings = chosen.by_destination.values().map(|letters| {
            let destination = Destination::existing(source.topic(), letters.topic.clone(), &budget);
            let provenance = job.provenance_of_letters(source.topic());
            Returns::read(Route::new(&job, &caller, source.clone(), destination, provenance), letters, &tracker)
        });
        let returns = for_topics(readings.collect()).await?;

        let mapping = Arc::new(mapping_of(&job, source));
        let resumed = resume(source, &survey.topics[index], &returns, place);
        let mut plan = SourcePlan { source: source.clone(), mapping, resumed, destinations: BTreeMap::new() };
        for returns in returns.into_iter().filter(|returns| returns.letters.has_any_but(&plan.resumed)) {
            plan.destinations.insert(returns.letters.number, topics.len());
            topics.push(returns.check(&plan, place).await?);
        }
        source_plans.push(plan);
    }

    let destinations = topics.iter().filter_map(|topic| topic.route.destination.topic.as_ref());
    let groups = route::reading_groups(destination, destinations.collect(), &caller).await;
    for topic in &mut topics {
        topic.route.note_groups(&groups);
        topic.route.warn_of_live_groups();
    }
    let pacing_groups = pacing_groups::find(&topics)?;
    let frozen_job = job.frozen(&job.redrive_id(), sources.iter(), &replay.rules);
    let survey = Some(survey);
    Ok(Plan {
        replay: replay.clone(),
        caller,
        frozen_job,
        destination_cluster_id: destination.cluster_id().into(),
        sources: source_plans,
        topics,
        survey,
        pacing_groups,
        places,
    })
}

/// The letters that a verification expects to have gone back. A group's commits play no part in that.
pub async fn choose_to_verify(
    replay: &Replay,
    caller: &Caller,
    source: &Client,
) -> Result<(Vec<FrozenSlice>, Vec<ChosenLetters>)> {
    let mut sources = freeze(replay, caller, source).await?;
    let (survey, chosen) = letters::choose(replay, &mut sources, None, caller).await?;
    let poisonous = survey.total.left_out(Rule::MaxRedrives);
    if poisonous > 0 {
        let facts = format!("letters that are not checked, and that no run sends: {poisonous}; they have reached ");
        caller.warn(Code::LeftOut, text![facts, Remedy::MaxRedrives]);
    }
    Ok((sources, chosen))
}

async fn freeze(replay: &Replay, caller: &Caller, client: &Client) -> Result<Vec<FrozenSlice>> {
    let slices = &replay.job.slices;
    let topics = slice::open_topics(client, slices.iter().map(|slice| slice.topic.clone()).collect()).await?;
    let mut sources = slice::freeze_all(slices, &topics, &replay.rules, caller).await?;
    for source in &mut sources {
        source.slice.check_window_retained(&source.partitions, caller)?;
        source.cut_to_retained(caller)?;
    }
    Ok(sources)
}

/// `source` takes only the chosen letters by now.
pub fn mapping_of(job: &Job, source: &FrozenSlice) -> Mapping {
    Mapping {
        chooser: source.chooser.clone(),
        rewriter: source.decoding.rewriter.clone(),
        placement: PLACEMENT,
        provenance: job.provenance_of_letters(source.topic()),
        timestamps: if job.fresh_timestamps { Timestamps::Fresh } else { Timestamps::OfOrigin },
    }
}

/// Which of the chosen letters have gone back, as their destinations show or the group says.
fn resume(
    source: &FrozenSlice,
    survey: &TopicSurvey,
    returns: &[Returns<'_>],
    place: Option<&KeptPlace>,
) -> BTreeMap<i32, Resumed> {
    let resume_partition = |frozen: &PartitionRanges| {
        let partition = frozen.partition;
        let surveyed = &survey.partitions[&partition];
        let mut written = place.map_or_else(OffsetSet::default, |place| place.sent_among(partition, &surveyed.chosen));
        for Returns { letters, ledger, .. } in returns {
            // A copy of a letter that is bound elsewhere was put here by an application, or by another destination's run.
            let found = ledger.written.of_source(partition).zip(letters.offsets.get(&partition));
            found.into_iter().for_each(|(found, bound_here)| written.merge(&found.offsets.shared_with(bound_here)));
        }
        let mut resumed = Resumed::default();
        if surveyed.chosen.without(&written).is_empty() {
            let counts = surveyed.findings.counts();
            resumed.accounted = Counts { written: 0, already_written: counts.written, ..counts };
        } else {
            resumed.unread = frozen.retained();
        }
        (partition, Resumed { written: Arc::new(written), ..resumed })
    };
    source.partitions.iter().map(resume_partition).collect()
}

impl<'a> Returns<'a> {
    async fn read(route: Route, letters: &'a LettersFor, tracker: &ProgressTracker) -> Result<Self> {
        if letters.topic.denies_reading() {
            let ledger = route.history_without_reading(&letters.topic).await?.ledger;
            return Ok(Self { route, letters, ledger, can_read: false });
        }
        let scanner = route.destination.scanner(&letters.topic);
        let starts = first_offsets_to_read(&scanner, letters, route.now_ms()).await?;
        let ledger =
            Ledger::read_from(&BatchReader::new(&scanner, &route.provenance, PLACEMENT), &starts, tracker).await?;
        // A topic's id is part of the job's mark. Without one, only the letters' times tell it from an earlier topic.
        if route.source.topic().id_text().is_none() {
            for_partitions(ledger.written.last_records().map(|last| route.check_same_letters(last)).collect()).await?;
        }
        Ok(Self { route, letters, ledger, can_read: true })
    }

    /// For a destination that is to get letters.
    async fn check(self, source: &SourcePlan, place: Option<&KeptPlace>) -> Result<TopicPlan> {
        let Self { mut route, letters, ledger, can_read } = self;
        route.destination.check_takes_letters(&letters.topic, &route.caller).await?;
        let mut plan = TopicPlan {
            route,
            mapping: source.mapping.clone(),
            resumed: source.resumed.clone(),
            targets: ledger.targets,
            can_read_destination: can_read,
            destination_group: None,
        };
        plan.check_no_return_is_hidden(letters, place).await?;
        plan.check_other_jobs(&ledger.other_jobs).await?;
        plan.destination_group = plan.plan_first_commits().await?;
        if letters.is_origin {
            // A commit at the first letter would pass over the origin's own records.
            plan.destination_group.iter_mut().for_each(|group| group.first_commits.clear());
        }
        let findings = TopicSurvey { total: letters.findings.clone(), ..TopicSurvey::default() };
        plan.check_fitness(Some(&findings), ledger.other_records.values().sum()).await?;
        Ok(plan)
    }
}
