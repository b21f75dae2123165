//! What a selection says of one record, and how its lists have fared.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use super::{Rule, Selection};
use crate::Record;
use crate::choose::{Forms, IdSet, IdSource, Lookalikes, Undecided};

/// Buffers that one record after another uses.
#[derive(Default)]
pub struct Scratch {
    pub id: Vec<u8>,
    forms: Forms,
}

/// An id list, and how many records each of its ids has matched: 0, 1, or 2 for more.
pub struct Matches {
    pub ids: Arc<IdSet>,
    pub lookalikes: Lookalikes,
    counts: Vec<AtomicU8>,
}

impl Matches {
    fn new(ids: &Arc<IdSet>) -> Self {
        let counts = std::iter::repeat_with(AtomicU8::default).take(ids.len()).collect();
        Self { ids: ids.clone(), lookalikes: Lookalikes::new(ids.clone()), counts }
    }

    /// Takes note of a record's id, and says whether the list has it.
    fn count(&self, id: &[u8], forms: &mut Forms) -> bool {
        let Some(index) = self.ids.index_of(id) else {
            self.lookalikes.note(id, forms, |index| self.is_unmatched(index));
            return false;
        };
        let one_more = |count| (count < 2).then_some(count + 1);
        let _ = self.counts[index as usize].fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more);
        true
    }

    /// The ids that have matched at least this many records.
    pub fn at_least(&self, records: u8) -> impl Iterator<Item = &[u8]> {
        self.all().filter(move |&index| self.records(index) >= records).map(|index| self.ids.get(index))
    }

    /// Of the ids at these indexes, those that have matched no record.
    pub fn unmatched(&self, indexes: Range<u32>) -> impl Iterator<Item = &[u8]> {
        indexes.filter(|&index| self.is_unmatched(index)).map(|index| self.ids.get(index))
    }

    pub fn is_unmatched(&self, index: u32) -> bool {
        self.records(index) == 0
    }

    pub fn all(&self) -> Range<u32> {
        0..self.ids.len() as u32
    }

    fn records(&self, index: u32) -> u8 {
        self.counts[index as usize].load(Ordering::Relaxed)
    }
}

/// A selection at work.
pub struct Judge {
    pub selection: Selection,
    pub skip: Option<Matches>,
    pub only: Option<Matches>,
}

impl Judge {
    pub fn new(selection: &Selection) -> Self {
        let [skip, only] = [&selection.skip_ids, &selection.only_ids].map(|ids| ids.as_ref().map(Matches::new));
        Self { selection: selection.clone(), skip, only }
    }

    /// The rule that leaves `record` out, if one does. A rule that says no outweighs one that cannot decide.
    pub fn rule_against(&self, record: &Record<'_>, scratch: &mut Scratch) -> Result<Option<Rule>, Undecided> {
        let by_lists = self.list_against(record, scratch);
        if matches!(by_lists, Ok(Some(_))) {
            return by_lists;
        }
        let Selection { filter, predicate, .. } = &self.selection;
        if predicate.as_ref().is_some_and(|keeps| !keeps(record)) {
            return Ok(Some(Rule::Filter));
        }
        match filter.as_ref().map_or(Ok(true), |filter| filter.matches(record)) {
            Ok(false) => Ok(Some(Rule::Filter)),
            by_filter => by_lists.and(by_filter.map(|_| None)),
        }
    }

    fn list_against(&self, record: &Record<'_>, scratch: &mut Scratch) -> Result<Option<Rule>, Undecided> {
        let Some(source) = self.selection.id.as_ref().filter(|_| self.selection.has_lists()) else { return Ok(None) };
        let id = source.extract(record, &mut scratch.id)?;
        let is_skipped = self.skip.as_ref().is_some_and(|list| list.count(id, &mut scratch.forms));
        let is_kept = self.only.as_ref().is_none_or(|list| list.count(id, &mut scratch.forms));
        Ok(if is_skipped { Some(Rule::SkipIds) } else { (!is_kept).then_some(Rule::OnlyIds) })
    }

    /// Whether `--id offset` and `--id original-offset` would part ways over `record`.
    pub fn offset_is_ambiguous(&self, record: &Record<'_>, scratch: &mut Scratch) -> bool {
        if self.selection.id != Some(IdSource::Offset) || !self.selection.has_lists() {
            return false;
        }
        let mut passes_lists = |source: IdSource| {
            let id = source.extract(record, &mut scratch.id).ok()?;
            let has = |list: &Matches| list.ids.index_of(id).is_some();
            Some(!self.skip.as_ref().is_some_and(has) && self.only.as_ref().is_none_or(has))
        };
        passes_lists(IdSource::OriginalOffset)
            .is_some_and(|by_original| passes_lists(IdSource::Offset) != Some(by_original))
    }
}
