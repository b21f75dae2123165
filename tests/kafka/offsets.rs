//! `kreplay offsets`.

use harness::{Outcome, Record, unique};
use serde_json::{Value, json};

/// 2024-04-28T14:00:00Z
const T0: i64 = 1_714_312_800_000;

fn column(run: &Outcome, field: &str) -> Value {
    run.events_of("offsets").iter().map(|row| row.get(field).expect("every row has every field").clone()).collect()
}

/// Partition 0 keeps offsets 3 to 9, a second apart. Partition 1 is empty, and retention has emptied partition 2.
fn trimmed_topic() -> String {
    let kafka = harness::shared();
    let topic = kafka.topic(3);
    let records: Vec<_> = (0..10).map(|n| Record::new("k", "v").at(T0 + n * 1000)).collect();
    kafka.produce(&topic, &[records, Record::series(2, 4)].concat());
    kafka.delete_records(&topic, 0, 3);
    kafka.delete_records(&topic, 2, 4);
    topic
}

#[test]
fn each_partition_has_its_watermarks_and_its_oldest_and_newest_time() {
    let run = harness::shared().kreplay(format!("offsets {} --json", trimmed_topic())).run().exits(0);

    assert_eq!(column(&run, "partition"), json!([0, 1, 2]));
    assert_eq!(column(&run, "low_watermark"), json!([3, 0, 4]));
    assert_eq!(column(&run, "high_watermark"), json!([10, 0, 4]));
    assert_eq!(column(&run, "oldest_timestamp"), json!([T0 + 3000, null, null]));
    assert_eq!(column(&run, "newest_timestamp"), json!([T0 + 9000, null, null]));
}

#[test]
fn at_gives_the_first_retained_offset_at_or_after_a_time() {
    let topic = trimmed_topic();
    for (time, offset) in [(T0, json!(3)), (T0 + 5000, json!(5)), (T0 + 5001, json!(6)), (T0 + 9001, json!(null))] {
        let run = harness::shared().kreplay(format!("offsets {topic} --at {time} --json")).run().exits(0);
        assert_eq!(column(&run, "offset_at"), json!([offset, null, null]), "{run}");
    }
}

#[test]
fn an_open_transaction_holds_back_the_last_stable_offset() {
    let kafka = harness::shared();
    let topic = kafka.topic(1);
    kafka.produce(&topic, &Record::series(0, 4));
    let producer = kafka.transactional_producer(&[]);
    producer.begin();
    producer.send(&topic, &Record::series(0, 2));

    let run = kafka.kreplay(format!("offsets {topic} --json")).run().exits(0);

    assert_eq!((column(&run, "last_stable_offset"), column(&run, "high_watermark")), (json!([4]), json!([6])));
}

#[test]
fn the_table_has_a_row_for_each_partition() {
    let run =
        harness::shared().kreplay(format!("offsets {} --at 2024-04-28T14:00:05Z", trimmed_topic())).run().exits(0);

    let rows: Vec<Vec<_>> = run.stdout.lines().map(|line| line.split_whitespace().take(5).collect()).collect();
    let expected = [
        ["PARTITION", "LOW", "STABLE", "HIGH", "AT"],
        ["0", "3", "10", "10", "5"],
        ["1", "0", "0", "0", "none"],
        ["2", "4", "4", "4", "none"],
    ];
    assert_eq!(rows, expected);
    run.says("2024-04-28T14:00:03").says("2024-04-28T14:00:09");
}

#[test]
fn a_missing_topic_is_refused_and_not_created() {
    let (kafka, missing) = (harness::shared(), unique("missing"));

    kafka.kreplay(format!("offsets {missing} --json")).run().refuses("no-topic");

    // Topics are created in order, so this one comes after any that the question might have caused.
    kafka.topic(1);
    assert!(!kafka.topic_exists(&missing));
}
