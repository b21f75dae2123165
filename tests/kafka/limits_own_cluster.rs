//! Replays under a broker's cap on connections, and under a limit on open files.

use std::net::Ipv4Addr;
use std::process::Command;

use harness::{Kafka, Kreplay, Outcome, Record, Running};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Runtime;

use crate::topics::{ALL, Topics};

const PARTITIONS: i32 = 12;
const SHARING: &str = "sharing an open connection";

/// Enough, in enough partitions, for a replay to want several connections.
fn filled(kafka: &Kafka) -> Topics<'_> {
    let topics = Topics::on(kafka, PARTITIONS);
    topics.produce(&Vec::from_iter((0..PARTITIONS).flat_map(|partition| Record::series(partition, 2000))));
    topics
}

/// Passes connections on to `broker` from the address `source`, so that its cap does not count the harness's own.
async fn relay(listener: TcpListener, source: Ipv4Addr, broker: String) {
    loop {
        let (mut client, _) = listener.accept().await.unwrap();
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((source, 0).into()).unwrap();
        let mut broker: TcpStream = socket.connect(broker.parse().unwrap()).await.unwrap();
        client.set_nodelay(true).and(broker.set_nodelay(true)).unwrap();
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut broker).await });
    }
}

#[test]
fn a_replay_needs_only_one_connection_to_a_broker() {
    let runtime = Runtime::new().unwrap();
    let caps = [0, 1, 2];
    let source_of = |cap: u8| Ipv4Addr::new(127, 0, 0, 10 + cap);
    let listeners = caps.map(|_| runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap());
    let ports = listeners.each_ref().map(|listener| listener.local_addr().unwrap().port());
    let overrides = caps.map(|cap| format!("{}:{cap}", source_of(cap))).join(",");
    let mut builder = Kafka::builder().property("max.connections.per.ip.overrides", overrides);
    for (cap, port) in caps.into_iter().zip(ports) {
        builder = builder.listener(&format!("CAP{cap}:PLAINTEXT:127.0.0.1:{port}"));
    }
    let kafka = builder.start();
    for (cap, listener) in caps.into_iter().zip(listeners) {
        runtime.spawn(relay(listener, source_of(cap), kafka.listener(&format!("CAP{cap}"))));
    }
    let source = filled(&kafka);
    let originals = source.originals();
    let replay = |topics: &Topics<'_>, host: &str, cap: usize| {
        let Topics { source, destination, .. } = topics;
        let port = ports[cap];
        Kreplay::new(format!("-b {host}:{port} --source {source} --destination {destination} {ALL} --json -v")).run()
    };

    replay(&source, "127.0.0.1", 0).exits(1).says("max.connections.per.ip");
    // Under another name than the advertised one, the bootstrap connection takes the only place.
    for (host, cap) in [("127.0.0.1", 1), ("127.0.0.1", 2), ("localhost", 1)] {
        let topics = source.afresh(PARTITIONS);
        let run = replay(&topics, host, cap).exits(0).says(SHARING);
        topics.assert_copied(&run, &originals);
    }
}

#[test]
fn a_replay_works_with_few_descriptors_and_names_the_limit_below_that() {
    let source = filled(harness::shared());
    let replay = |topics: &Topics<'_>, limit: u32, flags: &str| -> Outcome {
        let Topics { kafka, source, destination } = topics;
        let line =
            format!("-b {} --source {source} --destination {destination} {ALL} --json -v {flags}", kafka.bootstrap());
        // The librdkafka clients of other tests leak descriptors into every child, and those would count too.
        let script = format!(r#"for fd in {{3..31}}; do eval "exec $fd>&-"; done; ulimit -n {limit} && exec "$@""#);
        let mut shell = Command::new("/bin/bash");
        shell.env_clear().args(["-c", &script, "bash", env!("CARGO_BIN_EXE_kreplay")]);
        shell.args(line.split_whitespace());
        Running::start(shell, b"").wait()
    };

    // The lowest limit at which it gets as far as its first socket leaves no descriptor for that.
    let mut attempts = (4..16).map(|limit| (limit, replay(&source, limit, "--dry-run")));
    let (limit, outcome) = attempts.find(|(_, outcome)| outcome.stderr.contains("cannot connect")).unwrap();
    outcome.exits(1).says("Too many open files").says("ulimit -n");

    for spare in [1, 3] {
        let topics = source.afresh(PARTITIONS);
        let run = replay(&topics, limit + spare, "").exits(0).says(SHARING);
        topics.assert_copied(&run, &source.originals());
    }
}
