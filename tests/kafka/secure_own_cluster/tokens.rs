//! OAUTHBEARER from each source of tokens, and sessions that end during a replay.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use harness::{Outcome, assert_replayed, now_ms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

use super::broker::{SESSION_MS, keeps_secrets, secured};
use super::grants::strimzi;

pub const OAUTH: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER";

/// An unsigned JWT, which a broker takes if it has no validator set.
pub fn token(life_ms: i64) -> String {
    let claims = json!({ "sub": "admin", "exp": (now_ms() + life_ms) as f64 / 1000.0 });
    format!("{}.{}.", URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#), URL_SAFE_NO_PAD.encode(claims.to_string()))
}

/// A token endpoint on HTTPS, for the client `app` with the secret `hunter2-app`.
struct Endpoint {
    url: String,
    forms: Arc<Mutex<Vec<String>>>,
}

impl Endpoint {
    fn start(life_ms: i64) -> Self {
        let dir = secured().dir();
        let chain = ["broker.pem", "issuing.pem"].map(|name| CertificateDer::from_pem_file(dir.join(name)).unwrap());
        let tls = ServerConfig::builder_with_provider(rustls_graviola::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain.into(), PrivateKeyDer::from_pem_file(dir.join("broker.key")).unwrap());
        let (tls, listener) = (Arc::new(tls.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
        let endpoint = Self { url: format!("https://{}/token", listener.local_addr().unwrap()), forms: Arc::default() };
        let forms = endpoint.forms.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                // A client that does not trust us hangs up.
                let _ = answer(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket), life_ms, &forms);
            }
        });
        endpoint
    }

    fn kcat_lines(&self) -> String {
        format!(
            "{OAUTH}\nsasl.oauthbearer.method=oidc\nsasl.oauthbearer.token.endpoint.url={}\nhttps.ca.location=ca.pem\n\
             sasl.oauthbearer.client.id=app\nsasl.oauthbearer.client.secret=hunter2-app\nsasl.oauthbearer.scope=a b",
            self.url
        )
    }
}

fn answer(stream: impl Read + Write, life_ms: i64, forms: &Mutex<Vec<String>>) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    let head: Vec<_> = (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header =
        |name| head.iter().find_map(|line| line.split_once(": ").filter(|found| found.0.eq_ignore_ascii_case(name)));
    let (Some((_, length)), Some((_, login))) = (header("content-length"), header("authorization")) else {
        return Ok(());
    };
    let mut form = String::new();
    (&mut stream).take(length.parse().unwrap()).read_to_string(&mut form)?;
    forms.lock().unwrap().push(form);
    let login = String::from_utf8(STANDARD.decode(login.trim_start_matches("Basic ")).unwrap()).unwrap();
    let (status, body) = match &*login {
        "app:hunter2-app" => (200, json!({ "access_token": token(life_ms), "expires_in": life_ms / 1000 })),
        _ => (401, json!({ "error": "invalid_client", "error_description": format!("no client {login}") })),
    };
    let body = body.to_string();
    write!(
        stream.get_mut(),
        "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    )?;
    stream.get_mut().flush()
}

#[test]
fn tokens_come_from_an_endpoint_a_file_or_a_command() {
    let (secured, endpoint) = (secured(), Endpoint::start(3_600_000));
    let file = secured.dir().join(secured.write(&format!("{}\n", token(3_600_000))));
    let java = format!(
        "{OAUTH}\nsasl.oauthbearer.token.endpoint.url={}\n\
         sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler\n\
         sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required clientId=\"app\" \
         clientSecret=\"hunter2-app\" scope=\"a b\" extension_pool=\"hunter2\" ssl.truststore.location=\"trust.jks\";",
        endpoint.url
    );
    let from_file = format!("{OAUTH}\nsasl.oauthbearer.token.endpoint.url=file://{}", file.display());
    let from_command = format!("{OAUTH}\nsasl.oauthbearer.token.command=echo hunter2 >&2; cat '{}'", file.display());

    let strimzi = strimzi(&format!(
        "oauth.token.endpoint.uri=\"{}\" oauth.client.id=\"app\" oauth.client.secret=\"hunter2-app\" \
         oauth.scope=\"a b\" oauth.ssl.truststore.location=\"trust.jks\" oauth.sasl.extension.pool=\"hunter2\"",
        endpoint.url
    ));

    let files = [java, endpoint.kcat_lines(), format!("{OAUTH}\n{strimzi}"), from_file, from_command];
    let files = files.map(|lines| secured.config("LOGIN", &lines));
    secured.assert_all_work(&files);

    // One token for each run, however many connections it opens.
    assert_eq!(*endpoint.forms.lock().unwrap(), ["grant_type=client_credentials&scope=a+b"; 6]);
}

#[test]
fn a_token_that_cannot_be_had_or_is_refused() {
    let (secured, endpoint) = (secured(), Endpoint::start(3_600_000));
    let command = |command: &str| format!("sasl.oauthbearer.token.command={command}");
    for (line, why) in [
        ("sasl.oauthbearer.client.secret=hunter2-wrong".into(), "401 Unauthorized: invalid_client"),
        ("https.ca.location=impostor.pem".into(), "a private authority goes in https.ca.location"),
        (command("echo hunter2; exit 3"), "token.command: it failed (exit status: 3)"),
        (command("echo Your token is hunter2"), "it gave no token"),
        (command("while echo hunter2hunter2hunter2; do :; done"), "it printed more than"),
        (command(&format!("echo {}", token(-3_600_000))), "refused the token"),
    ] {
        let file = secured.config("LOGIN", &format!("{}\n{line}", endpoint.kcat_lines()));
        keeps_secrets(secured.kreplay(format!("offsets source -vvv --config {file}")).run().exits(1)).says(why);
    }
    assert_eq!(endpoint.forms.lock().unwrap().len(), 1);
}

/// A replay that is paced to last five seconds, and whose copy is exact.
fn slow_replay(file: &str) -> Outcome {
    let secured = secured();
    let (source, destination) = (secured.topic("source", 500), secured.topic("destination", 0));
    let slice = format!("--source {source} --destination {destination} --range 0:0-499 --job-id job");
    let outcome = secured.kreplay(format!("{slice} --messages-per-second 100 --config {file} -v")).run().exits(0);
    assert_replayed(&secured.kafka.read(&destination), &secured.kafka.read(&source), &source, "job");
    outcome
}

#[test]
fn a_replay_outlives_its_sasl_sessions() {
    let outcome = slow_replay(&secured().login("BRIEF", "admin"));
    let sessions = outcome.stderr.matches(&format!("session=Some({}s)", SESSION_MS / 1000)).count();
    assert!(sessions >= 5, "{outcome}");
}

#[test]
fn a_replay_outlives_its_tokens() {
    let endpoint = Endpoint::start(4000);
    slow_replay(&secured().config("BRIEF", &endpoint.kcat_lines()));
    assert!(endpoint.forms.lock().unwrap().len() >= 2);
}
