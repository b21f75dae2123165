//! Running a survey: reading every partition, and putting together what its chunks have shown.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::chunk_survey::ChunkSurvey;
use super::evaluator::RuleEvaluator;
use super::overtaken::{KeyBudget, MissedKeys, OvertakenRecords, too_many_keys};
use super::repeats::RepeatCandidates;
use super::{Collector, Findings, PartitionSurvey, Rule, Survey, TopicSurvey};
use crate::Result;
use crate::client::Scanner;
use crate::offset_set::{OffsetSet, length, length_of_all};
use crate::read::for_partitions;
use crate::replay::caller::{Caller, ProgressTracker, Stage};
use crate::replay::rules::{IfOvertaken, LoadedRules};
use crate::replay::slice::{FrozenSlice, PartitionRanges};

/// A partition's keys are held until it is read to its end. So where they are followed, partitions are read side by side
/// only up to this many offsets in all, or two at a time.
const OFFSETS_AT_ONCE: u64 = 1_000_000;
/// Room for this many hashes is reserved at the start, since a list that grows leaves its earlier buffers to the allocator.
const MAX_RESERVED_HASHES: u64 = 4 << 20;

pub struct Surveyor<'a> {
    pub sources: &'a [FrozenSlice],
    pub rules: &'a LoadedRules,
    pub caller: &'a Caller,
}

/// What the partitions of one survey share.
struct Shared<C> {
    evaluator: Arc<RuleEvaluator>,
    collector: Arc<C>,
    tracker: ProgressTracker,
    key_budget: KeyBudget,
    offsets_at_once: Semaphore,
    /// Has the budget for all topics, where lists take memory of their own.
    reading_only: Option<Scanner>,
    /// Of the ids of the records that the rules chose, where repeats are looked for.
    id_hashes: Mutex<Vec<u64>>,
}

/// What the reading of one partition yields.
struct PartitionReading {
    survey: PartitionSurvey,
    overtaken: OvertakenRecords,
    /// The records that the rules chose, before any was left out as overtaken.
    missed: OffsetSet,
}

impl Surveyor<'_> {
    /// As [`Self::run`], but `collector` gets no record whose choice is taken back later.
    pub async fn collect<C: Collector>(&self, collector: Arc<C>) -> Result<Survey> {
        if !self.rules.decide_late() {
            return self.run(collector).await;
        }
        // Whether a record is overtaken or a repeat shows only later, so the chosen ones are collected in a second reading.
        let mut survey = self.run(Arc::new(())).await?;
        let mut narrowed = self.sources.to_vec();
        for (source, topic) in narrowed.iter_mut().zip(&survey.topics) {
            source.chooser = source.chooser.limited_to(topic.chosen());
            source.decoding.rewriter = None;
        }
        let second = Surveyor { sources: &narrowed, rules: &LoadedRules::default(), ..*self }.run(collector).await?;
        let partitions = survey.topics.iter_mut().flat_map(|topic| topic.partitions.values_mut());
        for (partition, (_, _, findings)) in partitions.zip(second.partitions()) {
            partition.findings.update_from(findings);
        }
        survey.total.update_from(&second.total);
        Ok(survey)
    }

    pub async fn run<C: Collector>(&self, collector: Arc<C>) -> Result<Survey> {
        let offsets: u64 = self.sources.iter().map(FrozenSlice::offsets).sum();
        let expected_hashes = if self.rules.look_for_repeats() { offsets.min(MAX_RESERVED_HASHES) } else { 0 };
        let shared = Shared {
            evaluator: Arc::new(RuleEvaluator::new(self.rules)),
            collector,
            tracker: self.caller.tracker(Stage::Survey),
            key_budget: KeyBudget::default(),
            offsets_at_once: Semaphore::new(OFFSETS_AT_ONCE as usize),
            reading_only: self
                .sources
                .first()
                .filter(|_| self.rules.asked.has_lists())
                .map(|first| first.scanner.clone().for_reading_only()),
            id_hashes: Vec::with_capacity(expected_hashes as usize).into(),
        };
        let work = self.partitions().map(|(topic, frozen)| length_of_all(&self.ranges_to_read(topic, frozen)));
        shared.tracker.add_work(work.sum());

        let mut readings = Vec::new();
        let mut unread = Vec::from_iter(self.partitions()).into_iter();
        while shared.collector.is_ordered()
            && let Some((topic, frozen)) = unread.next()
        {
            readings.push(self.read_partition(topic, frozen, &shared).await?);
        }
        let rest = unread.map(|(topic, frozen)| self.read_partition(topic, frozen, &shared));
        readings.extend(for_partitions(rest.collect()).await?);

        let named = |source: &FrozenSlice| TopicSurvey { name: source.slice.topic.clone(), ..TopicSurvey::default() };
        let mut topics: Vec<_> = self.sources.iter().map(named).collect();
        let mut overtaken = OvertakenRecords::new(shared.key_budget.is_spent());
        let mut candidates = RepeatCandidates::new(shared.id_hashes.into_inner());
        for ((topic, frozen), reading) in self.partitions().zip(readings) {
            topics[topic].partitions.insert(frozen.partition, reading.survey);
            overtaken.append(reading.overtaken);
            candidates.add(topic, frozen.partition, reading.missed);
        }
        let repeats = self.find_repeats(&mut topics, candidates).await?;

        let mut total = Findings::default();
        for topic in &mut topics {
            topic.partitions.values().for_each(|partition| topic.total.merge(&partition.findings));
            total.merge(&topic.total);
        }
        self.look_at_neighbours(&mut topics).await?;
        Ok(Survey { topics, total, repeats, overtaken, evaluator: shared.evaluator })
    }

    /// Every partition, with the index of its topic in `sources`.
    pub(super) fn partitions(&self) -> impl Iterator<Item = (usize, &PartitionRanges)> {
        let sources = self.sources.iter().enumerate();
        sources.flat_map(|(topic, source)| source.partitions.iter().map(move |frozen| (topic, frozen)))
    }

    /// A record can be overtaken at any later offset, so with a skip list the log is read past the slice's ranges too.
    fn ranges_to_read(&self, topic: usize, frozen: &PartitionRanges) -> Vec<Range<i64>> {
        let ranges = frozen.retained();
        if !self.rules.look_for_overtaken() || self.rules.skip_ids.is_none() {
            return ranges;
        }
        let log_end = frozen.marks.end(self.sources[topic].slice.isolation);
        let next_starts = ranges.iter().skip(1).map(|next| next.start).chain([log_end]);
        let with_gaps = ranges.iter().zip(next_starts).flat_map(|(range, next)| [range.clone(), range.end..next]);
        with_gaps.filter(|range| !range.is_empty()).collect()
    }

    async fn read_partition<C: Collector>(
        &self,
        topic: usize,
        frozen: &PartitionRanges,
        shared: &Shared<C>,
    ) -> Result<PartitionReading> {
        let source = &self.sources[topic];
        let skips_overtaken = self.rules.asked.overtaken == IfOvertaken::Skip;
        let mut findings = Findings::default();
        let mut missed = OffsetSet::default();
        let mut left_out_letters = OffsetSet::default();
        let followed = if self.rules.look_for_overtaken() { frozen.len().min(OFFSETS_AT_ONCE / 2) } else { 0 };
        let _turn = shared.offsets_at_once.acquire_many(followed as u32).await;
        let scanner = shared.reading_only.iter().fold(source.scanner.clone(), Scanner::within_budget_of);
        let mut keys = MissedKeys::new(&shared.key_budget, followed as usize);
        for range in self.ranges_to_read(topic, frozen) {
            let is_in_slice = frozen.contains(range.start);
            if !is_in_slice && (keys.is_empty() || shared.key_budget.is_spent()) {
                shared.tracker.advance(length(&range));
                continue;
            }
            let work = ChunkSurvey {
                evaluator: shared.evaluator.clone(),
                chooser: source.chooser.clone(),
                rewriter: source.decoding.rewriter.clone(),
                collector: shared.collector.clone(),
                topic_index: topic,
                topic: source.slice.topic.clone(),
                label: source.label.clone(),
                is_in_slice,
            };
            let mut scan = scanner.scan(frozen.partition, range, move |chunk, codecs| work.run(chunk, codecs));
            while let Some(scanned) = scan.next().await? {
                let output = scanned.output;
                if is_in_slice {
                    findings.merge(&Findings { account: scanned.account, ..output.findings });
                }
                missed.insert_runs(&output.chosen);
                left_out_letters.insert_runs(&output.left_out_letters);
                shared.id_hashes.lock().extend(output.id_hashes);
                keys.follow(output.keys)?;
                if skips_overtaken && shared.key_budget.is_spent() {
                    return Err(too_many_keys());
                }
                shared.collector.deliver(output.collected)?;
                if let Some(overflow) = output.overflow {
                    overflow.deliver(&source.slice.topic, &*shared.collector)?;
                }
                shared.tracker.advance(length(&scanned.offsets));
            }
        }

        missed.compact();
        let mut survey =
            PartitionSurvey { findings, chosen: Arc::new(missed.clone()), left_out_letters, has_overtaken: false };
        let mut overtaken = OvertakenRecords::default();
        for record in keys.overtaken()? {
            survey.has_overtaken = true;
            if skips_overtaken {
                survey.leave_out(record.offset, Rule::Overtaken);
            }
            overtaken.add(&source.slice.topic, frozen.partition, record);
        }
        Ok(PartitionReading { survey, overtaken, missed })
    }
}
