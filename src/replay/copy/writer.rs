//! Getting each record into the destination exactly once.
//!
//! The broker's sequence check serves as a compare-and-set. Every run of a job writes a stream under the same producer
//! id, with the sequence number that follows the stream's last batch. So a dead run's late request, another copy of the
//! job and this run all compete for one number, and the broker stores one batch. Whenever the answer does not prove
//! that it was ours, the log is read to learn it.
//!
//! A partition has one batch in flight. With more, a broker that has forgotten the producer would store the successor
//! of a refused batch, and leave a hole.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::identity::{Identity, NewProducers};
use super::outgoing::Outgoing;
use super::splicer::Recipe;
use super::target::{Target, TargetReader};
use crate::client::{Produced, Retry, for_partitions};
use crate::record::Producer;
use crate::replay::Counts;
use crate::replay::ledger::BatchReader;
use crate::replay::plan::Plan;
use crate::{Error, Result, Risk, Topic};

/// How often a batch is sent again after a refusal of its sequence number for which the log shows no reason.
const MAX_STALLS: u32 = 2;

pub struct Writer<'a> {
    plan: &'a Plan,
    recipe: Arc<Recipe>,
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
    pub fn new(plan: &'a Plan, topic: Topic, recipe: Arc<Recipe>, stop: &'a CancellationToken) -> Self {
        let target = |partition| {
            let state = plan.targets.get(&partition).cloned().unwrap_or_default();
            Mutex::new(Target::new(partition, state, plan.job.id.is_some()))
        };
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
            },
        }
    }

    /// The front of `outgoing` that can be sent without running up a quota's debt, and the rest if there is any.
    pub async fn cut_to_allowance(&self, outgoing: Outgoing) -> Result<(Outgoing, Option<Outgoing>)> {
        let allowance = self.reader.topic.batch_allowance(outgoing.destination);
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

    async fn follow_up(
        &self,
        produced: Produced,
        producer: Producer,
        target: &mut Target,
        delivery: &mut Delivery,
        counts: &mut Counts,
        retry: &mut Retry,
    ) -> Result<Step> {
        let count = delivery.outgoing.batch.count;
        match produced {
            Produced::Stored { base_offset, append_time } if self.must_read_back(producer, append_time) => {
                delivery.is_in_doubt = true;
                if base_offset >= target.state.read_to {
                    self.if_readable(target.read_back(&self.reader, base_offset..base_offset + count as i64)).await?;
                    self.warn_if_timestamps_are_lost(target.has_append_time);
                    if let Some(step) = self.leave_out_found(target, delivery, counts).await? {
                        return Ok(step);
                    }
                }
                self.look_for_a_rival(Self::unstored(), false, target, delivery).await
            }
            Produced::Stored { base_offset, append_time } => {
                self.warn_if_timestamps_are_lost(append_time.is_some() && !delivery.is_in_doubt);
                counts.written += count as u64;
                delivery.is_in_doubt = false;
                if base_offset < target.state.read_to {
                    return Err(target.cut_back(&self.reader, base_offset).await);
                }
                // Others have written in between, and one of them may be this job.
                self.if_readable(target.read_to(&self.reader, base_offset)).await?;
                target.acknowledge(&self.reader, &delivery.outgoing, producer, base_offset)?;
                Ok(Step::Done)
            }
            Produced::OutOfSequence { producer_unknown: true, .. }
                if delivery.stalls == MAX_STALLS && producer.sequence > 0 =>
            {
                // Under the same id, so that a late request or a rival still competes with this one.
                delivery.starts_over = true;
                delivery.stalls = 0;
                Ok(Step::Again)
            }
            Produced::OutOfSequence { producer_unknown, error } => {
                self.look_for_a_rival(error, producer_unknown, target, delivery).await
            }
            Produced::TooLarge if count == 1 => Err(self.too_large(&delivery.outgoing)),
            Produced::TooLarge => {
                self.recipe.most_bytes.fetch_min(delivery.outgoing.batch.size() * 2 / 3, Ordering::Relaxed);
                self.split(&delivery.outgoing, count / 2).await.map(Step::Replace)
            }
            Produced::NotSent(error) => self.reader.topic.recover(retry, error).await.map(|()| Step::Again),
            Produced::NotStored(error) => self.after_refusal(error, target, delivery, retry).await,
            Produced::Unknown(error) => {
                delivery.is_in_doubt = true;
                self.after_refusal(error, target, delivery, retry).await
            }
        }
    }

    /// A broker that finds a batch's sequence numbers among the producer's last five batches acknowledges it without
    /// storing it, and without comparing records. Another run of the job may have put other records under them.
    ///
    /// Kafka gives such an answer away by putting the stored batch's timestamp in it. So an answer without a time
    /// proves that our batch was stored, unless the job's records may lack timestamps, or the broker is Redpanda, which
    /// sends none. On a `LogAppendTime` topic every answer has a time, and every batch is read back.
    fn must_read_back(&self, producer: Producer, append_time: Option<i64>) -> bool {
        let hides_resends = self.reader.topic.client().cluster_id().starts_with("redpanda")
            || self.recipe.has_met_untimed_records.load(Ordering::Relaxed);
        self.can_read() && producer.id >= 0 && (append_time.is_some() || hides_resends)
    }

    /// A refusal that no retry mends may be about the producer, so a stream that is not open yet tries the next one.
    async fn after_refusal(
        &self,
        error: Error,
        target: &Target,
        delivery: &mut Delivery,
        retry: &mut Retry,
    ) -> Result<Step> {
        if error.is_transient() || !self.fall_back(target, delivery) {
            self.reader.topic.recover(retry, error).await?;
        }
        Ok(Step::Again)
    }

    /// Says whether the batch opens its stream and has another identity left to do that with.
    fn fall_back(&self, target: &Target, delivery: &mut Delivery) -> bool {
        let opens = target.state.producer_to_continue(delivery.outgoing.source).is_none();
        let is_idempotent = self.reader.topic.client().config().idempotent;
        let Some(identity) = delivery.identity.fallback().filter(|_| opens && is_idempotent) else { return false };
        tracing::debug!(partition = target.partition, ?identity, "the producer was refused, so another is tried");
        delivery.identity = identity;
        delivery.stalls = 0;
        true
    }

    /// The broker expects another sequence number than ours. If the log does not show why, `error` stands.
    async fn look_for_a_rival(
        &self,
        error: Error,
        producer_unknown: bool,
        target: &mut Target,
        delivery: &mut Delivery,
    ) -> Result<Step> {
        let source = delivery.outgoing.source;
        let expected = target.state.producer_to_continue(source);
        self.if_readable(target.catch_up(&self.reader)).await?;
        let was_opened_unseen = !producer_unknown && target.state.producer_to_continue(source).is_none();
        if was_opened_unseen {
            self.if_readable(target.read_front(&self.reader)).await?;
        }
        if target.found_of(&delivery.outgoing).is_some() || target.state.producer_to_continue(source) != expected {
            delivery.stalls = 0;
            delivery.starts_over = false;
        } else if delivery.stalls < MAX_STALLS {
            delivery.stalls += 1;
        } else {
            if was_opened_unseen && delivery.identity == Identity::Derived {
                self.check_deleted_stream(target, delivery)?;
            }
            if !self.fall_back(target, delivery) {
                return Err(error.with_hint("the destination may have lost records: check it with `kreplay verify`"));
            }
        }
        Ok(Step::Again)
    }

    /// The broker remembers the job's producer where the log holds none of its batches.
    fn check_deleted_stream(&self, target: &Target, delivery: &mut Delivery) -> Result<()> {
        // Nothing was ever deleted here, so the cluster merely refuses the id.
        if target.state.unread_front.start == 0 {
            return Ok(());
        }
        delivery.is_in_doubt = false;
        let (job, place) = (&self.plan.provenance.job_id, self.reader.topic.place(target.partition));
        let message = format!("job {job} has written to {place} before, and those records have since been deleted");
        let way_out = "consumers may have had them already, and would get them again";
        self.plan.job.observer.pass_on(self.plan.job.allowed.check(Risk::Duplicates, message, way_out)?);
        Ok(())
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
            Err(error) if error.code() == "not-authorized" => {
                self.can_read.store(false, Ordering::Relaxed);
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn warn_if_timestamps_are_lost(&self, overwrites_timestamps: bool) {
        if overwrites_timestamps && self.watches_timestamps.swap(false, Ordering::Relaxed) {
            let name = self.reader.topic.name();
            let message =
                format!("{name} overwrites timestamps; with --timestamps now the originals would be kept in a header");
            self.plan.job.observer.warn("timestamps-overwritten", message);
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

    fn unstored() -> Error {
        Error::failed("sequence", "the broker acknowledges a batch that its log does not hold")
    }

    fn passed_by_a_rival(&self, outgoing: &Outgoing) -> Error {
        let (offset, place) = (outgoing.first(), self.plan.source().place(outgoing.source));
        Error::failed(
            "reorder",
            format!("another copy of this job has written past offset {offset} of {place} without it"),
        )
        .with_hint("run one copy at a time, or give them the same range and rules")
    }

    fn unknowable(&self, outgoing: &Outgoing) -> Error {
        let (first, last, place) = (outgoing.first(), outgoing.last(), self.plan.source().place(outgoing.source));
        let message = format!(
            "offsets {first} to {last} of {place} may have been stored, and sending them again could double them"
        );
        let hint = format!("get the Read permission on topic {}, and run it again", self.reader.topic.name());
        Error::failed("unknown-outcome", message).with_hint(hint)
    }
}
