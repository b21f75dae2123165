//! The library's stream, bulk write and topic calls, with librdkafka on the other side.

use std::collections::BTreeMap;
use std::ops::Range;

use futures_util::{StreamExt, TryStreamExt};
use harness::{CODECS, Record, unique};
use kreplay::{Client, Code, Compression, Config, Isolation, KeyHash, NewRecord, NewTopic, OwnedRecord, Topic};

use crate::topics::noise;

/// What librdkafka takes for "choose one".
const ANY_PARTITION: i32 = -1;
const COMPRESSIONS: [Compression; 5] =
    [Compression::None, Compression::Gzip, Compression::Snappy, Compression::Lz4, Compression::Zstd];

async fn client() -> Client {
    Client::connect(Config::new(harness::shared().bootstrap()).unwrap()).await.unwrap()
}

async fn open(topic: &str) -> Topic {
    client().await.topic(topic).await.unwrap()
}

fn as_read(record: &OwnedRecord) -> Record {
    let headers = record.headers().map(|(name, value)| (String::from_utf8(name.into()).unwrap(), value.map(Vec::from)));
    Record {
        partition: record.partition(),
        offset: record.offset(),
        timestamp: record.timestamp().unwrap_or(-1),
        key: record.key().map(Vec::from),
        value: record.value().map(Vec::from),
        headers: headers.collect(),
    }
}

fn to_write(record: &Record) -> NewRecord {
    let mut new = NewRecord::default();
    new.key = record.key.clone();
    new.value = record.value.clone();
    new.headers = record.headers.clone();
    new.timestamp = Some(record.timestamp).filter(|&timestamp| timestamp != 0);
    new
}

/// By partition, and within each as they came.
async fn streamed(topic: &str, ranges: Vec<(i32, Range<i64>)>, isolation: Isolation) -> Vec<Record> {
    let stream = open(topic).await.stream(ranges, isolation).await.unwrap();
    // Spawned, which compiles only while the stream is `Send`.
    let owned: Vec<_> = tokio::spawn(stream.try_collect()).await.unwrap().unwrap();
    let mut records: Vec<_> = owned.iter().map(as_read).collect();
    records.sort_by_key(|record| record.partition);
    records
}

fn whole(partitions: i32) -> Vec<(i32, Range<i64>)> {
    (0..partitions).map(|partition| (partition, 0..i64::MAX)).collect()
}

fn odd_records() -> Vec<Record> {
    let mut nulls = Record::default().with_header("twice", "").with_header("twice", "2");
    nulls.headers.push(("null".into(), None));
    vec![nulls, Record::new("", ""), Record::new([0, 255], "value".repeat(100))]
}

#[tokio::test]
async fn a_stream_gives_what_librdkafka_reads_in_every_codec() {
    let kafka = harness::shared();
    let topic = kafka.topic(3);
    for codec in CODECS {
        let records = [odd_records(), Record::series(0, 500), Record::series(2, 500)].concat();
        kafka.producer(&[("compression.type", codec)]).send(&topic, &records);
    }
    // One fetch of these unpacks to far more than is handed over at a time.
    kafka.producer(&[("compression.type", "zstd")]).send(&topic, &vec![Record::new("k", [7; 100_000]); 80]);

    assert_eq!(streamed(&topic, whole(3), Isolation::ReadCommitted).await, kafka.read(&topic));
}

#[tokio::test]
async fn a_stream_keeps_to_its_ranges_and_its_isolation() {
    let kafka = harness::shared();
    let topic = kafka.topic(1);
    let producer = kafka.transactional_producer(&[]);
    for end in [harness::Producer::abort, harness::Producer::commit] {
        producer.begin();
        producer.send(&topic, &Record::series(0, 10));
        end(&producer);
    }
    kafka.await_offsets(&topic, 22);
    producer.begin();
    producer.send(&topic, &Record::series(0, 2));

    assert_eq!(streamed(&topic, whole(1), Isolation::ReadCommitted).await, kafka.read_committed(&topic));
    let ranges = vec![(0, 20..99), (0, 3..5), (0, 2..4), (0, 7..7)];
    let records = streamed(&topic, ranges, Isolation::ReadUncommitted).await;
    assert_eq!(records.iter().map(|record| record.offset).collect::<Vec<_>>(), [2, 3, 4, 20, 22, 23]);
    assert_eq!(streamed(&topic, Vec::new(), Isolation::ReadCommitted).await, []);
}

#[tokio::test]
async fn a_stream_fails_on_lost_records_and_on_ranges_that_cannot_be() {
    let kafka = harness::shared();
    let name = kafka.topic(1);
    kafka.produce(&name, &Record::series(0, 10));
    kafka.delete_records(&name, 0, 4);
    let topic = open(&name).await;

    let mut stream = topic.stream([(0, 1..10)], Isolation::ReadCommitted).await.unwrap();
    let error = stream.next().await.unwrap().unwrap_err();
    assert!(error.is(Code::Gaps), "{error}");
    assert_eq!((error.topic(), error.partition(), error.offset()), (Some(&*name), Some(0), Some(1)));
    assert!(stream.next().await.is_none());

    assert!(topic.stream([(1, 0..1)], Isolation::ReadCommitted).await.unwrap_err().is(Code::NoPartition));
    assert!(topic.stream([(0, -1..1)], Isolation::ReadCommitted).await.unwrap_err().is(Code::Offset));
}

#[tokio::test]
async fn a_writer_stores_records_exactly_and_in_batches_that_fit() {
    let kafka = harness::shared();
    let bulk = (0..300).map(|n| Record::new(n.to_string(), noise(n, 500)));
    let numbered = (0..).zip(odd_records().into_iter().chain(bulk));
    let records: Vec<_> =
        numbered.map(|(offset, record)| Record { offset, ..record.on(1).at(1000 + offset) }).collect();
    for (compression, codec) in COMPRESSIONS.into_iter().zip(CODECS) {
        let topic = kafka.topic_with(2, &[("max.message.bytes", "20000")]);
        let mut writer = open(&topic).await.writer(compression).await.unwrap();

        for (flushes, half) in records.chunks(200).enumerate() {
            for record in half {
                writer.send_to(1, &to_write(record)).await.unwrap();
            }
            assert_eq!(writer.flush().await.unwrap(), [200, 303][flushes]);
        }

        assert_eq!(kafka.read(&topic), records);
        let batches = kafka.batches(&topic, 1);
        assert!(batches.len() <= 12, "{batches:?}");
        assert!(batches.iter().all(|batch| batch.codec == codec && batch.producer_id >= 0), "{batches:?}");
    }
}

#[tokio::test]
async fn a_writer_places_keys_as_librdkafka_does() {
    let kafka = harness::shared();
    let key = |n: u64| noise(n % 400, 1 + n as usize % 400 % 23);
    let records: Vec<_> = (0..1200).map(|n| Record::new(key(n), n.to_string()).on(ANY_PARTITION).at(1000)).collect();
    for (key_hash, partitioner) in [(KeyHash::Murmur2, "murmur2_random"), (KeyHash::Crc32, "consistent_random")] {
        let theirs = kafka.topic(7);
        kafka.producer(&[("partitioner", partitioner)]).send(&theirs, &records);
        let ours = kafka.topic(7);

        let mut writer = open(&ours).await.writer(Compression::Lz4).await.unwrap().key_hash(key_hash);
        let new_records: Vec<_> = records.iter().map(to_write).collect();
        tokio::spawn(async move { writer.write_all(new_records).await }).await.unwrap().unwrap();

        assert_eq!(kafka.read(&ours), kafka.read(&theirs), "{key_hash:?}");
    }
}

#[tokio::test]
async fn a_writer_spreads_records_without_a_key() {
    let kafka = harness::shared();
    let topic = kafka.topic(4);

    open(&topic)
        .await
        .writer(Compression::None)
        .await
        .unwrap()
        .write_all(vec![NewRecord::default(); 40])
        .await
        .unwrap();

    assert_eq!(kafka.watermarks(&topic), [(0, 10); 4]);
}

#[tokio::test]
async fn a_record_that_is_too_large_ends_the_writer_with_a_true_account() {
    let kafka = harness::shared();
    let topic = kafka.topic_with(3, &[("max.message.bytes", "5000")]);
    let record = |n: u64| NewRecord::new(n.to_string(), noise(n, if n == 500 { 6000 } else { 100 }));
    let mut writer = open(&topic).await.writer(Compression::None).await.unwrap();

    let failure = writer.write_all((0..1000).map(record)).await.unwrap_err();

    assert!(failure.cause.is(Code::TooLarge), "{failure}");
    assert!(failure.not_stored.contains(&500) && failure.unknown.is_empty(), "{failure:?}");
    let number = |record: &Record| str::from_utf8(record.key.as_deref().unwrap()).unwrap().parse().unwrap();
    let mut stored: Vec<u64> = kafka.read(&topic).iter().map(number).collect();
    stored.sort_unstable();
    assert_eq!(stored, (0..failure.taken).filter(|n| !failure.not_stored.contains(n)).collect::<Vec<_>>());
    assert_eq!(writer.send(&record(0)).await.unwrap_err().taken, failure.taken);
}

#[tokio::test]
async fn a_writer_refuses_a_partition_that_does_not_exist() {
    let topic = open(&harness::shared().topic(1)).await;
    for partition in [-1, 1] {
        let mut writer = topic.writer(Compression::None).await.unwrap();
        writer.send(&NewRecord::default()).await.unwrap();

        let failure = writer.send_to(partition, &NewRecord::default()).await.unwrap_err();

        assert!(failure.cause.is(Code::NoPartition), "{failure}");
        assert_eq!((failure.taken, failure.not_stored), (1, vec![0]));
    }
}

#[tokio::test]
async fn a_topic_that_cannot_be_created_is_an_error_with_the_reason() {
    let client = client().await;
    let name = unique("topic");

    let error = client.create_topic(&NewTopic::new(&name, 1).replication_factor(9)).await.unwrap_err();
    assert!(error.to_string().contains("INVALID_REPLICATION_FACTOR") && error.hint().is_some(), "{error}");
    assert!(client.create_topic(&NewTopic::new("no spaces", 1)).await.unwrap_err().is(Code::TopicName));

    client.create_topic(&NewTopic::new(&name, 2)).await.unwrap();
    assert!(client.create_topic(&NewTopic::new(&name, 5)).await.unwrap_err().is(Code::TopicExists));
    assert_eq!(harness::shared().watermarks(&name).len(), 2);
    assert_eq!(client.committed_offsets(&unique("group"), &name).await.unwrap(), BTreeMap::new());
}

#[tokio::test]
async fn topics_that_share_requests_get_their_own_records() {
    let kafka = harness::shared();
    let client = client().await;
    let names: Vec<_> = (0..4).map(|_| kafka.topic(3)).collect();
    let mut topics = Vec::new();
    for name in &names {
        topics.push(client.topic(name).await.unwrap());
    }

    let writes = topics.iter().flat_map(|topic| {
        (0..3).map(move |partition| async move {
            topic.produce(partition, &[NewRecord::new(topic.name(), partition.to_string())], Compression::None).await
        })
    });
    futures_util::future::try_join_all(writes).await.unwrap();
    let reads = topics
        .iter()
        .map(|topic| async { topic.stream(whole(3), Isolation::ReadCommitted).await?.try_collect::<Vec<_>>().await });
    let read = futures_util::future::try_join_all(reads).await.unwrap();

    for (name, records) in names.iter().zip(read) {
        let mut records: Vec<_> = records.iter().map(as_read).collect();
        records.sort_by_key(|record| record.partition);
        assert_eq!(records, kafka.read(name));
        assert!(records.len() == 3 && records.iter().all(|record| record.key.as_deref() == Some(name.as_bytes())));
    }
}
