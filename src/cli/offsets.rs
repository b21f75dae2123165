//! `kreplay offsets`.

use kreplay::client::Scanner;
use kreplay::read::for_partitions;
use kreplay::{Code, Error, Isolation, Result, Topic, Warning, Watermarks, partition_names, time};
use serde_json::json;

use super::times::{Moment, parse_moment};
use super::{Context, Exit};

#[derive(clap::Args)]
pub struct Flags {
    /// The topic
    topic: String,

    /// Also show the first offset at or after this time
    #[arg(long, value_name = "TIME", value_parser = parse_moment, allow_hyphen_values = true)]
    at: Option<Moment>,
}

struct Row {
    partition: i32,
    marks: Watermarks,
    oldest: Option<i64>,
    newest: Option<i64>,
    offset_at: Option<i64>,
}

pub async fn run(context: &Context, flags: Flags) -> Result<Exit> {
    let client = context.client().await?;
    let topic = context.signals.interruptible(client.topic(&flags.topic)).await?;
    let rows = context.signals.interruptible(look_up(context, &topic, &flags)).await?;
    let ui = &context.ui;
    for row in &rows {
        let mut event = json!({
            "type": "offsets",
            "topic": flags.topic,
            "partition": row.partition,
            "low_watermark": row.marks.low,
            "last_stable_offset": row.marks.last_stable,
            "high_watermark": row.marks.high,
            "oldest_timestamp": row.oldest,
            "newest_timestamp": row.newest,
        });
        if let Some(at) = flags.at {
            (event["at"], event["offset_at"]) = (json!(at.epoch_ms), json!(row.offset_at));
        }
        ui.event(event);
    }

    ui.status(format!("Topic {} in cluster {}", flags.topic, client.cluster_id()));
    let mut header = vec!["PARTITION", "LOW", "STABLE", "HIGH", "OLDEST", "NEWEST"];
    if let Some(at) = flags.at {
        ui.status(format!("AT is the first offset at or after {}", time::show(at.epoch_ms)));
        header.insert(4, "AT");
    }
    let cells = rows.iter().map(|row| {
        let numbers = [row.partition.into(), row.marks.low, row.marks.last_stable, row.marks.high]
            .map(|number| number.to_string());
        let at = flags.at.map(|_| row.offset_at.map_or("none".into(), |offset| offset.to_string()));
        let times = [row.oldest, row.newest].map(|time| time.map_or("-".into(), time::show));
        numbers.into_iter().chain(at).chain(times).collect()
    });
    ui.table(&header, cells);
    check_all_shown(&topic, &rows)?;
    Ok(context.after_printing())
}

/// The other partitions are worth showing, but a script must not take them for the whole topic.
fn check_all_shown(topic: &Topic, rows: &[Row]) -> Result<()> {
    let is_shown = |partition: &i32| rows.binary_search_by_key(partition, |row| row.partition).is_ok();
    let missing = topic.all_partitions().into_iter().filter(|partition| !is_shown(partition));
    let named = partition_names(missing.map(|partition| (topic.name(), partition)));
    if named.is_empty() {
        return Ok(());
    }
    Err(Error::failed(Code::Unavailable, format!("not shown, since there is no leader: {named}"))
        .with_hint("bring back a broker that has a replica"))
}

async fn look_up(context: &Context, topic: &Topic, flags: &Flags) -> Result<Vec<Row>> {
    let watermarks = topic.watermarks_where_led(&topic.all_partitions()).await?;
    let scanner = &Scanner::new(topic, Isolation::ReadUncommitted);
    let offsets_at = match flags.at {
        Some(at) => scanner.offsets_for_time(&watermarks, at.epoch_ms, false).await?,
        None => Default::default(),
    };
    let may_read = !topic.denies_reading();
    if !may_read {
        context
            .ui
            .warning(&Warning::new(Code::CheckSkipped, "times are not shown: this principal may not read the topic"));
    }
    let rows = watermarks.into_iter().map(|(partition, marks)| {
        let offset_at = offsets_at.get(&partition).copied().flatten();
        async move {
            let offsets = if may_read { marks.low..marks.high } else { 0..0 };
            let times = async {
                tokio::try_join!(
                    scanner.first_time(partition, offsets.clone()),
                    scanner.last_time(partition, offsets.clone())
                )
            };
            let (oldest, newest) = match times.await {
                // The watermarks are still worth showing.
                Err(error) if error.is(Code::OldFormat) => (None, None),
                times => times?,
            };
            Ok(Row { partition, marks, oldest, newest, offset_at })
        }
    });
    for_partitions(rows.collect()).await
}
