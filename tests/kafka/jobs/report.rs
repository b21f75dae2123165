//! `verify --report`.

use super::{Incident, destination_of};
use crate::topics::{ALL, Topics};

const REPORT: &str = "report.md";

#[test]
fn a_report_has_the_verdict_the_digest_and_a_command_that_checks_it_again() {
    let incident = Incident::new();
    let payments = &incident.topics[1];
    incident.save_plan();
    incident.with_plan("replay").run().exits(0);

    let run = incident.with_plan(&format!("verify --report {REPORT}")).run().exits(0);

    let report = incident.read(REPORT);
    let cluster = run.events_of("plan")[0]["cluster_id"].as_str().unwrap().to_owned();
    let digest = run.summary()["source_digest"].as_str().unwrap().to_owned();
    let row = format!("| `{payments}` | 2 | 1-28 | `{payments}-replay` | 10 | 10 |");
    for part in ["**Verdict: exact.** 50 records", &cluster, &digest, &row, "`skip_ids`: `processed.txt`"] {
        assert!(report.contains(part), "expected {part:?} in\n{report}");
    }
    let command = report.lines().find_map(|line| line.strip_prefix("kreplay ")).unwrap();
    incident.kreplay(command).run().exits(0).says(&digest);

    incident.kafka.delete_records(&destination_of(payments), 2, 1);
    incident.with_plan(&format!("verify --report {REPORT}")).run().exits(5);
    let report = incident.read(REPORT);
    assert!(report.contains("**Verdict: not exact.**") && !report.contains("Verdict: exact"), "{report}");
    assert!(report.contains(&format!("| `{payments}` | missing | source | 2 | 1 | 1 | 1 |")), "{report}");
}

#[test]
fn a_report_of_a_canary_says_so() {
    let incident = Incident::new();
    incident.kreplay(format!("{} --limit 3", incident.job())).run().exits(0);

    incident.kreplay(format!("verify {} --limit 3 --report {REPORT}", incident.job())).run().exits(0);

    assert!(
        incident.read(REPORT).contains("3 records, each once, unchanged and in order. Only the canary was checked.")
    );
}

#[test]
fn user_text_stays_text_and_secrets_stay_out() {
    let topics = Topics::filled(1, 3);
    let folder = tempfile::TempDir::new().unwrap();
    let job_id = "`x` <img src=x> [a](b) @team\n# heading \u{1b}[31m";
    let filter = "key != '```\\n# |'";
    let flags = ["--job-id", job_id, "--filter", filter, "-X", "ssl.key.password=hunter2"];
    topics.command(ALL).args(flags).run().exits(0);

    topics.verify(&format!("{ALL} --report {REPORT}")).args(flags).dir(&folder).run().exits(0);

    let report = std::fs::read_to_string(folder.path().join(REPORT)).unwrap();
    let lines: Vec<_> = report.lines().collect();
    assert_eq!(lines[0], r"# Verification of job `` `x` <img src=x> [a](b) @team\n# heading \u{1b}[31m ``");
    assert!(lines.contains(&r"- Filter: ````key != '```\n# |'````"), "{report}");
    let [opening, _command, closing] = lines[lines.len() - 3..] else { unreachable!() };
    assert_eq!([opening, closing], ["````sh", "````"], "{report}");
    assert!(!report.contains(['\u{1b}', '\r']) && !report.contains("hunter2"), "{report}");
}

#[test]
fn a_report_is_not_written_over_another_kind_of_file() {
    let incident = Incident::new();
    let list = incident.read("processed.txt");

    for path in ["processed.txt", "absent/report.md", "."] {
        incident.kreplay(format!("verify {} --report {path}", incident.job())).run().exits(2).says("error[file]");
    }

    assert_eq!(incident.read("processed.txt"), list);
}

#[test]
fn a_warning_brings_no_value_of_a_record_into_the_report() {
    let topics = Topics::filled(1, 3);
    let folder = tempfile::TempDir::new().unwrap();
    let job = format!("{ALL} --job-id job --filter value.absent==1 --undecided keep");
    topics.replay(&job);

    topics.verify(&format!("{job} --report {REPORT}")).dir(&folder).run().exits(0).says("created");

    let report = std::fs::read_to_string(folder.path().join(REPORT)).unwrap();
    assert!(report.contains("warning[undecided]") && !report.contains("created"), "{report}");
}
