//! The topics that groups refer to. Each is opened once, and each leader is asked once about all its partitions.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::TryFutureExt;

use crate::client::{Scanner, TopicPartition};
use crate::read::for_partitions;
use crate::{Client, Isolation, Result, Topic, Watermarks};

pub type Marks = BTreeMap<TopicPartition, Watermarks>;

pub struct Logs {
    client: Client,
    topics: BTreeMap<String, Topic>,
}

impl Logs {
    /// Opens those of `names` that exist.
    pub async fn open<'a>(client: &Client, names: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let opening = BTreeSet::from_iter(names).into_iter().map(|name| client.find_topic(name)).collect();
        let topics = for_partitions(opening).await?.into_iter().flatten();
        Ok(Self { client: client.clone(), topics: topics.map(|topic| (topic.name().to_owned(), topic)).collect() })
    }

    pub fn topics(&self) -> impl Iterator<Item = &Topic> {
        self.topics.values()
    }

    pub fn find(&self, name: &str) -> Option<&Topic> {
        self.topics.get(name)
    }

    pub async fn require(&self, name: &str) -> Result<&Topic> {
        match self.find(name) {
            Some(topic) => Ok(topic),
            None => Err(self.client.no_topic(name).await),
        }
    }

    /// A commit outlives its topic for a moment.
    pub fn has(&self, place: &TopicPartition) -> bool {
        self.find(&place.topic).is_some_and(|topic| topic.check_partition(place.partition).is_ok())
    }

    pub fn partitions_of(&self, name: &str) -> Vec<TopicPartition> {
        let partitions = self.find(name).map(Topic::all_partitions).unwrap_or_default();
        partitions.into_iter().map(|partition| TopicPartition::new(name, partition)).collect()
    }

    /// Those of `places` that exist.
    pub fn by_topic<'a>(&self, places: impl IntoIterator<Item = &'a TopicPartition>) -> Vec<(&Topic, Vec<i32>)> {
        let mut wanted = BTreeMap::<&str, BTreeSet<i32>>::new();
        for place in places.into_iter().filter(|place| self.has(place)) {
            wanted.entry(&place.topic).or_default().insert(place.partition);
        }
        wanted.into_iter().map(|(name, partitions)| (&self.topics[name], Vec::from_iter(partitions))).collect()
    }

    /// Ask after reading the commits, or a busy group will seem to be past the end.
    pub async fn watermarks<'a>(&self, places: impl IntoIterator<Item = &'a TopicPartition>) -> Result<Marks> {
        let wanted = self.by_topic(places);
        let asking =
            wanted.iter().map(|(topic, numbers)| topic.watermarks_of(numbers).map_ok(|found| placed(topic, found)));
        Ok(for_partitions(asking.collect()).await?.into_iter().flatten().collect())
    }

    /// The same, without the partitions that have no leader.
    pub async fn watermarks_where_led<'a>(
        &self,
        places: impl IntoIterator<Item = &'a TopicPartition>,
    ) -> Result<Marks> {
        let wanted = self.by_topic(places);
        let asking = wanted
            .iter()
            .map(|(topic, numbers)| topic.watermarks_where_led(numbers).map_ok(|found| placed(topic, found)));
        Ok(for_partitions(asking.collect()).await?.into_iter().flatten().collect())
    }

    /// The first offset at or after `time_ms`, for those partitions that have one.
    ///
    /// Ask after the watermarks, so that no record below `high` can have been missed.
    pub async fn offsets_at(&self, marks: &Marks, time_ms: i64) -> Result<BTreeMap<TopicPartition, i64>> {
        let asking = self.by_topic(marks.keys()).into_iter().map(|(topic, partitions)| async move {
            let marks =
                partitions.into_iter().map(|number| (number, marks[&TopicPartition::new(topic.name(), number)]));
            let (marks, scanner) = (marks.collect(), Scanner::new(topic, Isolation::ReadUncommitted));
            Ok(placed(topic, scanner.offsets_for_time(&marks, time_ms, false).await?))
        });
        let found = for_partitions(asking.collect()).await?.into_iter().flatten();
        Ok(found.filter_map(|(place, offset)| Some((place, offset?))).collect())
    }
}

pub fn placed<T>(topic: &Topic, by_partition: BTreeMap<i32, T>) -> Vec<(TopicPartition, T)> {
    by_partition.into_iter().map(|(partition, value)| (TopicPartition::new(topic.name(), partition), value)).collect()
}

/// Records only add detail to what the offsets say, so there is an answer without them.
pub fn if_readable<T>(found: Result<Option<T>>) -> Result<Option<T>> {
    match found {
        Err(error) if ["old-format", "not-authorized", "gaps"].contains(&error.code()) => Ok(None),
        found => found,
    }
}
