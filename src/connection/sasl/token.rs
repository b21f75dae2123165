//! Tokens for OAUTHBEARER: fetched from their source when needed, and cached for a while.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::http::Request;
use super::{endpoint, google};
use crate::config::{OAuthSettings, Secret, TokenSource};
use crate::{Code, Error, Result, text_file};

/// A broker reads no more than 512 KiB before a login, so a longer token would be of no use.
pub const MAX_ANSWER_BYTES: u64 = 256 << 10;
/// For a token whose source does not say how long it lasts: long enough to serve all the connections that a run opens
/// at its start, and shorter than the life of any usual token.
pub const DEFAULT_REUSE: Duration = Duration::from_secs(60);
pub const MAX_REUSE: Duration = Duration::from_secs(3600);

pub struct TokenCache {
    settings: OAuthSettings,
    patience: Duration,
    /// Locked while a new token is fetched, so that one serves all who wait.
    last: Mutex<Option<CachedToken>>,
}

struct CachedToken {
    text: Secret,
    reuse_until: Instant,
}

pub struct BearerToken {
    pub text: Secret,
    pub was_cached: bool,
}

impl TokenCache {
    pub fn new(settings: OAuthSettings, patience: Duration) -> Self {
        Self { settings, patience, last: Mutex::default() }
    }

    pub async fn get(&self) -> Result<BearerToken> {
        let mut last = self.last.lock().await;
        if let Some(token) = last.as_ref().filter(|token| Instant::now() < token.reuse_until) {
            return Ok(BearerToken { text: token.text.clone(), was_cached: true });
        }
        // A source that has worked is worth waiting for: its file may be half rewritten, or its server restarting.
        let has_worked = last.is_some();
        let token = self.fetch().await.map_err(|error| if has_worked { as_transient(&error) } else { error })?;
        Ok(BearerToken { text: last.insert(token).text.clone(), was_cached: false })
    }

    pub async fn expire_within(&self, time: Duration) {
        if let Some(token) = &mut *self.last.lock().await {
            token.reuse_until = token.reuse_until.min(Instant::now() + time.min(MAX_REUSE));
        }
    }

    pub fn extensions(&self) -> &BTreeMap<String, Secret> {
        &self.settings.extensions
    }

    async fn fetch(&self) -> Result<CachedToken> {
        tracing::debug!("getting a token");
        let patience = self.patience;
        match &self.settings.source {
            // A file is read again for each login.
            TokenSource::File(path) => Ok(CachedToken { reuse_until: Instant::now(), ..read_file(path)? }),
            TokenSource::Fixed(token) => parse(token.expose()).map_err(|error| error.within("oauth.access.token")),
            TokenSource::Command(command) => {
                let output = run(command, patience).await;
                output.and_then(|output| parse(&output)).map_err(|error| error.within("sasl.oauthbearer.token.command"))
            }
            TokenSource::Endpoint(settings) => {
                let answer = endpoint::request(settings, patience).await;
                answer.and_then(|answer| parse(&answer)).map_err(|error| error.within("the token endpoint"))
            }
            TokenSource::AzureMetadata(url) => {
                let answer = Request::get(url.expose()).header("Metadata", "true").for_metadata().send(patience).await;
                let hint = "this works on an Azure machine with a managed identity; check resource and client_id";
                let token = answer.and_then(|answer| parse(&answer));
                token.map_err(|error| error.within("Azure's metadata service").with_hint(hint))
            }
            TokenSource::Google => {
                let (text, life) = google::token(patience).await.map_err(|error| error.within("Google credentials"))?;
                Ok(CachedToken { text, reuse_until: Instant::now() + (life / 2).min(MAX_REUSE) })
            }
        }
    }
}

/// The whole of a file that holds a credential.
pub fn read_secret(path: &Path) -> Result<Secret> {
    Ok(Secret::new(text_file::read(path, MAX_ANSWER_BYTES)?.trim()))
}

pub fn text_field<'a>(json: &'a Value, name: &str) -> Result<&'a str> {
    let text = json[name].as_str().filter(|text| !text.is_empty());
    text.ok_or_else(|| Error::failed(Code::Token, format!("its JSON has no {name}")))
}

pub fn as_transient(error: &Error) -> Error {
    let transient = Error::transient(Code::Token, error.message_text().clone());
    match error.hint_text() {
        Some(hint) => transient.with_hint(hint.clone()),
        None => transient,
    }
}

fn read_file(path: &Path) -> Result<CachedToken> {
    let text = text_file::read(path, MAX_ANSWER_BYTES).map_err(|error| error.within("the token file"))?;
    let token = parse(&text).map_err(|error| {
        let Some(index) = text.lines().position(text_file::is_garbled) else { return error };
        let message = format!("line {} has bytes that are not UTF-8 text", index + 1);
        Error::invalid(Code::Config, message).with_hint(text_file::SAVE_AS_UTF_8)
    });
    token.map_err(|error| error.within(format!("the token file {}", path.display())))
}

/// Neither the command nor anything that it prints is ever shown: both may hold secrets.
pub async fn run(command: &Secret, patience: Duration) -> Result<String> {
    let too_slow = |_| Err(Error::failed(Code::Token, format!("it did not end in {patience:?}")));
    tokio::time::timeout(patience, output_of(command)).await.unwrap_or_else(too_slow)
}

async fn output_of(command: &Secret) -> Result<String> {
    let failed = |cause: io::Error| Error::failed(Code::Token, format!("it cannot be run: {cause}")).caused_by(cause);
    let mut shell = tokio::process::Command::new("/bin/sh");
    shell.args(["-c", command.expose()]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = shell.kill_on_drop(true).spawn().map_err(failed)?;
    let mut output = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        stdout.take(MAX_ANSWER_BYTES + 1).read_to_end(&mut output).await.map_err(failed)?;
    }
    if output.len() as u64 > MAX_ANSWER_BYTES {
        return Err(Error::failed(Code::Token, format!("it printed more than {MAX_ANSWER_BYTES} bytes")));
    }
    let status = child.wait().await.map_err(failed)?;
    if !status.success() {
        return Err(Error::failed(Code::Token, format!("it failed ({status})")).with_hint("run it by hand to see why"));
    }
    Ok(String::from_utf8_lossy(&output).into_owned())
}

/// A bare token, or a token endpoint's JSON. It is reused for half of its life.
fn parse(answer: &str) -> Result<CachedToken> {
    let json = serde_json::from_str(answer).unwrap_or(Value::Null);
    // The second is how Azure's command line spells it.
    let token = json["access_token"].as_str().or(json["accessToken"].as_str()).unwrap_or(answer).trim();
    // The b64token of RFC 6750. Any other text could be an error message, or another secret.
    if token.is_empty() || !token.chars().all(|c| c.is_ascii_alphanumeric() || "-._~+/=".contains(c)) {
        return Err(Error::failed(Code::Token, "it gave no token")
            .with_hint("it must give the token alone, or JSON with an access_token"));
    }
    // Some servers write the number as a string.
    let seconds = json["expires_in"].as_u64().or_else(|| json["expires_in"].as_str()?.parse().ok());
    let reuse = seconds.map_or(DEFAULT_REUSE, |seconds| Duration::from_secs(seconds) / 2).min(MAX_REUSE);
    Ok(CachedToken { text: Secret::new(token), reuse_until: Instant::now() + reuse })
}

#[test]
fn a_token_is_reused_for_half_its_life() {
    for (answer, seconds) in [
        ("a.b.\r\n", 60),
        (r#"{"access_token": "a.b.", "expires_in": 300}"#, 150),
        (r#"{"access_token": "a.b.", "expires_in": "18446744073709551615"}"#, 3600),
    ] {
        let before = Instant::now();
        let token = parse(answer).unwrap();
        assert_eq!(token.text.expose(), "a.b.");
        assert!((before..=Instant::now()).contains(&(token.reuse_until - Duration::from_secs(seconds))), "{answer}");
    }
}
