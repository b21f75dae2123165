//! Finds the ids that a list spells otherwise than the topic does.
//!
//! Ids match byte for byte, so such an id lets a processed record through a skip list, or keeps a missed one out of a
//! keep list. Every record that the list lacks is reduced to a loose form, and marks the listed ids that share it.
//! When the slice has been read, a marked id that matched no record of its own is a respelling.

mod loose;
mod rounding;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use foldhash::HashMap;
use foldhash::fast::RandomState;

pub use self::loose::{Difference, Forms};
use self::rounding::{LongNumber, Precision};
use super::IdSet;

/// A record is compared with at most this many listed ids of one form. More than a few are not spellings of one id.
const MAX_COMPARED: usize = 16;
/// Of each kind of difference. Most may be of no use, since their listed ids can still match a later record.
const MAX_EXAMPLES: usize = 1000;
const MAX_EXAMPLE_BYTES: usize = 256;
/// Each pair of ids that are known to be two, and differ in some way, explains this many lookalikes of that kind.
const EXPLAINED_BY_A_PAIR: usize = 4;

pub struct Lookalikes {
    ids: Arc<IdSet>,
    /// Built when the first record is not in the list.
    index: OnceLock<Index>,
    /// The record's id that first marked a listed id.
    examples: Mutex<BTreeMap<Difference, HashMap<u32, Vec<u8>>>>,
}

/// A listed id that stands for a record which it did not match.
pub struct Respelling<'a> {
    pub listed: &'a [u8],
    /// The record's id, if it was kept.
    pub found: Option<Vec<u8>>,
    pub difference: Difference,
}

struct Index {
    /// The hash of a form and the index of its id, sorted. An id that is its own form is found in the list itself.
    by_form: Vec<(u32, u32)>,
    hasher: RandomState,
    /// The listed numbers that look rounded, by [`LongNumber::key`].
    rounded: HashMap<u64, u32>,
    /// For each listed id, a bit for each [`Difference`] that a record had from it.
    marks: Vec<AtomicU8>,
}

fn bit(difference: Difference) -> u8 {
    1 << difference as u8
}

impl Index {
    fn of(ids: &IdSet) -> Self {
        let marks = std::iter::repeat_with(AtomicU8::default).take(ids.len()).collect();
        let mut index =
            Self { by_form: Vec::new(), hasher: RandomState::default(), rounded: HashMap::default(), marks };
        let mut forms = Forms::default();
        for listed in 0..ids.len() as u32 {
            let id = ids.get(listed);
            let Some(bare) = loose::bare(id) else { continue };
            for form in forms.of(&bare).filter(|form| form.as_bytes() != id) {
                index.by_form.push((index.hash(form), listed));
            }
            if let Some(number) = LongNumber::parse(&bare).filter(|number| number.looks_rounded()) {
                index.rounded.insert(number.key(), listed);
            }
        }
        index.by_form.sort_unstable();
        index
    }

    fn hash(&self, form: &str) -> u32 {
        self.hasher.hash_one(form) as u32
    }

    fn is_marked(&self, listed: u32, difference: Difference) -> bool {
        self.marks[listed as usize].load(Ordering::Relaxed) & bit(difference) != 0
    }

    /// Shows `visit` the other ids of the list that `id` may be a spelling of.
    fn find(&self, ids: &IdSet, id: &[u8], bare: &str, forms: &mut Forms, mut visit: impl FnMut(u32, Difference)) {
        for form in forms.of(bare) {
            let hash = self.hash(form);
            let from_first = &self.by_form[self.by_form.partition_point(|entry| entry.0 < hash)..];
            let indexed = from_first.iter().take(MAX_COMPARED).take_while(|entry| entry.0 == hash).map(|entry| entry.1);
            let spelled_so = if form.as_bytes() == id { None } else { ids.index_of(form.as_bytes()) };
            for listed in indexed.chain(spelled_so).filter(|listed| ids.get(*listed) != id) {
                if let Some(difference) = loose::difference(ids.get(listed), id) {
                    visit(listed, difference);
                }
            }
        }
    }
}

impl Lookalikes {
    pub fn new(ids: Arc<IdSet>) -> Self {
        Self { ids, index: OnceLock::new(), examples: Mutex::default() }
    }

    /// Takes the id of a record that the list lacks. `is_unmatched` tells of a listed id, as far as is known yet.
    pub fn note(&self, id: &[u8], forms: &mut Forms, is_unmatched: impl Fn(u32) -> bool) {
        let Some(bare) = loose::bare(id) else { return };
        let index = self.index.get_or_init(|| Index::of(&self.ids));
        let mark = |listed: u32, difference: Difference| {
            let before = index.marks[listed as usize].fetch_or(bit(difference), Ordering::Relaxed);
            if before & bit(difference) == 0 && (difference == Difference::Rounding || is_unmatched(listed)) {
                self.keep_example(listed, difference, id);
            }
        };
        index.find(&self.ids, id, &bare, forms, mark);
        if !index.rounded.is_empty()
            && let Some(number) = LongNumber::parse(&bare)
        {
            let rounded = number.keys_when_rounded().into_iter().filter_map(|key| index.rounded.get(&key).copied());
            for listed in rounded.filter(|listed| self.long_number(*listed) != Some(number)) {
                mark(listed, Difference::Rounding);
            }
        }
    }

    fn keep_example(&self, listed: u32, difference: Difference, found: &[u8]) {
        let mut examples = self.examples.lock();
        let examples = examples.entry(difference).or_default();
        if examples.len() < MAX_EXAMPLES {
            examples.insert(listed, found[..found.len().min(MAX_EXAMPLE_BYTES)].to_vec());
        }
    }

    fn long_number(&self, listed: u32) -> Option<LongNumber> {
        LongNumber::parse(&loose::bare(self.ids.get(listed))?)
    }

    fn all(&self) -> Range<u32> {
        0..self.ids.len() as u32
    }

    /// Once every record has been seen: how many listed ids are respellings, and an example of each kind.
    pub fn respellings(&self, is_unmatched: impl Fn(u32) -> bool) -> (usize, Vec<Respelling<'_>>) {
        use Difference::{Case, Encoding, Notation, Rounding, Separators, Surroundings, Zeros};
        let Some(index) = self.index.get() else { return (0, Vec::new()) };
        let mut respelled = roaring::RoaringBitmap::new();
        let mut shown = Vec::new();
        for difference in [Rounding, Notation, Zeros, Case, Encoding, Surroundings, Separators] {
            let marked = self.all().filter(|listed| index.is_marked(*listed, difference));
            let suspects = match difference {
                Rounding => self.rounded(marked.collect(), &is_unmatched),
                _ => marked.filter(|listed| is_unmatched(*listed)).collect(),
            };
            if suspects.is_empty() || self.tells_ids_apart(index, difference, suspects.len(), &is_unmatched) {
                continue;
            }
            shown.push(self.example(&suspects, difference));
            respelled.extend(suspects);
        }
        (respelled.len() as usize, shown)
    }

    fn example(&self, suspects: &[u32], difference: Difference) -> Respelling<'_> {
        let examples = self.examples.lock();
        let found = |listed: &u32| examples.get(&difference)?.get(listed).cloned();
        let listed = suspects.iter().find(|listed| found(listed).is_some()).unwrap_or(&suspects[0]);
        Respelling { listed: self.ids.get(*listed), found: found(listed), difference }
    }

    /// Those of the `marked` numbers that were rounded, to judge by the file that each came from.
    fn rounded(&self, marked: Vec<u32>, is_unmatched: impl Fn(u32) -> bool) -> Vec<u32> {
        let mut files: Vec<_> = self.ids.files().iter().map(|(_, added)| added.clone()).collect();
        // Ids that came from no file.
        files.push(files.last().map_or(0, |last| last.end)..self.all().end);
        let mut rounded = Vec::new();
        for file in files {
            let from_first = &marked[marked.partition_point(|listed| *listed < file.start)..];
            let marked = &from_first[..from_first.partition_point(|listed| *listed < file.end)];
            if marked.is_empty() {
                continue;
            }
            let precision = Precision::of(file.filter_map(|listed| self.long_number(listed)));
            let is_vouched_for = |listed| self.long_number(listed).is_some_and(|number| precision.vouches_for(number));
            rounded.extend(marked.iter().filter(|&&listed| {
                precision.is_rounded_throughout() || (is_unmatched(listed) && !is_vouched_for(listed))
            }));
        }
        rounded
    }

    /// Whether this kind of difference is what tells these ids apart, as letter case does short links. Unmatched ids
    /// then resemble records by chance, and so do ids that are known to be two.
    fn tells_ids_apart(
        &self,
        index: &Index,
        difference: Difference,
        suspects: usize,
        is_unmatched: impl Fn(u32) -> bool,
    ) -> bool {
        if !matches!(difference, Difference::Case | Difference::Zeros | Difference::Separators) {
            return false;
        }
        let is_case = difference == Difference::Case;
        let mut forms = Forms::default();
        let mut has_a_distinct_lookalike = |listed: u32| {
            let both_are_in_the_topic = !is_unmatched(listed) && index.is_marked(listed, difference);
            if both_are_in_the_topic || (is_case && index.is_marked(listed, Difference::MixedCase)) {
                return true;
            }
            let id = self.ids.get(listed);
            let Some(bare) = loose::bare(id) else { return false };
            let mut both_are_listed = false;
            index.find(&self.ids, id, &bare, &mut forms, |other, found| {
                // If only one of the two matched, the list may hold one id from two exports.
                let fared_alike = is_unmatched(other) == is_unmatched(listed);
                both_are_listed |= (found == difference && fared_alike) || (is_case && found == Difference::MixedCase);
            });
            both_are_listed
        };
        let needed = suspects.div_ceil(EXPLAINED_BY_A_PAIR);
        self.all().filter(|listed| has_a_distinct_lookalike(*listed)).take(needed).count() == needed
    }
}
