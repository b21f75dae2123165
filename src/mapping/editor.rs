//! The changes that a record gets on its way: the provenance headers, and perhaps a new timestamp.

use super::provenance::{self, Provenance};
use crate::Record;
use crate::record::{BatchBuilder, ExtraHeaders, MAX_RUN, Records, Replacement, Run};

/// What becomes of the records' timestamps. One that is not kept is saved in a header.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timestamps {
    Kept,
    /// They are sent as they are, and the destination replaces them (`LogAppendTime`).
    OverwrittenByBroker,
    /// They become the time of the replay.
    Fresh,
    /// A dead letter gets the time of the record that has failed, where that is known.
    OfOrigin,
}

/// Writes the records of one source partition into batches. It allocates nothing for a record.
pub struct Editor {
    /// The headers of the record that was prepared last.
    headers: ExtraHeaders,
    /// Where the headers that all records share end, and those of one record begin.
    shared_headers_end: (usize, usize),
    saves_timestamp: bool,
    fresh_timestamp: Option<i64>,
    last_offset: Option<i64>,
}

impl Editor {
    pub(super) fn new(job: &Provenance, source_partition: i32, timestamps: Timestamps, now_ms: i64) -> Self {
        let mut headers = ExtraHeaders::default();
        headers.push(provenance::REPLAYED, b"true");
        headers.push(provenance::JOB_ID, job.job_id.as_bytes());
        headers.push(provenance::TOPIC, job.topic.as_bytes());
        headers.push(provenance::PARTITION, itoa::Buffer::new().format(source_partition).as_bytes());
        Self {
            shared_headers_end: headers.mark(),
            headers,
            saves_timestamp: timestamps != Timestamps::Kept,
            fresh_timestamp: (timestamps == Timestamps::Fresh).then_some(now_ms),
            last_offset: None,
        }
    }

    /// For records in which an edit has changed this `place`. It must not have prepared a record yet.
    pub fn mending(mut self, place: &str) -> Self {
        self.headers.push_front(provenance::MENDED, place.as_bytes());
        self.shared_headers_end = self.headers.mark();
        self
    }

    /// About what the headers add to a record.
    pub fn added_bytes(&self) -> usize {
        self.headers.size() + provenance::OFFSET.len()
    }

    /// Makes the headers for `record`, and returns about how many bytes it will add to a batch.
    #[inline(always)]
    pub fn prepare(&mut self, record: &Record<'_>) -> usize {
        // The offset is the last header. Nine times in ten, only its last digit differs from the previous record's.
        if self.last_offset == Some(record.offset - 1) && !self.saves_timestamp && record.offset % 10 != 0 {
            self.headers.increment_last_byte();
            self.last_offset = Some(record.offset);
        } else {
            self.set_offset(record.offset);
            if self.saves_timestamp {
                self.headers.push(provenance::TIMESTAMP, itoa::Buffer::new().format(record.timestamp).as_bytes());
            }
        }
        BatchBuilder::spliced_size(record, &self.headers)
    }

    fn set_offset(&mut self, offset: i64) {
        self.headers.truncate(self.shared_headers_end);
        self.headers.push(provenance::OFFSET, itoa::Buffer::new().format(offset).as_bytes());
        self.last_offset = Some(offset);
    }

    /// Adds the next `records` to `batch`, which is not empty, for as long as they fit the `run` and have no
    /// header with a reserved name. Returns the first offset that it has not taken. Timestamps must be [`Timestamps::Kept`].
    #[inline(never)]
    pub fn write_run(&mut self, records: &mut Records<'_>, mut run: Run, batch: &mut BatchBuilder) -> i64 {
        let end = run.offsets.end;
        // All but the last two digits. `None` for an offset of one digit.
        let leading_digits = |offset: i64| (offset >= 10).then_some(offset / MAX_RUN);
        while let Some(leading) = leading_digits(run.offsets.start) {
            if self.last_offset.and_then(leading_digits) != Some(leading) {
                self.set_offset(run.offsets.start);
            }
            run.offsets.end = end.min((leading + 1) * MAX_RUN);
            let is_plain = |record: &Record<'_>| !provenance::has_reserved_header(record);
            run.offsets.start = batch.splice_run(records, &run, &self.headers, is_plain);
            if run.offsets.start < run.offsets.end || run.offsets.start == end {
                break;
            }
        }
        run.offsets.start
    }

    /// Adds the record that was prepared last to `batch`.
    #[inline(always)]
    pub fn write(&self, record: &Record<'_>, batch: &mut BatchBuilder) {
        let timestamp = self.timestamp_of(record);
        if provenance::has_reserved_header(record) {
            batch.rewrite(record, timestamp, provenance::own_headers(record, self.saves_timestamp), &self.headers);
        } else {
            batch.splice(record, timestamp, &self.headers);
        }
    }

    /// The same with a `replacement`, for a record that has no header with a reserved name.
    #[inline(always)]
    pub fn write_replacing(
        &self,
        record: &Record<'_>,
        replacement: &Replacement<'_>,
        batch: &mut BatchBuilder,
        takes_hints: bool,
    ) {
        batch.splice_replacing(record, replacement, self.timestamp_of(record), &self.headers, takes_hints);
    }

    #[inline(always)]
    fn timestamp_of(&self, record: &Record<'_>) -> i64 {
        let of_origin = || record.letter?.origin_timestamp;
        self.fresh_timestamp.or_else(of_origin).unwrap_or(record.timestamp)
    }
}
