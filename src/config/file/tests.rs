//! Files as people have them, read over a default cluster as the command line reads them.

use crate::config::{Config, Properties, SaslSettings};
use crate::{ErrorKind, Result, text_file};

const LOGIN: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=ops\n";

/// `flags` stand for `-X` and `--brokers`.
fn open(bytes: impl AsRef<[u8]>, flags: &[(&str, &str)]) -> Result<Config> {
    let mut properties = Properties::default();
    properties.set("bootstrap.servers", "default:1", "");
    properties.read_text(&std::io::read_to_string(text_file::decoded(bytes.as_ref())).unwrap(), "file")?;
    flags.iter().for_each(|(key, value)| properties.set(key, value, "-X"));
    let config = Config::resolve(properties)?;
    config.security()?;
    Ok(config)
}

fn brokers(text: &str, flags: &[(&str, &str)]) -> String {
    let config = open(text, flags).unwrap_or_else(|error| panic!("{error}\n{text}"));
    Vec::from_iter(config.brokers.iter().map(ToString::to_string)).join(",")
}

fn password(config: &Config) -> String {
    match config.security().unwrap().sasl {
        Some(SaslSettings::Plain(login)) => login.password.expose().into(),
        other => panic!("{other:?}"),
    }
}

/// The message and the hint.
fn refusal(bytes: impl AsRef<[u8]>, flags: &[(&str, &str)]) -> String {
    let text = String::from_utf8_lossy(bytes.as_ref()).into_owned();
    let error = open(bytes, flags).expect_err(&text);
    assert_eq!((error.kind(), error.code()), (ErrorKind::Invalid, "config"), "{text}");
    assert!(!format!("{error:?}").contains("hunter2"), "{error}");
    format!("{error}; {}", error.hint().unwrap_or_default())
}

const EXPLICIT: &[(&str, &str)] = &[("bootstrap.servers", "flag:1")];

#[test]
fn springs_names_lead_to_its_cluster() {
    for text in [
        "server.port=80\nspring.kafka.bootstrap-servers=a:1,b:2",
        "spring.kafka.bootstrapServers : a:1,b:2\nspring.kafka.client-id=${spring.application.name}",
        "spring.kafka.bootstrap-servers[0]=a:1\nspring.kafka.bootstrap-servers[1]=b:2",
        "spring.kafka.consumer.bootstrap-servers=a:1,b:2\nspring.kafka.producer.bootstrap_servers=a:1,b:2",
        "spring.kafka.properties.bootstrap.servers=a:1,b:2",
        "spring.kafka.properties[bootstrap.servers]=a:1,b:2",
        "spring.kafka.bootstrap-servers=a:1,b:2\napp.brokers=${spring.kafka.bootstrap-servers}",
    ] {
        assert_eq!(brokers(text, &[]), "a:1,b:2", "{text}");
    }
}

#[test]
fn springs_security_settings_are_read() {
    let login = "spring.kafka.security.protocol=SASL_PLAINTEXT\nspring.kafka.properties[sasl.mechanism]=PLAIN\n\
                 spring.kafka.consumer.properties.sasl.jaas.config=M required \\ \n username='a' password='hunter2';";
    assert_eq!(password(&open(login, &[]).unwrap()), "hunter2");

    for (line, expected) in [
        ("trust-store-location=file:///no/such", "line 2: ssl.truststore.location /no/such: cannot be read"),
        ("keyStoreLocation=file:no-such", "ssl.keystore.location no-such: cannot be read"),
        ("trust-store-location=classpath:trust.jks", "class path"),
        ("bundle=kafka", "spring.kafka.ssl.bundle is not supported"),
    ] {
        let refusal = refusal(format!("spring.kafka.security.protocol=SSL\nspring.kafka.ssl.{line}"), &[]);
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn a_file_of_several_clusters_is_refused_with_both_lines() {
    for (text, lines) in [
        ("akhq:\n  test:\n    bootstrap.servers: a:1\n  prod: # live\n    bootstrap.servers: b:1", "3 and line 5"),
        ("clusters:\n- name: a\n  bootstrap.servers: a:1\n- name: b\n  bootstrap.servers: b:1", "3 and line 5"),
        ("clusters:\n  - bootstrapServers: a:1\n  - bootstrapServers: b:1", "2 and line 3"),
        ("[test]\nbootstrap.servers=a:1\n[prod]\nmetadata.broker.list=b:1", "2 and line 4"),
        ("spring.kafka.bootstrap-servers=a:1\n#---\nspring.kafka.bootstrap-servers=b:1", "1 and line 3"),
        ("spring.kafka.bootstrap-servers=a:1\nspring.kafka.producer.bootstrap-servers=b:1", "1 and line 2"),
    ] {
        for flags in [&[], EXPLICIT] {
            assert!(refusal(text, flags).contains(&format!("more than one cluster, on line {lines}")), "{text}");
        }
    }
}

#[test]
fn a_form_that_is_not_read_is_an_error() {
    for text in [
        "spring:\n  kafka:\n    bootstrap-servers: a:1",
        "spring:\n  kafka:\n    bootstrap-servers:\n    - a:1\n    properties:\n      security.protocol: SSL",
        "rpk:\n  kafka_api:\n    brokers:\n    - a:1",
        "{\"bootstrap.servers\": \"a:1\", \"sasl.password\": \"hunter2\"}",
        "<config>\n</config>",
        "KafkaClient {\n  M required password=\"hunter2\";\n};",
    ] {
        for flags in [&[], EXPLICIT] {
            assert!(refusal(text, flags).contains("no YAML"), "{text}");
        }
    }
}

#[test]
fn no_default_stands_in_for_brokers_that_were_not_read() {
    for (text, expected) in [
        ("", "holds no connection setting"),
        ("group.id=app\nauto.offset.reset=earliest", "holds no connection setting"),
        ("client.id=a\nkafka.bootstrap.servers=a:1", "line 2 names brokers"),
        ("client.id=a\nexport KAFKA_BOOTSTRAP_SERVERS=a:1", "line 2 names brokers"),
        ("client.id=a\nboostrap.servers=a:1", "line 2 names brokers"),
        ("client.id=a\nbootstrap-server a:1", "line 2 names brokers"),
        ("client.id=a\nspring.kafka.bootstrap-servers;a:1", "line 2 has no ="),
        ("a.bootstrap.servers=a:1\nb.bootstrap.servers=b:1", "line 1 and line 2"),
        ("spring.cloud.stream.kafka.binder.brokers=b:1\nspring.kafka.bootstrap-servers=a:1", "line 1 and line 2"),
        ("bootstrap.servers=${BROKERS}", "line 1: bootstrap.servers has a placeholder"),
        ("spring.kafka.bootstrap-servers=${BROKERS:localhost:9092}", "placeholder"),
    ] {
        assert!(refusal(text, &[]).contains(expected), "{text}");
        if !expected.contains("no =") {
            assert_eq!(brokers(text, EXPLICIT), "flag:1");
        }
    }
}

#[test]
fn what_kafkas_tools_take_is_taken() {
    for (text, expected) in [
        ("bootstrap.servers=a:1\n# again\nbootstrap.servers=b:2", "b:2"),
        ("bootstrap.servers=a:1\n#-----\n#---\ngroup.id:\nbootstrap.servers=b:2", "b:2"),
        ("bootstrap.servers=a:1\nproducer.bootstrap.servers=b:2", "a:1"),
        ("client.id=a\nnum.brokers=3\nconfluent.topic.bootstrap.servers=", "default:1"),
        ("akhq:\n  only:\n    properties:\n      bootstrap.servers: a:1", "a:1"),
    ] {
        assert_eq!(brokers(text, &[]), expected, "{text}");
    }
    assert_eq!(password(&open(format!("{LOGIN}sasl.password=a${{b}}"), &[]).unwrap()), "a${b}");
}

#[test]
fn springs_clients_must_agree_on_a_setting_that_is_used() {
    let text = "spring.kafka.consumer.security.protocol=SSL\nspring.kafka.producer.security.protocol=PLAINTEXT";
    assert!(refusal(text, &[]).contains("security.protocol has one value on line 1 and another on line 2"));
    assert_eq!(brokers(text, &[("security.protocol", "PLAINTEXT")]), "default:1");
}

#[test]
fn a_latin_1_byte_harms_only_a_setting_that_is_used() {
    let unused = b"# caf\xe9\ngroup.id=caf\xe9\ncaf\xe9=1\nssl.key.password=caf\xe9\n";
    let file = [unused, LOGIN.as_bytes(), "sasl.password=café".as_bytes()].concat();
    assert_eq!(password(&open(file, &[]).unwrap()), "café");

    for line in [
        &b"sasl.password=hunter2\xe9"[..],
        b"sasl.jaas.config=M required \\\n username='a' password='hunter2\xe9';",
        b"\xa0sasl.password=hunter2",
        b"sasl.password\xa0=hunter2",
        b"s\0a\0s\0l\0.\0p\0a\0s\0s\0w\0o\0r\0d\0=\0a\0",
    ] {
        let refusal = refusal([LOGIN.as_bytes(), line].concat(), &[]);
        assert!(refusal.contains("line 4") && refusal.contains("iconv"), "{refusal}");
    }
}
