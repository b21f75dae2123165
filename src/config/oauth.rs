//! Where the tokens for OAUTHBEARER come from.

use std::collections::BTreeMap;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use super::indirect::forbid_plugins;
use super::jaas::{self, Jaas, forbid_jaas_file};
use super::properties::{Properties, Property, invalid};
use super::secret::Secret;
use super::stores::Trust;
use crate::Result;

const COMMAND: &str = "sasl.oauthbearer.token.command";
const URL: &str = "sasl.oauthbearer.token.endpoint.url";
const ID_KEYS: [&str; 2] = ["sasl.oauthbearer.client.id", "sasl.oauthbearer.client.credentials.client.id"];
const SECRET_KEYS: [&str; 2] = ["sasl.oauthbearer.client.secret", "sasl.oauthbearer.client.credentials.client.secret"];

pub struct OAuthSettings {
    pub source: TokenSource,
    /// Sent along with the token (KIP-342).
    pub extensions: BTreeMap<String, Secret>,
}

/// A file or a command stands in for whatever plug-in an application gets its tokens from.
pub enum TokenSource {
    Endpoint(TokenEndpoint),
    File(PathBuf),
    Command(Secret),
}

/// For the client credentials grant of RFC 6749.
#[derive(Clone)]
pub struct TokenEndpoint {
    pub url: Secret,
    pub client_id: String,
    pub client_secret: Secret,
    pub scope: Option<String>,
    /// Whether to URL-encode the id and the secret. The RFC says to, but Kafka's clients do so only when told.
    pub encodes_credentials: bool,
    pub trust: Trust,
}

impl OAuthSettings {
    pub(super) fn new(properties: &Properties, jaas: &Jaas) -> Result<Self> {
        let Some(property) = properties.newest(&[COMMAND, URL]) else {
            forbid_plugins(properties, &["OAuthBearerLoginCallbackHandler"])?;
            return Err(invalid("OAUTHBEARER needs a source of tokens, and none is set")
                .with_hint(format!("set {URL} to an https: or a file: URL, or set {COMMAND}")));
        };
        let text = property.text()?;
        let source = if property.key == COMMAND {
            TokenSource::Command(Secret::new(text))
        } else if let Some(path) = text.strip_prefix("file://").or(text.strip_prefix("file:")) {
            let path = percent_decode_str(path).decode_utf8();
            TokenSource::File(path.map_err(|_| property.error("has % escapes that are not UTF-8"))?.as_ref().into())
        } else {
            TokenSource::Endpoint(TokenEndpoint::new(property, properties, jaas)?)
        };
        Ok(Self { source, extensions: extensions(properties, jaas)? })
    }
}

impl TokenEndpoint {
    fn new(url: &Property, properties: &Properties, jaas: &Jaas) -> Result<Self> {
        let built_in = ["OAuthBearerLoginCallbackHandler", "DefaultJwtRetriever", "ClientCredentialsJwtRetriever"];
        forbid_plugins(properties, &built_in)?;
        properties.forbid(&[
            "sasl.oauthbearer.assertion.file",
            "sasl.oauthbearer.assertion.private.key.file",
            "sasl.oauthbearer.metadata.authentication.type",
        ])?;
        properties.choice("sasl.oauthbearer.grant.type", &["client_credentials"])?;
        if !matches!(url.text()?.split_once("://"), Some(("https" | "http", _))) {
            return Err(url.error("must start with https://, http:// or file:"));
        }
        let required = |option: &str, keys: [&str; 2]| {
            if let Some(value) = jaas.option_or(option, properties, &keys)? {
                return Ok(value);
            }
            forbid_jaas_file(properties)?;
            let hint = format!("set {}, or {option} in sasl.jaas.config", keys[0]);
            Err(url.error("needs client credentials").with_hint(hint))
        };
        Ok(Self {
            url: Secret::new(url.text()?),
            client_id: required("clientId", ID_KEYS)?.into(),
            client_secret: Secret::new(required("clientSecret", SECRET_KEYS)?),
            scope: jaas.option_or("scope", properties, &["sasl.oauthbearer.scope"])?.map(Into::into),
            encodes_credentials: properties.flag("sasl.oauthbearer.header.urlencode")?.unwrap_or(false),
            trust: endpoint_trust(properties, jaas)?,
        })
    }
}

/// librdkafka has keys of its own for the endpoint's authorities. Java has its usual keys, as JAAS options.
fn endpoint_trust(properties: &Properties, jaas: &Jaas) -> Result<Trust> {
    let librdkafka_keys = ["https.ca.location", "https.ca.pem"];
    if properties.newest(&librdkafka_keys).is_some() {
        return Trust::new(properties, &librdkafka_keys);
    }
    let mut options = Properties::default();
    jaas.options.iter().for_each(|(name, value)| options.set_from(jaas::KEY, name, value));
    if let Some(key) = options.newest(&["ssl.keystore.location", "ssl.keystore.key"]) {
        return Err(key.error("is not supported for a token endpoint").with_hint(format!("set {COMMAND}")));
    }
    Trust::new(&options, &["ssl.truststore.location", "ssl.truststore.certificates"])
}

fn extensions(properties: &Properties, jaas: &Jaas) -> Result<BTreeMap<String, Secret>> {
    let in_jaas = jaas.options.iter().filter_map(|(name, value)| Some((name.strip_prefix("extension_")?, &**value)));
    let list = properties.text("sasl.oauthbearer.extensions")?.unwrap_or_default();
    let items = list.split(',').filter(|item| !item.trim().is_empty());
    let mut extensions = BTreeMap::new();
    for (name, value) in in_jaas.chain(items.map(|item| item.split_once('=').unwrap_or_default())) {
        let name = name.trim();
        let is_name = !name.is_empty() && name != "auth" && name.chars().all(|c| c.is_ascii_alphabetic());
        if !is_name || value.trim().contains(char::is_control) {
            return Err(invalid("an OAUTHBEARER extension is not NAME=VALUE with a name of letters alone")
                .with_hint("check sasl.oauthbearer.extensions, and the extension_ options of sasl.jaas.config"));
        }
        extensions.insert(name.into(), Secret::new(value.trim()));
    }
    Ok(extensions)
}
