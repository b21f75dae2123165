//! `kreplay group reset`. Its flags are also those of `kafka-consumer-groups --reset-offsets`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use kreplay::group::OffsetsFile;
use kreplay::time::parse_duration;
use kreplay::{Code, Error, Reset, ResetTo, Result, time};

use super::commit::{self, ExportOptions, Intent};
use crate::cli::flags::{Partitions, parse_partitions};
use crate::cli::times::{Moment, parse_moment};
use crate::cli::{Context, Exit};

const WHICH: &str = "Which offsets";
const WHERE: &str = "Where to (exactly one)";

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("groups").required(true).multiple(true),
    override_usage = "kreplay group reset <GROUP> [--topic <TOPIC>] <--to-...> [--execute] [OPTIONS]"
)]
pub struct Flags {
    /// The group
    #[arg(value_name = "GROUP", group = "groups")]
    name: Option<String>,

    /// The group; repeatable
    #[arg(long, value_name = "GROUP", group = "groups", help_heading = WHICH)]
    group: Vec<String>,

    /// Every group, each on the topics that it already reads
    #[arg(long, group = "groups", conflicts_with_all = ["name", "group"], help_heading = WHICH)]
    all_groups: bool,

    /// A topic, or some of its partitions; repeatable [default: every topic that the group has commits for]
    #[arg(long, value_name = "TOPIC[:0,1]", value_parser = parse_topic, help_heading = WHICH)]
    topic: Vec<NamedTopic>,

    /// Only these partitions, such as 0,3-5
    #[arg(long, value_name = "LIST", value_parser = parse_partitions, help_heading = WHICH)]
    partition: Vec<Partitions>,

    /// Every partition on which the group has a commit
    #[arg(long, conflicts_with_all = ["topic", "partition"], help_heading = WHICH)]
    all_topics: bool,

    #[command(flatten)]
    mode: Mode,

    /// Leave each partition whose commit is already at or before its new offset
    #[arg(long, help_heading = WHICH)]
    rewind_only: bool,

    #[command(flatten)]
    commit: commit::Flags,

    /// Print the plan as Kafka's CSV, and nothing else, on stdout
    #[arg(long, help_heading = commit::HEADING)]
    export: bool,

    /// Accepted so that a line for Kafka's tool works as it is
    #[arg(long, hide = true)]
    reset_offsets: bool,
}

/// The value of one `--topic`.
#[derive(Clone)]
struct NamedTopic {
    name: String,
    partitions: Option<Vec<i32>>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Mode {
    /// The oldest retained offset
    #[arg(long, visible_alias = "to-beginning", help_heading = WHERE)]
    to_earliest: bool,

    /// The end of the log
    #[arg(long, visible_alias = "to-end", help_heading = WHERE)]
    to_latest: bool,

    /// This offset, which is the next to be read
    #[arg(long, value_name = "N", allow_negative_numbers = true, help_heading = WHERE)]
    to_offset: Option<i64>,

    /// The first record at or after this time; no zone means UTC
    #[arg(visible_alias = "to-timestamp")]
    #[arg(long, value_name = "TIME", value_parser = parse_moment, allow_hyphen_values = true, help_heading = WHERE)]
    to_datetime: Option<Moment>,

    /// The first record that is at most this old, such as 15m or PT15M
    #[arg(long, value_name = "DURATION", value_parser = parse_ago, help_heading = WHERE)]
    by_duration: Option<Moment>,

    /// This far from the present commit; negative rewinds
    #[arg(long, value_name = "N", allow_negative_numbers = true, help_heading = WHERE)]
    shift_by: Option<i64>,

    /// The present commit; with --export, a backup
    #[arg(long, help_heading = WHERE)]
    to_current: bool,

    /// The commits of another group
    #[arg(long, value_name = "GROUP", help_heading = WHERE)]
    to_group: Option<String>,

    /// The offsets in a file of Kafka's tool, rpk or kcl; - is stdin
    #[arg(long, value_name = "FILE", help_heading = WHERE)]
    from_file: Option<PathBuf>,
}

pub async fn run(context: &Context, flags: Flags) -> Result<Exit> {
    if flags.export && context.ui.json {
        return Err(Error::invalid(Code::Usage, "--export and --json both want stdout").with_hint("leave one out"));
    }
    if flags.export && flags.commit.saves_to_stdout() {
        return Err(Error::invalid(Code::Usage, "--export and --undo-file - both want stdout").with_hint("name a file"));
    }
    let to = flags.mode.reset_to()?;
    let groups: BTreeSet<_> = flags.name.iter().chain(&flags.group).collect();
    let export = ExportOptions { with_groups: groups.len() != 1, is_backup: flags.mode.to_current };
    let action = format!("Reset to {}", in_words(&to));
    let intent = Intent { action, time_ms: flags.mode.time_ms(), export: flags.export.then_some(export) };

    let mut reset = if flags.all_groups { Reset::all_groups(to) } else { Reset::groups(groups, to) };
    reset = flags.narrow(reset)?;
    if flags.rewind_only {
        reset = reset.rewind_only();
    }
    reset = context.allow.iter().copied().fold(reset, Reset::allow);
    commit::run(context, &flags.commit, &intent, async |client| reset.preview(client).await).await
}

impl Flags {
    /// Applies `--topic`, `--partition` and `--all-topics`.
    fn narrow(&self, mut reset: Reset) -> Result<Reset> {
        let numbers: Vec<_> = self.partition.iter().flat_map(|list| &list.0).copied().collect();
        for NamedTopic { name, partitions } in &self.topic {
            reset = match partitions {
                None if numbers.is_empty() => reset.topic(name),
                None => reset.partitions(name, numbers.clone()),
                Some(own_numbers) if numbers.is_empty() => reset.partitions(name, own_numbers.clone()),
                Some(_) => {
                    let message = format!("both --topic and --partition name partitions of {name}");
                    return Err(Error::invalid(Code::Usage, message).with_hint("name them in one place"));
                }
            };
        }
        if !numbers.is_empty() {
            reset = reset.partition_numbers(numbers);
        }
        Ok(if self.all_topics { reset.committed_only() } else { reset })
    }
}

impl Mode {
    fn time_ms(&self) -> Option<i64> {
        self.to_datetime.or(self.by_duration).map(|moment| moment.epoch_ms)
    }

    fn reset_to(&self) -> Result<ResetTo> {
        let modes = [
            self.to_earliest.then_some(ResetTo::Earliest),
            self.to_latest.then_some(ResetTo::Latest),
            self.to_offset.map(ResetTo::Offset),
            self.time_ms().map(ResetTo::Time),
            self.shift_by.map(ResetTo::Shift),
            self.to_current.then_some(ResetTo::Current),
            self.to_group.clone().map(ResetTo::Group),
            self.from_file.as_ref().map(OffsetsFile::read).transpose()?.map(ResetTo::File),
        ];
        Ok(modes.into_iter().flatten().next().expect("clap requires one mode"))
    }
}

fn in_words(to: &ResetTo) -> String {
    match to {
        ResetTo::Earliest => "the log start".into(),
        ResetTo::Latest => "the log end".into(),
        ResetTo::Offset(offset) => format!("offset {offset}"),
        ResetTo::Time(time_ms) => format!("the first record at or after {}", time::show(*time_ms)),
        ResetTo::Shift(distance) => format!("the present commit {distance:+}"),
        ResetTo::Current => "the present commit".into(),
        ResetTo::Group(name) => format!("the commits of group {name}"),
        ResetTo::File(file) => format!("the offsets in {}", file.name()),
        _ => "new offsets".into(),
    }
}

fn parse_ago(text: &str) -> Result<Moment, String> {
    parse_duration(text)?;
    parse_moment(&format!("-{}", text.trim()))
}

fn parse_topic(text: &str) -> Result<NamedTopic, String> {
    let (name, list) = text.split_once(':').map_or((text, None), |(name, list)| (name, Some(list)));
    kreplay::check_topic_name(name).map_err(|error| format!("{error}; give --topic once for each topic"))?;
    Ok(NamedTopic { name: name.into(), partitions: list.map(parse_partitions).transpose()?.map(|list| list.0) })
}
