//! Fetched batches of one partition, turned into records and an account of every offset.

use std::collections::BTreeSet;
use std::ops::{AddAssign, Range};
use std::sync::Arc;

use bytes::Bytes;

use super::Lens;
use crate::record::{Batch, Codecs, Framed, Records, Unreadable, frame};
use crate::{Compression, Error, Record, Result};

/// A control record's key is two bytes of version and two of type. This is the type that aborts a transaction.
const ABORT_MARKER: &[u8] = &[0, 0];

/// The most records that [`Chunk::scan_batch_in_groups`] shows at a time.
pub const MAX_GROUP: usize = 16;

/// What became of a span of offsets. The counts add up to its length.
#[derive(Clone, Copy, Debug, Default)]
pub struct Account {
    pub records: u64,
    pub aborted: u64,
    pub markers: u64,
    /// Removed by compaction.
    pub absent: u64,
    /// Removed by retention.
    pub lost: u64,
    /// Left out of the save that is being read.
    pub unsaved: u64,
}

impl AddAssign for Account {
    fn add_assign(&mut self, other: Self) {
        self.records += other.records;
        self.aborted += other.aborted;
        self.markers += other.markers;
        self.absent += other.absent;
        self.lost += other.lost;
        self.unsaved += other.unsaved;
    }
}

/// Whole batches that were fetched together, and the span of offsets that they stand for.
pub struct Chunk {
    pub(crate) partition: i32,
    topic: Arc<str>,
    /// The offsets that are still to be accounted for. Batches may reach past both ends.
    unread: Range<i64>,
    batches: Bytes,
    /// The producer id and first offset of each aborted transaction that has not begun yet, the earliest last.
    aborts_ahead: Vec<(i64, i64)>,
    /// The producers that are inside a transaction which will be aborted.
    aborting: BTreeSet<i64>,
    is_lost: bool,
    is_thinned: bool,
    account: Account,
    lens: Option<Box<dyn Lens>>,
    /// The first unread record needs something that the lens has yet to fetch.
    is_paused: bool,
}

impl Chunk {
    /// `batches` are whole. `aborted` holds producer ids and first offsets, in any order.
    pub fn new(
        topic: Arc<str>,
        partition: i32,
        offsets: Range<i64>,
        batches: Bytes,
        mut aborted: Vec<(i64, i64)>,
    ) -> Self {
        aborted.sort_by_key(|&(_, first_offset)| std::cmp::Reverse(first_offset));
        Self {
            partition,
            topic,
            unread: offsets,
            batches,
            aborts_ahead: aborted,
            aborting: BTreeSet::new(),
            is_lost: false,
            is_thinned: false,
            account: Account::default(),
            lens: None,
            is_paused: false,
        }
    }

    /// Marks a chunk without batches as standing for offsets that retention has removed.
    pub(crate) fn into_lost(self) -> Self {
        Self { is_lost: true, ..self }
    }

    pub(crate) fn through(self, lens: Option<Box<dyn Lens>>) -> Self {
        Self { lens, ..self }
    }

    /// If a scan has paused for the lens, this fetches what that needs. It says whether it had to.
    pub(crate) async fn resume(&mut self) -> Result<bool> {
        let was_paused = std::mem::take(&mut self.is_paused);
        if let Some(lens) = self.lens.as_mut().filter(|_| was_paused) {
            lens.fetch().await?;
        }
        Ok(was_paused)
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.is_lost
    }

    /// Marks a chunk whose offsets without a record were left out of a save, and not removed by compaction.
    pub(crate) fn into_thinned(self) -> Self {
        Self { is_thinned: true, ..self }
    }

    pub(crate) fn is_thinned(&self) -> bool {
        self.is_thinned
    }

    /// Ends an untouched chunk without unpacking it. Returns its batches, and its aborted transactions, the earliest last.
    pub(crate) fn take_unread(&mut self) -> (Bytes, Vec<(i64, i64)>) {
        self.unread.start = self.unread.end;
        (std::mem::take(&mut self.batches), std::mem::take(&mut self.aborts_ahead))
    }

    /// Takes the batches within `max_bytes`, and one at least, from the front of an untouched chunk. `None` if that is
    /// all of them, or if it has aborted transactions, whose ends show only by reading.
    pub(crate) fn split_off_front(&mut self, max_bytes: usize) -> Option<Self> {
        let mut bytes = 0;
        let mut end = self.unread.start;
        while let Ok(Framed::Whole(batch)) = frame(&self.batches[bytes..])
            && (bytes + batch.size() <= max_bytes || end == self.unread.start)
        {
            bytes += batch.size();
            end = end.max(batch.offsets().end);
        }
        if bytes == self.batches.len() || bytes == 0 || end >= self.unread.end || !self.aborts_ahead.is_empty() {
            return None;
        }
        let batches = self.batches.split_to(bytes);
        let front = self.rewound(self.unread.start..end, batches);
        self.unread.start = end;
        Some(Self { is_thinned: self.is_thinned, ..front })
    }

    /// The offsets that have not been scanned yet.
    pub fn unread(&self) -> Range<i64> {
        self.unread.clone()
    }

    pub(crate) fn unread_bytes(&self) -> usize {
        self.batches.len()
    }

    /// The batches that are left, without a copy. [`Self::rewound`] can read them again later.
    pub(crate) fn unread_batches(&self) -> Bytes {
        self.batches.clone()
    }

    /// A chunk that reads `batches` again, for a caller that has noted which offsets it wants. It shows aborted
    /// records too.
    pub(crate) fn rewound(&self, offsets: Range<i64>, batches: Bytes) -> Self {
        Self::new(self.topic.clone(), self.partition, offsets, batches, Vec::new())
    }

    pub(crate) fn is_uncompressed(&self) -> bool {
        let mut rest = &self.batches[..];
        while let Ok(Framed::Whole(batch)) = frame(rest) {
            if !matches!(batch.compression(), Ok(Compression::None)) {
                return false;
            }
            rest = &rest[batch.size()..];
        }
        true
    }

    /// The account of all that was scanned since the last call.
    pub(crate) fn take_account(&mut self) -> Account {
        if self.is_thinned {
            self.account.unsaved = std::mem::take(&mut self.account.absent);
        }
        std::mem::take(&mut self.account)
    }

    /// Shows `visit` all the records that are left, or those before a pause for the lens.
    pub fn scan(&mut self, codecs: &mut Codecs, mut visit: impl FnMut(&Record<'_>)) -> Result<()> {
        while self.scan_batch(codecs, &mut visit)? {}
        Ok(())
    }

    /// The batch that [`Self::scan_batch`] will read next.
    pub(crate) fn peek(&self) -> Option<Batch<'_>> {
        match frame(&self.batches) {
            Ok(Framed::Whole(batch)) => Some(batch),
            _ => None,
        }
    }

    /// Shows `visit` the records of the next batch. It says whether there was one, and no pause in it.
    #[inline]
    pub fn scan_batch(&mut self, codecs: &mut Codecs, mut visit: impl FnMut(&Record<'_>)) -> Result<bool> {
        self.scan_batch_in_runs(codecs, |record, _, _| {
            visit(record);
            0
        })
    }

    /// The same, several records at a time. Work that takes each step for a whole group waits less for memory.
    #[inline]
    pub(crate) fn scan_batch_in_groups(
        &mut self,
        codecs: &mut Codecs,
        mut visit: impl FnMut(&[Record<'_>]),
    ) -> Result<bool> {
        self.scan_batch_in_runs(codecs, |first, later, end| {
            if first.offset + 1 >= end {
                visit(std::slice::from_ref(first));
                return 0;
            }
            let mut group = [*first; MAX_GROUP];
            let mut filled = 1 + later.fill(&mut group[1..], end);
            let mut shown = 0;
            while filled > 0 {
                visit(&group[..filled]);
                shown += filled as u64;
                filled = later.fill(&mut group, end);
            }
            shown - 1
        })
    }

    /// The same for a `visit` that may go on to take some of the batch's later records itself. It is given those and
    /// the offset below which it may take them, and returns how many it has taken.
    #[inline]
    pub(crate) fn scan_batch_in_runs(
        &mut self,
        codecs: &mut Codecs,
        visit: impl FnMut(&Record<'_>, &mut Records<'_>, i64) -> u64,
    ) -> Result<bool> {
        let batches = std::mem::take(&mut self.batches);
        let Ok(Framed::Whole(batch)) = frame(&batches) else {
            let rest = (self.unread.end - self.unread.start) as u64;
            if self.is_lost {
                self.account.lost += rest;
            } else {
                self.account.absent += rest;
            }
            self.unread.start = self.unread.end;
            return Ok(false);
        };
        self.read(&batch, codecs, visit).map_err(|cause| {
            let Self { topic, partition, .. } = self;
            let offset = batch.offsets().start;
            let error = Error::from(cause).within(format!("{topic} partition {partition}, offset {offset}"));
            error.at_offset(topic, *partition, offset)
        })?;
        let size = batch.size();
        self.batches = batches;
        if !self.is_paused {
            bytes::Buf::advance(&mut self.batches, size);
        }
        Ok(!self.is_paused)
    }

    #[inline]
    fn read(
        &mut self,
        batch: &Batch<'_>,
        codecs: &mut Codecs,
        mut visit: impl FnMut(&Record<'_>, &mut Records<'_>, i64) -> u64,
    ) -> Result<(), Unreadable> {
        batch.check()?;
        let offsets = batch.offsets();
        let producer = batch.producer().id;
        while let Some((aborter, _)) = self.aborts_ahead.pop_if(|(_, first_offset)| *first_offset < offsets.end) {
            self.aborting.insert(aborter);
        }
        let is_control = batch.is_control();
        let is_aborted = batch.is_transactional() && self.aborting.contains(&producer);

        let mut present = 0;
        let mut through = offsets.end.clamp(self.unread.start, self.unread.end);
        // A lens has to see every record.
        let runs_end = if self.lens.is_some() { self.unread.start } else { through };
        let mut records = batch.records(self.partition, codecs)?;
        // Only references are passed on. Moving a record that was just parsed stalls the processor.
        while let Some(record) = &records.next_record()? {
            if is_control && record.key().and_then(|key| key.get(2..4)) == Some(ABORT_MARKER) {
                self.aborting.remove(&producer);
            }
            if !self.unread.contains(&record.offset) {
                continue;
            }
            if !is_control && !is_aborted {
                let viewed;
                let seen = match &mut self.lens {
                    Some(lens) => {
                        viewed = lens.view(record);
                        viewed.as_ref()
                    }
                    None => Some(record),
                };
                let Some(seen) = seen else {
                    through = record.offset;
                    self.pause(&mut records)?;
                    break;
                };
                present += visit(seen, &mut records, runs_end);
            }
            present += 1;
        }

        let account = &mut self.account;
        if is_control {
            account.markers += present;
        } else if is_aborted {
            account.aborted += present;
        } else {
            account.records += present;
        }
        account.absent += (through - self.unread.start) as u64 - present;
        self.unread.start = through;
        Ok(())
    }

    /// The lens is shown the rest of the batch, so that it can fetch for all of it at once.
    #[cold]
    fn pause(&mut self, rest: &mut Records<'_>) -> Result<(), Unreadable> {
        self.is_paused = true;
        while let Some((record, lens)) = rest.next_record()?.zip(self.lens.as_mut()) {
            if self.unread.contains(&record.offset) {
                lens.view(&record);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::buffer::BufferPool;
    use crate::record::{BatchBuilder, Producer};

    #[test]
    fn groups_show_what_single_records_do() {
        let mut random = fastrand::Rng::with_seed(6);
        let mut codecs = Codecs::default();
        let mut failures = 0;
        for round in 0..2_000 {
            let count = random.i64(1..4 * MAX_GROUP as i64);
            let mut builder = BatchBuilder::default();
            (0..count).for_each(|number| builder.push(number, None, Some(number.to_string().as_bytes()), &[]));
            let mut batch = builder.seal(Compression::None, &mut codecs, &BufferPool::default());
            // Now and then, the header claims a record more or less than there are.
            batch.count = batch.count.saturating_add_signed(random.choice([-1, 0, 0, 0, 1]).unwrap()).max(1);
            let header = batch.header(Producer { id: 1, epoch: 0, sequence: 0 });
            let bytes = Bytes::from([&header[..], &batch.body[..]].concat());
            let start = random.i64(0..count);
            let offsets = start..random.i64(start..count + 5);

            let [singly, in_groups] = [false, true].map(|is_grouped| {
                let mut chunk = Chunk::new("topic".into(), 0, offsets.clone(), bytes.clone(), Vec::new());
                let mut shown = Vec::new();
                let mut note = |record: &Record<'_>| shown.push((record.offset, record.value().map(<[u8]>::to_vec)));
                let outcome = if is_grouped {
                    chunk.scan_batch_in_groups(&mut codecs, |group| group.iter().for_each(&mut note))
                } else {
                    chunk.scan_batch(&mut codecs, note)
                };
                let Account { records, absent, .. } = chunk.take_account();
                (outcome.map_err(|error| error.to_string()), shown, records, absent, chunk.unread())
            });
            failures += usize::from(singly.0.is_err());
            assert_eq!(in_groups, singly, "round {round}");
        }
        assert!((500..1_000).contains(&failures), "{failures}");
    }
}
