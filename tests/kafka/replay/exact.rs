//! The copy is byte for byte, whatever the codec and however the source's batches lie.

use harness::{CODECS, Record, Running, assert_replayed, now_ms, wait_until};

use crate::topics::{ALL, Topics, assert_counts, job_id, noise, warning_codes};

/// Every combination of null, empty and binary in key, value and header value, with timestamps out of order.
fn awkward_records() -> Vec<Record> {
    let shapes = [None, Some(Vec::new()), Some(b"\x00\xff\x1b[2J".repeat(40))];
    let mut records = Vec::new();
    for key in &shapes {
        for value in &shapes {
            let mut headers: Vec<_> = shapes.iter().map(|shape| ("repeated".to_owned(), shape.clone())).collect();
            headers.insert(1, (String::new(), Some(b"no name".to_vec())));
            headers.push(("cl\u{e9}".into(), None));
            for headers in [Vec::new(), headers] {
                records.push(Record { key: key.clone(), value: value.clone(), headers, ..Record::default() });
            }
        }
    }
    // With the five that are added, the number of headers no longer fits one byte.
    records.push((0..62).fold(Record::new("many", "headers"), |record, n| record.with_header("n", n.to_string())));
    let times = [now_ms(), 1, now_ms() - 400 * 86_400_000, now_ms() + 60_000, 1_700_000_000_000];
    records.into_iter().zip(times.into_iter().cycle()).map(|(record, time)| record.at(time)).collect()
}

#[test]
fn nulls_empties_repeated_headers_and_disordered_times_survive_every_codec() {
    for codec in CODECS {
        let topics = Topics::empty(1);
        let records = awkward_records();
        topics.kafka.producer(&[("compression.type", codec)]).send(&topics.source, &records);

        let run = topics.replay(ALL);

        let written: Vec<_> = (0..).zip(records).map(|(offset, record)| Record { offset, ..record }).collect();
        topics.assert_copied(&run, &written);
    }
}

#[test]
fn a_range_may_start_and_end_inside_a_batch_of_any_codec() {
    for codec in CODECS {
        let topics = Topics::empty(1);
        // Each batch is several of lz4's and snappy's blocks long.
        let producer = topics.kafka.producer(&[("compression.type", codec), ("batch.num.messages", "2000")]);
        producer.send(&topics.source, &Record::series(0, 6000));

        let run = topics.replay("--partition 0 --start 1234 --end 4321");

        assert_counts(&run, &[("written", 3088)]);
        topics.assert_copied(&run, &topics.originals()[1234..=4321]);
        let stored = topics.kafka.batches(&topics.destination, 0);
        assert_eq!(stored.iter().max_by_key(|batch| batch.records).unwrap().codec, codec);
        assert!(stored.iter().all(|batch| batch.producer_id >= 0), "the producer is idempotent: {stored:?}");
    }
}

#[test]
fn the_java_client_writes_the_source_and_reads_the_copy_in_every_codec() {
    let topics = Topics::empty(1);
    let mut lines = String::new();
    for codec in CODECS {
        let text: String = (0..1000).map(|n| format!("{codec} {n:0100}\n")).collect();
        let mut producer = topics.kafka.tool_command("console-producer");
        producer.args(["--bootstrap-server", topics.kafka.bootstrap(), "--topic", &topics.source]);
        producer.args(["--compression-codec", codec]);
        Running::start(producer, text.as_bytes()).wait().exits(0);
        lines += &text;
    }

    let run = topics.replay(ALL);

    topics.assert_copied(&run, &topics.originals());
    let flags = format!("--topic {} --partition 0 --offset earliest --max-messages 5000", topics.destination);
    assert!(topics.kafka.tool("console-consumer", flags).exits(0).stdout == lines, "Java read other values");
}

#[test]
fn the_compression_flag_recodes_every_codec_into_every_other() {
    let mixed = Topics::empty(1);
    for codec in CODECS {
        mixed.kafka.producer(&[("compression.type", codec)]).send(&mixed.source, &Record::series(0, 200));
    }
    let originals = mixed.originals();

    for codec in CODECS {
        let topics = mixed.afresh(1);
        let run = topics.replay(&format!("{ALL} --compression {codec}"));

        topics.assert_copied(&run, &originals);
        let stored = topics.kafka.batches(&topics.destination, 0);
        assert!(stored.iter().all(|batch| batch.codec == codec), "{codec}: {stored:?}");
    }
}

#[test]
fn data_that_does_not_compress_survives_every_codec() {
    let plain = Topics::empty(1);
    plain.produce(&(0..4).map(|seed| Record::new("noise", noise(seed, 70_000))).collect::<Vec<_>>());
    let originals = plain.originals();

    for codec in CODECS {
        let topics = plain.afresh(1);
        topics.assert_copied(&topics.replay(&format!("{ALL} --compression {codec}")), &originals);
    }
}

#[test]
fn a_replay_of_a_replay_replaces_the_five_headers() {
    let first = Topics::empty(1);
    first.produce(&[Record::new("k", "v").with_header("x-original-offset", "from a backup").with_header("trace", "1")]);
    first.replay(ALL);
    let second = Topics { source: first.destination.clone(), destination: first.kafka.topic(1), ..first };

    second.replay(&format!("{ALL} --job-id second"));

    let expected = Record::default()
        .with_header("x-kept-original-offset", "from a backup")
        .with_header("trace", "1")
        .with_header("x-replayed", "true")
        .with_header("x-replay-job-id", "second")
        .with_header("x-original-topic", &*second.source)
        .with_header("x-original-partition", "0")
        .with_header("x-original-offset", "0");
    assert_eq!(second.copies()[0].headers, expected.headers);
}

#[test]
fn a_dead_letters_own_provenance_headers_are_kept_under_other_names() {
    let own = [
        ("original-topic", b"payments".to_vec()),
        ("original-partition", 3i32.to_be_bytes().into()),
        ("original-offset", 1042i64.to_be_bytes().into()),
        ("original-timestamp", 1_714_312_800_000i64.to_be_bytes().into()),
    ];
    let with_own = |record: Record, prefix| {
        own.iter().fold(record, |record, (name, value)| record.with_header(&format!("{prefix}{name}"), &**value))
    };
    // The second failed again after an earlier replay.
    let plain = Record::new("k", "v");
    let topics = Topics::empty(1);
    topics.produce(&[with_own(plain.clone(), "x-"), with_own(plain.replayed("orders", "earlier"), "x-")]);

    topics.replay(&format!("{ALL} --job-id job"));

    for (offset, copy) in (0..).zip(topics.copies()) {
        let kept = Record { offset, ..with_own(plain.clone(), "x-kept-") };
        assert_eq!(copy.headers, kept.replayed(&topics.source, "job").headers);
    }
    topics.verify(&format!("{ALL} --job-id job")).run().exits(0).says("Exact: 2 records");
}

#[test]
fn a_record_without_a_timestamp_stays_without() {
    let topics = Topics::empty(1);
    topics.produce(&[Record::new("a", "1"), Record::new("b", "2").at(-1), Record::new("c", "3")]);
    let originals = topics.originals();
    assert_eq!(originals[1].timestamp, -1);

    topics.assert_copied(&topics.replay(ALL), &originals);
}

#[test]
fn a_log_append_time_source_gives_the_time_that_the_broker_set() {
    for codec in CODECS {
        let topics = Topics::with(1, &[("message.timestamp.type", "LogAppendTime")], &[]);
        let records: Vec<_> = Record::series(0, 20).into_iter().map(|record| record.at(1000)).collect();
        topics.kafka.producer(&[("compression.type", codec)]).send(&topics.source, &records);
        let originals = topics.originals();
        assert!(originals[0].timestamp > 1000);

        topics.assert_copied(&topics.replay(ALL), &originals);
    }
}

#[test]
fn a_restamped_record_carries_its_original_timestamp() {
    for (timestamp_type, flags) in [("LogAppendTime", ""), ("CreateTime", "--timestamps now")] {
        let topics = Topics::with(1, &[], &[("message.timestamp.type", timestamp_type)]);
        topics.produce(&[Record::new("a", "1").at(5000), Record::new("b", "2").at(4000)]);
        let started = now_ms();

        let run = topics.replay(&format!("{ALL} {flags}"));

        let copies = topics.copies();
        assert_eq!(copies.len(), 2);
        for (copy, original) in copies.iter().zip(topics.originals()) {
            assert!((started..=now_ms()).contains(&copy.timestamp), "{copy:?}");
            let expected = original.replayed(&topics.source, &job_id(&run)).at(copy.timestamp);
            assert_eq!(*copy, expected.with_header("x-original-timestamp", original.timestamp.to_string()));
        }
        if flags.is_empty() {
            assert!(warning_codes(&run).contains(&"timestamps-overwritten".into()), "{run}");
        }
    }
}

#[test]
fn offsets_that_compaction_removed_are_counted_as_absent() {
    let compacted = [("cleanup.policy", "compact"), ("segment.ms", "1000"), ("min.cleanable.dirty.ratio", "0")];
    for codec in CODECS {
        let topics = Topics::with(1, &compacted, &[]);
        let producer = topics.kafka.producer(&[("compression.type", codec), ("batch.num.messages", "10")]);
        // Every third of the first 30 has a key of its own and stays; so does offset 99, which is a tombstone.
        let key = |n| if n < 30 && n % 3 == 1 { format!("once-{n}") } else { "often".into() };
        let time = now_ms() - 60_000;
        let mut records: Vec<_> = (0..100).map(|n| Record::new(key(n), "v".repeat(100)).at(time + n)).collect();
        records[99].value = None;
        producer.send(&topics.source, &records);
        // A later record closes the segment, and only then may the cleaner have it.
        producer.send(&topics.source, &[Record::new("last", "v")]);
        wait_until("the source is compacted", || topics.originals().len() == 12);
        let originals = topics.originals();

        // Both ends of this range are gone.
        let run = topics.replay("--range 0:2-80");
        assert_counts(&run, &[("written", 9), ("absent", 70)]);
        topics.assert_copied(&run, &originals[1..10]);

        assert_counts(&topics.replay("--range 0:40-60"), &[("absent", 21)]);

        let run = topics.replay(&format!("{ALL} --allow duplicates"));
        assert_counts(&run, &[("written", 12), ("absent", 89)]);
        assert_replayed(&topics.copies()[9..], &originals, &topics.source, &job_id(&run));
    }
}
