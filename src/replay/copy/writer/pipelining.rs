//! When a batch may be sent before the one ahead of it is acknowledged.
//!
//! The danger is a hole: the broker refuses a batch, and stores its successor. The sequence check prevents that as
//! long as two things hold.
//!
//! - **The broker remembers the producer.** It has acknowledged a batch of the stream, and that batch and all that
//!   follow it are too young to expire.
//! - **A sequence number means the same record to every run of the job.** Otherwise a rival's batch of the same length
//!   would pass for ours. So the source must not be compacted, and a redrive, whose runs choose freely, is left out.
//!
//! After any answer but a plain acknowledgement, all batches in flight are written again the usual way, one at a time.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::Writer;
use crate::Topic;
use crate::client::{PipelinedWrite, Produced};
use crate::record::Producer;
use crate::replay::copy::outgoing::{Outgoing, Stopped};
use crate::replay::counts::Counts;
use crate::replay::plan::Plan;
use crate::replay::slice::FrozenSlice;

/// What the writers of one job share.
pub struct Pipelining {
    sources: Vec<Topic>,
    uncompacted: Arc<OnceLock<BTreeSet<String>>>,
    /// Begun when the first stream has a second batch, or by [`Self::prepare`].
    lookup: OnceLock<AbortOnDropHandle<()>>,
}

impl Pipelining {
    /// `None` if the job rules it out.
    pub fn for_job(plan: &Plan) -> Option<Arc<Self>> {
        let job = plan.job();
        // A paced run leaves gaps in which a rival can write, and gives all its batches the same length.
        let is_paced = job.messages_per_second.is_some() || job.bytes_per_second.is_some() || job.max_lag.is_some();
        // Streams that share a partition would find each other's unacknowledged batches in the log.
        let shares_partitions = plan.topics.iter().any(|topic| topic.mapping.placement.is_by_key());
        (!is_paced && !shares_partitions && job.redrive.is_none()).then(|| {
            let sources = plan.sources().map(|source| source.topic().clone()).collect();
            Arc::new(Self { sources, uncompacted: Arc::default(), lookup: OnceLock::new() })
        })
    }

    /// Asks the clusters at once for the settings that pipelining depends on. At a distance, that saves two round trips.
    pub fn prepare(&self, source: &FrozenSlice, destination: &Topic) {
        self.begin_lookup();
        destination.prepare_pipelining(source.partitions_with_offsets().map(|frozen| frozen.partition));
    }

    /// It does not wait. The answer is no until the cluster has told.
    fn is_uncompacted(&self, source: &Topic) -> bool {
        self.begin_lookup();
        self.uncompacted.get().is_some_and(|names| names.contains(source.name()))
    }

    fn begin_lookup(&self) {
        self.lookup.get_or_init(|| {
            let (sources, answer) = (self.sources.clone(), self.uncompacted.clone());
            AbortOnDropHandle::new(tokio::spawn(async move {
                let names = Topic::uncompacted_among(&sources).await.unwrap_or_default();
                answer.get_or_init(|| names);
            }))
        });
    }
}

/// A batch that has been sent, and whose answer has not been acted on.
pub struct InFlight {
    outgoing: Outgoing,
    producer: Producer,
    write: PipelinedWrite,
    pub sent_at: Instant,
    /// An earlier batch was not plainly acknowledged, so this one's answer proves little.
    follows_a_failure: bool,
}

impl InFlight {
    pub fn is_answered(&self) -> bool {
        self.write.is_answered()
    }

    /// The wait may be given up and begun again.
    pub async fn await_answer(&mut self) {
        self.write.answer().await;
    }

    pub async fn note_earlier_failure(&mut self) {
        self.await_answer().await;
        self.follows_a_failure = true;
    }

    /// What has become of it, for a run that goes no further.
    pub async fn abandon(mut self) -> Counts {
        let records = self.outgoing.count();
        match self.write.answer().await {
            Produced::Stored { append_time: None, .. } => Counts { written: records, ..Counts::default() },
            Produced::Stored { .. } | Produced::Unknown(_) => Counts { unknown: records, ..Counts::default() },
            _ => Counts::default(),
        }
    }
}

impl Writer<'_> {
    pub fn may_pipeline(&self) -> bool {
        self.pipelining.is_some()
    }

    /// Sends `outgoing` behind the `previous` batch in flight, if that is safe and the broker has room for it.
    pub fn send_pipelined(&self, outgoing: &Outgoing, previous: Option<&InFlight>) -> Option<InFlight> {
        let batch = &outgoing.batch;
        let target = self.targets[outgoing.target.partition as usize].try_lock().ok()?;
        let acknowledged = target.last_acknowledged?;
        let is_last_of_stream = target.state.producer_to_continue(outgoing.source) == Some(acknowledged.next);
        let is_next = is_last_of_stream && target.found_of(outgoing).is_none() && !target.is_past(outgoing);
        let producer = match previous {
            Some(previous) if previous.follows_a_failure => return None,
            Some(previous) => previous.producer.after(previous.outgoing.batch.count),
            None => acknowledged.next,
        };
        // A rerun continues only a marked producer, and so competes only with its late requests.
        let is_guarded = producer.id >= 0 && self.reader.batches.producers.is_marked(producer);
        let is_answer_proof = self.can_read() && !self.must_read_back(producer, None);
        let is_acceptable = !self.is_too_large(outgoing) && !self.has_refused_codec(outgoing);
        if !(is_next && is_guarded && is_answer_proof && is_acceptable) || self.stop.is_cancelled() {
            return None;
        }
        if !self.pipelining.as_ref()?.is_uncompacted(self.route.source.topic()) {
            return None;
        }
        // A rival may store any part of a batch in its place, so the oldest record counts and not the newest.
        let oldest = batch.min_timestamp.min(acknowledged.min_timestamp);
        let previous = previous.map(|previous| &previous.write);
        let write = self.reader.topic.send_pipelined(target.partition, batch, producer, oldest, previous, self.stop)?;
        Some(InFlight {
            outgoing: outgoing.clone(),
            producer,
            write,
            sent_at: Instant::now(),
            follows_a_failure: false,
        })
    }

    /// Where the batch is, if its answer proves that it was stored in its turn.
    pub async fn proven_offset(&self, batch: &mut InFlight) -> Option<i64> {
        let Produced::Stored { base_offset, append_time: None } = *batch.write.answer().await else { return None };
        (!batch.follows_a_failure && !self.must_read_back(batch.producer, None)).then_some(base_offset)
    }

    /// Acts on the answer to the oldest batch in flight. `proven_offset` is what [`Self::proven_offset`] has given.
    pub async fn settle(
        &self,
        mut batch: InFlight,
        proven_offset: Option<i64>,
        counts: &mut Counts,
    ) -> Result<(), Stopped> {
        let Some(base_offset) = proven_offset else {
            let is_in_doubt = matches!(batch.write.answer().await, Produced::Stored { .. } | Produced::Unknown(_));
            let InFlight { outgoing, write, .. } = batch;
            // That frees its connection.
            drop(write);
            return self.write_in_doubt(outgoing, is_in_doubt, counts).await;
        };
        let InFlight { outgoing, producer, .. } = &batch;
        let mut target = self.targets[outgoing.target.partition as usize].lock().await;
        let noted = self.note_stored(outgoing, *producer, base_offset, &mut target, counts).await;
        noted.map_err(|error| outgoing.stopped_by(error))
    }
}
