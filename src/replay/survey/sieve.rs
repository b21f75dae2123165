//! A survey's work on one chunk, on any thread.

use std::sync::Arc;

use super::collector::{MAX_PART_BYTES, Overflow};
use super::judge::{Judge, Scratch};
use super::overtaken::KeyLog;
use super::{Choice, Chooser, Collector, Findings, IfUndecided, Rule, Sighting, repeats};
use crate::choose::{IdSource, Undecided};
use crate::offset_set::Runs;
use crate::read::Chunk;
use crate::record::Codecs;
use crate::{Code, Error, Record, Result};

const SAMPLED_IDS_PER_CHUNK: usize = 50;
/// Work on a chunk pauses after the batch that brings its output to this size.
const MAX_OUTPUT_BYTES: usize = 4 << 20;

/// One chunk's share of a survey.
#[derive(Default)]
pub struct Part<T> {
    pub findings: Findings,
    pub chosen: Runs,
    /// Of the chosen records' ids, where repeats are looked for.
    pub id_hashes: Vec<u64>,
    pub keys: KeyLog,
    pub collected: T,
    pub overflow: Option<Overflow>,
    /// The chosen records of the current batch that are not in `collected`.
    uncollected: Runs,
    /// Ends the survey.
    refusal: Option<Error>,
}

pub struct Sieve<C> {
    pub judge: Arc<Judge>,
    pub chooser: Chooser,
    pub collector: Arc<C>,
    pub is_in_slice: bool,
}

impl<C: Collector> Sieve<C> {
    pub fn sift(&self, chunk: &mut Chunk, codecs: &mut Codecs) -> Result<(Part<C::Part>, usize)> {
        let mut part = Part::default();
        let mut scratch = Scratch::default();
        loop {
            let batches = chunk.unread_batches();
            let offsets = chunk.unread();
            let had_batch = chunk.scan_batch(codecs, |record| self.weigh(record, &mut part, &mut scratch))?;
            if let Some(refusal) = part.refusal {
                return Err(refusal);
            }
            if !part.uncollected.0.is_empty() {
                let batch = chunk.rewound(offsets, batches);
                part.overflow = Some(Overflow { batch, offsets: std::mem::take(&mut part.uncollected) });
            }
            let overflow_bytes = part.overflow.as_ref().map_or(0, Overflow::bytes);
            let collected_bytes = C::bytes(&part.collected);
            let bytes = part.chosen.bytes()
                + size_of_val(&part.id_hashes[..])
                + part.keys.bytes()
                + collected_bytes
                + overflow_bytes;
            // At half full, so that a batch of ordinary size seldom overflows and has to be read twice.
            let is_full = part.overflow.is_some() || collected_bytes >= MAX_PART_BYTES / 2 || bytes >= MAX_OUTPUT_BYTES;
            if !had_batch || is_full {
                return Ok((part, bytes));
            }
        }
    }

    #[inline]
    fn weigh(&self, record: &Record<'_>, part: &mut Part<C::Part>, scratch: &mut Scratch) {
        if part.refusal.is_some() {
            return;
        }
        let selection = &self.judge.selection;
        let key = record.key().filter(|_| selection.minds_overtaking());
        let choice = if self.is_in_slice { self.chooser.choice(record) } else { Choice::OutsideWindow };
        let rule = match choice {
            Choice::Chosen if selection.has_rules() => self.ask_rules(record, part, scratch),
            Choice::Chosen => None,
            Choice::Filtered => Some(Rule::OwnRecord),
            Choice::OutsideWindow => {
                part.findings.outside_window += 1;
                // The job's own copy of an earlier record does not overtake the ones that it has yet to copy.
                if let Some(key) =
                    key.filter(|_| selection.skips_using(record, &mut scratch.id) && !self.chooser.is_own(record))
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
            None => self.choose(record, part, scratch),
        }
    }

    #[inline]
    fn choose(&self, record: &Record<'_>, part: &mut Part<C::Part>, scratch: &mut Scratch) {
        part.findings.note_chosen(record);
        part.chosen.push(record.offset);
        let selection = &self.judge.selection;
        if selection.minds_repeats()
            && let Some(Ok(id)) = selection.id.as_ref().map(|source| source.extract(record, &mut scratch.id))
        {
            part.id_hashes.push(repeats::hash(id));
        }
        let has_room = part.uncollected.0.is_empty() && C::bytes(&part.collected) < MAX_PART_BYTES;
        if has_room && !self.collector.is_large(record) {
            self.collector.collect(&mut part.collected, record);
        } else {
            part.uncollected.push(record.offset);
        }
    }

    fn ask_rules(&self, record: &Record<'_>, part: &mut Part<C::Part>, scratch: &mut Scratch) -> Option<Rule> {
        let selection = &self.judge.selection;
        let findings = &mut part.findings;
        if findings.sampled_ids.len() < SAMPLED_IDS_PER_CHUNK
            && let Some(Ok(id)) = selection.id.as_ref().map(|source| source.extract(record, &mut scratch.id))
        {
            findings.sample(id);
        }
        if self.judge.offset_is_ambiguous(record, scratch) {
            findings.ambiguous_offsets += 1;
            findings.first_ambiguous_offset.get_or_insert_with(|| {
                let original = IdSource::OriginalOffset.extract(record, &mut scratch.id).unwrap_or_default();
                (Sighting::of(record), String::from_utf8_lossy(original).into())
            });
        }
        self.judge.rule_against(record, scratch).unwrap_or_else(|reason| {
            // Each such record takes long, and the next is likely to be one too.
            if reason.is_too_costly() && selection.undecided == IfUndecided::Refuse {
                part.refusal = Some(too_costly(record, &reason));
            }
            findings.undecided += 1;
            findings.first_undecided.get_or_insert_with(|| (Sighting::of(record), reason.with_evidence(record)));
            (selection.undecided != IfUndecided::Keep).then_some(Rule::Undecided)
        })
    }
}

fn too_costly(record: &Record<'_>, reason: &Undecided) -> Error {
    let message = format!("the rules cannot decide on {}: {reason}", Sighting::of(record));
    Error::refused(Code::Undecided, message).with_hint(
        "give --filter fewer nested loops and smaller lists and strings to build, or say what to do with such \
         records: --undecided skip or keep",
    )
}
