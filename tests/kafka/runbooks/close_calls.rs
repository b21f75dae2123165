//! Incidents that few seeds draw, in which one record decides between a recovery and a loss or a double.

use fastrand::Rng;

use super::operator::{LIST, Operator, refusal};
use super::pages::Part;
use super::story::{Kill, Runbook, Shape, Story};
use super::system::System;
use super::verdict::Verdict;

const STUCK: usize = 1;

fn one_stuck() -> Story {
    Story { shapes: [Shape::Busy, Shape::StuckInsideFault, Shape::Busy], ..Story::default() }
}

/// Plays the story and then the twist, and follows the runbook. Returns the codes of the refusals on the way.
#[track_caller]
fn refusals_in(story: Story, twist: impl FnOnce(&mut Operator<'_>)) -> Vec<String> {
    let mut system = System::new(Rng::with_seed(1));
    let mut operator = Operator::called_to(&mut system, story);
    twist(&mut operator);
    let handed_over = operator.recover();
    Verdict::default().judge(&operator, &handed_over);
    operator.refusals.clone()
}

#[test]
fn a_partition_catches_up_after_an_export_at_the_end_of_the_window() {
    let refusals = refusals_in(one_stuck(), |operator| {
        operator.system.send(0, None);
        operator.export(LIST);
        operator.end_window_at(operator.system.now());
        operator.system.unstick();
        operator.system.traffic(1);
    });
    assert_eq!(refusals, ["stale-list"]);
}

#[test]
fn a_partition_catches_up_after_the_export_and_the_group_stops_after_a_record_of_another() {
    let refusals = refusals_in(Story { is_quiet_after_fault: true, ..one_stuck() }, |operator| {
        operator.system.send(0, None);
        operator.export(LIST);
        operator.system.unstick();
        operator.system.send(0, None);
        operator.system.stop_consumer();
    });
    assert_eq!(refusals, ["stale-list"]);
}

#[test]
fn a_resend_of_a_processed_event_does_not_show_how_far_the_export_reaches() {
    let refusals = refusals_in(one_stuck(), |operator| {
        operator.system.send(STUCK, Some(0));
        operator.export(LIST);
        operator.system.unstick();
        operator.system.traffic(1);
    });
    assert_eq!(refusals, ["stale-list"]);
}

#[test]
fn the_group_has_yet_to_read_a_resend_of_a_missed_event() {
    for runbook in [Runbook::ReplayMissed, Runbook::Ordered] {
        let refusals = refusals_in(Story { runbook, ..one_stuck() }, |operator| {
            let processed = operator.system.processed_ids();
            let missed = operator.system.log[STUCK].iter().position(|sent| !processed.contains(&sent.id[..]));
            operator.system.send(STUCK, missed);
        });
        assert_eq!(refusals, ["unread"]);
    }
}

#[test]
fn keys_move_on_between_the_export_and_the_stop() {
    let story = Story { runbook: Runbook::Ordered, ..Story::default() };
    assert_eq!(refusals_in(story, |operator| operator.system.traffic(8)), ["stale-list"]);
}

#[test]
fn a_wholly_missed_window_begins_and_ends_with_overtaken_records() {
    let story = Story { runbook: Runbook::Ordered, misses_everything: true, ..Story::default() };
    let refusals = refusals_in(story, |operator| {
        operator.system.traffic(20);
        operator.export(LIST);
    });
    assert_eq!(refusals, [""; 0]);
}

#[test]
fn a_window_is_wholly_missed_while_most_partitions_are_stuck() {
    let shapes = [Shape::Busy, Shape::StuckBeforeFault, Shape::StuckBeforeFault];
    let story = Story { runbook: Runbook::RewindPartitions, shapes, misses_everything: true, ..Story::default() };
    assert_eq!(refusals_in(story, |_| ()), [""; 0]);
}

#[test]
fn partitions_are_rewound_twice() {
    let story = Story { runbook: Runbook::RewindPartitions, repeats_steps: true, ..Story::default() };
    assert_eq!(refusals_in(story, |_| ()), [""; 0]);
}

#[test]
fn the_frozen_command_is_lost_with_the_terminal_of_a_killed_replay() {
    refusals_in(one_stuck(), |operator| {
        let [replay, follow, validate] = Part::ReplayMissed.blocks();
        follow.replaced();
        validate.replaced();
        operator.run_until_killed(replay.script(), Kill::AfterFirstWrite);
        operator.frozen_command = None;

        let again = operator.run_once(replay.script());
        if refusal(&again).is_some() {
            again.says("a dry run prints");
            operator.run_once(&format!("{} --dry-run", replay.script())).exits(0);
        }
    });
}
