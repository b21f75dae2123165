//! One destination partition during a copy: what it is known to hold of each stream, and reading what is new in it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use parking_lot::Mutex;

use super::outgoing::Outgoing;
use crate::offset_set::{OffsetSet, Runs};
use crate::record::Producer;
use crate::replay::ledger::{Author, BatchReader, StoredBatch, TargetState, opens_as_kreplay_does};
use crate::replay::plan::Resumed;
use crate::{Code, Error, Result, Topic};

/// What every target of a run shares.
pub struct TargetReader<'a> {
    pub topic: Topic,
    pub batches: BatchReader,
    pub source_name: &'a str,
    /// By source partition. Streams from any other are some other shard's.
    pub resumed: &'a BTreeMap<i32, Resumed>,
    pub allows_reorder: bool,
    /// Where records are placed by key, the source partitions that have a marked batch in any destination partition.
    pub marked_sources: Mutex<BTreeSet<i32>>,
}

pub struct Target {
    pub partition: i32,
    pub state: TargetState,
    /// The state is from the plan, and a dead run's last request or another copy may have written since.
    pub is_stale: bool,
    /// One of the job's batches here bears the broker's time.
    pub has_append_time: bool,
    /// The ids without the job's mark under which this run has sent batches.
    pub own_unmarked_ids: BTreeSet<i64>,
    /// By source partition.
    additions: BTreeMap<i32, Additions>,
}

/// What a stream has gained during this run.
#[derive(Default)]
struct Additions {
    /// From the first to the last source offset that was acknowledged to us. A span, so that it does not grow.
    acknowledged: Range<i64>,
    /// Source offsets that were found by reading.
    found: OffsetSet,
}

impl Target {
    pub fn new(partition: i32, state: TargetState, may_have_rivals: bool) -> Self {
        Self {
            partition,
            state,
            is_stale: may_have_rivals,
            has_append_time: false,
            own_unmarked_ids: BTreeSet::new(),
            additions: BTreeMap::new(),
        }
    }

    /// The records of a stream that reading has shown to be there, if any of `outgoing`'s is among them.
    pub fn found_of(&self, outgoing: &Outgoing) -> Option<&OffsetSet> {
        let found = &self.additions.get(&outgoing.source)?.found;
        (!found.is_empty() && outgoing.offsets.0.iter().any(|run| found.count_in(run) > 0)).then_some(found)
    }

    pub fn has_additions(&self) -> bool {
        !self.additions.is_empty()
    }

    pub fn is_past(&self, outgoing: &Outgoing) -> bool {
        self.state.streams.get(&outgoing.source).is_some_and(|end| end.highest > outgoing.first())
    }

    /// Takes note of our own batch, stored at `base_offset`, once all before it has been read.
    pub fn acknowledge(
        &mut self,
        reader: &TargetReader<'_>,
        outgoing: &Outgoing,
        producer: Producer,
        base_offset: i64,
    ) -> Result<()> {
        self.admit(reader, outgoing.source, &outgoing.offsets, Some(producer))?;
        let span = &mut self.additions.entry(outgoing.source).or_default().acknowledged;
        if span.is_empty() {
            span.start = outgoing.first();
        }
        span.end = outgoing.last() + 1;
        let offsets = base_offset..base_offset + outgoing.batch.count as i64;
        self.state.pass_offsets(&offsets, producer);
        self.state.note_sequence(&offsets, producer);
        Ok(())
    }

    /// Waits for the log to settle, and reads all that is new in it.
    pub async fn catch_up(&mut self, reader: &TargetReader<'_>) -> Result<()> {
        let end = reader.topic.settle(&[self.partition]).await?[&self.partition];
        if std::mem::take(&mut self.is_stale) {
            return self.read_to(reader, end).await;
        }
        // Something went wrong, and a log that ends where it did may have been cut back and filled again.
        self.read(reader, self.state.anchor, end).await
    }

    pub async fn read_to(&mut self, reader: &TargetReader<'_>, end: i64) -> Result<()> {
        if end == self.state.read_to { Ok(()) } else { self.read(reader, self.state.anchor, end).await }
    }

    /// Reads up to the end of a batch that the broker has acknowledged at `offsets`.
    pub async fn read_back(&mut self, reader: &TargetReader<'_>, offsets: Range<i64>) -> Result<()> {
        let anchor = self.state.anchor.filter(|_| offsets.start > self.state.read_to);
        self.read(reader, anchor, offsets.end).await
    }

    /// Reads on to `end`. With an `anchor` it begins there, to check that the log still holds that batch.
    async fn read(&mut self, reader: &TargetReader<'_>, anchor: Option<(i64, Producer)>, end: i64) -> Result<()> {
        let known_to = self.state.read_to;
        if end < known_to {
            return Err(self.cut_back(reader, end).await);
        }
        let mut scan = reader.batches.read(self.partition, anchor.map_or(known_to, |(offset, _)| offset)..end);
        while let Some(scanned) = scan.next().await? {
            for batch in &scanned.output {
                match anchor {
                    Some((offset, producer)) if batch.offsets.contains(&offset) => {
                        if batch.producer != producer || batch.offsets.end != offset + 1 {
                            return Err(self.cut_back(reader, offset).await);
                        }
                    }
                    _ if batch.offsets.end <= known_to => {}
                    _ => self.enter(reader, batch)?,
                }
            }
        }
        self.state.read_to = self.state.read_to.max(end);
        Ok(())
    }

    /// Searches the part of the log that the plan passed over for the marked batches of streams that looked new.
    pub async fn read_front(&mut self, reader: &TargetReader<'_>) -> Result<()> {
        let front = self.state.unread_front.clone();
        let known: Vec<_> = self.state.streams.keys().copied().collect();
        let mut scan = reader.batches.read(self.partition, front.clone());
        while let Some(scanned) = scan.next().await? {
            for batch in scanned.output.iter().filter(|batch| batch.author == Author::Job) {
                if batch.parts.first().is_some_and(|part| !known.contains(&part.source)) {
                    self.add_found(reader, batch, Some(batch.producer))?;
                    self.state.note_sequence(&batch.offsets, batch.producer);
                }
            }
        }
        self.state.unread_front.end = front.start;
        Ok(())
    }

    pub async fn cut_back(&self, reader: &TargetReader<'_>, offset: i64) -> Error {
        reader.topic.check_identity().await.err().unwrap_or_else(|| reader.topic.truncated(self.partition, offset))
    }

    fn enter(&mut self, reader: &TargetReader<'_>, batch: &StoredBatch) -> Result<()> {
        let is_own = self.own_unmarked_ids.contains(&batch.producer.id) && batch.author == Author::Unproven;
        if batch.author == Author::Job || is_own {
            self.add_found(reader, batch, Some(batch.producer))?;
            self.state.note_sequence(&batch.offsets, batch.producer);
        } else if self.is_from_an_unmarked_run(reader, batch) {
            self.state.unmarked_producers.insert(batch.producer.id);
            self.add_found(reader, batch, None)?;
        }
        self.state.pass_offsets(&batch.offsets, batch.producer);
        Ok(())
    }

    /// The rules of the ledger, for a batch that arrives during the run.
    fn is_from_an_unmarked_run(&self, reader: &TargetReader<'_>, batch: &StoredBatch) -> bool {
        // All producers without idempotence share the id -1, so one of their batches says nothing about the next.
        if batch.producer.id >= 0 && self.state.unmarked_producers.contains(&batch.producer.id) {
            return batch.author == Author::Unproven;
        }
        // The streams of other shards are not followed, so every copy from them would look new.
        let is_new = |source: i32, offset: i64| {
            reader.resumed.contains_key(&source)
                && self.state.streams.get(&source).is_none_or(|end| end.highest < offset)
        };
        // An application that forwards a record under another key puts it where its stream may have no batch yet.
        let is_marked_elsewhere = batch.parts.iter().any(|part| reader.marked_sources.lock().contains(&part.source));
        let follows_a_mark =
            (self.state.has_producer_for(batch) || is_marked_elsewhere) && self.own_unmarked_ids.is_empty();
        opens_as_kreplay_does(batch)
            && !follows_a_mark
            && batch.misplaced.is_none()
            && batch.parts.iter().any(|part| is_new(part.source, part.source_offsets.highest()))
    }

    fn add_found(&mut self, reader: &TargetReader<'_>, batch: &StoredBatch, own: Option<Producer>) -> Result<()> {
        self.has_append_time |= batch.has_append_time;
        for part in batch.parts.iter().filter(|part| reader.resumed.contains_key(&part.source)) {
            self.admit(reader, part.source, &part.source_offsets, own)?;
            let found = &mut self.additions.entry(part.source).or_default().found;
            part.source_offsets.0.iter().for_each(|run| found.insert(run));
        }
        Ok(())
    }

    /// Extends a stream by records that are now in the log, unless one of them should not be.
    fn admit(&mut self, reader: &TargetReader<'_>, source: i32, runs: &Runs, own: Option<Producer>) -> Result<()> {
        let additions = self.additions.entry(source).or_default();
        let mut highest = self.state.streams.get(&source).map_or(-1, |end| end.highest);
        for run in &runs.0 {
            if run.start <= highest {
                let earlier = &reader.resumed[&source].written;
                let ours = run.clone().find(|offset| additions.acknowledged.contains(offset));
                let doubled = earlier.first_in(run).or_else(|| additions.found.first_in(run)).or(ours);
                let (code, how, offset) = match doubled {
                    Some(offset) => (Code::Doubled, "twice", offset),
                    None if reader.allows_reorder => continue,
                    None => (Code::Reordered, "behind a later record", run.start),
                };
                let (topic, place) = (reader.source_name, reader.topic.partition_name(self.partition));
                return Err(Error::difference(code, format!("offset {offset} of {topic} partition {source} is in {place} {how}"))
                    .with_hint("another copy of this job is running, or a dead one's request landed late; `kreplay verify` lists the damage"));
            }
            highest = run.end - 1;
        }
        self.state.extend(source, runs.highest(), own);
        Ok(())
    }
}
