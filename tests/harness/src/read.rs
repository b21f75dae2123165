//! Reading a topic back with librdkafka, which checks every batch's CRC.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message, Offset};

use crate::admin::offset_list;
use crate::{Kafka, PATIENCE, Record, wait_until};

/// Which records of transactions a reader sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    /// Committed ones, up to the first open transaction.
    Committed,
    /// All.
    Uncommitted,
}

impl Kafka {
    /// Every record of the topic, aborted ones too, by partition and then offset.
    pub fn read(&self, topic: &str) -> Vec<Record> {
        self.collect(topic, Isolation::Uncommitted)
    }

    /// What a `read_committed` consumer sees, by partition and then offset.
    pub fn read_committed(&self, topic: &str) -> Vec<Record> {
        self.collect(topic, Isolation::Committed)
    }

    /// Visits every record without keeping them, in order within each partition.
    pub fn for_each(&self, topic: &str, isolation: Isolation, mut visit: impl FnMut(Record)) {
        let level = if isolation == Isolation::Committed { "read_committed" } else { "read_uncommitted" };
        let consumer: BaseConsumer = (self.client_config())
            .set("group.id", "harness-reader")
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true")
            .set("auto.offset.reset", "earliest")
            .set("check.crcs", "true")
            .set("fetch.wait.max.ms", "10")
            .set("fetch.queue.backoff.ms", "10")
            .set("fetch.error.backoff.ms", "50")
            .set("isolation.level", level)
            .create()
            .expect("a consumer");
        let mut unfinished: BTreeSet<i32> = (0..self.partition_count(topic)).collect();
        // Knowing the leaders beforehand spares the consumer a pause of half a second.
        consumer.fetch_metadata(Some(topic), PATIENCE).expect("the topic's leaders");
        consumer.assign(&offset_list(topic, unfinished.iter().map(|&p| (p, Offset::Beginning)))).unwrap();

        let mut last_record = Instant::now();
        while !unfinished.is_empty() {
            assert!(last_record.elapsed() < PATIENCE, "gave up reading partitions {unfinished:?} of {topic}");
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => {
                    visit(record(&message));
                    last_record = Instant::now();
                }
                Some(Err(KafkaError::PartitionEOF(partition))) => drop(unfinished.remove(&partition)),
                Some(Err(error)) => assert!(is_outage(&error), "cannot read {topic}: {error}"),
                None => {}
            }
        }
    }

    /// Waits until at least `count` offsets, markers included, were written to the topic.
    pub fn await_offsets(&self, topic: &str, count: i64) {
        wait_until(&format!("{topic} has {count} offsets"), || self.offsets_written(topic) >= count);
    }

    fn collect(&self, topic: &str, isolation: Isolation) -> Vec<Record> {
        let mut records = Vec::new();
        self.for_each(topic, isolation, |record| records.push(record));
        records.sort_by_key(|record| record.partition);
        records
    }
}

/// librdkafka reports a dead broker, and carries on with the others.
fn is_outage(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::{AllBrokersDown, BrokerTransportFailure};
    matches!(error.rdkafka_error_code(), Some(AllBrokersDown | BrokerTransportFailure))
}

fn record(message: &BorrowedMessage<'_>) -> Record {
    let headers = message.headers().into_iter().flat_map(Headers::iter);
    Record {
        partition: message.partition(),
        offset: message.offset(),
        timestamp: message.timestamp().to_millis().unwrap_or(-1),
        key: message.key().map(Vec::from),
        value: message.payload().map(Vec::from),
        headers: headers.map(|header| (header.key.to_owned(), header.value.map(Vec::from))).collect(),
    }
}
