//! One process of the job, from its start to its end, its interruption or its death.

use std::time::Duration;

use kreplay::CancellationToken;
use kreplay::replay::{Counts, Replay};
use proto_tests::cluster::{Cluster, Process};
use tokio::time::{Instant, sleep, timeout};

/// Far longer than any run's retries can add up to.
const HANG: Duration = Duration::from_secs(6 * 3600);

pub struct Launch {
    pub process: Process,
    pub shard: i32,
    /// This shard's share of the job's limit, in a canary.
    pub limit: Option<u64>,
    pub replay: Replay,
    pub delay: Duration,
    pub kill: CancellationToken,
    pub interrupt: CancellationToken,
}

#[derive(Debug)]
pub struct Run {
    pub process: u32,
    pub shard: i32,
    pub limit: Option<u64>,
    pub started: Instant,
    /// `None` if it was killed.
    pub outcome: Option<kreplay::Result<Counts>>,
}

impl Launch {
    pub async fn run(self, cluster: Cluster) -> Run {
        sleep(self.delay).await;
        let started = Instant::now();
        let work = async {
            let client = cluster.client(&self.process).await?;
            let report = self.replay.stop_on(self.interrupt).run(&client, &client).await?;
            Ok(report.counts)
        };
        let outcome = timeout(HANG, self.kill.run_until_cancelled(work)).await.expect("the run ends");
        self.process.kill();
        Run { process: self.process.id, shard: self.shard, limit: self.limit, started, outcome }
    }
}
