//! How to reach a cluster.

mod address;

use std::time::Duration;

pub use address::Address;

use crate::Result;

/// The settings of a [`Client`](crate::Client).
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) brokers: Vec<Address>,
    pub(crate) client_id: String,
    pub(crate) timeout: Duration,
    pub(crate) idempotent: bool,
}

impl Config {
    /// Plaintext connections to `brokers`, a list such as `kafka-1:9092,kafka-2:9092`.
    pub fn new(brokers: &str) -> Result<Self> {
        Ok(Self {
            brokers: Address::parse_list(brokers)?,
            client_id: "kreplay".into(),
            timeout: Duration::from_secs(120),
            idempotent: true,
        })
    }

    /// How long to go without progress before giving up. The default is two minutes.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        // Far enough to mean "never", and near enough to add to any instant.
        self.timeout = timeout.min(Duration::from_secs(365 * 86_400));
        self
    }
}
