//! Certificates and keys from JKS, PKCS#12, PEM and DER.
//!
//! The content tells the format, never the name or the stated type: since Java 9, keytool writes PKCS#12 even to a
//! file named `.jks`.

mod encrypted;
mod jks;
mod pem;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use p12_keystore::Pkcs12Archive;
use p12_keystore::error::Error as Pkcs12Error;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::indirect::placeholder_hint;
use super::keys::holds_pem;
use super::properties::{Properties, Property};
use crate::{Code, Error, Result, text_file};

const MAX_STORE_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub enum Trust {
    System,
    Only {
        authorities: Vec<CertificateDer<'static>>,
        /// The property that gave them.
        key: &'static str,
    },
}

impl Trust {
    /// Empty on a system that has none, such as a minimal container.
    pub fn certificates(&self) -> Vec<CertificateDer<'static>> {
        match self {
            Self::System => rustls_native_certs::load_native_certs().certs,
            Self::Only { authorities, .. } => authorities.clone(),
        }
    }
}

#[derive(Debug)]
pub struct Identity {
    pub key: PrivateKeyDer<'static>,
    /// The key's own and those of its issuers are among them, in any order.
    pub certificates: Vec<CertificateDer<'static>>,
}

#[derive(Default)]
struct Store {
    certificates: Vec<CertificateDer<'static>>,
    /// Those that only vouch for one of the store's keys. As in Java, being there does not make them trusted.
    issuers: Vec<CertificateDer<'static>>,
    keys: Vec<PrivateKeyDer<'static>>,
}

/// A password that may be missing, and the property that would give it.
#[derive(Clone, Copy)]
struct Password<'a> {
    key: &'static str,
    text: Option<&'a str>,
}

impl<'a> Password<'a> {
    fn new(properties: &'a Properties, key: &'static str) -> Result<Self> {
        Ok(Self { key, text: properties.text(key)? })
    }

    fn rejected(self) -> Error {
        match self.text {
            Some(text) => {
                let hint = placeholder_hint("the password", text);
                wrong(format!("{} does not open it", self.key))
                    .with_hint(hint.as_deref().unwrap_or("the password is wrong, or the file is damaged"))
            }
            None => wrong("it needs a password").with_hint(format!("set {}", self.key)),
        }
    }
}

fn wrong(message: impl Into<crate::Text>) -> Error {
    Error::invalid(Code::Config, message)
}

/// The certificates that `source` holds or names.
pub fn trust(source: &Property, properties: &Properties) -> Result<Trust> {
    let location = source.text()?;
    if location == "probe" {
        return Ok(Trust::System);
    }
    let authorities = if !holds_pem(source.key) && Path::new(location).is_dir() {
        rustls_native_certs::load_certs_from_paths(None, Some(Path::new(location))).certs
    } else {
        open(source, Password::new(properties, "ssl.truststore.password")?, None)?.certificates
    };
    if authorities.is_empty() {
        return Err(source.wrong("holds no certificate"));
    }
    Ok(Trust::Only { authorities, key: source.key })
}

/// The client's keys. A Java key store may have several, or none.
pub fn identities(properties: &Properties) -> Result<Vec<Identity>> {
    let chain =
        properties.newest(&["ssl.keystore.certificate.chain", "ssl.certificate.location", "ssl.certificate.pem"]);
    let source = properties.newest(&["ssl.keystore.location", "ssl.keystore.key", "ssl.key.location", "ssl.key.pem"]);
    let Some(source) = source.or(chain) else { return Ok(Vec::new()) };
    let password = Password::new(properties, "ssl.keystore.password")?;
    let key_password = match Password::new(properties, "ssl.key.password")? {
        Password { text: None, .. } if password.text.is_some() => password,
        own => own,
    };
    let Store { mut certificates, issuers, keys } = open(source, password, Some(key_password))?;
    if keys.is_empty() && source.key != "ssl.keystore.location" {
        return Err(source.wrong("holds no private key").with_hint("set ssl.key.location, or ssl.keystore.key"));
    }
    certificates.extend(issuers);
    if let Some(chain) = chain {
        certificates.extend(open(chain, password, None)?.certificates);
    }
    if certificates.is_empty() {
        return Err(source
            .wrong("comes without a certificate")
            .with_hint("set ssl.certificate.location, or ssl.keystore.certificate.chain"));
    }
    Ok(keys.into_iter().map(|key| Identity { key, certificates: certificates.clone() }).collect())
}

/// Keys are read only if there is a `key_password` to try.
fn open(source: &Property, password: Password<'_>, key_password: Option<Password<'_>>) -> Result<Store> {
    let text = source.text()?;
    // PEM in place of a path must not be echoed as one.
    let (place, store) = if holds_pem(source.key) || text.contains("-----BEGIN") {
        (source.key.into(), pem::read(text, key_password))
    } else {
        (format!("{} {text}", source.key), read(Path::new(text)).and_then(|bytes| parse(bytes, password, key_password)))
    };
    store.map_err(|error| source.locate(error.within(place)))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MAX_STORE_BYTES + 1).read_to_end(&mut bytes)).map_err(|cause| {
        let error = wrong(format!("cannot be read: {cause}"));
        if path.is_relative() { error.with_hint("a relative path starts from the working folder") } else { error }
    })?;
    if bytes.len() as u64 > MAX_STORE_BYTES {
        return Err(wrong(format!("it is over the limit of {MAX_STORE_BYTES} bytes")));
    }
    Ok(bytes)
}

fn parse(bytes: Vec<u8>, password: Password<'_>, key_password: Option<Password<'_>>) -> Result<Store> {
    match bytes[..] {
        [0xfe, 0xed, 0xfe, 0xed, ..] => jks::read(&bytes, password, key_password),
        [0xce, 0xce, 0xce, 0xce, ..] => Err(wrong("it is a JCEKS store, which is not supported").with_hint(CONVERT)),
        [0x30, 0x80..=0x84, ..] if x509_parser::parse_x509_certificate(&bytes).is_ok() => {
            Ok(Store { certificates: vec![bytes.into()], ..Store::default() })
        }
        [0x30, 0x80..=0x84, ..] => pkcs12(&bytes, password),
        _ => pem::read(&std::io::read_to_string(text_file::decoded(&bytes[..])).unwrap_or_default(), key_password),
    }
}

const CONVERT: &str = "convert it with keytool -importkeystore -deststoretype PKCS12";

fn pkcs12(bytes: &[u8], password: Password<'_>) -> Result<Store> {
    let archive =
        Pkcs12Archive::from_pkcs12(bytes, password.text.unwrap_or_default()).map_err(|cause| match cause {
            Pkcs12Error::MacError(_) | Pkcs12Error::UnpadError | Pkcs12Error::Pkcs5Error(_) => password.rejected(),
            _ => wrong(format!("it cannot be read as PKCS#12: {cause}")).with_hint(CONVERT),
        })?;
    let mut store = Store::default();
    for bag in &archive.certs {
        // OpenSSL marks no certificate as trusted, so in a store without keys all are.
        let stands_alone = bag.trusted || bag.local_key_id.is_some() || archive.keys.is_empty();
        let list = if stands_alone { &mut store.certificates } else { &mut store.issuers };
        list.push(bag.cert.as_der().to_vec().into());
    }
    store.keys = archive.keys.iter().map(|bag| PrivateKeyDer::Pkcs8(bag.key.as_der().to_vec().into())).collect();
    Ok(store)
}
