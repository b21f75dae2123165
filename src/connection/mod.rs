//! One socket to one broker: framing, pipelining, version negotiation, TLS and SASL.
//!
//! A task owns the socket. Callers hand it whole requests and await a reply, so a caller that is dropped can leave
//! neither half a frame on the wire nor a reply unread.

mod api;
mod dial;
mod layout;
mod pipe;
mod sasl;
mod socket;
mod tls;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use bytes::{BufMut, Bytes};
use kafka_protocol::messages::{ApiKey, RequestHeader};
use kafka_protocol::protocol::{Encodable, StrBytes};
use parking_lot::Mutex;
use tokio::time::Instant;

pub use api::{Api, decode_response};
pub use dial::Dialer;
pub use socket::{Connector, Socket, TcpConnector};

use crate::config::Address;
use crate::{Code, Error, Result};
use pipe::Pipe;

/// No quota is this harsh, and a broken broker must not park a run for weeks.
const MAX_THROTTLE: Duration = Duration::from_secs(3600);

pub struct Connection {
    pub address: Address,
    client_id: StrBytes,
    pipe: Pipe,
    offered: BTreeMap<i16, RangeInclusive<i16>>,
    next_correlation_id: AtomicI32,
    /// How long the broker may stay silent while a reply is due.
    patience: Duration,
    /// How long a request may be held up by a throttle.
    timeout: Duration,
    /// A throttling broker answers at once and then ignores the socket for a while (KIP-219).
    muted_until: Mutex<Instant>,
    /// Shortly before its SASL session ends. It then finishes what it has, and a new connection takes over.
    retires_at: Option<Instant>,
}

impl Connection {
    pub fn is_usable(&self) -> bool {
        self.pipe.is_open() && self.retires_at.is_none_or(|moment| Instant::now() < moment)
    }

    pub fn close(&self) {
        self.pipe.close();
    }

    pub fn muted_until(&self) -> Instant {
        *self.muted_until.lock()
    }

    pub fn offers(&self, api: ApiKey, version: i16) -> bool {
        self.offered.get(&(api as i16)).is_some_and(|versions| versions.contains(&version))
    }

    /// The newest version of `R` that both sides speak.
    pub fn version<R: Api>(&self) -> Result<i16> {
        let offered = self.offered.get(&R::KEY);
        R::SPOKEN.rev().find(|version| offered.is_some_and(|range| range.contains(version))).ok_or_else(|| {
            let (first, last) = R::SPOKEN.into_inner();
            Error::failed(
                Code::Unsupported,
                format!("broker {} does not offer {} v{first} to v{last}", self.address, R::NAME),
            )
            .with_hint("kreplay needs the protocol of Kafka 2.8 or later")
        })
    }

    pub async fn call<R: Api>(&self, request: &R) -> Result<R::Response> {
        self.call_at(request, self.version::<R>()?).await
    }

    pub async fn call_at<R: Api>(&self, request: &R, version: i16) -> Result<R::Response> {
        self.call_encoded::<R>(version, vec![encode(request, version)?]).await
    }

    /// Sends a request whose body is already encoded, in pieces, so that record batches need not be copied.
    pub async fn call_encoded<R: Api>(&self, version: i16, body: Vec<Bytes>) -> Result<R::Response> {
        let frame = self.exchange::<R>(version, body).await?;
        let response = decode_response::<R>(frame, version).map_err(|error| {
            self.close();
            error.within(format_args!("broker {}", self.address))
        })?;
        if let Ok(throttle_ms @ 1..) = u64::try_from(R::throttle_ms(&response)) {
            tracing::debug!(broker = %self.address, api = R::NAME, throttle_ms, "throttled");
            *self.muted_until.lock() = Instant::now() + Duration::from_millis(throttle_ms).min(MAX_THROTTLE);
        }
        Ok(response)
    }

    /// The response frame, without its length.
    async fn exchange<R: Api>(&self, version: i16, mut pieces: Vec<Bytes>) -> Result<Bytes> {
        self.wait_out_throttle::<R>().await?;
        let correlation_id = self.next_correlation_id.fetch_add(1, Ordering::Relaxed);
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_correlation_id(correlation_id)
            .with_client_id(Some(self.client_id.clone()));
        let header = encode(&header, R::header_version(version))?;
        let mut front = Vec::with_capacity(4 + header.len());
        front.put_u32((header.len() + pieces.iter().map(Bytes::len).sum::<usize>()) as u32);
        front.put_slice(&header);
        pieces.insert(0, front.into());
        tracing::trace!(broker = %self.address, api = R::NAME, version, correlation_id, "request");

        let mut reply = std::pin::pin!(self.pipe.exchange(correlation_id, pieces));
        let sent_at = Instant::now();
        let mut deadline = sent_at + self.patience;
        loop {
            if let Ok(reply) = tokio::time::timeout_at(deadline, &mut reply).await {
                return reply.map_err(|error| error.within(format_args!("broker {}", self.address)));
            }
            // The answer to an earlier request may have brought a throttle since.
            let give_up_at = sent_at + self.timeout;
            if self.muted_until() > give_up_at {
                if Instant::now() >= give_up_at {
                    return Err(self.held_by_quota::<R>());
                }
                deadline = give_up_at;
                continue;
            }
            // A large frame on a slow link is not silence, and neither is a throttle.
            deadline = self.pipe.last_traffic().max(self.muted_until()) + self.patience;
            if deadline <= Instant::now() {
                self.close();
                return Err(Error::transient(
                    Code::Timeout,
                    format!("broker {} did not answer {}", self.address, R::NAME),
                ));
            }
        }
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
            .with_hint("raise the quotas of this client or user, or wait longer with --timeout")
    }
}

fn encode(message: &impl Encodable, version: i16) -> Result<Bytes> {
    let mut out = Vec::new();
    match message.encode(&mut out, version) {
        Ok(()) => Ok(out.into()),
        Err(cause) => Err(Error::invalid(Code::Request, format!("a request cannot be encoded: {cause}"))),
    }
}
