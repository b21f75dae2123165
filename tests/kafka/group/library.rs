//! Groups through the library, and its examples.

use std::time::Duration;

use kreplay::group::{CatchUp, CommitOutcome, OffsetsFile};
use kreplay::{Client, Code, Config, Reset, ResetPlan, ResetTo};
use tokio_util::sync::CancellationToken;

use super::consumer::Consumer;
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

    let error = outcome.unwrap_err();
    assert_eq!((error.code(), error.topic(), error.partition()), ("group-moved", Some(TOPIC.as_str()), Some(0)));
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

#[test]
fn the_example_lists_a_group_and_shows_its_lag() {
    let (topic, group) = (&*TOPIC, group_at(&[(0, 7), (1, 99)]));

    let run = harness::shared().example("group_lag", &group).wait().exits(0).says(&format!("{group:?} is Empty"));

    let partitions = format!("{topic} partition 0: committed 7, lag 3\n{topic} partition 1: PastEnd\n");
    assert!(run.stdout.ends_with(&partitions), "{run}");
}

#[tokio::test]
async fn a_group_is_followed_in_every_partition_of_its_topics() {
    let (group, client) = (group_at(&[(0, 7)]), client().await);

    // Spawning shows that the futures can move between threads.
    let following = tokio::spawn(async move {
        assert!(client.list_groups().await?.groups.iter().any(|listed| listed.name == group && listed.lag == Some(3)));
        let description = client.describe_group(&group).await?;
        assert_eq!(description.left_out.to_string(), format!("{} partitions 1-2", *TOPIC));
        let mut catch_up = CatchUp::start(&description).await?;
        assert_eq!(catch_up.remaining(), 3 + 6);
        harness::shared().commit(&group, &TOPIC, &[(0, 10), (1, 10)]);
        catch_up.advance().await.map(|()| catch_up.remaining())
    });

    assert_eq!(following.await.unwrap().unwrap(), 0);
}

#[tokio::test]
async fn a_preview_carries_its_refusal_and_cannot_be_executed() {
    let (group, client) = (group_at(&[(0, 7)]), client().await);
    let member = Consumer::member(&group, &TOPIC, &[]);
    let reset = Reset::new(&group, ResetTo::Earliest).committed_only();

    let preview = reset.preview(&client).await.unwrap();

    assert_eq!(Vec::from_iter(preview.changes().map(|change| change.new_offset())), [Some(0)]);
    assert!(matches!(preview.refusals(), [only] if only.is(Code::LiveGroup)));
    assert!(preview.execute().await.unwrap_err().hint().unwrap().contains("`ResetPlan::wait_for_members`"));
    drop(member);
    preview.wait_for_members(Duration::from_secs(60)).await.unwrap();
    reset.plan(&client).await.unwrap().execute().await.unwrap();
    assert_eq!(commits(&group), [0, -1, -1]);
}

#[tokio::test]
async fn an_execution_of_a_file_tells_each_outcome_and_can_be_stopped() {
    let (topic, groups, client) = (&*TOPIC, [group_at(&[(0, 7)]), group_at(&[(0, 8)])], client().await);
    let file = OffsetsFile::parse("offsets", &format!("{topic},0,2\n")).unwrap();
    let plan = Reset::groups(&groups, ResetTo::File(file)).plan(&client).await.unwrap();
    let stop = CancellationToken::new();
    stop.cancel();

    let stopped = plan.check().await.unwrap().execute(&stop).await;
    assert!(stopped.outcomes.iter().all(|one| matches!(one.outcome, CommitOutcome::NotSent)));
    assert!(stopped.errors[0].is(Code::Interrupted) && !stopped.may_have_written());

    let finished = plan.check().await.unwrap().execute(&CancellationToken::new()).await;
    assert!(finished.errors.is_empty() && finished.outcomes.iter().all(|one| one.is_committed()));
    assert_eq!(groups.map(|group| commits(&group)[0]), [2, 2]);
}

/// Partition 1 holds the offsets 4 to 9.
#[tokio::test]
async fn only_retained_offsets_are_counted_and_only_a_skip_by_accident_is_refused() {
    let (client, future) = (client().await, *T0 + 100 * HOUR);
    for (commit, to, expected) in [
        ((1, 9), ResetTo::Offset(6), (3, 0, false)),
        ((1, 99), ResetTo::Offset(6), (4, 0, false)),
        ((1, 1), ResetTo::Offset(6), (0, 2, false)),
        ((1, 1), ResetTo::Offset(4), (0, 0, false)),
        ((1, 7), ResetTo::Offset(10), (0, 3, false)),
        ((1, 7), ResetTo::Offset(11), (0, 3, true)),
        ((1, 7), ResetTo::Time(future), (0, 3, true)),
        ((1, 10), ResetTo::Time(future), (0, 0, false)),
        ((0, 7), ResetTo::Offset(11), (0, 6, false)),
    ] {
        let reset = Reset::new(&group_at(&[commit]), to).partitions(&TOPIC, [1]);

        let plan = reset.preview(&client).await.unwrap();

        let change = plan.changes().next().unwrap();
        assert_eq!((change.reprocessed(), change.skipped(), !plan.refusals().is_empty()), expected, "{change:?}");
    }
}
