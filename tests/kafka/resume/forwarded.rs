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
