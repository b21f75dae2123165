//! What the rules say of one record, and how the ids of their lists have fared.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use super::findings::Rule;
use super::repeats;
use crate::Record;
use crate::choose::{Forms, HashFilter, IdSet, Identity, Lookalikes, PlainId, Undecided};
use crate::read::MAX_GROUP;
use crate::record::LetterRoute;
use crate::replay::rules::LoadedRules;

/// A record's id. One hash of it serves the lists' filters and the search for repeats.
#[derive(Clone, Copy)]
pub struct RecordId<'a> {
    pub bytes: &'a [u8],
    pub hash: u64,
    /// There is one list, and its filter has ruled the id out already.
    is_ruled_out: bool,
}

impl<'a> RecordId<'a> {
    #[inline(always)]
    fn of(bytes: &'a [u8]) -> Self {
        Self { bytes, hash: repeats::hash(bytes), is_ruled_out: false }
    }
}

/// The rules at work in one survey.
pub struct RuleEvaluator {
    pub rules: LoadedRules,
    pub skip_list: Option<ListMatches>,
    pub keep_list: Option<ListMatches>,
    /// Set if a list needs the records' ids, and those can be found without a copy.
    pub plain_id: Option<PlainId>,
    pub looks_for_overtaken: bool,
    pub looks_for_repeats: bool,
}

impl RuleEvaluator {
    pub fn new(rules: &LoadedRules) -> Self {
        let has_list = rules.skip_ids.is_some() || rules.only_ids.is_some();
        Self {
            rules: rules.clone(),
            skip_list: rules.skip_ids.as_ref().map(|ids| ListMatches::new("skip", ids)),
            keep_list: rules.only_ids.as_ref().map(|ids| ListMatches::new("keep", ids)),
            plain_id: rules.identity.as_ref().filter(|_| has_list).and_then(Identity::plain),
            looks_for_overtaken: rules.look_for_overtaken(),
            looks_for_repeats: rules.look_for_repeats(),
        }
    }

    pub fn lists(&self) -> impl Iterator<Item = &ListMatches> {
        self.skip_list.iter().chain(&self.keep_list)
    }

    /// Whether nothing but lists decides on a record that is no dead letter.
    pub fn has_only_lists(&self) -> bool {
        self.rules.predicate.is_none() && self.rules.filter.is_none()
    }

    /// For each of the `records`, what [`Self::id_for_lists`] would give, if that stands in the record as it is.
    #[inline(always)]
    pub fn plain_ids<'a>(&self, records: &[Record<'a>]) -> [Option<RecordId<'a>>; MAX_GROUP] {
        let mut texts = [None; MAX_GROUP];
        let texts = &mut texts[..records.len()];
        if let Some(plain) = &self.plain_id {
            plain.find(records, texts);
        }
        let mut ids = [None; MAX_GROUP];
        for (id, text) in ids.iter_mut().zip(texts) {
            *id = text.map(RecordId::of);
        }
        // Nothing here waits for a read, so the reads of the group overlap.
        if let (Some(list), None) | (None, Some(list)) = (&self.skip_list, &self.keep_list)
            && let Some(filter) = &list.filter
        {
            let ids = &mut ids[..records.len()];
            ids.iter_mut().flatten().for_each(|id| id.is_ruled_out = !filter.may_have(id.hash));
            ids.iter().flatten().filter(|id| !id.is_ruled_out).for_each(|id| list.ids.prefetch(id.bytes));
        }
        ids
    }

    /// `None` if there is no list that would need the record's id, or if it has none. `undecided` then says why.
    ///
    /// A reason is not returned, here or below, since moving a large result that was just written stalls the processor.
    #[inline(always)]
    pub fn id_for_lists<'a>(
        &self,
        record: &Record<'a>,
        buffer: &'a mut Vec<u8>,
        undecided: &mut Option<Undecided>,
    ) -> Option<RecordId<'a>> {
        let identity = self.rules.identity.as_ref().filter(|_| self.skip_list.is_some() || self.keep_list.is_some())?;
        identity.extract(record, buffer).map_err(|reason| *undecided = Some(reason)).ok().map(RecordId::of)
    }

    /// The list that leaves out a record with this id, if one does.
    #[inline(always)]
    pub fn list_against(&self, id: RecordId<'_>, topic_index: usize, forms: &mut Forms) -> Option<Rule> {
        // Both lists are asked, so that both count their matches.
        if let Some(list) = &self.keep_list
            && !list.note(id, topic_index, forms)
        {
            let is_skipped = self.skip_list.as_ref().is_some_and(|list| list.note(id, topic_index, forms));
            return Some(if is_skipped { Rule::SkipIds } else { Rule::OnlyIds });
        }
        self.skip_list.as_ref()?.note(id, topic_index, forms).then_some(Rule::SkipIds)
    }

    /// The rule that leaves `record` out, if one does. A filter that cannot decide sets `undecided`, unless that
    /// is set already. A rule that says no outweighs it.
    #[inline(always)]
    pub fn rule_against(
        &self,
        record: &Record<'_>,
        id: Option<RecordId<'_>>,
        topic_index: usize,
        forms: &mut Forms,
        undecided: &mut Option<Undecided>,
    ) -> Option<Rule> {
        if record.letter.is_some_and(|letter| matches!(letter.route, LetterRoute::NotAsked)) {
            return Some(Rule::Origin);
        }
        if let Some(id) = id
            && let Some(rule) = self.list_against(id, topic_index, forms)
        {
            return Some(rule);
        }
        if self.rules.predicate.as_ref().is_some_and(|keeps| !keeps(record)) {
            return Some(Rule::Filter);
        }
        if let Some(filter) = &self.rules.filter {
            match filter.matches(record, &self.rules.decoding.decoder) {
                Ok(true) => {}
                Ok(false) => return Some(Rule::Filter),
                Err(reason) => *undecided = undecided.take().or(Some(reason)),
            }
        }
        self.has_gone_back_too_often(record).then_some(Rule::MaxRedrives)
    }

    #[inline]
    fn has_gone_back_too_often(&self, record: &Record<'_>) -> bool {
        let letter = record.letter.zip(self.rules.decoding.redrive.as_ref());
        letter.is_some_and(|(letter, redrive)| letter.redrives >= redrive.options.max_redrives)
    }

    /// Whether the lists would let a record with this id through. It counts no match.
    pub fn passes_lists(&self, id: &[u8]) -> bool {
        let has_it = |list: &ListMatches| list.ids.index_of(id).is_some();
        !self.skip_list.as_ref().is_some_and(has_it) && self.keep_list.as_ref().is_none_or(has_it)
    }
}

// What is known of each listed id fits 16 bits, since a list may hold 100 million. Zero means that it has no match.
/// One more than the index of the topic in which the id first matched.
const FIRST_TOPIC: u16 = (1 << 14) - 1;
const IN_SEVERAL_RECORDS: u16 = 1 << 14;
const IN_SEVERAL_TOPICS: u16 = 1 << 15;
const _: () = assert!(crate::replay::slice::MAX_TOPICS < FIRST_TOPIC as usize);

/// A list of ids, and the records that each has matched.
pub struct ListMatches {
    /// `skip` or `keep`.
    pub name: &'static str,
    pub ids: Arc<IdSet>,
    pub lookalikes: Lookalikes,
    filter: Option<HashFilter>,
    matches: Vec<AtomicU16>,
}

impl ListMatches {
    fn new(name: &'static str, ids: &Arc<IdSet>) -> Self {
        let matches = std::iter::repeat_with(AtomicU16::default).take(ids.len()).collect();
        Self {
            name,
            ids: ids.clone(),
            lookalikes: Lookalikes::new(ids.clone()),
            filter: ids.filter(repeats::hash),
            matches,
        }
    }

    #[inline(always)]
    fn may_have(&self, id: RecordId<'_>) -> bool {
        self.filter.as_ref().is_none_or(|filter| filter.may_have(id.hash))
    }

    /// Takes note of a record's id, and says whether the list has it.
    #[inline(always)]
    fn note(&self, id: RecordId<'_>, topic_index: usize, forms: &mut Forms) -> bool {
        let is_listed = !id.is_ruled_out && self.may_have(id) && self.note_match(id.bytes, topic_index);
        if !is_listed {
            self.lookalikes.note(id.bytes, forms, |index| self.is_unmatched(index));
        }
        is_listed
    }

    #[inline(never)]
    fn note_match(&self, id: &[u8], topic_index: usize) -> bool {
        let Some(index) = self.ids.index_of(id) else { return false };
        let topic = topic_index as u16 + 1;
        let matches = &self.matches[index as usize];
        if let Err(earlier) = matches.compare_exchange(0, topic, Ordering::Relaxed, Ordering::Relaxed) {
            let in_another_topic = if earlier & FIRST_TOPIC == topic { 0 } else { IN_SEVERAL_TOPICS };
            matches.fetch_or(IN_SEVERAL_RECORDS | in_another_topic, Ordering::Relaxed);
        }
        true
    }

    pub fn all(&self) -> Range<u32> {
        0..self.ids.len() as u32
    }

    pub fn is_unmatched(&self, index: u32) -> bool {
        self.matches[index as usize].load(Ordering::Relaxed) == 0
    }

    /// Of the ids at these indexes, those that have matched no record.
    pub fn unmatched(&self, indexes: Range<u32>) -> impl Iterator<Item = Cow<'_, [u8]>> {
        indexes.filter(|&index| self.is_unmatched(index)).map(|index| self.ids.get(index))
    }

    pub fn matched(&self) -> impl Iterator<Item = Cow<'_, [u8]>> {
        self.with_any_of(FIRST_TOPIC)
    }

    pub fn matched_in_several_records(&self) -> impl Iterator<Item = Cow<'_, [u8]>> {
        self.with_any_of(IN_SEVERAL_RECORDS)
    }

    pub fn matched_in_several_topics(&self) -> impl Iterator<Item = Cow<'_, [u8]>> {
        self.with_any_of(IN_SEVERAL_TOPICS)
    }

    fn with_any_of(&self, bits: u16) -> impl Iterator<Item = Cow<'_, [u8]>> {
        let has_one = move |index: &u32| self.matches[*index as usize].load(Ordering::Relaxed) & bits != 0;
        self.all().filter(has_one).map(|index| self.ids.get(index))
    }
}
