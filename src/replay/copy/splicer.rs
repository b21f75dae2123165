//! The hot path: from a chunk of the source to compressed batches for the destination, in one walk over its records.
//!
//! Small source batches merge into full outgoing ones, and large ones split. Nothing is allocated for a record.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::batch_settings::{BatchSettings, FULL_BATCH_BYTES};
use super::outgoing::Outgoing;
use crate::client::FIRST_WINDOW_BYTES;
use crate::mapping::{Editor, PlainEdit, Rewriter, Skip, Soundness, TargetId, Timestamps};
use crate::offset_set::{RisingLookup, Runs};
use crate::read::{Chunk, with_codecs};
use crate::record::{BatchBuilder, Codecs, KeptRecord, Records, Run};
use crate::replay::counts::Counts;
use crate::replay::plan::Resumed;
use crate::{Code, Compression, Error, Record, Result};

/// Every consumer has to hold a batch unpacked, however well it compresses.
const MAX_UNPACKED_BYTES: usize = 4 << 20;
/// Work on a chunk pauses once it holds this much.
const MAX_OUTPUT_BYTES: usize = 6 << 20;
/// A smaller batch does not end where the source's codec changes. Producers with different codecs often take turns,
/// and following them would cost a round trip for every few records.
const MIN_BYTES_BEFORE_CODEC_CHANGE: usize = 64 << 10;
/// What an outgoing batch takes in memory beside its bytes.
const BATCH_OVERHEAD_BYTES: usize = 256;
/// A batch is filled a little less than the last compression ratio allows, so that it seldom has to be split.
const RATIO_MARGIN: f64 = 0.97;

/// The work on the chunks of one source partition.
pub struct Splicer {
    settings: Arc<BatchSettings>,
    resumed: Resumed,
    is_rerun: bool,
    /// The size of the batches that it has made.
    sealed_bytes: AtomicUsize,
}

pub type Originals = BTreeMap<i64, KeptRecord>;

#[derive(Default)]
pub struct Spliced {
    pub batches: Vec<Outgoing>,
    /// The records that are in none of them.
    pub passed_over: Counts,
    /// How many chosen records the chunk had that were not known to be written.
    pub due: u64,
    /// The source records of rewritten copies, by offset, while a preview wants them.
    pub originals: Originals,
}

/// The unpacked size to which an open batch may grow.
#[derive(Clone, Copy)]
struct BatchLimits {
    plain: usize,
    compressed: usize,
}

impl BatchLimits {
    #[inline]
    fn of(self, compression: Compression) -> usize {
        if compression == Compression::None { self.plain } else { self.compressed }
    }
}

#[derive(Default)]
struct OpenBatch {
    builder: BatchBuilder,
    offsets: Runs,
    /// `None` while it is empty.
    compression: Option<Compression>,
}

/// One for each destination partition.
struct OpenBatches {
    source_partition: i32,
    /// For the partition of the same number. It is the only one unless records are placed by key, and needs no lookup.
    same_number: OpenBatch,
    others: BTreeMap<TargetId, OpenBatch>,
}

impl OpenBatches {
    #[inline]
    fn target_of_same_number(&self) -> TargetId {
        TargetId { destination: 0, partition: self.source_partition }
    }

    #[inline]
    fn of(&mut self, target: TargetId) -> &mut OpenBatch {
        if target == self.target_of_same_number() {
            &mut self.same_number
        } else {
            self.others.entry(target).or_default()
        }
    }
}

/// The state of the splice within one chunk.
struct ChunkSplice<'a> {
    splicer: &'a Splicer,
    /// For compressing. The chunk's own codecs hold the batch that is being read.
    codecs: &'a mut Codecs,
    editor: Editor,
    /// The job's only edit, if every record has its field, and an editor that also adds `x-replay-mended`.
    plain_edit: Option<(PlainEdit<'a>, Editor)>,
    /// `None` if no survey has chosen among the offsets.
    chosen: Option<RisingLookup>,
    open: OpenBatches,
    /// The matches of the batch that is being read become hints for compressing.
    takes_hints: bool,
    /// Nothing but the window and `chosen` decides on a record, and it goes unedited to the partition of the same number.
    takes_runs: bool,
    limits: BatchLimits,
    held_bytes: usize,
    spliced: Spliced,
    failure: Option<Error>,
}

thread_local! {
    /// The builder of this thread's last open batch, whose pages are mapped and warm.
    static SPARE_BUILDER: Cell<BatchBuilder> = Cell::default();
}

impl Splicer {
    pub fn new(settings: Arc<BatchSettings>, resumed: Resumed) -> Self {
        Self { settings, is_rerun: !resumed.written.is_empty(), resumed, sealed_bytes: 0.into() }
    }

    /// Returns the batches, and about how many bytes they hold. It may stop before the end of the chunk.
    pub fn splice(&self, chunk: &mut Chunk, codecs: &mut Codecs) -> Result<(Spliced, usize)> {
        let settings = &self.settings;
        let mut builder = SPARE_BUILDER.take();
        builder.reserve(FULL_BATCH_BYTES);
        let same_number = OpenBatch { builder, ..OpenBatch::default() };
        let mapping = &settings.mapping;
        let now_ms = settings.environment.now_ms();
        let is_plain = settings.soundness == Soundness::Plain && !settings.keeps_originals.load(Ordering::Relaxed);
        let plain_edit = mapping.rewriter.as_deref().filter(|_| is_plain).and_then(Rewriter::plain_edit);
        with_codecs(|compressing| {
            let mut splice = ChunkSplice {
                splicer: self,
                codecs: compressing,
                editor: mapping.editor(chunk.partition, now_ms),
                plain_edit: plain_edit
                    .map(|edit| (edit, mapping.editor(chunk.partition, now_ms).mending(edit.place()))),
                chosen: mapping.chooser.chosen_within(chunk.partition, chunk.unread()),
                open: OpenBatches { source_partition: chunk.partition, same_number, others: BTreeMap::new() },
                takes_hints: false,
                takes_runs: mapping.rewriter.is_none()
                    && mapping.timestamps == Timestamps::Kept
                    && mapping.chooser.own_job.is_none()
                    && !mapping.placement.is_by_key()
                    && !self.is_rerun
                    && !self.resumed.missing_have_vanished,
                limits: self.limits(),
                held_bytes: 0,
                spliced: Spliced::default(),
                failure: None,
            };
            let chosen =
                settings.is_codec_refused.load(Ordering::Relaxed).then_some(Compression::None).or(settings.compression);
            loop {
                let of_source = chunk.peek().and_then(|batch| batch.compression().ok()).unwrap_or(Compression::None);
                let compression = chosen.unwrap_or(of_source);
                splice.takes_hints = matches!(of_source, Compression::Lz4 | Compression::Snappy)
                    && matches!(compression, Compression::Lz4 | Compression::Snappy)
                    && !settings.mapping.placement.is_by_key();
                codecs.note_matches(splice.takes_hints);
                let had_batch = chunk.scan_batch_in_runs(codecs, |record, later, end| {
                    splice.take(record, compression);
                    splice.take_run(later, record.offset + 1..end, compression)
                });
                let open = &mut splice.open.same_number;
                codecs.pass_on_matches(&mut open.builder.hints);
                open.builder.compress_if_due(open.compression.unwrap_or(Compression::None), splice.codecs);
                if !had_batch? || splice.held_bytes > MAX_OUTPUT_BYTES {
                    return splice.finish();
                }
            }
        })
    }

    fn limits(&self) -> BatchLimits {
        let settings = &self.settings;
        // The allowance grows by what is written. By the time that this batch is sent, it will have grown by the
        // batches before it. A batch within that need not be unpacked and cut later.
        let allowance_by_then = FIRST_WINDOW_BYTES + self.sealed_bytes.load(Ordering::Relaxed);
        let allowance = allowance_by_then.max(settings.allowance.load(Ordering::Relaxed));
        let plain = settings.max_bytes.load(Ordering::Relaxed).min(allowance);
        let compressed = (plain as f64 * *settings.compression_ratio.lock() * RATIO_MARGIN) as usize;
        BatchLimits { plain, compressed: compressed.min(MAX_UNPACKED_BYTES) }
    }
}

impl ChunkSplice<'_> {
    #[inline(always)]
    fn take(&mut self, record: &Record<'_>, compression: Compression) {
        if !self.is_due(record) {
            return;
        }
        match &self.splicer.settings.mapping.rewriter {
            None if record.letter.is_none() => self.add(record, record, compression),
            Some(_) if self.plain_edit.is_some() && self.add_plainly_edited(record, compression).is_some() => {}
            rewriter => self.rewrite_and_add(rewriter.as_deref(), record, compression),
        }
    }

    /// Takes those of the `records` that go on from the start of `offsets` and into the open batch. Returns how many.
    #[inline(always)]
    fn take_run(&mut self, records: &mut Records<'_>, offsets: Range<i64>, compression: Compression) -> u64 {
        let open = &mut self.open.same_number;
        if !self.takes_runs || open.compression != Some(compression) {
            return 0;
        }
        let settings = &self.splicer.settings;
        let start = offsets.start;
        let chosen_to = self.chosen.as_mut().map_or(offsets.end, |chosen| chosen.first_missing_from(start));
        let room = settings.max_records.saturating_sub(open.builder.count());
        let offsets = start..offsets.end.min(chosen_to).min(start.saturating_add_unsigned(room as u64));
        if offsets.is_empty() {
            return 0;
        }
        let timestamps = settings.mapping.chooser.window.timestamps();
        let run = Run { offsets, timestamps, max_size: self.limits.of(compression), takes_hints: self.takes_hints };
        let end = self.editor.write_run(records, run, &mut open.builder);
        if end > start {
            open.offsets.push_run(start..end);
        }
        self.spliced.due += (end - start) as u64;
        (end - start) as u64
    }

    /// Makes the edit while it copies the record. `None` if the record has to take the usual way.
    #[inline(never)]
    fn add_plainly_edited(&mut self, record: &Record<'_>, compression: Compression) -> Option<()> {
        let (edit, editor) = self.plain_edit.as_mut()?;
        let replacement = edit.replacement_in(record)?;
        let size = editor.prepare(record) + replacement.text.len() - replacement.span.len();
        if let Some(target) = self.make_room(record, size, compression) {
            let (_, editor) = self.plain_edit.as_ref()?;
            let takes_hints = self.takes_hints && record.letter.is_none();
            editor.write_replacing(record, &replacement, &mut self.open.of(target).builder, takes_hints);
        }
        Some(())
    }

    #[inline(never)]
    fn rewrite_and_add(&mut self, rewriter: Option<&Rewriter>, record: &Record<'_>, compression: Compression) {
        if self.splicer.settings.keeps_originals.load(Ordering::Relaxed) {
            let original = KeptRecord::of(record);
            self.held_bytes += original.bytes();
            self.spliced.originals.insert(record.offset, original);
        }
        let Some(rewriter) = rewriter else { return self.add(record, record, compression) };
        // The survey has settled what becomes of a record on which an edit fails.
        rewriter.rewrite_as(self.splicer.settings.soundness, record, |copy, _| self.add(record, copy, compression));
    }

    #[inline(always)]
    fn add(&mut self, source: &Record<'_>, record: &Record<'_>, compression: Compression) {
        let size = self.editor.prepare(record);
        let Some(target) = self.make_room(record, size, compression) else { return };
        let is_same_number = target == self.open.target_of_same_number();
        let builder = &mut self.open.of(target).builder;
        self.editor.write(record, builder);
        if is_same_number && self.takes_hints && source.letter.is_none() {
            builder.note_source(source, record);
        }
    }

    /// Notes `record` in an open batch that has room for `size` more bytes. `None` if the record is not to be written.
    #[inline(always)]
    fn make_room(&mut self, record: &Record<'_>, size: usize, compression: Compression) -> Option<TargetId> {
        let Splicer { settings, resumed, .. } = self.splicer;
        let Some(target) = settings.mapping.target_for(record) else {
            self.fail_on_stranded(record);
            return None;
        };
        if resumed.missing_have_vanished && resumed.is_past(target.partition, record.offset) {
            self.spliced.passed_over.already_written += 1;
            return None;
        }
        let open = self.open.of(target);
        if let Some(current) = open.compression {
            let limit = self.limits.of(current);
            let is_full =
                open.builder.size() + size > limit || open.builder.count() >= self.splicer.settings.max_records;
            let changes_codec = current != compression && open.builder.size() >= MIN_BYTES_BEFORE_CODEC_CHANGE;
            if is_full || changes_codec {
                self.seal(target);
            }
        }
        let open = self.open.of(target);
        if open.compression.is_none_or(|current| current == Compression::None) {
            open.compression = Some(compression);
        }
        open.offsets.push(record.offset);
        if target != self.open.target_of_same_number() {
            self.held_bytes += size;
        }
        Some(target)
    }

    /// Whether `record` is chosen, and not known to be written. If not, it is counted as passed over.
    #[inline(always)]
    fn is_due(&mut self, record: &Record<'_>) -> bool {
        let Splicer { settings, resumed, is_rerun, .. } = self.splicer;
        let passed_over = &mut self.spliced.passed_over;
        if record.timestamp < 0 && settings.mapping.timestamps != Timestamps::Fresh {
            settings.has_met_untimed_records.store(true, Ordering::Relaxed);
        }
        // This is where a rerun leaves out what the destination already holds. A first run is spared the lookup.
        if *is_rerun && resumed.written.contains(record.offset) {
            passed_over.already_written += 1;
            return false;
        }
        let is_chosen = self.chosen.as_mut().is_none_or(|chosen| chosen.contains(record.offset));
        let skip = settings.mapping.chooser.reason_to_skip_if(is_chosen, record);
        match skip {
            Some(Skip::OutsideWindow) => passed_over.outside_window += 1,
            Some(Skip::NotChosen | Skip::OwnRecord) => passed_over.filtered += 1,
            None => self.spliced.due += 1,
        }
        skip.is_none()
    }

    /// The survey has found a way back for this letter, so its origin has lost the record since.
    #[cold]
    fn fail_on_stranded(&mut self, letter: &Record<'_>) {
        let topic = &self.splicer.settings.mapping.provenance.topic;
        let Record { partition, offset, .. } = *letter;
        let message =
            format!("offset {offset} of {topic} partition {partition} has no body, and its origin has just lost it");
        self.failure.get_or_insert(
            Error::failed(Code::Gaps, message).at_offset(topic, partition, offset).with_hint("run it again"),
        );
    }

    /// Closes the open batch for `target`, if it has a record.
    #[cold]
    fn seal(&mut self, target: TargetId) {
        let settings = &self.splicer.settings;
        let open = self.open.of(target);
        let Some(compression) = open.compression.take() else { return };
        let unpacked = open.builder.size();
        let batch = open.builder.seal(compression, self.codecs, settings.environment.pool());
        let offsets = std::mem::take(&mut open.offsets);
        // A short batch compresses worse than a full one would, and says little about the ratio.
        if compression != Compression::None && unpacked > self.limits.compressed.min(FULL_BATCH_BYTES) / 4 {
            *settings.compression_ratio.lock() = unpacked as f64 / batch.size() as f64;
        }
        self.splicer.sealed_bytes.fetch_add(batch.size(), Ordering::Relaxed);
        self.limits = self.splicer.limits();
        if let Err(error) = self.emit(Outgoing { source: self.open.source_partition, target, batch, offsets }) {
            self.failure.get_or_insert(error);
        }
    }

    /// A batch that has compressed worse than expected is halved until it fits.
    fn emit(&mut self, outgoing: Outgoing) -> Result<()> {
        let settings = &self.splicer.settings;
        if outgoing.batch.count > 1 && outgoing.batch.size() > settings.max_bytes.load(Ordering::Relaxed) {
            let halves = outgoing.split(outgoing.batch.count / 2, self.codecs, settings.environment.pool())?;
            return halves.into_iter().try_for_each(|half| self.emit(half));
        }
        self.held_bytes += footprint(&outgoing);
        self.spliced.batches.push(outgoing);
        Ok(())
    }

    fn finish(mut self) -> Result<(Spliced, usize)> {
        let targets: Vec<_> = self.open.others.keys().copied().chain([self.open.target_of_same_number()]).collect();
        targets.into_iter().for_each(|target| self.seal(target));
        if self.open.same_number.builder.capacity() <= 2 * MAX_UNPACKED_BYTES {
            SPARE_BUILDER.set(self.open.same_number.builder);
        }
        let originals = self.spliced.originals.values().map(KeptRecord::bytes);
        let bytes = self.spliced.batches.iter().map(footprint).chain(originals).sum();
        self.failure.map_or(Ok((self.spliced, bytes)), Err)
    }
}

fn footprint(outgoing: &Outgoing) -> usize {
    outgoing.batch.size() + outgoing.offsets.bytes() + BATCH_OVERHEAD_BYTES
}
