//! What `replay`, `scan` and `verify` show alike, each as text and as JSON.

mod choice;
mod progress;
mod records;
mod slice;

pub use choice::{choice_json, choice_lines};
pub use progress::Reporter;
pub use records::RecordPrinter;
pub use slice::{extent_json, plan_json, plan_lines, plan_table};

use super::table::table;
use super::text::count;

/// A terminal's worth. JSON has every row.
const SHOWN_ROWS: usize = 20;

/// `1 record`, `1,024 records`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// A table with a count in place of a long tail.
pub fn short_table(header: &[&str], mut rows: impl Iterator<Item = Vec<String>>) -> String {
    let table = table(header, rows.by_ref().take(SHOWN_ROWS));
    match rows.count() as u64 {
        0 => table,
        more => format!("{table}\n... and {}; --json has them all", counted(more, "more row")),
    }
}

/// Counts under each other, each with what it counts. Zeros are left out.
pub fn tally<'a>(counts: impl IntoIterator<Item = (&'a str, u64)>) -> Vec<String> {
    let counts: Vec<_> = counts.into_iter().filter(|(_, number)| *number > 0).map(|(of, n)| (of, count(n))).collect();
    let width = counts.iter().map(|(_, number)| number.len()).max().unwrap_or_default();
    counts.iter().map(|(of, number)| format!("  {number:>width$}  {of}")).collect()
}

/// The words for a counter of the summary.
pub fn counter_label(name: &'static str) -> &'static str {
    match name {
        "already_written" => "already written by this job",
        "filtered" => "left out by a list or the filter",
        "outside_window" => "outside the time window",
        "aborted" => "in aborted transactions",
        "markers" => "transaction markers",
        "absent" => "removed by compaction",
        "lost" => "removed by retention during the run",
        "unknown" => "sent, with no known outcome",
        "remaining" => "not reached",
        other => other,
    }
}
