//! A list that spells some of its ids otherwise than the topic does.

use harness::Record;

use super::{FIRST_ID, Stage, lines, warnings};

fn with_ref(json: impl std::fmt::Display) -> Record {
    Record::new("", format!(r#"{{"ref":{json}}}"#))
}

#[test]
fn one_respelled_id_is_refused_in_either_kind_of_list() {
    let in_value = ["5120", "1899123456789012345", "72.0", "3.1000073E7", r#""caf\u00e9""#, r#""PAY-7""#];
    let mut records: Vec<_> = in_value.iter().map(|json| with_ref(json).with_header("ref", "t-0")).collect();
    records[0] = with_ref(5120).with_header("ref", "t-1");
    records[1] = with_ref(in_value[1]).with_header("ref", r#""t-2""#);
    let stage = Stage::new(&records);

    for (id, list, cause) in [
        ("value:ref", "5120\n1899123456789012200", r#"in the list, "1899123456789012345" in the topic"#),
        ("value:ref", "5120\n1899123456789010000", "rounded numbers"),
        ("value:ref", "5120\n72", r#""72" in the list, "72.0" in the topic"#),
        ("value:ref", "5120\n31000073", "decimal numbers"),
        ("value:ref", "5120\ncafe\u{301}", "accents"),
        ("value:ref", "5120\npay-7", "letter case"),
        ("header:ref", "t-1\nt-2", "quotes"),
    ] {
        for kind in ["skip", "only"] {
            stage.replay(&format!("--id {id} --{kind}-ids -")).stdin(list).run().refuses("unmatched").says(cause);
        }
    }
    stage.assert_holds(&[]);
}

#[test]
fn the_last_of_many_records_is_checked_too() {
    let stage = Stage::new(&(0..30_000).map(|n| Record::new(format!("order-{n}"), "")).collect::<Vec<_>>());
    let list = lines(0..20_000, |n| format!("order-{n}")) + "ORDER-29999";

    let run = stage.replay("--id key --skip-ids -").stdin(list).run().refuses("unmatched");

    run.says("1 of 20001").says(r#""ORDER-29999" in the list, "order-29999" in the topic"#);
}

#[test]
fn a_sound_list_that_covers_more_than_the_slice_passes() {
    let serial = |n: usize| (FIRST_ID + n as u64).to_string();
    let pair = |n: usize| format!("{}-{}", n % 40, n / 40);
    let cased = |n: usize| (0..11).map(|place| if (n >> place) & 1 == 1 { 'A' } else { 'a' }).collect::<String>();
    for id in [&serial as &dyn Fn(usize) -> String, &pair, &cased] {
        let mut stage = Stage::new(&(600..1800).map(|n| Record::new(id(n), "")).collect::<Vec<_>>());

        let replay = stage.replay("--id key --skip-ids -").stdin(lines((0..700).chain(1800..2000), id));
        let run = stage.assert_copies(replay, &Vec::from_iter(100..1200));

        assert_eq!(warnings(&run, "unmatched"), [""; 0]);
    }
}
