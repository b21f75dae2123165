//! Which destination partition a record goes to, and working out how an earlier run decided that.

use super::partitioner::Partitioner;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    pub partitioner: Partitioner,
    /// How many partitions the destination had when the job began.
    pub partition_count: i32,
}

/// One of the job's records, and the destination partition in which it was found.
#[derive(Clone)]
pub struct PlacedRecord {
    pub key: Option<Vec<u8>>,
    pub source_partition: i32,
    pub found_in: i32,
}

impl Placement {
    #[inline]
    pub fn partition_for(self, key: Option<&[u8]>, source_partition: i32) -> i32 {
        self.partitioner.place(key, source_partition, self.partition_count)
    }

    pub fn is_by_key(self) -> bool {
        self.partitioner != Partitioner::Same
    }

    /// Whether this placement puts every one of `records` where it was found.
    fn explains(self, records: &[PlacedRecord]) -> bool {
        let is_in_place = |record: &PlacedRecord| {
            self.partition_for(record.key.as_deref(), record.source_partition) == record.found_in
        };
        records.iter().all(is_in_place)
    }

    /// Another partitioner that explains `records`.
    pub fn other_partitioner_for(self, records: &[PlacedRecord]) -> Option<Partitioner> {
        let all = [Partitioner::Same, Partitioner::Murmur2, Partitioner::Crc32];
        let mut others = all.into_iter().filter(|partitioner| *partitioner != self.partitioner);
        others.find(|&partitioner| Self { partitioner, ..self }.explains(records))
    }

    /// This partitioner over fewer partitions, if that explains `records`. The topic has then grown since.
    pub fn before_growth(self, records: &[PlacedRecord]) -> Option<Self> {
        let mut smaller = (1..self.partition_count).rev().map(|partition_count| Self { partition_count, ..self });
        smaller.find(|placement| placement.explains(records))
    }
}
