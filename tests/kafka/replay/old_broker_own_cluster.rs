//! What only Kafka 2.8 can show, whichever version the other tests run on.

use harness::{Kafka, Record, now_ms};

use crate::topics::{ALL, DAY, Topics};

#[test]
fn formats_from_before_kafka_0_11_are_an_error_by_name_and_the_old_timestamp_limit_is_known() {
    let kafka = &Kafka::builder().version("2.8.2").start();
    for format in ["0.9.0", "0.10.2"] {
        let source = kafka.topic_with(1, &[("message.format.version", format)]);
        let topics = Topics { kafka, source, destination: kafka.topic(1) };
        topics.produce(&Record::series(0, 10));

        topics.command(ALL).run().exits(1).says("0.11");

        assert_eq!(kafka.offsets_written(&topics.destination), 0);
    }

    let destination = kafka.topic_with(1, &[("message.timestamp.difference.max.ms", "600000")]);
    let topics = Topics { kafka, source: kafka.topic(1), destination };
    topics.produce(&[Record::new("k", "v").at(now_ms() - 2 * DAY)]);
    topics.refused(ALL, "rejected").says("message.timestamp.difference.max.ms");
}
