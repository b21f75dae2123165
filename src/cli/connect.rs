//! The flags and variables that say how to reach a cluster.
//!
//! From weakest to strongest: variables, the config file, `-X`, `--brokers`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kreplay::config::{Properties, is_secret, known_key, nearest_key};
use kreplay::{Code, Config, Error, Result};

use super::times::parse_timeout;

const HEADING: &str = "Connecting";
const BROKERS: &str = "bootstrap.servers";
const PROTOCOL: &str = "security.protocol";
const IDEMPOTENCE: &str = "enable.idempotence";
const VARIABLES: [(&str, &str); 5] = [
    ("KAFKA_BROKERS", BROKERS),
    ("KAFKA_CLIENT_ID", "client.id"),
    ("KAFKA_SASL_MECHANISM", "sasl.mechanism"),
    ("KAFKA_SASL_USERNAME", "sasl.username"),
    ("KAFKA_SASL_PASSWORD", "sasl.password"),
];

#[derive(clap::Args, Clone, Default)]
pub struct ConnectFlags {
    /// Brokers to start from [default: those of the config, else KAFKA_BROKERS, else localhost:9092]
    #[arg(long, short = 'b', visible_alias = "bootstrap-server", value_name = "LIST", global = true)]
    brokers: Option<String>,

    /// A Java client.properties, a Spring properties file or a kcat file, as it is
    #[arg(long, short = 'F', visible_alias = "command-config", value_name = "FILE", global = true, help_heading = HEADING)]
    config: Option<PathBuf>,

    /// One property, which wins over the file; repeatable
    #[arg(short = 'X', value_name = "KEY=VALUE", global = true, help_heading = HEADING)]
    properties: Vec<String>,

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

    /// The config file for that cluster
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    destination_config: Option<PathBuf>,
}

impl ConnectFlags {
    pub fn config(&self) -> Result<Config> {
        let mut properties = Properties::default();
        properties.set(BROKERS, "localhost:9092", "");
        for (name, key) in VARIABLES {
            if let Some(value) = variable(name) {
                properties.set_from_variable(key, &value, name);
            }
        }
        if let Some(path) = &self.config {
            properties.read_file(path)?;
        }
        // A file that says how to log in, and names no mechanism, means Kerberos.
        let file_is_silent = properties.newest(&[PROTOCOL, "sasl.jaas.config"]).is_none();
        if has_login() && file_is_silent && properties.newest(&["sasl.mechanism", "sasl.mechanisms"]).is_none() {
            properties.set("sasl.mechanism", "PLAIN", "");
        }
        if properties.get(PROTOCOL).is_none() {
            properties.set(PROTOCOL, protocol_of_variables()?, "");
        }
        for text in &self.properties {
            set_from_flag(&mut properties, text)?;
        }
        self.finish(properties, self.brokers.as_deref())
    }

    fn finish(&self, mut properties: Properties, brokers: Option<&str>) -> Result<Config> {
        if let Some(list) = brokers {
            // An empty property means the default, but an empty flag is a script's unset variable.
            Config::new(list)?;
            properties.set(BROKERS, list, "");
        }
        let config = Config::resolve(properties)?;
        config.check_brokers()?;
        Ok(match self.timeout {
            Some(timeout) => config.timeout(timeout),
            None => config,
        })
    }

    /// The `-X` properties that concern us.
    fn known_properties(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let pairs = self.properties.iter().filter_map(|text| text.split_once('='));
        pairs.filter_map(|(name, value)| Some((known_key(name.trim())?, value)))
    }

    /// Words for a printed command that reach the same cluster as `config`. They hold no secret.
    pub fn words(&self, config: &Config) -> Vec<String> {
        let brokers: Vec<_> = config.brokers.iter().map(ToString::to_string).collect();
        let mut words = cluster_words("--", Some(&brokers.join(",")), self.config.as_deref());
        for (key, value) in self.known_properties().filter(|(key, value)| !is_secret(key, value)) {
            words.extend(["-X".into(), format!("{key}={value}")]);
        }
        if let Some(timeout) = self.timeout {
            words.extend(["--timeout".into(), format!("{}ms", timeout.as_millis())]);
        }
        words
    }
}

impl DestinationFlags {
    /// `None` if the destination is in the source's cluster.
    pub fn config(&self, source: &ConnectFlags) -> Result<Option<Config>> {
        if *self == Self::default() {
            return Ok(None);
        }
        let mut properties = self.file()?;
        // The one property that is about writing, and so can only be meant for the destination.
        for (key, value) in source.known_properties().filter(|(key, _)| *key == IDEMPOTENCE) {
            properties.set(key, value, "-X");
        }
        let config = source.finish(properties, self.destination_brokers.as_deref())?;
        if config.brokers.is_empty() {
            return Err(Error::invalid(Code::Brokers, "the file of --destination-config has no bootstrap.servers")
                .with_hint("add --destination-brokers"));
        }
        Ok(Some(config))
    }

    fn file(&self) -> Result<Properties> {
        let mut properties = Properties::default();
        if let Some(path) = &self.destination_config {
            properties.read_file(path)?;
        }
        Ok(properties)
    }

    /// These flags again, for a printed `replay` or `verify`.
    pub fn words(&self) -> Vec<String> {
        cluster_words("--destination-", self.destination_brokers.as_deref(), self.destination_config.as_deref())
    }
}

fn cluster_words(prefix: &str, brokers: Option<&str>, file: Option<&Path>) -> Vec<String> {
    let flags = [("brokers", brokers.map(String::from)), ("config", file.map(|path| path.display().to_string()))];
    flags.into_iter().filter_map(|(name, value)| Some([format!("{prefix}{name}"), value?])).flatten().collect()
}

/// Parsed here and not by clap, whose errors would echo a secret.
fn set_from_flag(properties: &mut Properties, text: &str) -> Result<()> {
    let is_name =
        |name: &str| name.trim().chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
    let Some((name, value)) = text.split_once('=').filter(|(name, _)| is_name(name)) else {
        return Err(Error::invalid(Code::Config, "a value of -X is not KEY=VALUE"));
    };
    match (known_key(name.trim()), nearest_key(name.trim())) {
        (Some(key), _) if is_secret(key, value) => tracing::warn!(
            "-X {key} shows in the list of processes, and printed commands leave it out; a --config file avoids both"
        ),
        (Some(_), _) => {}
        (None, Some(meant)) => {
            return Err(Error::invalid(Code::Config, format!("-X {name} is not a property"))
                .with_hint(format!("did you mean {meant}?")));
        }
        (None, None) => tracing::warn!("-X {name} is ignored: it is not a connection setting that kreplay has"),
    }
    properties.set(name, value, "-X");
    Ok(())
}

fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.to_string_lossy().trim().is_empty())
}

fn has_login() -> bool {
    variable("KAFKA_SASL_USERNAME").or_else(|| variable("KAFKA_SASL_PASSWORD")).is_some()
}

/// A password goes out in the clear only if `KAFKA_SSL` says so.
fn protocol_of_variables() -> Result<&'static str> {
    let tls = match variable("KAFKA_SSL").map(|text| text.to_string_lossy().trim().to_ascii_lowercase()).as_deref() {
        None => has_login(),
        Some("true" | "1" | "yes" | "on") => true,
        Some("false" | "0" | "no" | "off") => false,
        Some(_) => return Err(Error::invalid(Code::Config, "KAFKA_SSL is neither true nor false")),
    };
    Ok(match (has_login(), tls) {
        (false, false) => "PLAINTEXT",
        (false, true) => "SSL",
        (true, false) => "SASL_PLAINTEXT",
        (true, true) => "SASL_SSL",
    })
}
