//! AWS's Signature Version 4, for a login to MSK and for a request to STS.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chrono::{DateTime, Utc};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::Keys;
use crate::Result;
use crate::config::Secret;
use crate::connection::sasl::http::{self, Request};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const MSK_SERVICE: &str = "kafka-cluster";
const USER_AGENT: &str = concat!("kreplay/", env!("CARGO_PKG_VERSION"));

pub struct Signer<'a> {
    pub keys: &'a Keys,
    pub region: &'a str,
    pub time: DateTime<Utc>,
}

impl Signer<'_> {
    /// The one message of the mechanism `AWS_MSK_IAM`, which is good only for the broker at `host`.
    pub fn iam_message(&self, host: &str) -> Secret {
        let own = [("version", "2020_10_22"), ("host", host), ("user-agent", USER_AGENT)];
        let fields = own.map(|(name, value)| (name, value.to_owned())).into_iter().chain(self.presign_connect(host));
        let json: Map<_, _> = fields.map(|(name, value)| (name.to_ascii_lowercase(), value.into())).collect();
        Secret::new(Value::Object(json).to_string())
    }

    /// A token for OAUTHBEARER, which is good for every broker in the region.
    pub fn bearer_token(&self) -> Secret {
        let host = format!("kafka.{}.amazonaws.com", self.region);
        let mut fields = self.presign_connect(&host);
        fields.push(("User-Agent", USER_AGENT.into()));
        Secret::new(URL_SAFE_NO_PAD.encode(format!("https://{host}/?{}", query(&fields))))
    }

    pub fn sts_request(&self, url: &str, fields: &[(&str, &str)]) -> Result<Request> {
        let parsed = http::parse_url(url)?;
        let mut request = Request::post_form(url, fields);
        let host = parsed.authority().map(ToString::to_string).unwrap_or_default();
        let mut headers = vec![("host", host), ("x-amz-date", self.timestamp())];
        if let Some(token) = &self.keys.session_token {
            headers.push(("x-amz-security-token", token.expose().into()));
            request = request.hiding(token.expose());
        }
        let names = Vec::from_iter(headers.iter().map(|(name, _)| *name)).join(";");
        let lines = String::from_iter(headers.iter().map(|(name, value)| format!("{name}:{value}\n")));
        let canonical = format!("POST\n{}\n\n{lines}\n{names}\n{}", parsed.path(), hash(&http::form(fields)));
        let authorization = format!(
            "{ALGORITHM} Credential={}/{}, SignedHeaders={names}, Signature={}",
            self.keys.id,
            self.scope("sts"),
            self.sign("sts", &canonical)
        );
        headers.push(("authorization", authorization));
        Ok(headers.into_iter().fold(request, |request, (name, value)| request.header(name, value)))
    }

    /// The parameters of a presigned GET. Those that are signed have to be in order of name.
    fn presign_connect(&self, host: &str) -> Vec<(&'static str, String)> {
        let mut fields = vec![
            ("Action", "kafka-cluster:Connect".into()),
            ("X-Amz-Algorithm", ALGORITHM.into()),
            ("X-Amz-Credential", format!("{}/{}", self.keys.id, self.scope(MSK_SERVICE))),
            ("X-Amz-Date", self.timestamp()),
            ("X-Amz-Expires", "900".into()),
        ];
        fields.extend(self.keys.session_token.iter().map(|token| ("X-Amz-Security-Token", token.expose().into())));
        fields.push(("X-Amz-SignedHeaders", "host".into()));
        let canonical = format!("GET\n/\n{}\nhost:{host}\n\nhost\n{}", query(&fields), hash(""));
        fields.push(("X-Amz-Signature", self.sign(MSK_SERVICE, &canonical)));
        fields
    }

    fn timestamp(&self) -> String {
        self.time.format("%Y%m%dT%H%M%SZ").to_string()
    }

    fn scope(&self, service: &str) -> String {
        format!("{}/{}/{service}/aws4_request", self.time.format("%Y%m%d"), self.region)
    }

    fn sign(&self, service: &str, canonical_request: &str) -> String {
        let scope = self.scope(service);
        let text = format!("{ALGORITHM}\n{}\n{scope}\n{}", self.timestamp(), hash(canonical_request));
        let key = scope.split('/').fold(format!("AWS4{}", self.keys.secret.expose()).into_bytes(), hmac);
        hex(&hmac(key, &text))
    }
}

fn query(fields: &[(&str, String)]) -> String {
    http::query(&Vec::from_iter(fields.iter().map(|(name, value)| (*name, value.as_str()))))
}

fn hmac(key: Vec<u8>, text: &str) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(&key).expect("HMAC takes a key of any length");
    mac.chain_update(text).finalize().into_bytes().to_vec()
}

fn hash(text: &str) -> String {
    hex(&Sha256::digest(text))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
