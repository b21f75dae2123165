//! `kreplay group list`.

use kreplay::Result;
use kreplay::group::GroupOverview;
use serde_json::{Value, json};

use super::{describe, or_dash};
use crate::cli::{Context, Exit};

#[derive(clap::Args)]
pub struct Flags {
    /// With --offsets: the group
    #[arg(requires = "offsets")]
    group: Option<String>,

    /// The same as `group describe GROUP`
    #[arg(long, requires = "group")]
    offsets: bool,

    /// Only the groups that read this topic, with their lag on it
    #[arg(long, value_name = "TOPIC", conflicts_with = "offsets")]
    topic: Option<String>,
}

pub async fn run(context: &Context, flags: Flags) -> Result<Exit> {
    if let Some(group) = flags.group {
        return describe::run(context, describe::Flags { group, ..Default::default() }).await;
    }
    let client = context.client().await?;
    let list = match &flags.topic {
        Some(topic) => context.signals.interruptible(client.list_groups_reading(topic)).await?,
        None => context.signals.interruptible(client.list_groups()).await?,
    };

    let ui = &context.ui;
    list.warnings.iter().for_each(|warning| ui.warning(warning));
    list.groups.iter().for_each(|group| ui.event(event(group)));
    let which = flags.topic.map(|topic| format!(" that read {topic}")).unwrap_or_default();
    ui.status(format!("Groups{which} in cluster {}: {}", client.cluster_id(), list.groups.len()));
    ui.table(&["GROUP", "STATE", "TYPE", "MEMBERS", "LAG"], list.groups.iter().map(|group| cells(group).into()));
    Ok(context.after_printing())
}

pub fn cells(GroupOverview { name, membership, lag, .. }: &GroupOverview) -> [String; 5] {
    [name.clone(), membership.state.clone(), membership.kind.clone(), or_dash(membership.member_count()), or_dash(*lag)]
}

pub fn event(GroupOverview { name, membership, lag, .. }: &GroupOverview) -> Value {
    json!({
        "type": "group",
        "group": name,
        "state": membership.state,
        "group_type": membership.kind,
        "members": membership.member_count(),
        "lag": lag,
    })
}
