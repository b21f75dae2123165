//! Replays the records whose header `tenant` has a given value, shows progress, and proves the result.
//! Run again with the same job id, it writes only what is missing.
//!
//! ```text
//! KAFKA_BROKERS=localhost:9092 cargo run --example replay_one_tenant -- orders orders-replay acme incident-42
//! ```

use kreplay::replay::{End, Event, Replay, Slice, Start};
use kreplay::{Client, Config};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let Ok([source, destination, tenant, job_id]) = <[_; 4]>::try_from(Vec::from_iter(std::env::args().skip(1))) else {
        return Err("usage: replay_one_tenant SOURCE DESTINATION TENANT JOB_ID".into());
    };
    let brokers = std::env::var("KAFKA_BROKERS").unwrap_or_else(|_| "localhost:9092".into());
    let client = Client::connect(Config::new(&brokers)?).await?;

    let replay = Replay::new(Slice::new(source, Start::Earliest, End::Latest), destination)
        .job_id(job_id)
        .filter(move |record| record.headers().any(|header| header == (b"tenant", Some(tenant.as_bytes()))))
        .on_event(report);

    let counts = replay.run(&client, &client).await?;
    println!(
        "{} written, {} already there, {} of other tenants",
        counts.written, counts.already_written, counts.filtered
    );

    let verification = replay.verify(&client, &client).await?;
    if !verification.is_exact() {
        return Err(format!(
            "the copy differs: {} missing, {} doubled",
            verification.missing(),
            verification.doubled()
        )
        .into());
    }
    println!("verified {} records", verification.expected());
    Ok(())
}

fn report(event: &Event) {
    match event {
        Event::Warning(warning) => eprintln!("warning: {}", warning.message),
        Event::Progress(progress) if progress.total > 0 => {
            eprintln!("{:?}: {}%", progress.stage, 100 * progress.done / progress.total);
        }
        _ => {}
    }
}
