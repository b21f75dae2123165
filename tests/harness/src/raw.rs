//! Writing batches byte for byte, producer id and all, which no client library will do.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::Kafka;

impl Kafka {
    /// Appends each batch of `segment`, the contents of a log file, to a partition. The cluster must have one broker.
    pub fn append_segment(&self, topic: &str, partition: i32, mut segment: &[u8]) {
        let mut socket = TcpStream::connect(self.bootstrap()).expect("the broker listens");
        while !segment.is_empty() {
            let length = 12 + u32::from_be_bytes(segment[8..12].try_into().unwrap()) as usize;
            let (batch, rest) = segment.split_at(length);
            socket.write_all(&produce_request(topic, partition, batch)).unwrap();

            let mut size = [0; 4];
            socket.read_exact(&mut size).unwrap();
            let mut response = vec![0; u32::from_be_bytes(size) as usize];
            socket.read_exact(&mut response).unwrap();
            // The correlation id, the count of topics, the name, the count of partitions and the number come first.
            let error_at = 4 + 4 + 2 + topic.len() + 4 + 4;
            assert_eq!(response[error_at..error_at + 2], [0, 0], "the broker refuses a batch for {topic}");
            segment = rest;
        }
    }
}

/// Produce, version 7.
fn produce_request(topic: &str, partition: i32, batch: &[u8]) -> Vec<u8> {
    let (null, one) = ((-1i16).to_be_bytes(), 1i32.to_be_bytes());
    let header = [&[0, 0, 0, 7][..], &one, &null].concat();
    let acks_and_timeout = [&null[..], &(-1i16).to_be_bytes(), &30_000i32.to_be_bytes()].concat();
    let name = [&one[..], &(topic.len() as i16).to_be_bytes(), topic.as_bytes()].concat();
    // A producer's batch has the base offset 0.
    let records =
        [&one[..], &partition.to_be_bytes(), &(batch.len() as i32).to_be_bytes(), &[0; 8], &batch[8..]].concat();
    let request = [header, acks_and_timeout, name, records].concat();
    [&(request.len() as i32).to_be_bytes()[..], &request].concat()
}
