//! Whether compaction has removed every record from an offset to the end of a log.
//!
//! An empty fetch below the end does not say so: a broker that is over its limits, or waits for remote storage, answers
//! just the same. Only Apache Kafka before 4.0 is known to remove a log's last batch; later ones keep its header
//! (KAFKA-17076). Such a broker answers from its own disk, always sends the first batch that it finds, and reports each
//! throttle. So there, and nowhere else, an empty answer counts, provided that two other lookups find no record either.

use std::ops::Range;

use kafka_protocol::messages::ApiKey;

use crate::client::fetch::{FetchAt, Fetched};
use crate::client::leaders::Leader;
use crate::client::{Position, Topic, TopicSettings};
use crate::connection::Connection;
use crate::error::text;
use crate::{Remedy, Result, Text};

/// Apache Kafka's switch for remote storage, and Confluent's.
const TIERING_SETTINGS: [&str; 2] = ["remote.storage.enable", "confluent.tier.enable"];
/// The newest version of Fetch in Kafka 2.8.
const FETCH_VERSION_OF_2_8: i16 = 12;

const MAYBE_REMOVED: &str = ". If compaction has removed the end of this log, write one record to the partition, or end \
                             the range before this offset";
const SETTINGS_HIDDEN: &str = ". Or compaction may have removed them; DescribeConfigs on the topic would show that";

pub enum Tail {
    Removed,
    /// It may hold records. This is the hint for the error, should they never come.
    Unproved(Text),
    /// The broker was throttling, or the log has changed.
    AskAgain,
}

impl Topic {
    /// Looks into the offsets from `empty.offset` to `end`. `empty` is a fetch that had a request to itself, was not
    /// throttled, and brought no bytes.
    pub(super) async fn examine_tail(&self, leader: Leader, empty: FetchAt, end: i64) -> Result<Tail> {
        let Some(settings) = self.settings().await? else { return Ok(unproved(SETTINGS_HIDDEN)) };
        if !settings.compacts() || is_tiered(&settings) {
            return Ok(not_removed());
        }
        let brokers = self.client().brokers();
        let connection = brokers.connection(&brokers.address_of(leader.broker)?).await?;
        if !is_apache_before_4(&connection) {
            return Ok(unproved(MAYBE_REMOVED));
        }
        // Tiering may be on without showing in the settings. The last offset is then still on the broker's own disk.
        match self.fetch_from(leader, FetchAt { offset: end - 1, ..empty }).await?.answer {
            Fetched::Bytes { batches, .. } if batches.is_empty() => {}
            Fetched::Bytes { .. } => return Ok(not_removed()),
            Fetched::Throttled | Fetched::OutOfRange => return Ok(Tail::AskAgain),
        }
        if self.time_index_reaches(empty, empty.offset..end).await? {
            return Ok(not_removed());
        }
        Ok(Tail::Removed)
    }

    /// Whether a lookup by some time leads into `offsets`. Later times lead to later offsets, so this is a binary
    /// search. It stands in for the lookup of the newest timestamp, which Kafka 2.8 lacks.
    async fn time_index_reaches(&self, at: FetchAt, offsets: Range<i64>) -> Result<bool> {
        let mut times = 0..i64::MAX;
        while !times.is_empty() {
            let time = times.start.midpoint(times.end);
            let found = self.list_offsets(&[at.partition], Position::Time(time), at.isolation).await?;
            match found[&at.partition] {
                Some(offset) if offsets.contains(&offset) => return Ok(true),
                Some(offset) if offset < offsets.start => times.start = time + 1,
                _ => times.end = time,
            }
        }
        Ok(false)
    }
}

fn not_removed() -> Tail {
    unproved("")
}

fn unproved(other_cause: &str) -> Tail {
    let cause =
        "a broker that is over its limits or waits for remote storage answers so: try again later, with a longer ";
    Tail::Unproved(text![cause, Remedy::Timeout, ", or raise the broker's remote.fetch.max.wait.ms", other_cause])
}

fn is_tiered(settings: &TopicSettings) -> bool {
    TIERING_SETTINGS.iter().any(|&name| settings.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true")))
}

/// Kafka 4.0 dropped the oldest versions of Fetch (KIP-896).
fn is_apache_before_4(broker: &Connection) -> bool {
    broker.offers(ApiKey::Fetch, 0) && broker.offers(ApiKey::Fetch, FETCH_VERSION_OF_2_8) && broker.is_apache_kafka()
}
