//! Printing records, up to a number of them.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::json;

use crate::cli::text::{bytes_json, inert_json, quoted};
use crate::cli::ui::Ui;
use crate::replay::copy::Preview;
use crate::{Record, time};

pub struct RecordPrinter {
    ui: Arc<Ui>,
    left: AtomicU64,
}

impl RecordPrinter {
    pub fn new(ui: Arc<Ui>, most: Option<u64>) -> Self {
        Self { ui, left: AtomicU64::new(most.unwrap_or(u64::MAX)) }
    }

    /// How many more records are wanted.
    pub fn left(&self) -> u64 {
        if self.ui.stdout_failure().is_some() { 0 } else { self.left.load(Ordering::Relaxed) }
    }

    /// Prints those of `records` that are still wanted. Callers take turns.
    pub fn print(&self, records: &[String]) {
        let wanted = &records[..(records.len() as u64).min(self.left()) as usize];
        if !wanted.is_empty() {
            self.left.fetch_sub(wanted.len() as u64, Ordering::Relaxed);
            self.ui.raw(wanted.concat().as_bytes());
        }
    }

    pub fn render(&self, record: &Record<'_>, destination_partition: Option<i32>) -> String {
        if self.ui.json { json_line(record, destination_partition) } else { text_lines(record, destination_partition) }
    }
}

impl Preview for RecordPrinter {
    fn wants_more(&self) -> bool {
        self.left() > 0
    }

    fn show(&self, record: &Record<'_>, destination_partition: i32) {
        self.print(&[self.render(record, Some(destination_partition))]);
    }
}

fn json_line(record: &Record<'_>, destination_partition: Option<i32>) -> String {
    let headers =
        record.headers().map(|(key, value)| json!({ "key": bytes_json(Some(key)), "value": bytes_json(value) }));
    let mut event = json!({
        "type": "record",
        "partition": record.partition(),
        "offset": record.offset(),
        "timestamp": record.timestamp(),
        "key": bytes_json(record.key()),
        "value": bytes_json(record.value()),
        "headers": headers.collect::<Vec<_>>(),
    });
    if let Some(partition) = destination_partition {
        event["destination_partition"] = json!(partition);
    }
    inert_json(&event) + "\n"
}

fn text_lines(record: &Record<'_>, destination_partition: Option<i32>) -> String {
    let when = record.timestamp().map_or("no time".into(), time::show);
    let mut lines = format!("partition {} offset {}  {when}", record.partition(), record.offset());
    if let Some(partition) = destination_partition.filter(|partition| *partition != record.partition()) {
        let _ = write!(lines, "  to partition {partition}");
    }
    let _ = write!(lines, "\n  key     {}\n  value   {}\n", quoted(record.key()), quoted(record.value()));
    for (name, value) in record.headers() {
        let _ = writeln!(lines, "  header  {} = {}", quoted(Some(name)), quoted(value));
    }
    lines
}
