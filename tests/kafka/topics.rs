//! What the tests of replaying, resuming and verifying are written with.

use harness::{Kafka, Kreplay, Outcome, Record, Running, assert_replayed};
use serde_json::Value;

pub const ALL: &str = "--start earliest --end latest";

pub const DAY: i64 = 86_400_000;

pub const COUNTERS: [&str; 10] = [
    "written",
    "already_written",
    "filtered",
    "outside_window",
    "aborted",
    "markers",
    "absent",
    "lost",
    "unknown",
    "remaining",
];

/// A source and a destination of one test.
pub struct Topics<'a> {
    pub kafka: &'a Kafka,
    pub source: String,
    pub destination: String,
}

impl<'a> Topics<'a> {
    /// Empty topics on the shared broker, each with its settings.
    pub fn with(partitions: i32, source: &[(&str, &str)], destination: &[(&str, &str)]) -> Self {
        let kafka = harness::shared();
        Self {
            kafka,
            source: kafka.topic_with(partitions, source),
            destination: kafka.topic_with(partitions, destination),
        }
    }

    pub fn on(kafka: &'a Kafka, partitions: i32) -> Self {
        Self { kafka, source: kafka.topic(partitions), destination: kafka.topic(partitions) }
    }

    pub fn empty(partitions: i32) -> Self {
        Self::on(harness::shared(), partitions)
    }

    /// Each partition of the source holds `count` records.
    pub fn filled(partitions: i32, count: usize) -> Self {
        let topics = Self::empty(partitions);
        topics.produce(&(0..partitions).flat_map(|partition| Record::series(partition, count)).collect::<Vec<_>>());
        topics
    }

    pub fn produce(&self, records: &[Record]) {
        self.kafka.produce(&self.source, records);
    }

    pub fn originals(&self) -> Vec<Record> {
        self.kafka.read(&self.source)
    }

    pub fn originals_where(&self, chosen: impl FnMut(&Record) -> bool) -> Vec<Record> {
        self.originals().into_iter().filter(chosen).collect()
    }

    pub fn copies(&self) -> Vec<Record> {
        self.kafka.read(&self.destination)
    }

    pub fn for_humans(&self, flags: &str) -> Kreplay {
        self.kafka.kreplay(format!("--source {} --destination {} {flags}", self.source, self.destination))
    }

    pub fn command(&self, flags: &str) -> Kreplay {
        self.for_humans(flags).args(["--json"])
    }

    pub fn verify(&self, flags: &str) -> Kreplay {
        self.kafka.kreplay(format!("verify --source {} --destination {} {flags}", self.source, self.destination))
    }

    /// Starts a replay, and returns once it has written to every partition.
    pub fn under_way(&self, flags: &str) -> Running {
        let before = self.kafka.watermarks(&self.destination);
        let mut running = self.command(flags).spawn();
        self.await_growth(&mut running, &before);
        running
    }

    /// Waits until every partition of the destination is past its watermarks of `before`.
    pub fn await_growth(&self, running: &mut Running, before: &[(i64, i64)]) {
        running.await_that("every partition has grown", || {
            self.kafka.watermarks(&self.destination).iter().zip(before).all(|(now, before)| now.1 > before.1)
        });
    }

    /// The same source, and a new destination.
    pub fn afresh(&self, partitions: i32) -> Self {
        Self { kafka: self.kafka, source: self.source.clone(), destination: self.kafka.topic(partitions) }
    }

    /// Runs a replay that must succeed.
    #[track_caller]
    pub fn replay(&self, flags: &str) -> Outcome {
        let run = self.command(flags).run().exits(0);
        assert_eq!(run.summary()["complete"], true, "{run}");
        run
    }

    /// Runs a replay that must be refused, as its dry run must, with nothing written.
    #[track_caller]
    pub fn refused(&self, flags: &str, code: &str) -> Outcome {
        let before = self.kafka.offsets_written(&self.destination);
        self.command(flags).args(["--dry-run"]).run().refuses(code);
        let run = self.command(flags).run().refuses(code);
        assert_eq!(self.kafka.offsets_written(&self.destination), before, "{run}");
        run
    }

    /// The destination holds this run's exact copies of `originals`, and nothing else.
    #[track_caller]
    pub fn assert_copied(&self, run: &Outcome, originals: &[Record]) {
        assert_replayed(&self.copies(), originals, &self.source, &job_id(run));
    }
}

pub fn job_id(run: &Outcome) -> String {
    run.summary()["job_id"].as_str().expect("the summary has a job id").to_owned()
}

#[track_caller]
pub fn counter(run: &Outcome, name: &str) -> u64 {
    run.summary()[name].as_u64().unwrap_or_else(|| panic!("the summary has no counter {name}\n{run}"))
}

/// These counters have these values, and all others are zero.
#[track_caller]
pub fn assert_counts(run: &Outcome, expected: &[(&str, u64)]) {
    for name in COUNTERS {
        let value = expected.iter().find(|(candidate, _)| *candidate == name).map_or(0, |(_, value)| *value);
        assert_eq!(counter(run, name), value, "the counter {name}\n{run}");
    }
}

pub fn warning_codes(run: &Outcome) -> Vec<Value> {
    run.events_of("warning").iter().map(|warning| warning["code"].clone()).collect()
}

/// The arguments of the frozen command.
pub fn frozen(run: &Outcome) -> Vec<String> {
    let words: Vec<String> = serde_json::from_value(run.summary()["resume"].clone()).expect("an array of arguments");
    assert_eq!(words[0], "kreplay");
    words[1..].to_vec()
}

/// Bytes that no codec can shrink, the same for the same seed.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
