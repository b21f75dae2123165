//! What reruns and failing verifications cost where a partitioner makes many streams.

use super::JOB;
use crate::topics::Topics;

#[test]
fn a_rerun_takes_at_most_twice_the_memory_of_the_first_run() {
    let topics = Topics::filled(120, 200).afresh(60);
    let peak = || topics.command(&format!("{JOB} --partitioner murmur2")).spawn().peak_kibibytes();

    let first = peak();
    let rerun = peak();

    assert_eq!(topics.kafka.offsets_written(&topics.destination), 24_000);
    assert!(rerun <= 2 * first, "the rerun took {rerun} KiB, and the first run {first} KiB");
}

#[test]
fn a_failing_verify_does_not_read_the_destination_again_for_each_source_partition() {
    let topics = Topics::filled(100, 100).afresh(4);
    let ranges = |last: i64| Vec::from_iter((0..100).map(|partition| format!("{partition}:0-{last}"))).join(",");
    let job = |last| format!("--job-id job --partitioner murmur2 --range {}", ranges(last));
    topics.replay(&job(49));
    topics.replay(&job(98));
    let fetches = |last, exit_code| {
        let run = topics.verify(&format!("{} -vv", job(last))).run().exits(exit_code);
        run.stderr.matches(r#"api="Fetch""#).count()
    };

    let (passing, failing) = (fetches(98, 0), fetches(99, 5));

    assert!(passing > 0 && failing <= 4 * passing, "{failing} fetches to fail, and {passing} to pass");
}
