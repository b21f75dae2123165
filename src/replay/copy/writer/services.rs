//! Stopping a run on a service whose acknowledgements or batches do not mean what Kafka's do.
//!
//! Neither can be asked of the service, so both show only in the answer to a batch. Going on would end in a false
//! report of a truncated log, or in a resend that doubles records.

use super::Writer;
use crate::client::{Position, Vendor};
use crate::error::text;
use crate::record::Producer;
use crate::replay::copy::outgoing::Outgoing;
use crate::replay::copy::target::Target;
use crate::{Code, Error, Isolation, Remedy, Result};

impl Writer<'_> {
    /// Fails if `base_offset` is a placeholder, from a broker that acknowledges records before it gives them offsets.
    pub(super) async fn check_offset_is_real(
        &self,
        base_offset: i64,
        producer: Producer,
        outgoing: &Outgoing,
        target: &Target,
    ) -> Result<()> {
        let topic = &self.reader.topic;
        if base_offset > 0 || topic.vendor() != Vendor::Other {
            return Ok(());
        }
        let state = &target.state;
        // A broker answers a resend with the offset of the first copy. At offset 0, that opened its stream.
        let may_be_a_resend =
            producer.sequence == 0 && (state.unread_front.end > 0 || state.streams.contains_key(&outgoing.source));
        if base_offset == 0 && (state.read_to == 0 || may_be_a_resend) {
            let ends = topic.bounds(&[target.partition], Position::Latest, Isolation::ReadUncommitted).await?;
            if ends[&target.partition] >= outgoing.count() as i64 {
                return Ok(());
            }
        }
        topic.check_identity().await?;
        let message = format!(
            "{} acknowledges records before they have offsets, so a rerun could not see what is written",
            topic.partition_name(target.partition)
        );
        let hint = text![
            "WarpStream does so for lightning topics and in Ripcord mode: use a classic topic, and agents without ",
            "Ripcord. Before a rerun into this topic, wait until ",
            Remedy::Verify,
            " finds the records that were sent"
        ];
        Err(Error::failed(Code::Unsupported, message).in_partition(topic.name(), target.partition).with_hint(hint))
    }

    /// Fails if the batch that was just read back has lost `producer`, from which a rerun would learn its sequence number.
    pub(super) fn check_producer_is_kept(&self, producer: Producer, base_offset: i64, target: &Target) -> Result<()> {
        let topic = &self.reader.topic;
        let stored = target.state.last_batch.filter(|last| last.last_offset >= base_offset);
        if topic.vendor() != Vendor::Other || stored.is_none_or(|last| last.producer.id == producer.id) {
            return Ok(());
        }
        let message = format!(
            "{} serves records without the producer id that wrote them, so a rerun could not continue its sequence",
            topic.partition_name(target.partition)
        );
        let hint = "set enable.idempotence=false, which gives up the guard against a late request, and run it again";
        Err(Error::failed(Code::NoIdempotence, message).in_partition(topic.name(), target.partition).with_hint(hint))
    }
}
