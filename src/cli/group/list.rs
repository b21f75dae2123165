//! `kreplay group list`.

use kreplay::Result;
use kreplay::group::{self, Summary};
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
}

pub async fn run(context: &Context, flags: Flags) -> Result<Exit> {
    if let Some(group) = flags.group {
        return describe::run(context, describe::Flags::of(group)).await;
    }
    let (client, ui) = (context.client().await?, &context.ui);
    let (summaries, warnings) = context.signals.interruptible(group::list(&client)).await?;
    warnings.iter().for_each(|warning| ui.warning(warning));
    summaries.iter().for_each(|summary| ui.event(event(summary)));
    ui.status(format!("Groups in cluster {}: {}", client.cluster_id(), summaries.len()));
    let rows = summaries.iter().map(|Summary { group, membership, lag }| {
        let (state, kind) = (membership.state.clone(), membership.kind.clone());
        vec![group.clone(), state, kind, or_dash(membership.member_count()), or_dash(*lag)]
    });
    ui.table(&["GROUP", "STATE", "TYPE", "MEMBERS", "LAG"], rows);
    Ok(context.after_printing())
}

pub fn event(Summary { group, membership, lag }: &Summary) -> Value {
    json!({
        "type": "group",
        "group": group,
        "state": membership.state,
        "group_type": membership.kind,
        "members": membership.member_count(),
        "lag": lag,
    })
}
