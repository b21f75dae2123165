//! Lists the consumer groups of a cluster, and shows the commits and the lag of one.
//!
//! ```text
//! KAFKA_BROKERS=localhost:9092 cargo run --example group_lag -- billing
//! ```

use std::error::Error;

use kreplay::{Client, Config};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let group = std::env::args().nth(1).ok_or("usage: group_lag GROUP")?;
    let brokers = std::env::var("KAFKA_BROKERS").unwrap_or_else(|_| "localhost:9092".into());
    let client = Client::connect(Config::new(&brokers)?).await?;

    for listed in client.list_groups().await?.groups {
        println!("{:?} is {}", listed.name, listed.membership.state);
    }
    for partition in client.describe_group(&group).await?.partitions {
        match partition.committed.zip(partition.lag()) {
            Some((offset, lag)) => println!("{}: committed {offset}, lag {lag}", partition.id),
            None => println!("{}: {:?}", partition.id, partition.status()),
        }
    }
    Ok(())
}
