//! Resets through the library, and its example.

use kreplay::{Client, Config, Reset, ResetPlan, ResetTo};

use super::{HOUR, T0, TOPIC, commits, group_at};

async fn client() -> Client {
    Client::connect(Config::new(harness::shared().bootstrap()).unwrap()).await.unwrap()
}

#[tokio::test]
async fn the_example_rewinds_a_group_and_its_file_restores_it() {
    let (group, folder) = (group_at(&[(0, 9), (1, 8)]), tempfile::tempdir().unwrap());
    let file = folder.path().join("undo.json");

    let line = format!("{group} {} {} {}", *TOPIC, *T0 + 5 * HOUR, file.display());
    harness::shared().example("reset_group", line).wait().exits(0).says("partition 0: 4 to read again");
    assert_eq!(commits(&group), [5, 5, 0]);

    let undo = ResetPlan::undo(&client().await, &std::fs::read_to_string(file).unwrap()).await.unwrap();
    undo.execute().await.unwrap();
    assert_eq!(commits(&group), [9, 8, -1]);
}

#[tokio::test]
async fn a_plan_is_refused_once_the_group_has_committed_again() {
    let (group, client) = (group_at(&[(0, 7)]), client().await);
    let reset = Reset::new(&group, ResetTo::Offset(2)).partitions(&TOPIC, [0]);
    // Spawning shows that the futures can move between threads.
    let plan = tokio::spawn(async move { reset.plan(&client).await }).await.unwrap().unwrap();
    harness::shared().commit(&group, &TOPIC, &[(0, 8)]);

    let outcome = tokio::spawn(async move { plan.execute().await }).await.unwrap();

    assert_eq!(outcome.unwrap_err().code(), "group-moved");
    assert_eq!(commits(&group), [8, -1, -1]);
}

#[tokio::test]
async fn a_time_in_another_unit_is_an_error() {
    let (group, client) = (group_at(&[(0, 7)]), client().await);
    for (time, text) in [(*T0 / 1000, "in seconds"), (*T0 * 1000, "13 digits"), (-1, "13 digits")] {
        let error = Reset::new(&group, ResetTo::Time(time)).plan(&client).await.unwrap_err();
        assert_eq!(error.kind(), kreplay::ErrorKind::Invalid);
        assert!(format!("{error:?}").contains(text), "{error:?}");
    }
}
