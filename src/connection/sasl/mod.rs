//! Logging in on a new connection: SaslHandshake, then SaslAuthenticate until the mechanism is done.

mod endpoint;
mod scram;
mod token;

use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest, SaslHandshakeResponse};
use kafka_protocol::protocol::StrBytes;

use super::Connection;
use crate::config::{Login, SaslSettings, ScramHash, Secret, placeholder_hint};
use crate::{Code, Error, Result};
use scram::Scram;
use token::{Token, Tokens};

pub enum Sasl {
    Plain(Login),
    Scram(Scram),
    OAuth(Tokens),
}

/// What one login is made with.
pub enum Credentials<'a> {
    Plain(&'a Login),
    Scram(&'a Scram),
    OAuth(&'a Tokens, Token),
}

struct Reply {
    bytes: Bytes,
    session: Option<Duration>,
}

impl Sasl {
    pub fn new(settings: SaslSettings, patience: Duration) -> Self {
        match settings {
            SaslSettings::Plain(login) => Self::Plain(login),
            SaslSettings::Scram(hash, login) => Self::Scram(Scram::new(hash, login)),
            SaslSettings::OAuth(settings) => Self::OAuth(Tokens::new(settings, patience)),
        }
    }

    /// Apart from the login itself, so that a slow source of tokens is not taken for a silent broker.
    pub async fn credentials(&self) -> Result<Credentials<'_>> {
        Ok(match self {
            Self::Plain(login) => Credentials::Plain(login),
            Self::Scram(scram) => Credentials::Scram(scram),
            Self::OAuth(tokens) => Credentials::OAuth(tokens, tokens.get().await?),
        })
    }
}

impl Credentials<'_> {
    /// Returns how long the session lasts, if the broker limits that (KIP-368).
    pub async fn log_in(self, connection: &Connection) -> Result<Option<Duration>> {
        choose(connection, self.mechanism()).await?;
        match self {
            Self::Plain(login) => {
                let message = format!("\0{}\0{}", login.user, login.password.expose());
                Ok(step(connection, message, |reason| refused(connection, login, reason)).await?.session)
            }
            Self::Scram(scram) => {
                let refusal = |reason: &str| refused(connection, &scram.login, reason);
                let place = |error: Error| error.within(format_args!("broker {}", connection.address));
                let opening = scram.open()?;
                let challenge = step(connection, opening.message(), refusal).await?;
                let (proof, signature) = scram.prove(&opening, &challenge.bytes).map_err(place)?;
                let verdict = step(connection, proof, refusal).await?;
                signature.check(&verdict.bytes).map_err(place)?;
                Ok(verdict.session)
            }
            Self::OAuth(tokens, token) => {
                let refusal = |reason: &str| token_refused(connection, &token, reason);
                let outcome = match step(connection, tokens.message(&token), refusal).await {
                    Ok(reply) if reply.bytes.is_empty() => Ok(reply.session),
                    Ok(reply) => {
                        // RFC 7628 has the client acknowledge a refusal, which the broker then only repeats.
                        let _ = step(connection, "\x01".into(), refusal).await;
                        Err(refusal(&String::from_utf8_lossy(&reply.bytes)))
                    }
                    Err(error) => Err(error),
                };
                match &outcome {
                    Ok(None) => {}
                    Ok(Some(session)) => tokens.expire_within(*session / 2).await,
                    Err(error) if error.is(Code::Authentication) => tokens.expire_within(Duration::ZERO).await,
                    Err(_) => {}
                }
                outcome
            }
        }
    }

    fn mechanism(&self) -> &'static str {
        match self {
            Self::Plain(_) => "PLAIN",
            Self::Scram(Scram { hash: ScramHash::Sha256, .. }) => "SCRAM-SHA-256",
            Self::Scram(Scram { hash: ScramHash::Sha512, .. }) => "SCRAM-SHA-512",
            Self::OAuth(..) => "OAUTHBEARER",
        }
    }
}

/// The error to give if the listener behind this new connection insists on SASL. It lists its mechanisms to a client
/// that asks for none of them.
pub async fn demand(connection: &Connection) -> Option<Error> {
    let response = handshake(connection, "").await.ok()?;
    (response.error_code == UnsupportedSaslMechanism.code()).then(|| {
        let message = format!("broker {} requires SASL, with one of: {}", connection.address, enabled(&response));
        Error::failed(Code::Authentication, message).with_hint(
            "give a --config with security.protocol=SASL_SSL or SASL_PLAINTEXT, or set KAFKA_SASL_USERNAME and \
             KAFKA_SASL_PASSWORD",
        )
    })
}

async fn handshake(connection: &Connection, mechanism: &'static str) -> Result<SaslHandshakeResponse> {
    connection.call(&SaslHandshakeRequest::default().with_mechanism(StrBytes::from_static_str(mechanism))).await
}

fn enabled(response: &SaslHandshakeResponse) -> String {
    let names: Vec<_> = response.mechanisms.iter().take(20).map(|name| name.escape_debug().to_string()).collect();
    names.join(", ")
}

async fn choose(connection: &Connection, mechanism: &'static str) -> Result<()> {
    let response = handshake(connection, mechanism).await?;
    let failed = |why: String| Error::failed(Code::Authentication, format!("broker {} {why}", connection.address));
    match ResponseError::try_from_code(response.error_code) {
        None => Ok(()),
        Some(UnsupportedSaslMechanism) => {
            Err(failed(format!("has not enabled {mechanism}, only: {}", enabled(&response)))
                .with_hint("set sasl.mechanism to one of these, or use another listener"))
        }
        Some(IllegalSaslState) => Err(failed("does not use SASL on this listener".into())
            .with_hint("check the port, or set security.protocol to SSL or PLAINTEXT")),
        Some(other) => Err(failed(format!("refused the SASL handshake: {other}"))),
    }
}

async fn step(connection: &Connection, message: String, refusal: impl Fn(&str) -> Error) -> Result<Reply> {
    let response = connection.call(&SaslAuthenticateRequest::default().with_auth_bytes(message.into())).await?;
    match ResponseError::try_from_code(response.error_code) {
        None => {
            let lifetime_ms = u64::try_from(response.session_lifetime_ms).ok().filter(|&ms| ms > 0);
            Ok(Reply { bytes: response.auth_bytes, session: lifetime_ms.map(Duration::from_millis) })
        }
        Some(code) => Err(refusal(&response.error_message.map_or_else(|| code.to_string(), |text| text.to_string()))),
    }
}

fn refused(connection: &Connection, login: &Login, reason: &str) -> Error {
    let (reason, password) = (shown(reason, &login.password), login.password.expose());
    let placeholder = placeholder_hint("the user name", &login.user).or(placeholder_hint("the password", password));
    let hint = if let Some(hint) = &placeholder {
        hint
    } else if ['"', '\''].iter().any(|&quote| password.starts_with(quote) && password.ends_with(quote)) {
        "the password stands in quotes, which count as a part of it"
    } else {
        "check the user name, the password, and that the user exists for this sasl.mechanism"
    };
    Error::failed(
        Code::Authentication,
        format!("broker {} refused the user {:?}: {reason}", connection.address, login.user),
    )
    .with_hint(hint)
}

fn token_refused(connection: &Connection, token: &Token, reason: &str) -> Error {
    let message = format!("broker {} refused the token: {}", connection.address, shown(reason, &token.text));
    // One that was kept may have run out since, and the next attempt gets a new one.
    let error = if token.was_kept {
        Error::transient(Code::Authentication, message)
    } else {
        Error::failed(Code::Authentication, message)
    };
    error.with_hint("check the token's expiry, reading_groups and scope; the broker's log has its reason")
}

/// A server's words, as one short line without the secret that it was sent.
fn shown(reason: &str, secret: &Secret) -> String {
    secret.hidden_in(reason).chars().take(300).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}
