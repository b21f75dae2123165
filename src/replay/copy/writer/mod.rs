//! Getting each record into the destination exactly once.
//!
//! A broker stores an idempotent producer's batch only if it has the next sequence number. That check serves here as a
//! compare-and-set. Every run of a job writes a stream under the same producer id, with the sequence number that
//! follows the stream's last batch in the log. So a dead run's late request, another live run and this run all compete
//! for one number, and the broker stores one batch.
//!
//! Whenever the answer does not prove that the stored batch was ours, the log is read to learn what it holds. Records
//! that are found there are taken out of the batch, and the rest is sent again. [`Writer::attempt`] has the steps.
//!
//! A partition has one batch in flight, except where [`pipelining`] cannot leave a hole.

mod answers;
mod pipelining;
mod services;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use pipelining::{InFlight, Pipelining};

use super::batch_settings::BatchSettings;
use super::new_producers::{NewProducers, ProducerKind, unused_sequence};
use super::outgoing::{Outgoing, Stopped};
use super::target::{Target, TargetReader};
use crate::client::{Produced, Retry, Vendor};
use crate::mapping::Timestamps;
use crate::read::for_partitions;
use crate::record::Producer;
use crate::replay::builder::unless_stopped;
use crate::replay::counts::Counts;
use crate::replay::ledger::{BatchReader, TargetState};
use crate::replay::plan::{Route, TopicPlan};
use crate::{Code, Compression, Error, Result, Topic};

/// Writes to one destination.
pub struct Writer<'a> {
    route: &'a Route,
    settings: Arc<BatchSettings>,
    reader: TargetReader<'a>,
    stop: &'a CancellationToken,
    /// By partition. Whoever holds the lock is the only one that writes there.
    targets: Vec<Mutex<Target>>,
    new_producers: NewProducers,
    can_read: AtomicBool,
    /// The caller has yet to be told if the destination turns out to overwrite timestamps.
    expects_kept_timestamps: AtomicBool,
    has_sent: AtomicBool,
    /// `None` if the job rules it out.
    pipelining: Option<Arc<Pipelining>>,
}

/// One batch's way into the log.
struct Delivery {
    outgoing: Outgoing,
    /// Used if the batch opens its stream.
    producer_kind: ProducerKind,
    /// It was sent, and may be there or may yet arrive.
    is_in_doubt: bool,
    /// How often in a row the broker has refused its sequence number, with nothing in the log to show why.
    unexplained_refusals: u32,
    /// Used if the batch continues its stream.
    numbering: Numbering,
    retry: Retry,
}

/// Under which producer and sequence number a batch continues its stream.
#[derive(Clone, Copy, PartialEq)]
enum Numbering {
    /// Those that follow the stream's last batch.
    Continued,
    /// The broker has said that it lacks the stream's producer, and takes such a one on only at sequence number 0.
    Restarted,
    /// The broker will not store the batch under the stream's producer.
    NewProducer(Producer),
}

/// What follows an attempt to deliver a batch.
enum Next {
    Again,
    Done,
    /// These take its place.
    Replace(Vec<Outgoing>),
}

impl<'a> Writer<'a> {
    pub fn new(
        plan: &'a TopicPlan,
        topic: Topic,
        settings: Arc<BatchSettings>,
        pipelining: Option<Arc<Pipelining>>,
        stop: &'a CancellationToken,
    ) -> Self {
        let route = &plan.route;
        let mapping = &plan.mapping;
        // Only a job with a given id can have another run.
        let may_have_other_runs = route.job.id.is_some();
        let target = |partition| {
            let state = plan.targets.get(&partition).cloned().unwrap_or_default();
            Mutex::new(Target::new(partition, state, may_have_other_runs))
        };
        let mut marked_sources = BTreeSet::new();
        if mapping.placement.is_by_key() {
            marked_sources.extend(plan.targets.values().flat_map(TargetState::marked_sources));
        }
        let batches = BatchReader::new(&route.destination.scanner(&topic), &mapping.provenance, mapping.placement);
        settings.allowance.store(0, Ordering::Relaxed);
        Self {
            route,
            settings,
            reader: TargetReader { plan, topic, batches, marked_sources: marked_sources.into() },
            stop,
            targets: (0..route.destination.partition_count).map(target).collect(),
            new_producers: NewProducers::new(plan),
            can_read: plan.can_read_destination.into(),
            expects_kept_timestamps: (mapping.timestamps == Timestamps::Kept).into(),
            has_sent: false.into(),
            pipelining,
        }
    }

    /// Whether any request may have stored a batch.
    pub fn has_sent(&self) -> bool {
        self.has_sent.load(Ordering::Relaxed)
    }

    /// Cuts `outgoing` down to what can be sent without running up a quota's debt, and returns the rest if there is any.
    pub async fn cut_to_allowance(&self, outgoing: &mut Outgoing) -> Result<Option<Outgoing>> {
        let allowance = self.reader.topic.batch_allowance(outgoing.target.partition);
        self.settings.allowance.fetch_max(allowance, Ordering::Relaxed);
        if outgoing.batch.count == 1 || outgoing.batch.size() <= allowance {
            return Ok(None);
        }
        let count = (outgoing.batch.count * allowance / outgoing.batch.size()).max(1);
        let mut pieces = self.split(outgoing, count).await?.into_iter();
        *outgoing = pieces.next().expect("the front has a record");
        Ok(pieces.next())
    }

    fn has_refused_codec(&self, outgoing: &Outgoing) -> bool {
        outgoing.batch.compression != Compression::None && self.settings.is_codec_refused.load(Ordering::Relaxed)
    }

    fn is_too_large(&self, outgoing: &Outgoing) -> bool {
        outgoing.batch.size() > self.settings.max_bytes.load(Ordering::Relaxed)
    }

    /// Writes what the destination lacks of `outgoing`.
    pub async fn write(&self, outgoing: Outgoing, counts: &mut Counts) -> Result<(), Stopped> {
        self.write_in_doubt(outgoing, false, counts).await
    }

    /// If `is_in_doubt`, it has been sent before, and may be there or may yet arrive.
    async fn write_in_doubt(
        &self,
        outgoing: Outgoing,
        mut is_in_doubt: bool,
        counts: &mut Counts,
    ) -> Result<(), Stopped> {
        let mut target = self.targets[outgoing.target.partition as usize].lock().await;
        // An earlier run may have used the derived id, and only the log can tell how far it got.
        let mut producer_kind = if self.can_read() { ProducerKind::Derived } else { ProducerKind::IssuedAndMarked };
        let mut stack = vec![outgoing];
        while let Some(outgoing) = stack.pop() {
            let mut delivery = Delivery {
                outgoing,
                producer_kind,
                is_in_doubt: std::mem::take(&mut is_in_doubt),
                unexplained_refusals: 0,
                numbering: Numbering::Continued,
                retry: self.reader.topic.client().retry(),
            };
            let replacements = loop {
                match self.attempt(&mut target, &mut delivery, counts).await {
                    Ok(Next::Again) => {}
                    Ok(Next::Done) => break Vec::new(),
                    Ok(Next::Replace(replacements)) => break replacements,
                    Err(error) => {
                        if delivery.is_in_doubt {
                            counts.unknown += delivery.outgoing.count();
                        }
                        return Err(delivery.outgoing.stopped_by(error));
                    }
                }
            };
            producer_kind = delivery.producer_kind;
            stack.extend(replacements.into_iter().rev());
        }
        Ok(())
    }

    async fn attempt(&self, target: &mut Target, delivery: &mut Delivery, counts: &mut Counts) -> Result<Next> {
        // 1. Learn what the log holds, if that may have changed without our knowing.
        if delivery.is_in_doubt || target.is_stale {
            let began = Instant::now();
            self.if_readable(target.catch_up(&self.reader)).await?;
            // A busy destination takes long to read, and reading is progress.
            delivery.retry.excuse(began.elapsed());
        }
        // 2. Leave out the records that are there already.
        if let Some(next) = self.leave_out_found(target, delivery, counts).await? {
            return Ok(next);
        }
        if self.stop.is_cancelled() {
            return Err(Error::interrupted());
        }
        let outgoing = &delivery.outgoing;
        if target.is_past(outgoing) && !self.reader.allows_reorder() {
            return Err(self.passed_by_another_run(outgoing));
        }

        if self.has_refused_codec(outgoing) {
            return self.unpack(outgoing).await.map(|unpacked| Next::Replace(vec![unpacked]));
        }
        // A batch may be too large if it was unpacked, or made before the limit shrank. Some services hang up on that.
        if outgoing.batch.count > 1 && self.is_too_large(outgoing) {
            return self.split(outgoing, outgoing.batch.count / 2).await.map(Next::Replace);
        }

        // 3. Take the producer id and the sequence number that every other run would take.
        let topic = &self.reader.topic;
        let producer = match target.state.producer_to_continue(outgoing.source) {
            Some(producer) => match delivery.numbering {
                Numbering::Continued => producer,
                Numbering::Restarted => Producer { sequence: 0, ..producer },
                Numbering::NewProducer(successor) => successor,
            },
            None if !topic.client().config().idempotent => Producer::NONE,
            // Two runs that open a stream under different ids from the cluster are both accepted. With a first batch of one
            // record, at most that one is doubled.
            None if delivery.producer_kind != ProducerKind::Derived && outgoing.batch.count > 1 => {
                return self.split(outgoing, 1).await.map(Next::Replace);
            }
            None => self.opening_producer(target, delivery).await?,
        };
        if delivery.is_in_doubt && !self.can_read() && !topic.may_resend_blindly(&outgoing.batch, producer) {
            return Err(self.unknowable(outgoing));
        }
        let limit = self.route.destination.max_batch_bytes();
        if outgoing.batch.count == 1 && limit.is_some_and(|limit| outgoing.batch.size() > limit) {
            return Err(outgoing.too_large(self.route));
        }
        if !self.reader.batches.producers.is_marked(producer) {
            target.own_unmarked_ids.insert(producer.id);
        } else if self.settings.mapping.placement.is_by_key() {
            self.reader.marked_sources.lock().insert(outgoing.source);
        }

        // 4. Send the batch, and see what the answer proves.
        let produced = topic.send(target.partition, &outgoing.batch, producer, &mut delivery.retry, self.stop).await;
        let may_have_written = !matches!(produced, Produced::NotSent(_) | Produced::OutOfSequence { .. });
        self.has_sent.fetch_or(may_have_written, Ordering::Relaxed);
        self.follow_up(produced, producer, target, delivery, counts).await
    }

    async fn opening_producer(&self, target: &Target, delivery: &Delivery) -> Result<Producer> {
        let getting = self.new_producers.get(delivery.producer_kind, delivery.outgoing.source, &self.reader.topic);
        let producer = unless_stopped(self.stop, getting).await?;
        // Compaction may have left only an empty batch of the stream, whose sequence numbers still count.
        if let Some(next) = target.state.next_of(producer.id) {
            return Ok(next);
        }
        let may_have_unread_batches = self.route.provenance.is_redrive()
            && delivery.producer_kind == ProducerKind::Derived
            && target.state.unread_front.end > 0;
        // Apache Kafka takes any first number from a producer that it does not know. Other services may demand 0.
        let takes_any_number =
            self.reader.topic.vendor() == Vendor::Apache && delivery.numbering != Numbering::Restarted;
        if may_have_unread_batches && takes_any_number {
            return Ok(Producer { sequence: unused_sequence(target.state.read_to), ..producer });
        }
        Ok(producer)
    }

    /// Reads what others have written since our last batch to each partition.
    pub async fn finish(&self) -> Result<()> {
        let mut written_to = Vec::new();
        for target in &self.targets {
            let target = target.lock().await;
            written_to.extend(target.has_additions().then_some(target));
        }
        let partitions: Vec<_> = written_to.iter().map(|target| target.partition).collect();
        let (ends, ()) =
            tokio::try_join!(self.reader.topic.await_replicas(&partitions), self.reader.topic.check_identity())?;
        let readings = written_to.into_iter().map(|mut target| {
            let end = ends[&target.partition];
            async move {
                if end < target.state.read_to {
                    return Err(Box::pin(target.truncated(&self.reader, end)).await);
                }
                Box::pin(self.if_readable(target.read_to(&self.reader, end))).await
            }
        });
        for_partitions(readings.collect()).await.map(drop)
    }

    fn can_read(&self) -> bool {
        self.can_read.load(Ordering::Relaxed)
    }

    /// Awaits `reading`, unless this principal is known to lack the Read permission on the destination.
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

    /// If reading has found records of the batch in the log, this counts them, and goes on with the rest.
    async fn leave_out_found(&self, target: &Target, delivery: &Delivery, counts: &mut Counts) -> Result<Option<Next>> {
        let outgoing = &delivery.outgoing;
        let Some(found) = target.found_of(outgoing) else { return Ok(None) };
        let lacking: Vec<_> = outgoing.offsets.offsets().filter(|&offset| !found.contains(offset)).collect();
        let found_count = outgoing.count() - lacking.len() as u64;
        let mut rest = None;
        if !lacking.is_empty() {
            let outgoing = outgoing.clone();
            let pool = self.settings.environment.pool().clone();
            let is_lacking = move |offset| lacking.binary_search(&offset).is_ok();
            rest = self.settings.environment.compute(move |codecs| outgoing.subset(is_lacking, codecs, &pool)).await?;
        }
        if delivery.is_in_doubt {
            counts.written += found_count;
        } else {
            counts.already_written += found_count;
        }
        Ok(Some(Next::Replace(Vec::from_iter(rest))))
    }

    async fn split(&self, outgoing: &Outgoing, count: usize) -> Result<Vec<Outgoing>> {
        let outgoing = outgoing.clone();
        let pool = self.settings.environment.pool().clone();
        self.settings.environment.compute(move |codecs| outgoing.split(count, codecs, &pool)).await
    }

    async fn unpack(&self, outgoing: &Outgoing) -> Result<Outgoing> {
        let outgoing = outgoing.clone();
        let pool = self.settings.environment.pool().clone();
        self.settings.environment.compute(move |codecs| outgoing.uncompressed(codecs, &pool)).await
    }

    fn passed_by_another_run(&self, outgoing: &Outgoing) -> Error {
        let source = self.route.source.topic();
        let offset = outgoing.first();
        let partition = source.partition_name(outgoing.source);
        Error::failed(
            Code::Reorder,
            format!("another copy of this job has written past offset {offset} of {partition} without it"),
        )
        .at_offset(source.name(), outgoing.source, offset)
        .with_hint("run one copy at a time, or give them the same range and rules")
    }

    fn unknowable(&self, outgoing: &Outgoing) -> Error {
        let source = self.route.source.topic();
        let message = format!(
            "offsets {} to {} of {} may have been stored, and sending them again could double them",
            outgoing.first(),
            outgoing.last(),
            source.partition_name(outgoing.source)
        );
        Error::failed(Code::UnknownOutcome, message)
            .at_offset(source.name(), outgoing.source, outgoing.first())
            .with_hint(format!("get the Read permission on topic {}, and run it again", self.reader.topic.name()))
    }
}
