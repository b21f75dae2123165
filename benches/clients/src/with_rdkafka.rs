//! rdkafka, through its polling producer and consumer, which make no future for a record.

use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use crate::workload::{Digests, PARTITIONS};
use crate::{Result, Stopwatch, Timing, Trial};

const PATIENCE: Duration = Duration::from_secs(60);
const MOMENT: Duration = Duration::from_millis(1);

fn config(trial: &Trial) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", &trial.brokers).set("socket.nagle.disable", "true");
    config
}

pub fn write(trial: &Trial) -> Result<Timing> {
    let producer: BaseProducer = config(trial)
        .set("enable.idempotence", "true")
        .set("partitioner", "murmur2_random")
        .set("compression.type", if trial.is_compressed() { "lz4" } else { "none" })
        .set("linger.ms", "20")
        .set("batch.size", "1000000")
        .set("batch.num.messages", "100000")
        .set("queue.buffering.max.messages", "500000")
        .set("delivery.report.only.error", "true")
        .create()?;
    producer.client().fetch_metadata(Some(&trial.topic), PATIENCE)?;
    // It waits up to half a second before it asks for a producer id, which is not held against it.
    std::thread::sleep(Duration::from_millis(600));
    let stopwatch = Stopwatch::start();
    for order in trial.workload.orders() {
        let mut record =
            BaseRecord::to(&trial.topic).key(order.key()).payload(order.value()).timestamp(trial.workload.timestamp);
        while let Err((error, unsent)) = producer.send(record) {
            if error.rdkafka_error_code() != Some(RDKafkaErrorCode::QueueFull) {
                return Err(error.into());
            }
            producer.poll(MOMENT);
            record = unsent;
        }
    }
    // `flush` looks only every 100 ms whether it is done.
    while producer.in_flight_count() > 0 {
        producer.poll(MOMENT);
    }
    Ok(stopwatch.stop())
}

pub fn read(trial: &Trial) -> Result<(Timing, Digests)> {
    let consumer: BaseConsumer = config(trial)
        .set("group.id", "unused")
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        .set("enable.partition.eof", "true")
        .set("check.crcs", "true")
        .set("fetch.wait.max.ms", "10")
        .set("fetch.queue.backoff.ms", "1")
        .set("queued.min.messages", "500000")
        .set("queued.max.messages.kbytes", "262144")
        .create()?;
    // Knowing the leaders beforehand spares it a pause of half a second.
    consumer.fetch_metadata(Some(&trial.topic), PATIENCE)?;
    let mut partitions = TopicPartitionList::new();
    for partition in 0..PARTITIONS as i32 {
        partitions.add_partition_offset(&trial.topic, partition, Offset::Offset(0))?;
    }
    let stopwatch = Stopwatch::start();
    consumer.assign(&partitions)?;
    let mut digests = Digests::default();
    let mut unfinished = PARTITIONS;
    while unfinished > 0 {
        match consumer.poll(PATIENCE).ok_or("no record came")? {
            Ok(record) => {
                let digest = &mut digests[record.partition() as usize];
                digest.add(record.key().unwrap_or_default(), record.payload().unwrap_or_default());
            }
            Err(KafkaError::PartitionEOF(_)) => unfinished -= 1,
            Err(error) => return Err(error.into()),
        }
    }
    Ok((stopwatch.stop(), digests))
}

pub async fn delete_topic(trial: &Trial) -> Result<()> {
    let admin: AdminClient<_> = config(trial).create()?;
    admin.delete_topics(&[&trial.topic], &AdminOptions::new()).await?;
    Ok(())
}
