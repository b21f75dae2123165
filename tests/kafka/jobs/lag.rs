//! `--max-lag`, with librdkafka as the consumer.

use std::process::Command;
use std::time::{Duration, Instant};

use harness::rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use harness::{Record, Running, unique};

use super::{Incident, MISSED, destination_of, error_of};
use crate::topics::{ALL, Topics, counter};

const MAX_LAG: i64 = 100;

/// A destination of three partitions, on which a group has commits.
struct Paced {
    topics: Topics<'static>,
    group: String,
}

impl Paced {
    fn new(records_per_partition: usize) -> Self {
        let topics = Topics::filled(3, records_per_partition);
        let group = unique("group");
        topics.kafka.commit(&group, &topics.destination, &[(0, 0), (1, 0), (2, 0)]);
        Self { topics, group }
    }

    fn start(&self, flags: &str) -> Running {
        self.topics.command(&format!("{ALL} --job-id job --max-lag {MAX_LAG} {flags}")).spawn()
    }

    fn committed(&self) -> i64 {
        self.topics.kafka.committed(&self.group, &self.topics.destination).into_iter().flatten().sum()
    }

    #[track_caller]
    fn assert_within_limit(&self) -> i64 {
        let lag = self.topics.kafka.offsets_written(&self.topics.destination) - self.committed();
        assert!(lag <= MAX_LAG, "the lag is {lag}");
        lag
    }

    fn join(&self) -> BaseConsumer {
        let mut config = self.topics.kafka.client_config();
        config.set("group.id", &self.group).set("enable.auto.commit", "false").set("fetch.wait.max.ms", "10");
        let member: BaseConsumer = config.set("heartbeat.interval.ms", "100").create().unwrap();
        member.subscribe(&[&self.topics.destination]).unwrap();
        member
    }

    /// Each member handles a few records and commits, until `is_done`. The lag is highest just before a commit.
    fn consume_until(&self, members: &[&BaseConsumer], is_done: impl Fn() -> bool) {
        let started = Instant::now();
        while !is_done() {
            assert!(started.elapsed() < harness::PATIENCE, "the consumers got no further than {}", self.committed());
            for member in members {
                (0..40).map_while(|_| member.poll(Duration::from_millis(20))).for_each(drop);
                self.assert_within_limit();
                // It fails during a rebalance, and when there is nothing new to commit.
                let _ = member.commit_consumer_state(CommitMode::Sync);
            }
        }
    }
}

#[test]
fn the_limit_holds_with_a_consumer_that_is_slow_stops_and_rebalances() {
    let paced = Paced::new(300);
    let first = paced.join();
    let mut running = paced.start(&format!("--destination-group {} --timeout 100s", paced.group));
    paced.consume_until(&[&first], || paced.committed() >= 150);

    running.await_that("it has used the lag that it is allowed", || paced.assert_within_limit() > MAX_LAG * 3 / 4);
    std::thread::sleep(Duration::from_secs(1));
    paced.assert_within_limit();

    let second = paced.join();
    paced.consume_until(&[&first, &second], || second.assignment().unwrap().count() > 0);
    drop(first);
    paced.consume_until(&[&second], || paced.committed() == 900);

    paced.topics.assert_copied(&running.wait().exits(0), &paced.topics.originals());
}

#[test]
fn a_consumer_that_dies_stalls_the_run_and_a_rerun_finishes_it() {
    let paced = Paced::new(2000);
    let mut kcat = Command::new("kcat");
    kcat.args([
        "-q",
        "-b",
        paced.topics.kafka.bootstrap(),
        "-X",
        "auto.commit.interval.ms=100",
        "-X",
        "fetch.wait.max.ms=10",
    ]);
    kcat.args(["-G", &paced.group, &paced.topics.destination]);
    let mut consumer = Running::start(kcat, b"");
    // It is a member, with its partitions, once it has committed this record.
    paced.topics.kafka.produce(&paced.topics.destination, &[Record::new("k", "v")]);
    consumer.await_that("the consumer works", || paced.committed() == 1);

    let mut running = paced.start("--timeout 5s");
    running.await_that("the consumer has handled a part", || paced.committed() > MAX_LAG);
    consumer.kill();

    let run = running.wait().exits(4);
    assert_eq!(error_of(&run)["code"], "stalled", "{run}");
    paced.assert_within_limit();
    let rerun = paced.topics.replay(&format!("{ALL} --job-id job"));
    assert_eq!(counter(&run.says(&paced.group), "written") + counter(&rerun, "written"), 6000);
    harness::assert_replayed(&paced.topics.copies()[1..], &paced.topics.originals(), &paced.topics.source, "job");
}

#[test]
fn the_slowest_group_sets_the_pace_and_what_it_already_lags_by_counts() {
    let paced = Paced::new(100);
    let Topics { kafka, destination, .. } = &paced.topics;
    kafka.produce(destination, &Record::series(0, 80));
    kafka.commit(&unique("quick"), destination, &[(0, 80), (1, 0), (2, 0)]);

    let run = paced.start("--timeout 3s").wait().exits(4);

    assert!(error_of(&run)["message"].as_str().unwrap().contains(&paced.group), "{run}");
    paced.assert_within_limit();
}

#[test]
fn with_no_group_to_go_by_it_is_refused() {
    Topics::filled(1, 10).refused(&format!("{ALL} --max-lag 5"), "no-commit").says("--destination-group");
}

#[test]
fn the_limit_is_for_all_topics_together_and_holds_across_a_kill() {
    let incident = Incident::new();
    incident.save_plan();

    incident.kill_midway(incident.with_plan("--max-lag 12"));
    let stalled = incident.with_plan("--max-lag 12 --timeout 3s").run().exits(4);
    assert_eq!(error_of(&stalled)["code"], "stalled", "{stalled}");
    assert!((10..=12).contains(&incident.written()), "{stalled}");

    let mut running = incident.with_plan("--max-lag 12").spawn();
    let mut committed = 0;
    running.await_that("all is written", || {
        let destinations = incident.topics.each_ref().map(|topic| destination_of(topic));
        let ends = destinations.each_ref().map(|topic| incident.kafka.watermarks(topic));
        let written: i64 = ends.iter().flatten().map(|(_, high)| high).sum();
        assert!(written - committed <= 12, "{written} are written, and {committed} committed");
        for (topic, ends) in destinations.iter().zip(ends) {
            let commits: Vec<_> = (0..).zip(ends).map(|(partition, (_, high))| (partition, high)).collect();
            incident.kafka.commit(&format!("{}-replay", incident.group), topic, &commits);
        }
        committed = written;
        written as u64 == MISSED
    });
    running.wait().exits(0);
    incident.assert_recovered();
}
