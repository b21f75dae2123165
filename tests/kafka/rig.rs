//! The launcher and the harness themselves: the other tests are only as good as these.

use std::process::Command;

use harness::{CODECS, Kreplay, Record, Running, now_ms, unique, wait_until};

#[test]
fn the_judge_reads_back_exactly_what_it_wrote() {
    let kafka = harness::shared();
    let mut nulls = Record::default().with_header("twice", "").with_header("twice", "2");
    nulls.headers.push(("null".into(), None));
    let records = [nulls, Record::new("", ""), Record::new([0, 255], "value".repeat(100))];
    let written: Vec<_> = (0..).zip(records).map(|(offset, r)| Record { offset, ..r.on(1).at(now_ms()) }).collect();

    for codec in CODECS {
        let topic = kafka.topic(2);
        kafka.producer(&[("compression.type", codec)]).send(&topic, &written);
        assert_eq!(kafka.read(&topic), written, "{codec}");
        assert_eq!(kafka.watermarks(&topic), [(0, 0), (0, 3)]);
        assert_eq!(kafka.batches(&topic, 1).last().unwrap().codec, codec);
    }
}

#[test]
fn the_judge_tells_committed_from_aborted_and_open() {
    let kafka = harness::shared();
    let topic = kafka.topic(1);
    let producer = kafka.transactional_producer(&[]);
    for end in [Some(harness::Producer::abort as fn(&_)), Some(harness::Producer::commit), None] {
        producer.begin();
        producer.send(&topic, &Record::series(0, 2));
        end.inspect(|end| end(&producer));
    }

    let offsets = |records: Vec<Record>| records.iter().map(|record| record.offset).collect::<Vec<_>>();
    assert_eq!(offsets(kafka.read(&topic)), [0, 1, 3, 4, 6, 7]);
    assert_eq!(offsets(kafka.read_committed(&topic)), [3, 4]);
}

#[test]
fn changes_to_topics_and_groups_have_taken_effect_on_return() {
    let kafka = harness::shared();
    let (topic, group) = (kafka.topic_with(2, &[("retention.ms", "86400000")]), unique("group"));
    kafka.produce(&topic, &Record::series(0, 10));

    kafka.delete_records(&topic, 0, 4);
    assert_eq!(kafka.watermarks(&topic)[0], (4, 10));
    kafka.commit(&group, &topic, &[(0, 7)]);
    assert_eq!(kafka.committed(&group, &topic), [Some(7), None]);
    kafka.alter_topic(&topic, &[("max.message.bytes", "5000")]);
    let described = kafka.tool("topics", format!("--describe --topic {topic}"));
    described.exits(0).says("max.message.bytes=5000").says("retention.ms=86400000");
    kafka.delete_topic(&topic);
    assert!(!kafka.topic_exists(&topic));
}

#[test]
fn the_runner_finds_the_binary() {
    assert!(Kreplay::new("--version").run().code.is_some());
}

#[test]
fn a_broker_ends_when_its_owner_is_killed() {
    let mut sleep = Command::new("sleep");
    let mut owner = sleep.arg("300").spawn().unwrap();
    let dir = std::env::temp_dir().join(unique("kreplay-kafka"));
    let mut start = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/kafka"));
    start.arg("start").arg(&dir).args(["--owner", &owner.id().to_string()]);
    let _starting = Running::start(start, b"");
    let pid = || std::fs::read_to_string(dir.join("0.pid")).unwrap_or_default().trim().to_owned();
    wait_until("the broker is launched", || !pid().is_empty());
    let broker = pid();
    let is_running = || Command::new("sh").args(["-c", "kill -0 $0", &broker]).output().unwrap().status.success();
    assert!(is_running());

    owner.kill().unwrap();
    owner.wait().unwrap();

    wait_until("the broker and its data are gone", || !is_running() && !dir.exists());
}
