//! Opening a connection, up to the point where it takes any request.

use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::ApiVersionsRequest;
use kafka_protocol::protocol::StrBytes;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::pipe::Pipe;
use super::sasl::{self, Credentials, Sasl};
use super::tls::Tls;
use super::{Api, Connection, Connector, decode_response, encode};
use crate::buffer::BufferPool;
use crate::config::{Address, Config};
use crate::{Code, Error, Result};

const MAX_DIAL: Duration = Duration::from_secs(10);
const MAX_SILENCE: Duration = Duration::from_secs(30);
const MAX_NEAR_ROUND_TRIP: Duration = Duration::from_millis(10);
/// The part of a SASL session that is used. The broker hangs up on the first request after its end.
const SESSION_USED: f64 = 0.8;

pub struct Dialer {
    pub config: Config,
    connector: Arc<dyn Connector>,
    pool: BufferPool,
    tls: Option<Tls>,
    sasl: Option<Sasl>,
    shortest_round_trip: Mutex<Duration>,
}

impl Dialer {
    pub fn new(config: Config, connector: Arc<dyn Connector>, pool: BufferPool) -> Result<Self> {
        let security = config.security()?;
        let tls = security.tls.map(Tls::new).transpose()?;
        let sasl = security.sasl.map(|settings| Sasl::new(settings, config.timeout.min(MAX_SILENCE)));
        Ok(Self { config, connector, pool, tls, sasl, shortest_round_trip: Mutex::new(Duration::MAX) })
    }

    /// How long a broker may stay silent while a reply is due.
    pub fn patience(&self) -> Duration {
        self.config.timeout.min(MAX_SILENCE)
    }

    /// Whether no broker has yet answered as fast as one in the same region would.
    pub fn is_distant(&self) -> bool {
        *self.shortest_round_trip.lock() > MAX_NEAR_ROUND_TRIP
    }

    pub async fn dial(&self, address: &Address) -> Result<Connection> {
        let credentials = match &self.sasl {
            Some(sasl) => Some(sasl.credentials().await?),
            None => None,
        };
        let limit = self.config.timeout.min(MAX_DIAL);
        tokio::time::timeout(limit, self.open(address, credentials)).await.unwrap_or_else(|_| {
            Err(Error::transient(Code::Unreachable, format!("broker {address} did not answer in {limit:?}")))
        })
    }

    /// The error to give if `address` hung up on a request because it wants a login that the config lacks.
    pub async fn missing_login(&self, address: &Address) -> Option<Error> {
        match self.sasl {
            Some(_) => None,
            None => sasl::demand(&self.dial(address).await.ok()?).await,
        }
    }

    async fn open(&self, address: &Address, credentials: Option<Credentials<'_>>) -> Result<Connection> {
        tracing::debug!(broker = %address, "connecting");
        let mut socket =
            self.connector.connect(&address.host, address.port).await.map_err(|cause| {
                Error::transient(Code::Unreachable, format!("cannot connect to {address}: {cause}"))
            })?;
        if let Some(tls) = &self.tls {
            let secured = tls.secure(socket, &address.host).await;
            socket = secured.map_err(|error| error.within(format_args!("broker {address}")))?;
        }
        let mut connection = Connection {
            address: address.clone(),
            client_id: StrBytes::from_string(self.config.client_id.clone()),
            pipe: Pipe::new(socket, self.pool.clone()),
            offered: Default::default(),
            next_correlation_id: AtomicI32::new(0),
            patience: self.patience(),
            timeout: self.config.timeout,
            muted_until: Mutex::new(Instant::now()),
            retires_at: None,
        };
        let asked = Instant::now();
        negotiate(&mut connection).await.map_err(|error| self.explain_hang_up(error))?;
        self.note_round_trip(asked.elapsed());
        if let Some(credentials) = credentials {
            let began = Instant::now();
            let session = credentials.log_in(&connection).await?;
            tracing::debug!(broker = %address, ?session, "logged in");
            connection.retires_at = session.and_then(|session| began.checked_add(session.mul_f64(SESSION_USED)));
        }
        Ok(connection)
    }

    fn note_round_trip(&self, time: Duration) {
        let mut shortest = self.shortest_round_trip.lock();
        *shortest = time.min(*shortest);
    }

    /// For a failure of the first request.
    fn explain_hang_up(&self, error: Error) -> Error {
        match (self.tls.as_ref().map(Tls::hint_on_hang_up), error.code()) {
            (None, "disconnected") => {
                error.with_hint("if the listener speaks TLS, set security.protocol to SSL or SASL_SSL")
            }
            // The broker's reset can overtake its alert.
            (Some(Some(hint)), "disconnected") => Error::transient(Code::Tls, error.to_string()).with_hint(hint),
            (Some(Some(hint)), "tls") => error.with_hint(hint),
            _ => error,
        }
    }
}

/// Brokers of one cluster differ during an upgrade, so every connection asks.
async fn negotiate(connection: &mut Connection) -> Result<()> {
    let request = ApiVersionsRequest::default()
        .with_client_software_name(StrBytes::from_static_str("kreplay"))
        .with_client_software_version(StrBytes::from_static_str(env!("CARGO_PKG_VERSION")));
    let mut version = *ApiVersionsRequest::SPOKEN.end();
    let mut frame = connection.exchange::<ApiVersionsRequest>(version, vec![encode(&request, version)?]).await?;
    // This refusal comes in the layout of version 0, whatever was asked, so it is recognised before decoding.
    if frame.get(4..6) == Some(&ResponseError::UnsupportedVersion.code().to_be_bytes()) {
        version = 0;
        frame = connection.exchange::<ApiVersionsRequest>(version, Vec::new()).await?;
    }
    let place = format!("broker {}", connection.address);
    let response = decode_response::<ApiVersionsRequest>(frame, version).map_err(|error| error.within(&place))?;
    if let Some(refusal) = ResponseError::try_from_code(response.error_code) {
        return Err(Error::failed(Code::Unsupported, format!("{place} refused ApiVersions: {refusal}")));
    }
    connection.offered = response.api_keys.iter().map(|api| (api.api_key, api.min_version..=api.max_version)).collect();
    Ok(())
}
