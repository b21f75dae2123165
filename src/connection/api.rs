//! The requests that this client sends: the versions it speaks, and the layout of each response.
//!
//! The ranges are kept by hand, since a newer version can change a request's meaning (names become ids, one key
//! becomes a list). A layout need only be right within its range.

use std::ops::RangeInclusive;

use bytes::Bytes;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};

use super::layout::Field::{self, *};
use super::layout::holds;
use crate::{Code, Error, Result};

pub trait Api: Encodable + HeaderVersion + Send + Sync {
    type Response: Decodable + HeaderVersion + Send;
    const KEY: i16;
    const NAME: &str;
    const SPOKEN: RangeInclusive<i16>;
    const RESPONSE: &[Field];

    fn throttle_ms(response: &Self::Response) -> i32;
}

/// Decodes a response frame, given without its length.
pub fn decode_response<R: Api>(mut frame: Bytes, version: i16) -> Result<R::Response> {
    let malformed = || Error::failed(Code::Protocol, format!("its answer to {} v{version} is malformed", R::NAME));
    let header_version = R::Response::header_version(version);
    if !holds(&frame, &[Fixed(4)], version, header_version >= 1) {
        return Err(malformed());
    }
    ResponseHeader::decode(&mut frame, header_version).map_err(|_| malformed())?;
    if !holds(&frame, R::RESPONSE, version, R::header_version(version) >= 2) {
        return Err(malformed());
    }
    R::Response::decode(&mut frame, version).map_err(|_| malformed())
}

macro_rules! api {
    ($name:ident, $request:ty => $answer:ty, $spoken:expr, $layout:expr) => {
        api!($name, $request => $answer, $spoken, $layout, |response| response.throttle_time_ms);
    };
    ($name:ident, $request:ty => $answer:ty, $spoken:expr, $layout:expr, |$response:ident| $throttle:expr) => {
        impl Api for $request {
            type Response = $answer;
            const KEY: i16 = ApiKey::$name as i16;
            const NAME: &str = stringify!($name);
            const SPOKEN: RangeInclusive<i16> = $spoken;
            const RESPONSE: &[Field] = &$layout;

            fn throttle_ms($response: &Self::Response) -> i32 {
                $throttle
            }
        }
    };
}

const THROTTLE: Field = Fixed(4);
const ERROR: Field = Fixed(2);
const INT32: Field = Fixed(4);
const INT64: Field = Fixed(8);
const BOOL: Field = Fixed(1);
const UUID: Field = Fixed(16);

const FEATURES: Field = List(&[Text, Fixed(4)]);
api!(
    ApiVersions, ApiVersionsRequest => ApiVersionsResponse,
    0..=3,
    [
        ERROR,
        List(&[Fixed(6)]),
        Since(1, &THROTTLE),
        Tagged(0, &FEATURES),
        Tagged(1, &INT64),
        Tagged(2, &FEATURES),
        Tagged(3, &BOOL),
    ]
);

const PARTITION_METADATA: Field = List(&[ERROR, INT32, INT32, INT32, Int32s, Int32s, Int32s]);
api!(
    Metadata, MetadataRequest => MetadataResponse,
    8..=12,
    [
        THROTTLE,
        List(&[INT32, Text, INT32, Text]),
        Text,
        INT32,
        List(&[ERROR, Text, Since(10, &UUID), BOOL, PARTITION_METADATA, INT32]),
        Until(10, &INT32),
    ]
);

api!(ListOffsets, ListOffsetsRequest => ListOffsetsResponse, 4..=6, [THROTTLE, List(&[Text, List(&[INT32, ERROR, INT64, INT64, INT32])])]);

const FETCHED_PARTITIONS: Field = List(&[
    INT32,
    ERROR,
    Fixed(24),
    List(&[INT64, INT64]),
    Since(11, &INT32),
    Blob,
    Tagged(0, &Struct(&[INT32, INT64])),
    Tagged(1, &Struct(&[INT32, INT32])),
    Tagged(2, &Struct(&[INT64, INT32])),
]);
// zstd needs version 10.
api!(
    Fetch, FetchRequest => FetchResponse,
    10..=13,
    [THROTTLE, ERROR, INT32, List(&[Until(12, &Text), Since(13, &UUID), FETCHED_PARTITIONS])]
);

api!(
    OffsetForLeaderEpoch, OffsetForLeaderEpochRequest => OffsetForLeaderEpochResponse,
    3..=4,
    [THROTTLE, List(&[Text, List(&[ERROR, INT32, INT32, INT64])])]
);

const CONFIG_ENTRIES: Field =
    List(&[Text, Text, Fixed(3), List(&[Text, Text, BOOL]), Since(3, &BOOL), Since(3, &Text)]);
api!(DescribeConfigs, DescribeConfigsRequest => DescribeConfigsResponse, 1..=4, [THROTTLE, List(&[ERROR, Text, BOOL, Text, CONFIG_ENTRIES])]);

api!(InitProducerId, InitProducerIdRequest => InitProducerIdResponse, 0..=4, [THROTTLE, ERROR, INT64, Fixed(2)]);

// zstd needs version 7. The body is encoded by hand, in the layout that ends with version 8.
const PRODUCED_PARTITIONS: Field = List(&[INT32, ERROR, Fixed(24), Since(8, &List(&[INT32, Text])), Since(8, &Text)]);
api!(Produce, ProduceRequest => ProduceResponse, 7..=8, [List(&[Text, PRODUCED_PARTITIONS]), THROTTLE]);

// Version 4 lets the broker choose the replication factor.
api!(CreateTopics, CreateTopicsRequest => CreateTopicsResponse, 4..=4, [THROTTLE, List(&[Text, ERROR, Text])]);

api!(FindCoordinator, FindCoordinatorRequest => FindCoordinatorResponse, 1..=3, [THROTTLE, ERROR, Text, INT32, Text, INT32]);

api!(OffsetCommit, OffsetCommitRequest => OffsetCommitResponse, 6..=8, [THROTTLE, List(&[Text, List(&[INT32, ERROR])])]);

api!(
    OffsetFetch, OffsetFetchRequest => OffsetFetchResponse,
    7..=7,
    [THROTTLE, List(&[Text, List(&[INT32, INT64, INT32, Text, ERROR])]), ERROR]
);

api!(OffsetDelete, OffsetDeleteRequest => OffsetDeleteResponse, 0..=0, [ERROR, THROTTLE, List(&[Text, List(&[INT32, ERROR])])]);

api!(ListGroups, ListGroupsRequest => ListGroupsResponse, 3..=5, [THROTTLE, ERROR, List(&[Text, Text, Since(4, &Text), Since(5, &Text)])]);

const CLASSIC_MEMBERS: Field = List(&[Text, Text, Text, Text, Blob, Blob]);
api!(
    DescribeGroups, DescribeGroupsRequest => DescribeGroupsResponse,
    4..=5,
    [THROTTLE, List(&[ERROR, Text, Text, Text, Text, CLASSIC_MEMBERS, INT32])]
);

const ASSIGNMENT: Field = Struct(&[List(&[UUID, Text, Int32s])]);
const CONSUMER_MEMBERS: Field =
    List(&[Text, Text, Text, INT32, Text, Text, Texts, Text, ASSIGNMENT, ASSIGNMENT, Since(1, &BOOL)]);
api!(
    ConsumerGroupDescribe, ConsumerGroupDescribeRequest => ConsumerGroupDescribeResponse,
    0..=1,
    [THROTTLE, List(&[ERROR, Text, Text, Text, INT32, INT32, Text, CONSUMER_MEMBERS, INT32])]
);

// Version 0 would switch the socket to unframed tokens.
api!(SaslHandshake, SaslHandshakeRequest => SaslHandshakeResponse, 1..=1, [ERROR, Texts], |_response| 0);

api!(SaslAuthenticate, SaslAuthenticateRequest => SaslAuthenticateResponse, 1..=2, [ERROR, Text, Blob, INT64], |_response| 0);
