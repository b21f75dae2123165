//! From a job to a plan: frozen ranges, what is written already, and every check, before the first write.

mod destination;
mod destination_group;
mod fitness;
mod history;
mod order;
mod overlap;
mod resume;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use destination::Destination;
pub use destination_group::DestinationGroup;
pub use resume::Resumed;

use super::consumer::ConsumerChecks;
use super::job::Job;
use super::ledger::{Ledger, TargetState};
use super::placement::Placement;
use super::slice::{Bounds, End, PartitionRanges};
use super::survey::{Chooser, Survey, Surveyor};
use crate::client::{GroupOnTopic, Scanner};
use crate::mapping::provenance::Provenance;
use crate::{Client, Code, Isolation, Result, Risk};

pub struct Plan {
    pub job: Job,
    pub provenance: Provenance,
    pub extents: Vec<PartitionRanges>,
    pub destination: Destination,
    pub survey: Option<Survey>,
    /// The groups that read the destination, if the cluster told.
    pub reading_groups: Option<Vec<GroupOnTopic>>,
    pub destination_group: Option<DestinationGroup>,
    pub(super) scanner: Scanner,
    /// Reads the source's aborted records too, which an earlier run may have copied.
    uncommitted: Scanner,
    /// What is settled without a survey.
    chooser: Chooser,
    /// By source partition.
    pub(super) resumed: BTreeMap<i32, Resumed>,
    /// By destination partition.
    pub(super) targets: BTreeMap<i32, TargetState>,
    pub(super) placement: Placement,
    pub(super) can_read_destination: bool,
}

/// How far a job has come. One that is under way must be able to finish, whatever has happened to its consumer since.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    /// It has written nothing of this run's partitions.
    New,
    /// It has written, and this run may choose other records than the earlier ones did.
    Begun,
    /// This run has the ranges and the lists that passed every check when the job began.
    Frozen,
    /// Its frozen command may be from kreplay 0.1.0, which pinned no list and made fewer checks.
    UnmarkedAndFrozen,
}

impl Progress {
    fn of(job: &Job, extents: &[PartitionRanges], ledger: &Ledger) -> Self {
        if !job.slice.is_frozen && matches!(job.slice.bounds, Bounds::Ranges(_)) && !ledger.unmarked.is_empty() {
            Self::UnmarkedAndFrozen
        } else if extents.iter().all(|extent| ledger.written.offsets_of(extent.partition).is_none()) {
            Self::New
        } else if job.slice.is_frozen {
            Self::Frozen
        } else {
            Self::Begun
        }
    }
}

pub async fn plan(job: &Job, source: &Client, destination: &Client) -> Result<Plan> {
    job.validate()?;
    if job.slice.shard.is_some() {
        job.slice.check_fixed("a shard")?;
        if matches!(job.slice.bounds, Bounds::Between { end: End::Latest, .. }) {
            let message = "each shard freezes `latest` for itself; give --range so that one verify fits them all";
            job.observer.warn(Code::MovingRange, message);
        }
    }
    let (topic, found) = tokio::join!(source.topic(&job.slice.topic), destination.find_topic(&job.destination));
    let scanner = Scanner::new(&topic?, job.slice.isolation);
    let destination = Destination::open(job, scanner.topic(), destination, found?).await?;
    let environment = source.environment();
    let generated_id = || format!("replay-{}-{:08x}", environment.now_ms(), environment.random() as u32);
    let provenance = Provenance { job_id: job.id.clone().unwrap_or_else(generated_id), topic: job.slice.topic.clone() };
    let chooser =
        Chooser { window: job.slice.window, own: destination.is_source.then(|| provenance.clone()), chosen: None };

    let (extents, reading_groups) =
        tokio::join!(job.slice.freeze(&scanner, &job.observer), destination.reading_groups(&job.observer));
    let mut plan = Plan {
        job: job.clone(),
        provenance,
        extents: extents?,
        placement: Placement { partitioner: job.partitioner, partition_count: destination.partition_count },
        can_read_destination: destination.topic.as_ref().is_none_or(|topic| !topic.denies_reading()),
        destination,
        survey: None,
        reading_groups,
        destination_group: None,
        uncommitted: Scanner::new(scanner.topic(), Isolation::ReadUncommitted),
        scanner,
        chooser,
        resumed: BTreeMap::new(),
        targets: BTreeMap::new(),
    };
    plan.destination.check_partitions(job, plan.scanner.topic(), &plan.extents)?;
    let mut ledger = plan.read_ledger().await?;
    let targets = plan.destination.targets(job.partitioner, &plan.extents);
    let other_records = targets.iter().filter_map(|partition| ledger.others.get(partition)).sum();
    let other_jobs = std::mem::take(&mut ledger.other_jobs);
    let progress = Progress::of(job, &plan.extents, &ledger);
    plan.resume_from(ledger).await?;
    plan.choose(progress).await?;
    if progress != Progress::UnmarkedAndFrozen {
        plan.check_other_jobs(&other_jobs).await?;
    }
    plan.destination_group = plan.plan_destination_group().await?;
    plan.check_written_are_chosen()?;
    plan.check_order().await?;
    plan.check_fitness(other_records).await?;
    plan.warn_of_audience();
    Ok(plan)
}

impl Plan {
    pub fn source(&self) -> &crate::Topic {
        self.scanner.topic()
    }

    /// Whether earlier runs have written any record of this run's partitions.
    fn has_begun(&self) -> bool {
        self.resumed.values().any(|resumed| !resumed.written.is_empty())
    }

    /// Whether the stored timestamps will differ from the source's.
    pub(super) fn restamps(&self) -> bool {
        self.job.fresh_timestamps || self.destination.overwrites_timestamps()
    }

    pub(super) fn chooser(&self, partition: i32) -> Chooser {
        self.survey.as_ref().map_or_else(|| self.chooser.clone(), |survey| self.chooser.after(survey, partition))
    }

    /// Settles which records are copied, and checks that choice.
    async fn choose(&mut self, progress: Progress) -> Result<()> {
        let is_new_choice = matches!(progress, Progress::New | Progress::Begun);
        if is_new_choice && self.job.selection.skip_ids.is_some() {
            self.job.slice.check_window_is_past(self.now_ms())?;
        }
        if !is_new_choice {
            self.job.selection.only_report_overtaken();
        }
        if self.survey.is_none() && (self.job.selection.needs_survey() || self.records_need_a_look().await?) {
            self.survey = Some(self.take_survey().await?);
        }
        if let Some(survey) = &mut self.survey {
            // A partition that is under way has to be finished.
            survey
                .may_refuse_overtaken_in
                .retain(|partition| is_new_choice && self.resumed[partition].written.is_empty());
        }
        self.check_window().await?;

        let Some(survey) = &self.survey else { return Ok(()) };
        let Job { slice, selection, observer, .. } = &self.job;
        let mut allowed = self.job.allowed.clone();
        if !is_new_choice {
            allowed.0.extend([Risk::AmbiguousOffsets, Risk::RepeatedIds]);
        }
        survey.check(&allowed, slice.shard.is_some(), observer)?;
        if is_new_choice && !self.is_finished() {
            let checks = ConsumerChecks { scanner: &self.scanner, slice, extents: &self.extents, selection, survey };
            observer.pass_on_all(checks.run(&allowed).await?);
        }
        Ok(())
    }

    async fn take_survey(&self) -> Result<Survey> {
        let Job { slice, selection, observer, .. } = &self.job;
        let (scanner, extents, chooser) = (&self.scanner, &self.extents[..], self.chooser.clone());
        Surveyor { scanner, extents, isolation: slice.isolation, selection, chooser, observer }.run(Arc::new(())).await
    }

    async fn check_window(&self) -> Result<()> {
        let (slice, window) = (&self.job.slice, self.job.slice.window);
        if !window.is_bounded() || self.has_begun() {
            return Ok(());
        }
        match &self.survey {
            Some(survey) if survey.total.account.records > survey.total.outside_window => return Ok(()),
            Some(_) => {}
            None => {
                for extent in &self.extents {
                    if self.first_due(extent).await?.is_some() {
                        return Ok(());
                    }
                }
            }
        }
        // Another shard may well have records.
        let mut allowed = self.job.allowed.clone();
        allowed.0.extend(slice.shard.map(|_| Risk::Empty));
        self.job.observer.pass_on(window.check_empty(&slice.topic, &allowed)?);
        Ok(())
    }

    fn warn_of_audience(&self) {
        let live: Vec<_> =
            self.reading_groups.iter().flatten().filter(|group| group.is_live).map(|group| &group.name[..]).collect();
        if !live.is_empty() {
            let message =
                format!("live groups will receive the replay into {}: {}", self.job.destination, live.join(", "));
            self.job.observer.warn(Code::LiveGroups, message);
        }
    }
}
