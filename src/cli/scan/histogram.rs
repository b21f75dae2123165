//! `--count-by`: the chosen records, counted by their timestamps.

use std::collections::BTreeMap;
use std::time::Duration;

use kreplay::replay::Collector;
use kreplay::{Code, Error, Record, Result, time};
use parking_lot::Mutex;
use serde_json::json;

use crate::cli::report::counted;
use crate::cli::text::count;
use crate::cli::ui::Ui;

const MAX_BARS: usize = 100_000;
/// A lull shows as empty bars. A longer one, as a stray timestamp makes, takes one line.
const MAX_EMPTY_BARS: i64 = 5;
/// With the time and the count, a line fits 80 columns.
const MAX_BAR_WIDTH: u64 = 40;

pub struct Histogram {
    span_ms: i64,
    /// By the start of the span. `None` counts records without a timestamp.
    counts: Mutex<BTreeMap<Option<i64>, u64>>,
}

impl Histogram {
    pub fn new(span: Duration) -> Self {
        Self { span_ms: span.as_millis() as i64, counts: Mutex::default() }
    }

    pub fn show(&self, ui: &Ui) {
        let counts = self.counts.lock();
        for (start, records) in counts.iter() {
            let end = start.map(|start| start.saturating_add(self.span_ms));
            ui.event(json!({ "type": "bucket", "start_timestamp": start, "end_timestamp": end, "records": records }));
        }
        if !counts.is_empty() {
            ui.result(draw(&counts, self.span_ms));
        }
    }
}

fn draw(counts: &BTreeMap<Option<i64>, u64>, span_ms: i64) -> String {
    let most = counts.values().copied().max().unwrap_or(1);
    let width = count(most).len();
    let line = |start: Option<i64>, records: u64| {
        let bar = "#".repeat((records * MAX_BAR_WIDTH).div_ceil(most) as usize);
        let line = format!("{:24}  {:>width$}  {bar}", start.map_or("no timestamp".into(), time::show), count(records));
        format!("{}\n", line.trim_end())
    };
    let mut lines = String::new();
    let mut previous = None;
    for (&start, &records) in counts {
        if let Some((previous, start)) = previous.zip(start) {
            match (start - previous) / span_ms - 1 {
                empty @ ..=MAX_EMPTY_BARS => {
                    lines.extend((1..=empty).map(|bar| line(Some(previous + bar * span_ms), 0)))
                }
                empty => lines += &format!("... {}\n", counted(empty as u64, "empty span")),
            }
        }
        lines += &line(start, records);
        previous = start;
    }
    lines
}

impl Collector for Histogram {
    /// Neighbours in the log mostly share a span, so they are counted in runs.
    type Part = Vec<(Option<i64>, u64)>;

    #[inline]
    fn collect(&self, part: &mut Self::Part, _: &str, record: &Record<'_>) {
        let start = record.timestamp().map(|time| time - time % self.span_ms);
        match part.last_mut() {
            Some((last, records)) if *last == start => *records += 1,
            _ => part.push((start, 1)),
        }
    }

    fn bytes(part: &Self::Part) -> usize {
        size_of_val(&part[..])
    }

    fn deliver(&self, part: Self::Part) -> Result<()> {
        let mut counts = self.counts.lock();
        part.into_iter().for_each(|(start, records)| *counts.entry(start).or_default() += records);
        if counts.len() > MAX_BARS {
            let message = format!("the histogram would have over {}", counted(MAX_BARS as u64, "bar"));
            return Err(Error::invalid(Code::Usage, message).with_hint("give --count-by a longer duration"));
        }
        Ok(())
    }
}

#[test]
fn short_lulls_are_drawn_and_long_ones_counted() {
    let counts = BTreeMap::from([(None, 1), (Some(0), 1000), (Some(2000), 500), (Some(60_000), 1)]);
    insta::assert_snapshot!(draw(&counts, 1000), @r"
    no timestamp                  1  #
    1970-01-01T00:00:00.000Z  1,000  ########################################
    1970-01-01T00:00:01.000Z      0
    1970-01-01T00:00:02.000Z    500  ####################
    ... 57 empty spans
    1970-01-01T00:01:00.000Z      1  #
    ");
}
