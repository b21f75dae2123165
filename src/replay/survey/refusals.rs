//! The checks that keep a wrong list or filter from silently replaying everything, or nothing.

use super::list_checks::examples;
use super::{IfOvertaken, IfUndecided, NAMED_OVERTAKEN, Survey};
use crate::choose::shown;
use crate::error::Allowed;
use crate::replay::Observer;
use crate::{Code, Error, Result, Risk};

const SHOWN_OVERTAKEN: usize = 10;

impl Survey {
    /// Every check on the selection, for a command that acts on it. A shard sees only a part of what a list is about.
    pub fn check(&self, allowed: &Allowed, is_shard: bool, observer: &Observer) -> Result<()> {
        self.check_gaps(allowed, observer)?;
        self.check_undecided(true, observer)?;
        self.check_lists(allowed, is_shard, observer).map_err(|error| self.with_compaction_noted(error))?;
        self.check_overtaken(observer)?;
        let Some(message) = self.unexpected_count() else { return Ok(()) };
        let error = Error::refused(Code::Expect, message).with_hint("look at them with `kreplay scan` and the same flags; if the count is right, correct --expect or leave it out");
        Err(self.with_compaction_noted(error))
    }

    /// Records that are gone make a sound list or count look wrong.
    fn with_compaction_noted(&self, error: Error) -> Error {
        match self.total.account.absent {
            absent @ 1.. if error.is(Code::Unmatched) || error.is(Code::Expect) => error
                .within(format!("compaction has removed {absent} records of the slice, which may be the only cause")),
            _ => error,
        }
    }

    pub fn check_gaps(&self, allowed: &Allowed, observer: &Observer) -> Result<()> {
        if let lost @ 1.. = self.total.account.lost {
            let message = format!("retention removed {lost} offsets of the slice before they were read");
            observer.pass_on(allowed.check(
                Risk::Gaps,
                message,
                "raise the topic's retention, or start at a later offset",
            )?);
        }
        Ok(())
    }

    pub fn check_undecided(&self, may_refuse: bool, observer: &Observer) -> Result<()> {
        let Some((sighting, reason)) = &self.total.first_undecided else { return Ok(()) };
        let policy = self.judge.selection.undecided;
        let refuses = may_refuse && policy == IfUndecided::Refuse;
        let fate = match policy {
            _ if refuses => "",
            IfUndecided::Keep => ", which are chosen",
            _ => ", which are left out",
        };
        let (count, records) = (self.total.undecided, self.total.account.records - self.total.outside_window);
        let mut message =
            format!("the rules cannot decide on {count} of {records} records{fate}; the first is {sighting}: {reason}");
        if !refuses {
            observer.warn(Code::Undecided, message);
            return Ok(());
        }
        for (name, list) in self.lists() {
            message += &format!("\nin the {name} list: {}", examples(list.at_least(0)));
        }
        Err(Error::refused(Code::Undecided, message)
            .with_hint("correct --id or --filter, or say what to do with such records: --undecided skip or keep"))
    }

    pub fn unexpected_count(&self) -> Option<String> {
        let expected =
            self.judge.selection.expect.as_ref().filter(|expected| !expected.contains(&self.total.chosen))?;
        let (least, most) = (expected.start(), expected.end());
        let expected = if least == most { least.to_string() } else { format!("{least} to {most}") };
        let mut message = format!("records chosen: {}, expected: {expected}", self.total.chosen);
        // A list that matched nothing at all has had its own message.
        for (name, list) in self.lists().filter(|(_, list)| list.at_least(1).next().is_some()) {
            message.extend(self.partly_unmatched(name, list).map(|lines| format!("\n{lines}")));
        }
        Some(message)
    }

    pub fn check_overtaken(&self, observer: &Observer) -> Result<()> {
        if self.overtaken_count == 0 {
            return Ok(());
        }
        let policy = self.judge.selection.overtaken;
        let fate = if policy == IfOvertaken::Skip { ", and are left out" } else { "" };
        let mut message =
            format!("missed records whose key has a later, processed record{fate}: {}", self.overtaken_count);
        for record in self.overtaken.iter().take(SHOWN_OVERTAKEN) {
            let (partition, offset, key, by) = (record.partition, record.offset, shown(&record.key), record.by);
            message += &format!("\npartition {partition} offset {offset}, key {key}, overtaken by offset {by}");
        }
        if self.overtaken_count > SHOWN_OVERTAKEN as u64 {
            message += &format!("\nand more; --json lists the first {NAMED_OVERTAKEN}");
        }
        if policy == IfOvertaken::Refuse && !self.may_refuse_overtaken_in.is_empty() {
            return Err(Error::refused(Code::Overtaken, message).with_hint(
                "replaying them would apply an old change after a newer one: leave them out with --overtaken skip, or \
                 replay them all the same with --overtaken warn",
            ));
        }
        observer.warn(Code::Overtaken, message);
        Ok(())
    }
}
