//! kreplay's decoder for each response that it reads. The fuzz target includes this file too.

use std::ops::RangeInclusive;

use bytes::Bytes;
use kafka_protocol::messages::*;
use kreplay::unstable::{Api, decode_response};

pub struct Decoder {
    pub key: i16,
    pub versions: RangeInclusive<i16>,
    /// Takes a frame without its length, and a version.
    pub decode: fn(Bytes, i16) -> kreplay::Result<()>,
}

const fn of<R: Api>() -> Decoder {
    Decoder {
        key: R::KEY,
        versions: R::SPOKEN,
        decode: |frame, version| decode_response::<R>(frame, version).map(drop),
    }
}

pub static ALL: [Decoder; 20] = [
    of::<ApiVersionsRequest>(),
    of::<ConsumerGroupDescribeRequest>(),
    of::<CreateTopicsRequest>(),
    of::<DescribeClientQuotasRequest>(),
    of::<DescribeConfigsRequest>(),
    of::<DescribeGroupsRequest>(),
    of::<FetchRequest>(),
    of::<FindCoordinatorRequest>(),
    of::<InitProducerIdRequest>(),
    of::<ListGroupsRequest>(),
    of::<ListOffsetsRequest>(),
    of::<MetadataRequest>(),
    of::<OffsetCommitRequest>(),
    of::<OffsetDeleteRequest>(),
    of::<OffsetFetchRequest>(),
    of::<OffsetForLeaderEpochRequest>(),
    of::<ProduceRequest>(),
    of::<SaslAuthenticateRequest>(),
    of::<SaslHandshakeRequest>(),
    of::<ShareGroupDescribeRequest>(),
];
