//! A librdkafka group member. It stays in its group until it is dropped, and handles records only when it is told to,
//! so that a seed always gives the same incident.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use harness::PATIENCE;
use harness::rdkafka::consumer::{BaseConsumer, CommitMode, Consumer as _};
use harness::rdkafka::error::KafkaError;
use harness::rdkafka::message::{BorrowedMessage, Headers};
use harness::rdkafka::{Message, Offset, TopicPartitionList};
use serde_json::Value;

pub const PARTITIONS: usize = 3;

/// A record as the consumer gets it.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub id: String,
    pub key: String,
    pub is_replayed: bool,
    pub partition: usize,
    pub offset: i64,
    /// For a replayed record, the offset that it was copied from. Otherwise its own.
    pub original_offset: i64,
    pub timestamp: i64,
}

pub struct Consumer {
    client: BaseConsumer,
    topic: String,
    /// By partition: what it has fetched and not yet handled.
    queues: [VecDeque<Delivery>; PARTITIONS],
    fetched_to: [i64; PARTITIONS],
}

impl Consumer {
    /// Returns once it has its place in every partition. `reset` is its `auto.offset.reset`.
    pub fn join(group: &str, topic: &str, reset: &str) -> Self {
        let mut config = harness::shared().client_config();
        config.set("group.id", group).set("auto.offset.reset", reset).set("enable.auto.commit", "false");
        config.set("enable.partition.eof", "true").set("fetch.wait.max.ms", "50");
        let client: BaseConsumer = config.create().unwrap();
        // Knowing the leaders beforehand spares it a pause.
        client.fetch_metadata(Some(topic), PATIENCE).unwrap();
        client.subscribe(&[topic]).unwrap();
        let mut consumer =
            Self { client, topic: topic.into(), queues: Default::default(), fetched_to: [0; PARTITIONS] };

        let started = Instant::now();
        let mut at_end = BTreeSet::new();
        while at_end.len() < PARTITIONS {
            at_end.extend(consumer.poll(started));
        }
        consumer.fetched_to = consumer.log_ends();
        consumer
    }

    /// Takes the records that have come, each partition up to the first that `is_stuck_at`, and commits past them.
    pub fn take(&mut self, is_stuck_at: impl Fn(&Delivery) -> bool) -> Vec<Delivery> {
        let started = Instant::now();
        let ends = self.log_ends();
        while self.fetched_to != ends {
            self.poll(started);
        }
        let mut taken = Vec::new();
        let mut commits = TopicPartitionList::new();
        for queue in &mut self.queues {
            let count = queue.iter().take_while(|delivery| !is_stuck_at(delivery)).count();
            taken.extend(queue.drain(..count));
            if let Some(last) = taken.last().filter(|_| count > 0) {
                let next = Offset::Offset(last.offset + 1);
                commits.add_partition_offset(&self.topic, last.partition as i32, next).unwrap();
            }
        }
        if commits.count() > 0 {
            self.client.commit(&commits, CommitMode::Sync).unwrap();
        }
        taken.sort_by_key(|delivery| delivery.timestamp);
        taken
    }

    /// Returns the partition whose end it has reached, if that is what happened.
    fn poll(&mut self, started: Instant) -> Option<i32> {
        assert!(started.elapsed() < PATIENCE, "gave up reading {}", self.topic);
        match self.client.poll(Duration::from_millis(50))? {
            Ok(message) => {
                let delivery = delivery(&message);
                self.fetched_to[delivery.partition] = delivery.offset + 1;
                self.queues[delivery.partition].push_back(delivery);
                None
            }
            Err(KafkaError::PartitionEOF(partition)) => Some(partition),
            Err(error) => panic!("cannot read {}: {error}", self.topic),
        }
    }

    fn log_ends(&self) -> [i64; PARTITIONS] {
        let mut request = TopicPartitionList::new();
        for partition in 0..PARTITIONS as i32 {
            request.add_partition_offset(&self.topic, partition, Offset::End).unwrap();
        }
        let answer = self.client.offsets_for_times(request, PATIENCE).unwrap();
        std::array::from_fn(|partition| answer.elements()[partition].offset().to_raw().unwrap())
    }
}

fn delivery(message: &BorrowedMessage<'_>) -> Delivery {
    let text = |bytes: Option<&[u8]>| String::from_utf8(bytes.unwrap().to_vec()).unwrap();
    let mut headers = message.headers().into_iter().flat_map(Headers::iter);
    let original = headers.find(|header| header.key == "x-original-offset");
    Delivery {
        id: id_in(&text(message.payload())),
        key: text(message.key()),
        is_replayed: original.is_some(),
        partition: message.partition() as usize,
        offset: message.offset(),
        original_offset: original.map_or(message.offset(), |header| text(header.value).parse().unwrap()),
        timestamp: message.timestamp().to_millis().unwrap(),
    }
}

pub fn id_in(value: &str) -> String {
    serde_json::from_str::<Value>(value).unwrap()["order"]["id"].as_str().unwrap().into()
}
