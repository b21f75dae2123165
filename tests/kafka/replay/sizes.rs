//! Records and batches at the limits of the destination.

use harness::{CODECS, Record};

use crate::topics::{ALL, Topics, assert_counts, noise};

#[test]
fn a_7_mb_record_is_copied_where_both_topics_allow_it() {
    let roomy = [("max.message.bytes", "8000000")];
    let topics = Topics::with(1, &roomy, &roomy);
    for codec in CODECS {
        let value = [noise(7, 100_000), vec![b'.'; 6_900_000]].concat();
        let records = [Record::new("before", codec), Record::new("large", value), Record::new("after", codec)];
        topics.kafka.producer(&[("compression.type", codec)]).send(&topics.source, &records);
    }

    topics.assert_copied(&topics.replay(ALL), &topics.originals());
}

#[test]
fn a_batch_that_the_headers_push_past_the_limit_is_split() {
    let tight = [("max.message.bytes", "20000")];
    for codec in CODECS {
        let topics = Topics::with(1, &tight, &tight);
        let records: Vec<_> = (0..1500).map(|seed| Record::new("k", noise(seed, 26))).collect();
        let producer = topics.kafka.producer(&[("compression.type", codec), ("batch.num.messages", "500")]);
        producer.send(&topics.source, &records);

        topics.assert_copied(&topics.replay(&format!("{ALL} --compression {codec}")), &topics.originals());
    }
}

#[test]
fn a_record_that_fits_only_when_compressed_is_copied() {
    let topics = Topics::with(1, &[], &[("max.message.bytes", "20000")]);
    let records = [Record::new("a", "1"), Record::new("b", vec![b'.'; 500_000]), Record::new("c", "3")];
    topics.kafka.producer(&[("compression.type", "lz4")]).send(&topics.source, &records);

    topics.assert_copied(&topics.replay(ALL), &topics.originals());
}

#[test]
fn a_record_that_cannot_fit_stops_the_run_there_and_is_named() {
    for codec in CODECS {
        let topics = Topics::with(1, &[], &[("max.message.bytes", "20000")]);
        let mut records = Record::series(0, 400);
        records[337].value = Some(noise(1, 30_000));
        topics.kafka.producer(&[("compression.type", codec)]).send(&topics.source, &records);

        let run = topics.command(ALL).run().exits(4);

        assert!(run.events_of("error")[0]["message"].as_str().unwrap().contains("337"), "{run}");
        assert_eq!(run.summary()["complete"], false);
        assert_counts(&run, &[("written", 337), ("remaining", 63)]);
        topics.assert_copied(&run, &topics.originals()[..337]);
    }
}

#[test]
fn a_destination_that_recompresses_and_so_grows_a_batch_gets_every_record() {
    let topics = Topics::with(1, &[], &[("max.message.bytes", "20000"), ("compression.type", "uncompressed")]);
    topics.kafka.producer(&[("compression.type", "zstd")]).send(&topics.source, &Record::series(0, 2000));

    topics.assert_copied(&topics.replay(ALL), &topics.originals());
}

#[test]
fn small_source_batches_merge() {
    let topics = Topics::empty(1);
    topics.kafka.producer(&[("batch.num.messages", "2")]).send(&topics.source, &Record::series(0, 400));

    topics.assert_copied(&topics.replay(ALL), &topics.originals());

    let stored = topics.kafka.batches(&topics.destination, 0);
    assert!(stored.len() < 10, "{stored:?}");
}
