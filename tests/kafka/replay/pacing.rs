//! Caps that the operator sets, and the broker's quotas. Only lower bounds on time are asserted, which no slow
//! machine can break.

use std::time::{Duration, Instant};

use harness::{Record, now_ms, unique};

use crate::topics::{ALL, Topics, noise};

/// Replays 60 records of 10 kB from two partitions under a cap that comes to 40 a second.
fn assert_paced_at_40_records_a_second(cap: &str) {
    let topics = Topics::with(2, &[], &[("message.timestamp.type", "LogAppendTime")]);
    topics.produce(&(0..60).map(|n| Record::new("k", noise(n, 10_000)).on(n as i32 % 2)).collect::<Vec<_>>());
    let started = now_ms();

    topics.replay(&format!("{ALL} {cap}"));

    let mut arrivals: Vec<_> = topics.copies().iter().map(|copy| copy.timestamp - started).collect();
    arrivals.sort_unstable();
    assert_eq!(arrivals.len(), 60);
    let quantum = 5;
    assert!((0..).zip(&arrivals).all(|(n, &ms)| ms >= (n - quantum) * 25), "some came too early: {arrivals:?}");
}

#[test]
fn messages_per_second_paces_all_partitions_together_with_no_opening_burst() {
    assert_paced_at_40_records_a_second("--messages-per-second 40");
}

#[test]
fn bytes_per_second_paces_all_partitions_together_with_no_opening_burst() {
    assert_paced_at_40_records_a_second("--bytes-per-second 400000");
}

#[test]
fn a_record_larger_than_a_second_of_the_cap_is_sent_and_its_wait_is_no_timeout() {
    let topics = Topics::empty(1);
    topics.produce(&[0, 1].map(|seed| Record::new("k", noise(seed, 50_000))));

    let run = topics.replay(&format!("{ALL} --bytes-per-second 12000 --timeout 3s"));

    topics.assert_copied(&run, &topics.originals());
}

#[test]
fn quotas_on_fetching_and_producing_slow_the_copy_but_leave_it_exact() {
    let (topics, client) = (Topics::with(2, &[], &[("max.message.bytes", "50000")]), unique("client"));
    let records: Vec<_> = (0..1200).map(|n| Record::new("k", noise(n, 1000)).on(n as i32 % 2)).collect();
    topics.kafka.producer(&[("batch.num.messages", "20")]).send(&topics.source, &records);
    // A broker lets ten seconds' worth through at once, and these records are a little more.
    let quota = "--add-config producer_byte_rate=115000,consumer_byte_rate=115000";
    topics.kafka.tool("configs", format!("--alter --entity-type clients --entity-name {client} {quota}")).exits(0);
    let started = Instant::now();

    let run = topics.replay(&format!("{ALL} -X client.id={client}"));

    assert!(started.elapsed() > Duration::from_secs(1), "the quota did not bite\n{run}");
    topics.assert_copied(&run, &topics.originals());
}
