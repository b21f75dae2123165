//! The second reading: record by record, and only of the buckets whose tallies differ.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::tally::{BUCKET_OFFSETS, Bucket, BucketKey, Expectation, Found};
use super::{Damage, Verification, Verifier};
use crate::Result;
use crate::client::{Scanner, for_partitions};
use crate::replay::provenance::Claim;
use crate::replay::survey::Choice;
use crate::sync::Lock;

/// A bucket's slots take a megabyte.
const BUCKETS_AT_ONCE: usize = 16;

/// What both sides have at one source offset.
#[derive(Clone, Copy, Default)]
struct Slot {
    fingerprint: u64,
    is_due: bool,
    is_altered: bool,
    copies: u8,
}

type Slots = Mutex<BTreeMap<BucketKey, Vec<Slot>>>;

fn offsets_of((_, bucket): BucketKey) -> Range<i64> {
    bucket * BUCKET_OFFSETS..(bucket * BUCKET_OFFSETS).saturating_add(BUCKET_OFFSETS)
}

pub async fn compare(
    verifier: &Verifier,
    destination: &Scanner,
    expected: BTreeMap<BucketKey, Bucket>,
    found: Found,
) -> Result<Verification> {
    let mut verification = Verification {
        partitions: verifier.extents.iter().map(|extent| (extent.partition, Default::default())).collect(),
        damage: BTreeMap::new(),
        garbled: BTreeMap::new(),
        outside_slice: found.outside_slice,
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
    for keys in differing.chunks(BUCKETS_AT_ONCE) {
        let slots = Mutex::new(keys.iter().map(|&key| (key, vec![Slot::default(); BUCKET_OFFSETS as usize])).collect());
        for_partitions(keys.iter().map(|&key| fill_from_source(verifier, key, &slots)).collect()).await?;
        let places = keys.iter().filter_map(|key| Some((key, &found.buckets.get(key)?.1)));
        let places =
            places.flat_map(|(&key, spans)| spans.iter().map(move |(&partition, span)| (key, partition, span.clone())));
        let places: Vec<_> = places.collect();
        let readings = places
            .into_iter()
            .map(|(key, partition, span)| fill_from_destination(verifier, destination, key, partition, span, &slots));
        for_partitions(readings.collect()).await?;
        for (&key, slots) in slots.locked().iter() {
            for (offset, slot) in offsets_of(key).zip(slots) {
                let is_late = || found.late.get(&key.0).is_some_and(|late| late.contains(offset));
                let kinds = [
                    (Damage::Missing, slot.is_due && slot.copies == 0),
                    (Damage::Doubled, slot.is_due && slot.copies > 1),
                    (Damage::Altered, slot.is_due && slot.is_altered),
                    (Damage::Reordered, slot.is_due && slot.copies == 1 && is_late()),
                    (Damage::Unexpected, !slot.is_due && slot.copies > 0),
                ];
                kinds
                    .iter()
                    .filter(|(_, applies)| *applies)
                    .for_each(|(kind, _)| verification.note(*kind, key.0, offset));
            }
        }
    }
    for (&partition, strays) in &found.strays {
        strays.iter().for_each(|offset| verification.note(Damage::Unexpected, partition, offset));
    }
    verification.garbled = found.garbled;
    if verification.is_exact() && !differing.is_empty() {
        return Err(crate::Error::failed(
            "changed",
            "a topic changed between two readings, by compaction or retention",
        )
        .with_hint("run it again"));
    }
    Ok(verification)
}

async fn fill_from_source(verifier: &Verifier, key: BucketKey, slots: &Slots) -> Result<()> {
    let (extent, chooser) = &verifier.expectation.choosers[&key.0];
    for range in extent.within(offsets_of(key)) {
        let (expectation, chooser) = (verifier.expectation.clone(), chooser.clone());
        let due = move |record: &crate::Record<'_>| {
            (chooser.choice(record) == Choice::Chosen).then(|| (record.offset, expectation.due(record)))
        };
        fill(&verifier.source, key.0, range, due, key, slots, |slot, fingerprint| {
            *slot = Slot { fingerprint, is_due: true, ..*slot }
        })
        .await?;
    }
    Ok(())
}

async fn fill_from_destination(
    verifier: &Verifier,
    scanner: &Scanner,
    key: BucketKey,
    partition: i32,
    span: Range<i64>,
    slots: &Slots,
) -> Result<()> {
    let expectation: Arc<Expectation> = verifier.expectation.clone();
    let arrived = move |record: &crate::Record<'_>| match expectation.provenance.claim(record) {
        Claim::Replayed(origin)
            if (origin.partition, origin.offset / BUCKET_OFFSETS) == key && !expectation.passes_over(origin) =>
        {
            Some((origin.offset, Expectation::arrived(record, origin)))
        }
        _ => None,
    };
    let count = |slot: &mut Slot, fingerprint| {
        slot.copies = slot.copies.saturating_add(1);
        slot.is_altered |= slot.fingerprint != fingerprint;
    };
    fill(scanner, partition, span, arrived, key, slots, count).await
}

/// Reads `offsets`, and has `enter` put the fingerprint of each record that `pick` names into that source offset's slot.
async fn fill(
    scanner: &Scanner,
    partition: i32,
    offsets: Range<i64>,
    pick: impl Fn(&crate::Record<'_>) -> Option<(i64, u128)> + Send + Sync + 'static,
    key: BucketKey,
    slots: &Slots,
    enter: impl Fn(&mut Slot, u64),
) -> Result<()> {
    let mut scan = scanner.scan(partition, offsets, move |chunk, codecs| {
        let mut picked = Vec::new();
        chunk.scan(codecs, |record| {
            picked.extend(pick(record).map(|(offset, fingerprint)| (offset, fingerprint as u64)))
        })?;
        let bytes = size_of_val(&picked[..]);
        Ok((picked, bytes))
    });
    while let Some(scanned) = scan.next().await? {
        let mut slots = slots.locked();
        let slots = slots.entry(key).or_default();
        scanned
            .output
            .into_iter()
            .for_each(|(offset, fingerprint)| enter(&mut slots[(offset % BUCKET_OFFSETS) as usize], fingerprint));
    }
    Ok(())
}
