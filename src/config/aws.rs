//! The settings of AWS's library for MSK, `aws-msk-iam-auth`.

use super::indirect::{forbid_plugins, placeholder_hint};
use super::jaas::{Jaas, forbid_jaas_file};
use super::properties::{Properties, invalid};
use super::secret::Secret;
use crate::Result;

pub const BEARER_HANDLER: &str = "msk.auth.iam.IAMOAuthBearerLoginCallbackHandler";
const IAM_HANDLER: &str = "msk.auth.iam.IAMClientCallbackHandler";

pub struct AwsSettings {
    pub mechanism: AwsMechanism,
    pub profile: Option<String>,
    pub role: Option<AwsRole>,
    /// To assume the role with, in place of the default identity.
    pub keys: Option<AwsKeys>,
    pub sts_region: Option<String>,
    pub uses_fips: bool,
}

pub enum AwsMechanism {
    Iam,
    OAuthBearer,
}

pub struct AwsRole {
    pub arn: String,
    pub session_name: Option<String>,
    pub external_id: Option<Secret>,
}

#[derive(Clone)]
pub struct AwsKeys {
    pub id: String,
    pub secret: Secret,
    pub session_token: Option<Secret>,
    pub expires_at_ms: Option<i64>,
}

impl AwsSettings {
    pub(super) fn new(mechanism: AwsMechanism, properties: &Properties, jaas: &Jaas) -> Result<Self> {
        forbid_plugins(properties, &[IAM_HANDLER, BEARER_HANDLER])?;
        // That file could name another identity than the default one.
        forbid_jaas_file(properties)?;
        let option = |name: &str| jaas.options.get(name).filter(|value| !value.is_empty()).cloned();
        for name in ["awsProfileName", "awsRoleArn", "awsStsRegion"] {
            if let Some(hint) = option(name).and_then(|value| placeholder_hint("it", &value)) {
                return Err(invalid(format!("{name} in sasl.jaas.config cannot be used")).with_hint(hint));
            }
        }
        let profile = option("awsProfileName");
        // In Java a profile comes before a role, which is used only if the profile fails.
        let role = option("awsRoleArn").filter(|_| profile.is_none()).map(|arn| AwsRole {
            arn,
            // Java's default, which a policy may name.
            session_name: option("awsRoleSessionName").or(Some("aws-msk-iam-auth".into())),
            external_id: option("awsRoleExternalId").map(Secret::new),
        });
        let keys = match (option("awsRoleAccessKeyId"), option("awsRoleSecretAccessKey")) {
            (None, None) => None,
            (Some(id), Some(secret)) if option("awsRoleArn").is_some() => Some(AwsKeys {
                id,
                secret: Secret::new(secret),
                session_token: option("awsRoleSessionToken").map(Secret::new),
                expires_at_ms: None,
            }),
            _ => {
                let message = "awsRoleAccessKeyId and awsRoleSecretAccessKey need each other, and awsRoleArn";
                return Err(invalid(message).with_hint("set all three in sasl.jaas.config, or remove the keys"));
            }
        };
        if option("awsAddDefaultProviders").is_some_and(|flag| flag != "true") && profile.is_none() && role.is_none() {
            return Err(invalid("awsAddDefaultProviders turns the default identity off, and no other is named")
                .with_hint("set awsProfileName or awsRoleArn in sasl.jaas.config"));
        }
        Ok(Self {
            mechanism,
            profile,
            role,
            keys,
            sts_region: option("awsStsRegion").filter(|region| region != "aws-global"),
            uses_fips: option("awsShouldUseFips").is_some_and(|flag| flag == "true"),
        })
    }
}
