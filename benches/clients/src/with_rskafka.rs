//! rskafka, with a connection and a task for each partition, so that it uses every core.

use rskafka::chrono::DateTime;
use rskafka::client::ClientBuilder;
use rskafka::client::partition::{Compression, PartitionClient, UnknownTopicHandling};
use rskafka::record::Record;

use crate::workload::{Digest, Digests, PARTITIONS};
use crate::{Result, Stopwatch, Timing, Trial};

/// Just under the broker's limit of 1 MiB.
const RECORDS_IN_BATCH: usize = 8000;
const FETCH_BYTES: i32 = 2 << 20;

async fn connect(trial: &Trial) -> Result<Vec<PartitionClient>> {
    let mut clients = Vec::new();
    for partition in 0..PARTITIONS as i32 {
        let client = ClientBuilder::new(vec![trial.brokers.clone()]).build().await?;
        clients.push(client.partition_client(&trial.topic, partition, UnknownTopicHandling::Retry).await?);
    }
    Ok(clients)
}

/// It has no partitioner, so it is told each record's partition. It is not idempotent.
pub async fn write(trial: &Trial) -> Result<Timing> {
    let clients = connect(trial).await?;
    let compression = if trial.is_compressed() { Compression::Lz4 } else { Compression::NoCompression };
    let timestamp = DateTime::from_timestamp_millis(trial.workload.timestamp).ok_or("the time is out of range")?;
    let stopwatch = Stopwatch::start();
    let mut tasks = Vec::new();
    for (partition, client) in clients.into_iter().enumerate() {
        let workload = trial.workload;
        let mut records =
            workload.orders().filter(move |order| order.partition == partition).map(move |order| Record {
                key: order.record.key.clone(),
                value: order.record.value.clone(),
                headers: Default::default(),
                timestamp,
            });
        let mut next_batch = move || {
            let mut batch = Vec::with_capacity(RECORDS_IN_BATCH);
            batch.extend(records.by_ref().take(RECORDS_IN_BATCH));
            Some(batch).filter(|batch| !batch.is_empty())
        };
        tasks.push(tokio::spawn(async move {
            while let Some(batch) = next_batch() {
                client.produce(batch, compression).await?;
            }
            Result::Ok(())
        }));
    }
    for task in tasks {
        task.await??;
    }
    Ok(stopwatch.stop())
}

pub async fn read(trial: &Trial) -> Result<(Timing, Digests)> {
    let clients = connect(trial).await?;
    let stopwatch = Stopwatch::start();
    let tasks: Vec<_> = clients.into_iter().map(|client| tokio::spawn(read_partition(client))).collect();
    let mut digests = Digests::default();
    for (digest, task) in digests.iter_mut().zip(tasks) {
        *digest = task.await??;
    }
    Ok((stopwatch.stop(), digests))
}

async fn read_partition(client: PartitionClient) -> Result<Digest> {
    let mut digest = Digest::default();
    loop {
        let (records, high_watermark) = client.fetch_records(digest.count, 1..FETCH_BYTES, 10).await?;
        for fetched in records {
            let Record { key, value, .. } = fetched.record;
            digest.add(&key.unwrap_or_default(), &value.unwrap_or_default());
        }
        if digest.count >= high_watermark {
            return Ok(digest);
        }
    }
}
