//! Reruns that could double or reorder a record.

use harness::{Record, unique};

use super::JOB;
use crate::topics::{Topics, assert_counts, counter, frozen};

#[test]
fn moving_range_once_the_job_has_written() {
    for by_group in [false, true] {
        let (topics, group) = (Topics::filled(1, 10), unique("group"));
        topics.kafka.commit(&group, &topics.source, &[(0, 10)]);
        let bounds = if by_group {
            format!("--start earliest --end-group {group}")
        } else {
            "--start-timestamp -1h --end latest".into()
        };
        let flags = format!("{bounds} --job-id job");
        let first = topics.replay(&flags);

        topics.refused(&flags, "moving-range");
        topics.verify(&flags).args(["--json"]).run().refuses("moving-range");

        assert_counts(&topics.kafka.kreplay("").args(frozen(&first)).run().exits(0), &[("already_written", 10)]);
        topics.kafka.kreplay("verify").args(&frozen(&first)[1..]).run().exits(0);
    }
}

#[test]
fn reorder_when_the_range_grows_backwards() {
    let topics = Topics::filled(1, 30);
    topics.replay("--range 0:10-19 --job-id job");

    topics.refused(JOB, "reorder").says("offset 0");

    let run = topics.replay(&format!("{JOB} --allow reorder"));
    assert_counts(&run, &[("already_written", 10), ("written", 20)]);
    let originals = topics.originals();
    topics.assert_copied(&run, &[&originals[10..20], &originals[..10], &originals[20..]].concat());
    assert_counts(&topics.replay(JOB), &[("already_written", 30)]);
}

#[test]
fn other_source_when_the_topic_was_created_again() {
    for (count, bounds) in [(30, "--range 0:0-29"), (5, "--start earliest --end latest")] {
        let topics = Topics::filled(1, 10);
        topics.replay(JOB);
        topics.kafka.delete_topic(&topics.source);
        topics.kafka.create_topic(&topics.source, 1, &[]);
        topics.produce(&vec![Record::new("another", "topic"); count]);

        topics.refused(&format!("{bounds} --job-id job"), "other-source");

        assert_counts(&topics.replay(&format!("{bounds} --job-id new")), &[("written", count as u64)]);
    }
}

#[test]
fn before_start_when_retention_took_what_the_job_had_not_reached() {
    let topics = Topics::filled(1, 30);
    let originals = topics.originals();
    topics.replay("--range 0:0-9 --job-id job");
    topics.kafka.delete_records(&topics.source, 0, 15);

    topics.refused("--range 0:0-29 --job-id job", "before-start");

    let run = topics.replay("--range 0:0-29 --job-id job --allow gaps");
    assert_counts(&run, &[("already_written", 10), ("lost", 5), ("written", 15)]);
    topics.assert_copied(&run, &[&originals[..10], &originals[15..]].concat());
}

#[test]
fn a_start_that_moves_with_retention_does_not_hide_the_loss() {
    for start in ["--start earliest", "--start-timestamp 0"] {
        let topics = Topics::filled(1, 30);
        topics.replay("--range 0:0-9 --job-id job");
        topics.kafka.delete_records(&topics.source, 0, 15);
        let flags = format!("{start} --end latest --job-id job");

        topics.refused(&flags, "before-start").says("offset 10");

        assert_counts(&topics.replay(&format!("{flags} --allow gaps")), &[("lost", 5), ("written", 15)]);
    }
}

#[test]
fn gaps_may_be_passed_where_the_job_has_written_nothing_and_verify_compares_the_rest() {
    let (topics, flags) = (Topics::filled(2, 30), "--range 0:0-29,1:0-29 --job-id job");
    topics.replay("--range 0:0-29 --job-id job");
    (0..2).for_each(|partition| topics.kafka.delete_records(&topics.source, partition, 20));
    topics.refused(flags, "before-start");

    let run = topics.replay(&format!("{flags} --allow gaps"));

    assert_counts(&run, &[("already_written", 30), ("lost", 20), ("written", 10)]);
    topics.verify(flags).args(["--json"]).run().refuses("before-start");
    let proof = topics.verify(&format!("{flags} --allow gaps --json")).run().exits(0);
    assert_eq!([counter(&proof, "found"), counter(&proof, "outside_slice")], [20, 20]);
    topics.verify(&format!("{flags} --allow gaps --expect 21 --json")).run().refuses("expect");
}

#[test]
fn with_a_partitioner_one_streams_progress_does_not_vouch_for_deleted_offsets() {
    let topics = Topics::filled(1, 30).afresh(3);
    topics.replay("--range 0:0-4,0:15-19 --job-id job --partitioner murmur2");
    topics.kafka.delete_records(&topics.source, 0, 20);
    let flags = "--range 0:0-29 --job-id job --partitioner murmur2";

    topics.refused(flags, "before-start").says("offset 5");

    let run = topics.replay(&format!("{flags} --allow gaps"));
    assert_counts(&run, &[("already_written", 10), ("lost", 10), ("written", 10)]);
}

#[test]
fn a_compacted_destination_does_not_hide_a_range_that_grows_backwards() {
    let topics = Topics::with(1, &[], &[("cleanup.policy", "compact")]);
    topics.produce(&Record::series(0, 30));
    topics.replay("--range 0:10-19 --job-id job");

    topics.refused(JOB, "reorder").says("the range or the rules differ");
}

#[test]
fn a_job_whose_first_records_were_deleted_goes_on_without_them_if_gaps_are_allowed() {
    let topics = Topics::filled(1, 30);
    topics.replay("--range 0:0-19 --job-id job");
    topics.kafka.delete_records(&topics.destination, 0, 5);

    topics.refused(JOB, "reorder").says("--allow gaps");

    let run = topics.replay(&format!("{JOB} --allow gaps"));
    assert_counts(&run, &[("already_written", 20), ("written", 10)]);
    topics.assert_copied(&run, &topics.originals()[5..]);
}

#[test]
fn a_partition_that_the_job_has_not_begun_is_still_checked_for_overtaken_records() {
    let topics = Topics::empty(2);
    let change = |partition, id: &str| Record::new("account", "v").with_header("id", id).on(partition);
    topics.produce(&[change(0, "a"), change(0, "b"), change(1, "old"), change(1, "new")]);
    let list = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&list, "a\nnew\n").unwrap();
    let flags = format!("--job-id job --id header:id --skip-ids {}", list.path().display());
    assert_counts(
        &topics.replay(&format!("--range 0:0-1,1:0-1 --shard 0/2 {flags}")),
        &[("written", 1), ("filtered", 1)],
    );

    topics.refused(&format!("--range 0:0-1,1:0-1 --shard 1/2 {flags}"), "overtaken");
    topics.refused(&format!("--range 0:0-1,1:0-1 {flags}"), "overtaken");
}
