//! Prints every record of a topic, as a stream that reads its partitions side by side.
//!
//! ```text
//! KAFKA_BROKERS=localhost:9092 cargo run --example stream -- orders
//! ```

use futures_util::TryStreamExt;
use kreplay::{Client, Config, Isolation};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let topic = std::env::args().nth(1).ok_or("usage: stream TOPIC")?;
    let brokers = std::env::var("KAFKA_BROKERS").unwrap_or_else(|_| "localhost:9092".into());

    let client = Client::connect(Config::new(&brokers)?).await?;
    let topic = client.topic(&topic).await?;
    let ranges = topic.watermarks().await?.into_iter().map(|(partition, marks)| (partition, marks.low..marks.high));

    let mut records = topic.stream(ranges, Isolation::ReadCommitted).await?;
    while let Some(record) = records.try_next().await? {
        let value = record.value().unwrap_or_default().escape_ascii();
        println!("{}:{} {value}", record.partition(), record.offset());
    }
    Ok(())
}
