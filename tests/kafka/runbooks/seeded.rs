//! Incidents that are drawn from seeds.

use std::ops::Range;
use std::sync::Mutex;

use fastrand::Rng;

use super::operator::Operator;
use super::story::Story;
use super::system::System;
use super::verdict::Verdict;

const DEFAULT_SEEDS: Range<u64> = 0..12;
/// An incident mostly waits for the broker.
const AT_ONCE: usize = 6;

/// From `KREPLAY_INCIDENTS`, which is one seed or a range such as `0..200`.
fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("KREPLAY_INCIDENTS") else { return DEFAULT_SEEDS };
    let number = |text: &str| text.parse::<u64>().expect("KREPLAY_INCIDENTS is a seed, or a range such as 0..200");
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

/// Plays each story in turn on one system, and judges after each recovery.
fn recover_from(stories: Vec<Story>, rng: Rng) {
    let mut system = System::new(rng);
    let mut verdict = Verdict::default();
    for story in stories {
        let mut operator = Operator::called_to(&mut system, story);
        let handed_over = operator.recover();
        verdict.judge(&operator, &handed_over);
    }
}

fn passes(seed: u64) -> bool {
    let incident = move || {
        let mut rng = Rng::with_seed(seed);
        recover_from(Story::draw_all(seed, &mut rng), rng);
    };
    // A failure prints the name of its thread.
    std::thread::Builder::new().name(format!("seed {seed}")).spawn(incident).unwrap().join().is_ok()
}

#[test]
fn every_message_takes_effect_once() {
    let remaining = Mutex::new(seeds());
    let next_seed = || remaining.lock().unwrap().next();
    let mut failed: Vec<u64> = std::thread::scope(|scope| {
        let work = || std::iter::from_fn(next_seed).filter(|&seed| !passes(seed)).collect::<Vec<_>>();
        let workers: Vec<_> = (0..AT_ONCE).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    failed.sort_unstable();
    assert!(failed.is_empty(), "these seeds failed, and KREPLAY_INCIDENTS=SEED runs one alone: {failed:?}");
}
