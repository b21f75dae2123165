//! A consumer drops a third of 100,000 payments and commits them all. Each is then handled exactly once.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use harness::rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use harness::rdkafka::{ClientConfig, Message};
use harness::{PATIENCE, Record, unique};
use serde_json::Value;

use super::{EVERYTHING, FIRST_ID, Stage, lines, warnings};

const PAYMENTS: u64 = 100_000;
const PARTITIONS: u64 = 6;
const CUSTOMERS: u64 = 5_000;

fn payment(n: u64) -> Record {
    let (id, customer) = (FIRST_ID + n, n % CUSTOMERS);
    let value = format!(r#"{{"payment":{{"id":{id}}},"cents":{}}}"#, n % 9_000);
    Record::new(format!("customer-{customer}"), value).on((customer % PARTITIONS) as i32)
}

fn id_of(value: &[u8]) -> u64 {
    serde_json::from_slice::<Value>(value).unwrap()["payment"]["id"].as_u64().unwrap()
}

/// Joins a group, reads `count` payments, commits them, and returns their ids.
fn consume(config: &ClientConfig, topic: &str, count: usize) -> Vec<u64> {
    let consumer: BaseConsumer = config.create().unwrap();
    consumer.subscribe(&[topic]).unwrap();
    let (mut ids, deadline) = (Vec::new(), Instant::now() + PATIENCE);
    while ids.len() < count {
        assert!(Instant::now() < deadline, "only {} of {count} payments arrived", ids.len());
        ids.extend(consumer.poll(Duration::from_millis(100)).map(|message| id_of(message.unwrap().payload().unwrap())));
    }
    consumer.commit_consumer_state(CommitMode::Sync).unwrap();
    ids
}

fn export(handled: &[u64]) -> String {
    format!(
        "charged_at,payment_id,note\r\n{}",
        lines(handled, |id| format!("2026-04-28 14:03:00,{id},\"paid, thanks\"\r"))
    )
}

#[test]
fn every_dropped_payment_is_recovered_and_none_is_charged_twice() {
    let mut stage = Stage::new(&(0..PAYMENTS).map(payment).collect::<Vec<_>>());
    let (kafka, group) = (stage.kafka, unique("billing"));
    let mut defaults = ClientConfig::new();
    defaults.set("bootstrap.servers", kafka.bootstrap()).set("group.id", &group);

    let seen = consume(defaults.clone().set("auto.offset.reset", "earliest"), &stage.source, PAYMENTS as usize);
    let mut random = fastrand::Rng::with_seed(6);
    let dropped: BTreeSet<_> = (FIRST_ID..FIRST_ID + PAYMENTS).filter(|_| random.u8(..3) == 0).collect();
    let mut handled: Vec<_> = seen.iter().copied().filter(|id| !dropped.contains(id)).collect();
    stage.file("export.csv", export(&handled));
    let outcome = |id: &u64| if dropped.contains(id) { "ERROR timed out" } else { "INFO charged" };
    stage.file("billing.log", lines(&seen, |id| format!("14:03:00 {} payment={id} in 3ms", outcome(id))));
    let (receipts, receipt) = (kafka.topic(3), |id: &u64| Record::new("", "").with_header("payment", id.to_string()));
    kafka.produce(&receipts, &handled.iter().map(|id| receipt(id).on((id % 3) as i32)).collect::<Vec<_>>());
    // The consumer has yet to read these, so a replay of them would charge them twice.
    kafka.produce(&stage.source, &(PAYMENTS..PAYMENTS + 60).map(payment).collect::<Vec<_>>());

    let is_dropped = |index: &usize| dropped.contains(&id_of(stage.records[*index].value.as_ref().unwrap()));
    let missed: Vec<_> = (0..stage.records.len()).filter(is_dropped).collect();
    assert!((33_000..34_000).contains(&missed.len()), "{}", missed.len());
    let slice = format!("--start earliest --end-group {group} --id value:payment.id");
    // Each customer pays many times, and the order of their payments does not matter.
    let replay =
        |stage: &Stage, list: &str| stage.job("replay", &format!("{slice} --overtaken warn --skip-ids {list}"));

    let from_log = replay(&stage, "billing.log --ids-pattern").args([r"charged payment=(\d+)"]);
    stage.assert_copies(from_log, &missed);
    let listing = stage.kreplay(format!("scan --source {receipts} {EVERYTHING} --id header:payment --print-ids"));
    stage.assert_copies(replay(&stage, "-").stdin(listing.run().exits(0).stdout), &missed);
    stage.destination = unique("payments-replay");
    let run = replay(&stage, "export.csv --ids-column payment_id --create-destination").run().exits(0);
    stage.assert_holds(&missed);

    let proof = format!("scan --source {} {slice} --skip-ids export.csv --ids-column payment_id", stage.source);
    let prove = || stage.kreplay(format!("{proof} --expect 0 --preview 0")).run();
    prove().exits(5).says(&format!("records chosen: {}", missed.len()));

    assert!(warnings(&run, "no-commit")[0].contains("--destination-group"), "{run}");
    stage.kreplay("").args(crate::topics::frozen(&run)).args(["--destination-group", &group]).run().exits(0);
    handled.extend(consume(&defaults, &stage.destination, missed.len()));

    stage.file("export.csv", export(&handled));
    prove().exits(0);
    handled.sort_unstable();
    assert!(handled.into_iter().eq(FIRST_ID..FIRST_ID + PAYMENTS), "a payment was lost or charged twice");
    let ends: Vec<_> = kafka.watermarks(&stage.destination).into_iter().map(|(_, high)| Some(high)).collect();
    assert_eq!(kafka.committed(&group, &stage.destination), ends);
}
