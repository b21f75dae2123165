//! How much a replay sends at once to a distant broker: little under a quota or on a slow link, and else soon much.

use harness::{Builder, Kafka, Proxy, Record, now_ms};

use crate::topics::{ALL, Topics, noise};

/// Of 1 kB each.
const RECORDS: u64 = 800;

fn start_behind_proxy(builder: Builder) -> (Kafka, Proxy) {
    let proxy = Proxy::new(1);
    let kafka = builder.listener(&proxy.listener()).start();
    proxy.serve(&kafka);
    (kafka, proxy)
}

fn filled(kafka: &Kafka, partitions: i32) -> Topics<'_> {
    let topics = Topics::on(kafka, partitions);
    let records = (0..RECORDS).map(|n| Record::new("k", noise(n, 1000)).on(n as i32 % partitions).at(now_ms()));
    topics.produce(&Vec::from_iter(records));
    topics
}

/// The client "limited" must have a `producer_byte_rate` of 1,000. Each record that gets past it is a second of debt.
fn assert_runs_up_little_debt(kafka: &Kafka, proxy: &Proxy) {
    let topics = filled(kafka, 8);
    let flags = format!("{ALL} --job-id job --brokers {} -X client.id=limited", proxy.bootstrap());
    let mut running = topics.command(&flags).spawn();

    running.await_output("a quota on broker");

    running.kill();
    // That is the first batch of one partition.
    assert!((1..40).contains(&kafka.offsets_written(&topics.destination)));
}

#[test]
fn a_replay_starts_slowly_only_if_some_client_has_a_quota() {
    let (kafka, proxy) = &start_behind_proxy(Kafka::builder());
    let source = filled(kafka, 1);
    let most_writes_in_flight = || {
        let topics = source.afresh(1);
        let run = topics.replay(&format!("{ALL} --job-id job --brokers {}", proxy.bootstrap()));
        topics.assert_copied(&run, &source.originals());
        proxy.take_most_writes_in_flight()
    };

    // In a slow start, each batch would fill the window alone. A busy machine can look like a slow link for one run.
    assert!((0..5).any(|_| most_writes_in_flight() >= 3));

    let quota = "--alter --entity-type clients --entity-name limited --add-config producer_byte_rate=1000";
    kafka.tool("configs", quota).exits(0);
    assert_runs_up_little_debt(kafka, proxy);
}

#[test]
fn a_slow_link_is_given_no_more_than_it_carries_within_the_timeout() {
    let (kafka, proxy) = &start_behind_proxy(Kafka::builder());
    let topics = filled(kafka, 1);
    // Half of the records in one batch would take longer than the timeout.
    proxy.limit_uploads(80_000);

    let run = topics.replay(&format!("{ALL} --job-id job --brokers {} --timeout 4s", proxy.bootstrap()));

    topics.assert_copied(&run, &topics.originals());
}

#[test]
fn a_replay_starts_slowly_where_a_plug_in_sets_the_quotas() {
    let plugin = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kafka/send_window_own_cluster/HiddenQuota.java");
    let builder = Kafka::builder().plugin(plugin).property("client.quota.callback.class", "HiddenQuota");
    let (kafka, proxy) = &start_behind_proxy(builder);

    assert_runs_up_little_debt(kafka, proxy);
}
