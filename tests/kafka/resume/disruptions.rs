//! The cluster changes under a running job.

use harness::{Kafka, Outcome, Record, now_ms};

use super::JOB;
use crate::topics::{DAY, Topics, assert_counts};

/// Holds a run still while the topic that `pick` names is deleted, created again and given `refill` other records.
fn recreated_mid_run(pick: for<'a> fn(&'a Topics) -> &'a str, refill: usize) -> (Topics<'static>, Outcome) {
    let topics = Topics::filled(1, 1000);
    let mut running = topics.under_way(&format!("{JOB} --messages-per-second 400"));
    running.signal("STOP");
    let (kafka, topic) = (topics.kafka, pick(&topics));
    kafka.delete_topic(topic);
    kafka.create_topic(topic, 1, &[]);
    kafka.produce(topic, &vec![Record::new("impostor", "v"); refill]);
    running.signal("CONT");

    let run = running.wait().exits(4);
    assert_eq!(run.events_of("error")[0]["code"], "topic-recreated", "{run}");
    assert_eq!(run.summary()["complete"], false);
    (topics, run)
}

#[test]
fn a_source_that_is_created_again_stops_the_run_and_none_of_it_is_copied() {
    let (topics, run) = recreated_mid_run(|topics| &topics.source, 2000);

    run.says(&topics.source);
    assert!(topics.copies().iter().all(|copy| copy.key.as_deref() != Some(b"impostor")));
}

#[test]
fn a_destination_that_is_created_again_stops_the_run_even_if_it_is_longer() {
    for refill in [0, 2000] {
        let (topics, run) = recreated_mid_run(|topics| &topics.destination, refill);
        run.says(&topics.destination);
    }
}

#[test]
fn a_broker_restart_that_forgets_the_producer_costs_nothing_own_cluster() {
    let kafka = Kafka::builder().start();
    let topics = Topics::on(&kafka, 2);
    // A broker forgets a producer whose last batch is as old as partition 0's.
    let times = [now_ms() - 30 * DAY, now_ms()];
    let records =
        (0..2).flat_map(|p| Record::series(p, 2000)).map(|r| Record { timestamp: times[r.partition as usize], ..r });
    topics.produce(&records.collect::<Vec<_>>());
    let mut running = topics.under_way(&format!("{JOB} --messages-per-second 600"));

    kafka.kill(0);
    assert!(running.is_running());
    kafka.restart(0);

    let run = running.wait().exits(0);
    assert_counts(&run, &[("written", 4000)]);
    topics.assert_copied(&run, &topics.originals());
}
