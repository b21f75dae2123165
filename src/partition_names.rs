//! Naming many partitions in one line of a message.

use std::collections::{BTreeMap, BTreeSet};

/// Such as `orders partitions 0-3,7; payments partition 1`.
pub fn partition_names<'a>(places: impl IntoIterator<Item = (&'a str, i32)>) -> String {
    let mut topics = BTreeMap::<&str, BTreeSet<i32>>::new();
    for (topic, partition) in places {
        topics.entry(topic).or_default().insert(partition);
    }
    let named = topics.into_iter().map(|(topic, partitions)| {
        let noun = if partitions.len() == 1 { "partition" } else { "partitions" };
        format!("{topic} {noun} {}", runs(&Vec::from_iter(partitions)))
    });
    named.collect::<Vec<_>>().join("; ")
}

fn runs(sorted: &[i32]) -> String {
    let runs = sorted.chunk_by(|before, after| before + 1 == *after).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    #[test]
    fn neighbours_are_joined() {
        let places = [("b", 1), ("a", 7), ("a", 0), ("a", 2), ("a", 1), ("a", 1)];
        assert_eq!(super::partition_names(places), "a partitions 0-2,7; b partition 1");
    }
}
