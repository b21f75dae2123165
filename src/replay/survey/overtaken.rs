//! Finds missed records whose key has moved on: a later record with that key, in the same partition, was processed.
//!
//! Replaying such a record applies an old change after a newer one.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Result;
use crate::choose::IdSet;

/// For all partitions that are being read at one time.
pub const MAX_TRACKED_BYTES: usize = 1 << 30;
/// What tracking a record costs, and a key beside its own bytes.
const RECORD_BYTES: usize = 16;
const KEY_BYTES: usize = 24;

/// The keys of one chunk's missed and processed records, in order.
#[derive(Default)]
pub struct KeyLog {
    keys: Vec<u8>,
    /// The key's length, the offset, and whether the record was processed.
    entries: Vec<(usize, i64, bool)>,
}

impl KeyLog {
    pub fn push(&mut self, key: &[u8], offset: i64, is_processed: bool) {
        self.keys.extend_from_slice(key);
        self.entries.push((key.len(), offset, is_processed));
    }

    pub fn bytes(&self) -> usize {
        self.keys.len() + size_of_val(&self.entries[..])
    }
}

#[derive(Clone, Debug)]
pub struct Overtaken {
    pub partition: i32,
    pub offset: i64,
    pub key: Vec<u8>,
    /// The offset of the last processed record with this key.
    pub by: i64,
}

/// The missed records of one partition.
pub struct Missed<'a> {
    keys: IdSet,
    /// By key.
    last_processed: Vec<i64>,
    records: Vec<(u32, i64)>,
    bytes: usize,
    tracked_bytes: &'a AtomicUsize,
}

impl<'a> Missed<'a> {
    pub fn new(tracked_bytes: &'a AtomicUsize) -> Self {
        Self { keys: IdSet::default(), last_processed: Vec::new(), records: Vec::new(), bytes: 0, tracked_bytes }
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// Says whether there was room for it.
    pub fn follow(&mut self, log: &KeyLog) -> Result<bool> {
        let (mut keys, before) = (&log.keys[..], self.bytes);
        for &(length, offset, is_processed) in &log.entries {
            let key;
            (key, keys) = keys.split_at(length);
            if is_processed {
                if let Some(index) = self.keys.index_of(key) {
                    self.last_processed[index as usize] = offset;
                }
                continue;
            }
            let index = self.keys.insert(key)?;
            if index as usize == self.last_processed.len() {
                self.last_processed.push(-1);
                self.bytes += KEY_BYTES + length;
            }
            self.records.push((index, offset));
            self.bytes += RECORD_BYTES;
        }
        let added = self.bytes - before;
        Ok(self.tracked_bytes.fetch_add(added, Ordering::Relaxed) + added <= MAX_TRACKED_BYTES)
    }

    pub fn overtaken(&self) -> impl Iterator<Item = (i64, &[u8], i64)> {
        self.records.iter().filter_map(|&(key, offset)| {
            let by = self.last_processed[key as usize];
            (by > offset).then(|| (offset, self.keys.get(key), by))
        })
    }
}

impl Drop for Missed<'_> {
    fn drop(&mut self) {
        self.tracked_bytes.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
