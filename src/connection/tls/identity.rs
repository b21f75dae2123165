//! The certificate that we show to a broker that asks for one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustls::SignatureScheme;
use rustls::client::ResolvesClientCert;
use rustls::crypto::CryptoProvider;
use rustls::sign::CertifiedKey;
use x509_parser::parse_x509_certificate;

use crate::config::Identity;
use crate::{Code, Error, Result};

#[derive(Debug)]
pub struct Identities {
    candidates: Vec<Candidate>,
    were_asked_for: AtomicBool,
}

#[derive(Debug)]
struct Candidate {
    certified: Arc<CertifiedKey>,
    /// The encoded names of the issuers along its chain.
    issuers: Vec<Vec<u8>>,
}

impl Identities {
    pub fn new(identities: Vec<Identity>, provider: &CryptoProvider) -> Result<Self> {
        let (mut candidates, mut failure) = (Vec::new(), None);
        for identity in identities {
            match Candidate::new(identity, provider) {
                Ok(candidate) => candidates.push(candidate),
                Err(error) => failure = Some(error),
            }
        }
        // A store may keep an old key beside the one in use.
        match failure {
            Some(error) if candidates.is_empty() => Err(error),
            _ => Ok(Self { candidates, were_asked_for: AtomicBool::new(false) }),
        }
    }

    /// What to check, if a broker has asked for a certificate.
    pub fn hint(&self) -> Option<&'static str> {
        self.were_asked_for.load(Ordering::Relaxed).then_some(if self.candidates.is_empty() {
            "the broker asked for a client certificate, and the config has none: set ssl.keystore.location, or \
             ssl.certificate.location and ssl.key.location"
        } else {
            "check that the client certificate has not expired, and that the broker trusts its issuer"
        })
    }
}

impl Candidate {
    /// The chain is put in order here, from the key's own certificate up. rustls's own check of key against
    /// certificate would refuse the X.509 v1 that `openssl x509 -req` makes.
    fn new(identity: Identity, provider: &CryptoProvider) -> Result<Self> {
        let key = provider.key_provider.load_private_key(identity.key).map_err(|_| {
            Error::invalid(Code::Config, "the client's private key is of a kind that is not supported")
                .with_hint("use RSA of 2048 to 8192 bits, P-256, P-384 or Ed25519")
        })?;
        let parsed = identity.certificates.iter().filter_map(|der| Some((der, parse_x509_certificate(der).ok()?.1)));
        let mut unused: Vec<_> = parsed.collect();
        // Of a certificate and its renewal, the renewal.
        unused.sort_by_key(|(_, certificate)| std::cmp::Reverse(certificate.validity().not_after));
        let public_key = key.public_key();
        let mut next = unused.iter().position(|(_, own)| public_key.as_deref() == Some(own.public_key().raw));
        let (mut chain, mut issuers) = (Vec::new(), Vec::new());
        while let Some(index) = next {
            let (der, certificate) = unused.remove(index);
            let issuer = certificate.issuer().as_raw();
            chain.push(der.clone());
            issuers.push(issuer.to_vec());
            let is_root = certificate.subject().as_raw() == issuer;
            next = unused.iter().position(|(_, other)| !is_root && other.subject().as_raw() == issuer);
        }
        if chain.is_empty() {
            return Err(Error::invalid(Code::Config, "the client's private key does not belong to its certificate")
                .with_hint("give the certificate that was issued for this key"));
        }
        Ok(Self { certified: Arc::new(CertifiedKey::new(chain, key)), issuers })
    }
}

impl ResolvesClientCert for Identities {
    fn resolve(&self, authorities: &[&[u8]], schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.were_asked_for.store(true, Ordering::Relaxed);
        let usable = self.candidates.iter().filter(|found| found.certified.key.choose_scheme(schemes).is_some());
        let is_stranger = |found: &&Candidate| !found.issuers.iter().any(|issuer| authorities.contains(&&issuer[..]));
        usable.min_by_key(is_stranger).map(|found| found.certified.clone())
    }

    fn has_certs(&self) -> bool {
        !self.candidates.is_empty()
    }
}
