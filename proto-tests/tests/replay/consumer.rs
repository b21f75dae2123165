//! A group that works through the destinations, a few records at a time.

use std::time::Duration;

use fastrand::Rng;
use proto_tests::cluster::{Cluster, State};

pub const GROUP: &str = "billing-replay";

/// Gives the group a commit at the start of each partition of `topic`.
pub fn subscribe(state: &mut State, topic: &str) {
    let commits = vec![0; state.topics[topic].partitions.len()];
    state.groups.entry(GROUP.into()).or_default().insert(topic.into(), commits);
}

/// It counts records that are not yet replicated too.
pub fn lag(state: &State) -> u64 {
    let lags = state.groups[GROUP].iter().flat_map(|(topic, commits)| {
        state.topics[topic].partitions.iter().zip(commits).map(|(log, commit)| log.end_offset() - commit)
    });
    lags.sum::<i64>().max(0) as u64
}

/// Never returns. `watch` sees the lag just before each commit, which is when it is highest.
pub async fn consume(cluster: Cluster, mut rng: Rng, mut watch: impl FnMut(u64)) {
    loop {
        tokio::time::sleep(Duration::from_millis(rng.u64(1..800))).await;
        let state = &mut *cluster.state();
        watch(lag(state));
        for (topic, commits) in state.groups.get_mut(GROUP).unwrap() {
            for (log, commit) in state.topics[topic].partitions.iter().zip(commits) {
                *commit = (*commit + rng.i64(0..6)).min(log.high_watermark()).max(*commit);
            }
        }
    }
}
