//! How a message names many partitions.

use kreplay::group::{PartitionSet, TopicPartition};

#[test]
fn neighbours_are_joined() {
    let partitions = [("b", 1), ("a", 7), ("a", 0), ("a", 2), ("a", 1), ("a", 1)];
    let set = PartitionSet::from_iter(partitions.map(|(topic, number)| TopicPartition::new(topic, number)));
    assert_eq!(set.to_string(), "a partitions 0-2,7; b partition 1");
}
