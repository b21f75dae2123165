//! Checking a skip list against the progress of the consumer that it comes from.
//!
//! A record that the list lacks was missed only if the consumer had passed it when the list was exported. Otherwise
//! the consumer handles it by itself, and a replay would have it handled twice. There are two ways to get that wrong:
//!
//! - The consumer has yet to read the record. Its commits show that.
//! - It has read the record since the export. Nothing shows that for sure. So where it is possible, the list has to
//!   prove the opposite, by holding a record that follows the chosen ones.

use std::collections::{BTreeMap, HashSet};

use super::caller::Caller;
use super::rules::{IfOvertaken, LoadedRules};
use super::slice::{FrozenSlice, PartitionRanges, list_partitions};
use super::survey::{RecordPosition, Survey, TopicSurvey};
use super::topics::for_topics;
use crate::client::{GroupOnTopic, Position};
use crate::error::text;
use crate::mapping::is_marked_replayed;
use crate::offset_set::OffsetSet;
use crate::read::for_partitions;
use crate::{Client, Code, Error, Record, Remedy, Result, Risk, time};

/// A producer sends an event again soon after the first time, so the first sending is looked for this many offsets back.
const MAX_RESEND_DISTANCE: i64 = 1000;

/// A group that reads a source topic.
struct SourceGroup {
    name: String,
    is_live: bool,
    /// By partition.
    commits: BTreeMap<i32, i64>,
}

/// The end of a partition's chosen records, where no listed record follows them.
struct UnconfirmedTail {
    last_chosen: RecordPosition,
    /// The group has read records after them, which the list lacks too.
    group_has_read_on: bool,
}

pub struct ConsumerChecks<'a> {
    pub sources: &'a [FrozenSlice],
    pub rules: &'a LoadedRules,
    pub survey: &'a Survey,
    pub caller: &'a Caller,
    /// Overtaken records are refused or left out, so it matters that the list shows all that could overtake one.
    pub may_act_on_overtaken: bool,
}

/// The checks for one source topic.
struct TopicChecks<'a> {
    job: &'a ConsumerChecks<'a>,
    source: &'a FrozenSlice,
    survey: &'a TopicSurvey,
    groups: Vec<SourceGroup>,
}

impl ConsumerChecks<'_> {
    /// Checks the topics for whose index `is_checked` holds.
    pub async fn run(&self, is_checked: impl Fn(usize) -> bool) -> Result<()> {
        let topics = self.sources.iter().zip(&self.survey.topics).enumerate();
        let topics = topics.filter(|(index, (_, survey))| survey.total.chosen > 0 && is_checked(*index));
        let topics: Vec<_> = topics.map(|(_, topic)| topic).collect();
        if self.rules.skip_ids.is_none() || topics.is_empty() {
            return Ok(());
        }
        let client = self.sources[0].topic().client();
        let unnamed = topics.iter().filter(|(source, _)| source.slice.ending_group().is_none());
        let listed = &client.groups_on_topics(&Vec::from_iter(unnamed.map(|(source, _)| source.topic().name()))).await;
        let checks = topics.into_iter().map(|(source, survey)| async move {
            let name = source.topic().name();
            let skip_groups = |cause: &Error| {
                let message =
                    text![format!("it is not known which groups read {name}: "), cause.message_text().clone()];
                self.caller.warn(Code::CheckSkipped, message);
                Vec::new()
            };
            let groups = match source.topic().cluster().await {
                Ok(cluster) => match groups_on(&cluster, source, listed).await {
                    Err(error) if error.is(Code::NotAuthorized) || error.is(Code::Unsupported) => skip_groups(&error),
                    groups => groups?,
                },
                Err(error) => skip_groups(&error),
            };
            self.warn_of_later_records(source);
            TopicChecks { job: self, source, survey, groups }.run().await.map_err(|error| error.or_in_topic(name))
        });
        for_topics(checks.collect()).await.map(drop)
    }

    /// Two checks look for later records up to the end of the log, and files end earlier than their topic may.
    fn warn_of_later_records(&self, source: &FrozenSlice) {
        let unseen = match (self.rules.look_for_overtaken(), self.rules.look_for_repeats()) {
            _ if source.topic().stored().is_none() => return,
            (true, true) => "overtaken or repeated",
            (true, false) => "overtaken",
            (false, true) => "repeated",
            (false, false) => return,
        };
        let name = source.topic().name();
        let message = format!("a record of {name} that is not in the files may have {unseen} a chosen one");
        self.caller.warn(Code::CheckSkipped, message);
    }

    fn is_listed(&self, record: &Record<'_>) -> bool {
        self.rules.skip_list_has(record)
    }

    /// Whether the list holds a record of any topic and partition with this timestamp or a later one.
    async fn lists_a_record_from(&self, time: i64) -> Result<bool> {
        let is_proof = |record: &Record<'_>| record.timestamp >= time && self.is_listed(record);
        for source in self.sources {
            let topic = source.topic();
            let marks = topic.watermarks().await?;
            let starts =
                topic.list_offsets(&topic.all_partitions(), Position::Time(time), source.slice.isolation).await?;
            for (partition, start) in starts {
                let end = marks[&partition].end(source.slice.isolation);
                if source.scanner.first_record(partition, start.unwrap_or(end)..end, is_proof).await?.is_some() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// For a choice that was checked earlier, and saved or frozen: its group must still be past the records to be written.
///
/// `unwritten` gives their offsets, by the index of a topic and a partition.
pub async fn check_not_rewound(
    sources: &[FrozenSlice],
    unwritten: impl Fn(usize, i32) -> OffsetSet + Sync,
    caller: &Caller,
) -> Result<()> {
    let unwritten = &unwritten;
    let checks = sources.iter().enumerate().map(|(index, source)| async move {
        let Some(group) = &source.slice.end_group else { return Ok(()) };
        let topic = source.topic();
        let cluster = match topic.cluster().await {
            Ok(cluster) => cluster,
            Err(cause) => {
                let facts = format!("it is not known whether group {group} has been rewound: ");
                caller.warn(Code::CheckSkipped, text![facts, cause.message_text().clone()]);
                return Ok(());
            }
        };
        let mut records = 0;
        for (partition, commit) in cluster.committed_offsets(group, topic.name()).await? {
            if source.partition(partition).is_some() {
                records += unwritten(index, partition).count_in(&(commit..i64::MAX));
            }
        }
        if records == 0 {
            return Ok(());
        }
        let message =
            format!("group {group} has been rewound, and has yet to read chosen records of {}: {records}", topic.name());
        let way_out = "it will handle them by itself, so a replay would double them; let it catch up, and choose again with a fresh list";
        caller.refuse_unless_allowed(Risk::Unread, message, way_out).map_err(|refusal| refusal.in_topic(topic.name()))
    });
    for_topics(checks.collect()).await.map(drop)
}

/// The group that ends the slice, or else every group that `listed` has on its topic.
async fn groups_on(
    cluster: &Client,
    source: &FrozenSlice,
    listed: &Result<BTreeMap<String, Vec<GroupOnTopic>>>,
) -> Result<Vec<SourceGroup>> {
    let topic = source.topic();
    let with_commits = |name: String, is_live: bool| async move {
        Ok(SourceGroup { commits: cluster.committed_offsets(&name, topic.name()).await?, name, is_live })
    };
    if let Some(name) = source.slice.ending_group() {
        let is_live = cluster.group(name)?.membership().await?.is_some_and(|membership| membership.is_live());
        return Ok(vec![with_commits(name.into(), is_live).await?]);
    }
    let groups = &listed.as_ref().map_err(Clone::clone)?[topic.name()];
    for_partitions(groups.iter().map(|group| with_commits(group.name.clone(), group.is_live)).collect()).await
}

impl TopicChecks<'_> {
    async fn run(&self) -> Result<()> {
        let caller = self.job.caller;
        if let Some(facts) = self.unread() {
            let way_out = text![
                "the group will handle them by itself, so a replay would double them; ",
                text![
                    "name the group that missed records with ",
                    Remedy::EndGroup,
                    ", and the slice ends where it stands"
                ],
            ];
            caller.refuse_unless_allowed(Risk::Unread, facts, way_out)?;
        } else if let Some(facts) = self.unread_resend().await? {
            caller.refuse_unless_allowed(
                Risk::Unread,
                facts,
                "let the group read that record, and export the list again",
            )?;
        }
        let Some(facts) = self.stale_list().await? else { return Ok(()) };
        let mut way_out = text![
            "export the list again once the consumer has passed the slice, or stop the consumer and export it then; ",
            "or end the slice earlier"
        ];
        if self.groups.len() > 1 {
            way_out = text![way_out, "; if the list is from another group, name that with ", Remedy::EndGroup];
        }
        caller.refuse_unless_allowed(Risk::StaleList, facts, way_out)
    }

    /// A line for each group that has yet to read chosen records.
    fn unread(&self) -> Option<String> {
        let mut lines = Vec::new();
        for group in &self.groups {
            let mut records = 0;
            let mut partitions = Vec::new();
            for (&partition, surveyed) in &self.survey.partitions {
                let commit = group.commits.get(&partition).copied().unwrap_or(0);
                let unread = surveyed.chosen.count_in(&(commit..i64::MAX));
                records += unread;
                partitions.extend((unread > 0).then_some(partition));
            }
            if records > 0 {
                let partitions = format!("{}{}", self.source.label, list_partitions(&partitions));
                lines.push(format!(
                    "chosen records that group {} has yet to read: {records}, in {partitions}",
                    group.name
                ));
            }
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    /// A missed event that was sent again, in a record of any partition that a group has yet to read.
    async fn unread_resend(&self) -> Result<Option<String>> {
        let ConsumerChecks { rules, survey, .. } = self.job;
        if !rules.look_for_repeats() || self.groups.is_empty() {
            return Ok(None);
        }
        let marks = self.source.topic().watermarks().await?;
        let is_resend = |record: &Record<'_>| {
            let was_missed = rules.id_of(record, &mut Vec::new()).is_some_and(|id| survey.repeats.was_missed(id));
            // A replay's copies are left to the checks for duplicates.
            was_missed && !is_marked_replayed(record)
        };
        for group in &self.groups {
            let looks = group.commits.iter().filter_map(|(&partition, &commit)| {
                let marks = marks.get(&partition)?;
                let unread = commit.max(marks.low)..marks.end(self.source.slice.isolation);
                Some(async move {
                    let resend = self.source.scanner.first_record(partition, unread, is_resend).await?;
                    Ok(resend.map(|(offset, timestamp)| RecordPosition { partition, offset, timestamp }))
                })
            });
            if let Some(resend) = for_partitions(looks.collect()).await?.into_iter().flatten().next() {
                return Ok(Some(format!(
                    "{}{resend}, which group {} has yet to read, has the id of a missed record; the event would be handled twice",
                    self.source.label, group.name
                )));
            }
        }
        Ok(None)
    }

    /// The facts, if the consumer may have processed more than the list holds.
    async fn stale_list(&self) -> Result<Option<String>> {
        let rules = self.job.rules;
        let live = self.groups.iter().find(|group| group.is_live);
        // Beside a running group any list is a little old. That is refused only where overtaken records are left out.
        let must_be_whole = match rules.asked.overtaken {
            _ if !rules.look_for_overtaken() || self.groups.is_empty() => false,
            IfOvertaken::Skip => true,
            IfOvertaken::Refuse => self.job.may_act_on_overtaken && live.is_none(),
            IfOvertaken::Warn | IfOvertaken::Ignore => false,
        };
        let consumed = if must_be_whole || live.is_none() { self.consumed_since_export().await? } else { None };
        let reason = match (consumed, live) {
            (Some(reason), _) if must_be_whole => {
                return Ok(Some(format!(
                    "the skip list is older than the consumer's progress: {reason}; those may have overtaken chosen ones"
                )));
            }
            (_, Some(group)) => format!("group {} is running", group.name),
            (Some(reason), None) => reason,
            (None, None) => return Ok(None),
        };
        let Some(suspect) = self.chosen_beyond_list().await? else { return Ok(None) };
        Ok(Some(format!(
            "the skip list may be older than the consumer's progress: it holds no record that follows the chosen ones up to {}{suspect}, and {reason}; those may have been processed since",
            self.source.label
        )))
    }

    /// Says so if a group has read a record that is newer than the list's file.
    async fn consumed_since_export(&self) -> Result<Option<String>> {
        let Some(saved) = self.job.rules.skip_ids_saved_ms else { return Ok(None) };
        let looks = self.source.partitions.iter().map(|frozen| async move {
            let read = frozen.marks.low..self.read_to(frozen);
            let last_read = self.source.scanner.last_time(frozen.partition, read).await?;
            // A time in the future comes from a wrong clock, and shows nothing.
            let now = self.source.topic().client().environment().now_ms();
            Ok(last_read.is_some_and(|time| saved < time && time <= now))
        });
        let has_read = for_partitions(looks.collect()).await?.contains(&true);
        Ok(has_read.then(|| format!("records were consumed after its file was saved at {}", time::show(saved))))
    }

    /// The offset after the last record of the partition that a group has read, or that was chosen.
    fn read_to(&self, frozen: &PartitionRanges) -> i64 {
        let after_chosen = self.survey.partitions[&frozen.partition].chosen.span().end;
        let commits = self.groups.iter().filter_map(|group| group.commits.get(&frozen.partition).copied());
        commits.fold(after_chosen, i64::max).min(frozen.marks.end(self.source.slice.isolation))
    }

    /// A chosen record that the consumer may not have passed at the time of the export.
    async fn chosen_beyond_list(&self) -> Result<Option<RecordPosition>> {
        let looks = self.source.partitions.iter().map(|frozen| self.unconfirmed_tail(frozen));
        let tails: Vec<_> = for_partitions(looks.collect()).await?.into_iter().flatten().collect();

        // The partition may have been behind. If it was not, a fresh export shows that: it is newer than all that a
        // stopped group has read, and it holds the records that a running group has read next.
        let is_live = self.groups.iter().any(|group| group.is_live);
        if let Some(tail) = tails.iter().find(|tail| !is_live || tail.group_has_read_on) {
            return Ok(Some(tail.last_chosen));
        }
        // These partitions have had no record since, so no export could hold one. One of another partition has to do.
        let newest = tails.iter().map(|tail| tail.last_chosen).max_by_key(|record| record.timestamp);
        match newest.and_then(|record| record.timestamp) {
            Some(time) if self.job.lists_a_record_from(time + 1).await? => Ok(None),
            _ => Ok(newest),
        }
    }

    /// `None` if a listed record follows the partition's chosen ones.
    async fn unconfirmed_tail(&self, frozen: &PartitionRanges) -> Result<Option<UnconfirmedTail>> {
        let partition = frozen.partition;
        let scanner = &self.source.scanner;
        let chosen = self.survey.partitions[&partition].chosen.span();
        if chosen.is_empty() || self.lists_an_event_from(frozen, chosen.end).await? {
            return Ok(None);
        }
        let offset = chosen.end - 1;
        let timestamp = scanner.first_time(partition, offset..chosen.end).await?;
        let read_after = chosen.end..self.read_to(frozen);
        let unlisted = scanner.first_record(partition, read_after, |record| !self.job.is_listed(record)).await?;
        let last_chosen = RecordPosition { partition, offset, timestamp };
        Ok(Some(UnconfirmedTail { last_chosen, group_has_read_on: unlisted.is_some() }))
    }

    /// Whether the list holds a record of the partition at this offset or a later one. A resend does not count, since
    /// its id may be listed for the first sending.
    async fn lists_an_event_from(&self, frozen: &PartitionRanges, from: i64) -> Result<bool> {
        let start = (from - MAX_RESEND_DISTANCE).max(frozen.marks.low);
        let offsets = start..frozen.marks.end(self.source.slice.isolation);
        let mut earlier_ids = HashSet::new();
        let search = self.source.scanner.probe(frozen.partition, offsets, |chunk, codecs| {
            let mut is_found = false;
            chunk.scan(codecs, |record| {
                if !is_found && self.job.is_listed(record) {
                    let id = self.job.rules.id_of(record, &mut Vec::new()).map(<[u8]>::to_vec);
                    let is_first_sending = earlier_ids.insert(id);
                    is_found = is_first_sending && record.offset >= from;
                }
            })?;
            Ok(is_found.then_some(()))
        });
        Ok(search.await?.is_some())
    }
}
