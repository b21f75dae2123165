//! `kreplay group`, and the flags of a replay that refer to groups.

mod command_line;
pub mod consumer;
mod describe;
mod differential;
mod files;
mod library;
mod list;
mod live;
mod no_leader_own_cluster;
mod recovery;
mod replays;
mod reset;
mod rewind;
mod share_since_kafka_4;
mod stopping;
mod undo;

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use harness::{Kreplay, Outcome, Record, Running, now_ms, unique};
use serde_json::Value;

const HOUR: i64 = 3_600_000;

/// The time of offset 0 in [`TOPIC`]. Each later offset is an hour newer.
static T0: LazyLock<i64> = LazyLock::new(|| now_ms() - 10 * HOUR);

/// One topic for all the tests that only move commits about.
///
/// Partition 0 holds offsets 0 to 9. Retention has left partition 1 with 4 to 9, and partition 2 is empty.
static TOPIC: LazyLock<String> = LazyLock::new(|| {
    let kafka = harness::shared();
    let topic = kafka.topic(3);
    let hourly = |partition| (0..10).map(move |n| Record::new("k", "v").on(partition).at(*T0 + n * HOUR));
    kafka.produce(&topic, &hourly(0).chain(hourly(1)).collect::<Vec<_>>());
    kafka.delete_records(&topic, 1, 4);
    topic
});

/// A new group with these commits on [`TOPIC`].
fn group_at(commits: &[(i32, i64)]) -> String {
    let group = unique("group");
    harness::shared().commit(&group, &TOPIC, commits);
    group
}

/// The group's commits on [`TOPIC`] according to librdkafka, with -1 for none.
fn commits(group: &str) -> Vec<i64> {
    harness::shared().committed(group, &TOPIC).into_iter().map(|offset| offset.unwrap_or(-1)).collect()
}

fn kreplay_group(line: impl AsRef<str>) -> Kreplay {
    harness::shared().kreplay(format!("group {}", line.as_ref()))
}

fn column(run: &Outcome, kind: &str, field: &str) -> Value {
    run.events_of(kind).iter().map(|row| row.get(field).expect("every row has every field").clone()).collect()
}

/// The row of a table on stdout that starts with `start`, with one space between its words.
#[track_caller]
fn row(run: &Outcome, start: &str) -> String {
    let mut rows = run.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    rows.find(|row| row.starts_with(start)).unwrap_or_else(|| panic!("no row starts with {start:?}\n{run}"))
}

/// Runs a command as it would be pasted into a shell.
fn paste(script: &str) -> Outcome {
    let folder = Path::new(env!("CARGO_BIN_EXE_kreplay")).parent().unwrap().display();
    let mut shell = Command::new("bash");
    shell.args(["-c", script]).env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
    Running::start(shell, b"").wait()
}

/// The rest of the line on stderr from `start` on.
#[track_caller]
fn printed<'a>(run: &'a Outcome, start: &str) -> &'a str {
    let from = run.stderr.find(start).unwrap_or_else(|| panic!("expected {start:?}\n{run}"));
    run.stderr[from..].lines().next().unwrap()
}

fn latin_1(text: &str) -> Vec<u8> {
    text.chars().map(|letter| u8::try_from(letter).unwrap()).collect()
}
