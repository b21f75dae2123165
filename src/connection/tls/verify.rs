//! Whether a broker's certificate is to be trusted.
//!
//! rustls judges the chain by the rules of the web. Kafka's own instructions make three kinds of certificate that those
//! rules refuse and Java takes. They are taken here too, but only from a trust store that the config names:
//!
//! - one that is itself in the trust store, even if it calls itself a CA;
//! - X.509 v1, signed by a certificate in the trust store;
//! - one with no DNS name, whose common name is the host, if its issuers' name constraints allow that host.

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
use crate::{Code, Error, Result};

#[derive(Debug)]
pub struct Verifier {
    roots: RootCertStore,
    trust: Trust,
    checks_host: bool,
    asks_for_blind_trust: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(settings: &TlsSettings, algorithms: WebPkiSupportedAlgorithms) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(settings.trust.certificates());
        match &settings.trust {
            _ if !roots.is_empty() => {}
            Trust::System => roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
            Trust::Only { key, .. } => {
                return Err(Error::invalid(Code::Config, format!("{key} holds no valid certificate")));
            }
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

    fn check_chain(
        &self,
        der: &CertificateDer<'_>,
        certificate: &X509Certificate<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<()> {
        if self.named_authorities().iter().any(|trusted| trusted == der) {
            return Ok(());
        }
        if certificate.version() == X509Version::V1 {
            let is_vouched_for = self.named_authorities().iter().any(|issuer| self.has_signed(issuer, certificate));
            return if is_vouched_for { Ok(()) } else { Err(self.unknown_issuer(certificate)) };
        }
        let verdict = ParsedCertificate::try_from(der).and_then(|parsed| {
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, self.algorithms.all)
        });
        verdict.map_err(|cause| match cause {
            rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature) => {
                self.unknown_issuer(certificate)
            }
            _ if certificate.subject() == certificate.issuer() => self.unknown_issuer(certificate),
            _ => Error::failed(Code::Tls, format!("its certificate chain is not valid: {cause}")),
        })
    }

    /// An issuer with name constraints does not count, since nothing here would enforce them.
    fn has_signed(&self, issuer: &CertificateDer<'_>, certificate: &X509Certificate<'_>) -> bool {
        let (signed, signature) = (certificate.tbs_certificate.as_ref(), &certificate.signature_value.data);
        parse(issuer).is_ok_and(|issuer| {
            issuer.subject() == certificate.issuer()
                && matches!(issuer.name_constraints(), Ok(None))
                && is_signature_of(&issuer, self.algorithms.all, signed, signature)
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

    fn check_host(
        &self,
        der: &CertificateDer<'_>,
        certificate: &X509Certificate<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<()> {
        if ParsedCertificate::try_from(der).and_then(|parsed| verify_server_name(&parsed, host)).is_ok() {
            return Ok(());
        }
        let alternatives = certificate.subject_alternative_name().map_err(|_| malformed())?;
        let alternatives = alternatives.as_ref().map_or(&[][..], |extension| &extension.value.general_names);
        let mut names: Vec<_> = alternatives.iter().filter_map(shown_name).collect();
        if !alternatives.iter().any(|name| matches!(name, GeneralName::DNSName(_)))
            && let Some(common) = certificate.subject().iter_common_name().last().and_then(|name| name.as_str().ok())
        {
            if let (Trust::Only { .. }, ServerName::DnsName(host)) = (&self.trust, host)
                && covers(common, host.as_ref())
            {
                return self.check_constraints(der, certificate, intermediates, host.as_ref(), now);
            }
            names.push(format!("CN={common}"));
        }
        names.truncate(10);
        let message = format!("its certificate is for {:?}, not for {}", names.join(", "), host.to_str());
        Err(Error::failed(Code::Tls, message).with_hint(
            "connect by a name that it has, or add -X ssl.endpoint.identification.algorithm=none to check only its issuer",
        ))
    }

    /// For a certificate that has passed [`Self::check_chain`]: some chain must have only issuers that allow `host`.
    fn check_constraints(
        &self,
        der: &CertificateDer<'_>,
        certificate: &X509Certificate<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &str,
        now: UnixTime,
    ) -> Result<()> {
        // The first needs no issuer, and the second has passed only if its issuer has no constraints.
        if self.named_authorities().iter().any(|trusted| trusted == der) || certificate.version() == X509Version::V1 {
            return Ok(());
        }
        let check_path = |path: &VerifiedPath<'_>| {
            let is_root =
                |der: &&CertificateDer<'_>| anchor_from_trusted_cert(der).is_ok_and(|it| it == *path.anchor());
            let root = self.named_authorities().iter().find(is_root);
            let is_allowed = root.is_some_and(|root| constraints::allows(root, host))
                && path.intermediate_certificates().all(|issuer| constraints::allows(&issuer.der(), host));
            if is_allowed { Ok(()) } else { Err(webpki::Error::NameConstraintViolation) }
        };
        let leaf = EndEntityCert::try_from(der).map_err(|_| malformed())?;
        let usage = KeyUsage::server_auth();
        let roots = &self.roots.roots;
        match leaf.verify_for_usage(self.algorithms.all, roots, intermediates, now, usage, None, Some(&check_path)) {
            Ok(_) => Ok(()),
            Err(_) => Err(Error::failed(
                Code::Tls,
                format!("the name constraints of its certificate's issuer rule out {host}"),
            )
            .with_hint("the broker needs a certificate from an issuer that may vouch for this host")),
        }
    }
}

fn check_dates(certificate: &X509Certificate<'_>, now: UnixTime) -> Result<()> {
    let (validity, now) = (certificate.validity(), now.as_secs() as i64);
    let message = if now > validity.not_after.timestamp() {
        format!("its certificate expired on {}", validity.not_after)
    } else if now < validity.not_before.timestamp() {
        format!("its certificate is not valid until {}", validity.not_before)
    } else {
        return Ok(());
    };
    Err(Error::failed(Code::Tls, message)
        .with_hint("check this machine's clock; if it is right, the broker needs a new one"))
}

fn shown_name(name: &GeneralName<'_>) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.into()),
        GeneralName::IPAddress(bytes) => {
            let (v4, v6) = (<[u8; 4]>::try_from(bytes), <[u8; 16]>::try_from(bytes));
            v4.map(std::net::IpAddr::from).or(v6.map(Into::into)).ok().map(|address| address.to_string())
        }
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

/// Carries our error through rustls, to be unwrapped behind the handshake.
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
        let check = || {
            let certificate = parse(der)?;
            check_dates(&certificate, now)?;
            self.check_chain(der, &certificate, intermediates, now)?;
            if self.checks_host { self.check_host(der, &certificate, intermediates, host, now) } else { Ok(()) }
        };
        check().map(|()| ServerCertVerified::assertion()).map_err(wrapped)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let certificate = parse(der).map_err(wrapped)?;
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
