//! Resets by time and `--until-caught-up`, for groups that are behind or have no commit.

use harness::{Record, now_ms, unique};
use serde_json::json;

use super::consumer::Consumer;
use super::{HOUR, T0, TOPIC, column, commits, group_at, kreplay_group};

fn at_offset(offset: i64) -> i64 {
    *T0 + offset * HOUR
}

#[test]
fn a_reset_by_time_moves_no_stuck_partition_forward() {
    let group = group_at(&[(0, 2), (1, 10)]);
    let reset =
        |flags| kreplay_group(format!("reset {group} --to-timestamp {} --execute --json {flags}", at_offset(6))).run();

    reset("").refuses("skip").says("skips 4 unread").says("--rewind-only");
    assert_eq!(commits(&group), [2, 10, -1]);

    reset("--rewind-only").exits(0);
    assert_eq!(commits(&group), [2, 6, 0]);
    reset("--allow skip").exits(0);
    assert_eq!(commits(&group), [6, 6, 0]);
}

#[test]
fn a_rewind_leaves_no_commit_below_the_log_and_counts_what_a_first_commit_passes() {
    let group = group_at(&[(1, 1)]);

    let run =
        kreplay_group(format!("reset {group} --to-datetime {} --rewind-only --execute --json", at_offset(6))).run();

    assert_eq!(column(&run.exits(0).says("its first one passes over records"), "change", "skipped"), json!([6, 0, 0]));
    assert_eq!(commits(&group), [6, 4, 0]);
}

#[test]
fn a_partition_with_no_commit_has_not_caught_up() {
    let group = group_at(&[(0, 10)]);

    let run = kreplay_group(format!("describe {group} --until-caught-up --timeout 3s --json")).run().exits(1);

    let summary = run.says(&format!("{} partition 1", *TOPIC)).summary();
    assert_eq!([&summary["complete"], &summary["remaining"]], [&json!(false), &json!(6)]);
    harness::shared().commit(&group, &TOPIC, &[(1, 10)]);
    let run = kreplay_group(format!("describe {group} --until-caught-up --json")).run().exits(0);
    assert_eq!([&run.summary()["complete"], &run.summary()["remaining"]], [&json!(true), &json!(0)]);
}

#[test]
fn offset_expiry_is_for_a_group_that_has_read_nothing_recent() {
    let kafka = harness::shared();
    let (topic, group) = (kafka.topic(1), unique("group"));
    kafka.produce(&topic, &[72 * HOUR, 0].map(|ago| Record::new("k", "v").at(now_ms() - ago)));

    for warns in [true, false] {
        Consumer::subscribed(&group, &topic, &[]).read_and_commit(1);
        let run = kreplay_group(format!("reset {group} --to-current --wait 1m --execute")).run().exits(0);
        assert_eq!(run.stderr.contains("warning[offset-expiry]"), warns, "{run}");
    }
}
