//! Two writers of one job: a dead run's last request, or a second copy that is alive.

use std::num::NonZeroU64;
use std::time::Duration;

use kafka_protocol::messages::ApiKey::{Fetch, Produce};
use kreplay::replay::Replay;
use proto_tests::cluster::{Fault, Flavor, ProducerPolicy};
use tokio::time::sleep;

use crate::rig::{A_MONTH_AGO_MS, AFTERMATH, DESTINATION, RECORDS, Rig};

const SECOND: Duration = Duration::from_secs(1);

/// In batches of three, which match none of the other writer's.
fn paced(rig: &Rig) -> Replay {
    rig.replay().messages_per_second(NonZeroU64::new(60).unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_dead_runs_request_is_stored_at_most_once_whenever_it_lands() {
    for overwrites_timestamps in [false, true] {
        for (nth, millis) in (0..100).step_by(2).chain([200, 40_000]).flat_map(|millis| [(1, millis), (2, millis)]) {
            let rig = Rig::new();
            rig.state().config(DESTINATION).log_append_time = overwrites_timestamps;
            rig.kill_at_write(nth, Duration::from_millis(millis)).await;
            let counts = rig.run(paced(&rig)).await.unwrap();
            assert_eq!(counts.written + counts.already_written, RECORDS);
            rig.assert_exact().await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_destination_whose_only_records_await_their_replicas_is_not_taken_for_empty() {
    let rig = Rig::new();
    rig.state().replication_lag = SECOND;
    rig.kill_at_write(1, Duration::ZERO).await;

    let counts = rig.run(rig.replay().dry_run()).await.unwrap();

    assert_eq!((counts.already_written, counts.written), (10, RECORDS - 10));
}

#[tokio::test(start_paused = true)]
async fn a_second_copy_shares_the_work_and_doubles_nothing() {
    let rig = Rig::new();
    let has_opened = rig.at_write(2);
    let second = async {
        has_opened.cancelled().await;
        rig.run(paced(&rig)).await
    };
    let (first, second) = tokio::join!(rig.run(paced(&rig)), second);
    assert_eq!(first.unwrap().remaining + second.unwrap().remaining, 0);
    rig.assert_exact().await;
}

#[tokio::test(start_paused = true)]
async fn a_copy_that_was_slow_to_start_looks_again_before_it_opens_a_stream() {
    let rig = Rig::new();
    rig.inject(Fetch, 1, Fault::DelayResponse(10 * SECOND));
    let quick = async {
        sleep(SECOND).await;
        rig.run(rig.replay()).await
    };
    let (slow, quick) = tokio::join!(rig.run(rig.replay()), quick);
    assert_eq!((slow.unwrap().already_written, quick.unwrap().written), (RECORDS, RECORDS));
    rig.assert_exact().await;
}

#[tokio::test(start_paused = true)]
async fn copies_that_open_a_stream_at_once_double_nothing() {
    let rig = Rig::new();
    let (one, other) = tokio::join!(rig.run(rig.replay()), rig.run(paced(&rig)));
    assert_eq!(one.unwrap().remaining + other.unwrap().remaining, 0);
    rig.assert_exact().await;
}

#[tokio::test(start_paused = true)]
async fn where_ids_must_be_issued_such_copies_double_one_record_and_say_so() {
    let rig = Rig::new();
    rig.state().producer_policy = ProducerPolicy::IssuedIds;
    let (one, other) = tokio::join!(rig.run(rig.replay()), rig.run(rig.replay()));
    assert_eq!([one, other].map(|outcome| outcome.unwrap_err().code()), ["doubled"; 2]);
    rig.run(rig.replay()).await.unwrap();
    assert!(rig.has_warned("doubled"));
    assert_eq!(rig.damage(), (0, vec![0]));
    assert_eq!(rig.verify().await.doubled(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_late_request_to_a_broker_that_has_forgotten_the_producer_is_doubled_and_verify_finds_it() {
    let rig = Rig::new();
    rig.kill_at_write(2, 40 * SECOND).await;
    rig.run(rig.replay()).await.unwrap();
    rig.state().expire_producers();
    sleep(AFTERMATH).await;
    assert_eq!(rig.damage(), (0, (10..20).collect()));
    let verification = rig.verify().await;
    assert_eq!((verification.doubled(), verification.reordered(), verification.missing()), (10, 0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_double_is_not_taken_for_a_sign_of_removed_records() {
    let rig = Rig::new();
    let up_to = |limit| rig.replay().limit(NonZeroU64::new(limit).unwrap());
    rig.kill_at_write(2, 40 * SECOND).await;
    rig.run(up_to(30)).await.unwrap();
    rig.state().expire_producers();
    sleep(AFTERMATH).await;
    assert_eq!(rig.damage(), (20, (10..20).collect()));

    assert_eq!(rig.run(up_to(45)).await.unwrap().written, 15);
}

#[tokio::test(start_paused = true)]
async fn other_records_under_the_same_sequence_numbers_are_not_taken_for_ours() {
    for overwrites_timestamps in [false, true] {
        let rig = Rig::new();
        rig.state().config(DESTINATION).log_append_time = overwrites_timestamps;
        rig.kill_at_write(2, SECOND).await;
        // The dead run's offsets 10 to 19 land first, and the broker acknowledges 20 to 29 without storing them.
        rig.inject(Produce, 1, Fault::DelayRequest(2 * SECOND));
        rig.run(rig.replay().filter(|record| !(10..20).contains(&record.offset()))).await.unwrap();
        assert_eq!(rig.state().faults.fired["DuplicateAcknowledged"], 1);
        rig.assert_exact().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_rival_with_other_rules_cannot_take_the_place_of_a_batch_in_mid_run() {
    for (flavor, overwrites_timestamps) in [
        (Flavor::Kafka, false),
        (Flavor::Kafka, true),
        (Flavor::Redpanda, false),
        (Flavor::EventHubs, false),
        (Flavor::WarpStream, false),
    ] {
        let rig = Rig::with(flavor, 1, A_MONTH_AGO_MS);
        rig.state().config(DESTINATION).log_append_time = overwrites_timestamps;
        // While this run's offsets 20 to 29 are on their way, the rival stores 30 to 39 under the same numbers.
        rig.inject(Produce, 3, Fault::DelayRequest(10 * SECOND));
        let is_held_up = rig.at_write(3);
        let rival = async {
            is_held_up.cancelled().await;
            rig.run(rig.replay().filter(|record| !(20..30).contains(&record.offset()))).await
        };

        let (ours, rivals) = tokio::join!(rig.run(rig.replay()), rival);

        assert_eq!(rivals.unwrap().written, 20);
        assert_eq!(ours.unwrap_err().code(), "reorder", "{flavor:?} {overwrites_timestamps}");
        assert_eq!(rig.state().faults.fired["DuplicateAcknowledged"], 1);
    }
}
