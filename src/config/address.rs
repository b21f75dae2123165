//! Broker addresses.

use std::fmt;

use crate::{Code, Error, Result};

const DEFAULT_PORT: u16 = 9092;
const FORM: &str = "write HOST:PORT, with commas between several";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn parse_list(list: &str) -> Result<Vec<Self>> {
        let items = list.split(',').flat_map(str::split_whitespace);
        let addresses = items.map(|item| Self::parse(item).ok_or_else(|| not_an_address(item)));
        let addresses = addresses.collect::<Result<Vec<_>>>()?;
        if addresses.is_empty() {
            return Err(Error::invalid(Code::Brokers, "the list of brokers is empty").with_hint(FORM));
        }
        Ok(addresses)
    }

    fn parse(text: &str) -> Option<Self> {
        // Kafka's clients take a listener as it stands in a broker's config, such as PLAINTEXT://host:9092.
        let bare = text.split_once("://").map_or(text, |(_, rest)| rest);
        let (host, port) = match bare.rsplit_once(':') {
            Some((host, port)) if !bare.ends_with(']') => (host, port.parse().ok()?),
            _ => (bare, DEFAULT_PORT),
        };
        let host = host.trim_start_matches('[').trim_end_matches(']');
        let is_host = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._:%".contains(c));
        (is_host && port != 0 && !text.contains('@')).then(|| Self { host: host.into(), port })
    }
}

/// Quotes neither what precedes an `@` nor what follows an `=`, since either may be a password.
fn not_an_address(text: &str) -> Error {
    if text.contains('@') {
        return Error::invalid(Code::Brokers, "a broker address holds an @, as if it had credentials in it")
            .with_hint("give HOST:PORT only, and put credentials in a config file");
    }
    let shown = text.split_inclusive('=').next().unwrap_or_default();
    let hint = if text.contains(['"', '\'']) { "remove the quotes, which count as a part of a value" } else { FORM };
    Error::invalid(Code::Brokers, format!("{shown:?} is not a broker address")).with_hint(hint)
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A broker can advertise any text as its host, and this goes into logs.
        let host = self.host.escape_debug();
        if self.host.contains(':') {
            write!(formatter, "[{host}]:{}", self.port)
        } else {
            write!(formatter, "{host}:{}", self.port)
        }
    }
}
