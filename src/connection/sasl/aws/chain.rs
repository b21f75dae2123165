//! Which source of AWS credentials counts, in the order of AWS's library for Kafka.
//!
//! That library goes on to the next source when one fails. Here the first that is set up decides, so that a mistake
//! never leads to a login under another identity.

use std::time::Duration;

use super::Keys;
use super::profiles::{Profiles, Section};
use super::services::{Services, container_url};
use crate::config::{AwsRole, AwsSettings, Secret, variable};
use crate::connection::sasl::token;
use crate::{Code, Error, Result};

#[derive(Clone)]
pub enum Source {
    Given(Keys),
    Environment,
    WebIdentity,
    Profile(String),
    Container,
    Instance,
}

/// The settings by which a profile has credentials, and not only a region.
const CREDENTIAL_SETTINGS: [&str; 6] =
    ["role_arn", "sso_session", "sso_start_url", "credential_process", "aws_access_key_id", "login_session"];

impl Source {
    pub fn choose(settings: &AwsSettings) -> Result<Self> {
        if let Some(name) = &settings.profile {
            return Ok(Self::Profile(name.clone()));
        }
        if let Some(keys) = &settings.keys {
            return Ok(Self::Given(keys.clone()));
        }
        if variable("AWS_ACCESS_KEY_ID").is_some() {
            return Ok(Self::Environment);
        }
        if variable("AWS_WEB_IDENTITY_TOKEN_FILE").is_some() {
            return Ok(Self::WebIdentity);
        }
        let name = default_profile();
        let has_credentials = match Profiles::read()?.section("profile", &name) {
            Ok(profile) => CREDENTIAL_SETTINGS.iter().any(|key| profile.get(key).is_some()),
            Err(error) if name != "default" => return Err(error.within("AWS_PROFILE")),
            Err(_) => false,
        };
        Ok(match container_url() {
            _ if has_credentials => Self::Profile(name),
            Some(_) => Self::Container,
            None => Self::Instance,
        })
    }

    /// The keys of this source, or those of the role that the settings name.
    pub async fn keys(&self, settings: &AwsSettings, patience: Duration) -> Result<Keys> {
        let region = settings.sts_region.clone().or_else(|| configured_region(settings));
        let services = Services { region, uses_fips: settings.uses_fips, patience };
        let keys = match self {
            Self::Given(keys) => keys.clone(),
            Self::Environment => from_environment()?,
            Self::WebIdentity => {
                let role = AwsRole {
                    arn: required("AWS_ROLE_ARN")?,
                    session_name: variable("AWS_ROLE_SESSION_NAME"),
                    external_id: None,
                };
                services.web_identity(&role, &required("AWS_WEB_IDENTITY_TOKEN_FILE")?).await?
            }
            Self::Profile(name) => {
                from_profile(name, &services).await.map_err(|error| error.within(format!("the profile {name:?}")))?
            }
            Self::Container => services.container().await?,
            Self::Instance => services.instance().await?,
        };
        match &settings.role {
            Some(role) => services.assume(role, &keys).await,
            None => Ok(keys),
        }
    }
}

pub fn configured_region(settings: &AwsSettings) -> Option<String> {
    variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION")).or_else(|| {
        let name = settings.profile.clone().unwrap_or_else(default_profile);
        Some(Profiles::read().ok()?.section("profile", &name).ok()?.get("region")?.into())
    })
}

fn default_profile() -> String {
    variable("AWS_PROFILE").unwrap_or("default".into())
}

fn required(name: &str) -> Result<String> {
    variable(name).ok_or_else(|| {
        Error::invalid(Code::Config, format!("{name} is not set, though the variables that go with it are"))
    })
}

fn from_environment() -> Result<Keys> {
    Ok(Keys {
        id: required("AWS_ACCESS_KEY_ID")?,
        secret: Secret::new(required("AWS_SECRET_ACCESS_KEY")?),
        session_token: variable("AWS_SESSION_TOKEN").map(Secret::new),
        expires_at_ms: None,
    })
}

/// Follows `source_profile` down to a profile with keys of its own, and then assumes each role on the way back.
async fn from_profile(name: &str, services: &Services) -> Result<Keys> {
    let invalid = |message: &str| Error::invalid(Code::Config, message);
    let profiles = Profiles::read()?;
    let mut visited = vec![name];
    let mut profile = profiles.section("profile", name)?;
    let mut roles = Vec::new();
    let mut keys = loop {
        let Some(arn) = profile.get("role_arn") else { break own_keys(profile, &profiles, services).await? };
        if profile.get("mfa_serial").is_some() {
            return Err(invalid("its role needs an MFA code, which kreplay does not ask for").with_hint(
                "put temporary keys in the environment, as `aws configure export-credentials` prints them",
            ));
        }
        let role = AwsRole {
            arn: arn.into(),
            session_name: profile.get("role_session_name").map(Into::into),
            external_id: profile.get("external_id").map(Secret::new),
        };
        if let Some(path) = profile.get("web_identity_token_file") {
            break services.web_identity(&role, path).await?;
        }
        roles.push(role);
        match (profile.get("source_profile"), profile.get("credential_source")) {
            (Some(source), None) if visited.last() == Some(&source) => {
                break own_keys(profile, &profiles, services).await?;
            }
            (Some(source), None) if visited.contains(&source) => {
                return Err(invalid("its source_profile leads in a circle"));
            }
            (Some(source), None) => {
                visited.push(source);
                profile = profiles.section("profile", source)?;
            }
            (None, Some("Environment")) => break from_environment()?,
            (None, Some("EcsContainer")) => break services.container().await?,
            (None, Some("Ec2InstanceMetadata")) => break services.instance().await?,
            _ => {
                return Err(invalid("its role_arn needs either a source_profile or a known credential_source")
                    .with_hint("credential_source is Environment, EcsContainer or Ec2InstanceMetadata"));
            }
        }
    };
    for role in roles.iter().rev() {
        keys = services.assume(role, &keys).await?;
    }
    Ok(keys)
}

async fn own_keys(profile: &Section, profiles: &Profiles, services: &Services) -> Result<Keys> {
    if profile.get("sso_account_id").is_some() {
        return services.single_sign_on(profile, profiles).await;
    }
    if let Some(command) = profile.get("credential_process") {
        let output = token::run(&Secret::new(command), services.patience).await;
        let keys = output.and_then(|output| super::services::keys_in_json(&output, "SessionToken"));
        return keys.map_err(|error| error.within("credential_process"));
    }
    let hint =
        "give it keys, a role, single sign-on or a credential_process, such as `aws configure export-credentials`";
    Ok(Keys {
        id: profile.require("aws_access_key_id").map_err(|error| error.with_hint(hint))?.into(),
        secret: Secret::new(profile.require("aws_secret_access_key")?),
        session_token: profile.get("aws_session_token").map(Secret::new),
        expires_at_ms: None,
    })
}
