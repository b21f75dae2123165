//! Topics, their settings and offsets, and the commits of groups. Each change has taken effect when its call returns.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_executor::block_on;
use rdkafka::admin::{
    AdminOptions, AlterConfig, ConfigSource, NewPartitions, NewTopic, ResourceSpecifier, TopicReplication,
};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::metadata::MetadataPartition;
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{Offset, TopicPartitionList};

use crate::{Kafka, PATIENCE, unique, wait_until};

/// For one try of a question that is asked again until it is answered.
const ATTEMPT: Duration = Duration::from_secs(5);

impl Kafka {
    /// Creates a topic with a name of its own, and returns the name.
    pub fn topic(&self, partitions: i32) -> String {
        self.topic_with(partitions, &[])
    }

    /// The same, with topic settings.
    pub fn topic_with(&self, partitions: i32, settings: &[(&str, &str)]) -> String {
        let name = unique("topic");
        self.create_topic(&name, partitions, settings);
        name
    }

    /// Creates a topic of this name, with a replica on up to three brokers.
    pub fn create_topic(&self, name: &str, partitions: i32, settings: &[(&str, &str)]) {
        let mut topic = NewTopic::new(name, partitions, TopicReplication::Fixed(self.brokers.min(3)));
        topic.config = settings.to_vec();
        wait_until("the name is free", || {
            match block_on(self.admin.create_topics([&topic], &options())).unwrap().remove(0) {
                // With ZooKeeper, a deleted topic keeps its name for a while after it has left the list.
                Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => false,
                answer => answer.map(|_| true).expect("the topic is created"),
            }
        });
        wait_until("the new topic is listed", || self.describe(name, |_| ()).len() == partitions as usize);
        self.watermarks(name);
    }

    /// Raises a topic's number of partitions to `count`.
    pub fn add_partitions(&self, name: &str, count: usize) {
        let answers = block_on(self.admin.create_partitions([&NewPartitions::new(name, count)], &options()));
        answers.unwrap().remove(0).expect("the partitions are added");
        wait_until("the new partitions are listed", || self.describe(name, |_| ()).len() == count);
        self.watermarks(name);
    }

    /// Deletes a topic.
    pub fn delete_topic(&self, name: &str) {
        block_on(self.admin.delete_topics(&[name], &options())).unwrap().remove(0).expect("the topic is deleted");
        wait_until("the topic is gone", || !self.topic_exists(name));
    }

    /// Whether the topic exists. Asking does not create it.
    pub fn topic_exists(&self, name: &str) -> bool {
        let metadata = self.admin.inner().fetch_metadata(None, PATIENCE).expect("the list of topics");
        metadata.topics().iter().any(|topic| topic.name() == name)
    }

    /// The settings made on the topic itself, without those it inherits.
    pub fn topic_settings(&self, topic: &str) -> BTreeMap<String, String> {
        let described = block_on(self.admin.describe_configs([&ResourceSpecifier::Topic(topic)], &options()));
        let entries = described.unwrap().remove(0).expect("the topic's settings").entries.into_iter();
        let own = entries.filter(|entry| entry.source == ConfigSource::DynamicTopic);
        own.map(|entry| (entry.name, entry.value.unwrap_or_default())).collect()
    }

    /// Changes these settings of a topic and keeps its others.
    pub fn alter_topic(&self, topic: &str, changes: &[(&str, &str)]) {
        let mut settings = self.topic_settings(topic);
        settings.extend(changes.iter().map(|&(key, value)| (key.into(), value.into())));
        let mut request = AlterConfig::new(ResourceSpecifier::Topic(topic));
        request.entries = settings.iter().map(|(key, value)| (&**key, &**value)).collect();
        block_on(self.admin.alter_configs([&request], &options())).unwrap().remove(0).expect("the settings change");
        wait_until("the new settings show", || self.topic_settings(topic) == settings);
    }

    /// Moves a partition's low watermark up to `before`, as retention would.
    pub fn delete_records(&self, topic: &str, partition: i32, before: i64) {
        let request = offset_list(topic, [(partition, Offset::Offset(before))]);
        let answer = block_on(self.admin.delete_records(&request, &options())).unwrap();
        answer.elements()[0].error().expect("the records are deleted");
    }

    /// The low and high watermark of each partition.
    pub fn watermarks(&self, topic: &str) -> Vec<(i64, i64)> {
        let client: BaseConsumer = self.client_config().set("isolation.level", "read_uncommitted").create().unwrap();
        let partitions = self.partition_count(topic);
        let list = |end: Offset| {
            let mut offsets = None;
            wait_until("every leader tells its offsets", || {
                let answer = client.offsets_for_times(offset_list(topic, (0..partitions).map(|p| (p, end))), ATTEMPT);
                offsets = answer.ok().and_then(|list| numbers(&list).into_iter().collect::<Option<Vec<_>>>());
                if offsets.is_none() {
                    // Left alone, librdkafka keeps asking a leader that is dead.
                    let _ = client.fetch_metadata(Some(topic), ATTEMPT);
                }
                offsets.is_some()
            });
            offsets.unwrap()
        };
        list(Offset::Beginning).into_iter().zip(list(Offset::End)).collect()
    }

    /// The sum of the high watermarks: how many offsets were ever written to the topic.
    pub fn offsets_written(&self, topic: &str) -> i64 {
        self.watermarks(topic).iter().map(|(_, high)| high).sum()
    }

    /// The id of each partition's leader, or -1 where there is none.
    pub fn leaders(&self, topic: &str) -> Vec<i32> {
        self.describe(topic, MetadataPartition::leader)
    }

    /// How many replicas each partition has.
    pub fn replica_counts(&self, topic: &str) -> Vec<usize> {
        self.describe(topic, |partition| partition.replicas().len())
    }

    /// The id that the cluster gives itself.
    pub fn cluster_id(&self) -> String {
        self.admin.inner().fetch_cluster_id(PATIENCE).expect("the cluster's id")
    }

    /// Waits until every replica of the topic is in sync, after which another broker may safely be killed.
    pub fn await_in_sync(&self, topic: &str) {
        wait_until("every replica is in sync", || {
            let in_sync = self.describe(topic, |partition| partition.isr().len() == self.brokers.min(3) as usize);
            !in_sync.is_empty() && !in_sync.contains(&false)
        });
    }

    /// Commits `(partition, offset)` pairs for a group that has no members.
    pub fn commit(&self, group: &str, topic: &str, offsets: &[(i32, i64)]) {
        let consumer: BaseConsumer = self.client_config().set("group.id", group).create().unwrap();
        // Unlike a commit, this waits for a coordinator that is still loading.
        self.committed_by(&consumer, topic);
        let offsets = offset_list(topic, offsets.iter().map(|&(partition, at)| (partition, Offset::Offset(at))));
        consumer.commit(&offsets, CommitMode::Sync).expect("the commit is taken");
    }

    /// The group's committed offset in each partition.
    pub fn committed(&self, group: &str, topic: &str) -> Vec<Option<i64>> {
        self.committed_by(&self.client_config().set("group.id", group).create().unwrap(), topic)
    }

    fn committed_by(&self, consumer: &BaseConsumer, topic: &str) -> Vec<Option<i64>> {
        let partitions = offset_list(topic, (0..self.partition_count(topic)).map(|p| (p, Offset::Invalid)));
        let mut answer = None;
        wait_until("the coordinator tells the group's offsets", || {
            answer = consumer.committed_offsets(partitions.clone(), ATTEMPT).ok();
            answer.is_some()
        });
        numbers(&answer.unwrap())
    }

    pub(crate) fn await_brokers(&self, count: usize) {
        wait_until("every broker has joined", || {
            self.admin.inner().fetch_metadata(None, ATTEMPT).is_ok_and(|metadata| metadata.brokers().len() == count)
        });
    }

    pub(crate) fn partition_count(&self, topic: &str) -> i32 {
        let mut count = 0;
        wait_until(&format!("the topic {topic} exists"), || {
            count = self.describe(topic, |_| ()).len();
            count > 0
        });
        count as i32
    }

    /// One fact for each partition, in order; none if the topic is unknown or no broker answered.
    fn describe<T>(&self, topic: &str, fact: impl Fn(&MetadataPartition) -> T) -> Vec<T> {
        let Ok(metadata) = self.admin.inner().fetch_metadata(Some(topic), ATTEMPT) else { return Vec::new() };
        let mut partitions: Vec<_> = metadata.topics().iter().flat_map(|topic| topic.partitions()).collect();
        partitions.sort_by_key(|partition| partition.id());
        partitions.into_iter().map(fact).collect()
    }
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(PATIENCE)).operation_timeout(Some(PATIENCE / 2))
}

pub(crate) fn offset_list(topic: &str, offsets: impl IntoIterator<Item = (i32, Offset)>) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition_offset(topic, partition, offset).expect("a valid offset");
    }
    list
}

fn numbers(list: &TopicPartitionList) -> Vec<Option<i64>> {
    let number = |offset| if let Offset::Offset(number) = offset { Some(number) } else { None };
    list.elements().iter().map(|element| element.error().ok().and(number(element.offset()))).collect()
}
