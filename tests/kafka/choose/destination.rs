//! `--create-destination` and `--allow same-topic`.

use harness::{Record, assert_replayed, unique};

use super::{JOB, Stage, assert_warns};

#[test]
fn a_dry_run_says_what_it_would_create_and_creates_nothing() {
    let mut stage = Stage::of_payments();
    stage.destination = unique("absent");
    let (source, destination) = (&stage.source, &stage.destination);

    stage.replay("").run().refuses("no-topic").says("--create-destination");
    stage.replay("--create-destination --expect 1").run().refuses("expect");
    let line = format!("--source {source} --destination {destination} --range 0:0-5 --create-destination --dry-run");
    stage.kreplay(line).run().exits(0).says("2 partitions").says("retention.ms=-1");

    // Topics are created in order, so this one comes after any that those runs might have caused.
    stage.kafka.topic(1);
    assert!(!stage.kafka.topic_exists(destination));
}

#[test]
fn a_created_topic_takes_and_keeps_whatever_the_source_holds() {
    let mut stage = Stage::new(&[Record::default().at(1_000).on(2)]);
    let kafka = stage.kafka;
    kafka.alter_topic(&stage.source, &[("max.message.bytes", "2000000")]);
    // With its five headers, the copy is over the source's own limit.
    kafka.produce(&stage.source, &[Record::new("large", vec![b'x'; 1_999_900])]);
    (stage.records, stage.destination) = (kafka.read(&stage.source), unique("created"));

    stage.replay("--create-destination").run().exits(0);

    stage.assert_holds(&[0, 1]);
    assert_eq!(kafka.watermarks(&stage.destination), [(0, 1), (0, 0), (0, 1)]);
    let settings = kafka.topic_settings(&stage.destination);
    assert_eq!((&*settings["retention.ms"], &*settings["cleanup.policy"]), ("-1", "delete"));

    let again = stage.replay("--create-destination").run().exits(0);
    assert_eq!(again.summary()["already_written"], 2);
    stage.assert_holds(&[0, 1]);
}

#[test]
fn a_replay_into_its_own_source_never_chooses_its_own_records() {
    let mut stage = Stage::of_payments();
    stage.destination = stage.source.clone();
    stage.file("wanted", "pay-1\npay-4\n");
    let flags = "--id key --only-ids wanted --expect 2";

    stage.replay(flags).run().refuses("same-topic");
    let flags = format!("{flags} --allow same-topic");
    assert_warns(&stage.replay(&flags).run().exits(0), "same-topic", "every group");
    // `latest` now lies behind the copies.
    let again = stage.replay(&flags).run().exits(0).summary();

    assert_eq!((&again["written"], &again["already_written"]), (&0.into(), &2.into()));
    let mut records = stage.kafka.read(&stage.source);
    let copies: Vec<_> = records.drain(6..8).collect();
    assert_eq!(records, stage.records);
    assert_replayed(&copies, &[records[1].clone(), records[4].clone()], &stage.source, JOB);
    stage.job("verify", &format!("{} {flags}", super::EVERYTHING)).run().exits(0);
}
