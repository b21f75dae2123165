//! Java's old key store format.
//!
//! It is read here because the `jks` crate allocates by the counts in the file before it checks them, and takes only
//! ASCII passwords.

use bytes::Buf;
use pkcs8::der::Decode;
use pkcs12::pbe_params::EncryptedPrivateKeyInfo;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sha1::{Digest, Sha1};

use super::{Password, Store, invalid};
use crate::Result;

const DIGEST_BYTES: usize = 20;
const KEY_ENTRY: u32 = 1;
const CERTIFICATE_ENTRY: u32 = 2;

pub fn read(bytes: &[u8], password: Password<'_>, key_password: Option<Password<'_>>) -> Result<Store> {
    let damaged = || invalid("it is a JKS store that is cut short or damaged");
    let (body, digest) = bytes.split_last_chunk::<DIGEST_BYTES>().ok_or_else(damaged)?;
    let mut store = Store::default();
    let encrypted_keys = read_entries(body, &mut store).ok_or_else(damaged)?;
    // As in Java, a trust store opens without its password, which guards only against tampering.
    if password.text.is_some() && keyed_digest(password, &[b"Mighty Aphrodite", body]) != *digest {
        return Err(password.rejected());
    }
    let Some(password) = key_password else { return Ok(store) };
    for der in encrypted_keys {
        let info = EncryptedPrivateKeyInfo::from_der(der).map_err(|_| damaged())?;
        let key = decrypt(info.encrypted_data.as_bytes(), password).ok_or_else(|| {
            password.rejected_because("the key in it has a password of its own: check ssl.key.password")
        })?;
        store.keys.push(PrivateKeyDer::Pkcs8(key.into()));
    }
    Ok(store)
}

/// Puts the certificates into `store`, and returns the keys, still encrypted.
fn read_entries<'a>(mut bytes: &'a [u8], store: &mut Store) -> Option<Vec<&'a [u8]>> {
    let _magic = bytes.try_get_u32().ok()?;
    let version = bytes.try_get_u32().ok()?;
    let mut encrypted_keys = Vec::new();
    for _ in 0..bytes.try_get_u32().ok()? {
        let kind = bytes.try_get_u32().ok()?;
        let _alias = take_prefixed(&mut bytes, 2)?;
        let _created = bytes.try_get_u64().ok()?;
        match kind {
            CERTIFICATE_ENTRY => store.certificates.push(take_certificate(&mut bytes, version)?),
            KEY_ENTRY => {
                encrypted_keys.push(take_prefixed(&mut bytes, 4)?);
                for depth in 0..bytes.try_get_u32().ok()? {
                    let list = if depth == 0 { &mut store.certificates } else { &mut store.issuers };
                    list.push(take_certificate(&mut bytes, version)?);
                }
            }
            _ => return None,
        }
    }
    Some(encrypted_keys)
}

/// A field that follows its own length, which is `length_bytes` wide.
fn take_prefixed<'a>(bytes: &mut &'a [u8], length_bytes: usize) -> Option<&'a [u8]> {
    let length = bytes.try_get_uint(length_bytes).ok()?;
    bytes.split_off(..length as usize)
}

fn take_certificate(bytes: &mut &[u8], version: u32) -> Option<CertificateDer<'static>> {
    if version >= 2 {
        let _type_name = take_prefixed(bytes, 2)?;
    }
    Some(take_prefixed(bytes, 4)?.to_vec().into())
}

/// The data is a salt, the key XORed with a chain of digests that starts from the salt, and a digest of the key.
fn decrypt(data: &[u8], password: Password<'_>) -> Option<Vec<u8>> {
    let (salt, rest) = data.split_first_chunk::<DIGEST_BYTES>()?;
    let (masked, digest) = rest.split_last_chunk::<DIGEST_BYTES>()?;
    let masks = std::iter::successors(Some(*salt), |last| Some(keyed_digest(password, &[last]))).skip(1).flatten();
    let key: Vec<u8> = masked.iter().zip(masks).map(|(byte, mask)| byte ^ mask).collect();
    (keyed_digest(password, &[&key]) == *digest).then_some(key)
}

/// SHA-1 of the password in UTF-16, followed by `parts`.
fn keyed_digest(password: Password<'_>, parts: &[&[u8]]) -> [u8; DIGEST_BYTES] {
    let mut digest = Sha1::new();
    password.text.unwrap_or_default().encode_utf16().for_each(|unit| digest.update(unit.to_be_bytes()));
    parts.iter().for_each(|part| digest.update(part));
    digest.finalize().into()
}
