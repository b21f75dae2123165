//! Running a job again. Every run starts in a new, empty folder with no home, so it has only the destination to go by.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use harness::{CODECS, Record, now_ms};
use kreplay::replay::{End, Event, Replay, Slice, Stage, Start};
use kreplay::{Client, Config};

use super::JOB;
use crate::topics::{DAY, Topics, assert_counts, counter};

#[test]
fn a_finished_job_writes_nothing_more() {
    let topics = Topics::filled(3, 100);
    topics.replay(JOB);

    for flags in ["", "--dry-run"] {
        assert_counts(&topics.replay(&format!("{JOB} {flags}")), &[("already_written", 300)]);
    }

    assert_eq!(topics.kafka.offsets_written(&topics.destination), 300);
}

#[test]
fn after_sigkill_a_rerun_writes_only_what_is_missing_in_every_codec() {
    let topics = Topics::filled(2, 4000);

    for codec in CODECS {
        topics.under_way(&format!("{JOB} --compression {codec} --messages-per-second 200")).kill();
    }
    let stored = topics.kafka.offsets_written(&topics.destination) as u64;
    let run = topics.replay(JOB);

    assert!(counter(&run, "already_written") >= stored, "{run}");
    assert_eq!(counter(&run, "already_written") + counter(&run, "written"), 8000, "{run}");
    topics.assert_copied(&run, &topics.originals());
    let mut producers: Vec<_> = topics.kafka.batches(&topics.destination, 0).iter().map(|b| b.producer_id).collect();
    producers.dedup();
    assert_eq!(producers.len(), 1, "every run continues the first one's sequence: {producers:?}");
}

#[test]
fn a_killed_job_resumes_with_old_timestamps_or_new_ones() {
    let append_time = [("message.timestamp.type", "LogAppendTime")];
    for (settings, flags) in [(&[][..], ""), (&[], "--timestamps now"), (&append_time, "")] {
        let topics = Topics::with(1, &[], settings);
        let month_ago = now_ms() - 30 * DAY;
        topics.produce(&Record::series(0, 3000).into_iter().map(|record| record.at(month_ago)).collect::<Vec<_>>());

        topics.under_way(&format!("{JOB} {flags} --messages-per-second 200")).kill();
        topics.replay(&format!("{JOB} {flags}"));

        assert!(topics.copies().iter().map(Record::origin).eq((0..3000).map(|offset| (0, offset))), "{flags}");
        topics.verify(&format!("{JOB} {flags}")).run().exits(0);
    }
}

#[test]
fn a_killed_job_that_places_records_by_key_resumes_every_stream() {
    let filled = Topics::filled(2, 2000);
    let (topics, flags) = (filled.afresh(3), format!("{JOB} --partitioner murmur2"));

    topics.under_way(&format!("{flags} --messages-per-second 200")).kill();
    topics.replay(&flags);

    let copies = topics.copies();
    let streams: Vec<_> = copies.iter().map(|copy| (copy.partition, copy.origin())).collect();
    for source in 0..2 {
        assert!(streams.iter().filter(|(_, origin)| origin.0 == source).is_sorted(), "a stream is out of order");
    }
    let mut origins: Vec<_> = copies.iter().map(Record::origin).collect();
    origins.sort_unstable();
    assert!(origins.into_iter().eq(topics.originals().iter().map(|record| (record.partition, record.offset))));
    topics.verify(&flags).run().exits(0);
}

#[test]
fn one_job_id_may_go_on_to_a_longer_range_and_other_partitions() {
    let topics = Topics::filled(2, 50);
    topics.replay("--range 0:0-19 --job-id job");

    let run = topics.replay("--range 0:0-49,1:0-49 --job-id job");

    assert_counts(&run, &[("already_written", 20), ("written", 80)]);
    topics.assert_copied(&run, &topics.originals());
}

#[test]
fn another_job_writes_the_same_records_only_on_purpose() {
    let topics = Topics::filled(1, 10);
    topics.replay(JOB);

    topics.refused("--range 0:5-9 --job-id job-2", "duplicates").says("--job-id job");
    topics.refused("--range 0:5-9", "duplicates");
    assert_counts(&topics.replay("--range 0:0-9 --job-id job-2 --allow duplicates"), &[("written", 10)]);
    let other = Topics { destination: topics.destination.clone(), ..Topics::filled(1, 10) };
    assert_counts(&other.replay(JOB), &[("written", 10)]);

    assert_eq!(topics.copies().len(), 30);
}

#[test]
fn a_strangers_open_transaction_does_not_hide_what_the_job_wrote() {
    let topics = Topics::filled(1, 20);
    let stranger = topics.kafka.transactional_producer(&[]);
    stranger.begin();
    stranger.send(&topics.destination, &Record::series(0, 3));
    topics.replay("--range 0:0-9 --job-id job");
    topics.kafka.produce(&topics.destination, &Record::series(0, 2));

    assert_counts(&topics.replay(JOB), &[("already_written", 10), ("written", 10)]);

    assert_eq!(topics.copies().len(), 25);
    topics.verify(JOB).run().exits(0);
}

#[test]
fn offsets_that_the_job_has_written_may_have_left_the_source() {
    let topics = Topics::filled(1, 40);
    let originals = topics.originals();
    topics.replay("--range 0:0-19 --job-id job");
    topics.kafka.delete_records(&topics.source, 0, 20);

    let run = topics.replay("--range 0:0-39 --job-id job");

    assert_counts(&run, &[("already_written", 20), ("written", 20)]);
    topics.assert_copied(&run, &originals);
    assert_counts(&topics.replay("--partition 0 --start 0 --end 19 --job-id job"), &[("already_written", 20)]);
}

#[test]
fn a_finished_job_is_not_refused_for_what_it_would_no_longer_be_allowed_to_write() {
    let topics = Topics::with(1, &[], &[("cleanup.policy", "compact")]);
    topics.produce(&Record::series(0, 10));
    let job = format!("{JOB} --filter offset%2==0");
    topics.replay(&job);
    topics.kafka.produce(&topics.destination, &[Record::new("newer", "state")]);

    assert_counts(&topics.replay(&job), &[("already_written", 5), ("filtered", 5)]);

    topics.produce(&Record::series(0, 1));
    topics.refused(&job, "compacted");
}

#[test]
fn only_the_records_that_are_left_to_write_can_be_too_close_to_expiry() {
    let topics = Topics::with(1, &[], &[("retention.ms", &DAY.to_string())]);
    topics
        .produce(&[Record::new("k", "expires in half an hour").at(now_ms() - DAY + 1_800_000), Record::new("k", "v")]);
    topics.refused(JOB, "expiry");
    topics.replay("--range 0:0-0 --job-id job --allow expiry");

    assert_counts(&topics.replay(JOB), &[("already_written", 1), ("written", 1)]);
}

#[test]
fn a_second_copy_of_a_running_job_doubles_nothing() {
    let topics = Topics::filled(2, 3000);
    let mut first = topics.under_way(&format!("{JOB} --messages-per-second 1000"));
    // Held back, so that it still has work when the second joins in, however slow the machine.
    first.signal("STOP");
    let second = topics.under_way(&format!("{JOB} --messages-per-second 1500"));
    first.signal("CONT");

    let runs = [first.wait().exits(0), second.wait().exits(0)];

    topics.assert_copied(&runs[0], &topics.originals());
    for run in &runs {
        assert!(counter(run, "already_written") > 0, "{run}");
        assert_eq!(counter(run, "already_written") + counter(run, "written"), 6000, "{run}");
    }
}

/// The records that `replay` writes, and how many offsets of the destination it reads to resume.
fn written_and_read(topics: &Topics, replay: Replay) -> (u64, u64) {
    let read = Arc::new(AtomicU64::new(0));
    let most = read.clone();
    let replay = replay.job_id("job").on_event(move |event| match event {
        Event::Progress(progress) if progress.stage == Stage::Resume => drop(most.fetch_max(progress.total, SeqCst)),
        _ => {}
    });
    let counts = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = Client::connect(Config::new(topics.kafka.bootstrap()).unwrap()).await.unwrap();
        replay.run(&client, &client).await.unwrap()
    });
    (counts.written, read.load(SeqCst))
}

fn fill_destination(topics: &Topics, timestamp: i64) {
    let records = vec![Record::new("k", "v").at(timestamp); 50_000];
    topics.kafka.producer(&[("batch.num.messages", "500")]).send(&topics.destination, &records);
}

#[test]
fn records_older_than_any_that_was_chosen_are_not_read_to_resume() {
    let topics = Topics::empty(1);
    topics.produce(&[vec![Record::new("k", "left out").at(now_ms() - 5 * DAY)], Record::series(0, 100)].concat());
    fill_destination(&topics, now_ms() - 3 * DAY);
    topics.replay("--range 0:1-50 --job-id job");
    let from = |start| Replay::new(Slice::new(&topics.source, start, End::Latest).partitions([0]), &topics.destination);

    assert_eq!(written_and_read(&topics, from(Start::Offset(1))), (50, 50));
    assert_eq!(written_and_read(&topics, from(Start::Time(now_ms() - DAY))), (0, 100));
    assert_eq!(written_and_read(&topics, from(Start::Earliest).filter(|record| record.offset() > 0)), (0, 100));
}

#[test]
fn a_window_that_has_moved_past_the_jobs_records_is_refused_in_a_busy_destination_too() {
    let topics = Topics::empty(1);
    topics.produce(&[Record::new("k", "then").at(now_ms() - DAY / 4), Record::new("k", "now")]);
    topics.replay("--range 0:0-0 --job-id job");
    fill_destination(&topics, now_ms() - DAY / 8);

    topics.command("--start-timestamp -1h --end latest --job-id job").run().refuses("moving-range");

    assert_eq!(topics.kafka.offsets_written(&topics.destination), 50_001);
}
