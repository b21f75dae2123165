//! Reading and writing files of offsets, in their many spellings.

use std::collections::BTreeSet;

use kreplay::Result;
use kreplay::group::{Export, OffsetsFile, TopicPartition};

fn offsets(text: &str) -> Result<Vec<(String, i64)>> {
    let mut file = OffsetsFile::parse("f", text)?;
    file.match_groups([])?;
    Ok(file.offsets_of("my group")?.iter().map(|(partition, row)| (partition.to_string(), row.offset)).collect())
}

#[test]
fn every_format_gives_the_same_offsets() {
    for text in [
        "orders,0,7\norders,1,1234567\n\n",
        "\nWarn: Partition 0 from topic orders is empty.\n[2026-01-01 10:00:00,000] WARN New offset (9)\norders,1,1234567\norders,0,7",
        "\"my group\",orders,0,7\nother,orders,0,9\nmy group,orders,1,1234567\n",
        "orders 0 7\n\norders\t1\t1234567\n",
        r#"[{"topic":"orders","partition":0,"offset":7}, {"Topic":"orders","Partition":"1","Offset":1234567.0,"x":1}]"#,
        "orders,0,7\r\norders,1,\"1,234,567\"\r\n,,\r\n",
        "orders,0,7\rorders,1,1234567\rorders,0,7\r",
        "sep=;\norders;0;7,00;;\norders;1;1.234.567;;\n",
        "Rewind for incident 42,,\n,,\nOffset,Note,TOPIC,Partition\n7,,orders,0\n1234567,\"a, b\",orders,1\n",
        ",orders , 0 , =\"7\"\n,orders,1,'1234567\n# orders,2,5\n",
        "\"orders 0 7\"\n\"orders 1 1234567\"\n",
        "```csv\norders,0,7\norders,1,1234567\n```\n",
        "\"\"\"my group\"\",orders,0,7\";;\n\"my group,orders,1,1234567\";;\n",
        "\u{feff}\n#\n# a note,\"with an open quote\n\"orders\",\"0\",\"7\"\n\"\",\"\"\norders,1,\"1,234,567.000\"\n",
        "orders;0;7.0\norders;1;1\u{202f}234\u{202f}567,00\n",
        "orders:0:7\norders:1:1234567\n",
        "my group , orders , 0 , 7\n'my group,orders,1,1234567\n",
        "caf\u{fffd}\n# caf\u{fffd}\ntopic,partition,offset,note\norders,0,7,caf\u{fffd}\norders,1,1234567\n",
        "orders 0 7,,\norders 1 1234567,,\n",
        "\nTOPIC   PARTITION  NEW-OFFSET\norders  0          7\norders  1          1234567\n",
    ] {
        let expected = [("orders partition 0".to_owned(), 7), ("orders partition 1".to_owned(), 1_234_567)];
        assert_eq!(offsets(text).map_err(|error| error.to_string()), Ok(expected.into()), "{text}");
    }
}

#[test]
fn a_bad_line_is_named() {
    for (text, expected) in [
        ("orders,0,7\n\norders,1\n", "f: line 3: \"orders,1\" is not a row"),
        ("orders,0\norders,1,7\n", "line 1: "),
        ("orders,zero,7\norders,1,7\n", "line 1: the partition \"zero\" is not a whole number"),
        ("orders,0,7\r\norders,1,7.5\r\n", "line 2: the offset \"7.5\" is not a whole number"),
        ("orders,0,1.23457E+11\n", "line 1: the offset \"1.23457E+11\" has an exponent"),
        ("orders;0;1.000\n", "line 1: the offset \"1.000\" could have a decimal mark"),
        ("orders,0,99999999999999999999\n", "is too large"),
        ("orders,-1,7\n", "line 1: no topic has a partition"),
        ("orders,0,7\norders,1,1,234\n", "line 2: some rows name a group"),
        ("topic,partition,offset\norders,1,1,234\n", "line 2: "),
        ("topic,partition,offset\norders,1,\n", "line 2: the offset \"\""),
        ("orders,0,7\norders,0,8\n", "line 2: orders partition 0 has another offset on line 1"),
        ("orders,0,7\n\nError: Assignments can only be reset if the group is inactive\n", "line 3: the export failed"),
        ("orders,0,\"7\norders,1,x\"\n", "line 1: a quote opens here"),
        ("topic,partition,offset,note\norders,0,7,\"a\norders,1,8,b\n", "line 2: a quote opens here"),
        ("orders,0,7\norders,1,\"12", "line 2: a quote opens here"),
        ("[\n{\"topic\":\"orders\",\"partition\":0,\"offset\":7},\n{\"topic\":\"orders\"}]", "line 3: missing field"),
        ("[{\"topic\":\"orders\",\"partition\":0,\"offset\":7,\"offset\":8}]", "line 1: duplicate field"),
        ("orders,0,7\ncaf\u{fffd},orders,0,7\n", "line 2: the group \"caf\u{fffd}\" is not plain UTF-8"),
        ("ord\u{fffd}rs,0,7\n", "line 1: the topic \"ord\u{fffd}rs\" is not plain UTF-8"),
        ("o\0r\0,\x000\0", "is not plain UTF-8"),
        ("[{\"group\":\"\u{fffd}\",\"topic\":\"t\",\"partition\":0,\"offset\":7}]", "line 1: the group"),
        ("orders,0,-2\n", "line 1: the offset -2 is negative"),
        ("orders:0:7\norders:1:\n", "line 2: "),
        ("my grop,orders,0,7\n", "no row for group my group"),
        ("\n\n", "holds no offsets"),
        ("[]", "holds no offsets"),
    ] {
        let error = offsets(text).expect_err(text).to_string();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn no_text_causes_a_panic() {
    let pieces =
        ["orders", "0", "000", ",", ".", ";", " ", "\"", "'", "\n", "é", "e", "-", "[", "{", "topic,partition,offset"];
    let mut random = fastrand::Rng::with_seed(1);
    let parsed = (0..1000).filter(|_| {
        let noise: String = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        offsets(&format!("{}{noise}", ["", "orders,0,1"][random.usize(..2)])).is_ok()
    });
    assert!(parsed.count() > 50);
}

/// Each row as `group partition offset`, in a cluster that has the groups `existing`.
fn rows(text: &str, existing: &[&str]) -> Vec<(String, i32, i64)> {
    let mut file = OffsetsFile::parse("f", text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
    file.match_groups(existing.iter().copied()).unwrap();
    let mut rows = Vec::new();
    for group in file.groups() {
        let offsets = file.offsets_of(group).unwrap();
        rows.extend(offsets.iter().map(|(partition, row)| (group.into(), partition.partition, row.offset)));
    }
    rows
}

#[test]
fn rows_belong_to_the_group_that_the_file_names_in_any_way() {
    let rpk = |group: &str, offset: i64| {
        format!(
            "GROUP        {group}\nCOORDINATOR  0\nSTATE        Empty\nBALANCER     \nMEMBERS      0\nTOTAL-LAG    2\n\n\
             TOPIC  PARTITION  CURRENT-OFFSET  LOG-END-OFFSET  LAG  MEMBER-ID\npay    0          {offset}  40  2\n\n"
        )
    };
    let kafka = |group: &str, offset: i64| {
        format!(
            "\nConsumer group '{group}' has no active members.\n\nGROUP TOPIC PARTITION CURRENT-OFFSET LAG CONSUMER-ID\n\
             {group} pay 0 {offset} 2 -\n{group} pay 1 - - -\n{group} - - - - member-1\n"
        )
    };
    for text in [
        rpk("audit", 38) + &rpk("mailer", 17),
        kafka("audit", 38) + "Warning: Consumer group 'mailer' is rebalancing.\n" + &kafka("mailer", 17),
        "GROUP,audit,\nSTATE,Empty,\nTOPIC,PARTITION,OFFSET\npay,0,38\nGROUP,mailer,\npay,0,17\n".into(),
        "Group ID:\taudit\npay 0 38\nConsumer group: mailer\npay 0 17\npay 1 -1\n".into(),
        "Group name,topic,partition,offset\naudit,pay,0,38\nmailer,pay,0,17\n".into(),
        r#"[{"groupId":"audit","topic":"pay","partition":0,"offset":38},
            {"consumer_group":"mailer","topic":"pay","partition":0,"offset":17}]"#
            .into(),
    ] {
        assert_eq!(rows(&text, &[]), [("audit".into(), 0, 38), ("mailer".into(), 0, 17)], "{text}");
    }
}

#[test]
fn a_line_that_may_matter_and_moves_nothing_is_named() {
    let text = "Rewind\n# a note\ntopic,partition,offset\npay,0,7\npay,1,-\npay,2,-1\n# pay,3,5\nWarn: Partition 4 is empty.\n";
    let warnings = OffsetsFile::parse("f", text).unwrap().warnings();
    let expected =
        ["2; the first is line 5", "1; the first is line 7", "1; the first is line 1", "1; the first is line 8"];
    assert_eq!(warnings.len(), expected.len());
    for (warning, expected) in warnings.iter().zip(expected) {
        assert!(warning.message.contains(expected), "{}", warning.message);
    }
}

/// What a reader or a spreadsheet could take for something else.
#[rustfmt::skip]
const NAME_PIECES: [&str; 40] = [
    "a", "é", "7", " ", ",", ";", "|", ":", "\"", "'", "#", "=", "+", "-", "@", "%41", "\\", "[", "]", "{",
    "Warn: ", "sep=", "Error: ", "] WARN ", "GROUP ", "STATE ", "topic", "partition", "offset", "pay 0 7", "1+1",
    "\u{202e}", "\u{200f}", "\u{a0}", "\u{feff}", "\t", "\n", "\x1b", "\u{fffd}", "kreplay-escaped:",
];

/// One to three groups, each with an offset of its own.
fn random_rows(random: &mut fastrand::Rng, pieces: &[&str]) -> Vec<(String, i32, i64)> {
    let count = random.usize(1..4);
    let mut name = || (0..random.usize(1..5)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
    let names: BTreeSet<_> = (0..count).map(|_| name()).collect();
    names.into_iter().zip(1..).map(|(name, offset)| (name, 0, offset)).collect()
}

#[test]
fn an_export_reads_back_and_is_inert_whatever_the_groups_are_named() {
    let mut random = fastrand::Rng::with_seed(19);
    for _ in 0..1000 {
        let expected = random_rows(&mut random, &NAME_PIECES);
        let partition = TopicPartition::new("pay", 0);

        let text =
            Export::new(expected.iter().map(|(group, _, offset)| (Some(&**group), &partition, Some(*offset)))).csv;

        assert_eq!(rows(&text, &[]), expected, "{text}");
        assert!(!text.contains(['\t', '\x1b', '\u{202e}', '\u{200f}']), "{text:?}");
        let mut cells = text.split([',', ';', '|', '\n']).map(|cell| cell.trim_start_matches([' ', '"']));
        assert!(!cells.any(|cell| cell.starts_with(['=', '+', '-', '@'])), "{text}");
    }
}

/// As Kafka's tool and kreplay 0.1 write them.
#[test]
fn names_that_are_not_escaped_read_back_too() {
    let mut random = fastrand::Rng::with_seed(20);
    let printable = &NAME_PIECES[..NAME_PIECES.len() - 6];
    for _ in 0..1000 {
        let expected = random_rows(&mut random, printable);
        let mut writer = csv::WriterBuilder::new().comment(Some(b'#')).from_writer(Vec::new());
        for (group, _, offset) in &expected {
            writer.write_record([group, "pay", "0", &offset.to_string()]).unwrap();
        }
        let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        let existing: Vec<_> = expected.iter().map(|(group, ..)| group.as_str()).collect();

        assert_eq!(rows(&text, &existing), expected, "{text}");
    }
}
