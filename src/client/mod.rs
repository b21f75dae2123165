//! The cluster: metadata, leaders and retries, and on top of them offsets, reading and writing.

mod broker_settings;
mod brokers;
mod codes;
mod create;
mod environment;
mod fetch;
mod files;
mod groups;
mod lane;
mod leaders;
mod offsets;
mod pipelined_write;
mod pool;
mod produce;
mod producer_expiry;
mod quota;
mod quota_lookup;
mod reach;
mod read;
mod retry;
mod send_window;
mod settings;
mod topic;
mod vendor;
mod write;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::{MetadataResponse, TopicName};
use kafka_protocol::protocol::StrBytes;
use parking_lot::Mutex;

pub use codes::Access;
pub use create::{NewTopic, Outlook, Verdict};
pub use environment::Environment;
pub use fetch::Isolation;
pub use groups::{Commit, Commits, Group, GroupOnTopic, Member, Membership, Rejections, TopicPartition};
pub use offsets::{Position, Watermarks};
pub use pipelined_write::PipelinedWrite;
pub use produce::Produced;
pub use read::{NewLens, OwnedRecord, PartitionDescription, PartitionScan, RecordStream, Scanner};
pub use retry::Retry;
pub(crate) use send_window::FIRST_WINDOW_BYTES;
pub use settings::TopicSettings;
pub use topic::Topic;
pub use vendor::Vendor;
pub use write::{KeyHash, NewRecord, TopicWriter, WriteError};

pub use crate::segments::check_topic_name;
use crate::{Code, Config, Error, Result};
use brokers::Brokers;
use files::Files;
use lane::Lanes;

/// How long the first contact is retried. An address that refuses it is probably mistyped, and not worth the timeout.
const MAX_BOOTSTRAP_TIME: Duration = Duration::from_secs(2);

/// A handle to one Kafka cluster. Its clones and its topics share their connections, which close with the last of them.
///
/// One from [`Client::open_dir`] reads a cluster's records from files, and cannot write.
#[derive(Clone)]
pub struct Client(Arc<Cluster>);

struct Cluster {
    id: String,
    /// The lanes hold this too. If they held a `Client`, the cycle would keep every socket open for ever.
    brokers: Arc<Brokers>,
    fetch_lanes: Lanes<fetch::PartitionFetch>,
    produce_lanes: Lanes<produce::PartitionProduce>,
    producer_expiries: producer_expiry::ProducerExpiries,
    /// The brokers that have been asked whether they have quotas.
    asked_for_quotas: Mutex<BTreeSet<i32>>,
    /// Where this is set, topics are read from there, and `brokers` refuses every request.
    files: Option<Files>,
}

impl Cluster {
    fn new(id: &str, brokers: Arc<Brokers>, files: Option<Files>) -> Self {
        let fetch_lanes = Lanes::new(brokers.clone());
        let produce_lanes = Lanes::new(brokers.clone());
        Self {
            id: id.into(),
            brokers,
            fetch_lanes,
            produce_lanes,
            producer_expiries: Default::default(),
            asked_for_quotas: Mutex::default(),
            files,
        }
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Client").field("cluster_id", &self.cluster_id()).finish_non_exhaustive()
    }
}

impl Client {
    /// Connects to the first broker in `config` that answers. Needs a Tokio runtime with I/O and timers.
    pub async fn connect(config: Config) -> Result<Self> {
        Self::connect_in(config, Environment::system()).await
    }

    pub(crate) async fn connect_in(config: Config, environment: Environment) -> Result<Self> {
        let mut retry = Retry::new(config.timeout.min(MAX_BOOTSTRAP_TIME), &environment);
        // A broker that puts a login off is the right one, and worth the whole timeout.
        let mut login_retry = Retry::new(config.timeout, &environment);
        let brokers = Arc::new(Brokers::new(config, environment)?);
        let metadata = loop {
            match brokers.first_metadata().await {
                Ok(metadata) => break metadata,
                Err(error) if error.is(Code::Authentication) => login_retry.pause(error).await?,
                Err(error) => retry.pause(error).await?,
            }
        };
        Ok(Self(Arc::new(Cluster::new(metadata.cluster_id.as_deref().unwrap_or_default(), brokers, None))))
    }

    /// The id that the cluster gives itself, which is the same under any of its addresses.
    ///
    /// It need not be unique. Clusters that were started from Kafka's container image share a default id.
    ///
    /// For files it is the id of the cluster that they came from, or `unknown`.
    pub fn cluster_id(&self) -> &str {
        &self.0.id
    }

    /// The settings that the client was connected with.
    pub fn config(&self) -> &Config {
        self.0.files.as_ref().and_then(Files::config).unwrap_or(self.brokers().config())
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.brokers().environment
    }

    /// Whether round trips to the cluster are long.
    pub(crate) fn is_distant(&self) -> bool {
        self.0.files.is_none() && self.brokers().dialer.is_distant()
    }

    pub(crate) fn retry(&self) -> Retry {
        Retry::new(self.config().timeout, self.environment())
    }

    fn brokers(&self) -> &Brokers {
        &self.0.brokers
    }

    /// How long a broker may work on a request. It is less than we wait, so that the broker's verdict still reaches us.
    fn broker_timeout_ms(&self) -> i32 {
        (self.brokers().dialer.patience() * 2 / 3).as_millis() as i32
    }

    /// One attempt to get the metadata of the named topics, or of all.
    async fn metadata(&self, topics: Option<&[&str]>) -> Result<MetadataResponse> {
        self.check_same_cluster(self.brokers().metadata(topics).await?)
    }

    fn check_same_cluster(&self, metadata: MetadataResponse) -> Result<MetadataResponse> {
        match metadata.cluster_id.as_deref() {
            Some(id) if !self.cluster_id().is_empty() && id != self.cluster_id() => Err(Error::failed(
                Code::OtherCluster,
                format!("the brokers now answer as cluster {id}, and no longer as {}", self.cluster_id()),
            )),
            _ => Ok(metadata),
        }
    }
}

fn topic_name(name: &str) -> TopicName {
    TopicName(StrBytes::from_string(name.to_owned()))
}
