//! What the command does before it has a cluster: usage errors, warnings about its flags, and signals.

use std::io::Write;
use std::net::TcpListener;
use std::process::Command;
use std::time::{Duration, Instant};

use harness::Kreplay;

/// All that is printed for a line that does not parse. One that parsed would fail on its brokers, and reach none.
#[track_caller]
fn usage_error(line: &str, more: &[&str]) -> String {
    let outcome = Kreplay::new(line).args(more).env("KAFKA_BROKERS", "no/broker").run().exits(2);
    assert!(outcome.stderr.starts_with("error: "), "{outcome}");
    format!("{}{}", outcome.stdout, outcome.stderr)
}

#[test]
fn a_flag_with_one_value_may_not_be_contradicted() {
    for line in ["-b a/ group list --brokers b/", "group --config a list -F b", "--timeout 1s offsets t --timeout=2s"] {
        assert!(usage_error(line, &[]).contains("with different values"), "{line}");
    }
}

#[test]
fn no_usage_error_shows_a_secret() {
    for line in [
        "-X sasl.username=a sasl.password=HUSH",
        "offsets -X sasl.username=a sasl.password=HUSH",
        "group describe -X sasl.username=a sasl.pasword=HUSH",
        "group list -Dssl.key.password=HUSH",
        "offsets t -X sasl.password=two HUSH",
        "-X sasl.password=two HUSH offsets t",
        "group -X sasl.password=two HUSH list",
        "offsets t -X sasl.password=two --HUSH",
        "offsets t -X sasl.password=two -HUSH",
        "offsets t -X sasl.password HUSH",
        "offsets t --sasl.password=HUSH",
        "offsets t --password=HUSH",
        "offsets t password=HUSH",
        "offsets sasl.password HUSH",
        "offsets t --json=password=HUSH",
        "offsets t --timeout token=HUSH",
        "offsets t sasl_ssl://me:HUSH@localhost",
        "group reset g --to-end --topic password=HUSH",
        "completions -X sasl.password=two HUSH",
        "offsets -Xsasl.jaas.config=Module required password=HUSH;",
        "offsets t KAFKA_SASL_PASSWORD=HUSH",
    ] {
        let error = usage_error(line, &[]);
        assert!(!error.contains("HUSH") && !error.contains("'-H'"), "{line}: {error}");
    }
}

#[test]
fn other_mistakes_are_still_quoted_beside_a_secret() {
    for (line, expected) in [
        ("offsets t -X sasl.password=HUSH --at 2026021709", "'2026021709'"),
        ("offsets t --jsn -X sasl.password=HUSH", "'--jsn'"),
        ("offsets t -X sasl.password=HUSH --jsn", "'--json'"),
        ("offsets t -X sasl.password=two HUSH", "argument 5 "),
        ("group reset g --to-end --topic tokens:x", "'tokens:x'"),
        ("offsets t --password HUSH", "'--password'"),
        ("offsets t -X a=b sasl.password=HUSH", "-X sasl.password=VALUE"),
    ] {
        let error = usage_error(line, &[]);
        assert!(error.contains(expected), "{line}: {error}");
    }
}

#[test]
fn a_time_with_two_readings_or_none_says_why() {
    for (text, expected) in [
        ("2026021709", "2026-02-17T09:00:00.000Z or, as epoch seconds, 2034-03-15"),
        ("2602170930", "2026-02-17T09:30:00.000Z or"),
        ("20260230", "no date"),
        ("17022026", "no date"),
        ("260101091005", "no date"),
        ("177738498000", "no date"),
        ("2026", "1970-01-01T00:00:02.026Z"),
        ("90", "1970-01-01"),
        ("260217", "1970-01-01"),
        ("0217093005", "1970-01-03"),
        ("17773849800", "1970-07-25"),
        ("99999999999999999999999", "13 digits"),
        ("now-45", "needs a unit"),
        ("now-1d/d", "time zone"),
        ("now-1M", "write a duration"),
        ("2026-04-28 14:03 CEST", "write a time"),
        ("20260428T143", "write a time"),
    ] {
        let error = usage_error("offsets t", &[&format!("--at={text}")]);
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn doubtful_times_are_refused() {
    for text in ["", "-1", "28/04/2026", "26-04-28", "2026-02-30", "1969-12-31", "1777384980000000", "-99y", "90m"] {
        assert!(usage_error("offsets t", &[&format!("--at={text}")]).contains("invalid value"), "{text}");
    }
}

#[test]
fn warnings_about_properties_and_files_reach_the_json_once_each() {
    let kafka = harness::shared();
    let topic = kafka.topic(1);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("bootstrap.servers=no/broker\nbootstrap.servers={}", kafka.bootstrap())).unwrap();
    let job = format!("--source {topic} --destination {} --start earliest --end latest", kafka.topic(1));
    let flags = format!("--destination-config {} -X acks=0 -X ssl.key.password=HUSH", file.path().display());
    kafka.produce(&topic, &harness::Record::series(0, 1));

    let events = kafka.kreplay(format!("{job} {flags} --json")).run().exits(0).events();

    let warnings = Vec::from_iter(events.iter().filter(|event| event["code"] == "config"));
    assert_eq!(warnings, Vec::from_iter(&events[..3]));
    for (warning, words) in warnings.iter().zip(["-X acks is ignored", "list of processes", "the last counts"]) {
        assert!(warning["type"] == "warning" && warning["message"].as_str().unwrap().contains(words), "{warning}");
    }
}

#[test]
fn a_second_signal_ends_a_run_whose_output_nobody_reads() {
    let (_unread, pipe) = std::io::pipe().unwrap();
    let mut filler = pipe.try_clone().unwrap();
    std::thread::spawn(move || while filler.write_all(b"-").is_ok() {});
    let silent_broker = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_kreplay"));
    command.env_clear().args(["offsets", "t", "--json", "-b", &silent_broker.local_addr().unwrap().to_string()]);
    let mut child = command.stdout(pipe.try_clone().unwrap()).stderr(pipe).spawn().unwrap();
    // It listens for signals before it connects.
    let _connection = silent_broker.accept().unwrap();

    for name in ["INT", "TERM"] {
        std::thread::sleep(Duration::from_secs(1));
        assert!(child.try_wait().unwrap().is_none(), "it ended before SIG{name}");
        Command::new("sh").args(["-c", &format!("kill -s {name} {}", child.id())]).status().unwrap();
    }

    let deadline = Instant::now() + Duration::from_secs(20);
    while child.try_wait().unwrap().is_none() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
    }
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(143));
}
