//! Logging in to Amazon MSK with an IAM identity, by the mechanism `AWS_MSK_IAM` or by OAUTHBEARER.

mod chain;
mod profiles;
mod services;
mod signature;

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::token::{DEFAULT_REUSE, MAX_REUSE, as_transient};
use super::{Connection, PassingRefusal, ServerMessage, fit_to_show, http, now, select_mechanism, send, send_token};
use crate::config::{AwsKeys as Keys, AwsMechanism, AwsSettings, Secret};
use crate::{Code, Error, Result};
use chain::Source;
use signature::Signer;

/// How long keys that are still good serve after a failure to renew them, until the next try.
const RENEWAL_PAUSE: Duration = Duration::from_secs(10);

pub struct AwsLogin {
    settings: AwsSettings,
    patience: Duration,
    /// Locked while keys are fetched, so that one set serves all who wait.
    last: Mutex<Option<CachedKeys>>,
}

struct CachedKeys {
    /// Renewals keep to it, so that a file that is being rewritten does not hand the run to the instance's role.
    source: Source,
    keys: Keys,
    reuse_until: Instant,
}

pub struct SigningKeys {
    keys: Keys,
    was_cached: bool,
}

impl AwsLogin {
    pub fn new(settings: AwsSettings, patience: Duration) -> Self {
        Self { settings, patience, last: Mutex::default() }
    }

    pub async fn keys(&self) -> Result<SigningKeys> {
        self.cached_or_new_keys().await.map_err(|error| error.within("AWS credentials"))
    }

    async fn cached_or_new_keys(&self) -> Result<SigningKeys> {
        let mut last = self.last.lock().await;
        let source = match &*last {
            Some(cached) if Instant::now() < cached.reuse_until => {
                return Ok(SigningKeys { keys: cached.keys.clone(), was_cached: true });
            }
            Some(cached) => cached.source.clone(),
            None => Source::choose(&self.settings)?,
        };
        tracing::debug!("getting AWS credentials");
        match (source.keys(&self.settings, self.patience).await, &mut *last) {
            (Ok(keys), last) => {
                // MSK ends a session when its keys expire, so new sessions get keys with half of their life left.
                let reuse = time_left(&keys).map_or(DEFAULT_REUSE, |left| left / 2).min(MAX_REUSE);
                *last = Some(CachedKeys { source, keys: keys.clone(), reuse_until: Instant::now() + reuse });
                Ok(SigningKeys { keys, was_cached: false })
            }
            (Err(error), Some(cached)) if time_left(&cached.keys).is_some_and(|left| left > 2 * RENEWAL_PAUSE) => {
                tracing::debug!(%error, "keeping the AWS credentials that could not be renewed");
                cached.reuse_until = Instant::now() + RENEWAL_PAUSE;
                Ok(SigningKeys { keys: cached.keys.clone(), was_cached: true })
            }
            // A source that has worked is worth waiting for.
            (Err(error), Some(_)) => Err(as_transient(&error)),
            (Err(error), None) => Err(error),
        }
    }

    pub(super) async fn log_in(&self, connection: &Connection, signing: &SigningKeys) -> Result<ServerMessage> {
        let host = &connection.address.host;
        let region = self.region(host)?;
        let signer = Signer { keys: &signing.keys, region: &region, time: now() };
        let outcome = match self.settings.mechanism {
            AwsMechanism::Iam => {
                select_mechanism(connection, "AWS_MSK_IAM").await?;
                let message = signer.iam_message(host);
                let refusal = |reason: &str| refused(connection, &signer, signing, &message.hidden_in(reason));
                // Unlike in OAUTHBEARER, text in the answer is no refusal: it holds the id of the request.
                send(connection, message.expose().to_owned().into(), refusal).await
            }
            AwsMechanism::OAuthBearer => {
                let token = signer.bearer_token();
                let refusal = |reason: &str| refused(connection, &signer, signing, &token.hidden_in(reason));
                send_token(connection, &token, &Default::default(), refusal).await
            }
        };
        if outcome.as_ref().is_err_and(super::calls_for_new_credentials)
            && let Some(cached) = &mut *self.last.lock().await
        {
            cached.reuse_until = Instant::now();
        }
        outcome
    }

    fn region(&self, host: &str) -> Result<String> {
        let region = region_in(host).map(String::from).or_else(|| chain::configured_region(&self.settings));
        let region = region.ok_or_else(|| {
            Error::invalid(Code::Config, format!("the AWS region is not set, and the name {host:?} does not tell it"))
                .with_hint("set AWS_REGION to the cluster's region")
        })?;
        check_region(&region)?;
        Ok(region)
    }
}

fn time_left(keys: &Keys) -> Option<Duration> {
    let left_ms = keys.expires_at_ms?.saturating_sub(now().timestamp_millis());
    Some(Duration::from_millis(left_ms.try_into().unwrap_or(0)))
}

/// The last one, since a cluster's own name comes first and may look like a region.
fn region_in(host: &str) -> Option<&str> {
    static REGION: LazyLock<Regex> = LazyLock::new(|| {
        let areas = "af|ap|ca|cn|eu|eusc-[a-z]+|il|me|mx|sa|us|us-gov";
        Regex::new(&format!(r"\b({areas})-(central|north|south|east|west)(east|west)?-[0-9]+\b")).expect("a pattern")
    });
    REGION.find_iter(host).last().map(|found| found.as_str())
}

/// A region becomes a part of host names.
fn check_region(region: &str) -> Result<()> {
    if region.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-')) {
        return Ok(());
    }
    Err(Error::invalid(Code::Config, format!("{region:?} is not an AWS region")).with_hint("write it like eu-west-1"))
}

fn refused(connection: &Connection, signer: &Signer<'_>, signing: &SigningKeys, reason: &str) -> Error {
    let token = signing.keys.session_token.clone().unwrap_or(Secret::new(""));
    let shown = fit_to_show(&Secret::new(http::escape(token.expose())).hidden_in(reason), &token);
    let message = format!("broker {} refused the AWS identity in {}: {shown}", connection.address, signer.region);
    if let Some(passing) = PassingRefusal::in_reason(reason) {
        return passing.error(message);
    }
    // Cached keys may have been replaced since, and the next attempt gets the new ones.
    let new_error = if signing.was_cached { Error::transient } else { Error::failed };
    new_error(Code::Authentication, message).with_hint(
        "check that the identity (`aws sts get-caller-identity`) has kafka-cluster:Connect on this cluster, that its \
         keys have not expired, and this machine's clock",
    )
}

#[test]
fn a_brokers_name_tells_its_region() {
    for (host, region) in [
        ("b-1.us-east-1.x.c2.kafka.ap-southeast-2.amazonaws.com", Some("ap-southeast-2")),
        ("boot-x.c1.kafka-serverless.us-gov-west-1.amazonaws.com", Some("us-gov-west-1")),
        ("b-2.x.kafka.cn-north-1.amazonaws.com.cn", Some("cn-north-1")),
        ("eu-kafka-1.campus-east-1.example", None),
    ] {
        assert_eq!(region_in(host), region);
    }
}
