//! Prints where each partition of a topic begins and ends, and its offset for a time.
//!
//! ```text
//! KAFKA_BROKERS=localhost:9092 cargo run --example watermarks -- orders 1777384980000
//! ```

use kreplay::{Client, Config};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [topic, time_ms] = &arguments[..] else { return Err("usage: watermarks TOPIC EPOCH_MS".into()) };
    let brokers = std::env::var("KAFKA_BROKERS").unwrap_or_else(|_| "localhost:9092".into());

    let client = Client::connect(Config::new(&brokers)?).await?;
    let topic = client.topic(topic).await?;
    let offsets = topic.offsets_for_time(time_ms.parse()?).await?;

    for (partition, marks) in topic.watermarks().await? {
        let found = offsets[&partition].map_or("none".into(), |offset| format!("offset {offset}"));
        println!("partition {partition}: low {}, high {}, {found} at that time", marks.low, marks.high);
    }
    Ok(())
}
