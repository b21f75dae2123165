//! Java's old key store format.
//!
//! The `jks` crate allocates by the counts in the file before it checks them, and takes only ASCII passwords.

use pkcs8::der::Decode;
use pkcs12::pbe_params::EncryptedPrivateKeyInfo;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sha1::{Digest, Sha1};

use super::{Password, Store, wrong};
use crate::Result;
use crate::config::placeholder_hint;

const DIGEST_BYTES: usize = 20;
const KEY_ENTRY: usize = 1;
const CERTIFICATE_ENTRY: usize = 2;

pub fn read(bytes: &[u8], password: Password<'_>, key_password: Option<Password<'_>>) -> Result<Store> {
    let damaged = || wrong("it is a JKS store that is cut short or damaged");
    let (body, digest) = bytes.split_last_chunk::<DIGEST_BYTES>().ok_or_else(damaged)?;
    let (mut store, sealed_keys) = entries(body).ok_or_else(damaged)?;
    // As in Java, a trust store opens without its password, which guards only against tampering.
    if password.text.is_some() && salted(password, &[b"Mighty Aphrodite", body]) != *digest {
        return Err(password.rejected());
    }
    if let Some(password) = key_password {
        for sealed in sealed_keys {
            let sealed = EncryptedPrivateKeyInfo::from_der(sealed).map_err(|_| damaged())?;
            let key = unseal(sealed.encrypted_data.as_bytes(), password).ok_or_else(|| {
                let hint = password.text.and_then(|text| placeholder_hint("the password", text));
                let own = "the key in it has a password of its own: check ssl.key.password";
                password.rejected().with_hint(hint.as_deref().unwrap_or(own))
            })?;
            store.keys.push(PrivateKeyDer::Pkcs8(key.into()));
        }
    }
    Ok(store)
}

fn entries(body: &[u8]) -> Option<(Store, Vec<&[u8]>)> {
    let mut reader = Reader(body.get(4..)?);
    let version = reader.number(4)?;
    let (mut store, mut sealed_keys) = (Store::default(), Vec::new());
    for _ in 0..reader.number(4)? {
        let (kind, _alias, _created) = (reader.number(4)?, reader.sized(2)?, reader.0.split_off(..8)?);
        match kind {
            CERTIFICATE_ENTRY => store.certificates.push(reader.certificate(version)?),
            KEY_ENTRY => {
                sealed_keys.push(reader.sized(4)?);
                for rank in 0..reader.number(4)? {
                    let list = if rank == 0 { &mut store.certificates } else { &mut store.issuers };
                    list.push(reader.certificate(version)?);
                }
            }
            _ => return None,
        }
    }
    Some((store, sealed_keys))
}

/// A salt, the key under a stream of chained digests, and a digest of the key.
fn unseal(sealed: &[u8], password: Password<'_>) -> Option<Vec<u8>> {
    let (salt, rest) = sealed.split_first_chunk::<DIGEST_BYTES>()?;
    let (hidden, check) = rest.split_last_chunk::<DIGEST_BYTES>()?;
    let stream = std::iter::successors(Some(*salt), |last| Some(salted(password, &[last]))).skip(1).flatten();
    let key: Vec<u8> = hidden.iter().zip(stream).map(|(byte, mask)| byte ^ mask).collect();
    (salted(password, &[&key]) == *check).then_some(key)
}

fn salted(password: Password<'_>, parts: &[&[u8]]) -> [u8; DIGEST_BYTES] {
    let mut digest = Sha1::new();
    password.text.unwrap_or_default().encode_utf16().for_each(|unit| digest.update(unit.to_be_bytes()));
    parts.iter().for_each(|part| digest.update(part));
    digest.finalize().into()
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.0.split_off(..width)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
    }

    fn sized(&mut self, width: usize) -> Option<&'a [u8]> {
        let size = self.number(width)?;
        self.0.split_off(..size)
    }

    fn certificate(&mut self, version: usize) -> Option<CertificateDer<'static>> {
        if version >= 2 {
            let _type_name = self.sized(2)?;
        }
        Some(self.sized(4)?.to_vec().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_in_the_file_sizes_nothing() {
        let huge_chain = [&b"\xfe\xed\xfe\xed\0\0\0\x02\0\0\0\x01\0\0\0\x01"[..], &[0; 14], &[0xff; 40]].concat();
        for length in 0..=huge_chain.len() {
            let error = read(&huge_chain[..length], Password { key: "", text: None }, None).err().unwrap();
            assert!(error.to_string().contains("damaged"));
        }
    }
}
