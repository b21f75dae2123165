//! Replays against a cluster that is far away, where connections are opened while the plan is made.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use kreplay::unstable::{Connector, Environment, Socket};
use proto_tests::cluster::{Cluster, Flavor, Process, START_MS};

use crate::rig::Rig;

/// Each connection takes longer to open than the plan takes, as it may with TLS and a login.
struct Slow {
    cluster: Cluster,
    process: Process,
    opened: AtomicUsize,
}

impl Connector for Slow {
    fn connect<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Socket>>> {
        Box::pin(async move {
            self.opened.fetch_add(1, Ordering::Relaxed);
            tokio::time::sleep(Duration::from_secs(2)).await;
            Ok(Box::new(self.cluster.connect(&self.process, host, port).await?) as Box<dyn Socket>)
        })
    }
}

#[tokio::test(start_paused = true)]
async fn the_first_fetch_waits_for_the_connection_that_is_being_opened_for_it() {
    let rig = Rig::with(Flavor::Kafka, 1, START_MS);
    rig.state().latency = Duration::from_millis(20);
    let cluster = rig.cluster.clone();
    let connector = Arc::new(Slow { cluster: cluster.clone(), process: Process::new(1000), opened: 0.into() });
    let environment = Environment::new(connector.clone(), move || cluster.state().now_ms(), 0, 0);
    let client = kreplay::unstable::connect(Cluster::config(), environment).await.unwrap();
    // An earlier plan opens the connections that carry neither fetches nor writes. The others close when idle.
    drop(rig.replay().plan(&client, &client).await.unwrap());
    tokio::time::sleep(Duration::from_secs(60)).await;
    let opened_before = connector.opened.load(Ordering::Relaxed);

    rig.replay().run(&client, &client).await.unwrap();

    let for_fetches_and_writes = connector.opened.load(Ordering::Relaxed) - opened_before;
    assert_eq!(for_fetches_and_writes, 2);
    rig.assert_exact().await;
}
