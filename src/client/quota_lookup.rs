//! Learning that a broker has no quota, so that a run need not start slowly.
//!
//! The [send window](super::quota::SendWindow) takes about eight round trips to grow. That is worth a question only
//! where round trips are long.

use kafka_protocol::messages::DescribeClientQuotasRequest;

use super::broker_settings::BrokerSettings;
use super::{Brokers, Client};
use crate::Result;

/// A plug-in that sets quotas of its own, which DescribeClientQuotas does not show.
const CALLBACK: &str = "client.quota.callback.class";
/// Before Kafka 3.0 these set a quota for every client, which it does not show either.
const FETCH_DEFAULT: &str = "quota.consumer.default";
const WRITE_DEFAULT: &str = "quota.producer.default";

/// Whether some client of a broker has a quota on the bytes of each kind. Which of them apply to us, we cannot tell.
#[derive(Debug)]
struct Quotas {
    on_fetches: bool,
    on_writes: bool,
}

impl Client {
    /// Opens the windows to a distant `broker`, if it turns out to have no quota. It asks once, and does not wait.
    pub(super) fn look_for_quotas(&self, broker: i32) {
        if !self.is_distant() || !self.0.asked_for_quotas.lock().insert(broker) {
            return;
        }
        let brokers = self.0.brokers.clone();
        let (fetches, writes) = (self.0.fetch_lanes.to(broker), self.0.produce_lanes.to(broker));
        tokio::spawn(async move {
            let Ok(Some(quotas)) = look_up(&brokers, broker).await else { return };
            tracing::debug!(broker, quotas.on_fetches, quotas.on_writes, "quotas");
            if !quotas.on_fetches {
                fetches.open_window();
            }
            if !quotas.on_writes {
                writes.open_window();
            }
        });
    }
}

/// `None` if the broker may have quotas that it does not show. Both requests take DescribeConfigs on the cluster.
async fn look_up(brokers: &Brokers, broker: i32) -> Result<Option<Quotas>> {
    let connection = brokers.connection(&brokers.address_of(broker)?).await?;
    if !connection.is_apache_kafka() {
        return Ok(None);
    }
    let settings = BrokerSettings::read(brokers, broker, &[CALLBACK, FETCH_DEFAULT, WRITE_DEFAULT]).await?;
    if !settings.shows_unset(CALLBACK) {
        return Ok(None);
    }
    let response = connection.call(&DescribeClientQuotasRequest::default()).await?;
    let entries = response.entries.unwrap_or_default();
    let has_quota = |key: &str, default: &str| {
        let mut values = entries.iter().flat_map(|entry| &entry.values);
        values.any(|value| value.key.as_str() == key)
            || settings.get(default).is_some_and(|limit| limit.parse() != Ok(i64::MAX))
    };
    Ok((response.error_code == 0).then(|| Quotas {
        on_fetches: has_quota("consumer_byte_rate", FETCH_DEFAULT),
        on_writes: has_quota("producer_byte_rate", WRITE_DEFAULT),
    }))
}
