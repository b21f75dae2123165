//! How to reach a cluster: properties files and key stores, into typed settings.

mod address;
mod file;
mod indirect;
mod jaas;
mod keys;
mod oauth;
mod properties;
mod sasl;
mod spring;
mod stores;
mod syntax;
mod tls;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use address::Address;
pub use indirect::{java_variable_with, placeholder_hint};
pub use keys::{is_secret, known_key, nearest_key};
pub use oauth::{Endpoint, OAuthSettings, TokenSource};
pub use properties::{Properties, Secret};
pub use sasl::{Login, SaslSettings, ScramHash};
pub use stores::{Identity, Trust};
pub use tls::TlsSettings;

use crate::{Result, Warning};
use keys::BROKER_KEYS;

/// The settings of a [`Client`](crate::Client).
///
/// Properties have the names that Kafka's Java client or librdkafka gives them. Those that do not concern a connection
/// are ignored. TLS and SASL settings are checked, and their key stores read, when the client connects. `Debug` shows
/// no secret.
///
/// ```
/// let config = kreplay::Config::from_properties([
///     ("bootstrap.servers", "kafka-1:9093"),
///     ("security.protocol", "SASL_SSL"),
///     ("sasl.mechanism", "SCRAM-SHA-512"),
///     ("sasl.username", "recovery"),
/// ])?
/// .set("sasl.password", "hunter2")?;
/// assert!(!format!("{config:?}").contains("hunter2"));
/// # Ok::<(), kreplay::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Config {
    #[doc(hidden)]
    pub brokers: Vec<Address>,
    pub(crate) client_id: String,
    pub(crate) timeout: Duration,
    pub(crate) idempotent: bool,
    pub(crate) properties: Properties,
    on_warning: WarningHandler,
}

#[derive(Clone, Default)]
struct WarningHandler(Option<Arc<WarningFn>>);
type WarningFn = dyn Fn(&Warning) + Send + Sync;

impl std::fmt::Debug for WarningHandler {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("..")
    }
}

/// What `security.protocol` asks for, with all that it takes.
pub struct Security {
    pub tls: Option<TlsSettings>,
    pub sasl: Option<SaslSettings>,
}

impl Config {
    /// Plaintext connections to `brokers`, a list such as `kafka-1:9092,kafka-2:9092`.
    pub fn new(brokers: &str) -> Result<Self> {
        Address::parse_list(brokers)?;
        Self::from_properties([("bootstrap.servers", brokers)])
    }

    /// Reads a Java `client.properties`, a kcat file or Spring Boot's `application.properties`.
    ///
    /// Its `enable.idempotence` is ignored, being some application's choice: only [`Self::set`] turns that off.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let mut properties = Properties::default();
        properties.read_file(path.as_ref())?;
        Self::resolve(properties)
    }

    /// The same as [`Self::set`] with each name and value in turn.
    pub fn from_properties(pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Result<Self> {
        let mut properties = Properties::default();
        pairs.into_iter().for_each(|(key, value)| properties.set(key.as_ref(), value.as_ref(), ""));
        Self::resolve(properties)
    }

    /// Sets one property, over any earlier value. An empty value restores the default, except that an empty
    /// `ssl.endpoint.identification.algorithm` turns the host name check off, as in Java; `https` turns it on.
    pub fn set(mut self, key: &str, value: &str) -> Result<Self> {
        self.properties.set(key, value, "");
        Ok(Self { timeout: self.timeout, on_warning: self.on_warning, ..Self::resolve(self.properties)? })
    }

    /// How long to go without progress before giving up. The default is two minutes.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        // Far enough to mean "never", and near enough to add to any instant.
        self.timeout = timeout.min(Duration::from_secs(365 * 86_400));
        self
    }

    /// Calls `handler` with what the operator should know about the connection, such as a quota that slows it.
    #[must_use]
    pub fn on_warning(mut self, handler: impl Fn(&Warning) + Send + Sync + 'static) -> Self {
        self.on_warning = WarningHandler(Some(Arc::new(handler)));
        self
    }

    pub(crate) fn warn(&self, warning: &Warning) {
        if let Some(handler) = &self.on_warning.0 {
            handler(warning);
        }
    }

    #[doc(hidden)]
    pub fn resolve(properties: Properties) -> Result<Self> {
        // A list that cannot be used may yet be replaced, so that error waits for `check_brokers`.
        let list = properties.newest(&BROKER_KEYS).and_then(|list| Some((list, list.text().ok()?)));
        let brokers = list.map(|(list, text)| Address::parse_list(text).map_err(|error| list.locate(error)));
        Ok(Self {
            brokers: brokers.transpose()?.unwrap_or_default(),
            client_id: properties.text("client.id")?.unwrap_or("kreplay").into(),
            timeout: Duration::from_secs(120),
            idempotent: properties.flag("enable.idempotence")?.unwrap_or(true),
            properties,
            on_warning: WarningHandler::default(),
        })
    }

    /// Fails if the brokers were to come from a file, and did not.
    #[doc(hidden)]
    pub fn check_brokers(&self) -> Result<()> {
        self.properties.newest(&BROKER_KEYS).map_or(Ok(()), |list| list.text().map(drop))
    }

    /// Checks all that a connection needs, and reads the key stores.
    pub(crate) fn security(&self) -> Result<Security> {
        self.check_brokers()?;
        let protocols = [
            ("PLAINTEXT", (false, false)),
            ("SSL", (true, false)),
            ("SASL_PLAINTEXT", (false, true)),
            ("SASL_SSL", (true, true)),
        ];
        let protocol = self.properties.get("security.protocol").map(|protocol| protocol.one_of(&protocols));
        let (tls, sasl) = protocol.transpose()?.unwrap_or_default();
        Ok(Security {
            sasl: sasl.then(|| SaslSettings::new(&self.properties)).transpose()?,
            tls: tls.then(|| TlsSettings::new(&self.properties)).transpose()?,
        })
    }
}

#[cfg(test)]
mod tests;
