//! Finding each source topic and its destination, and freezing the slices.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::destination::Destination;
use super::time_lookups::TimeLookup;
use crate::client::GroupOnTopic;
use crate::error::text;
use crate::mapping::{Provenance, Timestamps};
use crate::replay::builder::Replay;
use crate::replay::caller::Caller;
use crate::replay::job::Job;
use crate::replay::slice::{self, Bounds, End, FrozenSlice};
use crate::replay::topics::for_topics;
use crate::{Client, Code, Remedy, Result, Risk, Topic};

/// The groups on a destination are mostly worth only a warning, so a cluster with very many must not hold up the replay.
const MAX_WAIT_FOR_GROUPS: Duration = Duration::from_secs(10);

/// One source topic of a job, and where its records go.
pub struct Route {
    pub job: Arc<Job>,
    pub caller: Caller,
    pub source: FrozenSlice,
    pub destination: Destination,
    pub provenance: Provenance,
    /// The groups that read the destination, if the cluster told. Share groups are left out, since they never commit.
    pub reading_groups: Option<Vec<GroupOnTopic>>,
    /// The destination is in another cluster than the source, and the two clusters have one id.
    pub is_to_namesake_cluster: bool,
    /// The groups of any kind that are reading it now.
    live_groups: Vec<String>,
    pub(super) early_lookups: Vec<TimeLookup>,
}

pub async fn open_all(replay: &Replay, caller: &Caller, source: &Client, destination: &Client) -> Result<Vec<Route>> {
    let job = Arc::new(replay.job.clone());
    check_shards_agree(&job, caller)?;
    let names: Vec<_> = job.slices.iter().map(|slice| job.destination_of(&slice.topic)).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let sources = job.slices.iter().map(|slice| slice.topic.clone()).collect();
    let (topics, found) = tokio::join!(slice::open_topics(source, sources), destination.find_topics(&names));
    let topics = topics?;
    let found = found?;
    check_no_source_feeds_another(&topics, &found, caller)?;
    let is_namesake = match topics.first() {
        Some(topic) => destination.is_namesake_of_cluster_with(topic).await?,
        None => None,
    };
    for ((topic, name), found) in topics.iter().zip(&names).zip(&found) {
        if let Some(pinned) = replay.rules.pinned_in(topic.name()) {
            pinned.check_source(topic)?;
            pinned.check_destination(name, found.as_ref())?;
            is_namesake.map_or(Ok(()), |is_namesake| pinned.check_destination_cluster(name, is_namesake))?;
        }
    }
    // The topics of a job mostly have the same brokers, so the connections of one serve all.
    if let (Some(slice), Some(topic), Some(found)) = (job.slices.first(), topics.first(), found.first())
        && slice.partitions_in(topic).is_ok_and(|partitions| partitions.len() == topic.partition_count() as usize)
    {
        topic.prepare_fetches();
        found.iter().filter(|_| !replay.is_dry_run).for_each(Topic::prepare_writes);
    }

    let budget = Arc::default();
    let openings = topics
        .iter()
        .zip(&found)
        .map(|(topic, found)| Destination::open(&job, caller, topic, destination, found.clone(), &budget));
    // These share their round trips. A destination's error comes first, and does not wait for the others.
    let (destinations, sources, groups) = tokio::try_join!(
        for_topics(openings.collect()),
        slice::freeze_all(&job.slices, &topics, &replay.rules, caller).map(Ok),
        reading_groups(destination, found.iter().flatten().collect(), caller).map(Ok)
    )?;
    let environment = source.environment();
    let generated_id = || format!("replay-{}-{:08x}", environment.now_ms(), environment.random() as u32);
    let job_id = job.id.clone().unwrap_or_else(generated_id);
    let mut routes = Vec::new();
    for (mut source, destination) in sources?.into_iter().zip(destinations) {
        destination.check_partitions(job.partitioner, &source, caller)?;
        let provenance = Provenance::new(&job_id, &source.slice.topic);
        source.chooser.own_job = destination.is_source.then(|| provenance.clone());
        let mut route = Route::new(&job, caller, source, destination, provenance);
        route.is_to_namesake_cluster = is_namesake == Some(true);
        route.note_groups(&groups);
        routes.push(route);
    }
    Ok(routes)
}

/// Each shard freezes the slice for itself, so all must arrive at the same offsets.
fn check_shards_agree(job: &Job, caller: &Caller) -> Result<()> {
    let mut sharded = job.slices.iter().filter(|slice| slice.shard.is_some());
    sharded.clone().try_for_each(|slice| slice.check_fixed("a shard"))?;
    if sharded.any(|slice| matches!(slice.bounds, Bounds::Between { end: End::Latest, .. })) {
        let advice = text!["give ", Remedy::Ranges, " so that one verify fits them all"];
        caller.warn(Code::MovingRange, text!["each shard freezes `latest` for itself; ", advice]);
    }
    Ok(())
}

/// A rerun would find the job's own copies in such a source, and copy them on.
fn check_no_source_feeds_another(sources: &[Topic], destinations: &[Option<Topic>], caller: &Caller) -> Result<()> {
    let by_name: BTreeMap<_, _> = sources.iter().map(|source| (source.name(), source)).collect();
    for (source, destination) in sources.iter().zip(destinations) {
        let Some(destination) = destination else { continue };
        let name = destination.name();
        if name != source.name() && by_name.get(name).is_some_and(|other| other.is_same_as(destination)) {
            let message = format!("{name} is the destination of {}, and is a source of this job too", source.name());
            caller.refuse_unless_allowed(
                Risk::SameTopic,
                message,
                "leave it out, or name the destinations otherwise",
            )?;
        }
    }
    Ok(())
}

/// By destination. It is empty if the cluster does not tell.
pub async fn reading_groups(
    client: &Client,
    destinations: Vec<&Topic>,
    caller: &Caller,
) -> BTreeMap<String, Vec<GroupOnTopic>> {
    let names: BTreeSet<_> = destinations.into_iter().map(Topic::name).collect();
    let names = Vec::from_iter(names);
    let cause = match tokio::time::timeout(MAX_WAIT_FOR_GROUPS, client.readers_of_topics(&names)).await {
        Ok(Ok(groups)) => return groups,
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("no answer in {MAX_WAIT_FOR_GROUPS:?}"),
    };
    caller.warn(Code::CheckSkipped, format!("it is not known which groups read {}: {cause}", names.join(", ")));
    BTreeMap::new()
}

impl Route {
    pub(super) fn new(
        job: &Arc<Job>,
        caller: &Caller,
        source: FrozenSlice,
        destination: Destination,
        provenance: Provenance,
    ) -> Self {
        Self {
            job: job.clone(),
            caller: caller.clone(),
            source,
            destination,
            provenance,
            reading_groups: None,
            is_to_namesake_cluster: false,
            live_groups: Vec::new(),
            early_lookups: Vec::new(),
        }
    }

    /// `groups` are what [`reading_groups`] has given.
    pub(super) fn note_groups(&mut self, groups: &BTreeMap<String, Vec<GroupOnTopic>>) {
        self.reading_groups = match self.destination.topic {
            Some(_) => groups.get(&self.destination.name).cloned(),
            None => Some(Vec::new()),
        };
        let live_groups = self.reading_groups.iter().flatten().filter(|group| group.is_live);
        self.live_groups = live_groups.map(|group| group.name.clone()).collect();
        self.reading_groups.iter_mut().for_each(|groups| groups.retain(|group| !group.is_share_group));
    }

    pub fn now_ms(&self) -> i64 {
        self.source.topic().client().environment().now_ms()
    }

    pub fn timestamps(&self) -> Timestamps {
        if self.job.fresh_timestamps {
            Timestamps::Fresh
        } else if self.destination.overwrites_timestamps() {
            Timestamps::OverwrittenByBroker
        } else {
            Timestamps::Kept
        }
    }

    pub(super) fn warn_of_live_groups(&self) {
        if !self.live_groups.is_empty() {
            let names = self.live_groups.join(", ");
            let message = format!("live groups will receive the records written to {}: {names}", self.destination.name);
            self.caller.warn(Code::LiveGroups, message);
        }
    }
}
