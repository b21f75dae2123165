//! Whether a broker's certificate is to be trusted.
//!
//! rustls judges the chain by the rules of the web. Kafka's own instructions make three kinds of certificate that those
//! rules refuse and Java takes. They are taken here too, but only from a trust store that the config names:
//!
//! - one that is itself in the trust store, even if it calls itself a CA;
//! - X.509 v1, signed by a certificate in the trust store;
//! - one with no DNS name, whose common name is the host, if its issuers' name constraints allow that host.

use std::net::IpAddr;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, OtherError, RootCertStore, SignatureScheme};
use webpki::{EndEntityCert, KeyUsage, VerifiedPath, anchor_from_trusted_cert};
use x509_parser::prelude::{GeneralName, X509Certificate, X509Version, parse_x509_certificate};

use super::constraints;
use crate::config::{TlsSettings, Trust, java_variable_with};
use crate::error::text;
use crate::{Code, Error, Remedy, Result};

#[derive(Debug)]
pub struct Verifier {
    roots: RootCertStore,
    trust: Trust,
    checks_host: bool,
    asks_for_blind_trust: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

/// What a broker has shown in a handshake, and when.
struct ServerChain<'a> {
    der: &'a CertificateDer<'a>,
    certificate: X509Certificate<'a>,
    intermediates: &'a [CertificateDer<'a>],
    now: UnixTime,
}

impl Verifier {
    pub fn new(settings: &TlsSettings, algorithms: WebPkiSupportedAlgorithms) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(settings.trust.certificates());
        if roots.is_empty() {
            if let Trust::Only { key, .. } = &settings.trust {
                return Err(Error::invalid(Code::Config, format!("{key} holds no valid certificate")));
            }
            roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        }
        let TlsSettings { checks_host, asks_for_blind_trust, .. } = *settings;
        Ok(Self { roots, trust: settings.trust.clone(), checks_host, asks_for_blind_trust, algorithms })
    }

    fn named_authorities(&self) -> &[CertificateDer<'static>] {
        match &self.trust {
            Trust::System => &[],
            Trust::Only { authorities, .. } => authorities,
        }
    }

    fn check_issuers(&self, chain: &ServerChain<'_>) -> Result<()> {
        let ServerChain { der, certificate, intermediates, now } = chain;
        if self.named_authorities().contains(der) {
            return Ok(());
        }
        if certificate.version() == X509Version::V1 {
            let is_vouched_for = self.named_authorities().iter().any(|issuer| self.has_signed(issuer, certificate));
            return if is_vouched_for { Ok(()) } else { Err(self.unknown_issuer(certificate)) };
        }
        let verdict = ParsedCertificate::try_from(*der).and_then(|parsed| {
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, *now, self.algorithms.all)
        });
        verdict.map_err(|cause| match cause {
            rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature) => {
                self.unknown_issuer(certificate)
            }
            // Whatever else is wrong with a self-signed certificate, the cure is to put it in the trust store.
            _ if certificate.subject() == certificate.issuer() => self.unknown_issuer(certificate),
            _ => Error::failed(Code::Tls, format!("its certificate chain is not valid: {cause}")),
        })
    }

    /// An issuer with name constraints does not count, since nothing here would enforce them.
    fn has_signed(&self, issuer: &CertificateDer<'_>, certificate: &X509Certificate<'_>) -> bool {
        let signed = certificate.tbs_certificate.as_ref();
        parse(issuer).is_ok_and(|issuer| {
            issuer.subject() == certificate.issuer()
                && matches!(issuer.name_constraints(), Ok(None))
                && is_signature_of(&issuer, self.algorithms.all, signed, &certificate.signature_value.data)
        })
    }

    fn unknown_issuer(&self, certificate: &X509Certificate<'_>) -> Error {
        let place = match &self.trust {
            Trust::System => "among the system's authorities".into(),
            Trust::Only { key, .. } => format!("in {key}"),
        };
        let mut hint = String::from("give that issuer's certificate in ssl.truststore.location or ssl.ca.location");
        if let (Trust::System, Some(variable)) = (&self.trust, java_variable_with("javax.net.ssl.trustStore")) {
            hint += &format!("; the trust store in {variable} is not read");
        }
        if self.asks_for_blind_trust {
            hint += "; enable.ssl.certificate.verification=false turns off only the check of the host name";
        }
        let issuer = certificate.issuer().to_string();
        Error::failed(Code::Tls, format!("its certificate was issued by {issuer:?}, which is not {place}"))
            .with_hint(hint)
    }

    fn check_host(&self, chain: &ServerChain<'_>, host: &ServerName<'_>) -> Result<()> {
        if ParsedCertificate::try_from(chain.der).and_then(|parsed| verify_server_name(&parsed, host)).is_ok() {
            return Ok(());
        }
        let alternatives = chain.certificate.subject_alternative_name().map_err(|_| malformed())?;
        let alternatives = alternatives.as_ref().map_or(&[][..], |extension| &extension.value.general_names);
        let has_dns_name = alternatives.iter().any(|name| matches!(name, GeneralName::DNSName(_)));
        let common_name = chain.certificate.subject().iter_common_name().last().and_then(|name| name.as_str().ok());
        let common_name = common_name.filter(|_| !has_dns_name);
        if let Trust::Only { .. } = self.trust
            && let ServerName::DnsName(host) = host
            && common_name.is_some_and(|pattern| covers(pattern, host.as_ref()))
        {
            return self.check_constraints(chain, host.as_ref());
        }
        let names = alternatives.iter().filter_map(shown_name).chain(common_name.map(|name| format!("CN={name}")));
        let names = Vec::from_iter(names.take(10)).join(", ");
        let no_check = Remedy::Property.set_to("ssl.endpoint.identification.algorithm=none");
        Err(Error::failed(Code::Tls, format!("its certificate is for {names:?}, not for {}", host.to_str()))
            .with_hint(text!["connect by a name that it has, or add ", no_check, " to check only its issuer"]))
    }

    /// After [`Self::check_issuers`]: some path to a root must have only issuers whose name constraints allow `host`.
    fn check_constraints(&self, chain: &ServerChain<'_>, host: &str) -> Result<()> {
        let ServerChain { der, certificate, intermediates, now } = chain;
        // One in the trust store needs no issuer, and X.509 v1 has passed only if its issuer has no constraints.
        if self.named_authorities().contains(der) || certificate.version() == X509Version::V1 {
            return Ok(());
        }
        let check_path = |path: &VerifiedPath<'_>| {
            let mut roots = self.named_authorities().iter();
            let root = roots.find(|root| anchor_from_trusted_cert(root).is_ok_and(|anchor| anchor == *path.anchor()));
            let is_allowed = root.is_some_and(|root| constraints::allows(root, host))
                && path.intermediate_certificates().all(|issuer| constraints::allows(&issuer.der(), host));
            if is_allowed { Ok(()) } else { Err(webpki::Error::NameConstraintViolation) }
        };
        let leaf = EndEntityCert::try_from(*der).map_err(|_| malformed())?;
        let usage = KeyUsage::server_auth();
        let roots = &self.roots.roots;
        if leaf
            .verify_for_usage(self.algorithms.all, roots, intermediates, *now, usage, None, Some(&check_path))
            .is_ok()
        {
            return Ok(());
        }
        Err(Error::failed(Code::Tls, format!("the name constraints of its certificate's issuer rule out {host}"))
            .with_hint("the broker needs a certificate from an issuer that may vouch for this host"))
    }
}

fn check_dates(certificate: &X509Certificate<'_>, now: UnixTime) -> Result<()> {
    let validity = certificate.validity();
    let now = now.as_secs() as i64;
    let message = if now > validity.not_after.timestamp() {
        format!("its certificate expired on {}", validity.not_after)
    } else if now < validity.not_before.timestamp() {
        format!("its certificate is not valid until {}", validity.not_before)
    } else {
        return Ok(());
    };
    let hint = "check this machine's clock; if it is right, the broker needs a new one";
    Err(Error::failed(Code::Tls, message).with_hint(hint))
}

fn shown_name(name: &GeneralName<'_>) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.into()),
        GeneralName::IPAddress(bytes) if let Ok(v4) = <[u8; 4]>::try_from(bytes) => Some(IpAddr::from(v4).to_string()),
        GeneralName::IPAddress(bytes) => Some(IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?).to_string()),
        _ => None,
    }
}

/// A wildcard stands for exactly one label, the first, and needs two more behind it.
fn covers(pattern: &str, host: &str) -> bool {
    let host = host.strip_suffix('.').unwrap_or(host);
    match (pattern.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => domain.contains('.') && domain.eq_ignore_ascii_case(rest),
        _ => pattern.eq_ignore_ascii_case(host),
    }
}

fn is_signature_of(
    signer: &X509Certificate<'_>,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    webpki::RawPublicKeyEntity::try_from(&signer.public_key().raw.into()).is_ok_and(|key| {
        algorithms.iter().any(|&algorithm| key.verify_signature(algorithm, message, signature).is_ok())
    })
}

fn parse<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>> {
    parse_x509_certificate(der).map(|(_, certificate)| certificate).map_err(|_| malformed())
}

fn malformed() -> Error {
    Error::failed(Code::Tls, "its certificate is malformed")
}

/// Carries our error through rustls, to be unwrapped once the handshake has failed.
fn wrapped(error: Error) -> rustls::Error {
    CertificateError::Other(OtherError(Arc::new(error))).into()
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let chain = ServerChain { der, certificate: parse(der).map_err(wrapped)?, intermediates, now };
        check_dates(&chain.certificate, now).map_err(wrapped)?;
        self.check_issuers(&chain).map_err(wrapped)?;
        if self.checks_host {
            self.check_host(&chain, host).map_err(wrapped)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let certificate = parse(der).map_err(wrapped)?;
        // rustls cannot parse X.509 v1, and for TLS 1.2 it has no call that takes a bare key.
        if certificate.version() != X509Version::V1 {
            return verify_tls12_signature(message, der, signed, &self.algorithms);
        }
        match self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme) {
            Some((_, algorithms)) if is_signature_of(&certificate, algorithms, message, signed.signature()) => {
                Ok(HandshakeSignatureValid::assertion())
            }
            _ => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let certificate = parse(der).map_err(wrapped)?;
        verify_tls13_signature_with_raw_key(message, &certificate.public_key().raw.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::covers;

    #[test]
    fn a_wildcard_covers_one_label() {
        assert!(covers("Kafka.example", "kafka.example.") && covers("*.kafka.example", "b1.kafka.example"));
        for (pattern, host) in [
            ("*.kafka.example", "a.b.kafka.example"),
            ("*.kafka.example", "kafka.example"),
            ("*.example", "kafka.example"),
            ("*", "kafka"),
            ("b*.kafka.example", "b1.kafka.example"),
        ] {
            assert!(!covers(pattern, host), "{pattern} {host}");
        }
    }
}
