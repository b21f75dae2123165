//! Seeded order events, as stored batches.

use std::fmt::Write;

use kreplay::Compression;
use kreplay::unstable::{Batch, BatchBuilder, BufferPool, Codecs, Framed, Producer, Record, SealedBatch, frame};

/// Sizes of a batch before compression: from a producer that does not linger, from one on defaults, and a full one.
pub const BATCH_SIZES: [(&str, usize); 3] = [("1kB", 1_200), ("16kB", 16_384), ("1MB", 1_000_000)];

const FIRST_TIMESTAMP: i64 = 1_777_384_980_000;

fn event(random: &mut fastrand::Rng, id: usize, bytes: usize) -> String {
    let status = ["CREATED", "PAID", "SHIPPED", "FAILED"][random.usize(..4)];
    let amount = random.u32(..100_000);
    let trace = random.u64(..);
    let mut event = format!(r#"{{"id":{id},"status":"{status}","amount":{amount},"trace":"{trace:016x}","items":["#);
    while event.len() < bytes - 25 {
        write!(event, r#"{{"sku":"SKU-{:05}","quantity":{}}},"#, random.u32(..50_000), random.u32(1..10)).unwrap();
    }
    event + "{}]}"
}

/// An uncompressed batch of about `batch_bytes`, with 15-byte keys and JSON values of about `value_bytes`.
pub fn sealed(batch_bytes: usize, value_bytes: usize) -> SealedBatch {
    let mut random = fastrand::Rng::with_seed(3);
    let mut builder = BatchBuilder::default();
    while builder.size() < batch_bytes {
        let id = builder.count();
        let key = format!("order-{id:09}");
        let value = event(&mut random, id, value_bytes);
        builder.push(FIRST_TIMESTAMP + id as i64, Some(key.as_bytes()), Some(value.as_bytes()), &[]);
    }
    builder.seal(Compression::None, &mut Codecs::default(), &BufferPool::default())
}

/// The batch as a broker stores it.
pub fn stored(batch: &SealedBatch) -> Vec<u8> {
    [&batch.header(Producer::NONE)[..], &batch.body].concat()
}

pub fn framed(stored: &[u8]) -> Batch<'_> {
    match frame(stored) {
        Ok(Framed::Whole(batch)) => batch,
        _ => panic!("not a whole batch"),
    }
}

#[inline]
pub fn for_each_record(batch: Batch<'_>, codecs: &mut Codecs, mut visit: impl FnMut(&Record<'_>)) {
    let mut records = batch.records(0, codecs).unwrap();
    while let Some(record) = records.next_record().unwrap() {
        visit(&record);
    }
}
