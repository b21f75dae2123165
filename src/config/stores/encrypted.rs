//! The three ways in which OpenSSL encrypts a private key.

use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockCipherDecrypt, BlockModeDecrypt, KeyInit, KeyIvInit};
use md5::{Digest, Md5};
use pkcs8::der::{Decode, Encode};
use pkcs8::pkcs5::pbes2;
use pkcs12::kdf::{Pkcs12KeyType, derive_key_utf8};
use pkcs12::pbe_params::{EncryptedPrivateKeyInfo, Pkcs12PbeParams};

use super::{Password, invalid};
use crate::{Error, Result};

/// Bounds the work that a file can ask for at a few seconds, far above what any tool chooses.
const MAX_ITERATIONS: u32 = 2_000_000;

fn unsupported() -> Error {
    invalid("its private key is encrypted in a way that is not supported")
        .with_hint("convert it with openssl pkcs8 -topk8 -v2 aes256")
}

/// PBES2, which is OpenSSL's default, or PBE-SHA1-3DES, which is what Kafka reads on Java 17.
pub fn pkcs8(der: &[u8], password: Password<'_>) -> Result<Vec<u8>> {
    let text = password.text.ok_or_else(|| password.rejected())?;
    let info = EncryptedPrivateKeyInfo::from_der(der).map_err(|_| unsupported())?;
    let data = info.encrypted_data.as_bytes();
    let parameters = info.encryption_algorithm.parameters.to_der().map_err(|_| unsupported())?;
    let key = if info.encryption_algorithm.oid == pbes2::PBES2_OID
        && let Ok(scheme) = pbes2::Parameters::from_der(&parameters)
        && scheme.kdf.pbkdf2().is_some_and(|kdf| kdf.iteration_count <= MAX_ITERATIONS)
    {
        scheme.decrypt(text, data).ok()
    } else if info.encryption_algorithm.oid == pkcs12::PKCS_12_PBE_WITH_SHAAND3_KEY_TRIPLE_DES_CBC
        && let Ok(Pkcs12PbeParams { salt, iterations }) = Pkcs12PbeParams::from_der(&parameters)
        && (1..=MAX_ITERATIONS as i32).contains(&iterations)
    {
        let derive = |part, size| derive_key_utf8::<sha1::Sha1>(text, salt.as_bytes(), part, iterations, size).ok();
        let key_and_iv = derive(Pkcs12KeyType::EncryptionKey, 24).zip(derive(Pkcs12KeyType::Iv, 8));
        key_and_iv.and_then(|(key, iv)| decrypt::<des::TdesEde3>(&key, &iv, data))
    } else {
        return Err(unsupported());
    };
    key.ok_or_else(|| password.rejected())
}

/// A key under the PEM header `DEK-Info: CIPHER,IV`, which is what librdkafka's instructions make.
pub fn traditional(dek_info: &str, data: &[u8], password: Password<'_>) -> Result<Vec<u8>> {
    let text = password.text.ok_or_else(|| password.rejected())?;
    let (cipher, hex) = dek_info.split_once(',').ok_or_else(unsupported)?;
    // The IV is one block of the cipher: 8 bytes or 16.
    let number = u128::from_str_radix(hex, 16).ok().filter(|_| matches!(hex.len(), 16 | 32)).ok_or_else(unsupported)?;
    let iv = &number.to_be_bytes()[16 - hex.len() / 2..];
    // OpenSSL's EVP_BytesToKey, with one round.
    let block = |last: &[u8]| Md5::new().chain_update(last).chain_update(text).chain_update(&iv[..8]).finalize();
    let first = block(&[]);
    let derived = [first, block(&first)].concat();
    let key = match cipher {
        "DES-EDE3-CBC" => decrypt::<des::TdesEde3>(&derived[..24], iv, data),
        "AES-128-CBC" => decrypt::<aes::Aes128>(&derived[..16], iv, data),
        "AES-192-CBC" => decrypt::<aes::Aes192>(&derived[..24], iv, data),
        "AES-256-CBC" => decrypt::<aes::Aes256>(&derived, iv, data),
        _ => return Err(unsupported()),
    };
    key.ok_or_else(|| password.rejected())
}

fn decrypt<C: BlockCipherDecrypt + KeyInit>(key: &[u8], iv: &[u8], data: &[u8]) -> Option<Vec<u8>> {
    cbc::Decryptor::<C>::new_from_slices(key, iv).ok()?.decrypt_padded_vec::<Pkcs7>(data).ok()
}
