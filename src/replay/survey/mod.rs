//! Reading slices without writing: which records the rules choose, and what is to be known about them.
//!
//! The rules are applied once, here. The copy and the verification take the offsets that they chose.

mod chunk_survey;
mod collector;
mod evaluator;
mod findings;
mod list_checks;
mod neighbours;
mod overtaken;
mod pinned_checks;
mod refusals;
mod repeats;
mod surveyor;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use collector::Collector;
use evaluator::RuleEvaluator;
pub use findings::{Findings, RecordPosition, Rule};
pub use list_checks::ListReport;
pub use overtaken::Overtaken;
use overtaken::OvertakenRecords;
use repeats::Repeats;
pub use surveyor::Surveyor;

use crate::offset_set::OffsetSet;

/// What the rules made of the records in a job's slices.
pub struct Survey {
    /// In the order of the slices.
    pub(super) topics: Vec<TopicSurvey>,
    pub(super) total: Findings,
    pub(super) repeats: Repeats,
    overtaken: OvertakenRecords,
    evaluator: Arc<RuleEvaluator>,
}

#[derive(Default)]
pub struct TopicSurvey {
    pub name: String,
    pub partitions: BTreeMap<i32, PartitionSurvey>,
    pub total: Findings,
    /// The skip list matches nothing in the slice, and holds a record next to it.
    pub all_were_missed: bool,
}

pub struct PartitionSurvey {
    pub findings: Findings,
    pub chosen: Arc<OffsetSet>,
    /// In a redrive, the records that were not chosen.
    pub left_out_letters: OffsetSet,
    pub has_overtaken: bool,
}

impl std::fmt::Debug for Survey {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Survey").field("chosen", &self.total.chosen).finish_non_exhaustive()
    }
}

impl Survey {
    /// The findings in all partitions together.
    pub fn total(&self) -> &Findings {
        &self.total
    }

    /// Each topic and partition with its findings, in the order of the slices and then of the partitions.
    pub fn partitions(&self) -> impl Iterator<Item = (&str, i32, &Findings)> {
        self.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|(&partition, surveyed)| (topic.name.as_str(), partition, &surveyed.findings))
        })
    }

    /// Takes back the choice of these records of the topic at `index`.
    pub(super) fn leave_out(&mut self, index: usize, partition: i32, offsets: &OffsetSet, rule: Rule) {
        let topic = &mut self.topics[index];
        let surveyed = topic.partitions.get_mut(&partition).expect("the records were surveyed");
        offsets.iter().for_each(|offset| surveyed.leave_out(offset, rule));
        topic.total.take_back(offsets.len(), rule);
        self.total.take_back(offsets.len(), rule);
    }

    /// Frees what only the checks on the choice need, which can be more than the copy takes.
    pub(super) fn end_checks(&mut self) {
        self.repeats = Repeats::default();
        if let Some(evaluator) = Arc::get_mut(&mut self.evaluator) {
            evaluator.skip_list.iter_mut().chain(&mut evaluator.keep_list).for_each(|list| list.lookalikes.forget());
        }
    }

    /// How many missed records have a later, processed record with the same key.
    pub fn overtaken_count(&self) -> u64 {
        self.overtaken.count
    }

    /// The first 1,000 of those.
    pub fn overtaken(&self) -> &[Overtaken] {
        &self.overtaken.named
    }
}

impl TopicSurvey {
    /// The chosen offsets of each partition.
    pub fn chosen(&self) -> impl Iterator<Item = (i32, Arc<OffsetSet>)> {
        self.partitions.iter().map(|(&partition, surveyed)| (partition, surveyed.chosen.clone()))
    }

    /// Whether any record lies in the time window, chosen or not.
    pub fn has_records_in_window(&self) -> bool {
        self.total.account.records > self.total.outside_window
    }
}

impl PartitionSurvey {
    /// Takes back the choice of a record, for what other records have shown.
    fn leave_out(&mut self, offset: i64, rule: Rule) {
        Arc::make_mut(&mut self.chosen).remove(offset);
        self.left_out_letters.insert_one(offset);
        self.findings.take_back(1, rule);
    }
}
