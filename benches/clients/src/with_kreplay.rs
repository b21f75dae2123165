//! kreplay, with its default settings.

use futures_util::TryStreamExt;
use kreplay::{Client, Config, Isolation};

use crate::workload::{Digests, PARTITIONS};
use crate::{Result, Stopwatch, Timing, Trial};

pub async fn write(trial: &Trial) -> Result<Timing> {
    let topic = Client::connect(Config::new(&trial.brokers)?).await?.topic(&trial.topic).await?;
    let stopwatch = Stopwatch::start();
    let records = trial.workload.orders().map(|order| &order.record);
    topic.writer(trial.compression).await?.write_all(records).await?;
    Ok(stopwatch.stop())
}

pub async fn read(trial: &Trial) -> Result<(Timing, Digests)> {
    let topic = Client::connect(Config::new(&trial.brokers)?).await?.topic(&trial.topic).await?;
    let stopwatch = Stopwatch::start();
    let ranges = (0..PARTITIONS as i32).map(|partition| (partition, 0..i64::MAX));
    let mut records = topic.stream(ranges, Isolation::ReadCommitted).await?;
    let mut digests = Digests::default();
    while let Some(record) = records.try_next().await? {
        digests[record.partition() as usize].add(record.key().unwrap_or_default(), record.value().unwrap_or_default());
    }
    Ok((stopwatch.stop(), digests))
}
