//! `kreplay verify`.

use std::ops::Range;

use kreplay::replay::Verification;
use kreplay::replay::job::Job;
use kreplay::replay::verify::{Damage, Verifier, prepare};
use kreplay::{Client, Code, Error, Result};
use serde_json::{Value, json};

use super::flags::JobFlags;
use super::report::{self, Reporter, counted};
use super::text::{count, escaped};
use super::ui::{JSON_VERSION, Ui};
use super::{Context, Exit};

pub async fn run(context: &Context, flags: JobFlags) -> Result<Exit> {
    let ui = &context.ui;
    let Some(job_id) = &flags.job_id else {
        return Err(Error::invalid(Code::Usage, "verify needs the --job-id of the replay that it checks")
            .with_hint("it is in the replay's frozen command, and in the header x-replay-job-id of its records"));
    };
    let reporter = Reporter::new(ui, None);
    let planning = async {
        let connected = flags.connect(context, reporter.observer()).await?;
        Ok((prepare(&connected.job, &connected.source, &connected.destination).await?, connected))
    };
    let (verifier, connected) = context.signals.interruptible(planning).await?;
    show_plan(ui, &connected.job, job_id, &verifier, &connected.source);
    reporter.release_warnings();

    let outcome = context.signals.interruptible(verifier.run()).await;
    ui.clear_bar();
    let mut summary = json!({
        "type": "summary", "version": JSON_VERSION, "complete": outcome.is_ok(), "job_id": job_id, "exact": false,
    });
    let error = match outcome {
        Ok(verification) => {
            show_differences(ui, &verification);
            show_proof(ui, &verification, &mut summary);
            (!verification.is_exact()).then(|| difference(&verification))
        }
        Err(error) => Some(error),
    };
    error.iter().for_each(|error| ui.error(error));
    ui.event(summary);
    Ok(error.map_or_else(|| context.after_printing(), |error| Exit::Ended(error.kind())))
}

fn show_plan(ui: &Ui, job: &Job, job_id: &str, verifier: &Verifier, source: &Client) {
    let cluster_id = verifier.destination.client().cluster_id();
    let mut event = report::plan_json("verify", &job.slice, &verifier.extents, source);
    (event["destination"], event["destination_cluster_id"]) = (json!(job.destination), json!(cluster_id));
    event["job_id"] = json!(job_id);
    ui.event(event);
    let mut lines = report::plan_lines(&job.slice, &verifier.extents, source);
    lines.push(format!("Destination  {} in cluster {cluster_id}", job.destination));
    lines.push(format!("Job          {}\n", escaped(job_id)));
    ui.result(lines.join("\n"));
}

fn name(kind: Damage) -> &'static str {
    match kind {
        Damage::Missing => "missing",
        Damage::Doubled => "doubled",
        Damage::Altered => "altered",
        Damage::Reordered => "reordered",
        Damage::Unexpected => "unexpected",
    }
}

fn damage_counts(verification: &Verification) -> [(&'static str, u64); 5] {
    [
        (Damage::Missing, verification.missing()),
        (Damage::Doubled, verification.doubled()),
        (Damage::Altered, verification.altered()),
        (Damage::Reordered, verification.reordered()),
        (Damage::Unexpected, verification.unexpected()),
    ]
    .map(|(kind, number)| (name(kind), number))
}

/// Neighbours joined.
fn runs(offsets: impl Iterator<Item = i64>) -> impl Iterator<Item = Range<i64>> {
    let mut offsets = offsets.peekable();
    std::iter::from_fn(move || {
        let mut run = offsets.next().map(|first| first..first + 1)?;
        while offsets.next_if_eq(&run.end).is_some() {
            run.end += 1;
        }
        Some(run)
    })
}

fn show_differences(ui: &Ui, verification: &Verification) {
    let by_source =
        verification.damage.iter().map(|((kind, partition), offsets)| (name(*kind), "source", *partition, offsets));
    // These name no source offset, so they are listed by where they lie.
    let garbled = verification
        .garbled
        .iter()
        .map(|(partition, offsets)| (name(Damage::Unexpected), "destination", *partition, offsets));
    let rows = by_source
        .chain(garbled)
        .flat_map(|(kind, side, partition, offsets)| runs(offsets.iter()).map(move |run| (kind, side, partition, run)));
    if ui.json {
        rows.for_each(|(kind, side, partition, run)| {
            ui.event(json!({
                "type": "difference", "kind": kind, "side": side, "partition": partition,
                "first_offset": run.start, "last_offset": run.end - 1,
            }));
        });
    } else if !verification.is_exact() {
        let cells = rows.map(|(kind, side, partition, run)| {
            let numbers = [partition.into(), run.start, run.end - 1].map(|number| number.to_string());
            [kind.into(), side.into()].into_iter().chain(numbers).chain([count(run.end - run.start)]).collect()
        });
        ui.result(
            report::short_table(&["DIFFERENCE", "OFFSETS OF", "PARTITION", "FIRST", "LAST", "RECORDS"], cells) + "\n",
        );
    }
}

fn show_proof(ui: &Ui, verification: &Verification, summary: &mut Value) {
    let fields = |proof: kreplay::replay::verify::PartitionProof, object: &mut Value| {
        (object["expected"], object["found"]) = (json!(proof.source.count), json!(proof.destination.count));
        object["source_digest"] = json!(format!("{:032x}", proof.source.digest));
        object["destination_digest"] = json!(format!("{:032x}", proof.destination.digest));
    };
    let total = verification.total();
    summary["exact"] = json!(verification.is_exact());
    fields(total, summary);
    damage_counts(verification).into_iter().for_each(|(name, number)| summary[name] = json!(number));
    summary["outside_slice"] = json!(verification.outside_slice);
    summary["forwarded"] = json!(verification.forwarded);
    let partitions = verification.partitions.iter().map(|(partition, proof)| {
        let mut object = json!({ "partition": partition });
        fields(*proof, &mut object);
        object
    });
    summary["partitions"] = partitions.collect();

    let sides = [("source", total.source), ("destination", total.destination)];
    let rows = sides.map(|(side, found)| vec![side.into(), count(found.count), format!("{:032x}", found.digest)]);
    ui.table(&["SIDE", "RECORDS", "DIGEST"], rows);
    if verification.outside_slice > 0 {
        let others = counted(verification.outside_slice, "record");
        ui.result(format!(
            "\nNot compared: {others} of this job from other partitions, or from offsets that are gone."
        ));
    }
    if verification.forwarded > 0 {
        let copies = counted(verification.forwarded, "record");
        ui.result(format!("\nNot counted: {copies} that another producer wrote with this job's headers."));
    }
    if verification.is_exact() {
        ui.result(format!("\nExact: {}, each once, unchanged and in order.", counted(total.source.count, "record")));
    }
}

fn difference(verification: &Verification) -> Error {
    let found = damage_counts(verification).into_iter().filter(|(_, number)| *number > 0);
    let found: Vec<_> = found.map(|(name, number)| format!("{} {name}", count(number))).collect();
    let error =
        Error::difference(Code::Differs, format!("the destination differs from the source: {}", found.join(", ")));
    if verification.causes.is_empty() { error } else { error.with_hint(verification.causes.join("\n")) }
}
