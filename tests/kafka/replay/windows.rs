//! Slices named by time.

use harness::{Record, now_ms};

use crate::topics::{Topics, assert_counts, frozen, warning_codes};

/// 2024-04-28T14:00:00Z
const T0: i64 = 1_714_312_800_000;
const MINUTE: i64 = 60_000;
const WINDOW: &str = "--start-timestamp 2024-04-28T14:03:00.000Z --end-timestamp 2024-04-28T14:08:00.000Z";

fn at_minutes(partition: i32, minutes: impl IntoIterator<Item = i64>) -> Vec<Record> {
    minutes.into_iter().map(|m| Record::new("k", format!("minute {m}")).on(partition).at(T0 + m * MINUTE)).collect()
}

fn in_window(record: &Record) -> bool {
    (T0 + 3 * MINUTE..T0 + 8 * MINUTE).contains(&record.timestamp)
}

#[test]
fn the_start_is_inclusive_and_the_end_exclusive_in_every_partition() {
    let topics = Topics::empty(4);
    // Partition 2 ends before the window, and partition 3 is empty.
    topics.produce(&[at_minutes(0, 0..20), at_minutes(1, 5..7), at_minutes(2, 0..3)].concat());

    let run = topics.replay(WINDOW);

    assert_eq!(run.summary()["written"], 7);
    topics.assert_copied(&run, &topics.originals_where(in_window));
}

#[test]
fn every_spelling_of_a_time_names_the_same_instant() {
    let topics = Topics::empty(1);
    topics.produce(&at_minutes(0, 0..10));
    let epoch = (T0 + 3 * MINUTE).to_string();

    for start in ["2024-04-28T14:03:00Z", "2024-04-28 14:03", "2024-04-28T16:03:00+02:00", &epoch] {
        let run = topics.command("--end latest --dry-run").args(["--start-timestamp", start]);
        assert_counts(&run.env("TZ", "Asia/Tokyo").run().exits(0), &[("written", 7)]);
    }
}

#[test]
fn a_time_combines_with_an_offset() {
    let (start, end) = (T0 + 3 * MINUTE, T0 + 8 * MINUTE);
    for (flags, range) in
        [(format!("--start-timestamp {start} --end 5"), 3..6), (format!("--start 1 --end-timestamp {end}"), 1..8)]
    {
        let topics = Topics::empty(1);
        topics.produce(&at_minutes(0, 0..10));

        topics.assert_copied(&topics.replay(&format!("--partition 0 {flags}")), &topics.originals()[range]);
    }
}

#[test]
fn beside_a_range_the_times_only_filter() {
    let topics = Topics::empty(1);
    topics.produce(&at_minutes(0, 0..20));

    let run = topics.replay(&format!("--range 0:5-14 {WINDOW}"));

    assert_counts(&run, &[("written", 3), ("outside_window", 7)]);
    topics.assert_copied(&run, &topics.originals()[5..8]);
}

#[test]
fn each_record_is_judged_by_its_own_timestamp() {
    let topics = Topics::empty(1);
    // Too old ones lie inside, a stray one from a later year does too, and late ones follow it.
    let mut records = at_minutes(0, [0, 4, 1, 5, 600_000, 6, 9, 7, 2, 10, 3, 30]);
    records.insert(3, Record::new("k", "no timestamp").at(-1));
    topics.produce(&records);

    let run = topics.replay(WINDOW);

    assert_eq!(run.summary()["written"], 5);
    topics.assert_copied(&run, &topics.originals_where(in_window));
}

#[test]
fn lateness_says_how_far_past_the_end_to_look() {
    // The straggler of minute 6 lies behind 1,500 records of minute 20.
    let minutes = [4, 5].into_iter().chain([20; 1500]).chain([6]).chain([60; 1500]).chain([7]);
    let filled = Topics::empty(1);
    filled.produce(&at_minutes(0, minutes));
    let in_window = filled.originals_where(in_window);

    for (flags, found) in [("", 4), ("--lateness 5m", 2), ("--lateness 15m", 3), ("--lateness all", 4)] {
        let topics = filled.afresh(1);
        topics.assert_copied(&topics.replay(&format!("{WINDOW} {flags}")), &in_window[..found]);
    }
}

#[test]
fn the_plan_says_how_much_is_searched_unless_the_broker_sets_the_times() {
    let by_producers = Topics::empty(1);
    by_producers.produce(&at_minutes(0, [4, 5].into_iter().chain([20; 1500])));
    by_producers.for_humans(WINDOW).run().exits(0).says("1,500 offsets past the window").says("--lateness");

    // Only records that the broker has stamped prove anything, and these end the search.
    by_producers.produce(&at_minutes(0, [6]));
    by_producers.kafka.alter_topic(&by_producers.source, &[("message.timestamp.type", "LogAppendTime")]);
    by_producers.produce(&at_minutes(0, [7; 3000]));
    let topics = by_producers.afresh(1);

    let run = topics.replay(WINDOW);

    topics.assert_copied(&run, &topics.originals_where(in_window));
    assert_eq!(run.events_of("plan")[0]["partitions"][0]["unread_behind"], 2000, "{run}");
}

#[test]
fn an_open_transaction_does_not_hide_records_of_the_window() {
    let topics = Topics::empty(1);
    topics.produce(&at_minutes(0, [4]));
    let open = topics.kafka.transactional_producer(&[]);
    open.begin();
    open.send(&topics.source, &at_minutes(0, [30]));
    assert_eq!(topics.replay(&format!("{WINDOW} --dry-run")).summary()["written"], 1);
    topics.produce(&at_minutes(0, [5]));

    topics.refused(&format!("{WINDOW} --timeout 2s"), "past-end").says("open transaction");

    let running = topics.command(WINDOW).spawn();
    open.commit();
    topics.assert_copied(&running.wait().exits(0), &topics.originals_where(in_window));
}

#[test]
fn relative_times_are_frozen_as_absolute_ones() {
    let topics = Topics::empty(1);
    topics.produce(&[180, 80, 40, 10].map(|ago| Record::new("k", "v").at(now_ms() - ago * MINUTE)));

    let dry = topics.replay("--start-timestamp -90m --end-timestamp -30m --dry-run");

    let words = frozen(&dry);
    assert!(!words.iter().any(|word| word.contains("-90m") || word.contains("-30m")), "{words:?}");
    let run = topics.kafka.kreplay("").args(words).run().exits(0);
    topics.assert_copied(&run, &topics.originals()[1..3]);
}

#[test]
fn a_window_that_retention_has_cut_is_refused_unless_gaps_are_allowed() {
    let topics = Topics::empty(1);
    topics.produce(&at_minutes(0, 0..10));
    topics.kafka.delete_records(&topics.source, 0, 5);

    topics.refused(WINDOW, "before-start");

    let run = topics.replay(&format!("{WINDOW} --allow gaps"));
    assert!(warning_codes(&run).contains(&"window-before-start".into()), "{run}");
    topics.assert_copied(&run, &topics.originals()[..3]);
}

#[test]
fn an_idle_partition_that_retention_has_emptied_refuses_only_a_window_that_retention_has_reached() {
    let topics = Topics::with(2, &[("retention.ms", "86400000")], &[]);
    topics.produce(&[Record::new("k", "idle since").on(0), Record::new("k", "recent").on(1)]);
    topics.kafka.delete_records(&topics.source, 0, 1);

    topics.refused("--start-timestamp -2d --end latest", "before-start");

    let run = topics.replay("--start-timestamp -10m --end latest");
    assert!(warning_codes(&run).contains(&"window-before-start".into()), "{run}");
    topics.assert_copied(&run, &topics.originals());
}

#[test]
fn an_empty_window_is_refused_unless_allowed() {
    let topics = Topics::empty(2);
    topics.produce(&[at_minutes(0, [0, 1, 9, 30]), at_minutes(1, [2])].concat());

    topics.refused(WINDOW, "empty");

    assert_eq!(topics.replay(&format!("{WINDOW} --allow empty")).summary()["written"], 0);
    assert_eq!(topics.copies(), []);
}
