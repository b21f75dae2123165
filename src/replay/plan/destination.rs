//! The topic that is written: whether it exists, what it is like, and creating it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::creation::Creation;
use crate::client::{Scanner, TopicSettings};
use crate::error::text;
use crate::mapping::Partitioner;
use crate::offset_set::length;
use crate::replay::caller::Caller;
use crate::replay::job::Job;
use crate::replay::slice::{FrozenSlice, list_partitions};
use crate::replay::topics::ReadBudget;
use crate::{Client, Code, Error, Isolation, Remedy, Result, Risk, Topic};

pub struct Destination {
    pub client: Client,
    pub name: String,
    /// `None` while it is yet to be created.
    pub topic: Option<Topic>,
    /// How it will be created, if it does not exist.
    pub(super) creation: Option<Creation>,
    pub partition_count: i32,
    /// `None` if this principal may not see them.
    pub settings: Option<TopicSettings>,
    pub is_source: bool,
    /// How many offsets it held when the plan began. It is 0 for a redrive, which does not ask.
    pub(super) offsets: u64,
    /// All destinations of the job share it.
    budget: Arc<ReadBudget>,
}

impl Destination {
    /// `found` is the topic, if it exists.
    pub(super) async fn open(
        job: &Job,
        caller: &Caller,
        source: &Topic,
        client: &Client,
        mut found: Option<Topic>,
        budget: &Arc<ReadBudget>,
    ) -> Result<Self> {
        let name = job.destination_of(source.name());
        let is_source = found.as_ref().is_some_and(|topic| topic.is_same_as(source));
        if is_source {
            check_same_topic(source, caller).await?;
        }
        let mut creation = None;
        if found.is_none() && job.create_destination {
            match Creation::negotiate(client, &name, source, caller).await {
                // Another shard of the job has just created it.
                Err(error) if error.is(Code::TopicExists) => found = Some(client.await_topic(&name).await?),
                outcome => creation = Some(outcome?),
            }
        }
        let (settings, marks) = match (&found, &creation) {
            (Some(topic), _) => tokio::try_join!(settings_of_existing(topic, caller), topic.watermarks())?,
            (None, Some(creation)) => (Some(creation.settings.clone()), BTreeMap::new()),
            (None, None) => {
                let error = client.no_topic(&name).await;
                let spelling = error.hint_text().cloned().unwrap_or_default();
                return Err(error.with_hint(text![spelling, "\nto have it created, add ", Remedy::CreateDestination]));
            }
        };
        settings.iter().for_each(|settings| warn_of_settings(&name, settings, caller));
        let partition_count = found.as_ref().unwrap_or(source).partition_count();
        Ok(Self {
            client: client.clone(),
            name,
            topic: found,
            creation,
            partition_count,
            settings,
            is_source,
            offsets: marks.values().map(|marks| length(&(marks.low..marks.high))).sum(),
            budget: budget.clone(),
        })
    }

    /// For a topic that dead letters are bound for. Whether it can take them is [checked](Self::check_takes_letters) only if
    /// some are still to go.
    pub(super) fn existing(source: &Topic, topic: Topic, budget: &Arc<ReadBudget>) -> Self {
        Self {
            client: topic.client().clone(),
            name: topic.name().into(),
            creation: None,
            partition_count: topic.partition_count(),
            settings: None,
            is_source: topic.is_same_as(source),
            offsets: 0,
            topic: Some(topic),
            budget: budget.clone(),
        }
    }

    /// It also reads the topic's settings.
    pub(super) async fn check_takes_letters(&mut self, topic: &Topic, caller: &Caller) -> Result<()> {
        if self.is_source {
            check_same_topic(topic, caller).await?;
        }
        self.settings = settings_of_existing(topic, caller).await?;
        Ok(())
    }

    /// Reads uncommitted, since another producer's open transaction would otherwise hide the job's records.
    pub fn scanner(&self, topic: &Topic) -> Scanner {
        self.budget.scanner(topic, Isolation::ReadUncommitted)
    }

    pub fn overwrites_timestamps(&self) -> bool {
        self.settings.as_ref().is_some_and(TopicSettings::overwrites_timestamps)
    }

    pub fn max_batch_bytes(&self) -> Option<usize> {
        self.settings.as_ref()?.max_batch_bytes()
    }

    pub fn compacts(&self) -> bool {
        self.settings.as_ref().is_some_and(TopicSettings::compacts)
    }

    /// Records that keep their partition number need that partition.
    pub(super) fn check_partitions(
        &self,
        partitioner: Partitioner,
        source: &FrozenSlice,
        caller: &Caller,
    ) -> Result<()> {
        let Self { name, partition_count: count, .. } = self;
        let source_count = source.topic().partition_count();
        if partitioner != Partitioner::Same || *count == source_count {
            return Ok(());
        }
        let counts = format!("{} has {source_count} partitions and {name} has {count}", source.topic().name());
        let lacking = source.partitions.iter().filter(|frozen| !frozen.is_empty() && frozen.partition >= *count);
        let lacking: Vec<_> = lacking.map(|frozen| frozen.partition).collect();
        if let Some(&first) = lacking.first() {
            let message = format!("topic {name} has no {}: {counts}", list_partitions(&lacking));
            let by_key = text![Remedy::Partitioner.set_to("murmur2"), " (Java) or crc32 (librdkafka)"];
            return Err(Error::refused(Code::NoPartition, message)
                .in_partition(name, first)
                .with_hint(text!["add partitions to it, or place records by key with ", by_key]));
        }
        let message = format!(
            "{counts}; records keep their partition number, which is not where a producer would put their keys"
        );
        caller.warn(Code::PartitionCounts, message);
        Ok(())
    }

    /// The topic, created now if it has to be.
    pub(in crate::replay) async fn find_or_create(&self) -> Result<Topic> {
        match (&self.topic, &self.creation) {
            (Some(topic), _) => Ok(topic.clone()),
            (None, Some(creation)) => self.client.create_or_open_topic(&creation.topic).await,
            (None, None) => Err(self.client.no_topic(&self.name).await),
        }
    }

    /// Whether it is yet to be created, and the cluster allows it smaller batches than the source's may need.
    pub fn may_be_created_too_small(&self) -> bool {
        self.creation.as_ref().is_some_and(|creation| creation.caps_batches)
    }
}

async fn check_same_topic(topic: &Topic, caller: &Caller) -> Result<()> {
    let name = topic.name();
    let groups = match topic.client().readers_of_topics(&[name]).await {
        Ok(groups) if groups[name].is_empty() => "at present there is none that this principal may see".into(),
        Ok(groups) => groups[name].iter().map(|group| group.name.as_str()).collect::<Vec<_>>().join(", "),
        Err(error) => format!("they cannot be listed: {error}"),
    };
    let message = format!(
        "the source and the destination are one topic, {name}, so every group on it gets the records again: {groups}"
    );
    caller.refuse_unless_allowed(Risk::SameTopic, message, "write to a topic of its own")
}

async fn settings_of_existing(topic: &Topic, caller: &Caller) -> Result<Option<TopicSettings>> {
    let name = topic.name();
    if topic.denies_writing() {
        return Err(Error::refused(
            Code::Rejected,
            format!("this principal lacks the Write permission on topic {name}"),
        )
        .in_topic(name)
        .with_hint("ask for that ACL, or connect as a principal that has it"));
    }
    let settings = topic.settings().await?;
    if settings.is_none() {
        caller.warn(
            Code::CheckSkipped,
            format!(
                "without DescribeConfigs on topic {name}, its timestamp rules, retention and compaction are not checked"
            ),
        );
    }
    Ok(settings)
}

fn warn_of_settings(name: &str, settings: &TopicSettings, caller: &Caller) {
    let unreported = settings.unreported().join(", ");
    if !unreported.is_empty() {
        caller.warn(
            Code::CheckSkipped,
            format!("the cluster does not report {unreported} for {name}, so it may drop or change the records unseen"),
        );
    }
    if settings.overwrites_timestamps() {
        caller.warn(
            Code::TimestampsOverwritten,
            format!("{name} overwrites timestamps (LogAppendTime); the originals are kept in x-original-timestamp"),
        );
    }
}
