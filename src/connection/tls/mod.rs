//! TLS 1.2 and 1.3 over a socket, and what its failures mean.

mod constraints;
mod identity;
mod verify;

use std::io;
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::version::{TLS12, TLS13};
use rustls::{AlertDescription, CertificateError, ClientConfig};
use tokio::io::BufReader;
use tokio_rustls::TlsConnector;

use super::Socket;
use crate::config::TlsSettings;
use crate::{Code, Error, Result};
use identity::Identities;
use verify::Verifier;

/// rustls asks its socket for 4 KiB at a time, which would be a system call each.
const READ_AHEAD_BYTES: usize = 64 << 10;

pub struct Tls {
    connector: TlsConnector,
    identities: Arc<Identities>,
}

impl Tls {
    pub fn new(settings: TlsSettings) -> Result<Self> {
        let mut provider = provider()?;
        if !settings.cipher_suites.is_empty() {
            let listed: Vec<_> = settings.cipher_suites.iter().map(|name| suite_letters(name)).collect();
            provider.cipher_suites.retain(|suite| listed.contains(&suite_letters(&format!("{:?}", suite.suite()))));
        }
        let versions = [settings.tls_1_2.then_some(&TLS12), settings.tls_1_3.then_some(&TLS13)];
        let verifier = Verifier::new(&settings, provider.signature_verification_algorithms)?;
        let identities = Arc::new(Identities::new(settings.identities, &provider)?);
        let mut config = ClientConfig::builder_with_provider(provider.into())
            .with_protocol_versions(&Vec::from_iter(versions.into_iter().flatten()))
            .map_err(|_| {
                Error::invalid(Code::Config, "ssl.cipher.suites names no supported suite for the enabled TLS versions")
                    .with_hint("list suites by name, with AES-GCM or ChaCha20 and, for TLS 1.2, ECDHE")
            })?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_client_cert_resolver(identities.clone());
        // Sessions are kept by host name alone, and several brokers may share one.
        config.resumption = Resumption::disabled();
        Ok(Self { connector: Arc::new(config).into(), identities })
    }

    pub async fn secure(&self, socket: Box<dyn Socket>, host: &str) -> Result<Box<dyn Socket>> {
        let name = ServerName::try_from(host.to_owned())
            .map_err(|_| Error::failed(Code::Tls, "its host is not a name that a certificate can have"))?;
        match self.connector.connect(name, BufReader::with_capacity(READ_AHEAD_BYTES, socket)).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(cause) => Err(self.explain(&cause)),
        }
    }

    /// Why a broker may have hung up straight after the handshake, which in TLS 1.3 ends before it has judged us.
    pub fn hint_on_hang_up(&self) -> Option<&'static str> {
        self.identities.hint()
    }

    fn explain(&self, cause: &io::Error) -> Error {
        const NOT_TLS: &str = "the listener may not speak TLS: check its port, or set security.protocol to PLAINTEXT \
                               or SASL_PLAINTEXT (or KAFKA_SSL=false)";
        if let Some(error) = rejection(cause) {
            return error.with_hint(self.hint_on_hang_up().unwrap_or("the broker's log has its reason"));
        }
        match tls_error(cause) {
            // A broker that is starting or stopping does the same.
            None => Error::transient(Code::Tls, "the connection was closed during the TLS handshake")
                .with_hint(self.hint_on_hang_up().unwrap_or(NOT_TLS)),
            Some(rustls::Error::InvalidCertificate(CertificateError::Other(other)))
                if let Some(error) = other.0.downcast_ref::<Error>() =>
            {
                error.clone()
            }
            Some(rustls::Error::InvalidMessage(_)) => {
                Error::failed(Code::Tls, "its answer is not TLS").with_hint(NOT_TLS)
            }
            Some(other) => {
                let mismatch = "the broker must share a TLS version (1.2 or 1.3) and a cipher suite with kreplay, and \
                                have an RSA, P-256, P-384 or Ed25519 key";
                Error::failed(Code::Tls, format!("the TLS handshake failed: {other}"))
                    .with_hint(self.hint_on_hang_up().unwrap_or(mismatch))
            }
        }
    }
}

/// The error for an alert by which a broker turns down our certificate, or the lack of one.
pub fn rejection(cause: &io::Error) -> Option<Error> {
    use AlertDescription::*;
    match tls_error(cause)? {
        rustls::Error::AlertReceived(
            alert @ (BadCertificate
            | CertificateExpired
            | CertificateRequired
            | CertificateRevoked
            | CertificateUnknown
            | UnknownCA
            | UnsupportedCertificate),
        ) => Some(Error::failed(
            Code::Tls,
            format!("it wants a client certificate that it trusts (TLS alert {alert:?})"),
        )),
        _ => None,
    }
}

fn tls_error(cause: &io::Error) -> Option<&rustls::Error> {
    cause.get_ref()?.downcast_ref()
}

/// The cryptography, which panics if it is used on a CPU that it was not written for.
pub fn provider() -> Result<CryptoProvider> {
    if graviola::util::is_cpu_supported() {
        return Ok(rustls_graviola::default_provider());
    }
    Err(Error::failed(Code::Tls, "this CPU lacks instructions that kreplay's TLS needs").with_hint(
        "use an x86-64 machine with AES, AVX2, ADX and BMI2 (Broadwell, Zen or later) or an arm64 one with AES, PMULL \
         and SHA2; a virtual machine may need the host's CPU type",
    ))
}

/// What the names of a suite in Java, OpenSSL and rustls have in common.
fn suite_letters(name: &str) -> String {
    name.split(['_', '-']).filter(|part| !matches!(*part, "TLS" | "TLS13" | "WITH" | "SHA256" | "SHA384")).collect()
}
