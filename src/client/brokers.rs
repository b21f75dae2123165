//! The brokers' addresses, and one shared connection to each for all requests but Fetch and Produce.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{MetadataRequest, MetadataResponse};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::reach::Reach;
use super::{Environment, topic_name};
use crate::config::Address;
use crate::connection::{Api, Connection, Dialer};
use crate::{Code, Config, Error, Result};

/// How long one address gets to itself before the next is tried beside it.
const DIAL_STAGGER: Duration = Duration::from_millis(250);

pub struct Brokers {
    pub dialer: Dialer,
    pub environment: Environment,
    /// By broker id, as of the last metadata.
    pub advertised: Mutex<BTreeMap<i32, Address>>,
    connections: Mutex<BTreeMap<Address, ConnectionSlot>>,
    /// Serves the requests that any broker can answer.
    pub default_connection: Mutex<Option<Arc<Connection>>>,
    pub reach: Mutex<Reach>,
    /// When records were last fetched or written.
    pub last_progress: Mutex<Option<Instant>>,
}

/// It is locked while dialling, so that callers wait for one connection and do not each open their own.
type ConnectionSlot = Arc<tokio::sync::Mutex<Option<Arc<Connection>>>>;

impl Brokers {
    pub fn new(config: Config, environment: Environment) -> Result<Self> {
        Ok(Self {
            dialer: Dialer::new(config, environment.connector(), environment.pool().clone())?,
            environment,
            advertised: Mutex::default(),
            connections: Mutex::default(),
            default_connection: Mutex::default(),
            reach: Mutex::default(),
            last_progress: Mutex::default(),
        })
    }

    pub fn config(&self) -> &Config {
        &self.dialer.config
    }

    pub fn address_of(&self, broker: i32) -> Result<Address> {
        let address = self.advertised.lock().get(&broker).cloned();
        address.ok_or_else(|| Error::transient(Code::Unavailable, format!("broker {broker} is not in the cluster")))
    }

    /// A listener that wants SASL accepts a connection without it, and hangs up on the first real request. So a
    /// disconnection here is checked for that cause.
    pub async fn first_metadata(&self) -> Result<MetadataResponse> {
        let address = self.any_connection().await?.address.clone();
        match self.metadata(Some(&[])).await {
            Err(error) if error.is(Code::Disconnected) => {
                Err(self.dialer.missing_login(&address).await.unwrap_or(error))
            }
            outcome => outcome,
        }
    }

    /// One attempt, which also updates the brokers' addresses.
    pub async fn metadata(&self, topics: Option<&[&str]>) -> Result<MetadataResponse> {
        self.ask_metadata(topics, false).await
    }

    /// `with_operations` asks what this principal may do to each topic. The broker then tries every operation on its
    /// authorizer, and some log each denial.
    pub async fn ask_metadata(&self, topics: Option<&[&str]>, with_operations: bool) -> Result<MetadataResponse> {
        let named = |name: &&str| MetadataRequestTopic::default().with_name(Some(topic_name(name)));
        let request = MetadataRequest::default()
            .with_topics(topics.map(|names| names.iter().map(named).collect()))
            .with_allow_auto_topic_creation(false)
            .with_include_topic_authorized_operations(with_operations);
        let metadata = self.ask_any(&request).await?;
        if !metadata.brokers.is_empty() {
            let addresses = metadata.brokers.iter().filter_map(|broker| {
                let address = Address { host: broker.host.to_string(), port: broker.port.try_into().ok()? };
                Some((broker.node_id.0, address))
            });
            *self.advertised.lock() = addresses.collect();
        }
        Ok(metadata)
    }

    /// One attempt at a request to this broker.
    pub async fn ask<R: Api>(&self, broker: i32, request: &R) -> Result<R::Response> {
        self.connection(&self.address_of(broker)?).await?.call(request).await
    }

    /// One attempt at a request that any broker can answer.
    pub async fn ask_any<R: Api>(&self, request: &R) -> Result<R::Response> {
        self.any_connection().await?.call(request).await
    }

    /// Makes the next [`Self::ask_any`] choose a broker afresh, in case the last one is cut off from the rest.
    pub fn forget_default_connection(&self) {
        self.default_connection.lock().take();
    }

    /// The shared connection to an address that the cluster has advertised.
    pub async fn connection(&self, address: &Address) -> Result<Arc<Connection>> {
        self.explain_unreached(address, self.shared_connection(address).await).await
    }

    /// Opens a connection of the caller's own.
    pub async fn dial(&self, address: &Address) -> Result<Connection> {
        let connection = self.dialer.dial(address).await?;
        self.reach.lock().reached.insert(address.clone());
        Ok(connection)
    }

    pub async fn shared_connection(&self, address: &Address) -> Result<Arc<Connection>> {
        let slot = self.connections.lock().entry(address.clone()).or_default().clone();
        let limit = self.config().timeout;
        let Ok(mut slot) = tokio::time::timeout(limit, slot.lock()).await else {
            return Err(Error::transient(Code::Unreachable, format!("broker {address} did not answer in {limit:?}")));
        };
        match &*slot {
            Some(connection) if connection.is_usable() => Ok(connection.clone()),
            _ => Ok(slot.insert(Arc::new(self.dial(address).await?)).clone()),
        }
    }

    /// The default connection, or else the first to succeed: advertised addresses come before the bootstrap list.
    async fn any_connection(&self) -> Result<Arc<Connection>> {
        if let Some(connection) = self.default_connection.lock().clone().filter(|connection| connection.is_usable()) {
            return Ok(connection);
        }
        let mut addresses: Vec<_> = self.advertised.lock().values().cloned().collect();
        let first = self.environment.random() as usize % addresses.len().max(1);
        addresses.rotate_left(first);
        for bootstrap in &self.config().brokers {
            if !addresses.contains(bootstrap) {
                addresses.push(bootstrap.clone());
            }
        }
        let attempts = addresses.iter().zip(0..).map(|(address, rank)| async move {
            if rank > 0 {
                tokio::time::sleep(DIAL_STAGGER * rank.min(4)).await;
            }
            self.shared_connection(address).await
        });
        let mut attempts = FuturesUnordered::from_iter(attempts);
        let mut failures = Vec::new();
        while let Some(attempt) = attempts.next().await {
            match attempt {
                Ok(connection) => return Ok(self.default_connection.lock().insert(connection).clone()),
                // The other brokers would say the same, and a directory may lock the account after a few tries.
                Err(error) if error.is(Code::Authentication) => return Err(error),
                Err(error) => failures.push(error),
            }
        }
        let most_telling = failures.into_iter().min_by_key(|error| (error.is_transient(), error.is(Code::Unreachable)));
        let none_given = || Error::invalid(Code::Brokers, "no broker is given").with_hint("set bootstrap.servers");
        Err(most_telling.unwrap_or_else(none_given))
    }
}
