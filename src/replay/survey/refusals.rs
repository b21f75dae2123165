//! The checks that keep a wrong list or filter from silently replaying everything, or nothing.

use super::selection::Matches;
use super::{IfOvertaken, IfUndecided, Survey};
use crate::choose::likely_causes;
use crate::replay::Observer;
use crate::risk::Allowed;
use crate::{Error, Result, Risk};

const SHOWN: usize = 3;
const SHOWN_OVERTAKEN: usize = 10;
const LONGEST_SHOWN: usize = 60;
const SAMPLED_IDS: usize = 1000;

/// How a list fared.
pub struct ListReport {
    pub name: &'static str,
    pub ids: u64,
    pub matched: u64,
}

fn quoted(bytes: &[u8]) -> String {
    let more = if bytes.len() > LONGEST_SHOWN { "..." } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_SHOWN)]))
}

fn examples<'a>(ids: impl IntoIterator<Item = &'a [u8]>) -> String {
    let shown: Vec<_> = ids.into_iter().take(SHOWN).map(quoted).collect();
    if shown.is_empty() { "none".into() } else { shown.join(", ") }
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
        let selection = &self.judge.selection;
        if let Some(message) = self.undecided() {
            if selection.undecided == IfUndecided::Refuse {
                return Err(Error::refused("undecided", message).with_hint(
                    "correct --id or --filter, or say what to do with such records: --undecided skip or keep",
                ));
            }
            observer.warn("undecided", message);
        }
        let mut allowed = allowed.clone();
        allowed.0.extend(is_shard.then_some(Risk::Unmatched));
        self.check_lists(&allowed, observer)?;
        self.check_overtaken(observer)?;
        self.unexpected_count().map_or(Ok(()), |message| {
            Err(Error::refused("expect", message).with_hint("look at them with `kreplay scan` and the same flags"))
        })
    }

    pub fn undecided(&self) -> Option<String> {
        let (sighting, reason) = self.total.first_undecided.as_ref()?;
        let count = self.total.undecided;
        Some(format!(
            "the rules cannot decide on {count} of {} records; the first is {sighting}: {reason}",
            self.total.account.records
        ))
    }

    pub fn unexpected_count(&self) -> Option<String> {
        let expected =
            self.judge.selection.expect.as_ref().filter(|expected| !expected.contains(&self.total.chosen))?;
        let (least, most) = (expected.start(), expected.end());
        let expected = if least == most { least.to_string() } else { format!("{least} to {most}") };
        Some(format!("records chosen: {}, expected: {expected}", self.total.chosen))
    }

    pub fn check_lists(&self, allowed: &Allowed, observer: &Observer) -> Result<()> {
        for (name, list) in self.lists() {
            let (ids, matched) = (list.ids.len(), list.at_least(1).count());
            if matched == 0 {
                let way_out =
                    "check that --id names what the list holds; `kreplay scan --print-ids` shows the topic's ids";
                observer.pass_on(allowed.check(Risk::Unmatched, self.unmatched(name, list), way_out)?);
            } else if name == "keep" && matched < ids {
                observer.warn(
                    "unmatched",
                    format!("{} of the {ids} ids in the keep list match no record in the slice", ids - matched),
                );
            }
        }
        if let Some(list) = &self.judge.skip
            && let repeated @ 1.. = list.at_least(2).count()
        {
            let message = format!(
                "ids in the skip list that match several records: {repeated}, such as {}; one processed record would hide missed ones",
                examples(list.at_least(2))
            );
            let way_out = "choose an --id that names one event; a key often names a customer";
            observer.pass_on(allowed.check(Risk::RepeatedIds, message, way_out)?);
        }
        Ok(())
    }

    fn unmatched(&self, name: &str, list: &Matches) -> String {
        if list.ids.is_empty() {
            return format!("the {name} list is empty");
        }
        let listed: Vec<_> = list.at_least(0).take(SAMPLED_IDS).collect();
        let found: Vec<_> = self.total.sampled_ids.iter().map(Vec::as_slice).collect();
        let mut message =
            format!("none of the {} ids in the {name} list matches a record in the slice", list.ids.len());
        message += &format!("\nin the list:  {}", examples(listed.iter().copied()));
        message += &format!("\nin the topic: {}", examples(found.iter().copied()));
        likely_causes(&listed, &found).iter().for_each(|cause| message += &format!("\nlikely cause: {cause}"));
        message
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
            let (partition, offset, key, by) = (record.partition, record.offset, quoted(&record.key), record.by);
            message += &format!("\npartition {partition} offset {offset}, key {key}, overtaken by offset {by}");
        }
        if self.overtaken_count > SHOWN_OVERTAKEN as u64 {
            message += "\nand more, which `kreplay scan` lists";
        }
        if policy == IfOvertaken::Refuse {
            return Err(Error::refused("overtaken", message)
                .with_hint("leave them out with --overtaken skip, or replay them out of order with --overtaken warn"));
        }
        observer.warn("overtaken", message);
        Ok(())
    }
}
