//! What a replay with a skip list checks of the consumer that the list comes from.

use std::time::{Duration, UNIX_EPOCH};

use harness::{Record, now_ms, unique};

use super::Stage;
use crate::group::consumer::Consumer;
use crate::topics::{frozen, warning_codes};

const LIST: &str = "--id header:id --skip-ids done";

/// Two partitions with a record for each of the last 20 minutes. An id is `PARTITION-MINUTE`.
struct Incident {
    stage: Stage,
    group: String,
    t0: i64,
}

impl Incident {
    fn new(commits: [i64; 2]) -> Self {
        let t0 = now_ms() - 20 * 60_000;
        let record = |partition: i32, minute: i64| {
            let record = Record::new(unique("key"), "v").with_header("id", format!("{partition}-{minute}"));
            record.on(partition).at(t0 + minute * 60_000)
        };
        let records: Vec<_> =
            (0..2).flat_map(|partition| (0..20).map(move |minute| record(partition, minute))).collect();
        let (stage, group) = (Stage::new(&records), unique("billing"));
        stage.kafka.commit(&group, &stage.source, &[(0, commits[0]), (1, commits[1])]);
        Self { stage, group, t0 }
    }

    fn export(&self, is_processed: impl Fn(i32, i64) -> bool) {
        let processed = self.stage.records.iter().filter(|record| is_processed(record.partition, record.offset));
        self.stage
            .file("done", processed.map(|record| format!("{}\n", record.header("id").unwrap())).collect::<String>());
    }

    fn date_export(&self, minute: i64) {
        let file = std::fs::File::open(self.stage.folder.path().join("done")).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_millis((self.t0 + minute * 60_000) as u64)).unwrap();
    }

    fn window(&self, from: i64, until: i64) -> String {
        format!("--start-timestamp {} --end-timestamp {} {LIST}", self.t0 + from * 60_000, self.t0 + until * 60_000)
    }

    fn up_to_group(&self, from: i64, until: i64) -> String {
        format!("{} --end-group {}", self.window(from, until), self.group)
    }
}

#[test]
fn records_that_a_stuck_partition_has_yet_to_read_are_not_missed() {
    let incident = Incident::new([20, 8]);
    incident.export(|partition, minute| minute < 5 || (partition == 0 && minute >= 10));
    let stage = &incident.stage;

    stage.job("replay", &incident.window(5, 10)).run().refuses("unread").says(&incident.group).says("partition 1");

    let run = stage.job("replay", &incident.up_to_group(5, 10)).run().exits(0);
    stage.assert_holds(&[5, 6, 7, 8, 9, 25, 26, 27]);
    // The group moves on, and the frozen command does not.
    stage.kafka.commit(&incident.group, &stage.source, &[(1, 20)]);
    stage.job("replay", &incident.up_to_group(5, 10)).run().refuses("moving-range");
    assert_eq!(stage.kreplay("").args(frozen(&run)).run().exits(0).summary()["written"], 0);
    stage.kreplay("verify").args(&frozen(&run)[1..]).run().exits(0);
}

#[test]
fn a_live_groups_export_has_to_reach_past_the_chosen_records() {
    let incident = Incident::new([20, 20]);
    let stage = &incident.stage;
    let _member = Consumer::member(&incident.group, &stage.source, &[]);

    incident.export(|_, minute| minute < 17 && minute != 6);
    stage.job("replay", &incident.up_to_group(5, 19)).run().refuses("stale-list").says("is running");
    let scan = stage.scan(&format!("{LIST} --json")).run().exits(0);
    assert!(warning_codes(&scan).contains(&"stale-list".into()), "{scan}");
    stage.job("replay", &incident.up_to_group(5, 30)).run().refuses("moving-range").says("future");

    // Partition 1 was behind at the export, and has caught up since.
    incident.export(|partition, minute| minute != 6 && (partition == 0 || minute < 8));
    stage.job("replay", &incident.up_to_group(5, 10)).run().refuses("stale-list").says("partition 1");

    incident.export(|_, minute| minute < 17 && minute != 6);
    stage.job("replay", &incident.up_to_group(5, 10)).run().exits(0);
    stage.assert_holds(&[6, 26]);
}

#[test]
fn a_stopped_groups_export_has_to_be_newer_than_what_it_has_read() {
    let incident = Incident::new([20, 20]);
    let stage = &incident.stage;
    incident.export(|_, minute| minute < 18);
    let flags = format!("--start earliest --end-group {} {LIST}", incident.group);

    incident.date_export(17);
    stage.job("replay", &flags).run().refuses("stale-list").says("saved at");

    incident.date_export(20);
    stage.job("replay", &flags).run().exits(0);
    stage.assert_holds(&[18, 19, 38, 39]);
}

#[test]
fn a_list_that_holds_the_records_around_a_wholly_missed_window_fits() {
    let incident = Incident::new([20, 20]);

    incident.export(|_, minute| minute < 3);
    incident.stage.job("replay", &incident.up_to_group(8, 10)).run().refuses("unmatched");

    incident.export(|_, minute| minute >= 10);
    incident.stage.job("replay", &incident.up_to_group(8, 10)).run().exits(0);
    incident.stage.assert_holds(&[8, 9, 28, 29]);
}

#[test]
fn a_window_that_may_reach_into_deleted_records_proves_nothing() {
    let incident = Incident::new([20, 20]);
    let stage = &incident.stage;
    incident.export(|partition, minute| partition == 1 || minute >= 7);
    stage.kafka.delete_records(&stage.source, 0, 7);
    let scan = |flags: String| stage.kreplay(format!("scan --source {} --json {flags}", stage.source)).run();

    scan(incident.window(5, 10) + " --expect 0").refuses("before-start").says("partition 0");
    stage.job("replay", &incident.window(5, 10)).run().refuses("before-start");
    stage.job("verify", &incident.window(5, 10)).run().refuses("before-start");

    scan(incident.window(5, 10)).exits(0);
    scan(incident.window(5, 10) + " --expect 0 --allow gaps").exits(0);
    scan(incident.window(8, 10) + " --expect 0").exits(0);
}

#[test]
fn an_event_that_was_sent_twice_is_replayed_once() {
    let now = now_ms();
    let event = |id: &str, partition, ago: i64| Record::new(id, "v").with_header("id", id).on(partition).at(now - ago);
    let events = [
        event("a", 0, 90),
        event("b", 0, 50),
        event("a", 0, 99),
        event("z", 0, 9),
        event("b", 1, 70),
        event("z", 1, 9),
    ];
    let mut stage = Stage::new(&events);
    stage.file("done", "z\n");

    stage.replay(&format!("{LIST} --allow repeated-ids --dry-run")).run().exits(0);
    stage.replay(LIST).run().refuses("repeated-ids").says("--repeated first");
    let first = format!("{LIST} --repeated first");
    stage.replay(&first).run().exits(0);
    stage.job("verify", &format!("{} {first}", super::EVERYTHING)).run().exits(0);
    stage.assert_holds(&[0, 4]);
    assert_eq!(
        stage.scan(&format!("{first} --export")).run().exits(0).stdout,
        format!("{0},0,0\n{0},1,0\n", stage.source)
    );

    stage.destination = stage.kafka.topic(2);
    stage.file("done", "b\n");
    stage.replay(&format!("{LIST} --repeated all")).run().refuses("repeated-ids");
    stage.assert_copies(stage.replay(&format!("{LIST} --repeated all --allow repeated-ids")), &[0, 2, 3, 5]);
}

#[test]
fn a_replay_with_a_cut_off_list_cannot_be_corrected_in_the_same_topic() {
    let incident = Incident::new([20, 20]);
    let (stage, replay_group) = (&incident.stage, unique("billing-replay"));
    let flags = format!("{} --destination-group {replay_group}", incident.window(0, 19));
    incident.export(|partition, minute| minute != 6 && (partition == 0 || minute >= 3));
    stage.job("replay", &flags).run().exits(0);

    incident.export(|_, minute| minute != 6);
    let Stage { source, destination, .. } = stage;
    let other_job = format!("--source {source} --destination {destination} --job-id corrected --json {flags}");
    stage.kreplay(other_job).run().refuses("duplicates").says(&format!("--job-id {}", super::JOB));
    stage.job("replay", &flags).run().refuses("duplicates").says("leaves out: 3");
    let rerun = stage.job("replay", &incident.window(0, 19)).run().exits(0);
    assert!(warning_codes(&rerun).contains(&"unchosen".into()), "{rerun}");
    stage.job("verify", &flags).run().exits(5).says("3 records that these rules leave out");
    assert_eq!(stage.kafka.offsets_written(destination), 5);
}

#[test]
fn a_resend_that_the_group_has_yet_to_read_is_found_in_any_partition_at_any_distance() {
    let incident = Incident::new([20, 20]);
    incident.export(|partition, minute| partition == 1 || minute != 7);
    let stage = &incident.stage;
    let with_id = |id: String| Record::new(unique("key"), "v").with_header("id", id).on(1);
    let ids = (0..3000).map(|number| format!("later-{number}")).chain(["0-7".into()]);
    stage.kafka.produce(&stage.source, &Vec::from_iter(ids.map(with_id)));

    stage.job("replay", &incident.up_to_group(5, 10)).run().refuses("unread").says("partition 1 offset 3020");
}
