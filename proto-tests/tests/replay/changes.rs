//! Topics that change under a run, or between two.

use std::time::Duration;

use kafka_protocol::messages::ApiKey::{Fetch, Produce};
use kreplay::Risk;
use proto_tests::cluster::{Flavor, START_MS, State, TopicConfig};
use tokio::time::sleep;

use crate::rig::{A_MONTH_AGO_MS, AFTERMATH, DESTINATION, RECORDS, Rig, SOURCE, batch};

/// With other records at the same offsets.
fn recreate_source(state: &mut State) {
    state.create_topic(SOURCE, 1, TopicConfig::default()).partitions[0].append(batch(100..200, START_MS));
}

#[tokio::test(start_paused = true)]
async fn a_source_that_is_created_again_stops_the_run_before_any_of_its_records_is_copied() {
    for flavor in [Flavor::Kafka, Flavor::Redpanda] {
        let rig = Rig::with(flavor, 1, START_MS);
        // Without topic ids, only a leader epoch that falls can show it.
        rig.state().move_leader(SOURCE, 0);
        rig.before(Fetch, 3, recreate_source);
        assert_eq!(rig.failure().await, "topic-recreated", "{flavor:?}");
        assert_eq!(rig.damage(), (30, vec![]));
        assert_eq!(rig.failure().await, "other-source");
    }
}

#[tokio::test(start_paused = true)]
async fn a_topic_that_is_deleted_stops_the_run() {
    for (api, topic) in [(Fetch, SOURCE), (Produce, DESTINATION)] {
        let rig = Rig::new();
        rig.before(api, 3, move |state| drop(state.topics.remove(topic)));
        assert_eq!(rig.failure().await, "topic-recreated", "{topic}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_destination_that_is_created_again_stops_the_run() {
    for (flavor, code) in [(Flavor::Kafka, "topic-recreated"), (Flavor::Redpanda, "truncated")] {
        for nth in 2..=5 {
            let rig = Rig::with(flavor, 1, START_MS);
            rig.before(Produce, nth, |state| {
                state.create_topic(DESTINATION, 1, TopicConfig::default());
            });
            assert_eq!(rig.failure().await, code, "write {nth}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_source_that_is_cut_back_stops_the_run_even_if_it_has_grown_again() {
    for regrows in [false, true] {
        let rig = Rig::new();
        rig.before(Fetch, 3, move |state| {
            state.truncate(SOURCE, 0, 30);
            if regrows {
                state.log(SOURCE, 0).append(batch(100..200, START_MS));
            }
        });
        assert_eq!(rig.failure().await, "truncated");
        assert_eq!(rig.damage(), (30, vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_destination_that_is_cut_back_stops_the_run_and_a_rerun_mends_it() {
    // As many records from a stranger as were lost put the log's end back where the run expects it.
    for strangers in [0, 5, 10, 40] {
        let rig = Rig::new();
        rig.before(Produce, 3, move |state| {
            state.truncate(DESTINATION, 0, 10);
            if strangers > 0 {
                state.log(DESTINATION, 0).append(batch(0..strangers, START_MS));
            }
        });
        assert_eq!(rig.failure().await, "truncated", "with {strangers} records from a stranger");
        assert_eq!(rig.run(rig.replay()).await.unwrap().written, 40);
        rig.assert_exact().await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_election_that_loses_nothing_is_not_taken_for_a_cut() {
    let rig = Rig::new();
    // Back to the same broker, so that no write fails and the run learns nothing of it.
    rig.before(Produce, 2, |state| (0..3).for_each(|_| state.move_leader(DESTINATION, 0)));
    rig.before(Produce, 4, |state| {
        state.log(DESTINATION, 0).append(batch(0..3, START_MS));
    });
    rig.assert_replays().await;
}

#[tokio::test(start_paused = true)]
async fn retention_that_overtakes_the_run_stops_it_unless_gaps_are_allowed() {
    for is_allowed in [false, true] {
        let mut rig = Rig::new();
        rig.expected.streams.get_mut(&(0, 0)).unwrap().drain(20..35);
        rig.before(Fetch, 3, |state| state.log(SOURCE, 0).delete_before(35));
        let replay = if is_allowed { rig.replay().allow(Risk::Gaps) } else { rig.replay() };
        let report = rig.report(replay).await;
        let (counts, code) = (report.counts, report.error.map(|error| error.code()));
        let expected = if is_allowed { (35, 15, 0, None) } else { (20, 15, 15, Some("gaps")) };
        assert_eq!((counts.written, counts.lost, counts.remaining, code), expected);
        assert_eq!(rig.has_warned("gaps"), is_allowed);
        assert_eq!(rig.damage(), (counts.remaining as usize, vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn records_that_the_destination_has_compacted_away_are_not_written_again() {
    let rig = Rig::new();
    rig.state().config(DESTINATION).compacted = true;
    rig.kill_at_write(3, Duration::ZERO).await;
    sleep(AFTERMATH).await;
    rig.state().log(DESTINATION, 0).compact(|offset| offset >= 25, false);
    let counts = rig.run(rig.replay()).await.unwrap();
    assert_eq!((counts.already_written, counts.written), (30, 20));
    let mut state = rig.state();
    let origins = state.log(DESTINATION, 0).records().map(|(_, record)| record.header("x-original-offset").unwrap());
    assert!(origins.eq((25..50).map(|offset| offset.to_string())));
}

#[tokio::test(start_paused = true)]
async fn records_that_the_destination_has_expired_make_a_rerun_refuse() {
    let rig = Rig::new();
    rig.assert_replays().await;
    rig.state().log(DESTINATION, 0).delete_before(25);
    assert_eq!(rig.failure().await, "reorder");
}

#[tokio::test(start_paused = true)]
async fn a_source_that_grows_does_not_move_the_end() {
    let rig = Rig::new();
    for nth in 1..=5 {
        rig.before(Fetch, nth, |state| {
            state.log(SOURCE, 0).append(batch(100..120, START_MS));
        });
    }
    rig.assert_replays().await;
}

#[tokio::test(start_paused = true)]
async fn a_strangers_open_transaction_hides_nothing_from_a_rerun() {
    let rig = Rig::new();
    rig.before(Produce, 2, |state| {
        state.log(DESTINATION, 0).append(batch(0..3, A_MONTH_AGO_MS).in_transaction(7));
    });
    rig.assert_replays().await;
    assert_eq!(rig.run(rig.replay()).await.unwrap().already_written, RECORDS);
    assert!(rig.verify().await.is_exact());
}
