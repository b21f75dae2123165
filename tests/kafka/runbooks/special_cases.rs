//! A test for each section of the page of special cases.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::operator::{LIST, LIST_AFTER, Operator, refusal, without_digest};
use super::pages::Part;
use super::story::{Runbook, Shape, Story};
use super::system::System;
use super::verdict::Verdict;

const ONE_STUCK: [Shape; 3] = [Shape::Busy, Shape::StuckInsideFault, Shape::IdleSinceFault];

fn system() -> System {
    System::new(Rng::with_seed(1))
}

#[track_caller]
fn assert_each_once(mut operator: Operator<'_>) {
    operator.resume();
    Verdict::default().judge(&operator, &BTreeSet::new());
}

/// Exports `PARTITION:OFFSET` of what was handled from the replay topic, or else from the source.
fn export_offsets(operator: &mut Operator<'_>, file: &str, from_replay: bool) {
    let effects = operator.system.effects.iter().filter(|effect| effect.is_replayed == from_replay);
    let lines: Vec<_> = effects.map(|effect| format!("{}:{}", effect.partition, effect.offset)).collect();
    operator.save(file, &lines);
}

#[test]
fn a_group_with_no_commit() {
    let mut system = system();
    let shapes = [Shape::Busy, Shape::IdleSinceFault, Shape::Unused];
    let mut operator = Operator::called_to(&mut system, Story { has_no_commit: true, shapes, ..Story::default() });
    let [replay, follow, validate] = Part::ReplayMissed.blocks();
    follow.replaced();
    validate.replaced();

    assert_eq!(refusal(&operator.run_once(replay.script())), Some("no-commit"));
    operator.recover();

    assert_each_once(operator);
}

#[test]
fn a_group_that_has_processed_nothing_is_rewound_and_handles_nothing_twice() {
    let mut system = system();
    let story = Story { has_no_commit: true, is_quiet_after_fault: true, ..Story::default() };
    let mut operator = Operator::called_to(&mut system, story);

    operator.recover();

    assert_eq!(operator.story.runbook, Runbook::RewindGroup);
    assert_eq!(operator.system.effects.len(), operator.system.processed_ids().len());
    assert_each_once(operator);
}

#[test]
fn a_holding_copy() {
    for by_offset in [false, true] {
        let mut system = system();
        let story = Story { shapes: ONE_STUCK, repeats_steps: true, ..Story::default() };
        let mut operator = Operator::called_to(&mut system, story);
        let [save, replay, validate] = Part::HoldingCopy.blocks();
        let [usual_replay, follow, usual_validation] = Part::ReplayMissed.blocks();
        usual_replay.replaced();
        usual_validation.replaced();

        operator.step(save.script());
        operator.system.unstick();
        operator.system.delete_before(operator.system.now());
        operator.export(LIST);
        if by_offset {
            operator.variables.insert("ID", "original-offset".into());
            export_offsets(&mut operator, LIST, false);
        }
        operator.step(replay.script());
        operator.verify_and_consume(&follow, "-replay");
        operator.export(LIST_AFTER);
        if by_offset {
            let effects = operator.system.effects.iter();
            let lines: Vec<_> =
                effects.map(|effect| format!("{}:{}", effect.partition, effect.original_offset)).collect();
            operator.save(LIST_AFTER, &lines);
        }
        operator.step(validate.script());

        assert_each_once(operator);
    }
}

#[test]
fn a_holding_copy_that_lacks_the_end_of_the_fault_fails_the_validation() {
    let mut system = system();
    let mut operator = Operator::called_to(&mut system, Story::default());
    let [save, replay, validate] = Part::HoldingCopy.blocks();
    let [usual_replay, follow, usual_validation] = Part::ReplayMissed.blocks();
    let processed = operator.system.processed_ids();
    let last_missed = operator.system.log[0].iter().rposition(|sent| !processed.contains(&sent.id[..])).unwrap();
    let cut_short = format!("--range 0:0-{}", last_missed - 1);

    operator.step(&save.script().replace(r#"--start earliest --end-group "$GROUP""#, &cut_short));
    operator.step(replay.script());
    operator.verify_and_consume(&follow, "-replay");
    operator.export(LIST_AFTER);
    operator.run_once(validate.script()).exits(5);

    operator.variables.get_mut("JOB").unwrap().push_str("-rest");
    operator.export(LIST);
    operator.step(usual_replay.script());
    operator.verify_and_consume(&follow, "-replay");
    operator.validate(&usual_validation);
    assert_each_once(operator);
}

#[test]
fn offsets_as_ids() {
    let mut system = system();
    let mut operator = Operator::called_to(&mut system, Story { shapes: ONE_STUCK, ..Story::default() });
    let [validate, add_replayed] = Part::OffsetsAsIds.blocks();
    let [replay, follow, usual_validation] = Part::ReplayMissed.blocks();
    operator.variables.insert("ID", "offset".into());
    export_offsets(&mut operator, LIST, false);

    operator.step(replay.script());
    operator.verify_and_consume(&follow, "-replay");
    let last = operator.system.effects.pop().unwrap();
    export_offsets(&mut operator, "processed-replay.txt", true);
    operator.run_once(validate.script()).exits(5);
    operator.system.effects.push(last);
    export_offsets(&mut operator, "processed-replay.txt", true);
    operator.step(validate.script());

    export_offsets(&mut operator, LIST_AFTER, false);
    operator.run_once(usual_validation.script()).exits(5);
    operator.step(add_replayed.script());
    operator.step(usual_validation.script()).says("warning[unread]");

    assert_each_once(operator);
}

#[test]
fn replaying_into_the_source() {
    let mut system = system();
    let story = Story { shapes: ONE_STUCK, repeats_steps: true, ..Story::default() };
    let mut operator = Operator::called_to(&mut system, story);
    let [replay, validate] = Part::IntoTheSource.blocks();
    let bystander = harness::unique("audit");
    operator.system.kafka.commit(&bystander, &operator.system.topic, &[(0, 0)]);

    let refused = operator.run_once(&replay.script().replace(" --allow same-topic", ""));
    refused.exits(3).says(&operator.system.group).says(&bystander);
    operator.step(replay.script());
    operator.verify();
    operator.export(LIST_AFTER);
    operator.run_once(validate.script()).exits(5);
    operator.system.unstick();
    operator.validate(&validate);

    assert_each_once(operator);
}

#[test]
fn getting_out_of_a_wrong_replay() {
    let mut system = system();
    let story = Story { stops_consumer: true, ..Story::default() };
    let mut operator = Operator::called_to(&mut system, story);
    let [replay, follow, validate] = Part::ReplayMissed.blocks();
    let whole: Vec<_> = operator.system.effects.iter().map(|effect| effect.id.clone()).collect();
    operator.save(LIST, &whole[..whole.len() / 2]);
    operator.step(replay.script());

    operator.export(LIST);
    let frozen = without_digest(operator.frozen_command.as_ref().unwrap());
    operator.run_once(&frozen).exits(3).says("that this run leaves out");
    operator.run_once(&frozen.replace("kreplay replay", "kreplay verify")).exits(5).says("unexpected");
    operator.leave_wrong_replay();
    operator.verify_and_consume(&follow, "-replay-2");
    operator.validate(&validate);

    assert_each_once(operator);
}
