//! What a broker's error code means for us, decided in one place.

use std::fmt;

use kafka_protocol::ResponseError::{self, *};

use crate::Code;
use crate::Error;

/// What a request does, in the terms of Kafka's ACLs, so that a denial can name the missing one.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub operation: &'static str,
    pub resource: &'static str,
    pub name: &'a str,
}

impl<'a> Access<'a> {
    pub fn topic(operation: &'static str, name: &'a str) -> Self {
        Self { operation, resource: "topic", name }
    }

    pub fn denied(self) -> Error {
        let Self { operation, resource, name } = self;
        Error::failed(
            Code::NotAuthorized,
            format!("this principal lacks the {operation} permission on {resource} {name}"),
        )
        .with_hint("ask for that ACL, or connect as a principal that has it")
    }
}

impl fmt::Display for Access<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.resource, self.name)
    }
}

/// The error behind `code`, which is not 0. `kafka-protocol`'s own `is_retriable` is no policy: it would retry a
/// corrupt batch.
pub fn broker_error(code: i16, access: Access<'_>) -> Error {
    let cause = ResponseError::try_from_code(code).unwrap_or(UnknownServerError);
    let message = format!("{access}: the broker answered {} (error {code})", shouted(cause));
    match cause {
        TopicAuthorizationFailed | GroupAuthorizationFailed | ClusterAuthorizationFailed => access.denied(),
        UnknownTopicOrPartition
        | UnknownTopicId
        | InconsistentTopicId
        | LeaderNotAvailable
        | NotLeaderOrFollower
        | RequestTimedOut
        | BrokerNotAvailable
        | ReplicaNotAvailable
        | NetworkException
        | CoordinatorLoadInProgress
        | CoordinatorNotAvailable
        | NotCoordinator
        | NotEnoughReplicas
        | NotEnoughReplicasAfterAppend
        | NotController
        | KafkaStorageError
        | ListenerNotFound
        | FencedLeaderEpoch
        | UnknownLeaderEpoch
        | OffsetNotAvailable
        | ConcurrentTransactions
        | UnstableOffsetCommit
        | ThrottlingQuotaExceeded => Error::transient(Code::Unavailable, message),
        _ => Error::failed(Code::BrokerError, message),
    }
}

/// The name as Kafka's documentation and logs spell it, such as NOT_ENOUGH_REPLICAS.
fn shouted(cause: ResponseError) -> String {
    let mut name = String::new();
    for letter in format!("{cause:?}").chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_uppercase());
    }
    name
}
