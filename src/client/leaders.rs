//! Which broker leads each partition of a topic, and asking all leaders at once.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Access, Retry, Topic, broker_error};
use crate::connection::Api;
use crate::{Code, Error, Result};

/// A broker that has just started may not know a topic yet, so one such answer does not prove a deletion.
const MAX_DOUBT: Duration = Duration::from_secs(10);
/// Nor do two that are far apart: lookups come only after failures, and a broker may lag at each of them.
const MIN_DOUBTS: u32 = 4;
/// A partition that has a replica in sync gets its next leader sooner than this.
const ELECTION_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leader {
    /// -1 while there is none.
    pub broker: i32,
    pub epoch: i32,
}

pub struct Leaders {
    /// The epoch under which each partition's end was last looked up, which is the history that a range refers to.
    end_epochs: Mutex<Vec<i32>>,
    current: Mutex<Vec<Leader>>,
    refresh: tokio::sync::Mutex<Refresh>,
}

#[derive(Default)]
struct Refresh {
    /// When the last one began, and how it ended.
    last: Option<(Instant, Result<()>)>,
    doubts: Option<Doubts>,
}

/// Answers in a row by which the topic is gone.
struct Doubts {
    since: Instant,
    count: u32,
}

impl Leaders {
    pub fn new(metadata: &MetadataResponseTopic) -> Self {
        let mut current = vec![Leader { broker: -1, epoch: -1 }; metadata.partitions.len()];
        merge(&mut current, metadata);
        Self {
            end_epochs: Mutex::new(vec![-1; current.len()]),
            current: Mutex::new(current),
            refresh: Default::default(),
        }
    }
}

/// Takes over all but stale news, and says whether there was any of that.
fn merge(leaders: &mut [Leader], metadata: &MetadataResponseTopic) -> bool {
    let mut stale = false;
    for partition in &metadata.partitions {
        match leaders.get_mut(partition.partition_index as usize) {
            Some(known) if (0..known.epoch).contains(&partition.leader_epoch) => stale = true,
            Some(known) => *known = Leader { broker: partition.leader_id.0, epoch: partition.leader_epoch },
            None => {}
        }
    }
    stale
}

impl Topic {
    pub(super) fn leader(&self, partition: i32) -> Result<Leader> {
        self.check_partition(partition)?;
        match self.0.leaders.current.lock()[partition as usize] {
            Leader { broker: ..0, .. } => {
                Err(Error::transient(Code::Unavailable, format!("{} has no leader", self.partition_name(partition))))
            }
            leader => Ok(leader),
        }
    }

    /// Returns once some of `partitions` are found without a leader, at the earliest after an election's time.
    ///
    /// It asks nothing itself: the request that fails for them looks the leaders up again.
    pub(super) async fn await_leaderless(&self, partitions: &[i32]) {
        loop {
            tokio::time::sleep(ELECTION_TIME.min(self.client().config().timeout / 4)).await;
            if partitions.iter().any(|&partition| self.leader(partition).is_err()) {
                return;
            }
        }
    }

    pub(super) fn end_epoch(&self, partition: i32) -> i32 {
        self.0.leaders.end_epochs.lock().get(partition as usize).copied().unwrap_or(-1)
    }

    pub(super) fn note_end_epochs(&self, led: &[(i32, Leader)]) {
        let mut epochs = self.0.leaders.end_epochs.lock();
        led.iter().for_each(|(partition, leader)| epochs[*partition as usize] = leader.epoch);
    }

    /// A write takes the end beyond the one that was looked up, and its answer does not say under which epoch.
    pub(super) fn forget_end_epoch(&self, partition: i32) {
        self.0.leaders.end_epochs.lock()[partition as usize] = -1;
    }

    /// Backs off after `error` and looks up the leaders again, or returns the error if it is final.
    pub(crate) async fn recover(&self, retry: &mut Retry, error: Error) -> Result<()> {
        let failed_at = Instant::now();
        retry.pause(error).await?;
        match tokio::time::timeout(retry.left(), self.refresh_after(failed_at)).await {
            Ok(Err(error)) if !error.is_transient() => Err(error),
            _ => Ok(()),
        }
    }

    /// Fails if the topic is no longer the one that was opened.
    pub(crate) async fn check_identity(&self) -> Result<()> {
        self.client().retry().run(|| self.refresh_after(Instant::now())).await
    }

    /// When a broker dies, all its partitions fail together; one request serves them all.
    async fn refresh_after(&self, moment: Instant) -> Result<()> {
        let mut refresh = self.0.leaders.refresh.lock().await;
        if let Some((_, outcome)) = refresh.last.as_ref().filter(|(began, _)| *began > moment) {
            return outcome.clone();
        }
        let began = Instant::now();
        let outcome = self.refresh(&mut refresh.doubts).await;
        refresh.last = Some((began, outcome.clone()));
        outcome
    }

    async fn refresh(&self, doubts: &mut Option<Doubts>) -> Result<()> {
        let changed = |how: &str| {
            Error::failed(Code::TopicRecreated, format!("topic {} was {how} during the run", self.name()))
                .with_hint("its offsets no longer name the same records: look at the topic, and plan the work anew")
        };
        let doubt = match self.client().topic_metadata(self.name()).await? {
            None => "deleted",
            Some(metadata) if !self.0.id.is_nil() && !metadata.topic_id.is_nil() && metadata.topic_id != self.0.id => {
                return Err(changed("deleted and created again"));
            }
            Some(metadata) => {
                if !merge(&mut self.0.leaders.current.lock(), &metadata) {
                    *doubts = None;
                    return Ok(());
                }
                if !self.0.id.is_nil() {
                    self.client().doubt_broker();
                    return Ok(());
                }
                // Without ids, epochs that fall and stay down are the only sign.
                "deleted and created again"
            }
        };
        self.client().doubt_broker();
        let doubts = doubts.get_or_insert_with(|| Doubts { since: Instant::now(), count: 0 });
        doubts.count += 1;
        if doubts.count >= MIN_DOUBTS && doubts.since.elapsed() >= MAX_DOUBT.min(self.client().config().timeout / 2) {
            return Err(changed(doubt));
        }
        Err(Error::transient(Code::Unavailable, format!("topic {} seems to have been {doubt}", self.name())))
    }

    /// Sends each leader one `request` about all its `partitions`, until every partition has an answer.
    ///
    /// `answers` yields each partition with its error code and its value.
    pub(super) async fn ask_leaders<R: Api, T>(
        &self,
        partitions: &[i32],
        request: impl Fn(&[(i32, Leader)]) -> R,
        answers: impl Fn(R::Response) -> Vec<(i32, i16, T)>,
    ) -> Result<BTreeMap<i32, T>> {
        let mut found = BTreeMap::new();
        let mut retry = self.client().retry();
        loop {
            let mut failures = Vec::new();
            let mut by_broker = BTreeMap::<i32, Vec<_>>::new();
            for &partition in partitions.iter().filter(|partition| !found.contains_key(*partition)) {
                match self.leader(partition) {
                    Ok(leader) => by_broker.entry(leader.broker).or_default().push((partition, leader)),
                    Err(error) => failures.push(error),
                }
            }
            let requests: Vec<_> = by_broker.iter().map(|(&broker, led)| self.ask(broker, request(led))).collect();
            for response in join_all(requests).await {
                for (partition, code, value) in
                    response.map(&answers).map_err(|error| failures.push(error)).unwrap_or_default()
                {
                    if code == 0 {
                        found.insert(partition, value);
                    } else {
                        failures.push(broker_error(code, Access::topic("Describe", self.name())));
                    }
                }
            }
            let Some(unanswered) = partitions.iter().find(|partition| !found.contains_key(*partition)) else {
                return Ok(found);
            };
            let gravest = failures.into_iter().min_by_key(Error::is_transient).unwrap_or_else(|| {
                Error::transient(
                    Code::Protocol,
                    format!("the broker left {} out of {}", self.partition_name(*unanswered), R::NAME),
                )
            });
            self.recover(&mut retry, gravest).await?;
        }
    }

    async fn ask<R: Api>(&self, broker: i32, request: R) -> Result<R::Response> {
        let client = self.client();
        client.connection(&client.broker_address(broker)?).await?.call(&request).await
    }
}
