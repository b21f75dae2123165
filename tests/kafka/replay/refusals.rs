//! The safety checks: each refuses before the first write, in a dry run too.

use std::net::TcpListener;

use harness::{Kreplay, Record, assert_replayed, now_ms, unique};

use crate::topics::{ALL, DAY, Topics, job_id};

fn aged(days: i64) -> Vec<Record> {
    Record::series(0, 5).into_iter().map(|record| record.at(now_ms() - days * DAY)).collect()
}

#[test]
fn same_topic() {
    let filled = Topics::filled(1, 5);
    let topics = Topics { destination: filled.source.clone(), ..filled };

    topics.refused(ALL, "same-topic");

    let flags = format!("{ALL} --allow same-topic --job-id again");
    topics.replay(&flags);
    let log = topics.originals();
    assert_replayed(&log[5..], &log[..5], &topics.source, "again");

    // The job's own records are never chosen, even when a range names them.
    topics.replay("--range 0:0-9 --allow same-topic --job-id again");
    assert_eq!(topics.originals(), log);
}

#[test]
fn no_topic_on_either_side_and_asking_creates_none() {
    let Topics { kafka, source, destination } = Topics::filled(1, 5);
    let missing = unique("missing");

    for (source, destination) in [(&missing, &destination), (&source, &missing)] {
        let flags = format!("--source {source} --destination {destination} {ALL} --json");
        kafka.kreplay(flags).run().refuses("no-topic").says(&missing);
    }

    // Topics are created in order, so this one comes after any that the refused runs might have caused.
    kafka.topic(1);
    assert!(!kafka.topic_exists(&missing));
}

#[test]
fn no_partition_on_either_side() {
    let wide = Topics::filled(3, 5);
    wide.refused(&format!("--partition 3 {ALL}"), "no-partition");
    wide.refused("--range 0:0-1,7:0-1", "no-partition");

    let narrow = Topics { destination: wide.kafka.topic(2), ..wide };
    narrow.refused(ALL, "no-partition");
    narrow.assert_copied(&narrow.replay(&format!("--partition 0-1 {ALL}")), &narrow.originals()[..10]);
}

#[test]
fn before_start() {
    let topics = Topics::filled(1, 200);
    topics.kafka.delete_records(&topics.source, 0, 137);

    topics.refused("--partition 0 --start 136 --end 150", "before-start").says("137");
    topics.refused("--partition 0 --start 10 --end 20", "before-start");
    topics.refused("--partition 0 --start earliest --end 20", "before-start");

    topics.assert_copied(&topics.replay("--partition 0 --start 137 --end 150"), &topics.originals()[..14]);
}

#[test]
fn past_end() {
    let topics = Topics::filled(2, 200);

    topics.refused("--partition 0 --start 190 --end 200", "past-end").says("199");
    topics.refused("--partition 0 --start 500 --end latest", "past-end");
    topics.refused("--range 0:0-5,1:0-9223372036854775806", "past-end");

    topics.assert_copied(&topics.replay("--partition 0 --start 190 --end 199"), &topics.originals()[190..200]);
}

#[test]
fn rejected_for_a_null_key_on_a_compacted_destination() {
    let topics = Topics::with(1, &[], &[("cleanup.policy", "compact")]);
    let mut records = Record::series(0, 300);
    records[100].key = Some(Vec::new());
    records[271].key = None;
    topics.produce(&records);

    topics.refused(ALL, "rejected").says("271");

    topics.assert_copied(&topics.replay("--range 0:0-270"), &topics.originals()[..271]);
}

fn rejected_for_timestamps_outside(limit: &str, age_in_days: i64) {
    let topics = Topics::with(1, &[], &[(limit, "600000")]);
    topics.produce(&aged(0));
    let unusual = now_ms() - age_in_days * DAY + 30 * 60_000;
    topics.produce(&[Record::new("k", "v").at(unusual), Record::new("k", "v")]);

    topics.refused(ALL, "rejected").says("--timestamps now");

    assert_eq!(topics.replay(&format!("{ALL} --timestamps now")).summary()["written"], 7);
}

#[test]
fn rejected_for_timestamps_too_old_or_too_new_since_kafka_3() {
    rejected_for_timestamps_outside("message.timestamp.before.max.ms", 2);
    rejected_for_timestamps_outside("message.timestamp.after.max.ms", 0);
}

#[test]
fn expiry() {
    let week = (7 * DAY).to_string();
    let topics = Topics::with(1, &[], &[("retention.ms", &week)]);
    topics.produce(&[aged(10), aged(6)].concat());

    topics.refused(ALL, "expiry").says("--timestamps now");

    assert_eq!(topics.replay("--range 0:5-9").summary()["written"], 5);
    assert_eq!(topics.replay(&format!("{ALL} --timestamps now --allow duplicates")).summary()["written"], 10);
    assert_eq!(topics.replay(&format!("{ALL} --allow expiry,duplicates")).summary()["written"], 10);
    assert_eq!(topics.kafka.offsets_written(&topics.destination), 25);
}

#[test]
fn compacted() {
    let topics = Topics::with(1, &[], &[("cleanup.policy", "compact")]);
    topics.produce(&Record::series(0, 5));
    topics.kafka.produce(&topics.destination, &[Record::new("key-0-1", "newer state")]);

    topics.refused(ALL, "compacted");

    let run = topics.replay(&format!("{ALL} --allow expiry,compacted"));
    assert_replayed(&topics.copies()[1..], &topics.originals(), &topics.source, &job_id(&run));
}

#[test]
fn a_refusal_for_humans_names_its_code_and_the_way_out() {
    let filled = Topics::filled(1, 5);
    let topics = Topics { destination: filled.source.clone(), ..filled };

    let run = topics.for_humans(ALL).run().exits(3);

    assert!(run.stderr.contains("--allow same-topic"), "{run}");
}

#[test]
fn a_broker_that_never_answers_fails_the_run_at_the_timeout() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();

    let command = Kreplay::new(format!("--brokers {address} --source a --destination b {ALL} --timeout 1s"));

    command.run().exits(1).says(&address);
}

#[test]
fn expiry_when_the_replay_is_larger_than_retention_bytes() {
    let topics = Topics::with(1, &[], &[("retention.bytes", "100000")]);
    topics.produce(&Record::series(0, 2000));

    topics.refused(&format!("{ALL} --job-id job"), "expiry").says("retention.bytes");
    topics.replay("--range 0:0-299 --job-id job");
    topics.refused("--range 0:0-599 --job-id job", "expiry");

    assert_eq!(topics.replay(&format!("{ALL} --job-id job --compression zstd")).summary()["written"], 1700);
}
