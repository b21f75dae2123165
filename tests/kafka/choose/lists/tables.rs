//! Tables as databases export and print them.

use harness::Record;

use crate::choose::Stage;

const COLUMN: &str = "--id key --skip-ids - --ids-column ref";

fn stage_of(keys: &[&str]) -> Stage {
    Stage::new(&keys.iter().map(|key| Record::new(*key, "")).collect::<Vec<_>>())
}

#[test]
fn an_address_is_not_a_row_count() {
    let mut stage = stage_of(&["7 elm road", "12 rowan street", "3 oak lane"]);

    stage.assert_copies(stage.replay(COLUMN).stdin("ref\n7 elm road\n12 rowan street\n"), &[2]);
    stage.assert_copies(stage.replay(COLUMN).stdin(" ref\n-----\n 12 rowan street\n(1 row)\n"), &[0, 2]);
}

#[test]
fn an_id_that_ksqldb_wrapped_or_clipped_is_refused() {
    let mut stage = stage_of(&["job-100", "job-999", "job-1000"]);
    let table =
        |rows: &str| format!("+-------+-------+\n|REF    |STEP   |\n+-------+-------+\n|job-999|done   |\n{rows}");

    let wrapped = table("|job-100|done   |\n|0      |       |\n");
    stage.replay(COLUMN).stdin(wrapped).run().exits(2).says("line 6").says("wrapped");
    stage.replay(COLUMN).stdin(table("|job-...|done   |\n")).run().exits(2).says("line 5").says("clipped");

    let whole_ids = table("|job-100|done by|\n|       | hand  |\nQuery terminated\n");
    stage.assert_copies(stage.replay(COLUMN).stdin(whole_ids), &[2]);
}

#[test]
fn a_table_of_fixed_widths_is_read_by_its_dashes() {
    let mut stage = stage_of(&["71", "72", "73"]);
    let table = "\
payer        ref      step
------------ -------- -----
Van Dam            71 done
                   72 done

(2 rows affected)
";

    stage.assert_copies(stage.replay(COLUMN).stdin(table), &[2]);
}

#[test]
fn the_partition_and_the_offset_may_be_apart() {
    let mut stage = Stage::of_payments();
    stage.file("wanted", "part;pos\n0;1\n0;2\n1;0\n");
    let flags = "--id offset --only-ids wanted";

    stage.assert_copies(stage.replay(&format!(r"{flags} --ids-pattern (\d+);(\d+)")), &[1, 2, 6]);
    stage.replay(&format!("{flags} --ids-column pos --ids-column part")).run().exits(2).says("in this order");

    let dry_run = stage.replay(&format!("{flags} --ids-column part --ids-column pos --dry-run")).run().exits(0);
    let frozen: Vec<String> = serde_json::from_value(dry_run.summary()["resume"].clone()).unwrap();
    stage.assert_copies(stage.kreplay("").args(&frozen[1..]), &[1, 2, 6]);
}
