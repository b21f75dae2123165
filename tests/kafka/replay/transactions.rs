//! Sources that hold committed, aborted and open transactions.

use harness::{CODECS, Producer, Record};

use crate::topics::{ALL, Topics, assert_counts};

/// Two producers take turns, and the one that is returned has a transaction open.
///
/// | Offsets | |
/// |---|---|
/// | 0-4, 10-14 | aborted |
/// | 5-9 | committed |
/// | 15, 16 | markers |
/// | 17-21 | committed, by the producer that aborted before |
/// | 22 | a marker |
/// | 23-27 | open |
/// | 28-32 | in no transaction |
fn interleaved(codec: &str) -> (Topics<'static>, Producer) {
    let topics = Topics::empty(1);
    let [first, second] = [(); 2].map(|()| topics.kafka.transactional_producer(&[("compression.type", codec)]));
    let send = |producer: &Producer| producer.send(&topics.source, &Record::series(0, 5));
    first.begin();
    second.begin();
    [&first, &second, &first].into_iter().for_each(send);
    first.abort();
    second.commit();
    topics.kafka.await_offsets(&topics.source, 17);
    first.begin();
    send(&first);
    first.commit();
    topics.kafka.await_offsets(&topics.source, 23);
    second.begin();
    send(&second);
    topics.produce(&Record::series(0, 5));
    (topics, second)
}

#[test]
fn only_committed_records_are_copied_in_every_codec() {
    for codec in CODECS {
        let (topics, _open) = interleaved(codec);

        let run = topics.replay(ALL);

        assert_counts(&run, &[("written", 10), ("aborted", 10), ("markers", 3)]);
        topics.assert_copied(&run, &topics.kafka.read_committed(&topics.source));
        assert_eq!(topics.kafka.read_committed(&topics.destination).len(), 10);
    }
}

#[test]
fn read_uncommitted_copies_aborted_and_open_records_but_no_marker() {
    let (topics, _open) = interleaved("lz4");

    let run = topics.replay(&format!("{ALL} --isolation read_uncommitted"));

    assert_counts(&run, &[("written", 30), ("markers", 3)]);
    topics.assert_copied(&run, &topics.originals());
}

#[test]
fn a_range_may_start_and_end_in_an_aborted_transaction_or_on_a_marker() {
    let (topics, _open) = interleaved("none");

    let run = topics.replay("--range 0:2-12");
    assert_counts(&run, &[("written", 5), ("aborted", 6)]);
    topics.assert_copied(&run, &topics.originals()[5..10]);

    assert_counts(&topics.replay("--range 0:11-16"), &[("aborted", 4), ("markers", 2)]);
    assert_counts(&topics.replay("--range 0:22-22"), &[("markers", 1)]);
    assert_eq!(topics.copies().len(), 5);
}

#[test]
fn a_range_held_back_by_an_open_transaction_is_refused_until_that_ends() {
    let (topics, open) = interleaved("none");

    topics.refused("--range 0:17-32", "past-end").says("transaction");

    open.commit();
    topics.kafka.await_offsets(&topics.source, 34);
    let run = topics.replay("--range 0:17-32");
    assert_counts(&run, &[("written", 15), ("markers", 1)]);
    topics.assert_copied(&run, &topics.originals_where(|record| record.offset >= 17));
}
