//! The flags that name partitions and offsets.

use std::sync::atomic::{AtomicBool, Ordering};

use harness::{Kreplay, Record};

use crate::topics::{ALL, Topics, assert_counts, counter};

#[test]
fn start_and_end_are_inclusive() {
    let topics = Topics::filled(2, 40);

    let run = topics.replay("--partition 1 --start 10 --end 25 --job-id incident-42");

    assert_eq!(run.summary()["job_id"], "incident-42");
    assert_counts(&run, &[("written", 16)]);
    topics.assert_copied(&run, &topics.originals()[50..=65]);
}

#[test]
fn the_word_replay_and_each_way_of_naming_the_brokers_work() {
    let topics = Topics::filled(1, 4);
    let Topics { kafka, source, destination } = &topics;
    let slice = |offset| format!("--source {source} --destination {destination} --range 0:{offset}-{offset}");

    kafka.kreplay(format!("replay {}", slice(0))).run().exits(0);
    for (offset, flag) in [(1, "--brokers"), (2, "--bootstrap-server"), (3, "-b")] {
        let command = Kreplay::new(format!("{flag} {} {}", kafka.bootstrap(), slice(offset)));
        command.env("KAFKA_BROKERS", "the flag wins").run().exits(0);
    }

    assert_eq!(topics.copies().iter().map(Record::origin).collect::<Vec<_>>(), [(0, 0), (0, 1), (0, 2), (0, 3)]);
}

#[test]
fn every_partition_is_taken_when_none_is_named_even_empty_or_trimmed_ones() {
    let topics = Topics::empty(40);
    topics.produce(&(0..40).flat_map(|p| Record::series(p, p as usize % 4 * 30)).collect::<Vec<_>>());
    topics.kafka.delete_records(&topics.source, 1, 17);
    topics.kafka.delete_records(&topics.source, 2, 60);

    let run = topics.replay(ALL);

    assert_counts(&run, &[("written", 1800 - 77)]);
    topics.assert_copied(&run, &topics.originals());
}

#[test]
fn partitions_may_be_a_list_with_spans() {
    let topics = Topics::filled(7, 5);

    let run = topics.replay(&format!("--partition 0,3-5 {ALL}"));

    topics.assert_copied(&run, &topics.originals_where(|record| matches!(record.partition, 0 | 3..=5)));
}

#[test]
fn ranges_may_be_listed_and_repeated() {
    let topics = Topics::filled(4, 20);

    let run = topics.replay("--range 0:3-5,2:19-19 --range 3:0-9");

    assert_counts(&run, &[("written", 14)]);
    let chosen = |record: &Record| matches!((record.partition, record.offset), (0, 3..=5) | (2, 19) | (3, 0..=9));
    topics.assert_copied(&run, &topics.originals_where(chosen));
}

#[test]
fn earliest_and_latest_combine_with_numbers() {
    for (flags, range) in [("--start earliest --end 7", 0..4), ("--start 7 --end latest", 3..6)] {
        let topics = Topics::filled(1, 10);
        topics.kafka.delete_records(&topics.source, 0, 4);

        topics.assert_copied(&topics.replay(&format!("--partition 0 {flags}")), &topics.originals()[range]);
    }
}

#[test]
fn latest_is_frozen_while_the_source_keeps_growing() {
    let topics = Topics::filled(1, 200);
    let ended = AtomicBool::new(false);

    let run = std::thread::scope(|scope| {
        scope.spawn(|| {
            let producer = topics.kafka.producer(&[]);
            let deadline = std::time::Instant::now() + harness::PATIENCE;
            while !ended.load(Ordering::Relaxed) && std::time::Instant::now() < deadline {
                producer.send(&topics.source, &Record::series(0, 10));
            }
        });
        topics.kafka.await_offsets(&topics.source, 210);
        let run = topics.command(&format!("{ALL} --messages-per-second 300")).run();
        ended.store(true, Ordering::Relaxed);
        run.exits(0)
    });

    let (written, originals) = (counter(&run, "written") as usize, topics.originals());
    assert!((210..originals.len()).contains(&written), "{run}");
    topics.assert_copied(&run, &originals[..written]);
}

#[test]
fn a_slice_needs_exactly_one_start_and_one_end() {
    let topics = Topics::filled(2, 10);
    for flags in [
        "",
        "--partition 0 --start 1",
        "--partition 0 --end 5",
        "--partition 0 --start 1 --start-timestamp -1h --end 5",
        "--partition 0 --start 1 --end 5 --end-timestamp now",
        "--partition 0 --start 6 --end 5",
        "--partition 0 --start -1 --end 5",
        "--partition 0,1 --start 1 --end 5",
        "--start 1 --end 5",
        "--range 0:1-5 --start 1",
        "--range 0:5-1",
        "--range 0:1-",
        "--start-timestamp now --end-timestamp -1h",
        "--start-timestamp yesterday --end latest",
        "--range 0:1-5 --messages-per-second 0",
        "--range 0:1-5 --bytes-per-second 1.5",
        "--range 0:1-5 --allow everything",
        "--range 0:1-5 --allow past-end",
    ] {
        let run = topics.for_humans(flags).run().exits(2);
        assert!(run.stdout.is_empty() && !run.stderr.is_empty(), "{run}");
    }
    assert_eq!(topics.kafka.offsets_written(&topics.destination), 0);
}
