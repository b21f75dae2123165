//! Which destination partition a record goes to, and working out how an earlier run decided that.

use super::Partitioner;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    pub partitioner: Partitioner,
    /// How many partitions the destination had when the job began.
    pub partition_count: i32,
}

/// Where one of the job's records was found.
#[derive(Clone)]
pub struct Placed {
    pub key: Option<Vec<u8>>,
    pub source: i32,
    pub destination: i32,
}

impl Placement {
    #[inline]
    pub fn place(self, key: Option<&[u8]>, source_partition: i32) -> i32 {
        self.partitioner.place(key, source_partition, self.partition_count)
    }

    fn explains(self, records: &[Placed]) -> bool {
        records.iter().all(|record| self.place(record.key.as_deref(), record.source) == record.destination)
    }

    /// Another partitioner that puts `records` where they are.
    pub fn other_partitioner_for(self, records: &[Placed]) -> Option<Partitioner> {
        let all = [Partitioner::Same, Partitioner::Murmur2, Partitioner::Crc32];
        let mut others = all.into_iter().filter(|partitioner| *partitioner != self.partitioner);
        others.find(|&partitioner| Self { partitioner, ..self }.explains(records))
    }

    /// This partitioner over fewer partitions, if that puts `records` where they are: the topic has grown since.
    pub fn before_growth(self, records: &[Placed]) -> Option<Self> {
        let mut smaller = (1..self.partition_count).rev().map(|partition_count| Self { partition_count, ..self });
        smaller.find(|placement| placement.explains(records))
    }
}
