//! Keeping a run within a number of records of its consumer's commits.
//!
//! The lag is known only from polls, so the gate works with an upper bound on it: the lag at the last poll, plus every
//! record that was let through and may have been stored since. A batch passes only if that bound leaves room for all
//! of it. Commits that the gate has yet to see only make the true lag smaller.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::client::{Commits, Group, Position, TopicPartition};
use crate::error::text;
use crate::read::for_partitions;
use crate::replay::plan::Plan;
use crate::replay::slice::Shard;
use crate::replay::topics::for_topics;
use crate::{Code, Error, Isolation, Remedy, Result, Topic, time};

/// With at least this many batches in the allowed lag, the consumer has work while the next batch is on its way.
const MIN_BATCHES_IN_LAG: u64 = 4;
/// The pause between polls while the commits move. A shorter one would load the broker, and a longer one would leave a
/// fast consumer idle.
const MIN_POLL_PAUSE: Duration = Duration::from_millis(100);
/// Added for each destination, since reading the ends of its logs takes two requests.
const POLL_PAUSE_PER_TOPIC: Duration = Duration::from_millis(10);
/// While the commits stand still, the pause doubles up to this.
const MAX_POLL_PAUSE: Duration = Duration::from_secs(1);
/// Other producers add to the lag too, so a poll is trusted for no longer than this after its pause.
const MAX_POLL_AGE: Duration = Duration::from_secs(1);

pub struct LagGate {
    /// This process's share of the job's limit.
    max_lag: u64,
    /// A shard answers only for the destination partitions that it writes.
    shard: Option<Shard>,
    destinations: Vec<Topic>,
    /// Each with the indexes of the destinations that it reads.
    groups: Vec<(Group, Vec<usize>)>,
    /// Waiters take it in turn, and the one that holds it polls.
    state: Mutex<GateState>,
    /// How many of the admitted records are no longer on their way.
    acknowledged: AtomicU64,
}

#[derive(Default)]
struct GateState {
    admitted: u64,
    last_poll: Option<LagReading>,
}

/// What one poll has shown.
struct LagReading {
    polled_at: Instant,
    /// For each group.
    commits: Vec<Offsets>,
    /// The index of the group with the largest lag.
    slowest: usize,
    lag: u64,
    /// How many records were acknowledged before the logs' ends were read, and so are counted in `lag`.
    acknowledged: u64,
}

/// A group's committed offsets.
type Offsets = BTreeMap<TopicPartition, i64>;

/// The offsets that each partition of a destination holds.
type Logs = BTreeMap<i32, std::ops::Range<i64>>;

impl LagGate {
    /// The limit for one process of the job, if the job has one.
    fn share_of_limit(plan: &Plan) -> Option<u64> {
        let shards = plan.frozen_job.shard().map_or(1, |shard| shard.count as u64);
        plan.frozen_job.max_lag.map(|max_lag| max_lag.get() / shards)
    }

    /// The most records that one batch should hold.
    pub fn max_per_batch(plan: &Plan) -> usize {
        let records = Self::share_of_limit(plan).map_or(u64::MAX, |max_lag| (max_lag / MIN_BATCHES_IN_LAG).max(1));
        records.try_into().unwrap_or(usize::MAX)
    }

    /// `None` if the job has no limit on the lag.
    pub fn new(plan: &Plan, destinations: &[Topic]) -> Result<Option<Self>> {
        let Some(max_lag) = Self::share_of_limit(plan).filter(|_| !plan.pacing_groups.is_empty()) else {
            return Ok(None);
        };
        let mut groups = Vec::new();
        for (name, topics) in &plan.pacing_groups {
            groups.push((destinations[0].client().group(name)?, topics.clone()));
        }
        let shard = plan.frozen_job.shard();
        Ok(Some(Self {
            max_lag,
            shard,
            destinations: destinations.into(),
            groups,
            state: Mutex::default(),
            acknowledged: 0.into(),
        }))
    }

    /// Waits until `records` more would not take the lag past its limit. Call [`Self::acknowledge`] once they are written.
    pub async fn admit(&self, records: u64) -> Result<()> {
        let mut state = self.state.lock().await;
        let timeout = self.destinations[0].client().config().timeout;
        let first_pause = MIN_POLL_PAUSE + POLL_PAUSE_PER_TOPIC * self.destinations.len() as u32;
        let mut pause = first_pause;
        let mut stands_still_since = Instant::now();
        let mut last = match state.last_poll.take() {
            Some(last) if last.polled_at.elapsed() < first_pause + MAX_POLL_AGE => last,
            _ => self.read_lag(self.read_commits().await?).await?,
        };
        while last.lag + (state.admitted - last.acknowledged) + records > self.max_lag {
            // Records that are admitted and not yet written, behind a slow pace, are not the consumer's fault.
            if state.admitted > last.acknowledged {
                stands_still_since = Instant::now();
            }
            if stands_still_since.elapsed() >= timeout {
                return Err(self.stalled(&last, timeout));
            }
            tokio::time::sleep_until(last.polled_at + pause).await;
            let commits = self.read_commits().await?;
            if commits[last.slowest] == last.commits[last.slowest] {
                pause = (pause * 2).min(MAX_POLL_PAUSE.max(first_pause));
            } else {
                pause = first_pause;
                stands_still_since = Instant::now();
            }
            // While nothing moves on either side, the lag cannot have shrunk, and the logs' ends need not be read.
            if commits == last.commits && self.acknowledged.load(Ordering::Relaxed) == last.acknowledged {
                last.polled_at = Instant::now();
            } else {
                last = self.read_lag(commits).await?;
            }
        }
        state.admitted += records;
        state.last_poll = Some(last);
        Ok(())
    }

    pub fn acknowledge(&self, records: u64) {
        self.acknowledged.fetch_add(records, Ordering::Relaxed);
    }

    /// For each group. Its progress on other topics is left out, since that would hide that it stands still here.
    async fn read_commits(&self) -> Result<Vec<Offsets>> {
        let names: HashSet<_> = self.destinations.iter().map(Topic::name).collect();
        let is_paced = |at: &TopicPartition| names.contains(at.topic.as_str()) && self.writes_to(at.partition);
        let paced_offsets = |commits: Commits| -> Offsets {
            commits.into_iter().filter(|(at, _)| is_paced(at)).map(|(at, commit)| (at, commit.offset)).collect()
        };
        let commits = for_partitions(self.groups.iter().map(|(group, _)| group.commits()).collect()).await?;
        Ok(commits.into_iter().map(paced_offsets).collect())
    }

    fn writes_to(&self, partition: i32) -> bool {
        self.shard.is_none_or(|shard| shard.has(partition))
    }

    /// The logs' ends are read after the commits. The other way round, the lag could come out too small.
    async fn read_lag(&self, commits: Vec<Offsets>) -> Result<LagReading> {
        let acknowledged = self.acknowledged.load(Ordering::Relaxed);
        let logs = for_topics(self.destinations.iter().map(|topic| self.read_logs(topic)).collect()).await?;
        let lags = self.groups.iter().zip(&commits).map(|((_, topics), commits)| {
            topics.iter().map(|&index| lag_on(self.destinations[index].name(), &logs[index], commits)).sum::<u64>()
        });
        let (slowest, lag) = lags.enumerate().max_by_key(|(_, lag)| *lag).expect("the gate has a group");
        Ok(LagReading { polled_at: Instant::now(), commits, slowest, lag, acknowledged })
    }

    async fn read_logs(&self, topic: &Topic) -> Result<Logs> {
        let mut partitions = topic.all_partitions();
        partitions.retain(|&partition| self.writes_to(partition));
        let (lows, highs) = tokio::try_join!(
            topic.bounds(&partitions, Position::Earliest, Isolation::ReadUncommitted),
            topic.bounds(&partitions, Position::Latest, Isolation::ReadUncommitted)
        )?;
        Ok(partitions.iter().map(|partition| (*partition, lows[partition]..highs[partition])).collect())
    }

    fn stalled(&self, reading: &LagReading, timeout: Duration) -> Error {
        let (group, _) = &self.groups[reading.slowest];
        let span = time::show_span(timeout.as_millis() as i64);
        let message = format!("group {} has not moved for {span}, and is {} records behind", group.name(), reading.lag);
        let mut hint = text![
            text!["start its consumers or look at their logs; if they commit seldom, raise ", Remedy::MaxLag],
            text![" or ", Remedy::Timeout],
        ];
        if self.groups.len() > 1 {
            hint = text![hint, "; if it is not the replay's consumer, name that one with ", Remedy::DestinationGroup];
        }
        Error::failed(Code::Stalled, message).with_hint(hint)
    }
}

/// Where a group has no commit within the log, it may have to read all of it.
fn lag_on(topic: &str, logs: &Logs, commits: &Offsets) -> u64 {
    let lags = logs.iter().map(|(&partition, log)| {
        let commit = commits.get(&TopicPartition::new(topic, partition)).copied();
        let next = commit.filter(|offset| (log.start..=log.end).contains(offset)).unwrap_or(log.start);
        (log.end - next).max(0) as u64
    });
    lags.sum()
}
