//! `kreplay verify`. Here librdkafka writes the destination, as a faulty replay without idempotence would have.

use harness::{CODECS, Outcome, Record};
use serde_json::Value;

use crate::topics::Topics;

const JOB: &str = "--start earliest --end latest --job-id job";
const KINDS: [&str; 5] = ["missing", "doubled", "altered", "reordered", "unexpected"];

/// A kind, a source partition, and the first and last source offset.
type Row<'a> = (&'a str, i64, i64, i64);

/// What a faultless replay would write.
fn faultless(topics: &Topics) -> Vec<Record> {
    topics.originals().iter().map(|record| record.replayed(&topics.source, "job")).collect()
}

#[track_caller]
fn assert_verdict(topics: &Topics, flags: &str, expected: &[Row]) -> Outcome {
    let run = topics.verify(flags).args(["--json"]).run().exits(if expected.is_empty() { 0 } else { 5 });
    let (rows, summary) = (run.events_of("difference"), run.summary());
    let number = |value: &Value| value.as_i64().unwrap();
    let found = rows.iter().map(|row| {
        (
            row["kind"].as_str().unwrap(),
            number(&row["partition"]),
            number(&row["first_offset"]),
            number(&row["last_offset"]),
        )
    });
    assert_eq!(found.collect::<Vec<_>>(), expected, "{run}");
    assert_eq!(summary["exact"], expected.is_empty());
    if expected.iter().any(|row| matches!(row.0, "missing" | "doubled" | "altered" | "unexpected")) {
        assert_ne!(summary["source_digest"], summary["destination_digest"]);
    }
    for kind in KINDS {
        let count: i64 = expected.iter().filter(|row| row.0 == kind).map(|row| row.3 - row.2 + 1).sum();
        assert_eq!(summary[kind], count, "{kind}\n{run}");
    }
    run
}

/// Has two partitions of 50 records copied with `damage` done to the list of copies.
#[track_caller]
fn assert_found(damage: impl FnOnce(&mut Vec<Record>), expected: &[Row]) -> Topics<'static> {
    let topics = Topics::filled(2, 50);
    let mut copies = faultless(&topics);
    damage(&mut copies);
    topics.kafka.produce(&topics.destination, &copies);
    assert_eq!(assert_verdict(&topics, JOB, expected).summary()["expected"], 100);
    topics
}

fn set_header(record: &mut Record, name: &str, value: &str) {
    record.headers.iter_mut().find(|(candidate, _)| candidate == name).unwrap().1 = Some(value.into());
}

#[test]
fn a_faultless_copy_in_any_codec_is_exact_and_has_one_digest() {
    let filled = Topics::filled(2, 50);
    let copies = faultless(&filled);

    let digests = CODECS.map(|codec| {
        let topics = filled.afresh(2);
        topics.kafka.producer(&[("compression.type", codec)]).send(&topics.destination, &copies);
        let summary = assert_verdict(&topics, JOB, &[]).summary();
        assert_eq!(summary["source_digest"], summary["destination_digest"]);
        summary["destination_digest"].as_str().expect("a digest").to_owned()
    });

    assert!(digests.iter().all(|digest| *digest == digests[0]), "{digests:?}");
}

#[test]
fn missing_records_at_the_start_in_the_middle_and_at_the_end() {
    assert_found(
        |copies| copies.retain(|copy| !matches!(copy.origin(), (0, 0 | 20..=24) | (1, 49))),
        &[("missing", 0, 0, 0), ("missing", 0, 20, 24), ("missing", 1, 49, 49)],
    );
    assert_found(Vec::clear, &[("missing", 0, 0, 49), ("missing", 1, 0, 49)]);
}

#[test]
fn doubled_records_side_by_side_or_far_apart() {
    let double = |copies: &mut Vec<Record>| {
        copies.extend_from_within(60..63);
        copies.insert(7, copies[7].clone());
    };
    assert_found(double, &[("doubled", 0, 7, 7), ("doubled", 1, 10, 12)]);
}

#[test]
fn a_missing_record_is_not_hidden_by_a_doubled_one() {
    assert_found(|copies| copies[8] = copies[7].clone(), &[("missing", 0, 8, 8), ("doubled", 0, 7, 7)]);
}

#[test]
fn any_change_to_key_value_headers_timestamp_or_partition_is_an_alteration() {
    let changes: [fn(&mut Record); 10] = [
        |copy| copy.key = Some(b"other".into()),
        |copy| copy.value.as_mut().unwrap()[0] ^= 1,
        |copy| copy.value = None,
        |copy| copy.key = None,
        |copy| std::mem::swap(&mut copy.key, &mut copy.value),
        |copy| drop(copy.headers.remove(0)),
        |copy| copy.headers.swap(0, 1),
        |copy| set_header(copy, "x-replayed", "false"),
        |copy| copy.timestamp += 1,
        |copy| copy.partition = 1,
    ];
    let topics = Topics::empty(2);
    topics.produce(&vec![Record::new("", "v").with_header("h", "1").with_header("h", "2"); 2 * changes.len()]);
    let mut copies = faultless(&topics);
    copies.iter_mut().step_by(2).zip(changes).for_each(|(copy, change)| change(copy));
    topics.kafka.produce(&topics.destination, &copies);

    let expected: Vec<_> = (0..changes.len() as i64).map(|n| ("altered", 0, 2 * n, 2 * n)).collect();
    assert_verdict(&topics, JOB, &expected);
}

#[test]
fn a_restamped_record_is_judged_by_its_original_timestamp() {
    let restamp = |copies: &mut Vec<Record>| {
        for (index, copy) in copies.iter_mut().enumerate() {
            let original = copy.timestamp + i64::from(index == 3);
            *copy = copy.clone().at(copy.timestamp + 5000).with_header("x-original-timestamp", original.to_string());
        }
    };
    assert_found(restamp, &[("altered", 0, 3, 3)]);
}

#[test]
fn reordered_records() {
    assert_found(|copies| copies.swap(60, 61), &[("reordered", 1, 10, 10)]);
    assert_found(|copies| copies[10..50].rotate_left(5), &[("reordered", 0, 10, 14)]);
}

#[test]
fn unexpected_records_outside_the_range_or_in_no_partition_of_the_source() {
    let invent = |copies: &mut Vec<Record>| {
        for (partition, offset) in [("0", "50"), ("9", "3")] {
            let mut stray = copies[0].clone();
            set_header(&mut stray, "x-original-partition", partition);
            set_header(&mut stray, "x-original-offset", offset);
            copies.push(stray);
        }
    };
    assert_found(invent, &[("unexpected", 0, 50, 50), ("unexpected", 9, 3, 3)]);
}

#[test]
fn a_record_of_the_job_that_names_no_offset_is_unexpected() {
    let topics = Topics::filled(1, 5);
    let mut copies = faultless(&topics);
    set_header(&mut copies[2], "x-original-offset", "two");
    topics.kafka.produce(&topics.destination, &copies);

    let summary = topics.verify(JOB).args(["--json"]).run().exits(5).summary();

    assert_eq!((&summary["missing"], &summary["unexpected"]), (&1.into(), &1.into()));
}

#[test]
fn copies_of_aborted_records_and_of_those_outside_the_window_are_unexpected() {
    let topics = Topics::empty(1);
    topics.produce(&[1000, 9000, 2000].map(|time| Record::new("k", "v").at(time)));
    let producer = topics.kafka.transactional_producer(&[]);
    producer.begin();
    producer.send(&topics.source, &[Record::new("k", "aborted").at(3000)]);
    producer.abort();
    topics.kafka.await_offsets(&topics.source, 5);
    topics.kafka.produce(&topics.destination, &faultless(&topics));

    let flags = "--range 0:0-4 --end-timestamp 1970-01-01T00:00:05Z --job-id job";
    assert_verdict(&topics, flags, &[("unexpected", 0, 1, 1), ("unexpected", 0, 3, 3)]);
}

#[test]
fn records_of_strangers_and_other_jobs_are_no_damage() {
    let topics = Topics::filled(1, 20);
    topics.replay("--range 0:0-9 --job-id job");
    let mut other_job = faultless(&topics).swap_remove(3);
    set_header(&mut other_job, "x-replay-job-id", "job-2");
    topics.kafka.produce(&topics.destination, &[other_job, Record::new("live", "traffic")]);
    topics.replay(JOB);

    assert_eq!(assert_verdict(&topics, JOB, &[]).summary()["forwarded"], 0);
}

#[test]
fn a_difference_shows_in_the_counts_and_comes_with_its_cause() {
    let topics = Topics::filled(1, 20);
    topics.replay(JOB);

    assert_verdict(&topics, "--range 0:0-14 --job-id job", &[("unexpected", 0, 15, 19)]).says("outside this slice");
    let fewer = format!("{JOB} --filter offset>0");
    assert_verdict(&topics, &fewer, &[("unexpected", 0, 0, 0)]).says("these rules leave out");

    topics.kafka.delete_records(&topics.source, 0, 5);
    let run = assert_verdict(&topics, JOB, &[("unexpected", 0, 0, 4)]).says("no longer retains");
    assert_eq!([&run.summary()["expected"], &run.summary()["found"]], [15, 20]);
    assert_verdict(&topics, &format!("{JOB} --allow gaps"), &[]);
}

#[test]
fn damage_is_named_wherever_it_lies_in_a_long_range() {
    // Records are tallied 65,536 offsets at a time.
    let topics = Topics::empty(1);
    topics.produce(&vec![Record::new("k", "v"); 70_000]);
    topics.replay("--range 0:0-65533,0:65538-69999 --job-id job");

    assert_verdict(&topics, JOB, &[("missing", 0, 65_534, 65_537)]);
}

#[test]
fn the_report_for_humans_names_the_damage_and_nothing_is_written() {
    let topics = assert_found(|copies| drop(copies.remove(87)), &[("missing", 1, 37, 37)]);

    let run = topics.verify(JOB).run().exits(5);

    assert!(run.stdout.lines().any(|line| line.contains("missing") && line.contains("37")), "{run}");
    assert_eq!(topics.kafka.offsets_written(&topics.destination), 99);
}

#[test]
fn it_needs_a_job_id_and_a_source_that_still_holds_the_range() {
    let topics = Topics::filled(1, 10);
    topics.replay("--range 0:0-9 --job-id job");
    topics.verify("--range 0:0-9").run().exits(2).says("--job-id");

    topics.kafka.delete_records(&topics.source, 0, 3);

    topics.verify("--range 0:0-9 --job-id job --json").run().refuses("before-start");
}
