//! The first reading: a count and a digest for each bucket of source offsets, on both sides.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::expectation::Expectation;
use crate::client::Scanner;
use crate::mapping::provenance::{Claim, KeptHeaders, content_hash};
use crate::offset_set::{OffsetSet, Runs, length};
use crate::read::for_partitions;
use crate::replay::event::Tracker;
use crate::replay::survey::Choice;
use crate::{Record, Result};

pub const BUCKET_OFFSETS: i64 = 1 << 16;

/// A source partition, and a source offset over [`BUCKET_OFFSETS`].
pub type BucketKey = (i32, i64);

/// The digest is a sum, so that chunks can be hashed on any thread and buckets add up. Order is checked apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bucket {
    pub count: u64,
    pub digest: u128,
}

impl Bucket {
    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.digest = self.digest.wrapping_add(other.digest);
    }
}

/// Adds to the last of `buckets` if that has `key`, as it nearly always does.
#[inline]
fn bucket_for<T: Default>(buckets: &mut Vec<(BucketKey, T)>, key: BucketKey) -> &mut T {
    let index = buckets.iter().rposition(|(known, _)| *known == key).unwrap_or_else(|| {
        buckets.push((key, T::default()));
        buckets.len() - 1
    });
    &mut buckets[index].1
}

pub async fn source(
    scanner: &Scanner,
    expectation: &Arc<Expectation>,
    tracker: &Tracker,
) -> Result<BTreeMap<BucketKey, Bucket>> {
    let shared = Mutex::new(BTreeMap::<BucketKey, Bucket>::new());
    let buckets = &shared;
    let mut readings = Vec::new();
    for (&partition, (extent, chooser)) in &expectation.choosers {
        for range in extent.ranges.clone() {
            let (expectation, chooser) = (expectation.clone(), chooser.clone());
            readings.push(async move {
                let mut scan = scanner.scan(partition, range, move |chunk, codecs| {
                    let mut part = Vec::<(BucketKey, Bucket)>::new();
                    chunk.scan(codecs, |record| {
                        if chooser.choice(record) == Choice::Chosen {
                            let one = Bucket { count: 1, digest: expectation.due(record) };
                            bucket_for(&mut part, (partition, record.offset / BUCKET_OFFSETS)).add(one);
                        }
                    })?;
                    Ok((part, 0))
                });
                while let Some(scanned) = scan.next().await? {
                    if scanned.account.lost > 0 {
                        return Err(scanner.topic().gap_error(partition, &scanned.offsets));
                    }
                    scanned
                        .output
                        .into_iter()
                        .for_each(|(key, bucket)| buckets.lock().entry(key).or_default().add(bucket));
                    tracker.advance(length(&scanned.offsets), 0);
                }
                Ok(())
            });
        }
    }
    for_partitions(readings).await?;
    Ok(std::mem::take(&mut *shared.lock()))
}

/// What the destination holds of the job.
#[derive(Default)]
pub struct Found {
    /// Each with the offsets at which its records lie, by destination partition.
    pub buckets: BTreeMap<BucketKey, (Bucket, BTreeMap<i32, Range<i64>>)>,
    /// Source offsets that came after a later one of their stream, by source partition.
    pub late: BTreeMap<i32, OffsetSet>,
    /// Source offsets that are not in the slice, by source partition.
    pub strays: BTreeMap<i32, OffsetSet>,
    pub garbled: BTreeMap<i32, OffsetSet>,
    /// The strays and the garbled records together.
    pub unexpected: Bucket,
    pub outside_slice: u64,
    /// Records that name the job, in batches that are not known to be the job's.
    pub forwarded: u64,
    /// A record is not in the partition where it was expected.
    pub has_misplaced: bool,
}

/// One chunk's share of [`Found`].
#[derive(Default)]
struct Part {
    buckets: Vec<(BucketKey, (Bucket, Runs))>,
    /// Source offsets in their order here, by source partition.
    order: BTreeMap<i32, Runs>,
    strays: Vec<(i32, i64)>,
    garbled: Runs,
    unexpected: Bucket,
    outside_slice: u64,
    forwarded: u64,
    has_misplaced: bool,
}

impl Part {
    fn take(&mut self, record: &Record<'_>, claim: Claim, expectation: &Expectation) {
        let Claim::Replayed(origin) = claim else {
            self.garbled.push(record.offset);
            self.unexpected.add(Bucket { count: 1, digest: content_hash(record, KeptHeaders::Covered).into() });
            return;
        };
        self.has_misplaced |= expectation.placement.place(record.key(), origin.partition) != record.partition;
        match expectation.choosers.get(&origin.partition) {
            None if origin.partition < expectation.source_partitions => self.outside_slice += 1,
            Some(_) if expectation.passes_over(origin) => self.outside_slice += 1,
            Some((extent, chooser))
                if extent.contains(origin.offset)
                    && chooser.chosen.as_ref().is_none_or(|chosen| chosen.contains(origin.offset)) =>
            {
                let (bucket, places) =
                    bucket_for(&mut self.buckets, (origin.partition, origin.offset / BUCKET_OFFSETS));
                bucket.add(Bucket { count: 1, digest: expectation.arrived(record, origin) });
                match places.0.first_mut() {
                    Some(span) => span.end = record.offset + 1,
                    None => places.push(record.offset),
                }
                self.order.entry(origin.partition).or_default().push(origin.offset);
            }
            _ => {
                self.strays.push((origin.partition, origin.offset));
                self.unexpected.add(Bucket { count: 1, digest: expectation.arrived(record, origin) });
            }
        }
    }
}

impl Found {
    /// `highest` is the highest source offset so far of each stream into `partition`.
    fn merge(&mut self, partition: i32, part: Part, highest: &mut BTreeMap<i32, i64>) {
        for (key, (bucket, Runs(places))) in part.buckets {
            let (sum, spans) = self.buckets.entry(key).or_default();
            sum.add(bucket);
            places.into_iter().for_each(|place| spans.entry(partition).or_insert(place.clone()).end = place.end);
        }
        for (source, Runs(runs)) in part.order {
            let highest = highest.entry(source).or_insert(-1);
            for run in runs {
                if run.start < *highest {
                    self.late.entry(source).or_default().insert(&(run.start..run.end.min(*highest)));
                }
                *highest = (run.end - 1).max(*highest);
            }
        }
        part.strays
            .into_iter()
            .for_each(|(source, offset)| self.strays.entry(source).or_default().insert(&(offset..offset + 1)));
        part.garbled.0.iter().for_each(|run| self.garbled.entry(partition).or_default().insert(run));
        self.unexpected.add(part.unexpected);
        self.outside_slice += part.outside_slice;
        self.forwarded += part.forwarded;
        self.has_misplaced |= part.has_misplaced;
    }
}

pub async fn destination(
    scanner: &Scanner,
    ranges: Vec<(i32, Range<i64>)>,
    expectation: &Arc<Expectation>,
    tracker: &Tracker,
) -> Result<Found> {
    let shared = Mutex::new(Found::default());
    let found = &shared;
    let readings = ranges.into_iter().map(|(partition, offsets)| async move {
        let expectation = expectation.clone();
        let mut scan = scanner.scan(partition, offsets, move |chunk, codecs| {
            let mut part = Part::default();
            part.forwarded =
                expectation.scan_own(chunk, codecs, |record, claim| part.take(record, claim, &expectation))?;
            let bytes = part.order.values().map(Runs::bytes).sum::<usize>() + size_of_val(&part.strays[..]);
            Ok((part, bytes))
        });
        let mut highest = BTreeMap::new();
        while let Some(scanned) = scan.next().await? {
            found.lock().merge(partition, scanned.output, &mut highest);
            tracker.advance(length(&scanned.offsets), 0);
        }
        Ok(())
    });
    for_partitions(readings.collect()).await?;
    Ok(std::mem::take(&mut *shared.lock()))
}
