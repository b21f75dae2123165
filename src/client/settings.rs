//! Reading a topic's configuration.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::messages::DescribeConfigsRequest;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResult;

use super::{Access, Topic, topic_name};
use crate::{Code, Result};

/// Kafka's number for a topic among the things that have a configuration.
const TOPIC_RESOURCE: i8 = 2;
const CLEANUP_POLICY: &str = "cleanup.policy";

/// A topic's configuration, including what it inherits from the broker.
#[derive(Clone, Debug, Default)]
pub struct TopicSettings(pub(crate) BTreeMap<String, String>);

impl TopicSettings {
    /// The value of a setting such as `retention.ms`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// All names and values, in order of name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(crate) fn number(&self, name: &str) -> Option<i64> {
        self.get(name)?.parse().ok()
    }

    fn has_policy(&self, policy: &str) -> bool {
        self.get(CLEANUP_POLICY).unwrap_or("delete").contains(policy)
    }

    /// Of the settings by which a topic drops or changes records with no error, those that are not among these.
    pub(crate) fn unreported(&self) -> Vec<&'static str> {
        let words = [CLEANUP_POLICY, "message.timestamp.type"].into_iter().filter(|name| self.get(name).is_none());
        let limits = ["retention.ms", "retention.bytes"].into_iter();
        words.chain(limits.filter(|name| self.has_policy("delete") && self.number(name).is_none())).collect()
    }

    pub(crate) fn compacts(&self) -> bool {
        self.has_policy("compact")
    }

    /// `None` if records are not deleted for their age.
    pub(crate) fn retention_ms(&self) -> Option<i64> {
        self.number("retention.ms").filter(|&retention| retention >= 0 && self.has_policy("delete"))
    }

    /// The limit on each partition's size, if there is one.
    pub(crate) fn retention_bytes(&self) -> Option<u64> {
        self.number("retention.bytes").filter(|_| self.has_policy("delete"))?.try_into().ok()
    }

    pub(crate) fn overwrites_timestamps(&self) -> bool {
        self.get("message.timestamp.type") == Some("LogAppendTime")
    }

    pub(crate) fn max_batch_bytes(&self) -> Option<usize> {
        self.number("max.message.bytes")?.try_into().ok()
    }

    /// How far a timestamp may lie `"before"` or `"after"` the broker's clock, and the setting that says so.
    pub(crate) fn timestamp_limit(&self, side: &str) -> Option<(i64, String)> {
        // Before Kafka 3.6 one setting covered both sides.
        let names = [format!("message.timestamp.{side}.max.ms"), "message.timestamp.difference.max.ms".into()];
        names.into_iter().find_map(|name| {
            let limit = self.number(&name).filter(|&limit| limit < i64::MAX)?;
            Some((limit, name))
        })
    }
}

impl Topic {
    /// The topic's configuration, or `None` if the cluster does not show it to this principal. That takes the
    /// DescribeConfigs permission, which neither Read nor Write includes.
    ///
    /// A save has only the few settings that a replay goes by, and a broker's log directory has none.
    pub async fn settings(&self) -> Result<Option<TopicSettings>> {
        if let Some(stored) = self.stored() {
            return Ok(stored.saved().and_then(|(_, topic)| topic.settings.clone()).map(TopicSettings));
        }
        let request = DescribeConfigsRequest::default().with_resources(vec![resource(self, None)]);
        let attempt = || async {
            let result = self.client().brokers().ask_any(&request).await?.results.pop().unwrap_or_default();
            Access::topic("DescribeConfigs", self.name()).check(result.error_code)?;
            Ok(settings_in(&result))
        };
        match self.client().retry().run(attempt).await {
            Ok(settings) => Ok(Some(settings)),
            Err(error) if error.is(Code::NotAuthorized) || error.is(Code::Unsupported) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The names of those `topics`, all of one client, that are known not to be compacted. It takes one request.
    pub(crate) async fn uncompacted_among(topics: &[Self]) -> Result<BTreeSet<String>> {
        let is_uncompacted = |settings: &TopicSettings| settings.get(CLEANUP_POLICY).is_some() && !settings.compacts();
        let mut names = BTreeSet::new();
        let mut resources = Vec::new();
        for topic in topics {
            if topic.stored().is_none() {
                resources.push(resource(topic, Some(CLEANUP_POLICY)));
            } else if topic.settings().await?.as_ref().is_some_and(is_uncompacted) {
                names.insert(topic.name().into());
            }
        }
        if !resources.is_empty() {
            let request = DescribeConfigsRequest::default().with_resources(resources);
            let client = topics[0].client();
            let results = client.retry().run(|| client.brokers().ask_any(&request)).await?.results;
            let known = results.iter().filter(|result| result.error_code == 0 && is_uncompacted(&settings_in(result)));
            names.extend(known.map(|result| result.resource_name.to_string()));
        }
        Ok(names)
    }
}

/// With no `setting`, it asks for all.
fn resource(topic: &Topic, setting: Option<&'static str>) -> DescribeConfigsResource {
    DescribeConfigsResource::default()
        .with_resource_type(TOPIC_RESOURCE)
        .with_resource_name(topic_name(topic.name()).0)
        .with_configuration_keys(setting.map(|name| vec![name.into()]))
}

fn settings_in(result: &DescribeConfigsResult) -> TopicSettings {
    let entries = result.configs.iter();
    TopicSettings(
        entries.filter_map(|entry| Some((entry.name.to_string(), entry.value.as_ref()?.to_string()))).collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(entries: &[(&str, &str)]) -> TopicSettings {
        TopicSettings(entries.iter().map(|&(name, value)| (name.into(), value.into())).collect())
    }

    #[test]
    fn what_a_broker_leaves_out_is_named_and_what_it_reports_still_counts() {
        let sparse = settings(&[("retention.ms", "60000"), ("retention.bytes", "unlimited")]);
        assert_eq!(sparse.unreported(), ["cleanup.policy", "message.timestamp.type", "retention.bytes"]);
        assert_eq!(sparse.retention_ms(), Some(60_000));

        let compacted = settings(&[("cleanup.policy", "compact"), ("message.timestamp.type", "CreateTime")]);
        assert_eq!(compacted.unreported(), [""; 0]);
    }
}
