//! A record as the tests write and read it, and what its replayed copy must be.

use std::fmt;

/// A record, with null told from empty and its headers in order.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Record {
    /// Where it is, or is to be written.
    pub partition: i32,
    /// Where it was read. Not used when writing.
    pub offset: i64,
    /// Epoch milliseconds; -1 is none. When writing, 0 stands for now.
    pub timestamp: i64,
    /// The key.
    pub key: Option<Vec<u8>>,
    /// The value.
    pub value: Option<Vec<u8>>,
    /// The headers. A name may repeat.
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

impl Record {
    /// A record for partition 0. For a null key or value, start from `Record::default()` or set the field.
    pub fn new(key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Self {
        Self { key: Some(key.into()), value: Some(value.into()), ..Self::default() }
    }

    /// `count` different records for one partition. The Nth has the key `key-PARTITION-N` and a JSON value, which
    /// compresses, with `"n": N`.
    pub fn series(partition: i32, count: usize) -> Vec<Self> {
        let record = |n| {
            let value = format!(r#"{{"n":{n},"partition":{partition},"status":"created","note":"{:.<40}"}}"#, "");
            Self::new(format!("key-{partition}-{n}"), value).on(partition)
        };
        (0..count).map(record).collect()
    }

    /// Sets the partition.
    #[must_use]
    pub fn on(self, partition: i32) -> Self {
        Self { partition, ..self }
    }

    /// Sets the timestamp.
    #[must_use]
    pub fn at(self, timestamp: i64) -> Self {
        Self { timestamp, ..self }
    }

    /// Appends a header.
    #[must_use]
    pub fn with_header(mut self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push((name.into(), Some(value.into())));
        self
    }

    /// The text of the last header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().rfind(|(candidate, _)| candidate == name)?;
        std::str::from_utf8(value.as_deref()?).ok()
    }

    /// The partition and offset that a replayed record says it came from.
    pub fn origin(&self) -> (i32, i64) {
        let number = |name| self.header(name).and_then(|text| text.parse::<i64>().ok());
        match (number("x-original-partition"), number("x-original-offset")) {
            (Some(partition), Some(offset)) => (partition as i32, offset),
            _ => panic!("not a replayed record: {self:?}"),
        }
    }

    /// What the job must write for this record of `topic`, but for the offset that it lands on. Any provenance header
    /// on it is taken for an earlier replay's.
    #[must_use]
    pub fn replayed(&self, topic: &str, job_id: &str) -> Self {
        let provenance = [
            ("x-replayed", "true".to_owned()),
            ("x-replay-job-id", job_id.to_owned()),
            ("x-original-topic", topic.to_owned()),
            ("x-original-partition", self.partition.to_string()),
            ("x-original-offset", self.offset.to_string()),
        ];
        let mut copy = self.clone();
        copy.headers.retain(|(name, _)| provenance.iter().all(|(replaced, _)| replaced != name));
        provenance.into_iter().fold(copy, |copy, (name, value)| copy.with_header(name, value))
    }
}

/// Asserts that `copies` are the `originals` of `topic` as replayed by the job, and nothing else: same partition,
/// order, timestamp, key, value and headers, then the five provenance headers.
#[track_caller]
pub fn assert_replayed(copies: &[Record], originals: &[Record], topic: &str, job_id: &str) {
    for (index, (copy, original)) in copies.iter().zip(originals).enumerate() {
        let expected = Record { offset: copy.offset, ..original.replayed(topic, job_id) };
        assert_eq!(*copy, expected, "copy {index} (left) is not what its original calls for (right)");
    }
    assert_eq!(copies.len(), originals.len(), "the number of copies (left) and of originals (right)");
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |bytes: &Option<Vec<u8>>| match bytes {
            None => "null".to_owned(),
            Some(bytes) if bytes.len() > 120 => {
                format!("\"{}\"... ({} bytes)", bytes[..120].escape_ascii(), bytes.len())
            }
            Some(bytes) => format!("\"{}\"", bytes.escape_ascii()),
        };
        let Self { partition, offset, timestamp, key, value, headers } = self;
        write!(f, "{partition}:{offset} at {timestamp} key={} value={}", show(key), show(value))?;
        headers.iter().try_for_each(|(name, value)| write!(f, " {name}={}", show(value)))
    }
}
