//! Runs that are stopped halfway, by the operator or by retention.

use harness::{Outcome, Record};

use crate::topics::{ALL, COUNTERS, Topics, assert_counts, counter, frozen, noise};

#[test]
fn a_signal_settles_what_is_in_flight_and_reports_how_far_each_partition_got() {
    for (signal, exit_code) in [("INT", 130), ("TERM", 143)] {
        let topics = Topics::filled(3, 10_000);
        let mut running = topics.under_way(&format!("{ALL} --messages-per-second 500"));

        running.signal(signal);

        let run = running.wait().exits(exit_code);
        let stored = topics.kafka.watermarks(&topics.destination);
        let written = stored.iter().map(|(_, high)| *high as u64).sum();
        assert_eq!(run.summary()["complete"], false);
        assert_counts(&run, &[("written", written), ("remaining", 30_000 - written)]);
        for (partition, (_, high)) in stored.iter().enumerate() {
            assert_eq!(run.summary()["partitions"][partition]["written"], *high, "{run}");
        }
        topics.assert_copied(&run, &topics.originals_where(|r| r.offset < stored[r.partition as usize].1));
    }
}

#[test]
fn the_frozen_command_finishes_an_interrupted_run() {
    let topics = Topics::filled(2, 300);
    let mut running = topics.under_way(&format!("{ALL} --messages-per-second 200"));
    running.signal("INT");
    let first = running.wait().exits(130);

    let second = topics.kafka.kreplay("").args(frozen(&first)).run().exits(0);

    let before = counter(&first, "written");
    assert_counts(&second, &[("already_written", before), ("written", 600 - before)]);
    topics.assert_copied(&second, &topics.originals());
}

/// Deletes offsets 0 to 57 of 60 once the first is copied. They are far more than kreplay reads ahead.
fn overtaken_by_retention(flags: &str) -> (Topics<'static>, Vec<Record>, Outcome) {
    let topics = Topics::empty(1);
    let value = noise(1, 800_000);
    topics.produce(&(0..60).map(|n| Record::new(n.to_string(), &*value)).collect::<Vec<_>>());
    let originals = topics.originals();
    let mut running = topics.under_way(&format!("{ALL} --messages-per-second 10 {flags}"));
    running.signal("STOP");
    topics.kafka.delete_records(&topics.source, 0, 58);
    running.signal("CONT");
    (topics, originals, running.wait())
}

#[test]
fn retention_that_overtakes_the_run_stops_it() {
    let (topics, originals, run) = overtaken_by_retention("");

    let run = run.exits(4);
    assert_eq!(run.events_of("error")[0]["code"], "gaps", "{run}");
    assert_eq!(COUNTERS.iter().map(|name| counter(&run, name)).sum::<u64>(), 60, "{run}");
    topics.assert_copied(&run, &originals[..counter(&run, "written") as usize]);
}

#[test]
fn with_gaps_allowed_the_run_goes_on_and_counts_what_was_lost() {
    let (topics, originals, run) = overtaken_by_retention("--allow gaps");

    let run = run.exits(0);
    let lost = counter(&run, "lost");
    assert!(lost > 0, "{run}");
    assert_counts(&run, &[("written", 60 - lost), ("lost", lost)]);
    topics.assert_copied(&run, &[&originals[..58 - lost as usize], &originals[58..]].concat());
}

#[test]
fn nothing_is_written_if_the_plan_cannot_be_shown() {
    let topics = Topics::filled(1, 10);
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", r#""$0" "$@" > /dev/full"#, env!("CARGO_BIN_EXE_kreplay")]);
    let Topics { kafka, source, destination } = &topics;
    shell.args(format!("-b {} --source {source} --destination {destination} {ALL}", kafka.bootstrap()).split(' '));

    harness::Running::start(shell, b"").wait().exits(1).says("error[output]");

    assert_eq!(topics.copies(), []);
}
