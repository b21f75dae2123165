//! A replay on three brokers, while leaders are killed and moved and kreplay itself is killed and run again.
//!
//! `KREPLAY_CHAOS=full` runs the long form.

use std::collections::VecDeque;

use harness::{Isolation, Kafka, PATIENCE, Record, Running, now_ms, wait_until};

use crate::topics::{ALL, DAY, Topics, counter};

const PARTITIONS: i32 = 6;
/// Slow enough that the job outlasts all its rounds on a busy machine.
const PACE: &str = "--messages-per-second 400";

/// What happens to one run before it is killed.
#[derive(Clone, Copy, Debug)]
enum Round {
    /// Nothing, but it writes as fast as it can, so that it dies with requests in flight.
    FlatOut,
    /// It has to carry on with the new leaders.
    KillLeader,
    /// The broker that the round before killed returns, and takes over from leaders that stay alive.
    MoveLeaders,
    /// It dies before there are new ones, and leaves writes that the replicas have not confirmed.
    DieWithLeader,
}

struct Chaos<'a> {
    topics: Topics<'a>,
    dead_broker: Option<i32>,
}

impl Chaos<'_> {
    fn play(&mut self, round: Round, index: usize) {
        let job = format!("{ALL} --job-id chaos");
        if let Round::FlatOut = round {
            let mut running = self.topics.command(&format!("{job} --progress-every 5000")).spawn();
            running.await_output(r#""type":"progress""#);
            return drop(running.kill());
        }
        let mut running = self.topics.command(&format!("{job} {PACE}")).timeout(5 * PATIENCE).spawn();
        self.await_writes(&mut running);
        self.revive();
        if !matches!(round, Round::MoveLeaders) {
            let leaders = self.topics.kafka.leaders(&self.topics.destination);
            let leader = leaders.into_iter().cycle().skip(index).take(PARTITIONS as usize).find(|&leader| leader >= 0);
            self.topics.kafka.kill(leader.expect("some partition has a leader"));
            self.dead_broker = leader;
        }
        if !matches!(round, Round::DieWithLeader) {
            self.await_writes(&mut running);
        }
        running.kill();
    }

    /// Brings back the dead broker, to which the controller then moves partitions from their living leaders.
    fn revive(&mut self) {
        let Topics { kafka, source, destination } = &self.topics;
        if let Some(broker) = self.dead_broker.take() {
            kafka.restart(broker);
            wait_until("it leads again", || {
                [source, destination].iter().all(|topic| kafka.leaders(topic).contains(&broker))
            });
        }
        kafka.await_in_sync(source);
        kafka.await_in_sync(destination);
    }

    fn await_writes(&self, running: &mut Running) {
        self.topics.await_growth(running, &self.topics.kafka.watermarks(&self.topics.destination));
    }
}

#[test]
fn no_record_is_lost_doubled_or_reordered() {
    let is_full = std::env::var("KREPLAY_CHAOS").is_ok_and(|form| form == "full");
    let (count, kills) = if is_full { (1_000_000_usize, 20) } else { (180_000, 4) };
    let kafka = &Kafka::builder().brokers(3).property("leader.imbalance.check.interval.seconds", 1).start();
    // Small batches make for many requests, and so for many moments at which to be hit.
    let destination = kafka.topic_with(PARTITIONS, &[("max.message.bytes", "50000")]);
    let mut chaos = Chaos { topics: Topics { kafka, source: kafka.topic(PARTITIONS), destination }, dead_broker: None };
    for partition in 0..PARTITIONS {
        // Brokers keep forgetting the producer of month-old records.
        let time = now_ms() - i64::from(partition % 2) * 30 * DAY;
        let records = Record::series(partition, count.div_ceil(PARTITIONS as usize));
        chaos.topics.produce(&records.into_iter().map(|record| record.at(time)).collect::<Vec<_>>());
    }

    let rounds = [Round::FlatOut, Round::KillLeader, Round::MoveLeaders, Round::DieWithLeader];
    for (index, round) in rounds.into_iter().cycle().take(kills).enumerate() {
        chaos.play(round, index);
        println!("kill {} after {round:?}", index + 1);
    }
    let topics = chaos.topics;
    let run = topics.replay(&format!("{ALL} --job-id chaos"));

    let mut due = vec![VecDeque::new(); PARTITIONS as usize];
    kafka.for_each(&topics.source, Isolation::Uncommitted, |record| due[record.partition as usize].push_back(record));
    let total = due.iter().map(VecDeque::len).sum::<usize>() as u64;
    kafka.for_each(&topics.destination, Isolation::Uncommitted, |copy| {
        let original = due[copy.partition as usize].pop_front();
        assert_eq!(Some(copy), original.map(|original| original.replayed(&topics.source, "chaos")));
    });
    assert!(due.iter().all(VecDeque::is_empty), "records are missing");
    let (written, before) = (counter(&run, "written"), counter(&run, "already_written"));
    assert!(total >= count as u64 && before > 0 && written + before == total, "{run}");
    topics.verify(&format!("{ALL} --job-id chaos")).run().exits(0);
    println!("{total} records are exact; the killed runs wrote {before}");
}
