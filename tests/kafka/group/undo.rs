//! The undo file, and `kreplay group undo`.

use harness::{Record, unique};
use serde_json::{Value, json};

use super::consumer::Consumer;
use super::{TOPIC, column, commits, group_at, kreplay_group, latin_1, paste, printed};

/// Rewinds all of `group`'s topics, and returns the undo file.
fn rewind(group: &str) -> Value {
    let run = kreplay_group(format!("reset {group} --to-earliest --execute --undo-file -")).run().exits(0);
    serde_json::from_str(&run.stdout).expect("stdout holds the file and nothing else")
}

fn undo(file: &Value, flags: &str) -> harness::Outcome {
    kreplay_group(format!("undo - --json {flags}")).stdin(file.to_string()).run()
}

#[test]
fn the_printed_command_restores_offsets_and_metadata_and_removes_new_commits() {
    let (group, folder) = (group_at(&[(1, 1)]), tempfile::Builder::new().prefix("it's $here ").tempdir().unwrap());
    let consumer = Consumer::outside(&group, &[]);
    consumer.commit(&TOPIC, 0, 7, "checkpoint \"é\"");

    let reset = kreplay_group(format!("reset {group} --to-earliest --execute")).dir(&folder).run().exits(0);
    assert_eq!((commits(&group), consumer.metadata(&TOPIC, 0)), (vec![0, 4, 0], String::new()));
    paste(printed(&reset, "kreplay group undo")).exits(0).says("warning[outside-log]");

    assert_eq!((commits(&group), consumer.metadata(&TOPIC, 0)), (vec![7, 1, -1], "checkpoint \"é\"".into()));
    paste(printed(&reset, "kreplay group undo")).exits(0).says("already as saved");
}

#[test]
fn an_undo_shows_that_the_group_has_moved_and_can_itself_be_undone() {
    let group = group_at(&[(0, 7), (1, 5)]);
    let file = rewind(&group);
    harness::shared().commit(&group, &TOPIC, &[(0, 3)]);

    let preview = undo(&file, "").exits(0).says("warning[group-moved]");
    assert_eq!(column(&preview, "change", "note"), json!(["group-moved", null, null]));
    assert_eq!(commits(&group), [3, 4, 0]);

    let undone = undo(&file, "--execute --undo-file -").exits(0);
    assert_eq!(commits(&group), [7, 5, -1]);
    undo(&undone.events_of("undo")[0]["file"], "--execute").exits(0);
    assert_eq!(commits(&group), [3, 4, 0]);
}

#[test]
fn an_undo_says_when_the_group_is_gone() {
    let mut file = rewind(&group_at(&[(0, 7)]));
    file["offsets"][0]["group"] = unique("gone").into();

    undo(&file, "").exits(0).says("warning[new-group]");
}

#[test]
fn where_no_file_can_be_written_the_reset_prints_a_whole_undo() {
    let (group, brokers) = (group_at(&[(0, 7)]), harness::shared().bootstrap());

    // Unlike a read-only folder, one that is gone stops root too.
    let reset =
        paste(&format!("rmdir \"$PWD\" && kreplay group reset {group} --to-earliest --execute -q -b {brokers}"));

    let reset = reset.exits(0).says("warning[undo-file]");
    assert_eq!(commits(&group), [0, 4, 0]);
    paste(printed(&reset, "printf")).exits(0);
    assert_eq!(commits(&group), [7, -1, -1]);
}

#[test]
fn an_undo_file_is_never_overwritten() {
    let (group, file) = (group_at(&[(0, 7)]), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, "earlier").unwrap();

    let reset = kreplay_group(format!("reset {group} --to-earliest --execute --undo-file")).args([file.path()]);

    reset.run().exits(2).says("never overwritten");
    assert_eq!((std::fs::read_to_string(&file).unwrap(), commits(&group)[0]), ("earlier".into(), 7));
}

/// After such a commit, Kafka 2.8 no longer tells librdkafka the group's offsets.
#[test]
fn a_commit_that_the_broker_takes_in_part_names_the_rest_since_kafka_3() {
    let (topic, group) = (&*TOPIC, group_at(&[(0, 7), (1, 5)]));
    let mut file = rewind(&group);
    // Past offset.metadata.max.bytes.
    file["offsets"][1]["old_metadata"] = json!("x".repeat(5000));

    let run = undo(&file, "--execute").exits(4).says("OFFSET_METADATA_TOO_LARGE");

    let run = run.says(&format!("not committed for group {group} on {topic} partition 1"));
    assert_eq!(run.summary()["partitions"][1]["outcome"], "rejected");
    assert_eq!(commits(&group), [7, 4, -1]);
    undo(&file, "--execute").exits(1).says("nothing was committed");
}

#[test]
fn a_file_that_does_not_fit_is_turned_away() {
    let group = group_at(&[(0, 7)]);
    let file = rewind(&group);
    for (pointer, value, code, text) in [
        ("/cluster_id", json!("elsewhere"), 3, "refused[other-cluster]"),
        ("/version", json!(2), 2, "use the release that wrote it"),
        ("/format", json!("other"), 2, "not an undo file"),
        ("/offsets/0/old_offset", json!(-5), 2, "negative offset"),
        ("/offsets/0", json!({ "group": group, "topic": *TOPIC, "partition": 0 }), 2, "missing field `old_offset`"),
        ("/offsets/0/partition", json!(1), 2, "is there twice"),
    ] {
        let mut changed = file.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        undo(&changed, "--execute").exits(code).says(text);
    }
    let _member = Consumer::member(&group, &TOPIC, &[]);
    undo(&file, "--execute").refuses("live-group");
    assert_eq!(commits(&group), [0, 4, 0]);
}

#[test]
fn a_topic_that_was_created_again_is_refused() {
    let kafka = harness::shared();
    let (topic, group) = (kafka.topic(1), unique("group"));
    kafka.commit(&group, &topic, &[(0, 0)]);
    let mut file = rewind(&group);
    assert!(file["topic_ids"][&topic].is_string(), "{file}");

    file["topic_ids"][&topic] = json!("00000000-0000-0000-0000-00000000002a");

    undo(&file, "--execute").refuses("topic-recreated");
}

/// The fixture was written by the first release, and must never be changed.
#[test]
fn a_file_of_version_1_opens_and_is_restored() {
    let kafka = harness::shared();
    let mut file: Value = serde_json::from_str(include_str!("undo-v1.json")).unwrap();
    let (topic, group) = ("undo-v1-orders", "undo-v1-billing");
    kafka.create_topic(topic, 2, &[]);
    kafka.produce(topic, &Record::series(0, 10));
    kafka.commit(group, topic, &[(0, 5), (1, 0)]);
    undo(&file, "--execute").refuses("other-cluster");

    let of_this_cluster = rewind(group);
    for field in ["cluster_id", "topic_ids"] {
        file[field] = of_this_cluster[field].clone();
    }
    undo(&file, "--execute").exits(0);

    assert_eq!(kafka.committed(group, topic), [Some(7), None]);
    assert_eq!(Consumer::outside(group, &[]).metadata(topic, 0), "checkpoint-7");
}

#[test]
fn a_file_saved_in_another_encoding_is_refused_only_where_a_name_is_garbled() {
    let (group, folder) = (unique("café \u{fffd}"), tempfile::tempdir().unwrap());
    harness::shared().commit(&group, &TOPIC, &[(0, 7)]);
    kreplay_group("reset --to-earliest --execute --undo-file u.json").args([&group]).dir(&folder).run().exits(0);
    let saved = std::fs::read_to_string(folder.path().join("u.json")).unwrap();
    let undo = |text: String| kreplay_group("undo - --execute").stdin(latin_1(&text)).run();

    undo(saved.replace("\\u00e9", "é")).exits(2).says("line 11: the name of a group").says("iconv");
    assert_eq!(commits(&group), [0, 4, 0]);

    undo(saved.replacen('{', r#"{"note": "café","#, 1)).exits(0);
    assert_eq!(commits(&group), [7, -1, -1]);
}
