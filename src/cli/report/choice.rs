//! What the lists and the filter made of a slice.

use kreplay::replay::{Rule, Survey};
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

pub fn choice_json(survey: &Survey) -> Value {
    let total = survey.total();
    let by_rule: Map<_, _> =
        RULES.iter().map(|(rule, name, _)| (name.to_string(), json!(total.left_out(*rule)))).collect();
    let lists =
        survey.lists().into_iter().map(|list| json!({ "list": list.name, "ids": list.ids, "matched": list.matched }));
    let overtaken = survey.overtaken().iter().map(|record| {
        json!({
            "topic": record.topic,
            "partition": record.partition,
            "offset": record.offset,
            "key": bytes_json(Some(&record.key)),
            "by_offset": record.by_offset,
        })
    });
    json!({
        "chosen": total.chosen,
        "left_out": by_rule,
        "lists": Vec::from_iter(lists),
        "undecided": total.undecided,
        "overtaken": survey.overtaken_count(),
        "overtaken_records": Vec::from_iter(overtaken),
    })
}

pub fn choice_lines(survey: &Survey) -> Vec<String> {
    let total = survey.total();
    let mut lines = vec![format!("Chose {} of {}.", count(total.chosen), counted(total.records(), "record"))];
    let by_rule = RULES.iter().map(|(rule, _, words)| (*words, total.left_out(*rule)));
    lines.extend(tally(by_rule.chain([(super::counter_label("outside_window"), total.outside_window)])));
    for list in survey.lists() {
        lines.push(format!("The {} list: {} of {} matched.", list.name, count(list.matched), counted(list.ids, "id")));
    }
    lines
}
