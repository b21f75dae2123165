//! The real client on the scripted cluster.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use kreplay::unstable::{Connector, Environment, Socket};
use kreplay::{Client, Config};

use crate::cluster::{Cluster, PORT, Process};

/// How long a client goes without progress. It is the command's default.
pub const TIMEOUT: Duration = Duration::from_secs(120);

struct InMemory(Cluster, Process);

impl Connector for InMemory {
    fn connect<'a>(
        &'a self,
        host: &'a str,
        port: u16,
    ) -> Pin<Box<dyn Future<Output = io::Result<Box<dyn Socket>>> + Send + 'a>> {
        Box::pin(async move { Ok(Box::new(self.0.connect(&self.1, host, port).await?) as Box<dyn Socket>) })
    }
}

impl Cluster {
    /// A client that takes its sockets and its clock from this cluster, and its randomness from the process's id.
    pub async fn client(&self, process: &Process) -> kreplay::Result<Client> {
        self.client_with(process, Self::config(), 0).await
    }

    /// The settings of [`Self::client`].
    pub fn config() -> Config {
        Config::new(&format!("{}:{PORT}", Self::host(0))).expect("the address is valid").timeout(TIMEOUT)
    }

    /// With `threads` for the work on records, time must not be paused: it would run on while they work.
    pub async fn client_with(&self, process: &Process, config: Config, threads: usize) -> kreplay::Result<Client> {
        let cluster = self.clone();
        let connector = Arc::new(InMemory(self.clone(), process.clone()));
        let environment = Environment::new(connector, move || cluster.state().now_ms(), process.id.into(), threads);
        kreplay::unstable::connect(config, environment).await
    }
}
