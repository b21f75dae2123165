//! One partition: its batches, watermarks, leader epochs and transactions.

mod producers;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use tokio::time::Instant;

pub(super) use producers::Admission;
use producers::Producers;

use crate::batch::{Batch, Codec, HEADER_BYTES, Record};

pub struct Stored {
    pub batch: Batch,
    pub bytes: Bytes,
    /// `None` for what a test appended itself.
    pub arrival: Option<Arrival>,
    replicated_at: Instant,
}

/// How a produced batch came to be stored. A checker tells from this whether a duplicate was avoidable.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub process: u32,
    /// When its request reached the broker, which may be long before it was stored.
    pub received_at: Instant,
    pub at: Instant,
    /// Its connection was closed by then, or its process dead.
    pub late: bool,
    /// The broker had no state for its producer, and so could not check its sequence.
    pub unchecked: bool,
}

pub struct Log {
    pub leader: i32,
    pub(super) previous_leader: i32,
    batches: Vec<Stored>,
    start_offset: i64,
    end_offset: i64,
    /// Each leader epoch, in order, with its first offset.
    epochs: Vec<(i32, i64)>,
    held_high_watermark: Option<(i64, Instant)>,
    /// The first offset of each open transaction, by producer id.
    open: BTreeMap<i64, i64>,
    /// The producer id of each aborted transaction, and its offsets up to the marker.
    aborted: Vec<(i64, Range<i64>)>,
    producers: Producers,
}

impl Log {
    pub(super) fn new(leader: i32) -> Self {
        Self {
            leader,
            previous_leader: leader,
            batches: Vec::new(),
            start_offset: 0,
            end_offset: 0,
            epochs: vec![(0, 0)],
            held_high_watermark: None,
            open: BTreeMap::new(),
            aborted: Vec::new(),
            producers: Producers::default(),
        }
    }

    pub fn batches(&self) -> &[Stored] {
        &self.batches
    }

    /// Every retained record, markers included, with its batch.
    pub fn records(&self) -> impl Iterator<Item = (&Stored, &Record)> {
        let all =
            self.batches.iter().flat_map(|stored| stored.batch.records.iter().map(move |record| (stored, record)));
        all.filter(|(stored, record)| stored.batch.offset_of(record) >= self.start_offset)
    }

    pub fn start_offset(&self) -> i64 {
        self.start_offset
    }

    pub fn end_offset(&self) -> i64 {
        self.end_offset
    }

    pub fn epoch(&self) -> i32 {
        self.latest_epoch().0
    }

    pub fn high_watermark(&self) -> i64 {
        let held = self.held_high_watermark.filter(|(_, until)| *until > Instant::now());
        held.map_or(i64::MAX, |(offset, _)| offset).min(self.replicated_offset()).max(self.start_offset)
    }

    pub fn last_stable_offset(&self) -> i64 {
        self.open.values().copied().fold(self.high_watermark(), i64::min).max(self.start_offset)
    }

    pub fn is_aborted(&self, batch: &Batch) -> bool {
        let covers =
            |(id, offsets): &(i64, Range<i64>)| *id == batch.producer_id && offsets.contains(&batch.base_offset);
        batch.transactional && self.aborted.iter().any(covers)
    }

    /// Appends a batch as another client would, replicated at once. Returns its base offset.
    pub fn append(&mut self, batch: Batch) -> i64 {
        let bytes = batch.encode();
        self.append_encoded(batch, &bytes, None, Duration::ZERO)
    }

    /// Serves these bytes in place of the batch that holds `offset`.
    pub fn overwrite(&mut self, offset: i64, bytes: Vec<u8>) {
        let index = self.index_of(offset);
        self.batches[index].bytes = bytes.into();
    }

    pub fn end_transaction(&mut self, producer_id: i64, commit: bool, timestamp: i64) {
        let marker = self.append(Batch::marker(producer_id, commit, timestamp));
        if let Some(first) = self.open.remove(&producer_id).filter(|_| !commit) {
            self.aborted.push((producer_id, first..marker));
        }
    }

    /// Retention, or DeleteRecords. A batch that the new start falls in is still served whole.
    pub fn delete_before(&mut self, offset: i64) {
        self.start_offset = offset.clamp(self.start_offset, self.end_offset);
        self.batches.drain(..self.index_of(self.start_offset));
    }

    /// Removes the data records that `keep` rejects. Kafka drops some emptied batches and keeps others.
    pub fn compact(&mut self, mut keep: impl FnMut(i64) -> bool, keep_empty_batches: bool) {
        for Stored { batch, bytes, .. } in self.batches.iter_mut().filter(|stored| !stored.batch.control) {
            let (base_offset, before) = (batch.base_offset, batch.records.len());
            batch.records.retain(|record| keep(base_offset + i64::from(record.offset_delta)));
            if batch.records.is_empty() {
                batch.codec = Codec::None;
            }
            if batch.records.len() < before {
                *bytes = batch.encode().into();
            }
        }
        self.batches.retain(|stored| keep_empty_batches || !stored.batch.records.is_empty());
    }

    pub(super) fn admit(&self, batch: &Batch) -> Result<Admission, ResponseError> {
        self.producers.admit(batch)
    }

    pub(super) fn expire_producers(&mut self, cutoff_ms: i64) -> usize {
        self.producers.expire(cutoff_ms)
    }

    /// Stores the payload as it came, under a header with its offset and the leader's epoch.
    pub(super) fn append_encoded(
        &mut self,
        batch: Batch,
        bytes: &[u8],
        arrival: Option<Arrival>,
        lag: Duration,
    ) -> i64 {
        let base_offset = self.end_offset;
        let batch = Batch { base_offset, leader_epoch: self.epoch(), ..batch };
        let mut stamped = batch.encode_around(&bytes[HEADER_BYTES..]);
        // The records' deltas are relative to the base timestamp that their producer chose.
        stamped[27..35].copy_from_slice(&bytes[27..35]);
        crate::batch::reseal(&mut stamped);
        self.end_offset = batch.end_offset();
        self.producers.remember(&batch);
        if batch.transactional && !batch.control {
            self.open.entry(batch.producer_id).or_insert(base_offset);
        }
        let own_turn = Instant::now() + lag;
        let replicated_at = self.batches.last().map_or(own_turn, |last| last.replicated_at.max(own_turn));
        self.batches.push(Stored { batch, bytes: stamped.into(), arrival, replicated_at });
        base_offset
    }

    /// Below this, a clean election loses nothing.
    pub(super) fn replicated_offset(&self) -> i64 {
        self.first_unreplicated().map_or(self.end_offset, |stored| stored.batch.base_offset)
    }

    /// When the high watermark will next move by itself.
    pub(super) fn next_advance(&self) -> Option<Instant> {
        let held = self.held_high_watermark.map(|(_, until)| until).filter(|until| *until > Instant::now());
        held.or(self.first_unreplicated().map(|stored| stored.replicated_at))
    }

    /// Starts a new epoch under a leader whose log ends before the batch that holds `kept`.
    pub(super) fn elect(&mut self, leader: i32, kept: i64) {
        let epoch = self.epoch() + 1;
        if let Some(first_lost) = self.batches.split_off(self.index_of(kept)).first() {
            self.end_offset = first_lost.batch.base_offset;
            self.start_offset = self.start_offset.min(self.end_offset);
            self.open.retain(|_, first| *first < self.end_offset);
            self.aborted.retain(|(_, offsets)| offsets.end < self.end_offset);
            self.producers = Producers::default();
            self.batches.iter().for_each(|stored| self.producers.remember(&stored.batch));
        }
        self.epochs.retain(|(_, first)| *first < self.end_offset);
        self.epochs.push((epoch, self.end_offset));
        self.previous_leader = std::mem::replace(&mut self.leader, leader);
    }

    /// Keeps the high watermark at the start of the batch that holds `offset`, for a while.
    pub(super) fn hold_high_watermark(&mut self, offset: i64, duration: Duration) {
        let boundary = self.batches.get(self.index_of(offset)).map(|stored| stored.batch.base_offset);
        self.held_high_watermark = boundary.map(|offset| (offset, Instant::now() + duration));
    }

    /// Whether the high watermark is still short of where this leader took over (KIP-207).
    pub(super) fn is_catching_up(&self) -> bool {
        self.high_watermark() < self.latest_epoch().1
    }

    /// The latest epoch up to `epoch`, and its end, as Kafka's `LeaderEpochFileCache::endOffsetFor` gives them.
    pub(super) fn end_of_epoch(&self, epoch: i32) -> (i32, i64) {
        if epoch == self.epoch() {
            return (epoch, self.end_offset);
        }
        let floor = self.epochs.iter().rfind(|(known, _)| *known <= epoch).map_or(epoch, |(known, _)| *known);
        let next = self.epochs.iter().find(|(known, _)| *known > epoch).filter(|_| epoch >= 0);
        next.map_or((-1, -1), |(_, first)| (floor, *first))
    }

    /// The batches from the one that holds `offsets.start`, or the next, that lie wholly below `offsets.end`.
    pub(super) fn read(&self, offsets: Range<i64>) -> &[Stored] {
        self.batches.get(self.index_of(offsets.start)..self.index_of(offsets.end)).unwrap_or_default()
    }

    /// The producer id and first offset of each aborted transaction that overlaps the range.
    pub(super) fn aborted_in(&self, range: Range<i64>) -> Vec<(i64, i64)> {
        let overlapping = self.aborted.iter().filter(|(_, txn)| txn.end >= range.start && txn.start < range.end);
        overlapping.map(|(producer_id, txn)| (*producer_id, txn.start)).collect()
    }

    fn latest_epoch(&self) -> (i32, i64) {
        *self.epochs.last().expect("a log has an epoch")
    }

    fn first_unreplicated(&self) -> Option<&Stored> {
        let now = Instant::now();
        self.batches.get(self.batches.partition_point(|stored| stored.replicated_at <= now))
    }

    fn index_of(&self, offset: i64) -> usize {
        self.batches.partition_point(|stored| stored.batch.end_offset() <= offset)
    }
}
