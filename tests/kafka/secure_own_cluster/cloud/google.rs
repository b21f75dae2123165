//! Google's token login, from each kind of Application Default Credentials.

use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use harness::Running;
use serde_json::{Value, json};

use super::super::mock::Mock;
use super::Home;

const GOOGLE: &str = "sasl.mechanism=OAUTHBEARER\n\
    sasl.login.callback.handler.class=com.google.cloud.hosted.kafka.auth.GcpLoginCallbackHandler\n\
    sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;";
const KEY_FILE: [(&str, &str); 1] = [("GOOGLE_APPLICATION_CREDENTIALS", "key.json")];

fn grant(email: &str) -> Value {
    json!({ "access_token": format!("hunter2-{email}"), "expires_in": 3599 })
}

fn openssl(home: &Home, line: &str) {
    let mut openssl = Command::new("openssl");
    openssl.current_dir(home.path()).args(line.split(' '));
    Running::start(openssl, b"").wait().exits(0);
}

#[test]
fn a_service_account_signs_its_request_as_openssl_expects() {
    let home = Home::new();
    let endpoint = Mock::start(|_| Some(grant("robot@example.com").to_string()));
    openssl(&home, "genpkey -algorithm RSA -out key.pem");
    let mut account = json!({
        "type": "service_account",
        "client_email": "robot@example.com",
        "private_key_id": "1",
        "private_key": std::fs::read_to_string(home.path().join("key.pem")).unwrap(),
        "token_uri": endpoint.url,
    });
    home.write("key.json", account.to_string());

    home.assert_logs_in_as("robot@example.com", GOOGLE, &KEY_FILE);

    let form = endpoint.take_requests().remove(0).body;
    let assertion = form.strip_prefix("grant_type=urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Ajwt-bearer&assertion=");
    let (message, signature) = assertion.unwrap().rsplit_once('.').unwrap();
    home.write("message", message);
    home.write("signature", URL_SAFE_NO_PAD.decode(signature).unwrap());
    openssl(&home, "dgst -sha256 -prverify key.pem -signature signature message");
    let claims = URL_SAFE_NO_PAD.decode(message.split_once('.').unwrap().1).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&claims).unwrap()["iss"], "robot@example.com");

    account["private_key"] = "hunter2".into();
    home.write("key.json", account.to_string());
    home.log_in(GOOGLE, &KEY_FILE).exits(2).says("not an RSA key");
    home.write("key.json", r#"{"type": "external_account"}"#);
    home.log_in(GOOGLE, &KEY_FILE).exits(2).says("\"external_account\" are not supported");
}

#[test]
fn a_machine_a_person_or_an_impersonated_account_logs_in() {
    let home = Home::new();
    let google = Mock::start(|request| {
        let is_for_metadata = request.header("metadata-flavor") == Some("Google");
        match request.target.rsplit('/').next()? {
            "email" if is_for_metadata => Some("machine@example.com".into()),
            "token" if is_for_metadata => Some(grant("machine@example.com").to_string()),
            "token" if request.body.ends_with("&refresh_token=hunter2-refresh") => {
                let mut answer = grant("person@example.com");
                answer["id_token"] =
                    format!("a.{}.c", URL_SAFE_NO_PAD.encode(r#"{"email":"person@example.com"}"#)).into();
                Some(answer.to_string())
            }
            "other@example.com:generateAccessToken"
                if request.header("authorization") == Some("Bearer hunter2-person@example.com") =>
            {
                Some(
                    json!({ "accessToken": "hunter2-other@example.com", "expireTime": "2100-01-01T00:00:00Z" })
                        .to_string(),
                )
            }
            _ => None,
        }
    });
    let variables = [("GCE_METADATA_HOST", google.url.trim_start_matches("http://"))];
    let save = |file: &Value| home.write(".config/gcloud/application_default_credentials.json", file.to_string());
    let mut person = json!({
        "type": "authorized_user",
        "client_id": "gcloud",
        "client_secret": "hunter2-client",
        "refresh_token": "hunter2-refresh",
        "token_uri": format!("{}/token", google.url),
    });

    home.log_in(GOOGLE, &[]).exits(1).says("nor has the metadata server").says("application-default login");
    home.assert_logs_in_as("machine@example.com", GOOGLE, &variables);
    save(&person);
    home.assert_logs_in_as("person@example.com", GOOGLE, &variables);
    save(&json!({
        "type": "impersonated_service_account",
        "service_account_impersonation_url": format!("{}/other@example.com:generateAccessToken", google.url),
        "source_credentials": person,
    }));
    home.assert_logs_in_as("other@example.com", GOOGLE, &variables);
    person["refresh_token"] = "hunter2-revoked".into();
    save(&person);
    home.log_in(GOOGLE, &variables).exits(1).says("400 Bad Request").says("application-default login");
}
