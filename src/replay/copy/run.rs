//! One pass over all partitions of a plan, and what they share: the pace, the progress and the first failure.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Preview;
use super::batch_settings::{BatchSettings, FULL_BATCH_BYTES};
use super::lag::LagGate;
use super::pace::Pace;
use super::partition::PartitionCopy;
use super::writer::{Pipelining, Writer};
use crate::client::Scanner;
use crate::mapping::Soundness;
use crate::read::for_partitions;
use crate::replay::builder::unless_stopped;
use crate::replay::caller::{Caller, ProgressTracker, Stage};
use crate::replay::plan::{Plan, SourcePlan, TopicPlan};
use crate::replay::report::PartitionReport;
use crate::replay::slice::{FrozenSlice, PartitionRanges};
use crate::replay::topics::for_topics;
use crate::{Compression, Error, ErrorKind, Result, Topic};

pub struct Run<'a> {
    pub topics: Vec<TopicRun<'a>>,
    pub caller: &'a Caller,
    /// Cancelled by the caller, and by the first failure in any partition.
    pub stop: &'a CancellationToken,
    pub records_pace: Pace,
    pub bytes_pace: Pace,
    pub lag_gate: Option<LagGate>,
    pub tracker: ProgressTracker,
    pub preview: Option<&'a dyn Preview>,
    failure: Mutex<Option<Error>>,
}

/// What the partitions of one source topic share.
pub struct TopicRun<'a> {
    pub plan: &'a SourcePlan,
    pub scanner: Scanner,
    pub settings: Arc<BatchSettings>,
    /// By the number that the mapping gives each.
    pub destinations: BTreeMap<u32, DestinationRun<'a>>,
}

pub struct DestinationRun<'a> {
    pub plan: &'a TopicPlan,
    /// `None` in a rehearsal, which makes every batch and sends none.
    pub writer: Option<Writer<'a>>,
    /// What a rehearsal would have written, by partition.
    pub rehearsed_bytes: Mutex<BTreeMap<i32, u64>>,
}

impl<'a> Run<'a> {
    /// It is a rehearsal until [`Self::write_to`] is called.
    pub fn new(plan: &'a Plan, stop: &'a CancellationToken, stage: Stage, preview: Option<&'a dyn Preview>) -> Self {
        let job = &plan.frozen_job;
        let records_pace = Pace::new(job.messages_per_second);
        let bytes_pace = Pace::new(job.bytes_per_second);
        let mut scanner = plan.sources[0].source.scanner.clone();
        let soundness = plan.survey.as_ref().map_or(Soundness::Unknown, |survey| survey.total().soundness());
        let changes_little = !plan.replay.rules.decoding.changes_records() || soundness == Soundness::Plain;
        if changes_little
            && job.redrive.is_none()
            && job.compression.is_none_or(|compression| compression == Compression::None)
        {
            scanner = scanner.for_light_work();
        }
        if plan.is_distant() {
            scanner = scanner.for_distance(plan.sources().flat_map(FrozenSlice::partitions_with_offsets).count());
        }
        let is_shown = preview.is_some_and(Preview::wants_more);
        let topics = plan.sources.iter().map(|topic| {
            let source = &topic.source;
            let destinations = topic.destinations.iter().map(|(&number, &index)| {
                (number, DestinationRun { plan: &plan.topics[index], writer: None, rehearsed_bytes: Mutex::default() })
            });
            let destinations: BTreeMap<_, _> = destinations.collect();
            let limits = destinations.values().filter_map(|run| run.plan.route.destination.max_batch_bytes());
            let mut settings = BatchSettings::new(
                source.topic().client().environment().clone(),
                topic.mapping.clone(),
                job.compression,
                records_pace.max_per_batch().min(LagGate::max_per_batch(plan)),
                limits.fold(FULL_BATCH_BYTES, usize::min).min(bytes_pace.max_per_batch()),
            );
            settings.soundness = soundness;
            settings.keeps_originals.store(is_shown, Ordering::Relaxed);
            let lens = if is_shown { source.decoding.for_showing().lens() } else { source.decoding.lens() };
            let scanner = scanner.for_topic(source.topic(), source.slice.isolation).through(lens);
            let scanner = scanner.adding_to_each_record(topic.mapping.editor(0, 0).added_bytes());
            TopicRun { plan: topic, scanner, settings: Arc::new(settings), destinations }
        });
        let tracker = plan.caller.tracker(stage);
        tracker.add_work(plan.sources().map(FrozenSlice::offsets).sum());
        Self {
            topics: topics.collect(),
            caller: &plan.caller,
            stop,
            records_pace,
            bytes_pace,
            lag_gate: None,
            tracker,
            preview,
            failure: Mutex::default(),
        }
    }

    /// `destinations` has one for each of the plan's topics.
    pub fn write_to(&mut self, plan: &Plan, destinations: Vec<Topic>) -> Result<()> {
        self.lag_gate = LagGate::new(plan, &destinations)?;
        let pipelining = Pipelining::for_job(plan);
        // The topics of a job mostly have the same brokers, so the answers for one serve all.
        if let Some(pipelining) = pipelining.as_ref().filter(|_| plan.is_distant()) {
            pipelining.prepare(&plan.sources[0].source, &destinations[0]);
        }
        for topic in &mut self.topics {
            for (run, &index) in topic.destinations.values_mut().zip(topic.plan.destinations.values()) {
                run.writer = Some(Writer::new(
                    run.plan,
                    destinations[index].clone(),
                    topic.settings.clone(),
                    pipelining.clone(),
                    self.stop,
                ));
            }
        }
        Ok(())
    }

    pub fn destinations(&self) -> impl Iterator<Item = &DestinationRun<'a>> {
        self.topics.iter().flat_map(|topic| topic.destinations.values())
    }

    pub async fn copy_all(&self) -> Vec<PartitionReport> {
        let mut copies = Vec::new();
        for topic in &self.topics {
            copies.extend(topic.plan.source.partitions.iter().map(|frozen| PartitionCopy::new(self, topic, frozen)));
        }
        let mut rest = copies.iter_mut();
        while self.preview.is_some_and(Preview::wants_more)
            && let Some(copy) = rest.next()
        {
            copy.copy_within(0..i64::MAX).await;
        }
        // Nearly all records of a time window lie before the search for late ones, so every partition does those first.
        let rest = rest.into_slice();
        side_by_side(rest, |frozen| 0..frozen.search_from).await;
        if !self.has_failed() {
            side_by_side(rest, |frozen| frozen.search_from..i64::MAX).await;
        }
        copies.into_iter().map(PartitionCopy::into_report).collect()
    }

    /// Checks that no topic was replaced during the run, and that no other run has doubled a record.
    pub async fn finish(&self) {
        if self.has_failed() {
            return;
        }
        let checks = self.topics.iter().map(|topic| async move {
            let writers = topic.destinations.values().filter_map(|run| run.writer.as_ref());
            let destination = for_topics(writers.map(Writer::finish).collect());
            let (destination, source) = tokio::join!(destination, topic.scanner.topic().check_identity());
            destination.and(source)
        });
        if let Err(error) = unless_stopped(self.stop, for_topics(checks.collect())).await {
            self.fail(error);
        }
    }

    /// Stops the run. It keeps the gravest error: damage before a failure, and a failure before the stops that it caused.
    pub fn fail(&self, error: Error) {
        let gravity = |error: &Error| match error.kind() {
            ErrorKind::Interrupted => 0,
            ErrorKind::Difference => 2,
            _ => 1,
        };
        let mut failure = self.failure.lock();
        if failure.as_ref().is_none_or(|known| gravity(&error) > gravity(known)) {
            *failure = Some(error);
        }
        self.stop.cancel();
    }

    pub fn has_failed(&self) -> bool {
        self.failure.lock().is_some()
    }

    pub fn take_failure(&self) -> Option<Error> {
        self.failure.lock().take()
    }

    pub fn has_sent(&self) -> bool {
        self.destinations().filter_map(|run| run.writer.as_ref()).any(Writer::has_sent)
    }
}

/// Copies a part of each partition, many at a time.
async fn side_by_side(copies: &mut [PartitionCopy<'_>], part_of: impl Fn(&PartitionRanges) -> Range<i64>) {
    let work = copies.iter_mut().map(|copy| {
        let offsets = part_of(copy.frozen);
        async move {
            // Boxed, so that a partition takes its kilobytes of state only while it is at work.
            Box::pin(copy.copy_within(offsets)).await;
            Ok(())
        }
    });
    for_partitions(work.collect()).await.expect("a partition's failure is kept in the run, not returned");
}
