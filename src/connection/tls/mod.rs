//! TLS 1.2 and 1.3 over a socket, and what its failures mean.

pub mod blocking;
mod chain;
mod client_certificates;
mod constraints;
mod names;
mod p521;
mod rules;
mod signature;
mod verify;

use std::io;
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::{AlertDescription, CertificateError, ClientConfig};
use tokio::io::BufReader;
use tokio_rustls::TlsConnector;

use super::Socket;
use super::dial::OR_AT_ITS_CAP;
use crate::config::TlsSettings;
use crate::error::text;
use crate::{Code, Error, Remedy, Result};
use client_certificates::ClientCertificates;
use verify::Verifier;

/// rustls asks its socket for 4 KiB at a time, which without a buffer would be a system call each.
pub(super) const READ_AHEAD_BYTES: usize = 64 << 10;
const NOT_TLS: &str =
    "the listener may not speak TLS: check its port, or set security.protocol to PLAINTEXT or SASL_PLAINTEXT";
const NOTHING_SHARED: &str = "the broker must share a TLS version (1.2 or 1.3) and a cipher suite with kreplay, and \
                              have an RSA, P-256, P-384 or Ed25519 key, or a P-521 key and TLS 1.3";

pub struct Tls {
    connector: TlsConnector,
    pub client_certificates: Arc<ClientCertificates>,
}

impl Tls {
    pub fn new(settings: TlsSettings) -> Result<Self> {
        let mut provider = provider()?;
        if !settings.cipher_suites.is_empty() {
            let listed: Vec<_> = settings.cipher_suites.iter().map(|name| neutral_name(name)).collect();
            provider.cipher_suites.retain(|suite| listed.contains(&neutral_name(&format!("{:?}", suite.suite()))));
        }
        let verifier = Verifier::new(&settings, provider.signature_verification_algorithms)?;
        let client_certificates = Arc::new(ClientCertificates::new(settings.client_keys, &provider)?);
        let mut config = ClientConfig::builder_with_provider(provider.into())
            .with_protocol_versions(&settings.versions)
            .map_err(|_| {
                Error::invalid(Code::Config, "ssl.cipher.suites names no supported suite for the enabled TLS versions")
                    .with_hint("list suites by name, with AES-GCM or ChaCha20 and, for TLS 1.2, ECDHE")
            })?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_client_cert_resolver(client_certificates.clone());
        // rustls keeps sessions by host name alone, and several brokers may share a host.
        config.resumption = Resumption::disabled();
        Ok(Self { connector: Arc::new(config).into(), client_certificates })
    }

    pub async fn handshake(&self, socket: Box<dyn Socket>, host: &str) -> Result<Box<dyn Socket>> {
        let name = ServerName::try_from(host.to_owned())
            .map_err(|_| Error::failed(Code::Tls, "its host is not a name that a certificate can have"))?;
        match self.connector.connect(name, BufReader::with_capacity(READ_AHEAD_BYTES, socket)).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(cause) => Err(self.explain(&cause).caused_by(cause)),
        }
    }

    fn explain(&self, cause: &io::Error) -> Error {
        let certificate_hint = self.client_certificates.hint();
        let not_tls = text![NOT_TLS, " (", Remedy::UsePlaintext, ")"];
        if let Some(error) = certificate_refusal(cause) {
            return error.with_hint(certificate_hint.unwrap_or("the broker's log has its reason"));
        }
        match tls_error(cause) {
            // This is worth a retry, since a broker that is starting or stopping does the same.
            None => Error::transient(Code::Tls, "the connection was closed during the TLS handshake")
                .with_hint(certificate_hint.map_or(text![not_tls, OR_AT_ITS_CAP], Into::into)),
            Some(rustls::Error::InvalidCertificate(CertificateError::Other(other)))
                if let Some(from_verifier) = other.0.downcast_ref::<Error>() =>
            {
                from_verifier.clone()
            }
            Some(rustls::Error::InvalidMessage(_)) => {
                Error::failed(Code::Tls, "its answer is not TLS").with_hint(not_tls)
            }
            Some(other) => Error::failed(Code::Tls, format!("the TLS handshake failed: {other}"))
                .with_hint(certificate_hint.unwrap_or(NOTHING_SHARED)),
        }
    }
}

/// The error for an alert by which a broker turns down our certificate, or the lack of one.
pub fn certificate_refusal(cause: &io::Error) -> Option<Error> {
    use AlertDescription::*;
    let rustls::Error::AlertReceived(alert) = tls_error(cause)? else { return None };
    let is_invalid = matches!(alert, BadCertificate | CertificateExpired | CertificateRevoked | UnsupportedCertificate);
    let is_unknown = matches!(alert, CertificateRequired | CertificateUnknown | UnknownCA);
    let message = format!("it wants a client certificate that it trusts (TLS alert {alert:?})");
    (is_invalid || is_unknown).then(|| Error::failed(Code::Tls, message))
}

fn tls_error(cause: &io::Error) -> Option<&rustls::Error> {
    cause.get_ref()?.downcast_ref()
}

/// The cryptography. It would panic on a CPU that it was not written for, so that is checked first.
pub fn provider() -> Result<CryptoProvider> {
    if graviola::util::is_cpu_supported() {
        let signature_verification_algorithms = *p521::ALGORITHMS;
        return Ok(CryptoProvider { signature_verification_algorithms, ..rustls_graviola::default_provider() });
    }
    Err(Error::failed(Code::Tls, "this CPU lacks instructions that kreplay's TLS needs").with_hint(
        "use an x86-64 machine with AES, AVX2, ADX and BMI2 (Broadwell, Zen or later) or an arm64 one with AES, PMULL \
         and SHA2; a virtual machine may need the host's CPU type",
    ))
}

/// What the names of a cipher suite in Java, OpenSSL and rustls have in common, such as `ECDHERSAAES256GCM`.
fn neutral_name(name: &str) -> String {
    name.split(['_', '-']).filter(|part| !matches!(*part, "TLS" | "TLS13" | "WITH" | "SHA256" | "SHA384")).collect()
}
