//! Groups whose consumers are running.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::consumer::{CLIENT_ID, Consumer};
use super::{TOPIC, column, commits, group_at, kreplay_group};

fn members_are_shown_refused_and_waited_for(protocol: &str) {
    let group = group_at(&[(0, 7), (1, 10)]);
    let member = Consumer::member(&group, &TOPIC, &[("group.protocol", protocol)]);
    let reset = format!("reset {group} --partition 0 --shift-by -2 --execute --json");

    let described = kreplay_group(format!("describe {group} --json")).run().exits(0);
    assert_eq!(column(&described, "group", "group_type"), json!([protocol]));
    assert_eq!(column(&described, "member", "client_id"), json!([CLIENT_ID]));
    let id = &column(&described, "member", "member_id")[0];
    assert_eq!(column(&described, "commit", "member_id"), json!([id, id, id]));

    for wait in ["", "--wait 300ms"] {
        kreplay_group(format!("{reset} {wait}")).run().refuses("live-group").says(&format!("{CLIENT_ID} on 127.0.0.1"));
    }
    assert_eq!(commits(&group)[0], 7);

    let mut waiting = kreplay_group(format!("{reset} --wait 2m")).spawn();
    waiting.await_output("Waiting up to");
    member.commit(&TOPIC, 0, 10, "");
    drop(member);
    let run = waiting.wait().exits(0);

    assert_eq!(commits(&group)[0], 8, "the shift counts from the member's last commit");
    assert!(!run.stderr.contains("offset-expiry"), "{run}");
}

#[test]
fn under_the_classic_protocol() {
    members_are_shown_refused_and_waited_for("classic");
}

#[test]
fn under_kip_848_since_kafka_4() {
    members_are_shown_refused_and_waited_for("consumer");
}

#[test]
fn a_signal_ends_the_wait() {
    let group = group_at(&[(0, 7)]);
    let _member = Consumer::member(&group, &TOPIC, &[]);
    let mut waiting = kreplay_group(format!("reset {group} --to-earliest --execute --wait 1h")).spawn();
    waiting.await_output("Waiting up to");

    waiting.signal("TERM");

    waiting.wait().exits(143);
    assert_eq!(commits(&group)[0], 7);
}

#[test]
fn a_consumer_outside_the_group_that_commits_over_the_reset_is_found_out() {
    let (topic, group) = (&*TOPIC, group_at(&[(0, 7), (1, 9)]));
    let (outsider, is_over) = (Consumer::outside(&group, &[]), AtomicBool::new(false));
    outsider.commit(topic, 1, 9, "");

    let run = std::thread::scope(|scope| {
        scope.spawn(|| {
            let started = std::time::Instant::now();
            while !is_over.load(Ordering::Relaxed) && started.elapsed() < harness::PATIENCE {
                outsider.commit(topic, 1, 9, "");
            }
        });
        let run = kreplay_group(format!("reset {group} --all-topics --to-earliest --execute --json")).run();
        is_over.store(true, Ordering::Relaxed);
        run
    });

    let run = run.exits(5).says(&format!("overwritten for group {group} on {topic} partition 1"));
    let outcomes = &run.summary()["partitions"];
    assert_eq!([&outcomes[0]["outcome"], &outcomes[1]["outcome"]], ["committed", "overwritten"]);
    assert_eq!(commits(&group), [0, 9, -1]);
}
