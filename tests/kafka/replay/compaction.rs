//! Sources that are compacted while a job works on them.

use harness::{Record, wait_until};

use crate::topics::{Topics, counter, noise};

#[test]
fn chosen_records_that_compaction_removes_stop_the_run_and_verify_names_the_cause() {
    let eager = [("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0")];
    let topics = Topics::with(1, &eager, &[]);
    // Far more than kreplay reads ahead.
    let value = noise(1, 800_000);
    topics.produce(&(0..60).map(|n| Record::new(format!("k{}", n % 2), &*value)).collect::<Vec<_>>());
    let flags = "--range 0:0-59 --job-id job --expect 60";
    let mut running = topics.under_way(&format!("{flags} --messages-per-second 10"));
    running.signal("STOP");
    topics.kafka.alter_topic(&topics.source, &[("cleanup.policy", "compact")]);
    wait_until("the source is compacted", || {
        topics.produce(&[Record::new("rolls", "the segment")]);
        topics.originals_where(|record| record.offset < 60).len() == 2
    });
    running.signal("CONT");

    let run = running.wait().exits(4).says("compaction removed chosen records");

    assert_eq!(run.events_of("error")[0]["code"], "gaps");
    assert!(counter(&run, "written") < 58, "{run}");
    topics.verify(flags).run().exits(3).says("compaction");
    topics.verify("--range 0:0-59 --job-id job").run().exits(5).says("is compacted");
}
