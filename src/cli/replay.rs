//! `kreplay replay`.

use std::time::{Duration, Instant};

use kreplay::replay::Counts;
use kreplay::replay::copy::{Preview, Summary, copy};
use kreplay::replay::plan::{Plan, plan};
use kreplay::{Code, Result, Warning};
use serde_json::{Value, json};

use super::flags::{Frozen, JobFlags};
use super::report::{self, RecordPrinter, Reporter, counted};
use super::text::{command, count};
use super::ui::{JSON_VERSION, Ui};
use super::{Context, Exit};

/// A longer command is printed once, with the plan.
const MAX_REPEATED_COMMAND: usize = 800;

pub async fn run(context: &Context, flags: JobFlags) -> Result<Exit> {
    let (ui, began) = (&context.ui, Instant::now());
    let reporter = Reporter::new(ui, flags.progress_every);
    let planning = async {
        let connected = flags.connect(context, reporter.observer()).await?;
        Ok((plan(&connected.job, &connected.source, &connected.destination).await?, connected.config))
    };
    let (plan, config) = context.signals.interruptible(planning).await?;
    let frozen = Frozen::new(context, &flags, &config, &plan);
    ui.clear_bar();
    show_plan(ui, &plan, &frozen);
    reporter.release_warnings();
    // Without the plan, nobody has the frozen command, or a generated job id.
    context.check_output()?;

    let printer = plan.job.dry_run.then(|| RecordPrinter::new(ui.clone(), flags.preview));
    let summary = copy(&plan, &context.signals.received, printer.as_ref().map(|printer| printer as &dyn Preview)).await;
    ui.clear_bar();
    match &summary.stopped_by {
        Some(error) => ui.error(error),
        None => warn_of_no_commit(ui, &plan, &summary),
    }
    ui.event(summary_json(&plan, &summary, &frozen));
    show_summary(ui, &plan, &summary, began.elapsed());
    show_next_step(ui, &plan, &summary, &frozen);
    Ok(match &summary.stopped_by {
        None if plan.job.dry_run => context.after_printing(),
        None => context.after_writing(&format!(
            "the replay is complete; to prove the result:\n{}",
            command(&frozen.words("verify"))
        )),
        Some(error) if summary.has_sent => Exit::EndedAfterWriting(error.kind()),
        Some(error) => Exit::Ended(error.kind()),
    })
}

fn show_plan(ui: &Ui, plan: &Plan, frozen: &Frozen) {
    let (job, destination, source) = (&plan.job, &plan.destination, plan.source().client());
    let settings = destination.settings.as_ref().filter(|_| destination.topic.is_none()).map(|settings| &settings.0);
    if ui.json {
        let mut event = report::plan_json("replay", &job.slice, &plan.extents, source);
        event["destination"] = json!(job.destination);
        event["destination_cluster_id"] = json!(destination.client.cluster_id());
        event["create_destination"] =
            json!(settings.map(|settings| json!({ "partitions": destination.partition_count, "settings": settings })));
        (event["job_id"], event["dry_run"]) = (json!(plan.provenance.job_id), json!(job.dry_run));
        event["destination_group"] = json!(plan.destination_group.as_ref().map(|group| {
            let commits = group.first_commits.iter();
            let commits = commits.map(|(partition, offset)| json!({ "partition": partition, "offset": offset }));
            json!({ "group": group.name(), "first_commits": commits.collect::<Vec<_>>() })
        }));
        event["choice"] = json!(plan.survey.as_ref().map(report::choice_json));
        event["resume"] = json!(frozen.words("replay"));
        return ui.event(event);
    }

    let mut lines = report::plan_lines(&job.slice, &plan.extents, source);
    lines.push(format!("Destination  {} in cluster {}", job.destination, destination.client.cluster_id()));
    if let Some(settings) = settings {
        let partitions = counted(destination.partition_count as u64, "partition");
        lines.push(format!(
            "             {} be created with {partitions} and",
            if job.dry_run { "would" } else { "will" }
        ));
        lines.extend(settings.iter().map(|(name, value)| format!("               {name}={value}")));
        lines.push("               and no limit on timestamps".into());
    }
    if let Some(group) = &plan.destination_group {
        let change = match group.first_commits.len() as u64 {
            0 => "keeps its commits".into(),
            lacking => format!("starts at the replay's first record in {}", counted(lacking, "partition")),
        };
        lines.push(format!("Consumer     group {} {change}", super::text::escaped(group.name())));
    }
    lines.push(format!("Job          {}", super::text::escaped(&plan.provenance.job_id)));
    lines.extend([String::new(), report::plan_table(&plan.extents), String::new()]);
    if let Some(survey) = plan.survey.as_ref().filter(|_| job.selection.has_rules()) {
        lines.extend(report::choice_lines(survey).into_iter().chain([String::new()]));
    }
    lines.push(format!("The frozen command, which {} exactly this:", if job.dry_run { "replays" } else { "resumes" }));
    lines.push(format!("  {}\n", command(&frozen.words("replay"))));
    ui.result(lines.join("\n"));
}

fn with_counts(mut object: Value, counts: Counts) -> Value {
    counts.named().into_iter().for_each(|(name, count)| object[name] = json!(count));
    object
}

fn summary_json(plan: &Plan, summary: &Summary, frozen: &Frozen) -> Value {
    let partitions = summary.partitions.iter().map(|partition| {
        let mut object = with_counts(report::extent_json(&partition.extent), partition.counts);
        object["next_offset"] = json!(partition.next_offset);
        object
    });
    let head = json!({
        "type": "summary",
        "version": JSON_VERSION,
        "complete": summary.stopped_by.is_none(),
        "dry_run": plan.job.dry_run,
        "job_id": plan.provenance.job_id,
        "offsets": summary.counts().total(),
    });
    let mut event = with_counts(head, summary.counts());
    (event["partitions"], event["resume"]) = (partitions.collect(), json!(frozen.words("replay")));
    event
}

fn show_summary(ui: &Ui, plan: &Plan, summary: &Summary, took: Duration) {
    let (counts, destination) = (summary.counts(), &plan.job.destination);
    let (records, took) = (counted(counts.written, "record"), format!("{:.1}s", took.as_secs_f64()));
    let mut lines = vec![match (plan.job.dry_run, &summary.stopped_by) {
        (true, None) => format!("Dry run: would write {records} to {destination}. Nothing was written."),
        (true, Some(_)) => "The dry run stopped early. Nothing was written.".into(),
        (false, None) => format!("Done: wrote {records} to {destination} in {took}."),
        (false, Some(_)) => format!("Not finished: wrote {records} to {destination} in {took}."),
    }];
    if counts.written != counts.total() {
        let label =
            |name| if name == "written" && plan.job.dry_run { "to be written" } else { report::counter_label(name) };
        lines.push(format!("Of {} in the slice:", counted(counts.total(), "offset")));
        lines.extend(report::tally(counts.named().map(|(name, number)| (label(name), number))));
    }
    let mut unfinished = summary.partitions.iter().filter_map(|part| Some((part, part.next_offset?))).peekable();
    if unfinished.peek().is_some() {
        let rows = unfinished.map(|(part, next)| {
            let Counts { written, unknown, remaining, .. } = part.counts;
            vec![part.extent.partition.to_string(), next.to_string(), count(written), count(unknown), count(remaining)]
        });
        lines.push(format!(
            "\n{}",
            report::short_table(&["PARTITION", "NEXT", "WRITTEN", "UNKNOWN", "REMAINING"], rows)
        ));
    }
    ui.result(lines.join("\n"));
}

fn show_next_step(ui: &Ui, plan: &Plan, summary: &Summary, frozen: &Frozen) {
    let (purpose, name) = match &summary.stopped_by {
        _ if plan.job.dry_run || ui.json => return,
        Some(error) if error.kind() == kreplay::ErrorKind::Difference => ("to list the damage", "verify"),
        Some(error) if error.kind() == kreplay::ErrorKind::Refused && !summary.has_sent => return,
        Some(_) => ("to finish with no record written twice", "replay"),
        None => ("to prove the result", "verify"),
    };
    let line = command(&frozen.words(name));
    if line.len() <= MAX_REPEATED_COMMAND {
        ui.hint(format!("{purpose}:\n{line}"));
    } else {
        ui.hint(format!("{purpose}, run the frozen command above as `kreplay {name} ...`"));
    }
}

fn warn_of_no_commit(ui: &Ui, plan: &Plan, summary: &Summary) {
    let (counts, destination) = (summary.counts(), &plan.job.destination);
    let is_unread = plan.reading_groups.as_ref().is_some_and(|groups| groups.iter().all(|group| !group.has_commit));
    if !is_unread
        || plan.destination_group.is_some()
        || plan.job.dry_run
        || plan.destination.is_source
        || counts.written + counts.already_written == 0
    {
        return;
    }
    let message = format!(
        "no group has a commit on {destination}, so a consumer on Kafka's default auto.offset.reset=latest would \
         skip the whole replay. Before it starts, run the frozen command again with --destination-group and its group"
    );
    ui.warning(&Warning::new(Code::NoCommit, message));
}
