//! Each way of failing to connect names its cause, long before the timeout.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use harness::{Kafka, Outcome};

use super::broker::{keeps_secrets, secured};

const TLS: &str = "security.protocol=SSL\nssl.ca.location=ca.pem";
const PLAIN: &str = "sasl.mechanism=PLAIN\nsasl.username=admin\nsasl.password=hunter2-plain";

/// The timeout is beyond the harness's patience, so a failure that waited for it would fail the test.
#[track_caller]
fn fails(listener: &str, lines: &str, code: &str) -> Outcome {
    let secured = secured();
    let line = format!("offsets source --timeout 1h -vvv --config {}", secured.config(listener, lines));
    let outcome = keeps_secrets(secured.kreplay(line).run());
    outcome.exits(if code == "config" { 2 } else { 1 }).says(&format!("error[{code}]"))
}

#[test]
fn the_wrong_protocol_for_the_port() {
    fails("MUTUAL", "", "tls").says("the listener speaks TLS").says("security.protocol=SSL").says("set KAFKA_SSL=true");
    fails("PLAINTEXT", TLS, "tls").says("may not speak TLS");
    fails("LOGIN", "", "authentication").says("requires SASL").says("SCRAM-SHA-256");
    fails("BOTH", TLS, "authentication").says("requires SASL").says("or set KAFKA_SASL_USERNAME and");
    fails("PLAINTEXT", &format!("security.protocol=SASL_PLAINTEXT\n{PLAIN}"), "authentication")
        .says("does not use SASL");
}

#[test]
fn a_wrong_password_is_tried_once() {
    for (mechanism, user) in [("PLAIN", "admin"), ("SCRAM-SHA-256", "o=ps,1"), ("SCRAM-SHA-512", "unknown")] {
        let lines = format!(
            "security.protocol=SASL_PLAINTEXT\nsasl.mechanism={mechanism}\n\
             sasl.username={user}\nsasl.password=hunter2-wrong"
        );
        let outcome = fails("LOGIN", &lines, "authentication").says(&format!("refused the user \"{user}\""));
        assert_eq!(outcome.stderr.matches("SaslHandshake").count(), 1, "{outcome}");
    }
    let quoted = format!("security.protocol=SASL_PLAINTEXT\n{PLAIN}\nsasl.password=\"hunter2-plain\"");
    fails("LOGIN", &quoted, "authentication").says("stands in quotes");
}

#[test]
fn a_placeholder_is_named_as_the_cause() {
    let sasl = format!("security.protocol=SASL_PLAINTEXT\n{PLAIN}");
    for (line, what) in [
        ("sasl.password=${hunter2}", "the password"),
        ("sasl.username={{ API_KEY }}", "the user name"),
        ("sasl.jaas.config=M required username='admin' password='$OPS_PASSWORD';", "the password"),
    ] {
        fails("LOGIN", &format!("{sasl}\n{line}"), "authentication").says(&format!("{what} looks like a placeholder"));
    }
    let store = "ssl.keystore.location=admin.p12\nssl.keystore.password=${hunter2}";
    fails("MUTUAL", &format!("{TLS}\n{store}"), "config").says("looks like a placeholder");
}

#[test]
fn what_only_java_reads_from_its_options_is_named_as_the_cause() {
    let secured = secured();
    let options = "-Xmx1g -Djava.security.auth.login.config=login.conf -Djavax.net.ssl.trustStore=trust.jks";
    let offsets = |listener, lines| {
        let file = secured.config(listener, lines);
        secured.kreplay(format!("offsets source --config {file}")).env("KAFKA_OPTS", options).run()
    };

    offsets("LOGIN", "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN")
        .exits(2)
        .says("the JAAS file in KAFKA_OPTS is not read");
    offsets("BOTH", "security.protocol=SSL").exits(1).says("the trust store in KAFKA_OPTS is not read");
}

#[test]
fn a_variable_that_is_not_utf_8_is_not_sent() {
    let offsets = secured().kreplay("offsets source").env("KAFKA_SASL_USERNAME", "admin");

    let outcome = offsets.env("KAFKA_SASL_PASSWORD", OsStr::from_bytes(b"hunter2\xe9")).run();

    keeps_secrets(outcome).exits(2).says("KAFKA_SASL_PASSWORD has bytes that are not UTF-8");
}

#[test]
fn a_mechanism_that_is_not_enabled() {
    let lines = format!("{TLS}\n{PLAIN}\nsecurity.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-256");
    fails("BOTH", &lines, "authentication").says("has not enabled SCRAM-SHA-256").says("PLAIN").says("SCRAM-SHA-512");
}

#[test]
fn an_unknown_authority_even_with_checks_turned_off() {
    let impostor = "security.protocol=SSL\nssl.ca.location=impostor.pem\nssl.endpoint.identification.algorithm=none";
    fails("BOTH", impostor, "tls").says("issued by \"CN=Issuing CA\", which is not in ssl.ca.location");
    fails("CLASSIC", impostor, "tls").says("issued by \"CN=Test CA\"");
    fails("LONE", impostor, "tls").says("issued by \"CN=localhost\"");
    fails("BOTH", "security.protocol=SSL\nenable.ssl.certificate.verification=false", "tls")
        .says("not among the system's")
        .says("turns off only the check of the host name");
}

#[test]
fn an_expired_or_misnamed_certificate() {
    fails("EXPIRED", "security.protocol=SSL\nssl.ca.location=expired.pem", "tls").says("certificate expired on");
    fails("CLASSIC", TLS, "tls").says("is for \"CN=localhost\", not for 127.0.0.1");
    // Its common name is localhost, which does not count beside a DNS name.
    let lone = secured().kafka.listener("LONE").replace("127.0.0.1", "localhost");
    fails("LONE", &format!("bootstrap.servers={lone}\nsecurity.protocol=SSL\nssl.ca.location=lone.pem"), "tls")
        .says("is for \"kafka.invalid\", not for localhost");
}

#[test]
fn the_host_name_is_checked_unless_the_config_says_no() {
    let secured = secured();
    let topic = secured.topic("source", 0);
    let with_algorithm = |name| format!("{TLS}\nssl.endpoint.identification.algorithm={name}");

    fails("CLASSIC", &with_algorithm("HTTPS"), "tls").says("add -X ssl.endpoint.identification.algorithm=none to");
    for name in ["", "none"] {
        let file = secured.config("CLASSIC", &with_algorithm(name));
        secured.kreplay(format!("offsets {topic} --config {file}")).run().exits(0);
    }
}

#[test]
fn a_common_name_outside_the_name_constraints_of_its_issuer() {
    let secured = secured();
    let kafka = Kafka::builder()
        .listener("FENCED:SSL:localhost")
        .property("ssl.keystore.location", secured.dir().join("fenced.p12").display())
        .property("ssl.keystore.password", "hunter2-store")
        .start();
    let (topic, address) = (kafka.topic(1), kafka.listener("FENCED").replace("127.0.0.1", "localhost"));
    let trusting = |root| {
        secured
            .kreplay(format!("offsets {topic} -b {address} -X security.protocol=SSL -X ssl.ca.location={root}"))
            .run()
    };

    // Under the first, the constraints are on an intermediate.
    for root in ["ca.pem", "regional.pem", "excluded.pem"] {
        trusting(root).exits(1).says("error[tls]").says("name constraints").says("rule out localhost");
    }
    trusting("permitted.pem").exits(0);
}

#[test]
fn a_client_certificate_that_is_missing_or_not_trusted() {
    for version in ["TLSv1.2", "TLSv1.3"] {
        let tls = format!("{TLS}\nssl.enabled.protocols={version}");
        let stranger = format!("{tls}\nssl.certificate.location=stranger.pem\nssl.key.location=stranger.key");
        for (lines, hint) in [(tls, "the config has none"), (stranger, "that the broker trusts its issuer")] {
            fails("MUTUAL", &lines, "tls").says(hint);
        }
    }
}

#[test]
fn a_store_that_does_not_open() {
    let key = |name| format!("ssl.certificate.location=admin.pem\nssl.key.location={name}\nssl.key.password=hunter2");
    let store = |name, password| format!("ssl.keystore.location={name}\nssl.keystore.password={password}");
    for (lines, why) in [
        (store("admin.jks", "hunter2"), "admin.jks: ssl.keystore.password does not open it"),
        (store("admin.p12", "hunter2"), "admin.p12: ssl.keystore.password does not open it"),
        (store("admin.p12", ""), "it needs a password"),
        (store("admin.jks", "hunter2-store"), "check ssl.key.password"),
        (store("admin.csr", ""), "comes without a certificate"),
        (key("admin-aes.key"), "ssl.key.password does not open it"),
        (key("admin-3des.key"), "ssl.key.password does not open it"),
        (key("admin-traditional.key"), "ssl.key.password does not open it"),
        (key("curve.key"), "does not belong to its certificate"),
        ("ssl.cipher.suites=TLS_RSA_WITH_AES_128_CBC_SHA".into(), "ssl.cipher.suites names no supported suite"),
    ] {
        fails("MUTUAL", &format!("{TLS}\n{lines}"), "config").says(why);
    }
}

#[test]
fn an_advertised_address_that_leads_nowhere() {
    let secured = secured();
    let (topic, astray) = (secured.topic("source", 0), secured.kafka.listener("ASTRAY"));
    let outcome = secured.kreplay(format!("offsets {topic} --brokers {astray} --timeout 1h")).run().exits(1);
    outcome.says("error[advertised-address]").says(&format!("{astray} answers")).says("advertised.listeners");
}
