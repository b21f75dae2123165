//! The partition of the destination that a record goes to.

/// How a replay places records in the destination.
///
/// A key that the named client would place at random goes to its source partition, modulo the destination's count,
/// so that a rerun places it alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Partitioner {
    /// In the partition of the same number as in the source.
    #[default]
    Same,
    /// By the key's murmur2 hash, as the Java client does.
    Murmur2,
    /// By the key's CRC-32, as librdkafka does.
    Crc32,
}

impl Partitioner {
    #[inline]
    pub(crate) fn place(self, key: Option<&[u8]>, source_partition: i32, count: i32) -> i32 {
        let hash = match (self, key) {
            (Self::Same, _) => return source_partition,
            // Java hashes an empty key, and librdkafka takes it for none.
            (_, None) | (Self::Crc32, Some([])) => return source_partition % count,
            (Self::Murmur2, Some(key)) => murmur2(key) & 0x7fff_ffff,
            (Self::Crc32, Some(key)) => crc_fast::crc32_iso_hdlc(key),
        };
        (hash % count as u32) as i32
    }
}

impl std::fmt::Display for Partitioner {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Same => "same",
            Self::Murmur2 => "murmur2",
            Self::Crc32 => "crc32",
        })
    }
}

/// 32-bit MurmurHash2 with Kafka's seed.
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

#[cfg(test)]
mod tests {
    use super::Partitioner::*;
    use super::*;

    #[test]
    fn hashes_as_the_java_client_does() {
        assert_eq!([&b"21"[..], b"abc", b"foobar"].map(|key| murmur2(key) as i32), [-973932308, 479470107, -790332482]);
    }

    #[test]
    fn keys_that_a_client_would_scatter_follow_their_source_partition() {
        assert_eq!([Same, Murmur2, Crc32].map(|partitioner| partitioner.place(None, 7, 5)), [7, 2, 2]);
        assert_eq!([0, 1].map(|source| Crc32.place(Some(b""), source, 5)), [0, 1]);
        assert_eq!(Murmur2.place(Some(b""), 0, 5), Murmur2.place(Some(b""), 1, 5));
    }
}
