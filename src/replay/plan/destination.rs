//! The topic that is written: whether it exists, what it is like, and creating it.

use std::time::Duration;

use crate::client::{GroupOnTopic, TopicSettings};
use crate::replay::job::Job;
use crate::replay::slice::{PartitionRanges, list_partitions};
use crate::replay::{Observer, Partitioner};
use crate::{Client, Code, Error, Result, Risk, Topic};

/// Room above the source's `max.message.bytes`, for the headers and for another compressor's output.
const HEADROOM_BYTES: usize = 64 << 10;
/// For a source whose own limit cannot be read.
const GENEROUS_BATCH_BYTES: usize = 16 << 20;
/// The groups are only worth a warning, so a cluster with very many must not hold up the replay.
const AUDIENCE_PATIENCE: Duration = Duration::from_secs(10);

pub struct Destination {
    pub client: Client,
    /// `None` while it is yet to be created.
    pub topic: Option<Topic>,
    pub partition_count: i32,
    /// `None` if this principal may not see them.
    pub settings: Option<TopicSettings>,
    pub is_source: bool,
}

impl Destination {
    pub(super) async fn open(job: &Job, source: &Topic, client: &Client, found: Option<Topic>) -> Result<Self> {
        let (name, client) = (&job.destination, client.clone());
        let Some(topic) = found else {
            if !job.create_destination {
                let error = client.no_topic(name).await;
                let hint =
                    format!("{}\nto have it created, add --create-destination", error.hint().unwrap_or_default());
                return Err(error.with_hint(hint));
            }
            let (partition_count, settings) = (source.partition_count(), Some(settings_to_hold(source).await?));
            return Ok(Self { client, topic: None, partition_count, settings, is_source: false });
        };
        let is_source = topic.is_same_as(source);
        if is_source {
            let groups = match client.groups_on_topic(name).await {
                Ok(groups) if groups.is_empty() => "at present there is none that this principal may see".into(),
                Ok(groups) => groups.into_iter().map(|group| group.name).collect::<Vec<_>>().join(", "),
                Err(error) => format!("they cannot be listed: {error}"),
            };
            let message = format!(
                "the source and the destination are one topic, {name}, so every group on it gets the records again: {groups}"
            );
            job.observer.pass_on(job.allowed.check(Risk::SameTopic, message, "replay into a topic of its own")?);
        }
        if topic.denies_writing() {
            return Err(Error::refused(
                Code::Rejected,
                format!("this principal lacks the Write permission on topic {name}"),
            )
            .with_hint("ask for that ACL, or connect as a principal that has it"));
        }
        let settings = topic.settings().await?;
        match &settings {
            None => job.observer.warn(
                Code::CheckSkipped,
                format!("without DescribeConfigs on topic {name}, its timestamp rules, retention and compaction are not checked"),
            ),
            Some(settings) if settings.overwrites_timestamps() => job.observer.warn(
                Code::TimestampsOverwritten,
                format!("{name} overwrites timestamps (LogAppendTime); the originals are kept in x-original-timestamp"),
            ),
            Some(_) => {}
        }
        Ok(Self { client, partition_count: topic.partition_count(), topic: Some(topic), settings, is_source })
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

    pub(super) async fn reading_groups(&self, observer: &Observer) -> Option<Vec<GroupOnTopic>> {
        let Some(topic) = &self.topic else { return Some(Vec::new()) };
        let name = topic.name();
        let cause = match tokio::time::timeout(AUDIENCE_PATIENCE, self.client.groups_on_topic(name)).await {
            Ok(Ok(groups)) => return Some(groups),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer in {AUDIENCE_PATIENCE:?}"),
        };
        observer.warn(Code::CheckSkipped, format!("it is not known which groups read {name}: {cause}"));
        None
    }

    pub(super) fn check_partitions(&self, job: &Job, source: &Topic, extents: &[PartitionRanges]) -> Result<()> {
        let (name, count, source_count) = (&job.destination, self.partition_count, source.partition_count());
        if job.partitioner != Partitioner::Same || count == source_count {
            return Ok(());
        }
        let counts = format!("{} has {source_count} partitions and {name} has {count}", source.name());
        let homeless = extents.iter().filter(|extent| !extent.is_empty() && extent.partition >= count);
        let homeless: Vec<_> = homeless.map(|extent| extent.partition).collect();
        if !homeless.is_empty() {
            return Err(Error::refused(
                Code::NoPartition,
                format!("topic {name} has no {}: {counts}", list_partitions(&homeless)),
            )
            .with_hint(
                "add partitions to it, or place records by key with --partitioner murmur2 (Java) or crc32 (librdkafka)",
            ));
        }
        let message = format!(
            "{counts}; records keep their partition number, which is not where a producer would put their keys"
        );
        job.observer.warn(Code::PartitionCounts, message);
        Ok(())
    }

    /// The partitions that may be written.
    pub(super) fn targets(&self, partitioner: Partitioner, extents: &[PartitionRanges]) -> Vec<i32> {
        let mut sources = extents.iter().filter(|extent| !extent.is_empty()).map(|extent| extent.partition).peekable();
        match partitioner {
            Partitioner::Same => sources.collect(),
            _ if sources.peek().is_none() => Vec::new(),
            _ => (0..self.partition_count).collect(),
        }
    }

    /// The topic, created now if it has to be.
    pub(in crate::replay) async fn ensure(&self, name: &str) -> Result<Topic> {
        if let Some(topic) = &self.topic {
            return Ok(topic.clone());
        }
        let settings = self.settings.clone().unwrap_or_default();
        // Kafka 3.6 split one timestamp limit in two, 4.0 removed the old one, and a broker refuses names it lacks.
        let mut outcome = Err(Error::interrupted());
        for sides in [&["before", "after"][..], &["difference"], &[]] {
            let mut settings = settings.clone();
            settings
                .0
                .extend(sides.iter().map(|side| (format!("message.timestamp.{side}.max.ms"), i64::MAX.to_string())));
            outcome = self.client.create_or_open_topic(name, self.partition_count, &settings).await;
            if !outcome.as_ref().is_err_and(|error| error.is(Code::BrokerError)) {
                break;
            }
        }
        outcome
    }
}

/// Settings under which any replay of `source` fits, and stays until someone deletes the topic.
async fn settings_to_hold(source: &Topic) -> Result<TopicSettings> {
    let source_limit = source.settings().await?.and_then(|settings| settings.max_batch_bytes());
    let limit =
        source_limit.map_or(GENEROUS_BATCH_BYTES, |limit| limit.max(1 << 20) + HEADROOM_BYTES).min(i32::MAX as usize);
    let settings = [
        ("cleanup.policy", "delete"),
        ("retention.ms", "-1"),
        ("retention.bytes", "-1"),
        ("message.timestamp.type", "CreateTime"),
        ("max.message.bytes", &limit.to_string()),
    ];
    Ok(TopicSettings(settings.iter().map(|&(name, value)| (name.into(), value.into())).collect()))
}
