//! The services that hand out temporary AWS credentials.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use sha1::{Digest, Sha1};
use ureq::http::Method;

use super::Keys;
use super::profiles::{Profiles, Section, aws_folder};
use super::signature::{Signer, hex};
use crate::config::{AwsRole, Secret, variable};
use crate::connection::sasl::http::{self, Refusal, Request, xml_text};
use crate::connection::sasl::now;
use crate::connection::sasl::token::{read_secret, text_field};
use crate::{Code, Error, Result, time};

const NONE_FOUND: &str = "none are in the environment or a profile";
const WHERE_TO_PUT: &str = "set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; in a container on EC2, the \
                            instance's metadata hop limit must be at least 2";
/// Where ECS and EKS serve a container's credentials.
const CONTAINER_HOSTS: [&str; 3] = ["169.254.170.2", "169.254.170.23", "fd00:ec2::23"];

pub struct Services {
    /// Of STS. With none, its global endpoint serves.
    pub region: Option<String>,
    pub uses_fips: bool,
    pub patience: Duration,
}

impl Services {
    pub async fn assume(&self, role: &AwsRole, keys: &Keys) -> Result<Keys> {
        let mut fields = role_fields("AssumeRole", role);
        fields.extend(role.external_id.iter().map(|id| ("ExternalId", id.expose())));
        let signer = Signer { keys, region: self.region.as_deref().unwrap_or("us-east-1"), time: now() };
        self.ask_sts(signer.sts_request(&self.sts_url()?, &fields)?, role).await
    }

    pub async fn web_identity(&self, role: &AwsRole, token_file: &str) -> Result<Keys> {
        let token = read_secret(Path::new(token_file))?;
        let mut fields = role_fields("AssumeRoleWithWebIdentity", role);
        fields.push(("WebIdentityToken", token.expose()));
        self.ask_sts(Request::post_form(self.sts_url()?, &fields).hiding(token.expose()), role).await
    }

    fn sts_url(&self) -> Result<String> {
        let host = if self.uses_fips { "sts-fips" } else { "sts" };
        match self.region.as_deref() {
            None if !self.uses_fips => Ok(endpoint_override("STS").unwrap_or("https://sts.amazonaws.com".into())),
            // GovCloud has no other endpoints than its FIPS ones.
            Some(region) if region.starts_with("us-gov-") => endpoint("STS", "sts", region),
            region => endpoint("STS", host, region.unwrap_or("us-east-1")),
        }
    }

    async fn ask_sts(&self, request: Request, role: &AwsRole) -> Result<Keys> {
        let keys = request.send(self.patience).await.and_then(|xml| {
            let field = |name| xml_text(&xml, name).ok_or_else(|| failed(format!("its answer has no {name}")));
            Ok(Keys {
                id: field("AccessKeyId")?.into(),
                secret: Secret::new(field("SecretAccessKey")?),
                session_token: Some(Secret::new(field("SessionToken")?)),
                expires_at_ms: time::parse_date_time(field("Expiration")?),
            })
        });
        let hint = "check that the role's trust policy admits this identity, and any external id";
        keys.map_err(|error| hint_if_refused(error, hint).within(format!("STS, asked for the role {:?}", role.arn)))
    }

    pub async fn container(&self) -> Result<Keys> {
        self.ask_container().await.map_err(|error| error.within("the container's endpoint"))
    }

    async fn ask_container(&self) -> Result<Keys> {
        let url = container_url().ok_or_else(|| failed("no AWS_CONTAINER_CREDENTIALS_ variable names it"))?;
        if !may_get_container_token(&url)? {
            let message = "AWS_CONTAINER_CREDENTIALS_FULL_URI must use https:, or name loopback, ECS or EKS";
            return Err(Error::invalid(Code::Config, message));
        }
        let token = match variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") {
            Some(path) => Some(read_secret(Path::new(&path))?),
            None => variable("AWS_CONTAINER_AUTHORIZATION_TOKEN").map(Secret::new),
        };
        let mut request = Request::get(url).for_metadata();
        if let Some(token) = token {
            request = request.header("Authorization", token.expose()).hiding(token.expose());
        }
        keys_in_json(&request.send(self.patience).await?, "Token")
    }

    pub async fn instance(&self) -> Result<Keys> {
        if variable("AWS_EC2_METADATA_DISABLED").is_some_and(|flag| flag.eq_ignore_ascii_case("true")) {
            return Err(failed(format!("{NONE_FOUND}, and AWS_EC2_METADATA_DISABLED is set")).with_hint(WHERE_TO_PUT));
        }
        self.ask_instance().await.map_err(|error| {
            // Silence most often means that this is not EC2, and waiting does not change that.
            let is_busy = error.is_transient() && error.attachment::<Refusal>().is_some();
            let new_error = if is_busy { Error::transient } else { Error::failed };
            new_error(Code::Token, format!("{NONE_FOUND}, nor in EC2's metadata: {error}")).with_hint(WHERE_TO_PUT)
        })
    }

    async fn ask_instance(&self) -> Result<Keys> {
        let is_ipv6 =
            variable("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE").is_some_and(|it| it.eq_ignore_ascii_case("ipv6"));
        let default = if is_ipv6 { "http://[fd00:ec2::254]" } else { "http://169.254.169.254" };
        let base = variable("AWS_EC2_METADATA_SERVICE_ENDPOINT").unwrap_or(default.into());
        let base = base.trim_end_matches('/');
        // Beyond the hop limit the connection opens, and this answer never comes.
        let token = Request::new(Method::PUT, format!("{base}/latest/api/token"))
            .header("X-aws-ec2-metadata-token-ttl-seconds", "300")
            .for_metadata()
            .send(self.patience.min(Duration::from_secs(5)))
            .await?;
        let ask = |role: &str| {
            Request::get(format!("{base}/latest/meta-data/iam/security-credentials/{role}"))
                .header("X-aws-ec2-metadata-token", token.trim())
                .hiding(token.trim())
                .for_metadata()
                .send(self.patience)
        };
        let roles = ask("").await?;
        keys_in_json(&ask(roles.lines().next().unwrap_or_default().trim()).await?, "Token")
    }

    pub async fn single_sign_on(&self, profile: &Section, profiles: &Profiles) -> Result<Keys> {
        let (session, cache_key) = match profile.get("sso_session") {
            Some(name) => (profiles.section("sso-session", name)?, name),
            None => (profile, profile.require("sso_start_url")?),
        };
        let region = session.require("sso_region")?;
        let fields =
            [("account_id", profile.require("sso_account_id")?), ("role_name", profile.require("sso_role_name")?)];
        let url = format!("{}/federation/credentials?{}", endpoint("SSO", "portal.sso", region)?, http::query(&fields));
        let keys = async {
            let token = self.sign_on_token(cache_key, region).await?;
            let request = Request::get(url).header("x-amz-sso_bearer_token", token.expose()).hiding(token.expose());
            let answer = request.json(self.patience).await?;
            let keys = &answer["roleCredentials"];
            Ok(Keys {
                id: text_field(keys, "accessKeyId")?.into(),
                secret: Secret::new(text_field(keys, "secretAccessKey")?),
                session_token: Some(Secret::new(text_field(keys, "sessionToken")?)),
                expires_at_ms: keys["expiration"].as_i64(),
            })
        };
        keys.await
            .map_err(|error: Error| error.within("single sign-on").with_hint("run `aws sso login` for this profile"))
    }

    /// The token that AWS's command line has cached, or a renewal of it. The cache is never written.
    async fn sign_on_token(&self, cache_key: &str, region: &str) -> Result<Secret> {
        let folder = aws_folder().ok_or_else(|| failed("HOME is not set"))?;
        let path = folder.join(format!("sso/cache/{}.json", hex(&Sha1::digest(cache_key))));
        let cache: Value = serde_json::from_str(read_secret(&path)?.expose()).unwrap_or_default();
        let expires_at_ms = time::parse_date_time(text_field(&cache, "expiresAt")?);
        if expires_at_ms.is_some_and(|at| at > now().timestamp_millis() + 60_000) {
            return Ok(Secret::new(text_field(&cache, "accessToken")?));
        }
        let refresh_token = cache["refreshToken"].as_str().ok_or_else(|| failed("its session has expired"))?;
        let secret = text_field(&cache, "clientSecret")?;
        let body = json!({
            "grantType": "refresh_token",
            "clientId": text_field(&cache, "clientId")?,
            "clientSecret": secret,
            "refreshToken": refresh_token,
        });
        let request = Request::post_json(format!("{}/token", endpoint("SSO_OIDC", "oidc", region)?), &body);
        let answer = request.hiding(secret).hiding(refresh_token).json(self.patience).await?;
        Ok(Secret::new(text_field(&answer, "accessToken")?))
    }
}

pub fn container_url() -> Option<String> {
    let relative = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    let on_ecs = relative.map(|path| format!("http://{}/{}", CONTAINER_HOSTS[0], path.trim_start_matches('/')));
    on_ecs.or_else(|| variable("AWS_CONTAINER_CREDENTIALS_FULL_URI"))
}

fn may_get_container_token(url: &str) -> Result<bool> {
    let url = http::parse_url(url)?;
    let is_known = CONTAINER_HOSTS.iter().any(|host| host.parse::<IpAddr>().ok() == http::ip_address(&url));
    Ok(url.scheme_str() == Some("https") || http::is_loopback(&url) || is_known)
}

/// The form that a process, a container and an instance share, but for the name of the session token.
pub fn keys_in_json(text: &str, token_field: &str) -> Result<Keys> {
    let json: Value = serde_json::from_str(text).map_err(|_| failed("it gave no JSON"))?;
    Ok(Keys {
        id: text_field(&json, "AccessKeyId")?.into(),
        secret: Secret::new(text_field(&json, "SecretAccessKey")?),
        session_token: text_field(&json, token_field).ok().map(Secret::new),
        expires_at_ms: json["Expiration"].as_str().and_then(time::parse_date_time),
    })
}

fn role_fields<'a>(action: &'a str, role: &'a AwsRole) -> Vec<(&'a str, &'a str)> {
    let session_name = role.session_name.as_deref().unwrap_or("kreplay");
    vec![("Action", action), ("Version", "2011-06-15"), ("RoleArn", &role.arn), ("RoleSessionName", session_name)]
}

fn endpoint_override(service: &str) -> Option<String> {
    let url = variable(&format!("AWS_ENDPOINT_URL_{service}")).or_else(|| variable("AWS_ENDPOINT_URL"))?;
    Some(url.trim_end_matches('/').into())
}

fn endpoint(service: &str, host: &str, region: &str) -> Result<String> {
    super::check_region(region)?;
    let domain = match region.split('-').next() {
        Some("cn") => "amazonaws.com.cn",
        Some("eusc") => "amazonaws.eu",
        _ => "amazonaws.com",
    };
    Ok(endpoint_override(service).unwrap_or_else(|| format!("https://{host}.{region}.{domain}")))
}

fn hint_if_refused(error: Error, hint: &str) -> Error {
    if error.attachment::<Refusal>().is_some() && !error.is_transient() { error.with_hint(hint) } else { error }
}

fn failed(message: impl Into<crate::Text>) -> Error {
    Error::failed(Code::Token, message)
}
