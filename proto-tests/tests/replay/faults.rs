//! One run, and a cluster that fails it in one way at a time.

use std::time::Duration;

use kafka_protocol::ResponseError::*;
use kafka_protocol::messages::ApiKey::{self, Fetch, Metadata, OffsetForLeaderEpoch, Produce};
use kreplay::Risk;
use proto_tests::batch::legacy_message;
use proto_tests::cluster::{Cluster, Fault, Flavor, Process, Reach, START_MS};
use proto_tests::connect::TIMEOUT;
use tokio::time::Instant;

use crate::rig::{A_MONTH_AGO_MS, DESTINATION, RECORDS, Rig, SOURCE};

const SECOND: Duration = Duration::from_secs(1);
/// Longer than a client waits for an answer.
const MINUTE: Duration = Duration::from_secs(60);

const OF_ANY_REQUEST: [Fault; 7] = [
    Fault::DropRequest,
    Fault::DropResponse,
    Fault::CutResponse,
    Fault::Silence,
    Fault::DelayResponse(MINUTE),
    Fault::Throttle(MINUTE),
    Fault::MoveLeader,
];

/// After each of these the batch is in the log, and the client has not been told so.
const OF_STORED_WRITES: [Fault; 7] = [
    Fault::DropResponse,
    Fault::CutResponse,
    Fault::Silence,
    Fault::SlowReplication(MINUTE),
    Fault::FailAfterAppend(RequestTimedOut),
    Fault::FailAfterAppend(NotEnoughReplicasAfterAppend),
    Fault::FailAfterAppend(NotLeaderOrFollower),
];

#[tokio::test(start_paused = true)]
async fn any_fault_of_any_request_is_survived() {
    let calm = Rig::new();
    calm.assert_replays().await;
    let requests: Vec<ApiKey> = calm.state().requests.iter().map(|(api, _)| *api).collect();
    // The bootstrap is left out: it fails fast on purpose.
    for (index, &api) in requests.iter().enumerate().skip(2) {
        let nth = requests[..=index].iter().filter(|earlier| **earlier == api).count();
        for fault in OF_ANY_REQUEST {
            println!("{fault:?} of {api:?} {nth}");
            let rig = Rig::new();
            rig.inject(api, nth, fault);
            rig.assert_replays().await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_stored_write_is_not_sent_again_to_a_broker_that_has_forgotten_the_producer() {
    for flavor in [Flavor::Kafka, Flavor::Redpanda] {
        for (fault, nth) in OF_STORED_WRITES.into_iter().flat_map(|fault| [(fault, 1), (fault, 3)]) {
            println!("{fault:?} of write {nth} on {flavor:?}");
            let rig = Rig::with(flavor, 1, A_MONTH_AGO_MS);
            rig.inject(Produce, nth, fault);
            rig.forget_producers_before(Produce, nth + 1);
            rig.assert_replays().await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_write_leaves_no_hole_where_the_producer_is_forgotten() {
    for error in [NotEnoughReplicas, NotLeaderOrFollower, UnknownTopicOrPartition, KafkaStorageError] {
        let rig = Rig::new();
        rig.forget_producers_before(Produce, 3);
        rig.inject(Produce, 3, Fault::Refuse(error));
        rig.assert_replays().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_lands_late_is_stored_once_whenever_it_does() {
    for (nth, millis) in (1..60).chain([40_000]).flat_map(|millis| [(1, millis), (3, millis)]) {
        let rig = Rig::new();
        rig.inject(Produce, nth, Fault::LandLate(Duration::from_millis(millis)));
        rig.assert_replays().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_leader_may_move_under_every_write() {
    let rig = Rig::new();
    (1..=6).for_each(|nth| rig.inject(Produce, nth, Fault::MoveLeaderAfterAppend));
    rig.assert_replays().await;
}

#[tokio::test(start_paused = true)]
async fn a_throttle_is_waited_out_even_past_the_timeout() {
    for api in [Produce, Fetch] {
        let (rig, started) = (Rig::new(), Instant::now());
        rig.inject(api, 2, Fault::Throttle(2 * TIMEOUT));
        rig.run(rig.replay()).await.unwrap();
        assert!(started.elapsed() > 2 * TIMEOUT);
        assert_eq!(rig.state().count(Produce), 6, "nothing was sent twice");
        rig.assert_exact().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_broker_that_insists_on_sequence_0_from_a_forgotten_producer_gets_it() {
    let rig = Rig::new();
    rig.forget_producers_before(Produce, 3);
    (3..=5).for_each(|nth| rig.inject(Produce, nth, Fault::Refuse(UnknownProducerId)));
    rig.assert_replays().await;
    assert_eq!(rig.state().log(DESTINATION, 0).batches()[2].batch.base_sequence, 0);
}

#[tokio::test(start_paused = true)]
async fn a_sequence_that_is_refused_for_no_reason_in_the_log_stops_the_run() {
    for error in [OutOfOrderSequenceNumber, UnknownProducerId] {
        let rig = Rig::new();
        (3..100).for_each(|nth| rig.inject(Produce, nth, Fault::Refuse(error)));
        assert_eq!(rig.failure().await, "broker-error");
        assert!(rig.state().count(Produce) < 10, "{error:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn without_permission_to_read_only_a_young_batch_is_sent_again() {
    for (timestamp, outcome) in [(START_MS, Ok(RECORDS)), (A_MONTH_AGO_MS, Err("unknown-outcome"))] {
        let rig = Rig::with(Flavor::Kafka, 1, timestamp);
        rig.state().config(DESTINATION).may_read = false;
        assert_eq!(rig.failure().await, "duplicates");
        rig.inject(Produce, 3, Fault::DropResponse);
        let counts = rig.run(rig.replay().allow(Risk::Duplicates)).await;
        assert_eq!(counts.map(|counts| counts.written).map_err(|error| error.code()), outcome);
        assert_eq!(rig.damage(), (if outcome.is_ok() { 0 } else { 30 }, vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_refuses_a_producer_id_gets_no_write() {
    let rig = Rig::new();
    rig.inject(ApiKey::InitProducerId, 1, Fault::Refuse(ClusterAuthorizationFailed));
    let error = rig.run(rig.replay()).await.unwrap_err();
    assert!(error.code() == "no-idempotence" && error.hint().unwrap().contains("enable.idempotence=false"), "{error}");
    assert_eq!(rig.state().count(Produce), 0);
}

#[tokio::test(start_paused = true)]
async fn without_idempotence_the_log_still_settles_a_doubt_and_a_late_request_is_reported() {
    for (fault, doubles) in [(Fault::DropResponse, 0), (Fault::DropRequest, 0), (Fault::LandLate(SECOND), 10)] {
        let rig = Rig::new();
        rig.inject(Produce, 3, fault);
        rig.inject(Produce, 5, Fault::DelayRequest(2 * SECOND));
        let config = Cluster::config().set("enable.idempotence", "false").unwrap();
        let client = rig.cluster.client_with(&Process::new(0), config, 0).await.unwrap();
        let code = rig.replay().run(&client, &client).await.err().map(|error| error.code());
        assert_eq!((rig.damage().1.len(), code), (doubles, (doubles > 0).then_some("doubled")), "{fault:?}");
        assert_eq!(rig.state().count(ApiKey::InitProducerId), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_cannot_be_read_stops_the_run_there_and_is_never_skipped() {
    for code in ["corrupt", "old-format"] {
        let rig = Rig::new();
        let mut flipped = rig.state().log(SOURCE, 0).batches()[2].bytes.to_vec();
        flipped[100] ^= 1;
        let bytes = if code == "corrupt" { flipped } else { legacy_message(20, 1, START_MS, b"old") };
        rig.state().log(SOURCE, 0).overwrite(20, bytes);
        let summary = rig.summary(rig.replay(), &Default::default()).await;
        let error = summary.stopped_by.unwrap();
        assert!(error.code() == code && error.to_string().contains("offset 20"), "{error}");
        assert_eq!((summary.partitions[0].next_offset, rig.damage()), (Some(20), (30, vec![])));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_goes_away_ends_the_run_after_the_timeout_and_a_rerun_finishes() {
    for reach in [Reach::Refused, Reach::Silent] {
        let (rig, started) = (Rig::new(), Instant::now());
        rig.before(Produce, 3, move |state| state.reach = reach);
        let summary = rig.summary(rig.replay(), &Default::default()).await;
        let waited = started.elapsed();
        assert!((TIMEOUT..2 * TIMEOUT).contains(&waited), "{reach:?}: {waited:?}");
        let counts = summary.counts();
        assert_eq!((counts.written, counts.unknown, counts.remaining), (10, 10, 30));
        assert!(summary.stopped_by.unwrap().to_string().contains("gave up"));
        rig.state().reach = Reach::Up;
        assert_eq!(rig.run(rig.replay()).await.unwrap().written, 40);
        rig.assert_exact().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_look_at_the_log_leaves_time_for_the_next_attempt() {
    let rig = Rig::new();
    rig.inject(Produce, 3, Fault::DropRequest);
    rig.before(Produce, 3, |state| state.faults.inject(OffsetForLeaderEpoch, 1, Fault::Throttle(2 * TIMEOUT)));
    rig.inject(Produce, 4, Fault::Refuse(NotEnoughReplicas));
    rig.assert_replays().await;
}

#[tokio::test(start_paused = true)]
async fn stale_metadata_now_and_then_is_not_taken_for_a_new_topic() {
    let rig = Rig::with(Flavor::Redpanda, 1, START_MS);
    rig.state().move_leader(DESTINATION, 0);
    rig.state().move_leader(SOURCE, 0);
    for nth in [2, 4] {
        rig.inject(Produce, nth, Fault::Refuse(NotEnoughReplicas));
        rig.before(Produce, nth, |state| state.faults.inject(Metadata, 1, Fault::StaleMetadata));
    }
    rig.inject(Produce, 3, Fault::DelayResponse(20 * SECOND));
    rig.assert_replays().await;
}
