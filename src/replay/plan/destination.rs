//! The topic that is written: whether it exists, what it is like, and creating it.

use std::sync::Arc;

use crate::client::{Scanner, TopicSettings};
use crate::error::text;
use crate::mapping::Partitioner;
use crate::replay::caller::Caller;
use crate::replay::job::Job;
use crate::replay::slice::{FrozenSlice, list_partitions};
use crate::replay::topics::ReadBudget;
use crate::{Client, Code, Error, Isolation, Remedy, Result, Risk, Topic};

/// Room above the source's `max.message.bytes`, for the provenance headers and for another compressor's output.
const HEADROOM_BYTES: usize = 64 << 10;
/// For a source whose own limit cannot be read.
const GENEROUS_BATCH_BYTES: usize = 16 << 20;

pub struct Destination {
    pub client: Client,
    pub name: String,
    /// `None` while it is yet to be created.
    pub topic: Option<Topic>,
    pub partition_count: i32,
    /// `None` if this principal may not see them.
    pub settings: Option<TopicSettings>,
    pub is_source: bool,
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
        found: Option<Topic>,
        budget: &Arc<ReadBudget>,
    ) -> Result<Self> {
        let name = job.destination_of(source.name());
        let is_source = found.as_ref().is_some_and(|topic| topic.is_same_as(source));
        if is_source {
            check_same_topic(source, caller).await?;
        }
        let settings = match &found {
            Some(topic) => settings_of_existing(topic, caller).await?,
            None if job.create_destination => Some(settings_to_hold(source).await?),
            None => {
                let error = client.no_topic(&name).await;
                let spelling = error.hint_text().cloned().unwrap_or_default();
                return Err(error.with_hint(text![spelling, "\nto have it created, add ", Remedy::CreateDestination]));
            }
        };
        let partition_count = found.as_ref().unwrap_or(source).partition_count();
        Ok(Self {
            client: client.clone(),
            name,
            topic: found,
            partition_count,
            settings,
            is_source,
            budget: budget.clone(),
        })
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
        if let Some(topic) = &self.topic {
            return Ok(topic.clone());
        }
        // The topic must take old timestamps. Kafka 3.6 split the limit on them in two, Kafka 4.0 removed the old one,
        // and a broker refuses a setting that it does not know. So each spelling is tried in turn.
        for sides in [&["before", "after"][..], &["difference"]] {
            match self.create_without_limits_on(sides).await {
                Err(error) if error.is(Code::BrokerError) => {}
                outcome => return outcome,
            }
        }
        self.create_without_limits_on(&[]).await
    }

    async fn create_without_limits_on(&self, sides: &[&str]) -> Result<Topic> {
        let mut settings = self.settings.clone().unwrap_or_default();
        settings.0.extend(sides.iter().map(|side| (format!("message.timestamp.{side}.max.ms"), i64::MAX.to_string())));
        self.client.create_or_open_topic(&self.name, self.partition_count, &settings).await
    }
}

async fn check_same_topic(topic: &Topic, caller: &Caller) -> Result<()> {
    let name = topic.name();
    let groups = match topic.client().groups_on_topics(&[name]).await {
        Ok(groups) if groups[name].is_empty() => "at present there is none that this principal may see".into(),
        Ok(groups) => groups[name].iter().map(|group| group.name.as_str()).collect::<Vec<_>>().join(", "),
        Err(error) => format!("they cannot be listed: {error}"),
    };
    let message = format!(
        "the source and the destination are one topic, {name}, so every group on it gets the records again: {groups}"
    );
    caller.refuse_unless_allowed(Risk::SameTopic, message, "replay into a topic of its own")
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
    match &settings {
        None => caller.warn(
            Code::CheckSkipped,
            format!(
                "without DescribeConfigs on topic {name}, its timestamp rules, retention and compaction are not checked"
            ),
        ),
        Some(settings) if settings.overwrites_timestamps() => caller.warn(
            Code::TimestampsOverwritten,
            format!("{name} overwrites timestamps (LogAppendTime); the originals are kept in x-original-timestamp"),
        ),
        Some(_) => {}
    }
    Ok(settings)
}

/// Settings under which any replay of `source` fits, and stays until someone deletes the topic.
async fn settings_to_hold(source: &Topic) -> Result<TopicSettings> {
    let limit = match source.settings().await?.and_then(|settings| settings.max_batch_bytes()) {
        Some(source_limit) => (source_limit.max(1 << 20) + HEADROOM_BYTES).min(i32::MAX as usize),
        None => GENEROUS_BATCH_BYTES,
    };
    let settings = [
        ("cleanup.policy", "delete"),
        ("retention.ms", "-1"),
        ("retention.bytes", "-1"),
        ("message.timestamp.type", "CreateTime"),
        ("max.message.bytes", &limit.to_string()),
    ];
    Ok(TopicSettings(settings.iter().map(|&(name, value)| (name.into(), value.into())).collect()))
}
