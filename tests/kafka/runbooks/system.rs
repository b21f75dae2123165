//! A topic, its producer and its consumers, and the incidents that happen to them.
//!
//! They live by a clock of their own, which began hours ago and ticks with every record. So nothing has to sleep.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use harness::rdkafka::admin::{AdminClient, AdminOptions};
use harness::{Kafka, Producer, Record};

use super::consumer::{Consumer, Delivery, PARTITIONS};
use super::story::{Deletion, Shape, Story, one_in};

const TICK_MS: i64 = 10_000;
const KEYS_PER_PARTITION: u32 = 12;

/// A record of the source.
pub struct Sent {
    pub id: String,
    key: String,
    pub timestamp: i64,
}

pub struct System {
    pub kafka: &'static Kafka,
    pub topic: String,
    pub group: String,
    pub rng: Rng,
    clock: i64,
    producer: Producer,
    /// By partition and offset.
    pub log: [Vec<Sent>; PARTITIONS],
    /// Each partition's oldest retained offset.
    pub log_starts: [usize; PARTITIONS],
    is_idle: [bool; PARTITIONS],
    /// The consumer handles no record of a partition from this time on.
    stuck_since: [Option<i64>; PARTITIONS],
    consumer: Option<Consumer>,
    /// By what their topic and their group have after the names of the source and its group.
    replay_consumers: BTreeMap<String, Consumer>,
    /// What the consumers have handled, in order.
    pub effects: Vec<Delivery>,
}

impl System {
    pub fn new(rng: Rng) -> Self {
        let kafka = harness::shared();
        Self {
            kafka,
            topic: kafka.topic(PARTITIONS as i32),
            group: harness::unique("billing"),
            rng,
            clock: harness::now_ms() - 12 * 3_600_000,
            producer: kafka.producer(&[("linger.ms", "2")]),
            log: Default::default(),
            log_starts: [0; PARTITIONS],
            is_idle: [false; PARTITIONS],
            stuck_since: [None; PARTITIONS],
            consumer: None,
            replay_consumers: BTreeMap::new(),
            effects: Vec::new(),
        }
    }

    /// A time after every record so far, and before the next.
    pub fn now(&self) -> i64 {
        self.clock + TICK_MS / 2
    }

    /// Plays the story until the fix is deployed. Returns when the fault began and ended.
    pub fn suffer(&mut self, story: &Story) -> std::ops::Range<i64> {
        self.is_idle = story.shapes.map(|shape| shape == Shape::Unused);
        let fault = if story.has_no_commit { self.skip_backlog(story) } else { self.miss_records(story) };
        self.make_idle(story, Shape::IdleSinceFault);
        self.make_idle(story, Shape::IdleSinceBeforeFault);
        if !story.is_quiet_after_fault {
            self.traffic(4);
        }
        if let Some(deletion) = story.deletion {
            self.delete(deletion, fault.start);
        }
        fault
    }

    fn miss_records(&mut self, story: &Story) -> std::ops::Range<i64> {
        self.start_consumer();
        self.traffic(5);
        self.make_stuck(story, Shape::StuckBeforeFault);
        self.make_idle(story, Shape::IdleSinceBeforeFault);
        self.produce(3, false);
        let began = self.now();
        self.produce(6, story.resends);
        self.make_stuck(story, Shape::StuckInsideFault);
        self.produce(6, story.resends);

        let mut has_missed = [false; PARTITIONS];
        for delivery in self.take() {
            let partition = delivery.partition;
            let is_unlucky =
                story.shapes[partition] != Shape::Unaffected && (!has_missed[partition] || one_in(2, &mut self.rng));
            if delivery.timestamp > began && (story.misses_everything || is_unlucky) {
                has_missed[partition] = true;
            } else {
                self.effects.push(delivery);
            }
        }
        began..self.now()
    }

    fn skip_backlog(&mut self, story: &Story) -> std::ops::Range<i64> {
        let began = self.now();
        self.produce(12, story.resends);
        self.consumer = Some(Consumer::join(&self.group, &self.topic, "latest"));
        began..self.now()
    }

    fn make_idle(&mut self, story: &Story, shape: Shape) {
        for partition in (0..PARTITIONS).filter(|&partition| story.shapes[partition] == shape) {
            self.is_idle[partition] = true;
        }
    }

    fn make_stuck(&mut self, story: &Story, shape: Shape) {
        for partition in (0..PARTITIONS).filter(|&partition| story.shapes[partition] == shape) {
            self.stuck_since[partition] = Some(self.now());
        }
    }

    pub fn unstick(&mut self) {
        self.stuck_since = [None; PARTITIONS];
        self.work();
    }

    /// As retention does, it deletes what is older than one time in every partition.
    fn delete(&mut self, deletion: Deletion, fault_began: i64) {
        let time = match deletion {
            Deletion::BeforeFault => fault_began - 10 * TICK_MS,
            Deletion::IntoFault => fault_began + 6 * TICK_MS,
        };
        self.delete_before(time);
    }

    pub fn delete_before(&mut self, time: i64) {
        for partition in 0..PARTITIONS {
            let start = self.log[partition].partition_point(|sent| sent.timestamp < time);
            if start > self.log_starts[partition] {
                self.kafka.delete_records(&self.topic, partition as i32, start as i64);
                self.log_starts[partition] = start;
            }
        }
    }

    /// New records arrive, and the group handles them if it runs.
    pub fn traffic(&mut self, rounds: usize) {
        self.produce(rounds, false);
        self.work();
    }

    /// The first round has a record for each partition that is not idle, and the others for most.
    fn produce(&mut self, rounds: usize, resends: bool) {
        let mut records = Vec::new();
        for round in 0..rounds {
            let mut partitions: Vec<_> = (0..PARTITIONS).filter(|&partition| !self.is_idle[partition]).collect();
            self.rng.shuffle(&mut partitions);
            for partition in partitions {
                if round == 0 || !one_in(4, &mut self.rng) {
                    let is_resent = resends && round > 0 && one_in(4, &mut self.rng);
                    let count = self.log[partition].len();
                    let resend_of = is_resent.then(|| self.rng.usize(count.saturating_sub(3)..count));
                    records.push(self.next_record(partition, resend_of));
                }
            }
        }
        self.producer.send(&self.topic, &records);
    }

    /// One record arrives: a new event, or the one at the offset `resend_of` again.
    pub fn send(&mut self, partition: usize, resend_of: Option<usize>) {
        let record = self.next_record(partition, resend_of);
        self.producer.send(&self.topic, &[record]);
        self.work();
    }

    fn next_record(&mut self, partition: usize, resend_of: Option<usize>) -> Record {
        self.clock += TICK_MS;
        let log = &mut self.log[partition];
        let (id, key) = if let Some(offset) = resend_of {
            (log[offset].id.clone(), log[offset].key.clone())
        } else {
            let customer = self.rng.u32(..KEYS_PER_PARTITION);
            (format!("order-{partition}-{}", log.len()), format!("customer-{partition}-{customer}"))
        };
        let record = Record::new(key.clone(), format!(r#"{{"order":{{"id":"{id}"}}}}"#));
        log.push(Sent { id, key, timestamp: self.clock });
        record.on(partition as i32).at(self.clock)
    }

    fn take(&mut self) -> Vec<Delivery> {
        let stuck_since = self.stuck_since;
        let is_stuck_at =
            |delivery: &Delivery| stuck_since[delivery.partition].is_some_and(|since| delivery.timestamp > since);
        self.consumer.as_mut().map_or_else(Vec::new, |consumer| consumer.take(is_stuck_at))
    }

    /// The group handles what has come, if it runs.
    pub fn work(&mut self) {
        let deliveries = self.take();
        self.effects.extend(deliveries);
    }

    pub fn consumer_is_running(&self) -> bool {
        self.consumer.is_some()
    }

    pub fn start_consumer(&mut self) {
        if self.consumer.is_none() {
            self.consumer = Some(Consumer::join(&self.group, &self.topic, "earliest"));
        }
    }

    pub fn stop_consumer(&mut self) {
        self.consumer = None;
    }

    /// It is on Kafka's default, and so skips a partition where it has no commit.
    pub fn start_replay_consumer(&mut self, suffix: &str) {
        let join = || Consumer::join(&format!("{}{suffix}", self.group), &format!("{}{suffix}", self.topic), "latest");
        self.replay_consumers.entry(suffix.into()).or_insert_with(join);
    }

    pub fn work_on_replays(&mut self) {
        for consumer in self.replay_consumers.values_mut() {
            self.effects.extend(consumer.take(|_| false));
        }
    }

    pub fn stop_replay_consumers(&mut self) {
        self.replay_consumers.clear();
    }

    /// Whether records were deleted that the group had yet to read.
    pub fn has_lost_unread(&self) -> bool {
        let mut partitions = self.kafka.committed(&self.group, &self.topic).into_iter().zip(self.log_starts);
        partitions.any(|(commit, start)| commit.is_some_and(|commit| commit < start as i64))
    }

    pub fn has_resends(&self) -> bool {
        let mut ids = BTreeSet::new();
        !self.log.iter().flatten().all(|sent| ids.insert(&sent.id))
    }

    pub fn processed_ids(&self) -> BTreeSet<&str> {
        self.effects.iter().map(|effect| &effect.id[..]).collect()
    }
}

impl Drop for System {
    fn drop(&mut self) {
        self.stop_consumer();
        self.stop_replay_consumers();
        let admin: AdminClient<_> = self.kafka.client_config().create().unwrap();
        let names = |name: &str| ["", "-saved", "-replay", "-replay-2"].map(|suffix| format!("{name}{suffix}"));
        let (topics, groups) = (names(&self.topic), names(&self.group));
        let options = AdminOptions::new();
        // Most of these do not exist.
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let _ = admin.delete_groups(&groups.each_ref().map(String::as_str), &options).await;
            let _ = admin.delete_topics(&topics.each_ref().map(String::as_str), &options).await;
        });
    }
}
