//! Ranges of partitions as a `Stream` of owned records.

use std::collections::BTreeMap;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::stream::{self, BoxStream, Stream, StreamExt};

use super::Scanner;
use super::owned::{OwnedRecord, PackedRecords, pack};
use crate::read::{Chunk, PARTITIONS_AT_ONCE};
use crate::record::Codecs;
use crate::{Record, Result};

/// A chunk that unpacks to more than this is handed over in parts, so that high compression cannot fill memory.
const MAX_PACKED_BYTES: usize = 2 << 20;

/// The records of some ranges of a topic, as a `futures::Stream`. [`Topic::stream`](crate::Topic::stream) makes one.
///
/// Each partition's records come in order of offset, and partitions are read side by side. From the first poll it reads
/// ahead by 14 to 28 MiB, depending on the cores, and dropping it stops that.
///
/// It retries for the client's timeout, and ends after its first error. Offsets that retention has removed are an error
/// with the code `gaps`.
#[must_use = "streams do nothing unless polled"]
pub struct RecordStream {
    current: PackedRecords,
    /// `None` once it has ended.
    coming: Option<BoxStream<'static, Result<PackedRecords>>>,
}

impl RecordStream {
    /// Streams the records in `ranges` that `keeps` accepts. No range may end beyond what can be read.
    pub(crate) fn new(
        scanner: Scanner,
        mut ranges: Vec<(i32, Range<i64>)>,
        keeps: impl Fn(&Record<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        ranges.retain(|(_, offsets)| !offsets.is_empty());
        ranges.sort_by_key(|(_, offsets)| offsets.start);
        let mut by_partition = BTreeMap::<i32, Vec<Range<i64>>>::new();
        for (partition, offsets) in ranges {
            let merged = by_partition.entry(partition).or_default();
            match merged.last_mut() {
                Some(last) if offsets.start <= last.end => last.end = last.end.max(offsets.end),
                _ => merged.push(offsets),
            }
        }
        let packer = Arc::new(Packer { scanner, keeps });
        let partitions = stream::iter(by_partition).map(move |(partition, ranges)| {
            let packer = packer.clone();
            stream::iter(ranges).flat_map(move |offsets| packer.clone().read(partition, offsets))
        });
        Self {
            current: PackedRecords::default(),
            coming: Some(partitions.flatten_unordered(PARTITIONS_AT_ONCE).boxed()),
        }
    }
}

impl Stream for RecordStream {
    type Item = Result<OwnedRecord>;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        loop {
            if let Some(record) = self.current.next() {
                return Poll::Ready(Some(Ok(record)));
            }
            let Some(coming) = &mut self.coming else { return Poll::Ready(None) };
            match ready!(coming.poll_next_unpin(context)) {
                Some(Ok(records)) => self.current = records,
                Some(Err(error)) => {
                    self.coming = None;
                    return Poll::Ready(Some(Err(error)));
                }
                None => self.coming = None,
            }
        }
    }
}

impl std::fmt::Debug for RecordStream {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("RecordStream").finish_non_exhaustive()
    }
}

struct Packer<F> {
    scanner: Scanner,
    keeps: F,
}

impl<F: Fn(&Record<'_>) -> bool + Send + Sync + 'static> Packer<F> {
    fn read(self: Arc<Self>, partition: i32, offsets: Range<i64>) -> BoxStream<'static, Result<PackedRecords>> {
        let scan = self.scanner.clone().scan(partition, offsets, move |chunk, codecs| self.pack(chunk, codecs));
        let outputs =
            stream::try_unfold(
                scan,
                |mut scan| async move { Ok(scan.next().await?.map(|scanned| (scanned.output, scan))) },
            );
        outputs.boxed()
    }

    fn pack(&self, chunk: &mut Chunk, codecs: &mut Codecs) -> Result<(PackedRecords, usize)> {
        let topic = self.scanner.topic();
        if chunk.is_lost() {
            return Err(topic.gap_error(chunk.partition, &chunk.unread()));
        }
        let pool = topic.client().environment().pool();
        // With some room to spare, since a buffer that has to grow is copied.
        let expected = self.scanner.expected_output(chunk.unread_bytes()).min(MAX_PACKED_BYTES);
        let mut buffer = pool.take(expected + expected / 16);
        let mut has_more = true;
        while has_more && buffer.len() < MAX_PACKED_BYTES {
            has_more = chunk.scan_batch(codecs, |record| {
                if (self.keeps)(record) {
                    pack(record, &mut buffer);
                }
            })?;
        }
        let size = buffer.len();
        Ok((PackedRecords { partition: chunk.partition, bytes: pool.share(buffer) }, size))
    }
}
