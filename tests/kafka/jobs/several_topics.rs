//! `--source`, given more than once.

use std::time::{Duration, Instant};

use harness::Record;
use serde_json::json;

use super::{Incident, MISSED, destination_of, error_of, was_missed};
use crate::topics::{ALL, assert_counts, frozen};

#[test]
fn one_list_chooses_in_all_topics_for_scan_replay_and_verify() {
    let incident = Incident::new();
    let [orders, payments] = &incident.topics;

    let scan = incident.kreplay(format!("scan {} --json", incident.choice())).run().exits(0);
    let in_topic = |topic: &str| scan.events_of("record").iter().filter(|record| record["topic"] == topic).count();
    assert_eq!((in_topic(orders), in_topic(payments)), (20, 30));

    let run = incident.kreplay(format!("{} --json", incident.job())).run().exits(0);
    assert_counts(&run, &[("written", MISSED), ("filtered", 100)]);
    let plan = &run.events_of("plan")[0];
    assert_eq!([&plan["source"], &plan["destination"]], [&json!(null); 2]);
    assert_eq!(plan["topics"][1]["destination"], destination_of(payments));
    assert_eq!(plan["topics"][1]["create_destination"]["partitions"], 3);
    assert_eq!(run.summary()["partitions"][2]["topic"], **payments);
    incident.assert_recovered();

    let verification = incident.kreplay(format!("verify {} --json", incident.job())).run().exits(0);
    assert_eq!(verification.summary()["expected"], MISSED);
}

#[test]
fn verify_names_the_topic_of_each_difference() {
    let incident = Incident::new();
    let payments = &incident.topics[1];
    incident.kreplay(incident.job()).run().exits(0);
    incident.kafka.delete_records(&destination_of(payments), 2, 1);

    let run = incident.kreplay(format!("verify {} --json", incident.job())).run().exits(5);

    let differences = run.events_of("difference");
    let fields = ["kind", "topic", "partition", "first_offset"];
    assert_eq!(json!(fields.map(|name| &differences[0][name])), json!(["missing", payments, 2, 1]));
    assert_eq!(differences.len(), 1);
}

#[test]
fn a_refusal_for_the_last_topic_leaves_the_first_unwritten() {
    let incident = Incident::new();
    let [orders, payments] = &incident.topics;
    incident.kafka.create_topic(&destination_of(payments), 3, &[("retention.ms", "60000")]);

    incident.kreplay(format!("{} --json", incident.job())).run().refuses("expiry").says(&destination_of(payments));

    assert!(!incident.kafka.topic_exists(&destination_of(orders)));
    assert_eq!(incident.written(), 0);
}

#[test]
fn a_killed_job_is_finished_by_its_frozen_command_after_the_sources_have_grown() {
    let incident = Incident::new();
    let preview = incident.kreplay(format!("{} --json --dry-run", incident.job())).run().exits(0);
    incident.kill_midway(incident.kreplay(incident.job()));
    incident.topics.iter().for_each(|topic| incident.kafka.produce(topic, &Record::series(1, 5)));

    incident.kreplay("").args(frozen(&preview)).run().exits(0);

    incident.assert_recovered();
}

#[test]
fn ranges_name_their_topics_and_share_one_pace() {
    let incident = Incident::new();
    let [orders, payments] = &incident.topics;
    let job = format!("--source {orders} --source {payments} --destination {{topic}}-replay --create-destination");
    let ranges = format!("--range {orders}:1:0-19,{payments}:2:10-29");
    let started = Instant::now();

    incident.kreplay(format!("{job} {ranges} --job-id job --messages-per-second 20")).run().exits(0);

    assert!(started.elapsed() > Duration::from_millis(1800), "each topic had a pace of its own");
    incident
        .assert_holds(|topic, record| matches!((topic, record.partition, record.offset), (0, 1, 0..20) | (1, 2, 10..)));
}

#[test]
fn shards_divide_every_topic() {
    let incident = Incident::new();
    let preview = incident.kreplay(format!("{} --json --dry-run", incident.job())).run().exits(0);

    incident.kreplay("").args(frozen(&preview)).args(["--shard", "1/2"]).run().exits(0);
    incident.assert_holds(|_, record| was_missed(record) && record.partition == 1);
    incident.kreplay("").args(frozen(&preview)).args(["--shard", "0/2"]).run().exits(0);
    incident.assert_recovered();
}

#[test]
fn what_cannot_work_with_several_topics_is_a_usage_error() {
    let kafka = harness::shared();
    let cases = [
        (format!("--source a --source b --destination c {ALL}"), "{topic}"),
        (format!("--source a --source a --destination {{topic}}-c {ALL}"), "twice"),
        ("--source a --source b --destination {topic}-c --range 0:1-2".into(), "name its topic"),
        ("--source a --source b --destination {topic}-c --range c:0:1-2".into(), "no --source"),
        (format!("scan --source a --source b {ALL} --id offset --skip-ids -"), "offset"),
    ];
    for (line, cause) in cases {
        let run = kafka.kreplay(format!("{line} --json")).stdin("0:1\n").run().exits(2);
        assert!(error_of(&run)["message"].as_str().unwrap().contains(cause), "{run}");
    }
}

#[test]
fn an_id_that_stands_in_two_topics_is_refused() {
    let incident = Incident::new();
    // Both topics have the keys `key-0-0` and so on, and a list cannot say in which of them one was processed.
    let job = incident.job().replace("header:event-id", "key").replace("processed.txt", "-");

    incident.kreplay(format!("{job} --json")).stdin("key-0-0\n").run().refuses("repeated-ids");

    assert_eq!(incident.written(), 0);
}

#[test]
fn a_skip_list_that_lacks_a_whole_topic_is_refused_unless_all_of_that_topic_was_missed() {
    let incident = Incident::new();
    let [orders, payments] = &incident.topics;
    let whole = incident.read("processed.txt");
    let of_orders: String = whole.split_inclusive('\n').filter(|id| id.starts_with(orders)).collect();
    let job = incident.job().replace("processed.txt", "-");

    incident.kreplay(format!("{job} --json")).stdin(of_orders).run().refuses("unmatched").says(payments);
    assert_eq!(incident.written(), 0);

    // The list has the records on both sides of offset 4.
    let job = job.replace(ALL, &format!("--range {orders}:0:0-2,{payments}:0:4-4"));
    incident.kreplay(job).stdin(whole).run().exits(0);
    assert_eq!(incident.written(), 2);
}
