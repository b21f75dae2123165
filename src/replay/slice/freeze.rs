//! Turns a slice into offsets, once, so that a source that keeps growing cannot move its end.

use std::collections::BTreeMap;

use super::window::{self, SearchEnd};
use super::{Bounds, End, PartitionRanges, Slice, Start, list_partitions};
use crate::client::{Access, RecordStream, Scanner};
use crate::error::text;
use crate::mapping::Chooser;
use crate::replay::caller::Caller;
use crate::replay::decoding::TopicDecoding;
use crate::replay::rules::LoadedRules;
use crate::replay::topics::{ReadBudget, for_topics};
use crate::{Client, Code, Error, Remedy, Result, Risk, Topic, Watermarks};

/// By partition.
pub type AllWatermarks = BTreeMap<i32, Watermarks>;

/// A [`Slice`], and the offsets that it named when a run began.
#[derive(Clone)]
pub struct FrozenSlice {
    /// What was asked for.
    pub slice: Slice,
    /// In order of partition.
    pub partitions: Vec<PartitionRanges>,
    pub(in crate::replay) scanner: Scanner,
    /// What is decided about a record before any rule is asked.
    pub(in crate::replay) chooser: Chooser,
    pub(in crate::replay) decoding: TopicDecoding,
    /// Goes ahead of "partition 3" in a message: the topic's name if the job has several, and else nothing.
    pub(in crate::replay) label: String,
}

impl std::fmt::Debug for FrozenSlice {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("FrozenSlice").field("partitions", &self.partitions).finish_non_exhaustive()
    }
}

impl FrozenSlice {
    /// The topic.
    pub fn topic(&self) -> &Topic {
        self.scanner.topic()
    }

    /// How many offsets it covers.
    pub fn offsets(&self) -> u64 {
        self.partitions.iter().map(PartitionRanges::len).sum()
    }

    /// The same, with the schemas at hand that it takes to show its records.
    pub(in crate::replay) fn for_showing(&self) -> Self {
        let decoding = self.decoding.for_showing();
        Self { scanner: self.scanner.clone().through(decoding.lens()), decoding, ..self.clone() }
    }

    pub(in crate::replay) fn partition(&self, partition: i32) -> Option<&PartitionRanges> {
        let index = self.partitions.binary_search_by_key(&partition, |frozen| frozen.partition).ok()?;
        Some(&self.partitions[index])
    }

    pub(in crate::replay) fn partitions_with_offsets(&self) -> impl Iterator<Item = &PartitionRanges> {
        self.partitions.iter().filter(|frozen| !frozen.is_empty())
    }

    pub(in crate::replay) fn check_retained(&self) -> Result<()> {
        self.partitions.iter().try_for_each(|frozen| frozen.check_retained(&self.slice.topic))
    }

    /// Leaves out the offsets that retention has removed. That is refused, unless gaps were allowed.
    pub(in crate::replay) fn cut_to_retained(&mut self, caller: &Caller) -> Result<()> {
        for frozen in &mut self.partitions {
            frozen.leave_out_damaged();
            let Err(error) = frozen.check_retained(&self.slice.topic) else { continue };
            if !caller.allows(Risk::Gaps) {
                return Err(error.with_hint(text![
                    "to go on with what is retained, add ",
                    Remedy::Allow.set_to("gaps"),
                    frozen.way_to_older_records()
                ]));
            }
            caller.warn(Code::Gaps, format!("{error}; what lies before that is left out"));
            frozen.ranges = frozen.retained();
        }
        Ok(())
    }

    /// A slice that names exactly these offsets, whenever it is used.
    pub(in crate::replay) fn to_exact_slice(&self) -> Slice {
        let ranges = self.partitions_with_offsets().map(|frozen| (frozen.partition, frozen.ranges.clone())).collect();
        let bounds = Bounds::Ranges { ranges, window: self.slice.window() };
        Slice {
            isolation: self.slice.isolation,
            shard: self.slice.shard,
            ..Slice::with_bounds(self.slice.topic.clone(), bounds)
        }
    }
}

/// Opens topics with one request. A missing one is refused.
pub async fn open_topics(client: &Client, names: Vec<String>) -> Result<Vec<Topic>> {
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let mut topics = Vec::new();
    for (name, found) in names.iter().zip(client.find_topics(&names).await?) {
        match found {
            Some(topic) => topics.push(topic),
            None => return Err(client.no_topic(name).await),
        }
    }
    Ok(topics)
}

/// Freezes the slices of one job, each in its topic. They are read within one budget of memory.
///
/// An end beyond the log is refused. A start below it is left to the caller, since a resumed job may have one.
pub async fn freeze_all(
    slices: &[Slice],
    topics: &[Topic],
    rules: &LoadedRules,
    caller: &Caller,
) -> Result<Vec<FrozenSlice>> {
    let budget = &ReadBudget::default();
    let freezes = slices.iter().zip(topics).map(|(slice, topic)| async move {
        let scanner = budget.scanner(topic, slice.isolation);
        let mut chooser = Chooser { window: slice.window(), ..Chooser::default() };
        if let Some(pinned) = rules.pinned_in(&slice.topic) {
            pinned.check_source(topic)?;
            pinned.partitions.keys().try_for_each(|&partition| topic.check_partition(partition))?;
            chooser =
                chooser.limited_to(pinned.partitions.iter().map(|(&number, pinned)| (number, pinned.chosen.clone())));
        }
        let label = if slices.len() > 1 { format!("{} ", slice.topic) } else { String::new() };
        // The ranges of a frozen job already end where the group stood.
        let end_group = slice.end_group.as_deref().filter(|_| !(rules.are_frozen() && slice.has_exact_ranges()));
        let partitions = Freezer { slice, scanner: &scanner, label: &label, caller }.freeze(end_group).await;
        let decoding = rules.decoding.for_topic(&slice.topic, caller);
        Ok(FrozenSlice {
            slice: slice.clone(),
            partitions: partitions.map_err(|error| error.or_in_topic(&slice.topic))?,
            scanner: scanner.through(decoding.lens()),
            decoding,
            chooser,
            label,
        })
    });
    for_topics(freezes.collect()).await
}

impl Slice {
    /// The slice's records, each partition in order. Its end is fixed now, however the topic grows.
    pub async fn stream(&self, client: &Client) -> Result<RecordStream> {
        self.validate()?;
        let topic = client.topic(&self.topic).await?;
        let slices = std::slice::from_ref(self);
        let source = freeze_all(slices, &[topic], &LoadedRules::default(), &Caller::default()).await?.remove(0);
        source.check_retained()?;
        let mut ranges = Vec::new();
        for frozen in source.partitions {
            ranges.extend(frozen.ranges.into_iter().map(|range| (frozen.partition, range)));
        }
        let window = self.window();
        Ok(RecordStream::new(source.scanner, ranges, move |record| window.contains(record)))
    }

    /// Those that it names and that fall to its shard. One that `topic` lacks is refused.
    pub(in crate::replay) fn partitions_in(&self, topic: &Topic) -> Result<Vec<i32>> {
        let mut partitions = match &self.bounds {
            Bounds::Between { partitions: None, .. } => topic.all_partitions(),
            Bounds::Between { partitions: Some(named), .. } => named.iter().copied().collect(),
            Bounds::Ranges { ranges, .. } => ranges.keys().copied().collect(),
        };
        partitions.iter().try_for_each(|&partition| topic.check_partition(partition))?;
        partitions.retain(|&partition| self.shard.is_none_or(|shard| shard.has(partition)));
        Ok(partitions)
    }
}

pub(super) struct Freezer<'a> {
    pub slice: &'a Slice,
    pub scanner: &'a Scanner,
    label: &'a str,
    pub caller: &'a Caller,
}

impl Freezer<'_> {
    async fn freeze(&self, end_group: Option<&str>) -> Result<Vec<PartitionRanges>> {
        let topic = self.scanner.topic();
        if topic.denies_reading() {
            return Err(Access::topic("Read", topic.name()).denied());
        }
        let mut marks = topic.watermarks_of(&self.slice.partitions_in(topic)?).await?;
        if matches!(self.slice.bounds, Bounds::Between { end: End::Time(_), .. }) {
            self.await_open_transactions(&mut marks).await?;
        }
        let mut partitions = match &self.slice.bounds {
            Bounds::Between { start, end, .. } => self.between(start, end, &marks).await?,
            Bounds::Ranges { ranges, .. } => marks
                .iter()
                .map(|(&partition, &marks)| PartitionRanges::new(partition, ranges[&partition].clone(), marks))
                .collect(),
        };
        if let Some(group) = end_group {
            end_at_commits(topic, group, &mut partitions).await?;
        }
        for frozen in &mut partitions {
            if let Some(span) = frozen.span() {
                self.check_readable(frozen.partition, &frozen.marks, span.end - 1)?;
            }
            frozen.ranges.retain(|range| !range.is_empty());
        }
        self.excuse_idle_partitions(&mut partitions).await?;
        self.check_files(&mut partitions).await?;
        self.note_where_searches_begin(&mut partitions).await?;
        Ok(partitions)
    }

    async fn between(&self, start: &Start, end: &End, marks: &AllWatermarks) -> Result<Vec<PartitionRanges>> {
        let topic = self.scanner.topic();
        let isolation = self.slice.isolation;
        let starts = match start {
            Start::Earliest => for_each_partition(marks, |marks| marks.low),
            Start::Offset(offset) => for_each_partition(marks, |_| *offset),
            Start::Time(time) => self.starts_at_time(*time, marks).await?,
            Start::Group(group) => committed(topic, group, marks).await?,
        };
        let ends = match end {
            End::Latest => window::exact_ends(for_each_partition(marks, |marks| marks.end(isolation))),
            End::Offset(last) => window::exact_ends(for_each_partition(marks, |_| last.saturating_add(1))),
            End::Time(time) => self.ends_at_time(*time, marks, &starts).await?,
            End::Group(group) => window::exact_ends(committed(topic, group, marks).await?),
        };

        let mut partitions = Vec::new();
        let mut held_back = Vec::new();
        for (&partition, marks) in marks {
            let first = starts[&partition];
            let SearchEnd { after_last, unsearched } = ends[&partition];
            let readable_end = marks.end(isolation);
            if first > readable_end {
                self.check_readable(partition, marks, first)?;
            }
            let range = first.min(after_last)..after_last;
            let mut frozen = PartitionRanges::new(partition, vec![range], *marks);
            frozen.unsearched = unsearched;
            frozen.may_lack_front = matches!(start, Start::Time(_)) && marks.low > 0 && first == marks.low;
            // An empty range would hide from the caller that the offset which was asked for is gone.
            if matches!(end, End::Offset(_)) && after_last <= marks.low.min(first) {
                return Err(frozen.before_start(topic.name(), after_last - 1));
            }
            if *end == End::Latest && readable_end < marks.high {
                held_back.push(partition);
            }
            partitions.push(frozen);
        }
        if !held_back.is_empty() {
            let named = format!("{}{}", self.label, list_partitions(&held_back));
            let message = format!("an open transaction ends the range early in {named}; what follows it is not taken");
            self.caller.warn(Code::OpenTransaction, message);
        }
        Ok(partitions)
    }

    fn check_readable(&self, partition: i32, marks: &Watermarks, offset: i64) -> Result<()> {
        let end = marks.end(self.slice.isolation);
        if offset < end {
            return Ok(());
        }
        let record = format!("offset {offset} of {}", self.scanner.topic().partition_name(partition));
        let readable = if end > marks.low {
            format!("the last offset that can be read is {}", end - 1)
        } else {
            "there is nothing to read".into()
        };
        let error = if offset < marks.high {
            Error::refused(Code::PastEnd, format!("{record} is held back by an open transaction that began at {end}"))
                .with_hint(text![readable, "; ", window::wait_for_transaction()])
        } else {
            Error::refused(Code::PastEnd, format!("{record} does not exist: the next to be written is {}", marks.high))
                .with_hint(format!("{readable}; an end offset is inclusive"))
        };
        Err(error.at_offset(&self.slice.topic, partition, offset))
    }
}

pub(super) fn for_each_partition(marks: &AllWatermarks, offset: impl Fn(&Watermarks) -> i64) -> BTreeMap<i32, i64> {
    marks.iter().map(|(&partition, marks)| (partition, offset(marks))).collect()
}

/// Cuts the ranges off where `group` stands.
async fn end_at_commits(topic: &Topic, group: &str, partitions: &mut [PartitionRanges]) -> Result<()> {
    let with_records = partitions.iter().filter(|frozen| !frozen.retained().is_empty());
    let marks = with_records.map(|frozen| (frozen.partition, frozen.marks)).collect();
    let commits = committed(topic, group, &marks).await?;
    for frozen in partitions {
        let Some((&commit, span)) = commits.get(&frozen.partition).zip(frozen.span()) else { continue };
        frozen.left_to_group = span.start.max(commit).max(frozen.marks.low)..span.end;
        frozen.ranges = frozen.within(0..commit);
        frozen.may_lack_front |= commit < frozen.marks.low;
    }
    Ok(())
}

/// A group's commits. Where it has none, nobody can say where it stands, unless the partition is empty.
async fn committed(topic: &Topic, group: &str, marks: &AllWatermarks) -> Result<BTreeMap<i32, i64>> {
    let client = topic.cluster().await?;
    let commits = client.committed_offsets(group, topic.name()).await?;
    let lacking = marks.iter().filter(|(partition, marks)| !commits.contains_key(partition) && marks.low < marks.high);
    let lacking: Vec<_> = lacking.map(|(&partition, _)| partition).collect();
    if lacking.is_empty() {
        let commit_in =
            |(&partition, marks): (&i32, &Watermarks)| (partition, *commits.get(&partition).unwrap_or(&marks.low));
        return Ok(marks.iter().map(commit_in).collect());
    }

    let mut misspelled = text![];
    if commits.is_empty() && client.group(group)?.membership().await?.is_none() {
        misspelled = text!["no such group exists: ", client.group_spelling_hint(group).await, "\n"];
    }
    let numbers: Vec<_> = lacking.iter().map(i32::to_string).collect();
    let scope = Remedy::ResetTopic.set_to(format!("{}:{}", topic.name(), numbers.join(",")));
    let hint = text![
        misspelled,
        "either it has consumed nothing there, or it has skipped everything (auto.offset.reset=latest); ",
        text!["stop it, and say which by giving it a commit with ", Remedy::Reset, ":\n"],
        text![scope.clone(), " ", Remedy::ResetToEarliest],
        " has it read those records itself, if it has processed none of them\n",
        text![scope, " ", Remedy::ResetToLatest, " counts them as passed, so that a replay can choose among them"],
    ];
    let message = format!("group {group} has no commit in {} {}", topic.name(), list_partitions(&lacking));
    Err(Error::refused(Code::NoCommit, message).in_partition(topic.name(), lacking[0]).with_hint(hint))
}
