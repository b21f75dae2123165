//! From the text of a file to typed settings. Key stores are tested against a real broker.

use super::*;
use crate::ErrorKind;

const SASL: &str = "security.protocol=sasl_plaintext\n";
const JAAS: &str = "sasl.jaas.config=a.PlainLoginModule required \\\n  username=\"bob\" \\ \n  password=\"hunter2\";\n";

fn config(text: &str) -> Config {
    let mut properties = Properties::default();
    properties.read_text(text, "file").unwrap();
    Config::resolve(properties).unwrap()
}

fn login(config: &Config) -> (String, String) {
    match config.security().unwrap().sasl {
        Some(SaslSettings::Plain(login)) => (login.user, login.password.expose().into()),
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_last_setting_wins_under_any_of_its_names() {
    let file = config(&format!("{SASL}metadata.broker.list=a:1\nsasl.mechanisms=plain\nsasl.username=old\n{JAAS}"));
    assert_eq!(login(&file), ("bob".into(), "hunter2".into()));

    let changed = file.timeout(Duration::from_secs(1)).set("sasl.password", " new ").unwrap();
    let changed = changed.set("bootstrap.servers", "b:2").unwrap();
    assert_eq!(login(&changed), ("bob".into(), " new ".into()));
    assert_eq!((changed.brokers[0].port, changed.timeout.as_secs()), (2, 1));
}

#[test]
fn an_applications_settings_weaken_nothing() {
    let file = config("client.id=app\nacks=0\nisolation.level=read_uncommitted\nenable.idempotence=false");
    assert_eq!(format!("{:?}", file.properties), r#"{"client.id": "app"}"#);
    assert!(file.idempotent);
    assert!(!file.set("enable.idempotence", "false").unwrap().idempotent);
}

#[test]
fn host_names_are_checked_unless_the_config_says_no() {
    for (line, checked) in [
        ("", true),
        ("ssl.endpoint.identification.algorithm=HTTPS", true),
        ("ssl.endpoint.identification.algorithm=", false),
        ("ssl.endpoint.identification.algorithm=none", false),
    ] {
        let security = config(&format!("security.protocol=SSL\n{line}")).security().unwrap();
        assert_eq!(security.tls.unwrap().checks_host, checked, "{line}");
    }
}

#[test]
fn debug_shows_no_secret() {
    let keys =
        ["sasl.password", "ssl.key.password", "ssl.keystore.key", "ssl.key.pem", "sasl.oauthbearer.client.secret"];
    let text = keys.map(|key| format!("{key}=hunter2\n")).concat()
        + "sasl.oauthbearer.token.endpoint.url=https://a:hunter2@b\nsasl.oauthbearer.client.id=a\nhunter2\nx=hunter2\n";
    for mechanism in ["PLAIN", "OAUTHBEARER"] {
        let config = config(&format!("{SASL}{JAAS}{text}sasl.mechanism={mechanism}"));
        let shown = format!("{config:?} {:?}", config.security().unwrap().sasl);
        assert!(shown.contains(mechanism) && !shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn what_cannot_be_honoured_is_an_error_by_name() {
    let (sasl, oauth, tls) = (SASL, &*format!("{SASL}sasl.mechanism=OAUTHBEARER\n"), "security.protocol=SSL\n");
    for (start, rest, expected) in [
        ("", "security.protocol=TLS", "file line 1: security.protocol cannot be \"TLS\""),
        ("", "security.protocol=SSL sasl.password=hunter2", "\"SSL\" with more text"),
        (sasl, JAAS, "its default, GSSAPI (Kerberos)"),
        (sasl, "sasl.mechanism=GSSAPI", "Kerberos"),
        (sasl, "sasl.mechanism=AWS_MSK_IAM", "AWS_MSK_IAM"),
        (sasl, "sasl.mechanism=PLAIN\nsasl.username=bob", "needs a password"),
        (sasl, "sasl.mechanism=PLAIN\nsasl.jaas.config=M required password=\"hunter2\"", "line 3: sasl.jaas.config"),
        (sasl, "sasl.mechanism=PLAIN\nconfig.providers=env\nsasl.jaas.config=${env:JAAS}", "config.providers"),
        (oauth, "", "source of tokens"),
        (oauth, "sasl.login.callback.handler.class=com.example.Handler", "sasl.login.callback.handler.class"),
        (oauth, "sasl.oauthbearer.token.endpoint.url=https://a", "client credentials"),
        (tls, "ssl.crl.location=a", "ssl.crl.location is not supported"),
        (tls, "ssl.keystore.type=PKCS11", "ssl.keystore.type"),
        (tls, "ssl.enabled.protocols=TLSv1.1", "ssl.enabled.protocols"),
        (tls, "ssl.ca.location=/no/such/file", "ssl.ca.location /no/such/file: cannot be read"),
        (tls, "ssl.ca.location=/dev/zero", "over the limit"),
        (tls, "ssl.key.location=-----BEGIN PRIVATE KEY----- hunter2", "no END line"),
    ] {
        let error = config(&format!("{start}{rest}")).security().err().expect(rest);
        assert!(error.to_string().contains(expected) && !format!("{error:?}").contains("hunter2"), "{error}");
        assert_eq!(error.kind(), ErrorKind::Invalid);
    }
}
