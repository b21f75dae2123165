//! One run, and a cluster that fails it in one way at a time.

use std::time::Duration;

use kafka_protocol::ResponseError::*;
use kafka_protocol::messages::ApiKey::{self, Fetch, Metadata, OffsetForLeaderEpoch, Produce};
use kreplay::Risk;
use proto_tests::batch::legacy_message;
use proto_tests::cluster::{Cluster, Fault, Flavor, Process, ProducerPolicy, Reach, START_MS};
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
async fn throttles_that_let_something_through_are_waited_out_however_long_they_take_together() {
    for (api, throttled) in [(Produce, [2, 3, 4]), (Fetch, [2, 4, 6])] {
        let (rig, started) = (Rig::new(), Instant::now());
        throttled.into_iter().for_each(|nth| rig.inject(api, nth, Fault::Throttle(TIMEOUT - SECOND)));
        rig.run(rig.replay()).await.unwrap();
        assert!(started.elapsed() > 2 * TIMEOUT);
        assert_eq!(rig.state().count(Produce), 5, "nothing was sent twice");
        rig.assert_exact().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_throttle_past_the_timeout_ends_the_run_then_with_a_true_account() {
    for api in [Produce, Fetch] {
        let rig = Rig::new();
        rig.before(Produce, 2, move |state| state.faults.inject(api, 1, Fault::Throttle(10 * TIMEOUT)));
        // Slow enough that fetching is not over by then.
        (1..6).for_each(|nth| rig.inject(Fetch, nth, Fault::DelayResponse(SECOND / 10)));
        let started = Instant::now();
        let report = rig.report(rig.replay()).await;
        assert!((TIMEOUT..TIMEOUT + 2 * SECOND).contains(&started.elapsed()), "{api:?}: {:?}", started.elapsed());
        let counts = report.counts;
        assert_eq!(report.error.unwrap().code(), "quota");
        rig.state().faults.calm_down();
        assert_eq!((counts.unknown, counts.remaining), (0, rig.damage().0 as u64));
        assert_eq!(rig.run(rig.replay()).await.unwrap().written, RECORDS - counts.written);
        rig.assert_exact().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_throttle_of_lookups_ends_the_run_at_the_timeout_too() {
    let (rig, started) = (Rig::new(), Instant::now());
    rig.inject(ApiKey::ListOffsets, 1, Fault::Throttle(10 * TIMEOUT));
    assert_eq!(rig.failure().await, "quota");
    assert!(started.elapsed() < TIMEOUT + SECOND);
}

const FLAVORS: [Flavor; 6] =
    [Flavor::Kafka, Flavor::Kafka3, Flavor::Redpanda, Flavor::Tiered, Flavor::ConfluentCloud, Flavor::EventHubs];

/// Which fetches come back empty, the throttle that they report, and the code that the run must end with.
const EMPTY_ANSWERS: [(std::ops::Range<i64>, Duration, &str); 3] = [
    (20..i64::MAX, Duration::ZERO, "unavailable"),
    (20..30, Duration::ZERO, "unavailable"),
    (20..i64::MAX, SECOND, "quota"),
];

#[tokio::test(start_paused = true)]
async fn empty_answers_from_a_compacted_source_are_not_its_end() {
    for flavor in FLAVORS {
        for (offsets, throttle, code) in EMPTY_ANSWERS {
            let (rig, started) = (Rig::with(flavor, 1, A_MONTH_AGO_MS), Instant::now());
            rig.state().config(SOURCE).compacted = true;
            rig.state().faults.withhold(SOURCE, offsets, throttle);
            assert_eq!(rig.failure().await, code, "{flavor:?}");
            assert!((TIMEOUT..TIMEOUT + 5 * SECOND).contains(&started.elapsed()), "{:?}", started.elapsed());
            rig.state().faults.calm_down();
            rig.run(rig.replay()).await.unwrap();
            rig.assert_exact().await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn empty_answers_fail_a_verify_and_a_rerun_into_a_compacted_destination() {
    for flavor in FLAVORS {
        for (offsets, throttle, code) in EMPTY_ANSWERS {
            let rig = Rig::with(flavor, 1, A_MONTH_AGO_MS);
            rig.state().config(SOURCE).compacted = true;
            rig.state().config(DESTINATION).compacted = true;
            rig.assert_replays().await;
            for topic in [SOURCE, DESTINATION] {
                rig.state().faults.withhold(topic, offsets.clone(), throttle);
                let client = rig.client().await;
                let outcome = rig.replay().verify(&client, &client).await;
                assert_eq!(outcome.err().map(|error| error.code()), Some(code), "{flavor:?}, {topic}");
            }
            assert_eq!(rig.failure().await, code, "{flavor:?}");
            rig.assert_exact().await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn records_that_come_after_a_minute_of_empty_answers_are_all_replayed() {
    for flavor in FLAVORS {
        let rig = Rig::with(flavor, 1, A_MONTH_AGO_MS);
        rig.state().config(SOURCE).compacted = true;
        rig.state().faults.withhold(SOURCE, 20..i64::MAX, Duration::ZERO);
        let recovery = async {
            tokio::time::sleep(MINUTE).await;
            rig.state().faults.calm_down();
        };
        tokio::join!(rig.assert_replays(), recovery);
    }
}

#[tokio::test(start_paused = true)]
async fn a_tail_that_compaction_has_removed_is_absent() {
    for flavor in FLAVORS {
        let rig = Rig::with(flavor, 1, A_MONTH_AGO_MS);
        rig.state().config(SOURCE).compacted = true;
        rig.state().log(SOURCE, 0).compact(|offset| offset < 20, false);
        let counts = rig.run(rig.replay()).await.unwrap();
        assert_eq!((counts.written, counts.absent), (20, 30), "{flavor:?}");
        assert!(rig.verify().await.is_exact());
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
async fn a_cluster_that_takes_no_producer_id_stores_nothing() {
    let rig = Rig::new();
    rig.state().producer_policy = ProducerPolicy::IssuedIds;
    rig.inject(ApiKey::InitProducerId, 1, Fault::Refuse(ClusterAuthorizationFailed));
    let error = rig.run(rig.replay()).await.unwrap_err();
    assert!(error.code() == "no-idempotence" && error.hint().unwrap().contains("enable.idempotence=false"), "{error}");
    assert_eq!(rig.damage(), (RECORDS as usize, vec![]));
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
        let report = rig.report(rig.replay()).await;
        let error = report.error.unwrap();
        assert!(error.code() == code && error.to_string().contains("offset 20"), "{error}");
        assert_eq!((report.partitions[0].next_offset, rig.damage()), (Some(20), (30, vec![])));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_goes_away_ends_the_run_after_the_timeout_and_a_rerun_finishes() {
    for reach in [Reach::Refused, Reach::Silent] {
        let (rig, started) = (Rig::new(), Instant::now());
        rig.before(Produce, 3, move |state| state.reach = reach);
        let report = rig.report(rig.replay()).await;
        let waited = started.elapsed();
        assert!((TIMEOUT..2 * TIMEOUT).contains(&waited), "{reach:?}: {waited:?}");
        let counts = report.counts;
        assert_eq!((counts.written, counts.unknown, counts.remaining), (20, 10, 20));
        assert!(report.error.unwrap().to_string().contains("gave up"));
        rig.state().reach = Reach::Up;
        assert_eq!(rig.run(rig.replay()).await.unwrap().written, 30);
        rig.assert_exact().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_look_at_the_log_leaves_time_for_the_next_attempt() {
    let rig = Rig::new();
    rig.inject(Produce, 3, Fault::DropRequest);
    rig.before(Produce, 3, |state| {
        state.faults.inject(OffsetForLeaderEpoch, 1, Fault::Throttle(TIMEOUT - SECOND));
        state.faults.inject(Fetch, 1, Fault::Throttle(MINUTE));
    });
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
