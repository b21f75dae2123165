//! Times, global flags and secrets, as people type them. Unit tests hold the many spellings.

use chrono::DateTime;
use harness::unique;

use super::{HOUR, T0, TOPIC, commits, group_at, kreplay_group};

#[test]
fn a_time_is_read_as_it_was_meant() {
    let time = DateTime::from_timestamp_millis(*T0 + 2 * HOUR + HOUR / 2).unwrap();
    let forms = ["%s", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y-%m-%d %H:%M:%S,%3f"];
    let typed = forms.map(|form| time.format(form).to_string());
    for text in typed.iter().map(String::as_str).chain(["now-7h45m"]) {
        let group = group_at(&[(0, 7)]);
        kreplay_group(format!("reset {group} --all-topics --execute --to-datetime")).args([text]).run().exits(0);
        assert_eq!(commits(&group)[0], 3, "{text}");
    }
}

#[test]
fn a_number_with_two_readings_moves_nothing() {
    let group = group_at(&[(0, 7)]);
    for (time, text) in [("2026021709", "2026-02-17T09:00"), ("90", "1970"), ("17022026", "no date")] {
        kreplay_group(format!("reset {group} --to-datetime {time} --execute")).run().exits(2).says(text);
    }
    assert_eq!(commits(&group)[0], 7);
}

#[test]
fn global_flags_count_on_every_side_of_the_command() {
    let (kafka, group) = (harness::shared(), unique("new"));
    let reset = format!("reset {group} --topic {}:0 --to-offset 4 --execute", *TOPIC);
    let brokers = kafka.bootstrap();

    kafka.kreplay(format!("-b {brokers} group {reset} -b {brokers},{brokers}")).run().exits(2).says("different values");
    kafka
        .kreplay(format!("-X security.protocol=NONSENSE group {reset} -X client.id=a"))
        .run()
        .exits(2)
        .says("security.protocol");
    kafka.kreplay(format!("--allow new-group -b {brokers} group {reset} --allow skip -b {brokers}")).run().exits(0);

    assert_eq!(commits(&group), [4, -1, -1]);
}

#[test]
fn a_usage_error_shows_no_secret() {
    for line in [
        "describe -X sasl.username=a sasl.password=HUSH",
        "list --sasl.password=HUSH",
        "describe g -X sasl.password=two HUSH",
    ] {
        let run = kreplay_group(format!("{line} --json")).run().exits(2);
        assert_eq!(run.events_of("error")[0]["code"], "usage");
        assert!(!run.stdout.contains("HUSH") && !run.stderr.contains("HUSH"), "{run}");
    }
}
