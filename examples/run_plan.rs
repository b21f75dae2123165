//! Runs a saved plan at its consumer's pace, shows progress, and stops cleanly when its time is up.
//! Run again, it writes only what is missing.
//!
//! ```text
//! KAFKA_BROKERS=localhost:9092 cargo run --example run_plan -- plan.json 5000 600
//! ```

use std::time::Duration;

use kreplay::replay::{Event, SavedPlan, Stage};
use kreplay::{CancellationToken, Client, Config, ErrorKind};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [plan, max_lag, seconds] = &arguments[..] else { return Err("usage: run_plan PLAN MAX_LAG SECONDS".into()) };
    let brokers = std::env::var("KAFKA_BROKERS").unwrap_or_else(|_| "localhost:9092".into());
    let client = Client::connect(Config::new(&brokers)?).await?;

    let stop = CancellationToken::new();
    let replay = SavedPlan::read(plan)?.replay().max_lag(max_lag.parse()?).on_event(show).stop_on(stop.clone());
    let plan = replay.plan(&client, &client).await?;

    let time_up = tokio::time::sleep(Duration::from_secs(seconds.parse()?));
    tokio::spawn(async move {
        time_up.await;
        stop.cancel();
    });
    let report = plan.run().await;

    println!("{} written, {} already there", report.written, report.already_written);
    match report.error {
        None => println!("the job is complete"),
        Some(error) if error.kind() == ErrorKind::Interrupted => println!("stopped; run it again to finish"),
        Some(error) => return Err(error.into()),
    }
    Ok(())
}

fn show(event: &Event) {
    match event {
        Event::Warning(warning) => eprintln!("warning: {}", warning.message),
        Event::Progress(progress) if progress.stage == Stage::Copy => {
            eprintln!("{} of {} offsets", progress.done, progress.total);
        }
        _ => {}
    }
}
