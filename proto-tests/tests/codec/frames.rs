//! Responses of a real broker to other clients.

use bytes::{Buf, Bytes};
use kafka_protocol::messages::{FetchRequest, ListOffsetsRequest, MetadataRequest};
use kreplay::unstable::{Codecs, decode_response};
use proto_tests::decoders::{self, Decoder};

use crate::{chunk, golden};

/// A response without its length, and the decoder for it.
pub struct Captured {
    pub name: String,
    pub decoder: &'static Decoder,
    pub version: i16,
    pub frame: Bytes,
}

/// Every captured response at a version that kreplay speaks.
pub fn captured() -> Vec<Captured> {
    let mut all = Vec::new();
    for file in std::fs::read_dir(golden("frames")).unwrap() {
        let path = file.unwrap().path();
        let mut frame = Bytes::from(std::fs::read(&path).unwrap());
        let request_bytes = frame.get_u32() as usize;
        let mut request = frame.split_to(request_bytes);
        let (key, version) = (request.get_i16(), request.get_i16());
        assert_eq!(frame.get_u32() as usize, frame.len());
        let decoder = decoders::ALL.iter().find(|decoder| decoder.key == key).unwrap();
        if decoder.versions.contains(&version) {
            all.push(Captured { name: path.file_stem().unwrap().display().to_string(), decoder, version, frame });
        }
    }
    assert!(all.len() >= 20, "only {} frames are of use", all.len());
    all.sort_by(|left, right| left.name.cmp(&right.name));
    all
}

fn frame_of(name: &str) -> Bytes {
    captured().into_iter().find(|captured| captured.name == name).unwrap().frame
}

#[test]
fn each_decodes_whole_and_is_an_error_when_cut() {
    for Captured { name, decoder, version, frame } in captured() {
        (decoder.decode)(frame.clone(), version).unwrap_or_else(|error| panic!("{name}: {error}"));
        for cut in 0..frame.len() {
            assert!((decoder.decode)(frame.slice(..cut), version).is_err(), "{name} cut at {cut}");
        }
    }
}

#[test]
fn metadata_and_offsets_say_the_same_at_every_version() {
    for version in [8, 11, 12] {
        let response = decode_response::<MetadataRequest>(frame_of(&format!("Metadata-v{version}")), version).unwrap();
        let topic = &response.topics[0];
        assert_eq!((response.brokers[0].host.as_str(), topic.partitions.len()), ("127.0.0.1", 1));
        assert_eq!(topic.name.as_ref().unwrap().as_str(), "java-transactions");
        assert_eq!(topic.topic_id.is_nil(), version < 10);
    }
    for version in 4..=6 {
        let frame = frame_of(&format!("ListOffsets-v{version}"));
        assert_eq!(decode_response::<ListOffsetsRequest>(frame, version).unwrap().topics[0].partitions[0].offset, 6);
    }
}

#[test]
fn a_real_list_of_aborted_transactions_hides_the_aborted_record() {
    let response = decode_response::<FetchRequest>(frame_of("Fetch-v11"), 11).unwrap();
    let data = &response.responses[0].partitions[0];
    let aborted: Vec<_> =
        data.aborted_transactions.iter().flatten().map(|txn| (txn.producer_id.0, txn.first_offset)).collect();
    let mut values = Vec::new();
    let mut chunk = chunk(data.records.as_ref().unwrap(), &aborted);
    chunk.scan(&mut Codecs::default(), |record| values.push(record.value().unwrap().to_vec())).unwrap();
    assert_eq!((aborted.len(), values), (1, vec![b"committed again".to_vec()]));
}
