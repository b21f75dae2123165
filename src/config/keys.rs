//! Every property that concerns us, and which client it comes from. All others are dropped as they are read.

use crate::spelling;

pub const BROKER_KEYS: [&str; 2] = ["bootstrap.servers", "metadata.broker.list"];

const IN_BOTH: &[&str] = &[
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

const IN_JAVA: &[&str] = &[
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

const IN_LIBRDKAFKA: &[&str] = &[
    "metadata.broker.list",
    "enable.ssl.certificate.verification",
    "https.ca.location",
    "https.ca.pem",
    "sasl.mechanisms",
    "sasl.username",
    "sasl.password",
    "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.client.secret",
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
    [IN_BOTH, IN_JAVA, IN_LIBRDKAFKA].into_iter().flatten().copied()
}

pub fn known_key(name: &str) -> Option<&'static str> {
    all().find(|key| key.eq_ignore_ascii_case(name))
}

/// The key that `name` is a slip of the finger away from.
pub fn nearest_key(name: &str) -> Option<&'static str> {
    spelling::nearest(name, all()).filter(|key| strsim::osa_distance(&name.to_lowercase(), key) <= 2)
}

/// Whether `name` is some program's key for a list of brokers, or a slip of the finger away from Kafka's.
pub fn sounds_like_brokers(name: &str) -> bool {
    let name = name.split('[').next().unwrap_or_default();
    let letters = String::from_iter(name.chars().filter(char::is_ascii_alphabetic)).to_ascii_lowercase();
    let endings = ["bootstrapservers", "bootstrapserver", "bootstrap", "brokers", "brokerlist"];
    let is_slip = letters.len() < 20 && strsim::osa_distance(&letters, endings[0]) <= 2;
    is_slip || endings.iter().any(|ending| letters.ends_with(ending))
}

/// Whether a `${...}` in the value can be meant just as it stands.
pub fn is_free_text(key: &str, value: &str) -> bool {
    let endings = [".password", ".secret", ".username", ".id", ".command", ".extensions", ".scope"];
    endings.iter().any(|end| key.ends_with(end)) || (key == "sasl.jaas.config" && !value.starts_with("${"))
}

pub fn is_java_only(key: &str) -> bool {
    IN_JAVA.contains(&key)
}

pub fn is_librdkafka_only(key: &str) -> bool {
    IN_LIBRDKAFKA.contains(&key)
}

pub fn holds_pem(key: &str) -> bool {
    [".pem", ".certificates", ".chain", ".key"].iter().any(|end| key.ends_with(end))
}

/// Whether the value is a secret, or may have one in it.
pub fn is_secret(key: &str, value: &str) -> bool {
    let endings = [".password", ".secret", ".jaas.config", ".command", ".extensions"];
    !value.is_empty() && (holds_pem(key) || endings.iter().any(|end| key.ends_with(end)))
        || key.ends_with(".url") && value.contains(['@', '?'])
        || value.contains("-----BEGIN")
}
