//! What a reset and an undo share: plan, wait, show, save the way back, commit, report.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kreplay::group::{Applied, Fate, offsets_file};
use kreplay::time::parse_duration;
use kreplay::{Client, Error, OffsetChange, ResetPlan, Result, time};
use serde_json::{Value, json};

use super::preview;
use super::saved_undo::{self, SavedUndo};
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
    pub fn is_preview(&self) -> bool {
        !self.execute
    }

    pub fn saves_to_stdout(&self) -> bool {
        self.execute && self.undo_file.as_deref() == Some(Path::new(saved_undo::STDOUT))
    }
}

/// What was asked for, as far as the output depends on it.
pub struct Intent {
    pub action: String,
    pub time_ms: Option<i64>,
    pub export: Option<Export>,
}

pub struct Export {
    pub with_groups: bool,
}

pub async fn run(
    context: &Context,
    flags: &Flags,
    intent: &Intent,
    draft: impl AsyncFn(&Client) -> Result<ResetPlan>,
) -> Result<Exit> {
    flags.undo_file.as_deref().map_or(Ok(()), saved_undo::check_path)?;
    let (client, ui) = (context.client().await?, &context.ui);
    let plan = context.signals.interruptible(plan_after_waiting(context, &client, flags.wait, draft)).await?;

    ui.event(json!({
        "type": "plan",
        "version": JSON_VERSION,
        "cluster_id": client.cluster_id(),
        "groups": plan.group_names(),
        "timestamp": intent.time_ms,
        "dry_run": !flags.execute,
    }));
    ui.status(format!("{}, in cluster {}", intent.action, client.cluster_id()));
    preview::print(ui, &plan, intent.export.is_some() || flags.saves_to_stdout());
    plan.warnings().iter().for_each(|warning| ui.warning(warning));

    let (errors, done) = match plan.refusals() {
        [] => match carry_out(context, &client, flags, intent, &plan).await {
            Ok(done) => (done.iter().flat_map(|(applied, _)| applied.errors()).collect(), done),
            Err(error) => (vec![error], None),
        },
        refusals => (refusals.to_vec(), None),
    };
    errors.iter().for_each(|error| ui.error(error));
    let written = done.as_ref().filter(|(applied, _)| applied.wrote());
    match written {
        _ if !flags.execute && errors.is_empty() => ui.hint("this was a preview; add --execute to commit it"),
        Some((applied, saved_undo)) => {
            let committed = applied.fates.iter().filter(|(_, fate)| matches!(fate, Fate::Committed)).count();
            ui.status(format!("Partitions committed and read back: {}", count(committed as u64)));
            // After a failure the way back is shown even with -q.
            if errors.is_empty() { ui.hint(saved_undo.hint()) } else { ui.way_out(saved_undo.hint()) }
        }
        None if errors.is_empty() => ui.status("The offsets are already as saved, so nothing was committed."),
        None => {}
    }
    ui.event(summary(flags, &plan, done.as_ref(), errors.is_empty()));
    Ok(match errors.first().map(Error::kind) {
        None => match written {
            Some((_, saved_undo)) => {
                context.after_writing(&format!("the offsets were committed; {}", saved_undo.hint()))
            }
            None => context.after_printing(),
        },
        Some(kind) if written.is_some() => Exit::EndedAfterWriting(kind),
        Some(kind) => Exit::Ended(kind),
    })
}

async fn plan_after_waiting(
    context: &Context,
    client: &Client,
    wait: Option<Duration>,
    draft: impl AsyncFn(&Client) -> Result<ResetPlan>,
) -> Result<ResetPlan> {
    let started = Instant::now();
    loop {
        let plan = draft(client).await?;
        let left = wait.unwrap_or_default().saturating_sub(started.elapsed());
        if left.is_zero() || !plan.only_members_object() {
            return Ok(plan);
        }
        plan.refusals().iter().for_each(|refusal| context.ui.status(refusal.to_string().replace('\n', "\n  ")));
        let seconds = left.as_secs_f64().ceil() as i64;
        context.ui.status(format!("Waiting up to {} for the members to leave", time::show_span(seconds * 1000)));
        plan.wait_for_members(left).await?;
    }
}

/// `None` for a preview. An error means that nothing was sent.
async fn carry_out<'a>(
    context: &Context,
    client: &Client,
    flags: &Flags,
    intent: &Intent,
    plan: &'a ResetPlan,
) -> Result<Option<(Applied<'a>, SavedUndo)>> {
    if let Some(Export { with_groups }) = intent.export {
        if with_groups && let Some(warning) = offsets_file::escaping_warning(&plan.group_names()) {
            context.ui.warning(&warning);
        }
        context.ui.raw(&offsets_file::export(plan.changes(), with_groups));
    }
    if !flags.execute {
        return Ok(None);
    }
    context.check_output().map_err(|error| error.within("nothing was committed"))?;
    context.signals.interruptible(plan.check_still_valid()).await?;
    let saved_undo = SavedUndo::save(context, client, plan, flags.undo_file.as_deref())?;
    Ok(Some((plan.apply(&context.signals.received).await, saved_undo)))
}

fn summary(flags: &Flags, plan: &ResetPlan, done: Option<&(Applied<'_>, SavedUndo)>, complete: bool) -> Value {
    let fates = done.iter().flat_map(|(applied, _)| &applied.fates);
    let partitions = fates.map(|(change, fate)| {
        let (outcome, offset) = match fate {
            Fate::Committed => ("committed", change.new_offset()),
            Fate::Untouched => ("unchanged", change.old_offset()),
            Fate::NotSent => ("not-sent", change.old_offset()),
            Fate::Rejected(_) => ("rejected", change.old_offset()),
            Fate::Unknown(_) => ("unknown", None),
            Fate::Overwritten(found) => ("overwritten", *found),
        };
        json!({
            "group": change.group,
            "topic": change.topic(),
            "partition": change.partition(),
            "outcome": outcome,
            "offset": offset,
        })
    });
    json!({
        "type": "summary",
        "version": JSON_VERSION,
        "complete": complete,
        "dry_run": !flags.execute,
        "reprocessed": plan.changes().map(OffsetChange::reprocessed).sum::<u64>(),
        "skipped": plan.changes().map(OffsetChange::skipped).sum::<u64>(),
        "undo": done.map(|(_, saved_undo)| &saved_undo.command),
        "partitions": partitions.collect::<Vec<_>>(),
    })
}
