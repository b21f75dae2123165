//! Whether a record is taken.
//!
//! Lists and filters are not asked here. A survey asks them once, and leaves the offsets that they chose.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::provenance::{Claim, Provenance};
use crate::offset_set::{OffsetSet, RisingLookup};
use crate::{Record, time};

/// A span of record timestamps, in epoch milliseconds. The default takes every record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Window {
    /// The earliest timestamp that is inside.
    pub from: Option<i64>,
    /// The earliest timestamp that is too late.
    pub until: Option<i64>,
}

impl Window {
    /// Whether it has a start or an end. Such a window leaves out records that have no timestamp.
    pub fn is_bounded(&self) -> bool {
        self.from.is_some() || self.until.is_some()
    }

    /// The timestamps that are inside, without the negative ones that stand for none.
    pub(crate) fn timestamps(&self) -> Range<i64> {
        self.from.unwrap_or(0).max(0)..self.until.unwrap_or(i64::MAX)
    }

    #[inline]
    pub(crate) fn contains(&self, record: &Record<'_>) -> bool {
        !self.is_bounded()
            || (record.timestamp >= self.from.unwrap_or(0) && self.until.is_none_or(|until| record.timestamp < until))
    }
}

impl fmt::Display for Window {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let from = self.from.map(|from| format!("from {}", time::show(from)));
        let until = self.until.map(|until| format!("until {}", time::show(until)));
        formatter.write_str(&Vec::from_iter(from.into_iter().chain(until)).join(" "))
    }
}

/// Which records of one topic are taken.
#[derive(Clone, Default)]
pub struct Chooser {
    pub window: Window,
    /// Set for a replay into its own source, which must not copy its own copies.
    pub own_job: Option<Provenance>,
    /// The chosen offsets, indexed by partition. `None` if nothing but the window decides.
    pub chosen: Option<Arc<[Arc<OffsetSet>]>>,
}

/// Why a record is not taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Skip {
    OutsideWindow,
    NotChosen,
    OwnRecord,
}

impl Chooser {
    /// The same, taking only these offsets of these partitions.
    pub fn limited_to(&self, chosen: impl IntoIterator<Item = (i32, Arc<OffsetSet>)>) -> Self {
        let none = Arc::new(OffsetSet::default());
        let mut by_partition = Vec::new();
        for (partition, offsets) in chosen {
            let index = partition as usize;
            by_partition.resize(by_partition.len().max(index + 1), none.clone());
            by_partition[index] = offsets;
        }
        Self { chosen: Some(by_partition.into()), ..self.clone() }
    }

    #[inline]
    pub fn reason_to_skip(&self, record: &Record<'_>) -> Option<Skip> {
        self.reason_to_skip_if(self.may_take(record.partition, record.offset), record)
    }

    /// The same, for a caller that has looked the offset up in [`Self::chosen_within`].
    #[inline]
    pub fn reason_to_skip_if(&self, is_chosen: bool, record: &Record<'_>) -> Option<Skip> {
        if !self.window.contains(record) {
            Some(Skip::OutsideWindow)
        } else if !is_chosen {
            Some(Skip::NotChosen)
        } else if self.is_own(record) {
            Some(Skip::OwnRecord)
        } else {
            None
        }
    }

    /// What can be said of a record from its position alone.
    #[inline]
    pub fn may_take(&self, partition: i32, offset: i64) -> bool {
        let Some(chosen) = &self.chosen else { return true };
        chosen.get(partition as usize).is_some_and(|offsets| offsets.contains(offset))
    }

    /// [`Self::may_take`] for many `offsets`. `None` if it would say yes to any.
    pub fn chosen_within(&self, partition: i32, offsets: Range<i64>) -> Option<RisingLookup> {
        let lookup = self.chosen_in(partition).map(|chosen| RisingLookup::new(chosen, offsets));
        self.chosen.is_some().then(|| lookup.unwrap_or_default())
    }

    pub fn chosen_in(&self, partition: i32) -> Option<&OffsetSet> {
        self.chosen.as_ref()?.get(partition as usize).map(Arc::as_ref)
    }

    #[inline]
    pub fn is_own(&self, record: &Record<'_>) -> bool {
        self.own_job.as_ref().is_some_and(|job| !matches!(job.claim(record), Claim::Foreign))
    }
}
