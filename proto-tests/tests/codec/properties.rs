//! Seeded properties of reading, splicing and splitting batches.

use fastrand::Rng;
use kreplay::unstable::{BatchBuilder, BufferPool, Chunk, Codecs, ExtraHeaders, Producer, SealedBatch};
use proto_tests::batch::{Batch, Codec, Record, reseal};
use proto_tests::random::{self, for_seeds, magnitude};

use crate::{Seen, WRITTEN, chunk, contents, seen};

const REPLACED: &[u8] = b"x-original-offset";

/// Batches as a log holds them: in any codec, with gaps, some stamped by the broker and some cleaned.
fn log(rng: &mut Rng) -> Vec<Batch> {
    let mut base_offset = rng.choice([0, 1 << 31, 1 << 53]).unwrap();
    let mut batches = Vec::new();
    for _ in 0..rng.usize(1..5) {
        let record = |rng: &mut Rng| {
            let timestamp = if rng.u8(0..10) == 0 { -1 } else { magnitude(rng, 63) as i64 };
            random::record(rng, timestamp, 11)
        };
        let records = (0..=magnitude(rng, 7)).map(|_| record(rng)).collect();
        let mut batch = Batch::of(rng.choice(Codec::ALL).unwrap(), records);
        batch.base_offset = base_offset + magnitude(rng, 4) as i64;
        batch.log_append_time = rng.u8(0..4) == 0;
        if rng.u8(0..3) == 0 {
            batch.records.retain(|_| rng.bool());
            batch.delete_horizon = rng.bool().then(|| rng.i64(0..));
        }
        base_offset = batch.end_offset();
        batches.push(batch);
    }
    batches
}

fn encoded(batches: &[Batch]) -> Vec<u8> {
    batches.iter().flat_map(Batch::encode).collect()
}

/// The batch as a broker would receive it, checked as a broker would check it.
fn received(sealed: &SealedBatch, producer: Producer) -> Batch {
    let bytes = [&sealed.header(producer)[..], &sealed.body].concat();
    assert_eq!(bytes.len(), sealed.size());
    let batch = Batch::decode(&bytes).unwrap();
    let Producer { id: producer_id, epoch: producer_epoch, sequence: base_sequence } = producer;
    assert!(
        batch == Batch { producer_id, producer_epoch, base_sequence, ..Batch::of(batch.codec, batch.records.clone()) }
    );
    batch
}

fn without_offsets(seen: Vec<Seen>) -> Vec<Record> {
    seen.into_iter().map(|(_, record)| record).collect()
}

#[test]
fn any_range_of_any_log_reads_as_it_was_written() {
    let mut codecs = Codecs::default();
    for_seeds(300, |rng| {
        let batches = log(rng);
        let end = batches.last().unwrap().end_offset();
        let start = rng.i64(batches[0].base_offset..end);
        let range = start..rng.i64(start..=end);
        let mut found = Vec::new();
        let mut chunk = Chunk::new("topic".into(), 0, range.clone(), encoded(&batches).into(), Vec::new());
        chunk.scan(&mut codecs, |record| found.push(seen(record))).unwrap();
        let expected = batches.iter().flat_map(contents).filter(|(offset, _)| range.contains(offset));
        assert!(expected.eq(found));
        assert!(chunk.unread().is_empty());
    });
}

#[test]
fn a_splice_changes_nothing_but_the_headers_that_it_is_told_to() {
    let (mut codecs, pool) = (Codecs::default(), BufferPool::default());
    // One builder for all, as in a run: sealing must leave nothing behind.
    let mut builder = BatchBuilder::default();
    for_seeds(300, |rng| {
        let batches = log(rng);
        // Enough of them, at times, for the header count to need a second byte.
        let added: Vec<_> = (0..rng.choice([1, 5, 62]).unwrap()).map(|length| random::bytes(rng, length)).collect();
        let mut extra = ExtraHeaders::default();
        added.iter().for_each(|value| extra.push(REPLACED, value));
        let splice = |record: &kreplay::Record<'_>| {
            let before = builder.size();
            let timestamp = record.timestamp().unwrap_or(-1);
            if record.headers().any(|(name, _)| name == REPLACED) {
                builder.rewrite(record, timestamp, record.headers().filter(|(name, _)| *name != REPLACED), &extra);
            } else {
                builder.splice(record, timestamp, &extra);
            }
            assert!(builder.size() - before <= BatchBuilder::spliced_size(record, &extra));
        };
        chunk(&encoded(&batches), &[]).scan(&mut codecs, splice).unwrap();

        let mut expected = without_offsets(batches.iter().flat_map(contents).collect());
        for record in &mut expected {
            record.headers.retain(|(name, _)| name != REPLACED);
            record.headers.extend(added.iter().map(|value| (REPLACED.to_vec(), Some(value.clone()))));
        }
        assert_eq!(builder.count(), expected.len());
        if !expected.is_empty() {
            let (compression, codec) = rng.choice(WRITTEN).unwrap();
            let producer = Producer { id: rng.i64(0..), epoch: rng.i16(0..), sequence: rng.i32(0..) };
            let batch = received(&builder.seal(compression, &mut codecs, &pool), producer);
            assert_eq!(batch.codec, codec);
            assert!(without_offsets(contents(&batch)) == expected);
        }
    });
}

#[test]
fn any_subset_of_a_sealed_batch_is_a_valid_batch_of_those_records() {
    let (mut codecs, pool) = (Codecs::default(), BufferPool::default());
    for_seeds(200, |rng| {
        let mut records = without_offsets(log(rng).iter().flat_map(contents).collect());
        records.push(Record::new(0, "at least", "one"));
        let mut builder = BatchBuilder::default();
        for record in &records {
            let headers: Vec<_> = record.headers.iter().map(|(name, value)| (&name[..], value.as_deref())).collect();
            builder.push(record.timestamp, record.key.as_deref(), record.value.as_deref(), &headers);
        }
        let whole = builder.seal(rng.choice(WRITTEN).unwrap().0, &mut codecs, &pool);
        let keeps: Vec<_> = records.iter().map(|_| rng.bool()).collect();
        let subset = whole.subset(|index| keeps[index], &mut codecs, &pool).unwrap();
        let found = subset.map_or(Vec::new(), |subset| without_offsets(contents(&received(&subset, Producer::NONE))));
        assert!(records.into_iter().zip(keeps).filter_map(|(record, kept)| kept.then_some(record)).eq(found));
    });
}

#[test]
fn damage_behind_a_right_checksum_is_refused_or_read_as_the_judge_reads_it() {
    let (mut codecs, mut refused, mut agreed) = (Codecs::default(), 0, 0);
    for_seeds(3000, |rng| {
        let records = (0..rng.i64(1..4)).map(|timestamp| random::record(rng, timestamp, 5)).collect();
        let mut bytes = Batch::of(Codec::None, records).encode();
        random::damage(rng, &mut bytes[21..]);
        reseal(&mut bytes);
        let mut found = Vec::new();
        match (chunk(&bytes, &[]).scan(&mut codecs, |record| found.push(seen(record))), Batch::decode(&bytes)) {
            (Err(_), _) => refused += 1,
            (Ok(()), Ok(batch)) if !found.is_empty() => {
                let mut expected = contents(&batch);
                expected.iter_mut().for_each(|(_, record)| record.timestamp = record.timestamp.max(-1));
                assert_eq!(found, expected);
                agreed += 1;
            }
            _ => {}
        }
    });
    assert!(refused > 500 && agreed > 500, "{refused} refused and {agreed} agreed");
}
