//! A real consumer, and commits with metadata, by librdkafka.

use std::time::{Duration, Instant};

use harness::PATIENCE;
use harness::rdkafka::consumer::{BaseConsumer, CommitMode, Consumer as _};
use harness::rdkafka::{Message, Offset, TopicPartitionList};

pub const CLIENT_ID: &str = "billing-pod-7";

/// It leaves its group when dropped.
pub struct Consumer(BaseConsumer);

impl Consumer {
    /// One that has not joined the group, like a consumer that assigns its partitions by hand.
    pub fn outside(group: &str, settings: &[(&str, &str)]) -> Self {
        let mut config = harness::shared().client_config();
        let defaults = [
            ("group.id", group),
            ("client.id", CLIENT_ID),
            ("enable.auto.commit", "false"),
            ("auto.offset.reset", "earliest"),
            ("fetch.wait.max.ms", "10"),
        ];
        config.extend(defaults.iter().chain(settings).map(|&(key, value)| (key.into(), value.into())));
        Self(config.create().unwrap())
    }

    /// One that joins when it first reads.
    pub fn subscribed(group: &str, topic: &str, settings: &[(&str, &str)]) -> Self {
        let consumer = Self::outside(group, settings);
        consumer.0.subscribe(&[topic]).unwrap();
        consumer
    }

    /// A member that holds its partitions and commits nothing.
    pub fn member(group: &str, topic: &str, settings: &[(&str, &str)]) -> Self {
        let consumer = Self::subscribed(group, topic, settings);
        harness::wait_until("the consumer has partitions", || {
            consumer.0.poll(Duration::from_millis(20));
            consumer.0.assignment().unwrap().count() > 0
        });
        consumer
    }

    /// The partition and offset of the next `count` records.
    pub fn read(&self, count: usize) -> Vec<(i32, i64)> {
        let (mut seen, started) = (Vec::new(), Instant::now());
        while seen.len() < count {
            assert!(started.elapsed() < PATIENCE, "only {} of {count} records came", seen.len());
            let message = self.0.poll(Duration::from_millis(20)).transpose().unwrap();
            seen.extend(message.map(|message| (message.partition(), message.offset())));
        }
        seen
    }

    pub fn read_and_commit(&self, count: usize) -> Vec<(i32, i64)> {
        let seen = self.read(count);
        self.0.commit_consumer_state(CommitMode::Sync).unwrap();
        seen
    }

    pub fn commit(&self, topic: &str, partition: i32, offset: i64, metadata: &str) {
        let mut list = TopicPartitionList::new();
        let mut element = list.add_partition(topic, partition);
        element.set_offset(Offset::Offset(offset)).unwrap();
        element.set_metadata(metadata);
        self.0.commit(&list, CommitMode::Sync).unwrap();
    }

    pub fn metadata(&self, topic: &str, partition: i32) -> String {
        let mut list = TopicPartitionList::new();
        list.add_partition(topic, partition);
        self.0.committed_offsets(list, PATIENCE).unwrap().elements()[0].metadata().into()
    }
}
