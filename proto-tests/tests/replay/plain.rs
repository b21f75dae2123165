//! Runs in which nothing goes wrong.

use std::num::NonZeroU64;

use kafka_protocol::messages::ApiKey;
use kreplay::replay::{End, Replay, Slice, Start};
use proto_tests::cluster::{Flavor, START_MS};
use tokio::time::Instant;

use crate::rig::{DESTINATION, RECORDS, Rig, SOURCE};

fn creating(rig: &Rig) -> Replay {
    rig.state().topics.remove(DESTINATION);
    rig.replay().create_destination()
}

#[tokio::test(start_paused = true)]
async fn a_job_is_written_once_and_verified_with_the_versions_of_kafka_and_of_redpanda() {
    for flavor in [Flavor::Kafka, Flavor::Redpanda, Flavor::OldApiVersions] {
        let rig = Rig::with(flavor, 4, START_MS);
        rig.assert_replays().await;
        let writes = rig.state().count(ApiKey::Produce);
        let again = rig.run(rig.replay()).await.unwrap();
        assert_eq!((again.written, again.already_written), (0, 4 * RECORDS));
        assert_eq!(rig.state().count(ApiKey::Produce), writes);
        let verification = rig.verify().await;
        assert!(verification.is_exact() && verification.expected() == 4 * RECORDS, "{verification:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_with_a_generated_id_reads_only_the_source() {
    let rig = Rig::new();
    let replay = Replay::new(Slice::new(SOURCE, Start::Earliest, End::Latest), DESTINATION);
    assert_eq!(rig.run(replay).await.unwrap().written, RECORDS);
    assert_eq!(rig.state().count(ApiKey::Fetch), 5);
}

#[tokio::test(start_paused = true)]
async fn a_longer_range_under_the_same_id_adds_only_the_rest() {
    let rig = Rig::new();
    let front = Slice::new(SOURCE, Start::Earliest, End::Offset(24)).partitions([0]);
    assert_eq!(rig.run(rig.replay_of(front)).await.unwrap().written, 25);
    let rest = rig.run(rig.replay()).await.unwrap();
    assert_eq!((rest.written, rest.already_written), (25, 25));
    rig.assert_exact().await;
    let mut state = rig.state();
    let mut sequences = state.log(DESTINATION, 0).batches().iter().map(|stored| stored.batch.base_sequence);
    assert!(sequences.any(|sequence| sequence == 25), "the second run continues the first one's producer");
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_sends_nothing_that_writes() {
    let rig = Rig::new();
    assert_eq!(rig.run(rig.replay().dry_run()).await.unwrap().written, RECORDS);
    assert_eq!(rig.run(creating(&rig).dry_run()).await.unwrap().written, RECORDS);
    assert!(!rig.state().topics.contains_key(DESTINATION));
    for api in [ApiKey::Produce, ApiKey::InitProducerId] {
        assert_eq!(rig.state().count(api), 0, "{api:?}");
    }
    assert_eq!(rig.damage().0, RECORDS as usize);
}

#[tokio::test(start_paused = true)]
async fn a_new_topic_is_waited_for_while_its_leaders_do_not_know_it() {
    let rig = Rig::with(Flavor::Kafka, 3, START_MS);
    assert_eq!(rig.run(creating(&rig)).await.unwrap().written, 3 * RECORDS);
    rig.assert_exact().await;
}

#[tokio::test(start_paused = true)]
async fn a_batch_is_split_when_only_the_broker_knows_the_limit() {
    let rig = Rig::new();
    rig.state().config(DESTINATION).max_message_bytes = 500;
    rig.state().config(DESTINATION).may_describe_configs = false;
    rig.assert_replays().await;
}

#[tokio::test(start_paused = true)]
async fn pacing_is_even_and_does_not_count_against_the_timeout() {
    let (rig, started) = (Rig::with(Flavor::Kafka, 4, START_MS), Instant::now());
    rig.run(rig.replay().messages_per_second(NonZeroU64::MIN)).await.unwrap();
    assert_eq!(started.elapsed().as_secs(), 4 * RECORDS);
    rig.assert_exact().await;
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_settles_what_is_in_flight_and_says_where_it_stopped() {
    let rig = Rig::new();
    let report = rig.report(rig.replay().stop_on(rig.at_write(2))).await;
    assert_eq!(report.error.as_ref().unwrap().code(), "interrupted");
    let counts = report.counts;
    assert_eq!((counts.written, counts.unknown, counts.remaining), (20, 0, 30));
    assert_eq!(report.partitions[0].next_offset, Some(20));
    assert_eq!(rig.damage(), (30, vec![]));
}
