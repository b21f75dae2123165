//! Writing exact records with librdkafka.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{DeliveryResult, Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _, ProducerContext};

use crate::{Kafka, PATIENCE, Record, unique};

/// Every value of `compression.type`. librdkafka leaves a batch uncompressed where that is smaller.
pub const CODECS: [&str; 5] = ["none", "gzip", "snappy", "lz4", "zstd"];

impl Kafka {
    /// Writes records, uncompressed and in large batches, and waits until they are stored.
    pub fn produce(&self, topic: &str, records: &[Record]) {
        self.producer(&[]).send(topic, records);
    }

    /// A producer with librdkafka settings, such as `compression.type` and `batch.num.messages`.
    pub fn producer(&self, settings: &[(&str, &str)]) -> Producer {
        let mut config = self.client_config();
        // One request at a time keeps the order even when a new leader makes librdkafka try again.
        config.set("max.in.flight", "1").set("linger.ms", "20").set("batch.size", "900000");
        for &(key, value) in settings {
            config.set(key, value);
        }
        Producer(config.create_with_context(FirstFailure::default()).expect("a producer"))
    }

    /// A producer that writes between [`Producer::begin`] and [`Producer::commit`] or [`Producer::abort`].
    /// A transaction that it does not end stays open for ten minutes.
    pub fn transactional_producer(&self, settings: &[(&str, &str)]) -> Producer {
        let id = unique("transaction");
        let producer =
            self.producer(&[&[("transactional.id", &*id), ("transaction.timeout.ms", "600000")], settings].concat());
        producer.0.init_transactions(PATIENCE).expect("transactions are set up");
        producer
    }
}

/// A librdkafka producer.
pub struct Producer(BaseProducer<FirstFailure>);

impl Producer {
    /// Writes records and waits until they are stored. Records of different calls never share a batch.
    pub fn send(&self, topic: &str, records: &[Record]) {
        for record in records {
            let mut message = message(topic, record);
            while let Err((error, unsent)) = self.0.send(message) {
                assert_eq!(error.rdkafka_error_code(), Some(RDKafkaErrorCode::QueueFull), "cannot write to {topic}");
                self.0.poll(Duration::from_millis(10));
                message = unsent;
            }
        }
        let deadline = Instant::now() + PATIENCE;
        while self.0.in_flight_count() > 0 {
            assert!(Instant::now() < deadline, "gave up writing to {topic}");
            self.0.poll(Duration::from_millis(2));
        }
        if let Some(error) = self.0.context().0.lock().unwrap().take() {
            panic!("cannot write to {topic}: {error}");
        }
    }

    /// Opens a transaction.
    pub fn begin(&self) {
        self.0.begin_transaction().expect("the transaction begins");
    }

    /// Commits it. The markers reach the partitions a moment later: see [`Kafka::await_offsets`].
    pub fn commit(&self) {
        self.0.commit_transaction(PATIENCE).expect("the transaction commits");
    }

    /// Aborts it. The markers reach the partitions a moment later: see [`Kafka::await_offsets`].
    pub fn abort(&self) {
        self.0.abort_transaction(PATIENCE).expect("the transaction aborts");
    }
}

fn message<'a>(topic: &'a str, record: &'a Record) -> BaseRecord<'a, [u8], [u8]> {
    let mut message = BaseRecord::to(topic).partition(record.partition).timestamp(record.timestamp);
    message.key = record.key.as_deref();
    message.payload = record.value.as_deref();
    if !record.headers.is_empty() {
        let headers = record.headers.iter().map(|(key, value)| Header { key, value: value.as_deref() });
        message.headers = Some(headers.fold(OwnedHeaders::new(), OwnedHeaders::insert));
    }
    message
}

#[derive(Default)]
struct FirstFailure(Mutex<Option<KafkaError>>);

impl ClientContext for FirstFailure {}

impl ProducerContext for FirstFailure {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.0.lock().unwrap().get_or_insert_with(|| error.clone());
        }
    }
}
