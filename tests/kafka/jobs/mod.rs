//! One incident as one job: several topics, a saved plan, a canary, the consumer's pace and a report.

mod canary;
mod lag;
mod plans;
mod report;
mod several_topics;
mod stored_plan;

use std::path::PathBuf;

use harness::{Kafka, Kreplay, Outcome, Record, assert_replayed, now_ms, unique};
use serde_json::Value;
use tempfile::TempDir;

const RECORDS_PER_PARTITION: usize = 30;
/// Of the two topics.
const PARTITION_COUNTS: [i32; 2] = [2, 3];
/// Every third record.
const MISSED: u64 = 50;
const PLAN: &str = "plan.json";

/// A group that has passed every record of two topics, and a list of those that it has processed.
pub struct Incident {
    pub kafka: &'static Kafka,
    pub topics: [String; 2],
    pub group: String,
    folder: TempDir,
}

fn was_missed(record: &Record) -> bool {
    record.offset % 3 == 1 && record.offset < RECORDS_PER_PARTITION as i64
}

fn destination_of(topic: &str) -> String {
    format!("{topic}-replay")
}

impl Incident {
    pub fn new() -> Self {
        let kafka = harness::shared();
        let topics = ["orders", "payments"].map(unique);
        let group = unique("billing");
        let mut processed = String::new();
        for (topic, partitions) in topics.iter().zip(PARTITION_COUNTS) {
            kafka.create_topic(topic, partitions, &[]);
            let mut records = Vec::new();
            for partition in 0..partitions {
                for (offset, record) in (0..).zip(Record::series(partition, RECORDS_PER_PARTITION)) {
                    let id = format!("{topic}/{partition}/{offset}");
                    let record = Record { offset, ..record.at(now_ms() - 60_000).with_header("event-id", &*id) };
                    if !was_missed(&record) {
                        processed += &(id + "\n");
                    }
                    records.push(record);
                }
            }
            kafka.produce(topic, &records);
            let ends: Vec<_> = (0..partitions).map(|partition| (partition, RECORDS_PER_PARTITION as i64)).collect();
            kafka.commit(&group, topic, &ends);
        }
        let incident = Self { kafka, topics, group, folder: TempDir::new().unwrap() };
        std::fs::write(incident.path("processed.txt"), processed).unwrap();
        incident
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.path(file)).unwrap()
    }

    fn kreplay(&self, line: impl AsRef<str>) -> Kreplay {
        self.kafka.kreplay(line).dir(self.folder.path())
    }

    /// The flags that choose the missed records.
    fn choice(&self) -> String {
        let [orders, payments] = &self.topics;
        format!(
            "--source {orders} --source {payments} --start earliest --end latest --id header:event-id --skip-ids processed.txt"
        )
    }

    /// The flags of the whole job.
    fn job(&self) -> String {
        format!("{} --destination {{topic}}-replay --create-destination --job-id job", self.choice())
    }

    fn save_plan(&self) -> Outcome {
        let Self { group, .. } = self;
        let flags = format!("--end-group {group} --destination-group {group}-replay --dry-run --save-plan {PLAN}");
        self.kreplay(format!("{} {flags}", self.job())).run().exits(0)
    }

    fn with_plan(&self, command: &str) -> Kreplay {
        self.kreplay(format!("{command} --plan {PLAN} --json"))
    }

    /// How many records the destinations hold.
    pub fn written(&self) -> i64 {
        let destinations = self.topics.iter().map(|topic| destination_of(topic));
        destinations.filter(|name| self.kafka.topic_exists(name)).map(|name| self.kafka.offsets_written(&name)).sum()
    }

    /// The destinations hold the records for which `is_due` holds, and nothing else. It is given the index of the topic.
    #[track_caller]
    fn assert_holds(&self, is_due: impl Fn(usize, &Record) -> bool) {
        for (index, topic) in self.topics.iter().enumerate() {
            let due: Vec<_> = self.kafka.read(topic).into_iter().filter(|record| is_due(index, record)).collect();
            assert_replayed(&self.kafka.read(&destination_of(topic)), &due, topic, "job");
        }
    }

    #[track_caller]
    pub fn assert_recovered(&self) {
        self.assert_holds(|_, record| was_missed(record));
    }

    /// Starts `command` slowly, and kills it once it has written.
    fn kill_midway(&self, command: Kreplay) {
        let before = self.written();
        let mut running = command.args(["--messages-per-second", "3"]).spawn();
        running.await_that("it has written", || self.written() > before);
        running.kill();
    }
}

/// The first `error` event.
#[track_caller]
fn error_of(run: &Outcome) -> Value {
    run.events_of("error").into_iter().next().unwrap_or_else(|| panic!("there is no error\n{run}"))
}
