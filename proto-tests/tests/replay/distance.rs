//! Replays against a cluster that is far away, where connections are opened while the plan is made.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use kreplay::unstable::{Connector, Environment, Socket};
use proto_tests::cluster::{Cluster, Flavor, Process, START_MS};
use tokio::time::{Instant, sleep};

use crate::rig::Rig;

/// Opens each connection after the time that `delay` gives for its number.
struct Slow {
    cluster: Cluster,
    process: Process,
    delay: Mutex<fn(usize) -> Duration>,
    opened: AtomicUsize,
}

impl Connector for Slow {
    fn connect<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Socket>>> {
        let delay = self.delay.lock().unwrap()(self.opened.fetch_add(1, Ordering::Relaxed));
        Box::pin(async move {
            sleep(delay).await;
            Ok(Box::new(self.cluster.connect(&self.process, host, port).await?) as Box<dyn Socket>)
        })
    }
}

/// Replays one partition. Returns how long that took, and how many connections it opened for fetches and writes.
async fn replay_with(delay: fn(usize) -> Duration) -> (Duration, usize) {
    let rig = Rig::with(Flavor::Kafka, 1, START_MS);
    rig.state().latency = Duration::from_millis(10);
    let cluster = rig.cluster.clone();
    let at_once = Mutex::new((|_| Duration::ZERO) as fn(_) -> _);
    let connector =
        Arc::new(Slow { cluster: cluster.clone(), process: Process::new(1000), delay: at_once, opened: 0.into() });
    let environment = Environment::new(connector.clone(), move || cluster.state().now_ms(), 0, 0);
    let client = kreplay::unstable::connect(Cluster::config(), environment).await.unwrap();
    // An earlier plan opens the connections that carry neither fetches nor writes. The others close when idle.
    drop(rig.replay().plan(&client, &client).await.unwrap());
    sleep(Duration::from_secs(60)).await;
    connector.opened.store(0, Ordering::Relaxed);
    *connector.delay.lock().unwrap() = delay;
    let began = Instant::now();

    rig.replay().run(&client, &client).await.unwrap();

    let outcome = (began.elapsed(), connector.opened.load(Ordering::Relaxed));
    rig.assert_exact().await;
    outcome
}

#[tokio::test(start_paused = true)]
async fn the_first_fetch_waits_for_the_connection_that_is_being_opened_for_it() {
    // That is longer than the plan takes, as it may be with TLS and a login.
    let (_, connections) = replay_with(|_| Duration::from_millis(800)).await;

    assert_eq!(connections, 2);
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_is_never_answered_holds_a_replay_up_only_briefly() {
    let (time, _) = replay_with(|number| if number == 0 { Duration::from_secs(3600) } else { Duration::ZERO }).await;

    assert!(time < Duration::from_secs(2), "{time:?}");
}
