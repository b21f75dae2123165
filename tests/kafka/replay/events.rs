//! What a run tells: dry runs, JSON events, progress and the frozen command.

use harness::Record;
use serde_json::json;

use crate::topics::{ALL, Topics, assert_counts, frozen, job_id};

#[test]
fn events_open_with_the_plan_and_end_with_the_summary() {
    let topics = Topics::filled(3, 10);

    let run = topics.replay(ALL);

    let (plans, summary) = (run.events_of("plan"), run.summary());
    assert_eq!(plans.len(), 1, "{run}");
    assert_eq!((&plans[0]["version"], &summary["version"], &summary["dry_run"]), (&json!(1), &json!(1), &json!(false)));
    assert_eq!(summary["partitions"].as_array().unwrap().len(), 3);
    assert_counts(&run, &[("written", 30)]);
    assert!(run.events_of("record").is_empty(), "{run}");
    assert!(run.events_of("warning").iter().all(|w| w["code"].is_string() && w["message"].is_string()), "{run}");
}

#[test]
fn the_plan_names_the_cluster() {
    let topics = Topics::filled(1, 1);
    let client: harness::rdkafka::producer::BaseProducer = topics.kafka.client_config().create().unwrap();
    let cluster_id = harness::rdkafka::producer::Producer::client(&client).fetch_cluster_id(harness::PATIENCE).unwrap();

    topics.for_humans(ALL).args(["--dry-run"]).run().exits(0).says(&cluster_id);
    assert!(topics.replay(ALL).events_of("plan")[0].to_string().contains(&cluster_id));
}

#[test]
fn a_job_id_is_made_up_for_each_run_that_has_none() {
    let topics = Topics::filled(1, 1);

    let ids = [(); 2].map(|()| job_id(&topics.replay(&format!("{ALL} --allow duplicates"))));

    let shape = regex::Regex::new("^replay-[0-9]{13}-[0-9a-f]{8}$").unwrap();
    assert!(ids.iter().all(|id| shape.is_match(id)) && ids[0] != ids[1], "{ids:?}");
    assert_eq!(topics.copies().len(), 2);
}

#[test]
fn a_dry_run_prints_each_record_as_it_would_be_written_and_writes_nothing() {
    let topics = Topics::empty(1);
    let mut odd = Record { key: None, ..Record::new("", [0xff, 0x00]) }.with_header("h", "").at(1_700_000_000_000);
    odd.headers.push(("h".into(), None));
    topics.produce(&[Record::new("skipped", ""), Record::new("k", "v"), odd]);

    let run = topics.replay("--range 0:1-2 --dry-run --job-id dry --messages-per-second 1");

    let records = run.events_of("record");
    assert_eq!(records.len(), 2, "{run}");
    assert_eq!((&records[0]["key"], &records[0]["value"]), (&json!({"text": "k"}), &json!({"text": "v"})));
    assert_eq!((&records[1]["key"], &records[1]["value"]), (&json!(null), &json!({"base64": "/wA="})));
    let values: Vec<_> = records[1]["headers"].as_array().unwrap().iter().map(|header| &header["value"]).collect();
    let text = |text: &str| json!({"text": text});
    let expected = [text(""), json!(null), text("true"), text("dry"), text(&topics.source), text("0"), text("2")];
    assert_eq!(values, expected.iter().collect::<Vec<_>>());
    assert_eq!(run.summary()["dry_run"], true);
    assert_counts(&run, &[("written", 2)]);
    assert_eq!(topics.kafka.offsets_written(&topics.destination), 0);
}

#[test]
fn a_dry_run_is_never_paced_and_preview_prints_only_the_first_records() {
    let topics = Topics::filled(1, 1000);

    // Paced, this would outlast the runner's patience.
    let run = topics.replay(&format!("{ALL} --dry-run --preview 3 --messages-per-second 1"));

    let keys: Vec<_> = run.events_of("record").iter().map(|record| record["key"]["text"].clone()).collect();
    assert_eq!(keys, ["key-0-0", "key-0-1", "key-0-2"]);
    assert_counts(&run, &[("written", 1000)]);
}

#[test]
fn bytes_from_a_topic_cannot_drive_the_terminal() {
    let topics = Topics::empty(1);
    topics.produce(&[Record::new("\x1b[2Jkey", "\x07\r\u{9b}value").with_header("\x1b]0;name", "\x1b[31m")]);

    let run = topics.for_humans(&format!("{ALL} --dry-run")).run().exits(0).says("value").says("x-original-offset");

    assert!(!(run.stdout.clone() + &run.stderr).contains(['\x1b', '\x07', '\r', '\u{9b}']), "{run}");
}

#[test]
fn progress_every_logs_a_line_for_each_so_many_records() {
    let topics = Topics::filled(1, 100);

    let run = topics.replay(&format!("{ALL} --progress-every 30"));
    assert_eq!(run.events_of("progress").len(), 3, "{run}");

    let lines = |flags| topics.afresh(1).for_humans(&format!("{ALL} {flags}")).run().exits(0).stderr.lines().count();
    assert_eq!(lines("--progress-every 10") - lines("--progress-every 1000"), 10);
}

#[test]
fn the_frozen_command_of_a_dry_run_replays_just_that_though_the_source_has_grown() {
    let topics = Topics::filled(2, 10);
    let planned = topics.originals();
    let dry = topics.replay(&format!("{ALL} --dry-run --compression gzip"));
    topics.produce(&Record::series(1, 5));

    let run = topics.kafka.kreplay("").args(frozen(&dry)).run().exits(0);

    assert_eq!(job_id(&run), job_id(&dry));
    topics.assert_copied(&run, &planned);
    assert!(topics.kafka.batches(&topics.destination, 1).iter().all(|batch| batch.codec == "gzip"));
}

#[test]
fn the_printed_frozen_command_can_be_pasted_into_a_shell() {
    let topics = Topics::filled(1, 10);
    let job = "it's $HOME; `id` \"42\"";

    let dry = topics.for_humans(&format!("{ALL} --dry-run --preview 1")).args(["--job-id", job]).run().exits(0);

    let printed = dry.stdout.clone() + &dry.stderr;
    let line = printed.lines().find(|line| line.contains("--range")).unwrap_or_else(|| panic!("{dry}"));
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", &line[line.find("kreplay ").unwrap()..]]);
    shell.env("PATH", std::path::Path::new(env!("CARGO_BIN_EXE_kreplay")).parent().unwrap());
    shell.env("KAFKA_BROKERS", topics.kafka.bootstrap());
    harness::Running::start(shell, b"").wait().exits(0);
    harness::assert_replayed(&topics.copies(), &topics.originals(), &topics.source, job);
}
