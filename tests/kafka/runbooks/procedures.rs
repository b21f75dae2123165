//! The steps of each runbook, with the operator's slips that the story has.

use std::collections::BTreeSet;

use harness::Outcome;
use serde_json::Value;

use super::consumer::id_in;
use super::operator::{LIST, LIST_AFTER, Operator, refusal};
use super::pages::{Block, Part};
use super::story::{Correction, Kill, Runbook};
use super::system::System;

/// Slow enough for a kill to come between two records.
const SLOWLY: &str = " --messages-per-second 2";

impl Operator<'_> {
    /// Follows the story's runbook to its end. Returns the ids that it hands to a person.
    pub fn recover(&mut self) -> BTreeSet<String> {
        if self.story.has_no_commit {
            self.give_commits();
        }
        let mut handed_over = BTreeSet::new();
        match self.story.runbook {
            Runbook::ReplayMissed if self.story.uses_plan => self.replay_by_the_guide(),
            Runbook::ReplayMissed => self.replay_missed(),
            Runbook::Ordered => handed_over = self.replay_in_order(),
            Runbook::RewindGroup => self.rewind(Part::RewindGroup.blocks()),
            Runbook::RewindPartitions => self.rewind(Part::RewindPartitions.blocks()),
        }
        self.resume();
        handed_over
    }

    /// The group runs again, with no partition stuck.
    pub fn resume(&mut self) {
        self.system.start_consumer();
        self.system.unstick();
        self.system.work_on_replays();
        if !self.story.leaves_replay_consumer_running {
            self.system.stop_replay_consumers();
        }
    }

    fn give_commits(&mut self) {
        let [reset] = Part::NoCommit.blocks();
        self.system.stop_consumer();
        self.step(reset.script());
        self.end_window_at(self.system.now());
        self.export(LIST);
        if self.system.effects.is_empty() {
            self.story.runbook = Runbook::RewindGroup;
        }
    }

    fn replay_missed(&mut self) {
        let [replay, follow, validate] = Part::ReplayMissed.blocks();
        self.replay_and_consume(&replay, &follow);
        self.validate(&validate);
    }

    fn replay_by_the_guide(&mut self) {
        let [variables, retention, histogram, plan, review, canary, rest, follow, verify, validate] =
            Part::Guide.blocks();
        // They only show things, and have a test of their own.
        [variables, retention, histogram].into_iter().for_each(Block::replaced);
        self.step(plan.script());
        self.run_plan([review, canary, rest, follow, verify]);
        self.validate(&validate);
    }

    fn run_plan(&mut self, [review, canary, rest, follow, verify]: [Block; 5]) {
        self.step(review.script());
        self.step(canary.script());
        self.system.start_replay_consumer("-replay");
        self.system.work_on_replays();
        if let Some(kill) = self.story.kill {
            self.run_until_killed(rest.script(), kill);
        }
        self.step(rest.script());
        self.follow(follow.script(), System::work_on_replays);
        self.step(verify.script());
        let report = std::fs::read_to_string(self.path(&format!("{}.md", self.variables["JOB"]))).unwrap();
        assert!(report.contains("Verdict: exact"), "{report}");
    }

    fn replay_in_order(&mut self) -> BTreeSet<String> {
        let [replay, follow, validate, hand_over] = Part::Ordered.blocks();
        self.system.stop_consumer();
        if self.story.uses_plan {
            follow.replaced();
            self.step(&format!(r#"{} --dry-run --preview 0 --save-plan "$JOB.json""#, replay.script()));
            let [variables, retention, histogram, plan, steps @ .., validation] = Part::Guide.blocks::<10>();
            [variables, retention, histogram, plan, validation].into_iter().for_each(Block::replaced);
            self.run_plan(steps);
        } else {
            self.replay_and_consume(&replay, &follow);
        }
        self.validate(&validate);
        self.step(hand_over.script());
        let saved = std::fs::read_to_string(self.path("overtaken.jsonl")).unwrap();
        let events = saved.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let records = events.filter(|event| event["type"] == "record");
        records.map(|record| id_in(record["value"]["text"].as_str().unwrap())).collect()
    }

    fn rewind(&mut self, [reset, follow, validate]: [Block; 3]) {
        self.system.stop_consumer();
        self.step(reset.script());
        self.system.start_consumer();
        self.follow(follow.script(), System::unstick);
        self.validate(&validate);
    }

    fn replay_and_consume(&mut self, replay: &Block, follow: &Block) {
        if self.story.cut_off_list.is_some() {
            self.system.stop_replay_consumers();
            self.cut_off_list();
        }
        self.replay(replay.script());
        let mut suffix = "-replay";
        if self.list_is_cut_off && !self.correct_in_place(replay) {
            self.leave_wrong_replay();
            suffix = "-replay-2";
        }
        self.verify_and_consume(follow, suffix);
        if self.story.repeats_steps && suffix == "-replay" {
            self.step(replay.script());
        }
    }

    pub fn replay(&mut self, script: &str) {
        let Some(kill) = self.story.kill else { return drop(self.step(script)) };
        self.follow_hints(script, |operator, script| operator.run_until_killed(script, kill));
        // Some take the frozen command, as the runbook says, and some the last line of their shell's history.
        match self.frozen_command.clone().filter(|_| self.system.rng.bool()) {
            Some(frozen) => self.step(&frozen),
            None => self.step(script),
        };
    }

    pub fn run_until_killed(&mut self, script: &str, kill: Kill) -> Outcome {
        let (kafka, destination) = (self.system.kafka, format!("{}-replay", self.system.topic));
        let written = || if kafka.topic_exists(&destination) { kafka.offsets_written(&destination) } else { 0 };
        let written_before = written();
        let mut running = self.start(&format!("exec {script}{SLOWLY} > replay.out"));
        let printed = || std::fs::read_to_string(self.path("replay.out")).unwrap_or_default();
        harness::wait_until("the moment for the kill", || {
            !running.is_running()
                || match kill {
                    Kill::AfterFrozenCommand => printed().contains("--brokers"),
                    Kill::AfterFirstWrite => written() > written_before,
                }
        });
        running.signal("KILL");
        let mut outcome = running.wait();
        outcome.stdout = printed().replace(SLOWLY, "");
        std::fs::remove_file(self.path("replay.out")).unwrap();
        self.read(outcome)
    }

    /// Tries the whole list on the same replay topic. Says whether kreplay let that pass.
    fn correct_in_place(&mut self, replay: &Block) -> bool {
        self.export(LIST);
        match self.story.cut_off_list.unwrap() {
            Correction::ByTheGuide => return false,
            Correction::SameJob => {}
            Correction::NewJob => self.variables.get_mut("JOB").unwrap().push_str("-corrected"),
        }
        let outcome = self.follow_hints(replay.script(), Self::run_once);
        if matches!(refusal(&outcome), Some("duplicates" | "reorder")) {
            outcome.says("new topic");
            return false;
        }
        outcome.exits(0);
        true
    }

    pub fn leave_wrong_replay(&mut self) {
        let [replay] = Part::WrongReplay.blocks();
        self.system.stop_replay_consumers();
        self.export(LIST);
        self.frozen_command = None;
        match self.story.runbook {
            Runbook::Ordered => self.step(&replay.script().replace("--overtaken ignore", "--overtaken skip")),
            _ => self.step(replay.script()),
        };
        self.system.kafka.delete_topic(&format!("{}-replay", self.system.topic));
    }

    pub fn verify(&mut self) {
        let frozen = self.frozen_command.clone().expect("the replay has printed its frozen command");
        self.step(&frozen.replace("kreplay replay", "kreplay verify"));
    }

    /// `suffix` is what the replay's topic and group have after the names of the source and its group.
    pub fn verify_and_consume(&mut self, follow: &Block, suffix: &str) {
        self.verify();
        self.system.start_replay_consumer(suffix);
        self.follow(&follow.script().replace("-replay", suffix), System::work_on_replays);
    }

    /// Runs a command that has to wait while the consumers `work`.
    fn follow(&mut self, script: &str, work: fn(&mut System)) {
        let mut running = self.start(&format!("exec {script}"));
        running.await_output("\n");
        let had_ended = !running.is_running();
        let effects_before = self.system.effects.len();
        work(self.system);
        let outcome = self.read(running.wait()).exits(0);
        assert!(!had_ended || self.system.effects.len() == effects_before, "it did not wait\n{outcome}");
    }

    pub fn validate(&mut self, validate: &Block) {
        self.export(LIST_AFTER);
        self.step(validate.script());
    }
}
