//! Replays from one cluster into another, and without idempotence.

use harness::{Record, assert_replayed, unique};

use super::broker::{PASSWORD, keeps_secrets, secured};

#[test]
fn a_topic_is_replayed_into_its_namesake_in_a_secured_cluster() {
    let (plain, secured) = (harness::shared(), secured());
    let topic = plain.topic(2);
    // Megabytes, so that frames span many TLS records.
    plain.produce(&topic, &[Record::series(0, 20_000), Record::series(1, 10)].concat());
    let login = format!("sasl.mechanism=PLAIN\nsasl.username=admin\nsasl.password={PASSWORD}");
    let file = secured.config("BOTH", &format!("security.protocol=SASL_SSL\nssl.ca.location=ca.pem\n{login}"));
    let job = format!(
        "--brokers {} --source {topic} --destination {topic} --destination-config {file} --job-id job --json",
        plain.bootstrap()
    );
    let replay = || secured.kreplay(format!("{job} --start earliest --end latest --create-destination")).run().exits(0);

    assert_eq!(keeps_secrets(replay()).summary()["written"], 20_010);

    assert_replayed(&secured.kafka.read(&topic), &plain.read(&topic), &topic, "job");
    assert_eq!(replay().summary()["already_written"], 20_010);
    secured.kreplay(format!("verify {job} --range 0:0-19999,1:0-9")).run().exits(0);
}

#[test]
fn the_sources_credentials_stay_with_the_source() {
    let (plain, secured) = (harness::shared(), secured());
    let (source, destination) = (secured.topic("source", 5), plain.topic(1));
    let replay = |other: &str| {
        secured
            .kreplay(format!("--source {source} --destination {destination} --range 0:0-4 --job-id job {other}"))
            .env("KAFKA_BROKERS", secured.kafka.listener("LOGIN"))
            .env("KAFKA_SSL", "false")
            .env("KAFKA_SASL_USERNAME", "admin")
            .env("KAFKA_SASL_PASSWORD", PASSWORD)
            .run()
    };

    // This listener would take them.
    replay(&format!("--destination-brokers {}", secured.kafka.listener("BRIEF"))).exits(1).says("requires SASL");
    replay(&format!("--destination-config {}", secured.write("client.id=a"))).exits(2).says("--destination-brokers");
    replay(&format!("--destination-brokers {}", plain.bootstrap())).exits(0);
    assert_replayed(&plain.read(&destination), &secured.kafka.read(&source), &source, "job");
}

#[test]
fn one_cluster_under_two_addresses_is_still_one() {
    let secured = secured();
    let (topic, file) = (secured.topic("source", 5), secured.login("LOGIN", "admin"));
    let slice = format!("--source {topic} --destination {topic} --range 0:0-4 --json");
    let line = format!("{slice} --config {file} --destination-brokers {}", secured.kafka.bootstrap());
    secured.kreplay(line).run().refuses("same-topic");
}

#[test]
fn only_the_flag_turns_idempotence_off_and_a_rerun_still_writes_nothing_twice() {
    let (plain, secured) = (harness::shared(), secured());
    let source = plain.topic(1);
    plain.produce(&source, &Record::series(0, 10));
    let file = secured.config("PLAINTEXT", "enable.idempotence=false");
    for (flag, is_idempotent) in [("", true), ("-X enable.idempotence=false", false)] {
        let destination = unique("destination");
        let replay = |range| {
            let job = format!("--source {source} --destination {destination} --create-destination --job-id job -vv");
            let line =
                format!("{job} --range {range} --brokers {} --destination-config {file} {flag}", plain.bootstrap());
            secured.kreplay(line).run().exits(0)
        };

        replay("0:0-4");
        replay("0:0-9");

        assert!(secured.kafka.batches(&destination, 0).iter().all(|batch| (batch.producer_id >= 0) == is_idempotent));
        assert_replayed(&secured.kafka.read(&destination), &plain.read(&source), &source, "job");
    }
}
