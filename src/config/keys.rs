//! The properties that concern a connection, by the client that has them. All others are dropped as they are read.

use crate::spelling;

pub const BROKER_KEYS: [&str; 2] = ["bootstrap.servers", "metadata.broker.list"];
pub const MECHANISM_KEYS: [&str; 2] = ["sasl.mechanism", "sasl.mechanisms"];

const SHARED: &[&str] = &[
    "bootstrap.servers",
    "client.id",
    "enable.idempotence",
    "security.protocol",
    "sasl.mechanism",
    "sasl.oauthbearer.scope",
    "sasl.oauthbearer.token.endpoint.url",
    "sasl.oauthbearer.token.command",
    "sasl.oauthbearer.assertion.file",
    "sasl.oauthbearer.assertion.private.key.file",
    "sasl.oauthbearer.client.credentials.client.id",
    "sasl.oauthbearer.client.credentials.client.secret",
    "ssl.cipher.suites",
    "ssl.endpoint.identification.algorithm",
    "ssl.key.password",
    "ssl.keystore.location",
    "ssl.keystore.password",
];

pub const JAVA_ONLY: &[&str] = &[
    "config.providers",
    "security.providers",
    "spring.kafka.ssl.bundle",
    "sasl.jaas.config",
    "sasl.client.callback.handler.class",
    "sasl.login.callback.handler.class",
    "sasl.login.class",
    "sasl.oauthbearer.header.urlencode",
    "sasl.oauthbearer.jwt.retriever.class",
    "ssl.enabled.protocols",
    "ssl.engine.factory.class",
    "ssl.keystore.certificate.chain",
    "ssl.keystore.key",
    "ssl.keystore.type",
    "ssl.protocol",
    "ssl.provider",
    "ssl.truststore.certificates",
    "ssl.truststore.location",
    "ssl.truststore.password",
    "ssl.truststore.type",
];

pub const LIBRDKAFKA_ONLY: &[&str] = &[
    "metadata.broker.list",
    "enable.ssl.certificate.verification",
    "https.ca.location",
    "https.ca.pem",
    "sasl.mechanisms",
    "sasl.username",
    "sasl.password",
    "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.client.secret",
    "sasl.oauthbearer.config",
    "sasl.oauthbearer.extensions",
    "sasl.oauthbearer.grant.type",
    "sasl.oauthbearer.metadata.authentication.type",
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.certificate.location",
    "ssl.certificate.pem",
    "ssl.crl.location",
    "ssl.curves.list",
    "ssl.engine.location",
    "ssl.key.location",
    "ssl.key.pem",
    "ssl.providers",
    "ssl.sigalgs.list",
];

fn all() -> impl Iterator<Item = &'static str> {
    [SHARED, JAVA_ONLY, LIBRDKAFKA_ONLY].into_iter().flatten().copied()
}

/// The usual spelling of `name`, if in any letter case it is the key of a property that this library reads.
pub fn known_key(name: &str) -> Option<&'static str> {
    all().find(|key| key.eq_ignore_ascii_case(name))
}

/// The known key that `name` is at most two typing mistakes away from.
pub fn nearest_key(name: &str) -> Option<&'static str> {
    spelling::nearest(name, all()).filter(|key| strsim::osa_distance(&name.to_lowercase(), key) <= 2)
}

/// Whether the value of a [known key](known_key) is or may hold a secret, and so must not be printed.
pub fn is_secret(key: &str, value: &str) -> bool {
    let key = key.trim().to_ascii_lowercase();
    let endings = [".password", ".secret", ".jaas.config", ".oauthbearer.config", ".command", ".extensions"];
    let is_secret_key = holds_pem(&key) || endings.iter().any(|end| key.ends_with(end));
    let is_url_with_login = key.ends_with(".url") && value.contains(['@', '?']);
    (is_secret_key && !value.is_empty()) || is_url_with_login || value.contains("-----BEGIN")
}

/// Whether a `${...}` in the value can be meant just as it stands.
pub fn is_free_text(key: &str, value: &str) -> bool {
    let endings = [".password", ".secret", ".username", ".id", ".command", ".extensions", ".scope"];
    endings.iter().any(|end| key.ends_with(end)) || (key == "sasl.jaas.config" && !value.starts_with("${"))
}

/// Whether the value is PEM text, where other keys have a path.
pub fn holds_pem(key: &str) -> bool {
    [".pem", ".certificates", ".chain", ".key"].iter().any(|end| key.ends_with(end))
}
