//! Applications that write a job's records into its destination again, headers and all.

use harness::Record;

use super::JOB;
use crate::topics::{Topics, assert_counts, counter};

fn copies_to_come(topics: &Topics, offsets: std::ops::Range<usize>) -> Vec<Record> {
    topics.originals()[offsets].iter().map(|record| record.replayed(&topics.source, "job")).collect()
}

#[test]
fn a_rerun_never_writes_under_an_applications_producer_id() {
    for is_first_in_the_topic in [false, true] {
        let topics = Topics::filled(1, 20);
        let next = if is_first_in_the_topic { 0 } else { 10 };
        if !is_first_in_the_topic {
            topics.replay("--range 0:0-9 --job-id job");
        }
        let application = topics.kafka.producer(&[("enable.idempotence", "true")]);
        application.send(&topics.destination, &copies_to_come(&topics, next..next + 1));
        let its_id = topics.kafka.batches(&topics.destination, 0).last().unwrap().producer_id;

        topics.replay(&format!("--range 0:0-{} --job-id job", next + 1));
        application.send(&topics.destination, &[Record::new("its", "next record")]);

        assert_eq!(topics.copies().last().unwrap().key.as_deref(), Some(&b"its"[..]));
        let batches = topics.kafka.batches(&topics.destination, 0);
        assert_eq!(batches.iter().filter(|batch| batch.producer_id == its_id).count(), 2, "{batches:?}");
    }
}

#[test]
fn copies_in_an_aborted_transaction_are_not_written() {
    let topics = Topics::filled(1, 10);
    let router = topics.kafka.transactional_producer(&[]);
    router.begin();
    router.send(&topics.destination, &copies_to_come(&topics, 0..10));
    router.abort();
    topics.kafka.await_offsets(&topics.destination, 11);
    assert_eq!(counter(&topics.verify(&format!("{JOB} --json")).run().exits(5), "missing"), 10);

    assert_counts(&topics.replay(JOB), &[("written", 10)]);

    assert_eq!(topics.kafka.read_committed(&topics.destination).len(), 10);
    assert_eq!(counter(&topics.verify(&format!("{JOB} --json")).run().exits(0), "forwarded"), 10);
}

#[test]
fn a_republished_record_is_no_double_in_any_partition_at_any_time() {
    for idempotence in ["true", "false"] {
        let topics = Topics::filled(2, 400);
        let handler = topics.kafka.producer(&[("enable.idempotence", idempotence)]);
        let mut running = topics.under_way(&format!("{JOB} --messages-per-second 400"));
        running.signal("STOP");
        let first = topics.copies().swap_remove(0);
        handler.send(&topics.destination, &[first.clone(), first.on(1)]);
        running.signal("CONT");

        assert_counts(&running.wait().exits(0), &[("written", 800)]);

        assert_counts(&topics.replay(JOB), &[("already_written", 800)]);
        let proof = topics.verify(&format!("{JOB} --json")).run().exits(0);
        assert_eq!([counter(&proof, "found"), counter(&proof, "forwarded")], [800, 2]);
    }
}

#[test]
fn a_producer_that_also_writes_records_of_its_own_is_not_kreplay() {
    let topics = Topics::filled(1, 10);
    let router = topics.kafka.producer(&[("enable.idempotence", "true")]);
    router.send(&topics.destination, &copies_to_come(&topics, 0..1));
    router.send(&topics.destination, &[Record::new("its", "own")]);
    router.send(&topics.destination, &copies_to_come(&topics, 1..2));

    assert_counts(&topics.replay(JOB), &[("written", 10)]);

    assert_eq!(counter(&topics.verify(&format!("{JOB} --json")).run().exits(0), "forwarded"), 2);
}

#[test]
fn a_forwarded_copy_does_not_vouch_for_earlier_records_in_a_compacted_destination() {
    let topics = Topics::with(1, &[], &[("cleanup.policy", "compact")]);
    topics.produce(&Record::series(0, 10));
    let router = topics.kafka.producer(&[("enable.idempotence", "false")]);
    router.send(&topics.destination, &copies_to_come(&topics, 8..9));

    topics.refused(JOB, "reorder");
}

#[test]
fn a_copy_under_another_key_does_not_stop_a_job_that_places_by_key() {
    let topics = Topics::empty(1).afresh(2);
    // murmur2 puts the first of these keys in partition 0 of two, and the second in partition 1.
    let [first_key, second_key] = ["a", "d"];
    topics.produce(&Vec::from_iter((0..400).map(|n| Record::new(if n < 300 { first_key } else { second_key }, "v"))));
    let handler = topics.kafka.producer(&[("enable.idempotence", "true")]);
    let job = format!("{JOB} --partitioner murmur2");
    let mut running = topics.command(&format!("{job} --messages-per-second 200")).spawn();
    running.await_that("it has written", || topics.kafka.offsets_written(&topics.destination) > 0);
    running.signal("STOP");
    let first = topics.copies().swap_remove(0);
    assert_eq!(first.partition, 0);
    handler.send(&topics.destination, &[Record { key: Some(second_key.into()), ..first.on(1) }]);
    running.signal("CONT");

    assert_counts(&running.wait().exits(0), &[("written", 400)]);

    assert_eq!(topics.kafka.watermarks(&topics.destination), [(0, 300), (0, 101)]);
    assert_eq!(counter(&topics.verify(&format!("{job} --json")).run().exits(0), "forwarded"), 1);
}

#[test]
fn a_copy_of_another_shards_record_does_not_make_its_forwarder_pass_for_kreplay() {
    for idempotence in ["true", "false"] {
        let topics = Topics::filled(2, 200).afresh(1);
        let job = "--range 0:0-199,1:0-199 --job-id job --partitioner murmur2";
        let handler = topics.kafka.producer(&[("enable.idempotence", idempotence)]);
        let mut running = topics.under_way(&format!("{job} --shard 1/2 --messages-per-second 200"));
        running.signal("STOP");
        topics.replay(&format!("{job} --shard 0/2"));
        let copies = topics.copies();
        for source in [0, 1] {
            let first = copies.iter().find(|copy| copy.origin().0 == source).unwrap();
            handler.send(&topics.destination, std::slice::from_ref(first));
        }
        running.signal("CONT");

        assert_counts(&running.wait().exits(0), &[("written", 200)]);

        assert_eq!(counter(&topics.verify(&format!("{job} --json")).run().exits(0), "forwarded"), 2);
    }
}
