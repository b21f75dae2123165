//! Sizes and counts from a broken broker, and decompression bombs, under a cap on memory.
//!
//! A failed allocation aborts, so each test runs again in a child process that has the cap.

use std::process::Command;

use bytes::{BufMut, Bytes};
use kafka_protocol::messages::{ApiKey, MetadataRequest};
use kreplay::replay::{End, Replay, Slice, Start};
use kreplay::unstable::decode_response;
use proto_tests::batch::{Batch, Codec, Record, put_varint, reseal};
use proto_tests::cluster::{Cluster, Flavor, Process, TopicConfig};

use crate::frames::{Captured, captured};
use crate::read;

const CAP_KIB: usize = 512 << 10;
const MIB: usize = 1 << 20;
/// Each bomb would unpack to a gigabyte.
const BOMB_MIBS: usize = 1024;
const CHILD: &str = "KREPLAY_TEST_MEMORY_CAPPED";

fn under_the_cap(test: impl FnOnce()) {
    if std::env::var_os(CHILD).is_some() {
        assert!(Vec::<u8>::new().try_reserve_exact(CAP_KIB << 10).is_err(), "the cap is not in force");
        return test();
    }
    let child = Command::new("sh")
        .args(["-c", &format!(r#"ulimit -c 0 && ulimit -v {CAP_KIB} && exec "$0" --exact "$1""#)])
        .arg(std::env::current_exe().unwrap())
        .arg(std::thread::current().name().unwrap())
        .env(CHILD, "1")
        // The cap is on address space, of which glibc would reserve 64 MB for each thread.
        .env("MALLOC_ARENA_MAX", "1")
        .output()
        .unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&child.stdout), String::from_utf8_lossy(&child.stderr));
    assert!(child.status.success() && stdout.contains(" 1 passed"), "{}\n{stdout}{stderr}", child.status);
}

/// The code of the error for a batch with this payload and a right checksum.
fn refusal(codec: Codec, payload: &[u8]) -> &'static str {
    let batch = Batch::of(codec, vec![Record::default()]).encode_around(payload);
    read(&batch).unwrap_err().code()
}

/// A megabyte of zeros, compressed, with what lies between `head` and `tail` repeated.
fn bomb(codec: Codec, head: usize, tail: usize) -> Vec<u8> {
    let packed = codec.compress(&vec![0; MIB]);
    let body = &packed[head..packed.len() - tail];
    [&packed[..head], &body.repeat(BOMB_MIBS), &packed[packed.len() - tail..]].concat()
}

#[test]
fn a_gzip_bomb() {
    under_the_cap(|| assert_eq!(refusal(Codec::Gzip, &bomb(Codec::Gzip, 0, 0)), "batch-too-large"));
}

#[test]
fn an_lz4_bomb() {
    under_the_cap(|| assert_eq!(refusal(Codec::Lz4, &bomb(Codec::Lz4, 7, 8)), "batch-too-large"));
}

#[test]
fn a_snappy_bomb_and_a_false_length() {
    under_the_cap(|| {
        assert_eq!(refusal(Codec::SnappyXerial, &bomb(Codec::SnappyXerial, 16, 0)), "batch-too-large");
        assert_eq!(refusal(Codec::SnappyRaw, b"\xff\xff\xff\xff\x0f\0a"), "corrupt");
    });
}

#[test]
fn zstd_bombs_of_many_frames_and_of_one_with_a_huge_window() {
    under_the_cap(|| {
        assert_eq!(refusal(Codec::Zstd, &bomb(Codec::Zstd, 0, 0)), "batch-too-large");
        // Blocks that each repeat one byte 128 Ki times, under windows of 2 MiB, 64 MiB, 128 MiB and 2 GiB.
        for window_log in [21, 26, 27, 31] {
            let mut frame = vec![0x28, 0xb5, 0x2f, 0xfd, 0, (window_log - 10) << 3];
            frame.extend([0x02, 0, 0x10, 0].repeat(8 * BOMB_MIBS));
            frame.extend([1, 0, 0]);
            assert!(["batch-too-large", "corrupt"].contains(&refusal(Codec::Zstd, &frame)));
        }
        // One segment that claims a terabyte.
        let claim = [&[0x28, 0xb5, 0x2f, 0xfd, 0xe0][..], &(1u64 << 40).to_le_bytes(), &[1, 0, 0]].concat();
        assert!(["batch-too-large", "corrupt"].contains(&refusal(Codec::Zstd, &claim)));
    });
}

#[test]
fn a_replay_with_a_bomb_for_every_thread() {
    under_the_cap(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let error = runtime.block_on(async {
            let cluster = Cluster::new(Flavor::Kafka, 1, 0);
            let batch = Batch::of(Codec::Zstd, vec![Record::default()]);
            let bytes = batch.encode_around(&bomb(Codec::Zstd, 0, 0));
            cluster.state().create_topic("copies", 16, TopicConfig::default());
            for log in &mut cluster.state().create_topic("bombs", 16, TopicConfig::default()).partitions {
                log.append(batch.clone());
                log.overwrite(0, bytes.clone());
            }
            let client = cluster.client_with(&Process::new(0), Cluster::config(), 8).await.unwrap();
            let replay = Replay::new(Slice::new("bombs", Start::Earliest, End::Latest), "copies");
            replay.run(&client, &client).await.unwrap_err()
        });
        assert_eq!(error.code(), "batch-too-large", "{error}");
    });
}

#[test]
fn false_counts_and_lengths_in_a_batch() {
    under_the_cap(|| {
        let mut many_records = Batch::of(Codec::None, vec![Record::default()]).encode();
        many_records[57..61].copy_from_slice(&i32::MAX.to_be_bytes());
        reseal(&mut many_records);
        assert_eq!(read(&many_records).unwrap_err().code(), "corrupt");

        // A record's length, attributes, two deltas, key length, value length and header count.
        for field in [0, 4, 5, 6] {
            let mut fields = [10, 0, 0, 0, 0, 0, 0];
            fields[field] = i32::MAX.into();
            let mut record = Vec::new();
            fields.iter().for_each(|&field| put_varint(&mut record, field));
            assert_eq!(refusal(Codec::None, &record), "corrupt");
        }
    });
}

#[test]
fn a_huge_number_at_every_byte_of_every_real_response() {
    under_the_cap(|| {
        for Captured { name, decoder, version, frame } in captured() {
            let mut refused = 0;
            // As a 32-bit count over what was there, and as a varint in place of a one-byte one.
            for (huge, replaced) in [(&b"\x7f\xff\xff\xff"[..], 4), (b"\xff\xff\xff\xff\x07", 1)] {
                for at in 0..=frame.len() - replaced {
                    let damaged = [&frame[..at], huge, &frame[at + replaced..]].concat();
                    refused += usize::from((decoder.decode)(damaged.into(), version).is_err());
                }
            }
            assert!(refused > 0 || name.starts_with("InitProducerId"), "{name}");
        }
    });
}

#[test]
fn millions_of_tiny_elements_that_are_really_there() {
    under_the_cap(|| {
        for (topics, is_read) in [(900_000, true), (8_000_000, false)] {
            // Metadata v8: no brokers, and topics of 13 bytes that each take about a hundred when decoded.
            let mut frame = vec![0; 18];
            frame.put_i32(topics);
            frame.resize(frame.len() + 13 * topics as usize + 4, 0);
            assert_eq!(decode_response::<MetadataRequest>(Bytes::from(frame), 8).is_ok(), is_read);
        }
    });
}

#[test]
fn a_frame_that_claims_gigabytes() {
    under_the_cap(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        for length in [0x7fff_ffff_u32, 0xffff_ffff, u32::from_be_bytes(*b"HTTP")] {
            let error = runtime.block_on(async {
                let cluster = Cluster::new(Flavor::Kafka, 1, 0);
                let lie = move |frame: &mut Vec<u8>| frame[..4].copy_from_slice(&length.to_be_bytes());
                cluster.state().faults.tamper(ApiKey::Metadata, 1, lie);
                cluster.client(&Process::new(0)).await.err().unwrap()
            });
            assert_eq!(error.code(), "protocol", "{error}");
        }
    });
}
