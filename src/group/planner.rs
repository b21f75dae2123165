//! From a [`Reset`] to a new offset for each partition.

use std::collections::{BTreeMap, BTreeSet};

use super::change::NewOffset;
use super::plan::GroupPlan;
use super::scope::{GroupScope, GroupSnapshot};
use super::topics::{OpenTopics, WatermarkMap};
use super::{OffsetChange, OffsetsFile, PartitionSet, Reset, ResetPlan, ResetTo, TopicPartition, checks};
use crate::client::{Commit, Commits, Group};
use crate::{Client, Code, Error, Result, Risk, Warning};

/// The partitions to reset in one group.
struct Selection {
    partitions: BTreeSet<TopicPartition>,
    /// Names those that the caller might expect among them.
    left_out: Option<Warning>,
}

struct Planner {
    reset: Reset,
    topics: OpenTopics,
    /// With [`ResetTo::Group`], the commits of that group.
    model: Option<Commits>,
    /// The bounds of the selected partitions, once they are selected.
    watermarks: WatermarkMap,
    /// With [`ResetTo::Time`], the first offset at or after it, where there is one.
    offsets_at_time: BTreeMap<TopicPartition, i64>,
}

pub async fn plan(mut reset: Reset, client: &Client) -> Result<ResetPlan> {
    let mut warnings = Vec::new();
    if let ResetTo::File(file) = &mut reset.to {
        warnings = match_groups_of_file(file, &mut reset.groups, client).await?;
    }
    let (snapshots, model) = tokio::try_join!(reset.groups.read(client), read_model(&reset.to, client))?;
    let topics = OpenTopics::open(client, topic_names(&reset, &snapshots, model.as_ref())).await?;
    reset.partitions.check_exists(&topics).await?;
    let mut planner = Planner { reset, topics, model, watermarks: BTreeMap::new(), offsets_at_time: BTreeMap::new() };

    let mut selected = Vec::new();
    for snapshot in snapshots {
        if let Some(Selection { partitions, left_out }) = planner.select(&snapshot).await? {
            warnings.extend(left_out);
            selected.push((snapshot, partitions));
        }
    }
    planner.read_logs(selected.iter().flat_map(|(_, partitions)| partitions).collect()).await?;
    let groups = selected.into_iter().map(|(snapshot, partitions)| {
        let changes = partitions.into_iter().map(|partition| planner.change(&snapshot, partition)).collect();
        GroupPlan { snapshot, changes }
    });
    let groups = groups.collect();
    planner.check(groups, warnings).await
}

/// Settles which groups a file is for, and returns the warnings about its lines.
async fn match_groups_of_file(file: &mut OffsetsFile, scope: &mut GroupScope, client: &Client) -> Result<Vec<Warning>> {
    if file.has_padded_groups() {
        let existing = client.groups().await?;
        file.match_groups(existing.iter().map(Group::name))?;
    }
    let mut warnings = Vec::new();
    match scope {
        GroupScope::Named(names) => warnings.extend(file.rows_of_other_groups(names)),
        GroupScope::All if file.groups().next().is_none() => {}
        GroupScope::All => *scope = GroupScope::Named(file.groups().map(String::from).collect()),
    }
    warnings.extend(file.warnings());
    Ok(warnings)
}

async fn read_model(to: &ResetTo, client: &Client) -> Result<Option<Commits>> {
    let ResetTo::Group(name) = to else { return Ok(None) };
    let model = client.group(name)?;
    let commits = model.stable_commits(None).await?;
    if commits.is_empty() {
        let Some(membership) = model.membership().await? else { return Err(client.no_group(name).await) };
        membership.check_takes_commits(name)?;
    }
    Ok(Some(commits))
}

/// The topics that were named, or else those of the file, of the model or of the groups' own commits.
fn topic_names<'a>(reset: &'a Reset, groups: &'a [GroupSnapshot], model: Option<&'a Commits>) -> BTreeSet<&'a str> {
    if !reset.partitions.topics.is_empty() {
        return reset.partitions.topics.keys().map(String::as_str).collect();
    }
    let partitions: Vec<_> = match (&reset.to, model) {
        (ResetTo::File(file), _) => groups.iter().flat_map(|one| file.rows_for(one.group.name()).keys()).collect(),
        (_, Some(model)) => model.keys().collect(),
        (_, None) => groups.iter().flat_map(|one| one.commits.keys()).collect(),
    };
    partitions.into_iter().map(|partition| partition.topic.as_str()).collect()
}

impl Planner {
    /// `None` for a group that is only one of all, and reads none of the topics.
    async fn select(&self, snapshot: &GroupSnapshot) -> Result<Option<Selection>> {
        let name = snapshot.group.name();
        let mut selection = match &self.reset.to {
            ResetTo::File(file) => self.select_from_file(file, name).await?,
            _ => self.select_from_commits(snapshot)?,
        };
        if matches!(self.reset.groups, GroupScope::All) {
            let own_topics = snapshot.topics();
            selection.partitions.retain(|partition| own_topics.contains(partition.topic.as_str()));
            if selection.partitions.is_empty() {
                return Ok(None);
            }
        }
        if matches!(self.reset.to, ResetTo::Shift(_)) {
            let has_no_commit = |partition: &TopicPartition| !snapshot.commits.contains_key(partition);
            let missing: PartitionSet = selection.partitions.extract_if(.., has_no_commit).collect();
            // A group that does not exist gets a refusal of its own later, which offers the nearest name.
            if !missing.is_empty() && snapshot.exists() {
                let message = format!("group {name} has no commit to shift on {missing}");
                let hint = "name only partitions that have one, or reset to an offset or a time";
                return Err(missing.locate(Error::refused(Code::NoCommit, message).with_hint(hint)));
            }
        }
        Ok(Some(selection))
    }

    fn select_from_commits(&self, snapshot: &GroupSnapshot) -> Result<Selection> {
        let mut scope = self.reset.partitions.clone();
        scope.committed_only |= matches!(self.reset.to, ResetTo::Shift(_) | ResetTo::Current);
        let mut partitions = scope.select(self.model.as_ref().unwrap_or(&snapshot.commits), &self.topics)?;
        if let Some(model) = &self.model {
            partitions.retain(|partition| model.contains_key(partition));
        }
        let owner = if let ResetTo::Group(model) = &self.reset.to { model } else { snapshot.group.name() };
        let left_out = scope.left_out(&partitions, &self.topics);
        let message = format!("left out, since group {owner} has no commit there: {left_out}");
        Ok(Selection { partitions, left_out: (!left_out.is_empty()).then(|| Warning::new(Code::LeftOut, message)) })
    }

    async fn select_from_file(&self, file: &OffsetsFile, group: &str) -> Result<Selection> {
        let mut partitions = BTreeSet::new();
        let mut left_out = Vec::new();
        for (partition, row) in file.offsets_of(group)? {
            if !self.reset.partitions.admits(partition) {
                left_out.push(partition);
                continue;
            }
            let exists = self
                .topics
                .require(&partition.topic)
                .await
                .and_then(|topic| topic.check_partition(partition.partition));
            exists.map_err(|error| error.within(format!("{}: line {}", file.name(), row.line)))?;
            partitions.insert(partition.clone());
        }
        let left_out = PartitionSet::from_iter(left_out);
        let message = format!("in the file, but not among the partitions named: {left_out}");
        Ok(Selection { partitions, left_out: (!left_out.is_empty()).then(|| Warning::new(Code::LeftOut, message)) })
    }

    /// The watermarks come first, so that a search by time can have missed no record below the log end.
    async fn read_logs(&mut self, partitions: PartitionSet) -> Result<()> {
        self.watermarks = self.topics.watermarks(&partitions).await?;
        if let ResetTo::Time(time_ms) = self.reset.to {
            self.offsets_at_time = self.topics.offsets_at(&self.watermarks, time_ms).await?;
        }
        Ok(())
    }

    fn change(&self, snapshot: &GroupSnapshot, id: TopicPartition) -> OffsetChange {
        let group = snapshot.group.name();
        let log = self.watermarks[&id];
        let old = snapshot.commits.get(&id).cloned();
        let current = old.as_ref().map_or(log.high, |commit| commit.offset);
        let mut new = match &self.reset.to {
            ResetTo::Earliest => NewOffset::exactly(log.low),
            ResetTo::Latest => NewOffset::exactly(log.high),
            ResetTo::Current => NewOffset::exactly(current),
            ResetTo::Offset(offset) => NewOffset::clamped(*offset, log),
            ResetTo::Time(_) => NewOffset::at_time(self.offsets_at_time.get(&id).copied(), log),
            ResetTo::Shift(distance) => NewOffset::clamped(current.saturating_add(*distance), log),
            ResetTo::Group(_) => {
                NewOffset::clamped(self.model.as_ref().map_or(current, |model| model[&id].offset), log)
            }
            ResetTo::File(file) => NewOffset::clamped(file.rows_for(group)[&id].offset, log),
        };
        if self.reset.rewind_only && old.is_some() {
            new = new.no_later_than(current, log);
        }
        // A consumer's metadata describes its offset, and is wrong for any other.
        let kept = old.clone().filter(|old| old.offset == new.offset);
        let commit = kept.unwrap_or(Commit { offset: new.offset, metadata: String::new() });
        OffsetChange { group: group.into(), id, old, new: Some(commit), watermarks: log, note: new.note }
    }

    async fn check(self, groups: Vec<GroupPlan>, mut warnings: Vec<Warning>) -> Result<ResetPlan> {
        let Self { reset, topics, .. } = self;
        let mut refusals = Vec::new();
        warnings.extend(checks::offset_expiry(&groups, &topics).await?);
        for group in &groups {
            // This refusal comes without a plan, since the offsets of a mistyped group would only distract.
            warnings.extend(checks::new_group(&group.snapshot, reset.allowed.has(Risk::NewGroup)).await?);
            match checks::skip(group, matches!(reset.to, ResetTo::Time(_)), &reset.allowed) {
                Ok(warning) => warnings.extend(warning),
                Err(refusal) => refusals.push(refusal),
            }
        }
        checks::has_partitions(&groups)?;
        Ok(ResetPlan { groups, topics, is_undo: false, warnings, refusals }.with_shared_checks())
    }
}
