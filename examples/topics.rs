//! Creates a topic unless it exists, shows one of its settings and a group's commits on it, and lists all topics.
//!
//! ```text
//! KAFKA_BROKERS=localhost:9092 cargo run --example topics -- orders billing
//! ```

use kreplay::{Client, Code, Config, NewTopic};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [name, group] = &arguments[..] else { return Err("usage: topics TOPIC GROUP".into()) };
    let brokers = std::env::var("KAFKA_BROKERS").unwrap_or_else(|_| "localhost:9092".into());
    let client = Client::connect(Config::new(&brokers)?).await?;

    let wanted = NewTopic::new(name, 3).replication_factor(1).setting("retention.ms", "86400000");
    let topic = match client.create_topic(&wanted).await {
        Err(error) if error.is(Code::TopicExists) => {
            println!("{name} was there already");
            client.topic(name).await?
        }
        created => created?,
    };
    if let Some(settings) = topic.settings().await? {
        println!("retention.ms is {}", settings.get("retention.ms").unwrap_or("not set"));
    }
    for (partition, offset) in client.committed_offsets(group, name).await? {
        println!("{group} reads partition {partition} from offset {offset}");
    }
    for topic in client.list_topics().await? {
        println!("{} has {} partitions", topic.name(), topic.partition_count());
    }
    Ok(())
}
