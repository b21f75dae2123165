//! Creating a destination in a cluster that does not tell what the topic would be like, or while a rival does.

use kafka_protocol::messages::ApiKey;
use proto_tests::cluster::TopicConfig;

use crate::rig::{DESTINATION, RECORDS, Rig};

fn rig_without_destination() -> Rig {
    let rig = Rig::new();
    rig.state().topics.remove(DESTINATION);
    rig
}

#[tokio::test(start_paused = true)]
async fn a_source_with_three_replicas_that_hides_its_minimum_gets_two_in_sync() {
    let rig = rig_without_destination();
    let client = rig.client().await;
    let plan = rig.replay().create_destination().plan(&client, &client).await.unwrap();

    let topic = &plan.topics()[0];
    assert_eq!(topic.replication_factor_to_create(), Some(3));
    assert_eq!(topic.settings_to_create().unwrap()["min.insync.replicas"], "2");
    assert!(!rig.has_warned("capped") && !rig.has_warned("check-skipped"));
    assert_eq!(rig.state().count(ApiKey::CreateTopics), 2);
}

#[tokio::test(start_paused = true)]
async fn a_topic_that_appears_during_planning_is_checked_as_it_is() {
    for (retention_ms, expected) in [(-1, Ok(RECORDS)), (60_000, Err("expiry"))] {
        let rig = rig_without_destination();
        rig.before(ApiKey::CreateTopics, 2, move |state| {
            state.create_topic(DESTINATION, 1, TopicConfig { retention_ms, ..TopicConfig::default() });
        });
        let outcome = rig.run(rig.replay().create_destination()).await;
        assert_eq!(outcome.map(|counts| counts.written).map_err(|error| error.code()), expected);
    }
}
