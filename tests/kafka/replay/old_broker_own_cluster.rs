//! What only an old Kafka can show. These run on 2.8, whichever version the other tests run on.

use std::io::{Read, Write};
use std::net::TcpStream;

use bytes::BufMut;
use harness::{Kafka, Record, now_ms, wait_until};

use crate::topics::{ALL, DAY, Topics, assert_counts};

#[test]
fn formats_from_before_kafka_0_11_are_an_error_by_name_and_the_old_timestamp_limit_is_known() {
    let kafka = &Kafka::builder().version("2.8.2").start();
    for format in ["0.9.0", "0.10.2"] {
        let source = kafka.topic_with(1, &[("message.format.version", format)]);
        let topics = Topics { kafka, source, destination: kafka.topic(1) };
        topics.produce(&Record::series(0, 10));

        topics.command(ALL).run().exits(1).says("0.11");

        assert_eq!(kafka.offsets_written(&topics.destination), 0);
    }

    let destination = kafka.topic_with(1, &[("message.timestamp.difference.max.ms", "600000")]);
    let topics = Topics { kafka, source: kafka.topic(1), destination };
    topics.produce(&[Record::new("k", "v").at(now_ms() - 2 * DAY)]);
    topics.refused(ALL, "rejected").says("message.timestamp.difference.max.ms");
}

#[test]
fn a_tail_that_compaction_has_removed_is_absent() {
    let is_shared_old = std::env::var("KAFKA_VERSION").is_ok_and(|version| version.starts_with(['2', '3']));
    for (kafka, is_old) in [(&Kafka::builder().version("2.8.2").start(), true), (harness::shared(), is_shared_old)] {
        let source = kafka.topic_with(1, &[("segment.ms", "1000"), ("min.cleanable.dirty.ratio", "0")]);
        let topics = Topics { kafka, source, destination: kafka.topic(1) };
        let time = now_ms() - 60_000;
        send_first_batch_of_a_producer(kafka, &topics.source, time);
        // The cleaner removes records without a key, which are the last five.
        let producer = kafka.producer(&[("enable.idempotence", "false")]);
        producer.send(&topics.source, &Vec::from_iter((1..5).map(|n| Record::new(format!("k{n}"), "v").at(time))));
        producer.send(&topics.source, &vec![Record { key: None, ..Record::new("", "v").at(time) }; 5]);
        let originals = topics.originals();
        // The broker starts a new segment for this batch, and then drops it as a resend. No record is in the active
        // segment now, where the cleaner could not reach it.
        send_first_batch_of_a_producer(kafka, &topics.source, now_ms());
        kafka.alter_topic(&topics.source, &[("cleanup.policy", "compact")]);
        let scan = format!("scan --source {} {ALL} --json", topics.source);
        wait_until("the tail is compacted away", || kafka.kreplay(&scan).run().exits(0).summary()["absent"] == 5);

        let run = topics.replay(&format!("{ALL} --job-id tail -v"));

        // From 4.0 on the last batch's header stays, and no fetch comes back empty.
        assert_eq!(run.stderr.contains("holds no record from offset 5 to 10"), is_old, "{run}");
        assert_counts(&run, &[("written", 5), ("absent", 5)]);
        topics.assert_copied(&run, &originals[..5]);
        topics.verify(&format!("{ALL} --job-id tail")).run().exits(0);
    }
}

/// Sends one record to partition 0 with a fixed producer id and sequence number 0. No client library sends that twice.
fn send_first_batch_of_a_producer(kafka: &Kafka, topic: &str, timestamp: i64) {
    let mut checked = Vec::new();
    checked.put_i16(0); // attributes
    checked.put_i32(0); // last offset delta
    checked.put_i64(timestamp);
    checked.put_i64(timestamp);
    checked.put_i64(1 << 40); // producer id
    checked.put_i16(0); // epoch
    checked.put_i32(0); // sequence
    checked.put_i32(1); // count
    checked.put_slice(b"\x10\0\0\0\x02k\x02v\0");

    let mut batch = Vec::new();
    batch.put_i64(0); // base offset
    batch.put_i32(checked.len() as i32 + 9);
    batch.put_i32(-1); // leader epoch
    batch.put_i8(2); // magic
    batch.put_u32(crc_fast::checksum(crc_fast::CrcAlgorithm::Crc32Iscsi, &checked) as u32);
    batch.put_slice(&checked);

    let mut request = Vec::new();
    request.put_i16(0); // Produce
    request.put_i16(7); // version
    request.put_i32(0); // correlation id
    request.put_i16(-1); // client id
    request.put_i16(-1); // transactional id
    request.put_i16(-1); // acks
    request.put_i32(30_000); // timeout
    request.put_i32(1); // topics
    request.put_i16(topic.len() as i16);
    request.put_slice(topic.as_bytes());
    request.put_i32(1); // partitions
    request.put_i32(0);
    request.put_i32(batch.len() as i32);
    request.put_slice(&batch);

    let mut socket = TcpStream::connect(kafka.bootstrap()).unwrap();
    socket.set_read_timeout(Some(harness::PATIENCE)).unwrap();
    socket.write_all(&[&(request.len() as u32).to_be_bytes(), &request[..]].concat()).unwrap();
    let mut up_to_error_code = vec![0; 24 + topic.len()];
    socket.read_exact(&mut up_to_error_code).unwrap();
    assert!(up_to_error_code.ends_with(&[0, 0]), "the batch was refused: {up_to_error_code:?}");
}
