//! What a broker's error code means for us, decided in one place.

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::protocol::StrBytes;

use crate::{Code, Error, Result};

/// Bits of the set of operations that a broker says a principal may perform, after Kafka's `AclOperation`.
pub const READ: i32 = 1 << 3;
pub const WRITE: i32 = 1 << 4;
pub const DELETE: i32 = 1 << 6;

/// Whether the set `allowed` is known, and lacks `operation`. A broker that does not tell sends `i32::MIN` or 0.
pub fn denies(allowed: i32, operation: i32) -> bool {
    allowed > 0 && allowed & operation == 0
}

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
        let message = format!("this principal lacks the {operation} permission on {resource} {name}");
        let hint = "ask for that ACL, or connect as a principal that has it";
        self.locate(Error::failed(Code::NotAuthorized, message).with_hint(hint))
    }

    /// Fails if the broker has answered with an error code.
    pub(super) fn check(self, code: i16) -> Result<()> {
        if code == 0 { Ok(()) } else { Err(broker_error(code, self)) }
    }

    /// The same for a request that may reach into remote storage. Kafka reports any failure there, such as a full pool
    /// of readers, as UNKNOWN_SERVER_ERROR, and its own consumer tries again.
    pub(super) fn check_read(self, code: i16) -> Result<()> {
        self.check(code).map_err(|error| {
            if code != UnknownServerError.code() {
                return error;
            }
            let hint = "the broker's log has the cause; with tiered storage, it is often a failed remote read";
            self.locate(Error::transient(Code::BrokerError, error.to_string()).with_hint(hint))
        })
    }

    fn locate(self, error: Error) -> Error {
        if self.resource == "topic" { error.in_topic(self.name) } else { error }
    }
}

/// The error behind `code`, which is not 0. `kafka-protocol`'s `is_retriable` would retry a corrupt batch.
pub fn broker_error(code: i16, access: Access<'_>) -> Error {
    let cause = ResponseError::try_from_code(code).unwrap_or(UnknownServerError);
    let Access { resource, name, .. } = access;
    let message = format!("{resource} {name}: the broker answered {} (error {code})", kafka_name(cause));
    let error = match cause {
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
    };
    access.locate(error)
}

/// Makes the broker's own words the hint of an error that has none.
pub fn with_reason(error: Error, reason: Option<&StrBytes>) -> Error {
    match reason {
        Some(reason) if !reason.is_empty() && error.hint().is_none() => {
            error.with_hint(format!("the broker adds: {reason}"))
        }
        _ => error,
    }
}

/// The name as Kafka's documentation and logs spell it, such as NOT_ENOUGH_REPLICAS.
fn kafka_name(cause: ResponseError) -> String {
    let mut name = String::new();
    for letter in format!("{cause:?}").chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_uppercase());
    }
    name
}
