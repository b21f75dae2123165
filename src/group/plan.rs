//! The plan that a preview shows and an execution commits. A reset and an undo both end in one.

use std::fmt;
use std::time::Duration;

use super::scope::GroupSnapshot;
use super::topics::OpenTopics;
use super::{Export, OffsetChange, UndoFile, checks};
use crate::client::Access;
use crate::{Client, Error, Result, Warning};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The offsets that a [`Reset`](crate::Reset) or an undo has arrived at. Nothing is written until [`Self::execute`].
#[must_use]
pub struct ResetPlan {
    pub(super) groups: Vec<GroupPlan>,
    pub(super) topics: OpenTopics,
    pub(super) is_undo: bool,
    pub(super) warnings: Vec<Warning>,
    pub(super) refusals: Vec<Error>,
}

pub struct GroupPlan {
    pub snapshot: GroupSnapshot,
    pub changes: Vec<OffsetChange>,
}

impl GroupPlan {
    pub fn name(&self) -> &str {
        self.snapshot.group.name()
    }
}

impl fmt::Debug for ResetPlan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ResetPlan").field("changes", &Vec::from_iter(self.changes())).finish_non_exhaustive()
    }
}

impl ResetPlan {
    /// The plan that restores what [`Self::undo_file`] saved: each offset with its metadata, or the lack of one.
    ///
    /// It is refused for another cluster (`other-cluster`), a topic that was created again (`topic-recreated`) and a
    /// group that has members (`live-group`).
    pub async fn undo(client: &Client, undo_file: &str) -> Result<Self> {
        let plan = UndoFile::parse(undo_file)?.preview(client).await?;
        plan.check_not_refused()?;
        Ok(plan)
    }

    /// The groups, in order of name.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.groups.iter().map(GroupPlan::name)
    }

    /// A change for each partition, in order of group, topic and partition. Some may leave the offset as it is.
    pub fn changes(&self) -> impl Iterator<Item = &OffsetChange> {
        self.groups.iter().flat_map(|group| &group.changes)
    }

    /// What the operator should know first, such as an offset that retention has removed.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Why the plan cannot be executed. Only a [preview](crate::Reset::preview) can have any.
    pub fn refusals(&self) -> &[Error] {
        &self.refusals
    }

    /// The previous offsets, as the text of an [`UndoFile`]. Save it before [`Self::execute`].
    pub fn undo_file(&self) -> String {
        UndoFile::text_for(self)
    }

    /// The new offsets as Kafka's CSV. Kafka's tool expects the column of groups unless it is given exactly one group.
    pub fn export(&self, with_groups: bool) -> Export {
        Export::new(self.changes().map(|change| (with_groups.then(|| change.group()), &change.id, change.new_offset())))
    }

    /// Returns once the groups have no members, or after `limit`. Members commit as they leave, so plan again then.
    pub async fn wait_for_members(&self, limit: Duration) -> Result<()> {
        let wait = async {
            for plan in self.groups.iter().filter(|plan| plan.snapshot.is_live()) {
                // A handle that came from a list of groups keeps the state that it was listed in, so make a new one.
                let group = self.topics.client.group(plan.name())?;
                while group.membership().await?.is_some_and(|membership| membership.is_live()) {
                    tokio::time::sleep(POLL_INTERVAL).await;
                }
            }
            Ok(())
        };
        tokio::time::timeout(limit, wait).await.unwrap_or(Ok(()))
    }

    /// Runs the checks that a reset and an undo share.
    pub(super) fn with_shared_checks(mut self) -> Self {
        self.refusals.extend(self.groups.iter().filter_map(|group| checks::live_group(&group.snapshot)));
        self.refusals.extend(self.check_permissions().err());
        self.warnings.extend(checks::surprising_changes(&self));
        self
    }

    pub(super) fn check_not_refused(&self) -> Result<()> {
        self.refusals.first().cloned().map_or(Ok(()), Err)
    }

    /// An undo sends only what differs, so that it can follow a reset which the broker took only in part.
    pub(super) fn sends(&self, change: &OffsetChange) -> bool {
        !self.is_undo || change.old != change.new
    }

    /// Finds a missing ACL before anything is sent. The broker would write the other topics and groups all the same.
    fn check_permissions(&self) -> Result<()> {
        for GroupPlan { snapshot, changes } in &self.groups {
            for change in changes.iter().filter(|change| self.sends(change)) {
                match change.new {
                    Some(_) => snapshot.group.check_may_commit()?,
                    None => snapshot.group.check_may_delete_commits()?,
                }
                if self.topics.by_name[change.topic()].denies_reading() {
                    return Err(Access::topic("Read", change.topic()).denied().in_topic(change.topic()));
                }
            }
        }
        Ok(())
    }
}
