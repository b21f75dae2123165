//! Which SASL mechanism to use, and with which credentials.

use super::indirect::java_variable_with;
use super::jaas::{self, Jaas};
use super::oauth::OAuthSettings;
use super::properties::{Properties, Secret};
use crate::{Code, Error, Result};

const SUPPORTED: &str = "kreplay speaks PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 and OAUTHBEARER";
const FOR_MSK: &str = "MSK takes the same identity through OAUTHBEARER: add -X sasl.mechanism=OAUTHBEARER and \
                       -X sasl.oauthbearer.token.command=COMMAND, where COMMAND prints a token from AWS's MSK IAM signer";

#[derive(Debug)]
pub enum SaslSettings {
    Plain(Login),
    Scram(ScramHash, Login),
    OAuth(OAuthSettings),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScramHash {
    Sha256,
    Sha512,
}

#[derive(Debug)]
pub struct Login {
    pub user: String,
    pub password: Secret,
    /// The two are the id and the HMAC of a delegation token (KIP-48).
    pub is_delegation_token: bool,
}

impl SaslSettings {
    pub(super) fn new(properties: &Properties) -> Result<Self> {
        let jaas = Jaas::new(properties)?;
        let Some(mechanism) = properties.newest(&["sasl.mechanism", "sasl.mechanisms"]) else {
            let message = "sasl.mechanism is not set, and its default, GSSAPI (Kerberos), is not supported";
            return Err(Error::invalid(Code::Config, message).with_hint(SUPPORTED));
        };
        let login = || Login::new(properties, &jaas);
        match &*mechanism.text()?.to_ascii_uppercase().replace('_', "-") {
            "PLAIN" => login().map(Self::Plain),
            "SCRAM-SHA-256" => Ok(Self::Scram(ScramHash::Sha256, login()?)),
            "SCRAM-SHA-512" => Ok(Self::Scram(ScramHash::Sha512, login()?)),
            "OAUTHBEARER" => OAuthSettings::new(properties, &jaas).map(Self::OAuth),
            "GSSAPI" => Err(mechanism.wrong("is GSSAPI (Kerberos), which is not supported").with_hint(SUPPORTED)),
            "AWS-MSK-IAM" => Err(mechanism.wrong("is AWS_MSK_IAM, which is not supported").with_hint(FOR_MSK)),
            _ => Err(mechanism.impossible().with_hint(SUPPORTED)),
        }
    }
}

impl Login {
    fn new(properties: &Properties, jaas: &Jaas) -> Result<Self> {
        forbid_plugins(properties, &[])?;
        let part = |option: &str, key: &str, variable: &str| {
            if let Some(value) = jaas.option_or(option, properties, &[key])? {
                return Ok(value);
            }
            let error = match properties.get(jaas::KEY) {
                Some(property) if jaas.module == "Krb5LoginModule" => {
                    property.wrong("is for Kerberos, which is not supported")
                }
                Some(property) => property.wrong(format!("has no {option}")),
                None => {
                    check_no_jaas_file()?;
                    Error::invalid(Code::Config, format!("SASL needs a {option}, and none is set"))
                }
            };
            Err(error.with_hint(format!("set {key}, or sasl.jaas.config, or the variable {variable}")))
        };
        Ok(Self {
            user: part("username", "sasl.username", "KAFKA_SASL_USERNAME")?.into(),
            password: Secret::new(part("password", "sasl.password", "KAFKA_SASL_PASSWORD")?),
            is_delegation_token: jaas.options.get("tokenauth").is_some_and(|flag| flag.eq_ignore_ascii_case("true")),
        })
    }
}

/// For a login that is missing: fails if Kafka's own tools would take it from a JAAS file.
pub(super) fn check_no_jaas_file() -> Result<()> {
    let Some(variable) = java_variable_with("java.security.auth.login.config") else { return Ok(()) };
    Err(Error::invalid(Code::Config, format!("no login is set, and the JAAS file in {variable} is not read"))
        .with_hint(
            "copy what stands between the braces of its KafkaClient section into the config file, on one line, as \
         sasl.jaas.config=...",
        ))
}

/// Fails if logging in is left to a Java class, other than those of Kafka's own that are `built_in` here.
pub(super) fn forbid_plugins(properties: &Properties, built_in: &[&str]) -> Result<()> {
    for key in [
        "sasl.login.class",
        "sasl.login.callback.handler.class",
        "sasl.client.callback.handler.class",
        "sasl.oauthbearer.jwt.retriever.class",
    ] {
        let Some(property) = properties.get(key) else { continue };
        let class = property.text()?;
        if !(class.contains("org.apache.kafka.") && built_in.iter().any(|name| class.ends_with(name))) {
            return Err(property.wrong("names a Java class, which kreplay cannot run").with_hint(format!(
                "for OAUTHBEARER, set sasl.oauthbearer.token.command to a command that prints a token; to connect \
                 without the class, add -X {key}="
            )));
        }
    }
    Ok(())
}
