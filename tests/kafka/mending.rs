//! `--set` and `--unset` in a replay of JSON. `schemas` has those of Avro and Protobuf.

use harness::Record;
use serde_json::json;

use crate::topics::{ALL, Topics, counter, frozen};

fn text(bytes: &Option<Vec<u8>>) -> &str {
    std::str::from_utf8(bytes.as_deref().unwrap()).unwrap()
}

#[test]
fn only_what_was_edited_changes() {
    let topics = Topics::empty(1);
    let value =
        r#"{ "z": 123456789012345678901234567890.10, "amount" : "42", "s": "\u00e9", "old": [1], "p": "{\"id\": 1}" }"#;
    let record = Record::new("k", value).with_header("retry-1", "").with_header("trace", "a").with_header("trace", "b");
    topics.produce(&[record.with_header("kept", [0xFF])]);
    let edits = r#"--set value:amount=int(value.amount) --set value:currency="EUR" --unset value:old --unset header:retry-*
        --set header:trace=key --set key="new" --set value:p.id=2 --unset value:absent"#;

    let run = topics.replay(&format!("{ALL} --job-id j {edits}"));

    let [copy] = &topics.copies()[..] else { panic!("{run}") };
    assert_eq!(
        text(&copy.value),
        r#"{ "z": 123456789012345678901234567890.10, "amount" : 42, "s": "\u00e9", "p": "{\"id\": 2}","currency":"EUR" }"#
    );
    assert_eq!((text(&copy.key), copy.header("trace"), copy.header("retry-1")), ("new", Some("k"), None));
    assert_eq!(copy.headers.iter().filter(|(name, _)| name == "trace").count(), 1);
    assert!(copy.headers.contains(&("kept".into(), Some(vec![0xFF]))));
    let places = "value:old,header:retry-*,value:amount,value:currency,header:trace,key,value:p.id";
    assert_eq!(copy.header("x-replay-mended"), Some(places));
    topics.verify(&format!("{ALL} --job-id j {edits}")).run().exits(0);
    topics.verify(&format!("{ALL} --job-id j")).run().exits(5);
}

/// A job whose only edit is a literal is made in the splice, while `verify` makes it the general way.
#[test]
fn a_single_literal_is_set_in_every_codec_whatever_else_a_record_holds() {
    let value = |number: usize, status: &str| {
        let (front, padding) = (["", "\u{feff}"][number % 2], "x\\n".repeat(number % 90));
        format!(
            r#"{front}{{"s":{number},"in":{{"status":0}}, "status" : {status},"note":"{padding}","é":[-1.5,null]}}"#
        )
    };
    let statuses = [r#""PAID""#, r#""RETRY""#, "null", r#"{"a":[1]}"#, "12345678901234567890123"];
    let own_headers = [None, Some("trace"), Some("x-original-topic"), Some("x-replay-mended"), None, None, None];
    let records = Vec::from_iter((0..6000).map(|number| {
        let record = Record::new(format!("k{number}"), value(number, statuses[number % 5]));
        own_headers[number % 7].into_iter().fold(record, |record, name| record.with_header(name, "own"))
    }));
    let flags = format!(r#"{ALL} --job-id j --set value:status="RETRY""#);

    for codec in ["none", "lz4", "zstd", "snappy", "gzip"] {
        let topics = Topics::empty(1);
        topics.kafka.producer(&[("compression.type", codec)]).send(&topics.source, &records);
        topics.replay(&flags);

        let copies = topics.copies();
        assert_eq!(copies.len(), records.len(), "{codec}");
        for (number, copy) in copies.iter().enumerate() {
            assert_eq!(text(&copy.value), value(number, r#""RETRY""#), "{codec}");
            let unchanged = (number % 7 == 3).then_some("own");
            let mended = if number % 5 == 1 { unchanged } else { Some("value:status") };
            assert_eq!(copy.header("x-replay-mended"), mended, "{codec}, {number}");
            assert_eq!(copy.header("x-kept-original-topic").is_some(), number % 7 == 2, "{codec}, {number}");
            assert_eq!((&copy.key, copy.origin().1), (&records[number].key, number as i64), "{codec}");
        }
        topics.verify(&flags).run().exits(0);
    }
}

#[test]
fn a_repeated_name_in_one_record_among_plain_ones_is_set_each_time() {
    let topics = Topics::empty(1);
    topics.produce(&[r#"{"n":1}"#, r#"{"n":1,"m":0,"n":2}"#, r#"{"n":3}"#].map(|value| Record::new("k", value)));

    topics.replay(&format!("{ALL} --set value:n=7"));

    let copies = topics.copies();
    let values = Vec::from_iter(copies.iter().map(|copy| text(&copy.value)));
    assert_eq!(values, [r#"{"n":7}"#, r#"{"n":7,"m":0,"n":7}"#, r#"{"n":7}"#]);
}

#[test]
fn a_dry_run_shows_before_and_after() {
    let topics = Topics::filled(1, 2);
    let flags = format!(r#"{ALL} --dry-run --set value:n=1 --unset value:note"#);

    topics.for_humans(&flags).run().exits(0).says("value:n").says("0 -> 1");
    let records = topics.command(&flags).run().exits(0).events_of("record");

    assert_eq!(records[0]["changes"][1], json!({ "place": "value:n", "before": 0, "after": 1 }));
    assert_eq!(records[1]["changes"].as_array().unwrap().len(), 1, "a field that is right already has not changed");
    assert_eq!(topics.copies(), []);
}

#[test]
fn a_record_that_an_edit_fails_on_is_undecided() {
    let topics = Topics::empty(1);
    topics.produce(&[r#"{"n":"1"}"#, "no JSON", r#"{"n":"x"}"#, r#"{"n":4}"#].map(|value| Record::new("k", value)));
    let flags = format!("{ALL} --set value:n=int(value.n)");
    let mended = |topics: &Topics<'_>| {
        let copies = topics.copies().into_iter();
        Vec::from_iter(copies.map(|copy| (text(&copy.value).to_owned(), copy.header("x-replay-mended").is_some())))
    };

    topics.refused(&flags, "undecided");
    topics.replay(&format!("{flags} --undecided skip"));
    assert_eq!(mended(&topics), [(r#"{"n":1}"#.into(), true), (r#"{"n":4}"#.into(), false)]);

    let topics = topics.afresh(1);
    topics.replay(&format!("{flags} --undecided keep --job-id j"));
    assert_eq!(mended(&topics)[1..3], [("no JSON".into(), false), (r#"{"n":"x"}"#.into(), false)]);
    topics.verify(&format!("{flags} --undecided keep --job-id j")).run().exits(0);
}

#[test]
fn a_mended_replay_resumes_with_the_same_edits_only() {
    let topics = Topics::filled(2, 400).afresh(3);
    let job = format!("{ALL} --job-id j --partitioner murmur2");
    let edits = r#"--set key="k"+string(value.n) --set value:n=value.n+1"#;
    topics.under_way(&format!("{job} {edits} --messages-per-second 200")).kill();

    topics.refused(&job, "other-mapping");
    topics.refused(&format!("{job} {edits}0"), "other-mapping");
    let run = topics.replay(&format!("{job} {edits}"));

    assert!(counter(&run, "already_written") > 0 && counter(&run, "written") > 0, "{run}");
    assert_eq!(counter(&topics.kafka.kreplay("").args(frozen(&run)).run().exits(0), "written"), 0);
    let copies = topics.copies();
    let places = std::collections::BTreeSet::from_iter(copies.iter().map(|copy| (&copy.key, copy.partition)));
    assert_eq!((copies.len(), places.len()), (800, 400), "records are placed by their new keys");
    for copy in &copies {
        assert!(text(&copy.value).starts_with(&format!(r#"{{"n":{},"#, copy.origin().1 + 1)), "{copy:?}");
    }
    topics.verify(&format!("{job} {edits}")).run().exits(0);
}

#[test]
fn edits_are_not_added_to_a_job_that_began_without() {
    let topics = Topics::filled(1, 5);
    topics.command(&format!("{ALL} --job-id j --limit 2")).run().exits(0);
    topics.refused(&format!("{ALL} --job-id j --set value:n=9"), "other-mapping");
}

#[test]
fn a_saved_plan_holds_its_edits() {
    let topics = Topics::filled(1, 3);
    let dir = tempfile::tempdir().unwrap();
    topics.command(&format!("{ALL} --dry-run --save-plan plan.json --set value=value.status")).dir(&dir).run().exits(0);
    let with_plan = |words: &str| topics.kafka.kreplay(format!("{words} --plan plan.json")).dir(&dir).run();

    with_plan("replay --set value=1").exits(2);
    with_plan("replay").exits(0);

    assert_eq!(Vec::from_iter(topics.copies().iter().map(|copy| text(&copy.value))), ["created"; 3]);
    with_plan("verify").exits(0).says("mended");
}

#[test]
fn an_edit_that_cannot_work_is_a_usage_error() {
    let topics = Topics::filled(1, 1);
    for (edit, words) in [
        ("--set header:x-original-offset=1", "kreplay's own"),
        ("--unset header:X-Replay-Job-Id", "kreplay's own"),
        ("--unset header:x-original-*", "kreplay's own"),
        ("--set value:n", "no new value"),
        ("--set n=1", "names no place"),
        ("--set value:currency=EUR", "EUR"),
        ("--unset value:items.0 --unset value:items.1", "names another item"),
        ("--set value:n=(", "value:n"),
    ] {
        topics.for_humans(&format!("{ALL} {edit}")).run().exits(2).says("error[edit]").says(words);
    }
}

#[test]
fn a_record_that_an_edit_makes_too_large_is_named_by_the_dry_run() {
    let topics = Topics::with(1, &[], &[("max.message.bytes", "3000")]);
    topics.produce(&[Record::new("k", "{}"), Record::new("k".repeat(2000), "{}")]);
    let flags = format!("{ALL} --compression none --set value:copy=string(key) --dry-run");
    topics.for_humans(&flags).run().exits(1).says("error[too-large]: offset 1");
}

#[test]
fn a_condition_leaves_the_other_records_as_they_are() {
    let topics = Topics::empty(1);
    let others = r#"{"cur":"USD","price":19.90,"id":123456789012345678901234,"tags":[{"z":1,"a":1e3}]}"#;
    topics.produce(&[others, r#"{"cur":"USD"}"#, &others.replace("USD", "EU")].map(|value| Record::new([0xFF], value)));
    let edits = r#"--set value:price=value.cur=="EU"?value.id:value.price --set value:tags.0=value.cur=="EU"?0:value.tags[0]
        --set key=value.cur=="EU"?"k":key --set header:h=value.cur=="EU"?"v":headers.h"#;

    topics.replay(&format!("{ALL} --job-id j {edits}"));

    let copies = topics.copies();
    harness::assert_replayed(&copies[..2], &topics.originals()[..2], &topics.source, "j");
    let mended = r#"{"cur":"EU","price":123456789012345678901234,"id":123456789012345678901234,"tags":[0]}"#;
    assert_eq!((text(&copies[2].key), text(&copies[2].value), copies[2].header("h")), ("k", mended, Some("v")));
}
