//! `kreplay group list`.

use harness::{Kafka, Kreplay, Record, unique, wait_until};
use serde_json::{Value, json};

use super::consumer::Consumer;
use super::{TOPIC, column, group_at, kreplay_group, row};

#[test]
fn each_group_has_its_state_type_members_and_lag() {
    let (stopped, live) = (group_at(&[(0, 7), (1, 5)]), group_at(&[(0, 9)]));
    let _member = Consumer::member(&live, &TOPIC, &[]);

    let run = kreplay_group("list").run().exits(0);

    assert_eq!(row(&run, "GROUP"), "GROUP STATE TYPE MEMBERS LAG");
    assert_eq!(row(&run, &stopped), format!("{stopped} Empty classic 0 8"));
    assert_eq!(row(&run, &live), format!("{live} Stable classic 1 1"));
}

#[test]
fn a_topic_narrows_the_list_to_its_readers_and_the_lag_to_its_partitions() {
    let kafka = harness::shared();
    let (topic, stopped, live) = (kafka.topic(1), group_at(&[(0, 7)]), unique("live"));
    let _stranger = group_at(&[(0, 7)]);
    kafka.produce(&topic, &Record::series(0, 5));
    let list = |flags: &str| kreplay_group(format!("list --topic {topic}{flags}")).run();
    assert_eq!(column(&list(" --json").exits(0), "group", "group"), json!([]));
    kafka.commit(&stopped, &topic, &[(0, 1)]);
    let _member = Consumer::member(&live, &topic, &[]);

    let run = list(" --json").exits(0);

    assert_eq!(column(&run, "group", "group"), json!([stopped, live]));
    assert_eq!(column(&run, "group", "lag"), json!([4, null]));
    let table = list("").exits(0).says(&format!("Groups that read {topic} in cluster"));
    assert_eq!(row(&table, &live), format!("{live} Stable classic 1 -"));
    list("x --json").refuses("no-topic").says(&format!("did you mean {topic}?"));
    list(&format!(" {stopped} --offsets")).exits(2).says("cannot be used with");
}

#[test]
fn a_groups_name_cannot_act_on_the_terminal() {
    let start = unique("group");
    let name = format!("{start}\x1b[2J\nrefused: forged");
    harness::shared().commit(&name, &TOPIC, &[(0, 7)]);

    for line in ["list", "describe", "reset --to-earliest"] {
        let run = kreplay_group(line).args((line != "list").then_some(&name)).run().exits(0).says(&start);
        let output = format!("{}{}", run.stdout, run.stderr);
        assert!(!output.contains('\x1b') && !output.contains("\nrefused"), "{run}");
    }
}

#[test]
fn one_address_finds_the_groups_of_three_brokers_own_cluster() {
    let cluster = Kafka::builder().brokers(3).property("offsets.topic.num.partitions", 3);
    // On a busy machine a broker can miss a heartbeat and lose its share, which this hands back.
    let cluster = cluster.property("auto.leader.rebalance.enable", true);
    let kafka = cluster.property("leader.imbalance.check.interval.seconds", 1).start();
    let topic = kafka.topic(3);
    kafka.produce(&topic, &(0..3).flat_map(|partition| Record::series(partition, 12)).collect::<Vec<_>>());
    // Java's hash of consecutive names is consecutive, so each broker coordinates four of these.
    let groups: Vec<_> = ('a'..='l').map(|letter| format!("g{letter}")).collect();
    for (group, offset) in groups.iter().zip(0..) {
        kafka.commit(group, &topic, &[(0, offset), (1, 12), (2, 11)]);
    }
    wait_until("each broker coordinates", || (0..3).all(|id| kafka.leaders("__consumer_offsets").contains(&id)));
    let first = kafka.bootstrap().split(',').next().unwrap();

    let run = Kreplay::new(format!("group list -b {first} --json")).run().exits(0);

    assert_eq!(column(&run, "group", "group"), json!(groups));
    assert_eq!(column(&run, "group", "lag"), (2..=13).rev().collect::<Value>());

    // A reset finds each coordinator too, also while a broker's groups and partitions move to the others.
    [&topic, "__consumer_offsets"].into_iter().for_each(|topic| kafka.await_in_sync(topic));
    kafka.kill(2);
    Kreplay::new(format!("group reset --all-groups --to-offset 3 --execute -b {first}")).run().exits(0);
    for group in &groups {
        assert_eq!(kafka.committed(group, &topic), [Some(3); 3]);
    }
}
