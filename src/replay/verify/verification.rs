//! The outcome of a verification.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::Text;
use crate::offset_set::OffsetSet;

/// How the destination differs from the source at one source offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Damage {
    /// The record is not there.
    Missing,
    /// It is there more than once.
    Doubled,
    /// Its copy differs in key, value, headers, timestamp or partition.
    Altered,
    /// It comes after a later record of its partition.
    Reordered,
    /// A record has the job's id, and is not a chosen record.
    Unexpected,
}

/// Consecutive records with the same damage.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference<'a> {
    /// What is wrong with them.
    pub kind: Damage,
    /// The source topic.
    pub topic: &'a str,
    /// Their partition.
    pub partition: i32,
    /// Their offsets.
    pub offsets: Range<i64>,
    /// The partition and offsets are the destination's, because the records name no source offset that can be read.
    pub is_in_destination: bool,
}

/// A number of records, and a digest of them.
///
/// The digest is a sum of hashes, so that chunks can be hashed on any thread and tallies add up. It ignores order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// How many records.
    pub count: u64,
    /// Of their keys, values, headers, timestamps, source positions and destination partitions.
    pub digest: u128,
}

impl Tally {
    pub(super) fn of_one(digest: u128) -> Self {
        Self { count: 1, digest }
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.digest = self.digest.wrapping_add(other.digest);
    }
}

/// What should have arrived, beside what has.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Proof {
    /// The chosen records.
    pub source: Tally,
    /// The job's records.
    pub destination: Tally,
}

/// The outcome for one source topic.
#[derive(Clone, Debug, Default)]
pub struct TopicOutcome {
    pub topic: String,
    /// By source partition.
    pub proofs: BTreeMap<i32, Proof>,
    /// Source offsets, by kind and source partition.
    pub damage: BTreeMap<(Damage, i32), OffsetSet>,
    /// Destination offsets, by destination partition, of the job's records that name no source offset.
    pub garbled: BTreeMap<i32, OffsetSet>,
    /// The job's records that no partition's proof counts, since the slice has no place for them.
    pub unexpected: Tally,
    pub outside_slice: u64,
    pub forwarded: u64,
}

impl TopicOutcome {
    pub fn is_exact(&self) -> bool {
        self.damage.is_empty() && self.garbled.is_empty()
    }

    /// The damaged offsets of one kind, by source partition.
    pub fn damaged(&self, kind: Damage) -> impl Iterator<Item = (i32, &OffsetSet)> {
        self.damage.range((kind, 0)..=(kind, i32::MAX)).map(|((_, partition), offsets)| (*partition, offsets))
    }

    pub fn note(&mut self, kind: Damage, partition: i32, offset: i64) {
        self.damage.entry((kind, partition)).or_default().insert_one(offset);
    }
}

/// The outcome of comparing a replay with its source.
#[derive(Clone, Debug, Default)]
pub struct Verification {
    topics: Vec<TopicOutcome>,
    causes: Vec<Text>,
}

impl Verification {
    pub(super) fn add(&mut self, topic: TopicOutcome, causes: Vec<Text>) {
        self.topics.push(topic);
        for cause in causes {
            if !self.causes.contains(&cause) {
                self.causes.push(cause);
            }
        }
    }

    /// Whether every chosen record is there once, unchanged and in order, and the job wrote nothing else.
    pub fn is_exact(&self) -> bool {
        self.topics.iter().all(TopicOutcome::is_exact)
    }

    /// How many records the replay should have written.
    pub fn expected(&self) -> u64 {
        self.total().source.count
    }

    /// How many of them are not in the destination.
    pub fn missing(&self) -> u64 {
        self.count(Damage::Missing)
    }

    /// How many are there more than once.
    pub fn doubled(&self) -> u64 {
        self.count(Damage::Doubled)
    }

    /// How many differ in key, value, headers, timestamp or partition.
    pub fn altered(&self) -> u64 {
        self.count(Damage::Altered)
    }

    /// How many come after a later record of their partition.
    pub fn reordered(&self) -> u64 {
        self.count(Damage::Reordered)
    }

    /// How many records have the job's id and were not chosen.
    pub fn unexpected(&self) -> u64 {
        let garbled = self.topics.iter().flat_map(|topic| topic.garbled.values());
        self.count(Damage::Unexpected) + garbled.map(OffsetSet::len).sum::<u64>()
    }

    fn count(&self, kind: Damage) -> u64 {
        self.topics.iter().flat_map(|topic| topic.damaged(kind)).map(|(_, offsets)| offsets.len()).sum()
    }

    /// How many of the job's records were not compared: those from source partitions that the slice leaves out, those
    /// past a limit, and those from offsets that the source no longer retains.
    pub fn outside_slice(&self) -> u64 {
        self.topics.iter().map(|topic| topic.outside_slice).sum()
    }

    /// How many records another producer has written with this job's headers. They are not counted as the job's.
    pub fn forwarded(&self) -> u64 {
        self.topics.iter().map(|topic| topic.forwarded).sum()
    }

    /// The proof for the whole job.
    pub fn total(&self) -> Proof {
        let mut total = Proof::default();
        self.topics.iter().for_each(|topic| total.destination += topic.unexpected);
        for (_, _, proof) in self.partitions() {
            total.source += proof.source;
            total.destination += proof.destination;
        }
        total
    }

    /// Each source topic and partition, with its proof.
    pub fn partitions(&self) -> impl Iterator<Item = (&str, i32, Proof)> {
        let topics = self.topics.iter();
        topics.flat_map(|outcome| {
            outcome.proofs.iter().map(|(&partition, &proof)| (outcome.topic.as_str(), partition, proof))
        })
    }

    /// Every damaged record, by topic, kind, partition and offset.
    pub fn differences(&self) -> impl Iterator<Item = Difference<'_>> {
        self.topics.iter().flat_map(|outcome| {
            let in_source =
                outcome.damage.iter().map(|(&(kind, partition), offsets)| (kind, partition, offsets, false));
            let garbled =
                outcome.garbled.iter().map(|(&partition, offsets)| (Damage::Unexpected, partition, offsets, true));
            in_source.chain(garbled).flat_map(|(kind, partition, offsets, is_in_destination)| {
                let topic = outcome.topic.as_str();
                offsets.runs().map(move |offsets| Difference { kind, topic, partition, offsets, is_in_destination })
            })
        })
    }

    /// What has most likely caused the differences.
    pub fn causes(&self) -> &[Text] {
        &self.causes
    }
}
