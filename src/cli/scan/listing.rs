//! The chosen records of a scan, or their ids, on their way to stdout.

use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::choose::{IdSource, list_line};
use crate::cli::report::{RecordPrinter, counted};
use crate::cli::text::{bytes_json, inert_json};
use crate::cli::ui::Ui;
use crate::replay::survey::{Collector, Sighting};
use crate::sync::Lock;
use crate::{Record, Result, Warning};

pub struct Records {
    pub ui: Arc<Ui>,
    pub printer: RecordPrinter,
    pub needs_reader: bool,
}

#[derive(Default)]
pub struct Rendered {
    records: Vec<String>,
    bytes: usize,
}

impl Collector for Records {
    type Part = Rendered;

    #[inline]
    fn collect(&self, part: &mut Rendered, record: &Record<'_>) {
        if (part.records.len() as u64) < self.printer.left() {
            let text = self.printer.render(record, None);
            part.bytes += text.capacity();
            part.records.push(text);
        }
    }

    fn bytes(part: &Rendered) -> usize {
        part.bytes
    }

    fn deliver(&self, part: Rendered) -> Result<()> {
        self.printer.print(&part.records);
        if self.needs_reader { self.ui.check_stdout() } else { Ok(()) }
    }

    fn is_ordered(&self) -> bool {
        self.printer.left() > 0
    }
}

pub struct Ids {
    ui: Arc<Ui>,
    source: IdSource,
    needs_reader: bool,
    without: Mutex<Without>,
}

/// Records that lack the id: how many, and the first with its reason.
#[derive(Default)]
struct Without(u64, Option<String>);

#[derive(Default)]
pub struct IdLines {
    lines: String,
    without: Without,
    scratch: Vec<u8>,
}

impl Ids {
    pub fn new(ui: Arc<Ui>, source: IdSource, needs_reader: bool) -> Self {
        Self { ui, source, needs_reader, without: Mutex::default() }
    }

    pub fn warn_of_records_without(&self) {
        if let Without(number, Some(first)) = &*self.without.locked() {
            let message = format!("no id was printed for {}. The first is {first}", counted(*number, "record"));
            self.ui.warning(&Warning::new("undecided", message));
        }
    }
}

impl Collector for Ids {
    type Part = IdLines;

    fn collect(&self, part: &mut IdLines, record: &Record<'_>) {
        match self.source.extract(record, &mut part.scratch) {
            Ok(id) if self.ui.json => {
                let (partition, offset, id) = (record.partition(), record.offset(), bytes_json(Some(id)));
                let event = json!({ "type": "id", "partition": partition, "offset": offset, "id": id });
                part.lines.extend([&inert_json(&event), "\n"]);
            }
            Ok(id) => part.lines.extend([&list_line(id), "\n"]),
            Err(reason) => {
                part.without.0 += 1;
                part.without.1.get_or_insert_with(|| format!("{}: {reason}", Sighting::of(record)));
            }
        }
    }

    fn bytes(part: &IdLines) -> usize {
        part.lines.capacity()
    }

    fn deliver(&self, part: IdLines) -> Result<()> {
        let mut without = self.without.locked();
        *without = Without(without.0 + part.without.0, without.1.take().or(part.without.1));
        self.ui.raw(part.lines.as_bytes());
        if self.needs_reader { self.ui.check_stdout() } else { Ok(()) }
    }

    fn is_ordered(&self) -> bool {
        true
    }
}
