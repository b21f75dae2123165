//! Who is in a group, under the classic protocol, that of KIP-848 and that of share groups.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use bytes::Buf;
use kafka_protocol::ResponseError::{self, GroupIdNotFound, TopicAuthorizationFailed, UnsupportedVersion};
use kafka_protocol::messages::describe_groups_response::DescribedGroupMember;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::{
    ConsumerGroupDescribeRequest, DescribeGroupsRequest, ListGroupsRequest, ShareGroupDescribeRequest,
    consumer_group_describe_response, share_group_describe_response,
};

use super::{Group, TopicPartition};
use crate::{Code, Error, Result};

const EMPTY: &str = "Empty";
const DEAD: &str = "Dead";
/// Answers to a request for one kind of group that say nothing of the group. Kafka 3 offers such a request even with
/// the protocol turned off, and then refuses it. And Kafka shows no member if this principal may not describe one of
/// the group's topics.
const CANNOT_TELL: [ResponseError; 3] = [GroupIdNotFound, UnsupportedVersion, TopicAuthorizationFailed];

/// A group that exists, and its members.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Membership {
    /// As Kafka spells it, such as `Stable` or `Empty`.
    pub state: String,
    /// `classic`, `consumer` (KIP-848), `streams` or `share`; or what else the members are, such as `connect`.
    pub kind: String,
    /// This is also empty for a live group of a kind that this client cannot describe.
    pub members: Vec<Member>,
    /// Whether the group's commits expire by when its last member left, and not by when they were made.
    pub expires_from_last_member: bool,
}

/// One consumer in a group.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Member {
    /// The member id that the coordinator knows it by.
    pub id: String,
    /// Its `client.id`.
    pub client_id: String,
    /// The address that it connects from.
    pub host: String,
    /// The topics that it subscribes to. This may be empty during a rebalance.
    pub subscribed: BTreeSet<String>,
    /// The partitions that it holds. This may be empty during a rebalance.
    pub assigned: BTreeSet<TopicPartition>,
}

impl Membership {
    /// For a group that only its commits show. Event Hubs reports one without members as dead.
    pub(crate) fn without_members() -> Self {
        Self { state: EMPTY.into(), kind: "classic".into(), members: Vec::new(), expires_from_last_member: false }
    }

    /// Whether the group has members, even ones that could not be described.
    pub fn is_live(&self) -> bool {
        !self.members.is_empty() || ![EMPTY, DEAD, ""].contains(&self.state.as_str())
    }

    pub(super) fn is_share_group(&self) -> bool {
        self.kind == "share"
    }

    /// Refuses a share group. Kafka answers for one as if it had no commits, and turns every commit down.
    pub(crate) fn check_takes_commits(&self, group: &str) -> Result<()> {
        if !self.is_share_group() {
            return Ok(());
        }
        Err(Error::refused(Code::ShareGroup, format!("group {group} is a share group, which has no committed offsets"))
            .with_hint("Kafka's kafka-share-groups tool shows and resets where it starts"))
    }

    /// How many members it has, or `None` if it has members that could not be described.
    pub fn member_count(&self) -> Option<usize> {
        (!self.members.is_empty() || !self.is_live()).then_some(self.members.len())
    }
}

impl Member {
    /// Whether it subscribes to `topic` or holds partitions of it.
    pub fn reads(&self, topic: &str) -> bool {
        self.subscribed.contains(topic) || self.assigned.iter().any(|partition| partition.topic == topic)
    }
}

impl Group {
    /// `None` if there is no such group.
    ///
    /// Kafka has a request for classic groups and one for KIP-848, and each reports any other group as missing, however
    /// live it is. So both are tried, and then the coordinator's list.
    pub async fn membership(&self) -> Result<Option<Membership>> {
        if let Some(membership) = self.classic_membership().await? {
            return Ok(Some(membership));
        }
        if let Some(membership) = unless_unsupported(self.consumer_membership().await)? {
            return Ok(Some(membership));
        }
        let listed = self.listed_membership().await?;
        if listed.as_ref().is_some_and(Membership::is_share_group) {
            return Ok(unless_unsupported(self.share_membership().await)?.or(listed));
        }
        Ok(listed)
    }

    async fn classic_membership(&self) -> Result<Option<Membership>> {
        let request =
            DescribeGroupsRequest::default().with_groups(vec![self.id()]).with_include_authorized_operations(true);
        self.ask(&request, |mut response| {
            let group = response.groups.pop().ok_or_else(|| self.left_out())?;
            if group.error_code == GroupIdNotFound.code() {
                return Ok(None);
            }
            self.access("Describe").check(group.error_code)?;
            // Kafka gives these also for a group that it reports as dead.
            self.allowed_operations.store(group.authorized_operations, Ordering::Relaxed);
            // A group that has only ever had commits has no protocol type.
            let has_consumers = ["consumer", ""].contains(&group.protocol_type.as_str());
            Ok((group.group_state.as_str() != DEAD).then(|| Membership {
                state: group.group_state.to_string(),
                kind: if has_consumers { "classic".into() } else { group.protocol_type.to_string() },
                members: group.members.iter().map(|member| classic_member(member, has_consumers)).collect(),
                expires_from_last_member: group.protocol_type.as_str() == "consumer",
            }))
        })
        .await
    }

    async fn consumer_membership(&self) -> Result<Option<Membership>> {
        let request = ConsumerGroupDescribeRequest::default().with_group_ids(vec![self.id()]);
        self.ask(&request, |mut response| {
            let group = response.groups.pop().ok_or_else(|| self.left_out())?;
            if CANNOT_TELL.iter().any(|cause| cause.code() == group.error_code) {
                return Ok(None);
            }
            self.access("Describe").check(group.error_code)?;
            Ok((group.group_state.as_str() != DEAD).then(|| Membership {
                state: group.group_state.to_string(),
                kind: "consumer".into(),
                members: group.members.iter().map(consumer_member).collect(),
                expires_from_last_member: false,
            }))
        })
        .await
    }

    async fn share_membership(&self) -> Result<Option<Membership>> {
        let request = ShareGroupDescribeRequest::default().with_group_ids(vec![self.id()]);
        self.ask(&request, |mut response| {
            let group = response.groups.pop().ok_or_else(|| self.left_out())?;
            if CANNOT_TELL.iter().any(|cause| cause.code() == group.error_code) {
                return Ok(None);
            }
            self.access("Describe").check(group.error_code)?;
            Ok(Some(Membership {
                state: group.group_state.to_string(),
                kind: "share".into(),
                members: group.members.iter().map(share_member).collect(),
                expires_from_last_member: false,
            }))
        })
        .await
    }

    /// The coordinator's list is the one place that shows groups of every kind.
    async fn listed_membership(&self) -> Result<Option<Membership>> {
        if self.listed.is_some() {
            return Ok(self.as_listed());
        }
        self.ask(&ListGroupsRequest::default(), |response| {
            self.access("Describe").check(response.error_code)?;
            Ok(response.groups.iter().find(|listed| listed.group_id.as_str() == self.name).and_then(from_list))
        })
        .await
    }

    /// What is known of a group that was found by listing, without asking again.
    pub fn as_listed(&self) -> Option<Membership> {
        self.listed.as_ref().and_then(from_list)
    }

    pub(super) fn is_listed_as_empty(&self) -> bool {
        self.listed.as_ref().is_some_and(|listed| listed.group_state.as_str() == EMPTY)
    }

    fn left_out(&self) -> Error {
        Error::failed(Code::Protocol, format!("the broker left group {} out of its answer", self.name))
    }
}

fn unless_unsupported(outcome: Result<Option<Membership>>) -> Result<Option<Membership>> {
    match outcome {
        Err(error) if error.is(Code::Unsupported) => Ok(None),
        outcome => outcome,
    }
}

fn from_list(listed: &ListedGroup) -> Option<Membership> {
    let kind = if listed.group_type.is_empty() { "classic".into() } else { listed.group_type.to_lowercase() };
    let state = listed.group_state.to_string();
    (state != DEAD).then_some(Membership { state, kind, members: Vec::new(), expires_from_last_member: false })
}

fn consumer_member(member: &consumer_group_describe_response::Member) -> Member {
    let assigned = member.assignment.topic_partitions.iter().flat_map(|topic| {
        topic.partitions.iter().map(|&partition| TopicPartition::new(topic.topic_name.as_str(), partition))
    });
    Member {
        id: member.member_id.to_string(),
        client_id: member.client_id.to_string(),
        host: host(&member.client_host),
        subscribed: member.subscribed_topic_names.iter().map(|name| name.to_string()).collect(),
        assigned: assigned.collect(),
    }
}

fn share_member(member: &share_group_describe_response::Member) -> Member {
    let assigned = member.assignment.topic_partitions.iter().flat_map(|topic| {
        topic.partitions.iter().map(|&partition| TopicPartition::new(topic.topic_name.as_str(), partition))
    });
    Member {
        id: member.member_id.to_string(),
        client_id: member.client_id.to_string(),
        host: host(&member.client_host),
        subscribed: member.subscribed_topic_names.iter().map(|name| name.to_string()).collect(),
        assigned: assigned.collect(),
    }
}

/// The two blobs are written by the members themselves, and are empty during a rebalance.
fn classic_member(member: &DescribedGroupMember, is_consumer: bool) -> Member {
    Member {
        id: member.member_id.to_string(),
        client_id: member.client_id.to_string(),
        host: host(&member.client_host),
        subscribed: is_consumer.then(|| subscription(&member.member_metadata)).flatten().unwrap_or_default(),
        assigned: is_consumer.then(|| assignment(&member.member_assignment)).flatten().unwrap_or_default(),
    }
}

/// Kafka shows an address as Java prints it, after a slash.
fn host(address: &str) -> String {
    address.trim_start_matches('/').into()
}

// Every version of the two formats begins with the fields that are read here. `kafka-protocol` is not used, since it
// would allocate by counts that any member can forge.
fn subscription(mut bytes: &[u8]) -> Option<BTreeSet<String>> {
    let _version = bytes.try_get_i16().ok()?;
    (0..bytes.try_get_i32().ok()?).map(|_| topic(&mut bytes).map(String::from)).collect()
}

fn assignment(mut bytes: &[u8]) -> Option<BTreeSet<TopicPartition>> {
    let _version = bytes.try_get_i16().ok()?;
    let mut assigned = BTreeSet::new();
    for _ in 0..bytes.try_get_i32().ok()? {
        let topic = topic(&mut bytes)?;
        for _ in 0..bytes.try_get_i32().ok()? {
            assigned.insert(TopicPartition::new(topic, bytes.try_get_i32().ok()?));
        }
    }
    Some(assigned)
}

/// Refuses a name of over 255 bytes, which no topic has. Each partition gets a copy, so a long one could fill memory.
fn topic<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let length = u8::try_from(bytes.try_get_i16().ok()?).ok()?;
    std::str::from_utf8(bytes.split_off(..usize::from(length))?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_members_own_bytes_are_not_trusted() {
        let whole = b"\0\x03\0\0\0\x01\0\x01t\0\0\0\x02\0\0\0\x04\0\0\0\x07";
        assert_eq!(assignment(whole), Some([4, 7].map(|partition| TopicPartition::new("t", partition)).into()));
        assert_eq!(subscription(whole), Some(["t".to_owned()].into()));
        for length in 0..whole.len() {
            assert_eq!(assignment(&whole[..length]), None);
        }
        assert_eq!(subscription(b"\0\0\x7f\xff\xff\xff\0\x01t"), None);
    }
}
