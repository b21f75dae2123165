//! The refusals and warnings of a reset.

use super::logs::Logs;
use super::plan::GroupPlan;
use super::scope::Found;
use super::{Note, OffsetChange, ResetPlan};
use crate::error::Allowed;
use crate::{Client, Code, Error, Result, Risk, Warning, partition_names};

/// Enough to find the deployment that they belong to.
const MEMBERS_SHOWN: usize = 20;

const DAY_MS: i64 = 86_400_000;

pub fn live(found: &Found) -> Option<Error> {
    let (name, membership) = (found.group.name(), found.live()?);
    let mut message = match membership.members.len() {
        0 => format!("group {name} has members: it is a {} group in state {}", membership.kind, membership.state),
        1 => format!("group {name} has a member, which would commit over the reset:"),
        count => format!("group {name} has {count} members, which would commit over the reset:"),
    };
    for member in membership.members.iter().take(MEMBERS_SHOWN) {
        message += &format!("\n{} on {}", member.client_id.escape_debug(), member.host.escape_debug());
    }
    if let more @ 1.. = membership.members.len().saturating_sub(MEMBERS_SHOWN) {
        message += &format!("\nand {more} more, which `kreplay group describe` lists");
    }
    Some(Error::refused(Code::LiveGroup, message).with_hint("stop the consumers; --wait 5m waits for them to leave"))
}

pub async fn new_group(found: &Found, allowed: &Allowed) -> Result<Option<Warning>> {
    if found.exists() {
        return Ok(None);
    }
    let (client, name) = (found.group.client(), found.group.name());
    let message = format!("group {name} does not exist in cluster {}, and a commit creates it", client.cluster_id());
    let way_out = if allowed.has(Risk::NewGroup) { Default::default() } else { client.group_spelling_hint(name).await };
    allowed.check(Risk::NewGroup, message, way_out).map(Some)
}

/// A reset by time is nearly always meant as a rewind, so it may move no commit forward.
pub fn skip(group: &GroupPlan, is_by_time: bool, allowed: &Allowed) -> Option<Result<Warning>> {
    let is_refused =
        |change: &&OffsetChange| change.skips_by_accident() || (is_by_time && change.moves_a_commit_forward());
    let skipping: Vec<_> = group.changes.iter().filter(is_refused).collect();
    let cause = match skipping.first()?.note {
        Some(Note::PastEnd(_)) => "the offset lies past the end of the log",
        Some(Note::NoRecord) => "no record is as new as that time",
        _ => "the group has yet to reach that time",
    };
    let (name, unread) = (group.found.group.name(), skipping.iter().map(|change| change.skipped()).sum::<u64>());
    let message = format!("{cause}, so group {name} goes forward and skips {unread} unread on {}", named(skipping));
    let way_out =
        "--rewind-only leaves those partitions where they are; or check the target (a time without a zone is UTC)";
    Some(allowed.check(Risk::Skip, message, way_out))
}

/// Kafka counts the retention of a classic group's offsets from when its last member left, not from the commit. A
/// group that has read a record of the last day has had members since, so its offsets have days to go.
pub async fn offset_expiry(client: &Client, groups: &[GroupPlan], logs: &Logs) -> Result<Option<Warning>> {
    let expires_from_last_member = |group: &&GroupPlan| {
        group.found.live().is_none()
            && group.found.membership.as_ref().is_some_and(|found| found.expires_from_last_member)
    };
    let idle: Vec<_> = groups.iter().filter(expires_from_last_member).collect();
    let marks =
        idle.iter().flat_map(|group| &group.changes).map(|change| (change.place.clone(), change.marks)).collect();
    let recent = logs.offsets_at(&marks, client.environment().now_ms() - DAY_MS).await?;
    let has_read_recent =
        |change: &OffsetChange| recent.get(&change.place).is_some_and(|&first| change.old_offset() > Some(first));
    let Some(group) = idle.iter().find(|group| !group.changes.iter().any(has_read_recent)) else { return Ok(None) };
    let message = format!(
        "group {} may have been stopped for days, so start it soon: Kafka drops its offsets \
         offsets.retention.minutes (7 days) after the last member left, and a reset does not restart that clock",
        group.found.group.name()
    );
    Ok(Some(Warning::new(Code::OffsetExpiry, message)))
}

pub fn has_work(groups: &[GroupPlan]) -> Result<()> {
    let message = match groups.iter().find(|group| group.changes.is_empty()) {
        Some(group) => format!("group {} has no partition to reset", group.found.group.name()),
        None if groups.is_empty() => "no group has a partition to reset".into(),
        None => return Ok(()),
    };
    Err(Error::refused(Code::NoCommit, format!("{message}: there is no commit to go by"))
        .with_hint("name the group and --topic, and reset to an offset, a time or an end of the log"))
}

pub fn warnings(plan: &ResetPlan) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut warn = |code, what: &str, applies: &dyn Fn(&OffsetChange) -> bool| {
        let named = named(plan.changes().filter(|change| applies(change)));
        warnings.extend((!named.is_empty()).then(|| Warning::new(code, format!("{what}: {named}"))));
    };
    warn(Code::Clamped, "the offset lies below the log start, so the start is used", &|change| {
        matches!(change.note, Some(Note::BelowStart(_)))
    });
    warn(Code::Clamped, "the offset lies past the log end, so the end is used", &|change| {
        matches!(change.note, Some(Note::PastEnd(_))) && !change.skips_by_accident()
    });
    warn(Code::NoRecord, "no record is as new as that time, so the log end is used", &|change| {
        change.note == Some(Note::NoRecord) && !change.skips_by_accident()
    });
    warn(
        Code::Retention,
        "the time is older than what retention has kept, so records since then may be gone",
        &|change| change.note == Some(Note::Retention),
    );
    warn(Code::GroupMoved, "the commit has moved since the reset, and the undo discards that", &|change| {
        matches!(change.note, Some(Note::Moved(_)))
    });
    warn(Code::Skip, "the group has no commit, and its first one passes over records", &|change| {
        change.old.is_none() && change.skipped() > 0
    });
    warn(Code::OutsideLog, "the offset lies outside the log, so auto.offset.reset will decide", &|change| {
        change.new_offset().is_some_and(|offset| offset < change.marks.low || offset > change.marks.high)
    });
    warnings
}

pub fn named<'a>(changes: impl IntoIterator<Item = &'a OffsetChange>) -> String {
    partition_names(changes.into_iter().map(|change| (change.topic(), change.partition())))
}
