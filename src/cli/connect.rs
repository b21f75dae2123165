//! The flags that say how to reach a cluster.

use std::time::Duration;

use super::times::parse_timeout;
use crate::{Config, Result};

const HEADING: &str = "Connecting";

#[derive(clap::Args, Clone, Default)]
pub struct ConnectFlags {
    /// Brokers to start from [default: KAFKA_BROKERS, else localhost:9092]
    #[arg(long, short = 'b', visible_alias = "bootstrap-server", value_name = "LIST", global = true)]
    brokers: Option<String>,

    /// How long to go without progress; a bare number is milliseconds [default: 2m]
    #[arg(long, value_name = "DURATION", value_parser = parse_timeout, global = true, help_heading = HEADING)]
    timeout: Option<Duration>,
}

/// The flags of `replay` and `verify` for a destination in another cluster.
#[derive(clap::Args, Clone, Default, PartialEq)]
pub struct DestinationFlags {
    /// Write to the cluster of these brokers, without the source's credentials
    #[arg(long, value_name = "LIST", help_heading = HEADING)]
    destination_brokers: Option<String>,
}

impl ConnectFlags {
    pub fn config(&self) -> Result<Config> {
        let from_environment = || std::env::var("KAFKA_BROKERS").ok().filter(|list| !list.trim().is_empty());
        let brokers = self.brokers.clone().or_else(from_environment).unwrap_or_else(|| "localhost:9092".into());
        Config::new(&brokers).map(|config| self.with_timeout(config))
    }

    fn with_timeout(&self, config: Config) -> Config {
        match self.timeout {
            Some(timeout) => config.timeout(timeout),
            None => config,
        }
    }

    /// Words for a printed command that reach the same cluster as `config`. They hold no secret.
    pub fn words(&self, config: &Config) -> Vec<String> {
        let brokers: Vec<_> = config.brokers.iter().map(ToString::to_string).collect();
        let mut words = vec!["--brokers".into(), brokers.join(",")];
        if let Some(timeout) = self.timeout {
            words.extend(["--timeout".into(), format!("{}ms", timeout.as_millis())]);
        }
        words
    }
}

impl DestinationFlags {
    /// `None` if the destination is in the source's cluster.
    pub fn config(&self, source: &ConnectFlags) -> Result<Option<Config>> {
        self.destination_brokers
            .as_ref()
            .map(|list| Config::new(list).map(|config| source.with_timeout(config)))
            .transpose()
    }

    /// These flags again, for a printed `replay` or `verify`.
    pub fn words(&self) -> Vec<String> {
        self.destination_brokers.iter().flat_map(|list| ["--destination-brokers".into(), list.clone()]).collect()
    }

    /// Words for a printed command whose own cluster is the destination's, if that is another.
    pub fn words_as_source(&self) -> Option<Vec<String>> {
        self.destination_brokers.as_ref().map(|list| vec!["--brokers".into(), list.clone()])
    }
}
