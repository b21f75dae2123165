//! What the destination holds of a job, read from the provenance headers and the batches around them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::offset_set::{OffsetSet, Runs, length};
use super::provenance::{Claim, Origin, Provenance, content_hash};
use super::{Observer, Stage};
use crate::client::{Chunk, Position, Scan, Scanner, for_partitions};
use crate::record::{Codecs, Producer};
use crate::sync::Lock;
use crate::{Isolation, Result, Topic};

const MOST_OUTPUT_BYTES: usize = 4 << 20;

/// One batch in the destination.
pub struct Entry {
    pub offsets: Range<i64>,
    /// As in its header. None is ever continued that belongs to a transaction.
    pub producer: Producer,
    pub is_transactional: bool,
    /// The job's records in it, by source partition.
    pub streams: BTreeMap<i32, (Runs, Witness)>,
    others: u64,
}

/// A stream's last record, to be compared with its source.
#[derive(Clone, Copy)]
pub struct Witness {
    pub origin: Origin,
    pub content_hash: u64,
    /// The broker has replaced the timestamp, and no header kept the original.
    pub lost_its_time: bool,
}

/// Reads uncommitted, since a stranger's open transaction would otherwise hide the job's records.
#[derive(Clone)]
pub struct LedgerReader {
    scanner: Scanner,
    provenance: Arc<Provenance>,
}

impl LedgerReader {
    pub fn new(destination: &Topic, provenance: &Provenance) -> Self {
        Self {
            scanner: Scanner::new(destination, Isolation::ReadUncommitted),
            provenance: Arc::new(provenance.clone()),
        }
    }

    pub fn read(&self, partition: i32, offsets: Range<i64>) -> Scan<Vec<Entry>> {
        let provenance = self.provenance.clone();
        self.scanner.scan(partition, offsets, move |chunk, codecs| entries(chunk, codecs, &provenance))
    }
}

fn entries(chunk: &mut Chunk, codecs: &mut Codecs, provenance: &Provenance) -> Result<(Vec<Entry>, usize)> {
    let (mut entries, mut bytes) = (Vec::new(), 0);
    while let Some(batch) = chunk.peek() {
        let (offsets, producer, has_append_time) = (batch.offsets(), batch.producer(), batch.has_append_time());
        let mut entry = Entry {
            offsets,
            producer,
            is_transactional: batch.is_transactional(),
            streams: BTreeMap::new(),
            others: 0,
        };
        chunk.scan_batch(codecs, |record| match provenance.claim(record) {
            Claim::Replayed(origin) => {
                let witness = Witness {
                    origin,
                    content_hash: content_hash(record),
                    lost_its_time: has_append_time && !origin.is_restamped,
                };
                let (runs, last) = entry.streams.entry(origin.partition).or_insert_with(|| (Runs::default(), witness));
                runs.push(origin.offset);
                *last = witness;
            }
            Claim::Foreign | Claim::Garbled => entry.others += 1,
        })?;
        bytes += size_of::<Entry>() + entry.streams.values().map(|(runs, _)| 1024 + runs.bytes()).sum::<usize>();
        entries.push(entry);
        if bytes > MOST_OUTPUT_BYTES {
            return Ok((entries, bytes));
        }
    }
    // No batch is left, and this closes the account.
    chunk.scan_batch(codecs, |_| {})?;
    Ok((entries, bytes))
}

/// How far one destination partition has been read, and how each stream into it goes on.
///
/// A stream is one source partition into one destination partition.
#[derive(Clone, Default)]
pub struct Trail {
    pub read_to: i64,
    /// The last batch that was seen: an offset in it, and its header. If the log has another there, it was cut back.
    pub anchor: Option<(i64, Producer)>,
    /// By source partition.
    pub streams: BTreeMap<i32, StreamEnd>,
    /// What the broker expects next from each producer that has written for the job, by id.
    pub producers: BTreeMap<i64, Producer>,
}

#[derive(Clone, Copy)]
pub struct StreamEnd {
    pub highest: i64,
    /// Who wrote the last record that was new. A late duplicate from another producer does not take the stream over,
    /// because what may still be on its way is this one's.
    pub producer_id: Option<i64>,
}

impl Trail {
    /// Takes note of a batch's header. Compaction can empty a batch, and the broker still counts its sequence numbers.
    pub fn pass(&mut self, offsets: &Range<i64>, producer: Producer) {
        (self.read_to, self.anchor) = (offsets.end, Some((offsets.end - 1, producer)));
        if let Some(next) = self.producers.get_mut(&producer.id) {
            *next = producer.after(length(offsets) as usize);
        }
    }

    /// Takes note that `producer` has added records up to `highest` to a stream. Comes before [`Self::pass`].
    pub fn extend(&mut self, source_partition: i32, highest: i64, producer: Producer) {
        let producer_id = (producer.id >= 0).then_some(producer.id);
        let end = self.streams.entry(source_partition).or_insert(StreamEnd { highest, producer_id });
        *end = StreamEnd { highest: end.highest.max(highest), producer_id };
        self.producers.extend(producer_id.map(|id| (id, producer)));
    }

    pub fn next_producer(&self, source_partition: i32) -> Option<Producer> {
        self.producers.get(&self.streams.get(&source_partition)?.producer_id?).copied()
    }
}

impl Entry {
    /// The producer that a stream in this batch may continue with.
    pub fn heir(&self) -> Producer {
        if self.is_transactional { Producer::NONE } else { self.producer }
    }
}

/// All that earlier runs of a job have left.
#[derive(Default)]
pub struct Ledger {
    /// By destination partition.
    pub trails: BTreeMap<i32, Trail>,
    /// Source offsets, by source partition.
    pub written: BTreeMap<i32, OffsetSet>,
    /// The last record of each stream, by source and destination partition.
    pub witnesses: BTreeMap<(i32, i32), Witness>,
    pub doubled: u64,
    /// Records that are not the job's.
    pub others: u64,
    /// Some of the job's records are in another partition than they came from.
    pub was_repartitioned: bool,
    /// Also for source partitions that are not tracked.
    pub job_has_written: bool,
}

impl Ledger {
    /// For a job that cannot have written, or cannot look: the ends of `partitions`, and nothing of their records.
    pub async fn unread(destination: &Topic, partitions: &[i32]) -> Result<Self> {
        let marks = destination.watermarks_of(partitions).await?;
        let trails =
            marks.iter().map(|(&partition, marks)| (partition, Trail { read_to: marks.high, ..Trail::default() }));
        let others = marks.values().map(|marks| length(&(marks.low..marks.high))).sum();
        Ok(Self { trails: trails.collect(), others, ..Self::default() })
    }

    /// Starts a ledger of the streams from these source partitions.
    pub fn tracking(source_partitions: impl IntoIterator<Item = i32>) -> Self {
        Self {
            written: source_partitions.into_iter().map(|partition| (partition, OffsetSet::default())).collect(),
            ..Self::default()
        }
    }

    /// Reads `partitions` from their start: nothing short of that proves where a job's records are not.
    pub async fn read(self, reader: &LedgerReader, partitions: &[i32], observer: &Observer) -> Result<Self> {
        let destination = reader.scanner.topic();
        let (lows, highs) = tokio::try_join!(
            destination.bounds(partitions, Position::Earliest, Isolation::ReadUncommitted),
            destination.settle(partitions)
        )?;
        let ranges: Vec<_> =
            partitions.iter().map(|partition| (*partition, lows[partition]..highs[partition])).collect();
        let tracker = &observer.begin(Stage::Resume, ranges.iter().map(|(_, offsets)| length(offsets)).sum());
        let shared = std::sync::Mutex::new(self);
        let ledger = &shared;
        let readings = ranges.into_iter().map(|(partition, offsets)| async move {
            let (mut trail, read_to) = (Trail::default(), offsets.end);
            let mut scan = reader.read(partition, offsets);
            while let Some(scanned) = scan.next().await? {
                scanned.output.iter().for_each(|entry| ledger.locked().enter(partition, entry, &mut trail));
                tracker.advance(length(&scanned.offsets), 0);
            }
            ledger.locked().trails.insert(partition, Trail { read_to, ..trail });
            Ok(())
        });
        for_partitions(readings.collect()).await?;
        Ok(std::mem::take(&mut *shared.locked()))
    }

    fn enter(&mut self, partition: i32, entry: &Entry, trail: &mut Trail) {
        self.others += entry.others;
        for (&source, (runs, witness)) in &entry.streams {
            self.job_has_written = true;
            self.was_repartitioned |= source != partition;
            let Some(written) = self.written.get_mut(&source) else { continue };
            for run in &runs.0 {
                let doubled = written.count_in(run);
                self.doubled += doubled;
                written.insert(run);
                if doubled < length(run) {
                    trail.extend(source, run.end - 1, entry.heir());
                }
            }
            self.witnesses.insert((source, partition), *witness);
        }
        trail.pass(&entry.offsets, entry.producer);
    }
}
