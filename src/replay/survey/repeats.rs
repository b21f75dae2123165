//! Finds chosen records that share an id, as when a producer has sent an event again.
//!
//! The survey keeps only a hash of each chosen record's id. The records are read again only if two hashes are equal.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use twox_hash::XxHash3_64;

use super::{IfRepeated, Rule, Sighting, Survey, Surveyor};
use crate::Result;
use crate::offset_set::OffsetSet;
use crate::read::for_partitions;

pub fn hash(id: &[u8]) -> u64 {
    XxHash3_64::oneshot(id)
}

#[derive(Default)]
pub struct Repeats {
    /// How many ids several chosen records have.
    pub ids: u64,
    /// One such id, with its first two records.
    pub example: Option<(Vec<u8>, Sighting, Sighting)>,
    /// Of the ids of all missed records, overtaken ones too. Sorted.
    hashes: Vec<u64>,
}

impl Repeats {
    /// Whether a missed record has this id. It goes by the hash, whose rare collision can only cause a refusal.
    pub fn was_missed(&self, id: &[u8]) -> bool {
        self.hashes.binary_search(&hash(id)).is_ok()
    }
}

impl Surveyor<'_> {
    /// `candidates` are the records that `hashes` were taken from, by partition.
    pub(super) async fn settle_repeats(
        &self,
        survey: &mut Survey,
        mut hashes: Vec<u64>,
        candidates: BTreeMap<i32, OffsetSet>,
    ) -> Result<()> {
        hashes.sort_unstable();
        let shared_hashes: HashSet<_> =
            hashes.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
        survey.repeats.hashes = hashes;
        if shared_hashes.is_empty() {
            return Ok(());
        }
        for (id, mut records) in self.records_by_id(shared_hashes, candidates).await? {
            put_earliest_first(&mut records);
            let is_chosen = |record: &&Sighting| survey.partitions[&record.partition].chosen.contains(record.offset);
            let later: Vec<_> = records[1..].iter().filter(is_chosen).copied().collect();
            let Some(&second) = later.first() else { continue };
            survey.repeats.ids += 1;
            if survey.repeats.example.as_ref().is_none_or(|(example, ..)| id < *example) {
                survey.repeats.example = Some((id, records[0], second));
            }
            if self.selection.repeated == IfRepeated::First {
                for record in later {
                    let partition = survey.partitions.get_mut(&record.partition).expect("the record was surveyed");
                    partition.leave_out(record.offset, Rule::Repeated);
                }
            }
        }
        Ok(())
    }

    async fn records_by_id(
        &self,
        hashes: HashSet<u64>,
        mut candidates: BTreeMap<i32, OffsetSet>,
    ) -> Result<HashMap<Vec<u8>, Vec<Sighting>>> {
        let source = self.selection.id.clone().expect("a skip list comes with an id");
        let wanted = &Arc::new((source, hashes));
        let shared = Mutex::new(HashMap::<_, Vec<_>>::new());
        let by_id = &shared;
        let readings = self.extents.iter().map(|extent| {
            let offsets = Arc::new(candidates.remove(&extent.partition).unwrap_or_default());
            async move {
                for range in extent.within(offsets.span()) {
                    let (wanted, offsets) = (wanted.clone(), offsets.clone());
                    let mut scan = self.scanner.scan(extent.partition, range, move |chunk, codecs| {
                        let (source, hashes) = &*wanted;
                        let (mut found, mut scratch) = (Vec::new(), Vec::new());
                        chunk.scan(codecs, |record| {
                            if offsets.contains(record.offset)
                                && let Ok(id) = source.extract(record, &mut scratch)
                                && hashes.contains(&hash(id))
                            {
                                found.push((id.to_vec(), Sighting::of(record)));
                            }
                        })?;
                        let bytes = size_of_val(&found[..]);
                        Ok((found, bytes))
                    });
                    while let Some(scanned) = scan.next().await? {
                        for (id, record) in scanned.output {
                            by_id.lock().entry(id).or_default().push(record);
                        }
                    }
                }
                Ok(())
            }
        });
        for_partitions(readings.collect()).await?;
        Ok(std::mem::take(&mut *shared.lock()))
    }
}

/// Within a partition the offset says which record is earlier. Between partitions only the timestamp can.
fn put_earliest_first(records: &mut [Sighting]) {
    records.sort_unstable_by_key(|record| (record.partition, record.offset));
    let is_first_of_partition = |&index: &usize| index == 0 || records[index - 1].partition != records[index].partition;
    let earliest = (0..records.len()).filter(is_first_of_partition).min_by_key(|&index| records[index].timestamp);
    records.swap(0, earliest.unwrap_or(0));
}
