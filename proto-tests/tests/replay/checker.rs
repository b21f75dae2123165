//! The judge. It works from the brokers' logs alone, and shares no code with the engine.

use std::collections::BTreeMap;

use proto_tests::batch::Record;
use proto_tests::cluster::{Log, State, Stored};

use crate::rig::{JOB, destination_of};

const ORIGINAL_TIMESTAMP: &str = "x-original-timestamp";

/// A source partition, and the destination partition that some of its records go to.
pub type Stream = (i32, i32);

/// What should become of one source topic.
pub struct Expected {
    source: String,
    /// What each stream should hold: source offsets and their records, in order.
    pub streams: BTreeMap<Stream, Vec<(i64, Record)>>,
}

/// A record that was stored again.
pub struct Double<'a> {
    pub stream: Stream,
    pub offset: i64,
    /// It is the first record of its stream.
    pub opens_stream: bool,
    pub first: &'a Stored,
    pub again: &'a Stored,
}

#[derive(Default)]
pub struct Findings<'a> {
    /// Records that are not there yet, by source partition. None is followed by one that is.
    pub lacking: BTreeMap<i32, usize>,
    /// In the order of each destination partition's log.
    pub doubles: Vec<Double<'a>>,
}

/// The records that a consumer at `read_committed` sees, with their offsets.
pub fn committed(log: &Log) -> impl Iterator<Item = (i64, Record)> {
    let visible = log.records().filter(|(stored, _)| !stored.batch.control && !log.is_aborted(&stored.batch));
    visible.map(|(Stored { batch, .. }, record)| {
        (batch.offset_of(record), Record { offset_delta: 0, timestamp: batch.timestamp_of(record), ..record.clone() })
    })
}

impl Expected {
    /// `place` gives the destination of a source record, or `None` if it is not chosen.
    pub fn of(state: &State, topic: &str, place: impl Fn(i32, i64, &Record) -> Option<i32>) -> Self {
        let mut expected = Self { source: topic.into(), streams: BTreeMap::new() };
        for (source, log) in (0..).zip(&state.topics[topic].partitions) {
            for (offset, record) in committed(log) {
                if let Some(destination) = place(source, offset, &record) {
                    expected.streams.entry((source, destination)).or_default().push((offset, record));
                }
            }
        }
        expected
    }

    pub fn count(&self) -> u64 {
        self.streams.values().map(|records| records.len() as u64).sum()
    }

    /// Panics unless each stream, with its repeats left out, is an exact copy of the front of what is expected.
    pub fn check<'a>(&self, state: &'a State) -> Findings<'a> {
        assert_eq!(state.violations, [""; 0]);
        let (mut findings, mut firsts) = (Findings::default(), BTreeMap::<Stream, Vec<&Stored>>::new());
        let logs = state.topics.get(&destination_of(&self.source)).into_iter().flat_map(|topic| &topic.partitions);
        for (destination, log) in (0..).zip(logs) {
            for (stored, record) in log.records().filter(|(stored, _)| stored.arrival.is_some()) {
                let number = |name| record.header(name).unwrap().parse::<i64>().unwrap();
                let (stream, offset) =
                    ((number("x-original-partition") as i32, destination), number("x-original-offset"));
                let due = self.streams.get(&stream).map_or(&[][..], Vec::as_slice);
                let Ok(index) = due.binary_search_by_key(&offset, |(offset, _)| *offset) else {
                    panic!("offset {offset} is in stream {stream:?}, and does not belong there");
                };
                check_copy(record, &self.source, stream.0, &due[index]);
                let firsts = firsts.entry(stream).or_default();
                if let Some(&first) = firsts.get(index) {
                    findings.doubles.push(Double { stream, offset, opens_stream: index == 0, first, again: stored });
                } else {
                    let next = due[firsts.len()].0;
                    assert_eq!(offset, next, "lost or reordered: stream {stream:?} has offset {offset} before {next}");
                    firsts.push(stored);
                }
            }
        }
        for (stream, due) in &self.streams {
            if let lacking @ 1.. = due.len() - firsts.get(stream).map_or(0, Vec::len) {
                *findings.lacking.entry(stream.0).or_default() += lacking;
            }
        }
        findings
    }
}

fn check_copy(copy: &Record, topic: &str, partition: i32, (offset, original): &(i64, Record)) {
    let mut added = vec![
        ("x-replayed", "true".to_owned()),
        ("x-replay-job-id", JOB.to_owned()),
        ("x-original-topic", topic.to_owned()),
        ("x-original-partition", partition.to_string()),
        ("x-original-offset", offset.to_string()),
    ];
    if copy.header(ORIGINAL_TIMESTAMP).is_some() {
        added.push((ORIGINAL_TIMESTAMP, original.timestamp.to_string()));
    } else {
        assert_eq!(copy.timestamp, original.timestamp, "the time of offset {offset}");
    }
    let mut headers = original.headers.clone();
    for (name, _) in headers.iter_mut().filter(|(name, _)| name.starts_with(b"x-original-")) {
        name.splice(..2, *b"x-kept-");
    }
    headers.extend(added.into_iter().map(|(name, value)| (name.into(), Some(value.into()))));
    assert_eq!((&copy.key, &copy.value, &copy.headers), (&original.key, &original.value, &headers));
}
