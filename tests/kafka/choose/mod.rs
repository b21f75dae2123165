//! Choosing records: ids, lists, the filter, overtaken records, partitioners, new topics and `scan`.

mod consumer;
mod destination;
mod filter;
mod incident;
mod lists;
#[cfg(target_os = "linux")]
mod memory;
mod offsets;
mod overtaken;
mod partitioners;
mod refusals;
mod resume;
mod retention;
mod scan;
mod spellings;

use std::process::Command;

use harness::{Kafka, Kreplay, Outcome, Record, assert_replayed};
use tempfile::TempDir;

const JOB: &str = "job";
const EVERYTHING: &str = "--start earliest --end latest";
/// Above 2^53, where a float cannot tell neighbours apart.
const FIRST_ID: u64 = 1_234_567_890_123_456_701;

/// A source with records in it, an empty destination, and a folder for lists.
struct Stage {
    kafka: &'static Kafka,
    source: String,
    destination: String,
    partitions: i32,
    /// As librdkafka reads them from the source.
    records: Vec<Record>,
    folder: TempDir,
}

impl Stage {
    fn new(records: &[Record]) -> Self {
        let kafka = harness::shared();
        let partitions = records.iter().map(|record| record.partition + 1).max().unwrap_or(1);
        let (source, destination) = (kafka.topic(partitions), kafka.topic(partitions));
        kafka.produce(&source, records);
        Self { kafka, records: kafka.read(&source), source, destination, partitions, folder: TempDir::new().unwrap() }
    }

    /// Payments 0 to 5 in partition 0, and 6 to 11 in partition 1.
    fn of_payments() -> Self {
        Self::new(&(0..12).map(|n| payment(n).on(n as i32 / 6)).collect::<Vec<_>>())
    }

    fn file(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.folder.path().join(name), content).unwrap();
    }

    fn kreplay(&self, line: impl AsRef<str>) -> Kreplay {
        self.kafka.kreplay(line).dir(self.folder.path())
    }

    /// `replay` or `verify`, with `flags` that name the slice.
    fn job(&self, command: &str, flags: &str) -> Kreplay {
        let Self { source, destination, .. } = self;
        self.kreplay(format!("{command} --source {source} --destination {destination} --job-id {JOB} --json {flags}"))
    }

    fn replay(&self, flags: &str) -> Kreplay {
        self.job("replay", &format!("{EVERYTHING} {flags}"))
    }

    fn scan(&self, flags: &str) -> Kreplay {
        self.kreplay(format!("scan --source {} {EVERYTHING} {flags}", self.source))
    }

    /// A scan for a test that needs the process itself.
    fn scan_command(&self, flags: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kreplay"));
        command.env_clear().env("KAFKA_BROKERS", self.kafka.bootstrap());
        command.args(format!("scan --source {} {EVERYTHING} {flags}", self.source).split_whitespace());
        command
    }

    /// Asserts that the destination holds copies of the records at these indexes, and nothing else.
    #[track_caller]
    fn assert_holds(&self, indexes: &[usize]) {
        let originals: Vec<_> = indexes.iter().map(|&index| self.records[index].clone()).collect();
        assert_replayed(&self.kafka.read(&self.destination), &originals, &self.source, JOB);
    }

    /// Runs a replay that must copy these records, and then takes a new destination for the next.
    #[track_caller]
    fn assert_copies(&mut self, replay: Kreplay, indexes: &[usize]) -> Outcome {
        let run = replay.run().exits(0);
        assert_eq!(run.summary()["written"], indexes.len(), "{run}");
        self.assert_holds(indexes);
        self.destination = self.kafka.topic(self.partitions);
        run
    }
}

/// It has an id of its own in its key, in a header, and in its value as a number and as text.
fn payment(n: u64) -> Record {
    let (id, amount, status) = (FIRST_ID + n, n * 50, if n.is_multiple_of(3) { "FAILED" } else { "PAID" });
    let value = format!(r#"{{"payment":{{"id":{id},"ref":"café-{n}"}},"amount":{amount},"status":"{status}"}}"#);
    Record::new(format!("pay-{n}"), value).with_header("event-id", format!("ev-{n}"))
}

/// The lines that `line` makes of `items`.
fn lines<T>(items: impl IntoIterator<Item = T>, line: impl Fn(T) -> String) -> String {
    items.into_iter().map(|item| line(item) + "\n").collect()
}

/// The messages of the warnings with this code, of a run with `--json`.
fn warnings(run: &Outcome, code: &str) -> Vec<String> {
    let coded = run.events_of("warning").into_iter().filter(|warning| warning["code"] == code);
    coded.map(|warning| warning["message"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn assert_warns(run: &Outcome, code: &str, text: &str) {
    assert!(warnings(run, code).iter().any(|message| message.contains(text)), "expected {code}: {text:?}\n{run}");
}
