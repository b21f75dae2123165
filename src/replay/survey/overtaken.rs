//! Finds missed records whose key has moved on: a later record with that key, in the same partition, was processed.
//!
//! Replaying such a record applies an old change after a newer one.
//!
//! Of a missed record only a 64-bit hash of the key is kept. A processed record's key is kept if it may be among those.
//! Processed records are *sifted* for that at the partition's end or, once they have become many, as they come.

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
/// Unsifted keys may take this much for each missed record. It is the filter's share of [`BYTES_PER_RECORD`].
const MAX_UNSIFTED_BYTES_PER_RECORD: usize = 4;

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
    processed: ProcessedKeys,
}

#[derive(Default)]
struct ProcessedKeys {
    records: Vec<ProcessedRecord>,
    /// Back to back.
    keys: Vec<u8>,
}

struct ProcessedRecord {
    key_length: usize,
    offset: i64,
}

impl KeyLog {
    pub fn reserve(&mut self, missed: usize) {
        self.missed_hashes.reserve(missed);
    }

    #[inline(always)]
    pub fn push_missed(&mut self, key: &[u8], offset: i64) {
        self.missed_hashes.push(XxHash3_64::oneshot(key));
        self.missed_offsets.push(offset);
    }

    #[inline]
    pub fn push_processed(&mut self, key: &[u8], offset: i64) {
        self.processed.keys.extend_from_slice(key);
        self.processed.records.push(ProcessedRecord { key_length: key.len(), offset });
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.missed_hashes[..]) + self.missed_offsets.bytes() + self.processed.bytes()
    }
}

impl ProcessedKeys {
    fn bytes(&self) -> usize {
        size_of_val(&self.records[..]) + self.keys.len()
    }

    /// Each key, with its record's offset.
    fn iter(&self) -> impl Iterator<Item = (&[u8], i64)> {
        let mut keys = &self.keys[..];
        self.records.iter().map(move |record| {
            (keys.split_off(..record.key_length).expect("it holds every record's key"), record.offset)
        })
    }

    fn append(&mut self, mut later: Self) {
        self.records.append(&mut later.records);
        self.keys.append(&mut later.keys);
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
    /// The processed records that have yet to be sifted. While they are few, they wait for the partition's end.
    unsifted: ProcessedKeys,
    /// Of the `hashes`. Filling it takes longer than keeping a few keys in vain, so it is made only for many.
    filter: Option<HashFilter>,
    /// For how many missed records the filter starts with room.
    room: usize,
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
            unsifted: ProcessedKeys::default(),
            filter: None,
            room,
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
        self.charge(BYTES_PER_RECORD * log.missed_hashes.len());
        self.add_missed(log.missed_hashes, log.missed_offsets);
        self.unsifted.append(log.processed);
        match &self.filter {
            None if self.unsifted.bytes() <= MAX_UNSIFTED_BYTES_PER_RECORD * self.count => return Ok(()),
            Some(filter) if self.count <= filter.capacity() => {}
            _ => self.fill_filter(),
        }
        let added_bytes = self.sift()?;
        self.charge(added_bytes);
        Ok(())
    }

    /// Adds the unsifted records to the suspects. Returns how much more memory those take.
    fn sift(&mut self) -> Result<usize> {
        let mut added_bytes = 0;
        for (key, offset) in std::mem::take(&mut self.unsifted).iter() {
            if self.filter.as_ref().is_some_and(|filter| !filter.may_have(XxHash3_64::oneshot(key))) {
                continue;
            }
            let index = self.suspects.insert(key)? as usize;
            if index == self.last_processed.len() {
                added_bytes += BYTES_PER_KEY + key.len();
                self.last_processed.push(offset);
            }
            self.last_processed[index] = offset;
        }
        Ok(added_bytes)
    }

    fn charge(&mut self, bytes: usize) {
        self.bytes += bytes;
        if self.budget.used_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes > MAX_KEY_BYTES {
            self.budget.is_spent.store(true, Ordering::Relaxed);
        }
    }

    fn add_missed(&mut self, mut hashes: Vec<u64>, offsets: Runs) {
        self.count += hashes.len();
        self.filter.iter_mut().for_each(|filter| filter.extend(&hashes));
        hashes.shrink_to_fit();
        self.hashes.extend((!hashes.is_empty()).then_some(hashes));
        self.offsets.0.extend(offsets.0);
    }

    fn fill_filter(&mut self) {
        let capacity = if self.count > self.room { 2 * self.count } else { self.room.max(1) };
        let filter = self.filter.insert(HashFilter::with_capacity(capacity));
        self.hashes.iter().for_each(|hashes| filter.extend(hashes));
    }

    /// A filter of only those missed keys that an unsifted record may have. It is small, and so is filled quickly.
    fn filter_for_unsifted(&self) -> HashFilter {
        let mut processed = HashFilter::with_capacity(self.unsifted.records.len());
        self.unsifted.iter().for_each(|(key, _)| _ = processed.insert(XxHash3_64::oneshot(key)));
        let mut missed = HashFilter::with_capacity(processed.capacity() + self.count / 64);
        for &hash in self.hashes.iter().flatten().filter(|&&hash| processed.may_have(hash)) {
            missed.insert(hash);
        }
        missed
    }

    /// Once the partition has been followed to its end.
    pub fn overtaken(&mut self) -> Result<impl Iterator<Item = OvertakenKey<'_>>> {
        if !self.unsifted.records.is_empty() {
            self.filter = Some(self.filter_for_unsifted());
            self.sift()?;
        }
        Ok(self.overtaken_by_suspects())
    }

    fn overtaken_by_suspects(&self) -> impl Iterator<Item = OvertakenKey<'_>> {
        let hashed =
            (0..self.suspects.len() as u32).map(|index| (XxHash3_64::oneshot(&self.suspects.get(index)), index));
        let suspects: HashMap<_, _> = hashed.collect();
        let mut filter = HashFilter::with_capacity(suspects.len());
        suspects.keys().for_each(|&hash| _ = filter.insert(hash));
        let mut offsets = self.offsets.offsets();
        let mut passed = 0;
        let candidates = self.hashes.iter().flatten().enumerate().filter(move |(_, hash)| filter.may_have(**hash));
        candidates.filter_map(move |(position, hash)| {
            let index = *suspects.get(hash)?;
            let offset = offsets.nth(position - passed).expect("each hash has an offset");
            passed = position + 1;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_overtaken_records_are_found_with_and_without_the_filter() {
        let mut filtered = 0;
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let budget = KeyBudget::default();
            let mut keys = MissedKeys::new(&budget, random.choice([0, 10, 5_000]).unwrap());
            let distinct_keys = random.choice([3, 300, 100_000]).unwrap();
            let mut missed = Vec::new();
            let mut last_processed = HashMap::default();
            let mut offset = 0;
            for _ in 0..random.usize(1..6) {
                let processed_share = random.choice([0.0, 0.02, 0.02, 0.02, 0.5, 1.0]).unwrap();
                let mut log = KeyLog::default();
                for _ in 0..random.usize(..400) {
                    offset += random.choice([1, 1, 1, 7]).unwrap();
                    let key = random.u32(..distinct_keys).to_string().into_bytes();
                    if random.f64() < processed_share {
                        log.push_processed(&key, offset);
                        last_processed.insert(key, offset);
                    } else {
                        log.push_missed(&key, offset);
                        missed.push((offset, key));
                    }
                }
                keys.follow(log).unwrap();
            }
            filtered += usize::from(keys.filter.is_some());
            let expected = missed.into_iter().filter_map(|(offset, key)| {
                let by_offset = *last_processed.get(&key).filter(|&&later| later > offset)?;
                Some((offset, key, by_offset))
            });
            let found = keys.overtaken().unwrap().map(|record| (record.offset, record.key.to_vec(), record.by_offset));
            assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "seed {seed}");
        }
        assert!((40..160).contains(&filtered), "{filtered}");
    }
}
