//! `kreplay group describe --until-caught-up`.

use std::time::{Duration, Instant};

use kreplay::group::{CatchUp, Standing};
use kreplay::{Client, Result};
use serde_json::json;

use crate::cli::text::count;
use crate::cli::ui::{JSON_VERSION, Ui};
use crate::cli::{Context, Exit};

/// Where no bar can be drawn.
const LINE_EVERY: Duration = Duration::from_secs(5);

/// How many offsets the group had to go at the start, and has now.
struct Distance {
    total: u64,
    remaining: u64,
}

pub async fn run(context: &Context, client: &Client, standing: &Standing) -> Exit {
    let ui = &context.ui;
    let mut distance = None;
    let outcome = context.signals.interruptible(follow(ui, client, standing, &mut distance)).await;
    ui.clear_bar();
    match &outcome {
        Ok(()) => ui.result("\nCaught up: the group has committed all that the logs held at the start."),
        Err(error) => ui.error(error),
    }
    ui.event(json!({
        "type": "summary",
        "version": JSON_VERSION,
        "complete": outcome.is_ok(),
        "group": standing.summary.group,
        "total": distance.as_ref().map(|distance| distance.total),
        "remaining": distance.as_ref().map(|distance| distance.remaining),
    }));
    outcome.map_or_else(|error| Exit::Ended(error.kind()), |()| context.after_printing())
}

async fn follow(ui: &Ui, client: &Client, standing: &Standing, distance: &mut Option<Distance>) -> Result<()> {
    let mut catch_up = CatchUp::start(client, standing).await?;
    let total = catch_up.remaining();
    let distance = distance.insert(Distance { total, remaining: total });
    let bar = ui.bar("Catching up", total);
    let report = |remaining: u64| ui.event(json!({ "type": "progress", "remaining": remaining, "total": total }));
    let mut last_line: Option<Instant> = None;
    while let remaining @ 1.. = catch_up.remaining() {
        bar.set_position(total.saturating_sub(remaining));
        if last_line.is_none_or(|then| then.elapsed() >= LINE_EVERY) {
            last_line = Some(Instant::now());
            report(remaining);
            if !ui.can_draw() {
                ui.status(format!("Catching up: {} of {} offsets to go", count(remaining), count(total)));
            }
        }
        let outcome = catch_up.advance().await;
        distance.remaining = catch_up.remaining();
        outcome?;
    }
    report(0);
    Ok(())
}
