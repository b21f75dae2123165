//! What the lists and the filter made of a slice.

use kreplay::replay::survey::{Rule, Survey};
use serde_json::{Map, Value, json};

use super::{counted, tally};
use crate::cli::text::{bytes_json, count};

/// Each rule, with its name in JSON and its words.
const RULES: [(Rule, &str, &str); 7] = [
    (Rule::SkipIds, "skip_ids", "left out by the skip list"),
    (Rule::OnlyIds, "only_ids", "left out as not in the keep list"),
    (Rule::Filter, "filter", "left out by the filter"),
    (Rule::Undecided, "undecided", "left out as undecided"),
    (Rule::Overtaken, "overtaken", "left out as overtaken"),
    (Rule::Repeated, "repeated", "left out as a repeat of an earlier record"),
    (Rule::OwnRecord, "own_record", "left out as this job's own"),
];

fn left_out(survey: &Survey, rule: Rule) -> u64 {
    survey.total.left_out.get(&rule).copied().unwrap_or_default()
}

pub fn choice_json(survey: &Survey) -> Value {
    let by_rule: Map<_, _> =
        RULES.iter().map(|(rule, name, _)| (name.to_string(), json!(left_out(survey, *rule)))).collect();
    let lists = survey.list_reports().into_iter();
    let lists = lists.map(|list| json!({ "list": list.name, "ids": list.ids, "matched": list.matched }));
    let overtaken = survey.overtaken.iter().map(|record| {
        let key = bytes_json(Some(&record.key));
        json!({ "partition": record.partition, "offset": record.offset, "key": key, "by_offset": record.by })
    });
    json!({
        "chosen": survey.total.chosen,
        "left_out": by_rule,
        "lists": lists.collect::<Vec<_>>(),
        "undecided": survey.total.undecided,
        "overtaken": survey.overtaken_count,
        "overtaken_records": overtaken.collect::<Vec<_>>(),
    })
}

pub fn choice_lines(survey: &Survey) -> Vec<String> {
    let total = &survey.total;
    let mut lines = vec![format!("Chose {} of {}.", count(total.chosen), counted(total.account.records, "record"))];
    let by_rule = RULES.iter().map(|(rule, _, words)| (*words, left_out(survey, *rule)));
    lines.extend(tally(by_rule.chain([(super::counter_label("outside_window"), total.outside_window)])));
    for list in survey.list_reports() {
        lines.push(format!("The {} list: {} of {} matched.", list.name, count(list.matched), counted(list.ids, "id")));
    }
    lines
}
