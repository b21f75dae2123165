//! The records that every client writes and reads, and the check that it has moved exactly those.

use std::time::{SystemTime, UNIX_EPOCH};

use kreplay::NewRecord;

pub const PARTITIONS: usize = 6;
const VALUE_BYTES: usize = 100;
/// The records repeat after so many, which is far more than a batch holds.
const DISTINCT_RECORDS: usize = 100_003;

pub struct Workload {
    pub count: usize,
    pub timestamp: i64,
    distinct: Vec<Order>,
}

pub struct Order {
    /// Where the Java client would put it.
    pub partition: usize,
    pub record: NewRecord,
}

impl Order {
    pub fn key(&self) -> &[u8] {
        self.record.key.as_deref().unwrap_or_default()
    }

    pub fn value(&self) -> &[u8] {
        self.record.value.as_deref().unwrap_or_default()
    }
}

impl Workload {
    pub fn new(count: usize) -> Self {
        let timestamp =
            SystemTime::now().duration_since(UNIX_EPOCH).expect("the clock is past 1970").as_millis() as i64;
        let mut random = fastrand::Rng::with_seed(1);
        let distinct = (0..DISTINCT_RECORDS).map(|_| {
            let key = format!("order-{:09}", random.u32(..1_000_000_000));
            let customer = random.u32(..100_000);
            let cents = random.u32(..50_000);
            let status = random.choice(["created", "paid", "shipped"]).unwrap_or_default();
            let value = format!(
                r#"{{"id":"{key}","customer":{customer},"cents":{cents},"status":"{status}","currency":"EUR"}}"#
            );
            let partition = (murmur2(key.as_bytes()) & 0x7fff_ffff) as usize % PARTITIONS;
            let mut record = NewRecord::new(key, format!("{value:VALUE_BYTES$}"));
            record.timestamp = Some(timestamp);
            Order { partition, record }
        });
        Self { count, timestamp, distinct: distinct.collect() }
    }

    pub fn orders(&self) -> impl Iterator<Item = &Order> {
        self.distinct.iter().cycle().take(self.count)
    }

    /// What a reader of the whole topic has to come to.
    pub fn digests(&self) -> Digests {
        let mut digests = Digests::default();
        self.orders().for_each(|order| digests[order.partition].add(order.key(), order.value()));
        digests
    }
}

pub type Digests = [Digest; PARTITIONS];

/// The count of a partition's records, and a hash of all their bytes that depends on their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digest {
    pub count: i64,
    hash: u64,
}

impl Digest {
    #[inline]
    pub fn add(&mut self, key: &[u8], value: &[u8]) {
        self.count += 1;
        for field in [key, value] {
            let (words, tail) = field.as_chunks();
            let words = words.iter().map(|word| u64::from_le_bytes(*word));
            let sum =
                words.chain(tail.iter().map(|&byte| byte.into())).fold(0u64, |sum, word| sum.rotate_left(5) ^ word);
            self.hash = (self.hash.rotate_left(29) ^ sum).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
    }
}

fn murmur2(key: &[u8]) -> u32 {
    const MULTIPLIER: u32 = 0x5bd1_e995;
    let (words, tail) = key.as_chunks();
    let mut hash = 0x9747_b28c ^ key.len() as u32;
    for word in words {
        let word = u32::from_le_bytes(*word).wrapping_mul(MULTIPLIER);
        hash = hash.wrapping_mul(MULTIPLIER) ^ (word ^ (word >> 24)).wrapping_mul(MULTIPLIER);
    }
    if !tail.is_empty() {
        hash ^= tail.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte));
        hash = hash.wrapping_mul(MULTIPLIER);
    }
    hash = (hash ^ (hash >> 13)).wrapping_mul(MULTIPLIER);
    hash ^ (hash >> 15)
}
