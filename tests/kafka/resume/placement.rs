//! A job keeps the placement that it began with.

use std::collections::BTreeMap;

use harness::Record;

use super::JOB;
use crate::topics::{Topics, assert_counts, warning_codes};

fn with_returning_keys(partitions: i32) -> Topics<'static> {
    let topics = Topics::empty(partitions);
    topics.produce(&(0..200).map(|n| Record::new(format!("customer-{}", n % 20), "v")).collect::<Vec<_>>());
    topics
}

#[test]
fn another_partitioner_is_refused_and_named() {
    // In the first case, the job's only record is in a partition that the rerun would not write.
    let reruns = [
        ("0:1-1", "murmur2", "same"),
        ("0:0-99", "murmur2", "same"),
        ("0:0-99", "same", "murmur2"),
        ("0:0-99", "murmur2", "crc32"),
    ];
    for (range, first, second) in reruns {
        let topics = with_returning_keys(7);
        topics.replay(&format!("--range {range} --job-id job --partitioner {first}"));

        let run = topics.refused(&format!("--range 0:1-199 --job-id job --partitioner {second}"), "other-mapping");

        run.says(&format!("--partitioner {first}"));
    }
}

#[test]
fn partitions_that_are_added_between_two_runs_split_no_key() {
    let topics = with_returning_keys(1).afresh(4);
    topics.replay("--range 0:0-99 --job-id job --partitioner murmur2");
    topics.kafka.add_partitions(&topics.destination, 7);
    topics.verify("--range 0:0-99 --job-id job --partitioner murmur2").run().exits(0);

    let run = topics.replay(&format!("{JOB} --partitioner murmur2"));

    assert_counts(&run, &[("already_written", 100), ("written", 100)]);
    assert!(warning_codes(&run).contains(&"partition-counts".into()), "{run}");
    let mut homes = BTreeMap::new();
    for copy in topics.copies() {
        assert_eq!(*homes.entry(copy.key.clone()).or_insert(copy.partition), copy.partition, "{copy:?}");
    }
    topics.verify(&format!("{JOB} --partitioner murmur2")).run().exits(0);
    topics.verify(&format!("{JOB} --partitioner crc32")).run().exits(5).says("altered");
}

#[test]
fn growth_is_not_taken_for_another_partitioner_that_would_place_the_records_alike() {
    for keys in [1, 40] {
        let unplaced = Topics::empty(1).afresh(4);
        unplaced.produce(&Vec::from_iter((0..200).map(|n| Record::new(format!("customer-{}", n % keys), "v"))));
        let job = format!("{JOB} --partitioner murmur2");
        unplaced.replay(&job);
        let topics = Topics { source: unplaced.destination.clone(), ..unplaced.afresh(4) };
        topics.replay(&job);

        topics.kafka.add_partitions(&topics.destination, 8);

        assert_counts(&topics.replay(&job), &[("already_written", 200)]);
        topics.verify(&job).run().exits(0);
    }
}
