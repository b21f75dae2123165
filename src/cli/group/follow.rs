//! `kreplay group describe --until-caught-up`.

use std::time::{Duration, Instant};

use kreplay::Result;
use kreplay::group::{CatchUp, GroupDescription};
use serde_json::json;

use crate::cli::text::count;
use crate::cli::ui::{JSON_VERSION, Ui};
use crate::cli::{Context, Exit};

/// How often progress is printed as a line, for JSON and where no bar can be drawn.
const LINE_INTERVAL: Duration = Duration::from_secs(5);

pub async fn run(context: &Context, description: &GroupDescription) -> Exit {
    let ui = &context.ui;
    let mut catch_up = context.signals.interruptible(CatchUp::start(description)).await;
    let total = catch_up.as_ref().ok().map(CatchUp::remaining);
    let outcome = match &mut catch_up {
        Ok(catch_up) => context.signals.interruptible(show_progress(ui, catch_up)).await,
        Err(error) => Err(error.clone()),
    };
    ui.clear_bar();
    match &outcome {
        Ok(()) => ui.result("\nCaught up: the group has committed all that the logs held at the start."),
        Err(error) => ui.error(error),
    }
    ui.event(json!({
        "type": "summary",
        "version": JSON_VERSION,
        "complete": outcome.is_ok(),
        "group": description.overview.name,
        "total": total,
        "remaining": catch_up.as_ref().ok().map(CatchUp::remaining),
    }));
    outcome.map_or_else(|error| Exit::Ended(error.kind()), |()| context.after_printing())
}

async fn show_progress(ui: &Ui, catch_up: &mut CatchUp) -> Result<()> {
    let total = catch_up.remaining();
    let bar = ui.bar("Catching up", total);
    let print_event = |remaining: u64| ui.event(json!({ "type": "progress", "remaining": remaining, "total": total }));
    let mut next_line = Instant::now();
    while let remaining @ 1.. = catch_up.remaining() {
        bar.set_position(total.saturating_sub(remaining));
        if Instant::now() >= next_line {
            next_line = Instant::now() + LINE_INTERVAL;
            print_event(remaining);
            if !ui.can_draw() {
                ui.status(format!("Catching up: {} of {} offsets to go", count(remaining), count(total)));
            }
        }
        catch_up.advance().await?;
    }
    print_event(0);
    Ok(())
}
