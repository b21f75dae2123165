//! Getting each record into the destination exactly once.
//!
//! The broker's sequence check serves as a compare-and-set. A stream goes on with the producer id and the next
//! sequence number of its last batch, whoever wrote that, so a late request, another copy of the job and this one all
//! compete for one number, and one of them is stored. Whenever the outcome is not plain, the log is read to learn it.
//!
//! A partition has one batch in flight. With more, a broker that has forgotten the producer would store the successor
//! of a refused batch, and leave a hole.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{Mutex, OnceCell};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::outgoing::Outgoing;
use super::splicer::Recipe;
use super::target::{Target, Watch};
use crate::client::{Produced, Retry, for_partitions};
use crate::record::Producer;
use crate::replay::ledger::LedgerReader;
use crate::replay::plan::Plan;
use crate::replay::{Counts, Partitioner};
use crate::{Error, Result, Risk, Topic};

/// How often a batch may be refused for its sequence number while the log shows no reason.
const MOST_STALLS: u32 = 2;

pub struct Writer<'a> {
    plan: &'a Plan,
    recipe: Arc<Recipe>,
    watch: Watch<'a>,
    stop: &'a CancellationToken,
    targets: Vec<Mutex<Target>>,
    /// Producers for new streams, by source partition. Streams into one partition must not share a sequence.
    fresh_producers: BTreeMap<i32, OnceCell<Producer>>,
    can_read: AtomicBool,
    overwrites_timestamps: AtomicBool,
    pub has_sent: AtomicBool,
}

/// One batch's way into the log.
struct Delivery {
    outgoing: Outgoing,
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
            let trail = plan.trails.get(&partition).cloned().unwrap_or_default();
            Mutex::new(Target::new(partition, trail, plan.job.id.is_some()))
        };
        Self {
            plan,
            recipe,
            stop,
            targets: (0..plan.destination.partition_count).map(target).collect(),
            fresh_producers: plan.resumed.keys().chain(&[0]).map(|&source| (source, OnceCell::new())).collect(),
            can_read: AtomicBool::new(!topic.denies_reading()),
            overwrites_timestamps: AtomicBool::new(plan.destination.overwrites_timestamps()),
            has_sent: AtomicBool::new(false),
            watch: Watch {
                reader: LedgerReader::new(&topic, &plan.provenance),
                topic,
                source_name: plan.source().name(),
                resumed: &plan.resumed,
                allows_reorder: plan.job.allowed.has(Risk::Reorder),
            },
        }
    }

    /// Writes what the destination lacks of `outgoing`. An error comes with the first offset that may be lacking.
    pub async fn write(&self, outgoing: Outgoing, counts: &mut Counts) -> Result<(), (Error, i64)> {
        let mut target = self.targets[outgoing.destination as usize].lock().await;
        let mut queue = vec![outgoing];
        while let Some(outgoing) = queue.pop() {
            let mut delivery = Delivery { outgoing, is_in_doubt: false, stalls: 0, starts_over: false };
            let mut retry = self.watch.topic.client().retry();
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
            self.if_readable(target.catch_up(&self.watch)).await?;
            // A busy destination takes long to read, and reading is progress.
            retry.excuse(began.elapsed());
        }
        if let Some(rest) = self.without_found(target, &delivery.outgoing).await? {
            let found = delivery.outgoing.count() - rest.as_ref().map_or(0, Outgoing::count);
            *(if delivery.is_in_doubt { &mut counts.written } else { &mut counts.already_written }) += found;
            return Ok(Step::Replace(rest.into_iter().collect()));
        }
        if self.stop.is_cancelled() {
            return Err(Error::interrupted());
        }
        let outgoing = &delivery.outgoing;
        if target.is_past(outgoing) && !self.watch.allows_reorder {
            let (offset, place) = (outgoing.first(), self.plan.source().place(outgoing.source));
            return Err(Error::failed(
                "reorder",
                format!("another copy of this job has written past offset {offset} of {place} without it"),
            )
            .with_hint("run one copy at a time, or give them the same range and rules"));
        }
        let producer = match self.continued_producer(target, outgoing.source) {
            Some(producer) if delivery.starts_over => Producer { sequence: 0, ..producer },
            Some(producer) => producer,
            // Nothing arbitrates between two runs that both open a stream, so no more than one record is at stake.
            None if outgoing.batch.count > 1 => return self.split(outgoing, 1).await,
            None => self.fresh_producer(outgoing.source).await?,
        };
        if delivery.is_in_doubt && !self.can_read() && !self.watch.topic.may_resend_blindly(&outgoing.batch, producer) {
            return Err(self.unknowable(outgoing));
        }
        if outgoing.batch.count == 1 && self.limit().is_some_and(|limit| outgoing.batch.size() > limit) {
            return Err(self.too_large(outgoing));
        }
        let produced = self.watch.topic.send(target.partition, &outgoing.batch, producer, retry, self.stop).await;
        self.has_sent.fetch_or(!matches!(produced, Produced::NotSent(_)), Ordering::Relaxed);
        self.follow_up(produced, producer, target, delivery, counts, retry).await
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
            Produced::Stored { base_offset, append_time }
                if self.is_ours(target, delivery, producer, base_offset, append_time) =>
            {
                counts.written += count as u64;
                delivery.is_in_doubt = false;
                if base_offset < target.trail.read_to {
                    return Err(target.cut_back(&self.watch, base_offset).await);
                }
                // Others have written in between, and one of them may be this job.
                self.if_readable(target.read_to(&self.watch, base_offset)).await?;
                target.acknowledge(&self.watch, &delivery.outgoing, producer, base_offset)?;
                Ok(Step::Done)
            }
            Produced::Stored { .. } => {
                delivery.is_in_doubt = true;
                let error = Error::failed("sequence", "the broker acknowledges a batch that its log does not hold");
                self.look_for_a_rival(error, target, delivery).await
            }
            Produced::OutOfSequence { producer_unknown: true, .. }
                if delivery.stalls == MOST_STALLS && producer.sequence > 0 =>
            {
                // Under the same id, so that a late request or a rival still competes with this one.
                (delivery.starts_over, delivery.stalls) = (true, 0);
                Ok(Step::Again)
            }
            Produced::OutOfSequence { error, .. } => self.look_for_a_rival(error, target, delivery).await,
            Produced::TooLarge if count == 1 => Err(self.too_large(&delivery.outgoing)),
            Produced::TooLarge => {
                self.recipe.most_bytes.fetch_min(delivery.outgoing.batch.size() * 2 / 3, Ordering::Relaxed);
                self.split(&delivery.outgoing, count / 2).await
            }
            Produced::Unknown(error) => {
                delivery.is_in_doubt = true;
                self.watch.topic.recover(retry, error).await.map(|()| Step::Again)
            }
            Produced::NotSent(error) | Produced::NotStored(error) => {
                self.watch.topic.recover(retry, error).await.map(|()| Step::Again)
            }
        }
    }

    /// A broker that finds a batch's sequence numbers among the last five acknowledges it without storing it, and
    /// without comparing records. Such an answer is believed only after reading.
    fn is_ours(
        &self,
        target: &Target,
        delivery: &Delivery,
        producer: Producer,
        base_offset: i64,
        append_time: Option<i64>,
    ) -> bool {
        let opens = target.trail.next_producer(delivery.outgoing.source).is_none();
        if (opens || producer.id < 0) && !delivery.is_in_doubt {
            // Nobody else knows this producer yet, so a time in the answer can only be the topic's own.
            if append_time.is_some()
                && !self.overwrites_timestamps.swap(true, Ordering::Relaxed)
                && !self.recipe.notes_timestamp
            {
                let message = format!(
                    "{} overwrites timestamps; with --timestamps now the originals would be kept in a header",
                    self.watch.topic.name()
                );
                self.plan.job.observer.warn("timestamps-overwritten", message);
            }
            return true;
        }
        let looks_new = if self.overwrites_timestamps.load(Ordering::Relaxed) {
            // Every answer has a time there, so the read is spent where a dead run's request is likeliest.
            self.fresh_cell(delivery.outgoing.source).get().is_some_and(|fresh| fresh.id == producer.id)
                || target.has_added_to(delivery.outgoing.source)
        } else {
            append_time.is_none()
        };
        !self.can_read() || producer.id < 0 || (looks_new && base_offset >= target.trail.read_to)
    }

    /// The broker expects another sequence number than ours. If the log does not show why, `error` stands.
    async fn look_for_a_rival(&self, error: Error, target: &mut Target, delivery: &mut Delivery) -> Result<Step> {
        let expected = target.trail.next_producer(delivery.outgoing.source);
        self.if_readable(target.catch_up(&self.watch)).await?;
        let has_moved = target.found_of(&delivery.outgoing).is_some()
            || target.trail.next_producer(delivery.outgoing.source) != expected;
        if has_moved {
            (delivery.stalls, delivery.starts_over) = (0, false);
        } else if delivery.stalls == MOST_STALLS {
            return Err(error.with_hint("the destination may have lost records: check it with `kreplay verify`"));
        } else {
            delivery.stalls += 1;
        }
        Ok(Step::Again)
    }

    /// Reads what others have written since our last batch to each partition.
    pub async fn finish(&self) -> Result<()> {
        let mut written_to = Vec::new();
        for target in &self.targets {
            let target = target.lock().await;
            written_to.extend(target.has_additions().then_some(target));
        }
        let partitions: Vec<_> = written_to.iter().map(|target| target.partition).collect();
        let (ends, ()) = tokio::try_join!(self.watch.topic.settle(&partitions), self.watch.topic.check_identity())?;
        let readings = written_to.into_iter().map(|mut target| {
            let end = ends[&target.partition];
            async move {
                if end < target.trail.read_to {
                    return Err(Box::pin(target.cut_back(&self.watch, end)).await);
                }
                Box::pin(self.if_readable(target.read_to(&self.watch, end))).await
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

    fn continued_producer(&self, target: &Target, source: i32) -> Option<Producer> {
        if self.watch.topic.client().config().idempotent {
            target.trail.next_producer(source)
        } else {
            Some(Producer::NONE)
        }
    }

    /// Where each partition has one stream, all can share a producer id, since sequences count by partition.
    fn fresh_cell(&self, source: i32) -> &OnceCell<Producer> {
        &self.fresh_producers[if self.plan.job.partitioner == Partitioner::Same { &0 } else { &source }]
    }

    async fn fresh_producer(&self, source: i32) -> Result<Producer> {
        let asking = self.fresh_cell(source).get_or_try_init(|| self.watch.topic.new_producer());
        self.stop.run_until_cancelled(asking).await.ok_or_else(Error::interrupted)?.copied()
    }

    /// `outgoing` without the records that are known to be there, if it has any such.
    async fn without_found(&self, target: &Target, outgoing: &Outgoing) -> Result<Option<Option<Outgoing>>> {
        let Some(found) = target.found_of(outgoing) else { return Ok(None) };
        let lacking: Vec<_> = outgoing.offsets.offsets().filter(|&offset| !found.contains(offset)).collect();
        if lacking.is_empty() {
            return Ok(Some(None));
        }
        let (environment, outgoing) = (&self.recipe.environment, outgoing.clone());
        let pool = environment.pool().clone();
        environment
            .compute(move |codecs| outgoing.subset(|offset| lacking.binary_search(&offset).is_ok(), codecs, &pool))
            .await
            .map(Some)
    }

    async fn split(&self, outgoing: &Outgoing, count: usize) -> Result<Step> {
        let (environment, outgoing) = (&self.recipe.environment, outgoing.clone());
        let pool = environment.pool().clone();
        environment.compute(move |codecs| outgoing.split(count, codecs, &pool)).await.map(Step::Replace)
    }

    fn limit(&self) -> Option<usize> {
        self.plan.destination.max_batch_bytes()
    }

    fn too_large(&self, outgoing: &Outgoing) -> Error {
        outgoing.too_large(self.watch.source_name, self.watch.topic.name(), self.limit())
    }

    fn unknowable(&self, outgoing: &Outgoing) -> Error {
        let (first, last, place) = (outgoing.first(), outgoing.last(), self.plan.source().place(outgoing.source));
        let message = format!(
            "offsets {first} to {last} of {place} may have been stored, and sending them again could double them"
        );
        let hint = format!("get the Read permission on topic {}, and run it again", self.watch.topic.name());
        Error::failed("unknown-outcome", message).with_hint(hint)
    }
}
