//! Learning that a broker has no quota on writes, so that a run need not start slowly.
//!
//! In case there is one, the [send window](super::send_window) takes about eight round trips to grow. That is worth a
//! question only where round trips are long.

use kafka_protocol::messages::DescribeClientQuotasRequest;

use super::broker_settings::BrokerSettings;
use super::{Brokers, Client};
use crate::Result;

const WRITE_QUOTA: &str = "producer_byte_rate";
/// A plug-in that sets quotas of its own, which DescribeClientQuotas does not show.
const CALLBACK: &str = "client.quota.callback.class";
/// Before Kafka 3.0 this set a quota for every client, which it does not show either.
const DEFAULT_QUOTA: &str = "quota.producer.default";

impl Client {
    /// Lets writes to a distant `broker` speed up sooner, if it turns out to have no quota. It asks once, and does not wait.
    pub(super) fn look_for_write_quota(&self, broker: i32) {
        if !self.is_distant() || !self.0.asked_for_quotas.lock().insert(broker) {
            return;
        }
        let (brokers, lane) = (self.0.brokers.clone(), self.0.produce_lanes.to(broker));
        tokio::spawn(async move {
            if shows_no_quota(&brokers, broker).await.unwrap_or(false) {
                tracing::debug!(broker, "no client has a {WRITE_QUOTA}");
                lane.note_no_quota();
            }
        });
    }
}

/// Any client's quota counts, since we cannot tell as which user the broker knows us.
///
/// Both requests take DescribeConfigs on the cluster. The second is sent only if the first was allowed.
async fn shows_no_quota(brokers: &Brokers, broker: i32) -> Result<bool> {
    let connection = brokers.connection(&brokers.address_of(broker)?).await?;
    if !connection.is_apache_kafka() {
        return Ok(false);
    }
    let settings = BrokerSettings::read(brokers, broker, &[CALLBACK, DEFAULT_QUOTA]).await?;
    let has_default = settings.get(DEFAULT_QUOTA).is_some_and(|limit| limit.parse() != Ok(i64::MAX));
    if has_default || !settings.shows_unset(CALLBACK) {
        return Ok(false);
    }
    let response = connection.call(&DescribeClientQuotasRequest::default()).await?;
    let mut quotas = response.entries.iter().flatten().flat_map(|entry| &entry.values);
    Ok(response.error_code == 0 && quotas.all(|quota| quota.key.as_str() != WRITE_QUOTA))
}
