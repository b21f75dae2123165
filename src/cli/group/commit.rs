//! What a reset and an undo share: plan, wait, show, save the undo file, commit, report.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kreplay::group::{ChangeOutcome, CommitOutcome, Execution};
use kreplay::time::parse_duration;
use kreplay::{Client, Code, Error, OffsetChange, ResetPlan, Result, time};
use serde_json::{Value, json};

use super::preview;
use super::saved_undo::{self, SavedUndo};
use crate::cli::remedies::spelled;
use crate::cli::text::count;
use crate::cli::ui::JSON_VERSION;
use crate::cli::{Context, Exit};

pub const HEADING: &str = "Committing";

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Commit the new offsets
    #[arg(long, help_heading = HEADING)]
    execute: bool,

    /// Only show what would change, which is the default
    #[arg(long, conflicts_with = "execute", help_heading = HEADING)]
    dry_run: bool,

    /// Wait this long for the group's members to leave
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = HEADING)]
    wait: Option<Duration>,

    /// Where to save the previous offsets; - is stdout [default: kreplay-undo-TIME.json]
    #[arg(long, value_name = "PATH", help_heading = HEADING)]
    undo_file: Option<PathBuf>,
}

impl Flags {
    pub fn saves_to_stdout(&self) -> bool {
        self.execute && self.undo_file.as_deref() == Some(Path::new(saved_undo::STDOUT))
    }
}

/// What was asked for, as far as the output depends on it.
pub struct Intent {
    /// In words, such as "Reset to the log start".
    pub action: String,
    pub time_ms: Option<i64>,
    pub export: Option<ExportOptions>,
}

pub struct ExportOptions {
    pub with_groups: bool,
    /// It holds the present commits.
    pub is_backup: bool,
}

/// A commit that was begun.
struct Attempt<'a> {
    saved_undo: SavedUndo,
    execution: Execution<'a>,
}

pub async fn run(
    context: &Context,
    flags: &Flags,
    intent: &Intent,
    make_plan: impl AsyncFn(&Client) -> Result<ResetPlan>,
) -> Result<Exit> {
    if let Some(path) = &flags.undo_file {
        saved_undo::check_path(path)?;
    }
    let client = context.client().await?;
    let plan = context.signals.interruptible(plan_after_waiting(context, flags, intent, &client, make_plan)).await?;

    let ui = &context.ui;
    ui.event(json!({
        "type": "plan",
        "version": JSON_VERSION,
        "cluster_id": client.cluster_id(),
        "groups": Vec::from_iter(plan.groups()),
        "timestamp": intent.time_ms,
        "dry_run": !flags.execute,
    }));
    ui.status(format!("{}, in cluster {}", intent.action, client.cluster_id()));
    preview::print(ui, &plan, intent.export.is_some() || flags.saves_to_stdout());
    plan.warnings().iter().for_each(|warning| ui.warning(warning));

    let refusals = refusals(&plan, flags, intent);
    if !refusals.is_empty() {
        return Ok(report(context, flags, &plan, None, &refusals));
    }
    if let Some(options) = &intent.export {
        let export = plan.export(options.with_groups);
        export.warning.iter().for_each(|warning| ui.warning(warning));
        ui.raw(export.csv.as_bytes());
    }
    if !flags.execute {
        ui.hint("this was a preview; add --execute to commit it");
        return Ok(report(context, flags, &plan, None, &[]));
    }
    Ok(match commit(context, flags, &client, &plan).await {
        Ok(attempt) => report(context, flags, &plan, Some(&attempt), &attempt.execution.errors),
        Err(error) => report(context, flags, &plan, None, &[error]),
    })
}

/// A backup only reads, so it needs no right to commit.
fn refusals(plan: &ResetPlan, flags: &Flags, intent: &Intent) -> Vec<Error> {
    let only_reads = !flags.execute && intent.export.as_ref().is_some_and(|export| export.is_backup);
    plan.refusals().iter().filter(|refusal| !(only_reads && refusal.is(Code::NotAuthorized))).cloned().collect()
}

async fn plan_after_waiting(
    context: &Context,
    flags: &Flags,
    intent: &Intent,
    client: &Client,
    make_plan: impl AsyncFn(&Client) -> Result<ResetPlan>,
) -> Result<ResetPlan> {
    let started = Instant::now();
    loop {
        let plan = make_plan(client).await?;
        let refusals = refusals(&plan, flags, intent);
        let waiting_helps = !refusals.is_empty() && refusals.iter().all(|refusal| refusal.is(Code::LiveGroup));
        let left = flags.wait.unwrap_or_default().saturating_sub(started.elapsed());
        if left.is_zero() || !waiting_helps {
            return Ok(plan);
        }
        for refusal in &refusals {
            context.ui.status(spelled(refusal.message_text()).replace('\n', "\n  "));
        }
        let seconds = left.as_secs_f64().ceil() as i64;
        context.ui.status(format!("Waiting up to {} for the members to leave", time::show_span(seconds * 1000)));
        plan.wait_for_members(left).await?;
    }
}

/// An error means that nothing was sent.
async fn commit<'a>(context: &Context, flags: &Flags, client: &Client, plan: &'a ResetPlan) -> Result<Attempt<'a>> {
    context.check_output().map_err(|error| error.within("nothing was committed"))?;
    let checked = context.signals.interruptible(plan.check()).await?;
    let saved_undo = SavedUndo::save(context, client, plan, flags.undo_file.as_deref())?;
    Ok(Attempt { saved_undo, execution: checked.execute(&context.signals.received).await })
}

fn report(context: &Context, flags: &Flags, plan: &ResetPlan, attempt: Option<&Attempt<'_>>, errors: &[Error]) -> Exit {
    let ui = &context.ui;
    errors.iter().for_each(|error| ui.error(error));
    let written = attempt.filter(|attempt| attempt.execution.may_have_written());
    if let Some(Attempt { saved_undo, execution }) = written {
        let committed = execution.outcomes.iter().filter(|outcome| outcome.is_committed()).count();
        ui.status(format!("Partitions committed and read back: {}", count(committed as u64)));
        // After a failure the undo command is shown even with -q.
        if errors.is_empty() { ui.hint(saved_undo.hint()) } else { ui.way_out(saved_undo.hint()) }
    } else if flags.execute && errors.is_empty() {
        ui.status("The offsets are already as saved, so nothing was committed.");
    }
    ui.event(json!({
        "type": "summary",
        "version": JSON_VERSION,
        "complete": errors.is_empty(),
        "dry_run": !flags.execute,
        "reprocessed": plan.changes().map(OffsetChange::reprocessed).sum::<u64>(),
        "skipped": plan.changes().map(OffsetChange::skipped).sum::<u64>(),
        "undo": attempt.map(|attempt| &attempt.saved_undo.command),
        "partitions": Vec::from_iter(attempt.iter().flat_map(|attempt| &attempt.execution.outcomes).map(outcome_json)),
    }));
    match (errors.first(), written) {
        (None, None) => context.after_printing(),
        (None, Some(written)) => {
            context.after_writing(&format!("the offsets were committed; {}", written.saved_undo.hint()))
        }
        (Some(error), None) => Exit::Ended(error.kind()),
        (Some(error), Some(_)) => Exit::EndedAfterWriting(error.kind()),
    }
}

fn outcome_json(ChangeOutcome { change, outcome, .. }: &ChangeOutcome<'_>) -> Value {
    let (outcome, offset) = match outcome {
        CommitOutcome::Committed => ("committed", change.new_offset()),
        CommitOutcome::Unchanged => ("unchanged", change.old_offset()),
        CommitOutcome::NotSent => ("not-sent", change.old_offset()),
        CommitOutcome::Rejected(_) => ("rejected", change.old_offset()),
        CommitOutcome::Overwritten(offset) => ("overwritten", *offset),
        _ => ("unknown", None),
    };
    json!({
        "group": change.group(),
        "topic": change.topic(),
        "partition": change.partition(),
        "outcome": outcome,
        "offset": offset,
    })
}
