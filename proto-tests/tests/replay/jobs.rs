//! Jobs with many topics, and jobs that are paced by their consumer's lag.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use kreplay::replay::{End, Replay, Slice, Start};
use proto_tests::cluster::{Flavor, START_MS, TopicConfig, Weather};
use proto_tests::random::for_seeds;
use tokio::time::Instant;

use crate::checker::Expected;
use crate::consumer::{self, GROUP};
use crate::rig::{DESTINATION, DESTINATIONS, JOB, RECORDS, Rig, batch, destination_of};

/// Copies this many topics of three partitions in one job. Returns how many connections that took.
async fn connections_for(topics: usize) -> usize {
    let rig = Rig::new();
    let names: Vec<_> = (0..topics).map(|number| format!("topic-{number}")).collect();
    for name in &names {
        let mut state = rig.state();
        state.create_topic(&destination_of(name), 3, TopicConfig::default());
        for log in &mut state.create_topic(name, 3, TopicConfig::default()).partitions {
            log.append(batch(0..10, START_MS));
        }
    }
    let mut slices = names.iter().map(|name| Slice::new(name, Start::Earliest, End::Latest));
    let first = Replay::new(slices.next().unwrap(), DESTINATIONS).job_id(JOB);

    assert_eq!(rig.run(slices.fold(first, Replay::and)).await.unwrap().written, 30 * topics as u64);

    let state = rig.state();
    for name in &names {
        let findings = Expected::of(&state, name, |partition, _, _| Some(partition)).check(&state);
        assert!(findings.lacking.is_empty() && findings.doubles.is_empty(), "{name}");
    }
    state.count(ApiKey::ApiVersions)
}

#[tokio::test(start_paused = true)]
async fn all_topics_of_a_job_share_its_connections() {
    // To each of three brokers: eight for fetching, eight for producing, and a few for other requests.
    let connections = connections_for(100).await;
    assert!(connections <= 3 * 20, "{connections} connections");
}

fn paced(rig: &Rig, max_lag: u64) -> Replay {
    rig.replay().destination_group(GROUP).max_lag(NonZeroU64::new(max_lag).unwrap())
}

fn rig_with_consumer() -> Rig {
    let rig = Rig::with(Flavor::Kafka, 3, START_MS);
    consumer::subscribe(&mut rig.state(), DESTINATION);
    rig
}

#[test]
fn the_lag_stays_within_its_limit_at_every_moment_whatever_becomes_of_the_writes() {
    let mut seeds_at_the_limit = 0;
    for_seeds(40, |rng| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let rig = rig_with_consumer();
            let max_lag = rng.u64(1..40);
            rig.state().replication_lag = Duration::from_millis(rng.u64(0..200));
            rig.state().faults.weather = Weather { writes: rng.f64() * 0.3, spared: rng.u16(..), ..Weather::default() };
            let highest = Arc::new(AtomicU64::new(0));
            let seen = highest.clone();
            tokio::spawn(consumer::consume(rig.cluster.clone(), rng.fork(), move |lag| {
                seen.fetch_max(lag, Ordering::Relaxed);
            }));

            let outcome = rig.run(paced(&rig, max_lag)).await;
            rig.state().faults.calm_down();
            if let Err(error) = outcome {
                assert_ne!(error.code(), "stalled");
                tokio::time::sleep(crate::rig::AFTERMATH).await;
                rig.run(paced(&rig, max_lag)).await.unwrap();
            }

            rig.assert_exact().await;
            let highest = highest.load(Ordering::Relaxed);
            assert!(highest <= max_lag, "the lag came to {highest}, and the limit is {max_lag}");
            seeds_at_the_limit += u32::from(highest == max_lag);
        });
    });
    assert!(seeds_at_the_limit > 0, "no run used all of the lag that it was allowed");
}

#[tokio::test(start_paused = true)]
async fn a_group_that_stands_still_is_asked_about_once_a_second_until_the_timeout() {
    let rig = rig_with_consumer();
    let timeout = proto_tests::connect::TIMEOUT;
    let started = Instant::now();

    let report = rig.report(paced(&rig, 40)).await;

    assert_eq!(report.error.as_ref().unwrap().code(), "stalled");
    assert_eq!((report.written, report.remaining), (40, 3 * RECORDS - 40));
    assert!((timeout..timeout + Duration::from_secs(3)).contains(&started.elapsed()));
    let state = rig.state();
    assert!(state.count(ApiKey::OffsetFetch) as u64 <= timeout.as_secs() + 10, "{}", state.count(ApiKey::OffsetFetch));
    // The logs' ends are not asked for while nothing moves.
    assert!(state.count(ApiKey::ListOffsets) <= 50, "{}", state.count(ApiKey::ListOffsets));
}

#[tokio::test(start_paused = true)]
async fn a_group_that_moves_is_asked_at_most_ten_times_a_second() {
    let rig = rig_with_consumer();
    tokio::spawn(consumer::consume(rig.cluster.clone(), fastrand::Rng::with_seed(1), |_| ()));
    let started = Instant::now();

    rig.run(paced(&rig, 4)).await.unwrap();

    let polls = rig.state().count(ApiKey::OffsetFetch) as u128;
    assert!(polls <= started.elapsed().as_millis() / 100 + 2, "{polls} polls in {:?}", started.elapsed());
    rig.assert_exact().await;
}

#[tokio::test(start_paused = true)]
async fn a_group_that_moves_only_on_another_topic_has_stalled() {
    let rig = rig_with_consumer();
    let cluster = rig.cluster.clone();
    tokio::spawn(async move {
        for offset in 0.. {
            cluster.state().groups.get_mut(GROUP).unwrap().insert("other".into(), vec![offset]);
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    });

    let outcome = tokio::time::timeout(Duration::from_secs(600), rig.run(paced(&rig, 40))).await;

    assert_eq!(outcome.expect("the run ends").unwrap_err().code(), "stalled");
}
