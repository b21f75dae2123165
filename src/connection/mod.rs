//! One socket to one broker: framing, pipelining, version negotiation, TLS and SASL.
//!
//! A task owns the socket. Callers hand it whole requests and await a response, so a caller that is dropped can
//! leave neither half a frame on the wire nor a response unread.

mod api;
#[cfg(target_os = "linux")]
mod bulk_stream;
mod dial;
pub mod http;
mod layout;
mod pipeline;
mod sasl;
mod socket;
mod tls;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::{ApiKey, RequestHeader};
use kafka_protocol::protocol::{Encodable, StrBytes};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

pub use api::{Api, decode_response};
pub use dial::Dialer;
pub use sasl::TokenCache;
pub use socket::{Connector, Socket, TcpConnector, is_short_of_descriptors};

use crate::config::Address;
use crate::error::text;
use crate::{Code, Error, Remedy, Result};
use pipeline::Pipeline;

/// No quota is this harsh, and a broken broker must not park a run for weeks.
const MAX_THROTTLE: Duration = Duration::from_secs(3600);
/// A broker in the same region answers within this.
const MAX_NEAR_ROUND_TRIP: Duration = Duration::from_millis(10);

type VersionsByApiKey = BTreeMap<i16, RangeInclusive<i16>>;

pub struct Connection {
    pub address: Address,
    client_id: StrBytes,
    pipeline: Pipeline,
    offered: VersionsByApiKey,
    next_correlation_id: AtomicI32,
    /// How long the broker may stay silent while a response is due.
    patience: Duration,
    /// How long a request may be held up by a throttle.
    timeout: Duration,
    /// A throttling broker answers at once and then ignores the socket for a while (KIP-219).
    muted_until: Mutex<Instant>,
    /// Shortly before its SASL session ends. It then finishes its requests, and a new connection takes over.
    retires_at: Option<Instant>,
    /// Some broker of the cluster has answered as fast as one in the same region would.
    is_near: Arc<AtomicBool>,
}

/// A request that is on its way.
pub struct Posted {
    response: oneshot::Receiver<Bytes>,
    at: Instant,
}

impl Connection {
    pub fn is_usable(&self) -> bool {
        self.pipeline.is_open() && self.retires_at.is_none_or(|moment| Instant::now() < moment)
    }

    pub fn close(&self) {
        self.pipeline.close();
    }

    pub fn muted_until(&self) -> Instant {
        *self.muted_until.lock()
    }

    /// How long ago the last bytes moved, or the last throttle ended.
    pub fn silent_for(&self) -> Duration {
        self.pipeline.last_traffic().max(self.muted_until()).elapsed()
    }

    pub fn offers(&self, api: ApiKey, version: i16) -> bool {
        self.offered.get(&(api as i16)).is_some_and(|versions| versions.contains(&version))
    }

    /// Whether the broker is Apache Kafka, or built from it. Services that only speak its protocol have no log
    /// directories to move a replica between.
    pub fn is_apache_kafka(&self) -> bool {
        self.offers(ApiKey::AlterReplicaLogDirs, 1)
    }

    /// The newest version of `R` that both sides speak.
    pub fn version<R: Api>(&self) -> Result<i16> {
        let offered = self.offered.get(&R::KEY);
        R::SPOKEN.rev().find(|version| offered.is_some_and(|range| range.contains(version))).ok_or_else(|| {
            let (first, last) = R::SPOKEN.into_inner();
            let message = format!("broker {} does not offer {} v{first} to v{last}", self.address, R::NAME);
            Error::failed(Code::Unsupported, message).with_hint("kreplay needs the protocol of Kafka 2.8 or later")
        })
    }

    pub async fn call<R: Api>(&self, request: &R) -> Result<R::Response> {
        self.call_at(request, self.version::<R>()?).await
    }

    pub async fn call_at<R: Api>(&self, request: &R, version: i16) -> Result<R::Response> {
        let body = encode(request.reduced_to(version).as_ref().unwrap_or(request), version)?;
        self.call_encoded::<R>(version, vec![body]).await
    }

    /// Sends a request whose body is already encoded, in pieces, so that record batches need not be copied.
    pub async fn call_encoded<R: Api>(&self, version: i16, body: Vec<Bytes>) -> Result<R::Response> {
        self.wait_out_throttle::<R>().await?;
        self.response_to::<R>(self.post::<R>(version, body)?, version).await
    }

    pub async fn response_to<R: Api>(&self, posted: Posted, version: i16) -> Result<R::Response> {
        let frame = self.frame_for::<R>(posted).await?;
        let response = decode_response::<R>(frame, version).map_err(|error| {
            self.close();
            at_broker(&self.address, error)
        })?;
        if let Ok(throttle_ms @ 1..) = u64::try_from(R::throttle_ms(&response)) {
            tracing::debug!(broker = %self.address, api = R::NAME, throttle_ms, "throttled");
            *self.muted_until.lock() = Instant::now() + Duration::from_millis(throttle_ms).min(MAX_THROTTLE);
        }
        Ok(response)
    }

    /// Sends a request at once, behind all that were posted before it.
    pub fn post<R: Api>(&self, version: i16, mut pieces: Vec<Bytes>) -> Result<Posted> {
        let correlation_id = self.next_correlation_id.fetch_add(1, Ordering::Relaxed);
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_correlation_id(correlation_id)
            .with_client_id(Some(self.client_id.clone()));
        let header = encode(&header, R::header_version(version))?;
        let length = header.len() + pieces.iter().map(Bytes::len).sum::<usize>();
        pieces.insert(0, [&(length as u32).to_be_bytes(), &header[..]].concat().into());
        tracing::trace!(broker = %self.address, api = R::NAME, version, correlation_id, "request");
        Ok(Posted { response: self.pipeline.post(correlation_id, pieces), at: Instant::now() })
    }

    /// The response frame, without its length.
    async fn frame_for<R: Api>(&self, Posted { response, at: sent_at }: Posted) -> Result<Bytes> {
        let mut response = std::pin::pin!(self.pipeline.response(response));
        let mut deadline = sent_at + self.patience;
        loop {
            match tokio::time::timeout_at(deadline, &mut response).await {
                Ok(Ok(frame)) => {
                    self.is_near.fetch_or(sent_at.elapsed() <= MAX_NEAR_ROUND_TRIP, Ordering::Relaxed);
                    return Ok(frame);
                }
                Ok(Err(error)) => return Err(at_broker(&self.address, error)),
                Err(_) => deadline = self.extend_deadline::<R>(sent_at)?,
            }
        }
    }

    /// For a response that is overdue: until when to go on waiting, or the error.
    fn extend_deadline<R: Api>(&self, sent_at: Instant) -> Result<Instant> {
        // The answer to an earlier request may have brought a throttle that outlasts this one's timeout.
        let give_up_at = sent_at + self.timeout;
        if self.muted_until() > give_up_at {
            return if Instant::now() < give_up_at { Ok(give_up_at) } else { Err(self.held_by_quota::<R>()) };
        }
        // A large frame on a slow link is not silence, and neither is a throttle.
        let deadline = self.pipeline.last_traffic().max(self.muted_until()) + self.patience;
        if deadline > Instant::now() {
            return Ok(deadline);
        }
        self.close();
        Err(Error::transient(Code::Timeout, format!("broker {} did not answer {}", self.address, R::NAME)))
    }

    async fn wait_out_throttle<R: Api>(&self) -> Result<()> {
        let throttle = self.muted_until().duration_since(Instant::now());
        if !throttle.is_zero() {
            tokio::time::sleep(throttle.min(self.timeout)).await;
        }
        if throttle > self.timeout { Err(self.held_by_quota::<R>()) } else { Ok(()) }
    }

    fn held_by_quota<R: Api>(&self) -> Error {
        Error::failed(Code::Quota, format!("a quota on broker {} holds {} back", self.address, R::NAME))
            .given_up(self.timeout)
            .with_hint(text!["raise the quotas of this client or user, or wait longer with ", Remedy::Timeout])
    }
}

fn at_broker(address: &Address, error: Error) -> Error {
    error.within(format_args!("broker {address}"))
}

fn encode(message: &impl Encodable, version: i16) -> Result<Bytes> {
    let mut out = Vec::new();
    let unencodable = |cause| Error::invalid(Code::Request, format!("a request cannot be encoded: {cause}"));
    message.encode(&mut out, version).map_err(unencodable)?;
    Ok(out.into())
}
