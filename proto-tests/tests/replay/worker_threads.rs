//! A copy that works on its records in real threads. These run on the real clock, so every fault is brief.

use std::time::Duration;

use kafka_protocol::ResponseError::NotLeaderOrFollower;
use kafka_protocol::messages::ApiKey::{Fetch, Produce};
use kreplay::Client;
use proto_tests::cluster::{Cluster, Fault, Flavor, Process};

use crate::rig::{A_MONTH_AGO_MS, Rig};

const MOMENT: Duration = Duration::from_millis(20);

async fn rig_and_client() -> (Rig, Client) {
    let rig = Rig::with(Flavor::Kafka, 6, A_MONTH_AGO_MS);
    let client = rig.cluster.client_with(&Process::new(100), Cluster::config(), 2).await.unwrap();
    (rig, client)
}

#[tokio::test]
async fn faults_are_survived() {
    let of_any =
        [Fault::DropRequest, Fault::DropResponse, Fault::CutResponse, Fault::MoveLeader, Fault::Throttle(MOMENT)];
    let of_writes = [Fault::LandLate(MOMENT), Fault::FailAfterAppend(NotLeaderOrFollower)];
    let cases = of_any.into_iter().flat_map(|fault| [(Fetch, fault), (Produce, fault)]);
    for (api, fault) in cases.chain(of_writes.map(|fault| (Produce, fault))) {
        println!("{fault:?} of {api:?}");
        let (rig, client) = rig_and_client().await;
        // In the middle of the copy, and several in a row.
        (9..=12).for_each(|nth| rig.inject(api, nth, fault));
        assert_eq!(rig.replay().run(&client, &client).await.unwrap().written, rig.expected.count());
        tokio::time::sleep(2 * MOMENT).await;
        assert_eq!(rig.damage(), (0, vec![]));
    }
}

#[tokio::test]
async fn an_interrupt_settles_every_write_and_the_client_can_finish_the_job() {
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
