//! `--from-file` and `--export`. `tests/api/offsets_file.rs` holds the many spellings of a file.

use harness::{Record, unique};

use super::{TOPIC, commits, group_at, kreplay_group, latin_1};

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
fn an_export_reads_back_for_awkward_names_and_holds_no_formula() {
    let kafka = harness::shared();
    let topic = kafka.topic(1);
    kafka.produce(&topic, &Record::series(0, 9));
    let groups = ["# a, \"b\"; é", "=SUM(1)", "Warn: x", "sep=x", "a;=1+1;", "a; =1+1", "a\u{202e}b"].map(unique);
    groups.iter().for_each(|group| kafka.commit(group, &topic, &[(0, 3)]));

    let export = kreplay_group(format!("reset --all-groups --topic {topic} --to-current --export")).run().exits(0);
    let backup = export.says("warning[group-name]").stdout;
    groups.iter().for_each(|group| kafka.commit(group, &topic, &[(0, 9)]));
    kreplay_group("reset --all-groups --from-file - --execute").stdin(backup.clone()).run().exits(0);

    assert!(!backup.contains(['=', '\u{202e}']), "{backup}");
    groups.iter().for_each(|group| assert_eq!(kafka.committed(group, &topic), [Some(3)], "{group}"));
}

#[test]
fn padding_is_part_of_a_name_only_where_such_a_group_exists() {
    let (topic, group, other) = (&*TOPIC, group_at(&[(0, 7)]), group_at(&[(0, 7)]));
    let padded = format!("{group} ");
    harness::shared().commit(&padded, topic, &[(0, 7)]);

    let file = format!("{padded},{topic},0,2\n {other},{topic},0,3\n");
    kreplay_group("reset --all-groups --from-file - --execute").stdin(file).run().exits(0);

    assert_eq!([&group, &padded, &other].map(|group| commits(group)[0]), [7, 2, 3]);
}

#[test]
fn rpks_table_moves_only_the_group_that_it_names() {
    let (topic, audit, mailer) = (&*TOPIC, group_at(&[(0, 7)]), group_at(&[(0, 7)]));
    let file = format!(
        "GROUP  {audit}\nSTATE  Empty\n\nTOPIC  PARTITION  CURRENT-OFFSET  LOG-END-OFFSET  LAG\n{topic}  0  2  10  8\n"
    );
    let reset = |groups: &str| kreplay_group(format!("reset {groups} --from-file - --execute")).stdin(&*file).run();

    reset(&mailer).exits(2).says(&format!("no row for group {mailer}")).says(&audit);
    reset("--all-groups").exits(0);

    assert_eq!((commits(&audit)[0], commits(&mailer)[0]), (2, 7));
}

#[test]
fn what_kafkas_describe_prints_is_restored() {
    let (one, other) = (group_at(&[(0, 7), (1, 5)]), group_at(&[(0, 3)]));
    let groups = format!("--group {one} --group {other}");
    let saved =
        harness::shared().tool("consumer-groups", format!("--describe {groups} --timeout 60000")).exits(0).stdout;
    kreplay_group(format!("reset {groups} --all-topics --to-latest --execute")).run().exits(0);

    kreplay_group("reset --all-groups --from-file - --execute").stdin(saved).run().exits(0);

    assert_eq!((commits(&one), commits(&other)), (vec![7, 5, -1], vec![3, -1, -1]));
}

#[test]
fn a_partition_without_an_offset_stays_as_it_is() {
    let topic = &*TOPIC;
    for file in [
        format!("TOPIC PARTITION CURRENT-OFFSET LAG\n{topic} 0 2 8\n{topic} 1 - -\n"),
        format!("{topic}:0:2\n{topic}:1:-1\n"),
    ] {
        let group = group_at(&[(0, 7), (1, 9)]);
        let run = kreplay_group(format!("reset {group} --from-file - --execute")).stdin(file).run().exits(0);
        run.says("warning[left-out]");
        assert_eq!(commits(&group), [2, 9, -1]);
    }
}

#[test]
fn bytes_that_are_not_utf_8_matter_only_in_a_name() {
    let (topic, group) = (&*TOPIC, group_at(&[(0, 7)]));
    let reset = |text: String| {
        kreplay_group("reset --all-groups --from-file - --execute --allow new-group").stdin(latin_1(&text)).run()
    };

    reset(format!("{group},{topic},0,2\ncafé,{topic},0,2\n")).exits(2).says("line 2: the group").says("iconv");
    assert_eq!(commits(&group)[0], 7);

    reset(format!("# café\ngroup,topic,partition,offset,note\n{group},{topic},0,2,café\n")).exits(0);
    assert_eq!(commits(&group)[0], 2);
}
