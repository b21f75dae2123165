//! The file that holds a group's offsets from before a reset, and the plan that restores them.
//!
//! Every later release must read version 1. A new field that an old release may ignore needs no new version.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::plan::GroupPlan;
use super::scope::{GroupScope, GroupSnapshot};
use super::topics::OpenTopics;
use super::{ChangeNote, OffsetChange, PartitionSet, ResetPlan, TopicPartition, checks};
use crate::client::Commit;
use crate::error::text;
use crate::text_file::{self, SAVE_AS_UTF_8, is_garbled};
use crate::{Client, Code, Error, Remedy, Result, Warning, Watermarks, time};

const FORMAT: &str = "kreplay-undo";
const VERSION: u64 = 1;
const MAX_FILE_BYTES: u64 = 256 << 20;

/// The offsets from before a reset, as [`ResetPlan::undo_file`] wrote them.
#[derive(Clone, Debug)]
pub struct UndoFile {
    contents: Contents,
    /// The first line on which a commit's metadata is not UTF-8.
    garbled_metadata: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Contents {
    format: String,
    version: u64,
    cluster_id: String,
    saved_at: String,
    /// By name, for the topics that have one.
    #[serde(default)]
    topic_ids: BTreeMap<String, String>,
    offsets: Vec<SavedCommit>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct SavedCommit {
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

impl UndoFile {
    /// In ASCII, so that an editor which saves it in another encoding does no harm.
    pub(super) fn text_for(plan: &ResetPlan) -> String {
        let offsets = plan.changes().map(|change| SavedCommit {
            group: change.group.clone(),
            topic: change.topic().into(),
            partition: change.partition(),
            old_offset: change.old_offset(),
            old_metadata: change.old.as_ref().map(|commit| commit.metadata.clone()).unwrap_or_default(),
            new_offset: change.new_offset(),
        });
        let OpenTopics { client, by_name } = &plan.topics;
        let contents = Contents {
            format: FORMAT.into(),
            version: VERSION,
            cluster_id: client.cluster_id().into(),
            saved_at: time::show(client.environment().now_ms()),
            topic_ids: by_name.iter().filter_map(|(name, topic)| Some((name.clone(), topic.id_text()?))).collect(),
            offsets: offsets.collect(),
        };
        let mut text = String::new();
        for unit in serde_json::to_string_pretty(&contents).expect("its maps have text for keys").encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte @ ..=b'~') => text.push(byte.into()),
                _ => text += &format!("\\u{unit:04x}"),
            }
        }
        text + "\n"
    }

    /// Reads a file of up to 256 MiB, or standard input for `-`. It blocks.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let text = text_file::read(path.as_ref(), MAX_FILE_BYTES)?;
        Self::parse(&text).map_err(|error| error.within(text_file::name(path.as_ref())))
    }

    /// Takes the text of a file. One that is damaged or of a later version is an error with the code `undo-file`.
    pub fn parse(text: &str) -> Result<Self> {
        check_version(text)?;
        let contents: Contents = serde_json::from_str(text).map_err(|cause| damaged(&cause).caused_by(cause))?;
        if let Some(line) = first_garbled_line(text, "group|topic") {
            let message = format!("line {line}: the name of a group or a topic is not UTF-8 text");
            return Err(Error::invalid(Code::UndoFile, message).with_hint(SAVE_AS_UTF_8));
        }
        if contents.offsets.is_empty() {
            return Err(damaged("it holds no offsets"));
        }
        let mut seen = BTreeSet::new();
        for SavedCommit { group, topic, partition, old_offset, .. } in &contents.offsets {
            let fault = |what| damaged(format!("{topic} partition {partition} {what}")).in_partition(topic, *partition);
            if old_offset.is_some_and(i64::is_negative) {
                return Err(fault("has a negative offset".into()));
            }
            if !seen.insert((group, topic, partition)) {
                return Err(fault(format!("is there twice for group {group}")));
            }
        }
        Ok(Self { contents, garbled_metadata: first_garbled_line(text, "old_metadata") })
    }

    /// When the offsets were saved, as an RFC 3339 time.
    pub fn saved_at(&self) -> &str {
        &self.contents.saved_at
    }

    /// Like [`ResetPlan::undo`], but `live-group` and a missing right to commit go into [`ResetPlan::refusals`].
    ///
    /// The offsets are restored as they were, even where they now lie outside the log.
    pub async fn preview(&self, client: &Client) -> Result<ResetPlan> {
        let Contents { cluster_id, offsets, .. } = &self.contents;
        if cluster_id != client.cluster_id() {
            let message = format!("the file is from cluster {cluster_id}, and this is {}", client.cluster_id());
            return Err(Error::refused(Code::OtherCluster, message).with_hint("name the brokers that the reset used"));
        }
        let mut by_group = BTreeMap::<String, BTreeMap<_, _>>::new();
        for saved in offsets {
            let partition = TopicPartition::new(&saved.topic, saved.partition);
            by_group.entry(saved.group.clone()).or_default().insert(partition, saved);
        }
        let snapshots = GroupScope::Named(by_group.keys().cloned().collect()).read(client).await?;
        let topics = self.open_topics(client).await?;
        let partitions: PartitionSet = by_group.values().flat_map(BTreeMap::keys).collect();
        let watermarks = topics.watermarks(&partitions).await?;

        let mut warnings = Vec::new();
        // Kafka itself puts U+FFFD into metadata that is binary, so this is no error.
        if let Some(line) = self.garbled_metadata {
            let message = format!("the metadata on line {line} is not UTF-8 text, and is restored as it stands");
            warnings.push(Warning::new(Code::UndoFile, message));
        }
        let mut groups = Vec::new();
        for snapshot in snapshots {
            let saved = &by_group[snapshot.group.name()];
            if saved.values().any(|saved| saved.old_offset.is_some()) {
                // An empty group can expire after its reset, so an undo may always create it again.
                warnings.extend(checks::new_group(&snapshot, true).await?);
            }
            let changes = saved.iter().map(|(id, saved)| saved.restore(id, &snapshot, watermarks[id])).collect();
            groups.push(GroupPlan { snapshot, changes });
        }
        Ok(ResetPlan { groups, topics, is_undo: true, warnings, refusals: Vec::new() }.with_shared_checks())
    }

    /// Fails unless every partition of the file exists, in the very topic that was reset.
    async fn open_topics(&self, client: &Client) -> Result<OpenTopics> {
        let Contents { offsets, topic_ids, .. } = &self.contents;
        let topics = OpenTopics::open(client, offsets.iter().map(|saved| saved.topic.as_str()).collect()).await?;
        for saved in offsets {
            topics.require(&saved.topic).await?.check_partition(saved.partition)?;
        }
        for (name, topic) in &topics.by_name {
            if topic_ids.get(name).zip(topic.id_text()).is_some_and(|(then, now)| *then != now) {
                let message = format!("topic {name} was deleted and created again since the reset");
                let hint = "the saved offsets no longer name the same records: reset to a time instead; or these brokers \
                            are another cluster with the same id";
                return Err(Error::refused(Code::TopicRecreated, message).with_hint(hint).in_topic(name));
            }
        }
        Ok(topics)
    }
}

impl SavedCommit {
    fn restore(&self, id: &TopicPartition, snapshot: &GroupSnapshot, watermarks: Watermarks) -> OffsetChange {
        let present = snapshot.commits.get(id).cloned();
        let present_offset = present.as_ref().map(|commit| commit.offset);
        let has_moved = present_offset != self.new_offset && present_offset != self.old_offset;
        let new = self.old_offset.map(|offset| Commit { offset, metadata: self.old_metadata.clone() });
        let note = has_moved.then_some(ChangeNote::GroupMoved(self.new_offset));
        OffsetChange { group: self.group.clone(), id: id.clone(), old: present, new, watermarks, note }
    }
}

/// Reads only the format and the version, since another version may differ in all the rest.
fn check_version(text: &str) -> Result<()> {
    #[derive(Deserialize)]
    struct Label {
        format: Option<String>,
        version: Option<u64>,
    }

    let foreign = |detail: &str| {
        Error::invalid(Code::UndoFile, format!("it is not an undo file of kreplay{detail}"))
            .with_hint(text!["for offsets from another tool, use ", Remedy::ResetFromFile])
    };
    if text.trim().is_empty() {
        return Err(foreign(": it is empty"));
    }
    let label: Label = serde_json::from_str(text).map_err(|cause| {
        let error = if text.contains(FORMAT) { damaged(&cause) } else { foreign(&format!(", or is damaged: {cause}")) };
        let error = error.caused_by(cause);
        if is_garbled(text) { error.with_hint(SAVE_AS_UTF_8) } else { error }
    })?;
    match (label.format.as_deref(), label.version) {
        (Some(FORMAT), Some(VERSION)) => Ok(()),
        (Some(FORMAT), Some(version @ VERSION..)) => {
            let message = format!("it has version {version}, and this kreplay reads {VERSION}");
            Err(Error::invalid(Code::UndoFile, message).with_hint("use the release that wrote it, or a later one"))
        }
        _ => Err(foreign("")),
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::invalid(Code::UndoFile, format!("it is damaged: {cause}")).with_hint("use the file as the reset saved it")
}

/// The first line on which the string under one of `keys` had bytes that are not UTF-8, and so holds U+FFFD.
///
/// A string that really holds U+FFFD was written with an escape, so only the text can tell, and not the parsed value.
fn first_garbled_line(text: &str, keys: &str) -> Option<usize> {
    let garbled = Regex::new(&format!(r#""({keys})"\s*:\s*"([^"\\]|\\.)*\uFFFD"#)).expect("the pattern is valid");
    Some(text[..garbled.find(text)?.end()].lines().count())
}
