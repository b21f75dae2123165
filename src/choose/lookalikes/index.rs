//! Finds the listed ids that an id may be a spelling of.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;

use super::rounding::LongNumber;
use super::{Difference, Forms, loose};
use crate::choose::IdSet;

/// An id is compared with at most this many listed ids of one form. More than a few are not spellings of one id.
const MAX_COMPARED: usize = 16;
/// One form in 16 that is not listed then gets past the filter. Fewer forms to a word would take more memory.
const FORMS_PER_FILTER_WORD: usize = 4;

#[derive(Default)]
pub struct FormIndex {
    /// The hash of a form and the index of its id, sorted.
    by_form: Vec<(u32, u32)>,
    /// A bit for each hash in `by_form`. Most records resemble no listed id, and this spares them the binary search.
    filter: Vec<u64>,
    /// Whether a listed id is its own form, as a number or a UUID is. It is found in the list, not in `by_form`.
    has_own_forms: bool,
    hasher: RandomState,
    /// The listed numbers that look rounded, by [`LongNumber::key`].
    rounded: HashMap<u64, u32>,
}

impl FormIndex {
    pub fn of(ids: &IdSet) -> Self {
        let mut index = Self::default();
        let mut forms = Forms::default();
        for listed in 0..ids.len() as u32 {
            let id = ids.get(listed);
            let Some(bare) = loose::bare(id) else { continue };
            for form in forms.of(&bare) {
                if form == id {
                    index.has_own_forms = true;
                } else {
                    index.by_form.push((index.hasher.hash_one(form) as u32, listed));
                }
            }
            if let Some(number) = LongNumber::parse(&bare).filter(|number| number.looks_rounded()) {
                index.rounded.insert(number.key(), listed);
            }
        }
        index.by_form.sort_unstable();
        index.filter = vec![0; index.by_form.len() / FORMS_PER_FILTER_WORD + 1];
        for &(hash, _) in &index.by_form {
            let (word, bit) = index.filter_position(hash);
            index.filter[word] |= bit;
        }
        index
    }

    /// The high bits of the hash choose the word, and the low ones the bit.
    fn filter_position(&self, hash: u32) -> (usize, u64) {
        let word = (u64::from(hash) * self.filter.len() as u64) >> u32::BITS;
        (word as usize, 1 << (hash % u64::BITS))
    }

    /// The listed ids that are indexed under this form's hash.
    fn with_form(&self, form: &[u8]) -> impl Iterator<Item = u32> {
        let hash = self.hasher.hash_one(form) as u32;
        let (word, bit) = self.filter_position(hash);
        let entries = match self.filter[word] & bit {
            0 => &[],
            _ => &self.by_form[self.by_form.partition_point(|(other, _)| *other < hash)..],
        };
        entries.iter().take(MAX_COMPARED).take_while(move |(other, _)| *other == hash).map(|(_, listed)| *listed)
    }

    /// Calls `visit` with each other listed id that `id` may be a spelling of, or that may be `id` rounded.
    pub fn find(&self, ids: &IdSet, id: &[u8], forms: &mut Forms, mut visit: impl FnMut(u32, Difference)) {
        let Some(bare) = loose::bare(id) else { return };
        for form in forms.of(&bare) {
            let form_itself = if self.has_own_forms && form != id { ids.index_of(form) } else { None };
            for listed in self.with_form(form).chain(form_itself).filter(|listed| ids.get(*listed) != id) {
                if let Some(difference) = Difference::between(ids.get(listed), id) {
                    visit(listed, difference);
                }
            }
        }
        if !self.rounded.is_empty()
            && let Some(number) = LongNumber::parse(&bare)
        {
            for &listed in number.keys_when_rounded().iter().filter_map(|key| self.rounded.get(key)) {
                if LongNumber::of_id(ids.get(listed)) != Some(number) {
                    visit(listed, Difference::Rounding);
                }
            }
        }
    }
}
