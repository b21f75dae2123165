//! Partitions of several topics, and how a message names them.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::TopicPartition;
use crate::Error;

/// A set of partitions. `Display` names them in one line, such as `orders partitions 0-3,7; payments partition 1`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PartitionSet(BTreeMap<String, BTreeSet<i32>>);

impl PartitionSet {
    /// Whether it has no partition.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each topic with the numbers of its partitions, in order of name.
    pub fn by_topic(&self) -> impl Iterator<Item = (&str, &BTreeSet<i32>)> {
        self.0.iter().map(|(topic, numbers)| (topic.as_str(), numbers))
    }

    /// Gives an error about these partitions its topic and its partition, where there is only one of each.
    pub(super) fn locate(&self, error: Error) -> Error {
        let [(topic, numbers)] = Vec::from_iter(self.by_topic())[..] else { return error };
        match Vec::from_iter(numbers)[..] {
            [&number] => error.in_partition(topic, number),
            _ => error.in_topic(topic),
        }
    }
}

impl<P: Borrow<TopicPartition>> FromIterator<P> for PartitionSet {
    fn from_iter<I: IntoIterator<Item = P>>(partitions: I) -> Self {
        let mut set = Self::default();
        for partition in partitions {
            let partition = partition.borrow();
            set.0.entry(partition.topic.clone()).or_default().insert(partition.partition);
        }
        set
    }
}

impl fmt::Display for PartitionSet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let topics = self.by_topic().map(|(topic, numbers)| {
            let noun = if numbers.len() == 1 { "partition" } else { "partitions" };
            let numbers = Vec::from_iter(numbers.iter().copied());
            let ranges = numbers.chunk_by(|before, after| before + 1 == *after).map(|range| match range {
                [first, .., last] => format!("{first}-{last}"),
                _ => range[0].to_string(),
            });
            format!("{topic} {noun} {}", Vec::from_iter(ranges).join(","))
        });
        formatter.write_str(&Vec::from_iter(topics).join("; "))
    }
}
