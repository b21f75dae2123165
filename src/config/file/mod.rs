//! What a config file means: which cluster it names, and which of its values cannot be used.
//!
//! A file that names a cluster must never lead to another. So where its brokers are not read, or it names several
//! clusters, that is an error, and no default takes their place.

use std::collections::BTreeMap;

use super::indirect::{FILL_IN, has_reference};
use super::keys::{BROKER_KEYS, is_free_text};
use super::properties::Property;
use super::spring;
use super::syntax::{self, Entry, Parsed};
use crate::text_file::SAVE_AS_UTF_8;
use crate::{Code, Error, Result};

const FORMS: &str = "kreplay reads the properties files of Kafka's Java client, kcat and Spring Boot, such as the line \
                     bootstrap.servers=HOST:PORT, and no YAML, JSON, TOML or JAAS file";
const NAME_THE_CLUSTER: &str = "add the line bootstrap.servers=HOST:PORT, or name the cluster with --brokers (for a \
                                destination, --destination-brokers)";

/// The properties in `text`, in order. `name` is what errors call the file.
pub fn read(text: &str, name: &str) -> Result<Vec<Property>> {
    let file = syntax::parse(text).map_err(|error| error.within(name))?;
    let missing_brokers = check_cluster(&file).map_err(|error| error.within(name))?;
    let has_providers = file.entries.iter().any(|entry| entry.key == "config.providers" && !entry.value.is_empty());
    let conflicts = conflicts(&file.entries);
    let mut properties = Vec::new();
    for entry in file.entries.iter().filter(|entry| is_meant_for_us(entry)) {
        let is_resource = entry.spring.is_some() && entry.key.ends_with(".location");
        let value = if is_resource { spring::path(&entry.value) } else { &entry.value };
        let property = Property::new(entry.key, value, &format!("{name} line {}", entry.line));
        let flaw = match conflicts.get(entry.key) {
            Some((first, second)) => Some(conflict(entry.key, *first, *second).within(name)),
            None => flaw(entry, &property, has_providers),
        };
        properties.push(property.with_flaw(flaw));
    }
    if let Some(error) = missing_brokers {
        properties.push(Property::new(BROKER_KEYS[0], "", name).with_flaw(Some(error.within(name))));
    }
    warn_of_replaced_brokers(&file.entries, name);
    Ok(properties)
}

/// `enable.idempotence` is some application's choice, and so is a client id that Spring would work out.
fn is_meant_for_us(entry: &Entry) -> bool {
    match (entry.key, entry.spring) {
        ("enable.idempotence", _) => false,
        ("client.id", Some(spring)) => spring.client.is_empty() && !has_reference(&entry.value),
        _ => true,
    }
}

fn broker_entries(entries: &[Entry]) -> impl DoubleEndedIterator<Item = &Entry> {
    entries.iter().filter(|entry| BROKER_KEYS.contains(&entry.key) && !entry.value.is_empty())
}

/// Fails for a file that is of no use. Returns the error for one that is of use only beside an explicit list of brokers.
fn check_cluster(file: &Parsed) -> Result<Option<Error>> {
    let unread = &file.unread_brokers;
    let Some(first) = broker_entries(&file.entries).next() else {
        return check_without_brokers(file);
    };
    let differs = |entry: &&Entry| entry.value != first.value && !entry.has_scope_of(first);
    if let Some(other) = broker_entries(&file.entries).find(differs) {
        return Err(several_clusters(first.line, other.line));
    }
    let Some(other) = unread.iter().find(|other| other.value != first.value) else { return Ok(None) };
    let error = several_clusters(first.line, other.line);
    match first {
        Entry { section: 1.., .. } => Err(error),
        Entry { spring: Some(_), .. } => Ok(Some(error)),
        // Kafka's tools take such a file, whatever else it holds: that of a Connect worker, say.
        _ => Ok(None),
    }
}

fn check_without_brokers(file: &Parsed) -> Result<Option<Error>> {
    let wrong = |message: String| Error::invalid(Code::Config, message);
    let Some(first) = file.unread_brokers.first() else {
        if !file.entries.is_empty() {
            return Ok(None);
        }
        let error = wrong("it holds no connection setting, such as bootstrap.servers or security.protocol".into());
        return match (file.is_binary, file.has_sections) {
            (true, _) => Err(error.with_hint(SAVE_AS_UTF_8)),
            (_, true) => Err(error.with_hint(FORMS)),
            _ => Ok(Some(error.with_hint(NAME_THE_CLUSTER))),
        };
    };
    let error = match file.unread_brokers.iter().find(|other| other.value != first.value) {
        Some(other) => several_clusters(first.line, other.line),
        None => wrong(format!("line {} names brokers in a form that is not read", first.line)),
    };
    if first.section > 0 { Err(error.with_hint(FORMS)) } else { Ok(Some(error.with_hint(NAME_THE_CLUSTER))) }
}

fn several_clusters(line: usize, other: usize) -> Error {
    let message = format!("it names more than one cluster, on line {} and line {}", line.min(other), line.max(other));
    Error::invalid(Code::Config, message)
        .with_hint("copy the settings of one cluster into a properties file of their own")
}

/// As in Java, the last of two lines wins. It may not be the one that was meant.
fn warn_of_replaced_brokers(entries: &[Entry], name: &str) {
    let Some(last) = broker_entries(entries).next_back() else { return };
    if let Some(earlier) = broker_entries(entries).find(|entry| entry.value != last.value) {
        tracing::warn!("{name:?} names brokers on line {} and line {}; the last counts", earlier.line, last.line);
    }
}

/// By key, two lines that give it different values, of which neither is meant to replace the other.
fn conflicts(entries: &[Entry]) -> BTreeMap<&'static str, (usize, usize)> {
    let mut latest = BTreeMap::<_, &Entry>::new();
    let mut conflicts = BTreeMap::new();
    for entry in entries.iter().filter(|entry| is_meant_for_us(entry)) {
        if let Some(earlier) = latest.insert(entry.key, entry)
            && earlier.value != entry.value
            && !earlier.has_scope_of(entry)
        {
            conflicts.entry(entry.key).or_insert((earlier.line, entry.line));
        }
    }
    conflicts
}

fn conflict(key: &str, line: usize, other: usize) -> Error {
    Error::invalid(Code::Config, format!("{key} has one value on line {line} and another on line {other}"))
        .with_hint(format!("keep one of them in a copy of the file, or choose with -X {key}=VALUE"))
}

/// Why the value is not the one that was meant, if it is not.
fn flaw(entry: &Entry, property: &Property, has_providers: bool) -> Option<Error> {
    let unfilled = |why: &str| Some(property.wrong(why).with_hint(FILL_IN));
    if entry.is_garbled {
        return Some(property.wrong("has bytes that are not UTF-8 text").with_hint(SAVE_AS_UTF_8));
    }
    if has_reference(&entry.value) {
        if has_providers {
            return unfilled("has a placeholder for config.providers, which are Java classes that kreplay cannot run");
        }
        if entry.spring.is_some() || !is_free_text(entry.key, &entry.value) {
            return unfilled("has a placeholder, which is not filled in");
        }
    }
    if entry.key.ends_with(".location") && entry.value.starts_with("classpath:") {
        let error = property.wrong("is on an application's class path, which kreplay does not have");
        return Some(error.with_hint(format!("give the file's path with -X {}=PATH", entry.key)));
    }
    None
}

#[cfg(test)]
mod tests;
