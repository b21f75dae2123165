//! Spring Boot's names for Kafka's properties.

use super::keys::known_key;

/// Each of an application's clients may have settings of its own.
const CLIENTS: [&str; 4] = ["consumer.", "producer.", "admin.", "streams."];

/// Spring's name, in lower case and without `-` and `_`, and Kafka's. Spring takes `key-store` and `keyStore` alike.
const NAMES: [(&str, &str); 17] = [
    ("bootstrapservers", "bootstrap.servers"),
    ("clientid", "client.id"),
    ("security.protocol", "security.protocol"),
    ("jaas.options.username", "sasl.username"),
    ("jaas.options.password", "sasl.password"),
    ("ssl.bundle", "spring.kafka.ssl.bundle"),
    ("ssl.keypassword", "ssl.key.password"),
    ("ssl.keystorecertificatechain", "ssl.keystore.certificate.chain"),
    ("ssl.keystorekey", "ssl.keystore.key"),
    ("ssl.keystorelocation", "ssl.keystore.location"),
    ("ssl.keystorepassword", "ssl.keystore.password"),
    ("ssl.keystoretype", "ssl.keystore.type"),
    ("ssl.protocol", "ssl.protocol"),
    ("ssl.truststorecertificates", "ssl.truststore.certificates"),
    ("ssl.truststorelocation", "ssl.truststore.location"),
    ("ssl.truststorepassword", "ssl.truststore.password"),
    ("ssl.truststoretype", "ssl.truststore.type"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SpringName {
    pub key: &'static str,
    /// One of [`CLIENTS`], or `None` for all of them.
    pub client: Option<&'static str>,
    /// It stands under `properties`, which Spring hands to Kafka's client as they are.
    pub is_passed_through: bool,
}

impl SpringName {
    /// `None` for any name that is not Spring's for a setting that concerns us.
    pub fn parse(name: &str) -> Option<Self> {
        let rest = name.strip_prefix("spring.kafka.")?;
        let client = CLIENTS.into_iter().find(|client| rest.starts_with(client));
        let rest = &rest[client.map_or(0, str::len)..];
        if let Some(key) = rest.strip_prefix("properties") {
            let key = known_key(key.trim_matches(['.', '[', ']']))?;
            return Some(Self { key, client, is_passed_through: true });
        }
        // A list may be given item by item, as in bootstrap-servers[0].
        let own_name = rest.split('[').next()?.replace(['-', '_'], "").to_ascii_lowercase();
        let (_, key) = NAMES.into_iter().find(|(name, _)| *name == own_name)?;
        Some(Self { key, client, is_passed_through: false })
    }
}

/// The path in a location such as `file:/etc/trust.jks`.
pub fn path(location: &str) -> &str {
    location.strip_prefix("file://").or(location.strip_prefix("file:")).unwrap_or(location)
}
