//! What the caller asks of a reset.

use super::scope::{GroupScope, PartitionScope};
use super::{OffsetsFile, ResetPlan, planner};
use crate::error::Allowed;
use crate::{Client, Code, Error, Result, Risk, time};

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
    /// The offsets in a file. It decides the partitions, and with [`Reset::all_groups`] the groups, if it names any.
    File(OffsetsFile),
}

impl ResetTo {
    /// Turns away a number that was surely meant otherwise. Each would move the group to an end of the log.
    fn check(&self) -> Result<()> {
        let mistake = |message: String, hint: &str| Err(Error::invalid(Code::Usage, message).with_hint(hint));
        match *self {
            Self::Offset(offset @ ..0) => mistake(
                format!("{offset} is not an offset"),
                "reset to the earliest or the latest offset by name, or shift by a distance",
            ),
            Self::Time(time) if time::PROBABLY_SECONDS.contains(&time) => mistake(
                format!("the time {time} is in seconds, it seems: as milliseconds it lies in 1970"),
                "multiply it by 1000",
            ),
            Self::Time(time) if !(0..time::MAX_EPOCH_MS).contains(&time) => {
                mistake(format!("{time} is not a time in epoch milliseconds"), "such a time has 13 digits")
            }
            _ => Ok(()),
        }
    }
}

/// Moves the committed offsets of one consumer group or several.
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
    pub(super) groups: GroupScope,
    pub(super) partitions: PartitionScope,
    pub(super) to: ResetTo,
    pub(super) rewind_only: bool,
    pub(super) allowed: Allowed,
}

impl Reset {
    /// Unless a topic is named, it covers every topic on which `group` has a commit.
    pub fn new(group: &str, to: ResetTo) -> Self {
        Self::groups([group], to)
    }

    /// The same for several groups. If one is refused, none is reset.
    pub fn groups(groups: impl IntoIterator<Item = impl Into<String>>, to: ResetTo) -> Self {
        Self { groups: GroupScope::Named(groups.into_iter().map(Into::into).collect()), ..Self::all_groups(to) }
    }

    /// The same for every group, each only on the topics that it already reads.
    pub fn all_groups(to: ResetTo) -> Self {
        let partitions = PartitionScope::default();
        Self { groups: GroupScope::All, partitions, to, rewind_only: false, allowed: Allowed::default() }
    }

    /// Adds every partition of a topic.
    pub fn topic(mut self, topic: &str) -> Self {
        self.partitions.topics.insert(topic.into(), None);
        self
    }

    /// Adds some partitions of a topic.
    pub fn partitions(mut self, topic: &str, partitions: impl IntoIterator<Item = i32>) -> Self {
        let numbers = self.partitions.topics.entry(topic.into()).or_insert(Some(Default::default()));
        if let Some(numbers) = numbers {
            numbers.extend(partitions);
        }
        self
    }

    /// Where no topic is named: covers only these partitions of the group's one topic, or of a file's topics.
    pub fn partition_numbers(mut self, partitions: impl IntoIterator<Item = i32>) -> Self {
        self.partitions.numbers.get_or_insert_default().extend(partitions);
        self
    }

    /// Where no topic or partition is named: covers only the partitions that have a commit, and not their whole topics.
    pub fn committed_only(mut self) -> Self {
        self.partitions.committed_only = true;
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
        let plan = self.preview(client).await?;
        plan.check_not_refused()?;
        Ok(plan)
    }

    /// Like [`Self::plan`], but `live-group`, `skip` and a missing right to commit are not errors here. They go into
    /// [`ResetPlan::refusals`], so that the offsets can be shown beside them.
    pub async fn preview(&self, client: &Client) -> Result<ResetPlan> {
        self.to.check()?;
        planner::plan(self.clone(), client).await
    }
}
