//! Where the tokens for OAUTHBEARER come from.

use std::collections::BTreeMap;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use super::jaas::{self, Jaas};
use super::properties::{Properties, Property, Secret};
use super::sasl::{check_no_jaas_file, forbid_plugins};
use super::stores::{self, Trust};
use crate::{Code, Error, Result};

const COMMAND: &str = "sasl.oauthbearer.token.command";
const URL: &str = "sasl.oauthbearer.token.endpoint.url";

#[derive(Debug)]
pub struct OAuthSettings {
    pub source: TokenSource,
    /// Sent along with the token (KIP-342).
    pub extensions: BTreeMap<String, Secret>,
}

#[derive(Debug)]
pub enum TokenSource {
    Endpoint(Endpoint),
    File(PathBuf),
    Command(Secret),
}

/// For the client credentials grant of RFC 6749.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub url: Secret,
    pub client_id: String,
    pub client_secret: Secret,
    pub scope: Option<String>,
    /// The RFC asks for it, but neither of Kafka's clients does it unasked.
    pub encodes_credentials: bool,
    pub trust: Trust,
}

impl OAuthSettings {
    pub(super) fn new(properties: &Properties, jaas: &Jaas) -> Result<Self> {
        let Some(origin) = properties.newest(&[COMMAND, URL]) else {
            forbid_plugins(properties, &["OAuthBearerLoginCallbackHandler"])?;
            return Err(Error::invalid(Code::Config, "OAUTHBEARER needs a source of tokens, and none is set")
                .with_hint(format!("set {URL} to an https: or a file: URL, or set {COMMAND}")));
        };
        let text = origin.text()?;
        // A file or a command stands in for whatever plug-in an application gets its tokens from.
        let source = match text.strip_prefix("file:") {
            _ if origin.key == COMMAND => TokenSource::Command(Secret::new(text)),
            Some(path) => {
                let path = percent_decode_str(path.strip_prefix("//").unwrap_or(path));
                let path = path.decode_utf8().map_err(|_| origin.wrong("has % escapes that are not UTF-8"))?;
                TokenSource::File(path.into_owned().into())
            }
            None => TokenSource::Endpoint(Endpoint::new(origin, properties, jaas)?),
        };
        Ok(Self { source, extensions: extensions(properties, jaas)? })
    }
}

impl Endpoint {
    fn new(url: &Property, properties: &Properties, jaas: &Jaas) -> Result<Self> {
        let built_in = ["OAuthBearerLoginCallbackHandler", "DefaultJwtRetriever", "ClientCredentialsJwtRetriever"];
        forbid_plugins(properties, &built_in)?;
        properties.forbid(&[
            "sasl.oauthbearer.assertion.file",
            "sasl.oauthbearer.assertion.private.key.file",
            "sasl.oauthbearer.metadata.authentication.type",
        ])?;
        if let Some(grant) = properties.get("sasl.oauthbearer.grant.type") {
            grant.one_of(&[("client_credentials", ())])?;
        }
        if !["https://", "http://"].iter().any(|scheme| url.text().is_ok_and(|text| text.starts_with(scheme))) {
            return Err(url.wrong("must start with https://, http:// or file:"));
        }
        let part = |option: &str, keys: [&str; 2]| {
            if let Some(value) = jaas.option_or(option, properties, &keys)? {
                return Ok(value);
            }
            if properties.get(jaas::KEY).is_none() {
                check_no_jaas_file()?;
            }
            Err(url
                .wrong("needs client credentials")
                .with_hint(format!("set {}, or {option} in sasl.jaas.config", keys[0])))
        };
        let id = part("clientId", ["sasl.oauthbearer.client.id", "sasl.oauthbearer.client.credentials.client.id"])?;
        let secret_keys = ["sasl.oauthbearer.client.secret", "sasl.oauthbearer.client.credentials.client.secret"];
        Ok(Self {
            url: Secret::new(url.text()?),
            client_id: id.into(),
            client_secret: Secret::new(part("clientSecret", secret_keys)?),
            scope: jaas.option_or("scope", properties, &["sasl.oauthbearer.scope"])?.map(Into::into),
            encodes_credentials: properties.flag("sasl.oauthbearer.header.urlencode")?.unwrap_or(false),
            trust: Self::trust(properties, jaas)?,
        })
    }

    /// Java takes the endpoint's TLS settings from the JAAS options, under their usual names.
    fn trust(properties: &Properties, jaas: &Jaas) -> Result<Trust> {
        if let Some(authorities) = properties.newest(&["https.ca.location", "https.ca.pem"]) {
            return stores::trust(authorities, properties);
        }
        let mut options = Properties::default();
        jaas.options.iter().for_each(|(name, value)| options.set(name, value, jaas::KEY));
        if let Some(key) = options.newest(&["ssl.keystore.location", "ssl.keystore.key"]) {
            return Err(key.wrong("is not supported for a token endpoint").with_hint(format!("set {COMMAND}")));
        }
        let authorities = options.newest(&["ssl.truststore.location", "ssl.truststore.certificates"]);
        authorities.map_or(Ok(Trust::System), |authorities| stores::trust(authorities, &options))
    }
}

fn extensions(properties: &Properties, jaas: &Jaas) -> Result<BTreeMap<String, Secret>> {
    let options = jaas.options.iter().filter_map(|(name, value)| Some((name.strip_prefix("extension_")?, &**value)));
    let list = properties.text("sasl.oauthbearer.extensions")?.unwrap_or_default();
    let listed =
        list.split(',').filter(|pair| !pair.trim().is_empty()).map(|pair| pair.split_once('=').unwrap_or_default());
    let checked = options.chain(listed).map(|(name, value)| {
        let (name, value) = (name.trim(), value.trim());
        let is_name = !name.is_empty() && name != "auth" && name.bytes().all(|letter| letter.is_ascii_alphabetic());
        if is_name && !value.contains(char::is_control) {
            return Ok((name.into(), Secret::new(value)));
        }
        Err(Error::invalid(Code::Config, "an OAUTHBEARER extension is not NAME=VALUE with a name of letters alone")
            .with_hint("check sasl.oauthbearer.extensions, and the extension_ options of sasl.jaas.config"))
    });
    checked.collect()
}
