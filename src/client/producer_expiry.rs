//! How long each broker remembers an idempotent producer.
//!
//! A broker goes by the timestamps in the producer's last batch, not by when that arrived.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::broker_settings::BrokerSettings;
use super::{Brokers, Client};
use crate::Result;

const SETTING: &str = "producer.id.expiration.ms";
/// It applied to all producers before Kafka 3.4.
const OLDER_SETTING: &str = "transactional.id.expiration.ms";
/// The default of [`SETTING`]. A broker that shows only the older one may be a newer broker that hides it.
const DEFAULT_EXPIRY_MS: i64 = 86_400_000;
/// For clocks that differ, and requests that arrive late.
const MIN_MARGIN_MS: i64 = 3_600_000;
/// An operator can change the setting while the broker runs.
const LOOKUP_INTERVAL: Duration = Duration::from_secs(60);

/// By broker.
pub type ProducerExpiries = Arc<Mutex<BTreeMap<i32, Expiry>>>;

pub struct Expiry {
    ms: Option<i64>,
    /// `None` once the broker has declined to tell, since it may log each refusal.
    next_lookup: Option<Instant>,
}

impl Client {
    /// Whether `broker` is sure to remember, for a good while yet, a producer whose last batch has this `timestamp`.
    ///
    /// It does not wait. The answer is no until the broker has told its setting.
    pub(super) fn remembers_producer(&self, broker: i32, timestamp: i64) -> bool {
        let trusted_ms = self.producer_expiry_ms(broker).map(|ms| (ms / 2).min(ms - MIN_MARGIN_MS));
        timestamp >= 0 && trusted_ms.is_some_and(|ms| ms > 0 && self.environment().now_ms() - timestamp < ms)
    }

    /// What `broker` has last told. It is asked in the background, if that is due.
    pub(super) fn producer_expiry_ms(&self, broker: i32) -> Option<i64> {
        let now = Instant::now();
        let mut expiries = self.0.producer_expiries.lock();
        let expiry = expiries.entry(broker).or_insert(Expiry { ms: None, next_lookup: Some(now) });
        if expiry.next_lookup.is_some_and(|due| due <= now) {
            expiry.next_lookup = Some(now + LOOKUP_INTERVAL);
            let (brokers, expiries) = (self.0.brokers.clone(), self.0.producer_expiries.clone());
            tokio::spawn(async move {
                if let Ok(ms) = look_up(&brokers, broker).await {
                    tracing::debug!(broker, ?ms, "{SETTING}");
                    expiries.lock().insert(broker, Expiry { ms, next_lookup: ms.map(|_| now + LOOKUP_INTERVAL) });
                }
            });
        }
        expiry.ms
    }
}

/// `None` if the broker does not tell. That takes the DescribeConfigs permission on the cluster.
async fn look_up(brokers: &Brokers, broker: i32) -> Result<Option<i64>> {
    let settings = BrokerSettings::read(brokers, broker, &[SETTING, OLDER_SETTING]).await?;
    let setting = |name| settings.get(name)?.parse::<u32>().ok().map(i64::from);
    Ok(setting(SETTING).or_else(|| Some(setting(OLDER_SETTING)?.min(DEFAULT_EXPIRY_MS))))
}
