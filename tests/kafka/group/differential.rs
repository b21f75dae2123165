//! The same lines given to `kafka-consumer-groups` and to kreplay.

use std::collections::BTreeSet;

use chrono::{DateTime, FixedOffset};
use harness::{Kreplay, Outcome};

use super::{HOUR, T0, TOPIC, commits, group_at, kreplay_group};

/// Partition 2 is empty, and has no commit.
const START: [(i32, i64); 2] = [(0, 7), (1, 5)];

fn theirs(line: &str) -> Outcome {
    // Older releases wait only five seconds by default.
    let run = harness::shared().tool("consumer-groups", format!("{line} --timeout 60000")).exits(0);
    // It exits with 0 after most errors.
    assert!(!run.stdout.contains("Error"), "{run}");
    run
}

fn ours(line: &str) -> Outcome {
    let brokers = harness::shared().bootstrap();
    Kreplay::new(format!("group reset --bootstrap-server {brokers} {line} --timeout 60000 --allow skip")).run().exits(0)
}

fn rows(export: &str) -> BTreeSet<&str> {
    export.lines().filter(|line| line.starts_with(&*TOPIC)).collect()
}

/// Both tools must arrive at `expected` and export the same rows, and kreplay must import what Kafka's tool printed.
fn agree(flags: &str, expected: [i64; 3]) {
    let [their_group, our_group] = [(); 2].map(|()| group_at(&START));
    let line = |group| format!("--group {group} --reset-offsets {flags} --execute --export");

    let (their_run, our_run) = (theirs(&line(&their_group)), ours(&line(&our_group)));

    assert_eq!(commits(&their_group), expected, "{their_run}");
    assert_eq!(commits(&our_group), expected, "{our_run}");
    assert_eq!(our_run.stdout.lines().collect::<BTreeSet<_>>(), rows(&their_run.stdout));

    let importer = group_at(&[(0, 1), (1, 8)]);
    kreplay_group(format!("reset {importer} --from-file - --execute")).stdin(their_run.stdout).run().exits(0);
    assert_eq!(commits(&importer), expected);
}

/// `epoch_ms` as Kafka's tool wants it, in a zone that is `hours` east.
fn datetime(epoch_ms: i64, hours: i32) -> String {
    let time = DateTime::from_timestamp_millis(epoch_ms).unwrap();
    let form = if hours == 0 { "%Y-%m-%dT%H:%M:%S%.3f" } else { "%Y-%m-%dT%H:%M:%S%.3f%:z" };
    time.with_timezone(&FixedOffset::east_opt(hours * 3600).unwrap()).format(form).to_string()
}

#[test]
fn the_ends_of_the_log_and_the_present_commit() {
    let topic = &*TOPIC;
    agree(&format!("--topic {topic} --to-earliest"), [0, 4, 0]);
    agree("--all-topics --to-latest", [10, 10, -1]);
    agree(&format!("--topic {topic} --to-current"), [7, 5, 0]);
}

#[test]
fn offsets_and_shifts_are_clamped_alike() {
    let topic = &*TOPIC;
    agree(&format!("--topic {topic} --to-offset 2"), [2, 4, 0]);
    agree(&format!("--topic {topic}:0,1 --shift-by -3"), [4, 4, -1]);
    agree("--all-topics --shift-by 4", [10, 9, -1]);
}

#[test]
fn times_within_before_and_past_the_log() {
    let topic = &*TOPIC;
    agree(&format!("--topic {topic} --to-datetime {}", datetime(*T0 + 2 * HOUR, 0)), [2, 4, 0]);
    agree(&format!("--topic {topic} --to-datetime {}", datetime(*T0 + 9 * HOUR + 1, 2)), [10, 10, 0]);
    agree(&format!("--topic {topic} --by-duration PT4H30M"), [6, 6, 0]);
}

#[test]
fn a_file_is_clamped_alike() {
    let (topic, file) = (&*TOPIC, tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, format!("{topic},0,99\n{topic},1,1\n{topic},2,5\n")).unwrap();

    agree(&format!("--from-file {}", file.path().display()), [10, 4, 0]);
}

#[test]
fn each_imports_the_others_export_of_one_group_and_of_several() {
    let (one, other, file) = (group_at(&START), group_at(&[(0, 3)]), tempfile::NamedTempFile::new().unwrap());
    let (alone, both) =
        (format!("--group {one} --reset-offsets"), format!("--group {one} --group {other} --reset-offsets"));
    type Tool = fn(&str) -> Outcome;

    for (groups, exporter, importer) in
        [(&alone, ours as Tool, theirs as Tool), (&both, ours, theirs), (&both, theirs, ours)]
    {
        std::fs::write(&file, exporter(&format!("{groups} --all-topics --to-current --dry-run --export")).stdout)
            .unwrap();
        ours(&format!("{groups} --all-topics --to-latest --execute"));
        assert_eq!(commits(&one), [10, 10, -1]);

        importer(&format!("{groups} --from-file {} --execute", file.path().display()));

        assert_eq!((commits(&one), commits(&other)), (vec![7, 5, -1], vec![3, -1, -1]));
    }
}
