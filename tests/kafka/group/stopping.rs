//! A reset that meets a signal, or a stdout that takes no more.

use harness::{Kafka, Record, wait_until};
use serde_json::Value;

use super::{column, commits, group_at, kreplay_group, paste, printed};

#[test]
fn a_signal_stops_between_groups_and_the_rest_is_named_own_cluster() {
    const GROUPS: usize = 1500;
    let kafka = Kafka::builder().start();
    let (topic, folder) = (kafka.topic(1), tempfile::tempdir().unwrap());
    kafka.produce(&topic, &Record::series(0, 10));
    let rows: String = (0..GROUPS).map(|number| format!("g{number:04},{topic},0,7\n")).collect();
    kafka.kreplay("group reset --all-groups --from-file - --allow new-group --execute -q").stdin(rows).run().exits(0);
    let lags = || column(&kafka.kreplay("group list --json").run().exits(0), "group", "lag");

    let reset = "group reset --all-groups --to-offset 2 --execute --undo-file undo.json --json -q";
    let mut running = kafka.kreplay(reset).dir(&folder).spawn();
    wait_until("the first group is reset", || kafka.committed("g0000", &topic) == [Some(2)]);
    running.signal("TERM");
    let run = running.wait().exits(143).says("kreplay group undo");

    let summary = run.summary();
    let outcomes: Vec<_> = summary["partitions"].as_array().unwrap().iter().map(|row| &row["outcome"]).collect();
    let done = outcomes.iter().take_while(|outcome| **outcome == "committed").count();
    assert!(summary["complete"] == false && outcomes[done..].iter().all(|outcome| *outcome == "not-sent"), "{run}");
    run.says(&format!("{} of {GROUPS}, from g{done:04} on", GROUPS - done));
    assert_eq!(lags(), (0..GROUPS).map(|number| if number < done { 8 } else { 3 }).collect::<Value>());

    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    kafka.kreplay("group undo undo.json --execute").dir(&folder).run().exits(0);
    assert_eq!(lags(), Value::from(vec![3; GROUPS]));
}

fn reset_line(group: &str) -> String {
    format!("kreplay group reset {group} --all-topics --to-earliest --execute -q -b {}", harness::shared().bootstrap())
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_is_committed_if_the_plan_cannot_be_shown() {
    let group = group_at(&[(0, 7)]);
    for flags in ["", "--json", "--export", "--undo-file -"] {
        paste(&format!("{} {flags} >/dev/full", reset_line(&group))).exits(1).says("error[output]");
    }
    assert_eq!(commits(&group)[0], 7);

    let undo = format!("kreplay group undo undo.json --execute -b {}", harness::shared().bootstrap());
    let run = paste(&format!("{} --undo-file undo.json && {undo} >/dev/full", reset_line(&group)));
    run.exits(1).says("error[output]: nothing was committed");
    assert_eq!(commits(&group)[0], 0);
}

#[test]
fn the_undo_reaches_stderr_if_stdout_fills_up_after_the_commit() {
    let (group, folder) = (group_at(&[(0, 7)]), tempfile::tempdir().unwrap());
    let preview = kreplay_group(format!("reset {group} --all-topics --to-earliest --json")).run().exits(0).stdout;
    // Files may grow to 1 KiB, which leaves room for the plan and not for the summary.
    let room = preview.find(r#"{"type":"summary""#).unwrap() + 20;
    std::fs::write(folder.path().join("out"), " ".repeat(1024 - room)).unwrap();

    let limit = format!("cd {}; trap '' XFSZ; ulimit -f 1", folder.path().display());
    let run = paste(&format!("{limit}; {} --json >>out", reset_line(&group))).exits(4).says("error[output]");

    assert_eq!(commits(&group)[0], 0);
    paste(printed(&run, "kreplay group undo")).exits(0);
    assert_eq!(commits(&group)[0], 7);
}

#[test]
fn a_reset_carries_on_when_its_reader_has_gone() {
    let group = group_at(&[(0, 7)]);

    paste(&format!("exec 3> >(true); wait $!; {} >&3", reset_line(&group))).exits(0);

    assert_eq!(commits(&group)[0], 0);
}
