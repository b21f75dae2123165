//! What the owner of the data asks after a recovery: did every message take effect once?

use std::collections::{BTreeMap, BTreeSet};

use super::consumer::Delivery;
use super::operator::Operator;
use super::story::Runbook;

#[derive(Default)]
pub struct Verdict {
    /// The ids with no effect that a person knows of: they were handed over, or a refusal said that they are deleted.
    reported: BTreeSet<String>,
    has_rewound: bool,
}

impl Verdict {
    /// Judges everything since the topic was created.
    #[track_caller]
    pub fn judge(&mut self, operator: &Operator<'_>, handed_over: &BTreeSet<String>) {
        let system = &*operator.system;
        let runbook = operator.story.runbook;
        self.has_rewound |= runbook.rewinds();
        self.reported.extend(handed_over.iter().cloned());
        let processed = system.processed_ids();
        let mut faults = Vec::new();

        for (log, start) in system.log.iter().zip(system.log_starts) {
            let retained: BTreeSet<_> = log[start..].iter().map(|sent| &sent.id).collect();
            for id in log.iter().map(|sent| &sent.id).filter(|id| !processed.contains(&id[..])) {
                if !retained.contains(id) && operator.was_refused("before-start") {
                    self.reported.insert(id.clone());
                }
                if !self.reported.contains(id) {
                    faults.push(format!("{id} never took effect"));
                }
            }
        }
        for id in handed_over.iter().filter(|id| processed.contains(&id[..])) {
            faults.push(format!("{id} was handed over, and took effect too"));
        }
        if !self.has_rewound {
            faults.extend(doubled(&system.effects));
        }
        match runbook {
            Runbook::Ordered if !self.has_rewound => faults.extend(out_of_order(&system.effects)),
            Runbook::RewindGroup | Runbook::RewindPartitions => faults.extend(left_on_old_record(&system.effects)),
            _ => {}
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}

fn grouped<'a>(
    effects: &'a [Delivery],
    by: impl Fn(&'a Delivery) -> &'a str,
) -> impl Iterator<Item = (&'a str, Vec<&'a Delivery>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for effect in effects {
        groups.entry(by(effect)).or_default().push(effect);
    }
    groups.into_iter()
}

/// Where the group itself has handled both an event and its resend, the producer doubled it and not the recovery.
fn doubled(effects: &[Delivery]) -> impl Iterator<Item = String> {
    grouped(effects, |effect| &effect.id).filter_map(|(id, effects)| {
        let first_hand = effects.iter().filter(|effect| !effect.is_replayed).map(|effect| effect.offset);
        let sends = first_hand.collect::<BTreeSet<_>>().len();
        (effects.len() > sends.max(1)).then(|| format!("{id} took effect more than once: {effects:?}"))
    })
}

fn out_of_order(effects: &[Delivery]) -> impl Iterator<Item = String> {
    grouped(effects, |effect| &effect.key).filter_map(|(key, effects)| {
        let offsets: Vec<_> = effects.iter().map(|effect| effect.original_offset).collect();
        (!offsets.is_sorted()).then(|| format!("{key} took effect in the order {offsets:?}"))
    })
}

fn left_on_old_record(effects: &[Delivery]) -> impl Iterator<Item = String> {
    grouped(effects, |effect| &effect.key).filter_map(|(key, effects)| {
        let offsets: Vec<_> = effects.iter().map(|effect| effect.original_offset).collect();
        (offsets.last() != offsets.iter().max()).then(|| format!("{key} ends on an old record: {offsets:?}"))
    })
}
