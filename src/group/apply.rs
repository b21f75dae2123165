//! Committing a plan, and finding out what became of each partition.
//!
//! Kafka validates next to nothing, has no compare-and-set, and writes whichever partitions of a request it accepts.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::checks::named;
use super::plan::GroupPlan;
use super::{OffsetChange, ResetPlan};
use crate::client::{Access, Commits, Group, Rejections, TopicPartition};
use crate::read::for_partitions;
use crate::{Code, Error, Result, Topic};

/// A consumer that assigns its partitions by hand is no member, and shows only by committing again.
const SECOND_LOOK_AFTER: Duration = Duration::from_millis(300);
/// Each group takes at least `SECOND_LOOK_AFTER`. This is also how many may still be committed after a signal.
const GROUPS_AT_ONCE: usize = 256;

/// What became of one change.
#[derive(Clone, Debug)]
pub enum Fate {
    Committed,
    /// An undo found it as it should be.
    Untouched,
    /// The run was stopped before it came to this group.
    NotSent,
    Rejected(Error),
    /// It was sent, and may or may not hold.
    Unknown(Error),
    /// It was accepted, and this is what was read back.
    Overwritten(Option<i64>),
}

pub struct Applied<'a> {
    pub fates: Vec<(&'a OffsetChange, Fate)>,
    interruption: Option<Error>,
}

impl ResetPlan {
    /// Finds a missing ACL before anything is sent. The broker would write the other topics and groups all the same.
    pub(super) fn check_permission(&self) -> Result<()> {
        for GroupPlan { found, changes } in &self.groups {
            for change in changes.iter().filter(|change| self.writes(change)) {
                match change.new {
                    Some(_) => found.group.check_may_commit()?,
                    None => found.group.check_may_delete_commits()?,
                }
                if self.logs.find(change.topic()).is_some_and(Topic::denies_reading) {
                    return Err(Access::topic("Read", change.topic()).denied());
                }
            }
        }
        Ok(())
    }

    fn writes(&self, change: &OffsetChange) -> bool {
        !self.is_undo || change.is_change()
    }

    /// The last checks before the write. The previous offsets must still be those that an undo would restore.
    #[doc(hidden)]
    pub async fn check_still_valid(&self) -> Result<()> {
        self.refusals.first().cloned().map_or(Ok(()), Err)?;
        let looks = self.groups.iter().map(|GroupPlan { found, changes }| async move {
            let now = read_back(&found.group, changes.iter()).await?;
            let moved = named(changes.iter().filter(|change| now.get(&change.place) != change.old.as_ref()));
            if moved.is_empty() {
                return Ok(());
            }
            let message = format!("group {} has committed since the plan was made, on {moved}", found.group.name());
            Err(Error::refused(Code::GroupMoved, message).with_hint(STOP_THE_OUTSIDER))
        });
        for_partitions(looks.collect()).await.map(drop)
    }

    /// Commits the groups in order. After `stop`, those that were begun are finished, and no other is begun.
    #[doc(hidden)]
    pub async fn apply(&self, stop: &CancellationToken) -> Applied<'_> {
        let work: Vec<_> = self.groups.iter().map(|group| self.apply_to(group)).collect();
        let begun = stream::iter(work).take_until(stop.cancelled());
        let finished: Vec<_> = begun.buffered(GROUPS_AT_ONCE).collect().await;
        let left = &self.groups[finished.len()..];
        let interruption = left.first().map(|next| {
            let message = format!(
                "groups left as they were: {} of {}, from {} on in order of name",
                left.len(),
                self.groups.len(),
                next.found.group.name()
            );
            Error::interrupted().within(message)
        });
        let not_sent = left.iter().flat_map(|group| &group.changes).map(|change| (change, Fate::NotSent));
        Applied { fates: finished.into_iter().flatten().chain(not_sent).collect(), interruption }
    }

    async fn apply_to<'a>(&self, plan: &'a GroupPlan) -> Vec<(&'a OffsetChange, Fate)> {
        let group = &plan.found.group;
        let (mut commits, mut removals) = (Commits::new(), Vec::new());
        for change in plan.changes.iter().filter(|change| self.writes(change)) {
            match change.new.clone() {
                Some(commit) => drop(commits.insert(change.place.clone(), commit)),
                None => removals.push(change.place.clone()),
            }
        }
        let committed = if commits.is_empty() { Ok(Rejections::new()) } else { group.commit(&commits).await };
        let removed = if removals.is_empty() { Ok(Rejections::new()) } else { group.delete_commits(&removals).await };
        let fate = |change: &OffsetChange| match if change.new.is_some() { &committed } else { &removed } {
            _ if !self.writes(change) => Fate::Untouched,
            Ok(rejections) => rejections.get(&change.place).cloned().map_or(Fate::Committed, Fate::Rejected),
            Err(error) => Fate::Unknown(error.clone()),
        };
        let mut fates: Vec<_> = plan.changes.iter().map(|change| (change, fate(change))).collect();
        find_earlier_attempts(group, &mut fates).await;
        if let Err(error) = confirm(group, &mut fates).await {
            let unconfirmed = fates.iter_mut().filter(|(_, fate)| matches!(fate, Fate::Committed));
            unconfirmed.for_each(|(_, fate)| *fate = Fate::Unknown(error.clone().within("reading it back")));
        }
        fates
    }
}

const STOP_THE_OUTSIDER: &str =
    "stop whatever commits under this group id; a consumer that assigns partitions by hand is not listed as a member";

async fn read_back(group: &Group, changes: impl Iterator<Item = &OffsetChange>) -> Result<Commits> {
    let places: Vec<TopicPartition> = changes.map(|change| change.place.clone()).collect();
    group.stable_commits(Some(&places)).await
}

/// A request whose answer was lost is sent again, and by then a member may have joined. The first may still hold.
async fn find_earlier_attempts(group: &Group, fates: &mut [(&OffsetChange, Fate)]) {
    let is_turned_away = |fate: &Fate| matches!(fate, Fate::Rejected(error) if error.is(Code::LiveGroup));
    if !fates.iter().any(|(_, fate)| is_turned_away(fate)) {
        return;
    }
    let now = group.commits().await;
    for (change, fate) in fates.iter_mut().filter(|(change, fate)| change.is_change() && is_turned_away(fate)) {
        match &now {
            Ok(now) if now.get(&change.place) == change.new.as_ref() => *fate = Fate::Committed,
            Ok(_) => {}
            Err(error) => *fate = Fate::Unknown(error.clone()),
        }
    }
}

async fn confirm(group: &Group, fates: &mut [(&OffsetChange, Fate)]) -> Result<()> {
    for is_second_look in [false, true] {
        let standing: Vec<_> = fates.iter_mut().filter(|(_, fate)| matches!(fate, Fate::Committed)).collect();
        if standing.is_empty() {
            break;
        }
        if is_second_look {
            tokio::time::sleep(SECOND_LOOK_AFTER).await;
        }
        let now = read_back(group, Vec::from_iter(standing.iter().map(|entry| entry.0)).into_iter()).await?;
        // The reset held at first, so members that have joined since began from it.
        if is_second_look && group.membership().await?.is_some_and(|membership| membership.is_live()) {
            break;
        }
        for (change, fate) in standing {
            let offset = now.get(&change.place).map(|commit| commit.offset);
            if offset != change.new_offset() {
                *fate = Fate::Overwritten(offset);
            }
        }
    }
    Ok(())
}

impl Applied<'_> {
    /// Whether any commit may be other than it was.
    pub fn wrote(&self) -> bool {
        self.fates.iter().any(|(_, fate)| !matches!(fate, Fate::Untouched | Fate::NotSent | Fate::Rejected(_)))
    }

    /// Why not all is as planned. The first decides the exit code.
    pub fn errors(&self) -> Vec<Error> {
        let interruption = self.interruption.clone().map(|error| match self.wrote() {
            true => error.with_hint("to finish, run it again; undo this run first if it was a shift"),
            false => error,
        });
        interruption.into_iter().chain(self.failure()).collect()
    }

    /// Names every partition that was sent and is not as planned, under its cause.
    fn failure(&self) -> Option<Error> {
        let wrote = self.wrote();
        let mut troubles = BTreeMap::<_, Vec<_>>::new();
        for (change, fate) in &self.fates {
            let (what, cause) = match fate {
                Fate::Committed | Fate::Untouched | Fate::NotSent => continue,
                Fate::Rejected(error) if !wrote => return Some(error.clone().within("nothing was committed")),
                Fate::Rejected(error) => ("not committed", format!(": {error}")),
                Fate::Unknown(error) => ("outcome unknown", format!(": {error}")),
                Fate::Overwritten(_) => ("overwritten", String::new()),
            };
            troubles.entry((&change.group, what, cause)).or_default().push(*change);
        }
        let lines = troubles
            .into_iter()
            .map(|((group, what, cause), changes)| format!("\n{what} for group {group} on {}{cause}", named(changes)));
        let lines: String = lines.collect();
        if self.fates.iter().any(|(_, fate)| matches!(fate, Fate::Overwritten(_))) {
            let message = format!("the offsets were committed, and another client at once committed over them:{lines}");
            return Some(Error::difference(Code::Overwritten, message).with_hint(STOP_THE_OUTSIDER));
        }
        // A shift that is simply run again would move the other partitions twice.
        let hint = "remove the cause, then undo this run and run it again";
        (!lines.is_empty())
            .then(|| Error::failed(Code::Partial, format!("the commit is not complete:{lines}")).with_hint(hint))
    }
}
