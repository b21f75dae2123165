//! Resuming and verifying a replay that has lists.

use harness::Record;

use super::{Stage, lines};

const RANGES: &str = "--range 0:0-5,1:0-5 --id key";

#[test]
fn a_killed_replay_is_finished_by_the_same_list_or_a_fresher_one() {
    let stage = Stage::new(&Record::series(0, 600));
    let (missed, processed): (Vec<usize>, Vec<_>) = (0..600).partition(|n| n % 3 == 1);
    stage.file("done", lines(&processed, |n| format!("key-0-{n}")));
    let flags = "--range 0:0-599 --id key --skip-ids done";

    for at_least in [2, 4] {
        let running = stage.job("replay", &format!("{flags} --messages-per-second 5")).spawn();
        stage.kafka.await_offsets(&stage.destination, at_least);
        running.kill();
    }
    stage.job("verify", flags).run().exits(5);
    // The consumer has meanwhile handled the first copy.
    let run = stage.job("replay", &format!("{flags} --skip-ids -")).stdin("key-0-1").run().exits(0);

    assert!(run.summary()["already_written"].as_u64() >= Some(4), "{run}");
    stage.assert_holds(&missed);
    stage.job("verify", flags).run().exits(0);
}

#[test]
fn the_frozen_command_carries_the_rules() {
    let stage = Stage::of_payments();
    stage.file("done list.csv", "n,payment id\n1,pay-0\n2,pay-6\n");
    let rules = ["--skip-ids", "done list.csv", "--ids-column", "payment id", "--filter", "value.status == 'FAILED'"];
    let dry_run = stage.replay("--id key --dry-run").args(rules).run().exits(0).summary();
    let frozen: Vec<String> = serde_json::from_value(dry_run["resume"].clone()).unwrap();
    stage.kafka.produce(&stage.source, &[super::payment(12)]);

    stage.kreplay("").args(&frozen[1..]).run().exits(0);

    stage.assert_holds(&[3, 9]);
}

#[test]
fn the_frozen_command_refuses_a_list_with_other_ids() {
    let stage = Stage::of_payments();
    stage.file("done", "pay-1\npay-2\n");
    let dry_run = stage.replay("--id key --skip-ids done --only-ids - --dry-run").stdin("pay-1\npay-3\npay-7").run();
    let frozen: Vec<String> = serde_json::from_value(dry_run.exits(0).summary()["resume"].clone()).unwrap();
    let digest = frozen.iter().skip_while(|word| *word != "--ids-digest").nth(1).unwrap();
    let run = |command: &str, kept: &str| stage.kreplay(command).args(&frozen[2..]).stdin(kept).run();
    let scan = |kept: &str| {
        stage.scan(&format!("--id key --skip-ids done --only-ids - --ids-digest {digest} --json")).stdin(kept).run()
    };

    run("replay", "pay-1\npay-3").refuses("other-list").says("drop --ids-digest");
    run("replay", "").refuses("other-list");
    stage.file("done", "pay-2\n");
    run("replay", "pay-1\npay-3\npay-7").refuses("other-list");
    run("verify", "pay-1\npay-3\npay-7").refuses("other-list");
    scan("pay-1\npay-3\npay-7").refuses("other-list");
    stage.assert_holds(&[]);

    stage.file("done", "\u{feff}\"pay-2\"\r\npay-1\r\npay-2");
    run("replay", "pay-7\npay-3\npay-1\n").exits(0);
    run("verify", "pay-7\npay-3\npay-1\n").exits(0);
    scan("pay-7\npay-3\npay-1\n").exits(0);
    stage.assert_holds(&[3, 7]);
}

#[test]
fn a_changed_list_may_not_put_a_record_behind_a_later_one() {
    let stage = Stage::of_payments();
    let replay =
        |flags: &str, ids: &str| stage.job("replay", &format!("{RANGES} --only-ids - {flags}")).stdin(ids).run();
    replay("", "pay-3").exits(0);

    replay("", "pay-1\npay-3\npay-4").refuses("reorder");
    stage.assert_holds(&[3]);

    replay("--allow reorder", "pay-1\npay-3\npay-4").exits(0);
    stage.assert_holds(&[3, 1, 4]);
}

#[test]
fn verify_judges_by_the_list_that_it_is_given() {
    let stage = Stage::of_payments();
    let run = |command: &str, ids: &str| stage.job(command, &format!("{RANGES} --only-ids -")).stdin(ids).run();
    run("replay", "pay-1\npay-7").exits(0);

    run("verify", "pay-7\npay-1").exits(0);
    let summary = run("verify", "pay-1\npay-8\npay-9").exits(5).summary();

    assert_eq!((&summary["missing"], &summary["unexpected"]), (&2.into(), &1.into()), "{summary}");
}
