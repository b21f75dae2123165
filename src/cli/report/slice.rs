//! A frozen slice, as a plan shows it.

use kreplay::Client;
use kreplay::replay::Slice;
use kreplay::replay::slice::{Bounds, Lateness, PartitionRanges, total_len};
use serde_json::{Value, json};

use super::{counted, short_table};
use crate::cli::text::count;
use crate::cli::ui::JSON_VERSION;

/// The fields that every `plan` event has.
pub fn plan_json(command: &str, slice: &Slice, extents: &[PartitionRanges], client: &Client) -> Value {
    let partitions = extents.iter().map(|extent| {
        let mut partition = extent_json(extent);
        partition["unread_behind"] = json!(extent.unread_behind);
        partition["searched_behind"] = json!(extent.searched_len());
        partition
    });
    json!({
        "type": "plan",
        "version": JSON_VERSION,
        "command": command,
        "cluster_id": client.cluster_id(),
        "source": slice.topic,
        "start_timestamp": slice.window.from,
        "end_timestamp": slice.window.until,
        "offsets": total_len(extents),
        "partitions": partitions.collect::<Vec<_>>(),
    })
}

pub fn extent_json(extent: &PartitionRanges) -> Value {
    let ranges = extent.ranges.iter().map(|range| json!({ "first_offset": range.start, "last_offset": range.end - 1 }));
    json!({ "partition": extent.partition, "ranges": ranges.collect::<Vec<_>>(), "offsets": extent.len() })
}

pub fn plan_lines(slice: &Slice, extents: &[PartitionRanges], client: &Client) -> Vec<String> {
    let size = format!("{} in {}", counted(total_len(extents), "offset"), counted(extents.len() as u64, "partition"));
    let shard = slice.shard.map_or(String::new(), |shard| format!(" (shard {}/{})", shard.index, shard.count));
    let mut lines = vec![
        format!("Source       {} in cluster {}", slice.topic, client.cluster_id()),
        format!("Slice        {size}{shard}"),
    ];
    lines.extend(slice.window.is_bounded().then(|| format!("Window       {}", slice.window)));
    let searched: u64 = extents.iter().map(PartitionRanges::searched_len).sum();
    if searched > 0 && !matches!(slice.lateness, Lateness::AtMost(_)) && matches!(slice.bounds, Bounds::Between { .. })
    {
        let offsets = counted(searched, "offset");
        lines.push(format!("Search       {offsets} past the window, for late records; --lateness ends that sooner"));
    }
    let unread: u64 = extents.iter().map(|extent| extent.unread_behind).sum();
    if unread > 0 {
        lines
            .push(format!("Unread       {} behind the slice; --lateness all searches them", counted(unread, "offset")));
    }
    lines
}

pub fn plan_table(extents: &[PartitionRanges]) -> String {
    let rows = extents.iter().map(|extent| {
        let ends = extent
            .span()
            .map_or(["-".into(), "-".into()], |span| [span.start, span.end - 1].map(|end| end.to_string()));
        let [first, last] = ends;
        vec![extent.partition.to_string(), first, last, count(extent.len())]
    });
    short_table(&["PARTITION", "FIRST", "LAST", "OFFSETS"], rows)
}
