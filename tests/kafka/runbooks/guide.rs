//! The commands of the recovery guide itself, and what its runbooks have in common.

use fastrand::Rng;

use super::operator::{LIST_AFTER, Operator};
use super::pages::{Block, Part};
use super::story::Story;
use super::system::System;
use super::verdict::Verdict;

#[test]
fn the_guide_shows_what_is_retained_and_when_the_fault_began() {
    let [variables, retention, histogram, steps @ ..] = Part::Guide.blocks::<10>();
    // `recover` takes them for itself.
    steps.into_iter().for_each(Block::replaced);
    let mut system = System::new(Rng::with_seed(1));
    let mut operator = Operator::called_to(&mut system, Story { uses_plan: true, ..Story::default() });

    let names: Vec<_> = operator.variables.keys().copied().collect();
    let uses: String = names.iter().map(|name| format!(" ${name}")).collect();
    operator.step(&format!("unset {}\n{}\n:{uses}", names.join(" "), variables.script()));

    operator.step(retention.script()).says("OLDEST").says("LAG");

    let sent: usize = operator.system.log.iter().map(Vec::len).sum();
    let missed = sent - operator.system.effects.len();
    let bars = operator.step(histogram.script()).says(&format!("Chose {missed} of {sent} records")).stdout;
    let first_bar = bars.lines().find(|line| line.ends_with('#')).unwrap().split(' ').next().unwrap();
    operator.variables.insert("FAULT_BEGAN", first_bar.into());
    let handed_over = operator.recover();
    Verdict::default().judge(&operator, &handed_over);
}

#[test]
fn no_validation_passes_before_the_recovery() {
    let mut system = System::new(Rng::with_seed(1));
    let mut operator = Operator::called_to(&mut system, Story::default());
    operator.export(LIST_AFTER);

    for runbook in [Part::Guide, Part::ReplayMissed, Part::Ordered, Part::RewindGroup, Part::RewindPartitions] {
        let validation = runbook.scripts().into_iter().find(|script| script.contains("--expect 0")).unwrap();
        operator.run_once(&validation).exits(5);
    }
}
