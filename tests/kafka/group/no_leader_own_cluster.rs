//! One partition without a leader must not hide the others.

use harness::{Kafka, Record, wait_until};
use serde_json::json;

use super::{column, row};

#[test]
fn every_commit_is_shown_and_the_lag_where_it_is_known() {
    let kafka = Kafka::builder().brokers(2).property("offsets.topic.replication.factor", 2).start();
    kafka.tool("topics", "--create --topic pay --replica-assignment 0,1").exits(0);
    kafka.produce("pay", &[Record::series(0, 10), Record::series(1, 10)].concat());
    kafka.commit("mailer", "pay", &[(0, 7), (1, 4)]);
    kafka.kill(1);
    wait_until("partition 1 has no leader", || kafka.leaders("pay") == [0, -1]);
    // Waiting for the timeout would outlast the harness's patience.
    let run = |line: &str| kafka.kreplay(format!("{line} --timeout 1h")).run();

    let described = run("group describe mailer --json").exits(0).says("warning[no-leader]").says("pay partition 1");
    assert_eq!(column(&described, "commit", "offset"), json!([7, 4]));
    assert_eq!(column(&described, "commit", "lag"), json!([3, null]));
    assert_eq!(column(&described, "commit", "status"), json!(["valid", "no-leader"]));
    assert_eq!(row(&run("group describe mailer").exits(0), "pay 1"), "pay 1 4 - - - - -");
    assert_eq!(row(&run("group list").exits(0).says("warning[no-leader]"), "mailer"), "mailer Empty classic 0 -");

    let offsets = run("offsets pay --at 0 --json").exits(1).says("no leader: pay partition 1");
    assert_eq!(column(&offsets, "offsets", "high_watermark"), json!([10]));

    run("group reset mailer --topic pay:0 --to-latest --execute").exits(0);
    kafka.kreplay("group describe mailer --until-caught-up --timeout 3s").run().exits(1).says("has no leader");
}
