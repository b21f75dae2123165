//! Whom to trust, who we are, and which TLS to speak.

use rustls::SupportedProtocolVersion;
use rustls::version::{TLS12, TLS13};

use super::properties::Properties;
use super::stores::{ClientKey, Trust, client_keys};
use crate::Result;

const HOST_CHECK: &str = "ssl.endpoint.identification.algorithm";

pub struct TlsSettings {
    pub trust: Trust,
    pub client_keys: Vec<ClientKey>,
    pub checks_host: bool,
    /// The config asks that any certificate be accepted. That turns off only the check of the host name.
    pub asks_for_blind_trust: bool,
    pub versions: Vec<&'static SupportedProtocolVersion>,
    /// By Java's names or OpenSSL's, in upper case. Empty for all.
    pub cipher_suites: Vec<String>,
}

impl TlsSettings {
    pub(super) fn new(properties: &Properties) -> Result<Self> {
        properties.forbid(&[
            "security.providers",
            "spring.kafka.ssl.bundle",
            "ssl.crl.location",
            "ssl.curves.list",
            "ssl.engine.factory.class",
            "ssl.engine.location",
            "ssl.provider",
            "ssl.providers",
            "ssl.sigalgs.list",
        ])?;
        // The content tells these three apart. Any other type, such as PKCS11, keeps its keys somewhere else.
        for key in ["ssl.truststore.type", "ssl.keystore.type"] {
            properties.choice(key, &["JKS", "PKCS12", "PEM"])?;
        }
        let trust_keys = ["ssl.truststore.location", "ssl.truststore.certificates", "ssl.ca.location", "ssl.ca.pem"];
        let asks_for_blind_trust = properties.flag("enable.ssl.certificate.verification")? == Some(false);
        Ok(Self {
            versions: versions(properties)?,
            trust: Trust::new(properties, &trust_keys)?,
            client_keys: client_keys(properties)?,
            checks_host: checks_host(properties)? && !asks_for_blind_trust,
            asks_for_blind_trust,
            cipher_suites: names(properties.text("ssl.cipher.suites")?.unwrap_or_default()),
        })
    }
}

/// librdkafka turns the check off with `none`, and Java with an empty value.
fn checks_host(properties: &Properties) -> Result<bool> {
    let algorithm = properties.choice(HOST_CHECK, &["https", "none"])?;
    Ok(algorithm != Some("none") && !properties.is_set_to_nothing(HOST_CHECK))
}

fn versions(properties: &Properties) -> Result<Vec<&'static SupportedProtocolVersion>> {
    let Some(enabled) = properties.get("ssl.enabled.protocols") else {
        // In Java this one names the newest version to offer.
        let newest = properties.text("ssl.protocol")?.unwrap_or_default();
        return Ok(if newest.eq_ignore_ascii_case("TLSv1.2") { vec![&TLS12] } else { vec![&TLS12, &TLS13] });
    };
    let versions = Vec::from_iter(names(enabled.text()?).iter().filter_map(|name| match name.as_str() {
        "TLSV1.2" => Some(&TLS12),
        "TLSV1.3" => Some(&TLS13),
        _ => None,
    }));
    if versions.is_empty() {
        return Err(enabled.error("has neither TLSv1.2 nor TLSv1.3, and older versions are not supported"));
    }
    Ok(versions)
}

fn names(list: &str) -> Vec<String> {
    list.split([',', ':', ' ']).filter(|name| !name.is_empty()).map(str::to_ascii_uppercase).collect()
}
