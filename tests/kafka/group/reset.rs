//! `kreplay group reset` on a stopped group. The differential test covers where each mode lands.

use harness::{Record, unique};
use serde_json::json;

use super::{HOUR, T0, TOPIC, column, commits, group_at, kreplay_group, row};

#[test]
fn a_preview_shows_both_offsets_and_writes_nothing() {
    let (topic, group) = (&*TOPIC, group_at(&[(0, 7), (1, 5)]));
    let folder = tempfile::tempdir().unwrap();

    let run = kreplay_group(format!("reset {group} --to-offset 6")).dir(&folder).run().exits(0);

    assert_eq!(row(&run, "GROUP"), "GROUP TOPIC PARTITION OLD-OFFSET NEW-OFFSET REPROCESS SKIP NOTE");
    for (partition, rest) in [(0, "7 6 1 0"), (1, "5 6 0 1"), (2, "- 0 - 0 6 is past the log end")] {
        let start = format!("{group} {topic} {partition}");
        assert_eq!(row(&run, &start), format!("{start} {rest}"));
    }
    run.says("add --execute");
    assert_eq!(commits(&group), [7, 5, -1]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn each_scope_moves_only_its_partitions() {
    let topic = &*TOPIC;
    for (scope, expected) in [
        (String::new(), [0, 4, 0]),
        ("--all-topics".into(), [0, 4, -1]),
        ("--partition 1".into(), [7, 4, -1]),
        (format!("--topic {topic} --partition 1-2"), [7, 4, 0]),
        (format!("--topic {topic}:0 --topic {topic}:2"), [0, 5, 0]),
    ] {
        let group = group_at(&[(0, 7), (1, 5)]);
        kreplay_group(format!("reset {group} {scope} --to-beginning --execute")).run().exits(0);
        assert_eq!(commits(&group), expected, "{scope}");
    }
}

#[test]
fn all_groups_leaves_out_those_that_do_not_read_the_topic() {
    let kafka = harness::shared();
    let (topic, readers, stranger) = (kafka.topic(1), [unique("a"), unique("b")], group_at(&[(0, 7)]));
    kafka.produce(&topic, &Record::series(0, 5));
    readers.iter().for_each(|group| kafka.commit(group, &topic, &[(0, 4)]));

    let run =
        kreplay_group(format!("reset --all-groups --topic {topic} --shift-by -3 --execute --json")).run().exits(0);

    assert_eq!(column(&run, "change", "group"), json!(readers));
    readers.iter().for_each(|group| assert_eq!(kafka.committed(group, &topic), [Some(1)]));
    assert_eq!((kafka.committed(&stranger, &topic), commits(&stranger)), (vec![None], vec![7, -1, -1]));
}

#[test]
fn a_shift_of_all_groups_asks_each_for_commits_only_on_its_own_topics() {
    let kafka = harness::shared();
    let readers = [(); 2].map(|()| (unique("group"), kafka.topic(1)));
    for (group, topic) in &readers {
        kafka.produce(topic, &Record::series(0, 5));
        kafka.commit(group, topic, &[(0, 4)]);
    }
    let topics = format!("--topic {} --topic {}", readers[0].1, readers[1].1);

    kreplay_group(format!("reset --all-groups {topics} --shift-by -3 --execute")).run().exits(0);

    readers.iter().for_each(|(group, topic)| assert_eq!(kafka.committed(group, topic), [Some(1)]));
}

#[test]
fn to_group_copies_the_commits_that_the_other_has() {
    let (group, model) = (group_at(&[(0, 7), (1, 9)]), group_at(&[(0, 2)]));

    kreplay_group(format!("reset {group} --to-group {model} --execute")).run().exits(0).says("warning[left-out]");

    assert_eq!((commits(&group), commits(&model)), (vec![2, 9, -1], vec![2, -1, -1]));
}

#[test]
fn a_time_says_where_it_found_no_record_and_where_retention_was_first() {
    let group = group_at(&[(0, 7), (1, 9)]);

    let run = kreplay_group(format!("reset {group} --to-datetime {} --execute --json", *T0 + HOUR)).run().exits(0);

    assert_eq!(column(&run, "change", "note"), json!([null, "retention", "no-record"]));
    assert_eq!(column(&run, "warning", "code"), json!(["no-record", "retention"]));
    assert_eq!(run.events_of("plan")[0]["timestamp"], *T0 + HOUR);
    let summary = run.summary();
    assert_eq!((&summary["complete"], &summary["reprocessed"]), (&json!(true), &json!(11)));
    assert_eq!(commits(&group), [1, 4, 0]);
}

#[test]
fn a_target_that_does_not_exist_may_not_skip_records() {
    for target in ["--to-offset 11", "--shift-by 4", "--to-datetime now"] {
        let group = group_at(&[(0, 7)]);
        let line = format!("reset {group} --partition 0 {target} --execute --json");

        let run = kreplay_group(&line).run().refuses("skip").says("skips 3 unread");
        assert_eq!(run.summary()["complete"], false);
        assert_eq!(commits(&group)[0], 7);

        kreplay_group(format!("{line} --allow skip")).run().exits(0);
        assert_eq!(commits(&group)[0], 10);
    }
}

#[test]
fn a_new_group_is_seeded_only_when_allowed() {
    let group = unique("new");
    let line = format!("reset {group} --topic {} --to-end --execute --json", *TOPIC);

    kreplay_group(&line).run().refuses("new-group").says("--allow new-group");
    assert_eq!(commits(&group), [-1, -1, -1]);

    kreplay_group(format!("{line} --allow new-group")).run().exits(0);
    assert_eq!(commits(&group), [10, 10, 0]);
}

#[test]
fn what_cannot_be_done_is_named_and_commits_nothing() {
    let (topic, group) = (&*TOPIC, group_at(&[(0, 7)]));
    for (flags, code, text) in [
        (format!("--topic {topic} --shift-by -1"), 3, "no commit to shift"),
        (format!("--topic {topic}:0,3 --to-earliest"), 3, "has no partition 3"),
        ("--partition 3 --to-earliest".into(), 3, "has no partition 3"),
        (format!("--topic {topic}:0 --partition 1 --to-earliest"), 2, "in one place"),
        (format!("--topic {topic},other --to-earliest"), 2, "once for each topic"),
        ("--partition 0-2000000000 --to-earliest".into(), 2, "over a million"),
        (String::new(), 2, "--to-earliest"),
        ("--to-earliest --to-latest".into(), 2, "cannot be used with"),
        ("--to-earliest --dry-run".into(), 2, "cannot be used with"),
        ("--to-earliest --all-groups".into(), 2, "cannot be used with"),
        ("--to-earliest --export --json".into(), 2, "both want stdout"),
        ("--to-earliest --export --undo-file -".into(), 2, "both want stdout"),
        ("--to-earliest --undo-file missing/undo.json".into(), 2, "folder does not exist"),
        ("--to-offset -1".into(), 2, "not an offset"),
        ("--by-duration 15".into(), 2, "PT15M"),
    ] {
        kreplay_group(format!("reset {group} {flags} --execute")).run().exits(code).says(text);
    }
    assert_eq!(commits(&group), [7, -1, -1]);
}
