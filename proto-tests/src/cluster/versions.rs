//! Which broker is being played, and the API versions that it offers.

use std::ops::RangeInclusive;

use kafka_protocol::messages::ApiKey;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// Kafka 4.0.
    Kafka,
    /// Kafka 3.9, whose cleaner can remove the last batches of a log.
    Kafka3,
    /// Redpanda of December 2024: no topic ids, whole batches only, aborted transactions in any order.
    Redpanda,
    /// Redpanda's versions, and an ApiVersions so old that a client has to ask twice.
    OldApiVersions,
}

type Offer = (ApiKey, RangeInclusive<i16>, RangeInclusive<i16>);

/// The API, Kafka's range and Redpanda's. Ranges start no lower than `kafka-protocol` can decode.
const OFFERS: [Offer; 11] = [
    (ApiKey::ApiVersions, 0..=4, 0..=3),
    (ApiKey::Metadata, 0..=13, 0..=8),
    (ApiKey::ListOffsets, 1..=10, 1..=4),
    (ApiKey::Fetch, 4..=17, 4..=11),
    (ApiKey::OffsetForLeaderEpoch, 2..=4, 2..=4),
    (ApiKey::DescribeConfigs, 1..=4, 1..=4),
    (ApiKey::InitProducerId, 0..=5, 0..=3),
    (ApiKey::Produce, 3..=12, 3..=7),
    (ApiKey::CreateTopics, 2..=7, 2..=5),
    (ApiKey::FindCoordinator, 0..=6, 0..=3),
    (ApiKey::OffsetFetch, 1..=9, 1..=7),
];

impl Flavor {
    pub fn offers(self) -> impl Iterator<Item = (ApiKey, RangeInclusive<i16>)> {
        let offers = OFFERS.into_iter().map(move |(api, kafka, redpanda)| match (self, api) {
            (Self::Kafka3, ApiKey::Fetch) => (api, 0..=17),
            (Self::Kafka | Self::Kafka3, _) => (api, kafka),
            (Self::OldApiVersions, ApiKey::ApiVersions) => (api, 0..=2),
            _ => (api, redpanda),
        });
        // A client may know Apache Kafka by this one, and never sends it.
        offers.chain(self.is_apache().then_some((ApiKey::AlterReplicaLogDirs, 1..=2)))
    }

    pub(super) fn is_apache(self) -> bool {
        matches!(self, Self::Kafka | Self::Kafka3)
    }

    pub(super) fn speaks(self, api: ApiKey, version: i16) -> bool {
        self.offers().any(|(offered, versions)| offered == api && versions.contains(&version))
    }
}
