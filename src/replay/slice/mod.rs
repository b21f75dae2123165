//! The part of a topic that a command is about, as asked for and as frozen into offsets.

mod freeze;
mod window;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

pub use window::Window;

use crate::offset_set::{OffsetSet, length_of_all};
use crate::time::PROBABLY_SECONDS;
use crate::{Code, Error, Isolation, Result, Watermarks};

/// Where a [`Slice`] begins, in each of its partitions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Start {
    /// At the oldest retained record.
    Earliest,
    /// At this offset.
    Offset(i64),
    /// At this time, in epoch milliseconds. No record with an earlier timestamp is taken.
    Time(i64),
    /// At this group's committed offset.
    Group(String),
}

/// Where a [`Slice`] ends, in each of its partitions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum End {
    /// At the end of the log, as it is when the run is planned.
    Latest,
    /// With this offset, which is included.
    Offset(i64),
    /// Before this time, in epoch milliseconds. No record with this or a later timestamp is taken.
    Time(i64),
    /// Before this group's committed offset.
    Group(String),
}

#[derive(Clone, Debug)]
pub enum Bounds {
    Between {
        start: Start,
        end: End,
        partitions: Option<Vec<i32>>,
    },
    /// By partition; sorted, and apart from each other.
    Ranges(BTreeMap<i32, Vec<Range<i64>>>),
}

/// Partitions whose number modulo `count` is `index`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: i32,
    pub count: i32,
}

/// How far behind a time window to look for records that belong in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lateness {
    /// To the end of the log, unless the broker sets the topic's timestamps, so that no record can be late.
    #[default]
    WhilePossible,
    /// To the end of the log.
    Any,
    AtMost(Duration),
}

/// A bounded part of a topic.
#[derive(Clone, Debug)]
#[must_use]
pub struct Slice {
    #[doc(hidden)]
    pub topic: String,
    #[doc(hidden)]
    pub bounds: Bounds,
    #[doc(hidden)]
    pub window: Window,
    #[doc(hidden)]
    pub lateness: Lateness,
    pub(crate) isolation: Isolation,
    #[doc(hidden)]
    pub shard: Option<Shard>,
    /// A time was given from the clock.
    #[doc(hidden)]
    pub has_relative_time: bool,
    /// The slice also ends at this group's commits.
    pub(crate) end_group: Option<String>,
    /// It comes from a frozen command, so its ranges already end where `end_group` stood.
    #[doc(hidden)]
    pub is_frozen: bool,
}

impl Slice {
    /// From `start` to `end`, in every partition of `topic`.
    pub fn new(topic: impl Into<String>, start: Start, end: End) -> Self {
        let window = Window {
            from: if let Start::Time(time) = start { Some(time) } else { None },
            until: if let End::Time(time) = end { Some(time) } else { None },
        };
        Self::of(topic.into(), Bounds::Between { start, end, partitions: None }, window)
    }

    /// Exactly these offsets of these partitions. Ranges that overlap count once.
    #[doc(hidden)]
    pub fn of_ranges(topic: String, mut ranges: Vec<(i32, Range<i64>)>, window: Window) -> Self {
        ranges.sort_by_key(|(partition, offsets)| (*partition, offsets.start));
        let mut joined = BTreeMap::<i32, Vec<Range<i64>>>::new();
        for (partition, offsets) in ranges {
            let earlier = joined.entry(partition).or_default();
            match earlier.last_mut() {
                Some(last) if offsets.start <= last.end => last.end = last.end.max(offsets.end),
                _ => earlier.push(offsets),
            }
        }
        Self::of(topic, Bounds::Ranges(joined), window)
    }

    fn of(topic: String, bounds: Bounds, window: Window) -> Self {
        let lateness = Lateness::default();
        Self {
            topic,
            bounds,
            window,
            lateness,
            isolation: Isolation::default(),
            shard: None,
            has_relative_time: false,
            end_group: None,
            is_frozen: false,
        }
    }

    /// Only these partitions. A bound that is an offset needs exactly one.
    pub fn partitions(mut self, chosen: impl IntoIterator<Item = i32>) -> Self {
        if let Bounds::Between { partitions, .. } = &mut self.bounds {
            let chosen: std::collections::BTreeSet<_> = chosen.into_iter().collect();
            *partitions = Some(chosen.into_iter().collect());
        }
        self
    }

    /// Also ends before this group's committed offset, in each partition where that comes first. The group will read
    /// the rest by itself.
    pub fn end_group(mut self, group: impl Into<String>) -> Self {
        self.end_group = Some(group.into());
        self
    }

    /// The group whose commits end the slice.
    #[doc(hidden)]
    pub fn consumer(&self) -> Option<&str> {
        match &self.bounds {
            Bounds::Between { end: End::Group(group), .. } => Some(group),
            _ => self.end_group.as_deref(),
        }
    }

    /// Whether records of aborted and open transactions are taken. By default they are not.
    pub fn isolation(mut self, isolation: Isolation) -> Self {
        self.isolation = isolation;
        self
    }

    /// How much later than their timestamps records may have been written, and still be found before an
    /// [`End::Time`]. `None` reads to the end of the log, and is exact. So is the default, which stops early only on a
    /// topic whose timestamps the broker sets.
    pub fn lateness(mut self, lateness: Option<Duration>) -> Self {
        self.lateness = lateness.map_or(Lateness::Any, Lateness::AtMost);
        self
    }

    #[doc(hidden)]
    pub fn validate(&self) -> Result<()> {
        crate::client::check_topic_name(&self.topic)?;
        let wrong = |message: String| Err(Error::invalid(Code::Usage, message));
        let times = [self.window.from, self.window.until];
        if let Some(time) = times.into_iter().flatten().find(|time| PROBABLY_SECONDS.contains(time)) {
            return wrong(format!("the time {time} is surely in seconds, and Kafka's are in milliseconds: {time}000"));
        }
        if let Window { from: Some(from), until: Some(until) } = self.window
            && until <= from
        {
            let (from, until) = (crate::time::show(from), crate::time::show(until));
            return wrong(format!("the end time {until} is not after the start time {from}; the end is exclusive"));
        }
        let Bounds::Between { start, end, partitions } = &self.bounds else { return Ok(()) };
        let has_offset = matches!((start, end), (Start::Offset(_), _) | (_, End::Offset(_)));
        match (start, end) {
            (Start::Offset(..0) | Start::Time(..0), _) | (_, End::Offset(..0) | End::Time(..0)) => {
                wrong("offsets and times cannot be negative".into())
            }
            (Start::Offset(first), End::Offset(last)) if last < first => {
                wrong(format!("the end offset {last} is before the start offset {first}"))
            }
            _ if has_offset && partitions.as_ref().is_none_or(|partitions| partitions.len() != 1) => {
                Err(Error::invalid(Code::Usage, "an offset belongs to one partition")
                    .with_hint("name exactly one with --partition, or give several as --range 0:10-25,1:40-60"))
            }
            _ => Ok(()),
        }
    }

    /// The refusal for bounds that would name other offsets a moment later, where `needer` cannot have that.
    pub(crate) fn check_fixed(&self, needer: &str) -> Result<()> {
        let moving = match &self.bounds {
            _ if self.has_relative_time => "a time that is given from now",
            Bounds::Between { start: Start::Group(_), .. } => "a group's offsets",
            Bounds::Between { .. } if self.consumer().is_some() => "a group's offsets",
            _ => return Ok(()),
        };
        Err(Error::refused(Code::MovingRange, format!("{needer} needs fixed bounds, and {moving} can move"))
            .with_hint("use the frozen command that a run or a dry run prints, with its --range and absolute times"))
    }
}

/// The frozen part of one partition.
#[derive(Clone, Debug)]
pub struct PartitionRanges {
    pub partition: i32,
    /// Sorted, apart from each other, and none empty.
    pub ranges: Vec<Range<i64>>,
    pub marks: Watermarks,
    /// Offsets after a time window's end that were not searched for late records.
    pub unread_behind: u64,
    /// The first offset past a time window's end. Only late records of the window can lie from here on.
    pub search_from: i64,
    /// Deleted records may have been in the time window, or were yet to be read by the group that ends the slice.
    pub is_cut_short: bool,
    /// The offsets that were left out because the group that ends the slice has yet to read them.
    pub left_to_group: Range<i64>,
}

impl PartitionRanges {
    pub fn new(partition: i32, ranges: Vec<Range<i64>>, marks: Watermarks) -> Self {
        Self {
            partition,
            ranges,
            marks,
            unread_behind: 0,
            search_from: i64::MAX,
            is_cut_short: false,
            left_to_group: 0..0,
        }
    }

    /// How many offsets are read only to find late records.
    pub fn searched_len(&self) -> u64 {
        length_of_all(&self.within(self.search_from..i64::MAX))
    }

    pub fn len(&self) -> u64 {
        length_of_all(&self.ranges)
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    pub fn contains(&self, offset: i64) -> bool {
        let candidate = self.ranges.partition_point(|range| range.end <= offset);
        self.ranges.get(candidate).is_some_and(|range| range.start <= offset)
    }

    /// From the first offset to after the last.
    pub fn span(&self) -> Option<Range<i64>> {
        Some(self.ranges.first()?.start..self.ranges.last()?.end)
    }

    /// The ranges, cut to `bounds`.
    pub fn within(&self, bounds: Range<i64>) -> Vec<Range<i64>> {
        let cut = self.ranges.iter().map(|range| range.start.max(bounds.start)..range.end.min(bounds.end));
        cut.filter(|range| !range.is_empty()).collect()
    }

    /// The ranges without what retention had removed before the run.
    pub fn retained(&self) -> Vec<Range<i64>> {
        self.within(self.marks.low..i64::MAX)
    }

    /// How many of `offsets` lie in the retained ranges.
    pub(super) fn count_retained(&self, offsets: &OffsetSet) -> u64 {
        self.retained().iter().map(|range| offsets.count_in(range)).sum()
    }

    /// The refusal for an extent that starts below the low watermark, if it does.
    pub fn check_retained(&self, topic: &str) -> Result<()> {
        match self.span() {
            Some(span) if span.start < self.marks.low => Err(self.before_start(topic, span.start)),
            _ => Ok(()),
        }
    }

    pub fn before_start(&self, topic: &str, offset: i64) -> Error {
        let (partition, low) = (self.partition, self.marks.low);
        let message = format!("offset {offset} of {topic} partition {partition} is gone: the oldest retained is {low}");
        Error::refused(Code::BeforeStart, message)
            .with_hint(format!("start at {low} or later; older records cannot be replayed"))
    }
}

pub fn total_len(extents: &[PartitionRanges]) -> u64 {
    extents.iter().map(PartitionRanges::len).sum()
}

/// Partition numbers for a message, with a count in place of a long tail.
pub fn list_partitions(partitions: &[i32]) -> String {
    const SHOWN: usize = 10;
    let shown: Vec<_> = partitions.iter().take(SHOWN).map(i32::to_string).collect();
    let more = if partitions.len() > SHOWN { format!(" and {} more", partitions.len() - SHOWN) } else { String::new() };
    format!("partition{} {}{more}", if partitions.len() == 1 { "" } else { "s" }, shown.join(", "))
}
