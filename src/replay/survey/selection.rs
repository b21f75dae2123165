//! The rules that choose records, and what they say of one record.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use crate::Record;
use crate::choose::{Filter, IdSet, IdSource, Undecided};

pub type Predicate = Arc<dyn Fn(&Record<'_>) -> bool + Send + Sync>;

#[derive(Clone, Default)]
pub struct Selection {
    pub id: Option<IdSource>,
    pub skip_ids: Option<Arc<IdSet>>,
    pub only_ids: Option<Arc<IdSet>>,
    pub filter: Option<Arc<Filter>>,
    pub predicate: Option<Predicate>,
    pub undecided: IfUndecided,
    pub overtaken: IfOvertaken,
    pub expect: Option<RangeInclusive<u64>>,
}

/// For a record that lacks the id, or on which the filter fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IfUndecided {
    #[default]
    Refuse,
    Skip,
    Keep,
}

/// For a chosen record whose key has a later record that was processed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IfOvertaken {
    #[default]
    Warn,
    Refuse,
    Skip,
    Ignore,
}

impl Selection {
    pub fn has_lists(&self) -> bool {
        self.skip_ids.is_some() || self.only_ids.is_some()
    }

    pub fn has_rules(&self) -> bool {
        self.has_lists() || self.filter.is_some() || self.predicate.is_some()
    }

    pub fn needs_survey(&self) -> bool {
        self.has_rules() || self.expect.is_some()
    }

    /// Where the key is the id, the records of a key are all processed or all missed.
    pub fn minds_overtaking(&self) -> bool {
        self.has_lists() && self.overtaken != IfOvertaken::Ignore && !self.id.as_ref().is_some_and(IdSource::is_key)
    }
}

/// The rule that left a record out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    SkipIds,
    OnlyIds,
    Filter,
    Undecided,
    Overtaken,
    /// In a replay into the source itself, the job wrote this record.
    OwnRecord,
}

/// An id list, and how many records each of its ids has matched: 0, 1, or 2 for more.
pub struct Matches {
    pub ids: Arc<IdSet>,
    counts: Vec<AtomicU8>,
}

impl Matches {
    fn new(ids: &Arc<IdSet>) -> Self {
        Self { ids: ids.clone(), counts: std::iter::repeat_with(AtomicU8::default).take(ids.len()).collect() }
    }

    fn count(&self, id: &[u8]) -> bool {
        let Some(index) = self.ids.index_of(id) else { return false };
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
    pub fn rule_against(&self, record: &Record<'_>, scratch: &mut Vec<u8>) -> Result<Option<Rule>, Undecided> {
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

    fn list_against(&self, record: &Record<'_>, scratch: &mut Vec<u8>) -> Result<Option<Rule>, Undecided> {
        let Some(source) = self.selection.id.as_ref().filter(|_| self.selection.has_lists()) else { return Ok(None) };
        let id = source.extract(record, scratch)?;
        let is_skipped = self.skip.as_ref().is_some_and(|list| list.count(id));
        let is_kept = self.only.as_ref().is_none_or(|list| list.count(id));
        Ok(if is_skipped { Some(Rule::SkipIds) } else { (!is_kept).then_some(Rule::OnlyIds) })
    }

    /// For a record outside the slice, which does not count as a match.
    pub fn skip_list_has(&self, record: &Record<'_>, scratch: &mut Vec<u8>) -> bool {
        let (Some(source), Some(list)) = (&self.selection.id, &self.skip) else { return false };
        source.extract(record, scratch).is_ok_and(|id| list.ids.index_of(id).is_some())
    }
}
