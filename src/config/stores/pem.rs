//! PEM, also as it stands in a properties file, where its line breaks are gone.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use rustls::pki_types::PrivateKeyDer;

use super::{Password, Store, encrypted, invalid};
use crate::Result;
use crate::text_file::{SAVE_AS_UTF_8, is_garbled};

pub fn read(text: &str, key_password: Option<Password<'_>>) -> Result<Store> {
    if !text.contains("-----BEGIN ") {
        let error = invalid("it is not PEM, JKS or PKCS#12");
        let is_unmarked_utf_16 = text.replace('\0', "").contains("-----BEGIN ");
        return Err(if is_unmarked_utf_16 { error.with_hint(SAVE_AS_UTF_8) } else { error });
    }
    check_blocks_are_text(text)?;
    let text = text.replace("\\n", "\n");
    let mut store = Store::default();
    for block in text.split("-----BEGIN ").skip(1) {
        let parts = block.split_once("-----").and_then(|(label, rest)| Some((label, rest.split_once("-----END ")?.0)));
        let (label, body) = parts.ok_or_else(|| {
            invalid("a PEM block in it has no END line")
                .with_hint("in a properties file, end each line of the value but the last with a backslash")
        })?;
        match (label, key_password) {
            ("CERTIFICATE", _) => store.certificates.push(decode(body)?.into()),
            (_, Some(password)) if label.ends_with("PRIVATE KEY") => store.keys.push(key(label, body, password)?),
            _ => {}
        }
    }
    Ok(store)
}

/// Any bytes may stand between the blocks, such as a name that OpenSSL has printed there.
fn check_blocks_are_text(text: &str) -> Result<()> {
    let mut is_in_block = false;
    for (line, number) in text.lines().zip(1..) {
        let end = line.rfind("-----END ");
        if is_in_block && end.is_none() && is_garbled(line) {
            return Err(
                invalid(format!("its line {number} has bytes that are not UTF-8 text")).with_hint(SAVE_AS_UTF_8)
            );
        }
        let opens_block = line.rfind("-----BEGIN ") > end;
        is_in_block = opens_block || (is_in_block && end.is_none());
    }
    Ok(())
}

fn key(label: &str, body: &str, password: Password<'_>) -> Result<PrivateKeyDer<'static>> {
    let der = if let Some((_, rest)) = body.split_once("DEK-Info:") {
        let (dek_info, body) = rest.trim_start().split_once(char::is_whitespace).unwrap_or_default();
        encrypted::traditional(dek_info, &decode(body)?, password)?
    } else if label == "ENCRYPTED PRIVATE KEY" {
        encrypted::pkcs8(&decode(body)?, password)?
    } else {
        return decode(body)?.try_into().map_err(|_| invalid("its private key is not PKCS#1, PKCS#8 or SEC1"));
    };
    // One wrong password in 256 gets past the padding check, and yields bytes that are no key.
    der.try_into().map_err(|_| password.rejected())
}

fn decode(body: &str) -> Result<Vec<u8>> {
    let base64: String = body.split_whitespace().collect();
    STANDARD_NO_PAD.decode(base64.trim_end_matches('=')).map_err(|_| invalid("a PEM block in it is not base64"))
}
