//! Fetched bytes through the batch parser, the transaction filter and the splice.

#![no_main]

use std::cell::RefCell;

use kreplay::Record;
use kreplay::unstable::{BatchBuilder, Chunk, Codecs, ExtraHeaders, Framed, frame};

thread_local!(static CODECS: RefCell<Codecs> = RefCell::default());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut bytes = input.to_vec();
    // A fuzzer cannot guess a checksum, and would never get past it.
    let mut at = 0;
    while let Ok(Framed::Whole(batch)) = frame(&bytes[at..]) {
        let end = at + batch.size();
        let checksum = crc32c::crc32c(&bytes[at + 21..end]);
        bytes[at + 17..at + 21].copy_from_slice(&checksum.to_be_bytes());
        at = end;
    }

    let mut extra = ExtraHeaders::default();
    extra.push(b"a", b"replaced");
    let mut last_offset = 0;
    let mut chunk = Chunk::new("topic".into(), 0, 1..i64::MAX, bytes.into(), vec![(0, 2), (1, 0)]);
    let visit = |record: &Record<'_>| {
        assert!(record.offset() > last_offset, "offsets rise");
        last_offset = record.offset();
        splices_exactly(record, &extra);
    };
    let _ = CODECS.with_borrow_mut(|codecs| chunk.scan(codecs, visit));
});

fn splices_exactly(record: &Record<'_>, extra: &ExtraHeaders) {
    let mut builder = BatchBuilder::default();
    let empty = builder.size();
    let timestamp = record.timestamp().unwrap_or(-1);
    if record.headers().any(|(name, _)| name == b"a") {
        builder.rewrite(record, timestamp, record.headers().filter(|(name, _)| name != b"a"), extra);
    } else {
        builder.splice(record, timestamp, extra);
    }
    assert!(builder.size() - empty <= BatchBuilder::spliced_size(record, extra));

    let copy = builder.records().next_record().expect("the copy parses").expect("the copy is there");
    assert_eq!((copy.key(), copy.value(), copy.timestamp()), (record.key(), record.value(), record.timestamp()));
    let kept = record.headers().filter(|(name, _)| name != b"a");
    assert!(copy.headers().eq(kept.chain([(&b"a"[..], Some(&b"replaced"[..]))])));
}
