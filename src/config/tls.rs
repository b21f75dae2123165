//! Whom to trust, who we are, and which TLS to speak.

use super::properties::{Properties, Property};
use super::stores::{self, Identity, Trust};
use crate::Result;

#[derive(Debug)]
pub struct TlsSettings {
    pub trust: Trust,
    pub identities: Vec<Identity>,
    pub checks_host: bool,
    /// The config asks that any certificate be taken. It gets no more than an unchecked host name.
    pub asks_for_blind_trust: bool,
    pub tls_1_2: bool,
    pub tls_1_3: bool,
    /// By Java's names or OpenSSL's. Empty for all.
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
        // The content tells these three apart, but any other type would have us look for keys in the wrong place.
        for kind in ["ssl.truststore.type", "ssl.keystore.type"].iter().filter_map(|key| properties.get(key)) {
            kind.one_of(&[("JKS", ()), ("PKCS12", ()), ("PEM", ())])?;
        }
        let authorities = ["ssl.truststore.location", "ssl.truststore.certificates", "ssl.ca.location", "ssl.ca.pem"];
        let asks_for_blind_trust = properties.flag("enable.ssl.certificate.verification")? == Some(false);
        let (tls_1_2, tls_1_3) = versions(properties)?;
        Ok(Self {
            trust: properties
                .newest(&authorities)
                .map_or(Ok(Trust::System), |found| stores::trust(found, properties))?,
            identities: stores::identities(properties)?,
            checks_host: checks_host(properties)? && !asks_for_blind_trust,
            asks_for_blind_trust,
            tls_1_2,
            tls_1_3,
            cipher_suites: properties.get("ssl.cipher.suites").map(list).transpose()?.unwrap_or_default(),
        })
    }
}

fn checks_host(properties: &Properties) -> Result<bool> {
    const KEY: &str = "ssl.endpoint.identification.algorithm";
    match properties.get(KEY) {
        Some(algorithm) => algorithm.one_of(&[("https", true), ("none", false)]),
        None => Ok(!properties.is_blank(KEY)),
    }
}

fn versions(properties: &Properties) -> Result<(bool, bool)> {
    let Some(enabled) = properties.get("ssl.enabled.protocols") else {
        // In Java this one names the newest version to offer.
        return Ok((true, !properties.text("ssl.protocol")?.is_some_and(|name| name.eq_ignore_ascii_case("TLSv1.2"))));
    };
    let names = list(enabled)?;
    match ["TLSV1.2", "TLSV1.3"].map(|version| names.iter().any(|name| name == version)) {
        [false, false] => Err(enabled.wrong("has neither TLSv1.2 nor TLSv1.3, and older versions are not supported")),
        versions => Ok(versions.into()),
    }
}

fn list(property: &Property) -> Result<Vec<String>> {
    let names = property.text()?.split([',', ':', ' ']).filter(|name| !name.is_empty());
    Ok(names.map(str::to_ascii_uppercase).collect())
}
