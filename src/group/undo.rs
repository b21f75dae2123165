//! The file that holds a group's offsets from before a reset, and the plan that restores them.
//!
//! Every later release must read version 1. A new field that an old release may ignore needs no new version.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::logs::Logs;
use super::plan::GroupPlan;
use super::{Groups, Note, OffsetChange, ResetPlan, checks};
use crate::client::{Commit, TopicPartition};
use crate::error::Allowed;
use crate::text_file::{SAVE_AS_UTF_8, is_garbled};
use crate::{Client, Code, Error, Result, Risk, Warning, time};

const FORMAT: &str = "kreplay-undo";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub struct UndoFile {
    format: String,
    version: u64,
    cluster_id: String,
    pub saved_at: String,
    /// By name, for the topics that have one.
    #[serde(default)]
    topic_ids: BTreeMap<String, String>,
    offsets: Vec<Entry>,
    /// The first line on which a commit's metadata holds U+FFFD.
    #[serde(skip)]
    garbled_metadata: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    group: String,
    topic: String,
    partition: i32,
    /// Null removes a commit, so a field that has gone missing must not pass for null.
    #[serde(deserialize_with = "Option::deserialize")]
    old_offset: Option<i64>,
    #[serde(default)]
    old_metadata: String,
    new_offset: Option<i64>,
}

/// What is read first, since another version may differ in all the rest.
#[derive(Deserialize)]
struct Label {
    format: Option<String>,
    version: Option<u64>,
}

/// The text in the entries, as the file spells it.
#[derive(Deserialize)]
struct Spelling<'a> {
    #[serde(borrow)]
    offsets: Vec<EntrySpelling<'a>>,
}

#[derive(Deserialize)]
struct EntrySpelling<'a> {
    #[serde(borrow)]
    group: &'a RawValue,
    #[serde(borrow)]
    topic: &'a RawValue,
    #[serde(borrow)]
    old_metadata: Option<&'a RawValue>,
}

/// The line of the first of `values`, which are parts of `text`, that had bytes which are not UTF-8.
///
/// A name that really holds U+FFFD is written as an escape, so only the spelling can tell.
fn first_garbled_line<'a>(text: &str, mut values: impl Iterator<Item = &'a RawValue>) -> Option<usize> {
    let value = values.find(|value| value.get().contains(char::REPLACEMENT_CHARACTER))?;
    let start = value.get().as_ptr().addr() - text.as_ptr().addr();
    Some(1 + text[..start].matches('\n').count())
}

impl UndoFile {
    pub const LIMIT_BYTES: u64 = 256 << 20;

    pub fn of(plan: &ResetPlan) -> Self {
        let offsets = plan.changes().map(|change| Entry {
            group: change.group.clone(),
            topic: change.place.topic.clone(),
            partition: change.place.partition,
            old_offset: change.old_offset(),
            old_metadata: change.old.as_ref().map(|commit| commit.metadata.clone()).unwrap_or_default(),
            new_offset: change.new_offset(),
        });
        Self {
            format: FORMAT.into(),
            version: VERSION,
            cluster_id: plan.client.cluster_id().into(),
            saved_at: time::show(plan.client.environment().now_ms()),
            topic_ids: plan.logs.topics().filter_map(|topic| Some((topic.name().into(), topic.id_text()?))).collect(),
            offsets: offsets.collect(),
            garbled_metadata: None,
        }
    }

    pub fn to_json(&self) -> Value {
        serde_json::to_value(self).expect("its maps have text for keys")
    }

    /// In ASCII, so that an editor which saves it in another encoding does no harm.
    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for unit in format!("{:#}\n", self.to_json()).encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte @ ..=b'~') => text.push(byte.into()),
                _ => text += &format!("\\u{unit:04x}"),
            }
        }
        text
    }

    pub fn parse(text: &str) -> Result<Self> {
        let foreign = |cause: String| {
            Error::invalid(Code::UndoFile, format!("it is not an undo file of kreplay{cause}"))
                .with_hint("for offsets from another tool, use `kreplay group reset --from-file`")
        };
        let damaged = |cause: String| {
            Error::invalid(Code::UndoFile, format!("it is damaged: {cause}"))
                .with_hint("use the file as the reset saved it")
        };
        if text.trim().is_empty() {
            return Err(foreign(": it is empty".into()));
        }
        let label: Label = serde_json::from_str(text).map_err(|cause| {
            let error = if text.contains(FORMAT) {
                damaged(cause.to_string())
            } else {
                foreign(format!(", or is damaged: {cause}"))
            };
            if is_garbled(text) { error.with_hint(SAVE_AS_UTF_8) } else { error }
        })?;
        match (label.format.as_deref(), label.version) {
            (Some(FORMAT), Some(VERSION)) => {}
            (Some(FORMAT), Some(version @ VERSION..)) => {
                return Err(Error::invalid(
                    Code::UndoFile,
                    format!("it has version {version}, and this kreplay reads {VERSION}"),
                )
                .with_hint("use the release that wrote it, or a later one"));
            }
            _ => return Err(foreign(String::new())),
        }
        let mut file: Self = serde_json::from_str(text).map_err(|cause| damaged(cause.to_string()))?;
        let spelling: Spelling<'_> = serde_json::from_str(text).map_err(|cause| damaged(cause.to_string()))?;
        let names = spelling.offsets.iter().flat_map(|entry| [entry.group, entry.topic]);
        if let Some(line) = first_garbled_line(text, names) {
            let message = format!("line {line}: the name of a group or a topic is not UTF-8 text");
            return Err(Error::invalid(Code::UndoFile, message).with_hint(SAVE_AS_UTF_8));
        }
        file.garbled_metadata =
            first_garbled_line(text, spelling.offsets.iter().filter_map(|entry| entry.old_metadata));
        let mut seen = BTreeSet::new();
        for Entry { group, topic, partition, old_offset, .. } in &file.offsets {
            if old_offset.is_some_and(i64::is_negative) {
                return Err(damaged(format!("{topic} partition {partition} has a negative offset")));
            }
            if !seen.insert((group, topic, partition)) {
                return Err(damaged(format!("{topic} partition {partition} is there twice for group {group}")));
            }
        }
        if seen.is_empty() { Err(damaged("it holds no offsets".into())) } else { Ok(file) }
    }

    /// The offsets are restored as they were, even where they now lie outside the log.
    pub async fn draft(&self, client: &Client) -> Result<ResetPlan> {
        if self.cluster_id != client.cluster_id() {
            let message = format!("the file is from cluster {}, and this is {}", self.cluster_id, client.cluster_id());
            return Err(Error::refused(Code::OtherCluster, message).with_hint("name the brokers that the reset used"));
        }
        let mut by_group = BTreeMap::<String, BTreeMap<_, _>>::new();
        for entry in &self.offsets {
            let place = TopicPartition::new(&entry.topic, entry.partition);
            by_group.entry(entry.group.clone()).or_default().insert(place, entry);
        }
        let found = Groups::Named(by_group.keys().cloned().collect()).find(client).await?;
        let places: Vec<_> = by_group.values().flat_map(BTreeMap::keys).collect();
        let logs = Logs::open(client, places.iter().map(|place| place.topic.as_str())).await?;
        for place in &places {
            logs.require(&place.topic).await?.check_partition(place.partition)?;
        }
        self.check_topic_ids(&logs)?;

        // Kafka itself puts U+FFFD into metadata that is binary, so this is no error.
        let mut warnings = Vec::from_iter(self.garbled_metadata.map(|line| {
            Warning::new(
                Code::UndoFile,
                format!("the metadata on line {line} is not UTF-8 text, and is restored as it stands"),
            )
        }));
        // An empty group can expire after its reset, so this is no refusal.
        let allowed = Allowed([Risk::NewGroup].into());
        for found in &found {
            if by_group[found.group.name()].values().any(|entry| entry.old_offset.is_some()) {
                warnings.extend(checks::new_group(found, &allowed).await?);
            }
        }

        let marks = logs.watermarks(places).await?;
        let groups = found.into_iter().map(|found| {
            let changes = by_group[found.group.name()].iter().map(|(place, entry)| {
                let old = found.commits.get(place).cloned();
                let now = old.as_ref().map(|commit| commit.offset);
                let has_moved = now != entry.new_offset && now != entry.old_offset;
                OffsetChange {
                    group: entry.group.clone(),
                    place: place.clone(),
                    old,
                    new: entry.old_offset.map(|offset| Commit { offset, metadata: entry.old_metadata.clone() }),
                    marks: marks[place],
                    note: has_moved.then_some(Note::Moved(entry.new_offset)),
                }
            });
            GroupPlan { changes: changes.collect(), found }
        });
        let (client, groups) = (client.clone(), groups.collect());
        Ok(ResetPlan { client, groups, logs, is_undo: true, warnings, refusals: Vec::new() }.checked())
    }

    fn check_topic_ids(&self, logs: &Logs) -> Result<()> {
        for topic in logs.topics() {
            if self.topic_ids.get(topic.name()).zip(topic.id_text()).is_some_and(|(then, now)| *then != now) {
                let message = format!("topic {} was deleted and created again since the reset", topic.name());
                return Err(Error::refused(Code::TopicRecreated, message)
                    .with_hint("the saved offsets no longer name the same records: reset to a time instead"));
            }
        }
        Ok(())
    }
}
