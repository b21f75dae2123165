//! What the directed tests start from: a small source, an empty destination, and ways to run a job between them.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use kreplay::replay::{Counts, End, Event, Replay, Report, Slice, Start, Verification};
use kreplay::{CancellationToken, Client, Result};
use proto_tests::batch::{Batch, Codec, Record};
use proto_tests::cluster::{Cluster, DAY_MS, Fault, Flavor, Process, START_MS, State, TopicConfig};

use crate::checker::Expected;

pub const SOURCE: &str = "orders";
pub const DESTINATION: &str = "orders-replay";
/// The destinations of a job with several topics. For [`SOURCE`] it gives [`DESTINATION`].
pub const DESTINATIONS: &str = "{topic}-replay";
pub const JOB: &str = "incident-42";
/// Old enough for a broker's sweep to forget whoever has just written it.
pub const A_MONTH_AGO_MS: i64 = START_MS - 30 * DAY_MS;
/// In each source partition. They are written ten at a time.
pub const RECORDS: u64 = 50;
/// By then every late request has landed.
pub const AFTERMATH: Duration = Duration::from_secs(180);

pub struct Rig {
    pub cluster: Cluster,
    pub expected: Expected,
    processes: AtomicU32,
    warnings: Arc<Mutex<Vec<&'static str>>>,
}

pub fn destination_of(source: &str) -> String {
    format!("{source}-replay")
}

pub fn batch(offsets: Range<i64>, timestamp: i64) -> Batch {
    let record = |offset| Record::new(timestamp + offset, format!("key {offset}"), format!("value {offset}"));
    Batch::of(Codec::None, offsets.map(record).collect())
}

impl Rig {
    /// One partition of month-old records, on Kafka.
    pub fn new() -> Self {
        Self::with(Flavor::Kafka, 1, A_MONTH_AGO_MS)
    }

    pub fn with(flavor: Flavor, partitions: i32, timestamp: i64) -> Self {
        let cluster = Cluster::new(flavor, 3, 0);
        let mut state = cluster.state();
        // A batch for each fetch, so that a small log takes many requests.
        state.fetch_cap_bytes = 1;
        state.create_topic(DESTINATION, partitions, TopicConfig::default());
        for log in &mut state.create_topic(SOURCE, partitions, TopicConfig::default()).partitions {
            for first in (0..RECORDS as i64).step_by(10) {
                log.append(batch(first..first + 10, timestamp));
            }
        }
        let expected = Expected::of(&state, SOURCE, |partition, _, _| Some(partition));
        drop(state);
        Self { cluster, expected, processes: AtomicU32::new(0), warnings: Arc::default() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.cluster.state()
    }

    pub fn inject(&self, api: ApiKey, nth: usize, fault: Fault) {
        self.state().faults.inject(api, nth, fault);
    }

    pub fn before(&self, api: ApiKey, nth: usize, act: impl FnOnce(&mut State) + Send + 'static) {
        self.state().faults.before(api, nth, act);
    }

    pub fn forget_producers_before(&self, api: ApiKey, nth: usize) {
        self.before(api, nth, |state| assert!(state.expire_producers() > 0));
    }

    /// A token that is cancelled when the `nth` write from now arrives.
    pub fn at_write(&self, nth: usize) -> CancellationToken {
        let token = CancellationToken::new();
        let guard = token.clone().drop_guard();
        self.before(ApiKey::Produce, nth, |_| drop(guard));
        token
    }

    pub fn replay(&self) -> Replay {
        self.replay_of(Slice::new(SOURCE, Start::Earliest, End::Latest))
    }

    pub fn replay_of(&self, slice: Slice) -> Replay {
        let warnings = self.warnings.clone();
        Replay::new(slice, DESTINATION).job_id(JOB).on_event(move |event| {
            if let Event::Warning(warning) = event {
                warnings.lock().unwrap().push(warning.code);
            }
        })
    }

    pub fn has_warned(&self, code: &str) -> bool {
        self.warnings.lock().unwrap().contains(&code)
    }

    fn process(&self) -> Process {
        Process::new(self.processes.fetch_add(1, Ordering::Relaxed))
    }

    pub async fn client(&self) -> Client {
        self.cluster.client(&self.process()).await.unwrap()
    }

    pub async fn run(&self, replay: Replay) -> Result<Counts> {
        let client = self.client().await;
        // Spawned, as a library user would: that compiles only while the future is `Send`.
        tokio::spawn(async move { replay.run(&client, &client).await }).await.unwrap().map(|report| report.counts)
    }

    /// Runs a job that gets past its plan, for the account that it gives even when it fails.
    pub async fn report(&self, replay: Replay) -> Report {
        let client = self.client().await;
        replay.plan(&client, &client).await.unwrap().run().await
    }

    /// Kills the run as its `nth` write arrives, which is stored `delay` later all the same.
    pub async fn kill_at_write(&self, nth: usize, delay: Duration) {
        self.inject(ApiKey::Produce, nth, Fault::DelayRequest(delay));
        let (process, replay, killed) = (self.process(), self.replay(), self.at_write(nth));
        let client = self.cluster.client(&process).await.unwrap();
        assert!(killed.run_until_cancelled(replay.run(&client, &client)).await.is_none());
        process.kill();
    }

    pub async fn verify(&self) -> Verification {
        let client = self.client().await;
        self.replay().verify(&client, &client).await.unwrap()
    }

    /// How many records the destination lacks, and the source offsets that it holds again.
    pub fn damage(&self) -> (usize, Vec<i64>) {
        let state = self.state();
        assert_eq!(state.faults.pending(), 0, "a scripted fault never happened");
        let findings = self.expected.check(&state);
        (findings.lacking.values().sum(), findings.doubles.iter().map(|double| double.offset).collect())
    }

    pub async fn assert_exact(&self) {
        tokio::time::sleep(AFTERMATH).await;
        assert_eq!(self.damage(), (0, vec![]));
    }

    /// Runs the job, which has to write every record once.
    pub async fn assert_replays(&self) {
        assert_eq!(self.run(self.replay()).await.unwrap().written, self.expected.count());
        self.assert_exact().await;
    }

    /// Runs the job, and returns the code of its error.
    pub async fn failure(&self) -> &'static str {
        self.run(self.replay()).await.unwrap_err().code()
    }
}
