//! One job, split by partition among several processes.

use harness::Record;

use crate::topics::{Topics, assert_counts, noise};

const JOB: &str = "--range 0:0-499,1:0-499,2:0-499,3:0-499,4:0-499 --job-id job";

#[test]
fn shards_run_side_by_side_and_one_verify_covers_them_all() {
    let topics = Topics::filled(5, 500);

    let shards =
        [0, 1, 2].map(|index| topics.command(&format!("{JOB} --shard {index}/3 --messages-per-second 1000")).spawn());

    let runs = shards.map(|shard| shard.wait().exits(0));
    for (run, written) in runs.iter().zip([1000, 1000, 500]) {
        assert_counts(run, &[("written", written)]);
    }
    topics.assert_copied(&runs[0], &topics.originals());
    assert_eq!(topics.verify(JOB).args(["--json"]).run().exits(0).summary()["expected"], 2500);
}

#[test]
fn shards_that_place_by_key_share_destination_partitions() {
    let (topics, job) = (Topics::filled(5, 500).afresh(2), format!("{JOB} --partitioner crc32"));

    let shards =
        [0, 1].map(|index| topics.command(&format!("{job} --shard {index}/2 --messages-per-second 1000")).spawn());

    for (shard, written) in shards.into_iter().zip([1500, 1000]) {
        assert_counts(&shard.wait().exits(0), &[("written", written)]);
    }
    assert_eq!(topics.copies().len(), 2500);
    topics.verify(&job).run().exits(0);
}

#[test]
fn verify_names_the_shard_that_never_ran_and_any_split_finishes_the_job() {
    let topics = Topics::filled(5, 500);
    topics.replay(&format!("{JOB} --shard 0/2"));

    topics.verify(&format!("{JOB} --shard 0/2")).run().exits(0);
    let verified = topics.verify(JOB).args(["--json"]).run().exits(5);
    let lacking: Vec<_> = verified.events_of("difference").iter().map(|row| row["partition"].clone()).collect();
    assert_eq!(lacking, [1, 3]);

    let run = topics.replay(JOB);
    assert_counts(&run, &[("already_written", 1500), ("written", 1000)]);
    topics.assert_copied(&run, &topics.originals());
}

#[test]
fn an_empty_shard_succeeds() {
    let topics = Topics::filled(5, 500);

    assert_counts(&topics.replay(&format!("{JOB} --shard 6/8")), &[]);
    assert_counts(
        &topics.replay("--start-timestamp 2020-01-01 --end-timestamp 2100-01-01 --job-id job --shard 6/8"),
        &[],
    );

    assert_eq!(topics.copies(), []);
}

#[test]
fn a_shard_needs_a_job_id_fixed_bounds_and_an_index_below_the_count() {
    let topics = Topics::filled(2, 5);

    topics.refused("--start-timestamp -1h --end latest --job-id job --shard 0/2", "moving-range");
    for flags in ["--shard 0/2", "--job-id job --shard 2/2", "--job-id job --shard 0/0", "--job-id job --shard 1"] {
        topics.for_humans(&format!("--range 0:0-4 {flags}")).run().exits(2);
    }
}

#[test]
fn a_shard_that_places_by_key_weighs_the_whole_job_against_retention_bytes() {
    let mut topics = Topics::empty(5);
    topics.produce(&Vec::from_iter((0..2500).map(|n| Record::new("k", noise(n, 1000)).on(n as i32 % 5))));
    topics.destination = topics.kafka.topic_with(1, &[("retention.bytes", "1500000")]);

    topics.refused(&format!("{JOB} --partitioner murmur2 --shard 0/5"), "expiry");

    topics.replay("--range 0:0-499 --job-id job --partitioner murmur2 --shard 0/5");
}
