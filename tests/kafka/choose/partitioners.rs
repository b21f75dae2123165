//! Keys land where the clients that a partitioner is named for put them.

use std::collections::BTreeMap;

use harness::{Record, Running};

use super::{JOB, Stage, lines};

const PARTITIONS: i32 = 7;
/// What librdkafka takes for "choose one".
const ANY_PARTITION: i32 = -1;

/// A thousand keys of every length from 1 to 40 letters, many with bytes above 127, and the empty key.
fn keys() -> Vec<String> {
    let (mut random, letters) = (fastrand::Rng::with_seed(6), Vec::from_iter("abcXYZ019-_ éß日🦀".chars()));
    let key = |n: usize| (0..n % 38).map(|_| random.choice(&letters).unwrap()).collect::<String>() + &n.to_string();
    (0..1000).map(key).chain([String::new()]).collect()
}

fn places(records: &[Record]) -> BTreeMap<Vec<u8>, i32> {
    records.iter().map(|record| (record.key.clone().unwrap(), record.partition)).collect()
}

/// Replays the keys from three partitions into seven, and returns what librdkafka reads there.
fn repartitioned(keys: &[String], partitioner: &str) -> Vec<Record> {
    let records: Vec<_> = (0..).zip(keys).map(|(n, key)| Record::new(&**key, "v").on(n % 3)).collect();
    let mut stage = Stage::new(&records);
    stage.destination = stage.kafka.topic(PARTITIONS);
    let flags = format!("--partitioner {partitioner}");

    stage.replay(&flags).run().exits(0);

    stage.job("verify", &format!("{} {flags}", super::EVERYTHING)).run().exits(0);
    let copies = stage.kafka.read(&stage.destination);
    assert_eq!(copies.len(), keys.len());
    let mut last_offsets = BTreeMap::new();
    for copy in &copies {
        let (partition, offset) = copy.origin();
        assert!(last_offsets.insert((copy.partition, partition), offset) < Some(offset), "out of order: {copy:?}");
    }
    copies
}

#[test]
fn murmur2_agrees_with_the_java_client() {
    let (kafka, keys) = (harness::shared(), keys());
    let theirs = kafka.topic(PARTITIONS);
    let mut producer = kafka.tool_command("console-producer");
    producer.args(["--bootstrap-server", kafka.bootstrap(), "--topic", &theirs, "--property", "parse.key=true"]);
    let producing = Running::start(producer, lines(&keys, |key| format!("{key}\tv")).as_bytes());

    let ours = repartitioned(&keys, "murmur2");

    producing.wait().exits(0);
    assert_eq!(places(&ours), places(&kafka.read(&theirs)));
}

#[test]
fn crc32_agrees_with_librdkafka() {
    let (kafka, mut keys) = (harness::shared(), keys());
    // librdkafka places the empty key at random.
    keys.retain(|key| !key.is_empty());
    let theirs = kafka.topic(PARTITIONS);
    kafka.produce(&theirs, &keys.iter().map(|key| Record::new(&**key, "v").on(ANY_PARTITION)).collect::<Vec<_>>());

    assert_eq!(places(&repartitioned(&keys, "crc32")), places(&kafka.read(&theirs)));
}

#[test]
fn a_record_with_no_key_goes_to_its_source_partition_modulo_the_count() {
    let mut stage = Stage::new(&[0, 1, 2].map(|partition| Record { key: None, ..Record::new("", "v").on(partition) }));
    stage.destination = stage.kafka.topic(2);

    stage.replay("").run().refuses("no-partition").says("--partitioner");
    stage.replay("--partitioner murmur2").run().exits(0);

    let mut copies = stage.kafka.read(&stage.destination);
    copies.sort_by_key(Record::origin);
    let expected = [0, 1, 0].into_iter().zip(&stage.records).zip(&copies);
    let expected = expected.map(|((partition, original), copy)| Record {
        partition,
        offset: copy.offset,
        ..original.replayed(&stage.source, JOB)
    });
    assert_eq!((copies.len(), &copies), (3, &expected.collect()));
}
