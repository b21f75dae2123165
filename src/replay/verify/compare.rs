//! The second reading: record by record, and only of the buckets whose tallies differ.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::expectation::Expectation;
use super::tally::{BUCKET_OFFSETS, Bucket, BucketKey, Found};
use super::{Damage, Verification};
use crate::client::Scanner;
use crate::mapping::provenance::Claim;
use crate::offset_set::length;
use crate::read::for_partitions;
use crate::replay::survey::Choice;
use crate::{Code, Error, Result};

/// So many source offsets are compared in one pass, which takes 32 MiB.
const OFFSETS_IN_A_PASS: u64 = 2 << 20;
/// A pass may have to read the whole destination, so with more damage the passes grow and their number does not.
const MAX_PASSES: u64 = 4;

/// What both sides have at one source offset.
#[derive(Clone, Copy, Default)]
struct Slot {
    fingerprint: u64,
    is_due: bool,
    is_altered: bool,
    copies: u8,
}

/// The slots for the part of a bucket that lies in the slice.
struct Page {
    offsets: Range<i64>,
    slots: Vec<Slot>,
}

struct Pages(Mutex<BTreeMap<BucketKey, Page>>);

/// A source partition, a source offset, and the fingerprint that one side has there.
type Print = (i32, i64, u64);

impl Pages {
    fn enter(&self, prints: Vec<Print>, enter: impl Fn(&mut Slot, u64)) {
        let mut pages = self.0.lock();
        for (partition, offset, fingerprint) in prints {
            if let Some(page) = pages.get_mut(&(partition, offset / BUCKET_OFFSETS))
                && page.offsets.contains(&offset)
            {
                enter(&mut page.slots[(offset - page.offsets.start) as usize], fingerprint);
            }
        }
    }
}

fn offsets_of((_, bucket): BucketKey) -> Range<i64> {
    bucket * BUCKET_OFFSETS..(bucket * BUCKET_OFFSETS).saturating_add(BUCKET_OFFSETS)
}

pub struct Comparison<'a> {
    pub source: &'a Scanner,
    pub destination: &'a Scanner,
    pub expectation: &'a Arc<Expectation>,
    pub expected: BTreeMap<BucketKey, Bucket>,
    pub found: Found,
}

impl Comparison<'_> {
    pub async fn run(self) -> Result<Verification> {
        let Self { expected, found, .. } = &self;
        let mut verification = Verification {
            partitions: self.expectation.choosers.keys().map(|&partition| (partition, Default::default())).collect(),
            damage: BTreeMap::new(),
            garbled: found.garbled.clone(),
            unexpected: found.unexpected,
            outside_slice: found.outside_slice,
            forwarded: found.forwarded,
            causes: Vec::new(),
        };
        let mut differing = Vec::new();
        for key in expected.keys().chain(found.buckets.keys()).copied().collect::<BTreeSet<_>>() {
            let due = expected.get(&key).copied().unwrap_or_default();
            let arrived = found.buckets.get(&key).map(|(bucket, _)| *bucket).unwrap_or_default();
            let proof = verification.partitions.entry(key.0).or_default();
            proof.source.add(due);
            proof.destination.add(arrived);
            if due != arrived || found.late.get(&key.0).is_some_and(|late| late.count_in(&offsets_of(key)) > 0) {
                differing.push(key);
            }
        }
        for keys in self.passes(&differing) {
            self.compare(&keys, &mut verification).await?;
        }
        for (&partition, strays) in &found.strays {
            strays.iter().for_each(|offset| verification.note(Damage::Unexpected, partition, offset));
        }
        if verification.is_exact() && !differing.is_empty() {
            return Err(Error::failed(
                Code::Changed,
                "a topic changed between two readings, by compaction or retention",
            )
            .with_hint("run it again"));
        }
        Ok(verification)
    }

    /// The parts of a bucket that lie in the slice.
    fn ranges_of(&self, key: BucketKey) -> Vec<Range<i64>> {
        self.expectation.choosers[&key.0].0.within(offsets_of(key))
    }

    fn span_of(&self, key: BucketKey) -> Range<i64> {
        let ranges = self.ranges_of(key);
        ranges.first().zip(ranges.last()).map_or(0..0, |(first, last)| first.start..last.end)
    }

    fn passes(&self, keys: &[BucketKey]) -> Vec<Vec<BucketKey>> {
        let total: u64 = keys.iter().map(|&key| length(&self.span_of(key))).sum();
        let share = total.div_ceil(MAX_PASSES).max(OFFSETS_IN_A_PASS);
        let mut passes = BTreeMap::<u64, Vec<BucketKey>>::new();
        let mut offsets_before = 0;
        for &key in keys {
            passes.entry(offsets_before / share).or_default().push(key);
            offsets_before += length(&self.span_of(key));
        }
        passes.into_values().collect()
    }

    async fn compare(&self, keys: &[BucketKey], verification: &mut Verification) -> Result<()> {
        let page = |&key: &BucketKey| {
            let offsets = self.span_of(key);
            (key, Page { slots: vec![Slot::default(); length(&offsets) as usize], offsets })
        };
        let pages = Pages(Mutex::new(keys.iter().map(page).collect()));
        for_partitions(keys.iter().map(|&key| self.fill_from_source(key, &pages)).collect()).await?;
        let readings = self.destination_ranges(keys).into_iter();
        let readings = readings.map(|(partition, offsets)| self.fill_from_destination(partition, offsets, &pages));
        for_partitions(readings.collect()).await?;

        for (&(partition, _), page) in pages.0.lock().iter() {
            for (offset, slot) in page.offsets.clone().zip(&page.slots) {
                let is_late = || self.found.late.get(&partition).is_some_and(|late| late.contains(offset));
                let kinds = [
                    (Damage::Missing, slot.is_due && slot.copies == 0),
                    (Damage::Doubled, slot.is_due && slot.copies > 1),
                    (Damage::Altered, slot.is_due && slot.is_altered),
                    (Damage::Reordered, slot.is_due && slot.copies == 1 && is_late()),
                    (Damage::Unexpected, !slot.is_due && slot.copies > 0),
                ];
                for (kind, _) in kinds.into_iter().filter(|(_, applies)| *applies) {
                    verification.note(kind, partition, offset);
                }
            }
        }
        Ok(())
    }

    /// Where the buckets' records lie. Spans that overlap are joined, so that no record is read twice.
    fn destination_ranges(&self, keys: &[BucketKey]) -> Vec<(i32, Range<i64>)> {
        let buckets = keys.iter().filter_map(|key| self.found.buckets.get(key));
        let mut spans: Vec<_> = buckets.flat_map(|(_, spans)| spans.clone()).collect();
        spans.sort_by_key(|(partition, span)| (*partition, span.start));
        spans.dedup_by(|(partition, span), (earlier_partition, earlier)| {
            let overlaps = partition == earlier_partition && span.start <= earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(span.end);
            }
            overlaps
        });
        spans
    }

    async fn fill_from_source(&self, key: BucketKey, pages: &Pages) -> Result<()> {
        for range in self.ranges_of(key) {
            let expectation = self.expectation.clone();
            let mut scan = self.source.scan(key.0, range, move |chunk, codecs| {
                let (_, chooser) = &expectation.choosers[&key.0];
                let mut prints: Vec<Print> = Vec::new();
                chunk.scan(codecs, |record| {
                    if chooser.choice(record) == Choice::Chosen {
                        prints.push((record.partition, record.offset, expectation.due(record) as u64));
                    }
                })?;
                let bytes = size_of_val(&prints[..]);
                Ok((prints, bytes))
            });
            while let Some(scanned) = scan.next().await? {
                pages.enter(scanned.output, |slot, fingerprint| *slot = Slot { fingerprint, is_due: true, ..*slot });
            }
        }
        Ok(())
    }

    async fn fill_from_destination(&self, partition: i32, offsets: Range<i64>, pages: &Pages) -> Result<()> {
        let expectation = self.expectation.clone();
        let mut scan = self.destination.scan(partition, offsets, move |chunk, codecs| {
            let mut prints: Vec<Print> = Vec::new();
            expectation.scan_own(chunk, codecs, |record, claim| {
                if let Claim::Replayed(origin) = claim {
                    prints.push((origin.partition, origin.offset, expectation.arrived(record, origin) as u64));
                }
            })?;
            let bytes = size_of_val(&prints[..]);
            Ok((prints, bytes))
        });
        while let Some(scanned) = scan.next().await? {
            pages.enter(scanned.output, |slot, fingerprint| {
                slot.copies = slot.copies.saturating_add(1);
                slot.is_altered |= slot.fingerprint != fingerprint;
            });
        }
        Ok(())
    }
}
