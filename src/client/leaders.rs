//! Which broker leads each partition of a topic, and whether the topic is still the one that was opened.

use std::collections::BTreeMap;
use std::time::Duration;

use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::lane::{Lanes, PartitionRequest};
use super::vendor::VendorProbe;
use super::{Retry, Topic};
use crate::{Code, Error, Result};

/// A broker that has just started may not know a topic yet. So a topic counts as gone only after it has seemed so for
/// this long, and in this many answers in a row: lookups are rare, and two far apart may each meet a lagging broker.
const MIN_DOUBT_TIME: Duration = Duration::from_secs(10);
const MIN_DOUBTS: u32 = 4;
/// A partition that has a replica in sync gets its next leader sooner than this.
const MAX_ELECTION_TIME: Duration = Duration::from_secs(1);
/// To each leader.
const MAX_CONNECTIONS_AHEAD: usize = 4;

const DELETED: &str = "deleted";
const RECREATED: &str = "deleted and created again";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leader {
    /// -1 while there is none.
    pub broker: i32,
    pub epoch: i32,
}

pub struct Leaders {
    current: Mutex<Vec<Leader>>,
    /// The leader epoch under which each partition's end was last looked up, or -1. A range up to that end names the
    /// records of that epoch's log, which a later leader may have cut back.
    pub end_epochs: Mutex<Vec<i32>>,
    pub vendor: VendorProbe,
    lookups: tokio::sync::Mutex<Lookups>,
}

#[derive(Default)]
struct Lookups {
    /// When the last one began, and how it ended.
    last: Option<(Instant, Result<()>)>,
    doubts: Option<Doubts>,
}

/// The answers in a row by which the topic is gone.
struct Doubts {
    since: Instant,
    count: u32,
}

impl Leaders {
    pub fn new(metadata: &MetadataResponseTopic) -> Self {
        let count = metadata.partitions.len();
        let leaders = Self {
            current: Mutex::new(vec![Leader { broker: -1, epoch: -1 }; count]),
            end_epochs: Mutex::new(vec![-1; count]),
            vendor: VendorProbe::default(),
            lookups: Default::default(),
        };
        leaders.update(metadata);
        leaders
    }

    /// Takes over each leader whose epoch is not older than the known one. Says whether that held for all.
    fn update(&self, metadata: &MetadataResponseTopic) -> bool {
        let mut leaders = self.current.lock();
        let mut is_up_to_date = true;
        for partition in &metadata.partitions {
            match leaders.get_mut(partition.partition_index as usize) {
                Some(known) if (0..known.epoch).contains(&partition.leader_epoch) => is_up_to_date = false,
                Some(known) => *known = Leader { broker: partition.leader_id.0, epoch: partition.leader_epoch },
                None => {}
            }
        }
        is_up_to_date
    }
}

impl Topic {
    pub(super) fn leader(&self, partition: i32) -> Result<Leader> {
        self.client().brokers().check_is_cluster()?;
        self.check_partition(partition)?;
        let leader = self.0.leaders.current.lock()[partition as usize];
        if leader.broker < 0 {
            let message = format!("{} has no leader", self.partition_name(partition));
            return Err(Error::transient(Code::Unavailable, message).in_partition(self.name(), partition));
        }
        Ok(leader)
    }

    /// For a topic that is about to be read. At a distance, opening a connection takes several long round trips.
    pub(crate) fn prepare_fetches(&self) {
        self.open_connections(&self.client().0.fetch_lanes);
    }

    /// The same for a topic that is about to be written.
    pub(crate) fn prepare_writes(&self) {
        self.open_connections(&self.client().0.produce_lanes);
        self.partitions_by_leader().into_keys().for_each(|broker| self.client().look_for_write_quota(broker));
    }

    fn open_connections<R: PartitionRequest>(&self, lanes: &Lanes<R>) {
        if !self.client().is_distant() {
            return;
        }
        for (broker, partitions) in self.partitions_by_leader() {
            lanes.to(broker).open_connections(partitions.min(MAX_CONNECTIONS_AHEAD));
        }
    }

    /// How many partitions each broker leads.
    fn partitions_by_leader(&self) -> BTreeMap<i32, usize> {
        let mut led = BTreeMap::new();
        for leader in self.0.leaders.current.lock().iter().filter(|leader| leader.broker >= 0) {
            *led.entry(leader.broker).or_default() += 1;
        }
        led
    }

    /// Returns once one of `partitions` has no leader, at the earliest after the time that an election takes.
    ///
    /// It sends no request. The caller's own request for those partitions fails, and looks their leaders up again.
    pub(super) async fn await_leaderless(&self, partitions: &[i32]) {
        loop {
            tokio::time::sleep(MAX_ELECTION_TIME.min(self.client().config().timeout / 4)).await;
            if partitions.iter().any(|&partition| self.leader(partition).is_err()) {
                return;
            }
        }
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
        if self.stored().is_some() {
            return Ok(());
        }
        self.client().retry().run(|| self.refresh_after(Instant::now())).await
    }

    /// Looks up the leaders, unless a lookup has begun since `moment`. When a broker dies all its partitions fail
    /// together, and one lookup serves them all.
    async fn refresh_after(&self, moment: Instant) -> Result<()> {
        let mut lookups = self.0.leaders.lookups.lock().await;
        if let Some((_, outcome)) = lookups.last.as_ref().filter(|(began, _)| *began > moment) {
            return outcome.clone();
        }
        let began = Instant::now();
        let outcome = self.refresh(&mut lookups.doubts).await.map_err(|error| error.in_topic(self.name()));
        lookups.last = Some((began, outcome.clone()));
        outcome
    }

    async fn refresh(&self, doubts: &mut Option<Doubts>) -> Result<()> {
        let Some(metadata) = self.client().topic_metadata(&[self.name()]).await?.pop().flatten() else {
            return Err(self.doubt(doubts, DELETED));
        };
        let has_id = !self.0.id.is_nil();
        if has_id && !metadata.topic_id.is_nil() && metadata.topic_id != self.0.id {
            return Err(self.gone(RECREATED));
        }
        if self.0.leaders.update(&metadata) {
            *doubts = None;
        } else if has_id {
            // It is the same topic, so this broker is behind.
            self.client().brokers().forget_default_connection();
        } else {
            // Without ids, the only sign of a new topic is that its epochs have fallen and stay down.
            return Err(self.doubt(doubts, RECREATED));
        }
        Ok(())
    }

    /// Counts an answer by which the topic met this `fate`. The error is final once there have been enough of them.
    fn doubt(&self, doubts: &mut Option<Doubts>, fate: &str) -> Error {
        self.client().brokers().forget_default_connection();
        let doubts = doubts.get_or_insert_with(|| Doubts { since: Instant::now(), count: 0 });
        doubts.count += 1;
        let min_time = MIN_DOUBT_TIME.min(self.client().config().timeout / 2);
        if doubts.count >= MIN_DOUBTS && doubts.since.elapsed() >= min_time {
            return self.gone(fate);
        }
        Error::transient(Code::Unavailable, format!("topic {} seems to have been {fate}", self.name()))
    }

    fn gone(&self, fate: &str) -> Error {
        Error::failed(Code::TopicRecreated, format!("topic {} was {fate} during the run", self.name()))
            .with_hint("its offsets no longer name the same records: look at the topic, and plan the work anew")
    }
}
