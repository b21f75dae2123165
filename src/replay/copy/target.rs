//! One destination partition during a copy: what it is known to hold of each stream, and reading what is new in it.

use std::collections::BTreeMap;
use std::ops::Range;

use super::outgoing::Outgoing;
use crate::record::Producer;
use crate::replay::ledger::{Entry, LedgerReader, Trail};
use crate::replay::offset_set::{OffsetSet, Runs};
use crate::replay::plan::Resumed;
use crate::{Error, Result, Topic};

/// What every target of a run shares.
pub struct Watch<'a> {
    pub topic: Topic,
    pub reader: LedgerReader,
    pub source_name: &'a str,
    /// By source partition. Streams from any other are some other shard's.
    pub resumed: &'a BTreeMap<i32, Resumed>,
    pub allows_reorder: bool,
}

pub struct Target {
    pub partition: i32,
    pub trail: Trail,
    /// The trail is from the plan, and a dead run's last request or another copy may have written since.
    pub is_stale: bool,
    /// By source partition.
    streams: BTreeMap<i32, Additions>,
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
    pub fn new(partition: i32, trail: Trail, may_have_rivals: bool) -> Self {
        Self { partition, is_stale: may_have_rivals, trail, streams: BTreeMap::new() }
    }

    /// The records of a stream that reading has shown to be there, if any of `outgoing`'s is among them.
    pub fn found_of(&self, outgoing: &Outgoing) -> Option<&OffsetSet> {
        let found = &self.streams.get(&outgoing.source)?.found;
        (!found.is_empty() && outgoing.offsets.0.iter().any(|run| found.count_in(run) > 0)).then_some(found)
    }

    pub fn has_added_to(&self, source: i32) -> bool {
        self.streams.contains_key(&source)
    }

    pub fn has_additions(&self) -> bool {
        !self.streams.is_empty()
    }

    pub fn is_past(&self, outgoing: &Outgoing) -> bool {
        self.trail.streams.get(&outgoing.source).is_some_and(|end| end.highest > outgoing.first())
    }

    /// Takes note of our own batch, stored at `base_offset`, once all before it has been read.
    pub fn acknowledge(
        &mut self,
        watch: &Watch<'_>,
        outgoing: &Outgoing,
        producer: Producer,
        base_offset: i64,
    ) -> Result<()> {
        self.admit(watch, outgoing.source, &outgoing.offsets, producer)?;
        let span = &mut self.streams.entry(outgoing.source).or_default().acknowledged;
        *span = if span.is_empty() { outgoing.first() } else { span.start }..outgoing.last() + 1;
        self.trail.pass(&(base_offset..base_offset + outgoing.batch.count as i64), producer);
        Ok(())
    }

    /// Waits for the log to settle, and reads all that is new in it.
    pub async fn catch_up(&mut self, watch: &Watch<'_>) -> Result<()> {
        let end = watch.topic.settle(&[self.partition]).await?[&self.partition];
        if std::mem::take(&mut self.is_stale) {
            return self.read_to(watch, end).await;
        }
        // Something went wrong, and a log that ends where it did may have been cut back and filled again.
        self.read_from_anchor(watch, end).await
    }

    pub async fn read_to(&mut self, watch: &Watch<'_>, end: i64) -> Result<()> {
        if end == self.trail.read_to { Ok(()) } else { self.read_from_anchor(watch, end).await }
    }

    async fn read_from_anchor(&mut self, watch: &Watch<'_>, end: i64) -> Result<()> {
        if end < self.trail.read_to {
            return Err(self.cut_back(watch, end).await);
        }
        let (known_to, anchor) = (self.trail.read_to, self.trail.anchor);
        let mut scan = watch.reader.read(self.partition, anchor.map_or(known_to, |(offset, _)| offset)..end);
        while let Some(scanned) = scan.next().await? {
            for entry in &scanned.output {
                match anchor {
                    Some((offset, producer)) if entry.offsets.contains(&offset) => {
                        if entry.producer != producer || entry.offsets.end != offset + 1 {
                            return Err(self.cut_back(watch, offset).await);
                        }
                    }
                    _ if entry.offsets.end <= known_to => {}
                    _ => self.enter(watch, entry)?,
                }
            }
        }
        self.trail.read_to = end;
        Ok(())
    }

    pub async fn cut_back(&self, watch: &Watch<'_>, offset: i64) -> Error {
        watch.topic.check_identity().await.err().unwrap_or_else(|| watch.topic.truncated(self.partition, offset))
    }

    fn enter(&mut self, watch: &Watch<'_>, entry: &Entry) -> Result<()> {
        for (&source, (runs, _)) in entry.streams.iter().filter(|(source, _)| watch.resumed.contains_key(source)) {
            self.admit(watch, source, runs, entry.heir())?;
            let found = &mut self.streams.entry(source).or_default().found;
            runs.0.iter().for_each(|run| found.insert(run));
        }
        self.trail.pass(&entry.offsets, entry.producer);
        Ok(())
    }

    /// Extends a stream by records that are now in the log, unless one of them should not be.
    fn admit(&mut self, watch: &Watch<'_>, source: i32, runs: &Runs, producer: Producer) -> Result<()> {
        let additions = self.streams.entry(source).or_default();
        let mut highest = self.trail.streams.get(&source).map_or(-1, |end| end.highest);
        for run in &runs.0 {
            if run.start <= highest {
                let (span, earlier) = (&additions.acknowledged, &watch.resumed[&source].written);
                let ours = run.clone().find(|offset| span.contains(offset));
                let doubled = earlier.first_in(run).or_else(|| additions.found.first_in(run)).or(ours);
                let (code, how, offset) = match doubled {
                    Some(offset) => ("doubled", "twice", offset),
                    None if watch.allows_reorder => continue,
                    None => ("reordered", "behind a later record", run.start),
                };
                let (topic, place) = (watch.source_name, watch.topic.place(self.partition));
                return Err(Error::difference(code, format!("offset {offset} of {topic} partition {source} is in {place} {how}"))
                    .with_hint("another copy of this job is running, or a dead one's request landed late; `kreplay verify` lists the damage"));
            }
            highest = run.end - 1;
        }
        self.trail.extend(source, runs.0.iter().map(|run| run.end - 1).fold(highest, i64::max), producer);
        Ok(())
    }
}
