//! The `sh` blocks of the recovery guide and its runbooks, run as they are printed, each on an incident of its own.

use std::collections::{BTreeSet, VecDeque};
use std::path::Path;
use std::process::Command;

use harness::{Kafka, Outcome, Record, Running};
use serde_json::Value;
use tempfile::TempDir;

const PER_PARTITION: i64 = 100;
/// The offsets whose records were written while the fault lasted.
const FAULT: std::ops::Range<i64> = 30..70;
/// As `(partition, offset)`. A key comes back every 50 offsets, so those below 50 are overtaken.
const MISSED: [(i32, i64); 6] = [(0, 40), (0, 41), (0, 55), (0, 69), (2, 57), (2, 60)];

fn id(partition: i32, offset: i64) -> i64 {
    i64::from(partition) * 1000 + offset
}

fn id_of(value: &[u8]) -> i64 {
    serde_json::from_slice::<Value>(value).unwrap()["order"]["id"].as_i64().unwrap()
}

struct Incident {
    kafka: &'static Kafka,
    topic: String,
    group: String,
    first_timestamp: i64,
    folder: TempDir,
    /// The ids that the consumer has handled, in order, with repeats.
    handled: Vec<i64>,
    blocks: VecDeque<String>,
}

impl Incident {
    fn stage(page: &str) -> Self {
        let kafka = harness::shared();
        let (topic, group, first_timestamp) =
            (kafka.topic(3), harness::unique("billing"), harness::now_ms() - 3_600_000);
        let places: Vec<_> =
            (0..3).flat_map(|partition| (0..PER_PARTITION).map(move |offset| (partition, offset))).collect();
        let records = places.iter().map(|&(partition, offset)| {
            let value = format!(r#"{{"order":{{"id":{}}}}}"#, id(partition, offset));
            Record::new(format!("customer-{partition}-{}", offset % 50), value)
                .on(partition)
                .at(first_timestamp + offset * 1000)
        });
        kafka.produce(&topic, &records.collect::<Vec<_>>());
        kafka.commit(&group, &topic, &[0, 1, 2].map(|partition| (partition, PER_PARTITION)));
        let handled = places.iter().filter(|place| !MISSED.contains(place)).map(|&(p, offset)| id(p, offset)).collect();

        let text = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(page)).unwrap();
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().into()).collect();
        let incident = Self { kafka, topic, group, first_timestamp, folder: TempDir::new().unwrap(), handled, blocks };
        incident.export("processed.txt");
        incident
    }

    fn export(&self, file: &str) {
        let lines: String = BTreeSet::from_iter(&self.handled).iter().map(|id| format!("{id}\n")).collect();
        std::fs::write(self.folder.path().join(file), lines).unwrap();
    }

    fn shell(&self, script: &str) -> Outcome {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-euc", script]).current_dir(self.folder.path()).env_clear();
        shell.env("PATH", Path::new(env!("CARGO_BIN_EXE_kreplay")).parent().unwrap());
        shell.env("KAFKA_BROKERS", self.kafka.bootstrap()).env("ID", "value:order.id");
        shell.env("TOPIC", &self.topic).env("GROUP", &self.group);
        for (name, offset) in [("FAULT_BEGAN", FAULT.start), ("FAULT_ENDED", FAULT.end)] {
            shell.env(name, (self.first_timestamp + offset * 1000).to_string());
        }
        Running::start(shell, b"").wait()
    }

    /// Runs the page's next block, which must succeed.
    #[track_caller]
    fn step(&mut self) -> Outcome {
        let block = self.blocks.pop_front().expect("the page has another block");
        self.shell(&block).exits(0)
    }

    /// The fixed consumer reads from its commits to the end. Like a real one, it skips a partition that has none.
    /// Returns the ids that it handled.
    fn consume(&mut self, suffix: &str) -> Vec<i64> {
        let (topic, group) = (format!("{}{suffix}", self.topic), format!("{}{suffix}", self.group));
        let commits = self.kafka.committed(&group, &topic);
        let records = self.kafka.read(&topic);
        let due = records
            .iter()
            .filter(|record| commits[record.partition as usize].is_some_and(|next| record.offset >= next));
        let ids: Vec<_> = due.map(|record| id_of(record.value.as_ref().unwrap())).collect();
        let ends: Vec<_> =
            (0..).zip(self.kafka.watermarks(&topic)).map(|(partition, (_, high))| (partition, high)).collect();
        self.kafka.commit(&group, &topic, &ends);
        self.handled.extend(&ids);
        ids
    }

    /// The next block must fail on the export from before the recovery, and pass on a fresh one.
    #[track_caller]
    fn validate(&mut self) {
        std::fs::copy(self.folder.path().join("processed.txt"), self.folder.path().join("processed-after.txt"))
            .unwrap();
        self.shell(&self.blocks[0]).exits(5);
        self.export("processed-after.txt");
        self.step();
    }

    #[track_caller]
    fn end(self) {
        assert!(self.blocks.is_empty(), "blocks that were not run: {:?}", self.blocks);
    }
}

#[test]
fn the_guide_saves_the_window_and_finds_the_missed_records() {
    let mut incident = Incident::stage("recovery.md");
    incident.step().says("OLDEST");
    incident.step();
    assert_eq!(incident.kafka.offsets_written(&format!("{}-saved", incident.topic)), 3 * FAULT.end);
    incident.step().says("####").says("Chose 6 of 300 records");
    incident.end();
}

#[test]
fn rewind_the_group() {
    let mut incident = Incident::stage("runbooks/rewind-group.md");
    incident.step();
    assert_eq!(incident.consume(""), [0; 0], "a preview moves nothing");
    incident.step();
    assert_eq!(incident.consume("").len() as i64, 3 * (PER_PARTITION - FAULT.start));
    incident.step();
    incident.validate();
    incident.end();
}

#[test]
fn rewind_some_partitions_in_order() {
    let mut incident = Incident::stage("runbooks/rewind-partitions.md");
    let table = incident.step().stdout;
    let rows = table.lines().skip(1).take_while(|row| !row.is_empty());
    let firsts: Vec<_> = rows.map(|row| row.split_whitespace().step_by(2).take(2).collect::<Vec<_>>()).collect();
    assert_eq!(firsts, [["0", "40"], ["2", "57"]], "{table}");
    incident.step();
    incident.step();
    assert_eq!(incident.consume(""), (40..100).chain(2057..2100).collect::<Vec<_>>());
    incident.step();
    incident.validate();
    incident.end();
}

#[test]
fn replay_only_what_was_missed() {
    let mut incident = Incident::stage("runbooks/replay-missed.md");
    incident.step().says("would write 6 records");
    incident.step().says("wrote 6 records");
    incident.step().says("Exact: 6 records");
    incident.step();
    assert_eq!(incident.consume("-replay"), MISSED.map(|(partition, offset)| id(partition, offset)));
    incident.step();
    incident.validate();
    incident.end();
}

#[test]
fn keep_order_without_duplicates() {
    let mut incident = Incident::stage("runbooks/ordered-no-duplicates.md");
    incident.step().says("overtaken by offset 90");
    incident.step().says("Exact: 4 records");
    incident.step();
    assert_eq!(incident.consume("-replay"), [55, 69, 2057, 2060]);
    incident.step();
    incident.validate();
    incident.step();
    let saved = std::fs::read_to_string(incident.folder.path().join("overtaken.jsonl")).unwrap();
    let events = saved.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let records = events.filter(|event| event["type"] == "record");
    let ids: Vec<_> = records.map(|record| id_of(record["value"]["text"].as_str().unwrap().as_bytes())).collect();
    assert_eq!(ids, [40, 41]);
    incident.end();
}
