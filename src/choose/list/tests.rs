use super::*;

/// The ids, and the warnings' messages.
fn load(file: impl AsRef<[u8]>, format: &ListFormat) -> Result<(Vec<Vec<u8>>, Vec<String>)> {
    let (mut ids, mut damage) = (Vec::new(), Damage::default());
    let mut insert = |id: &[u8]| {
        ids.push(id.to_vec());
        Ok(())
    };
    let warnings = read(crate::text_file::decoded(file.as_ref()), "ids", format, &mut damage, &mut insert)?;
    damage.check()?;
    Ok((ids, warnings.into_iter().map(|warning| warning.message).collect()))
}

fn column() -> ListFormat {
    ListFormat::Column("pay_id".into())
}

fn pattern(text: &str) -> ListFormat {
    ListFormat::pattern(text).unwrap()
}

#[test]
fn every_form_gives_the_same_ids_without_a_warning() {
    let plain = [
        "a1\n007\n",
        "a1\r\n\r\n007",
        "a1\r007\r\x1a",
        "\u{feff}a1\n\u{feff}007\n",
        "\"a1\"\n=\"007\"\n",
        "b'a1'\n007",
        "```\na1\n007\n```\n",
    ];
    let tables = [
        "n,pay_id\n1,a1\n2,007\n",
        "Pay ID;amount\r\na1;1,50\r\n;\r\n007;2,00\r\n",
        "Payments, March\n\nn\tPAY_ID\tnote\n1\ta1\t\"Big\" box\n2\t007\t5\" nail\n",
        "sep=:\nn:pay_id\n1:a1\n2:007\n",
        "\"note\",\"pay_id\"\n\"x, \"\"y\"\"\n\nz\",\"a1\"\n\"\", \"007\"\n",
        "n,pay_id\n1,a1\n\u{feff}pay_id,n\n007,2\n",
        "n,pay_id\n1,a1\n2,\"=\"\"007\"\"\"\n",
        "PAY_ID,pay_id\nx,a1\ny,007\n",
        "```csv\nn,pay_id\n1,a1\n2,007\n```\n",
        "pay_id\na1\n\"007\"\n",
        " n | pay_id\n---+-------\n\"1 | a1\n 2 | 007\n(2 rows)\n\n",
        " pay_id\n-------\n a1\n 007\n(2 rows)\n",
        "+--------+\n| pay_id |\n+--------+\n| a1     |\n| 007    |\n+--------+\n2 rows in set (0.00 sec)\n",
        "{\"pay_id\":\"a1\"}\r\n\r\n{\"n\":{\"pay_id\":1},\"pay_id\":\"007\"}",
    ];
    let logs =
        ["ok id=a1 took 3ms\nfailed\nok id=\x1b[1m007\x1b[0m\n", "ok id=a1 ok ref=007", "ok id=a1\nok\u{a0}id=007\n"];
    let formats = [ListFormat::Plain, column(), pattern(r"ok id=(\w+)|ok ref=(\w+)")];
    for (format, files) in formats.iter().zip([&plain[..], &tables, &logs]) {
        for file in files {
            assert_eq!(load(file, format).unwrap(), (vec![b"a1".into(), b"007".into()], vec![]), "{file:?}");
        }
    }
}

#[test]
fn json_numbers_keep_every_digit() {
    let (ids, _) = load(r#"{"order":{"id":9007199254740993}}"#, &ListFormat::Column("order.id".into())).unwrap();
    assert_eq!(ids, [b"9007199254740993"]);
}

#[test]
fn what_cannot_be_read_is_refused_at_its_line() {
    for (format, file, expected) in [
        (ListFormat::Plain, "n,pay_id\n1,a1\n", "line 1: \"n,pay_id\" looks like a row"),
        (ListFormat::Plain, "{\"id\":1}\n", "line 1: \"{\\\"id\\\":1}\" looks like JSON"),
        (ListFormat::Plain, " id\n----\n 1\n", "line 2: it looks like part of a table"),
        (ListFormat::Plain, "12\n1.23457E+17\n", "line 2: \"1.23457E+17\" is a number as a spreadsheet"),
        (ListFormat::Plain, "12\na\u{fffd}\n", "line 2: \"a\u{fffd}\" has a control character or a lost one"),
        (column(), "pay_id;n\n12;1\n1,23457E+17;2\n", "(1 of 2 ids are like it)"),
        (column(), "n,pay_ix\n1,a1\n", "no column is named \"pay_id\"; line 1 has \"n\", \"pay_ix\""),
        (column(), "pay_id,pay_id\n1,2\n", "columns 1 and 2 are both named"),
        (column(), "name,pay_id\nDoe, Jo,a1\n", "line 2: the header has 2 cells and this row 3"),
        (column(), "pay_id,n\na1,1\na2;2\n", "line 3: the header has 2 cells and this row 1"),
        (column(), "pay_id,note\na1,\"open\na2,x\n", "line 2: a quote is opened"),
        (column(), "pay_id,note\na1,\"open\na2,\"x\"\n", "line 2: a quote is opened"),
        (column(), "{\"pay_id\":1}\n{\"pay_id\":2", "line 2: \"{\\\"pay_id\\\":2\" is not one whole JSON value"),
        (column(), "{\"payId\":1}\n", "has the field \"pay_id\""),
        (column(), "[{\"pay_id\":1}]\n", "JSON array"),
        (column(), "[\n  {\n    \"pay_id\": 1\n", "line 1: it starts a JSON array"),
        (column(), "{\"pay_id\":1,\"amount\":NaN}\n", "no NaN"),
    ] {
        let error = load(file, &format).unwrap_err();
        assert!(error.to_string().contains(expected), "{file:?}: {error}");
    }
}

#[test]
fn what_is_odd_gets_one_warning() {
    for (format, file, count, expected) in [
        (ListFormat::Plain, &b"payment_id\na1\n"[..], 2, "line 1: \"payment_id\" looks like a heading"),
        (ListFormat::Plain, b"a1\n a2\na3\xc2\xa0\n", 3, "line 2: \" a2\" is taken without the spaces"),
        (ListFormat::Plain, b"a1\ncaf\xe9\n", 2, "line 2: \"café\" is from a file that is not UTF-8"),
        (ListFormat::Plain, b"1.23457E+17\n1E+17\n", 2, "(and 1 more like it)"),
        (ListFormat::Plain, b"123456789012345000\n", 1, "rounded"),
        (ListFormat::Plain, b"41\n42.0\n", 2, "decimal"),
        (ListFormat::Plain, "cafe\u{301}\n".as_bytes(), 1, "an accent as a character of its own"),
        (column(), b"pay_id,n\n999,1\n\"1,000\",2\n", 2, "line 3: \"1,000\" has separators"),
        (
            column(),
            "pay_id;n\n1.000;1\n1\u{a0}000\u{a0}000;2\n1.5;3\n".as_bytes(),
            3,
            "plain number (and 1 more like it)",
        ),
        (column(), b"n,pay_id\n1,41\nTotal,41\n", 2, "line 3: \"41\" seems to be from a row of totals"),
        (ListFormat::Plain, b"'007\n", 1, "quote mark"),
        (ListFormat::Plain, b"INFO done 7\n", 1, "--ids-pattern"),
        (ListFormat::Plain, b"\n", 0, "it holds no ids"),
        (column(), b"n,pay_id\n1,a1\n2,\n3,NULL\n", 1, "line 3: \"\" holds no id"),
        (column(), b"{\"pay_id\":1}\n{\"pay_id\":null}\n", 1, "line 2"),
        (pattern(r"id=(\d+)"), b"id=12ab\n", 1, "cut ids short"),
        (pattern(r"id=(\S+)"), b"id=12\nid=13, done\n", 2, "line 2: \"13,\" ends in punctuation"),
        (pattern(r"(\d*)"), "é1".as_bytes(), 1, "holds no id"),
    ] {
        let (ids, warnings) = load(file, &format).unwrap();
        assert!(ids.len() == count && warnings.len() == 1 && warnings[0].contains(expected), "{ids:?} {warnings:?}");
    }
}

#[test]
fn any_id_survives_being_printed_and_read() {
    let mut random = fastrand::Rng::with_seed(6);
    let pieces = [
        "b", "\"", "'", "\\", ",", " ", "\n", "\0", "--", "é", "\u{feff}", "1", "E+1", "NULL", "=", "{", "[", "|",
        "```",
    ];
    let mut ids: Vec<Vec<u8>> = vec![b"\xff\x00".into()];
    ids.extend(
        (0..20_000).map(|_| (0..random.usize(1..5)).flat_map(|_| random.choice(pieces).unwrap().bytes()).collect()),
    );
    for id in ids {
        let line = list_line(&id);
        assert_eq!(load(&*line, &ListFormat::Plain).map(|read| read.0).ok(), Some(vec![id.clone()]), "{line}");
    }
    assert_eq!(list_line(b"pay-1"), "pay-1");
}

#[test]
fn a_pattern_must_compile_and_capture() {
    assert!(ListFormat::pattern("id=(").unwrap_err().to_string().ends_with("unclosed group"));
    assert!(ListFormat::pattern(r"id=\d+").unwrap_err().to_string().contains("no capture group"));
}

#[test]
fn an_endless_line_is_refused() {
    let text = crate::text_file::decoded(std::io::repeat(b'a'));
    let error = read(text, "ids", &ListFormat::Plain, &mut Damage::default(), &mut |_| Ok(())).unwrap_err();
    assert!(error.to_string().contains("over the limit of 16 MiB"), "{error}");
}
