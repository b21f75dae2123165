//! Time windows, and the offsets that hold one.
//!
//! Timestamps are not ordered in a log. A broker's offset for a time is the first record at or after it, which is a
//! sound start but only a first guess at an end.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::{Lateness, PartitionRanges, Slice, list_partitions};
use crate::client::{Position, Scanner};
use crate::offset_set::length;
use crate::read::for_partitions;
use crate::replay::Observer;
use crate::{Code, Error, Isolation, Record, Result, Risk, Topic, Warning, Watermarks, error::Allowed, time};

/// So many records in a row past the window end the search, and one stray timestamp does not.
const LATE_IN_A_ROW: u32 = 1000;
/// On a `LogAppendTime` topic timestamps go back only when a leader with a slower clock takes over.
const BROKER_CLOCK_SKEW: Duration = Duration::from_secs(5 * 60);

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

    /// The refusal for a window that holds no record, unless that was allowed.
    pub fn check_empty(&self, topic: &str, allowed: &Allowed) -> Result<Warning> {
        let message = format!("no retained record of {topic} lies in the window {self}");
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
) -> Result<BTreeMap<i32, i64>> {
    let found = scanner.offsets_for_time(marks, time, !matches!(slice.lateness, Lateness::AtMost(_))).await?;
    let start = |(&partition, marks): (&i32, &Watermarks)| {
        let end = marks.end(slice.isolation);
        (partition, found[&partition].unwrap_or(end).clamp(marks.low, end))
    };
    Ok(marks.iter().map(start).collect())
}

/// Retention empties a partition that has been idle for long. Where it cannot have reached the window, that is no loss.
pub(super) async fn pass_idle_partitions(
    slice: &Slice,
    topic: &Topic,
    extents: &mut [PartitionRanges],
    observer: &Observer,
) -> Result<()> {
    let mut emptied: Vec<_> =
        extents.iter_mut().filter(|extent| extent.is_cut_short && extent.marks.low == extent.marks.high).collect();
    let Some(from) = slice.window.from.filter(|_| !emptied.is_empty()) else { return Ok(()) };
    let by_time_alone = topic.settings().await?.filter(|settings| settings.retention_bytes().is_none());
    let retention = by_time_alone.and_then(|settings| settings.retention_ms());
    if retention.is_none_or(|retention| from <= topic.client().environment().now_ms().saturating_sub(retention)) {
        return Ok(());
    }
    emptied.iter_mut().for_each(|extent| extent.is_cut_short = false);
    let partitions = list_partitions(&emptied.iter().map(|extent| extent.partition).collect::<Vec<_>>());
    let message = format!(
        "all records of {} {partitions} were deleted; retention has not reached the window, so none was in it unless someone purged the topic",
        slice.topic
    );
    observer.warn(Code::WindowBeforeStart, message);
    Ok(())
}

impl Slice {
    /// The refusal for a time window that may reach into deleted records, unless gaps were allowed.
    pub(crate) fn check_window_retained<'a>(
        &self,
        extents: impl IntoIterator<Item = &'a PartitionRanges>,
        allowed: &Allowed,
    ) -> Result<Option<Warning>> {
        let cut_short = extents.into_iter().filter(|extent| extent.is_cut_short);
        let partitions: Vec<_> = cut_short.map(|extent| extent.partition).collect();
        if partitions.is_empty() {
            return Ok(None);
        }
        let subject = match (&self.end_group, self.window.from) {
            (Some(group), Some(_)) => format!("the window starts, or group {group} stands,"),
            (Some(group), None) => format!("group {group} stands"),
            (None, _) => "the window starts".into(),
        };
        let message = format!(
            "{subject} before the oldest retained record of {} {}, and older ones were deleted",
            self.topic,
            list_partitions(&partitions)
        );
        if allowed.has(Risk::Gaps) {
            return Ok(Some(Warning::new(Code::WindowBeforeStart, message)));
        }
        Err(Error::refused(Code::BeforeStart, message).with_hint(
            "any missed record among them is lost; `kreplay offsets` shows the times that are retained, and \
             --allow gaps goes on with what is left",
        ))
    }

    /// With a skip list, a window that is still open takes in records that the consumer handles after the export.
    pub(crate) fn check_window_is_past(&self, now_ms: i64) -> Result<()> {
        let Some(until) = self.window.until.filter(|&until| until > now_ms) else { return Ok(()) };
        let message = format!(
            "the window ends in the future, at {}, so the skip list cannot say what is processed until then",
            time::show(until)
        );
        Err(Error::refused(Code::MovingRange, message)
            .with_hint("give an end in the past, before the list was exported; a time with no zone is UTC"))
    }
}

/// For each partition, the offset after the window, and how many offsets behind it were not searched.
pub(super) async fn ends(
    slice: &Slice,
    time: i64,
    scanner: &Scanner,
    marks: &BTreeMap<i32, Watermarks>,
    starts: &BTreeMap<i32, i64>,
) -> Result<BTreeMap<i32, (i64, u64)>> {
    let (lateness, needs_append_time) = match slice.lateness {
        Lateness::AtMost(lateness) => (lateness, false),
        Lateness::WhilePossible if broker_sets_timestamps(scanner.topic()).await? => (BROKER_CLOCK_SKEW, true),
        Lateness::WhilePossible | Lateness::Any => {
            return Ok(marks.iter().map(|(&partition, marks)| (partition, (marks.end(slice.isolation), 0))).collect());
        }
    };
    let too_late = time.saturating_add(lateness.as_millis().try_into().unwrap_or(i64::MAX));
    let partitions: Vec<_> = marks.keys().copied().collect();
    let guesses = scanner.topic().list_offsets(&partitions, Position::Time(too_late), slice.isolation).await?;
    let ends = marks.iter().map(|(&partition, marks)| {
        let log_end = marks.end(slice.isolation);
        let guess = guesses[&partition].unwrap_or(log_end).max(starts[&partition]).min(log_end);
        let search = search_end(scanner, partition, guess..log_end, too_late, needs_append_time);
        async move { Ok::<_, Error>((partition, search.await?)) }
    });
    Ok(for_partitions(ends.collect()).await?.into_iter().collect())
}

async fn broker_sets_timestamps(topic: &Topic) -> Result<bool> {
    Ok(topic.settings().await?.is_some_and(|settings| settings.overwrites_timestamps()))
}

/// With `needs_append_time`, only records that bear the broker's time end the search, since a topic may have been
/// switched to `LogAppendTime` after the window.
async fn search_end(
    scanner: &Scanner,
    partition: i32,
    offsets: Range<i64>,
    too_late: i64,
    needs_append_time: bool,
) -> Result<(i64, u64)> {
    let (mut end, mut in_a_row, mut searched_to) = (offsets.start, 0, None);
    let search = scanner.probe(partition, offsets.clone(), |chunk, codecs| {
        while let Some(batch) = chunk.peek() {
            let proves_nothing = needs_append_time && !batch.has_append_time();
            chunk.scan_batch(codecs, |record| match searched_to {
                Some(_) => {}
                None if record.timestamp < too_late || proves_nothing => (end, in_a_row) = (record.offset + 1, 0),
                None => {
                    in_a_row += 1;
                    searched_to = (in_a_row == LATE_IN_A_ROW).then_some(record.offset + 1);
                }
            })?;
        }
        Ok(searched_to)
    });
    let searched_to = search.await?.unwrap_or(offsets.end);
    Ok((end, length(&(searched_to..offsets.end))))
}

/// Notes in each extent where the window's own part of the log ends, and the search for late records begins.
pub(super) async fn mark_searches(slice: &Slice, topic: &Topic, extents: &mut [PartitionRanges]) -> Result<()> {
    let Some(until) = slice.window.until else { return Ok(()) };
    let partitions: Vec<_> = extents.iter().map(|extent| extent.partition).collect();
    let firsts_after = topic.list_offsets(&partitions, Position::Time(until), slice.isolation).await?;
    for extent in extents {
        extent.search_from = firsts_after[&extent.partition].unwrap_or(i64::MAX);
    }
    Ok(())
}

/// An open transaction hides all that follows it. Where that includes a record of the window, this waits for the
/// transaction to end, and moves `marks` on.
pub(super) async fn await_open_transactions(
    slice: &Slice,
    topic: &Topic,
    marks: &mut BTreeMap<i32, Watermarks>,
) -> Result<()> {
    let scanner = &Scanner::new(topic, Isolation::ReadUncommitted);
    let waits = marks.iter_mut().map(|(&partition, marks)| async move {
        let hidden = marks.end(slice.isolation)..marks.high;
        if scanner.first_record(partition, hidden.clone(), |record| slice.window.admits(record)).await?.is_none() {
            return Ok(());
        }
        let mut retry = topic.client().retry();
        while marks.last_stable < hidden.end {
            let (place, first) = (topic.partition_name(partition), marks.last_stable);
            let message = format!("an open transaction hides records of the window in {place}, from offset {first} on");
            if retry.pause(Error::transient(Code::Unavailable, message.clone())).await.is_err() {
                return Err(Error::refused(Code::PastEnd, message)
                    .with_hint("wait for the transaction to end, or use --isolation read_uncommitted"));
            }
            *marks = topic.watermarks_of(&[partition]).await?[&partition];
        }
        Ok(())
    });
    for_partitions(waits.collect()).await.map(drop)
}
