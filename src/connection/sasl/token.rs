//! Tokens for OAUTHBEARER: got from their source when needed, and kept for a while.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::endpoint;
use crate::config::{OAuthSettings, Secret, TokenSource};
use crate::{Code, Error, Result, text_file};

/// A broker reads no more than 512 KiB before a login.
pub const MAX_ANSWER_BYTES: u64 = 256 << 10;
/// For a token whose source does not say how long it lasts.
const KEPT_BY_DEFAULT: Duration = Duration::from_secs(60);
const KEPT_AT_MOST: Duration = Duration::from_secs(3600);

pub struct Tokens {
    settings: OAuthSettings,
    patience: Duration,
    /// The last token, and until when to use it. Locked while a new one is got, so that one serves all who wait.
    kept: Mutex<Option<(Secret, Instant)>>,
}

pub struct Token {
    pub text: Secret,
    pub was_kept: bool,
}

impl Tokens {
    pub fn new(settings: OAuthSettings, patience: Duration) -> Self {
        Self { settings, patience, kept: Mutex::default() }
    }

    pub async fn get(&self) -> Result<Token> {
        let mut kept = self.kept.lock().await;
        if let Some((text, _)) = kept.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return Ok(Token { text: text.clone(), was_kept: true });
        }
        let (text, keep) = self.obtain().await.map_err(|error| match (&*kept, error.hint()) {
            // A source that has worked is worth waiting for: its file may be half rewritten, or its server restarting.
            (Some(_), Some(hint)) => Error::transient(Code::Token, error.to_string()).with_hint(hint),
            (Some(_), None) => Error::transient(Code::Token, error.to_string()),
            (None, _) => error,
        })?;
        *kept = Some((text.clone(), Instant::now() + keep));
        Ok(Token { text, was_kept: false })
    }

    /// A session ends when its token does, so a short one says that the token may be about to.
    pub async fn expire_within(&self, time: Duration) {
        if let Some((_, until)) = &mut *self.kept.lock().await {
            *until = (*until).min(Instant::now() + time.min(KEPT_AT_MOST));
        }
    }

    /// The client's one message (RFC 7628, section 3.1).
    pub fn message(&self, token: &Token) -> String {
        let extensions = self.settings.extensions.iter().map(|(name, value)| format!("{name}={}\x01", value.expose()));
        format!("n,,\x01auth=Bearer {}\x01{}\x01", token.text.expose(), String::from_iter(extensions))
    }

    async fn obtain(&self) -> Result<(Secret, Duration)> {
        tracing::debug!("getting a token");
        match &self.settings.source {
            TokenSource::File(path) => Ok((from_file(path)?, Duration::ZERO)),
            TokenSource::Command(command) => {
                let output = tokio::time::timeout(self.patience, run(command)).await.unwrap_or_else(|_| {
                    Err(Error::failed(Code::Token, format!("it did not end in {:?}", self.patience)))
                });
                output.and_then(|output| parse(&output)).map_err(|error| error.within("sasl.oauthbearer.token.command"))
            }
            TokenSource::Endpoint(settings) => {
                let (settings, patience) = (settings.clone(), self.patience);
                let answer = tokio::task::spawn_blocking(move || endpoint::request(&settings, patience)).await?;
                answer.and_then(|answer| parse(&answer)).map_err(|error| error.within("the token endpoint"))
            }
        }
    }
}

fn from_file(path: &Path) -> Result<Secret> {
    let text = text_file::read(path, MAX_ANSWER_BYTES).map_err(|error| error.within("the token file"))?;
    let garbled_line = text.lines().position(text_file::is_garbled);
    let token = match (parse(&text), garbled_line) {
        (Err(_), Some(index)) => {
            let message = format!("line {} has bytes that are not UTF-8 text", index + 1);
            Err(Error::invalid(Code::Config, message).with_hint(text_file::SAVE_AS_UTF_8))
        }
        (parsed, _) => parsed.map(|(token, _)| token),
    };
    token.map_err(|error| error.within(format!("the token file {}", path.display())))
}

/// Neither the command nor anything that it prints is ever shown: both may hold secrets.
async fn run(command: &Secret) -> Result<String> {
    let failed = |cause: std::io::Error| Error::failed(Code::Token, format!("it cannot be run: {cause}"));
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
    match child.wait().await.map_err(failed)? {
        status if status.success() => Ok(String::from_utf8_lossy(&output).into_owned()),
        status => {
            Err(Error::failed(Code::Token, format!("it failed ({status})")).with_hint("run it by hand to see why"))
        }
    }
}

/// A bare token, or a token endpoint's JSON. With it, how long to keep it.
fn parse(answer: &str) -> Result<(Secret, Duration)> {
    let json = serde_json::from_str(answer).unwrap_or(Value::Null);
    let token = json["access_token"].as_str().unwrap_or(answer).trim();
    // The b64token of RFC 6750.
    if token.is_empty() || !token.bytes().all(|letter| letter.is_ascii_alphanumeric() || b"-._~+/=".contains(&letter)) {
        return Err(Error::failed(Code::Token, "it gave no token")
            .with_hint("it must give the token alone, or JSON with an access_token"));
    }
    // Some servers write the number as a string.
    let seconds = json["expires_in"].as_u64().or_else(|| json["expires_in"].as_str()?.parse().ok());
    Ok((
        Secret::new(token),
        seconds.map_or(KEPT_BY_DEFAULT, |seconds| Duration::from_secs(seconds) / 2).min(KEPT_AT_MOST),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_kept_for_half_its_life() {
        for (answer, seconds) in [
            ("a.b.\r\n", 60),
            (r#"{"access_token": "a.b.", "expires_in": 300}"#, 150),
            (r#"{"access_token": "a.b.", "expires_in": "18446744073709551615"}"#, 3600),
        ] {
            assert_eq!(parse(answer).unwrap(), (Secret::new("a.b."), Duration::from_secs(seconds)));
        }
    }

    #[test]
    fn a_latin_1_byte_in_a_token_file_matters_only_in_the_token() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, b"{\"user\": \"Ren\xe9\", \"access_token\": \"a.b.\"}").unwrap();
        assert_eq!(from_file(file.path()).unwrap(), Secret::new("a.b."));

        std::fs::write(&file, b"\nhunter2\xa0").unwrap();
        let error = from_file(file.path()).unwrap_err();
        assert_eq!((error.kind(), error.hint()), (crate::ErrorKind::Invalid, Some(text_file::SAVE_AS_UTF_8)));
        assert!(error.to_string().ends_with("line 2 has bytes that are not UTF-8 text"), "{error}");
    }

    #[test]
    fn other_text_is_neither_sent_nor_shown() {
        for answer in ["", "token: hunter2", "hunter2\x01a=b", r#"{"id_token": "hunter2"}"#, "<html>hunter2"] {
            assert!(!format!("{:?}", parse(answer).unwrap_err()).contains("hunter2"));
        }
    }
}
