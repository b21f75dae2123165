//! Writes any number of records to a topic, each to the partition that its key picks, and none twice.
//!
//! ```text
//! KAFKA_BROKERS=localhost:9092 cargo run --example bulk_write -- orders 1000000
//! ```

use kreplay::{Client, Compression, Config, NewRecord};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [topic, count] = &arguments[..] else { return Err("usage: bulk_write TOPIC COUNT".into()) };
    let brokers = std::env::var("KAFKA_BROKERS").unwrap_or_else(|_| "localhost:9092".into());

    let client = Client::connect(Config::new(&brokers)?).await?;
    let mut writer = client.topic(topic).await?.writer(Compression::Lz4).await?;
    let records =
        (0..count.parse::<u64>()?).map(|n| NewRecord::new(format!("customer-{}", n % 100), format!("order {n}")));

    // For records that come one at a time, call `send` for each and then `flush`.
    match writer.write_all(records).await {
        Ok(stored) => println!("{stored} records stored"),
        Err(failure) => {
            eprintln!("safe to send again: {:?}, and all from {} on", failure.not_stored, failure.taken);
            eprintln!("may be stored: {:?}", failure.unknown);
            return Err(failure.cause.into());
        }
    }
    Ok(())
}
