//! The client's side of SCRAM (RFC 5802), as Kafka has it: no channel binding, and the password hashed as plain UTF-8,
//! without SASLprep.

use std::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use parking_lot::Mutex;
use sha2::{Digest, Sha256, Sha512};

use crate::config::{Login, ScramHash};
use crate::{Code, Error, Result};

/// With fewer, our proof would be cheap to crack. With more, a broker could keep us busy; Kafka stops at 16,384.
const ITERATIONS: RangeInclusive<u32> = 4096..=100_000;

pub struct Scram {
    hash: ScramHash,
    pub login: Login,
    /// Salting takes milliseconds by design, and every connection is given the same salt.
    last_salted: Mutex<Option<SaltedPassword>>,
}

struct SaltedPassword {
    salt: Vec<u8>,
    iterations: u32,
    bytes: Vec<u8>,
}

/// The broker's first message.
struct Challenge<'a> {
    text: &'a str,
    nonce: &'a str,
    salt: Vec<u8>,
    iterations: u32,
}

/// Our final message, and what the broker must answer to show that it knows the password too.
pub struct Proof {
    pub message: Bytes,
    server_signature: Vec<u8>,
}

fn failed(message: impl Into<crate::Text>) -> Error {
    Error::failed(Code::Authentication, message)
}

pub fn new_nonce() -> Result<String> {
    let mut random = [0; 24];
    getrandom::fill(&mut random).map_err(|cause| failed(format!("the system gives no random numbers: {cause}")))?;
    Ok(STANDARD.encode(random))
}

impl Scram {
    pub fn new(hash: ScramHash, login: Login) -> Self {
        Self { hash, login, last_salted: Mutex::default() }
    }

    pub fn mechanism(&self) -> &'static str {
        match self.hash {
            ScramHash::Sha256 => "SCRAM-SHA-256",
            ScramHash::Sha512 => "SCRAM-SHA-512",
        }
    }

    pub fn first_message(&self, nonce: &str) -> Bytes {
        format!("n,,{}", self.first_message_bare(nonce)).into()
    }

    fn first_message_bare(&self, nonce: &str) -> String {
        let user = self.login.user.replace('=', "=3D").replace(',', "=2C");
        let extension = if self.login.is_delegation_token { ",tokenauth=true" } else { "" };
        format!("n={user},r={nonce}{extension}")
    }

    /// Answers the broker's `challenge` to a first message with this `nonce`.
    pub fn prove(&self, nonce: &str, challenge: &[u8]) -> Result<Proof> {
        let challenge = Challenge::parse(challenge).ok_or_else(|| failed("its SCRAM challenge is malformed"))?;
        if challenge.nonce.strip_prefix(nonce).is_none_or(str::is_empty) {
            return Err(failed("its SCRAM challenge does not extend our nonce"));
        }
        let iterations = challenge.iterations;
        if !ITERATIONS.contains(&iterations) {
            let (min, max) = ITERATIONS.into_inner();
            return Err(failed(format!(
                "its SCRAM challenge asks for {iterations} iterations, outside {min} to {max}"
            )));
        }
        let password = self.salted_password(challenge.salt, iterations);
        // `biws` is the `n,,` of the first message, in base64.
        let without_proof = format!("c=biws,r={}", challenge.nonce);
        let auth_message = format!("{},{},{without_proof}", self.first_message_bare(nonce), challenge.text);
        let client_key = self.hmac(&password, "Client Key");
        let client_signature = self.hmac(&self.digest(&client_key), &auth_message);
        let proof: Vec<u8> = client_key.iter().zip(client_signature).map(|(byte, mask)| byte ^ mask).collect();
        Ok(Proof {
            message: format!("{without_proof},p={}", STANDARD.encode(proof)).into(),
            server_signature: self.hmac(&self.hmac(&password, "Server Key"), &auth_message),
        })
    }

    fn salted_password(&self, salt: Vec<u8>, iterations: u32) -> Vec<u8> {
        let mut last = self.last_salted.lock();
        if let Some(last) = last.as_ref().filter(|last| last.salt == salt && last.iterations == iterations) {
            return last.bytes.clone();
        }
        let password = self.login.password.expose().as_bytes();
        let bytes = match self.hash {
            ScramHash::Sha256 => pbkdf2::pbkdf2_hmac_array::<Sha256, 32>(password, &salt, iterations).to_vec(),
            ScramHash::Sha512 => pbkdf2::pbkdf2_hmac_array::<Sha512, 64>(password, &salt, iterations).to_vec(),
        };
        last.insert(SaltedPassword { salt, iterations, bytes }).bytes.clone()
    }

    fn digest(&self, bytes: &[u8]) -> Vec<u8> {
        match self.hash {
            ScramHash::Sha256 => Sha256::digest(bytes).to_vec(),
            ScramHash::Sha512 => Sha512::digest(bytes).to_vec(),
        }
    }

    fn hmac(&self, key: &[u8], text: &str) -> Vec<u8> {
        fn sign<M: Mac + KeyInit>(key: &[u8], text: &str) -> Vec<u8> {
            let mac = M::new_from_slice(key).expect("HMAC takes a key of any length");
            mac.chain_update(text).finalize().into_bytes().to_vec()
        }
        match self.hash {
            ScramHash::Sha256 => sign::<Hmac<Sha256>>(key, text),
            ScramHash::Sha512 => sign::<Hmac<Sha512>>(key, text),
        }
    }
}

impl<'a> Challenge<'a> {
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok()?;
        let mut fields = text.split(',');
        let nonce = fields.next()?.strip_prefix("r=")?;
        let salt = STANDARD.decode(fields.next()?.strip_prefix("s=")?).ok()?;
        let iterations = fields.next()?.strip_prefix("i=")?.parse().ok()?;
        Some(Self { text, nonce, salt, iterations })
    }
}

impl Proof {
    pub fn check_server(&self, verdict: &[u8]) -> Result<()> {
        let given = verdict.split(|&byte| byte == b',').next().and_then(|field| field.strip_prefix(b"v="));
        if given.is_some_and(|given| STANDARD.decode(given).is_ok_and(|given| given == self.server_signature)) {
            return Ok(());
        }
        Err(failed("it did not prove that it knows the password, so it may be an impostor"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Secret;

    /// The example of RFC 7677, section 3.
    const CHALLENGE: &str = "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096";

    fn prove(challenge: &str) -> Result<Proof> {
        let login = Login { user: "user".into(), password: Secret::new("pencil"), is_delegation_token: false };
        Scram::new(ScramHash::Sha256, login).prove("rOprNGfwEbeRWgbNEkqO", challenge.as_bytes())
    }

    #[test]
    fn proves_and_checks_as_the_rfc_does() {
        let proof = prove(CHALLENGE).unwrap();
        assert!(proof.message.ends_with(b"hNlF$k0,p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="));
        for verdict in ["", "v=", "e=other-error", "v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="] {
            assert!(proof.check_server(verdict.as_bytes()).is_err(), "{verdict}");
        }
        proof.check_server(b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=").unwrap();
    }

    #[test]
    fn refuses_a_weak_or_foreign_challenge() {
        for (part, other, why) in [
            ("i=4096", "i=4095", "iterations"),
            ("i=4096", "i=4000000000", "iterations"),
            ("r=rOpr", "r=xOpr", "nonce"),
            ("%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0", "", "nonce"),
            ("r=", "m=mandatory,r=", "malformed"),
        ] {
            assert!(prove(&CHALLENGE.replace(part, other)).err().unwrap().to_string().contains(why), "{other}");
        }
    }
}
