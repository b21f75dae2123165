//! A survey's work on one chunk, on any thread.

use std::sync::Arc;

use super::collector::{Collector, MAX_PART_BYTES, Overflow};
use super::evaluator::{RecordId, RuleEvaluator};
use super::findings::{Findings, RecordPosition, Rule};
use super::overtaken::KeyLog;
use crate::choose::{Forms, IdSource, Undecided};
use crate::error::text;
use crate::mapping::{Chooser, PlainEdit, Rewriter, Skip};
use crate::offset_set::{Runs, length};
use crate::read::Chunk;
use crate::record::Codecs;
use crate::replay::rules::IfUndecided;
use crate::{Code, Error, Record, Remedy, Result};

/// With this many from each chunk, the sample of ids comes from all over the slice.
const MAX_SAMPLED_IDS: usize = 50;
/// Room for a chunk's hashes is reserved up to this many, which spares moving them as their list grows.
const MAX_RESERVED_HASHES: u64 = 8 << 10;
/// Work on a chunk pauses after the batch that brings its output to this size.
const MAX_OUTPUT_BYTES: usize = 4 << 20;

/// One chunk's share of a survey.
#[derive(Default)]
pub struct ChunkFindings<T> {
    pub findings: Findings,
    pub chosen: Runs,
    pub left_out_letters: Runs,
    /// Of the chosen records' ids, where repeats are looked for.
    pub id_hashes: Vec<u64>,
    pub keys: KeyLog,
    pub collected: T,
    pub overflow: Option<Overflow>,
    /// The chosen records of the current batch that did not fit into `collected`.
    uncollected: Runs,
    /// Ends the survey.
    refusal: Option<Error>,
}

/// Buffers that one record after another uses.
#[derive(Default)]
struct IdBuffers {
    id: Vec<u8>,
    other_reading: Vec<u8>,
    forms: Forms,
}

pub struct ChunkSurvey<C> {
    pub evaluator: Arc<RuleEvaluator>,
    pub chooser: Chooser,
    pub rewriter: Option<Arc<Rewriter>>,
    pub collector: Arc<C>,
    pub topic_index: usize,
    pub topic: String,
    pub label: String,
    /// Chunks past the slice are read only for processed records that overtake missed ones.
    pub is_in_slice: bool,
}

impl<C: Collector> ChunkSurvey<C> {
    /// Returns the findings, and about how many bytes they hold.
    pub fn run(&self, chunk: &mut Chunk, codecs: &mut Codecs) -> Result<(ChunkFindings<C::Part>, usize)> {
        let mut output = ChunkFindings::default();
        let expected = length(&chunk.unread()).min(MAX_RESERVED_HASHES) as usize;
        if self.is_in_slice && self.evaluator.looks_for_repeats {
            output.id_hashes.reserve(expected);
        }
        if self.is_in_slice && self.evaluator.looks_for_overtaken {
            output.keys.reserve(expected);
        }
        let mut buffers = IdBuffers::default();
        let plain_edit = self.rewriter.as_deref().and_then(Rewriter::plain_edit);
        let plain_edit = plain_edit.as_ref();
        loop {
            let batches = chunk.unread_batches();
            let offsets = chunk.unread();
            let had_batch = if self.evaluator.plain_id.is_some() {
                chunk.scan_batch_in_groups(codecs, |group| {
                    self.take_group(group, plain_edit, &mut output, &mut buffers)
                })?
            } else {
                chunk.scan_batch(codecs, |record| self.take(record, None, plain_edit, &mut output, &mut buffers))?
            };
            if let Some(refusal) = output.refusal {
                return Err(refusal);
            }
            if !output.uncollected.0.is_empty() {
                let batch = chunk.rewound(offsets, batches);
                output.overflow = Some(Overflow { batch, offsets: std::mem::take(&mut output.uncollected) });
            }
            let collected_bytes = C::bytes(&output.collected);
            let bytes = output.chosen.bytes()
                + size_of_val(&output.id_hashes[..])
                + output.keys.bytes()
                + collected_bytes
                + output.overflow.as_ref().map_or(0, Overflow::bytes);
            // Pausing at half full leaves room for a whole batch, which then seldom overflows and is read twice.
            let is_full =
                output.overflow.is_some() || collected_bytes >= MAX_PART_BYTES / 2 || bytes >= MAX_OUTPUT_BYTES;
            if !had_batch || is_full {
                return Ok((output, bytes));
            }
        }
    }

    #[inline(never)]
    fn take_group(
        &self,
        records: &[Record<'_>],
        plain_edit: Option<&PlainEdit<'_>>,
        output: &mut ChunkFindings<C::Part>,
        buffers: &mut IdBuffers,
    ) {
        let only_asks_lists = self.is_in_slice
            && self.rewriter.is_none()
            && self.chooser.chosen.is_none()
            && self.chooser.own_job.is_none()
            && self.evaluator.has_only_lists()
            && output.findings.sampled_ids.len() == MAX_SAMPLED_IDS;
        let timestamps = self.chooser.window.timestamps();
        for (record, &plain_id) in records.iter().zip(&self.evaluator.plain_ids(records)) {
            // The usual case, without the steps that would do nothing in it.
            if let Some(id) = plain_id
                && only_asks_lists
                && record.letter.is_none()
                && timestamps.contains(&record.timestamp)
            {
                let rule = self.evaluator.list_against(id, self.topic_index, &mut buffers.forms);
                self.conclude(record, plain_id, rule, record.key().is_some(), output);
            } else {
                self.take(record, plain_id, plain_edit, output, buffers);
            }
        }
    }

    #[inline(always)]
    fn take(
        &self,
        record: &Record<'_>,
        plain_id: Option<RecordId<'_>>,
        plain_edit: Option<&PlainEdit<'_>>,
        output: &mut ChunkFindings<C::Part>,
        buffers: &mut IdBuffers,
    ) {
        let chosen_before = output.findings.chosen;
        self.examine(record, plain_id, plain_edit, output, buffers);
        if record.letter.is_some() && self.is_in_slice && output.findings.chosen == chosen_before {
            output.left_out_letters.push(record.offset);
        }
    }

    #[inline(always)]
    fn examine(
        &self,
        record: &Record<'_>,
        plain_id: Option<RecordId<'_>>,
        plain_edit: Option<&PlainEdit<'_>>,
        output: &mut ChunkFindings<C::Part>,
        buffers: &mut IdBuffers,
    ) {
        if output.refusal.is_some() {
            return;
        }
        let rules = &self.evaluator.rules;
        let skip = if self.is_in_slice { self.chooser.reason_to_skip(record) } else { Some(Skip::OutsideWindow) };
        match skip {
            None => {}
            Some(Skip::NotChosen) => return output.findings.note_left_out(Rule::SavedPlan),
            Some(Skip::OwnRecord) => return output.findings.note_left_out(Rule::OwnRecord),
            Some(Skip::OutsideWindow) => {
                output.findings.outside_window += 1;
                // The job's own copy of an earlier record does not overtake the ones that it has yet to copy.
                if let Some(key) = self.followed_key(record)
                    && let Some(list) = &rules.skip_ids
                    && let Some(id) = plain_id.map(|id| id.bytes).or_else(|| rules.id_of(record, &mut buffers.id))
                    && list.index_of(id).is_some()
                    && !self.chooser.is_own(record)
                {
                    output.keys.push_processed(key, record.offset);
                }
                return;
            }
        }

        let mut undecided = None;
        let id = plain_id.or_else(|| self.evaluator.id_for_lists(record, &mut buffers.id, &mut undecided));
        if let Some(RecordId { bytes: id, .. }) = id {
            if output.findings.sampled_ids.len() < MAX_SAMPLED_IDS {
                output.findings.sample(id);
            }
            self.note_if_ambiguous(record, id, &mut output.findings, &mut buffers.other_reading);
        }
        let mut rule = self.evaluator.rule_against(record, id, self.topic_index, &mut buffers.forms, &mut undecided);
        let mut has_key = record.key().is_some();
        if let Some(rewriter) = &self.rewriter
            && rule.is_none()
            && (undecided.is_none() || rules.asked.undecided == IfUndecided::Keep)
            && !plain_edit.is_some_and(|edit| edit.fits(record))
        {
            output.findings.has_intricate_edits = true;
            let failure;
            (has_key, failure) = rewriter.check(record);
            undecided = undecided.or(failure);
        }
        if let (None, Some(reason)) = (rule, &undecided) {
            rule = self.note_undecided(record, reason, output);
        }
        self.conclude(record, id, rule, has_key, output);
    }

    #[inline(always)]
    fn followed_key<'a>(&self, record: &Record<'a>) -> Option<&'a [u8]> {
        record.key().filter(|_| self.evaluator.looks_for_overtaken)
    }

    /// Chooses the record, unless there is a `rule` against it.
    #[inline(always)]
    fn conclude(
        &self,
        record: &Record<'_>,
        id: Option<RecordId<'_>>,
        rule: Option<Rule>,
        has_key: bool,
        output: &mut ChunkFindings<C::Part>,
    ) {
        match (self.followed_key(record), rule) {
            (Some(key), None) => output.keys.push_missed(key, record.offset),
            (Some(key), Some(Rule::SkipIds | Rule::OnlyIds)) => output.keys.push_processed(key, record.offset),
            _ => {}
        }
        match rule {
            Some(rule) => output.findings.note_left_out(rule),
            None => self.choose(record, id, has_key, output),
        }
    }

    /// Gives the rule that leaves the record out, unless such records are kept.
    #[cold]
    fn note_undecided(
        &self,
        record: &Record<'_>,
        reason: &Undecided,
        output: &mut ChunkFindings<C::Part>,
    ) -> Option<Rule> {
        let policy = self.evaluator.rules.asked.undecided;
        // Each such record takes long, and the next is likely to be one too.
        if reason.is_too_costly() && policy == IfUndecided::Refuse {
            output.refusal = Some(self.too_costly(record, reason));
        }
        output.findings.undecided += 1;
        output.findings.first_undecided.get_or_insert_with(|| {
            (
                format!("{}{}: {}", self.label, RecordPosition::of(record), reason.with_evidence(record)),
                reason.way_out(),
            )
        });
        (policy != IfUndecided::Keep).then_some(Rule::Undecided)
    }

    #[inline(always)]
    fn choose(
        &self,
        record: &Record<'_>,
        id: Option<RecordId<'_>>,
        has_key: bool,
        output: &mut ChunkFindings<C::Part>,
    ) {
        output.findings.note_chosen(record, has_key);
        output.chosen.push(record.offset);
        if self.evaluator.looks_for_repeats
            && let Some(id) = id
        {
            output.id_hashes.push(id.hash);
        }
        let has_room = output.uncollected.0.is_empty() && C::bytes(&output.collected) < MAX_PART_BYTES;
        if has_room && !self.collector.is_large(record) {
            self.collector.collect(&mut output.collected, &self.topic, record);
        } else {
            output.uncollected.push(record.offset);
        }
    }

    /// A replayed record has two offsets, its own and its original's, and a list of offsets may hold either.
    #[inline]
    fn note_if_ambiguous(&self, record: &Record<'_>, own_offset: &[u8], findings: &mut Findings, buffer: &mut Vec<u8>) {
        let rules = &self.evaluator.rules;
        if !matches!(rules.asked.id[..], [IdSource::Offset]) {
            return;
        }
        buffer.clear();
        let Ok(()) = IdSource::OriginalOffset.push(record, &rules.decoding.decoder, buffer) else { return };
        let original = &buffer[..];
        if self.evaluator.passes_lists(original) != self.evaluator.passes_lists(own_offset) {
            findings.ambiguous_offsets += 1;
            let both = || (RecordPosition::of(record), String::from_utf8_lossy(original).into());
            findings.first_ambiguous_offset.get_or_insert_with(both);
        }
    }

    fn too_costly(&self, record: &Record<'_>, reason: &Undecided) -> Error {
        let message = format!("the rules cannot decide on {}{}: {reason}", self.label, RecordPosition::of(record));
        let hint = text![
            text!["give ", Remedy::Filter, " fewer nested loops and smaller lists and strings to build"],
            text![", or say what to do with such records: ", Remedy::Undecided.set_to("skip or keep")],
        ];
        Error::refused(Code::Undecided, message).at_offset(&self.topic, record.partition, record.offset).with_hint(hint)
    }
}
