//! Getting each record into the destination exactly once.
//!
//! The broker's sequence check serves as a compare-and-set. Every run of a job writes a stream under the same producer
//! id, with the sequence number that follows the stream's last batch. So a dead run's late request, another copy of the
//! job and this run all compete for one number, and the broker stores one batch. Whenever the answer does not prove
//! that it was ours, the log is read to learn it.
//!
//! A partition has one batch in flight. With more, a broker that has forgotten the producer would store the successor
//! of a refused batch, and leave a hole.

mod answers;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::identity::{Identity, NewProducers};
use super::outgoing::Outgoing;
use super::splicer::BatchSettings;
use super::target::{Target, TargetReader};
use crate::client::{Produced, Retry};
use crate::read::for_partitions;
use crate::record::Producer;
use crate::replay::ledger::{BatchReader, TargetState};
use crate::replay::plan::Plan;
use crate::replay::{Counts, Partitioner};
use crate::{Code, Error, Result, Risk, Topic};

pub struct Writer<'a> {
    plan: &'a Plan,
    recipe: Arc<BatchSettings>,
    reader: TargetReader<'a>,
    stop: &'a CancellationToken,
    targets: Vec<Mutex<Target>>,
    new_producers: NewProducers,
    can_read: AtomicBool,
    /// The caller has yet to be told if the destination turns out to overwrite timestamps.
    watches_timestamps: AtomicBool,
    pub has_sent: AtomicBool,
}

/// One batch's way into the log.
struct Delivery {
    outgoing: Outgoing,
    /// Used if the batch opens its stream.
    identity: Identity,
    /// It was sent, and may be there or may yet arrive.
    is_in_doubt: bool,
    stalls: u32,
    /// The broker has said that it lacks the stream's producer, and takes such a one on only at sequence number 0.
    starts_over: bool,
}

enum Step {
    Again,
    Done,
    /// These take its place.
    Replace(Vec<Outgoing>),
}

impl<'a> Writer<'a> {
    pub fn new(plan: &'a Plan, topic: Topic, recipe: Arc<BatchSettings>, stop: &'a CancellationToken) -> Self {
        let target = |partition| {
            let state = plan.targets.get(&partition).cloned().unwrap_or_default();
            Mutex::new(Target::new(partition, state, plan.job.id.is_some()))
        };
        let marked_sources = plan.targets.values().flat_map(TargetState::marked_sources);
        Self {
            plan,
            stop,
            targets: (0..plan.destination.partition_count).map(target).collect(),
            new_producers: NewProducers::new(plan),
            can_read: AtomicBool::new(plan.can_read_destination),
            watches_timestamps: AtomicBool::new(!recipe.notes_timestamp),
            has_sent: AtomicBool::new(false),
            recipe,
            reader: TargetReader {
                batches: BatchReader::new(&topic, &plan.provenance, plan.placement),
                topic,
                source_name: plan.source().name(),
                resumed: &plan.resumed,
                allows_reorder: plan.job.allowed.has(Risk::Reorder),
                marked_sources: marked_sources
                    .filter(|_| plan.job.partitioner != Partitioner::Same)
                    .collect::<BTreeSet<_>>()
                    .into(),
            },
        }
    }

    /// The front of `outgoing` that can be sent without running up a quota's debt, and the rest if there is any.
    pub async fn cut_to_allowance(&self, outgoing: Outgoing) -> Result<(Outgoing, Option<Outgoing>)> {
        let allowance = self.reader.topic.batch_allowance(outgoing.destination);
        self.recipe.allowance.fetch_max(allowance, Ordering::Relaxed);
        if outgoing.batch.count == 1 || outgoing.batch.size() <= allowance {
            return Ok((outgoing, None));
        }
        let count = (outgoing.batch.count * allowance / outgoing.batch.size()).max(1);
        let mut pieces = self.split(&outgoing, count).await?.into_iter();
        Ok((pieces.next().expect("the front has a record"), pieces.next()))
    }

    /// Writes what the destination lacks of `outgoing`. An error comes with the first offset that may be lacking.
    pub async fn write(&self, outgoing: Outgoing, counts: &mut Counts) -> Result<(), (Error, i64)> {
        let mut target = self.targets[outgoing.destination as usize].lock().await;
        // An earlier run may have used the derived id, and only the log can tell how far it got.
        let mut identity = if self.can_read() { Identity::Derived } else { Identity::IssuedAndMarked };
        let mut queue = vec![outgoing];
        while let Some(outgoing) = queue.pop() {
            let mut delivery = Delivery { outgoing, identity, is_in_doubt: false, stalls: 0, starts_over: false };
            let mut retry = self.reader.topic.client().retry();
            let replacements = loop {
                match self.step(&mut target, &mut delivery, counts, &mut retry).await {
                    Ok(Step::Again) => {}
                    Ok(Step::Done) => break Vec::new(),
                    Ok(Step::Replace(replacements)) => break replacements,
                    Err(error) => {
                        counts.unknown += if delivery.is_in_doubt { delivery.outgoing.count() } else { 0 };
                        return Err((error, delivery.outgoing.first()));
                    }
                }
            };
            identity = delivery.identity;
            queue.extend(replacements.into_iter().rev());
        }
        Ok(())
    }

    async fn step(
        &self,
        target: &mut Target,
        delivery: &mut Delivery,
        counts: &mut Counts,
        retry: &mut Retry,
    ) -> Result<Step> {
        if delivery.is_in_doubt || target.is_stale {
            let began = Instant::now();
            self.if_readable(target.catch_up(&self.reader)).await?;
            // A busy destination takes long to read, and reading is progress.
            retry.excuse(began.elapsed());
        }
        if let Some(step) = self.leave_out_found(target, delivery, counts).await? {
            return Ok(step);
        }
        if self.stop.is_cancelled() {
            return Err(Error::interrupted());
        }
        let outgoing = &delivery.outgoing;
        if target.is_past(outgoing) && !self.reader.allows_reorder {
            return Err(self.passed_by_a_rival(outgoing));
        }
        let producer = match target.state.producer_to_continue(outgoing.source) {
            Some(producer) if delivery.starts_over => Producer { sequence: 0, ..producer },
            Some(producer) => producer,
            None if !self.reader.topic.client().config().idempotent => Producer::NONE,
            // Nothing settles a race between two issued ids, so no more than one record is put at stake.
            None if delivery.identity != Identity::Derived && outgoing.batch.count > 1 => {
                return self.split(outgoing, 1).await.map(Step::Replace);
            }
            None => self.opening_producer(target, delivery).await?,
        };
        if delivery.is_in_doubt && !self.can_read() && !self.reader.topic.may_resend_blindly(&outgoing.batch, producer)
        {
            return Err(self.unknowable(outgoing));
        }
        if outgoing.batch.count == 1 && self.limit().is_some_and(|limit| outgoing.batch.size() > limit) {
            return Err(self.too_large(outgoing));
        }
        if !self.reader.batches.producers.is_marked(producer) {
            target.own_unmarked_ids.insert(producer.id);
        } else if self.plan.job.partitioner != Partitioner::Same {
            self.reader.marked_sources.lock().insert(outgoing.source);
        }
        let produced = self.reader.topic.send(target.partition, &outgoing.batch, producer, retry, self.stop).await;
        let may_have_written = !matches!(produced, Produced::NotSent(_) | Produced::OutOfSequence { .. });
        self.has_sent.fetch_or(may_have_written, Ordering::Relaxed);
        self.follow_up(produced, producer, target, delivery, counts, retry).await
    }

    async fn opening_producer(&self, target: &Target, delivery: &Delivery) -> Result<Producer> {
        let getting = self.new_producers.get(delivery.identity, delivery.outgoing.source, &self.reader.topic);
        let producer = self.stop.run_until_cancelled(getting).await.ok_or_else(Error::interrupted)??;
        // Compaction may have left only an empty batch of the stream.
        Ok(target.state.next_of(producer.id).unwrap_or(producer))
    }

    /// Reads what others have written since our last batch to each partition.
    pub async fn finish(&self) -> Result<()> {
        let mut written_to = Vec::new();
        for target in &self.targets {
            let target = target.lock().await;
            written_to.extend(target.has_additions().then_some(target));
        }
        let partitions: Vec<_> = written_to.iter().map(|target| target.partition).collect();
        let (ends, ()) = tokio::try_join!(self.reader.topic.settle(&partitions), self.reader.topic.check_identity())?;
        let readings = written_to.into_iter().map(|mut target| {
            let end = ends[&target.partition];
            async move {
                if end < target.state.read_to {
                    return Err(Box::pin(target.cut_back(&self.reader, end)).await);
                }
                Box::pin(self.if_readable(target.read_to(&self.reader, end))).await
            }
        });
        for_partitions(readings.collect()).await.map(drop)
    }

    fn can_read(&self) -> bool {
        self.can_read.load(Ordering::Relaxed)
    }

    async fn if_readable(&self, reading: impl Future<Output = Result<()>>) -> Result<()> {
        if !self.can_read() {
            return Ok(());
        }
        match reading.await {
            Err(error) if error.is(Code::NotAuthorized) => {
                self.can_read.store(false, Ordering::Relaxed);
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Counts the batch's records that reading has found in the log, if there are any, and goes on with the rest.
    async fn leave_out_found(&self, target: &Target, delivery: &Delivery, counts: &mut Counts) -> Result<Option<Step>> {
        let outgoing = &delivery.outgoing;
        let Some(found) = target.found_of(outgoing) else { return Ok(None) };
        let lacking: Vec<_> = outgoing.offsets.offsets().filter(|&offset| !found.contains(offset)).collect();
        let found_count = outgoing.count() - lacking.len() as u64;
        let mut rest = None;
        if !lacking.is_empty() {
            let (environment, outgoing) = (&self.recipe.environment, outgoing.clone());
            let pool = environment.pool().clone();
            let is_lacking = move |offset| lacking.binary_search(&offset).is_ok();
            rest = environment.compute(move |codecs| outgoing.subset(is_lacking, codecs, &pool)).await?;
        }
        if delivery.is_in_doubt {
            counts.written += found_count;
        } else {
            counts.already_written += found_count;
        }
        Ok(Some(Step::Replace(rest.into_iter().collect())))
    }

    async fn split(&self, outgoing: &Outgoing, count: usize) -> Result<Vec<Outgoing>> {
        let (environment, outgoing) = (&self.recipe.environment, outgoing.clone());
        let pool = environment.pool().clone();
        environment.compute(move |codecs| outgoing.split(count, codecs, &pool)).await
    }

    fn limit(&self) -> Option<usize> {
        self.plan.destination.max_batch_bytes()
    }

    fn too_large(&self, outgoing: &Outgoing) -> Error {
        outgoing.too_large(self.reader.source_name, self.reader.topic.name(), self.limit())
    }

    fn passed_by_a_rival(&self, outgoing: &Outgoing) -> Error {
        let (offset, place) = (outgoing.first(), self.plan.source().partition_name(outgoing.source));
        Error::failed(
            Code::Reorder,
            format!("another copy of this job has written past offset {offset} of {place} without it"),
        )
        .with_hint("run one copy at a time, or give them the same range and rules")
    }

    fn unknowable(&self, outgoing: &Outgoing) -> Error {
        let (first, last, place) =
            (outgoing.first(), outgoing.last(), self.plan.source().partition_name(outgoing.source));
        let message = format!(
            "offsets {first} to {last} of {place} may have been stored, and sending them again could double them"
        );
        let hint = format!("get the Read permission on topic {}, and run it again", self.reader.topic.name());
        Error::failed(Code::UnknownOutcome, message).with_hint(hint)
    }
}
