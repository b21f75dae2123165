//! The cluster: metadata, leaders and retries, and on top of them offsets, fetching and producing.

mod codes;
mod environment;
mod fetch;
mod groups;
mod io_threads;
mod lane;
mod leaders;
mod offsets;
mod produce;
mod quota;
mod reach;
mod read;
mod retry;
mod settings;
mod topic;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{MetadataRequest, MetadataResponse, TopicName};
use kafka_protocol::protocol::StrBytes;
use parking_lot::Mutex;
use tokio::time::Instant;

pub use codes::{Access, broker_error};
pub use environment::Environment;
pub use fetch::Isolation;
pub use groups::{Commit, Commits, Group, GroupOnTopic, Member, Membership, Rejections, TopicPartition};
pub use io_threads::Division;
pub use offsets::{Position, Watermarks};
pub use produce::{NewRecord, Produced};
pub(crate) use quota::FIRST_WINDOW_BYTES;
pub use read::{Scan, Scanner};
pub use retry::Retry;
pub use settings::TopicSettings;
pub use topic::{Topic, check_topic_name};

use crate::config::{Address, Config};
use crate::connection::{Api, Connection, Dialer};
use crate::{Code, Error, Result};
use reach::Reach;

/// An address that answers with a refusal is not worth the whole timeout: it is probably mistyped.
const BOOTSTRAP_RETRIES: Duration = Duration::from_secs(2);
/// How long one address gets to itself before the next is tried beside it.
const DIAL_STAGGER: Duration = Duration::from_millis(250);

/// A handle to one Kafka cluster. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    brokers: Arc<Brokers>,
    cluster_id: Arc<str>,
}

impl std::fmt::Debug for Client {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Client").field("cluster_id", &self.cluster_id).finish_non_exhaustive()
    }
}

struct Brokers {
    dialer: Dialer,
    environment: Environment,
    advertised: Mutex<BTreeMap<i32, Address>>,
    /// One pipelined connection to each broker, for all but fetching and producing.
    connections: Mutex<BTreeMap<Address, SharedConnection>>,
    last_used: Mutex<Option<Arc<Connection>>>,
    reach: Mutex<Reach>,
    /// When records were last fetched or written.
    last_progress: Mutex<Option<Instant>>,
}

type SharedConnection = Arc<tokio::sync::Mutex<Option<Arc<Connection>>>>;

impl Client {
    /// Connects to the first broker in `config` that answers. Needs a Tokio runtime with I/O and timers.
    pub async fn connect(config: Config) -> Result<Self> {
        Self::connect_in(config, Environment::system()).await
    }

    pub(crate) async fn connect_in(config: Config, environment: Environment) -> Result<Self> {
        let mut retry = Retry::new(config.timeout.min(BOOTSTRAP_RETRIES), &environment);
        let brokers = Arc::new(Brokers {
            dialer: Dialer::new(config, environment.connector(), environment.pool().clone())?,
            environment,
            advertised: Mutex::default(),
            connections: Mutex::default(),
            last_used: Mutex::default(),
            reach: Mutex::default(),
            last_progress: Mutex::default(),
        });
        let metadata = retry.run(|| brokers.first_metadata()).await?;
        Ok(Self { brokers, cluster_id: metadata.cluster_id.as_deref().unwrap_or_default().into() })
    }

    /// The id that the cluster gives itself, which is the same under any of its addresses.
    pub fn cluster_id(&self) -> &str {
        &self.cluster_id
    }

    #[doc(hidden)]
    pub fn config(&self) -> &Config {
        &self.brokers.dialer.config
    }

    #[doc(hidden)]
    pub fn environment(&self) -> &Environment {
        &self.brokers.environment
    }

    pub(crate) fn is_distant(&self) -> bool {
        self.brokers.dialer.is_distant()
    }

    pub(crate) fn retry(&self) -> Retry {
        Retry::new(self.config().timeout, self.environment())
    }

    /// Metadata for the named topics, or for all. One attempt; it also updates the brokers' addresses.
    async fn metadata(&self, topics: Option<&[&str]>) -> Result<MetadataResponse> {
        let metadata = self.brokers.metadata(topics).await?;
        match metadata.cluster_id.as_deref() {
            Some(id) if !self.cluster_id.is_empty() && id != &*self.cluster_id => Err(Error::failed(
                Code::OtherCluster,
                format!("the brokers now answer as cluster {id}, and no longer as {}", self.cluster_id),
            )),
            _ => Ok(metadata),
        }
    }

    pub(crate) fn broker_ids(&self) -> Vec<i32> {
        self.brokers.advertised.lock().keys().copied().collect()
    }

    pub(crate) fn broker_address(&self, id: i32) -> Result<Address> {
        let address = self.brokers.advertised.lock().get(&id).cloned();
        address.ok_or_else(|| Error::transient(Code::Unavailable, format!("broker {id} is not in the cluster")))
    }

    /// The shared connection to a broker, opened if need be.
    pub(crate) async fn connection(&self, address: &Address) -> Result<Arc<Connection>> {
        match self.brokers.connection(address).await {
            Err(error) => Err(self.brokers.explain_unreached(address, error).await),
            connection => connection,
        }
    }

    /// A connection of the caller's own.
    async fn dial_broker(&self, address: &Address) -> Result<Connection> {
        match self.brokers.dial(address).await {
            Err(error) => Err(self.brokers.explain_unreached(address, error).await),
            connection => connection,
        }
    }

    /// One attempt at a request that any broker can answer.
    pub(crate) async fn ask_any<R: Api>(&self, request: &R) -> Result<R::Response> {
        self.brokers.any_connection().await?.call(request).await
    }

    /// Makes the next [`Self::ask_any`] choose a broker afresh, in case this one is cut off from the rest.
    fn doubt_broker(&self) {
        self.brokers.last_used.lock().take();
    }
}

impl Brokers {
    /// A listener that wants SASL answers ApiVersions, and hangs up on this.
    async fn first_metadata(&self) -> Result<MetadataResponse> {
        let address = self.any_connection().await?.address.clone();
        match self.metadata(Some(&[])).await {
            Err(error) if error.is(Code::Disconnected) => {
                Err(self.dialer.missing_login(&address).await.unwrap_or(error))
            }
            outcome => outcome,
        }
    }

    async fn metadata(&self, topics: Option<&[&str]>) -> Result<MetadataResponse> {
        let named = |name: &&str| MetadataRequestTopic::default().with_name(Some(topic_name(name)));
        let request = MetadataRequest::default()
            .with_topics(topics.map(|names| names.iter().map(named).collect()))
            .with_allow_auto_topic_creation(false)
            .with_include_topic_authorized_operations(topics.is_some());
        let metadata = self.any_connection().await?.call(&request).await?;
        if !metadata.brokers.is_empty() {
            let addresses = metadata.brokers.iter().filter_map(|broker| {
                Some((broker.node_id.0, Address { host: broker.host.to_string(), port: broker.port.try_into().ok()? }))
            });
            *self.advertised.lock() = addresses.collect();
        }
        Ok(metadata)
    }

    async fn dial(&self, address: &Address) -> Result<Connection> {
        let connection = self.dialer.dial(address).await?;
        self.reach.lock().reached.insert(address.clone());
        Ok(connection)
    }

    async fn connection(&self, address: &Address) -> Result<Arc<Connection>> {
        let shared = self.connections.lock().entry(address.clone()).or_default().clone();
        // Held while dialling, so that callers wait for one connection and do not each open their own.
        let limit = self.dialer.config.timeout;
        let Ok(mut slot) = tokio::time::timeout(limit, shared.lock()).await else {
            return Err(Error::transient(Code::Unreachable, format!("broker {address} did not answer in {limit:?}")));
        };
        match &*slot {
            Some(connection) if connection.is_usable() => Ok(connection.clone()),
            _ => Ok(slot.insert(Arc::new(self.dial(address).await?)).clone()),
        }
    }

    async fn any_connection(&self) -> Result<Arc<Connection>> {
        if let Some(connection) = self.last_used.lock().clone().filter(|connection| connection.is_usable()) {
            return Ok(connection);
        }
        let mut addresses: Vec<_> = self.advertised.lock().values().cloned().collect();
        let first = self.environment.random() as usize % addresses.len().max(1);
        addresses.rotate_left(first);
        for seed in &self.dialer.config.brokers {
            if !addresses.contains(seed) {
                addresses.push(seed.clone());
            }
        }
        let attempts = addresses.iter().zip(0..).map(|(address, rank)| async move {
            if rank > 0 {
                tokio::time::sleep(DIAL_STAGGER * rank.min(4)).await;
            }
            self.connection(address).await
        });
        let mut attempts = FuturesUnordered::from_iter(attempts);
        let mut failures = Vec::new();
        while let Some(attempt) = attempts.next().await {
            match attempt {
                Ok(connection) => return Ok(self.last_used.lock().insert(connection).clone()),
                // The other brokers would say the same, and a directory may lock the account for it.
                Err(error) if error.is(Code::Authentication) => return Err(error),
                Err(error) => failures.push(error),
            }
        }
        let most_telling = failures.into_iter().min_by_key(|error| (error.is_transient(), error.is(Code::Unreachable)));
        Err(most_telling
            .unwrap_or_else(|| Error::invalid(Code::Brokers, "no broker is given").with_hint("set bootstrap.servers")))
    }
}

pub(crate) fn topic_name(name: &str) -> TopicName {
    TopicName(StrBytes::from_string(name.to_owned()))
}
