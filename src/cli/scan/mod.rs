//! `kreplay scan`.

mod histogram;
mod listing;

use std::sync::Arc;
use std::time::Duration;

use kreplay::replay::Observer;
use kreplay::replay::scan::{self, ScanPlan};
use kreplay::replay::survey::{Findings, Selection, Sighting, Survey};
use kreplay::time::parse_duration;
use kreplay::{Code, Result, time};
use serde_json::{Value, json};

use super::flags::{ChoosingFlags, SliceFlags};
use super::report::{self, RecordPrinter, Reporter};
use super::table::table;
use super::text::count;
use super::ui::{JSON_VERSION, Ui};
use super::{Context, Exit};
use histogram::Histogram;
use listing::{Ids, Records};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    slice: SliceFlags,

    /// Print only the first N records and count the rest
    #[arg(long, value_name = "N", conflicts_with_all = ["count_by", "print_ids"], display_order = 8)]
    preview: Option<u64>,

    /// Print a histogram in place of the records, with a bar for each span of this length
    #[arg(long, value_name = "DURATION", value_parser = parse_bar_span, display_order = 9)]
    count_by: Option<Duration>,

    /// Print each record's --id in place of the record, a line each, for --skip-ids to read
    #[arg(long, requires = "id", conflicts_with = "count_by", display_order = 10)]
    print_ids: bool,

    /// Print each partition's first chosen offset in place of the records, as a CSV for `group reset --from-file`
    #[arg(long, conflicts_with_all = ["count_by", "print_ids", "preview", "json"], display_order = 11)]
    export: bool,

    #[command(flatten)]
    choosing: ChoosingFlags,
}

fn parse_bar_span(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?).filter(|span| span.as_millis() > 0).ok_or("a bar spans 1ms or more".into())
}

pub async fn run(context: &Context, flags: Flags) -> Result<Exit> {
    let (ui, slice) = (&context.ui, flags.slice.slice()?);
    let reporter = Reporter::new(ui, None);
    let observer = reporter.observer();
    let mut selection = context.signals.interruptible(flags.choosing.selection(&observer)).await?;
    selection.only_report_overtaken();
    let client = context.client().await?;
    let plan = context.signals.interruptible(scan::plan(&slice, &client, &observer)).await?;
    ui.event(report::plan_json("scan", &slice, &plan.extents, &client));
    ui.status(report::plan_lines(&slice, &plan.extents, &client).join("\n") + "\n");
    reporter.release_warnings();

    // With an expectation the exit code is the result, so the count goes on when the reader has gone.
    let needs_reader = selection.expect.is_none();
    let printed_id = selection.id.clone().filter(|_| flags.print_ids);
    let ids = printed_id.map(|source| Arc::new(Ids::new(ui.clone(), source, needs_reader)));
    let outcome = context.signals.interruptible(read(ui, &flags, &plan, &selection, ids.clone(), needs_reader)).await;
    ui.clear_bar();
    let is_complete =
        outcome.as_ref().is_ok_and(|survey| survey.check_gaps(&context.allowed(), &Observer::default()).is_ok());
    let mut summary = json!({ "type": "summary", "version": JSON_VERSION, "complete": is_complete });
    let outcome = match outcome {
        Ok(survey) => {
            show_survey(ui, &survey, &flags);
            add_survey(&mut summary, &plan, &survey);
            let allowed = context.allowed();
            let checks = plan.check(&survey, &selection, flags.print_ids || flags.export, &allowed);
            let outcome = context.signals.interruptible(checks).await;
            if flags.export && outcome.is_ok() {
                export_first_offsets(ui, &slice.topic, &survey);
            }
            outcome.and_then(|()| ids.map_or(Ok(()), |ids| ids.check_all_printed(selection.undecided)))
        }
        Err(error) if error.is(Code::Output) => Ok(()),
        Err(error) => Err(error),
    };
    outcome.as_ref().err().iter().for_each(|error| ui.error(error));
    ui.event(summary);
    Ok(outcome.map_or_else(|error| Exit::Ended(error.kind()), |()| context.after_printing()))
}

async fn read(
    ui: &Arc<Ui>,
    flags: &Flags,
    plan: &ScanPlan,
    selection: &Selection,
    ids: Option<Arc<Ids>>,
    needs_reader: bool,
) -> Result<Survey> {
    if let Some(span) = flags.count_by {
        let histogram = Arc::new(Histogram::new(span));
        let survey = plan.run(selection, histogram.clone()).await?;
        ui.clear_bar();
        histogram.show(ui);
        Ok(survey)
    } else if let Some(ids) = ids {
        plan.run(selection, ids).await
    } else if flags.export {
        plan.run(selection, Arc::new(())).await
    } else {
        let printer = RecordPrinter::new(ui.clone(), flags.preview);
        plan.run(selection, Arc::new(Records { ui: ui.clone(), printer, needs_reader })).await
    }
}

/// In the form of Kafka's own export. No topic's name needs quoting.
fn export_first_offsets(ui: &Ui, topic: &str, survey: &Survey) {
    let firsts = survey.partitions.values().filter_map(|found| found.findings.first);
    let rows = firsts.map(|first| format!("{topic},{},{}\n", first.partition, first.offset));
    ui.raw(rows.collect::<String>().as_bytes());
}

fn show_survey(ui: &Ui, survey: &Survey, flags: &Flags) {
    let has_records_above = !flags.print_ids && !flags.export && flags.count_by.is_none() && flags.preview != Some(0);
    let rows = survey.partitions.iter().filter_map(|(partition, found)| {
        let Findings { chosen, first, last, .. } = found.findings;
        let (first, last) = (first?, last?);
        let times = [first, last].map(|record| record.timestamp.map_or("-".into(), time::show));
        let numbers = [partition.to_string(), count(chosen), first.offset.to_string(), last.offset.to_string()];
        Some(numbers.into_iter().chain(times).collect())
    });
    let mut lines = Vec::new();
    if survey.total.chosen > 0 {
        lines.extend(has_records_above.then(String::new));
        lines.push(table(&["PART", "RECORDS", "FIRST", "LAST", "FIRST TIME", "LAST TIME"], rows) + "\n");
    }
    lines.extend(report::choice_lines(survey));
    let others = report::tally(non_records(&survey.total).map(|(name, number)| (report::counter_label(name), number)));
    if !others.is_empty() {
        lines.extend(["Offsets that hold no record:".into()].into_iter().chain(others));
    }
    if flags.print_ids || flags.export { ui.status(lines.join("\n")) } else { ui.result(lines.join("\n")) }
}

fn non_records(findings: &Findings) -> [(&'static str, u64); 4] {
    let account = findings.account;
    [("aborted", account.aborted), ("markers", account.markers), ("absent", account.absent), ("lost", account.lost)]
}

fn add_counts(object: &mut Value, findings: &Findings) {
    let records =
        [("chosen", findings.chosen), ("filtered", findings.filtered()), ("outside_window", findings.outside_window)];
    records.into_iter().chain(non_records(findings)).for_each(|(name, number)| object[name] = json!(number));
}

fn add_survey(summary: &mut Value, plan: &ScanPlan, survey: &Survey) {
    summary["offsets"] = json!(kreplay::replay::slice::total_len(&plan.extents));
    add_counts(summary, &survey.total);
    summary["choice"] = report::choice_json(survey);
    let sighting = |record: Sighting| json!({ "offset": record.offset, "timestamp": record.timestamp });
    let partitions = plan.extents.iter().map(|extent| {
        let (findings, mut object) = (&survey.partitions[&extent.partition].findings, report::extent_json(extent));
        add_counts(&mut object, findings);
        (object["first"], object["last"]) = (json!(findings.first.map(sighting)), json!(findings.last.map(sighting)));
        object
    });
    summary["partitions"] = partitions.collect();
}
