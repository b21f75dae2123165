//! A plan's changes, as a table or as JSON.

use kreplay::group::ChangeNote;
use kreplay::{OffsetChange, ResetPlan};
use serde_json::{Value, json};

use super::or_dash;
use crate::cli::table::table;
use crate::cli::text::count;
use crate::cli::ui::Ui;

/// With `stdout_is_taken`, by an export or an undo file, the table goes to stderr.
pub fn print(ui: &Ui, plan: &ResetPlan, stdout_is_taken: bool) {
    if ui.json {
        plan.changes().for_each(|change| ui.event(event(change)));
        return;
    }
    let rows = plan.changes().map(|change| {
        // Without a commit on either side, it is auto.offset.reset that decides how much is read.
        let is_known = change.old_offset().and(change.new_offset()).is_some();
        vec![
            change.group().into(),
            change.topic().into(),
            change.partition().to_string(),
            or_dash(change.old_offset()),
            or_dash(change.new_offset()),
            or_dash(is_known.then(|| change.reprocessed())),
            or_dash(change.new_offset().map(|_| change.skipped())),
            note_in_words(change),
        ]
    });
    let lines = table(&["GROUP", "TOPIC", "PARTITION", "OLD-OFFSET", "NEW-OFFSET", "REPROCESS", "SKIP", "NOTE"], rows);
    if stdout_is_taken {
        ui.status(lines)
    } else {
        ui.result(lines)
    }
    let reprocessed: u64 = plan.changes().map(OffsetChange::reprocessed).sum();
    let skipped: u64 = plan.changes().map(OffsetChange::skipped).sum();
    ui.status(format!("In all: {} to reprocess, {} to skip", count(reprocessed), count(skipped)));
}

fn event(change: &OffsetChange) -> Value {
    json!({
        "type": "change",
        "group": change.group(),
        "topic": change.topic(),
        "partition": change.partition(),
        "old_offset": change.old_offset(),
        "new_offset": change.new_offset(),
        "low_watermark": change.watermarks().low,
        "high_watermark": change.watermarks().high,
        "reprocessed": change.reprocessed(),
        "skipped": change.skipped(),
        "note": change.note().map(ChangeNote::as_str),
    })
}

fn note_in_words(change: &OffsetChange) -> String {
    match (change.note(), change.old_offset(), change.new_offset()) {
        (Some(ChangeNote::BeforeStart(asked)), ..) => format!("{asked} is below the log start"),
        (Some(ChangeNote::PastEnd(asked)), ..) => format!("{asked} is past the log end"),
        (Some(ChangeNote::NoRecord), ..) => "no record at or after the time".into(),
        (Some(ChangeNote::Retention), ..) => "the time is older than what retention has kept".into(),
        (Some(ChangeNote::GroupMoved(Some(left))), ..) => format!("has moved since the reset left it at {left}"),
        (Some(ChangeNote::GroupMoved(None)), ..) => "has been committed since".into(),
        (None, None, Some(new)) => format!("first commit, with {} to read", (change.watermarks().high - new).max(0)),
        (None, Some(_), None) => "the commit is removed".into(),
        _ => String::new(),
    }
}
