//! The checks on lists of ids: whether they fit the topic that they are used on.

use std::collections::HashSet;
use std::ops::Range;

use super::judge::Matches;
use super::{IfRepeated, Survey};
use crate::choose::{added_text, likely_cause, shown};
use crate::error::Allowed;
use crate::replay::Observer;
use crate::{Code, Result, Risk, Text};

const SHOWN: usize = 3;
/// Of a list's ids, for a guess at why none matched.
const COMPARED_IDS: usize = 200;
const CHECK_THE_ID: &str =
    "check that --id names what the list holds; `kreplay scan --print-ids` shows the topic's ids";

/// How a list fared.
pub struct ListReport {
    pub name: &'static str,
    pub ids: u64,
    pub matched: u64,
}

pub(super) fn examples<'a>(ids: impl IntoIterator<Item = &'a [u8]>) -> String {
    let ids: Vec<_> = ids.into_iter().take(SHOWN).map(shown).collect();
    if ids.is_empty() { "none".into() } else { ids.join(", ") }
}

/// Lines that set ids which only the list has beside ids which only the topic has.
fn side_by_side(listed: &[&[u8]], found: &[&[u8]], cause: Option<Text>) -> Text {
    let mut lines = format!("\nin the list:  {}", examples(listed.iter().copied()));
    if !found.is_empty() {
        lines += &format!("\nin the topic: {}", examples(found.iter().copied()));
    }
    match cause {
        Some(cause) => Text::from(lines).then("\nlikely cause: ").then(cause),
        None => lines.into(),
    }
}

fn unmatched_samples(list: &Matches, indexes: Range<u32>) -> Vec<&[u8]> {
    list.unmatched(indexes).take(COMPARED_IDS).collect()
}

fn respellings(name: &str, list: &Matches) -> Option<String> {
    let (count, examples) = list.lookalikes.respellings(|index| list.is_unmatched(index));
    let mut message = format!("ids in the {name} list that the topic spells otherwise: {count} of {}", list.ids.len());
    for example in &examples {
        message += &format!("\n{}: {} in the list", example.difference.cause(), shown(example.listed));
        message.extend(example.found.iter().map(|found| format!(", {} in the topic", shown(found))));
    }
    (count > 0).then_some(message)
}

impl Survey {
    pub(super) fn lists(&self) -> impl Iterator<Item = (&'static str, &Matches)> {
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

    pub fn check_lists(&self, allowed: &Allowed, is_shard: bool, observer: &Observer) -> Result<()> {
        self.check_offsets(allowed, observer)?;
        for (name, list) in self.lists() {
            self.check_matches(name, list, allowed, is_shard, observer)?;
        }
        self.check_repeats(allowed, observer)
    }

    fn check_repeats(&self, allowed: &Allowed, observer: &Observer) -> Result<()> {
        let Some(list) = self.judge.skip.as_ref().filter(|_| self.judge.selection.repeated != IfRepeated::First) else {
            return Ok(());
        };
        let one_event = "if records with one id are one event, which was sent again or replayed, give --repeated first";
        if let repeated @ 1.. = list.at_least(2).count() {
            let message = format!(
                "ids in the skip list that match several records: {repeated}, such as {}; one processed record would hide missed ones",
                examples(list.at_least(2))
            );
            let way_out =
                format!("{one_event}; if not, choose an --id that names one event, which a key often does not");
            observer.pass_on(allowed.check(Risk::RepeatedIds, message, &way_out)?);
        }
        if let Some((id, first, second)) = &self.repeats.example {
            let message = format!(
                "ids that several chosen records share: {}, such as {} at {first} and {second}; the consumer would handle each more than once",
                self.repeats.ids,
                shown(id)
            );
            let way_out = format!("{one_event}; if each is an event of its own, give --repeated all");
            observer.pass_on(allowed.check(Risk::RepeatedIds, message, &way_out)?);
        }
        Ok(())
    }

    fn check_offsets(&self, allowed: &Allowed, observer: &Observer) -> Result<()> {
        let Some((sighting, original)) = &self.total.first_ambiguous_offset else { return Ok(()) };
        let message = format!(
            "the slice holds replayed records, and the list may hold their offsets in this topic or in the original one\n\
             records that are chosen by only one of the two readings: {}\n\
             the first is {}:{} here, and was {original} in the original topic",
            self.total.ambiguous_offsets, sighting.partition, sighting.offset
        );
        let way_out = "if the list holds the original topic's offsets, give --id original-offset; if it holds this \
                       topic's own, give --id own-offset";
        observer.pass_on(allowed.check(Risk::AmbiguousOffsets, message, way_out)?);
        Ok(())
    }

    fn check_matches(
        &self,
        name: &str,
        list: &Matches,
        allowed: &Allowed,
        is_shard: bool,
        observer: &Observer,
    ) -> Result<()> {
        let refuse = |message: Text, way_out: &str| {
            allowed.check(Risk::Unmatched, message, way_out).map(|warning| observer.pass_on(warning))
        };
        if list.ids.is_empty() {
            let way_out = "export it again; if the consumer has processed nothing at all, rewind its group instead";
            return refuse(format!("the {name} list is empty").into(), way_out);
        }
        if let Some(file) = list.ids.empty_file() {
            refuse(format!("{file} holds no ids").into(), "export it again, or leave it out")?;
        }
        if let Some(message) = respellings(name, list) {
            let way_out =
                "ids match byte for byte: export them again as text, spelled as `kreplay scan --print-ids` shows them";
            return refuse(message.into(), way_out);
        }

        // A list may well reach beyond the slice. So a shard, or one file among several, may match nothing and be
        // sound, unless it has the topic's ids with other text around them.
        let found = self.unlisted_samples(list);
        let matches_nothing = |indexes: Range<u32>, message: String, may_be_sound: bool| {
            let listed = unmatched_samples(list, indexes);
            let message = Text::from(message).then(side_by_side(&listed, &found, likely_cause(&listed, &found)));
            if may_be_sound && added_text(&listed, &found).is_none() {
                observer.warn(Code::Unmatched, message);
                return Ok(());
            }
            refuse(message, CHECK_THE_ID)
        };
        if name == "skip" && self.all_were_missed {
            return Ok(());
        }
        if list.at_least(1).next().is_none() {
            let message =
                format!("no record in the slice has an id from the {name} list, which holds {}", list.ids.len());
            return matches_nothing(list.all(), message, is_shard);
        }
        for (file, added) in list.ids.files() {
            if !added.is_empty() && added.clone().all(|index| list.is_unmatched(index)) {
                let message = format!(
                    "no record in the slice has an id from {file}, which adds {} to the {name} list",
                    added.len()
                );
                matches_nothing(added.clone(), message, true)?;
            }
        }
        if name == "keep"
            && let Some(message) = self.partly_unmatched(name, list)
        {
            observer.warn(Code::Unmatched, message);
        }
        Ok(())
    }

    /// It blames nothing that lacks proof, which would invite the reader to dismiss a record that really was missed.
    pub(super) fn partly_unmatched(&self, name: &str, list: &Matches) -> Option<Text> {
        let unmatched = list.unmatched(list.all()).count();
        if unmatched == 0 {
            return None;
        }
        let listed = unmatched_samples(list, list.all());
        let found = self.unlisted_samples(list);
        let sides = side_by_side(&listed, &found, added_text(&listed, &found));
        let count =
            format!("ids in the {name} list that match no record in the slice: {unmatched} of {}", list.ids.len());
        Some(Text::from(count).then(sides))
    }

    fn unlisted_samples(&self, list: &Matches) -> Vec<&[u8]> {
        let mut seen = HashSet::new();
        let samples = self.total.sampled_ids.iter().map(Vec::as_slice);
        samples.filter(|id| list.ids.index_of(id).is_none() && seen.insert(*id)).collect()
    }
}
