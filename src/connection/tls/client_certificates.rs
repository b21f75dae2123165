//! The certificate that we show to a broker that asks for one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustls::SignatureScheme;
use rustls::client::ResolvesClientCert;
use rustls::crypto::CryptoProvider;
use rustls::sign::CertifiedKey;
use x509_parser::parse_x509_certificate;

use crate::config::ClientKey;
use crate::{Code, Error, Result};

#[derive(Debug)]
pub struct ClientCertificates {
    chains: Vec<ClientChain>,
    was_asked_for: AtomicBool,
}

#[derive(Debug)]
struct ClientChain {
    certified: Arc<CertifiedKey>,
    /// The encoded names of the issuers along the chain.
    issuers: Vec<Vec<u8>>,
}

impl ClientCertificates {
    /// A store may keep an old key beside the one in use, so this fails only if none of `keys` is usable.
    pub fn new(keys: Vec<ClientKey>, provider: &CryptoProvider) -> Result<Self> {
        let mut chains = Vec::new();
        let mut failure = None;
        for key in keys {
            match ClientChain::new(key, provider) {
                Ok(chain) => chains.push(chain),
                Err(error) => failure = Some(error),
            }
        }
        match failure {
            Some(error) if chains.is_empty() => Err(error),
            _ => Ok(Self { chains, was_asked_for: AtomicBool::new(false) }),
        }
    }

    /// What to check after a failure, if a broker has asked for a certificate.
    pub fn hint(&self) -> Option<&'static str> {
        self.was_asked_for.load(Ordering::Relaxed).then_some(if self.chains.is_empty() {
            "the broker asked for a client certificate, and the config has none: set ssl.keystore.location, or \
             ssl.certificate.location and ssl.key.location"
        } else {
            "check that the client certificate has not expired, and that the broker trusts its issuer"
        })
    }
}

impl ClientChain {
    /// Finds the key's own certificate, and puts its issuers in order behind it. rustls can match a key to its
    /// certificate too, but refuses the X.509 v1 that `openssl x509 -req` makes.
    fn new(client_key: ClientKey, provider: &CryptoProvider) -> Result<Self> {
        let key = provider.key_provider.load_private_key(client_key.key).map_err(|_| {
            Error::invalid(Code::Config, "the client's private key is of a kind that is not supported")
                .with_hint("use RSA of 2048 to 8192 bits, P-256, P-384 or Ed25519")
        })?;
        let parsed = client_key.certificates.iter().filter_map(|der| Some((der, parse_x509_certificate(der).ok()?.1)));
        let mut unused: Vec<_> = parsed.collect();
        // The latest expiry comes first, so that a renewed certificate is preferred to the old one.
        unused.sort_by_key(|(_, certificate)| std::cmp::Reverse(certificate.validity().not_after));
        let public_key = key.public_key();
        let mut next = unused.iter().position(|(_, own)| public_key.as_deref() == Some(own.public_key().raw));
        let mut chain = Vec::new();
        let mut issuers = Vec::new();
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

impl ResolvesClientCert for ClientCertificates {
    /// Prefers a chain from one of the `authorities` that the broker names.
    fn resolve(&self, authorities: &[&[u8]], schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.was_asked_for.store(true, Ordering::Relaxed);
        let mut usable = self.chains.iter().filter(|chain| chain.certified.key.choose_scheme(schemes).is_some());
        let is_named = |chain: &&ClientChain| chain.issuers.iter().any(|issuer| authorities.contains(&&issuer[..]));
        usable.clone().find(is_named).or(usable.next()).map(|chain| chain.certified.clone())
    }

    fn has_certs(&self) -> bool {
        !self.chains.is_empty()
    }
}
