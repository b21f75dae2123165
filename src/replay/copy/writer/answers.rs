//! What to do after each answer that a broker can give to a batch.

use std::sync::atomic::Ordering;

use super::{Delivery, Step, Writer};
use crate::client::{Produced, Retry};
use crate::record::Producer;
use crate::replay::Counts;
use crate::replay::copy::identity::Identity;
use crate::replay::copy::target::Target;
use crate::{Code, Error, Result, Risk};

/// How often a batch is sent again after a refusal of its sequence number for which the log shows no reason.
const MAX_STALLS: u32 = 2;

impl Writer<'_> {
    pub(super) async fn follow_up(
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
            if target.state.producer_to_continue(source).is_some() {
                delivery.is_in_doubt = false;
                self.plan.check_bounds_are_fixed()?;
            }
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
        let (job, place) = (&self.plan.provenance.job_id, self.reader.topic.partition_name(target.partition));
        let message = format!("job {job} has written to {place} before, and those records have since been deleted");
        let way_out = "consumers may have had them already, and would get them again";
        self.plan.job.observer.pass_on(self.plan.job.allowed.check(Risk::Duplicates, message, way_out)?);
        Ok(())
    }

    fn warn_if_timestamps_are_lost(&self, overwrites_timestamps: bool) {
        if overwrites_timestamps && self.watches_timestamps.swap(false, Ordering::Relaxed) {
            let name = self.reader.topic.name();
            let message =
                format!("{name} overwrites timestamps; with --timestamps now the originals would be kept in a header");
            self.plan.job.observer.warn(Code::TimestampsOverwritten, message);
        }
    }

    fn unstored() -> Error {
        Error::failed(Code::Sequence, "the broker acknowledges a batch that its log does not hold")
    }
}
