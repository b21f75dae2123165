//! A list of offsets, on a topic that is itself a replay.

use harness::Record;

use super::{Stage, payment};

/// Offsets 0 to 3 hold copies of the offsets 2 to 5 of another topic.
fn stage() -> Stage {
    let originals = Stage::new(&(0..6).map(payment).collect::<Vec<_>>());
    Stage::new(&originals.records[2..].iter().map(|record| record.replayed("payments", "first")).collect::<Vec<_>>())
}

#[test]
fn the_user_says_whose_offsets_the_list_holds() {
    let mut stage = stage();
    stage.file("done", "0:2\n0:3\n");

    let run = stage.replay("--id offset --skip-ids done").run().refuses("ambiguous-offsets");
    run.says("--id original-offset").says("--id own-offset").says("0:0 here, and was 0:2");
    stage.replay("--id offset --only-ids done").run().refuses("ambiguous-offsets");

    for (flags, copied) in [("--id original-offset", ["pay-4", "pay-5"]), ("--id own-offset", ["pay-2", "pay-3"])] {
        stage.replay(&format!("{flags} --skip-ids done")).run().exits(0);
        let keys: Vec<_> = stage.kafka.read(&stage.destination).into_iter().map(|record| record.key.unwrap()).collect();
        assert_eq!(keys, copied.map(str::as_bytes));
        stage.destination = stage.kafka.topic(1);
    }
    assert_eq!(stage.scan("--id original-offset --print-ids").run().exits(0).stdout, "0:2\n0:3\n0:4\n0:5\n");
}

#[test]
fn replayed_records_on_which_both_readings_agree_are_no_obstacle() {
    let stage = stage();
    stage.kafka.produce(&stage.source, &vec![Record::new("fresh", ""); 4]);

    let run = stage.replay("--id offset --only-ids -").stdin("0:7").run().exits(0);

    assert_eq!(run.summary()["written"], 1);
    stage.replay("--id original-offset --skip-ids -").stdin("0:2").run().refuses("undecided").says("not a replayed");
}

#[test]
fn the_jobs_own_copies_do_not_count() {
    let mut stage = Stage::new(&(0..3).map(payment).collect::<Vec<_>>());
    stage.destination = stage.source.clone();
    let replay = || stage.replay("--id offset --only-ids - --allow same-topic").stdin("0:1").run().exits(0);

    assert_eq!(replay().summary()["written"], 1);
    assert_eq!(replay().summary()["written"], 0);
}
