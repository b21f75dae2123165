//! The client credentials grant of OAuth 2 (RFC 6749, section 4.4). The request blocks its thread.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::fit_to_show;
use super::token::MAX_ANSWER_BYTES;
use crate::config::{Secret, TokenEndpoint, placeholder_hint};
use crate::connection::tls;
use crate::{Code, Error, Result};

/// What Java's `URLEncoder` escapes.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'*');

/// The body of the endpoint's answer, if it grants a token.
pub fn request(endpoint: &TokenEndpoint, patience: Duration) -> Result<String> {
    let mut login = [endpoint.client_id.as_str(), endpoint.client_secret.expose()].map(String::from);
    if endpoint.encodes_credentials {
        login = login.map(|part| utf8_percent_encode(&part, ESCAPED).to_string());
    }
    let login = Secret::new(STANDARD.encode(login.join(":")));
    let scope = endpoint.scope.as_deref().map(|scope| ("scope", scope));
    let mut response = agent(endpoint, patience)?
        .post(endpoint.url.expose())
        .header("Authorization", format!("Basic {}", login.expose()))
        .header("Accept", "application/json")
        .send_form([("grant_type", "client_credentials")].into_iter().chain(scope))
        .map_err(explain)?;
    let status = response.status();
    let body = response.body_mut().with_config().limit(MAX_ANSWER_BYTES).lossy_utf8(true).read_to_string();
    if status.is_success() {
        return body.map_err(explain);
    }
    let json: Value = body.ok().and_then(|body| serde_json::from_str(&body).ok()).unwrap_or_default();
    let reasons = ["error", "error_description"].iter().filter_map(|field| json[field].as_str());
    let reason = login.hidden_in(&String::from_iter(reasons.flat_map(|reason| [": ", reason])));
    let message = format!("it answered {status}{}", fit_to_show(&reason, &endpoint.client_secret));
    if status.is_server_error() || status.as_u16() == 429 {
        return Err(Error::transient(Code::Token, message));
    }
    let hint = placeholder_hint("the client id", &endpoint.client_id)
        .or(placeholder_hint("the client secret", endpoint.client_secret.expose()))
        .unwrap_or("check the URL, the client id, the client secret and the scope".into());
    Err(Error::failed(Code::Token, message).with_hint(hint))
}

fn agent(endpoint: &TokenEndpoint, patience: Duration) -> Result<Agent> {
    // A redirect would take the credentials somewhere that the config does not name.
    let mut config =
        Agent::config_builder().max_redirects(0).http_status_as_error(false).timeout_global(Some(patience));
    if endpoint.url.expose().starts_with("https:") {
        let authorities = endpoint.trust.certificates();
        let authorities: Vec<_> = authorities.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
        let roots = if authorities.is_empty() { RootCerts::WebPki } else { RootCerts::new_with_certs(&authorities) };
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(tls::provider()?.into()).root_certs(roots);
        config = config.tls_config(tls.build());
    }
    Ok(config.build().into())
}

/// Only causes that cannot hold the URL are shown, since it may have a secret in it.
fn explain(cause: ureq::Error) -> Error {
    use ureq::Error::*;
    let untrusted = |cause: &rustls::Error| {
        Error::failed(Code::Token, format!("the TLS handshake failed: {cause}")).with_hint(
            "a private authority goes in https.ca.location, or in the option ssl.truststore.location of sasl.jaas.config",
        )
    };
    match &cause {
        Rustls(cause) => untrusted(cause),
        Io(cause) if let Some(cause) = cause.get_ref().and_then(|inner| inner.downcast_ref()) => untrusted(cause),
        Io(_) | Timeout(_) | HostNotFound | ConnectionFailed => {
            Error::transient(Code::Token, format!("it cannot be reached: {cause}"))
        }
        BadUri(_) | Http(_) => Error::invalid(Code::Config, "sasl.oauthbearer.token.endpoint.url is not a valid URL"),
        BodyExceedsLimit(_) => Error::failed(Code::Token, format!("its answer is over {MAX_ANSWER_BYTES} bytes")),
        _ => Error::failed(Code::Token, "the HTTP request failed").with_hint("check the URL, and any HTTPS_PROXY"),
    }
}
