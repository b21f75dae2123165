//! `--limit`.

use super::{Incident, MISSED, PLAN, was_missed};
use crate::topics::{ALL, Topics, assert_counts, counter, frozen};

/// The first chosen record of each of the five partitions, and the second of the first two.
fn is_among_first_seven(topic: usize, record: &harness::Record) -> bool {
    record.offset == 1 || (record.offset == 4 && topic == 0)
}

#[test]
fn a_canary_takes_the_partitions_in_turn_and_the_same_command_without_it_writes_the_rest() {
    let incident = Incident::new();
    incident.save_plan();

    let canary = incident.with_plan("--limit 7").run().exits(0);
    assert_eq!((counter(&canary, "written"), &canary.summary()["complete"]), (7, &false.into()));
    assert!(counter(&canary, "remaining") >= MISSED - 7);
    assert!(!frozen(&canary).contains(&"--limit".into()));
    assert_eq!(counter(&incident.with_plan("--limit 7").run().exits(0), "written"), 0);
    assert_eq!(counter(&incident.with_plan("--limit 3").run().exits(0), "written"), 0);
    incident.assert_holds(is_among_first_seven);

    assert_eq!(incident.with_plan("verify --limit 7").run().exits(0).summary()["expected"], 7);
    assert_eq!(incident.with_plan("verify --limit 8").run().exits(5).summary()["missing"], 1);
    assert_eq!(incident.with_plan("verify").run().exits(5).summary()["missing"], MISSED - 7);

    assert_eq!(counter(&incident.with_plan("--limit 10").run().exits(0), "written"), 3);
    incident.assert_holds(|_, record| was_missed(record) && record.offset <= 4);
    let rest = incident.with_plan("").run().exits(0);
    assert_eq!((counter(&rest, "written"), &rest.summary()["complete"]), (MISSED - 10, &true.into()));
    incident.assert_recovered();
}

#[test]
fn a_killed_canary_is_finished_with_the_same_records() {
    let incident = Incident::new();
    let canary = || incident.kreplay(format!("{} --limit 7", incident.job()));

    incident.kill_midway(canary());
    canary().run().exits(0).says("to prove the canary").says("to write the rest");
    let [orders, payments] = &incident.topics;
    let swapped =
        incident.job().replace(&format!("{orders} --source {payments}"), &format!("{payments} --source {orders}"));
    incident.kreplay(format!("verify {swapped} --limit 7")).run().exits(0);

    incident.assert_holds(is_among_first_seven);
}

#[test]
fn a_limit_above_the_job_completes_it_and_a_dry_run_shows_only_the_canary() {
    let topics = Topics::filled(2, 5);

    let preview = topics.command(&format!("{ALL} --job-id job --limit 3 --dry-run")).run().exits(0);
    assert_eq!(preview.events_of("record").len(), 3);
    let run = topics.replay(&format!("{ALL} --job-id job --limit 11"));

    topics.assert_copied(&run, &topics.originals());
}

#[test]
fn a_canary_needs_a_job_id() {
    let run = harness::Kreplay::new(format!("--source a --destination b {ALL} --limit 3 -b localhost:1")).run();
    run.exits(2).says("--limit needs --job-id");
}

#[test]
fn the_rest_is_refused_if_the_group_was_rewound_after_the_canary() {
    let incident = Incident::new();
    incident.save_plan();
    let line = format!("{} --end-group {} --limit 5 --json", incident.job(), incident.group);
    let canary = incident.kreplay(line).run().exits(0);

    incident.kafka.commit(&incident.group, &incident.topics[0], &[(1, 20)]);

    incident.with_plan("").run().refuses("unread").says("rewound");
    incident.kreplay("").args(frozen(&canary)).run().refuses("unread");
    assert_eq!(incident.written(), 5);
}

#[test]
fn after_a_canary_only_the_loss_of_planned_records_is_refused_whatever_the_planning_allowed() {
    let incident = Incident::new();
    let orders = &incident.topics[0];
    incident.kreplay(format!("{} --allow gaps --limit 5 --save-plan {PLAN}", incident.job())).run().exits(0);

    // Offset 1 is written, and offset 4 is the next of the plan.
    incident.kafka.delete_records(orders, 0, 4);
    incident.with_plan("--dry-run").run().exits(0);
    incident.kafka.delete_records(orders, 0, 8);
    incident.with_plan("").run().refuses("before-start");
    let rest = incident.with_plan("--allow gaps").run().exits(0);
    assert_counts(&rest, &[("already_written", 5), ("lost", 2), ("written", MISSED - 7), ("filtered", 90)]);

    incident.with_plan("verify").run().refuses("before-start");
    incident.with_plan("verify --allow gaps --report report.md").run().exits(0);
    assert!(incident.read("report.md").contains("Records that the source no longer holds were not checked."));
}
