//! Finds chosen records that share an id, as when a producer has sent an event again.
//!
//! The survey keeps only a hash of each chosen record's id. The records are read again only if two hashes are equal.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use twox_hash::XxHash3_64;

use super::{RecordPosition, Rule, Surveyor, TopicSurvey};
use crate::Result;
use crate::choose::{HashFilter, shown};
use crate::offset_set::OffsetSet;
use crate::read::for_partitions;
use crate::replay::rules::IfRepeated;

#[inline(always)]
pub fn hash(id: &[u8]) -> u64 {
    XxHash3_64::oneshot(id)
}

#[derive(Default)]
pub struct Repeats {
    /// Ids that several chosen records of one topic have.
    pub(super) within_a_topic: SharedIds,
    /// Ids that missed records of several topics have. Those are no resends of one event.
    pub(super) across_topics: SharedIds,
    /// Of the ids of all missed records, overtaken ones too. They are sorted only if one is asked for.
    hashes: Mutex<Vec<u64>>,
    sorted_hashes: OnceLock<Vec<u64>>,
}

#[derive(Default)]
pub struct SharedIds {
    pub count: u64,
    /// The lowest of them with its first two records, in words.
    pub example: Option<String>,
}

impl Repeats {
    /// Whether a missed record has this id. It goes by the hash, whose rare collision can only cause a refusal.
    pub fn was_missed(&self, id: &[u8]) -> bool {
        let sorted = self.sorted_hashes.get_or_init(|| {
            let mut hashes = std::mem::take(&mut *self.hashes.lock());
            hashes.sort_unstable();
            hashes
        });
        sorted.binary_search(&hash(id)).is_ok()
    }
}

/// Those of the `hashes` that occur more than once. Filters leave few to sort, which is quicker than sorting them all.
fn shared_among(hashes: &[u64]) -> HashSet<u64> {
    // At half the usual size it lets a few more through, and more of it stays in the CPU's cache.
    let mut seen = HashFilter::with_capacity(hashes.len().div_ceil(2));
    let seen_before = Vec::from_iter(hashes.iter().copied().filter(|&hash| seen.insert(hash)));
    seen = HashFilter::with_capacity(4 * seen_before.len());
    seen.extend(&seen_before);
    let mut suspects = seen_before;
    suspects.clear();
    suspects.extend(hashes.iter().filter(|&&hash| seen.may_have(hash)));
    suspects.sort_unstable();
    suspects.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect()
}

/// The missed records, among which repeats are looked for.
pub struct RepeatCandidates {
    /// By the index of the topic, and the partition.
    offsets: BTreeMap<(usize, i32), Arc<OffsetSet>>,
    hashes: Vec<u64>,
}

impl RepeatCandidates {
    /// `hashes` are those of all their ids.
    pub fn new(hashes: Vec<u64>) -> Self {
        Self { offsets: BTreeMap::new(), hashes }
    }

    pub fn add(&mut self, topic: usize, partition: i32, offsets: OffsetSet) {
        self.offsets.insert((topic, partition), Arc::new(offsets));
    }
}

/// The records of one topic that have the same id.
struct RecordsInTopic {
    topic: usize,
    records: Vec<RecordPosition>,
}

impl Surveyor<'_> {
    /// Finds the repeats and, where the rules say so, leaves out all but the earliest record of each.
    pub(super) async fn find_repeats(&self, topics: &mut [TopicSurvey], missed: RepeatCandidates) -> Result<Repeats> {
        let shared_hashes = shared_among(&missed.hashes);
        let mut repeats = Repeats { hashes: missed.hashes.into(), ..Repeats::default() };
        if shared_hashes.is_empty() {
            return Ok(repeats);
        }
        let name = |topic: usize, record: &RecordPosition| format!("{}{record}", self.sources[topic].label);
        for (id, by_topic) in self.records_by_id(shared_hashes, &missed.offsets).await? {
            let example = |first: String, second: String| format!("{} at {first} and {second}", shown(&id));
            if let [first, second, ..] = &by_topic[..] {
                let first_of = |found: &RecordsInTopic| name(found.topic, &found.records[0]);
                let shared = &mut repeats.across_topics;
                shared.count += 1;
                shared.example.get_or_insert_with(|| example(first_of(first), first_of(second)));
            }
            for RecordsInTopic { topic, mut records } in by_topic {
                let partitions = &mut topics[topic].partitions;
                let earliest = records.remove(index_of_earliest(&records));
                records.retain(|record| partitions[&record.partition].chosen.contains(record.offset));
                let Some(second) = records.first() else { continue };
                let shared = &mut repeats.within_a_topic;
                shared.count += 1;
                shared.example.get_or_insert_with(|| example(name(topic, &earliest), name(topic, second)));
                if self.rules.asked.repeated == IfRepeated::First {
                    for record in records {
                        let partition = partitions.get_mut(&record.partition).expect("the record was surveyed");
                        partition.leave_out(record.offset, Rule::Repeated);
                    }
                }
            }
        }
        Ok(repeats)
    }

    /// Reads the missed records again, for those whose id has one of `hashes`. A topic's come in order of position.
    async fn records_by_id(
        &self,
        hashes: HashSet<u64>,
        missed: &BTreeMap<(usize, i32), Arc<OffsetSet>>,
    ) -> Result<BTreeMap<Vec<u8>, Vec<RecordsInTopic>>> {
        let hashes = &Arc::new(hashes);
        let readings = self.partitions().map(|(topic, frozen)| async move {
            let offsets = &missed[&(topic, frozen.partition)];
            let mut found = Vec::new();
            for range in frozen.within(offsets.span()) {
                let rules = self.rules.clone();
                let hashes = hashes.clone();
                let offsets = offsets.clone();
                let mut scan = self.sources[topic].scanner.scan(frozen.partition, range, move |chunk, codecs| {
                    let mut found = Vec::new();
                    let mut buffer = Vec::new();
                    chunk.scan(codecs, |record| {
                        if offsets.contains(record.offset)
                            && let Some(id) = rules.id_of(record, &mut buffer)
                            && hashes.contains(&hash(id))
                        {
                            found.push((id.to_vec(), RecordPosition::of(record)));
                        }
                    })?;
                    let bytes = size_of_val(&found[..]);
                    Ok((found, bytes))
                });
                while let Some(scanned) = scan.next().await? {
                    found.extend(scanned.output);
                }
            }
            Ok((topic, found))
        });
        let mut by_id = BTreeMap::<_, Vec<RecordsInTopic>>::new();
        for (topic, found) in for_partitions(readings.collect()).await? {
            for (id, record) in found {
                let by_topic = by_id.entry(id).or_default();
                match by_topic.last_mut() {
                    Some(last) if last.topic == topic => last.records.push(record),
                    _ => by_topic.push(RecordsInTopic { topic, records: vec![record] }),
                }
            }
        }
        Ok(by_id)
    }
}

/// Within a partition the offset says which record is earlier. Between partitions only the timestamp can.
fn index_of_earliest(sorted: &[RecordPosition]) -> usize {
    let begins_a_partition = |&index: &usize| index == 0 || sorted[index - 1].partition != sorted[index].partition;
    (0..sorted.len()).filter(begins_a_partition).min_by_key(|&index| sorted[index].timestamp).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_repeated_hashes_are_found() {
        let mut random = fastrand::Rng::with_seed(5);
        for (count, repeated) in [(0, 0), (1, 0), (1, 1), (50_000, 0), (50_000, 7), (3_000, 3_000)] {
            let mut hashes = Vec::from_iter(std::iter::repeat_with(|| random.u64(..)).take(count));
            let expected = HashSet::from_iter(hashes[..repeated].iter().copied());
            hashes.extend_from_within(..repeated);
            hashes.extend_from_within(..repeated / 2);
            random.shuffle(&mut hashes);
            assert_eq!(shared_among(&hashes), expected);
        }
    }
}
