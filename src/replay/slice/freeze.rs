//! Turns a slice into offsets, once, so that a source that keeps growing cannot move its end.

use std::collections::BTreeMap;

use super::{Bounds, End, PartitionRanges, Slice, Start, list_partitions, window};
use crate::client::{Access, Scanner};
use crate::replay::Observer;
use crate::{Code, Error, Result, Topic, Watermarks};

type Marks = BTreeMap<i32, Watermarks>;

impl Slice {
    /// Refuses an end beyond the log. A start below it is left to the caller, since a resumed job may have one.
    pub(crate) async fn freeze(&self, scanner: &Scanner, observer: &Observer) -> Result<Vec<PartitionRanges>> {
        let topic = scanner.topic();
        if topic.denies_reading() {
            return Err(Access::topic("Read", topic.name()).denied());
        }
        let mut marks = topic.watermarks_of(&self.partitions_in(topic)?).await?;
        if matches!(self.bounds, Bounds::Between { end: End::Time(_), .. }) {
            window::await_open_transactions(self, topic, &mut marks).await?;
        }
        let mut extents = match &self.bounds {
            Bounds::Between { start, end, .. } => self.between(start, end, scanner, &marks, observer).await?,
            Bounds::Ranges(ranges) => {
                let extent = |(&partition, &marks)| PartitionRanges::new(partition, ranges[&partition].clone(), marks);
                marks.iter().map(extent).collect()
            }
        };
        if let Some(group) = self.end_group.as_ref().filter(|_| !self.is_frozen) {
            end_at_commits(topic, group, &mut extents).await?;
        }
        for extent in &mut extents {
            if let Some(span) = extent.span() {
                self.check_readable(extent.partition, &extent.marks, span.end - 1)?;
            }
            extent.ranges.retain(|range| !range.is_empty());
        }
        window::pass_idle_partitions(self, topic, &mut extents, observer).await?;
        window::mark_searches(self, topic, &mut extents).await?;
        Ok(extents)
    }

    fn partitions_in(&self, topic: &Topic) -> Result<Vec<i32>> {
        let mut partitions = match &self.bounds {
            Bounds::Between { partitions, .. } => partitions.clone().unwrap_or_else(|| topic.all_partitions()),
            Bounds::Ranges(ranges) => ranges.keys().copied().collect(),
        };
        partitions.iter().try_for_each(|&partition| topic.check_partition(partition))?;
        partitions.retain(|partition| self.shard.is_none_or(|shard| partition % shard.count == shard.index));
        Ok(partitions)
    }

    async fn between(
        &self,
        start: &Start,
        end: &End,
        scanner: &Scanner,
        marks: &Marks,
        observer: &Observer,
    ) -> Result<Vec<PartitionRanges>> {
        let each = |offset: &dyn Fn(&Watermarks) -> i64| {
            marks.iter().map(|(&partition, marks)| (partition, offset(marks))).collect()
        };
        let starts: BTreeMap<i32, i64> = match start {
            Start::Earliest => each(&|marks| marks.low),
            Start::Offset(offset) => each(&|_| *offset),
            Start::Time(time) => window::starts(self, *time, scanner, marks).await?,
            Start::Group(group) => committed(scanner.topic(), group, marks).await?,
        };
        let ends: BTreeMap<i32, (i64, u64)> = match end {
            End::Time(time) => window::ends(self, *time, scanner, marks, &starts).await?,
            End::Latest => {
                marks.iter().map(|(&partition, marks)| (partition, (marks.end(self.isolation), 0))).collect()
            }
            End::Offset(last) => marks.keys().map(|&partition| (partition, (last.saturating_add(1), 0))).collect(),
            End::Group(group) => committed(scanner.topic(), group, marks)
                .await?
                .into_iter()
                .map(|(partition, end)| (partition, (end, 0)))
                .collect(),
        };

        let (mut extents, mut held_back) = (Vec::new(), Vec::new());
        for (&partition, marks) in marks {
            let (first, (after_last, unread_behind)) = (starts[&partition], ends[&partition]);
            let readable_end = marks.end(self.isolation);
            if first > readable_end {
                self.check_readable(partition, marks, first)?;
            }
            let ranges = std::iter::once(first.min(after_last)..after_last).collect();
            let is_cut_short = matches!(start, Start::Time(_)) && marks.low > 0 && first == marks.low;
            let extent =
                PartitionRanges { unread_behind, is_cut_short, ..PartitionRanges::new(partition, ranges, *marks) };
            // An empty range would hide from the caller that the offset which was asked for is gone.
            if matches!(end, End::Offset(_)) && after_last <= marks.low.min(first) {
                return Err(extent.before_start(&self.topic, after_last - 1));
            }
            if *end == End::Latest && readable_end < marks.high {
                held_back.push(partition);
            }
            extents.push(extent);
        }
        if !held_back.is_empty() {
            let partitions = list_partitions(&held_back);
            observer.warn(
                Code::OpenTransaction,
                format!("an open transaction ends the range early in {partitions}; what follows it is not taken"),
            );
        }
        Ok(extents)
    }

    fn check_readable(&self, partition: i32, marks: &Watermarks, offset: i64) -> Result<()> {
        let (place, end) = (format!("{} partition {partition}", self.topic), marks.end(self.isolation));
        if offset < end {
            return Ok(());
        }
        let shorter = if end > marks.low {
            format!("the last offset that can be read is {}", end - 1)
        } else {
            "there is nothing to read".into()
        };
        Err(if offset < marks.high {
            Error::refused(
                Code::PastEnd,
                format!("offset {offset} of {place} is held back by an open transaction that began at {end}"),
            )
            .with_hint(format!("{shorter}; wait for the transaction to end, or use --isolation read_uncommitted"))
        } else {
            Error::refused(
                Code::PastEnd,
                format!("offset {offset} of {place} does not exist: the next to be written is {}", marks.high),
            )
            .with_hint(format!("{shorter}; an end offset is inclusive"))
        })
    }
}

async fn end_at_commits(topic: &Topic, group: &str, extents: &mut [PartitionRanges]) -> Result<()> {
    let with_records = extents.iter().filter(|extent| !extent.retained().is_empty());
    let commits =
        committed(topic, group, &with_records.map(|extent| (extent.partition, extent.marks)).collect()).await?;
    for extent in extents {
        if let Some(&commit) = commits.get(&extent.partition) {
            extent.left_to_group =
                extent.span().map_or(0..0, |span| span.start.max(commit).max(extent.marks.low)..span.end);
            extent.ranges = extent.within(0..commit);
            extent.is_cut_short |= commit < extent.marks.low;
        }
    }
    Ok(())
}

/// A group's commits. Where it has none, nobody can say where it stands, unless the partition is empty.
async fn committed(topic: &Topic, group: &str, marks: &Marks) -> Result<BTreeMap<i32, i64>> {
    let commits = topic.client().committed_offsets(group, topic.name()).await?;
    let lacking = marks.iter().filter(|(partition, marks)| !commits.contains_key(partition) && marks.low < marks.high);
    let lacking: Vec<_> = lacking.map(|(&partition, _)| partition).collect();
    if lacking.is_empty() {
        return Ok(marks
            .iter()
            .map(|(&partition, marks)| (partition, *commits.get(&partition).unwrap_or(&marks.low)))
            .collect());
    }
    let message = format!("group {group} has no commit in {} {}", topic.name(), list_partitions(&lacking));
    let client = topic.client();
    let mut hint = String::new();
    if commits.is_empty() && client.group(group)?.membership().await?.is_none() {
        hint = format!("no such group exists: {}\n", client.group_spelling_hint(group).await);
    }
    let numbers: Vec<_> = lacking.iter().map(i32::to_string).collect();
    let places = format!("--topic {}:{}", topic.name(), numbers.join(","));
    hint += &format!(
        "either it has consumed nothing there, or it has skipped everything (auto.offset.reset=latest); stop it, and \
         say which by giving it a commit with `kreplay group reset`:\n\
         {places} --to-earliest has it read those records itself, if it has processed none of them\n\
         {places} --to-latest counts them as passed, so that a replay can choose among them"
    );
    Err(Error::refused(Code::NoCommit, message).with_hint(hint))
}
