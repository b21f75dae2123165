//! `scan`: a survey for its own sake.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::consumer::ConsumerChecks;
use super::slice::{PartitionRanges, list_partitions};
use super::survey::{Chooser, Collector, Selection, Survey, Surveyor};
use super::{Observer, Slice};
use crate::client::Scanner;
use crate::error::Allowed;
use crate::read::for_partitions;
use crate::{Client, Code, Error, Result, Risk};

pub struct ScanPlan {
    pub extents: Vec<PartitionRanges>,
    slice: Slice,
    scanner: Scanner,
    observer: Observer,
}

pub async fn plan(slice: &Slice, client: &Client, observer: &Observer) -> Result<ScanPlan> {
    let scanner = Scanner::new(&client.topic(&slice.topic).await?, slice.isolation);
    let extents = slice.freeze(&scanner, observer).await?;
    extents.iter().try_for_each(|extent| extent.check_retained(&slice.topic))?;
    Ok(ScanPlan { extents, slice: slice.clone(), scanner, observer: observer.clone() })
}

impl ScanPlan {
    pub async fn run(&self, selection: &Selection, collector: Arc<impl Collector>) -> Result<Survey> {
        let surveyor = Surveyor {
            scanner: &self.scanner,
            extents: &self.extents,
            isolation: self.slice.isolation,
            selection,
            chooser: Chooser { window: self.slice.window, ..Chooser::default() },
            observer: &self.observer,
        };
        if !selection.decides_late() {
            return surveyor.run(collector).await;
        }
        // Whether a record is overtaken or a repeat shows only later, so the chosen ones are collected in a second reading.
        let mut survey = surveyor.run(Arc::new(())).await?;
        let choosers: BTreeMap<_, _> =
            survey.partitions.iter().map(|(&partition, found)| (partition, found.chosen.clone())).collect();
        let was_chosen = move |record: &crate::Record<'_>| choosers[&record.partition].contains(record.offset);
        let settled = Selection { predicate: Some(Arc::new(was_chosen)), ..Selection::default() };
        let second = Surveyor { selection: &settled, ..surveyor }.run(collector).await?;
        for (found, again) in survey.partitions.values_mut().zip(second.partitions.values()) {
            found.findings.settle(&again.findings);
        }
        survey.total.settle(&second.total);
        Ok(survey)
    }

    /// A scan writes nothing, so doubts about its rules are only warnings, unless something will rest on it: its count
    /// is to prove something, or its output `is_list` for a later run.
    pub async fn check(&self, survey: &Survey, selection: &Selection, is_list: bool, allowed: &Allowed) -> Result<()> {
        let total = &survey.total;
        let unexpected = survey.unexpected_count();
        let is_proof = selection.expect.is_some() && unexpected.is_none();
        let mut lenient = allowed.clone();
        if !is_proof {
            lenient.0.extend([Risk::Empty, Risk::Gaps]);
        }
        self.observer.pass_on_all(self.slice.check_window_retained(&self.extents, &lenient)?);
        if !is_proof && !is_list {
            lenient.0.extend([Risk::Unmatched, Risk::RepeatedIds, Risk::AmbiguousOffsets]);
        }
        survey.check_gaps(allowed, &self.observer)?;
        survey.check_undecided(is_proof || is_list, &self.observer)?;
        if self.slice.window.is_bounded() && total.account.records == total.outside_window {
            self.observer.pass_on(self.slice.window.check_empty(&self.slice.topic, &lenient)?);
        }
        survey.check_lists(&lenient, self.slice.shard.is_some() && !is_proof, &self.observer)?;
        survey.check_overtaken(&self.observer)?;
        let (scanner, slice, extents) = (&self.scanner, &self.slice, &self.extents[..]);
        let only_warnings = Allowed([Risk::Unread, Risk::StaleList].into());
        self.observer
            .pass_on_all(ConsumerChecks { scanner, slice, extents, selection, survey }.run(&only_warnings).await?);
        if is_proof {
            self.warn_of_unread().await?;
        }
        unexpected.map_or(Ok(()), |message| Err(Error::difference(Code::Expect, message)))
    }

    /// A count that ends at a group's commits proves nothing about the records of the slice that lie after them.
    async fn warn_of_unread(&self) -> Result<()> {
        let Some(group) = self.slice.consumer() else { return Ok(()) };
        let looks = self.extents.iter().map(|extent| async move {
            let is_in_window = |record: &crate::Record<'_>| self.slice.window.admits(record);
            let first = self.scanner.first_record(extent.partition, extent.left_to_group.clone(), is_in_window).await?;
            Ok(first.map(|_| extent.partition))
        });
        let behind: Vec<_> = for_partitions(looks.collect()).await?.into_iter().flatten().collect();
        if !behind.is_empty() {
            let partitions = list_partitions(&behind);
            let message = format!(
                "group {group} has yet to read records of the slice in {partitions}, and they are not counted; scan again once it has caught up"
            );
            self.observer.warn(Code::Unread, message);
        }
        Ok(())
    }
}
