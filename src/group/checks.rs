//! The refusals and warnings of a reset.

use super::plan::GroupPlan;
use super::scope::Found;
use super::{Note, OffsetChange, ResetPlan, places};
use crate::risk::Allowed;
use crate::{Error, Result, Risk, Warning};

pub const LIVE_GROUP: &str = "live-group";
/// Enough to find the deployment that they belong to.
const MEMBERS_SHOWN: usize = 20;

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
    Some(Error::refused(LIVE_GROUP, message).with_hint("stop the consumers; --wait 5m waits for them to leave"))
}

pub async fn new_group(found: &Found, allowed: &Allowed) -> Result<Option<Warning>> {
    if found.exists() {
        return Ok(None);
    }
    let (client, name) = (found.group.client(), found.group.name());
    let message = format!("group {name} does not exist in cluster {}, and a commit creates it", client.cluster_id());
    let way_out = if allowed.has(Risk::NewGroup) { String::new() } else { client.group_spelling_hint(name).await };
    allowed.check(Risk::NewGroup, message, &way_out).map(Some)
}

pub fn skip(group: &GroupPlan, allowed: &Allowed) -> Option<Result<Warning>> {
    let skipping: Vec<_> = group.changes.iter().filter(|change| change.skips_by_accident()).collect();
    let cause = match skipping.first()?.note {
        Some(Note::NoRecord) => "no record is as new as that time",
        _ => "the offset lies past the end of the log",
    };
    let (name, unread) = (group.found.group.name(), skipping.iter().map(|change| change.skipped()).sum::<u64>());
    let message = format!("{cause}, so group {name} goes to the end and skips {unread} unread on {}", named(skipping));
    Some(allowed.check(
        Risk::Skip,
        message,
        "check the target (a time without a zone is UTC), or name only the other partitions",
    ))
}

pub fn has_work(groups: &[GroupPlan]) -> Result<()> {
    let message = match groups.iter().find(|group| group.changes.is_empty()) {
        Some(group) => format!("group {} has no partition to reset", group.found.group.name()),
        None if groups.is_empty() => "no group has a partition to reset".into(),
        None => return Ok(()),
    };
    Err(Error::refused("no-commit", format!("{message}: there is no commit to go by"))
        .with_hint("name the group and --topic, and reset to an offset, a time or an end of the log"))
}

pub fn warnings(plan: &ResetPlan) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut warn = |code, what: &str, applies: &dyn Fn(&OffsetChange) -> bool| {
        let named = named(plan.changes().filter(|change| applies(change)));
        warnings.extend((!named.is_empty()).then(|| Warning::new(code, format!("{what}: {named}"))));
    };
    warn("clamped", "the offset lies below the log start, so the start is used", &|change| {
        matches!(change.note, Some(Note::BelowStart(_)))
    });
    warn("clamped", "the offset lies past the log end, so the end is used", &|change| {
        matches!(change.note, Some(Note::PastEnd(_))) && !change.skips_by_accident()
    });
    warn("no-record", "no record is as new as that time, so the log end is used", &|change| {
        change.note == Some(Note::NoRecord) && !change.skips_by_accident()
    });
    warn("retention", "the time is older than what retention has kept, so records since then may be gone", &|change| {
        change.note == Some(Note::Retention)
    });
    warn("group-moved", "the commit has moved since the reset, and the undo discards that", &|change| {
        matches!(change.note, Some(Note::Moved(_)))
    });
    warn("outside-log", "the offset lies outside the log, so auto.offset.reset will decide", &|change| {
        change.new_offset().is_some_and(|offset| offset < change.marks.low || offset > change.marks.high)
    });
    warnings
}

pub fn named<'a>(changes: impl IntoIterator<Item = &'a OffsetChange>) -> String {
    places::name(changes.into_iter().map(|change| (change.topic(), change.partition())))
}
