//! Which records are taken, once a survey has settled that.

use std::sync::Arc;

use super::Survey;
use crate::Record;
use crate::mapping::provenance::{Claim, Provenance};
use crate::offset_set::OffsetSet;
use crate::replay::slice::Window;

/// Which records of one partition are taken, once that is settled.
#[derive(Clone, Default)]
pub struct Chooser {
    pub window: Window,
    /// Set for a replay into its own source, which must not feed on what it wrote.
    pub own: Option<Provenance>,
    /// What a survey's rules chose.
    pub chosen: Option<Arc<OffsetSet>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Chosen,
    OutsideWindow,
    Filtered,
}

impl Chooser {
    /// With what a survey has settled for `partition`.
    pub fn after(&self, survey: &Survey, partition: i32) -> Self {
        Self { chosen: Some(survey.partitions[&partition].chosen.clone()), ..self.clone() }
    }

    #[inline]
    pub fn choice(&self, record: &Record<'_>) -> Choice {
        if !self.window.admits(record) {
            Choice::OutsideWindow
        } else if self.chosen.as_ref().is_some_and(|chosen| !chosen.contains(record.offset)) || self.is_own(record) {
            Choice::Filtered
        } else {
            Choice::Chosen
        }
    }

    #[inline]
    pub(super) fn is_own(&self, record: &Record<'_>) -> bool {
        self.own.as_ref().is_some_and(|own| !matches!(own.claim(record), Claim::Foreign))
    }
}
