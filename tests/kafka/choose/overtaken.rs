//! Missed records whose key has a later record that was processed.

use harness::Record;

use super::{Stage, assert_warns, warnings};

const SKIP: &str = "--id value:id --skip-ids done";

/// A record's id is its offset. Ann moves on at offset 2 and Cy at 7; Bob and the records with no key never do.
fn stage() -> Stage {
    let keys = [Some("ann"), Some("bob"), Some("ann"), Some("cy"), None, Some("bob"), None, Some("cy"), Some("ann")];
    let record = |(id, key): (usize, Option<&str>)| Record {
        key: key.map(Vec::from),
        ..Record::new("", format!(r#"{{"id":{id}}}"#))
    };
    let stage = Stage::new(&keys.into_iter().enumerate().map(record).collect::<Vec<_>>());
    stage.file("done", "2\n6\n7\n");
    stage
}

#[test]
fn each_policy_does_what_it_says() {
    let mut stage = stage();
    let missed = [0, 1, 3, 4, 5, 8];

    let run = stage.replay(&format!("{SKIP} --overtaken refuse")).run().refuses("overtaken");
    run.says(r#"offset 0, key "ann", overtaken by offset 2"#).says(r#"offset 3, key "cy", overtaken by offset 7"#);

    let run = stage.assert_copies(stage.replay(&format!("{SKIP} --overtaken warn")), &missed);
    assert_warns(&run, "overtaken", "processed record: 2");
    let run = stage.assert_copies(stage.replay(&format!("{SKIP} --overtaken skip")), &[1, 4, 5, 8]);
    assert_warns(&run, "overtaken", "are left out: 2");
    let run = stage.assert_copies(stage.replay(&format!("{SKIP} --overtaken ignore")), &missed);
    assert_eq!(warnings(&run, "overtaken"), [""; 0]);
}

#[test]
fn a_skip_list_is_followed_past_the_range() {
    let mut stage = stage();

    stage.assert_copies(stage.job("replay", &format!("--range 0:0-4 {SKIP} --overtaken skip")), &[1, 4]);
}

#[test]
fn what_a_keep_list_lacks_counts_as_processed_only_inside_the_range() {
    let mut stage = stage();

    let replay = stage.job("replay", "--range 0:0-4 --id value:id --only-ids - --overtaken skip").stdin("0\n1\n3");
    stage.assert_copies(replay, &[1, 3]);
}

#[test]
fn a_record_that_only_the_filter_left_out_overtakes_nothing() {
    let mut stage = stage();

    let replay = stage.replay("--id value:id --skip-ids - --overtaken refuse --filter offset<2").stdin("6");
    stage.assert_copies(replay, &[0, 1]);
}

#[test]
fn scan_lists_what_a_replay_would_copy() {
    let run = stage().scan(&format!("{SKIP} --overtaken skip --print-ids")).run().exits(0);

    assert_eq!(run.stdout, "1\n4\n5\n8\n");
}

#[test]
fn by_default_a_replay_is_refused_with_both_ways_on() {
    let stage = stage();

    stage.replay(SKIP).run().refuses("overtaken").says("--overtaken skip").says("--overtaken warn");

    stage.assert_holds(&[]);
}

#[test]
fn a_scan_only_reports() {
    for policy in ["", "--overtaken refuse"] {
        let run = stage().scan(&format!("{SKIP} {policy} --expect 6 --json")).run().exits(0);
        assert_warns(&run, "overtaken", "processed record: 2");
    }
}

#[test]
fn a_job_that_has_written_goes_on_and_verifies() {
    let stage = stage();
    stage.job("replay", &format!("--range 0:0-2 {SKIP} --overtaken warn")).run().exits(0);

    let run = stage.job("replay", &format!("--range 0:0-8 {SKIP}")).run().exits(0);

    assert_warns(&run, "overtaken", "processed record: 2");
    stage.assert_holds(&[0, 1, 3, 4, 5, 8]);
    stage.job("verify", &format!("--range 0:0-8 {SKIP}")).run().exits(0);
}
