//! A hash table of indexes into a list, in four bytes a slot.
//!
//! A table of millions of ids lies outside every cache. Here an entry costs one miss, and many can be fetched at once.

use crate::record::prefetch;

/// How many entries are worth [`IndexTable::prefetch`]ing together.
pub const GROUP: usize = 256;

#[derive(Default)]
pub struct IndexTable {
    /// Zero is an empty slot. Any other holds one more than an index, and bits of its hash in the rest.
    slots: Vec<u32>,
    index_mask: u32,
}

impl IndexTable {
    /// For this many `entries`, whose indexes are below `indexes`. `None` if the system refuses the memory.
    pub fn with_room(entries: usize, indexes: usize) -> Option<Self> {
        let mut slots = Vec::new();
        let length = entries + entries / 3 + 1;
        slots.try_reserve_exact(length).ok()?;
        slots.resize(length, 0);
        Some(Self { slots, index_mask: (indexes as u32 + 1).next_power_of_two() - 1 })
    }

    /// The default table has none, and so holds nothing.
    #[inline]
    pub fn has_slots(&self) -> bool {
        !self.slots.is_empty()
    }

    /// The high half of a hash chooses the slot, and the low half is kept in it.
    #[inline]
    fn first_slot(&self, hash: u64) -> usize {
        (((hash >> 32) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline]
    fn next_slot(&self, slot: usize) -> usize {
        if slot + 1 == self.slots.len() { 0 } else { slot + 1 }
    }

    /// The indexes that were inserted with this hash, and now and then another.
    #[inline]
    pub fn candidates(&self, hash: u64) -> impl Iterator<Item = u32> {
        let mut slot = self.first_slot(hash);
        std::iter::from_fn(move || {
            loop {
                let entry = *self.slots.get(slot).filter(|&&entry| entry != 0)?;
                slot = self.next_slot(slot);
                if (entry ^ hash as u32) & !self.index_mask == 0 {
                    return Some((entry & self.index_mask) - 1);
                }
            }
        })
    }

    /// The table must have room for it.
    #[inline]
    pub fn insert(&mut self, hash: u64, index: u32) {
        let mut slot = self.first_slot(hash);
        while self.slots[slot] != 0 {
            slot = self.next_slot(slot);
        }
        self.slots[slot] = hash as u32 & !self.index_mask | (index + 1);
    }

    /// Asks for the slot of this hash, and goes on without waiting for it.
    #[inline]
    pub fn prefetch_one(&self, hash: u64) {
        prefetch::line(self.slots.as_ptr().wrapping_add(self.first_slot(hash)).cast());
    }

    /// Brings the slots of these hashes into the cache. Nothing waits for one of the reads, so they overlap.
    /// Unlike [`Self::prefetch_one`], it works on every processor.
    pub fn prefetch(&self, hashes: &[u64]) {
        let entries = hashes.iter().filter_map(|&hash| self.slots.get(self.first_slot(hash)));
        std::hint::black_box(entries.fold(0, |all, entry| all | entry));
    }
}
