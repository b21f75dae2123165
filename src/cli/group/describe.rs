//! `kreplay group describe`.

use kreplay::group::{CommitStatus, Describe, GroupDescription, GroupOverview, GroupPartition, PartitionSet};
use kreplay::{Result, Watermarks, time};
use serde_json::{Value, json};

use super::{follow, list, or_dash};
use crate::cli::text::escaped;
use crate::cli::ui::Ui;
use crate::cli::{Context, Exit};

#[derive(clap::Args, Default)]
pub struct Flags {
    /// The group
    pub group: String,

    /// Also show this topic's partitions that have no commit; repeatable
    #[arg(long, value_name = "TOPIC")]
    pub topic: Vec<String>,

    /// Then follow the group until it reaches the log ends seen now, in every partition of its topics
    #[arg(long)]
    pub until_caught_up: bool,
}

pub async fn run(context: &Context, flags: Flags) -> Result<Exit> {
    let mut describe = flags.topic.iter().fold(Describe::new(&flags.group), |describe, topic| describe.topic(topic));
    if flags.until_caught_up {
        describe = describe.whole_topics();
    }
    let client = context.client().await?;
    let description = context.signals.interruptible(describe.run(&client)).await?;

    let ui = &context.ui;
    description.warnings.iter().for_each(|warning| ui.warning(warning));
    if ui.json {
        print_events(ui, &description);
    } else {
        print_tables(ui, &description, client.cluster_id());
        explain_valid_commits(ui, &description.partitions);
        explain_other_starts(ui, &description.partitions);
    }
    if !description.left_out.is_empty() {
        ui.hint(format!("there is no commit on {}; --topic includes those too", description.left_out));
    }
    Ok(if flags.until_caught_up { follow::run(context, &description).await } else { context.after_printing() })
}

fn print_events(ui: &Ui, description: &GroupDescription) {
    let GroupOverview { name, membership, .. } = &description.overview;
    ui.event(list::event(&description.overview));
    for member in &membership.members {
        ui.event(json!({
            "type": "member",
            "group": name,
            "member_id": member.id,
            "client_id": member.client_id,
            "host": member.host,
        }));
    }
    for partition in &description.partitions {
        ui.event(json!({
            "type": "commit",
            "group": name,
            "topic": partition.id.topic,
            "partition": partition.id.partition,
            "offset": partition.committed,
            "low_watermark": partition.watermarks.map(|log| log.low),
            "high_watermark": partition.watermarks.map(|log| log.high),
            "lag": partition.lag(),
            "next_timestamp": partition.next_timestamp,
            "member_id": partition.member.as_ref().map(|member| &member.id),
            "status": partition.status().as_str(),
            "lost": partition.lost(),
            "starts_at": starts_at(partition),
        }));
    }
}

/// Where a consumer starts under each value of `auto.offset.reset`. Null means that it fails.
fn starts_at(partition @ GroupPartition { committed, .. }: &GroupPartition) -> Value {
    let Some(log) = partition.watermarks else { return Value::Null };
    match partition.status() {
        CommitStatus::Valid => json!({ "earliest": committed, "latest": committed, "none": committed }),
        _ => json!({ "earliest": log.low, "latest": log.high, "none": null }),
    }
}

fn print_tables(ui: &Ui, description: &GroupDescription, cluster_id: &str) {
    let [name, state, kind, members, lag] = list::cells(&description.overview);
    let name = escaped(&name);
    ui.result(format!(
        "Group {name} in cluster {cluster_id}: state {state}, type {kind}, members {members}, lag {lag}\n"
    ));
    let rows = description.partitions.iter().map(|partition| {
        vec![
            partition.id.topic.clone(),
            partition.id.partition.to_string(),
            or_dash(partition.committed),
            or_dash(partition.watermarks.map(|log| log.low)),
            or_dash(partition.watermarks.map(|log| log.high)),
            or_dash(partition.lag()),
            or_dash(partition.next_timestamp.map(time::show)),
            or_dash(partition.member.as_ref().map(|member| format!("{}@{}", member.client_id, member.host))),
        ]
    });
    ui.table(&["TOPIC", "PARTITION", "COMMITTED", "LOG-START", "LOG-END", "LAG", "NEXT-RECORD", "MEMBER"], rows);
    let members = &description.overview.membership.members;
    if !members.is_empty() {
        let rows = members.iter().map(|member| {
            vec![member.client_id.clone(), member.host.clone(), member.assigned.len().to_string(), member.id.clone()]
        });
        ui.result("");
        ui.table(&["CLIENT-ID", "HOST", "PARTITIONS", "MEMBER-ID"], rows);
    }
}

/// People expect `auto.offset.reset=earliest` to rewind a group, but it only ever stands in for a commit.
fn explain_valid_commits(ui: &Ui, partitions: &[GroupPartition]) {
    let valid: Vec<_> = partitions.iter().filter(|partition| partition.status() == CommitStatus::Valid).collect();
    let start = match valid[..] {
        [] => return,
        [only] => or_dash(only.committed),
        _ => "COMMITTED".into(),
    };
    let valid: PartitionSet = valid.iter().map(|partition| &partition.id).collect();
    ui.result(format!("\nOn {valid} the commit is valid: a consumer resumes at {start}."));
    ui.result("auto.offset.reset does nothing there. To read records again, use `kreplay group reset`.");
}

fn explain_other_starts(ui: &Ui, partitions: &[GroupPartition]) {
    let rows = partitions.iter().filter_map(|partition| {
        let Watermarks { low, high, .. } = partition.watermarks?;
        let commit = match partition.status() {
            CommitStatus::Missing => "missing",
            CommitStatus::BeforeStart => "below the log start",
            CommitStatus::PastEnd => "beyond the log end",
            _ => return None,
        };
        Some(vec![
            partition.id.topic.clone(),
            partition.id.partition.to_string(),
            commit.into(),
            or_dash(partition.lost()),
            format!("at {low}, reads {}", high - low),
            format!("at {high}, skips {}", high - low),
            "fails".into(),
        ])
    });
    let rows: Vec<_> = rows.collect();
    if !rows.is_empty() {
        ui.result("\nWithout a valid commit, auto.offset.reset decides where a consumer starts:\n");
        ui.table(&["TOPIC", "PARTITION", "COMMIT", "LOST-TO-RETENTION", "earliest", "latest", "none"], rows);
    }
}
