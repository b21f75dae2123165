//! From what the caller asks for to an offset for each partition.

use std::collections::{BTreeMap, BTreeSet};

use super::change::{at_time, clamp, stay_behind};
use super::logs::Logs;
use super::offsets_file::OffsetsFile;
use super::plan::GroupPlan;
use super::scope::Found;
use super::{Groups, Note, OffsetChange, ResetPlan, Scope, checks};
use crate::client::{Commit, Commits, TopicPartition};
use crate::error::Allowed;
use crate::{Client, Code, Error, Result, Risk, Warning, Watermarks, partition_names, time};

/// Where a [`Reset`] moves a group. An offset outside the log becomes the nearer end of the log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResetTo {
    /// The oldest retained offset.
    Earliest,
    /// The end of the log, past open transactions.
    Latest,
    /// This offset, in each partition.
    Offset(i64),
    /// The first record at or after this time in epoch milliseconds, or else the end of the log.
    ///
    /// A number of ten digits is surely in seconds, and is an error.
    Time(i64),
    /// This far from the present commit, which each partition must have.
    Shift(i64),
    /// The present commit, even outside the log, or else the end of the log.
    Current,
    /// The commits of another group. Partitions where that has none are left out.
    Group(String),
}

impl ResetTo {
    /// Turns away a number that was surely meant otherwise. Each would move the group to an end of the log.
    fn check(&self) -> Result<()> {
        let (message, hint) = match *self {
            Self::Offset(offset @ ..0) => (
                format!("{offset} is not an offset"),
                "reset to the earliest or the latest offset by name, or shift by a distance",
            ),
            Self::Time(time) if time::PROBABLY_SECONDS.contains(&time) => (
                format!("the time {time} is in seconds, it seems: as milliseconds it lies in 1970"),
                "multiply it by 1000",
            ),
            Self::Time(time) if !(0..time::MAX_EPOCH_MS).contains(&time) => {
                (format!("{time} is not a time in epoch milliseconds"), "such a time has 13 digits")
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(Code::Usage, message).with_hint(hint))
    }
}

#[derive(Clone, Debug)]
pub enum Target {
    To(ResetTo),
    File(OffsetsFile),
}

/// Moves a consumer group's committed offsets.
///
/// ```no_run
/// # async fn rewind(client: kreplay::Client) -> kreplay::Result<()> {
/// use kreplay::{Reset, ResetTo};
///
/// let plan = Reset::new("billing", ResetTo::Offset(1500)).partitions("orders", [3]).plan(&client).await?;
/// println!("{} to read again", plan.changes().map(|change| change.reprocessed()).sum::<u64>());
/// plan.execute().await
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Reset {
    #[doc(hidden)]
    pub groups: Groups,
    #[doc(hidden)]
    pub scope: Scope,
    #[doc(hidden)]
    pub target: Target,
    #[doc(hidden)]
    pub rewind_only: bool,
    #[doc(hidden)]
    pub allowed: Allowed,
}

/// The partitions to reset in one group, with the offsets that a file or another group gives them.
type Chosen = BTreeMap<TopicPartition, Option<i64>>;

impl Reset {
    /// Unless a topic is named, it covers every topic on which `group` has a commit.
    pub fn new(group: &str, to: ResetTo) -> Self {
        let groups = Groups::Named([group.into()].into());
        Self {
            groups,
            scope: Scope::default(),
            target: Target::To(to),
            rewind_only: false,
            allowed: Allowed::default(),
        }
    }

    /// Adds every partition of a topic.
    pub fn topic(mut self, topic: &str) -> Self {
        self.scope.add(topic, None);
        self
    }

    /// Adds some partitions of a topic.
    pub fn partitions(mut self, topic: &str, partitions: impl IntoIterator<Item = i32>) -> Self {
        self.scope.add(topic, Some(partitions.into_iter().collect()));
        self
    }

    /// Leaves each partition whose commit is already at or before its new offset.
    pub fn rewind_only(mut self) -> Self {
        self.rewind_only = true;
        self
    }

    /// Goes past a refusal. A reset has two that can be allowed: [`Risk::NewGroup`] and [`Risk::Skip`].
    pub fn allow(mut self, risk: Risk) -> Self {
        self.allowed.0.insert(risk);
        self
    }

    /// Works out the new offsets and runs every check. It writes nothing.
    ///
    /// It fails where the execution would: for a group that has members (`live-group`), a share group (`share-group`)
    /// and a missing ACL (`not-authorized`).
    pub async fn plan(&self, client: &Client) -> Result<ResetPlan> {
        self.draft(client).await?.unless_refused()
    }

    /// A plan that carries its refusals, so that it can be shown beside them.
    #[doc(hidden)]
    pub async fn draft(&self, client: &Client) -> Result<ResetPlan> {
        if let Target::To(to) = &self.target {
            to.check()?;
        }
        let file_groups = match (&self.groups, &self.target) {
            (Groups::All, Target::File(file)) => file.groups().map(Groups::Named),
            _ => None,
        };
        let groups = file_groups.as_ref().unwrap_or(&self.groups);
        let (found, model) = tokio::try_join!(groups.find(client), self.model_commits(client))?;
        let logs = Logs::open(client, self.topics(&found, model.as_ref())).await?;
        self.scope.check(&logs).await?;

        let mut warnings = match (groups, &self.target) {
            (Groups::Named(names), Target::File(file)) => Vec::from_iter(file.rows_left_out(names)),
            _ => Vec::new(),
        };
        if let Target::File(file) = &self.target {
            warnings.extend(file.warnings());
        }
        let mut work = Vec::new();
        for found in found {
            let mut remarks = Vec::new();
            let mut chosen = self.choose(&found, model.as_ref(), &logs, &mut remarks).await?;
            if matches!(groups, Groups::All) {
                let own_topics = found.topics();
                chosen.retain(|place, _| own_topics.contains(place.topic.as_str()));
                if chosen.is_empty() {
                    continue;
                }
            }
            warnings.extend(remarks);
            work.push((found, chosen));
        }

        let marks = logs.watermarks(Vec::from_iter(work.iter().flat_map(|(_, chosen)| chosen.keys()))).await?;
        let timed = match self.target {
            Target::To(ResetTo::Time(time_ms)) => logs.offsets_at(&marks, time_ms).await?,
            _ => BTreeMap::new(),
        };
        let groups = work.into_iter().map(|(found, chosen)| {
            let changes = chosen.into_iter().map(|(place, given)| {
                let (old, marks) = (found.commits.get(&place).cloned(), marks[&place]);
                let (offset, note) = self.aim(given.or(timed.get(&place).copied()), old.as_ref(), marks);
                let (offset, note) = match &old {
                    Some(old) if self.rewind_only && old.offset <= offset => stay_behind(old.offset, note, marks),
                    _ => (offset, note),
                };
                // A consumer's note describes its offset, and is wrong for any other.
                let new = old.clone().filter(|old| old.offset == offset);
                let new = new.unwrap_or(Commit { offset, metadata: String::new() });
                OffsetChange { group: found.group.name().into(), place, old, new: Some(new), marks, note }
            });
            GroupPlan { changes: changes.collect(), found }
        });
        let groups: Vec<_> = groups.collect();
        warnings.extend(checks::offset_expiry(client, &groups, &logs).await?);
        let is_by_time = matches!(self.target, Target::To(ResetTo::Time(_)));
        ResetPlan::of_reset(client, groups, logs, warnings, is_by_time, &self.allowed).await
    }

    /// The commits of the group that this one is to be made like.
    async fn model_commits(&self, client: &Client) -> Result<Option<Commits>> {
        let Target::To(ResetTo::Group(name)) = &self.target else { return Ok(None) };
        let model = client.group(name)?;
        let commits = model.stable_commits(None).await?;
        if commits.is_empty() {
            let Some(membership) = model.membership().await? else { return Err(client.no_group(name).await) };
            membership.check_takes_commits(name)?;
        }
        Ok(Some(commits))
    }

    fn topics<'a>(&'a self, found: &'a [Found], model: Option<&'a Commits>) -> BTreeSet<&'a str> {
        let named: BTreeSet<_> = self.scope.named_topics().collect();
        let places: Vec<_> = match (&self.target, model) {
            _ if !named.is_empty() => return named,
            (Target::File(file), _) => {
                found.iter().flat_map(|found| file.rows_of(found.group.name())).map(|row| &row.place).collect()
            }
            (_, Some(model)) => model.keys().collect(),
            _ => found.iter().flat_map(|found| found.commits.keys()).collect(),
        };
        places.into_iter().map(|place| place.topic.as_str()).collect()
    }

    async fn choose(
        &self,
        found: &Found,
        model: Option<&Commits>,
        logs: &Logs,
        warnings: &mut Vec<Warning>,
    ) -> Result<Chosen> {
        let name = found.group.name();
        let to = match &self.target {
            Target::File(file) => return self.choose_from_file(file, name, logs, warnings).await,
            Target::To(to) => to,
        };
        let mut scope = self.scope.clone();
        scope.committed_only |= matches!(to, ResetTo::Shift(_) | ResetTo::Current);
        let mut chosen = scope.choose(model.unwrap_or(&found.commits), logs)?;
        chosen.retain(|place| model.is_none_or(|model| model.contains_key(place)));
        let owner = if let ResetTo::Group(model) = to { model } else { name };
        warnings.extend(scope.left_out(&chosen, logs, &format!("group {owner} has no commit there")));

        let is_reset = !matches!(self.groups, Groups::All) || !found.topics().is_disjoint(&topics_of(&chosen));
        if matches!(to, ResetTo::Shift(_)) && found.exists() && is_reset {
            let missing = chosen.iter().filter(|place| !found.commits.contains_key(place));
            let missing = partition_names(missing.map(|place| (place.topic.as_str(), place.partition)));
            if !missing.is_empty() {
                return Err(Error::refused(
                    Code::NoCommit,
                    format!("group {name} has no commit to shift on {missing}"),
                )
                .with_hint("name only partitions that have one, or reset to an offset or a time"));
            }
        }
        let given = |place: &TopicPartition| model.map(|model| model[place].offset);
        let can_aim = |place: &TopicPartition| !matches!(to, ResetTo::Shift(_)) || found.commits.contains_key(place);
        Ok(chosen.into_iter().filter(can_aim).map(|place| (place.clone(), given(&place))).collect())
    }

    async fn choose_from_file(
        &self,
        file: &OffsetsFile,
        group: &str,
        logs: &Logs,
        warnings: &mut Vec<Warning>,
    ) -> Result<Chosen> {
        let (rows, others): (Vec<_>, Vec<_>) =
            file.require_rows_of(group)?.partition(|row| self.scope.admits(&row.place));
        for row in &rows {
            let exists =
                logs.require(&row.place.topic).await.and_then(|topic| topic.check_partition(row.place.partition));
            exists.map_err(|error| error.within(file.place_of(row)))?;
        }
        if !others.is_empty() {
            let named = partition_names(others.iter().map(|row| (row.place.topic.as_str(), row.place.partition)));
            warnings
                .push(Warning::new(Code::LeftOut, format!("in the file, but not among the partitions named: {named}")));
        }
        Ok(rows.into_iter().map(|row| (row.place.clone(), Some(row.offset))).collect())
    }

    /// `given` is the offset that the file, the other group or the time has for this partition.
    fn aim(&self, given: Option<i64>, old: Option<&Commit>, marks: Watermarks) -> (i64, Option<Note>) {
        let current = old.map_or(marks.high, |commit| commit.offset);
        match &self.target {
            Target::To(ResetTo::Earliest) => (marks.low, None),
            Target::To(ResetTo::Latest) => (marks.high, None),
            Target::To(ResetTo::Offset(offset)) => clamp(*offset, marks),
            Target::To(ResetTo::Time(_)) => at_time(given, marks),
            Target::To(ResetTo::Shift(distance)) => clamp(current.saturating_add(*distance), marks),
            Target::To(ResetTo::Current) => (current, None),
            Target::To(ResetTo::Group(_)) | Target::File(_) => clamp(given.unwrap_or(current), marks),
        }
    }
}

fn topics_of(places: &BTreeSet<TopicPartition>) -> BTreeSet<&str> {
    places.iter().map(|place| place.topic.as_str()).collect()
}
