//! `plan-v1.json` is a plan file of version 1, with both forms of offsets. Users keep such files, so never regenerate it.

use harness::{Record, assert_replayed, unique};
use kreplay::replay::SavedPlan;
use serde_json::{Value, json};

const STORED: &str = include_str!("plan-v1.json");
/// The time of offset 0. Each later offset is a second newer.
const FIRST_TIME: i64 = 1_777_384_980_000;

fn was_chosen(record: &Record) -> bool {
    if record.partition == 0 { matches!(record.offset, 10..=25 | 40 | 47..=48) } else { record.offset % 4 != 1 }
}

#[test]
fn it_opens_whole() {
    let plan = SavedPlan::parse(STORED).unwrap();
    assert_eq!(plan.records(), 19 + 750);
    assert_eq!(plan.to_json(), STORED);
}

#[test]
fn it_replays_the_records_that_it_was_made_for() {
    let kafka = harness::shared();
    let source = kafka.topic(2);
    let in_partition = |partition| (0..).zip(Record::series(partition, 1000)).map(|(n, r)| r.at(FIRST_TIME + n * 1000));
    kafka.produce(&source, &Vec::from_iter(in_partition(0).chain(in_partition(1))));
    let scan = kafka.kreplay(format!("scan --source {source} --range 0:0-0 --json")).run().exits(0);
    let cluster = &scan.events_of("plan")[0]["cluster_id"];

    // Only the names and ids are changed to those of this broker.
    let mut plan: Value = serde_json::from_str(&STORED.replace("orders", &source)).unwrap();
    plan["source_cluster_id"] = cluster.clone();
    plan["destination_cluster_id"] = cluster.clone();
    plan["destination_group"] = json!(unique("group"));
    plan["topics"][0]["source_topic_id"] = Value::Null;
    kafka.kreplay("--plan -").stdin(plan.to_string()).run().exits(0);

    let chosen: Vec<_> = kafka.read(&source).into_iter().filter(was_chosen).collect();
    assert_replayed(&kafka.read(&format!("{source}-replay")), &chosen, &source, "incident-42");
}
