//! The two recoveries that need no copy, with a real consumer that committed records without handling them.

use harness::{Record, now_ms, unique};

use super::consumer::Consumer;
use super::kreplay_group;

const RECORDS: i64 = 50;

struct Incident {
    topic: String,
    group: String,
    /// The time of offset 0. Each later offset is a second newer.
    t0: i64,
    handled: Vec<(i32, i64)>,
}

impl Incident {
    /// The consumer commits all three partitions to their ends, and drops what `is_dropped` picks.
    fn stage(is_dropped: impl Fn(i32, i64) -> bool) -> Self {
        let kafka = harness::shared();
        let (topic, group, t0) = (kafka.topic(3), unique("group"), now_ms() - 600_000);
        let records = (0..3).flat_map(|partition| Record::series(partition, RECORDS as usize).into_iter().zip(0..));
        kafka.produce(&topic, &records.map(|(record, n)| record.at(t0 + n * 1000)).collect::<Vec<_>>());
        let mut handled = Consumer::subscribed(&group, &topic, &[]).read_and_commit(3 * RECORDS as usize);
        handled.retain(|&(partition, offset)| !is_dropped(partition, offset));
        assert_eq!(kafka.committed(&group, &topic), [Some(RECORDS); 3]);
        Self { topic, group, t0, handled }
    }

    /// Rewinds the group, and runs the mended consumer for as many records as the reset said it would get.
    fn recover(&mut self, flags: &str, stdin: &str) {
        let Self { topic, group, .. } = self;
        let reset = kreplay_group(format!("reset {group} {flags} --wait 1m --execute --json")).stdin(stdin).run();
        let again = reset.exits(0).summary()["reprocessed"].as_u64().unwrap();
        let mut following = kreplay_group(format!("describe {group} --until-caught-up")).spawn();
        following.await_output(&format!("{again} of {again} offsets to go"));
        self.handled.extend(Consumer::subscribed(group, topic, &[]).read_and_commit(again as usize));
        following.wait().exits(0).says("Caught up");
    }

    fn handled_in(&self, partition: i32) -> Vec<i64> {
        self.handled.iter().filter(|handled| handled.0 == partition).map(|handled| handled.1).collect()
    }
}

#[test]
fn the_whole_group_is_rewound_to_when_the_fault_began() {
    let mut incident = Incident::stage(|_, offset| offset >= 30);

    // A time is seldom known exactly, so a few records come twice.
    incident.recover(&format!("--to-datetime {}", incident.t0 + 27_500), "");

    for partition in 0..3 {
        assert_eq!(incident.handled_in(partition), (0..30).chain(28..RECORDS).collect::<Vec<_>>());
    }
}

#[test]
fn only_the_affected_partitions_are_rewound_to_exact_offsets() {
    let mut incident = Incident::stage(|partition, offset| offset >= [12, RECORDS, 41][partition as usize]);

    incident.recover("--from-file -", &format!("{0},0,12\n{0},2,41\n", incident.topic));

    for partition in 0..3 {
        assert_eq!(incident.handled_in(partition), (0..RECORDS).collect::<Vec<_>>());
    }
}
