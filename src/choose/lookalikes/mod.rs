//! Finds the ids that a list spells otherwise than the topic does.
//!
//! Ids match byte for byte, so such an id lets a processed record through a skip list, or keeps a missed one out of a
//! keep list. Every record that the list lacks marks the listed ids that resemble its id. When the slice has been read,
//! a marked id that matched no record of its own is a respelling.

mod difference;
mod index;
mod loose;
mod rounding;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;

use self::difference::Difference;
use self::index::FormIndex;
pub use self::loose::Forms;
use self::rounding::{LongNumber, Precision};
use super::IdSet;

/// For each kind of difference. Many are kept, because the listed id of each may still match a later record.
const MAX_EXAMPLES: usize = 1000;
const MAX_EXAMPLE_BYTES: usize = 256;
/// How many suspects are put down to chance for each listed id that resembles another id and is known to differ from
/// it. With fewer, sound lists of short ids would be refused. With more, a few such ids would excuse a respelled list.
const SUSPECTS_PER_DISTINCT_ID: usize = 4;

pub struct Lookalikes {
    ids: Arc<IdSet>,
    /// Built when the first record is not in the list.
    index: OnceLock<FormIndex>,
    /// For each listed id, a bit for each [`Difference`] that a record's id had from it.
    marks: Vec<AtomicU8>,
    /// For some listed ids, the record's id that first marked them.
    examples: Mutex<BTreeMap<Difference, HashMap<u32, Vec<u8>>>>,
}

/// A listed id that stands for a record which it did not match.
pub struct Respelling<'a> {
    pub listed: Cow<'a, [u8]>,
    /// The record's id, if it was kept.
    pub found: Option<Vec<u8>>,
    pub difference: Difference,
}

impl Lookalikes {
    pub fn new(ids: Arc<IdSet>) -> Self {
        let marks = std::iter::repeat_with(AtomicU8::default).take(ids.len()).collect();
        Self { ids, index: OnceLock::new(), marks, examples: Mutex::default() }
    }

    /// Takes the id of a record that the list lacks. `is_unmatched` says whether a listed id has matched no record yet.
    #[inline(always)]
    pub fn note(&self, id: &[u8], forms: &mut Forms, is_unmatched: impl Fn(u32) -> bool) {
        let index = self.index.get_or_init(|| FormIndex::of(&self.ids));
        if !index.rules_out(id) {
            self.mark_resembling(index, id, forms, is_unmatched);
        }
    }

    #[inline(never)]
    fn mark_resembling(&self, index: &FormIndex, id: &[u8], forms: &mut Forms, is_unmatched: impl Fn(u32) -> bool) {
        index.find(&self.ids, id, forms, |listed, difference| {
            let bit = 1 << difference as u8;
            let is_new = self.marks[listed as usize].fetch_or(bit, Ordering::Relaxed) & bit == 0;
            if is_new && (difference == Difference::Rounding || is_unmatched(listed)) {
                let mut examples = self.examples.lock();
                let examples = examples.entry(difference).or_default();
                if examples.len() < MAX_EXAMPLES {
                    examples.insert(listed, id[..id.len().min(MAX_EXAMPLE_BYTES)].to_vec());
                }
            }
        });
    }

    /// Frees the index and the marks. No respelling can be found after that.
    pub fn forget(&mut self) {
        *self = Self::new(Arc::default());
    }

    fn is_marked(&self, listed: u32, difference: Difference) -> bool {
        self.marks[listed as usize].load(Ordering::Relaxed) & (1 << difference as u8) != 0
    }

    /// Once every record has been seen: how many listed ids are respellings, and an example of each kind.
    pub fn respellings(&self, is_unmatched: impl Fn(u32) -> bool) -> (usize, Vec<Respelling<'_>>) {
        use Difference::{Case, Encoding, Notation, Rounding, Separators, Surroundings, Zeros};
        let mut respelled = roaring::RoaringBitmap::new();
        let mut examples = Vec::new();
        for difference in [Rounding, Notation, Zeros, Case, Encoding, Surroundings, Separators] {
            let marked = (0..self.ids.len() as u32).filter(|listed| self.is_marked(*listed, difference));
            let suspects = match difference {
                Rounding => self.rounded(marked.collect(), &is_unmatched),
                _ => marked.filter(|listed| is_unmatched(*listed)).collect(),
            };
            let may_be_chance = matches!(difference, Case | Zeros | Separators);
            if suspects.is_empty() || (may_be_chance && self.tells_ids_apart(difference, suspects.len(), &is_unmatched))
            {
                continue;
            }
            examples.push(self.example(&suspects, difference));
            respelled.extend(suspects);
        }
        (respelled.len() as usize, examples)
    }

    fn example(&self, suspects: &[u32], difference: Difference) -> Respelling<'_> {
        let examples = self.examples.lock();
        let found = |listed: &u32| examples.get(&difference)?.get(listed).cloned();
        let listed = suspects.iter().find(|listed| found(listed).is_some()).unwrap_or(&suspects[0]);
        Respelling { listed: self.ids.get(*listed), found: found(listed), difference }
    }

    /// Those of the `marked` numbers that were rounded, to judge by the file that each came from.
    fn rounded(&self, marked: Vec<u32>, is_unmatched: impl Fn(u32) -> bool) -> Vec<u32> {
        let long_number = |listed| LongNumber::of_id(&self.ids.get(listed));
        let mut files: Vec<_> = self.ids.files().iter().map(|(_, indexes)| indexes.clone()).collect();
        // Ids that came from no file.
        files.push(files.last().map_or(0, |last| last.end)..self.ids.len() as u32);
        let mut rounded = Vec::new();
        for file in files {
            let mut in_file: Vec<_> = marked.iter().copied().filter(|listed| file.contains(listed)).collect();
            if in_file.is_empty() {
                continue;
            }
            let precision = Precision::of(file.filter_map(long_number));
            if !precision.is_rounded_throughout() {
                let is_exact = |listed| long_number(listed).is_some_and(|number| precision.vouches_for(number));
                in_file.retain(|&listed| is_unmatched(listed) && !is_exact(listed));
            }
            rounded.extend(in_file);
        }
        rounded
    }

    /// Whether this kind of difference separates real ids here, as letter case does in short links. If so, that many
    /// unmatched ids resemble records by chance. The evidence is lookalikes that are known to be two ids.
    fn tells_ids_apart(&self, difference: Difference, suspects: usize, is_unmatched: impl Fn(u32) -> bool) -> bool {
        let index = self.index.get().expect("there are suspects, so a record has been noted");
        let is_case = difference == Difference::Case;
        let mut forms = Forms::default();
        let has_distinct_lookalike = |&listed: &u32| {
            let both_are_in_the_topic = !is_unmatched(listed) && self.is_marked(listed, difference);
            if both_are_in_the_topic || (is_case && self.is_marked(listed, Difference::MixedCase)) {
                return true;
            }
            let mut both_are_listed = false;
            index.find(&self.ids, &self.ids.get(listed), &mut forms, |other, found| {
                // If only one of the two matched, the list may hold one id from two exports.
                let fared_alike = is_unmatched(other) == is_unmatched(listed);
                both_are_listed |= (found == difference && fared_alike) || (is_case && found == Difference::MixedCase);
            });
            both_are_listed
        };
        let needed = suspects.div_ceil(SUSPECTS_PER_DISTINCT_ID);
        (0..self.ids.len() as u32).filter(has_distinct_lookalike).take(needed).count() == needed
    }
}
