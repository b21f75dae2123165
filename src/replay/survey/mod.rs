//! Reading a slice without writing: which records the rules choose, and what is to be known about them.
//!
//! The rules are applied once, here. The copy and the verification take the offsets that they chose.

mod chooser;
mod collector;
mod findings;
mod judge;
mod list_checks;
mod neighbours;
mod overtaken;
mod refusals;
mod repeats;
mod selection;
mod sieve;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

pub use chooser::{Choice, Chooser};
pub use collector::Collector;
pub use findings::{Findings, Sighting};
pub use overtaken::Overtaken;
pub use selection::{IfOvertaken, IfRepeated, IfUndecided, Rule, Selection};

use super::event::Tracker;
use super::slice::PartitionRanges;
use super::{Observer, Stage};
use crate::client::Scanner;
use crate::offset_set::{OffsetSet, length};
use crate::read::for_partitions;
use crate::{Code, Error, Isolation, Result};
use judge::Judge;
use overtaken::Missed;
use repeats::Repeats;
use sieve::Sieve;

/// How many overtaken records are named. All are counted.
const NAMED_OVERTAKEN: usize = 1000;

pub struct Surveyor<'a> {
    pub scanner: &'a Scanner,
    pub extents: &'a [PartitionRanges],
    pub isolation: Isolation,
    pub selection: &'a Selection,
    /// What is settled before the rules are asked.
    pub chooser: Chooser,
    pub observer: &'a Observer,
}

pub struct Survey {
    pub partitions: BTreeMap<i32, PartitionSurvey>,
    pub total: Findings,
    pub overtaken_count: u64,
    /// The first of them.
    pub overtaken: Vec<Overtaken>,
    /// The partitions that have any, and in which they are a reason to refuse.
    pub may_refuse_overtaken_in: Vec<i32>,
    pub repeats: Repeats,
    /// The skip list matches nothing in the slice, and holds the records around it.
    all_were_missed: bool,
    judge: Arc<Judge>,
}

pub struct PartitionSurvey {
    pub findings: Findings,
    pub chosen: Arc<OffsetSet>,
}

impl PartitionSurvey {
    fn leave_out(&mut self, offset: i64, rule: Rule) {
        Arc::make_mut(&mut self.chosen).remove(offset);
        self.findings.chosen -= 1;
        *self.findings.left_out.entry(rule).or_default() += 1;
    }
}

/// What the reading of one partition yields.
struct Reading {
    survey: PartitionSurvey,
    overtaken_count: u64,
    overtaken: Vec<Overtaken>,
    /// The records that were chosen before any was left out as overtaken, and the hashes of their ids.
    candidates: OffsetSet,
    id_hashes: Vec<u64>,
}

struct Run<'a, C> {
    surveyor: &'a Surveyor<'a>,
    judge: Arc<Judge>,
    collector: Arc<C>,
    tracker: Tracker,
    tracked_bytes: AtomicUsize,
    has_too_many_keys: AtomicBool,
}

impl Surveyor<'_> {
    pub async fn run<C: Collector>(&self, collector: Arc<C>) -> Result<Survey> {
        let total = self.extents.iter().flat_map(|extent| self.stretches(extent)).map(|stretch| length(&stretch)).sum();
        let run = Run {
            surveyor: self,
            judge: Arc::new(Judge::new(self.selection)),
            collector,
            tracker: self.observer.begin(Stage::Survey, total),
            tracked_bytes: AtomicUsize::new(0),
            has_too_many_keys: AtomicBool::new(false),
        };
        let (mut results, mut extents) = (Vec::new(), self.extents.iter());
        while run.collector.is_ordered()
            && let Some(extent) = extents.next()
        {
            results.push(run.partition(extent).await?);
        }
        results.extend(for_partitions(extents.map(|extent| run.partition(extent)).collect()).await?);

        let mut survey = Survey {
            partitions: BTreeMap::new(),
            total: Findings::default(),
            overtaken_count: 0,
            overtaken: Vec::new(),
            may_refuse_overtaken_in: Vec::new(),
            repeats: Repeats::default(),
            all_were_missed: false,
            judge: run.judge,
        };
        let (mut id_hashes, mut candidates) = (Vec::new(), BTreeMap::new());
        for (extent, reading) in self.extents.iter().zip(results) {
            survey.overtaken_count += reading.overtaken_count;
            survey.may_refuse_overtaken_in.extend((reading.overtaken_count > 0).then_some(extent.partition));
            survey.overtaken.extend(reading.overtaken.into_iter().take(NAMED_OVERTAKEN - survey.overtaken.len()));
            survey.partitions.insert(extent.partition, reading.survey);
            candidates.insert(extent.partition, reading.candidates);
            id_hashes.extend(reading.id_hashes);
        }
        self.settle_repeats(&mut survey, id_hashes, candidates).await?;
        for partition in survey.partitions.values() {
            survey.total.merge(&partition.findings);
        }
        if survey.judge.skip.as_ref().is_some_and(|list| list.at_least(1).next().is_none()) {
            survey.all_were_missed = self.list_holds_neighbours(&survey).await?;
        }
        Ok(survey)
    }

    /// A skip list is followed past the ranges, since a key can move on at any later offset.
    fn stretches(&self, extent: &PartitionRanges) -> Vec<Range<i64>> {
        let ranges = extent.retained();
        if !self.selection.minds_overtaking() || self.selection.skip_ids.is_none() {
            return ranges;
        }
        let next_starts = ranges.iter().skip(1).map(|next| next.start).chain([extent.marks.end(self.isolation)]);
        let with_gaps = ranges.iter().zip(next_starts).flat_map(|(range, next)| [range.clone(), range.end..next]);
        with_gaps.filter(|stretch| !stretch.is_empty()).collect()
    }
}

impl<C: Collector> Run<'_, C> {
    async fn partition(&self, extent: &PartitionRanges) -> Result<Reading> {
        let Surveyor { scanner, selection, .. } = self.surveyor;
        let (mut findings, mut chosen) = (Findings::default(), OffsetSet::default());
        let mut id_hashes = Vec::new();
        let mut missed = Missed::new(&self.tracked_bytes);
        for stretch in self.surveyor.stretches(extent) {
            let is_in_slice = extent.contains(stretch.start);
            if !is_in_slice && (missed.is_empty() || self.has_too_many_keys.load(Ordering::Relaxed)) {
                self.tracker.advance(length(&stretch), 0);
                continue;
            }
            let sieve = Sieve {
                judge: self.judge.clone(),
                chooser: self.surveyor.chooser.clone(),
                collector: self.collector.clone(),
                is_in_slice,
            };
            let mut scan = scanner.scan(extent.partition, stretch, move |chunk, codecs| sieve.sift(chunk, codecs));
            while let Some(scanned) = scan.next().await? {
                let part = scanned.output;
                if is_in_slice {
                    findings.merge(&Findings { account: scanned.account, ..part.findings });
                }
                part.chosen.0.iter().for_each(|run| chosen.insert(run));
                id_hashes.extend(part.id_hashes);
                if !self.has_too_many_keys.load(Ordering::Relaxed) && !missed.follow(&part.keys)? {
                    self.give_up_on_keys()?;
                }
                self.collector.deliver(part.collected)?;
                if let Some(overflow) = part.overflow {
                    overflow.deliver(&*self.collector)?;
                }
                self.tracker.advance(length(&scanned.offsets), 0);
            }
        }

        chosen.compact();
        let mut survey = PartitionSurvey { findings, chosen: Arc::new(chosen.clone()) };
        let (mut overtaken_count, mut overtaken) = (0, Vec::new());
        for (offset, key, by) in missed.overtaken() {
            overtaken_count += 1;
            if overtaken.len() < NAMED_OVERTAKEN {
                overtaken.push(Overtaken { partition: extent.partition, offset, key: key.to_vec(), by });
            }
            if selection.overtaken == IfOvertaken::Skip {
                survey.leave_out(offset, Rule::Overtaken);
            }
        }
        Ok(Reading { survey, overtaken_count, overtaken, candidates: chosen, id_hashes })
    }

    fn give_up_on_keys(&self) -> Result<()> {
        let limit = overtaken::MAX_TRACKED_BYTES >> 20;
        let message =
            format!("the keys of the chosen records pass {limit} MiB, so overtaken records cannot all be found");
        if self.surveyor.selection.overtaken != IfOvertaken::Warn {
            return Err(Error::refused(Code::Overtaken, message).with_hint(
                "replay a part at a time, with --partition or a shorter slice; or, if the order within a key does not \
                 matter, go on without the check: --overtaken ignore",
            ));
        }
        if !self.has_too_many_keys.swap(true, Ordering::Relaxed) {
            self.surveyor.observer.warn(Code::CheckSkipped, message);
        }
        Ok(())
    }
}
