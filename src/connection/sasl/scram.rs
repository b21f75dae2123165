//! The client's side of SCRAM (RFC 5802), as Kafka has it: no channel binding, and the password hashed as plain UTF-8,
//! without SASLprep.

use std::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use parking_lot::Mutex;
use sha2::{Digest, Sha256, Sha512};

use crate::config::{Login, ScramHash};
use crate::{Code, Error, Result};

/// Fewer would make our proof cheap to crack. Kafka itself stops at 16,384.
const ITERATIONS: RangeInclusive<u32> = 4096..=100_000;

pub struct Scram {
    pub hash: ScramHash,
    pub login: Login,
    /// Stretching takes milliseconds by design, and every connection is given the same salt.
    stretched: Mutex<Option<Stretched>>,
}

struct Stretched {
    salt: Vec<u8>,
    iterations: u32,
    password: Vec<u8>,
}

pub struct Opening {
    nonce: String,
    bare: String,
}

/// What the broker must answer to show that it knows the password too.
pub struct ServerSignature(Vec<u8>);

impl Scram {
    pub fn new(hash: ScramHash, login: Login) -> Self {
        Self { hash, login, stretched: Mutex::default() }
    }

    pub fn open(&self) -> Result<Opening> {
        let mut random = [0; 24];
        getrandom::fill(&mut random).map_err(|cause| {
            Error::failed(Code::Authentication, format!("the system gives no random numbers: {cause}"))
        })?;
        Ok(self.open_with(STANDARD.encode(random)))
    }

    fn open_with(&self, nonce: String) -> Opening {
        let user = self.login.user.replace('=', "=3D").replace(',', "=2C");
        let extension = if self.login.is_delegation_token { ",tokenauth=true" } else { "" };
        Opening { bare: format!("n={user},r={nonce}{extension}"), nonce }
    }

    /// The last message, in answer to the broker's first.
    pub fn prove(&self, opening: &Opening, challenge: &[u8]) -> Result<(String, ServerSignature)> {
        let wrong = |why: String| Error::failed(Code::Authentication, format!("its SCRAM challenge {why}"));
        let (challenge, nonce, salt, iterations) = parse(challenge).ok_or_else(|| wrong("is malformed".into()))?;
        if nonce.strip_prefix(&opening.nonce).is_none_or(str::is_empty) {
            return Err(wrong("does not extend our nonce".into()));
        }
        if !ITERATIONS.contains(&iterations) {
            let (least, most) = ITERATIONS.into_inner();
            return Err(wrong(format!("asks for {iterations} iterations, outside {least} to {most}")));
        }
        let password = self.stretch(salt, iterations);
        let front = format!("c=biws,r={nonce}");
        let transcript = format!("{},{challenge},{front}", opening.bare);
        let client_key = self.hmac(&password, "Client Key");
        let mask = self.hmac(&self.digest(&client_key), &transcript);
        let proof: Vec<u8> = client_key.iter().zip(mask).map(|(byte, mask)| byte ^ mask).collect();
        let signature = self.hmac(&self.hmac(&password, "Server Key"), &transcript);
        Ok((format!("{front},p={}", STANDARD.encode(proof)), ServerSignature(signature)))
    }

    fn stretch(&self, salt: Vec<u8>, iterations: u32) -> Vec<u8> {
        let mut kept = self.stretched.lock();
        kept.take_if(|kept| kept.salt != salt || kept.iterations != iterations);
        let stretched = kept.get_or_insert_with(|| {
            let plain = self.login.password.expose().as_bytes();
            let password = match self.hash {
                ScramHash::Sha256 => pbkdf2::pbkdf2_hmac_array::<Sha256, 32>(plain, &salt, iterations).to_vec(),
                ScramHash::Sha512 => pbkdf2::pbkdf2_hmac_array::<Sha512, 64>(plain, &salt, iterations).to_vec(),
            };
            Stretched { salt, iterations, password }
        });
        stretched.password.clone()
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

/// The whole challenge as text, and its nonce, salt and iterations.
fn parse(challenge: &[u8]) -> Option<(&str, &str, Vec<u8>, u32)> {
    let text = str::from_utf8(challenge).ok()?;
    let mut fields = text.split(',');
    let mut field = |name| fields.next()?.strip_prefix(name);
    Some((text, field("r=")?, STANDARD.decode(field("s=")?).ok()?, field("i=")?.parse().ok()?))
}

impl Opening {
    pub fn message(&self) -> String {
        format!("n,,{}", self.bare)
    }
}

impl ServerSignature {
    pub fn check(self, verdict: &[u8]) -> Result<()> {
        let given = verdict.split(|&byte| byte == b',').next().and_then(|field| field.strip_prefix(b"v="));
        if given.is_some_and(|given| STANDARD.decode(given).is_ok_and(|given| given == self.0)) {
            return Ok(());
        }
        Err(Error::failed(
            Code::Authentication,
            "it did not prove that it knows the password, so it may be an impostor",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Secret;

    /// The example of RFC 7677, section 3.
    const CHALLENGE: &str = "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096";

    fn prove(challenge: &str) -> Result<(String, ServerSignature)> {
        let login = Login { user: "user".into(), password: Secret::new("pencil"), is_delegation_token: false };
        let scram = Scram::new(ScramHash::Sha256, login);
        scram.prove(&scram.open_with("rOprNGfwEbeRWgbNEkqO".into()), challenge.as_bytes())
    }

    #[test]
    fn proves_and_checks_as_the_rfc_does() {
        let (proof, signature) = prove(CHALLENGE).unwrap();
        assert!(proof.ends_with("hNlF$k0,p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="), "{proof}");
        for verdict in ["", "v=", "e=other-error", "v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="] {
            assert!(ServerSignature(signature.0.clone()).check(verdict.as_bytes()).is_err(), "{verdict}");
        }
        signature.check(b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=").unwrap();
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
