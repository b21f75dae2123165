//! The tokens of Google's Managed Service for Apache Kafka, made from Application Default Credentials.

use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use graviola::signing::rsa::SigningKey;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use super::http::Request;
use super::now;
use super::token::{MAX_ANSWER_BYTES, text_field};
use crate::config::{JWT_BEARER_GRANT, Secret, variable};
use crate::connection::tls;
use crate::{Code, Error, Result, text_file, time};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const DEFAULT_TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const PRINCIPAL: &str = "GOOGLE_MANAGED_KAFKA_AUTH_PRINCIPAL";
const LOG_IN: &str =
    "run `gcloud auth application-default login`, or name a key file in GOOGLE_APPLICATION_CREDENTIALS";
/// The longest life that Google grants by default, in seconds.
const TOKEN_LIFE: i64 = 3600;

struct AccessToken {
    text: Secret,
    seconds_left: i64,
    email: Option<String>,
}

/// The token, and how long it lasts. The broker takes no bare access token, but one wrapped in the shape of a JWT.
pub async fn token(patience: Duration) -> Result<(Secret, Duration)> {
    let access = match credentials_file() {
        Some(path) => from_file(&path, patience).await.map_err(|error| error.within(path.display()))?,
        None => from_metadata(patience).await?,
    };
    let email = variable(PRINCIPAL).or(access.email).ok_or_else(|| {
        Error::failed(Code::Token, "they do not tell the account's email").with_hint(format!("set it in {PRINCIPAL}"))
    })?;
    let issued_at = now().timestamp();
    let expires_at = issued_at.saturating_add(access.seconds_left);
    let header = json!({ "typ": "JWT", "alg": "GOOG_OAUTH2_TOKEN" });
    let claims = json!({ "exp": expires_at, "iat": issued_at, "scope": "kafka", "sub": email });
    let token = format!("{}.{}", unsigned_jwt(&header, &claims), URL_SAFE_NO_PAD.encode(access.text.expose()));
    Ok((Secret::new(token), Duration::from_secs(access.seconds_left.try_into().unwrap_or(0))))
}

fn credentials_file() -> Option<PathBuf> {
    if let Some(path) = variable("GOOGLE_APPLICATION_CREDENTIALS") {
        return Some(path.into());
    }
    let folder = variable("CLOUDSDK_CONFIG").map(PathBuf::from);
    let folder = folder.or_else(|| Some(Path::new(&variable("HOME")?).join(".config/gcloud")))?;
    Some(folder.join("application_default_credentials.json")).filter(|path| path.exists())
}

async fn from_file(path: &Path, patience: Duration) -> Result<AccessToken> {
    let file: Value = serde_json::from_str(&text_file::read(path, MAX_ANSWER_BYTES)?)
        .map_err(|_| Error::invalid(Code::Config, "it is not JSON").with_hint(LOG_IN))?;
    if file["type"] != "impersonated_service_account" {
        return from_account(&file, patience).await;
    }
    let source = from_account(&file["source_credentials"], patience).await?;
    let url = text_field(&file, "service_account_impersonation_url")?;
    let delegates = file["delegates"].as_array().cloned().unwrap_or_default();
    let request = Request::post_json(url, &json!({ "scope": [SCOPE], "delegates": delegates }))
        .header("Authorization", format!("Bearer {}", source.text.expose()))
        .hiding(source.text.expose());
    let answer = request.json(patience).await.map_err(|error| error.within("impersonating the service account"))?;
    let expires_at_ms = time::parse_date_time(text_field(&answer, "expireTime")?);
    let account = url.rsplit('/').next().and_then(|last| last.strip_suffix(":generateAccessToken"));
    Ok(AccessToken {
        text: Secret::new(text_field(&answer, "accessToken")?),
        seconds_left: expires_at_ms.map_or(TOKEN_LIFE, |ms| ms / 1000 - now().timestamp()),
        email: account.map(Into::into),
    })
}

async fn from_account(account: &Value, patience: Duration) -> Result<AccessToken> {
    let url = account["token_uri"].as_str().unwrap_or(DEFAULT_TOKEN_URL);
    let request = match text_field(account, "type")? {
        "service_account" => {
            let assertion = signed_assertion(account)?;
            Request::post_form(url, &[("grant_type", JWT_BEARER_GRANT), ("assertion", &assertion)]).hiding(&assertion)
        }
        "authorized_user" => {
            let secret = text_field(account, "client_secret")?;
            let refresh_token = text_field(account, "refresh_token")?;
            let fields = [
                ("grant_type", "refresh_token"),
                ("client_id", text_field(account, "client_id")?),
                ("client_secret", secret),
                ("refresh_token", refresh_token),
            ];
            Request::post_form(url, &fields).hiding(secret).hiding(refresh_token)
        }
        other => {
            let message = format!("credentials of the type {other:?} are not supported");
            return Err(Error::invalid(Code::Config, message).with_hint(LOG_IN));
        }
    };
    let answer = request.json(patience).await.map_err(|error| match error.hint() {
        None if !error.is_transient() => error.within("the token endpoint").with_hint(LOG_IN),
        _ => error.within("the token endpoint"),
    })?;
    let email = account["client_email"].as_str().map(Into::into).or_else(|| email_in_id_token(&answer));
    access_token(&answer, email)
}

async fn from_metadata(patience: Duration) -> Result<AccessToken> {
    if variable("NO_GCE_CHECK").is_some_and(|flag| flag.eq_ignore_ascii_case("true")) {
        return Err(Error::failed(Code::Token, "none were found").with_hint(LOG_IN));
    }
    let host = variable("GCE_METADATA_HOST").unwrap_or("metadata.google.internal".into());
    let ask = |item: &str| {
        Request::get(format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/{item}"))
            .header("Metadata-Flavor", "Google")
            .for_metadata()
    };
    let email = ask("email").send(patience).await.map_err(|error| {
        Error::failed(Code::Token, format!("no file has them, nor has the metadata server: {error}")).with_hint(LOG_IN)
    })?;
    let answer = ask("token").json(patience).await.map_err(|error| error.within("the metadata server"))?;
    access_token(&answer, Some(email.trim().into()))
}

fn access_token(answer: &Value, email: Option<String>) -> Result<AccessToken> {
    let text = Secret::new(text_field(answer, "access_token")?);
    Ok(AccessToken { text, seconds_left: answer["expires_in"].as_i64().unwrap_or(TOKEN_LIFE), email })
}

/// The signature is not checked: the email only labels the access token, which the broker judges.
fn email_in_id_token(answer: &Value) -> Option<String> {
    let claims = URL_SAFE_NO_PAD.decode(answer["id_token"].as_str()?.split('.').nth(1)?).ok()?;
    Some(serde_json::from_slice::<Value>(&claims).ok()?["email"].as_str()?.into())
}

fn unsigned_jwt(header: &Value, claims: &Value) -> String {
    [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".")
}

fn signed_assertion(account: &Value) -> Result<String> {
    // The RSA code needs the same instructions as TLS.
    tls::provider()?;
    let unusable = || Error::invalid(Code::Config, "its private_key is not an RSA key in PKCS#8 PEM").with_hint(LOG_IN);
    let der = PrivatePkcs8KeyDer::from_pem_slice(text_field(account, "private_key")?.as_bytes());
    let key = SigningKey::from_pkcs8_der(der.map_err(|_| unusable())?.secret_pkcs8_der()).map_err(|_| unusable())?;
    let issued_at = now().timestamp();
    let header = json!({ "alg": "RS256", "typ": "JWT", "kid": text_field(account, "private_key_id")? });
    let claims = json!({
        "iss": text_field(account, "client_email")?,
        "scope": SCOPE,
        "aud": DEFAULT_TOKEN_URL,
        "iat": issued_at,
        "exp": issued_at + TOKEN_LIFE,
    });
    let message = unsigned_jwt(&header, &claims);
    let mut signature = vec![0; key.modulus_len_bytes()];
    let signature = key.sign_pkcs1_sha256(&mut signature, message.as_bytes()).map_err(|_| unusable())?;
    Ok(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
}
