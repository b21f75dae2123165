//! Prints the records of a topic from a time on, as a stream that reads its partitions side by side.
//!
//! ```text
//! KAFKA_BROKERS=localhost:9092 cargo run --example stream -- orders 1777384980000
//! ```

use futures_util::TryStreamExt;
use kreplay::replay::{End, Slice, Start};
use kreplay::{Client, Config};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (topic, start) = match &arguments[..] {
        [topic] => (topic, Start::Earliest),
        [topic, epoch_ms] => (topic, Start::Time(epoch_ms.parse()?)),
        _ => return Err("usage: stream TOPIC [EPOCH_MS]".into()),
    };
    let brokers = std::env::var("KAFKA_BROKERS").unwrap_or_else(|_| "localhost:9092".into());
    let client = Client::connect(Config::new(&brokers)?).await?;

    let mut records = Slice::new(topic, start, End::Latest).stream(&client).await?;
    while let Some(record) = records.try_next().await? {
        let value = record.value().unwrap_or_default().escape_ascii();
        println!("{}:{} {value}", record.partition(), record.offset());
    }
    Ok(())
}
