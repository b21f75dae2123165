//! Caps that the operator sets, and the broker's quotas. Only lower bounds on time are asserted, which no slow
//! machine can break.

use std::time::{Duration, Instant};

use harness::{Record, now_ms, unique};

use crate::topics::{ALL, Topics, assert_counts, counter, noise};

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

/// The flag for a new client id that has these quotas.
fn client_with(topics: &Topics, quotas: &str) -> String {
    let client = unique("client");
    let line = format!("--alter --entity-type clients --entity-name {client} --add-config {quotas}");
    topics.kafka.tool("configs", line).exits(0);
    format!("-X client.id={client}")
}

#[test]
fn a_fetch_quota_that_lets_no_batch_through_ends_the_run_at_the_timeout() {
    let topics = Topics::empty(1);
    topics.produce(&[Record::new("k", noise(0, 900_000))]);
    // Each fetch is throttled for 15 minutes, which is beyond the harness's patience.
    let client = client_with(&topics, "consumer_byte_rate=1000");

    let run = topics.for_humans(&format!("{ALL} {client} --timeout 8s")).run().exits(1);

    let run = run.says("error[quota]").says("consumer_byte_rate");
    assert!(run.stderr.contains("Still planning after") || run.stderr.contains("nothing has moved for"), "{run}");
    assert_eq!(topics.kafka.offsets_written(&topics.destination), 0);
}

#[test]
fn a_fetch_quota_that_only_slows_many_partitions_lets_the_run_go_on() {
    let topics = Topics::empty(8);
    let records: Vec<_> = (0..3200).map(|n| Record::new("k", noise(n, 1000)).on(n as i32 % 8)).collect();
    topics.kafka.producer(&[("batch.num.messages", "20")]).send(&topics.source, &records);
    // Fetched all at once, the partitions would be over the quota together, and none would get through.
    let client = client_with(&topics, "consumer_byte_rate=200000");

    let run = topics.replay(&format!("{ALL} {client} --timeout 4s"));

    topics.assert_copied(&run, &topics.originals());
}

#[test]
fn a_produce_quota_that_stalls_the_copy_shows_progress_and_ends_it_with_a_true_account() {
    let topics = Topics::empty(1);
    topics.produce(&[0, 1, 2].map(|seed| Record::new("k", noise(seed, 900_000))));
    let client = client_with(&topics, "producer_byte_rate=1000");

    let run = topics.command(&format!("{ALL} --job-id stalled {client} --timeout 11s")).run().exits(4);

    assert_eq!(run.events_of("error")[0]["code"], "quota", "{run}");
    assert!(run.events_of("progress").len() >= 2, "{run}");
    let run = run.says("a quota on broker").says("nothing has moved for");
    assert_counts(&run, &[("written", 1), ("remaining", 2)]);
    assert_eq!(topics.kafka.offsets_written(&topics.destination), 1);
    let rerun = topics.replay(&format!("{ALL} --job-id stalled"));
    assert_eq!(counter(&rerun, "written"), 2);
    topics.assert_copied(&rerun, &topics.originals());
}

#[test]
fn quotas_on_fetching_and_producing_slow_the_copy_past_the_timeout_but_leave_it_exact() {
    let topics = Topics::with(2, &[], &[("max.message.bytes", "50000")]);
    let records: Vec<_> = (0..1200).map(|n| Record::new("k", noise(n, 1000)).on(n as i32 % 2)).collect();
    topics.kafka.producer(&[("batch.num.messages", "20")]).send(&topics.source, &records);
    // A broker lets ten seconds' worth through at once, and these records are a little more.
    let client = client_with(&topics, "producer_byte_rate=115000,consumer_byte_rate=115000");
    let started = Instant::now();

    let run = topics.replay(&format!("{ALL} {client} --timeout 5s"));

    assert!(started.elapsed() > Duration::from_secs(1), "the quota did not bite\n{run}");
    topics.assert_copied(&run, &topics.originals());
}
