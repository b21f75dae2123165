//! Topics whose older segments are only in remote storage, which is Kafka's own test plug-in.

use harness::{Kafka, Record, assert_replayed, now_ms, wait_until};

use crate::topics::{ALL, Topics, assert_counts};

const PARTITIONS: i32 = 3;
/// Each round writes this many records of 10 kB to each partition, which is over half of the smallest segment.
const RECORDS: usize = 60;
const TIERED: [(&str, &str); 3] =
    [("remote.storage.enable", "true"), ("segment.bytes", "1048576"), ("local.retention.bytes", "1")];

fn await_remote(kafka: &Kafka, topic: &str, offsets: usize) {
    let is_remote = |partition| kafka.first_local_offset(topic, partition) >= offsets as i64;
    wait_until("the older segments have left the broker's disk", || (0..PARTITIONS).all(is_remote));
}

#[test]
fn a_scan_a_replay_its_rerun_and_verify_read_remote_segments() {
    let kafka = &Kafka::builder().tiered_storage().start();
    let tiered_topic = || kafka.topic_with(PARTITIONS, &TIERED);
    let topics = Topics { kafka, source: tiered_topic(), destination: tiered_topic() };
    let began = now_ms() - 60_000;
    let producer = kafka.transactional_producer(&[]);
    let mut committed = Vec::new();
    for round in 0..6 {
        let record = |(partition, n)| Record::new(format!("{round}-{n}"), vec![b'x'; 10_000]).on(partition);
        let places = (0..PARTITIONS).flat_map(|partition| (0..RECORDS).map(move |n| (partition, n)));
        let records: Vec<_> = places.map(|place| record(place).at(began + round * 1000)).collect();
        producer.begin();
        producer.send(&topics.source, &records);
        if round == 1 {
            producer.abort();
        } else {
            producer.commit();
            committed.extend(records);
        }
    }
    let round = PARTITIONS as usize * RECORDS;
    kafka.await_offsets(&topics.source, 6 * (round as i64 + i64::from(PARTITIONS)));
    await_remote(kafka, &topics.source, 3 * (RECORDS + 1));
    let originals = kafka.read_committed(&topics.source);
    assert_eq!(originals.len(), committed.len());

    // The third round alone, which the broker has to look up in a remote time index.
    let window = format!("--start-timestamp {} --end-timestamp {}", began + 2000, began + 3000);
    let scan = kafka.kreplay(format!("scan --source {} {window} --json", topics.source)).run().exits(0);
    assert_eq!(scan.events_of("record").len(), round, "{}", scan.summary());

    let job = format!("{ALL} --job-id job");
    assert_counts(&topics.replay(&job), &[("written", 900), ("aborted", 180), ("markers", 18)]);
    await_remote(kafka, &topics.destination, 2 * RECORDS);
    assert_counts(&topics.replay(&job), &[("already_written", 900), ("aborted", 180), ("markers", 18)]);
    topics.verify(&job).run().exits(0);
    assert_replayed(&topics.copies(), &originals, &topics.source, "job");
}
