//! The checks that keep a wrong list or filter from silently replaying everything, or nothing.

use std::collections::HashSet;
use std::ops::Range;

use super::selection::Matches;
use super::{IfOvertaken, IfUndecided, NAMED_OVERTAKEN, Survey};
use crate::choose::{likely_causes, respellings, shown};
use crate::replay::Observer;
use crate::risk::Allowed;
use crate::{Error, Result, Risk};

const SHOWN: usize = 3;
const SHOWN_OVERTAKEN: usize = 10;
/// A list is seldom in the topic's order, so much of it is searched for another spelling of the topic's few samples.
const COMPARED_IDS: usize = 200_000;

/// How a list fared.
pub struct ListReport {
    pub name: &'static str,
    pub ids: u64,
    pub matched: u64,
}

fn examples<'a>(ids: impl IntoIterator<Item = &'a [u8]>) -> String {
    let ids: Vec<_> = ids.into_iter().take(SHOWN).map(shown).collect();
    if ids.is_empty() { "none".into() } else { ids.join(", ") }
}

/// Lines that set ids which only the list has beside ids which only the topic has, and guess at the cause.
fn compared(listed: &[&[u8]], found: &[&[u8]], others_matched: bool) -> String {
    let mut lines = format!("\nin the list:  {}", examples(listed.iter().copied()));
    if !found.is_empty() {
        lines += &format!("\nin the topic: {}", examples(found.iter().copied()));
    }
    likely_causes(listed, found, others_matched).iter().for_each(|cause| lines += &format!("\nlikely cause: {cause}"));
    lines
}

impl Survey {
    fn lists(&self) -> impl Iterator<Item = (&'static str, &Matches)> {
        [("skip", &self.judge.skip), ("keep", &self.judge.only)]
            .into_iter()
            .filter_map(|(name, list)| Some((name, list.as_ref()?)))
    }

    pub fn list_reports(&self) -> Vec<ListReport> {
        let report = |(name, list): (_, &Matches)| ListReport {
            name,
            ids: list.ids.len() as u64,
            matched: list.at_least(1).count() as u64,
        };
        self.lists().map(report).collect()
    }

    /// Every check on the selection, for a command that acts on it. A shard sees only a part of what a list is about.
    pub fn check(&self, allowed: &Allowed, is_shard: bool, observer: &Observer) -> Result<()> {
        self.check_undecided(true, observer)?;
        let mut allowed = allowed.clone();
        allowed.0.extend(is_shard.then_some(Risk::Unmatched));
        self.check_lists(&allowed, observer)?;
        self.check_overtaken(observer)?;
        self.unexpected_count().map_or(Ok(()), |message| {
            Err(Error::refused("expect", message).with_hint("look at them with `kreplay scan` and the same flags"))
        })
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
            observer.warn("undecided", message);
            return Ok(());
        }
        for (name, list) in self.lists() {
            message += &format!("\nin the {name} list: {}", examples(list.at_least(0)));
        }
        Err(Error::refused("undecided", message)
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

    pub fn check_lists(&self, allowed: &Allowed, observer: &Observer) -> Result<()> {
        for (name, list) in self.lists() {
            if list.at_least(1).next().is_none() {
                let message = if list.ids.is_empty() {
                    format!("the {name} list is empty")
                } else {
                    let (ids, sides) = (list.ids.len(), self.side_by_side(list, list.all()));
                    format!("no record in the slice has an id from the {name} list, which holds {ids}{sides}")
                };
                let way_out =
                    "check that --id names what the list holds; `kreplay scan --print-ids` shows the topic's ids";
                observer.pass_on(allowed.check(Risk::Unmatched, message, way_out)?);
                continue;
            }
            if let Some(file) = list.ids.empty_file() {
                let (message, way_out) = (format!("{file} holds no ids"), "export it again, or leave it out");
                observer.pass_on(allowed.check(Risk::Unmatched, message, way_out)?);
            }
            if name == "keep" {
                self.partly_unmatched(name, list).into_iter().for_each(|message| observer.warn("unmatched", message));
            } else {
                // A skip list may well reach beyond the slice, so its unmatched ids are no sign by themselves.
                self.unmatched_files(list).for_each(|message| observer.warn("unmatched", message));
                if let Some(message) = self.near_misses(list) {
                    let way_out = "export the ids again, as text and without a spreadsheet";
                    observer.pass_on(allowed.check(Risk::Unmatched, message, way_out)?);
                }
            }
        }
        if let Some(list) = &self.judge.skip
            && let repeated @ 1.. = list.at_least(2).count()
        {
            let message = format!(
                "ids in the skip list that match several records: {repeated}, such as {}; one processed record would hide missed ones",
                examples(list.at_least(2))
            );
            let way_out = "choose an --id that names one event; a key often names a customer, and a replay into this \
                           topic repeats ids";
            observer.pass_on(allowed.check(Risk::RepeatedIds, message, way_out)?);
        }
        Ok(())
    }

    /// A sound file must not hide a wrong one.
    fn unmatched_files(&self, list: &Matches) -> impl Iterator<Item = String> {
        let files = list.ids.files().iter();
        let unmatched = files.filter(|(_, added)| !added.is_empty() && added.clone().all(|id| list.is_unmatched(id)));
        unmatched.map(|(file, added)| {
            let (ids, sides) = (added.len(), self.side_by_side(list, added.clone()));
            format!("no record in the slice has an id from {file}, which adds {ids} to the skip list{sides}")
        })
    }

    /// A spreadsheet that drops leading zeros spoils only the ids that had some, and the rest still match.
    fn near_misses(&self, list: &Matches) -> Option<String> {
        let respelled = |found| {
            let mut indexes = respellings(found).into_iter().filter_map(|id| list.ids.index_of(id.as_bytes()));
            Some((list.ids.get(indexes.find(|&index| list.is_unmatched(index))?), found))
        };
        let (listed, found): (Vec<_>, Vec<_>) = self.unlisted_samples(list).filter_map(respelled).unzip();
        (!listed.is_empty()).then(|| {
            let sides = compared(&listed, &found, true);
            format!("some ids in the skip list are spelled otherwise in the topic, so they skip nothing{sides}")
        })
    }

    fn partly_unmatched(&self, name: &str, list: &Matches) -> Option<String> {
        let (ids, unmatched) = (list.ids.len(), list.unmatched(list.all()).count());
        let sides = (unmatched > 0).then(|| self.side_by_side(list, list.all()))?;
        Some(format!("ids in the {name} list that match no record in the slice: {unmatched} of {ids}{sides}"))
    }

    fn side_by_side(&self, list: &Matches, indexes: Range<u32>) -> String {
        let others_matched = !indexes.clone().all(|index| list.is_unmatched(index));
        let listed: Vec<_> = list.unmatched(indexes).take(COMPARED_IDS).collect();
        compared(&listed, &self.unlisted_samples(list).collect::<Vec<_>>(), others_matched)
    }

    fn unlisted_samples(&self, list: &Matches) -> impl Iterator<Item = &[u8]> {
        let (samples, mut seen) = (self.total.sampled_ids.iter().map(Vec::as_slice), HashSet::new());
        samples.filter(move |id| list.ids.index_of(id).is_none() && seen.insert(*id))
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
        if policy == IfOvertaken::Refuse {
            return Err(Error::refused("overtaken", message)
                .with_hint("leave them out with --overtaken skip, or replay them out of order with --overtaken warn"));
        }
        observer.warn("overtaken", message);
        Ok(())
    }
}
