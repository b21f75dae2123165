//! The frozen command: the one that resumes or verifies exactly this run. It is the frozen job, spelled as flags.

use std::num::NonZeroU64;

use kreplay::replay::{Bounds, IdList, Job, Partitioner, Rules};
use kreplay::{Client, time};

use super::JobFlags;
use super::choosing::{IF_OVERTAKEN, IF_REPEATED, IF_UNDECIDED};
use super::job::CODECS;
use super::slice::ISOLATION_LEVELS;
use crate::cli::Context;

/// Linux limits one argument to 128 KiB.
const MAX_RANGES_PER_FLAG: usize = 100;

/// The flags, without the program and the command. None holds a secret.
#[derive(Default)]
pub struct FrozenCommand(Vec<String>);

impl FrozenCommand {
    pub fn new(context: &Context, flags: &JobFlags, source: &Client, job: &Job) -> Self {
        let mut command = Self::default();
        match &flags.slice.plan {
            Some(path) => command.add("plan", [path.display()]),
            None => command.add_job(job),
        }
        command.add("shard", job.slices[0].shard.map(|shard| format!("{}/{}", shard.index, shard.count)));
        command.add("messages-per-second", job.messages_per_second);
        command.add("bytes-per-second", job.bytes_per_second);
        command.add("max-lag", job.max_lag);
        command.add("progress-every", flags.progress_every);
        // The ranges end where the group stood. Its name says whose progress a skip list is checked against.
        command.add("end-group", job.slices[0].end_group.as_ref().filter(|_| !job.is_from_saved_plan));
        command.add("ids-digest", job.rules.ids_digest.map(|digest| format!("{digest:016x}")));
        let allowed: Vec<_> = job.allowed.iter().map(|risk| risk.code().as_str()).collect();
        command.add("allow", (!allowed.is_empty()).then(|| allowed.join(",")));
        command.0.extend(context.connect.words(source.config()));
        command.0.extend(flags.other_cluster.words());
        command.0.extend(context.ui.json.then(|| "--json".into()));
        command
    }

    /// `name` is `replay` or `verify`.
    pub fn words(&self, name: &str) -> Vec<String> {
        ["kreplay".into(), name.into()].into_iter().chain(self.0.iter().cloned()).collect()
    }

    /// The same, for the canary if there is a `limit`.
    pub fn words_with_limit(&self, name: &str, limit: Option<NonZeroU64>) -> Vec<String> {
        let mut command = Self(self.0.clone());
        command.add("limit", limit);
        command.words(name)
    }

    fn add_job(&mut self, job: &Job) {
        // The flags give every slice the same window and isolation.
        let slice = &job.slices[0];
        self.add("source", job.slices.iter().map(|slice| &slice.topic));
        self.add("destination", [&job.destination]);
        self.add("job-id", &job.id);
        self.add_ranges(job);
        self.add("start-timestamp", slice.window().from.map(time::show));
        self.add("end-timestamp", slice.window().until.map(time::show));
        self.add_choice("isolation", &ISOLATION_LEVELS, slice.isolation);
        self.add_rules(&job.rules);
        self.0.extend(job.create_destination.then(|| "--create-destination".into()));
        self.add("destination-group", &job.destination_group);
        self.add("timestamps", job.fresh_timestamps.then_some("now"));
        self.add_choice("compression", &CODECS, job.compression);
        self.add("partitioner", (job.partitioner != Partitioner::Same).then_some(job.partitioner));
    }

    fn add_ranges(&mut self, job: &Job) {
        let mut entries = Vec::new();
        for slice in &job.slices {
            let Bounds::Ranges { ranges, .. } = &slice.bounds else { unreachable!("a frozen job has exact ranges") };
            let topic = if job.slices.len() > 1 { format!("{}:", slice.topic) } else { String::new() };
            for (partition, ranges) in ranges {
                entries
                    .extend(ranges.iter().map(|range| format!("{topic}{partition}:{}-{}", range.start, range.end - 1)));
            }
        }
        self.add("range", entries.is_empty().then_some("none"));
        self.add("range", entries.chunks(MAX_RANGES_PER_FLAG).map(|entries| entries.join(",")));
    }

    fn add_rules(&mut self, rules: &Rules) {
        let file_of =
            |list: &IdList| if let IdList::File(path) = list { Some(path.display().to_string()) } else { None };
        self.add("id", &rules.id);
        self.add("skip-ids", rules.skip_ids.iter().filter_map(file_of));
        self.add("only-ids", rules.only_ids.iter().filter_map(file_of));
        self.add("ids-column", &rules.ids_columns);
        self.add("ids-pattern", &rules.ids_pattern);
        self.add("filter", &rules.filter);
        self.add_choice("undecided", &IF_UNDECIDED, rules.undecided);
        self.add_choice("overtaken", &IF_OVERTAKEN, rules.overtaken);
        self.add_choice("repeated", &IF_REPEATED, rules.repeated);
        let expected = rules.expect.as_ref().map(|span| match (span.start(), span.end()) {
            (least, most) if least == most => least.to_string(),
            (least, most) => format!("{least}-{most}"),
        });
        self.add("expect", expected);
    }

    /// Adds the flag with the name that `choices` have for `value`, unless that is the default.
    fn add_choice<T: Default + PartialEq>(&mut self, flag: &str, choices: &[(&str, T)], value: T) {
        let choice = choices.iter().find(|(_, choice)| *choice == value && value != T::default());
        self.add(flag, choice.map(|(name, _)| name));
    }

    /// Adds the flag once for each value. A value that would pass for a flag is joined to it.
    fn add(&mut self, flag: &str, values: impl IntoIterator<Item = impl ToString>) {
        for value in values.into_iter().map(|value| value.to_string()) {
            if value.starts_with('-') && value != "-" {
                self.0.push(format!("--{flag}={value}"));
            } else {
                self.0.extend([format!("--{flag}"), value]);
            }
        }
    }
}
