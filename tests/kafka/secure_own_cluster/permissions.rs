//! Each command works with only the ACLs in docs/permissions.md, and names the one that it lacks.

use harness::{Outcome, assert_replayed, unique};

use super::broker::secured;

fn run_as(user: &str, line: impl AsRef<str>) -> Outcome {
    let secured = secured();
    secured.kreplay(format!("{} --timeout 1h --config {}", line.as_ref(), secured.login("LOGIN", user))).run()
}

fn lacks(operation: &str, resource: &str, name: &str) -> String {
    format!("lacks the {operation} permission on {resource} {name}")
}

#[test]
fn looking_takes_describe_and_scanning_takes_read() {
    let source = secured().topic("source", 5);
    let scan = format!("scan --source {source} --start earliest --end latest");

    run_as("nobody", format!("offsets {source}")).exits(1).says(&lacks("Describe", "topic", &source));
    run_as("looker", format!("offsets {source} --at -1h")).exits(0);
    run_as("looker", &scan).exits(1).says(&lacks("Read", "topic", &source));
    run_as("reader", &scan).exits(0).says("key-0-4");
}

#[test]
fn a_replay_takes_read_and_write() {
    let secured = secured();
    let (source, destination) = (secured.topic("source", 5), secured.topic("destination", 0));
    let job = format!("--source {source} --destination {destination} --job-id job --json");

    run_as("reader", format!("{job} --range 0:0-2")).refuses("rejected").says(&lacks("Write", "topic", &destination));
    run_as("writer", format!("{job} --range 0:0-2")).refuses("duplicates");
    assert_eq!(secured.kafka.offsets_written(&destination), 0);

    run_as("writer", format!("{job} --range 0:0-2 --allow duplicates")).exits(0).says("without DescribeConfigs");
    assert_eq!(run_as("replayer", format!("{job} --range 0:0-4")).exits(0).summary()["already_written"], 3);
    assert_replayed(&secured.kafka.read(&destination), &secured.kafka.read(&source), &source, "job");

    run_as("writer", format!("verify {job} --range 0:0-4")).exits(1).says(&lacks("Read", "topic", &destination));
    run_as("reader", format!("verify {job} --range 0:0-4")).exits(0);
}

#[test]
fn a_new_job_need_not_read_its_destination_and_creating_one_takes_create() {
    let secured = secured();
    let (source, destination) = (secured.topic("source", 5), unique("destination"));
    let replay = format!("--source {source} --destination {destination} --range 0:0-4 --create-destination --json");

    run_as("writer", &replay).exits(1).says(&lacks("Create", "topic", &destination));
    let summary = run_as("creator", &replay).exits(0).summary();

    let job_id = summary["job_id"].as_str().unwrap();
    assert_replayed(&secured.kafka.read(&destination), &secured.kafka.read(&source), &source, job_id);
}

#[test]
fn seeing_a_group_takes_describe_and_moving_it_takes_read() {
    let secured = secured();
    let (source, group) = (secured.topic("source", 5), unique("group"));
    secured.kafka.commit(&group, &source, &[(0, 4)]);
    let (reset, undo_file) = (format!("group reset {group} --to-offset 1"), unique("undo"));
    let scan = format!("scan --source {source} --start-group {group} --end latest");

    run_as("nobody", format!("group describe {group}")).exits(1).says(&lacks("Describe", "group", &group));
    run_as("looker", format!("group describe {group}")).exits(0).says(&source);
    run_as("looker", "group list").exits(0).says(&group);
    assert!(!run_as("nobody", "group list").exits(0).stdout.contains(&group));
    run_as("writer", &scan).exits(1).says(&lacks("Describe", "group", &group));
    run_as("reader", &scan).exits(0).says("key-0-4");
    run_as("looker", &reset).exits(1).says(&lacks("Read", "group", &group));

    run_as("reader", format!("{reset} --execute --undo-file -")).exits(1).says(&lacks("Read", "group", &group));
    assert_eq!(secured.kafka.committed(&group, &source), [Some(4)]);
    run_as("resetter", format!("{reset} --execute --undo-file {undo_file}")).exits(0);
    assert_eq!(secured.kafka.committed(&group, &source), [Some(1)]);
    run_as("resetter", format!("group undo {undo_file} --execute")).exits(0);
    assert_eq!(secured.kafka.committed(&group, &source), [Some(4)]);
}

#[test]
fn undoing_a_first_commit_takes_delete() {
    let secured = secured();
    let (source, group, undo_file) = (secured.topic("source", 5), unique("group"), unique("undo"));
    let reset = format!("group reset {group} --topic {source} --to-offset 1 --allow new-group");
    run_as("resetter", format!("{reset} --execute --undo-file {undo_file}")).exits(0);

    run_as("resetter", format!("group undo {undo_file} --execute")).says(&lacks("Delete", "group", &group));
    assert_eq!(secured.kafka.committed(&group, &source), [Some(1)]);
    run_as("undoer", format!("group undo {undo_file} --execute")).exits(0);
    assert_eq!(secured.kafka.committed(&group, &source), [None]);
}
