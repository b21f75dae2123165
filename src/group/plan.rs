//! The plan that a preview shows and an execution commits.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::logs::Logs;
use super::scope::Found;
use super::{OffsetChange, UndoFile, checks};
use crate::error::Allowed;
use crate::{Client, Code, Error, Result, Warning};

const MEMBERS_POLL: Duration = Duration::from_millis(250);

/// The offsets that a [`Reset`](crate::Reset) has arrived at. Nothing is written until [`Self::execute`].
#[must_use]
pub struct ResetPlan {
    pub(super) client: Client,
    pub(super) groups: Vec<GroupPlan>,
    pub(super) logs: Logs,
    /// An undo writes only where it makes a difference, so it can follow a reset that was partly turned down.
    pub(super) is_undo: bool,
    pub(super) warnings: Vec<Warning>,
    pub(super) refusals: Vec<Error>,
}

pub struct GroupPlan {
    pub found: Found,
    pub changes: Vec<OffsetChange>,
}

impl std::fmt::Debug for ResetPlan {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("ResetPlan").field("changes", &Vec::from_iter(self.changes())).finish_non_exhaustive()
    }
}

impl ResetPlan {
    pub(super) async fn of_reset(
        client: &Client,
        groups: Vec<GroupPlan>,
        logs: Logs,
        warnings: Vec<Warning>,
        is_by_time: bool,
        allowed: &Allowed,
    ) -> Result<Self> {
        let mut plan = Self { client: client.clone(), groups, logs, is_undo: false, warnings, refusals: Vec::new() };
        let mut verdicts = Vec::new();
        for group in &plan.groups {
            // The table for a mistyped group would only distract.
            verdicts.extend(checks::new_group(&group.found, allowed).await?.map(Ok));
            verdicts.extend(checks::skip(group, is_by_time, allowed));
        }
        checks::has_work(&plan.groups)?;
        for verdict in verdicts {
            match verdict {
                Ok(warning) => plan.warnings.push(warning),
                Err(refusal) => plan.refusals.push(refusal),
            }
        }
        Ok(plan.checked())
    }

    /// Runs the checks that a reset and an undo share.
    pub(super) fn checked(mut self) -> Self {
        self.refusals.extend(self.groups.iter().filter_map(|group| checks::live(&group.found)));
        self.refusals.extend(self.check_permission().err());
        self.warnings.extend(checks::warnings(&self));
        self
    }

    /// For a plan that is only read, as a backup is, and so needs no right to commit.
    #[doc(hidden)]
    pub fn waive_permission(&mut self) {
        self.refusals.retain(|refusal| !refusal.is(Code::NotAuthorized));
    }

    /// The plan that restores what [`Self::undo_file`] saved: the offsets, their metadata, and where there was no commit.
    ///
    /// It is refused for another cluster (`other-cluster`), a topic that was created again (`topic-recreated`) and a
    /// group that has members (`live-group`).
    pub async fn undo(client: &Client, undo_file: &str) -> Result<Self> {
        UndoFile::parse(undo_file)?.draft(client).await?.unless_refused()
    }

    pub(super) fn unless_refused(self) -> Result<Self> {
        self.refusals.first().cloned().map_or(Ok(self), Err)
    }

    #[doc(hidden)]
    pub fn refusals(&self) -> &[Error] {
        &self.refusals
    }

    /// A change for each partition, in order of topic and partition. Some may leave the offset as it is.
    pub fn changes(&self) -> impl Iterator<Item = &OffsetChange> {
        self.groups.iter().flat_map(|group| &group.changes)
    }

    /// What the operator should know first, such as a target that retention has removed.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The previous offsets, as the text of a file for `kreplay group undo` or [`Self::undo`].
    ///
    /// Save it before [`Self::execute`].
    pub fn undo_file(&self) -> String {
        UndoFile::of(self).to_text()
    }

    /// Commits the new offsets and reads them back.
    ///
    /// Kafka commits each partition on its own terms, so the error `partial` means that some may have moved, and names
    /// the others. `overwritten` means that a consumer outside the group has committed over the reset. If the commits
    /// have changed since the plan was made, the refusal is `group-moved`.
    pub async fn execute(&self) -> Result<()> {
        self.check_still_valid().await?;
        self.apply(&CancellationToken::new()).await.errors().into_iter().next().map_or(Ok(()), Err)
    }

    #[doc(hidden)]
    pub fn group_names(&self) -> Vec<&str> {
        self.groups.iter().map(|group| group.found.group.name()).collect()
    }

    /// Whether waiting could help, and nothing else stands in the way.
    #[doc(hidden)]
    pub fn only_members_object(&self) -> bool {
        !self.refusals.is_empty() && self.refusals.iter().all(|refusal| refusal.is(Code::LiveGroup))
    }

    /// Returns once the groups have no members, or after `limit`. They commit as they leave, so plan again.
    #[doc(hidden)]
    pub async fn wait_for_members(&self, limit: Duration) -> Result<()> {
        let waiting = async {
            for found in self.groups.iter().map(|group| &group.found).filter(|found| found.live().is_some()) {
                // A handle that came from a list keeps the state that it was listed in.
                let group = self.client.group(found.group.name())?;
                while group.membership().await?.is_some_and(|membership| membership.is_live()) {
                    tokio::time::sleep(MEMBERS_POLL).await;
                }
            }
            Ok(())
        };
        tokio::time::timeout(limit, waiting).await.unwrap_or(Ok(()))
    }
}
