//! The person at the shell, who runs blocks as they are printed and does what a refusal says.
//!
//! A refusal that the story gives no cause for fails the test, and so does one that comes back after its hint was followed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use harness::{Outcome, Running};
use tempfile::TempDir;

use super::consumer::Delivery;
use super::story::{Story, Unstuck, WindowEnd};
use super::system::System;

pub const LIST: &str = "processed.txt";
pub const LIST_AFTER: &str = "processed-after.txt";

pub struct Operator<'a> {
    pub system: &'a mut System,
    pub story: Story,
    folder: TempDir,
    pub variables: BTreeMap<&'static str, String>,
    fault_began: i64,
    /// What hints have said to add to this and the later commands.
    added_flags: BTreeSet<&'static str>,
    exported_at: i64,
    effects_at_export: usize,
    pub list_is_cut_off: bool,
    /// The latest that a replay has printed.
    pub frozen_command: Option<String>,
    /// The codes of the refusals so far.
    pub refusals: Vec<String>,
    transcript: Vec<String>,
}

impl<'a> Operator<'a> {
    /// Plays the story up to the first command of its runbook.
    pub fn called_to(system: &'a mut System, story: Story) -> Self {
        let fault = system.suffer(&story);
        let variables = BTreeMap::from([
            ("KAFKA_BROKERS", system.kafka.bootstrap().to_owned()),
            ("TOPIC", system.topic.clone()),
            ("GROUP", system.group.clone()),
            ("JOB", harness::unique("incident")),
            ("ID", "value:order.id".to_owned()),
            ("FAULT_BEGAN", fault.start.to_string()),
        ]);
        let mut operator = Self {
            system,
            story: story.clone(),
            folder: TempDir::new().unwrap(),
            variables,
            fault_began: fault.start,
            added_flags: BTreeSet::new(),
            exported_at: 0,
            effects_at_export: 0,
            list_is_cut_off: false,
            frozen_command: None,
            refusals: Vec::new(),
            transcript: Vec::new(),
        };
        if story.unstuck == Unstuck::BeforeExport {
            operator.system.unstick();
        }
        operator.export(LIST);
        if story.has_old_export {
            if story.unstuck == Unstuck::AfterExport {
                operator.system.unstick();
            }
            // A partition that catches up after the export and then gets no record leaves no trace: see "Stale lists"
            // in docs/choosing-records.md. So this gives each of them a record.
            operator.system.traffic(3);
        }
        if story.stops_consumer {
            operator.system.stop_consumer();
        }
        operator.end_window_at(match story.window_end {
            WindowEnd::EndOfFault => fault.end,
            WindowEnd::TimeOfExport => operator.exported_at,
            WindowEnd::Now => operator.system.now(),
            WindowEnd::Future => harness::now_ms() + 3_600_000,
        });
        operator
    }

    pub fn end_window_at(&mut self, time: i64) {
        self.variables.insert("FAULT_ENDED", time.to_string());
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    /// Saves the id of each effect so far.
    pub fn export(&mut self, file: &str) {
        let ids: Vec<_> = self.system.effects.iter().map(|effect| effect.id.clone()).collect();
        self.save(file, &ids);
        self.list_is_cut_off = false;
    }

    /// Drops the last third of the list, as a console with a row limit does.
    pub fn cut_off_list(&mut self) {
        let text = std::fs::read_to_string(self.path(LIST)).unwrap();
        let lines: Vec<_> = text.lines().map(String::from).collect();
        self.write(LIST, &lines[..lines.len() * 2 / 3]);
        self.list_is_cut_off = true;
    }

    /// Saves an export that was made just now.
    pub fn save(&mut self, file: &str, lines: &[String]) {
        self.exported_at = self.system.now();
        self.effects_at_export = self.system.effects.len();
        self.write(file, lines);
    }

    fn write(&mut self, file: &str, lines: &[String]) {
        self.transcript.push(format!("# {file} gets {} ids, as of {}", lines.len(), self.exported_at));
        std::fs::write(self.path(file), lines.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
        let saved = UNIX_EPOCH + Duration::from_millis(self.exported_at as u64);
        std::fs::File::open(self.path(file)).unwrap().set_modified(saved).unwrap();
    }

    pub fn start(&mut self, script: &str) -> Running {
        if self.story.has_live_traffic {
            self.system.traffic(1);
        }
        let missing = self.added_flags.iter().filter(|flag| !script.contains(**flag));
        let flags: String = missing.map(|flag| format!("{flag} ")).collect();
        let script = script.replace("--source ", &format!("{flags}--source "));
        self.transcript.push(format!("$ {script}"));

        let mut shell = Command::new("/bin/sh");
        shell.args(["-euc", &script]).current_dir(self.folder.path()).env_clear().envs(&self.variables);
        shell.env("PATH", Path::new(env!("CARGO_BIN_EXE_kreplay")).parent().unwrap());
        Running::start(shell, b"")
    }

    /// Reads what a command has printed.
    pub fn read(&mut self, outcome: Outcome) -> Outcome {
        let printed = outcome.stdout.lines().skip_while(|line| !line.starts_with("The frozen command")).nth(1);
        if let Some(command) = printed {
            self.frozen_command = Some(command.trim().into());
        }
        self.refusals.extend(refusal(&outcome).map(String::from));
        self.transcript.push(format!("{}[exit {:?}]", outcome.stderr, outcome.code));
        outcome
    }

    pub fn run_once(&mut self, script: &str) -> Outcome {
        let outcome = self.start(script).wait();
        self.read(outcome)
    }

    /// Runs a step, which must succeed in the end.
    #[track_caller]
    pub fn step(&mut self, script: &str) -> Outcome {
        if self.story.repeats_steps {
            self.follow_hints(script, Self::run_once).exits(0);
        }
        self.follow_hints(script, Self::run_once).exits(0)
    }

    /// Runs a script until it ends in something other than a refusal that the operator can deal with on the spot.
    pub fn follow_hints(&mut self, script: &str, run: impl Fn(&mut Self, &str) -> Outcome) -> Outcome {
        let mut script = script.to_owned();
        let mut followed = BTreeSet::new();
        loop {
            let outcome = run(self, &script);
            let Some(remedy) = self.remedy_for(&outcome, &followed) else { return outcome };
            assert!(followed.insert(remedy), "the hint leads in a circle\n{outcome}");
            match remedy {
                Remedy::Add(flag) => drop(self.added_flags.insert(flag)),
                Remedy::EndBeforeExport => self.end_window_at(self.exported_at),
                Remedy::UseFrozenCommand => script = self.frozen_command.clone().unwrap(),
                Remedy::DropDigest => script = without_digest(&script),
                Remedy::ExportAgain => self.export(LIST),
                Remedy::CatchUpAndExport => {
                    let was_running = self.system.consumer_is_running();
                    self.system.start_consumer();
                    self.system.unstick();
                    if !was_running {
                        self.system.stop_consumer();
                    }
                    self.export(LIST);
                }
                Remedy::StopAndExport => {
                    self.system.stop_consumer();
                    self.export(LIST);
                }
            }
        }
    }

    /// Each arm has the code, words of the hint, and what in the story makes the refusal a true one.
    fn remedy_for(&self, outcome: &Outcome, followed: &BTreeSet<Remedy>) -> Option<Remedy> {
        let says = |words: &str| outcome.stderr.contains(words);
        let export_is_old = self.system.effects.len() > self.effects_at_export || self.list_is_cut_off;
        if outcome.code == Some(5) && says("warning[stale-list]") && self.story.window_end == WindowEnd::Future {
            return Some(Remedy::EndBeforeExport);
        }
        Some(match refusal(outcome)? {
            "before-start"
                if says("--allow gaps") && (self.fault_may_be_deleted() || self.system.has_lost_unread()) =>
            {
                Remedy::Add("--allow gaps")
            }
            "repeated-ids" if says("--repeated first") && self.system.has_resends() => Remedy::Add("--repeated first"),
            "moving-range" if says("an end in the past") && self.story.window_end == WindowEnd::Future => {
                Remedy::EndBeforeExport
            }
            "moving-range" if says("frozen command") && self.frozen_command.is_some() => Remedy::UseFrozenCommand,
            "unread" if says("let the group read") && self.system.has_resends() => Remedy::CatchUpAndExport,
            "other-list" if says("drop --ids-digest") => Remedy::DropDigest,
            "unmatched" if self.list_is_cut_off => Remedy::ExportAgain,
            "unmatched" if says("--allow unmatched") && self.all_listed_are_deleted() => {
                Remedy::Add("--allow unmatched")
            }
            "stale-list" if export_is_old && !followed.contains(&Remedy::ExportAgain) => Remedy::ExportAgain,
            "stale-list" if says("stop the consumer") && self.system.consumer_is_running() => Remedy::StopAndExport,
            _ => return None,
        })
    }

    /// Whether a partition has lost records, and has none left from before the fault to show that they were older.
    fn fault_may_be_deleted(&self) -> bool {
        let mut partitions = self.system.log.iter().zip(self.system.log_starts);
        partitions.any(|(log, start)| start > 0 && log.get(start).is_none_or(|sent| sent.timestamp > self.fault_began))
    }

    /// Then nothing is left to show that the list is from this topic.
    fn all_listed_are_deleted(&self) -> bool {
        let listed = &self.system.effects[..self.effects_at_export];
        let is_deleted = |effect: &Delivery| effect.original_offset < self.system.log_starts[effect.partition] as i64;
        self.fault_may_be_deleted() && listed.iter().all(is_deleted)
    }

    pub fn was_refused(&self, code: &str) -> bool {
        self.refusals.iter().any(|refusal| refusal == code)
    }
}

impl Drop for Operator<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let name = std::thread::current().name().unwrap_or_default().to_owned();
            eprintln!("=== {name}: {:?}\n{:?}\n{}\n", self.story, self.variables, self.transcript.join("\n"));
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Remedy {
    Add(&'static str),
    EndBeforeExport,
    UseFrozenCommand,
    DropDigest,
    ExportAgain,
    CatchUpAndExport,
    StopAndExport,
}

pub fn without_digest(frozen_command: &str) -> String {
    let (before, rest) = frozen_command.split_once("--ids-digest ").unwrap();
    let (_digest, after) = rest.split_once(' ').unwrap();
    format!("{before}{after}")
}

pub fn refusal(outcome: &Outcome) -> Option<&str> {
    let (_, rest) = outcome.stderr.split_once("refused[").filter(|_| outcome.code == Some(3))?;
    Some(rest.split_once(']')?.0)
}
