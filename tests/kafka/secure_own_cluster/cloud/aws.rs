//! Amazon MSK's IAM logins. `CloudLogins.java` says how ids, secrets and roles are made up.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use harness::{Record, Running, now_ms, unique};
use serde_json::{Value, json};

use super::super::broker::{HERE, keeps_secrets};
use super::super::mock::Mock;
use super::{Home, cloud};

const SESSION_TOKEN: &str = "hunter2/session+token==";
const ROLE: &str = "arn:aws:iam::123456789012:role";
const HOUR_MS: i64 = 3_600_000;

fn iam(options: &str) -> String {
    format!(
        "sasl.mechanism=AWS_MSK_IAM\n\
         sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required {options};\n\
         sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler"
    )
}

fn bearer(options: &str) -> String {
    format!(
        "sasl.mechanism=OAUTHBEARER\n\
         sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required {options};\n\
         sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler\n\
         sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler"
    )
}

fn in_profile(name: &str) -> String {
    format!("aws_access_key_id = {name}\naws_secret_access_key = hunter2/{name}\n")
}

fn timestamp(epoch_ms: i64) -> String {
    chrono::DateTime::from_timestamp_millis(epoch_ms).unwrap().to_rfc3339()
}

fn temporary(name: &str, life_ms: i64, token_field: &str) -> Value {
    let expiry = now_ms() + life_ms;
    json!({
        "AccessKeyId": format!("{name}.{expiry}"),
        "SecretAccessKey": format!("hunter2/{name}.{expiry}"),
        token_field: SESSION_TOKEN,
        "Expiration": timestamp(expiry),
    })
}

/// EC2's metadata service, which insists on a session.
fn instance(keys: impl Fn() -> Value + Send + 'static) -> Mock {
    Mock::start(move |request| {
        let has_session = request.header("x-aws-ec2-metadata-token") == Some("hunter2-session");
        match request.target.as_str() {
            "PUT /latest/api/token" => {
                request.header("x-aws-ec2-metadata-token-ttl-seconds").map(|_| "hunter2-session".into())
            }
            "GET /latest/meta-data/iam/security-credentials/" if has_session => Some("web-server\n".into()),
            "GET /latest/meta-data/iam/security-credentials/web-server" if has_session => Some(keys().to_string()),
            _ => None,
        }
    })
}

#[test]
fn the_same_files_lead_aws_s_library_and_kreplay_to_the_same_identity() {
    let (cloud, home) = (cloud(), Home::new());
    let files = [iam(""), bearer(""), iam("awsProfileName=\"ops\""), bearer("awsProfileName=\"ops\"")];
    let files = files.map(|lines| home.config(&lines));
    let become_user = |user: &str| {
        home.write(".aws/credentials", format!("[default]\n{}[ops]\n{}", in_profile("unused"), in_profile(user)));
        let id = format!("{user}-variables.{}", now_ms() + HOUR_MS);
        [
            ("AWS_SECRET_ACCESS_KEY", format!("hunter2/{id}")),
            ("AWS_ACCESS_KEY_ID", id),
            ("AWS_SESSION_TOKEN", SESSION_TOKEN.into()),
        ]
    };

    let classpath = [format!("{HERE}/../../../scripts/kafka"), format!("{HERE}/cloud/broker")].map(|script| {
        let mut command = Command::new(script);
        command.arg("classpath");
        Running::start(command, b"").wait().exits(0).stdout.trim().to_owned()
    });
    let mut java = Command::new("java");
    java.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home.path()).current_dir(home.path());
    java.env("AWS_EC2_METADATA_DISABLED", "true").envs(cloud.endpoints()).envs(become_user("java"));
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]);
    java.args(["-cp", &classpath.join(":"), &format!("{HERE}/Connect.java")]).args(&files);
    Running::start(java, b"").wait().exits(0);

    let variables = become_user("rust");
    let variables = variables.each_ref().map(|(name, value)| (*name, value.as_str()));
    for file in &files {
        keeps_secrets(home.kreplay(format!("group list -vvv --config {file}"), &variables).run().exits(0));
    }
    for name in ["java", "java-variables", "rust", "rust-variables"] {
        let logins = cloud.logins(name);
        let mechanisms = Vec::from_iter(logins.iter().filter_map(|login| login.split(' ').next()));
        assert_eq!(mechanisms, ["AWS_MSK_IAM", "OAUTHBEARER"], "{name}");
    }
}

#[test]
fn the_first_source_that_is_set_up_counts() {
    let home = Home::new();
    let instance = instance(|| temporary("instance", HOUR_MS, "Token"));
    let container = Mock::start(|request| {
        let is_allowed = request.header("authorization") == Some("hunter2-pod");
        is_allowed.then(|| temporary("container", HOUR_MS, "Token").to_string())
    });
    let role = format!("{ROLE}/pod");
    home.write("pod-token", "hunter2-pod\n");
    home.write("web-token", "hunter2-web\n");
    home.write(".aws/config", "[default]\nregion = eu-west-1\n");

    let mut variables = vec![("AWS_REGION", ""), ("AWS_EC2_METADATA_SERVICE_ENDPOINT", &instance.url)];
    home.assert_logs_in_as("instance", &iam(""), &variables);
    assert_eq!(instance.take_requests().len(), 3);
    variables.push(("AWS_CONTAINER_CREDENTIALS_FULL_URI", &container.url));
    variables.push(("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "pod-token"));
    home.assert_logs_in_as("container", &iam(""), &variables);
    home.write(".aws/credentials", format!("[default]\n{}", in_profile("default")));
    home.assert_logs_in_as("default", &iam(""), &variables);
    variables.extend([("AWS_WEB_IDENTITY_TOKEN_FILE", "web-token"), ("AWS_ROLE_ARN", &role)]);
    home.assert_logs_in_as("web-pod", &iam(""), &variables);
    variables.extend([("AWS_ACCESS_KEY_ID", "variables"), ("AWS_SECRET_ACCESS_KEY", "hunter2/variables")]);
    home.assert_logs_in_as("variables", &iam(""), &variables);

    let partner = format!("awsRoleArn=\"{ROLE}/partner\" awsRoleExternalId=\"outside id\" awsStsRegion=\"eu-west-1\"");
    home.assert_logs_in_as("variables-partner", &bearer(&partner), &variables);
    let given = format!("{partner} awsRoleAccessKeyId=\"given\" awsRoleSecretAccessKey=\"hunter2/given\"");
    home.assert_logs_in_as("given-partner", &iam(&given), &variables);
    assert!(instance.take_requests().is_empty());
}

#[test]
fn a_profile_may_use_roles_a_process_or_single_sign_on() {
    let home = Home::new();
    let instance = instance(|| temporary("host", HOUR_MS, "Token"));
    let portal = Mock::start(|request| {
        if request.target == "POST /token" {
            let is_known = serde_json::from_str::<Value>(&request.body).ok()?["refreshToken"] == "hunter2-refresh";
            return is_known.then(|| json!({ "accessToken": "hunter2-renewed" }).to_string());
        }
        request.target.strip_suffix("/federation/credentials?account_id=123456789012&role_name=Ops")?;
        let expiry = now_ms() + HOUR_MS;
        let id = format!("{}.{expiry}", request.header("x-amz-sso_bearer_token")?.strip_prefix("hunter2-")?);
        let secret = format!("hunter2/{id}");
        let keys = json!({ "accessKeyId": id, "secretAccessKey": secret, "sessionToken": SESSION_TOKEN, "expiration": expiry });
        Some(json!({ "roleCredentials": keys }).to_string())
    });
    home.write(".aws/credentials", format!("[base]\n{}", in_profile("base")));
    home.write("keys.json", temporary("process", HOUR_MS, "SessionToken").to_string());
    home.write(
        ".aws/config",
        format!(
            "[profile first]\nrole_arn = {ROLE}/first\nsource_profile = base\n\
             [profile second]\nrole_arn = {ROLE}/partner\nsource_profile = first\nexternal_id = outside id\n\
             [profile hosted]\nrole_arn = {ROLE}/hosted\ncredential_source = Ec2InstanceMetadata\n\
             [profile process]\ncredential_process = /bin/cat \"keys.json\"\n\
             [profile sso]\nsso_session = admin\nsso_account_id = 123456789012\nsso_role_name = Ops\n\
             [sso-session admin]\nsso_region = eu-west-1\n"
        ),
    );
    // The name is the SHA-1 of `admin`.
    let cache_token = |life_ms: i64, refresh_token: &str| {
        let cache = json!({
            "accessToken": "hunter2-cached",
            "expiresAt": timestamp(now_ms() + life_ms),
            "clientId": "cli",
            "clientSecret": "hunter2-client",
            "refreshToken": refresh_token,
        });
        home.write(".aws/sso/cache/d033e22ae348aeb5660fc2140aec35850c4da997.json", cache.to_string());
    };
    let with_profile = |name: &'static str| {
        let metadata = ("AWS_EC2_METADATA_SERVICE_ENDPOINT", instance.url.as_str());
        [metadata, ("AWS_ENDPOINT_URL", portal.url.as_str()), ("AWS_PROFILE", name)]
    };

    home.assert_logs_in_as("base-first-partner", &iam(""), &with_profile("second"));
    home.assert_logs_in_as("host-hosted", &iam(""), &with_profile("hosted"));
    home.assert_logs_in_as("process", &iam(""), &with_profile("process"));
    home.log_in(&iam(""), &with_profile("sso")).exits(2).says("aws sso login");
    cache_token(HOUR_MS, "hunter2-refresh");
    home.assert_logs_in_as("cached", &iam(""), &with_profile("sso"));
    cache_token(-HOUR_MS, "hunter2-refresh");
    home.assert_logs_in_as("renewed", &iam(""), &with_profile("sso"));
    cache_token(-HOUR_MS, "hunter2-revoked");
    home.log_in(&iam(""), &with_profile("sso")).exits(1).says("aws sso login");
}

#[test]
fn a_failure_names_its_cause_and_leads_to_no_other_identity() {
    let home = Home::new();
    home.log_in(&iam(""), &[]).exits(1).says("nor in EC2's metadata").says("set AWS_PROFILE");
    home.log_in(&iam(""), &[("AWS_EC2_METADATA_DISABLED", "true")]).exits(1).says("AWS_EC2_METADATA_DISABLED is set");

    home.write(".aws/credentials", format!("[default]\n{}", in_profile("fallback")));
    let role = format!("role_arn={ROLE}/a");
    home.write(
        ".aws/config",
        format!(
            "[profile a]\n{role}\nsource_profile=b\n[profile b]\n{role}\nsource_profile=a\n\
             [profile mfa]\n{role}\nsource_profile=default\nmfa_serial=1\n\
             [profile process]\ncredential_process=echo hunter2"
        ),
    );
    for (options, code, why) in [
        ("awsProfileName=typo", 2, "there is no profile \"typo\""),
        ("awsProfileName=a", 2, "leads in a circle"),
        ("awsProfileName=mfa", 2, "needs an MFA code"),
        ("awsProfileName=process", 1, "credential_process: it gave no JSON"),
        ("awsRoleArn=\"${ROLE}\"", 2, "looks like a placeholder"),
        ("awsRoleArn=a awsStsRegion=\"a.invalid/\"", 2, "is not an AWS region"),
        ("awsRoleSecretAccessKey=hunter2", 2, "need each other"),
        ("awsAddDefaultProviders=false", 2, "no other is named"),
    ] {
        home.log_in(&iam(options), &[]).exits(code).says(why);
    }
    home.log_in(&iam(""), &[("AWS_PROFILE", "typo")]).exits(2).says("AWS_PROFILE: there is no profile");
    home.log_in(&iam(""), &[("AWS_ACCESS_KEY_ID", "a")]).exits(2).says("AWS_SECRET_ACCESS_KEY is not set");
    home.log_in(&iam(""), &[("AWS_REGION", "")]).exits(2).says("set AWS_REGION");
    home.log_in(&bearer(""), &[("AWS_REGION", "us-east-2")]).exits(1).says("refused the AWS identity in us-east-2");

    let id = format!("fallback.{}", now_ms() + HOUR_MS);
    let secret = format!("hunter2/{id}");
    let keys =
        |secret| [("AWS_ACCESS_KEY_ID", &*id), ("AWS_SECRET_ACCESS_KEY", secret), ("AWS_SESSION_TOKEN", SESSION_TOKEN)];
    let forbidden = iam(&format!("awsRoleArn=\"{ROLE}/forbidden\""));
    home.log_in(&forbidden, &keys(&secret)).exits(1).says("AccessDenied").says("trust policy");
    home.log_in(&forbidden, &keys("hunter2/wrong")).exits(1).says("Signature does not match");
    for lines in [iam(""), bearer("")] {
        let outcome = home.log_in(&lines, &keys("hunter2/wrong")).exits(1).says("Access denied for <hidden>");
        assert_eq!(outcome.stderr.matches("SaslHandshake").count(), 1, "{outcome}");
    }
    assert_eq!(cloud().logins("fallback"), [""; 0]);
}

#[test]
fn a_refusal_that_passes_is_waited_out() {
    let home = Home::new();
    for (lines, name) in [(iam(""), "busy-iam"), (bearer(""), "busy-bearer")] {
        let busy = instance(move || temporary(name, HOUR_MS, "Token"));
        home.log_in(&lines, &[("AWS_EC2_METADATA_SERVICE_ENDPOINT", &busy.url)]).exits(0).says("Too many connects");
        assert_eq!(busy.take_requests().len(), 3, "the keys are fetched once");

        let is_renewed = AtomicBool::new(false);
        let life_ms = move || if is_renewed.swap(true, Ordering::Relaxed) { HOUR_MS } else { 400 };
        let late = instance(move || temporary("late", life_ms(), "Token"));
        home.log_in(&lines, &[("AWS_EC2_METADATA_SERVICE_ENDPOINT", &late.url)]).exits(0).says("Session too short");
    }
}

#[test]
fn a_replay_outlives_its_credentials() {
    let (cloud, home, plain) = (cloud(), Home::new(), harness::shared());
    let source = plain.topic(1);
    plain.produce(&source, &Record::series(0, 600));
    let role = format!("awsRoleArn=\"{ROLE}/brief\"");
    let runs = [("long-iam", iam(&role)), ("long-bearer", bearer(&role))].map(|(name, lines)| {
        let destination = unique("destination");
        let line = format!(
            "--brokers {} --source {source} --range 0:0-599 --messages-per-second 100 -v \
             --destination {destination} --create-destination --destination-config {}",
            plain.bootstrap(),
            home.config(&lines)
        );
        let variables = [("AWS_ACCESS_KEY_ID", name), ("AWS_SECRET_ACCESS_KEY", &format!("hunter2/{name}"))];
        (name, destination, home.kreplay(line, &variables).spawn())
    });

    for (name, destination, running) in runs {
        keeps_secrets(running.wait().exits(0));
        assert!(cloud.logins(&format!("{name}-brief")).len() >= 2);
        let mut kcat = Command::new("kcat");
        kcat.args(["-C", "-e", "-f", "%k\n", "-t", &destination, "-b", &cloud.read("kafka/PLAINTEXT.bootstrap")]);
        let keys = Running::start(kcat, b"").wait().exits(0).stdout;
        assert_eq!(keys, String::from_iter((0..600).map(|index| format!("key-0-{index}\n"))));
    }
}
