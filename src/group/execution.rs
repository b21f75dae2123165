//! Committing a plan, and finding out what became of each partition.
//!
//! Kafka validates next to nothing, has no compare-and-set, and writes whichever partitions of a request it accepts.
//! So the commits are read before the write, and twice after it.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::plan::GroupPlan;
use super::{OffsetChange, PartitionSet, ResetPlan, TopicPartition};
use crate::client::{Commits, Group, Rejections};
use crate::read::for_partitions;
use crate::{Code, Error, Result};

/// A consumer that assigns its partitions by hand is not a member, and shows only by committing again. A longer delay
/// would catch more of those, and make every reset slower.
const SECOND_READ_DELAY: Duration = Duration::from_millis(300);
/// Each group takes at least `SECOND_READ_DELAY`, so fewer at once are slow. More would go on for longer after a stop.
const MAX_GROUPS_AT_ONCE: usize = 256;
const STOP_THE_OTHER_CLIENT: &str =
    "stop whatever commits under this group id; a consumer that assigns partitions by hand is not listed as a member";

/// A plan whose old offsets have just been found unchanged, by [`ResetPlan::check`].
#[derive(Debug)]
#[must_use]
pub struct CheckedPlan<'a>(&'a ResetPlan);

/// What [`CheckedPlan::execute`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Execution<'a> {
    /// One for each of [`ResetPlan::changes`].
    pub outcomes: Vec<ChangeOutcome<'a>>,
    /// Why not all is as planned: first a stop, then the partitions that failed. Empty after a success.
    pub errors: Vec<Error>,
}

/// One change, and what became of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChangeOutcome<'a> {
    /// What was planned.
    pub change: &'a OffsetChange,
    /// What became of it.
    pub outcome: CommitOutcome,
}

/// What became of one change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum CommitOutcome {
    /// It was accepted and read back.
    Committed,
    /// An undo found the commit as it should be, and sent nothing.
    Unchanged,
    /// The execution was stopped before it came to this group.
    NotSent,
    /// The broker turned it down.
    Rejected(Error),
    /// It was sent, and may or may not hold.
    Unknown(Error),
    /// It was accepted, and then this other offset was read back.
    Overwritten(Option<i64>),
}

impl ResetPlan {
    /// Commits the new offsets and reads them back. [`Self::check`] leads to a way to stop, and to each outcome.
    ///
    /// Kafka commits each partition on its own terms, so the error `partial` means that some may have moved, and names
    /// the others. `overwritten` means that a consumer outside the group has committed over the reset. If the commits
    /// have changed since the plan was made, the refusal is `group-moved`.
    pub async fn execute(&self) -> Result<()> {
        let execution = self.check().await?.execute(&CancellationToken::new()).await;
        execution.errors.into_iter().next().map_or(Ok(()), Err)
    }

    /// The first half of [`Self::execute`], which writes nothing. It fails for a plan that has refusals, and with
    /// `group-moved` unless the commits are still those that [`Self::undo_file`] saves.
    pub async fn check(&self) -> Result<CheckedPlan<'_>> {
        self.check_not_refused()?;
        for_partitions(self.groups.iter().map(check_not_moved).collect()).await?;
        Ok(CheckedPlan(self))
    }
}

async fn check_not_moved(plan: &GroupPlan) -> Result<()> {
    let partitions: Vec<_> = plan.changes.iter().map(|change| change.id.clone()).collect();
    let commits = plan.snapshot.group.stable_commits(Some(&partitions)).await?;
    let moved = plan.changes.iter().filter(|change| commits.get(&change.id) != change.old.as_ref());
    let moved: PartitionSet = moved.map(|change| &change.id).collect();
    if moved.is_empty() {
        return Ok(());
    }
    let message = format!("group {} has committed since the plan was made, on {moved}", plan.name());
    Err(moved.locate(Error::refused(Code::GroupMoved, message).with_hint(STOP_THE_OTHER_CLIENT)))
}

impl<'a> CheckedPlan<'a> {
    /// Commits the groups in order of name, and reads their offsets back.
    ///
    /// Once `stop` is cancelled, the groups under way are finished and no other is begun. Stop it that way, and not by
    /// dropping the future, or nothing tells what was written.
    pub async fn execute(self, stop: &CancellationToken) -> Execution<'a> {
        let groups = &self.0.groups;
        let work: Vec<_> = groups.iter().map(|group| self.commit_group(group)).collect();
        let begun = stream::iter(work).take_until(stop.cancelled());
        let finished: Vec<_> = begun.buffered(MAX_GROUPS_AT_ONCE).collect().await;
        let left = &groups[finished.len()..];

        let mut execution = Execution { outcomes: finished.into_iter().flatten().collect(), errors: Vec::new() };
        for change in left.iter().flat_map(|group| &group.changes) {
            execution.outcomes.push(ChangeOutcome { change, outcome: CommitOutcome::NotSent });
        }
        if let Some(next) = left.first() {
            let count = format!("{} of {}", left.len(), groups.len());
            let message = format!("groups left as they were: {count}, from {} on in order of name", next.name());
            let mut error = Error::interrupted().within(message);
            if execution.may_have_written() {
                error = error.with_hint("to finish, run it again; undo this run first if it was a shift");
            }
            execution.errors.push(error);
        }
        execution.errors.extend(execution.failure());
        execution
    }

    async fn commit_group(&self, plan: &'a GroupPlan) -> Vec<ChangeOutcome<'a>> {
        let group = &plan.snapshot.group;
        let sent: Vec<_> = plan.changes.iter().filter(|change| self.0.sends(change)).collect();
        let commits: Commits =
            sent.iter().filter_map(|change| Some((change.id.clone(), change.new.clone()?))).collect();
        let removals: Vec<_> =
            sent.iter().filter(|change| change.new.is_none()).map(|change| change.id.clone()).collect();
        let committed = if commits.is_empty() { Ok(Rejections::new()) } else { group.commit(&commits).await };
        let removed = if removals.is_empty() { Ok(Rejections::new()) } else { group.delete_commits(&removals).await };

        let outcomes = plan.changes.iter().map(|change| {
            let answer = if change.new.is_some() { &committed } else { &removed };
            let outcome = match answer.as_ref().map(|rejections| rejections.get(&change.id)) {
                _ if !self.0.sends(change) => CommitOutcome::Unchanged,
                Ok(None) => CommitOutcome::Committed,
                Ok(Some(rejection)) => CommitOutcome::Rejected(rejection.clone()),
                Err(error) => CommitOutcome::Unknown(error.clone()),
            };
            ChangeOutcome { change, outcome }
        });
        let mut outcomes: Vec<_> = outcomes.collect();
        find_earlier_attempts(group, &mut outcomes).await;
        if let Err(error) = read_back(group, &mut outcomes).await {
            for unconfirmed in outcomes.iter_mut().filter(|one| one.is_committed()) {
                unconfirmed.outcome = CommitOutcome::Unknown(error.clone().within("reading it back"));
            }
        }
        outcomes
    }
}

/// A request whose answer was lost is sent again. If a member has joined meanwhile, the broker rejects the second
/// request, although it may have stored the first. So after such a rejection only the commits tell what holds.
async fn find_earlier_attempts(group: &Group, outcomes: &mut [ChangeOutcome<'_>]) {
    let is_in_doubt = |one: &ChangeOutcome<'_>| {
        let met_a_member = matches!(&one.outcome, CommitOutcome::Rejected(error) if error.is(Code::LiveGroup));
        met_a_member && one.change.old != one.change.new
    };
    if !outcomes.iter().any(is_in_doubt) {
        return;
    }
    let commits = group.commits().await;
    for ChangeOutcome { change, outcome } in outcomes.iter_mut().filter(|one| is_in_doubt(one)) {
        match &commits {
            Ok(commits) if commits.get(&change.id) == change.new.as_ref() => *outcome = CommitOutcome::Committed,
            Ok(_) => {}
            Err(error) => *outcome = CommitOutcome::Unknown(error.clone()),
        }
    }
}

/// Finds the accepted commits that another client has overwritten.
async fn read_back(group: &Group, outcomes: &mut [ChangeOutcome<'_>]) -> Result<()> {
    for is_second_read in [false, true] {
        let accepted: Vec<_> = outcomes.iter_mut().filter(|one| one.is_committed()).collect();
        if accepted.is_empty() {
            break;
        }
        if is_second_read {
            tokio::time::sleep(SECOND_READ_DELAY).await;
        }
        let partitions: Vec<_> = accepted.iter().map(|one| one.change.id.clone()).collect();
        let commits = group.stable_commits(Some(&partitions)).await?;
        // The reset held at the first read, so members that have joined since began from it, and may commit.
        if is_second_read && group.membership().await?.is_some_and(|membership| membership.is_live()) {
            break;
        }
        for ChangeOutcome { change, outcome } in accepted {
            let offset = commits.get(&change.id).map(|commit| commit.offset);
            if offset != change.new_offset() {
                *outcome = CommitOutcome::Overwritten(offset);
            }
        }
    }
    Ok(())
}

impl ChangeOutcome<'_> {
    /// Whether the outcome is [`CommitOutcome::Committed`].
    pub fn is_committed(&self) -> bool {
        matches!(self.outcome, CommitOutcome::Committed)
    }
}

impl Execution<'_> {
    /// Whether any commit may be other than it was, so that there is something to undo.
    pub fn may_have_written(&self) -> bool {
        use CommitOutcome::{Committed, Overwritten, Unknown};
        self.outcomes.iter().any(|one| matches!(one.outcome, Committed | Unknown(_) | Overwritten(_)))
    }

    /// Names every partition that was sent and is not as planned, with one line for each group and cause.
    fn failure(&self) -> Option<Error> {
        let may_have_written = self.may_have_written();
        let mut by_cause = BTreeMap::<_, Vec<&TopicPartition>>::new();
        for ChangeOutcome { change, outcome } in &self.outcomes {
            let (what, cause) = match outcome {
                CommitOutcome::Committed | CommitOutcome::Unchanged | CommitOutcome::NotSent => continue,
                CommitOutcome::Rejected(error) if !may_have_written => {
                    return Some(error.clone().within("nothing was committed"));
                }
                CommitOutcome::Rejected(error) => ("not committed", format!(": {error}")),
                CommitOutcome::Unknown(error) => ("outcome unknown", format!(": {error}")),
                CommitOutcome::Overwritten(_) => ("overwritten", String::new()),
            };
            by_cause.entry((change.group(), what, cause)).or_default().push(&change.id);
        }
        let mut lines = String::new();
        for ((group, what, cause), partitions) in by_cause {
            lines += &format!("\n{what} for group {group} on {}{cause}", PartitionSet::from_iter(partitions));
        }
        if self.outcomes.iter().any(|one| matches!(one.outcome, CommitOutcome::Overwritten(_))) {
            let message = format!("the offsets were committed, and another client at once committed over them:{lines}");
            return Some(Error::difference(Code::Overwritten, message).with_hint(STOP_THE_OTHER_CLIENT));
        }
        // A shift that is simply run again would move the other partitions twice.
        let hint = "remove the cause, then undo this run and run it again";
        let partial = Error::failed(Code::Partial, format!("the commit is not complete:{lines}")).with_hint(hint);
        (!lines.is_empty()).then_some(partial)
    }
}
