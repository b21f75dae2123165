//! Which SASL mechanism to use, and with which credentials.

use super::indirect::forbid_plugins;
use super::jaas::{self, Jaas, forbid_jaas_file};
use super::keys::MECHANISM_KEYS;
use super::oauth::OAuthSettings;
use super::properties::{Properties, invalid};
use super::secret::Secret;
use crate::error::text;
use crate::{Remedy, Result, Text};

const SUPPORTED: &str = "kreplay speaks PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 and OAUTHBEARER";

pub enum SaslSettings {
    Plain(Login),
    Scram(ScramHash, Login),
    OAuth(OAuthSettings),
}

#[derive(Clone, Copy)]
pub enum ScramHash {
    Sha256,
    Sha512,
}

pub struct Login {
    pub user: String,
    pub password: Secret,
    /// The user and the password are the id and the HMAC of a delegation token (KIP-48).
    pub is_delegation_token: bool,
}

impl SaslSettings {
    pub(super) fn new(properties: &Properties) -> Result<Self> {
        let jaas = Jaas::new(properties)?;
        let Some(mechanism) = properties.newest(&MECHANISM_KEYS) else {
            let message = "sasl.mechanism is not set, and its default, GSSAPI (Kerberos), is not supported";
            return Err(invalid(message).with_hint(SUPPORTED));
        };
        match mechanism.text()?.to_ascii_uppercase().replace('_', "-").as_str() {
            "PLAIN" => Ok(Self::Plain(Login::new(properties, &jaas)?)),
            "SCRAM-SHA-256" => Ok(Self::Scram(ScramHash::Sha256, Login::new(properties, &jaas)?)),
            "SCRAM-SHA-512" => Ok(Self::Scram(ScramHash::Sha512, Login::new(properties, &jaas)?)),
            "OAUTHBEARER" => Ok(Self::OAuth(OAuthSettings::new(properties, &jaas)?)),
            "GSSAPI" => Err(mechanism.error("is GSSAPI (Kerberos), which is not supported").with_hint(SUPPORTED)),
            "AWS-MSK-IAM" => Err(mechanism.error("is AWS_MSK_IAM, which is not supported").with_hint(msk_hint())),
            _ => Err(mechanism.unknown_value().with_hint(SUPPORTED)),
        }
    }
}

fn msk_hint() -> Text {
    let mechanism = Remedy::Property.set_to("sasl.mechanism=OAUTHBEARER");
    let command = Remedy::Property.set_to("sasl.oauthbearer.token.command=COMMAND");
    text!["MSK takes the same identity through OAUTHBEARER: add ", mechanism, " and ", command]
        .then(", where COMMAND prints a token from AWS's MSK IAM signer")
}

impl Login {
    fn new(properties: &Properties, jaas: &Jaas) -> Result<Self> {
        forbid_plugins(properties, &[])?;
        let required = |option: &str, key: &str, variable: Remedy| {
            if let Some(value) = jaas.option_or(option, properties, &[key])? {
                return Ok(value);
            }
            forbid_jaas_file(properties)?;
            let error = match properties.get(jaas::KEY) {
                Some(line) if jaas.module == "Krb5LoginModule" => line.error("is for Kerberos, which is not supported"),
                Some(line) => line.error(&format!("has no {option}")),
                None => invalid(format!("SASL needs a {option}, and none is set")),
            };
            Err(error.with_hint(text!["set ", key, ", or sasl.jaas.config, or ", variable]))
        };
        Ok(Self {
            user: required("username", "sasl.username", Remedy::UsernameVariable)?.into(),
            password: Secret::new(required("password", "sasl.password", Remedy::PasswordVariable)?),
            is_delegation_token: jaas.options.get("tokenauth").is_some_and(|flag| flag.eq_ignore_ascii_case("true")),
        })
    }
}
