//! Telling a broker that is down from a cluster whose advertised addresses lead nowhere from here.
//!
//! The first is worth the whole timeout. The second is the usual mishap with containers and tunnels, and never mends.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use kafka_protocol::messages::MetadataRequest;

use super::Brokers;
use crate::Code;
use crate::Error;
use crate::config::Address;

const MAX_PROBE: Duration = Duration::from_secs(3);
const MAX_PROBES: usize = 5;
const HINT: &str = "after the bootstrap, a client must use the addresses in the brokers' advertised.listeners: run \
                    kreplay where those lead to the brokers, or bootstrap from a listener that is meant for this network";

#[derive(Default)]
pub struct Reach {
    pub reached: BTreeSet<Address>,
    reported: BTreeSet<Address>,
}

impl Brokers {
    /// Says more of `error`, from dialling an advertised address, if that address has never worked.
    pub(super) async fn explain_unreached(&self, address: &Address, error: Error) -> Error {
        if !error.is(Code::Unreachable) || self.reach.lock().reached.contains(address) {
            return error;
        }
        if let Some(bootstrap) = self.lone_answerer(address).await {
            let message = format!("{bootstrap} answers, but the addresses that its cluster advertises do not: {error}");
            return Error::failed(Code::AdvertisedAddress, message).with_hint(HINT);
        }
        if self.reach.lock().reported.insert(address.clone()) {
            tracing::warn!("the cluster advertises an address that does not answer; still trying ({error})");
        }
        error.with_hint(format!("the broker may be down; if not, {HINT}"))
    }

    /// The bootstrap address, if it answers and no advertised one ever has.
    async fn lone_answerer(&self, failed: &Address) -> Option<Address> {
        let advertised: Vec<_> = self.advertised.lock().values().cloned().collect();
        let has_reached_one = || advertised.iter().any(|address| self.reach.lock().reached.contains(address));
        if has_reached_one() {
            return None;
        }
        // This connection is older than the failure, so an answer on it rules out a restart.
        let bootstrap = self.last_used.lock().clone()?;
        let others = advertised.iter().filter(|&address| address != failed).take(MAX_PROBES);
        let _ = tokio::time::timeout(MAX_PROBE, join_all(others.map(|address| self.connection(address)))).await;
        bootstrap.call(&MetadataRequest::default().with_topics(Some(Vec::new()))).await.ok()?;
        (!has_reached_one()).then(|| bootstrap.address.clone())
    }
}
