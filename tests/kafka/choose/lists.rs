//! Each kind of id, and each format of list.

mod tables;

use harness::Record;

use super::{FIRST_ID, Stage, assert_warns, lines, warnings};

const PROCESSED: [u64; 8] = [11, 0, 2, 3, 5, 6, 8, 9];
const MISSED: [usize; 4] = [1, 4, 7, 10];

#[test]
fn a_skip_list_works_with_each_kind_of_id() {
    let mut stage = Stage::of_payments();
    for (id, list) in [
        ("key", lines(PROCESSED, |n| format!("pay-{n}"))),
        ("offset", lines(PROCESSED, |n| format!("{}:{}", n / 6, n % 6))),
        ("header:event-id", lines(PROCESSED, |n| format!("ev-{n}"))),
        ("value:payment.id", lines(PROCESSED, |n| (FIRST_ID + n).to_string())),
        ("value:payment.ref", lines(PROCESSED, |n| format!("café-{n}"))),
    ] {
        stage.file("done", list);
        let run = stage.assert_copies(stage.replay(&format!("--id {id} --skip-ids done")), &MISSED);
        assert_eq!(run.summary()["filtered"], 8, "{run}");
        assert_eq!(warnings(&run, "id-list"), [""; 0]);
    }
}

#[test]
fn each_format_gives_the_same_replay() {
    let mut stage = Stage::of_payments();
    let rows = |row: fn(u64) -> String| lines(PROCESSED.map(|n| FIRST_ID + n), row);
    let column = ["--ids-column", "payment_id"];
    for (flags, list) in [
        (column, format!("note,payment_id\n{}", rows(|id| format!("\"Doe, Jo\nand more\",{id}")))),
        (column, format!("\u{feff}Payments\r\n\r\nPayment ID;amount\r\n{}", rows(|id| format!("{id};1,50\r")))),
        (column, format!("at\tpayment_id\n{}", rows(|id| format!("14:03\t{id}")))),
        (["--ids-column", "row.id"], rows(|id| format!(r#"{{"id":0,"row":{{"id":{id}}}}}"#))),
        (["--ids-column", "id"], rows(|id| format!(r#"{{"id":"{id}"}}"#))),
        (["--ids-pattern", r"charged id=(\d+)"], rows(|id| format!("got id={}\ncharged id={id} in 3ms", id + 1))),
    ] {
        stage.file("done", list);
        stage.assert_copies(stage.replay("--id value:payment.id --skip-ids done").args(flags), &MISSED);
    }
}

#[test]
fn an_id_must_be_utf_8_or_marked_utf_16_and_the_rest_of_its_line_need_not() {
    let mut stage = Stage::of_payments();
    let list = lines(PROCESSED, |n| format!("café-{n}\r"));
    let flags = "--id value:payment.ref --skip-ids done";

    stage.file("done", format!("\u{feff}{list}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    stage.assert_copies(stage.replay(flags), &MISSED);

    stage.file("done", list.chars().map(|letter| letter as u8).collect::<Vec<_>>());
    stage.replay(flags).run().exits(2).says("done: line 1").says("iconv");
    stage.assert_holds(&[]);

    let latin_1 = format!("prénom,id\n{}", lines(PROCESSED, |n| format!("Zoë,pay-{n}")));
    stage.file("done", latin_1.chars().map(|letter| letter as u8).collect::<Vec<_>>());
    stage.assert_copies(stage.replay("--id key --skip-ids done --ids-column id"), &MISSED);
    stage.assert_copies(stage.replay("--id key --skip-ids done --ids-pattern ,(pay.+)"), &MISSED);
}

#[test]
fn a_binary_file_is_a_usage_error_in_every_format() {
    let stage = Stage::of_payments();
    stage.file("book.xlsx", b"PK\x03\x04\x14\0\nid\npay-1\n");
    stage.file("unmarked.txt", "id\npay-1\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());

    for file in ["book.xlsx", "unmarked.txt"] {
        for format in ["", "--ids-column id", r"--ids-pattern (pay-\d+)"] {
            let run = stage.replay(&format!("--id key --skip-ids {file} {format} --allow unmatched")).run();
            run.exits(2).says(&format!("{file}: line 1: it has NUL bytes")).says("UTF-8");
        }
    }
    stage.assert_holds(&[]);
}

#[test]
fn printed_ids_with_odd_characters_read_back() {
    let keys = ["caf\u{fffd}", "bell\x07", "12 rowan street", "12", "wait...", "caf"];
    let mut stage = Stage::new(&keys.map(|key| Record::new(key, "")));

    let printed = stage.scan("--id key --print-ids --filter offset<5").run().exits(0);

    let run = stage.assert_copies(stage.replay("--id key --skip-ids -").stdin(printed.stdout), &[5]);
    assert_eq!(warnings(&run, "id-list"), [""; 0]);
}

#[test]
fn an_export_that_stops_at_a_round_number_gets_a_warning() {
    let mut stage = Stage::new(&(0..1002).map(|n| Record::new(format!("r{n}"), "")).collect::<Vec<_>>());
    stage.file("done", lines(2..1002, |n| format!("r{n}")));

    let run = stage.assert_copies(stage.replay("--id key --skip-ids done"), &[0, 1]);

    assert_warns(&run, "id-list", "done: it has exactly 1000 rows");
}

#[test]
#[cfg(target_os = "linux")]
fn a_list_that_outgrows_the_memory_is_a_usage_error() {
    let stage = Stage::of_payments();
    let endless_list = "awk 'BEGIN { id = \"x\"; while (length(id) < 30000) id = id id; for (;;) print ++n id }'";
    let scan = format!("scan --source {} --start earliest --end latest --id key --skip-ids -", stage.source);
    let mut command = std::process::Command::new("sh");
    command
        .arg("-c")
        .arg(format!("ulimit -v 524288; {endless_list} | \"$0\" {scan} --brokers {}", stage.kafka.bootstrap()));
    command.arg(env!("CARGO_BIN_EXE_kreplay"));

    harness::Running::start(command, b"").wait().exits(2).says("too-many-ids").says("do not fit in memory");
}

#[test]
fn lists_add_up_and_may_come_from_stdin() {
    let mut stage = Stage::of_payments();
    stage.file("first", "pay-0\npay-2\npay-3\npay-5\n");
    stage.file("wanted", "pay-7\npay-2\npay-1\n");

    let replay = stage.replay("--id key --skip-ids first --skip-ids -").stdin("pay-6\npay-8\npay-9\npay-11\npay-0");
    stage.assert_copies(replay, &MISSED);
    stage.assert_copies(stage.replay("--id key --only-ids wanted --only-ids -").stdin("pay-9"), &[1, 2, 7, 9]);
    stage.assert_copies(stage.replay("--id key --only-ids wanted --skip-ids first"), &[1, 7]);
}

#[test]
fn a_json_number_and_its_text_are_one_id() {
    let values = [r#"{"id":42}"#, r#"{"id":"42"}"#, r#"{"id":"042"}"#, r#"{"id":420}"#, r#"{"id":"\u00342"}"#];
    let mut stage = Stage::new(&values.map(|value| Record::new(value, value)));

    stage.assert_copies(stage.replay("--id value:id --only-ids -").stdin("42"), &[0, 1, 4]);
}

#[test]
fn a_list_that_cannot_be_read_is_a_usage_error_that_names_the_place() {
    let stage = Stage::of_payments();
    stage.file("table.csv", "n,payment_id\n1,pay-1\n2,\"pay-2\n");
    stage.file("column.csv", "id\npay-1\n\"pay-2\npay-3\n");
    stage.file("holes.csv", "n,id\n1,pay-1\n2,NULL\n");
    stage.file("app.log", "id=pay-1\nid=pay-10\n");
    stage.file("half.txt", "42\n1.23457E+17\n");

    for (flags, text) in [
        ("--skip-ids table.csv", "--id"),
        ("--id key --skip-ids absent.txt", "absent.txt: cannot be read"),
        ("--id key --skip-ids column.csv --ids-column id", "column.csv: line 3: a quote is opened"),
        ("--id key --skip-ids holes.csv --ids-column id", "holes.csv: line 3: \"2,NULL\" holds no id"),
        (r"--id key --skip-ids app.log --ids-pattern id=(pay-\d)", "app.log: line 2: the pattern takes \"pay-1\""),
        ("--id key --skip-ids table.csv", "--ids-column"),
        ("--id key --skip-ids table.csv --ids-column paymnt_id", "did you mean \"payment_id\""),
        ("--id key --skip-ids table.csv --ids-column payment_id", "table.csv: line 3: a quote is opened"),
        ("--id key --skip-ids table.csv --ids-pattern pay", "no capture group"),
        ("--id key --skip-ids half.txt", "half.txt: line 2: \"1.23457E+17\""),
        ("--id value:$.id --skip-ids half.txt", "value:order.id"),
    ] {
        stage.replay(flags).run().exits(2).says(text);
    }
    // Whichever read it second would get an empty list.
    stage.replay("--id key --skip-ids - --only-ids -").stdin("pay-1").run().exits(2);
    let Stage { source, destination, .. } = &stage;
    let unnamed = format!("--source {source} --destination {destination} --range 0:0-5 --id key --skip-ids -");
    stage.kreplay(unnamed).stdin("pay-1").run().exits(2).says("--job-id");
    stage.assert_holds(&[]);
}
