//! The topics that groups refer to. Each is opened once, and each leader is asked once about all its partitions.

use std::collections::{BTreeMap, BTreeSet};

use super::{PartitionSet, TopicPartition};
use crate::client::Scanner;
use crate::read::for_partitions;
use crate::{Client, Code, Isolation, Result, Topic, Watermarks};

pub type WatermarkMap = BTreeMap<TopicPartition, Watermarks>;

#[derive(Clone, Debug)]
pub struct OpenTopics {
    pub client: Client,
    pub by_name: BTreeMap<String, Topic>,
}

impl OpenTopics {
    /// Opens those of `names` that exist.
    pub async fn open(client: &Client, names: BTreeSet<&str>) -> Result<Self> {
        let topics = for_partitions(names.into_iter().map(|name| client.find_topic(name)).collect()).await?;
        let by_name = topics.into_iter().flatten().map(|topic| (topic.name().to_owned(), topic)).collect();
        Ok(Self { client: client.clone(), by_name })
    }

    pub async fn require(&self, name: &str) -> Result<&Topic> {
        match self.by_name.get(name) {
            Some(topic) => Ok(topic),
            None => Err(self.client.no_topic(name).await),
        }
    }

    /// Whether the partition exists. Kafka keeps the commits on a deleted topic for a moment.
    pub fn has(&self, partition: &TopicPartition) -> bool {
        self.by_name.get(&partition.topic).is_some_and(|topic| topic.check_partition(partition.partition).is_ok())
    }

    pub fn partitions_of(&self, name: &str) -> impl Iterator<Item = TopicPartition> {
        let count = self.by_name.get(name).map_or(0, Topic::partition_count);
        (0..count).map(move |number| TopicPartition::new(name, number))
    }

    pub fn all_partitions(&self) -> impl Iterator<Item = TopicPartition> {
        self.by_name.keys().flat_map(|name| self.partitions_of(name))
    }

    /// Sorts partitions of these topics into one request for each topic.
    pub fn by_topic(&self, partitions: &PartitionSet) -> Vec<(&Topic, Vec<i32>)> {
        partitions.by_topic().map(|(name, numbers)| (&self.by_name[name], numbers.iter().copied().collect())).collect()
    }

    /// Ask after reading the commits, or a busy group will seem to be past the end. It waits for missing leaders.
    pub async fn watermarks(&self, partitions: &PartitionSet) -> Result<WatermarkMap> {
        let requests = self
            .by_topic(partitions)
            .into_iter()
            .map(|(topic, numbers)| async move { Ok(with_topic(topic, topic.watermarks_of(&numbers).await?)) });
        Ok(for_partitions(requests.collect()).await?.into_iter().flatten().collect())
    }

    /// The first offset at or after `time_ms`, for those partitions of `watermarks` that have one.
    pub async fn offsets_at(&self, watermarks: &WatermarkMap, time_ms: i64) -> Result<BTreeMap<TopicPartition, i64>> {
        let requests = self.by_topic(&watermarks.keys().collect()).into_iter().map(|(topic, numbers)| async move {
            let watermarks_of = |number| (number, watermarks[&TopicPartition::new(topic.name(), number)]);
            let own_watermarks = numbers.into_iter().map(watermarks_of).collect();
            let scanner = Scanner::new(topic, Isolation::ReadUncommitted);
            Ok(with_topic(topic, scanner.offsets_for_time(&own_watermarks, time_ms, false).await?))
        });
        let offsets = for_partitions(requests.collect()).await?.into_iter().flatten();
        Ok(offsets.filter_map(|(partition, offset)| Some((partition, offset?))).collect())
    }
}

pub fn with_topic<T>(topic: &Topic, by_number: BTreeMap<i32, T>) -> Vec<(TopicPartition, T)> {
    by_number.into_iter().map(|(number, value)| (TopicPartition::new(topic.name(), number), value)).collect()
}

/// `None` if records could not be read for a reason that lasts. They only add detail to what the offsets say.
pub fn if_readable<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.is(Code::OldFormat) || error.is(Code::NotAuthorized) || error.is(Code::Gaps) => Ok(None),
        read => read.map(Some),
    }
}
