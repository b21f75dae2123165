//! A scan that prints needs at most twice the memory of one that counts.

use std::process::Stdio;
use std::time::{Duration, Instant};

use harness::{PATIENCE, Record};

use super::Stage;

/// The most memory that the scan has had resident, in KiB.
fn peak(stage: &Stage, flags: &str) -> u64 {
    let mut scan = stage.scan_command(flags).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let deadline = Instant::now() + PATIENCE;
    let mut peak = 0;
    while scan.try_wait().unwrap().is_none() && Instant::now() < deadline {
        let status = std::fs::read_to_string(format!("/proc/{}/status", scan.id())).unwrap_or_default();
        let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        peak = kibibytes.map_or(peak, |number| number.trim().parse().unwrap());
        std::thread::sleep(Duration::from_millis(1));
    }
    let _ = scan.kill();
    assert!(scan.wait().unwrap().success(), "{flags}");
    peak
}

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

    let counting = peak(&stage, "--preview 0");
    for flags in ["", "--json", "--id key --print-ids --json"] {
        let printing = peak(&stage, flags);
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
