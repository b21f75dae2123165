//! Telling a broker that is down from a cluster whose advertised addresses lead nowhere from here.
//!
//! The first is worth the whole timeout. The second is the usual mishap with containers and tunnels, and never mends.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use kafka_protocol::messages::MetadataRequest;

use super::Brokers;
use crate::config::Address;
use crate::{Code, Error, Result, Warning};

const MAX_PROBE_TIME: Duration = Duration::from_secs(3);
const MAX_PROBES: usize = 5;
const HINT: &str = "after the bootstrap, a client must use the addresses in the brokers' advertised.listeners: run \
                    kreplay where those lead to the brokers, or bootstrap from a listener that is meant for this \
                    network";

#[derive(Default)]
pub struct Reach {
    pub reached: BTreeSet<Address>,
    warned_of: BTreeSet<Address>,
}

impl Brokers {
    /// Passes on the outcome of dialling an advertised address, and explains a failure if that address never worked.
    pub async fn explain_unreached<T>(&self, address: &Address, outcome: Result<T>) -> Result<T> {
        let error = match outcome {
            Err(error) if error.is(Code::Unreachable) && !self.has_reached(address) => error,
            outcome => return outcome,
        };
        if let Some(bootstrap) = self.only_reachable_address(address).await {
            let message = format!("{bootstrap} answers, but the addresses that its cluster advertises do not: {error}");
            return Err(Error::failed(Code::AdvertisedAddress, message).with_hint(HINT).caused_by(error));
        }
        let is_news = self.reach.lock().warned_of.insert(address.clone());
        if is_news {
            let message = format!("the cluster advertises an address that does not answer; still trying ({error})");
            self.config().warn(&Warning::new(Code::AdvertisedAddress, message));
        }
        Err(error.with_hint(format!("the broker may be down; if not, {HINT}")))
    }

    fn has_reached(&self, address: &Address) -> bool {
        self.reach.lock().reached.contains(address)
    }

    /// The bootstrap address, if it answers and no advertised one ever has.
    async fn only_reachable_address(&self, failed: &Address) -> Option<Address> {
        let advertised: Vec<_> = self.advertised.lock().values().cloned().collect();
        let has_reached_one = || advertised.iter().any(|address| self.has_reached(address));
        if has_reached_one() {
            return None;
        }
        // This connection is older than the failure, so an answer on it rules out a restart of the cluster.
        let bootstrap = self.default_connection.lock().upgrade()?;
        let others = advertised.iter().filter(|&address| address != failed).take(MAX_PROBES);
        let probes = join_all(others.map(|address| self.shared_connection(address)));
        let _ = tokio::time::timeout(MAX_PROBE_TIME, probes).await;
        bootstrap.call(&MetadataRequest::default().with_topics(Some(Vec::new()))).await.ok()?;
        (!has_reached_one()).then(|| bootstrap.address.clone())
    }
}
