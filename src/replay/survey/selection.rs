//! The rules that choose records.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::Record;
use crate::choose::{Filter, IdSet, IdSource};

pub type Predicate = Arc<dyn Fn(&Record<'_>) -> bool + Send + Sync>;

#[derive(Clone, Default)]
pub struct Selection {
    pub id: Option<IdSource>,
    pub skip_ids: Option<Arc<IdSet>>,
    /// When the newest of its files was saved, in epoch milliseconds. `None` for a list that was piped in.
    pub skip_ids_saved_ms: Option<i64>,
    pub only_ids: Option<Arc<IdSet>>,
    pub filter: Option<Arc<Filter>>,
    pub predicate: Option<Predicate>,
    pub undecided: IfUndecided,
    pub overtaken: IfOvertaken,
    pub repeated: IfRepeated,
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
    Warn,
    #[default]
    Refuse,
    Skip,
    Ignore,
}

/// For chosen records that share an id, where a skip list is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IfRepeated {
    #[default]
    Refuse,
    /// They are one event, and the earliest stands for it.
    First,
    All,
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

    /// Turns a refusal of overtaken records into a warning, for a run that writes nothing or has to finish a job.
    pub fn only_report_overtaken(&mut self) {
        if self.overtaken == IfOvertaken::Refuse {
            self.overtaken = IfOvertaken::Warn;
        }
    }

    /// No two records have the same offset.
    pub fn minds_repeats(&self) -> bool {
        self.skip_ids.is_some()
            && self.repeated != IfRepeated::All
            && !matches!(self.id, Some(IdSource::Offset | IdSource::OwnOffset))
    }

    /// Whether a record that the rules choose can still be left out for what a later one shows.
    pub fn decides_late(&self) -> bool {
        (self.minds_overtaking() && self.overtaken == IfOvertaken::Skip)
            || (self.minds_repeats() && self.repeated == IfRepeated::First)
    }

    /// Whether the skip list has the id of `record`.
    pub fn skips(&self, record: &Record<'_>) -> bool {
        self.skips_using(record, &mut Vec::new())
    }

    pub(super) fn skips_using(&self, record: &Record<'_>, scratch: &mut Vec<u8>) -> bool {
        let (Some(source), Some(list)) = (&self.id, &self.skip_ids) else { return false };
        source.extract(record, scratch).is_ok_and(|id| list.index_of(id).is_some())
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
    /// An earlier record has its id.
    Repeated,
    /// In a replay into the source itself, the job wrote this record.
    OwnRecord,
}
