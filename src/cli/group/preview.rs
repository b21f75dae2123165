//! A plan's changes, as a table or as JSON.

use kreplay::group::Note;
use kreplay::{OffsetChange, ResetPlan};
use serde_json::{Value, json};

use super::or_dash;
use crate::cli::table::table;
use crate::cli::text::count;
use crate::cli::ui::Ui;

/// With `stdout_is_taken`, by an export or an undo file, the table goes to stderr.
pub fn print(ui: &Ui, plan: &ResetPlan, stdout_is_taken: bool) {
    if ui.json {
        return plan.changes().for_each(|change| ui.event(event(change)));
    }
    let rows = plan.changes().map(|change| {
        // Without a commit on either side, it is auto.offset.reset that decides how much is read.
        let is_known = change.old_offset().and(change.new_offset()).is_some();
        vec![
            change.group.clone(),
            change.topic().into(),
            change.partition().to_string(),
            or_dash(change.old_offset()),
            or_dash(change.new_offset()),
            or_dash(is_known.then(|| change.reprocessed())),
            or_dash(change.new_offset().map(|_| change.skipped())),
            remark(change),
        ]
    });
    let lines = table(&["GROUP", "TOPIC", "PARTITION", "OLD-OFFSET", "NEW-OFFSET", "REPROCESS", "SKIP", "NOTE"], rows);
    if stdout_is_taken {
        ui.status(lines)
    } else {
        ui.result(lines)
    }
    let total = |part: fn(&OffsetChange) -> u64| count(plan.changes().map(part).sum::<u64>());
    ui.status(format!(
        "In all: {} to reprocess, {} to skip",
        total(OffsetChange::reprocessed),
        total(OffsetChange::skipped)
    ));
}

fn event(change: &OffsetChange) -> Value {
    let note = change.note.map(|note| match note {
        Note::BelowStart(_) => "before-start",
        Note::PastEnd(_) => "past-end",
        Note::NoRecord => "no-record",
        Note::Retention => "retention",
        Note::Moved(_) => "group-moved",
    });
    json!({
        "type": "change",
        "group": change.group,
        "topic": change.topic(),
        "partition": change.partition(),
        "old_offset": change.old_offset(),
        "new_offset": change.new_offset(),
        "low_watermark": change.marks.low,
        "high_watermark": change.marks.high,
        "reprocessed": change.reprocessed(),
        "skipped": change.skipped(),
        "note": note,
    })
}

fn remark(change: &OffsetChange) -> String {
    match (change.note, change.old_offset(), change.new_offset()) {
        (Some(Note::BelowStart(asked)), ..) => format!("{asked} is below the log start"),
        (Some(Note::PastEnd(asked)), ..) => format!("{asked} is past the log end"),
        (Some(Note::NoRecord), ..) => "no record at or after the time".into(),
        (Some(Note::Retention), ..) => "the time is older than what retention has kept".into(),
        (Some(Note::Moved(Some(left))), ..) => format!("has moved since the reset left it at {left}"),
        (Some(Note::Moved(None)), ..) => "has been committed since".into(),
        (None, None, Some(new)) => format!("first commit, with {} to read", (change.marks.high - new).max(0)),
        (None, Some(_), None) => "the commit is removed".into(),
        _ => String::new(),
    }
}
