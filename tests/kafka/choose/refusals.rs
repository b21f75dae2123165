//! A wrong list or rule is refused before the first write, with its likely cause.

use harness::Record;

use super::{FIRST_ID, Stage, assert_warns, lines, payment, warnings};

#[test]
fn a_list_that_matches_nothing_is_shown_beside_the_topic() {
    let stage = Stage::of_payments();
    let first_id = FIRST_ID.to_string();
    for (id, listed, found, cause) in [
        ("key", "ledger/pay-3", "pay-0", "the list has a prefix"),
        ("key", "pay-77", "pay-0", "another time, topic or environment"),
        ("header:event-id", &first_id, "ev-0", "--id or the list's column may be the wrong one"),
        ("value:payment.id", "1.23457E+18", &first_id, "a spreadsheet has turned the list's ids into numbers"),
    ] {
        let run = stage.replay(&format!("--id {id} --skip-ids -")).stdin(listed).run().refuses("unmatched");
        run.says(&format!("in the list:  \"{listed}\"")).says(&format!("in the topic: \"{found}\"")).says(cause);
    }
    stage.replay("--id key --only-ids -").stdin("PAY-3").run().refuses("unmatched").says("keep list");
    stage.replay("--id key --skip-ids - --dry-run").stdin("PAY-3").run().refuses("unmatched");
    stage.replay("--id key --skip-ids -").stdin("\n").run().refuses("unmatched").says("the skip list is empty");
    stage.assert_holds(&[]);
}

#[test]
fn an_unmatched_list_may_be_allowed_and_may_be_sound_in_a_shard() {
    let mut stage = Stage::of_payments();

    let replay = stage.replay("--id key --skip-ids - --allow unmatched").stdin("pay-77");
    assert_warns(&stage.assert_copies(replay, &Vec::from_iter(0..12)), "unmatched", "pay-77");

    let shard = stage.job("replay", "--range 0:0-5,1:0-5 --shard 1/2 --id key --skip-ids -").stdin("pay-0");
    assert_warns(&stage.assert_copies(shard, &Vec::from_iter(6..12)), "unmatched", "pay-0");
    for wrong in ["PAY-7", "ledger/pay-7", "\n"] {
        let shard = stage.job("replay", "--range 0:0-5,1:0-5 --shard 1/2 --id key --skip-ids -");
        shard.stdin(wrong).run().refuses("unmatched");
    }
}

#[test]
fn each_file_of_a_list_is_checked() {
    let stage = Stage::new(&(95..105).map(|n| Record::new(format!("{n:03}"), "")).collect::<Vec<_>>());
    stage.file("sound", "100\n101\n777\n");
    stage.file("foreign", "pay-1\n");
    stage.file("unpadded", lines(97..103, |n| n.to_string()));
    let dry_run = |flags: &str| stage.replay(&format!("--dry-run --id key {flags}")).run().exits(0);

    assert_eq!(warnings(&dry_run("--skip-ids sound"), "unmatched"), [""; 0]);
    assert_warns(&dry_run("--only-ids sound"), "unmatched", "1 of 3");
    assert_warns(&dry_run("--skip-ids sound --skip-ids foreign"), "unmatched", "an id from foreign");
    stage.replay("--id key --skip-ids sound --skip-ids -").stdin("pay-103").run().refuses("unmatched").says("prefix");
    stage.replay("--id key --skip-ids unpadded").run().refuses("unmatched");
    stage.replay("--id key --skip-ids sound --skip-ids -").stdin("\n").run().refuses("unmatched").says("holds no ids");
    assert_warns(
        &dry_run("--skip-ids unpadded --allow unmatched"),
        "unmatched",
        r#"drops: "97" in the list, "097" in the topic"#,
    );
}

#[test]
fn an_id_that_names_several_records_would_hide_missed_ones() {
    let mut stage = Stage::new(&["ann", "bob", "ann", "cy"].map(|customer| Record::new(customer, "payment")));

    stage.replay("--id key --skip-ids -").stdin("ann\nbob").run().refuses("repeated-ids").says("\"ann\"");

    stage.assert_copies(stage.replay("--id key --skip-ids - --allow repeated-ids").stdin("ann\nbob"), &[3]);
    stage.assert_copies(stage.replay("--id key --only-ids -").stdin("ann"), &[0, 2]);
}

#[test]
fn a_record_without_the_id_is_refused_skipped_or_kept() {
    let tombstone = Record { value: None, ..payment(3) };
    let mut stage = Stage::new(&[payment(0), Record::new("k", r#"{"refund":7}"#), payment(2), tombstone]);
    stage.file("done", FIRST_ID.to_string());
    let flags = "--id value:payment.id --skip-ids done";

    let run = stage.replay(flags).run().refuses("undecided");
    run.says("2 of 4 records").says("partition 0 offset 1: its field payment.id is missing").says("refund");

    let run = stage.assert_copies(stage.replay(&format!("{flags} --undecided skip")), &[2]);
    assert_warns(&run, "undecided", "left out");
    let run = stage.assert_copies(stage.replay(&format!("{flags} --undecided keep")), &[1, 2, 3]);
    assert_warns(&run, "undecided", "chosen");
}

#[test]
fn binary_framing_and_a_wrong_header_are_named() {
    let framed = |n: u8| [0, 0, 0, 0, 7, 2, b'0' + n];
    let records: Vec<_> = (0..3).map(|n| Record::new(framed(n), framed(n)).with_header("Event-Id", "1")).collect();
    let stage = Stage::new(&records);
    let replay = |id: &str| stage.replay(&format!("--id {id} --skip-ids -")).stdin("1").run();

    replay("value:id").refuses("undecided").says("Confluent Avro or Protobuf framing").says("skip list: \"1\"");
    replay("key").refuses("unmatched").says("Confluent Avro or Protobuf framing");
    replay("header:event-id").refuses("undecided").says("its headers: \"Event-Id\"");
    stage.assert_holds(&[]);
}

#[test]
fn a_count_other_than_the_expected_one_is_refused() {
    let mut stage = Stage::of_payments();
    stage.file("wanted", "pay-1\npay-7\npay-88\n");
    let replay = |stage: &Stage, count: &str| stage.replay(&format!("--id key --only-ids wanted --expect {count}"));

    replay(&stage, "3").run().refuses("expect").says("chosen: 2, expected: 3").says("pay-88");
    replay(&stage, "0-1").run().refuses("expect");
    replay(&stage, "3-1").run().exits(2);
    stage.replay("--expect 11").run().refuses("expect").says("chosen: 12");

    stage.assert_copies(replay(&stage, "2-5"), &[1, 7]);
}
