//! Writes a record for each word to partition 0 of a topic, and reads them back.
//!
//! ```text
//! KAFKA_BROKERS=localhost:9092 cargo run --example produce_and_fetch -- greetings hello world
//! ```

use kreplay::{Client, Compression, Config, Isolation, NewRecord};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [topic, words @ ..] = &arguments[..] else { return Err("usage: produce_and_fetch TOPIC WORD...".into()) };
    let brokers = std::env::var("KAFKA_BROKERS").unwrap_or_else(|_| "localhost:9092".into());

    let client = Client::connect(Config::new(&brokers)?).await?;
    let topic = client.topic(topic).await?;

    let mut records = Vec::new();
    for word in words {
        let mut record = NewRecord::new("greeting", word.as_str());
        record.headers.push(("origin".into(), Some("example".into())));
        records.push(record);
    }
    let first = topic.produce(0, &records, Compression::Lz4).await?;

    // Each record is borrowed from its batch, so copy whatever must outlive the call.
    let print = |record: &kreplay::Record<'_>| {
        println!("{}: {}", record.offset(), record.value().unwrap_or_default().escape_ascii());
    };
    topic.fetch(0, first..first + records.len() as i64, Isolation::ReadUncommitted, print).await?;
    Ok(())
}
