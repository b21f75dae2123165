//! Time windows, and the offsets that hold one.
//!
//! Timestamps are not ordered in a log. A broker's offset for a time is the first record at or after it, which is a
//! sound start but only a first guess at an end.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Slice, list_partitions};
use crate::client::{Position, Scanner, for_partitions};
use crate::replay::Observer;
use crate::replay::offset_set::length;
use crate::time::PROBABLY_SECONDS;
use crate::{Error, Record, Result, Risk, Warning, Watermarks, risk::Allowed, time};

/// So many records in a row past the window end the search, and one stray timestamp does not.
const LATE_IN_A_ROW: u32 = 1000;

/// In epoch milliseconds, `from` inclusive and `until` exclusive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub from: Option<i64>,
    pub until: Option<i64>,
}

impl Window {
    pub fn is_bounded(&self) -> bool {
        self.from.is_some() || self.until.is_some()
    }

    #[inline]
    pub fn admits(&self, record: &Record<'_>) -> bool {
        !self.is_bounded()
            || (record.timestamp >= self.from.unwrap_or(0) && self.until.is_none_or(|until| record.timestamp < until))
    }

    fn looks_like_seconds(&self) -> Option<i64> {
        [self.from, self.until].into_iter().flatten().find(|time| PROBABLY_SECONDS.contains(time))
    }

    /// The refusal for a window that holds no record, unless that was allowed.
    pub fn check_empty(&self, topic: &str, allowed: &Allowed) -> Result<Warning> {
        let mut message = format!("no retained record of {topic} lies in the window {self}");
        if let Some(seconds) = self.looks_like_seconds() {
            message += &format!("; {seconds} is probably seconds, and times are in milliseconds: {seconds}000");
        }
        allowed.check(
            Risk::Empty,
            message,
            "a time with no zone is UTC; `kreplay offsets` shows the times that a topic holds",
        )
    }
}

impl std::fmt::Display for Window {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let ends = [("from", self.from), ("until", self.until)];
        let ends: Vec<_> =
            ends.iter().filter_map(|(word, time)| Some(format!("{word} {}", time::show((*time)?)))).collect();
        formatter.write_str(&ends.join(" "))
    }
}

pub(super) async fn starts(
    slice: &Slice,
    time: i64,
    scanner: &Scanner,
    marks: &BTreeMap<i32, Watermarks>,
    observer: &Observer,
) -> Result<BTreeMap<i32, i64>> {
    if PROBABLY_SECONDS.contains(&time) && !slice.window.until.is_some_and(|until| PROBABLY_SECONDS.contains(&until)) {
        observer.warn(
            "time-in-seconds",
            format!("the start {time} is {}; if it is in seconds, write {time}000", time::show(time)),
        );
    }
    let found = scanner.offsets_for_time(marks, time, slice.lateness.is_none()).await?;
    let start = |(&partition, marks): (&i32, &Watermarks)| {
        let end = marks.end(slice.isolation);
        (partition, found[&partition].unwrap_or(end).clamp(marks.low, end))
    };
    let starts: BTreeMap<_, _> = marks.iter().map(start).collect();

    let mut cut_short: Vec<_> = marks.keys().copied().collect();
    cut_short.retain(|partition| marks[partition].low > 0 && starts[partition] == marks[partition].low);
    if !cut_short.is_empty() {
        let partitions = list_partitions(&cut_short);
        let message =
            format!("the window starts before the oldest retained record of {partitions}, and older ones were deleted");
        observer.warn("window-before-start", message);
    }
    Ok(starts)
}

/// For each partition, the offset after the window, and how many offsets behind it were not searched.
pub(super) async fn ends(
    slice: &Slice,
    time: i64,
    scanner: &Scanner,
    marks: &BTreeMap<i32, Watermarks>,
    starts: &BTreeMap<i32, i64>,
) -> Result<BTreeMap<i32, (i64, u64)>> {
    let Some(lateness) = slice.lateness else {
        return Ok(marks.iter().map(|(&partition, marks)| (partition, (marks.end(slice.isolation), 0))).collect());
    };
    let too_late = time.saturating_add(lateness.as_millis().try_into().unwrap_or(i64::MAX));
    let partitions: Vec<_> = marks.keys().copied().collect();
    let guesses = scanner.topic().list_offsets(&partitions, Position::Time(too_late), slice.isolation).await?;
    let ends = marks.iter().map(|(&partition, marks)| {
        let log_end = marks.end(slice.isolation);
        let guess = guesses[&partition].unwrap_or(log_end).max(starts[&partition]).min(log_end);
        async move { Ok::<_, Error>((partition, search_end(scanner, partition, guess..log_end, too_late).await?)) }
    });
    Ok(for_partitions(ends.collect()).await?.into_iter().collect())
}

async fn search_end(scanner: &Scanner, partition: i32, offsets: Range<i64>, too_late: i64) -> Result<(i64, u64)> {
    let (mut end, mut in_a_row, mut searched_to) = (offsets.start, 0, None);
    let search = scanner.probe(partition, offsets.clone(), |chunk, codecs| {
        chunk.scan(codecs, |record| match searched_to {
            Some(_) => {}
            None if record.timestamp < too_late => (end, in_a_row) = (record.offset + 1, 0),
            None => {
                in_a_row += 1;
                searched_to = (in_a_row == LATE_IN_A_ROW).then_some(record.offset + 1);
            }
        })?;
        Ok(searched_to)
    });
    let searched_to = search.await?.unwrap_or(offsets.end);
    Ok((end, length(&(searched_to..offsets.end))))
}
