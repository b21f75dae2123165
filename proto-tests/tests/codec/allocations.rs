//! The splice allocates for a batch, and never for a record.

use kreplay::unstable::{Codecs, splicer};
use proto_tests::batch::{Batch, Codec, Record};

use crate::chunk;

/// How often the real splicer allocates for one source batch of this many records.
fn allocations(records: usize, headers: &[(&str, &str)]) -> u64 {
    let headers = headers.iter().map(|(name, value)| (name.as_bytes().into(), Some(value.as_bytes().into())));
    let record = Record { headers: headers.collect(), ..Record::new(1_777_384_980_000, "key", "value") };
    let stored = Batch::of(Codec::Lz4, vec![record; records]).encode();
    let splice = splicer("incident-42", "orders");
    let mut codecs = Codecs::default();
    let mut run = || {
        let mut chunk = chunk(&stored, &[]);
        allocation_counter::measure(|| {
            let batches = splice(&mut chunk, &mut codecs).unwrap();
            assert_eq!(Vec::from_iter(batches.iter().map(|batch| batch.count)), [records]);
        })
    };
    // The first run sets up this thread's buffers.
    run();
    run().count_total
}

#[test]
fn the_splice_allocates_nothing_for_a_record() {
    let own = [("trace", "abc")];
    let of_a_dead_letter = [("x-original-topic", "payments"), ("x-original-offset", "7")];
    for headers in [&[][..], &own, &of_a_dead_letter] {
        let (few, many) = (allocations(10, headers), allocations(4000, headers));
        assert!(few > 0, "allocations are not being counted");
        assert!(many <= few + 2 && many < 20, "{few} allocations for 10 records, and {many} for 4,000");
    }
}
