//! Replays whose reads and writes have to share one connection to each broker.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use kreplay::unstable::{Connector, Environment, Socket};
use proto_tests::cluster::{Cluster, Flavor, Process, START_MS, Weather};
use tokio::sync::Semaphore;

use crate::rig::{A_MONTH_AGO_MS, AFTERMATH, Rig};

/// Hangs up on a second connection to a broker, as Kafka does at `max.connections.per.ip=1`.
struct Capped {
    cluster: Cluster,
    process: Process,
    places: BTreeMap<String, Arc<Semaphore>>,
}

impl Connector for Capped {
    fn connect<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Socket>>> {
        Box::pin(async move {
            let (client, relay) = tokio::io::duplex(64 << 10);
            if let Ok(place) = self.places[host].clone().try_acquire_owned() {
                let (mut from_broker, mut to_broker) =
                    tokio::io::split(self.cluster.connect(&self.process, host, port).await?);
                let (mut from_client, mut to_client) = tokio::io::split(relay);
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = tokio::io::copy(&mut from_client, &mut to_broker) => {}
                        _ = tokio::io::copy(&mut from_broker, &mut to_client) => {}
                    }
                    drop(place);
                });
            }
            Ok(Box::new(client) as Box<dyn Socket>)
        })
    }
}

async fn run_capped(rig: &Rig, seed: u32) -> kreplay::Result<()> {
    let places = (0..3).map(|broker| (Cluster::host(broker), Arc::new(Semaphore::new(1)))).collect();
    let connector = Capped { cluster: rig.cluster.clone(), process: Process::new(1000 + seed), places };
    let cluster = rig.cluster.clone();
    let environment = Environment::new(Arc::new(connector), move || cluster.state().now_ms(), seed.into(), 0);
    let client = kreplay::unstable::connect(Cluster::config(), environment).await?;
    rig.replay().run(&client, &client).await.map(drop)
}

#[tokio::test(start_paused = true)]
async fn one_connection_to_each_broker_is_enough() {
    let rig = Rig::with(Flavor::Kafka, 12, START_MS);

    run_capped(&rig, 0).await.unwrap();

    rig.assert_exact().await;
}

#[tokio::test(start_paused = true)]
async fn a_fault_on_a_shared_connection_neither_loses_nor_doubles() {
    let mut finished = 0;
    for seed in 0..20 {
        let rig = Rig::with(Flavor::Kafka, 9, if seed % 2 == 0 { START_MS } else { A_MONTH_AGO_MS });
        rig.state().faults.weather = Weather { writes: 0.1, others: 0.03, ..Weather::default() };

        let outcome = run_capped(&rig, seed).await;

        println!("seed {seed}: {outcome:?}");
        rig.state().faults.calm_down();
        if outcome.is_ok() {
            finished += 1;
        } else {
            tokio::time::sleep(AFTERMATH).await;
            rig.run(rig.replay()).await.unwrap();
        }
        rig.assert_exact().await;
    }
    assert!(finished >= 10, "only {finished} runs finished");
}
