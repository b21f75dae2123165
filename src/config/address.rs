//! Broker addresses.

use std::fmt;

use crate::{Code, Error, Result};

const DEFAULT_PORT: u16 = 9092;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn parse_list(list: &str) -> Result<Vec<Self>> {
        let entries = list.split(|letter: char| letter == ',' || letter.is_whitespace());
        let addresses: Vec<_> = entries.filter(|entry| !entry.is_empty()).map(Self::parse).collect::<Result<_>>()?;
        if addresses.is_empty() {
            return Err(Error::invalid(Code::Brokers, "the list of brokers is empty").with_hint(HINT));
        }
        Ok(addresses)
    }

    fn parse(entry: &str) -> Result<Self> {
        if entry.contains('@') {
            // Not echoed: what precedes the @ may be a password.
            return Err(Error::invalid(Code::Brokers, "a broker address holds an @, as if it had credentials in it")
                .with_hint("give HOST:PORT only, and put credentials in a config file"));
        }
        // What follows an = is some other setting's value.
        let shown = entry.split_inclusive('=').next().unwrap_or_default();
        let hint =
            if entry.contains(['"', '\'']) { "remove the quotes, which count as a part of a value" } else { HINT };
        let wrong = || Error::invalid(Code::Brokers, format!("{shown:?} is not a broker address")).with_hint(hint);
        // Kafka's clients take a listener as it stands in a broker's config, such as PLAINTEXT://host:9092.
        let bare = entry.split_once("://").map_or(entry, |(_, rest)| rest);
        let (host, port) = match bare.rsplit_once(':') {
            Some((host, port)) if !bare.ends_with(']') => (host, port.parse().map_err(|_| wrong())?),
            _ => (bare, DEFAULT_PORT),
        };
        let host = host.trim_start_matches('[').trim_end_matches(']');
        let plausible = |letter: char| letter.is_ascii_alphanumeric() || "-._:%".contains(letter);
        if host.is_empty() || port == 0 || !host.chars().all(plausible) {
            return Err(wrong());
        }
        Ok(Self { host: host.into(), port })
    }
}

const HINT: &str = "write HOST:PORT, with commas between several";

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // An advertised host is a broker's text, and it goes into logs.
        let host = self.host.escape_debug();
        if self.host.contains(':') {
            write!(formatter, "[{host}]:{}", self.port)
        } else {
            write!(formatter, "{host}:{}", self.port)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_forms_that_kafka_clients_take() {
        let addresses = Address::parse_list("a:1, SASL_SSL://b.example:2,[::1]:3,c,[::2],").unwrap();
        let shown: Vec<_> = addresses.iter().map(Address::to_string).collect();
        assert_eq!(shown, ["a:1", "b.example:2", "[::1]:3", "c:9092", "[::2]:9092"]);
    }

    #[test]
    fn refuses_other_text_without_echoing_credentials() {
        for list in ["", ",", "a:b", ":9092", "a:70000", "a;b:1", "user:hunter2@a:1", "a:1 sasl.password=hunter2"] {
            let error = Address::parse_list(list).unwrap_err();
            assert_eq!(error.code(), "brokers", "{list}");
            assert!(!error.to_string().contains("hunter2"));
        }
    }
}
