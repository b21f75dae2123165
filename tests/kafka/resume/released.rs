//! Jobs that kreplay 0.1.0 left half done. `v0.1.0/` holds the log files of their destinations, as the broker stored
//! them when that release was killed.

use harness::{Record, unique};

use crate::topics::{Topics, counter};

const SOURCE: &str = "orders-of-v0.1.0";
const RECORDS: i64 = 60;
const FROZEN: &str = "--job-id incident-42 --range 0:0-59,1:0-59";

/// Every tenth is a dead letter with a provenance header of its own, which that release dropped.
fn originals() -> Vec<Record> {
    let record = |partition, n: i64| {
        let record = Record::new(format!("k{}", n % 17), format!("{partition}-{n}")).on(partition);
        let record = record.at(1_714_312_800_000 + n * 1000);
        if n % 10 == 3 { record.with_header("x-original-offset", (n * 7).to_be_bytes()) } else { record }
    };
    (0..2).flat_map(|partition| (0..RECORDS).map(move |n| record(partition, n))).collect()
}

fn stored(job: &str, partition: i32) -> Vec<u8> {
    std::fs::read(format!("{}/tests/kafka/resume/v0.1.0/{job}-{partition}.log", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn a_half_done_job_finishes_from_its_frozen_command_and_verifies() {
    let kafka = harness::shared();
    kafka.create_topic(SOURCE, 2, &[]);
    kafka.produce(SOURCE, &originals());
    let jobs = [
        ("plain", 2, ""),
        ("by-key", 3, "--partitioner murmur2 --timestamps now"),
        ("not-idempotent", 2, "-X enable.idempotence=false"),
    ];
    for (job, partitions, flags) in jobs {
        let topics = Topics { kafka, source: SOURCE.into(), destination: unique("replay") };
        kafka.create_topic(&topics.destination, partitions, &[]);
        (0..partitions)
            .for_each(|partition| kafka.append_segment(&topics.destination, partition, &stored(job, partition)));
        let half = topics.copies();
        assert!((20..100).contains(&half.len()), "{job}");
        // An application has since forwarded one of them.
        kafka.producer(&[("enable.idempotence", "true")]).send(&topics.destination, &half[5..6]);
        let frozen = format!("{FROZEN} {flags}");

        let run = topics.replay(&frozen);

        assert_eq!(counter(&run, "already_written"), half.len() as u64, "{run}");
        assert_eq!(counter(&run, "written"), 120 - half.len() as u64, "{run}");
        let mut origins: Vec<_> = topics.copies().iter().map(Record::origin).collect();
        origins.sort_unstable();
        origins.dedup();
        assert_eq!((origins.len(), kafka.offsets_written(&topics.destination)), (120, 121), "{job}");
        let proof = topics.verify(&format!("{frozen} --json")).run().exits(0);
        assert_eq!([counter(&proof, "found"), counter(&proof, "forwarded")], [120, 1]);
    }
}
