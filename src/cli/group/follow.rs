//! `kreplay group describe --until-caught-up`.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::cli::text::count;
use crate::cli::ui::Ui;
use crate::group::{CatchUp, Standing};
use crate::{Client, Result};

/// Where no bar can be drawn.
const LINE_EVERY: Duration = Duration::from_secs(5);

pub async fn run(ui: &Ui, client: &Client, standing: &Standing) -> Result<()> {
    let mut catch_up = CatchUp::start(client, standing).await?;
    let total = catch_up.remaining();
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
        catch_up.advance().await?;
    }
    ui.clear_bar();
    report(0);
    ui.result("\nCaught up: the group has committed all that the logs held at the start.");
    Ok(())
}
