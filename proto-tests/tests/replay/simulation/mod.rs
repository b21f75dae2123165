//! Jobs under random faults, kills and rival copies. A seed decides all of it.
//!
//! After every round the destination must hold the front of each stream, with no duplicate outside the documented
//! limits. Once the faults stop, a rerun must finish, and `verify` must find just what the checker does.

mod forwarder;
mod limits;
mod mending;
mod redrive;
mod run;
mod scenario;
mod traffic;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU64;
use std::time::Duration;

use fastrand::Rng;
use kafka_protocol::messages::ApiKey;
use kreplay::replay::{Counts, Replay, SavedPlan, Shard};
use proto_tests::cluster::{Cluster, Log, Process, State, Stored, Weather};
use proto_tests::random::{for_seeds, magnitude};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::checker::Expected;
use crate::consumer;
use crate::rig::{AFTERMATH, DESTINATION};
use limits::Limit;
use run::{Launch, Run, a_while};
use scenario::{Focus, Scenario, TOPICS};

const SEEDS: u64 = 200;
const PIPELINED_SEEDS: u64 = 50;

/// The failures that bad weather may cause. Any other is a false alarm.
const EXCUSABLE: [&str; 8] =
    ["interrupted", "unavailable", "unreachable", "disconnected", "timeout", "unsettled", "quota", "broker-error"];

/// How often each fault, outcome and duplicate was seen.
type Tally = BTreeMap<String, u64>;

#[test]
fn no_record_is_lost_reordered_or_doubled() {
    let hard_cases = [
        "Canary",
        "CodecRefused",
        "ConfluentCloud",
        "CutResponse",
        "DropResponse",
        "DuplicateAcknowledged",
        "EmptyFetch",
        "EventHubs",
        "ForgetProducers",
        "Forgotten",
        "ForwardedAndAborted",
        "ForwardedIdempotently",
        "Kafka3",
        "MaxLag",
        "Mended",
        "MoveLeaderAfterAppend",
        "MskServerless",
        "Redpanda",
        "Refuse(PolicyViolation)",
        "Refuse(UnknownServerError)",
        "SavedPlan",
        "SeveralTopics",
        "StoredLate",
        "Throttle",
        "Tiered",
        "WarpStream",
        "interrupted",
        "killed",
    ];
    run_seeds(SEEDS, &hard_cases, simulate);
}

/// Few of the jobs above meet every condition for several batches in flight, so these are drawn to.
#[test]
fn several_batches_in_flight_leave_no_hole() {
    let hard_cases = ["DuplicateAcknowledged", "ForgetProducers", "PipelinedBehindRefusal", "PipelinedByTheDead"];
    run_seeds(PIPELINED_SEEDS, &hard_cases, |rng| simulate_with(rng, Focus::Pipelining));
}

#[test]
fn a_seed_always_takes_the_same_course() {
    for_seeds(10, |rng| assert_eq!(simulate(&mut rng.clone()), simulate(rng)));
}

/// If as many as the default number of `seeds` are run, each of the `hard_cases` has to be in their tally.
fn run_seeds(seeds: u64, hard_cases: &[&str], simulate: fn(&mut Rng) -> Tally) {
    let mut tally = Tally::new();
    let mut seeds_run = 0;
    for_seeds(seeds, |rng| {
        simulate(rng).into_iter().for_each(|(name, count)| *tally.entry(name).or_default() += count);
        seeds_run += 1;
    });
    println!("{seeds_run} seeds: {tally:#?}");
    for name in hard_cases.iter().filter(|_| seeds_run >= seeds) {
        assert!(tally.contains_key(*name), "no seed came to {name}");
    }
}

fn on_paused_time(simulation: impl Future<Output = Tally>) -> Tally {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(simulation)
}

fn change_the_weather(state: &mut State, rng: &mut Rng) {
    state.faults.weather = Weather {
        writes: rng.choice([0.05, 0.25, 0.5]).unwrap(),
        pipelined_writes: 0.2,
        others: rng.choice([0.0, 0.0, 0.02, 0.08]).unwrap(),
        forgetting: rng.choice([0.0, 0.3, 0.9]).unwrap(),
        spared: if rng.bool() { rng.u16(..) } else { 0 },
    };
    // With the longest, the client takes the cluster for a distant one.
    state.latency = Duration::from_millis(rng.choice([1, 2, 3, 1, 2, 3, 8]).unwrap());
    state.replication_lag = a_while(rng, 6);
    state.fetch_cap_bytes = rng.choice([1, 1, 700, 1500, usize::MAX]).unwrap();
}

fn show_batches(topic: &str, state: &State) {
    for (partition, log) in state.topics[topic].partitions.iter().enumerate() {
        for Stored { batch, arrival, .. } in log.batches() {
            let origins: Vec<_> =
                batch.records.iter().filter_map(|record| record.header("x-original-offset")).collect();
            let (offset, producer, sequence) = (batch.base_offset, batch.producer_id, batch.base_sequence);
            let origins = origins.join(",");
            eprintln!("{topic} {partition}:{offset} by {producer} at {sequence} holds {origins} {arrival:?}");
        }
    }
}

fn simulate(rng: &mut Rng) -> Tally {
    simulate_with(rng, Focus::Anything)
}

fn simulate_with(rng: &mut Rng, focus: Focus) -> Tally {
    on_paused_time(async {
        let (scenario, cluster) = Scenario::draw(rng, focus);
        let expected = scenario.expected(&cluster.state());
        let job = scenario.replay(&cluster.state());
        let mut world = World { rng: rng.fork(), scenario, cluster, expected, job, processes: 0, runs: Vec::new() };
        if world.scenario.is_saved {
            world.save_plan().await;
        }
        if world.scenario.max_lag.is_some() {
            tokio::spawn(consumer::consume(world.cluster.clone(), rng.fork(), |_| ()));
        }
        if let Some(limit) = world.scenario.limit {
            world.canary(limit).await;
        }
        for _ in 0..rng.usize(1..=4) {
            world.stormy_round(None).await;
            if world.is_complete() {
                break;
            }
        }
        world.recover(None).await;
        world.verify().await;
        world.tally()
    })
}

struct World {
    rng: Rng,
    scenario: Scenario,
    cluster: Cluster,
    /// For each source topic.
    expected: Vec<Expected>,
    job: Replay,
    processes: u32,
    runs: Vec<Run>,
}

impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        eprintln!("{:?} on {:?}", self.scenario, self.cluster.state().flavor);
        self.runs.iter().for_each(|run| eprintln!("{run:?}"));
        let state = self.cluster.state();
        let destinations = state.topics.keys().filter(|name| !TOPICS.contains(&name.as_str()));
        destinations.for_each(|name| show_batches(name, &state));
    }
}

impl World {
    async fn save_plan(&mut self) {
        let process = self.process();
        let client = self.cluster.client(&process).await.unwrap();
        let file = self.job.plan(&client, &client).await.unwrap().save().await.unwrap().to_json();
        self.job = SavedPlan::parse(&file).unwrap().replay();
    }

    /// However its runs end, the job stays within the limit, and a verification with that limit knows the same records.
    async fn canary(&mut self, limit: NonZeroU64) {
        self.stormy_round(Some(limit)).await;
        self.recover(Some(limit)).await;
        let due: u64 = (0..self.scenario.shards).map(|shard| self.due_in(shard).min(self.share_of(limit, shard))).sum();
        assert_eq!(self.chosen() - self.lacking(|_| true), due);
        for shard in 0..self.scenario.shards {
            let launch = self.launch(shard, Some(limit));
            let client = self.cluster.client(&launch.process).await.unwrap();
            match launch.replay.verify(&client, &client).await {
                Ok(found) => {
                    assert_eq!(found.expected(), self.due_in(shard).min(self.share_of(limit, shard)));
                    assert_eq!([found.missing(), found.altered(), found.reordered(), found.unexpected()], [0; 4]);
                }
                Err(error) => panic!("the canary cannot be verified: {error}"),
            }
        }
    }

    fn share_of(&self, limit: NonZeroU64, shard: i32) -> u64 {
        (0..limit.get()).filter(|turn| turn % self.scenario.shards as u64 == shard as u64).count() as u64
    }

    async fn stormy_round(&mut self, limit: Option<NonZeroU64>) {
        self.disturb_the_cluster();
        let mut launches = Vec::new();
        for shard in 0..self.scenario.shards {
            for _ in 0..self.rng.choice([1, 1, 1, 2]).unwrap() {
                let launch = self.launch(shard, limit);
                launches.push(launch.endangered(&self.cluster, &mut self.rng));
            }
        }
        self.run_side_by_side(launches).await;
        sleep(a_while(&mut self.rng, 10)).await;
    }

    fn disturb_the_cluster(&mut self) {
        let (rng, mut state) = (&mut self.rng, self.cluster.state());
        change_the_weather(&mut state, rng);
        if self.scenario.focus == Focus::Pipelining {
            // Batches queue up only where writes are slower than fetches, and go well for a while.
            state.replication_lag += Duration::from_millis(10);
            state.faults.weather.writes /= 8.0;
            state.faults.weather.others /= 4.0;
            state.faults.weather.forgetting = 0.9;
            state.fetch_cap_bytes = 1;
        }
        for _ in 0..magnitude(rng, 2) {
            let (batch, choice) = (self.scenario.traffic.batch(rng), rng.usize(..));
            state.faults.before(ApiKey::Produce, rng.usize(1..10), move |state: &mut State| {
                let logs = &mut state.topics.get_mut(DESTINATION).unwrap().partitions;
                let partition = choice % logs.len();
                logs[partition].append(batch);
            });
        }
        for _ in 0..magnitude(rng, 3) {
            let (api, mut own_rng) = (rng.choice([ApiKey::Produce, ApiKey::ListOffsets]).unwrap(), rng.fork());
            state
                .faults
                .before(api, rng.usize(1..15), move |state| forwarder::forward(state, DESTINATION, &mut own_rng));
        }
    }

    fn process(&mut self) -> Process {
        self.processes += 1;
        Process::new(self.processes)
    }

    fn launch(&mut self, shard: i32, limit: Option<NonZeroU64>) -> Launch {
        let mut replay = limit.into_iter().fold(self.job.clone(), Replay::limit);
        if self.scenario.shards > 1 {
            replay = replay.shard(Shard { index: shard, count: self.scenario.shards });
        }
        let limit = limit.map(|limit| self.share_of(limit, shard));
        Launch { shard, limit, ..Launch::new(self.process(), replay, &mut self.rng) }
    }

    async fn run_side_by_side(&mut self, launches: Vec<Launch>) {
        let running: JoinSet<_> = launches.into_iter().map(|launch| launch.run(self.cluster.clone())).collect();
        self.runs.extend(running.join_all().await);
        self.check();
    }

    fn check(&self) {
        let has_doubles = !self.limits_of_doubles().is_empty();
        let state = self.cluster.state();
        let batches =
            state.topics.get(DESTINATION).into_iter().flat_map(|topic| &topic.partitions).flat_map(Log::batches);
        for stored in batches.filter(|stored| stored.arrival.is_some()) {
            assert!(!forwarder::PRODUCER_IDS.contains(&stored.batch.producer_id), "wrote as an application");
        }
        drop(state);
        let lacking: Vec<_> = (0..self.scenario.shards)
            .map(|shard| self.lacking(|source| source % self.scenario.shards == shard))
            .collect();
        for run in &self.runs {
            match &run.outcome {
                Some(Ok(counts)) => self.check_success(run, counts, lacking[run.shard as usize]),
                Some(Err(error)) if error.code() == "doubled" => assert!(has_doubles),
                Some(Err(error)) => assert!(EXCUSABLE.contains(&error.code()), "{}: {error}", error.code()),
                None => {}
            }
        }
    }

    /// `lacking` is how many records of the run's shard the destinations lack.
    fn check_success(&self, run: &Run, counts: &Counts, lacking: u64) {
        let whole = self.due_in(run.shard);
        let due = whole.min(run.limit.unwrap_or(u64::MAX));
        assert!(whole - lacking >= due, "lost: {lacking} of {whole} are lacking after {run:?}");
        assert_eq!(counts.written + counts.already_written, due);
        assert_eq!(counts.remaining == 0, due == whole);
    }

    /// It panics at a double that falls under no documented limit.
    fn limits_of_doubles(&self) -> Vec<Limit> {
        let state = self.cluster.state();
        let of_topic =
            |expected: &Expected| limits::classify(&expected.check(&state).doubles, &self.runs, state.producer_policy);
        self.expected.iter().flat_map(of_topic).collect()
    }

    fn chosen(&self) -> u64 {
        self.expected.iter().map(Expected::count).sum()
    }

    fn due_in(&self, shard: i32) -> u64 {
        let streams = self.expected.iter().flat_map(|expected| &expected.streams);
        let own = streams.filter(|((source, _), _)| source % self.scenario.shards == shard);
        own.map(|(_, records)| records.len() as u64).sum()
    }

    /// How many records the destinations lack, of the source partitions for which `is_counted` holds.
    fn lacking(&self, is_counted: impl Fn(i32) -> bool) -> u64 {
        let state = self.cluster.state();
        let lacking = self.expected.iter().flat_map(|expected| expected.check(&state).lacking);
        lacking.filter(|(source, _)| is_counted(*source)).map(|(_, records)| records as u64).sum()
    }

    fn is_complete(&self) -> bool {
        self.lacking(|_| true) == 0
    }

    /// The first rerun may still meet late requests. The second must finish.
    async fn recover(&mut self, limit: Option<NonZeroU64>) {
        self.cluster.state().faults.calm_down();
        for attempt in 0..2 {
            let (earlier, was_complete) = (self.runs.len(), self.is_complete());
            let launches = (0..self.scenario.shards).map(|shard| self.launch(shard, limit)).collect();
            self.run_side_by_side(launches).await;
            sleep(AFTERMATH).await;
            let mut has_finished = true;
            for run in &self.runs[earlier..] {
                match run.outcome.as_ref().unwrap() {
                    Ok(counts) => assert!(!was_complete || counts.written == 0),
                    Err(error) if attempt == 0 && error.code() == "doubled" => has_finished = false,
                    Err(error) => panic!("a rerun in calm weather failed: {error}"),
                }
            }
            if has_finished {
                break;
            }
        }
        self.check();
    }

    async fn verify(&mut self) {
        let (process, replay) = (self.process(), self.job.clone());
        let client = self.cluster.client(&process).await.unwrap();
        self.cluster.state().faults.weather.others = self.rng.choice([0.0, 0.02]).unwrap();
        let mut found = replay.verify(&client, &client).await;
        if found.as_ref().is_err_and(|error| EXCUSABLE.contains(&error.code())) {
            self.cluster.state().faults.calm_down();
            found = replay.verify(&client, &client).await;
        }
        let found = found.unwrap();
        let mut doubled = BTreeSet::new();
        for (topic, expected) in self.expected.iter().enumerate() {
            let state = self.cluster.state();
            doubled.extend(expected.check(&state).doubles.iter().map(|double| (topic, double.stream, double.offset)));
        }
        assert_eq!((found.expected(), found.doubled()), (self.chosen(), doubled.len() as u64));
        assert_eq!([found.missing(), found.altered(), found.reordered(), found.unexpected()], [0; 4]);
        assert_eq!(found.is_exact(), doubled.is_empty());
    }

    fn tally(&self) -> Tally {
        let limits = self.limits_of_doubles();
        let state = self.cluster.state();
        let mut tally = state.faults.fired.clone();
        tally.extend([("records".into(), self.chosen()), ("requests".into(), state.requests.len() as u64)]);

        tally.insert(format!("{:?}", state.flavor), 1);

        let outcomes = self.runs.iter().map(Run::outcome_name);
        for name in limits
            .iter()
            .map(|limit| format!("{limit:?}"))
            .chain(outcomes.chain(self.scenario.features()).map(String::from))
        {
            *tally.entry(name).or_default() += 1;
        }
        tally
    }
}
