//! Incidents that few seeds draw, in which one record decides between a recovery and a loss or a double.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::operator::{LIST, Operator};
use super::pages::Part;
use super::story::{Kill, Runbook, Shape, Story, WindowEnd};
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
fn the_order_is_to_be_kept_and_the_group_still_runs() {
    let mut system = System::new(Rng::with_seed(1));
    let mut operator = Operator::called_to(&mut system, Story { runbook: Runbook::Ordered, ..Story::default() });
    operator.system.traffic(8);

    operator.run_once(&Part::Ordered.scripts()[0]).exits(3).says("stale-list").says("stop the consumer");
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
fn a_rewind_is_validated_up_to_a_time_in_the_future() {
    let story = Story {
        runbook: Runbook::RewindGroup,
        window_end: WindowEnd::Future,
        has_live_traffic: true,
        ..Story::default()
    };
    assert_eq!(refusals_in(story, |_| ()), [""; 0]);
}

#[test]
fn a_stuck_partition_loses_an_unread_record_from_before_the_window() {
    let shapes = [Shape::Busy, Shape::StuckBeforeFault, Shape::Busy];
    let refusals = refusals_in(Story { shapes, stops_consumer: true, ..Story::default() }, |operator| {
        let commit = operator.system.effects.iter().filter(|effect| effect.partition == STUCK).count();
        operator.system.delete_before(operator.system.log[STUCK][commit].timestamp + 1);
    });
    assert_eq!(refusals, ["before-start"]);
}

#[test]
fn the_frozen_command_is_lost_with_the_terminal_of_a_killed_replay() {
    let mut system = System::new(Rng::with_seed(1));
    let mut operator = Operator::called_to(&mut system, one_stuck());
    let [replay, follow, validate] = Part::ReplayMissed.blocks();
    operator.run_until_killed(replay.script(), Kill::AfterFirstWrite);

    operator.run_once(replay.script()).exits(3).says("moving-range").says("new topic");
    operator.leave_wrong_replay();
    operator.verify_and_consume(&follow, "-replay-2");
    operator.validate(&validate);

    operator.resume();
    Verdict::default().judge(&operator, &BTreeSet::new());
}
