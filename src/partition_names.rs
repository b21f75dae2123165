//! Naming many partitions in one line of a message.

use crate::group::{PartitionSet, TopicPartition};

/// Such as `orders partitions 0-3,7; payments partition 1`.
pub fn partition_names<'a>(partitions: impl IntoIterator<Item = (&'a str, i32)>) -> String {
    PartitionSet::from_iter(partitions.into_iter().map(|(topic, number)| TopicPartition::new(topic, number)))
        .to_string()
}
