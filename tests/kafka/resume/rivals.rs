//! Two live copies of one job, and runs that are killed as they begin.

use std::collections::BTreeSet;
use std::time::Duration;

use harness::Record;

use super::JOB;
use crate::topics::Topics;

#[track_caller]
fn assert_each_once(topics: &Topics, records: usize) {
    let origins: Vec<_> = topics.copies().iter().map(Record::origin).collect();
    assert_eq!((BTreeSet::from_iter(&origins).len(), origins.len()), (records, records));
}

#[test]
fn copies_that_open_the_same_streams_double_nothing() {
    let filled = Topics::filled(6, 1000);
    let flags = format!("{JOB} --partitioner murmur2 --messages-per-second 3000");
    let topics = filled.afresh(4);
    let mut first = topics.command(&flags).spawn();
    first.await_that("it has written", || topics.kafka.offsets_written(&topics.destination) > 0);
    first.signal("STOP");
    let second = topics.command(&flags).spawn();
    let third = topics.command(&flags).spawn();
    first.signal("CONT");

    for run in [first, second, third] {
        run.wait().exits(0);
    }

    assert_each_once(&topics, 6000);
    topics.verify(&flags).run().exits(0);
}

#[test]
fn a_rival_with_other_rules_makes_no_run_skip_a_record_where_the_broker_sets_the_time() {
    let topics = Topics::with(1, &[], &[("message.timestamp.type", "LogAppendTime")]);
    topics.produce(&Record::series(0, 400));
    // At this pace every batch holds five records, so the two runs' sequence numbers match.
    let paced = format!("{JOB} --messages-per-second 100");
    let mut all = topics.under_way(&paced);
    all.signal("STOP");
    let reached = topics.kafka.offsets_written(&topics.destination) + 5;
    let mut odd = topics.under_way(&format!("{paced} --filter offset<{reached}||offset%2==1"));
    odd.await_that("it has left a record out", || topics.kafka.offsets_written(&topics.destination) > reached);
    odd.signal("STOP");
    all.signal("CONT");

    let run = all.wait().exits(4);

    assert_eq!(run.events_of("error")[0]["code"], "reorder", "{run}");
}

/// `KREPLAY_KILLS=200` makes it a soak.
#[test]
fn runs_that_are_killed_around_their_first_write_double_nothing() {
    let kills: usize = std::env::var("KREPLAY_KILLS").map_or(8, |kills| kills.parse().unwrap());
    let (filled, mut random) = (Topics::filled(6, 500), fastrand::Rng::with_seed(13));
    let flags = format!("{JOB} --partitioner murmur2");
    for _ in 0..kills.div_ceil(2) {
        let topics = filled.afresh(4);
        for _ in 0..2 {
            let mut running = topics.command(&format!("{flags} --messages-per-second 1500")).spawn();
            running.await_output(r#""type":"plan""#);
            std::thread::sleep(Duration::from_millis(random.u64(..120)));
            running.kill();
        }

        topics.replay(&flags);

        assert_each_once(&topics, 3000);
        topics.kafka.delete_topic(&topics.destination);
    }
}
