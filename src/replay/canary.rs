//! Which records a job with a limit writes: the first chosen ones of each partition, taken in turn.
//!
//! They depend on nothing but the chosen offsets, so a rerun and a verification arrive at the same ones.

use std::collections::VecDeque;
use std::num::NonZeroU64;

use super::slice::Shard;
use crate::offset_set::OffsetSet;

/// The records of one source partition.
pub struct Candidates<'a> {
    pub topic: &'a str,
    pub chosen: &'a OffsetSet,
    /// What earlier runs have written.
    pub written: &'a OffsetSet,
}

/// Shards cannot see each other's progress, so each gets its share of the limit.
pub fn share_of(limit: NonZeroU64, shard: Option<Shard>) -> u64 {
    let Some(Shard { index, count }) = shard else { return limit.get() };
    let gets_one_more = (index as u64) < limit.get() % count as u64;
    limit.get() / count as u64 + u64::from(gets_one_more)
}

/// For each partition, the first chosen offset that has to wait if only `records` more may be written.
pub fn first_held_back(partitions: &[Candidates<'_>], mut records: u64) -> Vec<Option<i64>> {
    let mut turns: VecDeque<_> = partitions.iter().map(|partition| partition.chosen.iter()).enumerate().collect();
    // The order in which the topics were given must not matter.
    turns.make_contiguous().sort_by_key(|(index, _)| partitions[*index].topic);
    while records > 0
        && let Some((index, mut chosen)) = turns.pop_front()
    {
        // A record that is written already takes its turn too, so that the order is that of the first run.
        let Some(offset) = chosen.next() else { continue };
        if !partitions[index].written.contains(offset) {
            records -= 1;
        }
        turns.push_back((index, chosen));
    }
    let mut held_back = vec![None; partitions.len()];
    for (index, mut chosen) in turns {
        held_back[index] = chosen.find(|&offset| !partitions[index].written.contains(offset));
    }
    held_back
}
