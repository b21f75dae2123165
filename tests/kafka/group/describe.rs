//! `kreplay group describe`.

use harness::{Record, unique};
use serde_json::json;

use super::consumer::Consumer;
use super::{HOUR, T0, TOPIC, column, group_at, kreplay_group, row};

#[test]
fn a_valid_commit_has_its_lag_and_the_time_of_its_next_record() {
    let group = group_at(&[(0, 7), (1, 10)]);

    let run = kreplay_group(format!("describe {group} --json")).run().exits(0);

    let column = |field| column(&run, "commit", field);
    assert_eq!(column("offset"), json!([7, 10]));
    assert_eq!((column("low_watermark"), column("high_watermark")), (json!([0, 4]), json!([10, 10])));
    assert_eq!(column("lag"), json!([3, 0]));
    assert_eq!(column("next_timestamp"), json!([*T0 + 7 * HOUR, null]));
    assert_eq!(column("starts_at")[0], json!({ "earliest": 7, "latest": 7, "none": 7 }));
    for line in [format!("offsets {group} --json"), format!("list {group} --offsets --json")] {
        assert_eq!(kreplay_group(line).run().exits(0).stdout, run.stdout);
    }
}

#[test]
fn it_explains_when_auto_offset_reset_matters() {
    let (topic, group) = (&*TOPIC, group_at(&[(0, 7), (1, 1)]));

    let run = kreplay_group(format!("describe {group}")).run().exits(0);

    let below = format!("{topic} 1 below the log start 3 at 4, reads 6 at 10, skips 6 fails");
    assert_eq!(row(&run, &format!("{topic} 1 below")), below);
    run.says("resumes at 7").says("auto.offset.reset does nothing").says(&format!("no commit on {topic} partition 2"));
}

#[test]
fn a_consumer_starts_where_it_was_said_to() {
    for (commit, status, lost) in [((1, 1), "before-start", 3), ((1, 99), "past-end", 0), ((2, 0), "no-commit", 4)] {
        let group = group_at(&[(0, 10), commit]);

        let run = kreplay_group(format!("describe {group} --topic {} --json", *TOPIC)).run().exits(0);

        let row = &run.events_of("commit")[1];
        assert_eq!((&row["status"], &row["lost"]), (&json!(status), &json!(lost)));
        assert_eq!(row["starts_at"], json!({ "earliest": 4, "latest": 10, "none": null }));
        assert_eq!(Consumer::subscribed(&group, &TOPIC, &[]).read(1), [(1, 4)]);
    }
}

#[test]
fn a_mistyped_group_or_topic_gets_the_nearest_name() {
    let (topic, group) = (&*TOPIC, group_at(&[(0, 7)]));
    let (meant_group, meant_topic) = (format!("did you mean {group}?"), format!("did you mean {topic}?"));

    for (line, code, hint) in [
        (format!("describe {group}x"), "no-group", &meant_group),
        (format!("describe {group} --topic {topic}x"), "no-topic", &meant_topic),
        (format!("reset {group}x --topic {topic} --to-earliest --execute"), "new-group", &meant_group),
        (format!("reset {group} --topic {topic}x --to-earliest --execute"), "no-topic", &meant_topic),
        (format!("reset {group} --to-group {group}x --execute"), "no-group", &meant_group),
    ] {
        kreplay_group(format!("{line} --json")).run().refuses(code).says(hint);
    }
}

#[test]
fn until_caught_up_ends_at_the_last_record_that_was_there_at_the_start() {
    let kafka = harness::shared();
    let (topic, group) = (kafka.topic(1), unique("group"));
    let producer = kafka.transactional_producer(&[]);
    producer.begin();
    producer.send(&topic, &Record::series(0, 10));
    producer.commit();
    kafka.await_offsets(&topic, 11);
    kafka.commit(&group, &topic, &[(0, 2)]);

    let mut following = kreplay_group(format!("describe {group} --until-caught-up --json")).spawn();
    following.await_output("8 of 8 offsets to go");
    kafka.produce(&topic, &Record::series(0, 5));
    kafka.commit(&group, &topic, &[(0, 9)]);
    assert!(following.is_running());
    // Offset 10 is the transaction's marker, which many consumers never commit.
    kafka.commit(&group, &topic, &[(0, 10)]);

    let last = following.wait().exits(0).events_of("progress").pop().unwrap();
    assert_eq!(last, json!({ "type": "progress", "remaining": 0, "total": 8 }));
}

#[test]
fn until_caught_up_fails_when_the_group_stands_still() {
    let run = kreplay_group(format!("describe {} --until-caught-up --timeout 2s", group_at(&[(0, 7), (1, 10)]))).run();

    run.exits(1)
        .says("error[stalled]")
        .says(&format!("behind on {} partition 0\n", *TOPIC))
        .says("start its consumers");
}

#[test]
fn requests_go_to_each_broker_and_not_to_each_partition() {
    let kafka = harness::shared();
    let (topic, group) = (kafka.topic(60), unique("group"));
    kafka.produce(&topic, &(0..60).flat_map(|partition| Record::series(partition, 2)).collect::<Vec<_>>());
    kafka.commit(&group, &topic, &(0..60).map(|partition| (partition, 1)).collect::<Vec<_>>());

    for line in ["describe", "reset --to-datetime 2020-01-01", "reset --to-earliest --execute"] {
        let run = kreplay_group(format!("{line} {group} -vv")).run().exits(0);
        let requests = run.stderr.lines().filter(|line| line.contains("correlation_id")).count();
        assert!((5..40).contains(&requests), "{requests} requests\n{run}");
    }
}
