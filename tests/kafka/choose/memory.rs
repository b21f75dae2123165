//! A scan that prints needs at most twice the memory of one that counts.

use harness::Record;

use super::Stage;

fn assert_prints_in_twice_the_memory(codec: &str, records: &[Record]) {
    let mut stage = Stage::new(&[]);
    stage.source = stage.kafka.topic_with(1, &[("max.message.bytes", "40000000")]);
    let count = records.len().to_string();
    let producer = stage.kafka.producer(&[
        ("compression.type", codec),
        ("message.max.bytes", "40000000"),
        ("batch.size", "40000000"),
        ("batch.num.messages", &count),
        ("queue.buffering.max.messages", &count),
        ("linger.ms", "3000"),
    ]);
    producer.send(&stage.source, records);

    let peak = |flags| stage.scan(flags).spawn().peak_kibibytes();
    let counting = peak("--preview 0");
    for flags in ["", "--json", "--id key --print-ids --json"] {
        let printing = peak(flags);
        assert!(printing <= 2 * counting, "{flags:?} took {printing} KiB, and counting {counting} KiB");
    }
}

#[test]
fn on_a_batch_of_many_small_records() {
    assert_prints_in_twice_the_memory("none", &vec![Record::new("k".repeat(400), "v".repeat(100)); 60_000]);
}

#[test]
fn on_one_huge_record() {
    let value = "ten bytes ".repeat(3_000_000);
    assert_prints_in_twice_the_memory("lz4", &[Record::new("k", value)]);
}
