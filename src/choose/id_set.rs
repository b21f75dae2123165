//! A set of ids, each with an index that counts up from 0. An id takes about ten bytes beyond its own length.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;
use std::path::Path;

use foldhash::quality::RandomState;
use twox_hash::XxHash3_128;

use super::identity::push_part;
use super::index_table::{GROUP, IndexTable};
use super::list::{self, ListFormat, ShortenedIds};
use super::packed_ids::{PackedId, PackedIds};
use super::{HashFilter, IdForm};
use crate::{Code, Error, Result, Warning, text_file};

const MAX_IDS: usize = 100_000_000;
/// The set can report that memory has run out, but any other allocation would abort the process. So a set of
/// [`LARGE_SET_BYTES`] or more grows only while this much is left for the rest of the run.
const MIN_SPARE_BYTES: usize = 256 << 20;
const LARGE_SET_BYTES: usize = 64 << 20;
/// Up to this many ids, their filter stays in the CPU's cache, where their table does not.
const MAX_FILTERED_IDS: usize = 500_000;
const SHORTER_SLICE: &str = "take a shorter slice at a time, with the ids of that slice";

#[derive(Default)]
pub struct IdSet {
    /// In the order of their indexes.
    ids: PackedIds,
    indexes: IndexTable,
    /// How many ids the table has room for.
    capacity: usize,
    /// How many ids it is likely to hold when the file that is being read has ended, or 0.
    expected: usize,
    hasher: RandomState,
    shortened: ShortenedIds,
    files: Vec<(String, Range<u32>)>,
    empty_file: Option<String>,
    /// The form of each part of the ids in a file. Without any, an id is one part, taken as it is.
    forms: Vec<IdForm>,
}

impl IdSet {
    pub fn with_forms(forms: &[IdForm]) -> Self {
        Self { forms: forms.into(), ..Self::default() }
    }

    /// Adds an id that a program has given. If it has several parts, tabs stand between them.
    pub fn add(&mut self, id: &[u8]) -> Result<()> {
        let parts = self.forms.len().max(1);
        let wrong = |problem: String| Error::invalid(Code::IdList, format!("the id {} {problem}", super::shown(id)));
        let found: Vec<_> = id.split(|byte| parts > 1 && *byte == b'\t').collect();
        if found.len() != parts {
            return Err(wrong(format!("does not have {parts} parts with tabs between them")));
        }
        let mut spelled = Vec::new();
        for (index, part) in found.into_iter().enumerate() {
            let form = self.forms.get(index).copied().unwrap_or_default();
            push_part(part, form, parts, &mut spelled).map_err(|kind| wrong(format!("is not {kind}")))?;
        }
        self.insert(&spelled).map(drop)
    }

    /// Adds the ids of a file, or of standard input for `-`.
    pub fn load(&mut self, path: &Path, format: &ListFormat) -> Result<Vec<Warning>> {
        let name = text_file::name(path);
        let first_index = self.len() as u32;
        let mut shortened = std::mem::take(&mut self.shortened);
        let forms = self.forms.clone();
        let mut group = PackedIds::default();
        // Only in a plain list are the ids all that the file holds.
        let file_bytes =
            path.metadata().ok().filter(|_| matches!(format, ListFormat::Plain)).map_or(0, |file| file.len());
        let mut read_bytes = 0;
        let mut insert = |id: &[u8]| {
            read_bytes += id.len() + 1;
            group.push(PackedId::of(id, &mut [0; _]));
            if group.len() < GROUP {
                return Ok(());
            }
            let added = self.len() - first_index as usize;
            self.expected = first_index as usize + (added as f64 * file_bytes as f64 / read_bytes as f64) as usize;
            self.insert_group(&mut group)
        };
        let warnings = list::read(path, format, &forms, &mut shortened, &mut insert);
        let warnings = warnings.and_then(|warnings| self.insert_group(&mut group).map(|()| warnings));
        self.expected = 0;
        let warnings = warnings.map_err(|error| error.within(&name))?;
        shortened.check()?;
        self.shortened = shortened;
        if read_bytes == 0 {
            self.empty_file.get_or_insert_with(|| name.clone());
        }
        self.files.push((name, first_index..self.len() as u32));
        Ok(warnings)
    }

    /// The name of each file, and the indexes of its ids that no earlier file had.
    pub fn files(&self) -> &[(String, Range<u32>)] {
        &self.files
    }

    /// The first file that held no id.
    pub fn empty_file(&self) -> Option<&str> {
        self.empty_file.as_deref()
    }

    /// The index of `id`, which is the set's former length if the id is new. If memory runs out, the set is emptied.
    pub fn insert(&mut self, id: &[u8]) -> Result<u32> {
        let buffer = &mut [0; _];
        let id = PackedId::of(id, buffer);
        self.insert_packed(self.hash(id), id)
    }

    /// Empties `group`.
    fn insert_group(&mut self, group: &mut PackedIds) -> Result<()> {
        let hashes = Vec::from_iter((0..group.len() as u32).map(|index| self.hash(group.get(index))));
        self.indexes.prefetch(&hashes);
        (0..).zip(hashes).try_for_each(|(index, hash)| self.insert_packed(hash, group.get(index)).map(drop))?;
        group.clear();
        Ok(())
    }

    #[inline]
    fn insert_packed(&mut self, hash: u64, id: PackedId<'_>) -> Result<u32> {
        if let Some(index) = self.find(hash, id) {
            return Ok(index);
        }
        if self.ids.bytes() + id.stored_bytes() > u32::MAX as usize || self.len() == MAX_IDS {
            let message = "the ids are over the limit of 100 million, or of 4 GiB in all";
            return Err(Error::invalid(Code::TooManyIds, message).with_hint(SHORTER_SLICE));
        }
        let is_full = self.len() == self.capacity || !self.ids.has_room_for(id);
        if is_full && self.grow(id).is_none() {
            let ids = self.len();
            let mebibytes = self.ids.bytes() >> 20;
            // Freed first, because the message needs memory too.
            *self = Self::default();
            let message =
                format!("the ids do not fit in memory, which ran out after {ids} of them, {mebibytes} MiB in all");
            return Err(Error::invalid(Code::TooManyIds, message)
                .with_hint(format!("give the process more memory, or {SHORTER_SLICE}")));
        }
        let index = self.len() as u32;
        self.ids.push(id);
        self.indexes.insert(hash, index);
        Ok(index)
    }

    /// Makes room for `id`. `None` if the system refuses the memory.
    #[cold]
    fn grow(&mut self, id: PackedId<'_>) -> Option<()> {
        self.ids.make_room_for(id)?;
        if self.len() == self.capacity {
            // Freed first, so that the two tables are never held at once.
            self.indexes = IndexTable::default();
            // Each growth rehashes every id, so the table grows up to eightfold if that many are expected.
            let wanted = (self.expected + self.expected / 16).clamp(self.len() + self.len() / 2, 8 * self.len());
            self.capacity = wanted.clamp(1024, MAX_IDS);
            self.indexes = IndexTable::with_room(self.capacity, self.capacity)?;
            let mut hashes = Vec::with_capacity(GROUP);
            for first in (0..self.len()).step_by(GROUP) {
                let group = first as u32..self.len().min(first + GROUP) as u32;
                hashes.extend(group.clone().map(|index| self.hash(self.ids.get(index))));
                self.indexes.prefetch(&hashes);
                hashes.drain(..).zip(group).for_each(|(hash, index)| self.indexes.insert(hash, index));
            }
        }
        if self.ids.bytes() >= LARGE_SET_BYTES {
            // The memory is asked for and never touched. `black_box` keeps the compiler from leaving the request out.
            let mut spare = Vec::<u8>::new();
            spare.try_reserve_exact(MIN_SPARE_BYTES).ok()?;
            std::hint::black_box(&spare);
        }
        Some(())
    }

    /// A hash of the ids that does not depend on their order. Frozen commands hold it, so it must never change.
    pub fn digest(&self) -> u128 {
        let hashes = (0..self.len() as u32).map(|index| self.ids.get(index).with_unpacked(XxHash3_128::oneshot));
        hashes.fold(0, u128::wrapping_add)
    }

    #[inline]
    fn hash(&self, id: PackedId<'_>) -> u64 {
        self.hasher.hash_one(id.bytes)
    }

    #[inline]
    fn find(&self, hash: u64, id: PackedId<'_>) -> Option<u32> {
        self.indexes.candidates(hash).find(|index| self.ids.get(*index) == id)
    }

    #[inline]
    pub fn index_of(&self, id: &[u8]) -> Option<u32> {
        let buffer = &mut [0; _];
        let id = PackedId::of(id, buffer);
        self.find(self.hash(id), id)
    }

    /// Asks for the memory that [`Self::index_of`] will read first.
    #[inline]
    pub fn prefetch(&self, id: &[u8]) {
        self.indexes.prefetch_one(self.hash(PackedId::of(id, &mut [0; _])));
    }

    /// Of the `hash` of each id. It shows sooner than [`Self::index_of`] that one is absent. `None` if it would not.
    pub fn filter(&self, hash: impl Fn(&[u8]) -> u64) -> Option<HashFilter> {
        (self.len() <= MAX_FILTERED_IDS).then(|| {
            // At half the usual size it lets a few more through, and more of it stays in the cache.
            let mut filter = HashFilter::with_capacity(self.len().div_ceil(2));
            (0..self.len() as u32).for_each(|index| filter.extend(&[self.ids.get(index).with_unpacked(&hash)]));
            filter
        })
    }

    #[inline]
    pub fn get(&self, index: u32) -> Cow<'_, [u8]> {
        self.ids.get(index).unpacked()
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl std::fmt::Debug for IdSet {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "IdSet({} ids)", self.len())
    }
}
