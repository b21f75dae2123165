//! The duplicates that docs/guarantees.md admits, and no others.

use proto_tests::cluster::{ProducerPolicy, Stored};

use super::run::Run;
use crate::checker::Double;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// Two runs opened a stream, each with an id from a cluster that takes no other.
    FirstRecord,
    /// The broker had forgotten the producer, and so could not refuse the second of two competing writes.
    Forgotten,
}

/// The limit that each of `doubles` falls under. It panics at one that the engine could have avoided.
pub fn classify(doubles: &[Double<'_>], runs: &[Run], policy: ProducerPolicy) -> Vec<Limit> {
    let mut limits = Vec::new();
    for double @ Double { stream, offset, first, again, .. } in doubles {
        let run_of = |stored: &Stored| runs.iter().find(|run| run.process == stored.arrival.unwrap().process).unwrap();
        let (stored, repeated, writer) = (first.arrival.unwrap(), again.arrival.unwrap(), run_of(again));
        let is_own = stored.process == repeated.process;
        let was_there_to_read =
            stored.at < writer.started || (is_own && !stored.late && stored.at < repeated.received_at);
        // A write that was let in unchecked takes the broker's count back, so that its successors pass too.
        let follows_forgetting =
            doubles.iter().zip(&limits).any(|(earlier, limit)| earlier.stream == *stream && *limit == Limit::Forgotten);
        let limit = if first.batch.producer_id == again.batch.producer_id {
            (repeated.unchecked || follows_forgetting).then_some(Limit::Forgotten)
        } else {
            (double.opens_stream && again.batch.records.len() == 1 && policy != ProducerPolicy::Any)
                .then_some(Limit::FirstRecord)
        };
        let story = || format!("offset {offset} of stream {stream:?}, first {stored:?}, then {repeated:?}");
        limits.push(limit.filter(|_| !was_there_to_read).unwrap_or_else(|| panic!("doubled: {}", story())));
        assert!(repeated.late || !matches!(writer.outcome, Some(Ok(_))), "doubled silently: {}", story());
    }
    limits
}
