//! Reading a slice without writing: which records the rules choose, and what is to be known about them.
//!
//! The rules are applied once, here. The copy and the verification take the offsets that they chose.

mod findings;
mod overtaken;
mod refusals;
mod selection;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

pub use findings::{Findings, Sighting};
pub use overtaken::Overtaken;
pub use selection::{IfOvertaken, IfUndecided, Rule, Selection};

use super::event::Tracker;
use super::offset_set::{OffsetSet, Runs, length};
use super::provenance::{Claim, Provenance};
use super::slice::{Extent, Window};
use super::{Observer, Stage};
use crate::client::{Chunk, Scanner, for_partitions};
use crate::record::Codecs;
use crate::{Error, Isolation, Record, Result};
use overtaken::{KeyLog, Missed};
use selection::Judge;

/// How many overtaken records are named. All are counted.
const NAMED_OVERTAKEN: usize = 1000;
const SAMPLED_IDS_PER_CHUNK: usize = 50;
/// Work on a chunk pauses once it has this much output.
const MOST_OUTPUT_BYTES: usize = 4 << 20;

/// Which records of one partition are taken, once that is settled.
#[derive(Clone, Default)]
pub struct Chooser {
    pub window: Window,
    /// Set for a replay into its own source, which must not feed on what it wrote.
    pub own: Option<Provenance>,
    /// What a survey's rules chose.
    pub chosen: Option<Arc<OffsetSet>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Chosen,
    OutsideWindow,
    Filtered,
}

impl Chooser {
    #[inline]
    pub fn choice(&self, record: &Record<'_>) -> Choice {
        if !self.window.admits(record) {
            Choice::OutsideWindow
        } else if self.chosen.as_ref().is_some_and(|chosen| !chosen.contains(record.offset)) || self.is_own(record) {
            Choice::Filtered
        } else {
            Choice::Chosen
        }
    }

    #[inline]
    fn is_own(&self, record: &Record<'_>) -> bool {
        self.own.as_ref().is_some_and(|own| !matches!(own.claim(record), Claim::Foreign))
    }
}

/// Something more that a caller wants of each chosen record.
pub trait Collector: Send + Sync + 'static {
    /// What is gathered from one chunk, on any thread.
    type Part: Default + Send + 'static;

    fn collect(&self, part: &mut Self::Part, record: &Record<'_>);

    fn bytes(part: &Self::Part) -> usize;

    /// Takes the parts of each partition in order.
    fn deliver(&self, part: Self::Part) -> Result<()>;

    /// Whether partitions must be read one after another, for now.
    fn is_ordered(&self) -> bool;
}

impl Collector for () {
    type Part = ();

    fn collect(&self, (): &mut (), _: &Record<'_>) {}

    fn bytes((): &()) -> usize {
        0
    }

    fn deliver(&self, (): ()) -> Result<()> {
        Ok(())
    }

    fn is_ordered(&self) -> bool {
        false
    }
}

pub struct Surveyor<'a> {
    pub scanner: &'a Scanner,
    pub extents: &'a [Extent],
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
    judge: Arc<Judge>,
}

pub struct PartitionSurvey {
    pub findings: Findings,
    pub chooser: Chooser,
    overtaken_count: u64,
    overtaken: Vec<Overtaken>,
}

/// One chunk's share of a survey.
#[derive(Default)]
struct Part<T> {
    findings: Findings,
    chosen: Runs,
    keys: KeyLog,
    collected: T,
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
            judge: run.judge,
        };
        for (extent, mut result) in self.extents.iter().zip(results) {
            survey.total.merge(&result.findings);
            survey.overtaken_count += result.overtaken_count;
            survey.overtaken.extend(
                std::mem::take(&mut result.overtaken).into_iter().take(NAMED_OVERTAKEN - survey.overtaken.len()),
            );
            survey.partitions.insert(extent.partition, result);
        }
        Ok(survey)
    }

    /// A skip list is followed past the ranges, since a key can move on at any later offset.
    fn stretches(&self, extent: &Extent) -> Vec<Range<i64>> {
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
    async fn partition(&self, extent: &Extent) -> Result<PartitionSurvey> {
        let Surveyor { scanner, selection, .. } = self.surveyor;
        let (mut findings, mut chosen) = (Findings::default(), OffsetSet::default());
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
                if !self.has_too_many_keys.load(Ordering::Relaxed) && !missed.follow(&part.keys)? {
                    self.give_up_on_keys()?;
                }
                self.collector.deliver(part.collected)?;
                self.tracker.advance(length(&scanned.offsets), 0);
            }
        }

        let (mut overtaken_count, mut overtaken) = (0, Vec::new());
        for (offset, key, by) in missed.overtaken() {
            overtaken_count += 1;
            if overtaken.len() < NAMED_OVERTAKEN {
                overtaken.push(Overtaken { partition: extent.partition, offset, key: key.to_vec(), by });
            }
            if selection.overtaken == IfOvertaken::Skip {
                chosen.remove(offset);
                findings.chosen -= 1;
                *findings.left_out.entry(Rule::Overtaken).or_default() += 1;
            }
        }
        chosen.compact();
        let chooser =
            Chooser { chosen: selection.has_rules().then(|| Arc::new(chosen)), ..self.surveyor.chooser.clone() };
        Ok(PartitionSurvey { findings, chooser, overtaken_count, overtaken })
    }

    fn give_up_on_keys(&self) -> Result<()> {
        let limit = overtaken::MOST_TRACKED_BYTES >> 20;
        let message =
            format!("the keys of the chosen records pass {limit} MiB, so overtaken records cannot all be found");
        if self.surveyor.selection.overtaken != IfOvertaken::Warn {
            return Err(
                Error::refused("overtaken", message).with_hint("take fewer partitions or a shorter range in each run")
            );
        }
        if !self.has_too_many_keys.swap(true, Ordering::Relaxed) {
            self.surveyor.observer.warn("check-skipped", message);
        }
        Ok(())
    }
}

/// The work on each chunk.
struct Sieve<C> {
    judge: Arc<Judge>,
    chooser: Chooser,
    collector: Arc<C>,
    is_in_slice: bool,
}

impl<C: Collector> Sieve<C> {
    fn sift(&self, chunk: &mut Chunk, codecs: &mut Codecs) -> Result<(Part<C::Part>, usize)> {
        let (mut part, mut scratch) = (Part::default(), Vec::new());
        let bytes = |part: &Part<C::Part>| part.chosen.bytes() + part.keys.bytes() + C::bytes(&part.collected);
        while chunk.scan_batch(codecs, |record| self.weigh(record, &mut part, &mut scratch))?
            && bytes(&part) < MOST_OUTPUT_BYTES
        {}
        let bytes = bytes(&part);
        Ok((part, bytes))
    }

    #[inline]
    fn weigh(&self, record: &Record<'_>, part: &mut Part<C::Part>, scratch: &mut Vec<u8>) {
        let selection = &self.judge.selection;
        let key = record.key().filter(|_| selection.minds_overtaking());
        let choice = if self.is_in_slice { self.chooser.choice(record) } else { Choice::OutsideWindow };
        let rule = match choice {
            Choice::Chosen if selection.has_rules() => self.ask_rules(record, &mut part.findings, scratch),
            Choice::Chosen => None,
            Choice::Filtered => Some(Rule::OwnRecord),
            Choice::OutsideWindow => {
                part.findings.outside_window += 1;
                // The job's own copy of an earlier record does not overtake the ones that it has yet to copy.
                if let Some(key) =
                    key.filter(|_| self.judge.skip_list_has(record, scratch) && !self.chooser.is_own(record))
                {
                    part.keys.push(key, record.offset, true);
                }
                return;
            }
        };
        if let (Some(key), None | Some(Rule::SkipIds | Rule::OnlyIds)) = (key, rule) {
            part.keys.push(key, record.offset, rule.is_some());
        }
        match rule {
            Some(rule) => *part.findings.left_out.entry(rule).or_default() += 1,
            None => {
                part.findings.note_chosen(record);
                self.collector.collect(&mut part.collected, record);
                if selection.has_rules() {
                    part.chosen.push(record.offset);
                }
            }
        }
    }

    fn ask_rules(&self, record: &Record<'_>, findings: &mut Findings, scratch: &mut Vec<u8>) -> Option<Rule> {
        let selection = &self.judge.selection;
        if findings.sampled_ids.len() < SAMPLED_IDS_PER_CHUNK
            && let Some(Ok(id)) = selection.id.as_ref().map(|source| source.extract(record, scratch))
        {
            findings.sample(id);
        }
        self.judge.rule_against(record, scratch).unwrap_or_else(|reason| {
            findings.undecided += 1;
            findings.first_undecided.get_or_insert_with(|| (Sighting::of(record), reason.with_evidence(record)));
            (selection.undecided != IfUndecided::Keep).then_some(Rule::Undecided)
        })
    }
}
