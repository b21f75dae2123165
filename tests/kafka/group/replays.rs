//! Slices that a group bounds, and what a replay says of the groups on its destination.

use harness::{Outcome, Record, assert_replayed, unique, wait_until};
use serde_json::json;

use super::consumer::Consumer;
use super::{TOPIC, column, group_at};

fn replay(destination: &str, flags: impl AsRef<str>) -> Outcome {
    let line = format!("--source {} --destination {destination} --job-id job --json {}", *TOPIC, flags.as_ref());
    harness::shared().kreplay(line).run()
}

/// A replay gives a slow broker only so long to list its groups. Running the job again writes nothing.
fn replay_until_groups_are_seen(destination: &str, flags: &str) -> Outcome {
    let mut seen = None;
    wait_until("a replay warns of the destination's groups", || {
        let run = replay(destination, flags).exits(0);
        seen = run.events_of("warning").iter().any(|warning| warning["code"] != "check-skipped").then_some(run);
        seen.is_some()
    });
    seen.unwrap()
}

#[test]
fn a_slice_runs_from_one_groups_commit_to_just_before_anothers() {
    let kafka = harness::shared();
    // Neither has a commit on partition 2, which is empty.
    let (behind, ahead, destination) = (group_at(&[(0, 2), (1, 8)]), group_at(&[(0, 7), (1, 8)]), kafka.topic(3));

    replay(&destination, format!("--start-group {behind} --end-group {ahead}")).exits(0);

    assert_replayed(&kafka.read(&destination), &kafka.read(&TOPIC)[2..7], &TOPIC, "job");
    replay(&destination, format!("--start-group {behind} --end latest")).refuses("moving-range");
}

#[test]
fn a_partition_with_records_and_no_commit_is_refused_by_name() {
    let (topic, group) = (&*TOPIC, group_at(&[(0, 7)]));
    let scan = |flags: String| harness::shared().kreplay(format!("scan --source {topic} --json {flags}")).run();

    for slice in [format!("--start-group {group} --end latest"), format!("--start earliest --end-group {group}")] {
        scan(slice).refuses("no-commit").says(&format!("--topic {topic}:1 --to-latest"));
    }
    scan(format!("--start-group {group}x --end latest")).exits(3).says(&format!("did you mean {group}?"));

    let run = scan(format!("--partition 0,2 --start-group {group} --end latest")).exits(0);
    assert_eq!(column(&run, "record", "offset"), json!([7, 8, 9]));
}

#[test]
fn a_live_group_on_the_destination_is_named() {
    let kafka = harness::shared();
    let (destination, group) = (kafka.topic(3), unique("group"));
    kafka.commit(&group, &destination, &[(0, 0)]);
    let _member = Consumer::member(&group, &destination, &[]);

    let run = replay_until_groups_are_seen(&destination, "--range 0:0-4").says(&group);

    assert_eq!(column(&run, "warning", "code"), json!(["live-groups"]));
}

#[test]
fn the_destination_group_gets_the_replay_and_nothing_that_was_there_before() {
    let kafka = harness::shared();
    let (destination, group) = (kafka.topic(3), unique("group"));
    kafka.produce(&destination, &Record::series(0, 2));

    let run = replay_until_groups_are_seen(&destination, "--range 0:3-5").says("--destination-group");
    assert_eq!(column(&run, "warning", "code"), json!(["no-commit"]));
    assert!(!run.stderr.contains("--to-earliest"), "{run}");
    let flags = format!("--range 0:3-5 --destination-group {group}");
    replay(&destination, format!("{flags} --dry-run")).exits(0);
    assert_eq!(kafka.committed(&group, &destination), [None; 3]);
    replay(&destination, flags).exits(0);

    let consumer = Consumer::subscribed(&group, &destination, &[("auto.offset.reset", "latest")]);
    assert_eq!(consumer.read_and_commit(3), [(0, 2), (0, 3), (0, 4)]);

    // A second incident, while the consumer still runs.
    let second = format!("--source {} --destination {destination} --range 0:8-9 --destination-group {group}", *TOPIC);
    kafka.kreplay(second).run().exits(0);
    assert_eq!(kafka.committed(&group, &destination), [Some(5), Some(0), Some(0)]);
    assert_eq!(consumer.read(2), [(0, 5), (0, 6)]);
}

#[test]
fn a_destination_group_with_members_and_no_commit_is_refused() {
    let kafka = harness::shared();
    let (destination, group) = (kafka.topic(3), unique("group"));
    let _member = Consumer::member(&group, &destination, &[]);

    replay(&destination, format!("--range 0:3-5 --destination-group {group}")).refuses("live-group");

    assert_eq!(kafka.offsets_written(&destination), 0);
}

#[test]
fn a_replay_into_its_source_lists_every_group_that_would_get_it() {
    let kafka = harness::shared();
    let (topic, groups) = (kafka.topic(1), [unique("billing"), unique("audit")]);
    kafka.produce(&topic, &Record::series(0, 2));
    groups.iter().for_each(|group| kafka.commit(group, &topic, &[(0, 2)]));

    let run = kafka.kreplay(format!("--source {topic} --destination {topic} --range 0:0-1 --json")).run();

    run.refuses("same-topic").says(&groups[0]).says(&groups[1]);
}
