//! At a distance, a replay starts at full speed only where the broker shows that it has no quota.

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
    let topics = filled(kafka, 1);

    let run = topics.replay(&format!("{ALL} --job-id job --brokers {}", proxy.bootstrap()));

    topics.assert_copied(&run, &topics.originals());
    // In a slow start, each of these batches would fill the window alone.
    assert!(proxy.take_most_writes_in_flight() >= 3);

    let quota = "--alter --entity-type clients --entity-name limited --add-config producer_byte_rate=1000";
    kafka.tool("configs", quota).exits(0);
    assert_runs_up_little_debt(kafka, proxy);
}

#[test]
fn a_replay_starts_slowly_where_a_plug_in_sets_the_quotas() {
    let plugin = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kafka/distant_quotas_own_cluster/HiddenQuota.java");
    let builder = Kafka::builder().plugin(plugin).property("client.quota.callback.class", "HiddenQuota");
    let (kafka, proxy) = &start_behind_proxy(builder);

    assert_runs_up_little_debt(kafka, proxy);
}
