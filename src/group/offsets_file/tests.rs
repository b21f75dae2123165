use super::*;

fn offsets(text: &str) -> Result<Vec<(String, i64)>> {
    let file = OffsetsFile::parse("f", text)?;
    Ok(file.require_rows_of("my group")?.map(|row| (row.place.to_string(), row.offset)).collect())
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
        ("orders,0,\"7\norders,1,x\"\n", "line 2: "),
        ("[\n{\"topic\":\"orders\",\"partition\":0,\"offset\":7},\n{\"topic\":\"orders\"}]", "line 3: missing field"),
        ("[{\"topic\":\"orders\",\"partition\":0,\"offset\":7,\"offset\":8}]", "line 1: duplicate field"),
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
