//! Finds missed records whose key has moved on: a later record with that key, in the same partition, was processed.
//!
//! Replaying such a record applies an old change after a newer one.
//!
//! Of a missed record only a 64-bit hash of the key is kept. A processed record's key is kept if it may be among those.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use foldhash::HashMap;
use twox_hash::XxHash3_64;

use crate::choose::{HashFilter, IdSet};
use crate::error::text;
use crate::offset_set::Runs;
use crate::{Code, Error, Remedy, Result};

/// How many overtaken records are named. All are counted.
pub const MAX_NAMED: usize = 1000;
/// For the keys of all partitions that are being read at one time.
const MAX_KEY_BYTES: usize = 1 << 30;
/// What it costs to remember a missed record.
const BYTES_PER_RECORD: usize = 16;
/// What it costs to remember a key, beside its own bytes.
const BYTES_PER_KEY: usize = 24;

/// A missed record whose key has a later record that was processed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Overtaken {
    /// Its topic.
    pub topic: String,
    /// Its partition.
    pub partition: i32,
    /// Its offset.
    pub offset: i64,
    /// Its key.
    pub key: Vec<u8>,
    /// The offset of the last processed record with this key.
    pub by_offset: i64,
}

/// The same, as it is found within one partition.
pub struct OvertakenKey<'a> {
    pub offset: i64,
    key: Cow<'a, [u8]>,
    by_offset: i64,
}

#[derive(Default)]
pub struct OvertakenRecords {
    pub count: u64,
    pub named: Vec<Overtaken>,
    /// The keys did not fit in memory, so there may be more.
    pub is_incomplete: bool,
}

impl OvertakenRecords {
    pub fn new(is_incomplete: bool) -> Self {
        Self { is_incomplete, ..Self::default() }
    }

    pub fn add(&mut self, topic: &str, partition: i32, record: OvertakenKey<'_>) {
        let OvertakenKey { offset, key, by_offset } = record;
        self.count += 1;
        if self.named.len() < MAX_NAMED {
            self.named.push(Overtaken { topic: topic.into(), partition, offset, key: key.into(), by_offset });
        }
    }

    pub fn append(&mut self, later: Self) {
        self.count += later.count;
        self.named.extend(later.named.into_iter().take(MAX_NAMED - self.named.len()));
    }
}

/// The keys of one chunk's missed and processed records, in order.
#[derive(Default)]
pub struct KeyLog {
    missed_hashes: Vec<u64>,
    missed_offsets: Runs,
    processed: Vec<ProcessedRecord>,
    /// Back to back.
    processed_keys: Vec<u8>,
}

struct ProcessedRecord {
    key_length: usize,
    offset: i64,
}

impl KeyLog {
    #[inline]
    pub fn push_missed(&mut self, key: &[u8], offset: i64) {
        self.missed_hashes.push(XxHash3_64::oneshot(key));
        self.missed_offsets.push(offset);
    }

    #[inline]
    pub fn push_processed(&mut self, key: &[u8], offset: i64) {
        self.processed_keys.extend_from_slice(key);
        self.processed.push(ProcessedRecord { key_length: key.len(), offset });
    }

    pub fn bytes(&self) -> usize {
        let missed = size_of_val(&self.missed_hashes[..]) + self.missed_offsets.bytes();
        missed + size_of_val(&self.processed[..]) + self.processed_keys.len()
    }
}

/// The memory that the [`MissedKeys`] of a survey may take together. Once it is spent, no more keys are followed.
#[derive(Default)]
pub struct KeyBudget {
    used_bytes: AtomicUsize,
    is_spent: AtomicBool,
}

impl KeyBudget {
    pub fn is_spent(&self) -> bool {
        self.is_spent.load(Ordering::Relaxed)
    }
}

pub fn too_many_keys() -> Error {
    let limit = MAX_KEY_BYTES >> 20;
    let message = format!("the keys of the chosen records pass {limit} MiB, so overtaken records cannot all be found");
    Error::refused(Code::Overtaken, message).with_hint(text![
        text!["replay a part at a time, with ", Remedy::Partitions, " or a shorter slice; "],
        "or, if the order within a key does not matter, go on without the check: ",
        Remedy::Overtaken.set_to("ignore"),
    ])
}

/// The missed records of one partition, and what has become of their keys.
pub struct MissedKeys<'a> {
    /// Of each missed record's key, in a list for each chunk.
    hashes: Vec<Vec<u64>>,
    /// Their offsets, in the same order.
    offsets: Runs,
    count: usize,
    filter: HashFilter,
    /// The keys of the processed records that have passed the filter.
    suspects: IdSet,
    /// For each of those, the offset of the last such record.
    last_processed: Vec<i64>,
    bytes: usize,
    budget: &'a KeyBudget,
}

impl<'a> MissedKeys<'a> {
    /// Its filter starts with `room` for so many missed records, and grows as needed.
    pub fn new(budget: &'a KeyBudget, room: usize) -> Self {
        Self {
            hashes: Vec::new(),
            offsets: Runs::default(),
            count: 0,
            filter: HashFilter::with_capacity(room),
            suspects: IdSet::default(),
            last_processed: Vec::new(),
            bytes: 0,
            budget,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Takes the partition's next records.
    pub fn follow(&mut self, log: KeyLog) -> Result<()> {
        if self.budget.is_spent() {
            return Ok(());
        }
        let mut added_bytes = BYTES_PER_RECORD * log.missed_hashes.len();
        self.add_missed(log.missed_hashes, log.missed_offsets);
        let mut keys = &log.processed_keys[..];
        for record in &log.processed {
            let key = keys.split_off(..record.key_length).expect("the log holds every record's key");
            if !self.filter.may_have(XxHash3_64::oneshot(key)) {
                continue;
            }
            let index = self.suspects.insert(key)? as usize;
            if index == self.last_processed.len() {
                added_bytes += BYTES_PER_KEY + key.len();
                self.last_processed.push(record.offset);
            }
            self.last_processed[index] = record.offset;
        }
        self.bytes += added_bytes;
        if self.budget.used_bytes.fetch_add(added_bytes, Ordering::Relaxed) + added_bytes > MAX_KEY_BYTES {
            self.budget.is_spent.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    fn add_missed(&mut self, mut hashes: Vec<u64>, offsets: Runs) {
        self.count += hashes.len();
        if self.count > self.filter.capacity() {
            self.filter = HashFilter::with_capacity(2 * self.count);
            self.hashes.iter().for_each(|earlier| self.filter.extend(earlier));
        }
        self.filter.extend(&hashes);
        hashes.shrink_to_fit();
        self.hashes.extend((!hashes.is_empty()).then_some(hashes));
        self.offsets.0.extend(offsets.0);
    }

    pub fn overtaken(&self) -> impl Iterator<Item = OvertakenKey<'_>> {
        let hashed =
            (0..self.suspects.len() as u32).map(|index| (XxHash3_64::oneshot(&self.suspects.get(index)), index));
        let suspects: HashMap<_, _> = hashed.collect();
        self.hashes.iter().flatten().zip(self.offsets.offsets()).filter_map(move |(hash, offset)| {
            let index = *suspects.get(hash)?;
            let by_offset = self.last_processed[index as usize];
            (by_offset > offset).then(|| OvertakenKey { offset, key: self.suspects.get(index), by_offset })
        })
    }
}

impl Drop for MissedKeys<'_> {
    fn drop(&mut self) {
        self.budget.used_bytes.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
