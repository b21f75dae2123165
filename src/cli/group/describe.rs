//! `kreplay group describe`.

use kreplay::group::{CommitStatus, PartitionStanding, Standing, Summary};
use kreplay::{Result, Watermarks, partition_names, time};
use serde_json::{Value, json};

use super::{follow, list, or_dash};
use crate::cli::text::escaped;
use crate::cli::ui::Ui;
use crate::cli::{Context, Exit};

#[derive(clap::Args)]
pub struct Flags {
    /// The group
    group: String,

    /// Also show this topic's partitions that have no commit; repeatable
    #[arg(long, value_name = "TOPIC")]
    topic: Vec<String>,

    /// Then follow the group until it reaches the log ends seen now, in every partition of its topics
    #[arg(long)]
    until_caught_up: bool,
}

impl Flags {
    pub fn of(group: String) -> Self {
        Self { group, topic: Vec::new(), until_caught_up: false }
    }
}

pub async fn run(context: &Context, flags: Flags) -> Result<Exit> {
    let (client, ui) = (context.client().await?, &context.ui);
    let standing = context
        .signals
        .interruptible(Standing::read(&client, &flags.group, &flags.topic, flags.until_caught_up))
        .await?;
    standing.warnings.iter().for_each(|warning| ui.warning(warning));
    if ui.json {
        print_events(ui, &standing);
    } else {
        print_tables(ui, &standing, client.cluster_id());
        explain_start(ui, &standing.partitions);
    }
    let unshown = standing.unshown();
    if !unshown.is_empty() {
        let named = partition_names(unshown.iter().map(|place| (place.topic.as_str(), place.partition)));
        ui.hint(format!("there is no commit on {named}; --topic includes those too"));
    }
    if flags.until_caught_up {
        return Ok(follow::run(context, &client, &standing).await);
    }
    Ok(context.after_printing())
}

fn print_events(ui: &Ui, standing: &Standing) {
    let Summary { group, membership, .. } = &standing.summary;
    ui.event(list::event(&standing.summary));
    for member in &membership.members {
        ui.event(json!({
            "type": "member",
            "group": group,
            "member_id": member.id,
            "client_id": member.client_id,
            "host": member.host,
        }));
    }
    for row in &standing.partitions {
        ui.event(json!({
            "type": "commit",
            "group": group,
            "topic": row.place.topic,
            "partition": row.place.partition,
            "offset": row.committed,
            "low_watermark": row.marks.map(|marks| marks.low),
            "high_watermark": row.marks.map(|marks| marks.high),
            "lag": row.lag(),
            "next_timestamp": row.next_time,
            "member_id": row.member.map(|index| &membership.members[index].id),
            "status": status_code(row.status()),
            "lost": row.lost(),
            "starts_at": starts_at(row),
        }));
    }
}

fn status_code(status: CommitStatus) -> &'static str {
    match status {
        CommitStatus::Valid => "valid",
        CommitStatus::Missing => "no-commit",
        CommitStatus::BelowStart => "before-start",
        CommitStatus::BeyondEnd => "past-end",
        CommitStatus::NoLeader => "no-leader",
    }
}

/// Where a consumer starts under each value of `auto.offset.reset`. Null: it fails.
fn starts_at(row: &PartitionStanding) -> Value {
    let Some(marks) = row.marks else { return Value::Null };
    match row.status() {
        CommitStatus::Valid => json!({ "earliest": row.committed, "latest": row.committed, "none": row.committed }),
        _ => json!({ "earliest": marks.low, "latest": marks.high, "none": null }),
    }
}

fn print_tables(ui: &Ui, standing: &Standing, cluster_id: &str) {
    let Summary { group, membership, lag } = &standing.summary;
    let (state, kind, count) = (&membership.state, &membership.kind, or_dash(membership.member_count()));
    ui.result(format!(
        "Group {} in cluster {cluster_id}: state {state}, type {kind}, members {count}, lag {}\n",
        escaped(group),
        or_dash(*lag)
    ));
    let rows = standing.partitions.iter().map(|row| {
        let member = row.member.map(|index| &membership.members[index]);
        vec![
            row.place.topic.clone(),
            row.place.partition.to_string(),
            or_dash(row.committed),
            or_dash(row.marks.map(|marks| marks.low)),
            or_dash(row.marks.map(|marks| marks.high)),
            or_dash(row.lag()),
            or_dash(row.next_time.map(time::show)),
            or_dash(member.map(|member| format!("{}@{}", member.client_id, member.host))),
        ]
    });
    ui.table(&["TOPIC", "PARTITION", "COMMITTED", "LOG-START", "LOG-END", "LAG", "NEXT-RECORD", "MEMBER"], rows);
    if !membership.members.is_empty() {
        let rows = membership.members.iter().map(|member| {
            vec![member.client_id.clone(), member.host.clone(), member.assigned.len().to_string(), member.id.clone()]
        });
        ui.result("");
        ui.table(&["CLIENT-ID", "HOST", "PARTITIONS", "MEMBER-ID"], rows);
    }
}

/// People expect `auto.offset.reset=earliest` to rewind a group, and it only ever stands in for a commit.
fn explain_start(ui: &Ui, partitions: &[PartitionStanding]) {
    let valid: Vec<_> = partitions.iter().filter(|row| row.status() == CommitStatus::Valid).collect();
    let others = partitions.iter().filter(|row| row.status() != CommitStatus::Valid);
    let others: Vec<_> = others.filter_map(|row| Some((row, row.marks?))).collect();
    if !valid.is_empty() {
        let named = partition_names(valid.iter().map(|row| (row.place.topic.as_str(), row.place.partition)));
        let start = match valid[..] {
            [only] => or_dash(only.committed),
            _ => "COMMITTED".into(),
        };
        ui.result(format!("\nOn {named} the commit is valid: a consumer resumes at {start}."));
        ui.result("auto.offset.reset does nothing there. To read records again, use `kreplay group reset`.");
    }
    if others.is_empty() {
        return;
    }
    ui.result("\nWithout a valid commit, auto.offset.reset decides where a consumer starts:\n");
    let rows = others.iter().map(|(row, Watermarks { low, high, .. })| {
        let commit = match row.status() {
            CommitStatus::BelowStart => "below the log start",
            CommitStatus::BeyondEnd => "beyond the log end",
            _ => "missing",
        };
        vec![
            row.place.topic.clone(),
            row.place.partition.to_string(),
            commit.into(),
            or_dash(row.lost()),
            format!("at {low}, reads {}", high - low),
            format!("at {high}, skips {}", high - low),
            "fails".into(),
        ]
    });
    ui.table(&["TOPIC", "PARTITION", "COMMIT", "LOST-TO-RETENTION", "earliest", "latest", "none"], rows);
}
