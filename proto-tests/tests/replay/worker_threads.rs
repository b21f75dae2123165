//! A copy whose partitions are divided between two threads. These run on the real clock, so every fault is brief.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kafka_protocol::ResponseError::NotLeaderOrFollower;
use kafka_protocol::messages::ApiKey::{self, Fetch, Produce};
use kreplay::Client;
use proto_tests::cluster::{Cluster, Fault, Flavor, Process};

use crate::rig::{A_MONTH_AGO_MS, Rig};

const MOMENT: Duration = Duration::from_millis(20);

async fn rig_and_client() -> (Rig, Client) {
    let rig = Rig::with(Flavor::Kafka, 6, A_MONTH_AGO_MS);
    let client = rig.cluster.client_with(&Process::new(100), Cluster::config(), 2).await.unwrap();
    (rig, client)
}

/// The scripted cluster serves a connection on the thread that opened it.
fn threads_that_ask(rig: &Rig, api: ApiKey) -> impl Fn() -> usize + use<> {
    let seen = Arc::new(Mutex::new(BTreeSet::new()));
    for nth in 1..=30 {
        let seen = seen.clone();
        rig.before(api, nth, move |_| {
            seen.lock().unwrap().insert(std::thread::current().name().map(str::to_owned));
        });
    }
    move || seen.lock().unwrap().len()
}

#[tokio::test]
async fn faults_on_either_thread_are_survived() {
    let of_any =
        [Fault::DropRequest, Fault::DropResponse, Fault::CutResponse, Fault::MoveLeader, Fault::Throttle(MOMENT)];
    let of_writes = [Fault::LandLate(MOMENT), Fault::FailAfterAppend(NotLeaderOrFollower)];
    let cases = of_any.into_iter().flat_map(|fault| [(Fetch, fault), (Produce, fault)]);
    for (api, fault) in cases.chain(of_writes.map(|fault| (Produce, fault))) {
        println!("{fault:?} of {api:?}");
        let (rig, client) = rig_and_client().await;
        // In the middle of the copy, and several in a row, so that both threads are likely to be hit.
        (9..=12).for_each(|nth| rig.inject(api, nth, fault));
        assert_eq!(rig.replay().run(&client, &client).await.unwrap().written, rig.expected.count());
        tokio::time::sleep(2 * MOMENT).await;
        assert_eq!(rig.damage(), (0, vec![]));
    }
}

#[tokio::test]
async fn both_threads_fetch_and_produce() {
    // On a busy machine the cluster may seem distant, and such a copy is not divided.
    for _ in 0..20 {
        let (rig, client) = rig_and_client().await;
        let (fetching, producing) = (threads_that_ask(&rig, Fetch), threads_that_ask(&rig, Produce));
        rig.replay().run(&client, &client).await.unwrap();
        if (fetching(), producing()) == (2, 2) {
            return;
        }
    }
    panic!("no copy used two threads");
}

#[tokio::test]
async fn an_interrupt_settles_both_threads_and_the_client_can_finish_the_job() {
    for nth in [1, 4, 8, 11] {
        let (rig, client) = rig_and_client().await;
        let interrupted = rig.replay().stop_on(rig.at_write(nth)).run(&client, &client).await.unwrap_err();
        let counts = interrupted.report().unwrap().counts;
        tokio::time::sleep(MOMENT).await;
        assert!(counts.remaining > 0);
        assert_eq!((counts.unknown, rig.damage()), (0, (counts.remaining as usize, vec![])));

        assert_eq!(rig.replay().run(&client, &client).await.unwrap().written, counts.remaining);
        assert_eq!(rig.damage(), (0, vec![]));
    }
}
