//! Rewinds a stopped consumer group to a time, after saving its previous offsets.
//!
//! ```text
//! KAFKA_BROKERS=localhost:9092 cargo run --example reset_group -- billing orders 1777384980000 undo.json
//! ```

use std::error::Error;
use std::fs::File;
use std::io::Write;

use kreplay::{Client, Config, Reset, ResetTo};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [group, topic, time_ms, undo_file] = &arguments[..] else {
        return Err("usage: reset_group GROUP TOPIC EPOCH_MS UNDO_FILE".into());
    };
    let brokers = std::env::var("KAFKA_BROKERS").unwrap_or_else(|_| "localhost:9092".into());
    let client = Client::connect(Config::new(&brokers)?).await?;

    let plan = Reset::new(group, ResetTo::Time(time_ms.parse()?)).topic(topic).plan(&client).await?;
    for warning in plan.warnings() {
        eprintln!("warning: {}", warning.message);
    }
    for change in plan.changes() {
        println!("partition {}: {} to read again", change.partition(), change.reprocessed());
    }

    // `kreplay group undo` and `ResetPlan::undo` both read this file.
    File::create_new(undo_file)?.write_all(plan.undo_file().as_bytes())?;
    Ok(plan.execute().await?)
}
