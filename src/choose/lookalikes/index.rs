//! Finds the listed ids that an id may be a spelling of.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;

use super::rounding::LongNumber;
use super::{Difference, Forms, loose};
use crate::choose::index_table::IndexTable;
use crate::choose::list::SPREADSHEET_DIGITS;
use crate::choose::{HashFilter, IdSet};

/// An id is compared with at most this many listed ids of one form. More than a few are not spellings of one id.
const MAX_COMPARED: usize = 16;
/// Up to this many forms, their filter stays in the CPU's cache.
const MAX_FILTERED_FORMS: usize = 500_000;

#[derive(Default)]
pub struct FormIndex {
    /// The index of each id, under the hash of each of its forms.
    by_form: IndexTable,
    /// Holds the hashes in `by_form`. Most forms are not in the table, and this shows that sooner.
    filter: Option<HashFilter>,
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
        // The forms are counted first, since keeping their hashes would take more memory than the table does.
        let mut other_forms = 0;
        for listed in 0..ids.len() as u32 {
            let id = ids.get(listed);
            if loose::is_plain_number(&id) && id.len() <= SPREADSHEET_DIGITS {
                index.has_own_forms = true;
                continue;
            }
            let Some(bare) = loose::bare(&id) else { continue };
            for form in forms.of(&bare) {
                index.has_own_forms |= form == &*id;
                other_forms += usize::from(form != &*id);
            }
            if let Some(number) = LongNumber::parse(&bare).filter(|number| number.looks_rounded()) {
                index.rounded.insert(number.key(), listed);
            }
        }
        if other_forms == 0 {
            return index;
        }
        index.by_form = IndexTable::with_room(other_forms, ids.len()).expect("the list has left memory to spare");
        index.filter = (other_forms <= MAX_FILTERED_FORMS).then(|| HashFilter::with_capacity(other_forms));
        for listed in 0..ids.len() as u32 {
            let id = ids.get(listed);
            let Some(bare) = loose::bare(&id) else { continue };
            for hash in forms.of(&bare).filter(|form| *form != &*id).map(|form| index.hasher.hash_one(form)) {
                if index.by_form.candidates(hash).count() < MAX_COMPARED {
                    index.by_form.insert(hash, listed);
                    index.filter.iter_mut().for_each(|filter| filter.extend(&[hash]));
                }
            }
        }
        index
    }

    /// Whether it is plain at a glance that [`Self::find`] would find nothing.
    #[inline]
    pub fn rules_out(&self, id: &[u8]) -> bool {
        !self.by_form.has_slots() && self.rounded.is_empty() && loose::is_plain_number(id)
    }

    /// Calls `visit` with each other listed id that `id` may be a spelling of, or that may be `id` rounded.
    pub fn find(&self, ids: &IdSet, id: &[u8], forms: &mut Forms, mut visit: impl FnMut(u32, Difference)) {
        let Some(bare) = loose::bare(id) else { return };
        for form in forms.of(&bare) {
            let form_itself = if self.has_own_forms && form != id { ids.index_of(form) } else { None };
            let hash = self.hasher.hash_one(form);
            if form_itself.is_none() && self.filter.as_ref().is_some_and(|filter| !filter.may_have(hash)) {
                continue;
            }
            for listed in self.by_form.candidates(hash).chain(form_itself) {
                let listed_id = ids.get(listed);
                if *listed_id != *id
                    && let Some(difference) = Difference::between(&listed_id, id)
                {
                    visit(listed, difference);
                }
            }
        }
        if !self.rounded.is_empty()
            && let Some(number) = LongNumber::parse(&bare)
        {
            for &listed in number.keys_when_rounded().iter().filter_map(|key| self.rounded.get(key)) {
                if LongNumber::of_id(&ids.get(listed)) != Some(number) {
                    visit(listed, Difference::Rounding);
                }
            }
        }
    }
}
