//! The requests that this client sends: the versions it speaks, and the layout of each response.
//!
//! The ranges are kept by hand, since a newer version can change a request's meaning (names become ids, one key
//! becomes a list). A layout has the fields of Kafka's `NAMEResponse.json`, and need only be right within its range.

use std::ops::RangeInclusive;

use bytes::Bytes;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};

use super::layout::Field::{self, *};
use super::layout::{starts_with_struct, without_nulls};
use crate::{Code, Error, Result};

pub trait Api: Encodable + HeaderVersion + Clone + Send + Sync {
    type Response: Decodable + HeaderVersion + Send;
    const KEY: i16;
    const NAME: &str;
    const SPOKEN: RangeInclusive<i16>;
    const RESPONSE_LAYOUT: &[Field];

    fn throttle_ms(response: &Self::Response) -> i32;

    /// This request without the optional questions that `version` cannot ask, if it has any.
    fn reduced_to(&self, _version: i16) -> Option<Self> {
        None
    }
}

/// Decodes a response frame, given without its length.
pub fn decode_response<R: Api>(mut frame: Bytes, version: i16) -> Result<R::Response> {
    let malformed = || Error::failed(Code::Protocol, format!("its answer to {} v{version} is malformed", R::NAME));
    let header_version = R::Response::header_version(version);
    if !starts_with_struct(&frame, &[CORRELATION_ID], version, header_version >= 1) {
        return Err(malformed());
    }
    ResponseHeader::decode(&mut frame, header_version).map_err(|_| malformed())?;
    // The request's header tells, since a response to ApiVersions has the old header even in a flexible version.
    let is_flexible = R::header_version(version) >= 2;
    if !starts_with_struct(&frame, R::RESPONSE_LAYOUT, version, is_flexible) {
        return Err(malformed());
    }
    R::Response::decode(&mut frame.clone(), version).or_else(|_| {
        // Event Hubs sends null for an empty value, also in fields that may not be null.
        let mut mended = without_nulls(&frame, R::RESPONSE_LAYOUT, version, is_flexible).ok_or_else(malformed)?;
        R::Response::decode(&mut mended, version).map_err(|_| malformed())
    })
}

// The crate's own `Request` trait has the key and the response too, but only with its `broker` feature.
macro_rules! api {
    ($key:ident: $request:ty => $answer:ty, $spoken:expr, $layout:expr $(; $flag:ident since $first:literal)?) => {
        api!(
            $key: $request => $answer, $spoken, $layout, |response| response.throttle_time_ms $(; $flag since $first)?
        );
    };
    (
        $key:ident: $request:ty => $answer:ty, $spoken:expr, $layout:expr, |$response:ident| $throttle_ms:expr
        $(; $flag:ident since $first:literal)?
    ) => {
        impl Api for $request {
            type Response = $answer;
            const KEY: i16 = ApiKey::$key as i16;
            const NAME: &str = stringify!($key);
            const SPOKEN: RangeInclusive<i16> = $spoken;
            const RESPONSE_LAYOUT: &[Field] = &$layout;

            fn throttle_ms($response: &Self::Response) -> i32 {
                $throttle_ms
            }

            $(fn reduced_to(&self, version: i16) -> Option<Self> {
                (version < $first && self.$flag).then(|| {
                    let mut reduced = self.clone();
                    reduced.$flag = false;
                    reduced
                })
            })?
        }
    };
}

const INT8: Field = Fixed(1);
const INT16: Field = Fixed(2);
const INT32: Field = Fixed(4);
const INT64: Field = Fixed(8);
const UUID: Field = Fixed(16);
const BOOL: Field = INT8;
const ERROR: Field = INT16;
const THROTTLE: Field = INT32;
const CORRELATION_ID: Field = INT32;

const FEATURES: Field = Array(&[Str, INT16, INT16]);
api!(
    ApiVersions: ApiVersionsRequest => ApiVersionsResponse,
    0..=3,
    [
        ERROR,
        Array(&[INT16, INT16, INT16]),
        Since(1, &THROTTLE),
        Tagged(0, &FEATURES),
        Tagged(1, &INT64),
        Tagged(2, &FEATURES),
        Tagged(3, &BOOL),
    ]
);

const BROKERS: Field = Array(&[INT32, Str, INT32, Str]);
const PARTITION_METADATA: Field = Array(&[ERROR, INT32, INT32, Since(7, &INT32), Int32s, Int32s, Int32s]);
const TOPIC_METADATA: Field = Array(&[ERROR, Str, Since(10, &UUID), BOOL, PARTITION_METADATA, Since(8, &INT32)]);
// Event Hubs stops at version 5, which has no leader epochs.
api!(
    Metadata: MetadataRequest => MetadataResponse, 5..=12,
    [THROTTLE, BROKERS, Str, INT32, TOPIC_METADATA, Since(8, &Until(10, &INT32))];
    include_topic_authorized_operations since 8
);

api!(
    ListOffsets: ListOffsetsRequest => ListOffsetsResponse, 2..=6,
    [THROTTLE, Array(&[Str, Array(&[INT32, ERROR, INT64, INT64, Since(4, &INT32)])])]
);

const FETCHED_PARTITIONS: Field = Array(&[
    INT32,
    ERROR,
    Fixed(24), // The high watermark, the last stable offset and the log start offset.
    Array(&[INT64, INT64]),
    Since(11, &INT32),
    Blob,
    Tagged(0, &Struct(&[INT32, INT64])),
    Tagged(1, &Struct(&[INT32, INT32])),
    Tagged(2, &Struct(&[INT64, INT32])),
]);
// Event Hubs stops at version 6. A broker sends zstd only from version 10.
api!(
    Fetch: FetchRequest => FetchResponse, 6..=13,
    [THROTTLE, Since(7, &ERROR), Since(7, &INT32), Array(&[Until(12, &Str), Since(13, &UUID), FETCHED_PARTITIONS])]
);

api!(
    OffsetForLeaderEpoch: OffsetForLeaderEpochRequest => OffsetForLeaderEpochResponse, 3..=4,
    [THROTTLE, Array(&[Str, Array(&[ERROR, INT32, INT32, INT64])])]
);

const CONFIGS: Field = Array(&[Str, Str, BOOL, INT8, BOOL, Array(&[Str, Str, INT8]), Since(3, &INT8), Since(3, &Str)]);
api!(
    DescribeConfigs: DescribeConfigsRequest => DescribeConfigsResponse, 1..=4,
    [THROTTLE, Array(&[ERROR, Str, INT8, Str, CONFIGS])]
);

const QUOTA_VALUES: Field = Array(&[Str, Fixed(8)]);
api!(
    DescribeClientQuotas: DescribeClientQuotasRequest => DescribeClientQuotasResponse, 0..=1,
    [THROTTLE, ERROR, Str, Array(&[Array(&[Str, Str]), QUOTA_VALUES])]
);

api!(InitProducerId: InitProducerIdRequest => InitProducerIdResponse, 0..=4, [THROTTLE, ERROR, INT64, INT16]);

// zstd needs version 7. The body is encoded by hand, in the layout that ends with version 8.
const PRODUCED: Field = Array(&[INT32, ERROR, INT64, INT64, INT64, Since(8, &Array(&[INT32, Str])), Since(8, &Str)]);
api!(Produce: ProduceRequest => ProduceResponse, 7..=8, [Array(&[Str, PRODUCED]), THROTTLE]);

// Version 4 lets the broker choose the replication factor. Version 5 tells what it chose, and the topic's settings.
// Event Hubs stops at version 2.
const CREATED_SETTINGS: Field = Array(&[Str, Str, BOOL, INT8, BOOL]);
const CREATED: Field =
    Array(&[Str, ERROR, Str, Since(5, &INT32), Since(5, &INT16), Since(5, &CREATED_SETTINGS), Tagged(0, &ERROR)]);
api!(CreateTopics: CreateTopicsRequest => CreateTopicsResponse, 2..=5, [THROTTLE, CREATED]);

api!(
    FindCoordinator: FindCoordinatorRequest => FindCoordinatorResponse, 1..=3,
    [THROTTLE, ERROR, Str, INT32, Str, INT32]
);
api!(
    OffsetCommit: OffsetCommitRequest => OffsetCommitResponse, 6..=8,
    [THROTTLE, Array(&[Str, Array(&[INT32, ERROR])])]
);
api!(
    OffsetFetch: OffsetFetchRequest => OffsetFetchResponse, 7..=7,
    [THROTTLE, Array(&[Str, Array(&[INT32, INT64, INT32, Str, ERROR])]), ERROR]
);
api!(
    OffsetDelete: OffsetDeleteRequest => OffsetDeleteResponse, 0..=0,
    [ERROR, THROTTLE, Array(&[Str, Array(&[INT32, ERROR])])]
);
api!(
    ListGroups: ListGroupsRequest => ListGroupsResponse, 1..=5,
    [THROTTLE, ERROR, Array(&[Str, Str, Since(4, &Str), Since(5, &Str)])]
);

const CLASSIC_MEMBERS: Field = Array(&[Str, Since(4, &Str), Str, Str, Blob, Blob]);
api!(
    DescribeGroups: DescribeGroupsRequest => DescribeGroupsResponse, 1..=5,
    [THROTTLE, Array(&[ERROR, Str, Str, Str, Str, CLASSIC_MEMBERS, Since(3, &INT32)])];
    include_authorized_operations since 3
);

const ASSIGNMENT: Field = Struct(&[Array(&[UUID, Str, Int32s])]);
const MEMBERS: Field = Array(&[Str, Str, Str, INT32, Str, Str, Strs, Str, ASSIGNMENT, ASSIGNMENT, Since(1, &INT8)]);
const CONSUMER_GROUPS: Field = Array(&[ERROR, Str, Str, Str, INT32, INT32, Str, MEMBERS, INT32]);
api!(
    ConsumerGroupDescribe: ConsumerGroupDescribeRequest => ConsumerGroupDescribeResponse, 0..=1,
    [THROTTLE, CONSUMER_GROUPS]
);

const SHARE_MEMBERS: Field = Array(&[Str, Str, INT32, Str, Str, Strs, ASSIGNMENT]);
api!(
    ShareGroupDescribe: ShareGroupDescribeRequest => ShareGroupDescribeResponse, 1..=1,
    [THROTTLE, Array(&[ERROR, Str, Str, Str, INT32, INT32, Str, SHARE_MEMBERS, INT32])]
);

// Version 0 would switch the socket to unframed tokens.
api!(SaslHandshake: SaslHandshakeRequest => SaslHandshakeResponse, 1..=1, [ERROR, Strs], |_response| 0);
api!(
    SaslAuthenticate: SaslAuthenticateRequest => SaslAuthenticateResponse, 1..=2,
    [ERROR, Str, Blob, INT64], |_response| 0
);
