//! `--from-file` and `--export`. Unit tests hold the many spellings of a file.

use harness::unique;

use super::{TOPIC, commits, group_at, kreplay_group};

#[test]
fn the_files_of_other_tools_and_of_a_spreadsheet_are_committed() {
    let topic = &*TOPIC;
    let sheet = format!("\u{feff}Topic\tPartition\tOffset\r\n{topic}\t0\t2\r\n{topic}\t1\t6\r\n\t\t\r\n");
    for file in [
        format!("{topic} 0 2\n{topic} 1 6\n").into_bytes(),
        format!(r#"[{{"topic":"{topic}","partition":0,"offset":2}},{{"topic":"{topic}","partition":1,"offset":6}}]"#)
            .into(),
        sheet.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        let group = group_at(&[(0, 7)]);
        kreplay_group(format!("reset {group} --from-file - --execute")).stdin(file).run().exits(0);
        assert_eq!(commits(&group), [2, 6, -1]);
    }
}

#[test]
fn a_bad_line_is_named_and_nothing_is_committed() {
    let (topic, group) = (&*TOPIC, group_at(&[(0, 7)]));
    for (line, code, text) in [
        (format!("{topic},1,six"), 2, "line 3: the offset \"six\""),
        ("Error: Executing consumer group command failed".into(), 2, "line 3: the export failed"),
        (format!("{topic},3,0"), 3, "line 3: topic"),
        (format!("{topic}x,0,0"), 3, "did you mean"),
    ] {
        let reset = kreplay_group(format!("reset {group} --from-file - --execute"));
        reset.stdin(format!("{topic},0,2\n\n{line}\n")).run().exits(code).says(text);
    }
    assert_eq!(commits(&group), [7, -1, -1]);
}

#[test]
fn a_row_for_another_group_is_left_out_with_a_warning() {
    let (topic, group) = (&*TOPIC, group_at(&[(0, 7), (1, 9)]));
    let file = format!("{group},{topic},0,2\n{group}x,{topic},1,6\n");

    let run = kreplay_group(format!("reset {group} --from-file - --execute")).stdin(file).run().exits(0);

    run.says("warning[left-out]").says("the first is line 2");
    assert_eq!(commits(&group), [2, 9, -1]);
}

#[test]
fn an_awkward_group_name_survives_an_export_and_a_formula_is_kept_out_of_one() {
    let (topic, plain) = (&*TOPIC, group_at(&[(0, 7)]));
    let [awkward, formula] = ["# a, \"b\"; é", "=SUM(1)"].map(unique);
    let export = |group: &str| {
        harness::shared().commit(group, topic, &[(0, 3)]);
        kreplay_group(format!("reset {plain} --to-current --export --group")).args([group]).run()
    };

    let backup = export(&awkward).exits(0).stdout;
    harness::shared().commit(&awkward, topic, &[(0, 9)]);
    kreplay_group("reset --all-groups --from-file - --execute").stdin(backup).run().exits(0);

    assert_eq!(commits(&awkward), [3, -1, -1]);
    assert_eq!(export(&formula).exits(3).says("export that group alone").stdout, "");
}
