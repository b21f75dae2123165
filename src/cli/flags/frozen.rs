//! The frozen command: the one that resumes or verifies exactly this run.

use clap::parser::ValueSource;
use kreplay::replay::plan::Plan;
use kreplay::{Config, time};

use super::JobFlags;
use super::choosing::IdsDigest;
use crate::cli::Context;

/// Flags that are repeated as they were typed. None can hold a secret.
const CARRIED: [&str; 20] = [
    "isolation",
    "id",
    "skip_ids",
    "only_ids",
    "ids_column",
    "ids_pattern",
    "filter",
    "undecided",
    "overtaken",
    "repeated",
    "expect",
    "create_destination",
    "destination_group",
    "timestamps",
    "compression",
    "partitioner",
    "shard",
    "messages_per_second",
    "bytes_per_second",
    "progress_every",
];
/// Linux limits one argument to 128 KiB.
const RANGES_PER_FLAG: usize = 100;

/// The flags, without the program and the command.
pub struct Frozen(Vec<String>);

impl Frozen {
    pub fn new(context: &Context, flags: &JobFlags, config: &Config, plan: &Plan) -> Self {
        let slice = &plan.job.slice;
        let mut words = flag("source", &slice.topic);
        words.extend(flag("destination", &plan.job.destination));
        words.extend(flag("job-id", &plan.provenance.job_id));
        words.extend(ranges(plan));
        for (name, bound) in [("start-timestamp", slice.window.from), ("end-timestamp", slice.window.until)] {
            words.extend(bound.into_iter().flat_map(|bound| flag(name, &time::show(bound))));
        }
        for id in CARRIED.into_iter().filter(|id| context.typed.value_source(id) == Some(ValueSource::CommandLine)) {
            let name = id.replace('_', "-");
            match id {
                "create_destination" => words.push(format!("--{name}")),
                _ => words.extend(
                    context
                        .typed
                        .get_raw(id)
                        .into_iter()
                        .flatten()
                        .flat_map(|value| flag(&name, &value.to_string_lossy())),
                ),
            }
        }
        // The ranges end where the group stood. Its name says whose progress a skip list is checked against.
        if let Some(group) = slice.consumer().filter(|_| plan.job.selection.skip_ids.is_some()) {
            words.extend(flag("end-group", group));
        }
        if plan.job.selection.has_lists() {
            words.extend(flag("ids-digest", &IdsDigest::of(&plan.job.selection).to_string()));
        }
        let allowed: Vec<_> = context.allowed().0.iter().map(|risk| risk.code().as_str()).collect();
        if !allowed.is_empty() {
            words.extend(flag("allow", &allowed.join(",")));
        }
        words.extend(context.connect.words(config));
        words.extend(flags.other_cluster.words());
        words.extend(context.ui.json.then(|| "--json".into()));
        Self(words)
    }

    pub fn words(&self, command: &str) -> Vec<String> {
        ["kreplay".into(), command.into()].into_iter().chain(self.0.iter().cloned()).collect()
    }
}

fn ranges(plan: &Plan) -> Vec<String> {
    let entries = plan.extents.iter().flat_map(|extent| {
        extent.ranges.iter().map(|range| format!("{}:{}-{}", extent.partition, range.start, range.end - 1))
    });
    let entries: Vec<_> = entries.collect();
    if entries.is_empty() {
        return flag("range", "none");
    }
    entries.chunks(RANGES_PER_FLAG).flat_map(|entries| flag("range", &entries.join(","))).collect()
}

/// A flag and its value, joined where the value would pass for a flag.
pub fn flag(name: &str, value: &str) -> Vec<String> {
    if value.starts_with('-') && value != "-" {
        vec![format!("--{name}={value}")]
    } else {
        vec![format!("--{name}"), value.into()]
    }
}

#[test]
fn every_flag_of_a_replay_is_carried_or_left_out_on_purpose() {
    use clap::Args;
    let frozen_into_ranges = ["partition", "start", "end", "start_group", "end_group", "range", "lateness"];
    let resolved = ["source", "destination", "job_id", "start_timestamp", "end_timestamp", "ids_digest"];
    let rehearsal = ["dry_run", "preview"];
    let accounted = [&CARRIED[..], &frozen_into_ranges, &resolved, &rehearsal].concat();
    let command = JobFlags::augment_args(clap::Command::new("replay"));
    let ids: Vec<_> = command.get_arguments().map(|arg| arg.get_id().as_str()).collect();
    let forgotten = ids.iter().filter(|id| !accounted.contains(id) && !id.starts_with("destination_"));
    assert_eq!(forgotten.collect::<Vec<_>>(), [""; 0].each_ref());
    assert!(accounted.iter().all(|id| ids.contains(id)));
}
