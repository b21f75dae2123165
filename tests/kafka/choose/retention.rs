//! Retention that removes records while they are being chosen.

use std::io::Read;
use std::process::{Output, Stdio};

use harness::Record;
use kreplay::replay::{self, End, Event, Replay, Slice, Start};
use kreplay::{Client, Config, ErrorKind};

use super::Stage;

/// Deletes offsets 0 to 57 of 60 while the scan waits for its reader. They are far more than kreplay reads ahead.
fn overtaken_scan(flags: &str) -> Output {
    let record = |n: usize| Record::new(n.to_string().repeat(30_000), "v".repeat(800_000));
    let stage = Stage::new(&(0..60).map(record).collect::<Vec<_>>());
    let mut scan = stage.scan_command(flags).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    scan.stdout.as_mut().unwrap().read_exact(&mut [0; 10_000]).unwrap();
    stage.kafka.delete_records(&stage.source, 0, 58);
    scan.wait_with_output().unwrap()
}

#[test]
fn a_scan_fails_unless_gaps_are_allowed() {
    for (flags, code, label) in [
        ("--id key --print-ids", 3, "refused[gaps]"),
        ("--json", 3, "refused[gaps]"),
        ("--id key --print-ids --allow gaps", 0, "warning[gaps]"),
    ] {
        let scan = overtaken_scan(flags);

        let stderr = String::from_utf8_lossy(&scan.stderr);
        assert!(scan.status.code() == Some(code) && stderr.contains(label), "{flags}: {}\n{stderr}", scan.status);
    }
}

#[test]
fn a_replay_is_refused_before_its_first_write() {
    let stage = Stage::of_payments();
    let (kafka, source) = (stage.kafka, stage.source.clone());
    let delete_as_the_survey_begins = move |event: &Event| {
        if matches!(event, Event::Progress(progress) if progress.stage == replay::Stage::Survey && progress.done == 0) {
            std::thread::scope(|scope| drop(scope.spawn(|| kafka.delete_records(&source, 0, 4))));
        }
    };
    let replay = Replay::new(Slice::new(&stage.source, Start::Earliest, End::Latest), &stage.destination)
        .filter(|_| true)
        .on_event(delete_as_the_survey_begins);

    let error = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = Client::connect(Config::new(kafka.bootstrap()).unwrap()).await.unwrap();
        replay.run(&client, &client).await.unwrap_err()
    });

    assert_eq!((error.kind(), error.code()), (ErrorKind::Refused, "gaps"), "{error}");
    stage.assert_holds(&[]);
}
