//! What the operator sees: stdout, stderr and the exit code together, and how kreplay treats its streams.
//!
//! After a change on purpose, `INSTA_UPDATE=always scripts/test screens` rewrites the snapshots.

use std::process::Command;

use harness::{Kafka, Kreplay, Outcome, Record, Running};

/// 2026-04-28T14:03:00Z.
const FIRST_TIMESTAMP: i64 = 1_777_384_980_000;

struct Screens {
    kafka: &'static Kafka,
    source: String,
    destination: String,
}

impl Screens {
    /// Two partitions of ten orders, a minute apart.
    fn new() -> Self {
        let kafka = harness::shared();
        let [source, destination] = [(); 2].map(|()| kafka.topic_with(2, &[("retention.ms", "-1")]));
        let order = |n: i64| {
            let record = Record::new(format!("customer-{}", n % 4), format!(r#"{{"id":{n}}}"#));
            record.on((n % 2) as i32).at(FIRST_TIMESTAMP + n * 60_000)
        };
        kafka.produce(&source, &(0..20).map(order).collect::<Vec<_>>());
        Self { kafka, source, destination }
    }

    /// Runs each line, with the topics named `orders` and `replayed`, and holds the transcript against a snapshot.
    fn check(&self, snapshot: &str, stdin: &str, lines: &[&str]) {
        let shown = lines.iter().map(|line| {
            let real = line.replace("orders", &self.source).replace("replayed", &self.destination);
            transcript(line, &self.kafka.kreplay(real).stdin(stdin).run())
        });
        let shown = shown.collect::<String>().replace(&self.source, "orders").replace(&self.destination, "replayed");
        let changing =
            vec![(r"127\.0\.0\.1:\d+", "BROKER"), (r"cluster [\w-]{22}", "cluster ID"), (r" in \d+\.\ds", " in TIME")];
        insta::with_settings!({ filters => changing, omit_expression => true }, { insta::assert_snapshot!(snapshot, shown) });
    }

    /// A script in which `$0` is kreplay and `$1` the source.
    fn shell(&self, script: &str) -> Outcome {
        let mut shell = Command::new("bash");
        shell.args(["-o", "pipefail", "-c", script, env!("CARGO_BIN_EXE_kreplay"), &self.source, &self.destination]);
        shell.env("KAFKA_BROKERS", self.kafka.bootstrap());
        Running::start(shell, b"").wait()
    }
}

fn transcript(line: &str, run: &Outcome) -> String {
    // A slow machine adds lines that say how far a wait has come.
    let is_waiting = |line: &&str| line.starts_with("Still connecting") || line.ends_with(" left");
    let stderr: String =
        run.stderr.lines().filter(|line| !is_waiting(line)).map(|line| format!("! {line}\n")).collect();
    format!("$ kreplay {line}\n{}{stderr}[exit {}]\n\n", run.stdout, run.code.expect("no signal ended it"))
}

#[test]
fn a_replay_from_rehearsal_to_proof() {
    let job = "--source orders --destination replayed --job-id incident-42 \
               --start-timestamp 2026-04-28T14:05Z --end-timestamp 2026-04-28T14:10Z";
    let lines = [
        &format!("{job} --dry-run --preview 1"),
        &format!("verify {job}"),
        job,
        &format!("{job} -q"),
        &format!("verify {job}"),
    ];
    Screens::new().check("replay", "", &lines);
}

#[test]
fn scans() {
    let slice = "scan --source orders --start earliest --end latest --id value:id";
    let lines = [
        &format!("{slice} --preview 2")[..],
        &format!("{slice} --skip-ids - --count-by 5m --expect 0"),
        &format!("{slice} --only-ids - --overtaken ignore --print-ids"),
    ];
    Screens::new().check("scan", "0\n1\n2\n3\n4\n17\n", &lines);
}

#[test]
fn refusals() {
    let lines = [
        "--source orders --destination orders --start earliest --end latest",
        "--source orders --destination replayed --partition 0 --start 5 --end 10",
        "--source orders --destination replayed --start earliest --end latest --job-id j --id key --skip-ids -",
    ];
    Screens::new().check("refusals", "CUSTOMER-1\n", &lines);
}

#[test]
fn wrong_command_lines() {
    let lines = [
        "--source orders",
        "--source orders --destination replayed --start earliest",
        "--source orders --destination replayed --start 10 --end 25",
        "--source orders --destination replayed --start earliest --start-timestamp -1h --end latest",
        "--source orders --destination replayed --range 0:1-2 --preview 1",
        "--source orders --destination replayed --range 0:1-2 --shard 0/2",
        "--source orders --destination replayed --range 0:1-2 --messages-per-second 0",
        "--dry-run replay --source orders --destination replayed --range 0:1-2",
        "scan --source orders --range 0:1-2 --skip-ids -",
        "scan --source orders --range 0:2-1 --json",
        "verify --source orders --destination replayed --range 0:1-2",
    ];
    let shown: String = lines.iter().map(|line| transcript(line, &Kreplay::new(line).run().exits(2))).collect();
    insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!("usage", shown) });
}

#[test]
fn the_short_help_fits_one_screen() {
    let short = Kreplay::new("-h").env("COLUMNS", "80").run().exits(0).stdout;
    assert!(short.lines().count() <= 24 && short.lines().all(|line| line.len() <= 80), "{short}");
    assert!(["verify", "group", "--skip-ids", "--help"].iter().all(|word| short.contains(word)), "{short}");
    assert_eq!(Kreplay::new("").env("COLUMNS", "80").run().exits(2).stderr.trim(), short.trim());
}

#[test]
fn help_opens_with_examples_and_lists_the_basic_flags_first() {
    let basic = "source destination partition start end start-timestamp end-timestamp job-id dry-run \
                 messages-per-second progress-every brokers";
    for line in ["--help", "replay --help"] {
        let help = Kreplay::new(line).env("COLUMNS", "80").run().exits(0).stdout;
        assert!(help.starts_with("Examples:") && help.lines().all(|line| line.len() <= 80), "{help}");
        let definitions =
            help.split_once("\nOptions:\n").unwrap().1.lines().filter(|line| line.get(6..8) == Some("--"));
        let flags: Vec<_> = definitions.take(12).map(|line| line[8..].split(' ').next().unwrap()).collect();
        assert_eq!(flags.join(" "), basic);
    }
}

#[test]
fn completions_and_man_pages_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        Kreplay::new(format!("completions {shell}")).run().exits(0).says("skip-ids");
    }
    let folder = tempfile::tempdir().unwrap();
    Kreplay::new("man").args([folder.path()]).run().exits(0);
    let page = std::fs::read_to_string(folder.path().join("kreplay-scan.1")).unwrap();
    assert!(page.contains(r"count\-by"), "{page}");
}

#[test]
fn a_closed_pipe_ends_a_scan_quietly_but_neither_a_count_nor_a_replay() {
    let screens = Screens::new();
    screens.kafka.produce(&screens.source, &Record::series(0, 5000));
    let slice = "--source $1 --start earliest --end latest -q";

    let scan = screens.shell(&format!("$0 scan {slice} | head -1")).exits(0);
    assert_eq!((scan.stdout.lines().count(), &scan.stderr[..]), (1, ""));
    screens.shell(&format!("$0 scan {slice} --expect 0 | head -1")).exits(5);
    screens.shell(&format!("$0 {slice} --destination $2 --json --progress-every 1 | head -1")).exits(0);
    assert_eq!(screens.kafka.offsets_written(&screens.destination), 5020);
}

#[test]
fn signals_end_a_scan_whose_reader_has_stalled() {
    let screens = Screens::new();
    screens.kafka.produce(&screens.source, &Record::series(0, 20_000));
    let script = "exec 3< <(exec $0 scan --source $1 --start earliest --end latest --preview 20000 -q); scan=$!
                  read -r <&3; sleep 1; kill $scan; sleep 1; kill $scan; wait $scan";
    screens.shell(script).exits(143);
}

#[test]
#[cfg(target_os = "linux")]
fn a_list_that_a_full_disk_cuts_short_is_an_error() {
    let script = "$0 scan --source $1 --start earliest --end latest --id key --print-ids > /dev/full";
    Screens::new().shell(script).exits(1).says("cannot write to stdout");
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let on_a_terminal = |variables: &str| {
        let mut script = Command::new("script");
        let line = format!("{variables} '{}' verify --source a --destination b", env!("CARGO_BIN_EXE_kreplay"));
        script.env_remove("NO_COLOR").env_remove("CLICOLOR").args([
            "--quiet",
            "--return",
            "--command",
            &line,
            "/dev/null",
        ]);
        Running::start(script, b"").wait().exits(2).says("needs the --job-id").stdout
    };
    assert!(on_a_terminal("TERM=xterm").contains('\x1b'));
    assert!(!on_a_terminal("TERM=xterm NO_COLOR=1").contains('\x1b'));
}
