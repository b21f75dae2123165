//! `--create-destination` in a cluster of two brokers that has a topic policy, and the same id as the shared one.

use harness::{Kafka, Record, assert_replayed, now_ms, unique};
use serde_json::Value;

use crate::topics::{ALL, DAY, Topics};

const CREATE: &str = "--start earliest --end latest --create-destination --job-id job";

/// One test, so that the cluster is started once and ends with it.
#[test]
fn destinations_are_created_within_a_policy_and_in_the_right_one_of_two_clusters_since_kafka_3() {
    let kafka = &Kafka::builder()
        .version("4.4.0")
        .brokers(2)
        .cluster_id(&harness::shared().cluster_id())
        .plugin(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kafka/creation_own_cluster/Policy.java"))
        .property("create.topic.policy.class.name", "Policy")
        .property("log.retention.ms", 7 * DAY)
        .start();
    assert_eq!(kafka.cluster_id(), harness::shared().cluster_id());

    a_topic_is_as_durable_as_its_source(kafka);
    a_smaller_cluster_gives_what_it_has(kafka);
    a_topic_is_created_within_the_caps(kafka);
    caps_that_would_lose_records_create_nothing(kafka);
    a_policy_may_forbid_or_demand_settings(kafka);
    a_dry_run_foresees_a_refusal(kafka);
    a_namesake_in_the_other_cluster_is_another_topic(kafka);
    a_plan_tells_the_two_clusters_apart(kafka);
}

/// A source with two replicas, both needed for a write, and an absent destination whose name chooses the `policy`.
fn topics<'a>(kafka: &'a Kafka, policy: &str) -> Topics<'a> {
    let settings = [("min.insync.replicas", "2"), ("max.message.bytes", "4000000"), ("retention.ms", "-1")];
    let topics = Topics { kafka, source: kafka.topic_with(1, &settings), destination: unique(policy) };
    topics.produce(&Record::series(0, 5));
    topics
}

#[track_caller]
fn warning(run: &harness::Outcome, code: &str) -> Option<String> {
    let found = run.events_of("warning").into_iter().find(|warning| warning["code"] == code);
    found.map(|warning| warning["message"].as_str().unwrap().to_owned())
}

/// Replays, and checks that the topic is what the plan said. Returns the planned settings and the warning of caps.
#[track_caller]
fn create(topics: &Topics<'_>) -> (Value, Option<String>) {
    let run = topics.replay(CREATE);
    assert_replayed(&topics.copies(), &topics.originals(), &topics.source, "job");
    let planned = run.events_of("plan")[0]["create_destination"].clone();
    assert_eq!(planned["replication_factor"], 2);
    assert_eq!(topics.kafka.replica_counts(&topics.destination), [2]);
    for (name, value) in topics.kafka.topic_settings(&topics.destination) {
        assert!(planned["settings"][&name] == *value || value == i64::MAX.to_string(), "{name}={value}\n{run}");
    }
    (planned["settings"].clone(), warning(&run, "capped"))
}

fn a_topic_is_as_durable_as_its_source(kafka: &Kafka) {
    let topics = topics(kafka, "free");
    let dry_run = topics.for_humans(CREATE).args(["--dry-run"]).run().exits(0);
    dry_run.says("replication factor 2").says("min.insync.replicas=2").says("no limit on timestamps");
    assert!(!kafka.topic_exists(&topics.destination));

    assert_eq!(create(&topics).1, None);
    assert_eq!(kafka.topic_settings(&topics.destination)["min.insync.replicas"], "2");
}

fn a_smaller_cluster_gives_what_it_has(kafka: &Kafka) {
    let (topics, small) = (topics(kafka, "free"), harness::shared());
    let run = topics.replay(&format!("{CREATE} --destination-brokers {}", small.bootstrap()));

    let expected = "only replication factor 1 (the source has 2), min.insync.replicas=1 (the source has 2)";
    assert!(warning(&run, "capped").is_some_and(|message| message.ends_with(expected)), "{run}");
    assert_replayed(&small.read(&topics.destination), &topics.originals(), &topics.source, "job");
}

fn a_topic_is_created_within_the_caps(kafka: &Kafka) {
    let topics = topics(kafka, "capped");
    let (settings, capped) = create(&topics);

    let expected = "only retention.ms=2592000000, retention.bytes=1073741824, max.message.bytes=2097152";
    assert!(capped.as_ref().is_some_and(|message| message.ends_with(expected)), "{capped:?}");
    assert_eq!(settings["min.insync.replicas"], "2");
}

fn caps_that_would_lose_records_create_nothing(kafka: &Kafka) {
    let old = topics(kafka, "capped");
    old.produce(&[Record::new("old", "v").at(now_ms() - 40 * DAY)]);
    let only_the_old = "--range 0:5-5 --create-destination";
    old.command(only_the_old).run().refuses("expiry");

    let large = topics(kafka, "capped");
    large.produce(&[Record::new("large", vec![b'x'; 3_000_000])]);
    large.command(CREATE).run().exits(1).says("too-large").says("2097152");

    // Topics are created in order, so this one comes after any that those runs might have caused.
    kafka.topic(1);
    assert!(!kafka.topic_exists(&old.destination) && !kafka.topic_exists(&large.destination));
    old.replay(&format!("{only_the_old} --timestamps now"));
}

fn a_policy_may_forbid_or_demand_settings(kafka: &Kafka) {
    let (inherited, capped) = create(&topics(kafka, "fixed"));
    assert_eq!(inherited["retention.ms"], (7 * DAY).to_string());
    assert!(capped.unwrap().contains("min.insync.replicas=1 (the source has 2)"));

    let (settings, capped) = create(&topics(kafka, "explicit"));
    assert_eq!((&settings["retention.ms"], capped), (&"-1".into(), None));
}

fn a_dry_run_foresees_a_refusal(kafka: &Kafka) {
    let dry_run = topics(kafka, "forbidden").command(CREATE).args(["--dry-run"]).run();
    dry_run.refuses("rejected").says("ask the platform team for a topic");
}

fn a_namesake_in_the_other_cluster_is_another_topic(kafka: &Kafka) {
    let (Topics { source, .. }, other) = (topics(kafka, "free"), harness::shared());
    other.create_topic(&source, 1, &[]);
    let job = format!("--source {source} --destination {source} {ALL} --job-id job --json --destination-brokers");

    kafka.kreplay(format!("{job} {}", kafka.bootstrap())).run().refuses("same-topic");
    kafka.kreplay(format!("{job} {}", other.bootstrap())).run().exits(0);
    kafka.kreplay(format!("verify {job} {}", other.bootstrap())).run().exits(0);
    assert_replayed(&other.read(&source), &kafka.read(&source), &source, "job");
}

fn a_plan_tells_the_two_clusters_apart(kafka: &Kafka) {
    let other = harness::shared();
    for (meant, mistaken) in [(kafka, other), (other, kafka)] {
        let topics = topics(kafka, "free");
        let folder = tempfile::tempdir().unwrap();
        let save = format!("{CREATE} --dry-run --save-plan plan.json --destination-brokers {}", meant.bootstrap());
        topics.command(&save).dir(&folder).run().exits(0);
        let run = |from: &Kafka, to: &Kafka| {
            from.kreplay(format!("--plan plan.json --json --destination-brokers {}", to.bootstrap())).dir(&folder).run()
        };

        run(kafka, mistaken).refuses("other-cluster");
        other.create_topic(&topics.source, 1, &[]);
        run(other, meant).refuses("other-source").says("another cluster with the same id");
        run(kafka, mistaken).refuses("other-cluster");
        run(kafka, meant).exits(0);

        assert_replayed(&meant.read(&topics.destination), &topics.originals(), &topics.source, "job");
        assert!(!mistaken.topic_exists(&topics.destination));
    }
}
