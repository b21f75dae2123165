//! `--save-plan` and `--plan`.

use harness::{Kreplay, Record};
use serde_json::{Value, json};

use super::{Incident, MISSED, PLAN, destination_of, error_of};
use crate::topics::{ALL, Topics, counter};

impl Incident {
    fn edit_plan(&self, edit: impl FnOnce(&mut Value)) {
        let mut plan = serde_json::from_str(&self.read(PLAN)).unwrap();
        edit(&mut plan);
        std::fs::write(self.path(PLAN), plan.to_string()).unwrap();
    }
}

#[test]
fn a_plan_stands_alone_after_the_list_is_gone_the_source_has_grown_and_mail_has_changed_it() {
    let incident = Incident::new();
    incident.save_plan().says("Saved the plan for 50 records");
    assert_eq!(incident.written(), 0);
    std::fs::remove_file(incident.path("processed.txt")).unwrap();
    incident.topics.iter().for_each(|topic| incident.kafka.produce(topic, &Record::series(0, 5)));
    std::fs::write(incident.path(PLAN), format!("\u{feff}{}\r\n", incident.read(PLAN).replace('\n', "\r\n"))).unwrap();

    assert_eq!(incident.with_plan("scan").run().exits(0).events_of("record").len() as u64, MISSED);
    incident.kill_midway(incident.with_plan("replay"));
    let elsewhere = incident.kafka.kreplay("--plan - --json").stdin(incident.read(PLAN)).run().exits(0);

    assert_eq!(counter(&elsewhere, "written") + counter(&elsewhere, "already_written"), MISSED);
    assert_eq!(incident.with_plan("verify").run().exits(0).summary()["expected"], MISSED);
    assert_eq!(counter(&incident.with_plan("replay").run().exits(0), "written"), 0);
    incident.assert_recovered();
    let replay_group = format!("{}-replay", incident.group);
    assert_eq!(incident.kafka.committed(&replay_group, &destination_of(&incident.topics[0])), [Some(0); 2]);
}

#[test]
fn a_plan_can_be_read_and_holds_no_secret_and_no_record() {
    let incident = Incident::new();
    let line =
        format!("{} --overtaken ignore --dry-run --save-plan {PLAN} -X ssl.key.password=hunter2", incident.job());

    incident.kreplay(line).run().exits(0);

    let text = incident.read(PLAN);
    for absent in ["hunter2", "key-0-1", "created", incident.kafka.bootstrap()] {
        assert!(!text.contains(absent), "{absent} is in {text}");
    }
    let plan: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(plan["chosen_by"]["rules"]["overtaken"], "ignore");
    assert_eq!(plan["chosen_by"]["left_out"], json!({ "skip_ids": 100 }));
    assert_eq!(plan["topics"][0]["partitions"][1]["offsets"], json!(["1,4,7,10,13,16,19,22", "25,28"]));
}

#[test]
fn a_damaged_plan_is_exit_2_before_any_broker_is_asked() {
    let incident = Incident::new();
    incident.save_plan();
    let sound = incident.read(PLAN);
    let cases = [
        (String::new(), "cut short"),
        (sound[..sound.len() / 2].into(), "cut short"),
        ("orders,0,17\n".into(), "not a sound plan"),
        ("{}".into(), "not a plan of kreplay"),
        ("[".repeat(100_000), "plan"),
        (sound.replace("\"version\": 1", "\"version\": 2"), "version 2"),
        (sound.replacen("25,28", "26,28", 1), "checksum"),
        (sound.replacen("25,28", "28,25", 1), "offsets cannot be read"),
        (sound.replacen("25,28", "25,28-9000000000000", 1), "limit"),
        (sound.replace("\"records\": 50", "\"records\": 49"), "counts 49"),
        (sound.replace("\"max_lag\"", "\"maxlag\""), "maxlag"),
        (sound.replace("\"max_lag\": null,", ""), "missing field `max_lag`"),
        (sound.replace("\"job_id\": \"job\"", "\"job_id\": \"\""), "job id"),
        (sound.replace("{topic}-replay", "{topic}-other"), "destination"),
    ];
    for (text, cause) in cases {
        for command in ["replay", "scan", "verify"] {
            let run = Kreplay::new(format!("{command} --plan - --json -b localhost:1")).stdin(&*text).run().exits(2);
            assert_eq!(error_of(&run)["code"], "plan-file", "{run}");
            assert!(error_of(&run)["message"].as_str().unwrap().contains(cause), "expected {cause:?}\n{run}");
        }
    }
}

#[test]
fn no_flag_that_would_change_the_job_stands_beside_a_plan() {
    let flags = ["--source a", "--destination a", "--job-id a", "--filter true", "--range 0:1-2", "--timestamps now"];
    for flag in flags {
        Kreplay::new(format!("--plan {PLAN} {flag}")).run().exits(2).says("cannot be used with");
    }
}

#[test]
fn a_plan_is_never_saved_over_another_plan_or_another_file() {
    let incident = Incident::new();
    incident.save_plan();
    let first = incident.read(PLAN);
    let list = incident.read("processed.txt");

    incident.save_plan();
    for file in [PLAN, "processed.txt"] {
        let other = format!("{} --filter partition==0 --save-plan {file}", incident.job());
        incident.kreplay(other).run().exits(2).says("never overwritten");
    }

    assert_eq!((incident.read(PLAN), incident.read("processed.txt")), (first, list));
    assert_eq!(incident.written(), 0);
}

#[test]
fn a_plan_is_refused_in_another_cluster() {
    let incident = Incident::new();
    incident.save_plan();
    incident.edit_plan(|plan| plan["destination_cluster_id"] = json!("another"));

    incident.with_plan("replay").run().refuses("other-cluster");
    incident.with_plan("verify").run().refuses("other-cluster");
}

#[test]
fn a_source_that_was_created_again_is_refused_with_or_without_topic_ids() {
    let incident = Incident::new();
    let orders = &incident.topics[0];
    incident.save_plan();
    incident.kafka.delete_topic(orders);
    incident.kafka.create_topic(orders, 2, &[]);
    incident.kafka.produce(orders, &[Record::series(0, 40), Record::series(1, 40)].concat());

    incident.with_plan("replay").run().refuses("other-source").says(orders);
    incident.edit_plan(|plan| plan["topics"][0]["source_topic_id"] = Value::Null);
    incident.with_plan("replay").run().refuses("other-source").says(orders);
    incident.with_plan("scan").run().refuses("other-source");
    assert_eq!(incident.written(), 0);
}

#[test]
fn a_destination_that_was_deleted_or_created_again_is_refused_since_kafka_3() {
    let incident = Incident::new();
    let destination = destination_of(&incident.topics[0]);
    incident.kafka.create_topic(&destination, 2, &[]);
    incident.save_plan();

    incident.kafka.delete_topic(&destination);
    incident.with_plan("replay").run().refuses("topic-recreated");
    incident.kafka.create_topic(&destination, 2, &[]);
    incident.with_plan("replay").run().refuses("topic-recreated");
}

#[test]
fn a_plan_is_refused_once_retention_has_taken_its_records_or_its_group_was_rewound() {
    let incident = Incident::new();
    let [orders, payments] = &incident.topics;
    incident.save_plan();

    incident.kafka.commit(&incident.group, payments, &[(2, 20)]);
    incident.with_plan("replay").run().refuses("unread");
    incident.kafka.commit(&incident.group, payments, &[(2, 30)]);

    // The plan has no need of offset 0.
    incident.kafka.delete_records(orders, 0, 1);
    incident.with_plan("replay --dry-run").run().exits(0);
    incident.kafka.delete_records(orders, 0, 2);
    incident.with_plan("replay").run().refuses("before-start").says("--allow gaps");
    incident.with_plan("scan").run().refuses("before-start").says("--allow gaps");
    assert_eq!(incident.written(), 0);

    assert_eq!(incident.with_plan("scan --allow gaps").run().exits(0).summary()["chosen"], MISSED - 1);
    let run = incident.with_plan("replay --allow gaps").run().exits(0);
    assert_eq!((counter(&run, "written"), counter(&run, "lost")), (MISSED - 1, 1));
}

#[test]
fn a_plan_names_the_warnings_of_its_making_and_a_hint_says_which_flags_need_a_new_plan() {
    let topics = Topics::filled(1, 3);
    let producer = topics.kafka.transactional_producer(&[]);
    producer.begin();
    producer.send(&topics.source, &Record::series(0, 1));
    let folder = tempfile::TempDir::new().unwrap();
    topics.command(&format!("{ALL} --dry-run --save-plan {PLAN}")).dir(&folder).run().exits(0);

    let run = topics.kafka.kreplay(format!("--plan {PLAN}")).dir(&folder).run().exits(0);

    run.says("--destination-group").says("save a new one");
    assert!(std::fs::read_to_string(folder.path().join(PLAN)).unwrap().contains(r#""warnings": "open-transaction""#));
    producer.abort();
}

#[test]
fn a_plan_for_many_scattered_records_takes_under_two_bytes_for_each() {
    let topics = Topics::empty(1);
    let mut rng = fastrand::Rng::with_seed(1);
    let records: Vec<_> = (0..100_000).map(|_| Record::new(if rng.u8(..5) == 0 { "y" } else { "n" }, "")).collect();
    topics.produce(&records);
    let folder = tempfile::TempDir::new().unwrap();
    let flags = format!("{ALL} --job-id job --id key --only-ids - --dry-run --preview 0 --save-plan {PLAN}");

    let chosen = counter(&topics.command(&flags).dir(&folder).stdin("y\n").run().exits(0), "written");
    let run = topics.kafka.kreplay(format!("--plan {PLAN} --json")).dir(&folder).run().exits(0);

    let size = std::fs::metadata(folder.path().join(PLAN)).unwrap().len();
    assert!(size < 2 * chosen, "{size} bytes for {chosen} records");
    topics.assert_copied(&run, &topics.originals_where(|record| record.key.as_deref() == Some(b"y")));
}
