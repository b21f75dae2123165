//! Batches that other clients wrote and Apache Kafka stored.

use kreplay::Compression;
use kreplay::unstable::{BatchBuilder, BufferPool, Codecs, Framed, Unreadable, frame};
use proto_tests::batch::{Batch, Codec, Header, Record};

use crate::{Seen, chunk, contents, golden_batches, read, seen};

const CODECS: [&str; 5] = ["none", "gzip", "snappy", "lz4", "zstd"];
const TIME: i64 = 1_700_000_000_000;

fn headers() -> Vec<Header> {
    let headers = [("a", Some("1")), ("empty", Some("")), ("a", Some("2")), ("null", None)];
    headers.map(|(name, value)| (name.into(), value.map(Into::into))).into()
}

fn digits(codec: &str) -> String {
    "0123456789".repeat(if codec == "none" { 20 } else { 7000 })
}

fn four_records(codec: &str) -> Vec<Seen> {
    vec![
        (0, Record { headers: headers(), ..Record::new(TIME, "k0", "first") }),
        (1, Record { key: None, ..Record::new(TIME - 5000, "", "") }),
        (2, Record { value: None, ..Record::new(TIME + 40 * 86_400_000, "", "") }),
        (3, Record::new(TIME + 1, [0, 255], digits(codec))),
    ]
}

#[test]
fn reads_java_and_franz_go_in_every_codec() {
    for client in ["java", "franz-go"] {
        for codec in CODECS {
            assert!(
                read(&golden_batches(&format!("{client}-{codec}"))).unwrap() == four_records(codec),
                "{client} {codec}"
            );
        }
    }
}

#[test]
fn reads_librdkafka_in_every_codec() {
    for codec in CODECS {
        let bytes = golden_batches(&format!("librdkafka-{codec}"));
        let records = read(&bytes).unwrap();
        let long = digits(codec);
        let lines =
            [(Some("k0"), Some("first")), (None, Some("no key")), (Some("k2"), None), (Some("k3"), Some(&*long))];
        let expected = lines.map(|(key, value)| (key.map(Vec::from), value.map(Vec::from), headers()));
        let found = records.iter().cloned().map(|(_, record)| (record.key, record.value, record.headers));
        assert!(found.eq(expected), "{codec}");
        // kcat cannot set timestamps, so the other reader vouches for them.
        assert!(records == contents(&Batch::decode(&bytes).unwrap()), "{codec}");
    }
}

#[test]
fn reads_snappy_in_its_three_forms() {
    let (java, raw) = (golden_batches("java-snappy"), golden_batches("franz-go-snappy"));
    let mut redpanda = java.clone();
    redpanda[69..77].copy_from_slice(&[1, 0, 0, 0, 1, 0, 0, 0]);
    proto_tests::batch::reseal(&mut redpanda);
    for (bytes, form) in
        [(raw, Codec::SnappyRaw), (java, Codec::SnappyXerial), (redpanda, Codec::SnappyXerialLittleEndian)]
    {
        assert_eq!(Batch::decode(&bytes).unwrap().codec, form);
        assert!(read(&bytes).unwrap() == four_records("snappy"), "{form:?}");
    }
}

#[test]
fn writes_the_very_bytes_that_java_writes() {
    let java = golden_batches("java-none");
    let Ok(Framed::Whole(stored)) = frame(&java) else { panic!("one whole batch") };
    let mut builder = BatchBuilder::default();
    for (_, record) in four_records("none") {
        let headers: Vec<_> = record.headers.iter().map(|(name, value)| (&name[..], value.as_deref())).collect();
        builder.push(record.timestamp, record.key.as_deref(), record.value.as_deref(), &headers);
    }
    let sealed = builder.seal(Compression::None, &mut Codecs::default(), &BufferPool::default());
    let mut ours = [&sealed.header(stored.producer())[..], &sealed.body].concat();
    // The broker fills in the leader epoch.
    ours[12..16].fill(0);
    assert_eq!(ours, java);
}

#[test]
fn the_brokers_time_stands_for_every_record_of_an_append_time_batch() {
    let stamped = |(offset, record)| (offset, Record { timestamp: 1_798_184_180_122, ..record });
    let expected: Vec<Seen> = four_records("none").into_iter().map(stamped).collect();
    assert_eq!(read(&golden_batches("java-append-time")).unwrap(), expected);
}

#[test]
fn a_cleaned_batch_keeps_its_offsets_and_times() {
    let bytes = golden_batches("java-compacted");
    assert!(Batch::decode_all(&bytes).unwrap()[0].delete_horizon.is_some());
    let expected = [
        (1, Record::new(TIME + 1, "b", "kept")),
        (2, Record { value: None, ..Record::new(TIME + 2, "c", "") }),
        (4, Record::new(TIME + 4, "a", "new")),
        (5, Record::new(1_798_184_180_162, "roll", "x")),
    ];
    assert_eq!(read(&bytes).unwrap(), expected);
}

#[test]
fn markers_are_never_records_and_an_abort_hides_only_its_own() {
    let bytes = golden_batches("java-transactions");
    let producer_id = Batch::decode_all(&bytes).unwrap()[0].producer_id;
    for (aborted, expected) in [(vec![], vec![0, 2, 4]), (vec![(producer_id, 2)], vec![0, 4])] {
        let mut offsets = Vec::new();
        chunk(&bytes, &aborted).scan(&mut Codecs::default(), |record| offsets.push(seen(record).0)).unwrap();
        assert_eq!(offsets, expected);
    }
}

#[test]
fn the_old_formats_are_refused_by_name() {
    for magic in [0, 1] {
        let bytes = golden_batches(&format!("java-magic-{magic}"));
        assert_eq!(frame(&bytes).err(), Some(Unreadable::OldFormat { magic }));
    }
}

#[test]
fn a_batch_cut_at_any_byte_is_neither_whole_nor_an_error() {
    let bytes = golden_batches("java-lz4");
    for cut in 0..bytes.len() {
        assert!(matches!(frame(&bytes[..cut]), Ok(Framed::Cut { bytes: needed }) if needed > cut), "cut at {cut}");
    }
}

#[test]
fn any_flipped_bit_under_the_checksum_is_an_error() {
    let bytes = golden_batches("java-none");
    // A flipped sign in the last offset delta is caught earlier, when the batch is framed.
    for bit in 17 * 8..bytes.len() * 8 {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(frame(&damaged).is_err() || read(&damaged).is_err(), "bit {bit}");
    }
}

#[test]
fn the_judge_itself_agrees_with_java() {
    for name in ["java-none", "java-append-time", "java-compacted", "java-transactions"] {
        let bytes = golden_batches(name);
        let again: Vec<u8> = Batch::decode_all(&bytes).unwrap().iter().flat_map(Batch::encode).collect();
        assert_eq!(again, bytes, "{name}");
    }
}
